#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The library is quiet (P11), as far as its binary can show.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

shared=build/lib/librdgram.so.1
static=build/lib/librdgram.a

declared()
{
	sed -nE 's/^[a-z].*[ *](rdgram_[a-z_]+)\(.*/\1/p' include/rdgram.h | sort
}

# refuse_imports REGEX [ALLOWED]
refuse_imports()
{
	local imports

	imports=$(nm -D --undefined-only --format=just-symbols $shared | cut -d @ -f 1)
	expect_match "$imports" ioctl
	expect_eq "$(grep -E "$1" <<<"$imports" | grep -vxE "${2:-}" || true)" ''
}

test_it_needs_only_libc()
{
	expect_eq "$(objdump -p $shared | awk '$1 == "NEEDED" { print $2 }')" libc.so.6
	expect_eq "$(objdump -p $shared | awk '$1 == "SONAME" { print $2 }')" librdgram.so.1
}

test_it_imports_no_signal_function()
{
	refuse_imports 'sig|raise|kill|alarm|itimer|timer_create|jmp|^syscall$'
}

# RDGRAM_QUEUE_THREADS takes mutexes, which libc has for any program.
test_it_imports_no_thread_or_process_function_but_a_mutex()
{
	refuse_imports 'pthread|thrd_|clone|fork|exec|spawn|system|popen|_a$|^aio_|tls_get' \
		'pthread_mutex_(init|lock|unlock)'
}

test_it_imports_no_environment_function()
{
	refuse_imports 'env|locale|gettext|iconv|^strerror$'
}

test_it_imports_no_printing_function()
{
	refuse_imports 'print|put[cs]|write|perror|syslog|std(out|err)|^v?(err|warn)x?$|^error'
}

test_it_imports_no_loader_abort_or_exit_function()
{
	refuse_imports '^dl|abort|exit|assert|finalize'
}

test_it_has_no_constructor()
{
	expect_eq "$(objdump -p $shared | grep -E 'INIT|FINI' || true)" ''
}

test_it_has_no_global_state()
{
	local sections

	sections=$(size -A $static)
	expect_match "$sections" '\.text'
	expect_eq "$(awk '$1 ~ /^\.t?(data|bss)/ && $1 !~ /\.rel\.ro/ && $2' <<<"$sections")" ''
}

test_it_exports_what_the_header_declares_and_no_more()
{
	diff <(declared) <(nm -D --defined-only $shared |
		awk '$2 != "A" { sub(/@@RDGRAM_[0-9.]+$/, "", $3); print $3 }' | sort)
}

test_later_calls_are_in_a_node_of_their_own()
{
	diff <(nm -D --defined-only $shared | sed -n 's/.* T \(.*\)@@RDGRAM_1\.1$/\1/p') \
		<(printf 'rdgram_%s\n' cancel_and_drop cancel_send endpoint_add_address \
			endpoint_drain endpoint_drop_address key_read path_query peer_add_address \
			peer_reconnect post_atomic post_claimed post_pool post_read post_write \
			recv_or_drop recv_until region_deregister region_register send_or_cancel)
}

test_the_archive_keeps_to_its_prefix()
{
	expect_eq "$(nm -g --defined-only $static | awk 'NF == 3 && $3 !~ /^rdgram_/')" ''
}

test_every_call_has_a_man_page()
{
	diff <(declared) <(sed -n 's/^\.Nm \(rdgram_[a-z_]*\).*/\1/p' Documentation/man/*.3 | sort)
}

run_tests "$@"
