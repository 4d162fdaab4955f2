// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * For memcheck.sh: receives in every way into memory that is not initialised,
 * and decides by all that the kernel wrote.
 *
 * Usage: receives [overrun]
 */
#include <stdlib.h>
#include <sys/uio.h>

#include "support/support.h"

#define LEN	4000
#define TAG	1

static struct node a, b;
static uint64_t to_b, to_a;

static void *fresh(size_t len)
{
	void *buf = malloc(len);

	CHECK(buf);
	return buf;
}

static void check_and_free(void *buf, size_t len)
{
	CHECK(pattern_matches(buf, len, TAG));
	free(buf);
}

static void receive_blocking(void)
{
	void *first = fresh(LEN), *second = fresh(MIB);

	send_pattern(&a, to_b, LEN, TAG);
	CHECK_OK(rdgram_recv(b.queue, 0, to_a, first, LEN, TAG, 0, NULL, patience()));
	check_and_free(first, LEN);

	send_pattern(&a, to_b, MIB, TAG);
	CHECK_OK(rdgram_recv_until(b.queue, 0, to_a, second, MIB, TAG, 0, 0, NULL, patience()));
	check_and_free(second, MIB);
}

static void receive_posted(size_t len, unsigned int flags)
{
	void *buf = fresh(len);

	CHECK_OK(rdgram_post_recv(b.queue, 0, to_a, buf, len, TAG, 0, flags, TAG));
	send_pattern(&a, to_b, len, TAG);
	if (flags & RDGRAM_F_QUIET)
		WAIT_UNTIL(!peer_info(&b, to_a).messages);
	else
		CHECK_EQ(expect_completion(&b, TAG, 0).len, len);
	check_and_free(buf, len);
}

static void receive_scattered(void)
{
	char *buf = fresh(LEN);
	const struct iovec iov[] = { { buf, 100 }, { buf + 100, LEN - 100 } };

	CHECK_OK(submit(&b, SQE(.opcode = RDGRAM_OP_RECV, .flags = RDGRAM_F_TAGGED | RDGRAM_F_IOVEC,
				.buf = (uintptr_t)iov, .len = 2, .tag = TAG, .cookie = TAG)));
	send_pattern(&a, to_b, LEN, TAG);
	expect_completion(&b, TAG, 0);
	check_and_free(buf, LEN);
}

/* Only the sizes are set. */
static void ask(void)
{
	struct rdgram_endpoint_info *endpoint = fresh(sizeof(*endpoint));
	struct rdgram_peer_info *peer = fresh(sizeof(*peer));
	struct rdgram_event *event = fresh(sizeof(*event));

	endpoint->size = sizeof(*endpoint);
	CHECK_OK(rdgram_endpoint_query(b.queue, b.endpoint, endpoint));
	CHECK_EQ(endpoint->peers, 1);
	peer->size = sizeof(*peer);
	CHECK_OK(rdgram_peer_query(b.queue, to_a, peer));
	CHECK_EQ(peer->state, RDGRAM_PEER_LIVE);

	CHECK_OK(rdgram_endpoint_close(a.queue, a.endpoint, patience()));
	event->size = sizeof(*event);
	WAIT_UNTIL(!rdgram_get_event(b.queue, event));
	CHECK_EQ(event->status, -EPIPE);
	free(event);
	free(peer);
	free(endpoint);
}

/* A true error: the receive claims more room than its block has, and the program reads there. */
static void overrun(void)
{
	char *buf = fresh(LEN);

	send_pattern(&a, to_b, LEN + 1, TAG);
	CHECK_OK(rdgram_recv(b.queue, 0, to_a, buf, LEN + 1, TAG, 0, NULL, patience()));
	check_and_free(buf, LEN + 1);
}

int main(int argc, char **argv)
{
	node_open(&a, NULL);
	node_open(&b, NULL);
	to_b = node_connect(&a, &b, &to_a);

	if (argc > 1) {
		overrun();
	} else {
		receive_blocking();
		receive_posted(LEN, 0);
		receive_posted(LEN, RDGRAM_F_QUIET);
		receive_posted(RDGRAM_INLINE_SIZE, RDGRAM_F_INLINE);
		receive_scattered();
		ask();
	}
	node_close(&a);
	node_close(&b);
	return 0;
}
