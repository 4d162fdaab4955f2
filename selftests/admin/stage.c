// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Puts an endpoint in a given state for the tests of the commands, prints
 * "ready", and then does nothing until it is killed.
 *
 * Usage: stage NAME HOST PORT [STEP]...
 *
 *	peer=HOST:PORT	look it up, for the steps that follow
 *	also=HOST:PORT	add a local address
 *	send=TAG,BYTES	post a send; recv= posts a receive, for any peer if there is none yet
 *	sent		wait until the sends so far have succeeded
 *	pool=TAG,BYTES	post a pool
 *	cancel=TAG	cancel that send; ask= asks the receiver, and drop= is for a receive
 *	region=KEY,BYTES	register a region; stuck= one whose pages never come
 *	write=KEY,BYTES	post a write at offset 16; also read= and atomic=, which adds and fetches
 *	drain		drain the endpoint
 *	flush		start a flush
 *	pause		print "paused", and wait for SIGUSR1
 *
 * STAGE_MAX_ENVELOPES, in the environment, sets the endpoint's max_envelopes.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "regions/common.h"

static struct node node;
static uint64_t peer = RDGRAM_ANY_PEER;
static sigset_t resume;

static void post(const char *step)
{
	char *end;
	uint64_t tag = strtoull(strchr(step, '=') + 1, &end, 0);
	size_t len = strtoull(end + 1, NULL, 0);

	if (step[0] == 's')
		post_send(&node, peer, buffer_alloc(len), len, tag);
	else if (step[0] == 'p')
		CHECK_OK(rdgram_post_pool(node.queue, node.endpoint, peer, buffer_alloc(len), len,
					  1, tag, 0, 0, tag));
	else
		post_recv(&node, peer, buffer_alloc(len), len, tag);
}

static void add_region(const char *step)
{
	char *end;
	uint64_t key = strtoull(strchr(step, '=') + 1, &end, 0);
	size_t len = strtoull(end + 1, NULL, 0);
	struct trap trap;

	if (step[0] == 's')
		trap_set(&trap, len);
	region_add_as(&node, step[0] == 's' ? trap.buf : buffer_alloc(len), len, key);
}

static void post_access(const char *step, int opcode)
{
	char *end;
	const struct aim aim = { &node, peer, strtoull(strchr(step, '=') + 1, &end, 0) };
	size_t len = strtoull(end + 1, NULL, 0);

	CHECK_OK(try_access(&aim, opcode, 16, buffer_alloc(len), len, opcode));
}

static void cancel(const char *step)
{
	uint64_t tag = strtoull(strchr(step, '=') + 1, NULL, 0);

	if (step[0] == 'd')
		CHECK_OK(rdgram_cancel_and_drop(node.queue, tag));
	else
		CHECK_OK(rdgram_cancel_send(node.queue, peer, tag,
					    step[0] == 'a' ? RDGRAM_F_WAIT : 0));
}

static void take_step(const char *step)
{
	struct rdgram_addr addr;

	if (!strncmp(step, "peer=", 5)) {
		CHECK_OK(rdgram_addr_parse(&addr, step + 5));
		peer = node_lookup(&node, &addr);
	} else if (!strncmp(step, "also=", 5)) {
		CHECK_OK(rdgram_addr_parse(&addr, step + 5));
		CHECK_OK(rdgram_endpoint_add_address(node.queue, node.endpoint, &addr));
	} else if (!strncmp(step, "send=", 5) || !strncmp(step, "recv=", 5) ||
		   !strncmp(step, "pool=", 5)) {
		post(step);
	} else if (!strncmp(step, "cancel=", 7) || !strncmp(step, "ask=", 4) ||
		   !strncmp(step, "drop=", 5)) {
		cancel(step);
	} else if (!strncmp(step, "region=", 7) || !strncmp(step, "stuck=", 6)) {
		add_region(step);
	} else if (!strncmp(step, "write=", 6)) {
		post_access(step, RDGRAM_OP_WRITE);
	} else if (!strncmp(step, "read=", 5)) {
		post_access(step, RDGRAM_OP_READ);
	} else if (!strncmp(step, "atomic=", 7)) {
		post_access(step, RDGRAM_OP_ATOMIC);
	} else if (!strcmp(step, "drain")) {
		CHECK_OK(rdgram_endpoint_drain(node.queue, node.endpoint));
	} else if (!strcmp(step, "sent")) {
		CHECK_OK(rdgram_flush(node.queue, 0, peer, patience(), NULL));
	} else if (!strcmp(step, "flush")) {
		CHECK_OK(rdgram_flush_async(node.queue, 0, peer, 0));
	} else if (!strcmp(step, "pause")) {
		puts("paused");
		CHECK_SYS(TEMP_FAILURE_RETRY(sigwaitinfo(&resume, NULL)));
	} else {
		FAIL("unknown step %s", step);
	}
}

int main(int argc, char **argv)
{
	uint32_t envelopes = strtoul(getenv("STAGE_MAX_ENVELOPES") ?: "0", NULL, 10);

	CHECK_GE(argc, 4);
	setlinebuf(stdout);
	sigaddset(&resume, SIGUSR1);
	CHECK_SYS(sigprocmask(SIG_BLOCK, &resume, NULL));
	CHECK_SYS(prctl(PR_SET_NAME, argv[1]));
	node_open(&node, OPTS(.host = argv[2], .port = strtoul(argv[3], NULL, 10),
			      .endpoint = { .budget = MIB, .stall_ms = 200,
					    .max_envelopes = envelopes,
					    .peer_timeout_ms = 600000 }));
	for (int i = 4; i < argc; i++)
		take_step(argv[i]);
	puts("ready");
	pause();
	return 0;
}
