#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Debian's own MPI programs, unmodified.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/fabric/common.sh
. "$(dirname "$0")/common.sh"

test_netpipe_finds_every_size_intact()
{
	local before sizes

	before=$(counter rx_bytes)
	mpi_run -n 2 NPopenmpi -i -n 3 -u $((2 << 20)) -o "$TMP/np.out" 2>&1 | tee "$TMP/out"
	sizes=$(grep -c 'Integrity check passed' "$TMP/out")
	((sizes > 30))
	expect_eq "$(grep -c ' bytes ' "$TMP/out")" "$sizes"
	(($(counter rx_bytes) - before > 2 * 3 << 20))
}

test_hpc_challenge_succeeds_on_four_ranks()
{
	local before

	before=$(counter rx_messages)
	cd "$TMP"
	sed 's/^[0-9]* *Ns$/200 Ns/' /usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt
	use_one_processor
	mpi_run -n 4 hpcc
	grep -x 'Success=1' hpccoutf.txt
	grep -x 'HPL_N=200' hpccoutf.txt
	grep -x 'CommWorldProcs=4' hpccoutf.txt
	(($(counter rx_messages) - before > 1000))
}

set -o pipefail
run_tests "$@"
