#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# A short run of each fuzzer from nothing. "make fuzz" runs them for long.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

# smoke NAME RUNS FUNCTION...: no input may fail, and some must reach each FUNCTION.
smoke()
{
	local function

	selftests/fuzz/run "$1" "$TMP/corpus" -seed=1 -runs="$2" -print_coverage=1 \
		>"$TMP/log" 2>&1 || fail "$(grep -v COVERED_ "$TMP/log" | tail -n 60)"
	for function in "${@:3}"; do
		grep -q "^COVERED_FUNC: .* $function " "$TMP/log" ||
			fail "no input reaches $function"
	done
	note "$(grep DONE "$TMP/log")"
}

test_any_packet_is_harmless()
{
	smoke packet 30000 rdgram_msg_input
}

test_a_peer_that_lies_is_harmless()
{
	smoke peer 8000 rdgram_piece_add rdgram_service_done rdgram_fetch_answered
}

test_any_text_parses_or_is_refused()
{
	smoke address 100000 rdgram_addr_format
}

run_tests "$@"
