#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# What was built from the release runs on today's module, with its own library
# and with today's. Its test programs check the ABI more closely than any other.

# shellcheck source=selftests/release/common.sh
. "$(dirname "$0")/common.sh"

bound()
{
	ss -Hlun | grep -q ":$1 "
}

# keys: every path in the JSON on standard input.
keys()
{
	jq -r 'paths | map(strings) | join(".")' | sort -u
}

released_tests_pass()
{
	local program

	for program in "$RELEASE"/selftests/{matching,inlined,rings,flush,discard,endings}; do
		expect_library "$program" "$1"
		# One case checks, among much else, that no feature exists yet.
		"$program" -T setup_reports_sizes_and_a_sound_layout
	done
}

released_command_and_examples_work()
{
	expect_library "$RELEASE/bin/rdgram" "$1"
	head -c 1M /dev/urandom >"$TMP/file"
	"$RELEASE/bin/rdgram" recv 127.0.0.1:7400 >"$TMP/copy" &
	wait_for 30 bound 7400
	expect_match "$("$RELEASE/bin/rdgram" endpoints)" 127.0.0.1:7400
	"$RELEASE/bin/rdgram" send 127.0.0.1:7400 "$TMP/file"
	wait $!
	cmp "$TMP/file" "$TMP/copy"

	"$RELEASE/examples/reply" 127.0.0.1:7401 &
	wait_for 30 bound 7401
	expect_match "$("$RELEASE/examples/request" 127.0.0.1:7401 hello)" 'hello|HELLO'
}

test_its_programs_and_library_run_on_todays_module()
{
	export LD_LIBRARY_PATH=$RELEASE/lib
	released_tests_pass "$RELEASE"
	released_command_and_examples_work "$RELEASE"
}

test_its_programs_run_on_todays_library()
{
	released_tests_pass "$TODAY"
	released_command_and_examples_work "$TODAY"
}

test_todays_command_has_the_released_json_keys()
{
	local listing

	rdgram serve 127.0.0.1:7402 &
	wait_for 30 bound 7402
	rdgram ping -c 100000 127.0.0.1:7402 >/dev/null &
	wait_for 30 eval 'rdgram peers | grep -qw live'
	for listing in endpoints peers stats devices; do
		"$RELEASE/bin/rdgram" $listing --json | keys >"$TMP/released"
		test -s "$TMP/released"
		expect_eq "$(rdgram $listing --json | keys | comm -23 "$TMP/released" -)" ""
	done
}

run_tests "$@"
