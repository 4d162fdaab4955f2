# SPDX-License-Identifier: GPL-2.0 OR MIT

CFLAGS_selftests/admin = $(call pkg_cflags,libnl-genl-3.0)
admin_selftest = $(call selftest,selftests/admin/$1.c selftests/admin/family.c,,\
	$(call pkg_libs,libnl-genl-3.0))
$(call admin_selftest,dumps)
$(call admin_selftest,visibility)
$(call admin_selftest,netlinkfuzz)
$(call selftest,selftests/admin/parameters.c)

$(call program,build/selftests/stage,selftests/admin/stage.c selftests/regions/common.c \
	selftests/failure/traps.c,$(SUPPORT) $(LIBRDGRAM) -pthread)
TEST_DEPS += build/selftests/stage
TESTS += $(patsubst %,selftests/admin/%.sh:timeout=300,stalls listings doctor tracing) \
	 selftests/admin/dissector.sh:stock:x86:timeout=300 selftests/admin/ports.sh:rdma
PACKAGES += jq ethtool tshark
