#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# An MPI job that sends a great deal, then meets a barrier, and only then receives.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/fabric/common.sh
. "$(dirname "$0")/common.sh"

# backlog COUNT BYTES
backlog()
{
	local before

	before=$(counter rx_messages)
	mpi_run -n 2 "$MPI_PROGRAMS/mpi_backlog" "$1" "$2" | tee "$TMP/out"
	grep -qx "received $1" "$TMP/out"
	(($(counter rx_messages) - before >= $1))
}

test_short_messages_wait_behind_a_barrier()
{
	backlog 200000 8
}

# These are more than the receiver may buffer in a guest's memory.
test_long_messages_wait_behind_a_barrier()
{
	backlog 20000 65536
}

set -o pipefail
run_tests "$@"
