#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Guest a has the released module, and guest b today's. They talk through loss.

# shellcheck source=selftests/release/common.sh
. "$(dirname "$0")/common.sh"

command=rdgram
[ "$RDGRAM_TEST_ROLE" = b ] || command="env LD_LIBRARY_PATH=$RELEASE/lib $RELEASE/bin/rdgram"

# keyed_file_crosses SENDER
keyed_file_crosses()
{
	echo 'a key that both have' >"$TMP/key"
	chmod 600 "$TMP/key"
	seq 10000000 | head -c 2M >"$TMP/file"
	labnet impair loss 5%
	labsync "ready.$1"
	if [ "$RDGRAM_TEST_ROLE" = "$1" ]; then
		$command send --key-file "$TMP/key" --wait 60 \
			"$RDGRAM_TEST_LINK://$RDGRAM_TEST_PEER4:7400" "$TMP/file"
	else
		$command recv --key-file "$TMP/key" \
			"$RDGRAM_TEST_LINK://$RDGRAM_TEST_ADDR4:7400" >"$TMP/copy"
		cmp "$TMP/file" "$TMP/copy"
	fi
	labsync "done.$1"
}

test_each_guest_has_the_module_that_it_should()
{
	local built=$TODAY/kmod/$RDGRAM_TEST_KERNEL/rdgram.ko

	[ "$RDGRAM_TEST_ROLE" = b ] || built=$RELEASE/kmod/6.1/rdgram.ko
	expect_eq "$(</sys/module/rdgram/srcversion)" "$(modinfo -F srcversion "$built")"
}

test_a_keyed_file_crosses_from_the_release()
{
	keyed_file_crosses a
}

test_a_keyed_file_crosses_to_the_release()
{
	keyed_file_crosses b
}

# Today's program and library at both ends, so this also runs them on the released module.
test_messages_of_every_size_cross_both_ways_through_loss()
{
	build/selftests/exchange
}

test_a_drain_a_cancel_and_a_shared_port_meet_the_release()
{
	build/selftests/older_client
}

test_one_sided_operations_fail_alone_against_the_release()
{
	build/selftests/older_target
}

test_the_command_says_that_the_release_is_too_old_for_them()
{
	local server

	if [ "$RDGRAM_TEST_ROLE" = a ]; then
		$command serve "$RDGRAM_TEST_LINK://$RDGRAM_TEST_ADDR4:7400" >"$TMP/serve" &
		server=$!
		wait_for 20 grep -q listening "$TMP/serve"
	fi
	labsync serving
	[ "$RDGRAM_TEST_ROLE" = b ] || expect_match "$(rdgram regions 2>&1)" 'module is too old'
	[ "$RDGRAM_TEST_ROLE" = a ] ||
		expect_match "$(rdgram perf --test read "$RDGRAM_TEST_LINK://$RDGRAM_TEST_PEER4:7400" 2>&1)" \
			'too old for one-sided operations'
	labsync served
	[ "$RDGRAM_TEST_ROLE" = b ] || kill "$server"
}

run_tests "$@"
