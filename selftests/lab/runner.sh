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
	selftests/run -r host::all "$TMP/sample:host:timeout=${2:-60}" | tail -n 1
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

# guard_without_history: the runner's output, in a copy of the tree that git does not know.
guard_without_history()
{
	cp -r --parents selftests/run tools/vm "$TMP"
	(cd "$TMP" && selftests/run -r host::all guard:host:history)
}

test_without_the_history_a_guard_says_so_and_is_skipped()
{
	expect_match "$(CI='' guard_without_history)" 'SKIP  guard .*history.*0 passed, 0 failed$'
}

test_in_ci_a_guard_is_never_skipped()
{
	CI=true expect_fail guard_without_history
	expect_match "$OUTPUT" 'history.*0 passed, 1 failed$'
}

run_tests "$@"
