#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Our own MPI job, in one guest or across a lossy cable.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/fabric/common.sh
. "$(dirname "$0")/common.sh"

# What one rank receives in the two cases that send and then receive.
EXCHANGED=$((2 * 50 << 20))

rdma_packets()
{
	cat "/sys/class/infiniband/$RDGRAM_TEST_RDMADEV/ports/1/hw_counters/rcvd_pkts"
}

test_point_to_point_collective_and_window_calls_work()
{
	if [ -n "${RDGRAM_TEST_ROLE-}" ]; then
		labnet impair loss 1%
		mpi_run_pair -n 2 "$MPI_PROGRAMS/mpi_cases" | tee "$TMP/out"
		(($(counter retransmits) > 0))
	else
		# MPICH does not yield while it waits.
		is_mpich || use_one_processor
		mpi_run -n 4 "$MPI_PROGRAMS/mpi_cases" | tee "$TMP/out"
	fi
	[ "${RDGRAM_TEST_ROLE-}" = b ] || grep -qx 'all passed' "$TMP/out"
	(($(counter rx_bytes) > EXCHANGED))
	note "$(hostname) received $(counter rx_messages) messages, and served" \
		"$(counter region_writes) writes, $(counter region_reads) reads and" \
		"$(counter region_atomics) atomics"
	if ! is_open_mpi_4; then
		(($(counter region_writes) >= 4 && $(counter region_reads) >= 4))
		(($(counter region_atomics) >= 10))
	fi
	expect_eq "$(counter region_refusals)" 0
	expect_eq "$(counter sends_failed)" 0
	[ "$RDGRAM_TEST_LINK" = udp ] || (($(rdma_packets) > EXCHANGED / 4096))
}

set -o pipefail
run_tests "$@"
