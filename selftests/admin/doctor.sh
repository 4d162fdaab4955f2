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

test_a_process_that_cannot_be_seen_is_not_called_well()
{
	local gone

	labnet up
	within=(ip netns exec a)
	stage elsewhere 192.0.2.1 7401
	expect_fail rdgram doctor -p "$staged"
	expect_match "$OUTPUT" "selection +fault +process $staged is in another network namespace"
	expect_match "$OUTPUT" "cure: .*nsenter -t $staged -n"
	expect_match "$(nsenter -t "$staged" -n rdgram doctor -p "$staged")" 'stalls +ok'

	true &
	gone=$!
	wait "$gone"
	expect_fail rdgram doctor -p "$gone"
	expect_match "$OUTPUT" "selection +fault +there is no process $gone"
	expect_json 'any(.status == "warning" and (.finding | contains("has no endpoint"))) and
		all(.check != "stalls")' rdgram doctor -j -p $$
}

# expect_neighbours STATUS REGEX: of the IPv4 table, as seen from namespace a.
expect_neighbours()
{
	expect_json "map(select(.check == \"neighbours\"))[0] |
		.status == \"$1\" and (.finding | test(\"$2\"))" in_ns a rdgram doctor -j
}

test_a_neighbour_table_that_is_too_small_gets_a_cure_that_works()
{
	local i steps=() table=net.ipv4.neigh.default saved cure

	labnet up
	in_ns a ip route add 198.51.100.0/24 via 192.0.2.2
	# Twelve hosts on the link, with two ports each, and twelve behind one gateway.
	for i in {10..21}; do
		steps+=("peer=192.0.2.$i:1" "send=1,8" "peer=192.0.2.$i:2" "send=1,8")
		steps+=("peer=198.51.100.$i:1" "send=1,8")
	done
	# Nobody has these addresses, so keep asking for them until the test is over.
	in_ns a sysctl -q net.ipv4.neigh.eth0.mcast_solicit=1000
	within=(ip netns exec a)
	stage many 192.0.2.1 7401 "${steps[@]}"
	expect_neighbours ok 'need 13$'

	saved=$(sysctl $table.gc_thresh2 $table.gc_thresh3)
	sysctl -q $table.gc_thresh3=8
	expect_neighbours warning 'too small: it holds 8 entries, and the peers need 13$'
	cure=$(jq -r 'map(select(.check == "neighbours"))[0].cure' "$TMP/json")
	cure=${cure#*sudo }
	sh -c "${cure%\'}"
	in_ns a ip neigh replace 192.0.2.10 lladdr 02:00:00:00:00:10 dev eth0 nud permanent
	expect_neighbours ok 'need 12$'
	sysctl -q -p - <<<"$saved"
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
