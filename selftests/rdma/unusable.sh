#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# What the command says of adapters that cannot work.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

shim=$(dirname "$0")/shim/load
device=$RDGRAM_TEST_RDMADEV
EOPNOTSUPP=95

# expect_unusable REASON
expect_unusable()
{
	expect_fail timeout 20 rdgram serve "rdma://$RDGRAM_TEST_ADDR4:7400"
	expect_match "$OUTPUT" "$1"

	rdgram devices >"$TMP/out" 2>"$TMP/errors"
	grep -E " unusable .* $device " "$TMP/out"
	expect_match "$(<"$TMP/errors")" "^[^:]*: $device is unusable: [^:]*$1: use udp://\$"
	expect_match "$(rdgram devices --json |
		jq -r "[.[] | select(.device == \"$device\") | .state + \" \" + .problem] | unique[]")" \
		"^unusable [^:]*$1: use udp://\$"
	expect_match "$(rdgram doctor)" "rdma +warning +$device is unusable: [^:]*$1"
}

test_iwarp_has_no_datagrams()
{
	trap '$shim --undo' EXIT
	$shim iwarp=1
	expect_unusable 'no unreliable datagrams'
}

test_a_roce_adapter_may_have_none()
{
	trap '$shim --undo' EXIT
	$shim create_errno=$EOPNOTSUPP
	expect_unusable 'no unreliable datagrams'
}

test_a_driver_may_serve_only_processes()
{
	trap '$shim --undo' EXIT
	$shim no_kernel_verbs=1
	expect_unusable 'no kernel verbs'
}

run_tests "$@"
