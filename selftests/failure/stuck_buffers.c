// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Nothing waits for a buffer whose page fault is never answered. */
#include <signal.h>
#include <sys/syscall.h>

#include "support/harness.h"
#include "common.h"

#define LEN	(512 * KIB)
#define POISON	0x5a
#define TAG	1

/* The window is smaller than the message, so a stuck receiver holds its sender up. */
#define NARROW	.endpoint.window = (64 * KIB)

/* @near has the stuck buffer: that of a send or of a receive, by the variant. */
FIXTURE(stuck) {
	struct node near, far;
	struct trap trap, *victims_trap;
	uint64_t peer, back;
	char *far_buf;
};

FIXTURE_VARIANT(stuck) {
	bool sending;
};

FIXTURE_VARIANT_ADD(stuck, receive_buffer) { false };
FIXTURE_VARIANT_ADD(stuck, send_buffer) { true };

FIXTURE_SETUP(stuck)
{
}

FIXTURE_TEARDOWN(stuck)
{
}

static void post(const struct node *node, uint64_t peer, void *buf, bool sending)
{
	if (sending)
		post_send(node, peer, buf, LEN, TAG);
	else
		post_recv(node, peer, buf, LEN, TAG);
}

static void get_stuck(SELF(stuck), bool sending, uint32_t stall_ms)
{
	const struct node_opts *opts = OPTS(STINGY, NARROW,
					    .endpoint.stall_ms = stall_ms ?: 3600000);

	watched_open(sending ? &self->near : &self->far, opts);
	node_open(sending ? &self->far : &self->near, opts);
	self->peer = node_connect(&self->near, &self->far, &self->back);
	self->far_buf = sending ? buffer_alloc(LEN) : pattern_alloc(LEN, TAG);
	trap_set(&self->trap, LEN);
	post(&self->near, self->peer, self->trap.buf, sending);
	post(&self->far, self->back, self->far_buf, !sending);
	trap_await_fault(&self->trap);
}

/* The fault is answered late, and the buffer is by then the caller's. */
static void check_left_alone(SELF(stuck))
{
	trap_answer(&self->trap, memset(buffer_alloc(LEN), POISON, LEN));
	expect_completion(&self->far, TAG, -EPIPE);
	sleep_ms(50);
	CHECK(all_bytes_are(self->trap.buf, LEN, POISON));
}

TEST_F(stuck, does_not_delay_discard)
{
	struct rdgram_cqe cqe;
	uint64_t start;

	get_stuck(self, variant->sending, 0);
	start = now();
	CHECK_OK(rdgram_discard(self->near.queue, 0, self->peer, NULL));
	CHECK_PROMPT(start);
	CHECK_EQ(rdgram_reap(self->near.queue, &cqe, 1), 1);
	CHECK_EQ(cqe.status, -ECANCELED);
	check_left_alone(self);
	expect_no_completion(&self->near);
}

TEST_F(stuck, does_not_delay_close)
{
	uint64_t start;

	get_stuck(self, variant->sending, 0);
	start = now();
	CHECK_EQ(rdgram_queue_close(self->near.queue, 0), variant->sending ? -ETIMEDOUT : 0);
	CHECK_PROMPT(start);
	check_left_alone(self);
}

TEST_F(stuck, does_not_delay_the_peers_ending)
{
	get_stuck(self, variant->sending, 0);
	node_close(&self->far);
	expect_completion(&self->near, TAG, -EPIPE);
	expect_event(&self->near, RDGRAM_EVENT_PEER_ENDED, -EPIPE);
}

TEST_F(stuck, does_not_delay_other_peers)
{
	struct node other;
	uint64_t peer, back;

	get_stuck(self, variant->sending, 0);
	node_open(&other, NULL);
	peer = node_connect(&self->near, &other, &back);
	send_pattern(&self->near, peer, LEN, 2);
	recv_pattern(&other, back, LEN, 2);
	/* Into fresh pages, which take faults of their own. */
	post_send(&other, back, pattern_alloc(LEN, 3), LEN, 3);
	post_recv(&self->near, peer, buffer_alloc(LEN), LEN, 3);
	expect_completion(&self->near, 3, 0);
}

TEST_F(stuck, is_named_by_a_stall_and_completes_once_answered)
{
	get_stuck(self, variant->sending, STALL_MS);
	if (variant->sending)
		expect_stall(&self->near, self->peer, RDGRAM_STALL_PAGE_FAULT);
	else
		expect_stall(&self->far, self->back, RDGRAM_STALL_PAGE_FAULT);

	trap_answer(&self->trap, variant->sending ? pattern_alloc(LEN, TAG) : buffer_alloc(LEN));
	expect_completion(&self->near, TAG, 0);
	expect_completion(&self->far, TAG, 0);
	CHECK(pattern_matches(variant->sending ? self->far_buf : self->trap.buf, LEN, TAG));
}

/* Get a victim stuck in a process of its own. It calls exec when its trap's fd is set to -1. */
static void get_victim_stuck(SELF(stuck), struct remote *victim, bool sending)
{
	struct trap *theirs = shared_alloc(sizeof(*theirs));
	int pidfd;

	node_open(&self->far, OPTS(NO_STALLS));
	if (remote_fork(victim, &self->near, OPTS(STINGY, NARROW))) {
		trap_set(theirs, LEN);
		post(&self->near, greet(&self->near, &self->far.name), theirs->buf, sending);
		WAIT_UNTIL(__atomic_load_n(&theirs->fd, __ATOMIC_RELAXED) < 0);
		CHECK_SYS(execlp("sleep", "sleep", "1000", NULL));
	}
	WAIT_UNTIL(node_info(&self->far).messages);
	post(&self->far, node_lookup(&self->far, &victim->name), buffer_alloc(LEN), !sending);

	/* With a copy of the fd here, the victim's end does not end the fault. */
	pidfd = CHECK_SYS(syscall(SYS_pidfd_open, victim->pid, 0));
	self->trap.fd = CHECK_SYS(syscall(SYS_pidfd_getfd, pidfd, theirs->fd, 0));
	trap_await_fault(&self->trap);
	self->victims_trap = theirs;
}

TEST_F(stuck, does_not_delay_sigkill)
{
	struct remote victim;
	uint64_t start;

	get_victim_stuck(self, &victim, variant->sending);
	start = now();
	child_kill(victim.pid);
	node_open(&self->near, OPTS(.port = victim.name.port));
	expect_completion(&self->far, TAG, -EOWNERDEAD);
	CHECK_PROMPT(start);
}

TEST_F(stuck, does_not_hide_an_exec)
{
	struct remote victim;

	get_victim_stuck(self, &victim, variant->sending);
	__atomic_store_n(&self->victims_trap->fd, -1, __ATOMIC_RELAXED);
	expect_completion(&self->far, TAG, -EOWNERDEAD);
	child_kill(victim.pid);
}

TEST_MAIN
