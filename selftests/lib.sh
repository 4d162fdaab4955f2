# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# For tests in shell: define test_* functions, then call run_tests "$@".

: "${RDGRAM_TEST_SLOWDOWN:=1}"

fail()
{
	local i=1

	# Name the line of the test, not of this file.
	while [ "${BASH_SOURCE[i]}" = "${BASH_SOURCE[0]}" ]; do
		i=$((i + 1))
	done
	echo "line ${BASH_LINENO[i - 1]}: $*" >&2
	exit 1
}

# note TEXT: shown even when the test passes.
note()
{
	echo "# $*" >&"$TAP_FD"
}

# expect_eq GOT WANT
expect_eq()
{
	[ "$1" = "$2" ] || fail "got '$1', expected '$2'"
}

# expect_match TEXT EXTENDED_REGEX
expect_match()
{
	[[ $1 =~ $2 ]] || fail "'$1' does not match '$2'"
}

# expect_fail COMMAND...: leaves what it printed in OUTPUT.
expect_fail()
{
	if OUTPUT=$("$@" 2>&1); then
		fail "'$*' succeeded, and printed: $OUTPUT"
	fi
}

# wait_for SECONDS COMMAND...: repeat the command until it succeeds.
wait_for()
{
	local deadline=$((SECONDS + $1 * RDGRAM_TEST_SLOWDOWN))
	shift

	until "$@"; do
		((SECONDS <= deadline)) || fail "gave up waiting for: $*"
		sleep 0.05
	done
}

# in_ns NAMESPACE COMMAND...
in_ns()
{
	ip netns exec "$@"
}

# counter NAME: the host's total.
counter()
{
	cat "/sys/class/misc/rdgram/stats/$1"
}

# The test_* functions, in the order of the file.
list_tests()
{
	local name

	shopt -s extdebug
	for name in $(compgen -A function test_); do
		declare -F "$name"
	done | sort -k 2,2n | cut -d ' ' -f 1
}

# kill_tree PID: end the processes below this one.
kill_tree()
{
	local child children=()

	read -ra children < <(ps -o pid= --ppid "$1" | tr '\n' ' ') || true
	for child in "${children[@]}"; do
		kill_tree "$child"
		kill -KILL "$child" 2>/dev/null || true
	done
}

run_one()
{
	set -eE
	trap 'echo "line $LINENO: status $? from: $BASH_COMMAND" >&2' ERR
	trap '[ -z "$(jobs -p)" ] || kill_tree $BASHPID' EXIT
	"$1"
}

# run_tests [-t NAME]...: NAME may be given with or without its prefix.
run_tests()
{
	local names=() name log status number=0 result=0

	while [ "${1-}" = -t ]; do
		names+=("test_${2#test_}")
		shift 2
	done
	[ "${#names[@]}" != 0 ] || mapfile -t names < <(list_tests)

	set +e
	exec {TAP_FD}>&1
	log=$(mktemp)
	echo "TAP version 13"
	echo "1..${#names[@]}"
	for name in "${names[@]}"; do
		TMP=$(mktemp -d)
		# Not "if ( ... )", which would turn -e off.
		(run_one "$name") >"$log" 2>&1
		status=$?
		if [ $status = 0 ]; then
			echo "ok $((++number)) ${name#test_}"
		else
			awk '{ print "# " $0 }' "$log"
			echo "not ok $((++number)) ${name#test_}"
			result=1
		fi
		rm -rf "$TMP"
		[ -z "${LAB_TOP-}" ] || labnet down
	done
	rm "$log"
	return $result
}
