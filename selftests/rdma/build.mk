# SPDX-License-Identifier: GPL-2.0 OR MIT

$(call selftest,selftests/rdma/rdma_endpoints.c,rdma)
$(call selftest,selftests/rdma/rdma_headers.c,rdma,$(call pkg_libs,libibverbs))
$(call selftest,selftests/rdma/rdma_teardown.c,rdma,$(call pkg_libs,libibverbs))
$(call selftest,selftests/rdma/rdma_removal.c,rdma)
$(call selftest,selftests/rdma/rdma_hosts.c,pair:rdma:timeout=240)

TESTS += selftests/rdma/crossing.sh:pair:rdma selftests/rdma/crossing.sh:mixed \
	 selftests/rdma/devices.sh:rdma:stock
PACKAGES += jq
