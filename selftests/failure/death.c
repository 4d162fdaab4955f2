// SPDX-License-Identifier: GPL-2.0 OR MIT
/* P9: however a process ends, its peers hear of it and its port is free. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "support/harness.h"
#include "common.h"

enum { SEND, RECEIVE, TO_SURVIVOR, CUE };

/* The victim is in a process of its own. Each has a send to the other pending. */
FIXTURE(death) {
	struct node survivor, node;
	struct remote victim;
	uint64_t peer, start;
};

FIXTURE_SETUP(death)
{
	CHECK_SYS(setrlimit(RLIMIT_CORE, &(struct rlimit){}));
	node_open(&self->survivor, OPTS(STINGY, NO_STALLS));
}

FIXTURE_TEARDOWN(death)
{
}

/* Returns true in the victim, at the moment when it is to meet its end. */
static bool victim_fork(SELF(death))
{
	if (remote_fork(&self->victim, &self->node, OPTS(STINGY))) {
		post_stuck_send(&self->node, node_lookup(&self->node, &self->survivor.name),
				TO_SURVIVOR);
		recv_pattern(&self->node, RDGRAM_ANY_PEER, 0, CUE);
		return true;
	}
	self->peer = node_lookup(&self->survivor, &self->victim.name);
	post_stuck_send(&self->survivor, self->peer, SEND);
	post_recv(&self->survivor, self->peer, NULL, 0, RECEIVE);
	self->start = now();
	send_pattern(&self->survivor, self->peer, 0, CUE);
	return false;
}

static void check_port_is_free(SELF(death))
{
	struct node heir;

	node_open(&heir, OPTS(.port = self->victim.name.port));
	node_close(&heir);
}

static void expect_death_notice(SELF(death))
{
	const struct rdgram_cqe *cqes = reap_each_once(&self->survivor, 2);
	struct rdgram_event event;

	CHECK_PROMPT(self->start);
	CHECK_EQ(cqes[SEND].status, -EOWNERDEAD);
	CHECK_EQ(cqes[SEND].outcome, RDGRAM_OUTCOME_NEVER);
	CHECK_EQ(cqes[RECEIVE].status, -EOWNERDEAD);
	event = expect_event(&self->survivor, RDGRAM_EVENT_PEER_ENDED, -EOWNERDEAD);
	CHECK_EQ(event.peer, self->peer);
	CHECK(!event_by(&self->survivor, &event, 0));
	CHECK_EQ(node_info(&self->survivor).peers, 0);
}

static void expect_death(SELF(death), int status)
{
	CHECK_EQ(child_status(self->victim.pid) & ~WCOREFLAG, status);
	check_port_is_free(self);
	expect_death_notice(self);
}

static void kill_victim(SELF(death), int signal)
{
	self->start = now();
	CHECK_SYS(kill(self->victim.pid, signal));
	expect_death(self, signal);
}

TEST_F(death, by_exit)
{
	if (victim_fork(self))
		exit(0);
	expect_death(self, 0);
}

TEST_F(death, by_a_bad_pointer)
{
	char *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (victim_fork(self))
		__atomic_store_n(page, 1, __ATOMIC_RELAXED);
	expect_death(self, SIGSEGV);
}

TEST_F(death, by_each_fatal_signal_during_a_flush)
{
	const int signals[] = {
		SIGHUP, SIGINT, SIGQUIT, SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGKILL, SIGUSR1,
		SIGSEGV, SIGUSR2, SIGPIPE, SIGALRM, SIGTERM, SIGSTKFLT, SIGXCPU, SIGXFSZ, SIGVTALRM,
		SIGPROF, SIGIO, SIGPWR, SIGSYS, SIGRTMIN,
	};

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		/* The test may have been started with it ignored. */
		signal(signals[i], SIG_DFL);
		if (victim_fork(self))
			FAIL("flush gave %d",
			     rdgram_flush(self->node.queue, 0, 0, RDGRAM_FOREVER, NULL));
		WAIT_UNTIL(blocked_in(self->victim.pid, RDGRAM_IOC_FLUSH));
		kill_victim(self, signals[i]);
	}
	expect_no_event(&self->survivor);
}

TEST_F(death, with_several_threads_blocked)
{
	struct blocked_call calls[4];

	if (victim_fork(self)) {
		for (size_t i = 0; i < ARRAY_SIZE(calls); i += 2) {
			blocked_flush_start(&calls[i], &self->node, 0);
			blocked_wait_start(&calls[i + 1], &self->node);
		}
		FAIL("flush gave %d", rdgram_flush(self->node.queue, 0, 0, RDGRAM_FOREVER, NULL));
	}
	WAIT_UNTIL(blocked_in(self->victim.pid, RDGRAM_IOC_FLUSH));
	kill_victim(self, SIGKILL);
}

static void check_exec(SELF(death), int fd_flags)
{
	if (victim_fork(self)) {
		CHECK_SYS(fcntl(rdgram_queue_fd(self->node.queue), F_SETFD, fd_flags));
		CHECK_SYS(execlp("sleep", "sleep", "1000", NULL));
	}
	/* Finding the program is slow in a guest, and no part of the promise. */
	CHECK_OK(rdgram_wait(self->survivor.queue, RDGRAM_READY_EVENT, patience()));
	self->start = now();
	expect_death_notice(self);
	CHECK_EQ(waitpid(self->victim.pid, NULL, WNOHANG), 0);
	child_kill(self->victim.pid);
	check_port_is_free(self);
}

TEST_F(death, by_exec)
{
	check_exec(self, FD_CLOEXEC);
}

TEST_F(death, by_exec_that_keeps_the_fd)
{
	check_exec(self, 0);
}

/* Leave a child that holds the queue's fd until the test has ended. */
static void fork_keeper(const int *lifeline)
{
	char byte;

	if (CHECK_SYS(fork()))
		return;
	close(lifeline[1]);
	_exit(read(lifeline[0], &byte, 1));
}

TEST_F(death, while_a_forked_child_keeps_the_fd)
{
	int lifeline[2];

	CHECK_SYS(pipe(lifeline));
	if (victim_fork(self)) {
		fork_keeper(lifeline);
		_exit(0);
	}
	expect_death(self, 0);

	if (victim_fork(self)) {
		fork_keeper(lifeline);
		raise(SIGKILL);
	}
	expect_death(self, SIGKILL);
}

TEST_F(death, fails_a_lone_directed_receive)
{
	long long established = counter("peers_established");

	if (remote_fork(&self->victim, &self->node, NULL))
		sleep_forever();
	self->peer = node_lookup(&self->survivor, &self->victim.name);
	post_recv(&self->survivor, self->peer, NULL, 0, RECEIVE);
	/* At both ends: until the handshake is confirmed, the victim has nobody to tell. */
	WAIT_UNTIL(counter("peers_established") == established + 2);

	self->start = now();
	child_kill(self->victim.pid);
	expect_completion(&self->survivor, RECEIVE, -EOWNERDEAD);
	CHECK_PROMPT(self->start);
	expect_event(&self->survivor, RDGRAM_EVENT_PEER_ENDED, -EOWNERDEAD);
	expect_no_event(&self->survivor);
}

TEST_F(death, of_a_child_or_a_closed_duplicate_is_not_the_owners)
{
	struct node *survivor = &self->survivor, other;
	uint64_t peer;
	pid_t child;

	node_open(&other, NULL);
	peer = node_connect(survivor, &other, NULL);
	child = child_fork();
	if (!child) {
		CHECK_EQ(rdgram_discard(survivor->queue, 0, peer, NULL), -EPERM);
		CHECK_EQ(rdgram_queue_shutdown(survivor->queue), -EPERM);
		rdgram_queue_close(survivor->queue, 0);
		_exit(0);
	}
	child_join(child);
	shell("true");
	close(CHECK_SYS(dup(rdgram_queue_fd(survivor->queue))));

	CHECK_EQ(node_connect(survivor, &other, NULL), peer);
	expect_no_event(&other);
}

static void *outlive_main_thread(void *arg)
{
	struct node *node = arg;

	recv_pattern(node, RDGRAM_ANY_PEER, STUCK_LEN, 100);
	recv_pattern(node, RDGRAM_ANY_PEER, 0, CUE);
	return NULL;
}

static bool main_thread_has_exited(pid_t pid)
{
	char path[64], target[8];

	snprintf(path, sizeof(path), "/proc/%d/cwd", pid);
	return readlink(path, target, sizeof(target)) < 0;
}

TEST_F(death, waits_for_the_last_thread)
{
	static struct node node;
	pthread_t thread;

	if (victim_fork(self)) {
		node = self->node;
		CHECK_EQ(pthread_create(&thread, NULL, outlive_main_thread, &node), 0);
		syscall(SYS_exit, 0);
	}
	WAIT_UNTIL(main_thread_has_exited(self->victim.pid));
	send_pattern(&self->survivor, self->peer, STUCK_LEN, 100);
	self->start = now();
	send_pattern(&self->survivor, self->peer, 0, CUE);
	CHECK_EQ(child_status(self->victim.pid), 0);
	check_port_is_free(self);
	expect_death_notice(self);
}

TEST(a_stopped_receiver_stays_alive_and_finishes_when_continued)
{
	const struct node_opts *opts = OPTS(STINGY, NO_STALLS,
					    .endpoint.peer_timeout_ms = TIMEOUT_MS);
	const size_t len = 2 * MIB;
	struct node sender, node;
	struct remote receiver;
	uint64_t peer;

	if (remote_fork(&receiver, &node, opts)) {
		void *buf = buffer_alloc(len);

		post_recv(&node, RDGRAM_ANY_PEER, buf, len, 1);
		raise(SIGSTOP);
		expect_completion(&node, 1, 0);
		CHECK(pattern_matches(buf, len, 1));
		recv_pattern(&node, RDGRAM_ANY_PEER, STUCK_LEN, 2);
		expect_no_event(&node);
		_exit(0);
	}
	CHECK_SYS(waitpid(receiver.pid, NULL, WUNTRACED));

	node_open(&sender, opts);
	peer = node_lookup(&sender, &receiver.name);
	send_pattern(&sender, peer, len, 1);
	post_stuck_send(&sender, peer, 2);
	CHECK_EQ(rdgram_wait(sender.queue, RDGRAM_READY_COMPLETION | RDGRAM_READY_EVENT,
			     now() + 2 * MSEC * TIMEOUT_MS), -ETIMEDOUT);

	CHECK_SYS(kill(receiver.pid, SIGCONT));
	expect_completion(&sender, 2, 0);
	child_join(receiver.pid);
}

TEST(closing_gives_memory_back_at_once)
{
	struct node_opts opts = {
		.port = 7400,
		.queue = { .size = sizeof(opts.queue), .sq_entries = 8, .cq_entries = 8 },
	};
	struct node resident, node;

	/* A host's first and last UDP_GRO socket patch kernel text, which is slow to emulate. */
	node_open(&resident, NULL);
	CHECK_SYS(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){}));
	cgroup_enter("tight", 8 * MIB);
	for (unsigned long i = repeats(10000); i; i--) {
		/* An rdma endpoint takes milliseconds to open, so only some queues get one. */
		if (link_is_rdma() && i % 50)
			CHECK_OK(rdgram_queue_open(&node.queue, &opts.queue));
		else
			node_open(&node, &opts);
		CHECK_EQ(rdgram_queue_close(node.queue, 0), 0);
	}
}

TEST_MAIN
