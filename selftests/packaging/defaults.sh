#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

test_the_modprobe_file_shows_every_parameter_with_its_default()
{
	expect_eq "$(sed -n 's/^#options rdgram //p' tools/packaging/modprobe.conf | sort)" \
		"$(cd /sys/module/rdgram/parameters && grep . -- * | tr : = | sort)"
}

run_tests "$@"
