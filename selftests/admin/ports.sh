#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# What the commands say of an RDMA port that is up, down and gone.
# shellcheck source=selftests/admin/common.sh
. "$(dirname "$0")/common.sh"

test_a_port_that_is_down_gets_a_cure()
{
	expect_match "$(rdgram doctor)" 'rdma +ok +rxe0 port 1 is up, as rdma://'
	ip link set "$RDGRAM_TEST_NETDEV" down
	wait_for 20 holds '.[] | select(.check == "rdma" and .status == "warning" and .cure)' \
		rdgram doctor -j
	labrdma down
	ip link set "$RDGRAM_TEST_NETDEV" up
	labrdma up
}

test_a_removed_device_is_an_event_and_a_fault()
{
	stage server "$RDGRAM_TEST_ADDR4" 7401
	monitor events -c 1
	labrdma down
	expect_exit "$monitor" 0
	expect_line "$(<"$TMP/events")" "server\[$staged\] rdma://.*:7401 endpoint_ended: .*removed"
	expect_fail rdgram doctor
	expect_match "$OUTPUT" 'endpoints +fault +rdma://.*:7401 .* has ended.*cure: restore'
}

run_tests "$@"
