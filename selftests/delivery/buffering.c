// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Full means EAGAIN, and buffering is bounded (P3, P4). */
#include <sys/param.h>

#include "rdma/stack.h"
#include "support/harness.h"

/* What the rest of a guest may allocate while a test measures memory. */
#define NOISE	(4 * MIB * slowdown())
/* A full receive ring at soft RoCE's MTU. The debug kernel's objects are larger. */
#define RING_MAX	((slowdown() > 1 ? 16 : 4) * MIB)

static void reap_successes(const struct node *node, size_t count)
{
	while (count--)
		CHECK_EQ(next_completion(node).status, 0);
}

static int try_send(const struct node *node, uint64_t peer, uint64_t tag)
{
	return rdgram_post_send(node->queue, peer, NULL, 0, tag, 0, tag);
}

TEST(a_million_unreaped_sends_stop_at_the_limit)
{
	struct rdgram_queue_info info = { .size = sizeof(info) };
	uint64_t peer, accepted = 0;
	long long memory;
	struct node tx, rx;

	node_open(&tx, NULL);
	node_open(&rx, NULL);
	peer = node_connect(&tx, &rx, NULL);
	CHECK_OK(rdgram_queue_query(tx.queue, &info));
	for (; accepted < info.send_limit; accepted++)
		WAIT_UNTIL(!try_send(&tx, peer, accepted));
	CHECK_OK(rdgram_flush(tx.queue, 0, peer, patience(), NULL));

	memory = kernel_memory();
	for (unsigned long i = repeats(1000000); i; i--)
		CHECK_EQ(try_send(&tx, peer, 0), -EAGAIN);
	CHECK_LT(kernel_memory() - memory, NOISE);

	for (uint64_t i = 0; i < accepted; i++)
		expect_completion(&tx, i, 0);
	expect_no_completion(&tx);
	for (uint64_t i = 0; i < accepted; i++)
		WAIT_UNTIL(!try_send(&tx, peer, i));
	reap_successes(&tx, accepted);
	CHECK_EQ(node_info(&rx).messages, 2 * accepted);
}

TEST(sends_and_receives_have_separate_limits)
{
	struct node tx, rx;
	uint64_t peer;

	node_open(&tx, OPTS(.queue.send_limit = 3, .queue.recv_limit = 5));
	node_open(&rx, NULL);
	peer = node_connect(&tx, &rx, NULL);
	for (int i = 0; i < 5; i++)
		post_recv(&tx, peer, NULL, 0, 100 + i);
	CHECK_EQ(submit(&tx, SQE(.opcode = RDGRAM_OP_RECV)), -EAGAIN);
	CHECK_EQ(submit(&tx, SQE(.opcode = RDGRAM_OP_PEEK)), -EAGAIN);
	for (int i = 0; i < 3; i++)
		post_send(&tx, peer, NULL, 0, i);
	CHECK_EQ(try_send(&tx, peer, 3), -EAGAIN);

	/* Cancel and flush need no room, and only reaping makes any. */
	CHECK_OK(rdgram_flush(tx.queue, 0, peer, patience(), NULL));
	CHECK_OK(rdgram_cancel(tx.queue, 104));
	CHECK_EQ(submit(&tx, SQE(.opcode = RDGRAM_OP_RECV)), -EAGAIN);
	reap_successes(&tx, 3);
	expect_completion(&tx, 104, -ECANCELED);
	CHECK_OK(submit(&tx, SQE(.opcode = RDGRAM_OP_RECV)));
	CHECK_OK(try_send(&tx, peer, 3));
}

TEST(quiet_sends_give_their_room_back_unreaped)
{
	struct node tx, rx;
	uint64_t peer;

	node_open(&tx, OPTS(.queue.send_limit = 8));
	node_open(&rx, NULL);
	peer = node_connect(&tx, &rx, NULL);
	for (int i = 0; i < 100; i++)
		while (rdgram_post_send(tx.queue, peer, NULL, 0, 0, RDGRAM_F_QUIET, 0))
			CHECK_OK(rdgram_wait(tx.queue, RDGRAM_READY_ROOM, patience()));
	CHECK_OK(rdgram_flush(tx.queue, 0, peer, patience(), NULL));
	CHECK_EQ(node_info(&rx).messages, 100);
	expect_no_completion(&tx);
}

TEST(past_the_envelope_limit_only_that_sender_waits)
{
	struct node tx, other, rx;
	uint64_t peer;

	node_open(&tx, NULL);
	node_open(&other, NULL);
	node_open(&rx, OPTS(.endpoint.max_envelopes = 16));
	peer = node_lookup(&tx, &rx.name);
	for (int i = 0; i < 100; i++)
		post_send(&tx, peer, NULL, 0, i);
	reap_successes(&tx, 16);
	expect_no_completion(&tx);
	CHECK_EQ(node_info(&rx).messages, 16);

	node_connect(&other, &rx, NULL);
	for (int i = 0; i < 100; i++)
		recv_pattern(&rx, RDGRAM_ANY_PEER, 0, i);
	reap_successes(&tx, 100 - 16);
}

TEST(a_stuck_peer_fills_its_own_cap_and_is_not_overtaken)
{
	struct node tx, stuck, healthy;
	struct rdgram_sqe batch[2] = {};
	uint64_t to_stuck, to_healthy;

	node_open(&tx, OPTS(.queue.peer_send_limit = 16));
	node_open(&stuck, OPTS(.endpoint.max_envelopes = 16));
	node_open(&healthy, NULL);
	to_stuck = node_lookup(&tx, &stuck.name);
	for (int i = 0; i < 32; i++) {
		post_send(&tx, to_stuck, NULL, 0, i);
		if (i == 15)
			reap_successes(&tx, 16);
	}
	CHECK_EQ(try_send(&tx, to_stuck, 32), -EAGAIN);
	CHECK_EQ(peer_info(&tx, to_stuck).sends, 16);

	to_healthy = node_connect(&tx, &healthy, NULL);
	batch[0] = *SQE(.opcode = RDGRAM_OP_SEND, .peer = to_stuck);
	batch[1] = *SQE(.opcode = RDGRAM_OP_SEND, .peer = to_healthy);
	CHECK_EQ(rdgram_submit(tx.queue, batch, 2), -EAGAIN);
	CHECK_EQ(rdgram_wait(tx.queue, RDGRAM_READY_ROOM, in_ms(20)), -ETIMEDOUT);
	CHECK_EQ(node_info(&healthy).messages, 0);

	for (int i = 0; i < 32; i++)
		recv_pattern(&stuck, RDGRAM_ANY_PEER, 0, i);
	CHECK_OK(rdgram_wait(tx.queue, RDGRAM_READY_ROOM, patience()));
	CHECK_OK(try_send(&tx, to_stuck, 32));
}

TEST(buffered_sends_to_a_stuck_peer_stop_at_the_window)
{
	const size_t len = 32 * KIB, window = 256 * KIB;
	char *buf = pattern_alloc(len, 1);
	size_t count = 0;
	struct node tx, rx;
	uint64_t peer;
	int err;

	node_open(&tx, OPTS(.endpoint.window = window));
	node_open(&rx, OPTS(.endpoint.max_envelopes = 16));
	peer = node_lookup(&tx, &rx.name);
	for (int i = 0; i < 16; i++)
		send_pattern(&tx, peer, 0, 0);
	while (!(err = rdgram_post_send(tx.queue, peer, buf, len, 1, RDGRAM_F_BUFFERED, 1)))
		count++;
	CHECK_EQ(err, -EAGAIN);
	CHECK_EQ(count, window / len);
	reap_successes(&tx, count);

	for (int i = 0; i < 16; i++)
		recv_pattern(&rx, RDGRAM_ANY_PEER, 0, 0);
	while (count--)
		recv_pattern(&rx, RDGRAM_ANY_PEER, len, 1);
}

TEST(past_the_budget_bodies_wait_and_later_messages_match)
{
	const size_t len = 300 * KIB, count = 8, fit = 3;
	long long deferred = counter("deferred_messages");
	struct node tx, other, rx;
	uint64_t peer, second;

	node_open(&tx, NULL);
	node_open(&other, NULL);
	node_open(&rx, OPTS(.endpoint.budget = MIB));
	peer = node_lookup(&tx, &rx.name);
	for (size_t i = 0; i < count; i++)
		post_send(&tx, peer, pattern_alloc(len, i), len, i);
	reap_successes(&tx, fit);
	WAIT_UNTIL(node_info(&rx).messages == count);
	expect_no_completion(&tx);
	CHECK_GE(node_info(&rx).buffered, fit * len);
	CHECK_LE(node_info(&rx).buffered, MIB);
	CHECK_EQ(counter("deferred_messages") - deferred, count - fit);

	/* Matched data does not wait for the budget, nor a small message behind a big one. */
	recv_pattern(&rx, RDGRAM_ANY_PEER, len, count - 1);
	expect_completion(&tx, count - 1, 0);
	send_pattern(&tx, peer, 100, 100);
	recv_pattern(&rx, RDGRAM_ANY_PEER, 100, 100);

	/* Room in the budget goes to a body that has waited. */
	recv_pattern(&rx, RDGRAM_ANY_PEER, len, 0);
	expect_completion(&tx, fit, 0);

	second = node_lookup(&other, &rx.name);
	send_pattern(&other, second, 8 * KIB, 101);
	recv_pattern(&rx, RDGRAM_ANY_PEER, 8 * KIB, 101);
	for (size_t i = 1; i < count - 1; i++)
		recv_pattern(&rx, RDGRAM_ANY_PEER, len, i);
	reap_successes(&tx, count - fit - 2);
	WAIT_UNTIL(!node_info(&rx).buffered);
}

TEST(every_peer_has_a_reserve_past_the_budget)
{
	struct node tx[3], rx;

	node_open(&rx, OPTS(.endpoint.budget = 4 * KIB));
	for (size_t i = 0; i < ARRAY_SIZE(tx); i++) {
		node_open(&tx[i], NULL);
		send_pattern(&tx[i], node_lookup(&tx[i], &rx.name), 40 * KIB, i);
	}
	post_send(&tx[0], node_lookup(&tx[0], &rx.name), pattern_alloc(40 * KIB, 3), 40 * KIB, 3);
	expect_no_completion(&tx[0]);
	for (int i = 0; i < 4; i++)
		recv_pattern(&rx, RDGRAM_ANY_PEER, 40 * KIB, i);
	expect_completion(&tx[0], 3, 0);
}

/*
 * An rdma endpoint's receive ring grows to a fixed size when packets come in bursts,
 * which is for the scheduler to say. It is charged to the cgroup in which the endpoint
 * was opened, and all else to the queue's, so this lets it be measured apart.
 */
static void open_for_measuring(struct node *tx, struct node *rx, const struct node_opts *opts)
{
	struct node queues[2];

	/* The last case's rings go a little after it, and would hide as much of what we take. */
	if (link_is_rdma())
		WAIT_UNTIL(!queue_pairs(NULL));
	node_open(&queues[0], NULL);
	node_open(&queues[1], NULL);
	cgroup_enter("rings", 0);
	node_open_beside(tx, &queues[0], opts);
	node_open_beside(rx, &queues[1], opts);
	cgroup_enter("lab-test", 0);
}

/* This includes the packets that still wait in their buffers. */
static long long ring_memory(void)
{
	long long bytes = link_is_rdma() ? cgroup_number("rings", "memory.current", "") : 0;

	CHECK_LT(bytes, 2 * RING_MAX + parameter("window"));
	return bytes;
}

/* Send to a receiver that posts nothing until the sender stalls, then take it all. */
static void flood(size_t len)
{
	const struct node_opts opts = { .endpoint.stall_ms = 300, .endpoint.budget = 8 * MIB };
	char *out = pattern_alloc(len, 1), *in = buffer_alloc(len);
	struct rdgram_event event = {};
	uint64_t peer, sent = 0;
	struct rdgram_cqe cqe;
	struct node tx, rx;
	long long memory, rings, grown;

	open_for_measuring(&tx, &rx, &opts);
	peer = node_connect(&tx, &rx, NULL);
	rings = ring_memory();
	memory = kernel_memory();
	while (event.stall != RDGRAM_STALL_NO_RECEIVE) {
		while (!rdgram_post_send(tx.queue, peer, out, len, sent, RDGRAM_F_QUIET, 0))
			CHECK_LT(++sent, 100000);
		CHECK_OK(rdgram_wait(tx.queue, RDGRAM_READY_ROOM | RDGRAM_READY_EVENT, patience()));
		if (event_by(&tx, &event, 0))
			CHECK_EQ(event.type, RDGRAM_EVENT_PEER_STALLED);
	}
	/* What the worker has yet to copy is in the link's buffers, and has a bound of its own. */
	CHECK_LE(endpoints_most("granted_buffered"), 2 * node_info(&rx).window + len);
	WAIT_UNTIL(!endpoints_most("pieces"));
	memory = kernel_memory() - memory;
	grown = ring_memory();
	CHECK_LE(node_info(&rx).messages, node_info(&rx).max_envelopes);

	for (uint64_t i = 0; i < sent; i++) {
		CHECK_OK(rdgram_recv(rx.queue, rx.endpoint, RDGRAM_ANY_PEER, in, len, 0, ~0ULL,
				     &cqe, patience()));
		CHECK_EQ(cqe.tag, i);
		CHECK(pattern_matches(in, len, 1));
	}
	CHECK_OK(rdgram_flush(tx.queue, 0, peer, patience(), NULL));
	CHECK_EQ(node_info(&rx).messages, 0);

	/* They may have grown since, or packets may have been waiting then. */
	rings = MIN(grown, ring_memory()) - rings;
	note("%llu messages of %zu bytes took %lld KiB, and the rings grew by %lld",
	     (unsigned long long)sent, len, (memory - rings) / 1024, rings / 1024);
	CHECK_LT(memory - rings, opts.endpoint.budget + node_info(&rx).window + 2 * NOISE);
}

TEST(a_flood_of_empty_messages_is_bounded_and_loses_nothing)
{
	flood(0);
}

TEST(a_flood_of_small_messages_is_bounded_and_loses_nothing)
{
	flood(100);
}

TEST(a_flood_of_one_packet_messages_is_bounded_and_loses_nothing)
{
	flood(800);
}

TEST(a_huge_message_needs_only_a_window_of_kernel_memory)
{
	/* Soft RoCE handles each kilobyte alone, and would take minutes. */
	const size_t len = link_is_rdma() ? repeats(64) * MIB : 256 * MIB;
	char *out = pattern_alloc(len, 1), *in = pattern_alloc(len, 2);
	struct progress progress = {};
	long long base, rings, peak = 0;
	struct rdgram_cqe cqe;
	struct node tx, rx;
	uint64_t peer;

	open_for_measuring(&tx, &rx, NULL);
	peer = node_connect(&tx, &rx, NULL);
	rings = ring_memory();
	base = kernel_memory();
	post_recv(&rx, RDGRAM_ANY_PEER, in, len, 1);
	post_send(&tx, peer, out, len, 1);
	do {
		long long used = kernel_memory() - base;

		if (used > peak)
			peak = used;
		CHECK(!progress_stopped(&progress));
	} while (!completion_by(&rx, &cqe, now() + 30 * MSEC));

	CHECK_EQ(cqe.status, 0);
	CHECK_EQ(cqe.len, len);
	CHECK(pattern_matches(in, len, 1));
	expect_completion(&tx, 1, 0);
	rings = ring_memory() - rings;
	peak -= rings;
	note("%zu MiB took at most %lld KiB of kernel memory, and the rings grew by %lld",
	     len / MIB, peak / 1024, rings / 1024);
	CHECK_LT(peak, node_info(&tx).window + node_info(&rx).window + 2 * NOISE);
}

TEST_MAIN
