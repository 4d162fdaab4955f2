#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Staged stalls: the commands name the peer and the cause, with the processes asleep.
# shellcheck source=selftests/admin/common.sh
. "$(dirname "$0")/common.sh"

# expect_stall PID PEER CAUSE WORDS CURE
expect_stall()
{
	local pid=$1 peer=udp://$2 cause=$3 words=$4 cure=$5

	wait_for 20 holds "[.peers[] | [.peer_address, .stall]] == [[\"$peer\", \"$cause\"]]" \
		"${within[@]}" rdgram peers --stalled --json --pid "$pid"
	expect_match "$("${within[@]}" rdgram peers -p "$pid")" \
		"$peer .* $cause.*Stalls:.*\[$pid\] +$peer +$words"
	expect_fail "${within[@]}" rdgram doctor -p "$pid"
	expect_match "$OUTPUT" "stalls +fault .*\[$pid\] .* stalled on $peer: $words.*cure: .*$cure"
}

test_mismatched_tags()
{
	stage receiver 127.0.0.1 7401 recv=0x7,64
	local receiver=$staged
	stage sender 127.0.0.1 7402 peer=127.0.0.1:7401 send=0x8,32 sent
	kill -STOP "$receiver"

	expect_stall "$receiver" 127.0.0.1:7402 tag_mismatch \
		'the tags do not match .a receive with tag 0x7 .* a message with tag 0x8 ' 'rdgram ops'
	expect_match "$(rdgram ops)" \
		'message +unmatched +udp://127.0.0.1:7402 +0x8 +32 B .*recv +waiting +any +0x7 +64 B'
	expect_json '.peers == []' rdgram peers -s -j -p "$staged"
}

test_a_full_budget()
{
	stage receiver 127.0.0.1 7401
	local receiver=$staged
	stage sender 127.0.0.1 7402 peer=127.0.0.1:7401 send=1,1000000 sent send=2,1000000 flush

	expect_stall "$staged" 127.0.0.1:7401 no_receive '.*no receive posted.*budget is full' budget
	expect_stall "$receiver" 127.0.0.1:7402 budget_full '.*no room for more' budget
	expect_json '.[0] | .buffered == 1000000 and .budget == 1048576 and .messages == 2' \
		rdgram endpoints -j -p "$receiver"
	expect_json 'map([.kind, .phase, .tag, .size]) == [
		["message", "unmatched", "0x1", 1000000], ["message", "deferred", "0x2", 1000000],
		["send", "sending", "0x2", 1000000], ["flush", "waiting", null, null]]
		and all(.age_ns > 2e8)' rdgram ops -j
}

test_the_limit_of_envelopes()
{
	local sends

	mapfile -t sends < <(yes send=1,8 | head -n 20)
	monitor events
	within=(env STAGE_MAX_ENVELOPES=16)
	stage receiver 127.0.0.1 7401
	local receiver=$staged
	within=()
	stage sender 127.0.0.1 7402 peer=127.0.0.1:7401 "${sends[@]}"

	expect_stall "$staged" 127.0.0.1:7401 no_receive '.*limit of envelopes' max_envelopes
	expect_stall "$receiver" 127.0.0.1:7402 budget_full '.*reached max_envelopes' max_envelopes
	expect_json '.peers[0] | .sends == 4 and .uncredited == 4' rdgram peers -j -p "$staged"
	if grep -q 'budget is full' "$TMP/events"; then
		fail "the event blames the budget"
	fi
}

test_a_link_that_drops_everything()
{
	labnet up
	within=(ip netns exec b)
	stage receiver 192.0.2.2 7401 recv=1,8 recv=2,8
	within=(ip netns exec a)
	stage sender 192.0.2.1 7402 peer=192.0.2.2:7401 send=1,8 sent pause send=2,8
	labnet impair loss 100%
	resume "$staged" 7402

	expect_stall "$staged" 192.0.2.2:7401 no_ack '.*the link drops packets' firewalls
	expect_json '.peers[0] | .counters.retransmits > 0 and .progress_ns > 2e8 and .sends == 1' \
		in_ns a rdgram peers -j
	labnet heal
	wait_for 20 holds '.peers[0] | .stall == null and .sends == 0' in_ns a rdgram peers -j
}

test_a_peer_that_sends_nothing_is_named_but_is_no_fault()
{
	stage quiet 127.0.0.1 7401
	stage receiver 127.0.0.1 7402 peer=127.0.0.1:7401 recv=5,8
	wait_for 20 holds '.[] | select(.stall == "no_message" and .status == "warning" and
		.peer_address == "udp://127.0.0.1:7401")' rdgram doctor -j
	rdgram doctor
}

run_tests "$@"
