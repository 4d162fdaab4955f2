#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The RPC example and the asyncio server, as the manual runs them.
# shellcheck source=selftests/command/common.sh
. "$(dirname "$0")/../command/common.sh"

python=(python3 -B -S)

# start NAME COMMAND...: returns once it listens, with its pid in $server.
start()
{
	local log=$TMP/$1
	shift

	"$@" >"$log" &
	server=$!
	wait_for 60 grep -q listening "$log"
}

has_received()
{
	(($(counter rx_messages) >= $1))
}

test_the_rpc_server_restarts_under_its_client()
{
	local client old i

	start server.0 build/examples/rpc serve "$here"
	build/examples/rpc call "$here" 3000 >"$TMP/client" &
	client=$!
	for i in 1 2 3; do
		wait_for 30 has_received $(($(counter rx_messages) + 50))
		kill -STOP "$client"
		old=$server
		[ "$RDGRAM_TEST_LINK" = rdma ] || start "server.$i" build/examples/rpc serve "$here"
		kill -CONT "$client"
		kill -TERM "$old"
		expect_exit "$old" 0
		[ "$RDGRAM_TEST_LINK" = udp ] || start "server.$i" build/examples/rpc serve "$here"
	done
	wait_for 120 is_gone "$client"
	expect_exit "$client" 0
	expect_eq "$(<"$TMP/client")" 'all answered'
	kill -TERM "$server"
	expect_exit "$server" 0
}

# It would refuse everybody once two dead clients filled its limit.
test_the_asyncio_server_sees_its_clients_die()
{
	local limit=/sys/module/rdgram/parameters/max_peers before i

	before=$(<$limit)
	echo 2 >$limit
	start server "${python[@]}" tools/examples/asyncio_server.py "$here"
	echo "$before" >$limit
	for i in 1 2 3 4; do
		build/selftests/stage client "$RDGRAM_TEST_ADDR4" 0 "peer=$here" send=1,100 \
			recv=1,100 sent >"$TMP/client.$i" &
		wait_for 20 grep -q ready "$TMP/client.$i"
		kill -KILL $!
		wait_for 20 eval "((\$(grep -c 'process died' '$TMP/server') == $i))"
	done
	expect_eq "$("${python[@]}" tools/examples/ctypes_client.py "$here" one '' two)" $'one\n\ntwo'
	kill -TERM "$server"
	expect_exit "$server" 0
	grep -q 'is drained' "$TMP/server"
}

run_tests "$@"
