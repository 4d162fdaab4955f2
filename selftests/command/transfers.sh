#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The command over udp: between namespaces, through bad links, and on a host in disorder.
# shellcheck source=selftests/command/common.sh
. "$(dirname "$0")/common.sh"

impairment=(loss 2% duplicate 1% delay 1ms reorder 10%)

# lossy_transfer ADDRESS
lossy_transfer()
{
	local before

	before=$(counter retransmits)
	transfer "$1" "$1"
	(($(counter retransmits) > before)) || fail "nothing was repaired"
}

reload_module()
{
	rmmod rdgram
	modprobe rdgram
}

test_a_large_file_arrives_through_a_bad_link_and_the_module_unloads()
{
	make_file "$TMP/file" $((32 / RDGRAM_TEST_SLOWDOWN))M
	labnet up
	labnet impair "${impairment[@]}"
	lossy_transfer 192.0.2.2:7400
	lossy_transfer '[2001:db8::2]:7400'
	reload_module
}

test_a_file_arrives_when_single_packets_are_lost()
{
	make_file "$TMP/file" 2M
	labnet up --cut
	labnet impair "${impairment[@]}"
	lossy_transfer 192.0.2.2:7400
	lossy_transfer '[2001:db8::2]:7400'
	reload_module
}

test_a_sender_marks_its_packets_with_the_dscp()
{
	labnet up
	# Only packets with DSCP 46 take the band that does not drop them.
	in_ns a tc qdisc replace dev eth0 root handle 1: prio
	in_ns a tc qdisc add dev eth0 parent 1:3 pfifo limit 0
	in_ns a tc filter add dev eth0 parent 1: protocol ip prio 1 \
		u32 match ip dsfield $((46 << 2)) 0xfc flowid 1:1
	in_ns a tc filter add dev eth0 parent 1: protocol ip prio 2 u32 match u32 0 0 flowid 1:3

	in_ns b rdgram recv 192.0.2.2:7400 >"$TMP/out" &
	receiver=$!
	expect_fail in_ns a rdgram send --timeout 300ms 192.0.2.2:7400 /dev/null
	in_ns a rdgram send "${patient[@]}" --dscp 46 192.0.2.2:7400 <<<text
	expect_exit "$receiver" 0
	expect_eq "$(<"$TMP/out")" text
}

test_wildcards_names_and_zones_work()
{
	echo text >"$TMP/file"
	labnet up
	ip -n a address add fe80::1/64 dev eth0 nodad
	ip -n b address add fe80::2/64 dev eth0 nodad
	transfer '*:7400' '[2001:db8::2]:7400'
	transfer '[::]:7400' UDP://192.0.2.2:7400
	transfer 0.0.0.0:7400 192.0.2.2:7400
	transfer '[fe80::2%eth0]:7400' '[fe80::2%eth0]:7400'

	rdgram recv 0.0.0.0:7400 >"$TMP/copy" &
	rdgram send "${patient[@]}" localhost:7400 "$TMP/file"
	wait $!
	cmp "$TMP/file" "$TMP/copy"
}

# start_both INPUT OUTPUT: with a timeout of one second, and a stall time of five.
start_both()
{
	local timeout=(--timeout "$RDGRAM_TEST_SLOWDOWN")

	echo $((5000 * RDGRAM_TEST_SLOWDOWN)) >/sys/module/rdgram/parameters/stall_ms
	ip netns exec b rdgram recv "${timeout[@]}" :7400 >"$2" 2>"$TMP/recv.err" &
	receiver=$!
	ip netns exec a rdgram send "${timeout[@]}" "${patient[@]}" 192.0.2.2:7400 "$1" \
		2>"$TMP/send.err" &
	sender=$!
}

test_a_cut_link_is_reported_at_both_ends_within_the_timeout()
{
	local start

	labnet up
	start_both /dev/zero /dev/null
	wait_for 20 eval "((\$(counter rx_bytes) > $(counter rx_bytes) + 1000000))"
	ip -n b link set eth0 down
	start=$EPOCHREALTIME
	expect_exit "$sender" 1
	expect_exit "$receiver" 1
	# The timeout, and time for two processes to say so.
	expect_written_within 1500 "$start" "$TMP/send.err"
	expect_written_within 1500 "$start" "$TMP/recv.err"
	expect_line "$(<"$TMP/send.err")" '192.0.2.2:7400 did not confirm the stream: .*timed out'
	expect_line "$(<"$TMP/recv.err")" '192.0.2.1:[0-9]+ was cut short .*timed out'
}

test_both_ends_succeed_when_the_last_acknowledgement_is_lost()
{
	local accepted filler=$((15 * $(getconf PAGESIZE)))

	make_file "$TMP/file" 200000
	# A pipe has 16 pages, which could hold the whole file. Leave it one.
	mkfifo "$TMP/pipe"
	exec 7<>"$TMP/pipe"
	head -c $filler /dev/zero >&7
	exec 6<"$TMP/pipe" 7>&-
	labnet up
	accepted=$(counter tx_messages)
	start_both "$TMP/file" "$TMP/pipe"
	# The hello, its verdict, the one chunk and the end; the pipe holds back the rest.
	wait_for 20 eval "((\$(counter tx_messages) == $accepted + 4))"

	tc -n a qdisc add dev eth0 root netem loss 100%
	cmp -i 0:$filler "$TMP/file" - <&6
	expect_exit "$sender" 0
	expect_exit "$receiver" 0
	expect_eq "$(cat "$TMP"/*.err)" ''
}

test_a_host_that_cannot_be_reached_or_named_is_reported()
{
	labnet up
	expect_error 1 'unreachable; check .* the route' in_ns a rdgram ping 203.0.113.1:7400
	expect_error 1 'host name .*give the IP address' in_ns a rdgram ping no-such.invalid:7400
	expect_error 1 'does not have that address' in_ns a rdgram recv 192.0.2.2:7400
	labnet impair b loss 100%
	expect_error 1 '192.0.2.2:7400: .*firewall' in_ns a rdgram ping -t 0.2 192.0.2.2:7400
}

as_nobody()
{
	# The checkout may be closed to others, so the program is opened first.
	LD_PRELOAD=/proc/self/fd/8 setpriv --reuid 65534 --regid 65534 --clear-groups \
		/proc/self/fd/7 "$@" 7<build/bin/rdgram 8<build/lib/librdgram.so.1
}

test_denied_permission_gets_its_cure()
{
	chmod 600 /dev/rdgram
	expect_error 1 '/dev/rdgram: permission denied.*usermod -aG rdgram' as_nobody recv :7400
	chmod 666 /dev/rdgram
	expect_error 1 ':80: permission denied; .*1024' as_nobody recv :80
	reload_module
}

test_a_missing_module_or_node_gets_its_cure()
{
	rm /dev/rdgram
	expect_error 1 '/dev/rdgram: the node is missing' rdgram serve :7400
	rmmod rdgram
	expect_error 1 "not loaded; run 'sudo modprobe rdgram'" rdgram send "$here" /dev/null
	modprobe rdgram
}

run_tests "$@"
