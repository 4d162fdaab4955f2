// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The fd is ready when there is work, and only then. */
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <time.h>

#include "support/harness.h"
#include "support/raw.h"

#define RACES	100000

FIXTURE(sleeper) {
	struct node node, other;
	uint64_t to_node;
	int epoll;
	/* The sleeper has the last completion, and is on its way back to sleep. */
	sem_t seen;
};

FIXTURE_VARIANT(sleeper) {
	uint32_t trigger;
};

FIXTURE_VARIANT_ADD(sleeper, level) { 0 };
FIXTURE_VARIANT_ADD(sleeper, edge) { EPOLLET };

FIXTURE_SETUP(sleeper)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLPRI | variant->trigger };

	node_open(&self->node, NULL);
	node_open(&self->other, NULL);
	self->to_node = node_connect(&self->other, &self->node, NULL);
	CHECK_SYS(sem_init(&self->seen, 0, 0));
	self->epoll = CHECK_SYS(epoll_create1(0));
	CHECK_SYS(epoll_ctl(self->epoll, EPOLL_CTL_ADD, rdgram_queue_fd(self->node.queue), &event));
}

FIXTURE_TEARDOWN(sleeper)
{
	node_close(&self->node);
	node_close(&self->other);
}

static struct rdgram_cqe sleep_for_completion(struct _test_data_sleeper *self)
{
	struct epoll_event event;
	struct rdgram_cqe cqe;

	while (!CHECK_OK(rdgram_reap(self->node.queue, &cqe, 1)))
		CHECK_EQ(epoll_wait(self->epoll, &event, 1, (patience() - now()) / MSEC), 1);
	return cqe;
}

/* Spinning keeps the race tight. On a busy machine it would also keep the sleeper from running. */
static void await_sleeper(struct _test_data_sleeper *self)
{
	uint64_t until = now() + MSEC / 10;

	while (now() < until)
		if (!sem_trywait(&self->seen))
			return;
	CHECK_SYS(sem_wait(&self->seen));
}

/* One completion at a time, so that no later one can make up for a lost wake-up. */
static void *post_one_by_one(void *arg)
{
	struct _test_data_sleeper *self = arg;
	uint64_t state = random_seed();
	static char in[2000], out[2000];

	for (unsigned long i = 0; i < repeats(RACES / 2); i++) {
		uint64_t choice = random_next(&state);

		for (int spin = choice >> 55; spin; spin--)
			load_acquire(&self->epoll);
		if (choice % 16) {
			CHECK_OK(submit(&self->node, SQE(.opcode = RDGRAM_OP_PEEK, .cookie = i)));
		} else {
			post_recv(&self->node, RDGRAM_ANY_PEER, in, sizeof(in), i);
			CHECK_OK(rdgram_post_send(self->other.queue, self->to_node, out,
						  choice & 16 ? sizeof(out) : 8, i, RDGRAM_F_QUIET,
						  0));
		}
		await_sleeper(self);
	}
	return NULL;
}

TEST_F_TIMEOUT(sleeper, never_sleeps_with_work_ready, 70)
{
	pthread_t thread;

	CHECK_EQ(pthread_create(&thread, NULL, post_one_by_one, self), 0);
	for (unsigned long i = 0; i < repeats(RACES / 2); i++) {
		CHECK_EQ(sleep_for_completion(self).cookie, i);
		CHECK_SYS(sem_post(&self->seen));
	}
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

static uint64_t cpu_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * SEC + time.tv_nsec;
}

TEST_F(sleeper, sleeps_once_everything_is_drained)
{
	char *buf = buffer_alloc(MIB);
	struct epoll_event event;
	uint64_t start;

	for (int i = 0; i < 3; i++)
		post_recv(&self->node, RDGRAM_ANY_PEER, buf, MIB, i);
	for (int i = 0; i < 2; i++) {
		send_pattern(&self->other, self->to_node, i ? MIB : 8, i);
		CHECK_EQ(sleep_for_completion(self).cookie, i);
	}
	/* A message that nothing matches is no work either. */
	send_pattern(&self->other, self->to_node, 8, 99);

	start = cpu_time();
	CHECK_EQ(epoll_wait(self->epoll, &event, 1, 1000), 0);
	CHECK_LT(cpu_time() - start, 100 * MSEC * slowdown());
}

static int ready(const struct node *node)
{
	struct pollfd fd = { rdgram_queue_fd(node->queue), POLLIN | POLLPRI | POLLOUT, 0 };

	CHECK_SYS(poll(&fd, 1, 0));
	return fd.revents;
}

TEST_F(sleeper, wakes_when_there_is_room_again)
{
	struct epoll_event event = { .events = EPOLLOUT | variant->trigger };
	int epoll = CHECK_SYS(epoll_create1(0));
	struct node node;

	node_open(&node, OPTS(.queue.recv_limit = 1));
	CHECK_SYS(epoll_ctl(epoll, EPOLL_CTL_ADD, rdgram_queue_fd(node.queue), &event));
	for (int i = 0; i < 3; i++) {
		CHECK_EQ(epoll_wait(epoll, &event, 1, 0), 1);
		CHECK_EQ(ready(&node), POLLOUT);
		CHECK_OK(submit(&node, SQE(.opcode = RDGRAM_OP_PEEK)));
		CHECK_EQ(submit(&node, SQE(.opcode = RDGRAM_OP_PEEK)), -EAGAIN);
		CHECK_EQ(ready(&node), POLLIN);
		CHECK_EQ(epoll_wait(epoll, &event, 1, 0), 0);
		expect_completion(&node, 0, -ENOMSG);
	}
}

TEST(a_wake_sticks_until_a_wait_takes_it)
{
	struct node node;

	node_open(&node, NULL);
	CHECK_OK(rdgram_wake(node.queue));
	CHECK_OK(rdgram_wake(node.queue));
	CHECK_EQ(ready(&node), POLLIN | POLLOUT);
	CHECK_EQ(rdgram_wait(node.queue, RDGRAM_READY_EVENT, RDGRAM_FOREVER), RDGRAM_READY_WOKEN);
	CHECK_EQ(ready(&node), POLLOUT);
	CHECK_EQ(rdgram_wait(node.queue, RDGRAM_READY_EVENT, 0), -ETIMEDOUT);
}

static void *wait_for_completion(void *node)
{
	expect_completion(node, 1, -ENOMSG);
	return NULL;
}

TEST(a_waiting_thread_shuts_out_no_submitter)
{
	struct node node;
	pthread_t thread;

	node_open(&node, NULL);
	CHECK_EQ(pthread_create(&thread, NULL, wait_for_completion, &node), 0);
	sleep_ms(50);
	CHECK_OK(submit(&node, SQE(.opcode = RDGRAM_OP_PEEK, .cookie = 1)));
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

TEST_MAIN
