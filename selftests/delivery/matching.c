// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Which receive gets which message; peek, claim, drop and cancel. */
#include "support/stream.h"
#include "two.h"

/* An empty message, told from others with its tag by @data. */
static void send_marked(const struct node *node, uint64_t peer, uint64_t tag, uint64_t data)
{
	CHECK_OK(submit(node, SEND(.flags = RDGRAM_F_TAGGED | RDGRAM_F_DATA, .peer = peer,
				   .tag = tag, .data = data)));
	expect_completion(node, 0, 0);
}

static void post_masked(const struct node *node, uint64_t peer, uint64_t tag, uint64_t ignore,
			uint64_t cookie)
{
	CHECK_OK(rdgram_post_recv(node->queue, node->endpoint, peer, NULL, 0, tag, ignore, 0,
				  cookie));
}

static struct rdgram_cqe peek(const struct node *node, uint64_t tag, unsigned int flags, int status)
{
	CHECK_OK(rdgram_post_peek(node->queue, node->endpoint, RDGRAM_ANY_PEER, tag, 0, flags, 77));
	return expect_completion(node, 77, status);
}

TEST_F(two, tags_pick_messages_out_of_order)
{
	for (int i = 0; i < 64; i++)
		send_marked(&self->tx, self->to, 1ULL << i, i);
	for (int i = 63; i >= 0; i--) {
		post_recv(&self->rx, RDGRAM_ANY_PEER, NULL, 0, 1ULL << i);
		CHECK_EQ(expect_completion(&self->rx, 1ULL << i, 0).data, i);
	}
}

TEST_F(two, ignored_bits_need_not_match)
{
	post_masked(&self->rx, RDGRAM_ANY_PEER, 0x12ff, 0x00ff, 1);
	send_marked(&self->tx, self->to, 0x1334, 0);
	expect_no_completion(&self->rx);
	send_marked(&self->tx, self->to, 0x1234, 0);
	CHECK_EQ(expect_completion(&self->rx, 1, 0).tag, 0x1234);
	post_masked(&self->rx, RDGRAM_ANY_PEER, 0, ~0ULL, 2);
	CHECK_EQ(expect_completion(&self->rx, 2, 0).tag, 0x1334);
}

TEST_F(two, untagged_messages_match_only_untagged_receives)
{
	post_masked(&self->rx, RDGRAM_ANY_PEER, 0, ~0ULL, 1);
	CHECK_OK(submit(&self->tx, SEND(.peer = self->to)));
	expect_completion(&self->tx, 0, 0);
	expect_no_completion(&self->rx);
	CHECK_OK(rdgram_cancel(self->rx.queue, 1));
	expect_completion(&self->rx, 1, -ECANCELED);
	CHECK_OK(submit(&self->rx, RECV(.cookie = 2)));
	CHECK_EQ(expect_completion(&self->rx, 2, 0).flags, 0);

	CHECK_OK(submit(&self->rx, RECV(.cookie = 3)));
	send_pattern(&self->tx, self->to, 0, 0);
	expect_no_completion(&self->rx);
	recv_pattern(&self->rx, self->from, 0, 0);
}

TEST_F(two, a_directed_receive_takes_only_its_peers_message)
{
	struct node other;
	uint64_t peer;

	node_open(&other, NULL);
	peer = node_lookup(&other, &self->rx.name);
	post_recv(&self->rx, self->from, NULL, 0, 5);
	send_marked(&other, peer, 5, 'B');
	expect_no_completion(&self->rx);
	send_marked(&self->tx, self->to, 5, 'A');
	CHECK_EQ(expect_completion(&self->rx, 5, 0).data, 'A');

	send_marked(&self->tx, self->to, 5, 'a');
	post_recv(&self->rx, self->from, NULL, 0, 5);
	CHECK_EQ(expect_completion(&self->rx, 5, 0).data, 'a');
	post_recv(&self->rx, RDGRAM_ANY_PEER, NULL, 0, 5);
	CHECK_EQ(expect_completion(&self->rx, 5, 0).data, 'B');
}

TEST_F(two, peek_reports_and_leaves_the_message)
{
	struct rdgram_cqe cqe;

	peek(&self->rx, 1, 0, -ENOMSG);
	send_pattern(&self->tx, self->to, MIB, 1);
	peek(&self->rx, 2, 0, -ENOMSG);
	for (int i = 0; i < 2; i++) {
		cqe = peek(&self->rx, 1, 0, 0);
		CHECK_EQ(cqe.opcode, RDGRAM_OP_PEEK);
		CHECK_EQ(cqe.len, MIB);
		CHECK_EQ(cqe.tag, 1);
		CHECK_EQ(cqe.peer, self->from);
		CHECK_EQ(cqe.token, 0);
	}
	recv_pattern(&self->rx, self->from, MIB, 1);
}

TEST_F(two, a_waiting_peek_sees_the_message_that_a_later_receive_takes)
{
	CHECK_OK(submit(&self->rx, PEEK(.flags = RDGRAM_F_WAIT, .cookie = 1)));
	CHECK_OK(submit(&self->rx, RECV(.cookie = 2)));
	expect_no_completion(&self->rx);
	CHECK_OK(submit(&self->tx, SEND(.flags = RDGRAM_F_DATA, .peer = self->to, .data = 9)));
	CHECK_EQ(expect_completion(&self->rx, 1, 0).data, 9);
	CHECK_EQ(expect_completion(&self->rx, 2, 0).data, 9);
	expect_completion(&self->tx, 0, 0);
}

TEST_F(two, a_claimed_message_answers_only_to_its_token)
{
	char *buf = buffer_alloc(MIB);
	struct rdgram_sqe take = *RECV(.flags = RDGRAM_F_CLAIM, .buf = (uintptr_t)buf, .len = MIB);
	struct rdgram_cqe cqe;

	CHECK_OK(rdgram_post_peek(self->rx.queue, self->rx.endpoint, self->from, 1, 0,
				  RDGRAM_F_WAIT | RDGRAM_F_CLAIM, 1));
	send_pattern(&self->tx, self->to, MIB, 1);
	take.data = expect_completion(&self->rx, 1, 0).token;
	CHECK_NE(take.data, 0);
	peek(&self->rx, 1, 0, -ENOMSG);
	send_pattern(&self->tx, self->to, 10, 1);
	recv_pattern(&self->rx, self->from, 10, 1);

	CHECK_OK(submit(&self->rx, &take));
	cqe = expect_completion(&self->rx, 0, 0);
	CHECK_EQ(cqe.len, MIB);
	CHECK_EQ(cqe.tag, 1);
	CHECK_EQ(cqe.peer, self->from);
	CHECK(pattern_matches(buf, MIB, 1));
	CHECK_EQ(submit(&self->rx, &take), -ENOENT);
}

TEST_F(two, drop_throws_a_message_away)
{
	uint64_t token;

	send_pattern(&self->tx, self->to, MIB, 1);
	token = peek(&self->rx, 1, RDGRAM_F_CLAIM, 0).token;
	CHECK_OK(submit(&self->rx, RECV(.flags = RDGRAM_F_CLAIM | RDGRAM_F_DROP, .data = token)));
	CHECK_EQ(expect_completion(&self->rx, 0, 0).len, MIB);

	CHECK_OK(submit(&self->rx, RECV(.flags = RDGRAM_F_TAGGED | RDGRAM_F_DROP, .tag = 2)));
	send_pattern(&self->tx, self->to, MIB, 2);
	CHECK_EQ(expect_completion(&self->rx, 0, 0).len, MIB);
	send_pattern(&self->tx, self->to, 10, 2);
	recv_pattern(&self->rx, self->from, 10, 2);
}

TEST_F(two, cancel_takes_the_oldest_unmatched_operation)
{
	CHECK_EQ(rdgram_cancel(self->rx.queue, 1), -ENOENT);
	CHECK_OK(submit(&self->rx, PEEK(.flags = RDGRAM_F_WAIT, .cookie = 1)));
	post_masked(&self->rx, self->from, 10, 0, 1);
	post_masked(&self->rx, RDGRAM_ANY_PEER, 20, 0, 1);

	CHECK_OK(rdgram_cancel(self->rx.queue, 1));
	CHECK_EQ(expect_completion(&self->rx, 1, -ECANCELED).opcode, RDGRAM_OP_PEEK);
	CHECK_OK(submit(&self->rx, SQE(.opcode = RDGRAM_OP_CANCEL, .cookie = 1)));
	CHECK_EQ(expect_completion(&self->rx, 1, -ECANCELED).opcode, RDGRAM_OP_RECV);

	send_pattern(&self->tx, self->to, 0, 10);
	send_pattern(&self->tx, self->to, 0, 20);
	CHECK_EQ(rdgram_cancel(self->rx.queue, 1), -ENOENT);
	CHECK_EQ(expect_completion(&self->rx, 1, 0).tag, 20);
	recv_pattern(&self->rx, self->from, 0, 10);
}

TEST_F(two, bad_entries_are_refused_without_a_completion)
{
	const uint64_t peer = self->to;
	const struct {
		const struct rdgram_sqe *sqe;
		int error;
	} cases[] = {
		{ SQE(.peer = peer), -EINVAL },
		{ SQE(.opcode = RDGRAM_OP_FLUSH, .peer = peer), -EINVAL },
		{ SQE(.opcode = 255, .peer = peer), -EINVAL },
		{ SEND(.peer = peer, .reserved = 1), -EINVAL },
		{ SEND(.peer = peer, .flags = 1 << 9), -EINVAL },
		{ SEND(.peer = peer, .flags = RDGRAM_F_INLINE), -EINVAL },
		{ PEEK(.flags = RDGRAM_F_INLINE), -EINVAL },
		{ RECV(.flags = RDGRAM_F_INLINE | RDGRAM_F_QUIET), -EINVAL },
		{ RECV(.flags = RDGRAM_F_INLINE | RDGRAM_F_IOVEC), -EINVAL },
		{ RECV(.flags = RDGRAM_F_INLINE | RDGRAM_F_DROP), -EINVAL },
		{ SEND(.peer = peer, .flags = RDGRAM_F_WAIT), -EINVAL },
		{ SEND(.peer = peer, .flags = RDGRAM_F_CLAIM), -EINVAL },
		{ SEND(.peer = peer, .flags = RDGRAM_F_DROP), -EINVAL },
		{ SEND(.peer = peer, .tag = 1), -EINVAL },
		{ SEND(.peer = peer, .data = 1), -EINVAL },
		{ SEND(.peer = peer, .flags = RDGRAM_F_TAGGED, .ignore = 1), -EINVAL },
		{ SEND(.peer = peer, .flags = RDGRAM_F_IOVEC, .len = RDGRAM_IOV_MAX + 1), -EINVAL },
		{ SEND(.peer = peer + 1000), -ESTALE },
		{ RECV(.peer = peer + 1000), -ESTALE },
		{ RECV(.endpoint = 1000), -EBADF },
		{ RECV(.flags = RDGRAM_F_BUFFERED), -EINVAL },
		{ RECV(.flags = RDGRAM_F_DATA), -EINVAL },
		{ RECV(.flags = RDGRAM_F_WAIT), -EINVAL },
		{ RECV(.flags = RDGRAM_F_DROP, .len = 1), -EINVAL },
		{ RECV(.flags = RDGRAM_F_CLAIM | RDGRAM_F_TAGGED, .data = 1), -EINVAL },
		{ RECV(.flags = RDGRAM_F_CLAIM, .data = 12345), -ENOENT },
		{ RECV(.ignore = 1), -EINVAL },
		{ RECV(.data = 1), -EINVAL },
		{ PEEK(.len = 1), -EINVAL },
		{ PEEK(.flags = RDGRAM_F_DROP), -EINVAL },
		{ PEEK(.flags = RDGRAM_F_QUIET), -EINVAL },
		{ SQE(.opcode = RDGRAM_OP_CANCEL, .tag = 1), -EINVAL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (submit(&self->tx, cases[i].sqe) != cases[i].error)
			FAIL("entry %zu was not refused with %d", i, cases[i].error);
	expect_no_completion(&self->tx);
}

/* The hashed matching against the plain rule: the oldest that fits. */
#define SOURCES		3
#define STEPS		1500
#define HINT		0x30

struct item {
	int source;	/* -1: any */
	uint64_t tag, ignore;
	bool is_message, open;
};

static int oldest_match(const struct item *items, int last)
{
	const struct item *new = &items[last];

	for (int i = 0; i < last; i++) {
		const struct item *old = &items[i];

		if (old->open && old->is_message != new->is_message &&
		    !((old->tag ^ new->tag) & ~(old->ignore | new->ignore)) &&
		    (old->source == new->source || old->source < 0 || new->source < 0))
			return i;
	}
	return -1;
}

static void match_at_random(uint64_t hint)
{
	static const uint64_t masks[] = { 0, 0, HINT, HINT, HINT | 1, 2, ~0ULL };
	uint64_t state = random_seed(), to[SOURCES], from[SOURCES];
	struct item *items = buffer_alloc(STEPS * sizeof(*items));
	struct node senders[SOURCES], rx;
	struct rdgram_cqe cqe;

	node_open(&rx, OPTS(.endpoint.ignore_hint = hint));
	for (int i = 0; i < SOURCES; i++) {
		node_open(&senders[i], NULL);
		to[i] = node_connect(&senders[i], &rx, &from[i]);
	}
	for (int i = 0, steps = repeats(STEPS); i < steps; i++) {
		struct item *item = &items[i];
		int match;

		/* Messages and receives pile up in turn. */
		item->is_message = (random_next(&state) % 4 != 0) == (i / 100 % 2 != 0);
		item->source = random_next(&state) % SOURCES;
		item->tag = random_next(&state) & (HINT | 3);
		if (item->is_message) {
			send_marked(&senders[item->source], to[item->source], item->tag, i);
		} else {
			if (random_next(&state) % 2)
				item->source = -1;
			item->ignore = masks[random_next(&state) % ARRAY_SIZE(masks)];
			post_masked(&rx, item->source < 0 ? RDGRAM_ANY_PEER : from[item->source],
				    item->tag, item->ignore, i);
		}

		match = oldest_match(items, i);
		item->open = match < 0;
		if (item->open)
			continue;
		items[match].open = false;
		cqe = expect_completion(&rx, item->is_message ? match : i, 0);
		CHECK_EQ(cqe.data, item->is_message ? i : match);
	}
	expect_no_completion(&rx);
}

TEST(the_oldest_fitting_receive_or_message_wins)
{
	match_at_random(0);
}

TEST(an_ignore_hint_changes_no_result)
{
	match_at_random(HINT);
}

TEST_MAIN
