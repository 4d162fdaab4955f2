#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The commands use several paths, and show them.
# shellcheck source=selftests/admin/common.sh
. "$(dirname "$0")/../admin/common.sh"

network=selftests/paths/network
second='.paths[] | select(.remote == "udp://198.51.100.2:7401" and .flow == 0)'

# second_is CONDITION: the sender's path on the second link.
second_is()
{
	holds "$second | $1" in_ns a rdgram peers --json
}

# The stream goes on until there is a file named "enough".
feed()
{
	until [ -e "$TMP/enough" ]; do
		head -c 256K /dev/urandom
	done
}

test_a_stream_uses_two_links_and_a_dead_one_is_named()
{
	local receiver sender

	$network links rate $((8000 / RDGRAM_TEST_SLOWDOWN))kbit
	in_ns b rdgram recv -t 1h 192.0.2.2:7400 --also 198.51.100.2:7401 >"$TMP/copy" &
	receiver=$!
	feed | tee "$TMP/file" |
		in_ns a rdgram send -t 1h "${patient[@]}" 192.0.2.2:7400 --also 198.51.100.1 &
	sender=$!

	wait_for 60 second_is '.state == "live" and .packets > 100 and .rtt_ns > 0'
	expect_json '[.paths[].share] | add | . > 0.999 and . < 1.001' in_ns a rdgram peers --json
	expect_match "$(in_ns a rdgram peers)" \
		'Paths:.*LOST.*udp://198.51.100.1:[0-9]+ +udp://198.51.100.2:7401 +0 +[a-z]+ .* [0-9]+%'

	$network shape 1 loss 100%
	wait_for 60 second_is '.state == "dead" and .lost > 0'
	expect_json 'any(.check == "paths" and .status == "warning" and
		(.finding | test("to udp://198.51.100.2:7401 is dead")))' in_ns a rdgram doctor --json

	touch "$TMP/enough"
	wait "$sender"
	wait "$receiver"
	cmp "$TMP/file" "$TMP/copy"
}

test_an_only_path_is_not_listed_again()
{
	stage receiver 127.0.0.1 7401
	stage sender 127.0.0.1 7402 peer=127.0.0.1:7401 send=1,8 sent
	expect_json '.paths | map([.state, .share])[1] == ["live", 1]' rdgram peers --json
	expect_fail grep Paths <(rdgram peers)
	expect_json 'any(.check == "paths" and .status == "ok")' rdgram doctor --json
}

test_a_further_address_can_be_written_in_several_ways()
{
	rdgram serve :7400 --also 127.0.0.2:7401 --also '[::1]:7402' --also ::1 --also '[::1]' \
		--also localhost --also udp://127.0.0.3 --also udp://::1 &
	rdgram ping -c 1 "${patient[@]}" 127.0.0.2:7401
	rdgram ping -c 1 "${patient[@]}" '[::1]:7402'
	expect_error 1 'cannot bind udp://203.0.113.1:0: this host does not have' \
		rdgram ping 127.0.0.1:7400 --also 203.0.113.1
	expect_error 1 'cannot bind udp://127.0.0.2:7401: the port is already in use' \
		rdgram ping 127.0.0.1:7400 --also 127.0.0.2:7401
}

run_tests "$@"
