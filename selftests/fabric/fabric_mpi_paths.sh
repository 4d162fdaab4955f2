#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# An MPI job across two guests, one of which has a second network.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/fabric/common.sh
. "$(dirname "$0")/common.sh"

test_a_head_node_with_an_uplink_needs_no_settings()
{
	local before

	export FI_RDGRAM_LINK=
	if [ "$RDGRAM_TEST_ROLE" = a ]; then
		ip link add uplink up type dummy
		ip address add 198.18.0.1/24 dev uplink
		ip route add default via 198.18.0.254
	fi
	before=$(counter rx_bytes)
	mpi_run_pair -n 2 "$MPI_PROGRAMS/mpi_ring"
	(($(counter rx_bytes) - before >= 8 << 20))
	[ "$RDGRAM_TEST_ROLE" = b ] || ip link delete uplink
}

set -o pipefail
run_tests "$@"
