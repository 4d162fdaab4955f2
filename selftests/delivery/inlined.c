// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Small messages that travel beside their completion: RDGRAM_F_INLINE. */
#include "two.h"

#include "support/raw.h"

#define ROOM		((size_t)2 * RDGRAM_INLINE_SIZE)

static void post_inline(const struct node *node, void *buf, size_t len, uint64_t tag)
{
	CHECK_OK(rdgram_post_recv(node->queue, node->endpoint, RDGRAM_ANY_PEER, buf, len, tag, 0,
				  RDGRAM_F_INLINE, tag));
}

TEST_F(two, every_size_arrives_whether_it_or_its_receive_is_first)
{
	char *buf = buffer_alloc(ROOM);
	struct rdgram_cqe cqe;

	for (size_t i = 0; i < 2 * (RDGRAM_INLINE_SIZE + 3UL); i++) {
		size_t len = i / 2;

		memset(buf, 0xee, ROOM);
		if (i % 2)
			send_pattern(&self->tx, self->to, len, i);
		post_inline(&self->rx, buf, ROOM, i);
		if (!(i % 2))
			send_pattern(&self->tx, self->to, len, i);
		cqe = expect_completion(&self->rx, i, 0);
		CHECK_EQ(cqe.flags, RDGRAM_F_TAGGED);
		CHECK_EQ(cqe.len, len);
		CHECK_EQ(cqe.tag, i);
		CHECK_EQ(cqe.peer, self->from);
		CHECK(pattern_matches(buf, len, i));
		CHECK(all_bytes_are(buf + len, ROOM - len, 0xee));
	}
}

TEST_F(two, a_short_buffer_is_filled_and_no_more)
{
	char *buf = buffer_alloc(ROOM);

	post_inline(&self->rx, buf, 10, 1);
	post_inline(&self->rx, NULL, 0, 2);
	send_pattern(&self->tx, self->to, 100, 1);
	send_pattern(&self->tx, self->to, 100, 2);
	CHECK_EQ(expect_completion(&self->rx, 1, -EMSGSIZE).len, 100);
	CHECK_EQ(expect_completion(&self->rx, 2, -EMSGSIZE).len, 100);
	CHECK(pattern_matches(buf, 10, 1));
	CHECK(all_bytes_are(buf + 10, ROOM - 10, 0));
}

/* Also behind receives that need a copy, and through a ring that is too small for them. */
TEST(they_complete_in_order)
{
	struct rdgram_sqe sends[200];
	const int count = ARRAY_SIZE(sends);
	char *in = buffer_alloc(count * ROOM), *out = buffer_alloc(count * ROOM);
	struct node tx, rx;
	uint64_t to;

	node_open(&tx, NULL);
	node_open(&rx, OPTS(.queue.cq_entries = 4));
	to = node_connect(&tx, &rx, NULL);
	for (int i = 0; i < count; i++) {
		CHECK_OK(submit(&rx, RECV(.flags = i % 150 == 100 ? 0 : RDGRAM_F_INLINE,
					  .buf = (uintptr_t)(in + i * ROOM), .len = ROOM,
					  .cookie = i)));
		pattern_fill(out + i * ROOM, 64, i);
		sends[i] = *SEND(.peer = to, .buf = (uintptr_t)(out + i * ROOM), .len = 64);
	}
	CHECK_EQ(rdgram_submit(tx.queue, sends, count), count);
	CHECK_OK(rdgram_flush(tx.queue, 0, 0, patience(), NULL));
	for (int i = 0; i < count; i++) {
		expect_completion(&rx, i, 0);
		CHECK(pattern_matches(in + i * ROOM, 64, i));
	}
}

TEST(the_ring_has_the_data_and_the_kernel_leaves_the_buffer_alone)
{
	const struct rdgram_inline *small;
	struct raw_queue queue;
	struct rdgram_cqe cqe;
	char buf[8] = {};
	uint32_t endpoint;
	uint64_t peer;

	CHECK_OK(raw_open(&queue, NULL));
	peer = raw_self_peer(&queue, &endpoint);
	raw_push(&queue, RECV(.flags = RDGRAM_F_INLINE, .peer = peer, .buf = (uintptr_t)buf,
			      .len = sizeof(buf)));
	raw_push(&queue, SEND(.flags = RDGRAM_F_QUIET, .peer = peer, .buf = (uintptr_t)"hello",
			      .len = 5));
	CHECK_EQ(raw_ioctl(queue.fd, RDGRAM_IOC_SUBMIT, buf), -EINVAL);
	CHECK_OK(raw_ioctl(queue.fd, RDGRAM_IOC_SUBMIT, NULL));

	cqe = raw_next_completion(&queue);
	small = (void *)(queue.map + queue.setup.inlines_off);
	CHECK_EQ(cqe.flags, RDGRAM_F_INLINE);
	CHECK_EQ(small->buf, (uintptr_t)buf);
	CHECK_EQ(small->len, 5);
	CHECK(!memcmp(small->data, "hello", 5));
	CHECK(all_bytes_are(buf, sizeof(buf), 0));
}

TEST_MAIN
