# SPDX-License-Identifier: GPL-2.0 OR MIT

$(call selftest,selftests/hardening/layout.c,host)
TESTS += selftests/hardening/exports.sh:host
$(call selftest,selftests/hardening/growth.c)
$(call selftest,selftests/hardening/keys.c)
