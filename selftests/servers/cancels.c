// SPDX-License-Identifier: GPL-2.0 OR MIT
/* P15: cancelling one send, and a receive that drops its late message. */
#include <sys/mman.h>

#include "fixture.h"

#define TIMEOUTS	16384
#define BATCH		256

TEST_F(couple, cancel_of_what_has_not_left_gives_never_and_spares_its_neighbours)
{
	struct couple *c = &self->c;
	char got[3] = "";

	node_close(&c->server);
	node_open(&c->server, OPTS(.endpoint.max_envelopes = 16));
	c->to = node_connect(&c->client, &c->server, &c->from);
	for (int i = 0; i < 16; i++)
		send_pattern(&c->client, c->to, 1, 100);
	for (int i = 0; i < 4; i++)
		CHECK_OK(rdgram_post_send(c->client.queue, c->to, &"abcd"[i], 1, 5, 0, i));
	cancel_send(c, 1, 0);
	expect_cancelled_already(c, 1, RDGRAM_OUTCOME_NEVER);
	cancel_send(c, 2, RDGRAM_F_WAIT);
	expect_cancelled_already(c, 2, RDGRAM_OUTCOME_NEVER);

	for (int i = 0; i < 16; i++)
		recv_pattern(&c->server, c->from, 1, 100);
	for (int i = 0; i < 2; i++)
		CHECK_OK(rdgram_recv(c->server.queue, 0, c->from, &got[i], 1, 5, 0, NULL,
				     patience()));
	CHECK(!strcmp(got, "ad"));
	expect_completion(&c->client, 0, 0);
	expect_completion(&c->client, 3, 0);
	expect_only_a_later_message(c);
}

/* The send is stuck in a page fault, behind the part that has gone. */
TEST_F(couple, cancel_fails_a_receive_that_had_matched)
{
	char *buf = buffer_alloc(2 * MIB);
	struct couple *c = &self->c;

	for (unsigned int flags = 0; flags <= RDGRAM_F_WAIT; flags += RDGRAM_F_WAIT) {
		struct trap trap;
		struct iovec iov[2];

		trap_set(&trap, MIB);
		iov[0] = (struct iovec){ pattern_alloc(MIB, 1), MIB };
		iov[1] = (struct iovec){ trap.buf, MIB };
		post_recv(&c->server, c->from, buf, 2 * MIB, 1);
		CHECK_OK(rdgram_post_send(c->client.queue, c->to, iov, 2, 1, RDGRAM_F_IOVEC, 1));
		trap_await_fault(&trap);
		cancel_send(c, 1, flags);
		expect_outcome(&c->client, 1, -ECANCELED,
			       flags ? RDGRAM_OUTCOME_NEVER : RDGRAM_OUTCOME_UNKNOWN);
		expect_completion(&c->server, 1, -ECONNABORTED);
		expect_only_a_later_message(c);
		trap_answer(&trap, buf);
	}
}

TEST_F(couple, cancel_misuse_is_named)
{
	struct rdgram_queue *queue = self->c.client.queue;
	char pool[64];

	CHECK_EQ(rdgram_cancel_send(queue, self->c.to, 1, 0), -ENOENT);
	CHECK_EQ(rdgram_cancel_send(queue, 0, 1, 0), -ESTALE);
	CHECK_EQ(rdgram_cancel_send(queue, self->c.to, 1, RDGRAM_F_DROP), -EINVAL);
	CHECK_EQ(rdgram_cancel_and_drop(queue, 1), -ENOENT);
	CHECK_OK(rdgram_post_pool(queue, 0, self->c.to, pool, sizeof(pool), 1, 0, 0, 0, 1));
	CHECK_EQ(rdgram_cancel_and_drop(queue, 1), -EINVAL);
}

TEST_F(couple, cancel_at_the_deadline_of_a_blocking_send)
{
	struct couple *c = &self->c;
	struct rdgram_cqe cqe;

	CHECK_EQ(rdgram_send_or_cancel(c->client.queue, c->to, buffer_alloc(STUCK_LEN), STUCK_LEN,
				       1, &cqe, in_ms(50)), -ETIMEDOUT);
	CHECK(cqe.status == -ETIMEDOUT && cqe.outcome == RDGRAM_OUTCOME_UNKNOWN);
	expect_only_a_later_message(c);
	CHECK_OK(rdgram_send_or_cancel(c->client.queue, c->to, NULL, 0, 1, &cqe, patience()));
	CHECK_EQ(cqe.outcome, RDGRAM_OUTCOME_DELIVERED);
	CHECK_EQ(rdgram_send_or_cancel(c->client.queue, 77, NULL, 0, 1, &cqe, 0), -ESTALE);
	CHECK_EQ(cqe.outcome, RDGRAM_OUTCOME_NEVER);
}

TEST_F(couple, cancel_of_a_receive_drops_one_message_of_any_size)
{
	struct couple *c = &self->c;
	char *buf = buffer_alloc(STUCK_LEN);

	for (size_t len = 8; len <= STUCK_LEN; len *= 128) {
		CHECK_OK(rdgram_post_recv(c->server.queue, 0, c->from, buf, len, 1, 0,
					  RDGRAM_F_INLINE, 1));
		CHECK_OK(rdgram_cancel_and_drop(c->server.queue, 1));
		expect_completion(&c->server, 1, -ECANCELED);
		CHECK_EQ(rdgram_cancel(c->server.queue, 1), -ENOENT);
		send_pattern(&c->client, c->to, len, 1);
		send_pattern(&c->client, c->to, 5, 1);
		recv_pattern(&c->server, c->from, 5, 1);
	}
	CHECK(all_bytes_are(buf, STUCK_LEN, 0));
	expect_no_completion(&c->server);
	expect_only_a_later_message(c);
}

static void send_replies(const struct couple *c, unsigned int count)
{
	for (unsigned int tag = 0; tag < count; tag++) {
		CHECK_OK(rdgram_post_send(c->server.queue, c->from, "late", 4, 1000 + tag,
					  RDGRAM_F_QUIET, 0));
		if (tag % BATCH == BATCH - 1 || tag == count - 1)
			CHECK_OK(rdgram_flush(c->server.queue, 0, c->from, patience(), NULL));
	}
}

static void time_out(const struct couple *c, unsigned int count)
{
	char reply[8];

	for (unsigned int tag = 0; tag < count; tag++)
		CHECK_EQ(rdgram_recv_or_drop(c->client.queue, c->to, reply, sizeof(reply),
					     1000 + tag, NULL, 0), -ETIMEDOUT);
}

TEST_F(couple, cancel_keeps_stale_replies_from_blocking_later_ones)
{
	struct couple *c = &self->c;

	time_out(c, repeats(TIMEOUTS));
	send_replies(c, repeats(TIMEOUTS));
	send_pattern(&c->server, c->from, 100, 1);
	CHECK_EQ(node_info(&c->client).messages, 1);
	recv_pattern(&c->client, c->to, 100, 1);
}

TEST_F(couple, cancel_forgets_the_oldest_drop_at_the_limit)
{
	struct couple *c = &self->c;
	struct rdgram_cqe cqe;
	char reply[8];

	node_close(&c->client);
	node_open(&c->client, OPTS(.endpoint.max_envelopes = 16, .queue.recv_limit = 2));
	c->to = node_connect(&c->client, &c->server, &c->from);
	time_out(c, 17);
	send_replies(c, 17);
	CHECK_EQ(node_info(&c->client).messages, 1);
	CHECK_OK(rdgram_recv(c->client.queue, 0, c->to, reply, sizeof(reply), 0, ANY_TAG, &cqe, 0));
	CHECK_EQ(cqe.tag, 1000);
}

TEST_MAIN
