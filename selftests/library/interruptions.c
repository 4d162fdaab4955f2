// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What a signal, a wake, a deadline or a reused buffer does to the calls that block. */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "support/harness.h"

/* More than a peer's reserve, so that past the budget its send has to wait. */
#define LARGE	(256 * KIB)
#define LIMIT	8
#define TAG	1
#define COOKIE	77

static volatile sig_atomic_t ticks;

static void tick(int signal)
{
	ticks++;
}

static void interrupt_every(long us)
{
	const struct timeval often = { .tv_usec = us };

	CHECK_SYS(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = tick }, NULL));
	CHECK_SYS(setitimer(ITIMER_REAL, &(struct itimerval){ often, often }, NULL));
}

FIXTURE(pair) {
	struct node a, b;
	uint64_t to_b, to_a;
	char *buf;
};

FIXTURE_SETUP(pair)
{
	node_open(&self->a, OPTS(.queue.send_limit = LIMIT));
	node_open(&self->b, OPTS(.endpoint.budget = 4 * KIB));
	self->to_b = node_connect(&self->a, &self->b, &self->to_a);
	self->buf = pattern_alloc(LARGE, TAG);
}

FIXTURE_TEARDOWN(pair)
{
	interrupt_every(0);
	node_close(&self->a);
	node_close(&self->b);
}

/* It blocks the signal, so every tick lands in the close. */
static void *receive_after_ticks(void *node)
{
	WAIT_UNTIL(ticks >= 10);
	recv_pattern(node, RDGRAM_ANY_PEER, LARGE, TAG);
	return NULL;
}

static pthread_t send_to_a_late_receiver(struct _test_data_pair *self)
{
	pthread_t thread;
	sigset_t alarm;

	post_send(&self->a, self->to_b, self->buf, LARGE, TAG);
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	CHECK_EQ(pthread_sigmask(SIG_BLOCK, &alarm, NULL), 0);
	CHECK_EQ(pthread_create(&thread, NULL, receive_after_ticks, &self->b), 0);
	CHECK_EQ(pthread_sigmask(SIG_UNBLOCK, &alarm, NULL), 0);
	interrupt_every(20000);
	return thread;
}

TEST_F(pair, closing_a_queue_flushes_through_signals)
{
	pthread_t receiver = send_to_a_late_receiver(self);

	CHECK_EQ(rdgram_queue_close(self->a.queue, patience()), 0);
	self->a.queue = NULL;
	pthread_join(receiver, NULL);
}

TEST_F(pair, closing_an_endpoint_flushes_through_signals)
{
	pthread_t receiver = send_to_a_late_receiver(self);

	CHECK_EQ(rdgram_endpoint_close(self->a.queue, self->a.endpoint, patience()), 0);
	pthread_join(receiver, NULL);
}

TEST_F(pair, a_close_keeps_its_deadline_through_signals)
{
	uint64_t deadline = in_ms(200);

	post_send(&self->a, self->to_b, self->buf, LARGE, TAG);
	interrupt_every(20000);
	CHECK_EQ(rdgram_endpoint_close(self->a.queue, self->a.endpoint, deadline), -ETIMEDOUT);
	CHECK_GE(now(), deadline);
}

/* The first message times out, and is then received. */
static void send_late(struct _test_data_pair *self)
{
	pattern_fill(self->buf, LARGE, TAG);
	CHECK_EQ(rdgram_send(self->a.queue, self->to_b, self->buf, LARGE, TAG, 0), -ETIMEDOUT);
	recv_pattern(&self->b, self->to_a, LARGE, TAG);
}

static void send_again_with_one_byte_changed(struct _test_data_pair *self, size_t at)
{
	char *got = buffer_alloc(LARGE);

	self->buf[at]++;
	post_recv(&self->b, self->to_a, got, LARGE, TAG);
	CHECK_OK(rdgram_send(self->a.queue, self->to_b, self->buf, LARGE, TAG, patience()));
	expect_completion(&self->b, TAG, 0);
	CHECK_EQ(memcmp(got, self->buf, LARGE), 0);
}

TEST_F(pair, a_buffer_is_reused_after_any_flush)
{
	const struct node *a = &self->a;

	send_late(self);
	CHECK_OK(rdgram_flush(a->queue, 0, self->to_b, patience(), NULL));
	send_again_with_one_byte_changed(self, 0);

	send_late(self);
	CHECK_OK(rdgram_flush(a->queue, a->endpoint, 0, patience(), NULL));
	send_again_with_one_byte_changed(self, LARGE / 2 + 7);

	send_late(self);
	CHECK_OK(rdgram_flush(a->queue, 0, 0, patience(), NULL));
	send_again_with_one_byte_changed(self, LARGE - 1);

	send_late(self);
	CHECK_OK(rdgram_flush_async(a->queue, 0, self->to_b, COOKIE));
	expect_completion(a, COOKIE, 0);
	send_again_with_one_byte_changed(self, 1);
	expect_no_completion(a);
}

TEST_F(pair, flushed_sends_that_are_never_repeated_do_not_pile_up)
{
	for (int i = 0; i < 3 * LIMIT; i++) {
		self->buf = buffer_alloc(LARGE);
		send_late(self);
		CHECK_OK(rdgram_flush(self->a.queue, 0, self->to_b, patience(), NULL));
	}
	expect_no_completion(&self->a);
}

TEST_F(pair, an_interrupted_send_with_a_bad_pointer_is_no_crash)
{
	char *got = buffer_alloc(LARGE);

	CHECK_EQ(rdgram_send(self->a.queue, self->to_b, self->buf, LARGE, TAG, 0), -ETIMEDOUT);
	CHECK_SYS(mprotect(self->buf, LARGE, PROT_NONE));
	post_recv(&self->b, self->to_a, got, LARGE, TAG);
	CHECK_EQ(rdgram_flush(self->a.queue, 0, self->to_b, patience(), NULL), -EFAULT);
	expect_completion(&self->b, TAG, -ECONNABORTED);

	/* That failure is not the next message's. */
	CHECK_SYS(mprotect(self->buf, LARGE, PROT_READ | PROT_WRITE));
	send_again_with_one_byte_changed(self, 0);
}

TEST_F(pair, a_wake_leaves_errno_alone)
{
	CHECK_OK(rdgram_queue_shutdown(self->a.queue));
	errno = EDOM;
	CHECK_EQ(rdgram_wake(self->a.queue), -ESHUTDOWN);
	CHECK_EQ(errno, EDOM);
}

static int recv_until(const struct node *node, void *buf, size_t len, struct rdgram_cqe *cqe,
		      uint64_t deadline)
{
	return rdgram_recv_until(node->queue, node->endpoint, RDGRAM_ANY_PEER, buf, len, 0, ~0ULL,
				 COOKIE, cqe, deadline);
}

TEST_F(pair, a_timed_receive_takes_messages_in_order)
{
	char *got = buffer_alloc(LARGE);
	struct rdgram_cqe cqe;

	send_pattern(&self->a, self->to_b, 5, 9);
	post_send(&self->a, self->to_b, self->buf, LARGE, TAG);
	send_pattern(&self->a, self->to_b, 5, 8);

	CHECK_EQ(recv_until(&self->b, got, 2, &cqe, patience()), -EMSGSIZE);
	CHECK(cqe.status == -EMSGSIZE && cqe.len == 5 && cqe.tag == 9 && cqe.peer == self->to_a);
	CHECK_EQ(recv_until(&self->b, got, LARGE, &cqe, patience()), 0);
	CHECK(cqe.opcode == RDGRAM_OP_RECV && cqe.len == LARGE && cqe.cookie == COOKIE);
	CHECK(pattern_matches(got, LARGE, TAG));
	CHECK_EQ(recv_until(&self->b, got, LARGE, NULL, patience()), 0);
	CHECK(pattern_matches(got, 5, 8));
	expect_no_completion(&self->b);
}

TEST_F(pair, a_timed_receive_that_ends_early_takes_no_later_message)
{
	struct rdgram_cqe cqe;

	CHECK_EQ(recv_until(&self->b, self->buf, 1, &cqe, in_ms(10)), -ETIMEDOUT);
	CHECK(cqe.status == -ETIMEDOUT && !cqe.peer);
	CHECK_OK(rdgram_wake(self->b.queue));
	CHECK_EQ(recv_until(&self->b, self->buf, 1, &cqe, patience()), -EINTR);
	interrupt_every(20000);
	CHECK_EQ(recv_until(&self->b, self->buf, 1, &cqe, patience()), -EINTR);
	interrupt_every(0);
	CHECK_EQ(rdgram_wait(self->b.queue, RDGRAM_READY_COMPLETION, 0), -ETIMEDOUT);

	send_pattern(&self->a, self->to_b, 1, TAG);
	recv_pattern(&self->b, RDGRAM_ANY_PEER, 1, TAG);
	expect_no_completion(&self->b);
}

TEST_F(pair, a_timed_receive_fails_with_its_peer)
{
	node_close(&self->a);
	CHECK_EQ(rdgram_recv_until(self->b.queue, 0, self->to_a, self->buf, 1, TAG, 0, COOKIE, NULL,
				   patience()), -EPIPE);
}

/* The receiver has the envelope of a message, and the link is cut before its body. */
FIXTURE(cut) {
	struct node a, b;
	uint64_t to_b, to_a;
	char *got;
};

FIXTURE_SETUP(cut)
{
	net_up(false);
	node_open(&self->a, OPTS(.ns = "a", .endpoint.peer_timeout_ms = 600000));
	node_open(&self->b, OPTS(.ns = "b",
				 .endpoint = { .budget = 4 * KIB, .peer_timeout_ms = 600000 }));
	self->to_b = node_connect(&self->a, &self->b, &self->to_a);
	self->got = buffer_alloc(LARGE);
	post_send(&self->a, self->to_b, pattern_alloc(LARGE, TAG), LARGE, TAG);
	WAIT_UNTIL(node_info(&self->b).messages);
	net_cut();
}

FIXTURE_TEARDOWN(cut)
{
	node_close(&self->a);
	node_close(&self->b);
}

static void expect_in_progress(struct _test_data_cut *self, uint64_t deadline, int why)
{
	struct rdgram_cqe cqe;

	CHECK_EQ(recv_until(&self->b, self->got, LARGE, &cqe, deadline), -EINPROGRESS);
	CHECK_EQ(cqe.status, why);
	CHECK(cqe.peer == self->to_a && cqe.len == LARGE && cqe.tag == TAG);
}

TEST_F(cut, a_timed_receive_keeps_its_deadline_and_the_message_arrives_later)
{
	expect_in_progress(self, in_ms(50), -ETIMEDOUT);
	net_heal();
	CHECK_EQ(expect_completion(&self->b, COOKIE, 0).len, LARGE);
	CHECK(pattern_matches(self->got, LARGE, TAG));
	expect_no_completion(&self->b);
}

TEST_F(cut, a_timed_receive_hears_a_wake_and_a_discard_ends_it)
{
	CHECK_OK(rdgram_wake(self->b.queue));
	expect_in_progress(self, patience(), -EINTR);
	CHECK_OK(rdgram_discard(self->b.queue, 0, self->to_a, NULL));
	expect_completion(&self->b, COOKIE, -ECANCELED);
}

TEST_F(cut, a_timed_receive_hears_a_signal)
{
	interrupt_every(20000);
	expect_in_progress(self, patience(), -EINTR);
	interrupt_every(0);
}

static void *heal(void *unused)
{
	net_heal();
	return NULL;
}

TEST_F(cut, a_plain_receive_sees_a_matched_message_to_its_end)
{
	pthread_t thread;

	CHECK_EQ(pthread_create(&thread, NULL, heal, NULL), 0);
	CHECK_EQ(rdgram_recv(self->b.queue, 0, self->to_a, self->got, LARGE, TAG, 0, NULL, 0), 0);
	CHECK(pattern_matches(self->got, LARGE, TAG));
	pthread_join(thread, NULL);
}

TEST_MAIN
