#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# tools/qualify between two guests. Guest a drives it, through ssh and as an ordinary user.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

home=/run/tester
hosts=tester@guest-a,tester@guest-b
addresses=192.0.2.1,192.0.2.2
ssh="ssh -F /dev/null -i /run/key -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
ssh+=" -o LogLevel=error -o BatchMode=yes"

# The key is made for this run, and its public half crosses through the host's files.
set_up()
{
	if [ "$RDGRAM_TEST_ROLE" = a ]; then
		ssh-keygen -q -t ed25519 -N '' -f /run/key
		cp /run/key.pub "$LAB_SYNC.key"
	fi
	labsync key
	echo "tester:x:7400:7400::$home:/bin/sh" >>/etc/passwd
	install -d -m 700 -o 7400 $home $home/.ssh
	install -m 600 -o 7400 "$LAB_SYNC.key" $home/.ssh/authorized_keys
	ln -s "$PWD/build/bin/rdgram" /usr/bin/
	chmod 666 /dev/rdgram
	dropbearkey -t ed25519 -f /run/host-key >/dev/null 2>&1
	dropbear -s -r /run/host-key -p "$RDGRAM_TEST_ADDR4:22" -P /run/dropbear.pid </dev/null
}

settings()
{
	grep -r . /sys/module/rdgram/parameters /proc/sys/net/core/[rw]mem_*
	ip -brief address
	tc qdisc show
	ls -A /tmp $home
}

# qualify STATUS ARGUMENT...: both guests call it, and a finds the report in $TMP/report.
qualify()
{
	local status before
	before=$(settings)

	labsync "ready.${FUNCNAME[1]}"
	if [ "$RDGRAM_TEST_ROLE" = a ]; then
		tools/qualify/qualify --hosts $hosts --ssh "$ssh" --percent 1 --bench-percent 1 \
			--rounds 1 --report "$TMP/report" "${@:2}" | sed -u 's/^/# /' >&"$TAP_FD"
		status=${PIPESTATUS[0]}
	fi
	labsync "done.${FUNCNAME[1]}"
	expect_eq "$(settings)" "$before"
	[ "$RDGRAM_TEST_ROLE" = a ] || exit 0
	[ ! -e "$TMP/report" ] || cat "$TMP/report"
	expect_eq "$status" "$1"
}

test_both_links_pass_and_are_measured()
{
	qualify 0 --udp $addresses --rdma $addresses
	cp "$TMP/report" "$RDGRAM_OUT/qualify.md"
	expect_eq "$(grep -c '^- \(udp\|rdma\): passed$' "$TMP/report")" 2
	expect_eq "$(grep -c '| passed |' "$TMP/report")" $((2 * $(build/qualify/delivery --list | wc -l)))
	expect_eq "$(grep -c '^| 1 MiB stream, MB/s | [0-9][^|]*| [0-9]' "$TMP/report")" 2
	expect_fail grep 'no result' "$TMP/report"
	expect_eq "$(grep -c "^    $RDGRAM_TEST_RDMADEV: driver" "$TMP/report")" 2
}

test_a_link_that_does_not_work_is_reported()
{
	trap 'labrdma up' EXIT
	[ "$RDGRAM_TEST_ROLE" = a ] || labrdma down
	qualify 1 --rdma $addresses
	grep '^- rdma: FAILED' "$TMP/report"
	grep 'guest-b: .*opening an endpoint: .*device does not exist' "$TMP/report"
}

test_a_host_that_is_not_ready_is_named()
{
	[ "$RDGRAM_TEST_ROLE" = a ] || chmod 600 /dev/rdgram
	qualify 1 --udp $addresses 2>"$TMP/errors"
	grep 'guest-b: this user cannot open /dev/rdgram' "$TMP/errors"
}

test_bad_arguments_are_refused()
{
	expect_fail tools/qualify/qualify --hosts $hosts
	expect_match "$OUTPUT" 'at least one link'
	expect_fail tools/qualify/qualify --hosts guest-a --udp $addresses
	expect_match "$OUTPUT" 'give two'
	expect_fail tools/qualify/qualify --hosts guest-a,-V --udp $addresses
	expect_match "$OUTPUT" 'not a host name'
	expect_fail tools/qualify/qualify --hosts $hosts --udp 192.0.2.1,guest-b
	expect_match "$OUTPUT" 'not an IPv4 address'
}

set -e
set_up
run_tests "$@"
