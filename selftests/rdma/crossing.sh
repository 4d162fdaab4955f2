#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Files cross a lossy cable between two guests, one each way.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

bytes=$((4 * 1024 * 1024 / RDGRAM_TEST_SLOWDOWN))
# Over udp whole buffers are lost, and at 2% so few might all get through.
loss=2%
[ "$RDGRAM_TEST_LINK" = rdma ] || loss=15%

# device_counter NAME: 0 where there is no device.
device_counter()
{
	if [ "$RDGRAM_TEST_LINK" = rdma ]; then
		cat "/sys/class/infiniband/$RDGRAM_TEST_RDMADEV/ports/1/hw_counters/$1"
	else
		echo 0
	fi
}

# cross SENDER OWN_HOST OTHER_HOST
cross()
{
	local name=rcvd_pkts before repaired packets

	[ "$RDGRAM_TEST_ROLE" != "$1" ] || name=sent_pkts
	seq 10000000 | head -c "$bytes" >"$TMP/file"
	before=$(device_counter $name)
	repaired=$(counter retransmits)
	labnet impair loss $loss
	labsync "ready.$1"

	if [ "$RDGRAM_TEST_ROLE" = "$1" ]; then
		rdgram send --wait 60 "$RDGRAM_TEST_LINK://$3:7400" "$TMP/file"
		repaired=$(($(counter retransmits) - repaired))
		note "$repaired packets repaired"
		((repaired > 0)) || fail "nothing was lost"
	else
		rdgram recv "$RDGRAM_TEST_LINK://$2:7400" >"$TMP/copy"
		cmp "$TMP/file" "$TMP/copy"
	fi
	labsync "done.$1"

	if [ "$RDGRAM_TEST_LINK" = rdma ]; then
		packets=$(($(device_counter $name) - before))
		note "$name rose by $packets"
		((packets >= bytes / 1024)) || fail "the device saw only $packets packets"
	fi
}

test_from_a_to_b_over_ipv4()
{
	cross a "$RDGRAM_TEST_ADDR4" "$RDGRAM_TEST_PEER4"
}

test_from_b_to_a_over_ipv6()
{
	cross b "[$RDGRAM_TEST_ADDR6]" "[$RDGRAM_TEST_PEER6]"
}

run_tests "$@"
