#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The provider can install no handler or hook, and start no thread.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

PROVIDER=build/lib/libfabric/librdgram-fi.so

# symbols NM_OPTION
symbols()
{
	nm --dynamic "$1" --just-symbols --without-symbol-versions $PROVIDER
}

test_only_the_entry_point_is_exported()
{
	expect_eq "$(symbols --defined-only)" fi_prov_ini
}

test_nothing_intrusive_is_imported()
{
	local intrusive='sig|raise|kill|pthread_(create|atfork)|thrd_|clone|fork|syscall|ioctl'

	intrusive+='|^dl|mmap|mprotect|madvise|env$|abort|exit'
	symbols --undefined-only >"$TMP/imports"
	grep -qx rdgram_submit "$TMP/imports"
	expect_eq "$(grep -E "$intrusive" "$TMP/imports" || true)" ''
}

run_tests "$@"
