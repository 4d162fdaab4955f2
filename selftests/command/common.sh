# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# What the tests of the command share.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

PATH=$PWD/build/bin:$PATH

# The lab's own address, on the link under test.
here=${RDGRAM_TEST_LINK-}://${RDGRAM_TEST_ADDR4-}:7400

# For a client, however long the server takes to start.
patient=(--wait $((20 * RDGRAM_TEST_SLOWDOWN)))

# expect_line TEXT REGEX: TEXT is one line, and matches.
expect_line()
{
	[[ $1 != *$'\n'* ]] || fail "more than one line: $1"
	expect_match "$1" "$2"
}

# expect_error STATUS REGEX COMMAND...: it says so in one line on standard error.
expect_error()
{
	local want=$1 pattern=$2 status=0
	shift 2

	"$@" >"$TMP/stdout" 2>"$TMP/stderr" || status=$?
	expect_line "$(<"$TMP/stderr")" "$pattern"
	expect_eq "$(<"$TMP/stdout")" ''
	expect_eq $status "$want"
}

is_gone()
{
	! kill -0 "$1" 2>/dev/null
}

# expect_exit PID STATUS
expect_exit()
{
	local status=0

	wait_for 30 is_gone "$1"
	wait "$1" || status=$?
	expect_eq $status "$2"
}

# expect_written_within MILLISECONDS SINCE FILE: SINCE is a value of EPOCHREALTIME.
# The file's own time leaves out how long the test took to notice.
expect_written_within()
{
	local written elapsed

	written=$(stat -c %.6Y "$3")
	elapsed=$(((${written/./} - ${2/./}) / 1000))
	((elapsed <= $1 * RDGRAM_TEST_SLOWDOWN)) || fail "it took $elapsed ms, not at most $1"
}

# make_file PATH BYTES: no stretch of it is like another.
make_file()
{
	head -c "$2" /dev/urandom >"$1"
}

# transfer BIND DIAL: $TMP/file, from namespace a to b.
transfer()
{
	in_ns b rdgram recv "$1" >"$TMP/copy" &
	in_ns a rdgram send "${patient[@]}" "$2" "$TMP/file"
	wait $!
	cmp "$TMP/file" "$TMP/copy"
}

# has_bytes PATH COUNT
has_bytes()
{
	[ -e "$1" ] && (($(stat -c %s "$1") >= $2))
}

# A shell has its background jobs ignore SIGINT, which a terminal's do not.
interruptible=(env --default-signal=INT)

export here patient interruptible
