// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One receive for many messages. */
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <linux/seccomp.h>

#include "common.h"

#define POOL	1

FIXTURE(pool) {
	struct couple c;
	char *buf;
	int fills;
};

FIXTURE_VARIANT(pool) {
	unsigned int flags;
};

FIXTURE_VARIANT_ADD(pool, copied) { 0 };
FIXTURE_VARIANT_ADD(pool, inlined) { RDGRAM_F_INLINE };

FIXTURE_SETUP(pool)
{
	couple_open(&self->c);
	self->buf = buffer_alloc(MIB);
}

FIXTURE_TEARDOWN(pool)
{
	expect_no_completion(&self->c.server);
	couple_close(&self->c);
}

static void post_pool(SELF(pool), VARIANT(pool), uint64_t peer, size_t len, size_t minimum)
{
	CHECK_OK(rdgram_post_pool(self->c.server.queue, self->c.server.endpoint, peer, self->buf,
				  len, minimum, 0, ANY_TAG, variant->flags, POOL));
}

/* Passes over the word that the pool is full, which can overtake its messages. */
static struct rdgram_cqe next_of_pool(SELF(pool), int status)
{
	struct rdgram_cqe cqe = next_completion(&self->c.server);

	if (cqe.status == -EXFULL) {
		CHECK(cqe.cookie == POOL && cqe.flags == RDGRAM_F_MORE);
		self->fills++;
		cqe = next_completion(&self->c.server);
	}
	CHECK_EQ(cqe.cookie, POOL);
	CHECK_EQ(cqe.status, status);
	return cqe;
}

/* The next completion is for the pattern of @tag, at @offset. */
static void expect_placed(SELF(pool), uint64_t tag, size_t offset, size_t len)
{
	struct rdgram_cqe cqe = next_of_pool(self, 0);

	CHECK_EQ(cqe.flags, RDGRAM_F_TAGGED | RDGRAM_F_MORE);
	CHECK(cqe.opcode == RDGRAM_OP_RECV && cqe.peer == self->c.from);
	CHECK_EQ(cqe.endpoint, self->c.server.endpoint);
	CHECK_EQ(cqe.tag, tag);
	CHECK_EQ(cqe.len, len);
	CHECK_EQ(cqe.token, (uintptr_t)self->buf + offset);
	CHECK(pattern_matches(self->buf + offset, len, tag));
}

static void expect_end(SELF(pool), int status, size_t used)
{
	struct rdgram_cqe cqe = next_of_pool(self, status);

	CHECK_EQ(self->fills, !status);
	self->fills = 0;
	CHECK_EQ(cqe.flags, 0);
	CHECK_EQ(cqe.len, used);
}

TEST_F(pool, takes_any_size_until_less_than_its_minimum_is_left)
{
	static const size_t sizes[] = { 1, 0, 128, 129, 5000, 300 * KIB, 7 };
	struct couple *c = &self->c;
	size_t used = 0, total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		total += sizes[i] ?: 1;
	post_pool(self, variant, RDGRAM_ANY_PEER, total + 99, 100);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		send_pattern(&c->client, c->to, sizes[i], i);
		expect_placed(self, i, used, sizes[i]);
		used += sizes[i] ?: 1;
	}
	expect_end(self, 0, total);
	send_pattern(&c->client, c->to, 1, 50);
	recv_pattern(&c->server, c->from, 1, 50);
	CHECK(all_bytes_are(self->buf + total, 99, 0));
}

TEST_F(pool, claims_what_does_not_fit_and_goes_on)
{
	struct couple *c = &self->c;
	char *big = buffer_alloc(STUCK_LEN);
	struct rdgram_cqe cqe;

	post_pool(self, variant, c->from, 1000, 1);
	post_stuck_send(&c->client, c->to, 2);
	send_pattern(&c->client, c->to, 1001, 3);
	send_pattern(&c->client, c->to, 1000, 4);
	cqe = expect_completion(&c->server, POOL, -EMSGSIZE);
	CHECK_EQ(cqe.flags, RDGRAM_F_TAGGED | RDGRAM_F_MORE | RDGRAM_F_CLAIM);
	CHECK(cqe.len == STUCK_LEN && cqe.tag == 2);
	CHECK_OK(rdgram_post_claimed(c->server.queue, c->server.endpoint,
				     expect_completion(&c->server, POOL, -EMSGSIZE).token, NULL, 0,
				     RDGRAM_F_DROP | RDGRAM_F_QUIET, 3));
	expect_placed(self, 4, 0, 1000);
	expect_end(self, 0, 1000);

	CHECK_OK(rdgram_post_claimed(c->server.queue, c->server.endpoint, cqe.token, big, STUCK_LEN,
				     0, 2));
	expect_completion(&c->server, 2, 0);
	CHECK(pattern_matches(big, STUCK_LEN, 2));
	expect_completion(&c->client, 2, 0);
	CHECK_EQ(peer_info(&c->server, c->from).messages, 0);
}

static void send_many(const struct couple *c, unsigned int count)
{
	for (unsigned int tag = 0; tag < count; tag++) {
		uint64_t word;

		pattern_fill(&word, sizeof(word), tag);
		CHECK_OK(rdgram_post_send(c->client.queue, c->to, &word, sizeof(word), tag,
					  RDGRAM_F_BUFFERED | RDGRAM_F_QUIET, 0));
		if (tag % 500 == 499 || tag == count - 1)
			CHECK_OK(rdgram_flush(c->client.queue, 0, c->to, patience(), NULL));
	}
}

TEST_F(pool, takes_those_that_wait_in_order_and_before_a_later_receive)
{
	struct couple *c = &self->c;
	uint64_t last;

	send_many(c, 3001);
	post_pool(self, variant, RDGRAM_ANY_PEER, 3000 * sizeof(last), 0);
	CHECK_OK(rdgram_post_recv(c->server.queue, 0, c->from, &last, sizeof(last), 0, ANY_TAG, 0,
				  2));
	for (unsigned int tag = 0; tag < 3000; tag++)
		expect_placed(self, tag, tag * sizeof(last), sizeof(last));
	expect_end(self, 0, 3000 * sizeof(last));
	CHECK_EQ(expect_completion(&c->server, 2, 0).tag, 3000);
}

TEST_F(pool, ends_early_when_too_many_completions_are_unreaped)
{
	struct couple *c = &self->c;

	node_close(&c->server);
	node_open(&c->server, OPTS(.queue.recv_limit = 10, .queue.cq_entries = 2));
	c->to = node_connect(&c->client, &c->server, &c->from);
	post_pool(self, variant, RDGRAM_ANY_PEER, MIB, 8);
	send_many(c, 15);
	for (unsigned int tag = 0; tag < 15; tag++) {
		if (tag == 10) {
			expect_end(self, 0, 80);
			post_pool(self, variant, RDGRAM_ANY_PEER, MIB, 8);
		}
		expect_placed(self, tag, tag % 10 * 8, 8);
	}
}

TEST_F(pool, that_is_cancelled_ends_after_the_message_under_way)
{
	struct couple *c = &self->c;
	struct trap trap;

	trap_set(&trap, MIB);
	self->buf = trap.buf;
	post_pool(self, variant, RDGRAM_ANY_PEER, MIB, 1);
	send_pattern(&c->client, c->to, 5000, 2);
	trap_await_fault(&trap);
	CHECK_OK(rdgram_cancel(c->server.queue, POOL));
	expect_no_completion(&c->server);
	trap_answer(&trap, buffer_alloc(MIB));
	expect_placed(self, 2, 0, 5000);
	expect_end(self, -ECANCELED, 5000);
}

TEST_F(pool, says_that_it_is_full_while_a_sender_is_stuck)
{
	struct couple *c = &self->c;
	struct iovec iov[2];
	struct trap trap;

	trap_set(&trap, 512 * KIB);
	iov[0] = (struct iovec){ buffer_alloc(512 * KIB), 512 * KIB };
	iov[1] = (struct iovec){ trap.buf, 512 * KIB };
	post_pool(self, variant, RDGRAM_ANY_PEER, MIB, 1);
	CHECK_OK(rdgram_post_send(c->client.queue, c->to, iov, 2, 2, RDGRAM_F_IOVEC, 2));
	expect_completion(&c->server, POOL, -EXFULL);
	expect_no_completion(&c->server);
	trap_await_fault(&trap);
	trap_answer(&trap, buffer_alloc(512 * KIB));
	CHECK_EQ(expect_completion(&c->server, POOL, 0).flags, RDGRAM_F_TAGGED | RDGRAM_F_MORE);
	CHECK_EQ(expect_completion(&c->server, POOL, 0).flags, 0);
	expect_completion(&c->client, 2, 0);
}

TEST_F(pool, for_one_peer_fails_after_its_messages)
{
	struct couple *c = &self->c;

	send_many(c, 1000);
	node_close(&c->client);
	expect_event(&c->server, RDGRAM_EVENT_PEER_ENDED, -EPIPE);
	post_pool(self, variant, c->from, MIB, 1);
	for (unsigned int tag = 0; tag < 1000; tag++)
		expect_placed(self, tag, tag * 8UL, 8);
	expect_end(self, -EPIPE, 8000);
	node_open(&c->client, NULL);
}

TEST_F(pool, misuse_is_named)
{
	struct rdgram_queue *queue = self->c.server.queue;
	uint64_t peer = self->c.from;

	CHECK_EQ(rdgram_post_pool(queue, 0, peer, self->buf, 99, 100, 0, 0, 0, POOL), -EDOM);
	CHECK_EQ(rdgram_post_pool(queue, 0, peer, self->buf, 0, 0, 0, 0, 0, POOL), -EDOM);
	CHECK(strstr(rdgram_strerror(-EDOM), "smaller than its minimum"));
	CHECK_EQ(rdgram_post_pool(queue, 0, peer, self->buf, 9, 1, 0, 0, RDGRAM_F_QUIET, POOL),
		 -EINVAL);
	CHECK_EQ(rdgram_post_pool(queue, 0, peer, self->buf, 9, 1, 0, 0, RDGRAM_F_IOVEC, POOL),
		 -EINVAL);
}

/* In strict mode, any system call but read, write and exit kills the receiver. */
TEST(small_messages_need_no_system_call)
{
	struct node_opts opts = { .queue.flags = RDGRAM_QUEUE_ARENA };
	struct remote remote;
	struct node node;
	uint64_t peer;
	int resume[2];

	CHECK_SYS(pipe(resume));
	if (remote_fork(&remote, &node, &opts)) {
		struct rdgram_cqe cqe;

		peer = recv_pattern(&node, RDGRAM_ANY_PEER, 0, 1);
		CHECK_OK(rdgram_post_pool(node.queue, 0, peer, buffer_alloc(MIB), MIB, 1, 0,
					  ANY_TAG, RDGRAM_F_INLINE, POOL));
		/* A blocking send could set a message aside, which costs a call. */
		CHECK_OK(rdgram_post_send(node.queue, peer, NULL, 0, 2, RDGRAM_F_QUIET, 0));
		CHECK_SYS(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
		for (int got = 0; got < 100; got += cqe.cookie == POOL) {
			cqe.cookie = 0;
			if (rdgram_reap(node.queue, &cqe, 1) == 1)
				CHECK(pattern_matches((void *)(uintptr_t)cqe.token, cqe.len,
						      cqe.tag));
		}
		CHECK_EQ(read(resume[0], &peer, 1), 1);
		syscall(SYS_exit, 0);
	}
	node_open(&node, NULL);
	peer = node_lookup(&node, &remote.name);
	send_pattern(&node, peer, 0, 1);
	recv_pattern(&node, peer, 0, 2);
	for (int tag = 0; tag < 100; tag++)
		send_pattern(&node, peer, tag * 8UL, tag);
	CHECK_EQ(write(resume[1], "", 1), 1);
	child_join(remote.pid);
}

TEST_MAIN
