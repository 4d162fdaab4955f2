#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# MPI jobs across two guests that have more than one way to each other, or a wrong one.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/fabric/common.sh
. "$(dirname "$0")/common.sh"

TIMEOUT=5
PORTS=20020-20029
ROCE_PORT=4791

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

received_more_than()
{
	(($(counter rx_bytes) > $1))
}

expect_progress()
{
	wait_for 120 received_more_than $(($(counter rx_bytes) + (1 << 20)))
}

# outlast COMMAND...: the job goes on for longer than the peer timeout after it.
outlast()
{
	"$@"
	sleep $((TIMEOUT + 1))
	expect_progress
}

# filter UDP_PORTS ACTION: for both directions, and in place of the last.
filter()
{
	nft -f - <<-EOF
	flush ruleset
	table inet links {
		chain arriving { type filter hook prerouting priority 0; udp dport $1 $2; }
		chain leaving { type filter hook postrouting priority 0; udp dport $1 $2; }
	}
	EOF
}

counted_data()
{
	(($(nft list chain inet links arriving | sed -n 's/.* bytes //p') > 1 << 17))
}

# expect_data_on UDP_PORTS
expect_data_on()
{
	filter "$1" counter
	wait_for 120 counted_data
}

# The job ends with this subshell, also if a step fails.
take_each_link_away()
(
	trap 'touch "$TMP/over"' EXIT
	expect_data_on $PORTS
	expect_data_on $ROCE_PORT
	outlast filter $PORTS drop
	expect_data_on $PORTS
	outlast filter $ROCE_PORT drop
	expect_data_on $ROCE_PORT
	nft flush ruleset
	outlast labrdma down
)

test_a_job_on_both_links_outlives_the_loss_of_each()
{
	local failed

	export FI_RDGRAM_LINK=udp,rdma
	failed=$(counter sends_failed)
	# libfabric's verbs provider would open the device, and soft RoCE waits for such users.
	mount -t tmpfs none /dev/infiniband
	[ "$RDGRAM_TEST_ROLE" = b ] || take_each_link_away &
	mpi_run_pair -x FI_RDGRAM_PORTS=$PORTS -x FI_RDGRAM_TIMEOUT=${TIMEOUT}000 -n 2 \
		"$MPI_PROGRAMS/mpi_until" "$TMP/over" | tee "$TMP/out"
	wait $!
	umount /dev/infiniband
	labrdma up
	[ "$RDGRAM_TEST_ROLE" = b ] || note "$(grep 'rounds were intact' "$TMP/out")"
	[ "$RDGRAM_TEST_ROLE" = b ] || grep -q 'rounds were intact' "$TMP/out"
	expect_eq "$(counter sends_failed)" "$failed"
}

set -o pipefail
run_tests "$@"
