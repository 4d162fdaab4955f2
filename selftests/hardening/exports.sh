#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The library exports what was released, under the version it was released in.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

library=build/lib/librdgram.so.1
version_1_0=(
	addr_format addr_local addr_parse cancel deadline discard endpoint_close endpoint_name
	endpoint_open endpoint_query event_format flush flush_async get_event peer_lookup
	peer_query peer_set_context post_peek post_recv post_send queue_close queue_fd queue_open
	queue_query queue_shutdown reap reaped recv send strerror submit version wait wake
)

exported()
{
	nm -D --defined-only $library | awk '$2 != "A" { print $3 }' | sort
}

test_the_exported_symbols_are_the_released_ones()
{
	printf 'rdgram_%s@@RDGRAM_1.0\n' "${version_1_0[@]}" | sort |
		diff - <(exported | grep '@RDGRAM_1\.0$')
}

test_every_function_of_the_header_is_exported()
{
	grep -oP '^\w[^(]*\b\Krdgram_\w+(?=\()' include/rdgram.h | sort |
		diff - <(exported | cut -d@ -f1 | sort)
}

test_the_soname_is_the_released_one()
{
	expect_match "$(readelf -d $library)" 'soname: \[librdgram.so.1\]'
}

run_tests "$@"
