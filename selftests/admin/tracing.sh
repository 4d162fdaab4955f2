#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# debugfs, fdinfo and the tracepoints, against staged transfers.
# shellcheck source=selftests/admin/common.sh
. "$(dirname "$0")/common.sh"

debug=/sys/kernel/debug/rdgram
tracing=/sys/kernel/tracing

test_debugfs_and_fdinfo_show_a_transfer()
{
	local queue endpoint line

	stage receiver 127.0.0.1 7401
	stage sender 127.0.0.1 7402 recv=9,8 peer=127.0.0.1:7401 send=1,500 send=2,600 sent \
		send=3,2000000
	read -r queue endpoint < <(rdgram endpoints -j -p "$staged" |
		jq -r '.[] | "\(.queue) \(.endpoint)"')

	expect_line "$(grep "^queue=$queue " $debug/queues)" \
		"sq_head=4 .* cq_tail=2 .* sends=1 .* recvs=1 .* timer=-?[0-9]+ .* pid=$staged .*=sender$"
	expect_line "$(grep 127.0.0.1:7401 $debug/endpoints)" 'peers=1 .* buffered=1100 budget=1048576'
	line=$(grep "^endpoint=$endpoint " $debug/peers)
	expect_line "$line" 'peer=1 .*=127.0.0.1:7401 .* state=2 .* cwnd=[1-9].* sent=3 .* sends=1 '
	expect_line "$line" 'timer=-?[0-9]+ .* heard=-[0-9]+ .* srtt=[0-9]+'
	expect_eq "$(dd if=$debug/peers bs=7 status=none | cut -d ' ' -f 1,2)" \
		"$(cut -d ' ' -f 1,2 $debug/peers)"

	line=$(cat /proc/"$staged"/fdinfo/* | sed -n 's/^rdgram_\(.*\):\t/\1=/p' | xargs)
	expect_match "$line" "^queue=$queue .* sq_entries=256 sq_head=4 sq_tail=4 cq_entries=1024 "
	expect_match "$line" 'cq_head=0 cq_tail=2 cq_overflow=0 sends=1 send_limit=4096 .* recvs=1 '
}

test_fdinfo_of_a_queue_without_rings_is_plain()
{
	expect_fail grep rdgram_ /proc/self/fdinfo/0 </dev/rdgram
	expect_eq "$OUTPUT" ''
}

# traced EVENT REGEX
traced()
{
	grep -qE "rdgram_$1: queue=[0-9]+ ep=1 $2" $tracing/trace
}

# total EVENT: of its packets.
total()
{
	awk -F packets= "/rdgram_$1:/ { sum += \$2 } END { print sum }" "$TMP/trace"
}

test_tracepoints_tell_what_the_counters_do()
{
	local packets retransmits receiver

	labnet up
	wait_for 20 no_queue_is_left
	packets=$(counter tx_packets) retransmits=$(counter retransmits)
	echo 1 >$tracing/events/rdgram/enable
	within=(ip netns exec b)
	stage receiver 192.0.2.2 7401 recv=1,8 recv=0x2a,100000
	receiver=$staged
	within=(ip netns exec a)
	stage sender 192.0.2.1 7402 peer=192.0.2.2:7401 send=1,8 sent pause send=0x2a,100000
	labnet impair a loss 100%
	resume "$staged" 7402
	wait_for 20 traced retransmit 'peer=1 bytes=[1-9]'
	labnet heal
	wait_for 20 traced complete 'peer=1 op=recv cookie=0x2a tag=0x2a len=100000 status=0'
	wait_for 20 traced complete 'peer=1 op=send cookie=0x2a tag=0x2a len=100000 status=0 outcome=1'
	in_ns a bash -c 'echo short >/dev/udp/192.0.2.2/7401'
	wait_for 20 traced drop 'peer=0 reason=drop_malformed packets=1'
	kill -KILL "$receiver"
	wait_for 20 traced peer_state 'peer=1 address=.::ffff:192.0.2.2.:7401 old=live state=ended status=-130'
	kill -KILL "$staged"
	wait
	echo 0 >$tracing/events/rdgram/enable

	traced submit 'peer=1 op=send cookie=0x2a tag=0x2a len=100000'
	traced submit 'peer=0 op=recv cookie=0x2a tag=0x2a len=100000'
	traced peer_state '.* old=connecting state=live'
	traced transmit 'to=.::ffff:192.0.2.2.:7401 bytes=[0-9]+ packets=[1-9]'
	cp $tracing/trace "$TMP/trace"
	expect_eq "$(total transmit)" $(($(counter tx_packets) - packets))
	expect_eq "$(grep -c rdgram_retransmit "$TMP/trace")" $(($(counter retransmits) - retransmits))
	expect_eq "$(grep -c rdgram_submit "$TMP/trace")" "$(grep -c rdgram_complete "$TMP/trace")"
	: >$tracing/trace
}

test_tracepoints_name_one_sided_operations()
{
	local op

	wait_for 20 no_queue_is_left
	echo 1 >$tracing/events/rdgram/enable
	stage target 127.0.0.1 7401 region=0xabc,100
	stage initiator 127.0.0.1 7402 peer=127.0.0.1:7401 {write,read,atomic}=0xabc,8 sent
	wait_for 20 grep -q ready "$TMP/stage.7402"
	echo 0 >$tracing/events/rdgram/enable
	for op in write read atomic; do
		traced submit "peer=1 op=$op cookie=0x[789] tag=0xabc len=8"
		traced complete "peer=1 op=$op cookie=0x[789] tag=0xabc len=8 status=0 outcome=1"
	done
	expect_eq "$(grep -c 'op=served cookie=0xc0ffee tag=0xabc' $tracing/trace)" 3
	: >$tracing/trace
}

run_tests "$@"
