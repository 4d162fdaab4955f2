// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Searches that no index serves go in slices, with the same results, and can be killed. */
#include <pthread.h>

#include "support/harness.h"

/* Several slices. */
#define MANY		5000
#define UNINDEXED	0xffff000000000000ULL
#define BATCH		200

FIXTURE(lists) {
	struct node tx, rx;
	uint64_t to;
};

FIXTURE_SETUP(lists)
{
	node_open(&self->tx, NULL);
	node_open(&self->rx, OPTS(.queue.recv_limit = 4 * MANY, .endpoint.ignore_hint = 0xffff));
	self->to = node_connect(&self->tx, &self->rx, NULL);
}

FIXTURE_TEARDOWN(lists)
{
	expect_no_completion(&self->rx);
}

/* Submit @sqe @count times, with a tag and a cookie that count up. */
static void submit_many(const struct node *node, struct rdgram_sqe sqe, int count)
{
	struct rdgram_sqe sqes[BATCH];

	for (; count; count -= BATCH) {
		for (int i = 0; i < BATCH; i++, sqe.tag++, sqe.cookie++)
			sqes[i] = sqe;
		CHECK_EQ(rdgram_submit(node->queue, sqes, BATCH), BATCH);
		CHECK_OK(rdgram_flush(node->queue, 0, 0, patience(), NULL));
	}
}

static void send_many(const struct node *node, uint64_t peer)
{
	submit_many(node, *SQE(.opcode = RDGRAM_OP_SEND, .peer = peer,
			       .flags = RDGRAM_F_TAGGED | RDGRAM_F_QUIET), MANY);
}

static void post_many(const struct node *node, uint64_t first)
{
	submit_many(node, *SQE(.opcode = RDGRAM_OP_RECV, .flags = RDGRAM_F_TAGGED, .tag = first,
			       .cookie = first, .endpoint = node->endpoint), MANY);
}

static void post_masked(const struct node *node, uint64_t tag, uint64_t ignore)
{
	CHECK_OK(rdgram_post_recv(node->queue, node->endpoint, RDGRAM_ANY_PEER, NULL, 0, tag,
				  ignore, 0, tag));
}

/* With the fixture's hint all messages have one key, so the index cannot serve either mask. */
TEST_F(lists, a_receive_finds_its_message_anywhere)
{
	const uint64_t tags[] = { MANY - 1, 1025, 1024, 1023, 1022, 2048, 0, MANY - 2 };

	send_many(&self->tx, self->to);
	for (size_t i = 0; i < ARRAY_SIZE(tags); i++) {
		post_masked(&self->rx, tags[i], i % 2 ? UNINDEXED : 0);
		CHECK_EQ(expect_completion(&self->rx, tags[i], 0).tag, tags[i]);
	}
	post_masked(&self->rx, 1024, UNINDEXED);
	expect_no_completion(&self->rx);
	send_pattern(&self->tx, self->to, 0, 1024);
	expect_completion(&self->rx, 1024, 0);
}

TEST_F(lists, a_cancel_finds_its_receive_on_any_endpoint)
{
	const uint64_t cookies[] = { 2 * MANY - 1, MANY, MANY - 1, 1024, 1023, 0 };
	struct node second;

	node_open_beside(&second, &self->rx, NULL);
	post_many(&self->rx, 0);
	post_many(&second, MANY);
	for (size_t i = 0; i < ARRAY_SIZE(cookies); i++) {
		CHECK_OK(rdgram_cancel(self->rx.queue, cookies[i]));
		expect_completion(&self->rx, cookies[i], -ECANCELED);
		CHECK_EQ(rdgram_cancel(self->rx.queue, cookies[i]), -ENOENT);
	}
}

static void *receive_in_order(void *node)
{
	for (uint64_t tag = MANY; tag < 2 * MANY; tag += 25) {
		post_masked(node, tag, UNINDEXED);
		CHECK_EQ(expect_completion(node, tag, 0).tag, tag);
	}
	return NULL;
}

TEST_F(lists, messages_come_and_go_during_a_search)
{
	struct node other;
	pthread_t thread;
	uint64_t back;

	node_open(&other, NULL);
	send_many(&other, node_connect(&other, &self->rx, &back));
	CHECK(!pthread_create(&thread, NULL, receive_in_order, &self->rx));
	for (uint64_t tag = MANY; tag < 2 * MANY; tag += 25) {
		if (tag == MANY + MANY / 2)
			CHECK_OK(rdgram_discard(self->rx.queue, 0, back, NULL));
		send_pattern(&self->tx, self->to, 0, tag);
	}
	CHECK(!pthread_join(thread, NULL));
	CHECK_EQ(node_info(&self->rx).messages, 0);
}

/* One call that would search for minutes. Its receives are of another tag, and stay posted. */
static __noreturn void search_for_ever(uint32_t *began)
{
	const int count = 32768;
	struct rdgram_sqe *sqes = buffer_alloc(count * sizeof(*sqes));
	struct node tx, rx;
	uint64_t to;

	node_open(&tx, NULL);
	node_open(&rx, OPTS(.queue.sq_entries = count, .queue.recv_limit = count,
			    .endpoint.max_envelopes = MIB));
	to = node_connect(&tx, &rx, NULL);
	for (unsigned long left = repeats(20); left; left--)
		send_many(&tx, to);
	for (int i = 0; i < count; i++)
		sqes[i] = *SQE(.opcode = RDGRAM_OP_RECV, .flags = RDGRAM_F_TAGGED, .tag = MANY,
			       .ignore = UNINDEXED, .endpoint = rx.endpoint);
	__atomic_store_n(began, 1, __ATOMIC_RELEASE);
	rdgram_submit(rx.queue, sqes, count);
	FAIL("the searches came to an end");
}

TEST(a_process_is_killed_in_the_middle_of_its_searches)
{
	uint32_t *began = shared_alloc(sizeof(*began));
	pid_t pid = child_fork();
	uint64_t deadline;

	if (!pid)
		search_for_ever(began);
	WAIT_UNTIL(__atomic_load_n(began, __ATOMIC_ACQUIRE));
	sleep_ms(100);
	deadline = in_ms(5000);
	child_kill(pid);
	CHECK_LT(now(), deadline);
}

TEST_MAIN
