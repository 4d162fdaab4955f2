# SPDX-License-Identifier: GPL-2.0 OR MIT

$(call selftest,selftests/delivery/messages.c)
$(call selftest,selftests/delivery/matching.c)
$(call selftest,selftests/delivery/peers.c)
$(call selftest,selftests/delivery/addressing.c)
$(call selftest,selftests/delivery/rings.c)
