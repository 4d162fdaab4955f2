#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# rdgram devices.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

netdev=$RDGRAM_TEST_NETDEV
device=$RDGRAM_TEST_RDMADEV
addr4=$RDGRAM_TEST_ADDR4
addr6=$RDGRAM_TEST_ADDR6

# The JSON, as a line of values for each object.
list_rows()
{
	rdgram devices --json 2>"$TMP/errors" |
		jq -r '.[] | [.link, .address, .interface, .state, .mtu, .device, .port, .gid] |
			map(tostring) | join(" ")' | tee "$TMP/rows"
	expect_eq "$(<"$TMP/errors")" ""
}

expect_row()
{
	grep -qFx "$*" "$TMP/rows" || fail "no row is '$*'"
}

is_listed()
{
	rdgram devices | grep -F "$1"
}

test_lists_each_address_on_each_link()
{
	list_rows
	expect_row "udp udp://127.0.0.1 lo up 65536 null null null"
	expect_row "udp udp://[$addr6] $netdev up 1500 null null null"
	expect_row "rdma rdma://$addr4 $netdev up 1024 $device 1 ::ffff:$addr4"
	expect_row "rdma rdma://[$addr6] $netdev up 1024 $device 1 $addr6"
	expect_fail grep -F rdma://127 "$TMP/rows"
}

test_prints_a_table()
{
	rdgram devices >"$TMP/out"
	expect_match "$(head -n 1 "$TMP/out")" '^ADDRESS +INTERFACE +STATE +MTU +DEVICE +PORT +GID$'
	grep -E "^rdma://$addr4 +$netdev +up +1024 +$device +1 +::ffff:$addr4\$" "$TMP/out"
	grep -E "^udp://\[fe80::.*%$netdev\] +$netdev +up +1500 +- +- +-\$" "$TMP/out"
}

test_shows_a_port_that_is_down_and_has_no_address()
{
	trap 'rdma link delete spare; ip link delete spare0' EXIT
	ip link add spare0 mtu 9000 type dummy
	rdma link add spare type rxe netdev spare0
	list_rows
	grep '^rdma null null down 4096 spare 1 ' "$TMP/rows"

	ip address add 203.0.113.1/24 dev spare0
	wait_for 10 is_listed rdma://203.0.113.1
	expect_match "$(is_listed udp://203.0.113.1)" ' spare0 +down +9000 '
}

# The kernel updates the state of links once a second, so here it lags behind the carrier.
test_follows_a_carrier_that_has_just_changed()
{
	trap 'ip link delete spare0' EXIT
	ip link add spare0 up type dummy
	ip address add 203.0.113.1/24 dev spare0
	for _ in 1 2 3; do
		printf 'link set spare0 carrier %s\n' on off | ip -batch -
		expect_match "$(is_listed udp://203.0.113.1)" ' spare0 +down '
		printf 'link set spare0 carrier %s\n' on off on | ip -batch -
		expect_match "$(is_listed udp://203.0.113.1)" ' spare0 +up '
	done
}

test_an_odd_interface_name_stays_text()
{
	local name=$'a"\e[1m'

	# shellcheck disable=SC2064
	trap "ip link delete '$name'" EXIT
	ip link add "$name" type dummy
	ip address add 203.0.113.2/24 dev "$name"
	list_rows
	expect_row "udp udp://203.0.113.2 $name down 1500 null null null"
	is_listed 'a"\x1b[1m'
}

test_works_with_no_rdma_device()
{
	trap 'labrdma up' EXIT
	labrdma down
	list_rows
	expect_row "udp udp://$addr4 $netdev up 1500 null null null"
	expect_fail grep ^rdma "$TMP/rows"
}

run_tests "$@"
