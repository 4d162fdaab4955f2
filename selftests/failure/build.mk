# SPDX-License-Identifier: GPL-2.0 OR MIT

# $(call failure_test,NAME,OPTIONS)
failure_test = $(call selftest,$(addprefix selftests/failure/,$1.c peers.c reports.c),$2)

$(call failure_test,peer_states,links)
$(call failure_test,flush,links)
$(call failure_test,discard,links)
$(call failure_test,endings,links)
$(call failure_test,stall_events,links)
$(call failure_test,death,links:timeout=240)
$(call failure_test,stuck_buffers,links)
$(call failure_test,quiet_process,links)
$(call failure_test,race_stress,links:timeout=300)
$(call failure_test,failure_examples,links)
$(call failure_test,cut_link,timeout=200 pair:rdma:timeout=200)
$(call failure_test,udp_paths)
$(call failure_test,firewalls,timeout=300)
$(call failure_test,upheaval,debug:links:timeout=240)

$(call program,build/selftests/fatal_dlsym.so,selftests/failure/fatal_dlsym.c,-shared)
TEST_DEPS += build/selftests/fatal_dlsym.so
