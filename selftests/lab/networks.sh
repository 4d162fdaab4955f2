#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Tests of loss prove nothing unless the lab's networks really lose packets.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

reaches_b()
{
	in_ns a ping -q -c 1 -W 1 "$1"
}

check_impairment()
{
	wait_for 10 reaches_b 192.0.2.2
	wait_for 10 reaches_b 2001:db8::2
	labnet impair b loss 100%
	expect_fail reaches_b 192.0.2.2
	labnet heal
	wait_for 10 reaches_b 192.0.2.2
}

test_a_direct_link_can_be_cut_and_healed()
{
	labnet up
	check_impairment
}

test_a_bridged_link_can_be_cut_and_healed()
{
	labnet up --cut
	check_impairment
}

run_tests "$@"
