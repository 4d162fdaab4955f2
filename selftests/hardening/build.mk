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
$(call selftest,selftests/hardening/ack_flood.c selftests/hardening/mock.c)

# Not on rt, where the watcher would preempt whoever holds a lock.
WATCHED := count:6.1:6.12:7.3
WATCHER := selftests/hardening/watcher.c selftests/hardening/mock.c
$(call selftest,selftests/hardening/bounded_matching.c $(WATCHER),$(WATCHED))
$(call selftest,selftests/hardening/bounded_lists.c $(WATCHER),$(WATCHED):timeout=600)
$(call selftest,selftests/hardening/bounded_million.c $(WATCHER),$(WATCHED):timeout=3600)
PACKAGES += nftables
