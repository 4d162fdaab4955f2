// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Checks on events, completions and calls that block. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

static const uint32_t *shared_flags;

/* The library hides the layout, so ask for that of another queue of the same size. */
static size_t flags_offset(const struct node *node)
{
	struct rdgram_queue_info info = { .size = sizeof(info) };
	struct rdgram_setup setup = { .size = sizeof(setup) };
	int fd = CHECK_SYS(open("/dev/rdgram", O_RDWR | O_CLOEXEC));

	CHECK_OK(rdgram_queue_query(node->queue, &info));
	setup.sq_entries = info.sq_entries;
	setup.cq_entries = info.cq_entries;
	CHECK_SYS(ioctl(fd, RDGRAM_IOC_SETUP, &setup));
	close(fd);
	return setup.flags_off;
}

static char *only_mapping(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	void *start = NULL;
	char line[512];

	CHECK(maps);
	while (fgets(line, sizeof(line), maps)) {
		if (!strstr(line, " /dev/rdgram"))
			continue;
		CHECK(!start);
		if (sscanf(line, "%p", &start) != 1)
			FAIL("no address in %s", line);
	}
	fclose(maps);
	CHECK(start);
	return start;
}

void watched_open(struct node *node, const struct node_opts *opts)
{
	node_open(node, opts);
	shared_flags = (uint32_t *)(only_mapping() + flags_offset(node));
}

static bool event_flag(void)
{
	return __atomic_load_n(shared_flags, __ATOMIC_ACQUIRE) & RDGRAM_RING_EVENT;
}

static bool event_polls(const struct node *node, int timeout_ms)
{
	struct pollfd fd = { .fd = rdgram_queue_fd(node->queue), .events = POLLPRI };

	CHECK_SYS(poll(&fd, 1, timeout_ms));
	return fd.revents & POLLPRI;
}

struct rdgram_event expect_announced(const struct node *node, uint32_t type, int status)
{
	char text[RDGRAM_EVENT_STRLEN], addr[RDGRAM_ADDR_STRLEN];
	uint64_t deadline = patience();
	struct rdgram_event event;

	/* poll looks once more when it times out, which would hide a lost wake-up. */
	CHECK(event_polls(node, (deadline - now()) / MSEC + 1));
	CHECK_LT(now(), deadline);
	CHECK(event_flag());
	event = expect_event(node, type, status);
	CHECK_EQ(event.endpoint, node->endpoint);

	CHECK_OK(rdgram_event_format(&event, text, sizeof(text)));
	CHECK_OK(rdgram_addr_format(&event.addr, addr, sizeof(addr)));
	CHECK(strstr(text, addr));
	return event;
}

void expect_nothing_announced(const struct node *node)
{
	struct rdgram_event event = { .size = sizeof(event) };

	CHECK(!event_polls(node, 20));
	CHECK(!event_flag());
	CHECK_EQ(sys_result(ioctl(rdgram_queue_fd(node->queue), RDGRAM_IOC_GET_EVENT, &event)),
		 -EAGAIN);
}

void expect_stall(const struct node *node, uint64_t peer, uint32_t cause)
{
	struct rdgram_event event;

	for (;;) {
		event = expect_announced(node, RDGRAM_EVENT_PEER_STALLED, 0);
		if (event.peer == peer && event.stall == cause)
			break;
		note("passing over a stall with cause %u", event.stall);
	}
	CHECK_NE(peer_info(node, peer).state, RDGRAM_PEER_ENDED);
}

void forget_stalls(const struct node *node)
{
	struct rdgram_event event;

	while (event_by(node, &event, 0))
		CHECK_EQ(event.type, RDGRAM_EVENT_PEER_STALLED);
}

const struct rdgram_cqe *reap_each_once(const struct node *node, unsigned int count)
{
	static struct rdgram_cqe by_cookie[2048];
	struct rdgram_cqe cqe;

	CHECK_LE(count, ARRAY_SIZE(by_cookie));
	memset(by_cookie, 0, count * sizeof(cqe));
	for (unsigned int i = 0; i < count; i++) {
		cqe = next_completion(node);
		CHECK(cqe.cookie < count);
		CHECK(!by_cookie[cqe.cookie].opcode);
		by_cookie[cqe.cookie] = cqe;
	}
	CHECK_EQ(rdgram_reap(node->queue, &cqe, 1), 0);
	return by_cookie;
}

bool peer_is_gone(const struct node *node, uint64_t peer)
{
	struct rdgram_peer_info info = { .size = sizeof(info) };

	return rdgram_peer_query(node->queue, peer, &info) == -ESTALE;
}

static FILE *task_file(pid_t tid, const char *name)
{
	char path[64];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/%s", tid, name);
	file = fopen(path, "re");
	if (!file)
		FAIL("task %d has ended instead of blocking", tid);
	return file;
}

/* On PREEMPT_RT a task also sleeps while it waits for a spinlock, but not interruptibly. */
static bool sleeps_interruptibly(pid_t tid)
{
	FILE *file = task_file(tid, "stat");
	char state = 0;

	CHECK(fscanf(file, "%*d (%*[^)]) %c", &state) == 1);
	fclose(file);
	return state == 'S';
}

bool blocked_in(pid_t tid, unsigned long request)
{
	FILE *file = task_file(tid, "syscall");
	unsigned long number, argument;
	int fields;

	fields = fscanf(file, "%lu %*x %lx", &number, &argument);
	fclose(file);
	return fields == 2 && number == SYS_ioctl && argument == request &&
	       sleeps_interruptibly(tid);
}

static void *run_flush(void *arg)
{
	struct blocked_call *call = arg;

	__atomic_store_n(&call->tid, gettid(), __ATOMIC_RELEASE);
	call->result = rdgram_flush(call->node->queue, call->node->endpoint, call->peer, patience(),
				    NULL);
	return NULL;
}

static void *run_wait(void *arg)
{
	struct blocked_call *call = arg;

	__atomic_store_n(&call->tid, gettid(), __ATOMIC_RELEASE);
	call->result = rdgram_wait(call->node->queue, RDGRAM_READY_EVENT, patience());
	return NULL;
}

static void start(struct blocked_call *call, void *(*run)(void *), unsigned long request)
{
	CHECK_EQ(pthread_create(&call->thread, NULL, run, call), 0);
	WAIT_UNTIL(__atomic_load_n(&call->tid, __ATOMIC_ACQUIRE) && blocked_in(call->tid, request));
}

void blocked_flush_start(struct blocked_call *call, const struct node *node, uint64_t peer)
{
	*call = (struct blocked_call){ .node = node, .peer = peer };
	start(call, run_flush, RDGRAM_IOC_FLUSH);
}

void blocked_wait_start(struct blocked_call *call, const struct node *node)
{
	*call = (struct blocked_call){ .node = node };
	start(call, run_wait, RDGRAM_IOC_ENTER);
}

int blocked_call_result(struct blocked_call *call)
{
	uint64_t start = now();

	/* A call that sleeps until its deadline may still return the right result. */
	CHECK_EQ(pthread_join(call->thread, NULL), 0);
	CHECK_LT(now() - start, (patience() - now()) / 2);
	return call->result;
}

struct rdgram_cqe completion_while_asleep(const struct node *node)
{
	struct progress progress = {};
	struct rdgram_cqe cqe;

	while (!CHECK_OK(rdgram_reap(node->queue, &cqe, 1))) {
		CHECK(!progress_stopped(&progress));
		sleep_ms(5);
	}
	return cqe;
}
