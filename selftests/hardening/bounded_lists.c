// SPDX-License-Identifier: GPL-2.0 OR MIT
/* However many operations, messages and peers there are, the work on them goes in slices (P13). */
#include <search.h>
#include <sys/mman.h>

#include "bounded.h"

#ifndef MANY
#define MANY		65536
#endif
#define PER_PEER	64
#define PEERS		(MANY / PER_PEER)
#define BATCH		1024
#define CQ_MAX		65536
/* Too long to travel in its envelope. */
#define BODY		200
#define TIMEOUT_MS	200

static struct node node;
static struct mock mock;
static uint64_t peer;

static void open_with(struct node_opts *opts)
{
	opts->queue.send_limit = MANY;
	opts->queue.peer_send_limit = MANY;
	opts->queue.recv_limit = MANY;
	opts->endpoint.max_envelopes = MANY;
	opts->endpoint.stall_ms = HOUR_MS;
	opts->endpoint.peer_timeout_ms = opts->endpoint.peer_timeout_ms ?: HOUR_MS;
	node_open(&node, opts);
	peer = mock_introduce(&mock, &node);
}

/* With cookies that count up. The mock shows meanwhile that it lives. */
static void submit_many(struct rdgram_sqe *sqe, int count)
{
	static struct rdgram_sqe sqes[BATCH];

	sqe->endpoint = node.endpoint;
	while (count) {
		int batch = count < BATCH ? count : BATCH;

		for (int i = 0; i < batch; i++, sqe->cookie++)
			sqes[i] = *sqe;
		CHECK_EQ(rdgram_submit(node.queue, sqes, batch), batch);
		count -= batch;
		if (count)
			mock_ping(&mock, 0);
	}
}

/* Cookies @first to @end - 1 complete in order. Returns how many have @outcome. */
static int expect_many(int first, int end, int status, int outcome)
{
	static struct rdgram_cqe cqes[CQ_MAX];
	int found = 0;

	while (first < end) {
		int count = end - first < CQ_MAX ? end - first : CQ_MAX;

		count = CHECK_OK(rdgram_reap(node.queue, cqes, count));
		if (!count)
			CHECK_OK(rdgram_wait(node.queue, RDGRAM_READY_COMPLETION, patience()));
		for (int i = 0; i < count; i++, first++) {
			CHECK_EQ(cqes[i].cookie, first);
			CHECK_EQ(cqes[i].status, status);
			found += cqes[i].outcome == outcome;
		}
	}
	return found;
}

static void post_drop(uint64_t tag)
{
	CHECK_OK(rdgram_post_recv(node.queue, node.endpoint, peer, NULL, 0, tag, 0, RDGRAM_F_DROP,
				  tag));
}

TEST(one_message_meets_many_peeks)
{
	open_with(OPTS());
	submit_many(SQE(.opcode = RDGRAM_OP_PEEK, .flags = RDGRAM_F_TAGGED | RDGRAM_F_WAIT,
			.ignore = ~0ULL), MANY - 1);
	post_masked(&node, MANY - 1, ~0ULL);

	watcher_start();
	mock_messages(&mock, 2, 0);
	expect_many(0, MANY - 1, 0, RDGRAM_OUTCOME_NONE);
	/* The second message has not overtaken the first. */
	CHECK_EQ(expect_completion(&node, MANY - 1, 0).tag, 1);
	recv_pattern(&node, peer, 0, 2);
	watcher_check();
}

TEST(many_completions_move_into_a_large_ring)
{
	const int entries = MANY / 2 < CQ_MAX ? MANY / 2 : CQ_MAX;

	open_with(OPTS(.queue.cq_entries = entries));
	submit_many(SQE(.opcode = RDGRAM_OP_PEEK), MANY);

	watcher_start();
	expect_many(0, MANY, -ENOMSG, RDGRAM_OUTCOME_NONE);
	watcher_check();
}

TEST(an_endpoint_with_many_receives_is_closed)
{
	open_with(OPTS());
	submit_many(SQE(.opcode = RDGRAM_OP_RECV), MANY);

	watcher_start();
	CHECK_OK(rdgram_endpoint_close(node.queue, node.endpoint, 0));
	expect_many(0, MANY, -ECANCELED, RDGRAM_OUTCOME_NONE);
	watcher_check();
}

TEST(freed_budget_goes_to_many_deferred_messages)
{
	const uint64_t budget = (uint64_t)MANY * BODY;

	open_with(OPTS(.endpoint.budget = budget));
	mock_messages(&mock, 1, budget);
	mock_messages(&mock, MANY - 1, BODY);
	WAIT_UNTIL(node_info(&node).messages == MANY);
	CHECK_LE(node_info(&node).buffered, budget + 64 * KIB);

	watcher_start();
	post_drop(1);
	expect_completion(&node, 1, 0);
	WAIT_UNTIL(node_info(&node).buffered == budget - BODY);
	watcher_check();
}

TEST(a_long_buffered_message_is_dropped)
{
	const size_t len = MANY * 768UL;
	void *buf = buffer_alloc(len);
	struct node sender;
	uint64_t to;

	CHECK_SYS(madvise(buf, len, MADV_POPULATE_READ));
	node_open(&node, OPTS(.endpoint.budget = len));
	node_open(&sender, NULL);
	to = node_connect(&sender, &node, &peer);
	post_send(&sender, to, buf, len, 1);
	expect_completion(&sender, 1, 0);
	CHECK_EQ(node_info(&node).buffered, len);

	watcher_start();
	post_drop(1);
	CHECK_EQ(expect_completion(&node, 1, 0).len, len);
	WAIT_UNTIL(!node_info(&node).buffered);
	watcher_check();
}

/* An ACK with credit for all sends, for the @count packets that end with @last. */
static struct packet ack_packet(uint64_t accepted, uint32_t last, uint32_t count)
{
	struct packet packet = packet_header(FRAMES, 0, mock.conv);

	packet_put(&packet, 1, FRAME_ACK);
	packet_put(&packet, 1, !!count);
	packet_put(&packet, 6, 0);
	packet_put(&packet, 4, FIRST_NUMBER);
	packet_put(&packet, 8, FIRST_NUMBER + accepted);
	packet_put(&packet, 8, FIRST_NUMBER + MANY);
	if (count) {
		packet_put(&packet, 4, last);
		packet_put(&packet, 4, count);
	}
	return packet;
}

static void acknowledge(uint64_t accepted, uint32_t last, uint32_t count)
{
	struct packet packet = ack_packet(accepted, last, count);

	mock_send(&mock, &packet);
}

/* Acknowledge packets, a whole window at a time, until the last send has left. Accept none. */
static void let_all_sends_leave(void)
{
	uint32_t last = 0, count = 0, number;
	struct packet packet;
	uint64_t seq = 0;
	size_t data;

	while (seq != FIRST_NUMBER + MANY - 1) {
		if (!mock_receive(&mock, &packet, 0)) {
			acknowledge(0, last, count);
			CHECK(mock_receive(&mock, &packet, patience()));
		}
		if (!(packet_get(&packet, FIELD_TYPE) & NUMBERED))
			continue;
		number = packet_get(&packet, FIELD_NUMBER);
		if (count && number != last + 1) {
			acknowledge(0, last, count);
			count = 0;
		}
		last = number;
		count++;
		data = packet_last_frame(&packet, FRAME_DATA);
		if (data)
			seq = packet_get(&packet, data + 4, 8);
	}
	acknowledge(0, last, count);
}

FIXTURE(many_sends) {
};

FIXTURE_SETUP(many_sends)
{
	open_with(OPTS());
	submit_many(SQE(.opcode = RDGRAM_OP_SEND, .peer = peer), MANY);
}

FIXTURE_TEARDOWN(many_sends)
{
}

TEST_F(many_sends, get_credit_at_once)
{
	watcher_start();
	let_all_sends_leave();
	CHECK_EQ(peer_info(&node, peer).sends, MANY);
	watcher_check();
}

TEST_F(many_sends, are_accepted_by_one_ack)
{
	let_all_sends_leave();

	watcher_start();
	acknowledge(MANY, 0, 0);
	CHECK_EQ(expect_many(0, MANY, 0, RDGRAM_OUTCOME_DELIVERED), MANY);
	watcher_check();
}

TEST_F(many_sends, are_accepted_by_one_status)
{
	struct packet packet = ack_packet(0, 0, 0);

	let_all_sends_leave();
	packet_put(&packet, 1, FRAME_STATUS);
	packet_put(&packet, 3, 0);
	packet_put(&packet, 8, FIRST_NUMBER);
	packet_put(&packet, 8, FIRST_NUMBER + MANY);
	packet_put(&packet, 8, 0);

	watcher_start();
	mock_send(&mock, &packet);
	CHECK_EQ(expect_many(1, MANY, 0, RDGRAM_OUTCOME_DELIVERED), MANY - 1);
	CHECK_EQ(peer_info(&node, peer).sends, 1);
	watcher_check();
}

/* How many a peer has of each. A deferred message is one whose body has not come. */
struct holdings {
	int sends, receives, messages, deferred;
};

FIXTURE(a_peer) {
};

FIXTURE_VARIANT(a_peer) {
	struct holdings has;
};

FIXTURE_VARIANT_ADD(a_peer, with_sends) { .has.sends = MANY };
FIXTURE_VARIANT_ADD(a_peer, with_receives) { .has.receives = MANY };
FIXTURE_VARIANT_ADD(a_peer, with_messages) { .has.messages = MANY };
FIXTURE_VARIANT_ADD(a_peer, with_deferred_messages) { .has.deferred = MANY };

FIXTURE_SETUP(a_peer)
{
	open_with(OPTS(.endpoint.peer_timeout_ms = TIMEOUT_MS, .endpoint.budget = 4 * KIB));
	submit_many(SQE(.opcode = RDGRAM_OP_SEND, .peer = peer), variant->has.sends);
	submit_many(SQE(.opcode = RDGRAM_OP_RECV, .peer = peer), variant->has.receives);
	mock_messages(&mock, variant->has.messages, 0);
	mock_messages(&mock, variant->has.deferred, BODY);
	WAIT_UNTIL((int)node_info(&node).messages == variant->has.messages + variant->has.deferred);
	watcher_start();
}

FIXTURE_TEARDOWN(a_peer)
{
	watcher_check();
}

/* Of the sends, only those within the first credit have left, and @unknown may have arrived. */
static void expect_failures(const struct holdings *had, int status, int unknown)
{
	expect_many(0, had->receives, status, RDGRAM_OUTCOME_NONE);
	if (had->sends)
		CHECK_EQ(expect_many(0, MANY, status, RDGRAM_OUTCOME_NEVER), MANY - unknown);
}

static void expect_ending(const struct holdings *had, int status, int unknown)
{
	struct rdgram_event event = expect_event(&node, RDGRAM_EVENT_PEER_ENDED, status);

	CHECK_EQ(event.count, had->sends);
	CHECK_EQ(event.messages, had->messages);
	expect_failures(had, status, unknown);
	CHECK_EQ(event.position, rdgram_reaped(node.queue));
	CHECK_EQ(node_info(&node).messages, had->messages);
	if (had->messages) {
		recv_pattern(&node, peer, 0, 1);
		recv_pattern(&node, peer, 0, MANY);
	}
}

TEST_F(a_peer, closes)
{
	struct packet packet = packet_header(FRAMES, 0, mock.conv);

	packet_put(&packet, 1, FRAME_CLOSE);
	packet_put(&packet, 3, 0);
	packet_put(&packet, 8, FIRST_NUMBER);
	mock_send(&mock, &packet);
	expect_ending(&variant->has, -EPIPE, 0);
}

TEST_F(a_peer, times_out)
{
	expect_ending(&variant->has, -EHOSTDOWN, FIRST_CREDIT);
}

TEST_F(a_peer, is_discarded)
{
	uint64_t position;

	CHECK_OK(rdgram_discard(node.queue, 0, peer, &position));
	CHECK_EQ(node_info(&node).messages, 0);
	CHECK_EQ(node_info(&node).peers, 0);
	expect_failures(&variant->has, -ECANCELED, FIRST_CREDIT);
	CHECK_EQ(position, rdgram_reaped(node.queue));
}

TEST_F(a_peer, goes_with_its_endpoint)
{
	CHECK_EQ(rdgram_endpoint_close(node.queue, node.endpoint, 0),
		 variant->has.sends ? -ETIMEDOUT : 0);
	expect_failures(&variant->has, -ECANCELED, FIRST_CREDIT);
}

TEST_F(a_peer, goes_with_its_queue)
{
	node_close(&node);
	node_open(&node, OPTS(.port = mock.port));
}

/* They share a socket. Each has sent one message, and has PER_PEER receives waiting. */
FIXTURE(many_peers) {
	struct mock *mocks;
};

FIXTURE_SETUP(many_peers)
{
	struct mock *mocks = buffer_alloc(PEERS * sizeof(*mocks));

	parameter_set("reply_rate", 10000000);
	/* None may be probed, after a quarter of the timeout, while others still shake hands. */
	node_open(&node, OPTS(.queue.recv_limit = MANY, .endpoint.peer_timeout_ms = PEERS / 2));
	mock_open(&mock, &node);
	for (int i = 0; i < PEERS; i++) {
		mocks[i] = mock;
		mocks[i].id += i;
		mock_connect(&mocks[i]);
	}
	for (int i = 0; i < PEERS; i++) {
		mock_messages(&mocks[i], 1, 0);
		peer = recv_pattern(&node, RDGRAM_ANY_PEER, 0, 0);
		submit_many(SQE(.opcode = RDGRAM_OP_RECV, .peer = peer, .cookie = i * PER_PEER),
			    PER_PEER);
	}
	CHECK_EQ(node_info(&node).peers, PEERS);
	self->mocks = mocks;
	watcher_start();
}

FIXTURE_TEARDOWN(many_peers)
{
}

/* In order for each peer. */
static void expect_each_receive(int status)
{
	uint64_t *done = buffer_alloc(PEERS * sizeof(*done));

	for (int i = 0; i < MANY; i++) {
		struct rdgram_cqe cqe;

		CHECK(completion_by(&node, &cqe, patience()));
		CHECK_EQ(cqe.status, status);
		CHECK_LT(cqe.cookie, MANY);
		CHECK_EQ(cqe.cookie % PER_PEER, done[cqe.cookie / PER_PEER]++);
	}
}

static int compare_convs(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(uint64_t));
}

/* A notice may come in several copies. Loopback loses some if one softirq sends over 1,000. */
static void expect_each_notice(void)
{
	uint64_t *convs = buffer_alloc(PEERS * sizeof(*convs)), *next = convs;
	struct packet packet;
	void *seen = NULL;

	while (next < convs + PEERS) {
		CHECK(mock_receive(&mock, &packet, patience()));
		if (!packet_last_frame(&packet, FRAME_CLOSE))
			continue;
		*next = packet_get(&packet, FIELD_CONV);
		if (*(uint64_t **)tsearch(next, &seen, compare_convs) == next)
			next++;
	}
}

TEST_F(many_peers, are_discarded)
{
	CHECK_OK(rdgram_discard(node.queue, node.endpoint, 0, NULL));
	CHECK_EQ(node_info(&node).peers, 0);
	expect_each_receive(-ECANCELED);
	watcher_check();
	expect_each_notice();
}

TEST_F(many_peers, go_with_their_endpoint)
{
	CHECK_OK(rdgram_endpoint_close(node.queue, node.endpoint, 0));
	expect_each_receive(-ECANCELED);
	watcher_check();
	expect_each_notice();
}

TEST_F(many_peers, time_out_together)
{
	/* Packets that share a buffer are heard at one time. */
	for (int i = 0; i < PEERS; i += 64) {
		mock_cork(&mock, HEADER_LEN);
		for (int j = i; j < i + 64; j++)
			mock_ping(&self->mocks[j], 0);
		mock_uncork(&mock);
	}
	for (int i = 0; i < PEERS; i++)
		expect_event(&node, RDGRAM_EVENT_PEER_ENDED, -EHOSTDOWN);
	expect_each_receive(-EHOSTDOWN);
	WAIT_UNTIL(!node_info(&node).peers);
	watcher_check();
}

TEST_MAIN
