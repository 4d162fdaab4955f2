#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Run first_touch in a guest with two NUMA nodes.

EMULATOR_FAILED=123

for _ in 1 2; do
	output=$(tools/vm/run -k 6.12 --numa build/selftests/first_touch "$@" 2>&1)
	status=$?
	[ "$status" = $EMULATOR_FAILED ] || break
done
printf '%s\n' "$output"
exit "$status"
