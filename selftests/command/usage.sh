#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Help, completion, and the errors that come before the device is opened.
# shellcheck source=selftests/command/common.sh
. "$(dirname "$0")/common.sh"

commands()
{
	rdgram --help | sed -nE 's/^  ([a-z]+) .*/\1/p'
}

test_version()
{
	expect_eq "$(rdgram --version)" "rdgram $(<VERSION)"
}

test_every_command_has_help()
{
	local name

	expect_match "$(commands | xargs)" 'recv send serve ping perf'
	for name in $(commands); do
		expect_match "$(rdgram "$name" --help)" "^Usage: rdgram $name .*--help"
		expect_eq "$(rdgram help "$name")" "$(rdgram "$name" -h)"
	done
}

test_the_man_page_has_every_command_and_option()
{
	local name option page=Documentation/man/rdgram.1

	for name in $(commands); do
		grep -qx ".Ss $name" $page || fail "$page has no section for $name"
		for option in $(rdgram "$name" --help | sed -nE 's/^  (-., |    )-(-[a-z-]+).*/\2/p'); do
			grep -qE "Fl $option( |$)" $page || fail "$page lacks $name -$option"
		done
	done
}

test_misuse_says_what_is_wrong()
{
	expect_error 2 "command is needed; see 'rdgram --help'" rdgram
	expect_error 2 "unknown command 'sned'" rdgram sned
	expect_error 2 "unknown option '--verbose'" rdgram --verbose
	expect_error 2 "^rdgram send: .*missing.*ADDR.*'rdgram send --help'" rdgram send
	expect_error 2 "unexpected argument 'file'" rdgram recv :7400 file
	expect_error 2 "unknown option '--fast'" rdgram perf --fast ::1
	expect_error 2 "unknown option '-x'" rdgram ping -qx ::1
	expect_error 2 '--count needs a value' rdgram ping ::1 -c
	expect_error 2 '--json takes no value' rdgram perf ::1 --json=yes
}

test_bad_values_are_named()
{
	local value

	for value in '' -1 1.5 1e3 0x10 ten 5x; do
		expect_error 2 "--count takes a whole number, not '$value'" rdgram perf ::1 -c "$value"
	done
	expect_error 2 '--count must be at least 1' rdgram ping ::1 -c 0
	expect_error 2 '--count must be at most' rdgram perf ::1 -c 99999999999999999999999
	expect_error 2 '--dscp must be at most 63' rdgram ping ::1 --dscp 64
	expect_error 2 '--size takes a size' rdgram perf ::1 --size 1,024
	expect_error 2 '--size must be at most 1 GiB' rdgram perf ::1 --size 2G
	expect_error 2 '--timeout takes a time' rdgram send ::1 --timeout 1.2.3
	expect_error 2 '--timeout must be at least 100 ms' rdgram send ::1 --timeout 0
	expect_error 2 "--test takes lat\\|bw\\|write.*, not 'l'" rdgram perf ::1 --test l
	for value in 0 12 2056; do
		expect_error 2 'must be a multiple of 8' rdgram perf ::1 --test atomic --size $value
	done
}

test_a_bad_address_gets_its_cure()
{
	local name

	for name in recv send serve ping perf; do
		expect_error 2 "bad address '7400': write HOST:PORT" rdgram $name 7400 </dev/null
	done
	expect_error 2 'write HOST:PORT' rdgram recv ::1:7400
	expect_error 2 'udp:// or rdma://' rdgram recv tcp://127.0.0.1:7400
	expect_error 2 'at most 65535' rdgram recv :74000
	expect_error 1 'no interface has the name' rdgram recv '[fe80::1%nothing]:7400'
	expect_error 2 'needs its interface' rdgram recv '[fe80::1]:7400'
	expect_error 2 'multicast' rdgram recv 224.0.0.1:7400
	expect_error 2 "server's host and port" rdgram ping :7400
	expect_error 2 "server's host and port" rdgram ping 127.0.0.1:0
}

test_a_bad_further_address_is_named()
{
	expect_error 2 "bad address '10.1'" rdgram recv 127.0.0.1:0 --also 10.1
	expect_error 2 'at most 65535' rdgram recv 127.0.0.1:0 --also 127.0.0.1:74000
	expect_error 2 "'fe80::1': .*needs its interface" rdgram recv 127.0.0.1:0 --also fe80::1
	expect_error 2 "one address .* not ':7400'" rdgram recv 127.0.0.1:0 --also :7400
	expect_error 2 "one address .* not ''" rdgram recv 127.0.0.1:0 --also ''
	expect_error 2 'at most 7 times' rdgram recv 127.0.0.1:0 --also=127.0.0.{2..9}
	expect_error 2 'leave out --share or --also' rdgram serve 127.0.0.1:0 --share --also ::1
}

test_what_the_user_typed_stays_text()
{
	expect_error 2 "'a\\\\x1b\\[2J\\\\x0ab'" rdgram recv $'a\e[2J\nb'
}

test_input_that_cannot_be_read_is_found_before_any_receiver()
{
	expect_error 1 'cannot open .*/none: No such file' rdgram send 127.0.0.1:7400 "$TMP/none"
	expect_error 1 'is a directory.*tar' rdgram send 127.0.0.1:7400 "$TMP"
	expect_error 1 'standard input is not open' bash -c 'rdgram send 127.0.0.1:7400 <&-'
	expect_error 1 'standard output is not open' bash -c 'rdgram recv 127.0.0.1:7400 >&-'
}

test_a_bad_key_file_is_named()
{
	expect_error 1 'key file .*/key: No such file' rdgram recv 127.0.0.1:0 -k "$TMP/key"
	expect_error 1 'key file .*Is a directory' rdgram recv 127.0.0.1:0 -k "$TMP"
	printf '\xef\xbb\xbf\r\n' >"$TMP/key"
	expect_error 1 'key file .* is empty' rdgram recv 127.0.0.1:0 -k "$TMP/key"
	expect_error 1 'key file .* is too long' rdgram recv 127.0.0.1:0 -k /dev/zero
}

test_lost_output_is_a_failure()
{
	expect_error 1 'No space left' bash -c 'rdgram --help >/dev/full'
}

# offers LINE: what completion offers at its end.
offers()
{
	local COMP_LINE=$1 COMP_POINT=${#1} COMPREPLY

	# shellcheck source=tools/rdgram/rdgram.bash
	. tools/rdgram/rdgram.bash
	_rdgram rdgram "${1##*[ =]}" || true
	echo "${COMPREPLY[*]}"
}

test_bash_completion()
{
	touch "$TMP/file"
	expect_eq "$(offers 'rdgram se')" 'send serve'
	expect_eq "$(offers 'rdgram --v')" --version
	expect_eq "$(offers 'rdgram help rec')" recv
	expect_eq "$(offers 'rdgram perf [::1]:1 --t')" '--test --timeout'
	expect_eq "$(offers 'rdgram perf --test ')" 'lat bw write read atomic'
	expect_eq "$(offers 'rdgram perf --test=b')" bw
	expect_eq "$(offers 'rdgram perf --count ')" ''
	expect_eq "$(offers 'rdgram serve --also 127.0.0.')" 127.0.0.1
	expect_eq "$(offers 'rdgram serve --also=udp://127.0.0.')" udp://127.0.0.1
	expect_eq "$(offers "rdgram recv -k $TMP/f")" "$TMP/file"
	expect_eq "$(offers "rdgram send -t 5 -q host:1 $TMP/f")" "$TMP/file"
	expect_eq "$(offers "rdgram recv :1 $TMP/f")" ''
}

run_tests "$@"
