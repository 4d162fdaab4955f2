# SPDX-License-Identifier: GPL-2.0 OR MIT

$(call selftest,selftests/rdma/rdma_endpoints.c,rdma)
$(call selftest,selftests/rdma/rdma_headers.c,rdma,$(call pkg_libs,libibverbs))
$(call selftest,selftests/rdma/rdma_teardown.c,rdma,$(call pkg_libs,libibverbs))
$(call selftest,selftests/rdma/rdma_removal.c,rdma)
$(call selftest,selftests/rdma/rdma_hosts.c,pair:rdma:timeout=240)
$(call selftest,selftests/rdma/rdma_cgroup.c,rdma:stock)

# These use the shim, which tools/vm/build-modules builds. It is kernel code, so only its style
# is linted here.
$(call selftest,selftests/rdma/rdma_drivers.c,rdma:x86)
$(call selftest,selftests/rdma/rdma_fabric.c,rdma:x86)
$(call selftest,selftests/rdma/rdma_marks.c,pair:rdma:x86)
$(call selftest,selftests/rdma/rdma_crowd.c,pair:rdma:x86:timeout=240)
TESTS += selftests/rdma/unusable.sh:rdma:stock:x86

build/lint/selftests/rdma/shim/%.c.code: ;

TESTS += selftests/rdma/crossing.sh:pair:rdma selftests/rdma/crossing.sh:mixed \
	 selftests/rdma/devices.sh:rdma:stock
TESTS += selftests/rdma/qualify.sh:pair:rdma:6.12:timeout=300
X86_TEST_DEPS += $(QUALIFY)
PACKAGES += jq dropbear-bin openssh-client
