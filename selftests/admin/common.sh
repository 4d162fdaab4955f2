# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# What the tests of the administrator's view share.

# shellcheck source=selftests/command/common.sh
. "$(dirname "$0")/../command/common.sh"

nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)
# Put this before a stage, as in: within=(ip netns exec a)
within=()

# The last test's processes are killed, but not waited for.
no_queue_is_left()
{
	[ -z "$(</sys/kernel/debug/rdgram/queues)" ]
}

# stage NAME HOST PORT STEP...: see stage.c. Returns at its first line, with its pid in $staged.
stage()
{
	local log=$TMP/stage.$3

	[ -n "${staged-}" ] || wait_for 20 no_queue_is_left
	"${within[@]}" build/selftests/stage "$@" >"$log" &
	staged=$!
	wait_for 20 test -s "$log"
}

# resume PID PORT: let it go on from "pause" to its end.
resume()
{
	kill -USR1 "$1"
	wait_for 20 grep -q ready "$TMP/stage.$2"
}

# monitor FILE OPTION...: returns once it listens, with its pid in $monitor.
monitor()
{
	local file=$TMP/$1
	shift

	rdgram monitor "$@" >"$file" 2>"$file.err" &
	monitor=$!
	wait_for 20 grep -qs 'waiting for events' "$file.err"
}

# holds JQ_CONDITION COMMAND...: of what the command prints, which is left in $TMP/json.
holds()
{
	local condition=$1
	shift

	"$@" >"$TMP/json" || true
	jq -e "$condition" "$TMP/json" >/dev/null
}

expect_json()
{
	holds "$@" || fail "'$1' is false of: $(<"$TMP/json")"
}

export nobody staged monitor
