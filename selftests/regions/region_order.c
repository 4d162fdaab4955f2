// SPDX-License-Identifier: GPL-2.0 OR MIT
/* RDGRAM_F_FENCE and RDGRAM_F_PLACED. A page whose fault waits holds an operation up. */
#define LEN	(2 * MIB)
#include "fixture.h"

#define TRAP_LEN	(256 * KIB)

static void post_flagged(const struct node *node, uint64_t peer, size_t len, unsigned int flags,
			 uint64_t tag)
{
	const void *buf = pattern_alloc(len, tag);

	CHECK_OK(rdgram_post_send(node->queue, peer, buf, len, tag, flags, tag));
}

TEST_F(couple, a_fenced_message_finds_the_writes_before_it_done)
{
	CHECK_OK(try_write(&c.aim, 0, pattern_alloc(LEN, 1), LEN, RDGRAM_F_QUIET, 1));
	post_flagged(&c.initiator, c.aim.peer, 8, RDGRAM_F_FENCE, 2);
	recv_pattern(&c.target, RDGRAM_ANY_PEER, 8, 2);
	CHECK(pattern_matches(c.mem, LEN, 1));
	expect_done(&c.initiator, 2);
}

TEST_F(couple, fences_order_operations_on_the_same_bytes)
{
	char *before = buffer_alloc(LEN), *tail = c.mem + LEN - 8;
	uint64_t word = 7, old = 0, after = 0;

	CHECK_OK(try_write(&c.aim, 0, pattern_alloc(LEN, 1), LEN, RDGRAM_F_FENCE, 1));
	CHECK_OK(try_read(&c.aim, 0, before, LEN, RDGRAM_F_FENCE, 2));
	CHECK_OK(try_write(&c.aim, LEN - 8, &word, 8, RDGRAM_F_FENCE, 3));
	CHECK_OK(try_increment(&c.aim, LEN - 8, &old, RDGRAM_F_FENCE, 4));
	CHECK_OK(try_read(&c.aim, LEN - 8, &after, 8, RDGRAM_F_FENCE, 5));
	for (int cookie = 1; cookie <= 5; cookie++)
		expect_done(&c.initiator, cookie);
	CHECK(pattern_matches(before, LEN, 1));
	CHECK(old == 7 && after == 8 && *(uint64_t *)tail == 8);
}

/* Cookie 0 is a send that stays pending, and 1 and 2 are writes behind a fence. */
static void fence_behind_a_stuck_send(void)
{
	couple_open(&c, LEN, NULL, OPTS(STINGY, NO_STALLS));
	post_stuck_send(&c.initiator, c.aim.peer, 0);
	write_now(&c.aim, 0, "a", 1);
	CHECK_OK(try_write(&c.aim, 1, "b", 1, RDGRAM_F_FENCE, 1));
	CHECK_OK(try_write(&c.aim, 2, "c", 1, 0, 2));
	expect_no_completion(&c.initiator);
	CHECK(all_bytes_are(c.mem + 1, 2, POISON));
}

TEST(a_fence_holds_later_operations_too_but_no_other_peers)
{
	struct node other;

	fence_behind_a_stuck_send();
	node_open(&other, NULL);
	node_connect(&c.initiator, &other, NULL);
	recv_pattern(&c.target, RDGRAM_ANY_PEER, STUCK_LEN, 0);
	expect_done(&c.initiator, 0);
	CHECK_EQ(next_completion(&c.initiator).status, 0);
	CHECK_EQ(next_completion(&c.initiator).status, 0);
	CHECK(!memcmp(c.mem, "abc", 3));
	couple_close(&c);
}

TEST(a_fence_opens_when_what_it_waits_for_is_cancelled)
{
	const struct rdgram_cqe *cqes;

	fence_behind_a_stuck_send();
	CHECK_OK(rdgram_cancel_send(c.initiator.queue, c.aim.peer, 0, 0));
	cqes = reap_each_once(&c.initiator, 3);
	CHECK(cqes[0].status == -ECANCELED && !cqes[1].status && !cqes[2].status);
	CHECK(!memcmp(c.mem, "abc", 3));
	couple_close(&c);
}

TEST(what_waits_at_a_fence_has_certainly_not_happened)
{
	const struct rdgram_cqe *cqes;

	fence_behind_a_stuck_send();
	CHECK_OK(rdgram_discard(c.initiator.queue, 0, c.aim.peer, NULL));
	cqes = reap_each_once(&c.initiator, 3);
	for (int i = 1; i < 3; i++)
		CHECK(cqes[i].status == -ECANCELED && cqes[i].outcome == RDGRAM_OUTCOME_NEVER);
	couple_close(&c);
}

TEST_F(couple, a_fence_waits_for_a_reads_bytes_to_be_in_its_buffer)
{
	struct trap trap;

	trap_set(&trap, TRAP_LEN);
	CHECK_OK(try_read(&c.aim, 0, trap.buf, 8, 0, 1));
	CHECK_OK(try_write(&c.aim, 0, "x", 1, RDGRAM_F_FENCE, 2));
	trap_await_fault(&trap);
	expect_no_completion(&c.initiator);
	CHECK(c.mem[0] == POISON);
	trap_answer(&trap, buffer_alloc(TRAP_LEN));
	expect_done(&c.initiator, 1);
	expect_done(&c.initiator, 2);
	CHECK(all_bytes_are(trap.buf, 8, POISON));
}

TEST_F(couple, a_fence_goes_on_after_a_refusal)
{
	CHECK_OK(try_write(&c.aim, LEN, "x", 1, 0, 1));
	CHECK_OK(try_write(&c.aim, 0, "y", 1, RDGRAM_F_FENCE, 2));
	expect_outcome(&c.initiator, 1, -EOVERFLOW, NEVER);
	expect_done(&c.initiator, 2);
}

static const size_t lengths[] = { 1, 128, 129, 5000, TRAP_LEN };

TEST_F(couple, a_placed_send_waits_for_the_buffer_of_its_receive)
{
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct trap trap;

		trap_set(&trap, TRAP_LEN);
		post_recv(&c.target, RDGRAM_ANY_PEER, trap.buf, lengths[i], i);
		post_flagged(&c.initiator, c.aim.peer, lengths[i], RDGRAM_F_PLACED, i);
		trap_await_fault(&trap);
		expect_no_completion(&c.initiator);
		trap_answer(&trap, buffer_alloc(TRAP_LEN));
		expect_done(&c.initiator, i);
		CHECK(pattern_matches(trap.buf, lengths[i], i));
		expect_completion(&c.target, i, 0);
	}
}

TEST_F(couple, a_placed_send_is_not_left_for_the_reaper_to_copy)
{
	CHECK_OK(rdgram_post_recv(c.target.queue, c.target.endpoint, RDGRAM_ANY_PEER, c.mem, 64, 1,
				  0, RDGRAM_F_INLINE, 1));
	post_flagged(&c.initiator, c.aim.peer, 64, RDGRAM_F_PLACED, 1);
	expect_done(&c.initiator, 1);
	CHECK(pattern_matches(c.mem, 64, 1));
	expect_completion(&c.target, 1, 0);
}

TEST_F(couple, a_placed_send_ends_though_its_receive_fails)
{
	post_recv(&c.target, RDGRAM_ANY_PEER, c.mem, 10, 1);
	post_recv(&c.target, RDGRAM_ANY_PEER, NULL, 5000, 2);
	post_flagged(&c.initiator, c.aim.peer, 100 * KIB, RDGRAM_F_PLACED, 1);
	expect_done(&c.initiator, 1);
	expect_completion(&c.target, 1, -EMSGSIZE);
	post_flagged(&c.initiator, c.aim.peer, 5000, RDGRAM_F_PLACED, 2);
	expect_done(&c.initiator, 2);
	expect_completion(&c.target, 2, -EFAULT);
}

/* P4 */
TEST_F(couple, both_ends_can_finish_placed_sends_before_either_receives)
{
	const uint64_t back = node_lookup(&c.target, &c.initiator.name);
	const unsigned int count = 8 * ARRAY_SIZE(lengths);

	for (unsigned int i = 0; i < count; i++) {
		post_flagged(&c.initiator, c.aim.peer, lengths[i / 8], RDGRAM_F_PLACED, i);
		post_flagged(&c.target, back, lengths[i / 8], RDGRAM_F_PLACED, i);
	}
	CHECK_OK(rdgram_flush(c.initiator.queue, 0, 0, patience(), NULL));
	CHECK_OK(rdgram_flush(c.target.queue, 0, 0, patience(), NULL));
	reap_each_once(&c.initiator, count);
	reap_each_once(&c.target, count);
	for (unsigned int i = 0; i < count; i++) {
		recv_pattern(&c.initiator, c.aim.peer, lengths[i / 8], i);
		recv_pattern(&c.target, back, lengths[i / 8], i);
	}
}

TEST(a_placed_send_past_the_budget_waits_for_its_receive)
{
	couple_open(&c, LEN, NULL, OPTS(STINGY, NO_STALLS));
	post_flagged(&c.initiator, c.aim.peer, LEN, RDGRAM_F_PLACED, 1);
	WAIT_UNTIL(node_info(&c.target).messages);
	expect_no_completion(&c.initiator);
	post_recv(&c.target, RDGRAM_ANY_PEER, c.mem, LEN, 1);
	expect_done(&c.initiator, 1);
	CHECK(pattern_matches(c.mem, LEN, 1));
	couple_close(&c);
}

TEST_MAIN
