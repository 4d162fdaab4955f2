// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The table of Documentation/failures.md: a variant is a column and a test is a row. */
#include "support/harness.h"
#include "common.h"

/* In place of a status: accepted, and not complete. */
#define PENDING		1

enum column { IDLE, CONNECTING, LIVE, WAITING, ENDED, DISCARDED, FREED };

/* Tags and cookies: the send that set-up leaves, an ended peer's message, the test's own. */
enum { EARLIER, LEFT_OVER, PROBE };

FIXTURE(peer) {
	struct node near, far;
	struct rdgram_addr addr;
	uint64_t handle;
};

FIXTURE_VARIANT(peer) {
	enum column column;
	unsigned int state;
	/* What every call that takes the handle is refused with. */
	int refusal;
	/* What a discard makes of the send that is pending, if one is. */
	int pending_outcome;
	int send, receive, peek, cancel, flush;
};

FIXTURE_VARIANT_ADD(peer, idle) {
	.column = IDLE, .state = RDGRAM_PEER_IDLE,
	.receive = PENDING, .peek = -ENOMSG,
};

FIXTURE_VARIANT_ADD(peer, connecting) {
	.column = CONNECTING, .state = RDGRAM_PEER_CONNECTING,
	.pending_outcome = RDGRAM_OUTCOME_NEVER,
	.send = PENDING, .receive = PENDING, .peek = -ENOMSG, .flush = -ETIMEDOUT,
};

FIXTURE_VARIANT_ADD(peer, live) {
	.column = LIVE, .state = RDGRAM_PEER_LIVE,
	.receive = PENDING, .peek = -ENOMSG,
};

FIXTURE_VARIANT_ADD(peer, stalled) {
	.column = WAITING, .state = RDGRAM_PEER_LIVE,
	.pending_outcome = RDGRAM_OUTCOME_UNKNOWN,
	.receive = PENDING, .peek = -ENOMSG, .flush = -ETIMEDOUT,
};

FIXTURE_VARIANT_ADD(peer, ended) {
	.column = ENDED, .state = RDGRAM_PEER_ENDED,
	.send = -EPIPE, .receive = -EPIPE, .peek = -EPIPE, .cancel = -ENOENT, .flush = -EPIPE,
};

FIXTURE_VARIANT_ADD(peer, gone_by_discard) {
	.column = DISCARDED, .refusal = -ESTALE, .cancel = -ENOENT,
};

FIXTURE_VARIANT_ADD(peer, gone_by_itself) {
	.column = FREED, .refusal = -ESTALE, .cancel = -ENOENT,
};

FIXTURE_SETUP(peer)
{
	enum column column = variant->column;
	struct node *near = &self->near;
	uint64_t back = 0;

	node_open(near, OPTS(.endpoint.stall_ms = column == WAITING ? 20 : 3600000));
	node_open(&self->far, OPTS(STINGY));
	self->addr = column == CONNECTING ? silent_address() : self->far.name;
	self->handle = node_lookup(near, &self->addr);
	if (column >= LIVE)
		CHECK_EQ(node_connect(near, &self->far, &back), self->handle);
	if (column == CONNECTING || column == WAITING || column >= ENDED)
		post_stuck_send(near, self->handle, EARLIER);
	if (column == WAITING)
		WAIT_UNTIL(peer_info(near, self->handle).stall == RDGRAM_STALL_NO_RECEIVE);
	if (column < ENDED)
		return;

	send_pattern(&self->far, back, 1000, LEFT_OVER);
	node_close(&self->far);
	expect_completion(near, EARLIER, -EPIPE);
	if (column == DISCARDED)
		CHECK_OK(rdgram_discard(near->queue, 0, self->handle, NULL));
	if (column == FREED) {
		expect_event(near, RDGRAM_EVENT_PEER_ENDED, -EPIPE);
		recv_pattern(near, self->handle, 1000, LEFT_OVER);
	}
}

FIXTURE_TEARDOWN(peer)
{
}

static struct rdgram_cqe expect_result(const struct node *node, int status)
{
	struct rdgram_cqe cqe = {};

	if (status != PENDING)
		return expect_completion(node, PROBE, status);
	CHECK(!completion_by(node, &cqe, now() + 10 * MSEC));
	return cqe;
}

/* The operation PROBE waits for a message from the peer, which then sends one. */
static void answer(SELF(peer))
{
	WAIT_UNTIL(peer_info(&self->near, self->handle).state == RDGRAM_PEER_LIVE);
	send_pattern(&self->far, node_lookup(&self->far, &self->near.name), 0, PROBE);
	CHECK_EQ(expect_completion(&self->near, PROBE, 0).peer, self->handle);
}

TEST_F(peer, look_up)
{
	uint64_t again = node_lookup(&self->near, &self->addr);

	CHECK_EQ(again == self->handle, !variant->refusal);
	CHECK_EQ(peer_info(&self->near, again).state, variant->state);
}

TEST_F(peer, set_context_and_query)
{
	struct rdgram_peer_info info = { .size = sizeof(info) };

	CHECK_EQ(rdgram_peer_set_context(self->near.queue, self->handle, 77), variant->refusal);
	CHECK_EQ(rdgram_peer_query(self->near.queue, self->handle, &info), variant->refusal);
	if (variant->refusal)
		return;
	CHECK_EQ(info.context, 77);
	CHECK_EQ(info.state, variant->state);
	CHECK_EQ(info.status, variant->column == ENDED ? -EPIPE : 0);
	CHECK_EQ(info.sends, !!variant->pending_outcome);
	CHECK_EQ(info.messages, variant->column == ENDED);
}

TEST_F(peer, send)
{
	struct rdgram_cqe cqe;

	CHECK_EQ(rdgram_post_send(self->near.queue, self->handle, pattern_alloc(64, PROBE), 64,
				  PROBE, 0, PROBE), variant->refusal);
	cqe = expect_result(&self->near, variant->refusal ? PENDING : variant->send);
	if (!cqe.opcode)
		return;
	CHECK_EQ(cqe.outcome, cqe.status ? RDGRAM_OUTCOME_NEVER : RDGRAM_OUTCOME_DELIVERED);
	if (!cqe.status)
		recv_pattern(&self->far, RDGRAM_ANY_PEER, 64, PROBE);
}

TEST_F(peer, receive)
{
	CHECK_EQ(rdgram_post_recv(self->near.queue, 0, self->handle, NULL, 0, PROBE, 0, 0, PROBE),
		 variant->refusal);
	expect_result(&self->near, variant->refusal ? PENDING : variant->receive);
	if (variant->column == ENDED)
		recv_pattern(&self->near, self->handle, 1000, LEFT_OVER);
	else if (!variant->refusal && variant->column != CONNECTING)
		answer(self);
}

TEST_F(peer, peek)
{
	CHECK_EQ(rdgram_post_peek(self->near.queue, 0, self->handle, PROBE, 0, 0, PROBE),
		 variant->refusal);
	expect_result(&self->near, variant->refusal ? PENDING : variant->peek);
	if (variant->refusal)
		return;
	CHECK_EQ(peer_info(&self->near, self->handle).state, variant->state);
	if (variant->column != ENDED)
		return;
	CHECK_OK(rdgram_post_peek(self->near.queue, 0, self->handle, LEFT_OVER, 0, 0, PROBE));
	CHECK_EQ(expect_result(&self->near, 0).len, 1000);
}

TEST_F(peer, waiting_peek)
{
	CHECK_EQ(rdgram_post_peek(self->near.queue, 0, self->handle, PROBE, 0, RDGRAM_F_WAIT,
				  PROBE), variant->refusal);
	expect_result(&self->near, variant->refusal ? PENDING : variant->receive);
	if (variant->column == ENDED) {
		CHECK_OK(rdgram_post_peek(self->near.queue, 0, self->handle, LEFT_OVER, 0,
					  RDGRAM_F_WAIT, PROBE));
		CHECK_EQ(expect_result(&self->near, 0).len, 1000);
	} else if (!variant->refusal && variant->column != CONNECTING) {
		answer(self);
	}
}

TEST_F(peer, cancel)
{
	CHECK_EQ(rdgram_post_recv(self->near.queue, 0, self->handle, NULL, 0, PROBE, 0, 0, PROBE),
		 variant->refusal);
	CHECK_EQ(rdgram_cancel(self->near.queue, PROBE), variant->cancel);
	if (!variant->refusal)
		expect_result(&self->near, variant->cancel ? variant->receive : -ECANCELED);
	/* A send cannot be cancelled. */
	CHECK_EQ(rdgram_cancel(self->near.queue, EARLIER), -ENOENT);
}

TEST_F(peer, flush)
{
	uint64_t deadline = now() + 10 * MSEC;

	CHECK_EQ(rdgram_flush(self->near.queue, 0, self->handle, deadline, NULL),
		 variant->refusal ?: variant->flush);
	if (variant->flush == -ETIMEDOUT)
		CHECK_GE(now(), deadline);
	if (variant->column == ENDED)
		CHECK_EQ(rdgram_flush(self->near.queue, 0, self->handle, 0, NULL), 0);
}

TEST_F(peer, flush_async)
{
	bool silent = variant->refusal || variant->flush == -ETIMEDOUT;
	struct rdgram_cqe cqe;

	CHECK_EQ(rdgram_flush_async(self->near.queue, 0, self->handle, PROBE), variant->refusal);
	cqe = expect_result(&self->near, silent ? PENDING : variant->flush);
	if (variant->column == WAITING) {
		recv_pattern(&self->far, RDGRAM_ANY_PEER, STUCK_LEN, EARLIER);
		expect_completion(&self->near, EARLIER, 0);
		cqe = expect_result(&self->near, 0);
	} else if (silent) {
		return;
	}
	CHECK_EQ(cqe.opcode, RDGRAM_OP_FLUSH);
}

static void expect_abandoned(SELF(peer), VARIANT(peer))
{
	struct rdgram_event event;
	struct rdgram_cqe cqe;

	CHECK_EQ(rdgram_reap(self->near.queue, &cqe, 1), !!variant->pending_outcome);
	if (variant->pending_outcome) {
		CHECK_EQ(cqe.status, -ECANCELED);
		CHECK_EQ(cqe.outcome, variant->pending_outcome);
	}
	CHECK(peer_is_gone(&self->near, self->handle));
	CHECK(!event_by(&self->near, &event, 0));

	if (variant->state == RDGRAM_PEER_LIVE)
		expect_event(&self->far, RDGRAM_EVENT_PEER_ENDED, -EPIPE);
	if (variant->column == IDLE)
		CHECK_EQ(node_info(&self->far).peers, 0);
}

TEST_F(peer, discard)
{
	CHECK_EQ(rdgram_discard(self->near.queue, 0, self->handle, NULL), variant->refusal);
	expect_abandoned(self, variant);
	CHECK_EQ(node_info(&self->near).messages, 0);
	CHECK_EQ(node_info(&self->near).peers, 0);
}

TEST_F(peer, close_endpoint)
{
	/* A failure that was reaped outlives a peer that went by itself, but not a discard. */
	int gone = variant->column == FREED ? -EPIPE : 0;

	CHECK_EQ(rdgram_endpoint_close(self->near.queue, self->near.endpoint, 0),
		 variant->refusal ? gone : variant->flush);
	expect_abandoned(self, variant);
}

TEST_F(peer, get_event)
{
	struct rdgram_event event;

	if (variant->column == WAITING) {
		event = expect_event(&self->near, RDGRAM_EVENT_PEER_STALLED, 0);
		CHECK_EQ(event.peer, self->handle);
	}
	if (variant->column == ENDED) {
		event = expect_event(&self->near, RDGRAM_EVENT_PEER_ENDED, -EPIPE);
		CHECK_EQ(event.peer, self->handle);
		CHECK_EQ(event.messages, 1);
	}
	CHECK(!event_by(&self->near, &event, 0));
	CHECK_EQ(peer_is_gone(&self->near, self->handle), !!variant->refusal);
}

TEST_MAIN
