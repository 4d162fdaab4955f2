#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# rdgram send and recv on one host, over either link.
# shellcheck source=selftests/command/common.sh
. "$(dirname "$0")/common.sh"

# start_receiver OUTPUT [OPTION...]
start_receiver()
{
	"${interruptible[@]}" rdgram recv "$here" "${@:2}" >"$1" 2>"$TMP/recv.err" &
	receiver=$!
}

# start_sender [ARGUMENT...]
start_sender()
{
	"${interruptible[@]}" rdgram send "${patient[@]}" "$here" "$@" 2>"$TMP/send.err" &
	sender=$!
}

# Both ends, in mid-stream. The sender reads what is written to descriptor 5.
start_both()
{
	rm -f "$TMP/in" "$TMP/out"
	mkfifo "$TMP/in"
	start_receiver "$TMP/out" "$@"
	start_sender "$TMP/in" "$@"
	exec 5>"$TMP/in"
	echo first >&5
	wait_for 20 has_bytes "$TMP/out" 6
}

expect_both_succeed()
{
	expect_exit "$sender" 0
	expect_exit "$receiver" 0
}

test_files_of_awkward_sizes_arrive_in_silence()
{
	local size

	for size in 0 1 262144 4456449; do
		make_file "$TMP/file" $size
		start_receiver "$TMP/out"
		start_sender "$TMP/file"
		expect_both_succeed
		cmp "$TMP/file" "$TMP/out"
		expect_eq "$(cat "$TMP"/*.err)" ''
	done
}

test_standard_input_arrives_over_ipv6_at_a_free_port()
{
	local here="${RDGRAM_TEST_LINK^^}://[$RDGRAM_TEST_ADDR6]:0"

	start_receiver "$TMP/out"
	wait_for 20 grep -q listening "$TMP/recv.err"
	seq 100000 | rdgram send "$(awk '{ print $NF }' "$TMP/recv.err")" -
	seq 100000 | cmp - "$TMP/out"
	expect_exit "$receiver" 0
}

test_a_sender_may_start_first()
{
	local ended

	ended=$(counter peers_ended)
	start_sender /etc/passwd
	wait_for 20 eval "((\$(counter peers_ended) > $ended))"
	start_receiver "$TMP/out"
	expect_both_succeed
	cmp /etc/passwd "$TMP/out"
}

test_nobody_listening_is_an_error()
{
	expect_error 1 "$here: .*nobody listens.*'rdgram recv'" rdgram send -w 0.2 "$here" /dev/null
}

test_slow_input_is_passed_on_at_once_and_outlasts_the_timeout()
{
	start_both --timeout "$((500 * RDGRAM_TEST_SLOWDOWN))ms"
	sleep "$RDGRAM_TEST_SLOWDOWN"
	echo second >&5
	exec 5>&-
	expect_both_succeed
	expect_eq "$(xargs <"$TMP/out")" 'first second'
}

test_a_second_sender_or_receiver_is_refused_and_does_no_harm()
{
	start_both
	expect_error 1 'refused: .*busy with another sender' rdgram send "$here" /etc/passwd
	expect_error 1 'already in use; choose another' rdgram recv "$here"
	exec 5>&-
	expect_both_succeed
	expect_eq "$(<"$TMP/out")" first
}

test_other_clients_are_sent_away()
{
	start_receiver "$TMP/out"
	expect_error 1 "refused: it is 'rdgram recv'" rdgram ping "${patient[@]}" "$here"
	expect_fail build/examples/request "$here" hello
	echo text | rdgram send "$here"
	expect_exit "$receiver" 0
	expect_eq "$(<"$TMP/out")" text
}

test_keys_must_agree_however_they_are_saved()
{
	printf 'secret\n' >"$TMP/unix"
	printf '\xef\xbb\xbfsecret\r\n' >"$TMP/windows"
	printf 'Secret\n' >"$TMP/other"
	start_receiver "$TMP/out" --key-file "$TMP/unix"

	expect_error 1 'same --key-file' rdgram send "${patient[@]}" -k "$TMP/other" "$here" /dev/null
	expect_error 1 'same --key-file' rdgram send "$here" /dev/null
	rdgram send -k "$TMP/windows" "$here" /etc/passwd
	expect_exit "$receiver" 0
	cmp /etc/passwd "$TMP/out"
}

test_a_full_disk_fails_both_ends()
{
	start_receiver /dev/full
	start_sender /dev/zero
	expect_exit "$sender" 1
	expect_exit "$receiver" 1
	expect_line "$(<"$TMP/recv.err")" 'No space left on device; make room'
	expect_line "$(<"$TMP/send.err")" "$here gave up: .*No space left on device"
}

test_a_last_write_that_fails_is_not_confirmed()
{
	start_receiver /dev/full
	expect_error 1 'No space left' rdgram send "${patient[@]}" "$here" <<<short
	expect_exit "$receiver" 1
}

test_a_closed_pipe_fails_both_ends()
{
	mkfifo "$TMP/pipe"
	start_receiver "$TMP/pipe"
	start_sender /dev/zero
	head -c 100000 "$TMP/pipe" >/dev/null
	expect_exit "$sender" 1
	expect_exit "$receiver" 1
	expect_line "$(<"$TMP/recv.err")" 'Broken pipe'
	expect_line "$(<"$TMP/send.err")" 'gave up: .*Broken pipe'
}

test_a_killed_receiver_fails_its_sender_and_frees_its_port()
{
	local start

	start_both
	start=$EPOCHREALTIME
	kill -KILL "$receiver"
	expect_exit "$sender" 1
	expect_written_within 1000 "$start" "$TMP/send.err"
	expect_line "$(<"$TMP/send.err")" "$here did not confirm the stream: .*died"
	exec 5>&-

	start_receiver /dev/null
	start_sender /dev/zero
	wait_for 20 eval "((\$(counter rx_bytes) > $(counter rx_bytes) + 1000000))"
	start=$EPOCHREALTIME
	kill -KILL "$receiver"
	expect_exit "$sender" 1
	expect_written_within 1000 "$start" "$TMP/send.err"
	expect_line "$(<"$TMP/send.err")" died
}

test_ctrl_c_ends_a_sender_and_the_stream_is_cut_short()
{
	start_both
	kill -INT "$sender"
	expect_exit "$sender" 130
	expect_exit "$receiver" 1
	expect_line "$(<"$TMP/recv.err")" 'stream from .* was cut short after 6 bytes: .*died'
}

test_ctrl_c_ends_a_receiver()
{
	start_both
	kill -INT "$receiver"
	expect_exit "$receiver" 130
	expect_exit "$sender" 1
}

test_a_receiver_stopped_past_the_timeout_finishes_when_continued()
{
	local stall_ms=/sys/module/rdgram/parameters/stall_ms saved

	saved=$(<$stall_ms)
	make_file "$TMP/file" 3M
	echo $((1000 * RDGRAM_TEST_SLOWDOWN)) >$stall_ms
	start_both --timeout "$((500 * RDGRAM_TEST_SLOWDOWN))ms"
	echo "$saved" >$stall_ms

	kill -STOP "$receiver"
	cat "$TMP"/file{,,,,,,,} >&5 &
	exec 5>&-
	wait_for 20 grep -q stalled "$TMP/send.err"
	(($(awk '/^VmHWM/ { print $2 }' "/proc/$sender/status") < 12000))

	kill -CONT "$receiver"
	expect_both_succeed
	cat - "$TMP"/file{,,,,,,,} <<<first | cmp - "$TMP/out"
	expect_line "$(<"$TMP/send.err")" "peer $here is stalled: .*no receive posted.*still waiting"
}

test_a_slow_pipe_holds_back_the_confirmation()
{
	local accepted

	make_file "$TMP/file" 1M
	mkfifo "$TMP/pipe"
	accepted=$(counter tx_bytes)
	start_receiver "$TMP/pipe"
	exec 6<"$TMP/pipe"
	start_sender "$TMP/file"
	wait_for 20 eval "((\$(counter tx_bytes) > $accepted + 1048576))"
	expect_error 1 'busy with another sender' rdgram send "$here" /dev/null
	kill -0 "$sender"

	cmp "$TMP/file" - <&6
	expect_both_succeed
}

test_progress_shows_on_a_terminal_unless_quiet()
{
	make_file "$TMP/file" 1M
	start_receiver /dev/null
	expect_match "$(script -qec "rdgram send ${patient[*]} $here $TMP/file" /dev/null)" \
		'1 MiB of 1 MiB \(100%\), [0-9.]+ MB/s'
	expect_exit "$receiver" 0

	start_receiver /dev/null
	expect_eq "$(script -qec "rdgram send -q ${patient[*]} $here $TMP/file" /dev/null)" ''
	expect_exit "$receiver" 0
}

test_the_examples_exchange_requests_and_replies()
{
	expect_error 1 'nobody listens' build/examples/request "$here" hello
	build/examples/reply "$here" 2>"$TMP/reply.err" &
	wait_for 20 build/examples/request "$here" first
	expect_eq "$(build/examples/request "$here" 'hello, world')" 'HELLO, WORLD'
	expect_fail build/examples/request "$here" "$(seq 1000)"
	expect_line "$(<"$TMP/reply.err")" truncated
	expect_eq "$(build/examples/request "$here" again)" AGAIN
	expect_error 1 'in use' build/examples/reply "$here"
}

run_tests "$@"
