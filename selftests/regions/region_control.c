// SPDX-License-Identifier: GPL-2.0 OR MIT
/* To limits, flushes, cancels, discards and drains, a one-sided operation is a send. */
#include "support/harness.h"
#include "common.h"

#define LEN	(512 * KIB)
#define NARROW	.endpoint.window = (64 * KIB)

static struct couple c;

/* Operation 1 has reached the target, and waits there for a page. @buf is its buffer. */
FIXTURE(pending) {
	struct trap trap;
	struct aim aim;
	char *buf;
};

FIXTURE_VARIANT(pending) {
	int opcode;
	size_t len;
};

FIXTURE_VARIANT_ADD(pending, short_write) { RDGRAM_OP_WRITE, 8 };
FIXTURE_VARIANT_ADD(pending, long_write) { RDGRAM_OP_WRITE, LEN };
FIXTURE_VARIANT_ADD(pending, short_read) { RDGRAM_OP_READ, 8 };
FIXTURE_VARIANT_ADD(pending, long_read) { RDGRAM_OP_READ, LEN };
FIXTURE_VARIANT_ADD(pending, atomic) { RDGRAM_OP_ATOMIC, 8 };

FIXTURE_SETUP(pending)
{
	couple_open(&c, 8, NULL, OPTS(NARROW, NO_STALLS));
	trap_set(&self->trap, LEN);
	self->aim = couple_aim(&c, self->trap.buf, LEN, READ_WRITE);
	self->buf = guarded_alloc(LEN);
	memset(self->buf, 1, LEN);
	CHECK_OK(try_access(&self->aim, variant->opcode, 0, self->buf, variant->len, 1));
	trap_await_fault(&self->trap);
}

FIXTURE_TEARDOWN(pending)
{
	CHECK(guards_intact(self->buf, LEN));
}

static void answer(SELF(pending))
{
	trap_answer(&self->trap, memset(buffer_alloc(LEN), 2, LEN));
}

static void answer_and_expect_success(SELF(pending), VARIANT(pending))
{
	const bool write = variant->opcode == RDGRAM_OP_WRITE;

	answer(self);
	expect_done(&c.initiator, 1);
	CHECK(all_bytes_are(write ? self->trap.buf : self->buf, variant->len, write ? 1 : 2));
	if (variant->opcode == RDGRAM_OP_ATOMIC)
		CHECK_EQ(*(uint64_t *)self->trap.buf, 0x0202020202020203);
}

/* Neither end's memory is touched once the page has come. */
static void answer_and_expect_nothing(SELF(pending))
{
	answer(self);
	expect_no_completion(&c.initiator);
	CHECK(all_bytes_are(self->trap.buf, LEN, 2));
	CHECK(all_bytes_are(self->buf, LEN, 1));
}

TEST_F(pending, holds_up_a_flush)
{
	struct blocked_call flush;

	CHECK_EQ(peer_info(&c.initiator, c.aim.peer).sends, 1);
	CHECK_EQ(rdgram_flush(c.initiator.queue, 0, c.aim.peer, in_ms(20), NULL), -ETIMEDOUT);
	blocked_flush_start(&flush, &c.initiator, 0);
	answer_and_expect_success(self, variant);
	CHECK_EQ(blocked_call_result(&flush), 0);
}

TEST_F(pending, does_not_hold_up_other_peers)
{
	struct node other;
	struct aim aim = { &other, .key = c.aim.key };

	node_open(&other, NULL);
	aim.peer = node_lookup(&other, &c.target.name);
	write_now(&aim, 0, &(uint64_t){ 3 }, 8);
	CHECK_EQ(increment_now(&aim, 0), 3);
	answer_and_expect_success(self, variant);
}

TEST_F(pending, is_cancelled_at_once)
{
	struct rdgram_cqe cqe;

	CHECK_EQ(rdgram_cancel_send(c.initiator.queue, c.aim.peer, 1, RDGRAM_F_WAIT), -EOPNOTSUPP);
	CHECK_OK(rdgram_cancel_send(c.initiator.queue, c.aim.peer, 1, 0));
	/* It may wait for a worker that is copying from its buffer, but not for the page. */
	cqe = expect_completion(&c.initiator, 1, -ECANCELED);
	CHECK_EQ(cqe.opcode, variant->opcode);
	CHECK_EQ(cqe.outcome, RDGRAM_OUTCOME_UNKNOWN);

	memset(self->buf, 3, LEN);
	answer(self);
	couple_check_alive(&c);
	CHECK_OK(rdgram_flush(c.initiator.queue, 0, c.aim.peer, patience(), NULL));
	CHECK(all_bytes_are(self->buf, LEN, 3));
	if (variant->opcode == RDGRAM_OP_WRITE)
		CHECK(!memchr(self->trap.buf, 3, LEN));
}

TEST_F(pending, is_discarded)
{
	CHECK_OK(rdgram_discard(c.initiator.queue, 0, c.aim.peer, NULL));
	expect_outcome(&c.initiator, 1, -ECANCELED, UNKNOWN);
	WAIT_UNTIL(!node_info(&c.target).peers);
	answer(self);
	expect_no_completion(&c.initiator);
	CHECK(all_bytes_are(self->buf, LEN, 1));
}

TEST_F(pending, fails_when_its_region_is_deregistered)
{
	uint64_t start = now();

	region_remove(&c.target, self->aim.key);
	CHECK_PROMPT(start);
	/* The key's next region is not the one that the operation began on. */
	region_add_as(&c.target, self->trap.buf, LEN, self->aim.key);
	expect_completion(&c.initiator, 1, -ENOKEY);
	couple_check_alive(&c);
	answer_and_expect_nothing(self);
}

TEST_F(pending, fails_when_the_target_discards)
{
	uint64_t start = now();

	CHECK_OK(rdgram_discard(c.target.queue, c.target.endpoint, 0, NULL));
	CHECK_PROMPT(start);
	expect_completion(&c.initiator, 1, -EPIPE);
	answer_and_expect_nothing(self);
}

TEST_F(pending, fails_when_the_target_closes)
{
	uint64_t start = now();

	CHECK_OK(rdgram_queue_close(c.target.queue, 0));
	CHECK_PROMPT(start);
	expect_completion(&c.initiator, 1, -EPIPE);
	CHECK_EQ(expect_event(&c.initiator, RDGRAM_EVENT_PEER_ENDED, -EPIPE).count, 1);
	answer_and_expect_nothing(self);
}

TEST_F(pending, is_finished_by_a_draining_target)
{
	CHECK_OK(rdgram_endpoint_drain(c.target.queue, c.target.endpoint));
	expect_no_event(&c.target);
	answer_and_expect_success(self, variant);
	expect_event(&c.target, RDGRAM_EVENT_ENDPOINT_DRAINED, 0);
	CHECK_OK(try_access(&c.aim, variant->opcode, 0, self->buf, 8, 2));
	expect_outcome(&c.initiator, 2, -EREMCHG, NEVER);
	CHECK(all_bytes_are(c.mem, 8, POISON));
}

TEST_F(pending, is_finished_for_a_draining_initiator)
{
	CHECK_OK(rdgram_endpoint_drain(c.initiator.queue, c.initiator.endpoint));
	answer_and_expect_success(self, variant);
	expect_event(&c.initiator, RDGRAM_EVENT_ENDPOINT_DRAINED, 0);
	couple_check_alive(&c);
}

static struct aim aim_at_silence(struct node *node, const struct node_opts *opts)
{
	struct rdgram_addr addr = silent_address();

	node_open(node, opts);
	return (struct aim){ node, node_lookup(node, &addr) };
}

TEST(one_that_has_not_left_is_cancelled_for_certain)
{
	struct node node;
	struct aim aim = aim_at_silence(&node, NULL);
	uint64_t word;

	for_each_access(opcode) {
		CHECK_OK(try_access(&aim, opcode, 0, &word, 8, 1));
		CHECK_OK(try_access(&aim, opcode, 0, &word, 8, 2));
		CHECK_OK(rdgram_cancel_send(node.queue, aim.peer, 2, RDGRAM_F_WAIT));
		expect_outcome(&node, 2, -ECANCELED, NEVER);
		CHECK_OK(rdgram_cancel_send(node.queue, aim.peer, 1, 0));
		expect_outcome(&node, 1, -ECANCELED, NEVER);
	}
}

TEST(they_count_against_the_send_limits)
{
	const struct node_opts *limited[] = {
		OPTS(.queue.send_limit = 3), OPTS(.queue.peer_send_limit = 3),
	};
	struct node node;
	uint64_t word;

	for (size_t i = 0; i < ARRAY_SIZE(limited); i++) {
		struct aim aim = aim_at_silence(&node, limited[i]);

		for_each_access(opcode)
			CHECK_OK(try_access(&aim, opcode, 0, &word, 8, 1));
		for_each_access(opcode)
			CHECK_EQ(try_access(&aim, opcode, 0, &word, 8, 1), -EAGAIN);
		CHECK_EQ(rdgram_post_send(node.queue, aim.peer, NULL, 0, 0, 0, 1), -EAGAIN);
		node_close(&node);
	}
}

TEST(reads_and_atomics_have_a_limit_of_their_own)
{
	static uint64_t words[REPLIES_MAX];
	struct trap trap;
	struct aim aim;

	couple_open(&c, 8, NULL, NULL);
	trap_set(&trap, LEN);
	aim = couple_aim(&c, trap.buf, LEN, READ_WRITE);
	for (int i = 0; i < REPLIES_MAX; i++)
		CHECK_OK(try_access(&aim, RDGRAM_OP_READ + i % 2, 0, &words[i], 8, i));
	CHECK_EQ(try_read(&aim, 0, words, 8, 0, 0), -EAGAIN);
	CHECK_EQ(try_increment(&aim, 0, words, 0, 0), -EAGAIN);
	CHECK_EQ(rdgram_wait(c.initiator.queue, RDGRAM_READY_ROOM, in_ms(20)), -ETIMEDOUT);
	CHECK_OK(try_write(&aim, 8, "x", 1, 0, REPLIES_MAX));

	trap_answer(&trap, buffer_alloc(LEN));
	CHECK_EQ(rdgram_wait(c.initiator.queue, RDGRAM_READY_ROOM, patience()), RDGRAM_READY_ROOM);
	reap_each_once(&c.initiator, REPLIES_MAX + 1);
	CHECK_EQ(increment_now(&aim, 0), REPLIES_MAX / 2);
	couple_close(&c);
}

TEST(a_reply_needs_no_room_in_the_targets_limits)
{
	char *buf = buffer_alloc(LEN);
	uint64_t back;

	couple_open(&c, LEN, OPTS(STINGY, NO_STALLS), OPTS(.queue.send_limit = 1, NO_STALLS));
	node_connect(&c.initiator, &c.target, &back);
	post_stuck_send(&c.target, back, 1);
	read_now(&c.aim, 0, buf, LEN);
	CHECK(all_bytes_are(buf, LEN, POISON));
	couple_check_alive(&c);
	CHECK_EQ(peer_info(&c.target, back).state, RDGRAM_PEER_LIVE);
	couple_close(&c);
}

TEST_MAIN
