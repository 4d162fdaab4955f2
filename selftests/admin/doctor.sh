#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# rdgram doctor, on faults of the host.
# shellcheck source=selftests/admin/common.sh
. "$(dirname "$0")/common.sh"

test_a_sound_host_has_no_fault()
{
	rdgram doctor >"$TMP/out"
	expect_match "$(<"$TMP/out")" "module +ok.*permissions +ok.*versions +ok +module $(<VERSION) "
	expect_match "$(<"$TMP/out")" 'offloads +ok.*rdma +ok.*stalls +ok'
}

test_an_offload_that_is_off_gets_a_cure_that_works()
{
	labnet up
	in_ns a ethtool -K eth0 gso off
	expect_match "$(in_ns a rdgram doctor)" "warning +eth0 has GSO off.*ethtool -K eth0 gso on"
	in_ns a ethtool -K eth0 gso on
	expect_match "$(in_ns a rdgram doctor)" 'offloads +ok +eth0'
}

test_a_recent_ending_gets_its_cure()
{
	stage client 127.0.0.1 7401 peer=127.0.0.1:9 send=1,8
	wait_for 20 holds '.endings != []' rdgram peers -j -p "$staged"
	expect_match "$(rdgram doctor)" 'lost udp://127.0.0.1:9 .*nobody listens.*cure: start the peer'
}

test_a_missing_module_is_named_by_every_command()
{
	local command monitor

	rdgram monitor 2>"$TMP/monitor" &
	monitor=$!
	wait_for 20 test -s "$TMP/monitor"
	wait_for 20 rmmod rdgram
	expect_exit "$monitor" 1
	expect_match "$(<"$TMP/monitor")" 'module was unloaded'
	for command in endpoints peers ops stats monitor; do
		expect_error 1 "not loaded; run 'sudo modprobe rdgram'" rdgram $command
	done
	expect_fail rdgram doctor
	expect_match "$OUTPUT" 'module +fault .*cure: .*modprobe rdgram'
	modprobe rdgram
}

run_tests "$@"
