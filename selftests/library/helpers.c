// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The blocking helpers, and the completions that they set aside. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>

#include "support/harness.h"

/* More than a peer's reserve, so that past the budget its send has to wait. */
#define LARGE	(256 * KIB)

FIXTURE(pair) {
	struct node a, b;
	uint64_t to_b, to_a;
};

#define LIMIT	32

FIXTURE_SETUP(pair)
{
	const struct node_opts small = {
		.queue = { .cq_entries = 4, .send_limit = LIMIT, .recv_limit = LIMIT },
	};

	node_open(&self->a, &small);
	node_open(&self->b, OPTS(.endpoint.budget = 4 * KIB));
	self->to_b = node_connect(&self->a, &self->b, &self->to_a);
}

FIXTURE_TEARDOWN(pair)
{
	node_close(&self->a);
	node_close(&self->b);
}

static bool readable(const struct node *node)
{
	struct pollfd pollfd = { .fd = rdgram_queue_fd(node->queue), .events = POLLIN };

	return CHECK_SYS(poll(&pollfd, 1, 0));
}

/* A peek that finds nothing completes at once. */
static void queue_completions(const struct node *node, uint64_t first, uint64_t count)
{
	for (uint64_t cookie = first; cookie < first + count; cookie++)
		CHECK_OK(rdgram_post_peek(node->queue, node->endpoint, 0, 999, 0, 0, cookie));
}

static int recv_byte(const struct node *node, struct rdgram_cqe *cqe, uint64_t deadline)
{
	char byte;

	return rdgram_recv(node->queue, node->endpoint, RDGRAM_ANY_PEER, &byte, 1, 7, 0, cqe,
			   deadline);
}

TEST_F(pair, a_receive_reports_the_message)
{
	struct rdgram_cqe cqe;

	send_pattern(&self->a, self->to_b, 5, 7);
	CHECK_EQ(recv_byte(&self->b, &cqe, patience()), -EMSGSIZE);
	CHECK_EQ(cqe.status, -EMSGSIZE);
	CHECK_EQ(cqe.len, 5);
	CHECK_EQ(cqe.tag, 7);
	CHECK_EQ(cqe.peer, self->to_a);
	CHECK_EQ(cqe.cookie, 0);
	expect_no_completion(&self->a);
	expect_no_completion(&self->b);
}

TEST_F(pair, other_completions_are_kept_in_order_and_counted)
{
	uint64_t base = rdgram_reaped(self->a.queue);

	queue_completions(&self->a, 0, 20);
	send_pattern(&self->a, self->to_b, 1, 7);
	queue_completions(&self->a, 20, 5);

	for (uint64_t cookie = 0; cookie < 25; cookie++) {
		/* The helper's own completion counts, in its place. */
		CHECK_EQ(rdgram_reaped(self->a.queue), base + cookie + (cookie >= 20));
		CHECK_EQ(rdgram_wait(self->a.queue, RDGRAM_READY_COMPLETION, patience()),
			 RDGRAM_READY_COMPLETION);
		expect_completion(&self->a, cookie, -ENOMSG);
	}
	CHECK_EQ(rdgram_wait(self->a.queue, RDGRAM_READY_COMPLETION, 0), -ETIMEDOUT);
}

TEST_F(pair, poll_shows_kept_completions_until_they_are_reaped)
{
	queue_completions(&self->a, 0, 2);
	CHECK_EQ(recv_byte(&self->a, NULL, 0), -ETIMEDOUT);
	CHECK(readable(&self->a));

	/* A wait for something else neither sees the library's wake nor uses it up. */
	CHECK_EQ(rdgram_wait(self->a.queue, RDGRAM_READY_EVENT, in_ms(10)), -ETIMEDOUT);
	CHECK(readable(&self->a));

	expect_completion(&self->a, 0, -ENOMSG);
	CHECK(readable(&self->a));
	expect_completion(&self->a, 1, -ENOMSG);
	CHECK(!readable(&self->a));
}

TEST_F(pair, reaping_kept_completions_leaves_the_callers_wake)
{
	struct rdgram_cqe cqe;

	queue_completions(&self->a, 0, 1);
	send_pattern(&self->a, self->to_b, 1, 7);
	CHECK_OK(rdgram_wake(self->a.queue));
	CHECK_EQ(rdgram_reap(self->a.queue, &cqe, 1), 1);

	CHECK_EQ(rdgram_wait(self->a.queue, RDGRAM_READY_COMPLETION, 0), RDGRAM_READY_WOKEN);
	CHECK_EQ(rdgram_wait(self->a.queue, RDGRAM_READY_COMPLETION, 0), -ETIMEDOUT);
}

TEST_F(pair, kept_completions_are_bounded)
{
	for (int round = 0; round < 4; round++) {
		queue_completions(&self->a, round * LIMIT / 2, LIMIT / 2);
		send_pattern(&self->a, self->to_b, 1, 7);
	}
	CHECK_EQ(rdgram_send(self->a.queue, self->to_b, "", 0, 7, patience()), -ENOBUFS);
	CHECK_EQ(recv_byte(&self->a, NULL, patience()), -ENOBUFS);

	for (int cookie = 0; cookie < 2 * LIMIT; cookie++)
		expect_completion(&self->a, cookie, -ENOMSG);
	send_pattern(&self->a, self->to_b, 1, 7);
}

TEST_F(pair, a_helper_makes_room_at_the_limit)
{
	for (int i = 0; i < LIMIT; i++)
		post_send(&self->a, self->to_b, "", 0, i);
	CHECK_EQ(rdgram_post_send(self->a.queue, self->to_b, "", 0, 0, 0, 0), -EAGAIN);

	send_pattern(&self->a, self->to_b, 1, LIMIT);
	for (int i = 0; i < LIMIT; i++)
		expect_completion(&self->a, i, 0);
}

TEST_F(pair, a_receive_that_times_out_takes_no_later_message)
{
	struct rdgram_cqe cqe;

	CHECK_EQ(recv_byte(&self->b, &cqe, in_ms(10)), -ETIMEDOUT);
	CHECK_EQ(cqe.status, -ETIMEDOUT);
	send_pattern(&self->a, self->to_b, 1, 7);
	recv_pattern(&self->b, RDGRAM_ANY_PEER, 1, 7);
	expect_no_completion(&self->b);
}

static void ignore(int signal)
{
}

TEST_F(pair, a_handler_or_a_wake_interrupts_a_receive)
{
	const struct sigaction action = { .sa_handler = ignore, .sa_flags = SA_RESTART };
	const struct timeval often = { .tv_usec = 20000 };

	CHECK_OK(rdgram_wake(self->b.queue));
	CHECK_EQ(recv_byte(&self->b, NULL, patience()), -EINTR);
	CHECK_EQ(recv_byte(&self->b, NULL, 0), -ETIMEDOUT);

	CHECK_SYS(sigaction(SIGALRM, &action, NULL));
	CHECK_SYS(setitimer(ITIMER_REAL, &(struct itimerval){ often, often }, NULL));
	CHECK_EQ(recv_byte(&self->b, NULL, patience()), -EINTR);
	CHECK_SYS(setitimer(ITIMER_REAL, &(struct itimerval){}, NULL));
}

TEST_F(pair, a_repeated_send_goes_on_waiting_and_is_sent_once)
{
	void *first = pattern_alloc(LARGE, 1), *second = pattern_alloc(LARGE, 2);
	struct rdgram_queue *queue = self->a.queue;

	CHECK_EQ(rdgram_send(queue, self->to_b, first, LARGE, 1, in_ms(10)), -ETIMEDOUT);
	CHECK_EQ(rdgram_send(queue, self->to_b, second, LARGE, 2, in_ms(10)), -ETIMEDOUT);
	CHECK_EQ(rdgram_send(queue, self->to_b, first, LARGE, 1, in_ms(10)), -ETIMEDOUT);

	recv_pattern(&self->b, self->to_a, LARGE, 1);
	recv_pattern(&self->b, self->to_a, LARGE, 2);
	CHECK_OK(rdgram_flush(queue, 0, self->to_b, patience(), NULL));
	/* Their results are for the repeated calls, not for rdgram_reap(). */
	expect_no_completion(&self->a);
	CHECK_OK(rdgram_send(queue, self->to_b, second, LARGE, 2, 0));
	CHECK_OK(rdgram_send(queue, self->to_b, first, LARGE, 1, 0));

	send_pattern(&self->a, self->to_b, 1, 3);
	CHECK_EQ(peer_info(&self->b, self->to_a).messages, 1);
}

TEST_F(pair, sends_abandoned_by_discard_do_not_pile_up)
{
	void *buf = buffer_alloc(LARGE);
	uint64_t position = 0;

	for (int i = 0; i < 3 * LIMIT; i++) {
		uint64_t peer = node_lookup(&self->a, &self->b.name);

		CHECK_EQ(rdgram_send(self->a.queue, peer, buf, LARGE, 1, 0), -ETIMEDOUT);
		CHECK_OK(rdgram_discard(self->a.queue, 0, peer, &position));
	}
	expect_no_completion(&self->a);
	CHECK_EQ(rdgram_reaped(self->a.queue), position);
}

static void *shut_down_soon(void *queue)
{
	sleep_ms(50);
	CHECK_OK(rdgram_queue_shutdown(queue));
	return NULL;
}

TEST_F(pair, a_shutdown_ends_a_blocked_helper)
{
	pthread_t thread;
	int err;

	CHECK_EQ(pthread_create(&thread, NULL, shut_down_soon, self->a.queue), 0);
	err = recv_byte(&self->a, NULL, patience());
	CHECK(err == -ESHUTDOWN || err == -ECANCELED);
	pthread_join(thread, NULL);
	CHECK_EQ(recv_byte(&self->a, NULL, patience()), -ESHUTDOWN);
}

TEST_F(pair, a_submit_spans_ringfuls_and_stops_at_a_refusal)
{
	struct rdgram_sqe sqes[11];
	struct node node;

	node_open(&node, OPTS(.queue.sq_entries = 2));
	for (size_t i = 0; i < ARRAY_SIZE(sqes); i++)
		sqes[i] = *SQE(.opcode = RDGRAM_OP_PEEK, .endpoint = node.endpoint, .cookie = i);
	sqes[7].reserved = 1;

	CHECK_EQ(rdgram_submit(node.queue, sqes, 0), 0);
	CHECK_EQ(rdgram_submit(node.queue, sqes, 11), 7);
	CHECK_EQ(rdgram_submit(node.queue, sqes + 7, 4), -EINVAL);
	CHECK_EQ(rdgram_submit(node.queue, sqes + 8, 3), 3);
	for (size_t i = 0; i < ARRAY_SIZE(sqes); i++)
		if (i != 7)
			expect_completion(&node, i, -ENOMSG);
	expect_no_completion(&node);
	node_close(&node);
}

TEST_F(pair, a_forked_child_can_only_close)
{
	struct rdgram_event event = { .size = sizeof(event) };
	struct rdgram_queue *queue = self->a.queue;
	pid_t child = child_fork();
	struct rdgram_cqe cqe;

	if (!child) {
		CHECK_EQ(rdgram_post_send(queue, self->to_b, "", 0, 0, 0, 0), -EPERM);
		CHECK_EQ(rdgram_submit(queue, SQE(.opcode = RDGRAM_OP_CANCEL), 1), -EPERM);
		CHECK_EQ(rdgram_reap(queue, &cqe, 1), -EPERM);
		CHECK_EQ(rdgram_wait(queue, RDGRAM_READY_COMPLETION, 0), -EPERM);
		CHECK_EQ(rdgram_get_event(queue, &event), -EPERM);
		CHECK_EQ(rdgram_send(queue, self->to_b, "", 0, 0, 0), -EPERM);
		CHECK_EQ(recv_byte(&self->a, NULL, 0), -EPERM);
		CHECK_EQ(rdgram_queue_close(queue, RDGRAM_FOREVER), 0);
		_exit(0);
	}
	child_join(child);
	send_pattern(&self->a, self->to_b, 1, 7);
}

TEST_MAIN
