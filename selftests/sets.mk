# SPDX-License-Identifier: GPL-2.0 OR MIT
# The sets of test programs. "all" is every one, and "quick" all but the slow.

SLOW_TESTS := loss polling streams transfers probes dissector memcheck fabric_programs \
	      fabric_tools fabric_backlog fabric_mpi_paths building rpms bounded_million rdma_crowd qualify \
	      region_loss region_commands bounded_regions path_flows

# "short" runs wherever time is dear: on a second kernel, on rdma, and on the debug kernel.
SHORT_TESTS := messages matching inlined arena flush discard endings stuck_buffers keys \
	       draining cancels unheard pools crossing rdma_endpoints region_access
