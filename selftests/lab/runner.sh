#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The runner must not let a broken test pass.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

# judge SCRIPT: the runner's last line for a program with this body.
judge()
{
	printf '#!/bin/bash\n%s\n' "$1" >"$TMP/sample"
	chmod +x "$TMP/sample"
	selftests/run -k 6.12 "$TMP/sample:host:timeout=${2:-60}" | tail -n 1
}

test_passing_cases_are_counted()
{
	expect_eq "$(judge 'echo 1..2; echo ok 1; echo ok 2')" "2 passed, 0 failed"
}

test_a_failed_case_fails()
{
	expect_eq "$(judge 'echo 1..2; echo ok 1; echo not ok 2')" "1 passed, 1 failed"
}

test_a_skip_fails()
{
	expect_eq "$(judge 'echo 1..1; echo "ok 1 # SKIP no device"')" "0 passed, 1 failed"
}

test_a_missing_case_fails()
{
	expect_eq "$(judge 'echo 1..2; echo ok 1')" "1 passed, 1 failed"
}

test_silence_fails()
{
	expect_eq "$(judge true)" "0 passed, 1 failed"
}

test_a_bad_exit_status_fails()
{
	expect_eq "$(judge 'echo 1..1; echo ok 1; exit 3')" "1 passed, 1 failed"
}

test_a_hang_fails()
{
	expect_eq "$(judge 'echo 1..1; sleep 60' 1)" "0 passed, 1 failed"
}

test_a_shell_test_stops_at_its_first_failed_command()
{
	expect_eq "$(judge '. selftests/lib.sh; test_x() { false; true; }; run_tests')" \
		"0 passed, 1 failed"
}

run_tests "$@"
