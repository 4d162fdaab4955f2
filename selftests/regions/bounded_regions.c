// SPDX-License-Identifier: GPL-2.0 OR MIT
/* However many regions and one-sided operations there are, the work goes in slices (P13). */
#include "hardening/watcher.h"
#include "support/harness.h"
#include "common.h"

#define MANY	65536
#define LEN	(64 * KIB)
#define ROOMY	.queue.send_limit = MANY, .queue.peer_send_limit = MANY, .queue.recv_limit = MANY, \
		.endpoint.max_envelopes = MANY, .endpoint.peer_timeout_ms = 3600000, NO_STALLS

static struct couple c;

static void expect_many(const struct node *node, int count, int status)
{
	while (count--) {
		struct rdgram_cqe cqe;

		CHECK(completion_by(node, &cqe, patience()));
		CHECK_EQ(cqe.status, status);
	}
}

static void post_writes(const struct aim *aim, int count, unsigned int flags)
{
	for (int i = 0; i < count; i++)
		CHECK_OK(try_write(aim, i % LEN, "x", 1, flags, i));
}

FIXTURE(many_regions) {
};

/* Each has an event that is not read. */
FIXTURE_SETUP(many_regions)
{
	couple_open(&c, LEN, OPTS(ROOMY), OPTS(ROOMY));
	for (int i = 1; i < MANY; i++) {
		struct aim aim = couple_aim(&c, c.mem, LEN, READ_WRITE | RDGRAM_REGION_EVENTS);

		post_writes(&aim, 1, RDGRAM_F_QUIET);
	}
	CHECK_OK(rdgram_flush(c.initiator.queue, 0, 0, patience(), NULL));
	watcher_start();
}

FIXTURE_TEARDOWN(many_regions)
{
	watcher_check();
}

TEST_F(many_regions, go_with_their_endpoint)
{
	CHECK_OK(rdgram_endpoint_close(c.target.queue, c.target.endpoint, 0));
}

TEST_F(many_regions, go_with_their_queue)
{
	CHECK_OK(rdgram_queue_close(c.target.queue, 0));
}

/* The first waits for a page, and as many of the others as have credit wait behind it. */
FIXTURE(many_writes) {
	struct trap trap;
	struct aim aim;
};

FIXTURE_SETUP(many_writes)
{
	couple_open(&c, LEN, OPTS(ROOMY), OPTS(ROOMY));
	/* Credit grows with use. */
	post_writes(&c.aim, MANY / 4, 0);
	expect_many(&c.initiator, MANY / 4, 0);
	trap_set(&self->trap, LEN);
	self->aim = couple_aim(&c, self->trap.buf, LEN, READ_WRITE);
	post_writes(&self->aim, MANY, 0);
	trap_await_fault(&self->trap);
	watcher_start();
}

FIXTURE_TEARDOWN(many_writes)
{
	watcher_check();
}

TEST_F(many_writes, get_their_page)
{
	trap_answer(&self->trap, buffer_alloc(LEN));
	expect_many(&c.initiator, MANY, 0);
	CHECK(all_bytes_are(self->trap.buf, LEN, 'x'));
}

TEST_F(many_writes, lose_their_region)
{
	region_remove(&c.target, self->aim.key);
	expect_many(&c.initiator, MANY, -ENOKEY);
}

TEST_F(many_writes, lose_their_target)
{
	CHECK_OK(rdgram_endpoint_close(c.target.queue, c.target.endpoint, 0));
	expect_many(&c.initiator, MANY, -EPIPE);
}

TEST_F(many_writes, are_discarded)
{
	CHECK_OK(rdgram_discard(c.initiator.queue, 0, c.aim.peer, NULL));
	expect_many(&c.initiator, MANY, -ECANCELED);
}

TEST(a_fence_opens_for_many)
{
	struct trap trap;
	struct aim aim;

	couple_open(&c, LEN, OPTS(ROOMY), OPTS(ROOMY));
	trap_set(&trap, LEN);
	aim = couple_aim(&c, trap.buf, LEN, READ_WRITE);
	post_writes(&aim, 1, 0);
	post_writes(&c.aim, 1, RDGRAM_F_FENCE);
	post_writes(&c.aim, MANY - 2, RDGRAM_F_DATA);

	watcher_start();
	trap_answer(&trap, buffer_alloc(LEN));
	expect_many(&c.initiator, MANY, 0);
	expect_many(&c.target, MANY - 2, 0);
	watcher_check();
}

TEST(the_most_atomics_have_the_most_words)
{
	unsigned char *ones = memset(buffer_alloc(RDGRAM_ATOMIC_BYTES), 1, RDGRAM_ATOMIC_BYTES);
	const struct rdgram_atomic *add = ATOMIC(RDGRAM_ATOMIC_ADD, 1, RDGRAM_ATOMIC_BYTES,
						 (uintptr_t)ones);
	struct trap trap;
	struct aim aim;

	couple_open(&c, LEN, OPTS(ROOMY), OPTS(ROOMY));
	trap_set(&trap, LEN);
	aim = couple_aim(&c, trap.buf, LEN, READ_WRITE);
	for (int i = 1; i < REPLIES_MAX; i++)
		CHECK_OK(try_atomic(&aim, 0, add, 0, i));
	trap_await_fault(&trap);

	watcher_start();
	trap_answer(&trap, buffer_alloc(LEN));
	expect_many(&c.initiator, REPLIES_MAX - 1, 0);
	watcher_check();
	CHECK(all_bytes_are(trap.buf, RDGRAM_ATOMIC_BYTES, REPLIES_MAX - 1));
}

TEST_MAIN
