#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The example and the one-sided tests of rdgram perf.
# shellcheck source=selftests/command/common.sh
. "$(dirname "$0")/../command/common.sh"

test_guests_sign_the_book_of_a_stopped_host()
{
	local host key i pids=()

	build/examples/guestbook host "$here" >"$TMP/key" &
	host=$!
	wait_for 20 grep -q 0x "$TMP/key"
	key=$(<"$TMP/key")
	kill -STOP $host
	expect_eq "$(build/examples/guestbook sign "$here" "$key" $'first\e')" '0 first?'
	for i in 1 2 3 4; do
		build/examples/guestbook sign "$here" "$key" "guest$i" >/dev/null &
		pids+=($!)
	done
	for i in "${pids[@]}"; do
		expect_exit "$i" 0
	done
	expect_error 1 'no region has that key' build/examples/guestbook sign "$here" 1 stranger
	expect_eq "$(build/examples/guestbook sign "$here" "$key" last | cut -d ' ' -f 2 | sort | xargs)" \
		'first? guest1 guest2 guest3 guest4 last'
	kill -KILL $host
}

# expect_perf TEST SIZE [OPTION...]: 200 operations come before the 20 that are timed.
expect_perf()
{
	local before

	before=$(counter "region_$1s")
	rdgram perf "$here" --test "$1" --count 20 --json "${@:3}" >"$TMP/json"
	expect_eq $(($(counter "region_$1s") - before)) 220
	expect_eq "$(jq -c keys "$TMP/json")" "$(jq -c keys "$TMP/lat")"
	expect_eq "$(jq -r '"\(.test) \(.size) \(.count) \(0 < .p50_us and .p50_us <= .p99_us)"' \
		"$TMP/json")" "$1 $2 20 true"
}

test_perf_times_each_operation()
{
	local limit=/sys/module/rdgram/parameters/max_regions before test

	# A region that outlived its client would soon leave no room.
	before=$(<$limit)
	echo 2 >$limit
	rdgram serve "$here" >"$TMP/serve" &
	wait_for 20 grep -q listening "$TMP/serve"
	echo "$before" >$limit
	rdgram perf "$here" --count 1 --json >"$TMP/lat"
	for test in write read atomic; do
		expect_perf $test 8
		expect_perf $test 2048 --size 2K --sleep
	done
	expect_perf write 0 --size 0
}

run_tests "$@"
