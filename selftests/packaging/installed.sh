#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Runs in a guest whose root has rdgram installed, for installing.sh.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

as()
{
	setpriv --reuid "$1" --regid users --init-groups "${@:2}"
}

bound()
{
	ss -Hlun | grep -q ":$1 "
}

load()
{
	modprobe rdgram
	udevadm settle
}

test_the_module_is_loaded_at_boot()
{
	/lib/systemd/systemd-modules-load
	test -c /dev/rdgram
	test ! -e /sys/module/rdgram_rdma
	rmmod rdgram
}

test_modprobe_makes_a_device_for_the_group()
{
	load
	expect_eq "$(stat -c '%F %U:%G %a' /dev/rdgram)" "character special file root:rdgram 660"
}

test_a_member_of_the_group_transfers_a_file()
{
	load
	head -c 1M /dev/urandom >"$TMP/file"
	as member rdgram recv 127.0.0.1:7400 >"$TMP/copy" &
	wait_for 30 bound 7400
	as member rdgram send 127.0.0.1:7400 <"$TMP/file"
	wait $!
	cmp "$TMP/file" "$TMP/copy"
}

test_a_non_member_is_told_what_to_do()
{
	load
	expect_fail as outsider rdgram send 127.0.0.1:7400 /etc/passwd
	expect_match "$OUTPUT" '/dev/rdgram.*(group .?rdgram|rdgram.? group|usermod .*rdgram)'
}

test_the_example_runs()
{
	load
	as member /srv/examples/reply 127.0.0.1:7401 &
	wait_for 30 bound 7401
	expect_match "$(as member /srv/examples/request 127.0.0.1:7401 hello)" 'hello|HELLO'
}

test_libfabric_finds_the_provider()
{
	load
	expect_match "$(as member fi_info -p rdgram)" 'provider: rdgram'
}

test_the_rdma_module_loads()
{
	modprobe rdgram_rdma
}

test_the_manual_and_completion_are_installed()
{
	local file share

	share=$(dirname "$(command -v rdgram)")/../share
	for file in man/man7/rdgram.7 man/man3/rdgram_flush.3 bash-completion/completions/rdgram; do
		test -s "$share/$file" -o -s "$share/$file.gz"
	done
}

set -e
/lib/systemd/systemd-udevd --daemon 2>/dev/null
useradd -N -g users -G rdgram member
useradd -N -g users outsider
run_tests "$@"
