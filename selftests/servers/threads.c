// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The queue options for event loops and for threads. */
#include <poll.h>
#include <sys/epoll.h>

#include "common.h"

#define THREADS		6
#define CALLS		300
#define POSTS		2000
#define MANY_THREADS	.queue.flags = RDGRAM_QUEUE_THREADS

static bool readable(const struct node *node, int timeout_ms)
{
	struct pollfd fd = { .fd = rdgram_queue_fd(node->queue), .events = POLLIN };

	return CHECK_SYS(poll(&fd, 1, timeout_ms));
}

TEST(an_event_is_readable_only_where_that_is_asked_for)
{
	for (uint32_t flags = 0; flags <= RDGRAM_QUEUE_READABLE_EVENTS;
	     flags += RDGRAM_QUEUE_READABLE_EVENTS) {
		struct epoll_event watch = { .events = EPOLLIN | EPOLLET };
		int epoll = CHECK_SYS(epoll_create1(0));
		struct node server, client;

		node_open(&server, OPTS(.queue.flags = flags));
		node_open(&client, NULL);
		node_connect(&client, &server, NULL);
		CHECK_SYS(epoll_ctl(epoll, EPOLL_CTL_ADD, rdgram_queue_fd(server.queue), &watch));
		CHECK_EQ(epoll_wait(epoll, &watch, 1, 0), 0);
		node_close(&client);
		CHECK_OK(rdgram_wait(server.queue, RDGRAM_READY_EVENT, patience()));
		CHECK_EQ(epoll_wait(epoll, &watch, 1, 0), !!flags);
		CHECK_EQ(readable(&server, 0), !!flags);
		expect_event(&server, RDGRAM_EVENT_PEER_ENDED, -EPIPE);
		CHECK(!readable(&server, 0));
	}
}

static struct couple couple;
static unsigned int reaped[POSTS], nr_reaped;

static void *serve(void *arg)
{
	echo(&couple.server, NULL);
	return NULL;
}

static void *call(void *arg)
{
	for (uint64_t i = 0; i < repeats(CALLS); i++) {
		uint64_t tag = (uintptr_t)arg << 32 | i;
		size_t len = i * 37 % 5000;
		char reply[5000];

		send_pattern(&couple.client, couple.to, len, tag);
		if (i % 2) {
			recv_pattern(&couple.client, couple.to, len, tag);
			continue;
		}
		CHECK_OK(rdgram_recv_or_drop(couple.client.queue, couple.to, reply, sizeof(reply),
					     tag, NULL, patience()));
		CHECK(pattern_matches(reply, len, tag));
	}
	return NULL;
}

static void *post(void *arg)
{
	for (uint64_t cookie = (uintptr_t)arg; cookie < POSTS; cookie += 2)
		CHECK_OK(rdgram_post_peek(couple.client.queue, 0, couple.to, 1, 0, 0, cookie));
	return NULL;
}

/* One waits in poll, and the other in the library. */
static void *reap(void *arg)
{
	struct rdgram_cqe cqe;

	while (__atomic_load_n(&nr_reaped, __ATOMIC_RELAXED) < POSTS) {
		if (CHECK_OK(rdgram_reap(couple.client.queue, &cqe, 1))) {
			CHECK_LT(cqe.cookie, POSTS);
			CHECK_EQ(__atomic_fetch_add(&reaped[cqe.cookie], 1, __ATOMIC_RELAXED), 0);
			__atomic_fetch_add(&nr_reaped, 1, __ATOMIC_RELAXED);
		} else if (arg) {
			readable(&couple.client, 100);
		} else {
			rdgram_wait(couple.client.queue, RDGRAM_READY_COMPLETION, in_ms(100));
		}
	}
	return NULL;
}

static void couple_up(void)
{
	node_open(&couple.client, OPTS(MANY_THREADS));
	node_open(&couple.server, NULL);
	couple.to = node_connect(&couple.client, &couple.server, &couple.from);
}

static pthread_t start(void *(*run)(void *), uintptr_t arg)
{
	pthread_t thread;

	CHECK_EQ(pthread_create(&thread, NULL, run, (void *)arg), 0);
	return thread;
}

TEST(helpers_posts_and_reaps_share_a_queue)
{
	pthread_t threads[THREADS + 4];

	couple_up();
	start(serve, 0);
	for (uintptr_t i = 0; i < THREADS; i++)
		threads[i] = start(call, i + 1);
	for (uintptr_t i = 0; i < 2; i++) {
		threads[THREADS + 2 * i] = start(post, i);
		threads[THREADS + 2 * i + 1] = start(reap, i);
	}
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		CHECK_EQ(pthread_join(threads[i], NULL), 0);
	expect_no_completion(&couple.client);
	CHECK(!readable(&couple.client, 0));
}

static pid_t sleeper;

static void *receive(void *status)
{
	__atomic_store_n(&sleeper, gettid(), __ATOMIC_RELAXED);
	CHECK_EQ(rdgram_recv(couple.client.queue, 0, couple.to, NULL, 0, 5, 0, NULL, patience()),
		 (intptr_t)status);
	return NULL;
}

static pthread_t start_sleeper(intptr_t status)
{
	pthread_t thread = start(receive, status);

	WAIT_UNTIL(__atomic_load_n(&sleeper, __ATOMIC_RELAXED) &&
		   blocked_in(sleeper, RDGRAM_IOC_ENTER));
	return thread;
}

TEST(what_a_sleeping_helper_took_from_the_ring_is_still_readable)
{
	pthread_t thread;

	couple_up();
	thread = start_sleeper(0);
	CHECK_OK(rdgram_post_peek(couple.client.queue, 0, couple.to, 1, 0, 0, 1));
	sleep_ms(50);
	WAIT_UNTIL(blocked_in(sleeper, RDGRAM_IOC_ENTER));
	CHECK(readable(&couple.client, 0));
	expect_completion(&couple.client, 1, -ENOMSG);
	CHECK(!readable(&couple.client, 0));
	send_pattern(&couple.server, couple.from, 0, 5);
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

TEST(a_wake_or_a_shutdown_ends_a_helper)
{
	pthread_t thread;

	couple_up();
	thread = start_sleeper(-EINTR);
	CHECK_OK(rdgram_wake(couple.client.queue));
	CHECK_EQ(pthread_join(thread, NULL), 0);
	sleeper = 0;
	thread = start_sleeper(-ESHUTDOWN);
	CHECK_OK(rdgram_queue_shutdown(couple.client.queue));
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

TEST_MAIN
