// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * What a failed allocation does to the calls that block. The stock kernels have
 * no fault injection, so two of libc's functions are replaced by ones that can fail.
 */
#include <signal.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "support/harness.h"

/* More than a peer's reserve, so that past the budget its send has to wait. */
#define LARGE		(256 * KIB)
/* More completions than the library has room to set aside at first. */
#define MANY		200
#define TAG		1
#define PATIENCE_S	10

static int submits_to_spare, submits_to_fail;
static bool heap_is_full;

int ioctl(int fd, unsigned long request, ...)
{
	va_list args;
	void *arg;

	va_start(args, request);
	arg = va_arg(args, void *);
	va_end(args);
	if (request == RDGRAM_IOC_SUBMIT && submits_to_fail && submits_to_spare-- <= 0) {
		submits_to_fail--;
		errno = ENOMEM;
		return -1;
	}
	return syscall(SYS_ioctl, fd, request, arg);
}

void *reallocarray(void *old, size_t count, size_t size)
{
	return heap_is_full ? NULL : realloc(old, count * size);
}

FIXTURE(pair) {
	struct node a, b;
	uint64_t to_b, to_a;
	char *buf;
};

FIXTURE_SETUP(pair)
{
	node_open(&self->a, NULL);
	node_open(&self->b, OPTS(.endpoint.budget = 4 * KIB));
	self->to_b = node_connect(&self->a, &self->b, &self->to_a);
	self->buf = pattern_alloc(LARGE, TAG);
	/* A call that hangs fails its case. */
	signal(SIGALRM, SIG_DFL);
	alarm(PATIENCE_S * slowdown());
}

FIXTURE_TEARDOWN(pair)
{
	node_close(&self->a);
	node_close(&self->b);
}

/* A helper submits its operation first, and then the cancel. */
static void fail_cancels(int count)
{
	submits_to_spare = 1;
	submits_to_fail = count;
}

static void queue_many_completions(const struct node *node)
{
	for (int cookie = 0; cookie < MANY; cookie++)
		CHECK_OK(rdgram_post_peek(node->queue, node->endpoint, 0, 999, 0, 0, cookie));
}

static void expect_many_completions(const struct node *node)
{
	for (int cookie = 0; cookie < MANY; cookie++)
		expect_completion(node, cookie, -ENOMSG);
	expect_no_completion(node);
}

static void expect_the_next_message_to_be_left(struct _test_data_pair *self)
{
	send_pattern(&self->a, self->to_b, 8, TAG);
	recv_pattern(&self->b, RDGRAM_ANY_PEER, 8, TAG);
	expect_no_completion(&self->b);
}

TEST_F(pair, a_receive_repeats_a_cancel_that_fails)
{
	fail_cancels(3);
	CHECK_EQ(rdgram_recv(self->b.queue, 0, self->to_a, self->buf, 8, TAG, 0, NULL, 0),
		 -ETIMEDOUT);
	CHECK_EQ(submits_to_fail, 0);
	expect_the_next_message_to_be_left(self);
}

TEST_F(pair, a_timed_receive_needs_no_cancel)
{
	fail_cancels(1000000);
	CHECK_EQ(rdgram_recv_until(self->b.queue, 0, self->to_a, self->buf, 8, TAG, 0, 0, NULL, 0),
		 -ETIMEDOUT);
	CHECK_LT(submits_to_fail, 1000000);
	submits_to_fail = 0;
	expect_the_next_message_to_be_left(self);
}

TEST_F(pair, a_receive_keeps_its_deadline_with_no_room_for_other_completions)
{
	queue_many_completions(&self->b);
	heap_is_full = true;
	CHECK_EQ(rdgram_recv(self->b.queue, 0, self->to_a, self->buf, 8, TAG, 0, NULL, in_ms(20)),
		 -ETIMEDOUT);
	expect_many_completions(&self->b);
	expect_the_next_message_to_be_left(self);
}

/* ENOMEM would tell the caller that nothing was sent, and that the buffer is free. */
TEST_F(pair, a_send_that_is_under_way_never_fails_for_memory)
{
	struct rdgram_queue *queue = self->a.queue;

	queue_many_completions(&self->a);
	heap_is_full = true;
	CHECK_EQ(rdgram_send(queue, self->to_b, self->buf, LARGE, TAG, in_ms(20)), -ETIMEDOUT);
	CHECK_EQ(rdgram_send(queue, self->to_b, "", 0, TAG + 1, patience()), -ENOMEM);
	CHECK_EQ(peer_info(&self->a, self->to_b).sends, 1);

	recv_pattern(&self->b, self->to_a, LARGE, TAG);
	expect_many_completions(&self->a);
	CHECK_OK(rdgram_send(queue, self->to_b, self->buf, LARGE, TAG, patience()));
	CHECK_EQ(peer_info(&self->b, self->to_a).messages, 0);
}

TEST_MAIN
