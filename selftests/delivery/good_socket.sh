#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The udp link behaves as any socket would, and is no burden to the others.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

TRACING=/sys/kernel/tracing

# in_side SIDE COMMAND...: "ip netns exec" would hide the cgroups, which "ip vrf exec" needs.
in_side()
{
	nsenter --net="/run/netns/$1" "${@:2}"
}

# Put each side's interface in a VRF, so that the main table has no route to the other.
enslave()
{
	local side

	labnet up
	for side in a b; do
		ip -n $side -batch - <<-EOF
		link add blue up type vrf table 10
		link set eth0 master blue
		address add fe80::$side/64 dev eth0 nodad
		EOF
	done
}

# file_crosses BIND TO [WRAPPER...]
file_crosses()
{
	head -c 300K /dev/urandom >"$TMP/file"
	in_side b "${@:3}" rdgram recv "$1:7400" >"$TMP/copy" &
	wait_for 30 eval 'in_side b ss -Hlun | grep -q :7400'
	in_side a "${@:3}" rdgram send "$2:7400" "$TMP/file"
	wait $!
	cmp "$TMP/file" "$TMP/copy"
}

test_ipv4_works_in_a_vrf()
{
	enslave
	file_crosses 192.0.2.2 192.0.2.2 ip vrf exec blue
	file_crosses '' 192.0.2.2 ip vrf exec blue
	expect_fail in_side a rdgram send 192.0.2.2:7400 "$TMP/file"
}

test_ipv6_works_in_a_vrf()
{
	enslave
	file_crosses '[2001:db8::2]' '[2001:db8::2]' ip vrf exec blue
	file_crosses '' '[fe80::b%eth0]' ip vrf exec blue
}

test_a_security_module_is_asked_to_label_each_flow()
{
	local host

	labnet up
	echo security_sk_classify_flow >$TRACING/set_ftrace_filter
	echo function >$TRACING/current_tracer
	for host in 192.0.2.2 '[2001:db8::2]'; do
		: >$TRACING/trace
		file_crosses "$host" "$host"
		grep -q 'security_sk_classify_flow <-rdgram_' $TRACING/trace
	done
	echo nop >$TRACING/current_tracer
}

# The counts of the static keys that add a test to the way of every UDP packet.
udp_keys()
{
	python3 -S - <<-'EOF'
	import struct
	core = open("/proc/kcore", "rb")
	table, count = struct.unpack("32xQ16xH", core.read(58))
	core.seek(table)
	segments = [struct.unpack("8xQQ8xQ16x", core.read(56)) for _ in range(count)]
	for line in open("/run/udp_keys"):
	    address = int(line.split()[0], 16)
	    core.seek(next(offset + address - start for offset, start, size in segments
	                   if start <= address < start + size))
	    print(struct.unpack("i", core.read(4))[0], end=";")
	EOF
}

keys_are_off()
{
	[ "$(udp_keys)" = '0;0;' ]
}

test_other_udp_traffic_pays_only_while_an_endpoint_is_open()
{
	grep -E ' udp(v6)?_encap_needed_key' /proc/kallsyms | grep -v __ksymtab >/run/udp_keys
	wait_for 10 keys_are_off
	rdgram serve :7400 &
	wait_for 30 eval 'ss -Hlun | grep -q :7400'
	expect_match "$(udp_keys)" '^[1-9];[1-9];$'
	kill $!
	wait_for 10 keys_are_off
}

run_tests "$@"
