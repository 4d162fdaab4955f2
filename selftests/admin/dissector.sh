#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The Wireshark dissector, on a capture of the real module.
# shellcheck source=selftests/admin/common.sh
. "$(dirname "$0")/common.sh"

# tshark runs no script as root. One run does for all, since it is slow to start.
decode()
{
	local field options=()

	for field in rdgram.address.{ipv4,port} \
		frame.protocols _ws.malformed _ws.lua.error rdgram.malformed _ws.col.Info \
		rdgram.data.tag rdgram.data.total rdgram.close.died rdgram.abort.ask \
		rdgram.region.{key,offset,length} rdgram.atomic.{op,width,count} \
		rdgram.status.denial; do
		options+=(-e "$field")
	done
	cp tools/wireshark/rdgram.lua "$TMP"
	chmod -R a+rX "$TMP"
	HOME=$TMP "${nobody[@]}" tshark -n -r "$1" -X lua_script:"$TMP/rdgram.lua" \
		-T fields -E separator='|' "${options[@]}"
}

# The last packet of the capture: a FRAMES header, and an ACK frame of one byte.
send_broken_packet()
{
	in_ns a bash -c 'printf "\1\1\0\21\0\0\0\0brokenAA\1" >/dev/udp/192.0.2.2/7409'
	grep -q brokenAA "$TMP/capture"
}

test_a_real_capture_decodes_with_no_malformed_frame()
{
	local capture receiver name

	labnet up
	ip netns exec a dumpcap -q -i eth0 -f udp -a duration:100 -w - >"$TMP/capture" &
	capture=$!
	wait_for 30 test -s "$TMP/capture"

	within=(ip netns exec b)
	stage receiver 192.0.2.2 7401 recv=0xabc,300000 region=0xdef,100000 pause drain
	receiver=$staged
	within=(ip netns exec a)
	stage sender 192.0.2.1 7402 also=192.0.2.1:7403 \
		peer=192.0.2.2:7401 send=1,8 send=0xabc,300000 sent \
		write=0xdef,5000 sent read=0xdef,70000 sent atomic=0xdef,8 sent write=1,8 \
		send=2,2000000 send=3,8 pause ask=2 flush
	wait_for 20 holds '.[0].messages == 3' in_ns b rdgram endpoints -j
	resume "$staged" 7402
	resume "$receiver" 7401
	expect_fail in_ns a rdgram ping -w 0 192.0.2.2:7401
	echo secret >"$TMP/key"
	expect_fail in_ns a rdgram ping -k "$TMP/key" 192.0.2.2:7401
	kill -KILL "$receiver"
	expect_exit "$receiver" 137
	wait_for 20 send_broken_packet
	kill "$capture"
	wait "$capture"

	decode "$TMP/capture" >"$TMP/all"
	note "$(wc -l <"$TMP/all") frames"
	expect_match "$(tail -n 1 "$TMP/all")" ':rdgram\|[^|]*\|\|[^|]+\|ACK\|'
	sed -E '/:rdgram\|[^|]*\|\|[^|]+\|ACK\|/,$d' "$TMP/all" >"$TMP/real"
	expect_fail grep -v ':udp:rdgram[:a-z]*||||' "$TMP/real"
	for name in HELLO CHALLENGE WELCOME CONFIRM ACK STATUS 'DATA x[0-9]+' 'REFUSE \(key\)' \
		'0x0+abc\|300000' 'CLOSE\|\|\|(1|True)' DRAIN 'REFUSE \(draining\)' \
		'ABORT[^|]*(\|[^|]*){3}\|(1|True)\|' 'WRITE.*0x0+def\|16(,16)*\|\|' \
		'READ.*\|0x0+def\|16\|70000\|' 'ATOMIC.*\|0x0+def\|16\|\|4\|8\|1\|' REPLY \
		'^192.0.2.1\|7403\|.*ADDRESSES' 'PATH \(challenge, answer\)' \
		'STATUS.*[|,]1(,0)*$'; do
		grep -qE "$name" "$TMP/real" || fail "no $name in: $(<"$TMP/real")"
	done
}

run_tests "$@"
