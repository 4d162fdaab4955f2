// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The arena, through which longer messages reach a receive with RDGRAM_F_INLINE. */
#include "two.h"

#include "support/raw.h"

#define MOST	((size_t)RDGRAM_ARENA_INLINE_SIZE)
#define ROOM	(2 * MOST)
/* Only a message that arrives in one piece goes there, and the rdma link has packets of 1 KiB. */
#define SHORT	512
#define PLACES	((int)MOST / SHORT)

static struct node tx, rx;
static uint64_t to;

static void pair_up(uint32_t cq_entries)
{
	node_open(&tx, NULL);
	node_open(&rx, OPTS(.queue.flags = RDGRAM_QUEUE_ARENA, .queue.cq_entries = cq_entries));
	to = node_connect(&tx, &rx, NULL);
}

static void post_inline(void *buf, size_t len, uint64_t tag)
{
	CHECK_OK(rdgram_post_recv(rx.queue, rx.endpoint, RDGRAM_ANY_PEER, buf, len, tag, 0,
				  RDGRAM_F_INLINE, tag));
}

static void expect_message(const char *buf, size_t len, uint64_t tag)
{
	struct rdgram_cqe cqe = expect_completion(&rx, tag, 0);

	CHECK_EQ(cqe.flags, RDGRAM_F_TAGGED);
	CHECK_EQ(cqe.token, 0);
	CHECK_EQ(cqe.len, len);
	CHECK(pattern_matches(buf, len, tag));
	CHECK(all_bytes_are(buf + len, ROOM - len, 0));
}

TEST(every_size_arrives_whether_it_or_its_receive_is_first)
{
	static const size_t sizes[] = {
		0, 128, 129, 191, 192, 193, 1024, 1400, 1500, 2048, 2049, MOST - 1, MOST, MOST + 1
	};

	pair_up(0);
	for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
		char *buf = buffer_alloc(ROOM);

		if (i % 2)
			send_pattern(&tx, to, sizes[i / 2], i);
		post_inline(buf, ROOM, i);
		if (!(i % 2))
			send_pattern(&tx, to, sizes[i / 2], i);
		expect_message(buf, sizes[i / 2], i);
	}
}

TEST(a_short_buffer_is_filled_and_no_more)
{
	char *buf = buffer_alloc(ROOM);

	pair_up(0);
	post_inline(buf, 200, 1);
	post_inline(NULL, 0, 2);
	send_pattern(&tx, to, 1000, 1);
	send_pattern(&tx, to, 1000, 2);
	CHECK_EQ(expect_completion(&rx, 1, -EMSGSIZE).len, 1000);
	CHECK_EQ(expect_completion(&rx, 2, -EMSGSIZE).len, 1000);
	CHECK(pattern_matches(buf, 200, 1));
	CHECK(all_bytes_are(buf + 200, ROOM - 200, 0));
}

/* Three times what the arena holds, to a receiver that reaps only afterwards. */
TEST(a_full_arena_and_a_full_ring_lose_and_reorder_nothing)
{
	const size_t count = 600;

	for (uint32_t entries = 4; entries <= 1024; entries *= 256) {
		char *in = buffer_alloc(count * ROOM);

		pair_up(entries);
		for (size_t i = 0; i < count; i++)
			post_inline(in + i * ROOM, ROOM, i);
		for (size_t i = 0; i < count; i++)
			send_pattern(&tx, to, 1000 + i, i);
		for (size_t i = 0; i < count; i++)
			expect_message(in + i * ROOM, 1000 + i, i);
	}
}

static struct raw_queue queue;
static uint64_t loop;

static void raw_begin(uint32_t arena_size)
{
	uint32_t endpoint;

	CHECK_OK(raw_open(&queue, SIZED(rdgram_setup, .arena_size = arena_size)));
	loop = raw_self_peer(&queue, &endpoint);
}

/* Returns the message's completion, which stays in the ring. */
static const struct rdgram_cqe *raw_deliver(void *buf, size_t len, uint64_t seed)
{
	uint32_t tail = *queue.cq_tail;

	raw_push(&queue, RECV(.flags = RDGRAM_F_INLINE, .peer = loop, .buf = (uintptr_t)buf,
			      .len = len));
	raw_push(&queue, SEND(.flags = RDGRAM_F_QUIET, .peer = loop, .len = len,
			      .buf = (uintptr_t)pattern_alloc(len, seed)));
	CHECK_OK(raw_submit(&queue));
	WAIT_UNTIL(load_acquire(queue.cq_tail) != tail);
	/* A probe that repeats it could share the next message's packet, and cut that in two. */
	CHECK_OK(raw_ioctl(queue.fd, RDGRAM_IOC_FLUSH,
			   SIZED(rdgram_flush, .peer = loop, .deadline = patience())));
	return &queue.cqes[tail % queue.setup.cq_entries];
}

static void expect_in_arena(const struct rdgram_cqe *cqe, size_t len, uint64_t seed)
{
	CHECK_EQ(cqe->flags, RDGRAM_F_INLINE);
	CHECK_GT(cqe->token, queue.setup.inlines_off);
	CHECK_LE(cqe->token + len, queue.setup.map_size);
	CHECK(pattern_matches(queue.map + cqe->token, len, seed));
}

/* With one always waiting, they go round the smallest arena, and some hang over its end. */
TEST(a_message_stays_in_the_arena_until_it_is_reaped)
{
	const struct rdgram_cqe *waiting, *next;
	char *buf = buffer_alloc(ROOM);
	struct rdgram_cqe cqe;

	raw_begin(1);
	CHECK_EQ(queue.setup.arena_size, MOST);
	waiting = raw_deliver(buf, SHORT, 0);
	for (size_t i = 1; i < 40; i++, waiting = next) {
		next = raw_deliver(buf, SHORT + 7 * i, i);
		expect_in_arena(waiting, SHORT + 7 * (i - 1), i - 1);
		CHECK(raw_reap(&queue, &cqe));
	}
	CHECK(all_bytes_are(buf, ROOM, 0));
}

TEST(without_room_the_kernel_fills_the_buffer)
{
	const struct rdgram_cqe *first;
	char *buf = buffer_alloc(ROOM);

	raw_begin(0);
	CHECK_EQ(raw_deliver(buf, SHORT, 99)->flags, 0);
	CHECK(pattern_matches(buf, SHORT, 99));

	raw_begin(1);
	first = raw_deliver(buf, SHORT, 0);
	for (int i = 1; i < PLACES; i++)
		expect_in_arena(raw_deliver(buf, SHORT, i), SHORT, i);
	CHECK_EQ(raw_deliver(buf, SHORT, PLACES)->flags, 0);
	CHECK(pattern_matches(buf, SHORT, PLACES));
	expect_in_arena(first, SHORT, 0);
}

TEST(its_size_is_rounded_up_and_bounded)
{
	raw_begin(3 * MOST);
	CHECK_EQ(queue.setup.arena_size, 4 * MOST);
	CHECK(all_bytes_are(queue.map + queue.setup.inlines_off,
			    queue.setup.map_size - queue.setup.inlines_off, 0));
	CHECK_EQ(raw_open(&queue, SIZED(rdgram_setup, .arena_size = 16 * MIB + 1)), -EINVAL);
}

TEST_MAIN
