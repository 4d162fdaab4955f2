#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# rdgram endpoints, peers, ops, regions, stats and monitor.
# shellcheck source=selftests/admin/common.sh
. "$(dirname "$0")/common.sh"

test_with_nothing_open_lists_are_empty()
{
	expect_eq "$(rdgram endpoints -j; rdgram ops -j; rdgram regions -j)" $'[]\n[]\n[]'
	expect_eq "$(rdgram peers -j)" '{"peers": [], "paths": [], "endings": []}'
	expect_line "$(rdgram endpoints)" '^ENDPOINT +ADDRESS +PROCESS'
}

test_counters_agree_at_every_scope()
{
	local number

	labnet up
	within=(ip netns exec a)
	stage receiver 192.0.2.1 7401
	stage sender 192.0.2.1 7402 peer=192.0.2.1:7401 send=1,1000 send=2,234 sent
	number=$(in_ns a rdgram endpoints -j -p "$staged" | jq '.[0].endpoint')

	expect_json '.counters | .tx_bytes == 1234 and .rx_bytes == 1234' in_ns a rdgram stats -j
	expect_eq "$(jq -r '.counters | keys[]' "$TMP/json")" \
		"$(LC_ALL=C ls /sys/class/misc/rdgram/stats)"
	expect_json '.counters | all(. == 0)' in_ns b rdgram stats -j
	expect_json ".counters.tx_bytes == $(counter tx_bytes)" in_ns b rdgram stats -j --host
	expect_json '.counters | .tx_bytes == 1234 and .rx_bytes == 0' \
		in_ns a rdgram stats -j -e "$number" --peer 1
	expect_error 1 'no such peer' in_ns a rdgram stats -e "$number" --peer 2
	expect_error 1 'no such endpoint' in_ns b rdgram stats -e "$number"

	kill "$staged"
	expect_exit "$staged" 143
	expect_match "$(in_ns a rdgram stats)" 'tx_bytes +1234 +Bytes'
	in_ns a rdgram stats --prometheus >"$TMP/text"
	expect_match "$(<"$TMP/text")" $'TYPE rdgram_tx_bytes_total counter\nrdgram_tx_bytes_total 1234\n'
	expect_fail grep -vE '^(# (HELP|TYPE) rdgram_[a-z_]+_total .+|rdgram_[a-z_]+_total [0-9]+)$' \
		"$TMP/text"
}

test_drains_pools_and_cancels_show()
{
	local receiver

	labnet up
	within=(ip netns exec b)
	stage receiver 192.0.2.2 7401 pool=5,4096 recv=6,8 drop=6 pause drain
	receiver=$staged
	within=(ip netns exec a)
	stage sender 192.0.2.1 7402 peer=192.0.2.2:7401 send=5,100 send=7,8 sent send=1,2000000 \
		send=2,2000000 pause ask=1 cancel=2
	wait_for 20 holds '.[0] | .messages == 3 and .late_drops == 1 and .drain == null' \
		in_ns b rdgram endpoints -j
	expect_json 'map(select(.kind == "pool") | [.size, .done]) == [[4096, 100]]' \
		in_ns b rdgram ops -j

	resume "$receiver" 7401
	expect_match "$(in_ns b rdgram endpoints)" 'receiver.* draining$'
	wait_for 20 holds '.peers[0] | .state == "live" and .drain == "draining"' \
		in_ns a rdgram peers -j
	expect_match "$(in_ns a rdgram peers)" '7401 +1 +draining '
	labnet impair loss 100%
	resume "$staged" 7402
	expect_json 'map(.phase) == ["asking", "cancelled"]' in_ns a rdgram ops -j
}

test_regions_and_their_operations_show_but_keys_only_to_a_tracer()
{
	local blind=(setpriv --bounding-set -sys_ptrace --inh-caps -sys_ptrace) target pid
	local rows='map([.kind, .size]) == [["write", 100], ["read", 50], ["atomic", 8]]'

	stage target 127.0.0.1 7401 region=0xffffffffffffffff,100 stuck=0xabc,65536
	target=$staged
	stage initiator 127.0.0.1 7402 peer=127.0.0.1:7401 write=0xabc,100 read=0xabc,50 \
		atomic=0xabc,8
	expect_json 'map([.key, .size, .flags, .context]) ==
		([["0xabc", 65536], ["0xffffffffffffffff", 100]] |
		map(. + [["read", "write", "chosen_key"], "0xc0ffee"]))' rdgram regions -j
	expect_match "$(rdgram regions)" "target\[$target\] +0xabc +0x[0-9a-f]+000 +64 KiB +read,write,"
	expect_json '.[0] | .regions == 2 and .max_regions == 65536' rdgram endpoints -j -p "$target"
	expect_json 'length == 2 and all(.key == null and .start == null and .size > 0)' \
		"${blind[@]}" rdgram regions -j

	wait_for 20 holds 'length == 3 and all(.phase == "serving" and .cookie == null)' \
		rdgram ops -j -p "$target"
	expect_json 'all(.phase == "sending")' rdgram ops -j -p "$staged"
	for pid in "$target" "$staged"; do
		expect_json "$rows"' and all(.key == "0xabc" and .offset == "0x10" and .tag == null)' \
			rdgram ops -j -p "$pid"
		expect_json "$rows"' and all(.key == null and .offset == null and .tag == null)' \
			"${blind[@]}" rdgram ops -j -p "$pid"
	done
	expect_match "$(rdgram ops -p "$staged")" 'write +sending +udp://127.0.0.1:7401 +0xabc\+0x10 '
	wait_for 20 holds '.peers[0].stall == "page_fault"' rdgram peers -j -p "$staged"
}

test_rates_follow_the_traffic()
{
	rdgram serve 127.0.0.1:7400 &
	rdgram ping "${patient[@]}" -q -i 10ms 127.0.0.1:7400 &
	rates_add_up()
	{
		rdgram stats -j -i 200ms -c 2 | jq -se 'length == 2 and .[1].rates.tx_messages > 0 and
			(.[1].rates.tx_messages * .[1].seconds | round) ==
			.[1].counters.tx_messages - .[0].counters.tx_messages'
	}
	wait_for 20 rates_add_up
	expect_match "$(rdgram stats -i 10ms -c 1)" 'PER SECOND.*tx_packets +[0-9]+ +[0-9.]+'
	expect_error 2 'needs --interval' rdgram stats -c 1
	expect_error 2 'needs --endpoint' rdgram stats --peer 1
	expect_error 2 'goes with neither' rdgram stats --prometheus -j
}

test_a_death_shows_at_once_and_afterwards()
{
	stage victim 127.0.0.1 7401
	local victim=$staged
	stage sender 127.0.0.1 7402 pause peer=127.0.0.1:7401 send=1,2000000
	monitor json --json --pid "$staged"
	monitor text --count 2 --pid "$victim"
	resume "$staged" 7402
	wait_for 20 jq -se '.[-1].event == "stalled" and any(.event == "live")' "$TMP/json"
	kill -KILL "$victim"

	expect_exit "$monitor" 0
	expect_match "$(<"$TMP/text")" \
		"^[0-9-]+T[0-9:.+-]+ victim\[$victim\] .* peer udp://127.0.0.1:7402 live.* discarded$"
	wait_for 20 grep -q ended "$TMP/json"
	jq -se '.[-1] | .error == "EOWNERDEAD" and .sends == 1' "$TMP/json"
	kill "$staged"
	expect_exit "$staged" 143
	expect_match "$(rdgram peers -p "$staged")" \
		"Recent endings:.*sender\[$staged\] +udp://127.0.0.1:7401 .* 1 +the peer's process died"
}

test_another_user_sees_nothing()
{
	stage mine 127.0.0.1 7401 peer=127.0.0.1:9 send=1,8 recv=1,8
	expect_match "$(rdgram endpoints)" "udp://127.0.0.1:7401 +mine\[$staged\] +root +1 +0 +0 B +1 MiB"
	cp build/bin/rdgram build/lib/librdgram.so.1 "$TMP"
	chmod 755 "$TMP"
	export LD_LIBRARY_PATH=$TMP
	expect_json '. == []' "${nobody[@]}" "$TMP/rdgram" endpoints -j
	expect_json '.peers + .endings == []' "${nobody[@]}" "$TMP/rdgram" peers -j
	expect_json '.[] | select(.check == "permissions" and .status == "fault") |
		.cure | contains("usermod -aG rdgram")' "${nobody[@]}" "$TMP/rdgram" doctor -j
}

test_a_selection_that_matches_nothing_says_why()
{
	local command gone

	labnet up
	within=(ip netns exec a)
	stage elsewhere 192.0.2.1 7401
	true &
	gone=$!
	wait "$gone"
	for command in endpoints peers ops regions stats monitor; do
		expect_error 1 'no such endpoint' timeout 20 rdgram $command -j -e 999999
		expect_error 1 "no process $gone" rdgram $command -p "$gone"
		expect_error 1 'another network namespace.*nsenter' rdgram $command -p "$staged"
	done
	expect_json '. == []' rdgram endpoints -j -p $$

	cp build/bin/rdgram build/lib/librdgram.so.1 "$TMP"
	chmod 755 "$TMP"
	export LD_LIBRARY_PATH=$TMP
	expect_error 1 'belongs to another user' "${nobody[@]}" "$TMP/rdgram" peers -p $$
}

test_a_process_name_stays_text()
{
	local command

	wait_for 20 no_queue_is_left
	monitor text
	stage $'a"\e[2J\n\\\xff%s' 127.0.0.1 7401 recv=1,8 peer=127.0.0.1:7401 send=2,8 sent
	wait_for 20 holds '.peers[0].stall == "tag_mismatch"' rdgram peers -j -p "$staged"
	for command in endpoints peers ops doctor; do
		rdgram $command -p "$staged" >"$TMP/$command" || expect_eq $command doctor
	done
	wait_for 20 test -s "$TMP/text"
	for command in endpoints peers ops doctor text; do
		expect_match "$(<"$TMP/$command")" 'a"\\x1b\[2J\\x0a\\.+%s\[[0-9]+]'
		expect_fail grep -q $'\e' "$TMP/$command"
	done
	expect_json '.[0].process == "a\"\u001b[2J\n\\\ufffd%s"' rdgram ops -j -p "$staged"
	grep -F 'comm=a"\x1b[2J\x0a\x5c\xff%s' /sys/kernel/debug/rdgram/queues
}

run_tests "$@"
