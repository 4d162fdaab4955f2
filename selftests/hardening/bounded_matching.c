// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Matching goes in slices, however much of it one packet or call sets off (P13). */
#include "bounded.h"

/* The limits on a peer's credit, on indexed ignore masks and on receives with others. */
#define CREDIT		2048
#define MASKS		16
#define UNINDEXED	1024
/* So many empty messages fill one of the mock's packets. */
#define PER_PACKET	69
#define PACKET_LEN	(HEADER_LEN + PER_PACKET * 20)
#define BATCH		64

static struct node node;
static struct mock mock;
static uint64_t peer;

static void open_with(uint64_t ignore_hint, uint32_t messages)
{
	node_open(&node, OPTS(.endpoint.peer_timeout_ms = HOUR_MS,
			      .endpoint.ignore_hint = ignore_hint));
	peer = mock_introduce(&mock, &node);
	mock_messages(&mock, messages, 0);
	WAIT_UNTIL(node_info(&node).messages == messages);
}

/* The mock has all the credit that a peer can have, and a receive waits for each message. */
FIXTURE(a_full_credit) {
	uint64_t first;
};

FIXTURE_VARIANT(a_full_credit) {
	/* Older receives that match nothing, each with a mask of its own. */
	uint64_t masks;
};

FIXTURE_VARIANT_ADD(a_full_credit, with_one_mask) { .masks = 1 };
FIXTURE_VARIANT_ADD(a_full_credit, with_most_masks) { .masks = MASKS + UNINDEXED };

FIXTURE_SETUP(a_full_credit)
{
	/* Credit grows with use. */
	open_with(0, CREDIT);
	mock_await_credit(&mock, CREDIT);
	self->first = mock.seq;
	for (uint64_t i = 0; i < variant->masks; i++)
		post_masked(&node, ABSENT_TAG, i << 32);
	for (int i = 0; i < CREDIT; i++)
		post_recv(&node, peer, NULL, 0, self->first + i);
}

FIXTURE_TEARDOWN(a_full_credit)
{
	for (int i = 0; i < CREDIT; i++)
		expect_completion(&node, self->first + i, 0);
	watcher_check();
}

TEST_F(a_full_credit, waits_behind_a_gap)
{
	mock.seq++;
	mock_messages(&mock, CREDIT - 1, 0);
	WAIT_UNTIL(peer_info(&node, peer).messages == 2 * CREDIT - 1);
	expect_no_completion(&node);

	watcher_start();
	mock.seq = self->first;
	mock_messages(&mock, 1, 0);
}

TEST_F(a_full_credit, arrives_in_one_buffer)
{
	watcher_start();
	mock_cork(&mock, PACKET_LEN);
	mock_messages(&mock, CREDIT, 0);
	mock_uncork(&mock);
}

TEST(a_new_ignore_bit_meets_many_messages)
{
	const uint64_t count = 16000;

	open_with(0, count);

	watcher_start();
	for (uint64_t tag = count - 1; tag > count - 2 * BATCH; tag -= 2) {
		post_masked(&node, tag, 1);
		CHECK_EQ(expect_completion(&node, tag, 0).tag, tag - 1);
		recv_pattern(&node, peer, 0, tag);
	}
	watcher_check();
}

/* Each receive of one call passes @skipped messages, which the hint files under one key. */
static void search_in_a_batch(uint64_t skipped, uint64_t ignore)
{
	struct rdgram_sqe sqes[BATCH];

	open_with(0xffff, skipped + BATCH);
	for (int i = 0; i < BATCH; i++)
		sqes[i] = *SQE(.opcode = RDGRAM_OP_RECV, .flags = RDGRAM_F_TAGGED, .peer = peer,
			       .tag = skipped + 1 + i, .ignore = ignore, .cookie = i);

	watcher_start();
	CHECK_EQ(rdgram_submit(node.queue, sqes, BATCH), BATCH);
	for (int i = 0; i < BATCH; i++)
		CHECK_EQ(expect_completion(&node, i, 0).tag, sqes[i].tag);
	watcher_check();
}

/* No one search is long enough to need a second slice. */
TEST(a_batch_of_short_searches_adds_up)
{
	search_in_a_batch(1022, 0xffffULL << 32);
}

TEST(a_batch_of_searches_under_one_key_adds_up)
{
	search_in_a_batch(1022, 0);
}

TEST(a_batch_of_long_searches_adds_up)
{
	search_in_a_batch(16000, 0xffffULL << 32);
}

TEST_MAIN
