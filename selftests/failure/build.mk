# SPDX-License-Identifier: GPL-2.0 OR MIT

# $(call failure_test,NAME,OPTIONS)
failure_sources = $(addprefix selftests/failure/,$1.c peers.c reports.c traps.c)
failure_test = $(call selftest,$(failure_sources),$2)

$(call failure_test,peer_states,links)
$(call failure_test,flush,links)
$(call failure_test,discard,links)
$(call failure_test,endings,links)
$(call failure_test,stall_events,links)
$(call failure_test,death,links:timeout=240)
$(call failure_test,stuck_buffers,links)
$(call failure_test,page_faults)
$(call failure_test,protection_keys,stock:x86)
$(call failure_test,absent_owners)
$(call failure_test,quiet_process,links)
$(call failure_test,race_stress,links:timeout=300)
$(call failure_test,failure_examples,links)
$(call failure_test,cut_link,timeout=200 pair:rdma:timeout=200)
$(call failure_test,udp_paths)
$(call failure_test,firewalls,timeout=300)
$(call failure_test,upheaval,debug:links:timeout=240)

$(call program,build/selftests/fatal_dlsym.so,selftests/failure/fatal_dlsym.c,-shared)
TEST_DEPS += build/selftests/fatal_dlsym.so

# It needs a guest with two NUMA nodes, which a script on the host starts.
$(call program,build/selftests/first_touch,$(call failure_sources,first_touch),\
	$(SUPPORT) $(LIBRDGRAM) -pthread)
TESTS += selftests/failure/two_nodes.sh:host:timeout=300
selftests/failure/two_nodes.sh: | build/selftests/first_touch modules-6.12
