# SPDX-License-Identifier: GPL-2.0 OR MIT

$(call selftest,selftests/delivery/messages.c,links)
$(call selftest,selftests/delivery/matching.c,links)
$(call selftest,selftests/delivery/inlined.c,links)
$(call selftest,selftests/delivery/arena.c,links)
$(call selftest,selftests/delivery/peers.c,links)
$(call selftest,selftests/delivery/buffering.c,links:timeout=300)
$(call selftest,selftests/delivery/loss.c,timeout=900 pair:rdma:timeout=600)
$(call selftest,selftests/delivery/addressing.c)
$(call selftest,selftests/delivery/pathmtu.c,timeout=300)
$(call selftest,selftests/delivery/rings.c)
$(call selftest,selftests/delivery/polling.c,timeout=600)
$(call selftest,selftests/delivery/traffic_class.c,timeout=120 pair:rdma)
TESTS += selftests/delivery/good_socket.sh:stock:x86
PACKAGES += nftables
