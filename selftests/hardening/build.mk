# SPDX-License-Identifier: GPL-2.0 OR MIT

$(call selftest,selftests/hardening/layout.c,host)
TESTS += selftests/hardening/exports.sh:host
$(call selftest,selftests/hardening/growth.c)
$(call selftest,selftests/hardening/limits.c,timeout=300)
$(call selftest,selftests/hardening/cgroup.c)
$(call selftest,selftests/hardening/crowds.c,timeout=300)
$(call selftest,selftests/hardening/searches.c)
$(call selftest,selftests/hardening/hoarding.c selftests/hardening/mock.c)
$(call selftest,selftests/hardening/ringfuzz.c,timeout=300)
$(call selftest,selftests/hardening/allocations.c,debug)
$(call selftest,selftests/hardening/keys.c,links)
$(call selftest,selftests/hardening/strangers.c selftests/hardening/mock.c,timeout=300)
$(call selftest,selftests/hardening/drops.c selftests/hardening/mock.c)
PACKAGES += nftables
