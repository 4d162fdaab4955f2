# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

# shellcheck disable=SC2034 # used by the tests
RELEASE=$(RDGRAM_CACHE=$LAB_CACHE tools/vm/fetch --path release)/build
# shellcheck disable=SC2034
TODAY=$PWD/build

# expect_library PROGRAM DIR: a guard that ran the wrong library would prove nothing.
expect_library()
{
	expect_match "$(LD_TRACE_LOADED_OBJECTS=1 "$1")" "=> $2/lib/librdgram.so.1"
}
