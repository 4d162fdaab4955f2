#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Tests of races and timers rely on these.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

test_two_processors_run()
{
	expect_eq "$(nproc)" 2
}

test_timers_have_a_high_resolution()
{
	expect_match "$(grep -m 1 resolution /proc/timer_list)" ' 1 nsecs'
}

run_tests "$@"
