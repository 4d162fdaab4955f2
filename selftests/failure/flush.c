// SPDX-License-Identifier: GPL-2.0 OR MIT
/* P6: what a flush waits for, and what it reports. */
#include <signal.h>
#include <sys/time.h>

#include "support/harness.h"
#include "common.h"

FIXTURE(flush) {
	struct node near, far, other;
	uint64_t to_far, to_other;
};

FIXTURE_SETUP(flush)
{
	node_open(&self->near, OPTS(NO_STALLS));
	node_open(&self->far, OPTS(STINGY));
	node_open(&self->other, OPTS(STINGY));
	self->to_far = node_connect(&self->near, &self->far, NULL);
	self->to_other = node_connect(&self->near, &self->other, NULL);
}

FIXTURE_TEARDOWN(flush)
{
}

static int flush_by(const struct node *node, uint64_t peer, uint64_t deadline)
{
	return rdgram_flush(node->queue, node->endpoint, peer, deadline, NULL);
}

static void take(const struct node *node, uint64_t tag)
{
	recv_pattern(node, RDGRAM_ANY_PEER, STUCK_LEN, tag);
}

TEST_F(flush, covers_a_peer_an_endpoint_or_the_queue)
{
	struct node second;

	node_open_beside(&second, &self->near, NULL);
	post_stuck_send(&self->near, self->to_far, 1);
	post_stuck_send(&second, node_lookup(&second, &self->other.name), 2);

	CHECK_EQ(flush_by(&self->near, self->to_other, 0), 0);
	CHECK_EQ(flush_by(&self->near, self->to_far, 0), -ETIMEDOUT);
	CHECK_EQ(flush_by(&self->near, 0, 0), -ETIMEDOUT);
	take(&self->far, 1);
	CHECK_EQ(flush_by(&self->near, 0, patience()), 0);
	CHECK_EQ(rdgram_flush(second.queue, 0, 0, 0, NULL), -ETIMEDOUT);
	take(&self->other, 2);
	CHECK_EQ(rdgram_flush(second.queue, 0, 0, patience(), NULL), 0);
}

TEST_F(flush, does_not_wait_for_later_sends)
{
	struct blocked_call of_peer, of_endpoint;

	post_stuck_send(&self->near, self->to_far, 1);
	blocked_flush_start(&of_peer, &self->near, self->to_far);
	blocked_flush_start(&of_endpoint, &self->near, 0);
	CHECK_OK(rdgram_flush_async(self->near.queue, self->near.endpoint, 0, 100));
	post_stuck_send(&self->near, self->to_far, 2);
	post_stuck_send(&self->near, self->to_other, 3);

	take(&self->far, 1);
	CHECK_EQ(blocked_call_result(&of_peer), 0);
	CHECK_EQ(blocked_call_result(&of_endpoint), 0);
	expect_completion(&self->near, 1, 0);
	expect_completion(&self->near, 100, 0);
	expect_no_completion(&self->near);
}

TEST_F(flush, is_not_ended_by_a_later_send_that_overtakes)
{
	post_stuck_send(&self->near, self->to_far, 1);
	CHECK_OK(rdgram_flush_async(self->near.queue, 0, self->to_far, 100));
	post_stuck_send(&self->near, self->to_far, 2);
	take(&self->far, 2);
	expect_completion(&self->near, 2, 0);
	expect_no_completion(&self->near);
	take(&self->far, 1);
	expect_completion(&self->near, 1, 0);
	expect_completion(&self->near, 100, 0);
}

static void ignore(int signal)
{
}

static void interrupt_every(long us)
{
	struct sigaction action = { .sa_handler = ignore, .sa_flags = SA_RESTART };
	struct itimerval timer = { .it_interval.tv_usec = us, .it_value.tv_usec = us };

	CHECK_SYS(sigaction(SIGALRM, &action, NULL));
	CHECK_SYS(setitimer(ITIMER_REAL, &timer, NULL));
}

TEST_F(flush, keeps_its_mark_across_interruptions)
{
	for (int whole = 0; whole < 2; whole++) {
		uint64_t peer = whole ? 0 : self->to_far, mark = 0;
		const struct node *near = &self->near;

		post_stuck_send(near, self->to_far, 1);
		interrupt_every(20000);
		CHECK_EQ(rdgram_flush(near->queue, near->endpoint, peer, patience(), &mark),
			 -EINTR);
		post_stuck_send(near, self->to_far, 2);
		CHECK_EQ(rdgram_flush(near->queue, near->endpoint, peer, patience(), &mark),
			 -EINTR);
		interrupt_every(0);
		CHECK_EQ(rdgram_flush(near->queue, near->endpoint, peer, 0, &mark), -ETIMEDOUT);

		take(&self->far, 1);
		CHECK_EQ(rdgram_flush(near->queue, near->endpoint, peer, patience(), &mark), 0);
		CHECK_EQ(flush_by(near, peer, 0), -ETIMEDOUT);
		take(&self->far, 2);
		expect_completion(near, 1, 0);
		expect_completion(near, 2, 0);
	}
}

TEST_F(flush, goes_on_after_stop_and_continue)
{
	struct remote sender;
	struct node node;

	if (remote_fork(&sender, &node, NULL)) {
		post_stuck_send(&node, node_lookup(&node, &self->far.name), 1);
		CHECK_EQ(flush_by(&node, 0, patience()), 0);
		_exit(0);
	}
	WAIT_UNTIL(blocked_in(sender.pid, RDGRAM_IOC_FLUSH));
	child_stop(sender.pid);
	CHECK_SYS(kill(sender.pid, SIGCONT));
	WAIT_UNTIL(blocked_in(sender.pid, RDGRAM_IOC_FLUSH));
	take(&self->far, 1);
	child_join(sender.pid);
}

TEST_F(flush, reports_each_failure_once)
{
	struct rdgram_addr nobody = closed_address();
	struct blocked_call call;

	post_stuck_send(&self->near, self->to_far, 1);
	blocked_flush_start(&call, &self->near, self->to_far);
	node_close(&self->far);
	CHECK_EQ(blocked_call_result(&call), -EPIPE);
	CHECK_EQ(flush_by(&self->near, self->to_far, 0), 0);
	CHECK_EQ(flush_by(&self->near, 0, 0), 0);

	post_send(&self->near, node_lookup(&self->near, &nobody), NULL, 0, 2);
	CHECK_EQ(flush_by(&self->near, 0, patience()), -ECONNREFUSED);
	CHECK_EQ(flush_by(&self->near, 0, 0), 0);
}

TEST_F(flush, ignores_the_failure_of_a_later_send)
{
	struct rdgram_addr nobody = closed_address();
	struct blocked_call call;

	post_stuck_send(&self->near, self->to_far, 1);
	blocked_flush_start(&call, &self->near, 0);
	post_send(&self->near, node_lookup(&self->near, &nobody), NULL, 0, 2);
	expect_completion(&self->near, 2, -ECONNREFUSED);
	take(&self->far, 1);
	CHECK_EQ(blocked_call_result(&call), 0);
	CHECK_EQ(flush_by(&self->near, 0, 0), -ECONNREFUSED);
}

TEST_F(flush, shows_the_loss_of_a_buffered_send)
{
	const size_t len = 40 * KIB;
	struct rdgram_cqe cqe;

	/* The first takes up the reserve, so that the second has to wait. */
	send_pattern(&self->near, self->to_far, len, 0);
	CHECK_OK(rdgram_post_send(self->near.queue, self->to_far, buffer_alloc(len), len, 1,
				  RDGRAM_F_BUFFERED, 1));
	cqe = expect_completion(&self->near, 1, 0);
	CHECK_EQ(cqe.outcome, RDGRAM_OUTCOME_BUFFERED);
	CHECK_EQ(flush_by(&self->near, 0, 0), -ETIMEDOUT);

	node_close(&self->far);
	CHECK_EQ(expect_event(&self->near, RDGRAM_EVENT_PEER_ENDED, -EPIPE).count, 1);
	CHECK(peer_is_gone(&self->near, self->to_far));
	CHECK_EQ(flush_by(&self->near, 0, 0), -EPIPE);
	expect_no_completion(&self->near);
}

TEST_F(flush, shows_the_loss_of_a_quiet_send)
{
	CHECK_OK(rdgram_post_send(self->near.queue, self->to_far, buffer_alloc(STUCK_LEN),
				  STUCK_LEN, 1, RDGRAM_F_QUIET, 1));
	node_close(&self->far);
	CHECK_EQ(flush_by(&self->near, self->to_far, patience()), -EPIPE);
	expect_completion(&self->near, 1, -EPIPE);
	CHECK_EQ(expect_event(&self->near, RDGRAM_EVENT_PEER_ENDED, -EPIPE).count, 1);
}

TEST_F(flush, is_part_of_closing)
{
	uint64_t deadline = now() + 50 * MSEC;
	struct node node;

	node_open(&node, NULL);
	post_stuck_send(&node, node_lookup(&node, &self->far.name), 1);
	CHECK_EQ(rdgram_queue_close(node.queue, deadline), -ETIMEDOUT);
	CHECK_GE(now(), deadline);

	node_open(&node, NULL);
	post_send(&node, node_lookup(&node, &self->other.name), pattern_alloc(1000, 2), 1000, 2);
	CHECK_EQ(rdgram_queue_close(node.queue, patience()), 0);
	recv_pattern(&self->other, RDGRAM_ANY_PEER, 1000, 2);
}

/* Returns a peer that has refused a send with these flags. Nothing is reaped or read yet. */
static uint64_t refused_peer(const struct node *node, unsigned int flags)
{
	struct rdgram_addr nobody = closed_address();
	uint64_t peer = node_lookup(node, &nobody);

	CHECK_OK(rdgram_post_send(node->queue, peer, "lost", 4, 1, flags, 1));
	WAIT_UNTIL(peer_info(node, peer).status);
	return peer;
}

TEST_F(flush, leaves_out_a_failure_that_was_seen_once_its_peer_is_discarded)
{
	struct node *near = &self->near;
	uint64_t peer = refused_peer(near, 0);

	expect_completion(near, 1, -ECONNREFUSED);
	CHECK_OK(rdgram_discard(near->queue, 0, peer, NULL));
	CHECK_EQ(flush_by(near, 0, 0), 0);

	peer = refused_peer(near, 0);
	CHECK_OK(rdgram_discard(near->queue, 0, peer, NULL));
	expect_completion(near, 1, -ECONNREFUSED);
	CHECK_EQ(flush_by(near, 0, 0), 0);

	peer = refused_peer(near, RDGRAM_F_BUFFERED);
	CHECK_EQ(expect_event(near, RDGRAM_EVENT_PEER_ENDED, -ECONNREFUSED).count, 1);
	CHECK_EQ(rdgram_discard(near->queue, 0, peer, NULL), -ESTALE);
	send_pattern(near, self->to_other, 100, 2);
	CHECK_EQ(rdgram_queue_close(near->queue, patience()), 0);
}

TEST_F(flush, reports_a_loss_that_was_never_shown_after_a_discard_too)
{
	struct node *near = &self->near;
	uint64_t peer = refused_peer(near, RDGRAM_F_BUFFERED);

	expect_completion(near, 1, 0);
	CHECK_OK(rdgram_discard(near->queue, 0, peer, NULL));
	CHECK_EQ(flush_by(near, 0, 0), -ECONNREFUSED);

	CHECK_OK(rdgram_discard(near->queue, 0, refused_peer(near, 0), NULL));
	CHECK_EQ(rdgram_queue_close(near->queue, patience()), -ECONNREFUSED);
}

#define LIMIT	24

/* Fill the completion ring, the window and the limit of sends. */
static void fill(struct node *node, const struct rdgram_addr *addr, uint32_t timeout_ms)
{
	uint64_t peer;

	node_open(node, OPTS(.queue = { .sq_entries = 4, .cq_entries = 4, .send_limit = LIMIT },
			     .endpoint = { .window = 64 * KIB, .peer_timeout_ms = timeout_ms }));
	peer = node_lookup(node, addr);
	for (int i = 0; i < 8; i++)
		CHECK_OK(rdgram_post_peek(node->queue, 0, peer, 0, 0, 0, LIMIT + i));
	for (int i = 0; i < LIMIT; i++)
		post_stuck_send(node, peer, i);
	CHECK_EQ(rdgram_post_send(node->queue, peer, NULL, 0, 0, 0, 0), -EAGAIN);
}

TEST_F(flush, with_everything_full_succeeds_when_the_peer_drains)
{
	uint64_t deadline, mark = 0;
	const struct rdgram_cqe *cqes;
	struct blocked_call call;
	struct node node;

	fill(&node, &self->far.name, 0);
	deadline = now() + 50 * MSEC;
	CHECK_EQ(rdgram_flush(node.queue, node.endpoint, 0, deadline, &mark), -ETIMEDOUT);
	CHECK_PROMPT(deadline);

	CHECK_OK(rdgram_flush_async(node.queue, node.endpoint, 0, LIMIT + 8));
	blocked_flush_start(&call, &node, 0);
	for (int i = 0; i < LIMIT; i++)
		take(&self->far, i);
	CHECK_EQ(blocked_call_result(&call), 0);
	cqes = reap_each_once(&node, LIMIT + 9);
	for (int i = 0; i < LIMIT; i++)
		CHECK_EQ(cqes[i].status, 0);
	CHECK_EQ(cqes[LIMIT + 8].status, 0);
}

TEST_F(flush, with_everything_full_fails_when_the_peer_is_silent)
{
	struct rdgram_addr silent = silent_address();
	const struct rdgram_cqe *cqes;
	struct node node;

	fill(&node, &silent, TIMEOUT_MS);
	CHECK_EQ(flush_by(&node, 0, patience()), -EHOSTDOWN);
	cqes = reap_each_once(&node, LIMIT + 8);
	for (int i = 0; i < LIMIT; i++)
		CHECK_EQ(cqes[i].status, -EHOSTDOWN);
}

TEST_MAIN
