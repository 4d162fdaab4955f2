#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# A correct program is clean under valgrind, and a wrong one is not.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

memcheck=(valgrind --quiet --error-exitcode=9 --leak-check=full --read-inline-info=no --vgdb=no)

test_a_correct_program_gets_no_error_or_warning()
{
	"${memcheck[@]}" build/selftests/receives >"$TMP/out" 2>&1 || fail "$(<"$TMP/out")"
	expect_eq "$(<"$TMP/out")" ''
}

test_reading_past_a_block_is_still_an_error()
{
	expect_fail "${memcheck[@]}" build/selftests/receives overrun
	expect_match "$OUTPUT" 'Invalid read.*after a block of size 4,000'
}

run_tests "$@"
