# SPDX-License-Identifier: GPL-2.0 OR MIT

# Entries and atomics are written as far as their last field that matters.
CFLAGS_selftests/regions = -Wno-missing-field-initializers

# $(call region_test,NAME,OPTIONS)
region_test = $(call selftest,selftests/regions/$1.c selftests/regions/common.c \
	$(addprefix selftests/failure/,peers.c reports.c traps.c),$2)

$(call region_test,region_access,links)
$(call region_test,region_keys,links)
$(call region_test,region_atomics,links)
$(call region_test,region_order,links)
$(call region_test,region_control,links)
$(call region_test,region_faults,links)
$(call region_test,region_pkeys,stock:x86)
$(call region_test,region_races,links:timeout=240)
$(call region_test,region_loss,timeout=400 pair:rdma:timeout=400)
$(call selftest,$(addprefix selftests/regions/,bounded_regions.c common.c) \
	selftests/hardening/watcher.c selftests/failure/traps.c,$(WATCHED):timeout=600)

TESTS += selftests/regions/region_commands.sh:links:stock
