# SPDX-License-Identifier: GPL-2.0 OR MIT

# $(call path_test,NAME,OPTIONS,MORE SOURCES)
path_test = $(call selftest,$(addprefix selftests/paths/,path_$1.c common.c traffic.c) $3,$2)

$(call path_test,links,timeout=300)
$(call path_test,addresses,timeout=200)
$(call path_test,flows,timeout=400)
$(call path_test,proofs,,selftests/hardening/mock.c)
$(call path_test,gaps,count:timeout=600)
$(call path_test,rdma,rdma)
$(call path_test,released,released:stock:x86)
TESTS += selftests/paths/path_commands.sh:timeout=200
PACKAGES += jq nftables
