#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# rdgram serve, ping and perf, over either link.
# shellcheck source=selftests/command/common.sh
. "$(dirname "$0")/common.sh"

start_server()
{
	"${interruptible[@]}" rdgram serve "$here" >"$TMP/serve.out" 2>"$TMP/serve.err" &
	server=$!
	wait_for 20 grep -qx "listening on $here" "$TMP/serve.out"
}

# start_ping [OPTION...]: returns once it has had a reply.
start_ping()
{
	"${interruptible[@]}" rdgram ping "$here" "$@" >"$TMP/ping.out" 2>"$TMP/ping.err" &
	client=$!
	wait_for 20 grep -q seq=1 "$TMP/ping.out"
}

# start_perf [OPTION...]: a test without end. Returns once it is under way.
start_perf()
{
	local before

	before=$(counter rx_messages)
	"${interruptible[@]}" rdgram perf "$here" --count 100000000 "$@" 2>"$TMP/perf.err" &
	client=$!
	wait_for 20 eval "((\$(counter rx_messages) > $before + 450))"
}

is_asleep()
{
	grep -q '^State:.S' "/proc/$1/status"
}

test_ping_prints_each_reply_and_a_summary()
{
	local number='[0-9]+\.[0-9]{3}' lines

	start_server
	rdgram ping -c 3 -i 10ms -s 2K "$here" >"$TMP/out"
	mapfile -t lines <"$TMP/out"
	expect_eq "${lines[0]}" "PING $here: 2048 bytes of data"
	expect_match "${lines[3]}" "^2048 bytes from $here: seq=3 time=$number ms$"
	expect_eq "${lines[5]}" "--- $here ping statistics ---"
	expect_match "${lines[6]}" '^3 messages transmitted, 3 received, 0% loss, time [0-9]{2,}ms$'
	expect_match "${lines[7]}" "^rtt min/avg/max/mdev = ($number/){3}$number ms$"

	expect_eq "$(rdgram ping -q -c 50 -i 0 -s 0 "$here" | wc -l)" 5
	expect_eq "$(<"$TMP/serve.err")" ''
}

test_ctrl_c_ends_ping_with_a_summary_and_ends_the_others()
{
	start_server
	start_ping --interval 1h
	kill -INT "$client"
	expect_exit "$client" 0
	grep -q '^1 messages transmitted, 1 received' "$TMP/ping.out"

	start_perf --test bw --size 64
	kill -INT "$client"
	expect_exit "$client" 130
	kill -INT "$server"
	expect_exit "$server" 130
}

test_sigterm_drains_the_server_and_it_exits_with_0()
{
	start_server
	start_ping --interval 0 --size 100K
	kill -TERM "$server"
	expect_exit "$server" 0
	expect_exit "$client" 1
	expect_line "$(<"$TMP/ping.err")" "$here: the peer (is draining|closed)"
	expect_eq "$(<"$TMP/serve.err")" ''
}

test_servers_share_a_port_and_one_takes_over()
{
	local pids=() i

	if [ "$RDGRAM_TEST_LINK" = rdma ]; then
		expect_error 1 'rdma:// cannot be shared' rdgram serve --share "$here"
		return
	fi
	for i in 0 1; do
		rdgram serve --share "$here" >"$TMP/serve.$i" &
		pids+=($!)
		wait_for 20 grep -q listening "$TMP/serve.$i"
	done
	expect_eq "$(rdgram endpoints | grep -c ":7400 .* open,shared$")" 2
	expect_error 1 'already in use' rdgram serve "$here"
	chmod 666 /dev/rdgram
	expect_error 1 'another user shares' \
		setpriv --reuid 65534 --regid 65534 --clear-groups rdgram serve --share "$here"
	kill -TERM "${pids[0]}"
	for i in 1 2 3 4; do
		rdgram ping -q -c 1 "$here"
	done
	expect_exit "${pids[0]}" 0
}

# expect_result TEST SIZE COUNT [OPTION...]
expect_result()
{
	local before messages

	before=$(counter rx_messages)
	rdgram perf "$here" --test "$1" --size "$2" --count "$3" --json "${@:4}" >"$TMP/json"
	jq -e --arg test "$1" --argjson size "$2" --argjson count "$3" '
		def near(a; b): (a - b | fabs) <= b / 1e6;
		.test == $test and .size == $size and .count == $count and
		0 < .p50_us and .p50_us <= .p99_us and near(.msgs_per_s * .seconds; $count) and
		near(.mb_per_s; .msgs_per_s * $size / 1e6)' "$TMP/json" || fail "$(<"$TMP/json")"

	# The hello and its verdict, the untimed round trips, and then the test's own.
	[ "$1" = lat ] && messages=$((2 * $3)) || messages=$(($3 + 1))
	expect_eq $(($(counter rx_messages) - before)) $((2 + 400 + messages))
}

test_perf_sends_each_message_by_itself_and_its_figures_agree()
{
	start_server
	expect_result lat 64 100
	expect_result lat 5000 1 --sleep
	expect_result bw 64 10001
	expect_result bw 0 1
	expect_result bw 1000 3000 --sleep
	expect_result bw 3000000 9
	expect_match "$(rdgram perf "$here" -c 10 | xargs)" '^TEST .* MB/S lat 64 10( [0-9.]+){4}$'
}

test_the_server_takes_several_clients_at_once()
{
	local pid pids=()

	start_server
	start_ping --interval 50ms
	for pid in 1 2; do
		rdgram perf "$here" --test bw --count 2000 --size 500 --sleep &
		pids+=($!)
		rdgram perf "$here" --test lat --count 10 --sleep &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do
		expect_exit "$pid" 0
	done
	kill -INT "$client"
	expect_exit "$client" 0
}

test_the_server_survives_killed_clients_and_sleeps_again()
{
	local test

	start_server
	for test in '--test=lat' '--test=bw -s64' '--test=bw -s8K'; do
		# shellcheck disable=SC2086
		start_perf $test
		kill -KILL "$client"
		expect_exit "$client" 137
		wait_for 5 is_asleep "$server"
	done
	rdgram ping -c 1 "$here"
	cat "$TMP/serve.err"
	expect_eq "$(grep -c 'peer .* ended: .*died' "$TMP/serve.err")" 3
}

test_the_server_does_not_poll_for_a_stopped_client()
{
	start_server
	start_perf
	kill -STOP "$client"
	wait_for 5 is_asleep "$server"
}

test_a_killed_server_is_reported_in_one_line()
{
	local ping

	start_server
	start_ping --interval 1h
	ping=$client
	start_perf --test bw --size 64
	kill -KILL "$server"
	expect_exit "$client" 1
	expect_exit "$ping" 1
	expect_line "$(<"$TMP/perf.err")" "$here: .*died"
	expect_line "$(<"$TMP/ping.err")" "$here: .*died"
	grep -q '1 received' "$TMP/ping.out"
}

test_a_stopped_server_is_reported_in_one_line()
{
	local timeout=$((500 * RDGRAM_TEST_SLOWDOWN))ms

	start_server
	start_ping --interval 50ms --timeout $timeout
	kill -STOP "$server"
	expect_error 1 "$here does not answer: it is stopped" rdgram perf -t $timeout "$here"
	expect_exit "$client" 1
	expect_line "$(<"$TMP/ping.err")" "$here has not answered .*stalled"
}

test_the_wrong_server_or_none_is_named()
{
	expect_error 1 "nobody listens.*'rdgram serve'" rdgram ping --wait 0 "$here"
	expect_error 1 "nobody listens.*'rdgram serve'" rdgram perf --wait 0 "$here"
	start_server
	expect_error 1 "refused: it is 'rdgram serve'" rdgram send "$here" /etc/passwd
}

run_tests "$@"
