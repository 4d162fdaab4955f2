/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Peers that misbehave in known ways, and checks on how that is reported. */
#ifndef SELFTESTS_FAILURE_COMMON_H
#define SELFTESTS_FAILURE_COMMON_H

#include <pthread.h>

#include "support/support.h"

/* A message of STUCK_LEN waits at its sender until a STINGY endpoint receives it. */
#define STINGY		.endpoint.budget = (4 * KIB)
#define STUCK_LEN	(128 * KIB)

/* Short, yet longer than a busy host keeps a guest's processor waiting. */
#define TIMEOUT_MS	(1000 * slowdown())
#define STALL_MS	(200 * slowdown())
/* For a case that wants no stall event, however slowly it runs. */
#define NO_STALLS	.endpoint.stall_ms = 3600000

#define CHECK_PROMPT(start)	CHECK_LT(now() - (start), SEC * slowdown())

/* The parameters of a TEST_F, for the functions that it calls. */
#define SELF(fixture)		typeof(FIXTURE_DATA(fixture) *) self
#define VARIANT(fixture)	typeof(const FIXTURE_VARIANT(fixture) *) variant

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))
#endif

/* peers.c */

/* Nothing ever answers from the first; nobody listens at the second. */
struct rdgram_addr silent_address(void);
struct rdgram_addr closed_address(void);

/* Send STUCK_LEN bytes that recv_pattern() takes under @tag, also the cookie. */
void post_stuck_send(const struct node *node, uint64_t peer, uint64_t tag);
/* Look @addr up and shake hands, by an empty message that stays unreceived. */
uint64_t greet(const struct node *node, const struct rdgram_addr *addr);

/* A node in a process of its own. */
struct remote {
	pid_t pid;
	struct rdgram_addr name;
};

/* Returns true in the child, where @node is open, and false in the parent. */
bool remote_fork(struct remote *remote, struct node *node, const struct node_opts *opts);
__noreturn void sleep_forever(void);

/*
 * Check and return patterned messages of up to ECHO_MAX, until the queue is shut down.
 * @seen, which may be NULL, is called for each.
 */
#define ECHO_MAX	(96 * KIB)
void echo(const struct node *node, void (*seen)(uint64_t tag));

/* reports.c */

/* Open the process's first node, and find its shared page for expect_announced(). */
void watched_open(struct node *node, const struct node_opts *opts);
/* An event comes, and poll, the shared flag and the ioctl all show it. */
struct rdgram_event expect_announced(const struct node *node, uint32_t type, int status);
/* None of the three shows one. */
void expect_nothing_announced(const struct node *node);
/* On a busy host any send can stall for a moment: these two pass over such events. */
void expect_stall(const struct node *node, uint64_t peer, uint32_t cause);
void forget_stalls(const struct node *node);

/* Cookies 0 to @count - 1 complete once each, in any order. Indexed by cookie. */
const struct rdgram_cqe *reap_each_once(const struct node *node, unsigned int count);
bool peer_is_gone(const struct node *node, uint64_t peer);

/* Whether a process or thread sleeps in the ioctl @request. */
bool blocked_in(pid_t tid, unsigned long request);

/* A call that blocks, in a thread of its own. Starting returns once it sleeps. */
struct blocked_call {
	const struct node *node;
	uint64_t peer;
	pthread_t thread;
	pid_t tid;
	int result;
};

void blocked_flush_start(struct blocked_call *call, const struct node *node, uint64_t peer);
void blocked_wait_start(struct blocked_call *call, const struct node *node);
int blocked_call_result(struct blocked_call *call);

/* The next completion, without entering the kernel: the workers have to do the copying. */
struct rdgram_cqe completion_while_asleep(const struct node *node);

/* traps.c */

/* Every fault in @buf waits for an answer through @fd. */
struct trap {
	char *buf;
	size_t len;
	int fd;
};

void trap_set(struct trap *trap, size_t len);
void trap_await_fault(const struct trap *trap);
/* How many faults have begun to wait since the last call. */
int trap_take_faults(const struct trap *trap);
void trap_answer(const struct trap *trap, const void *contents);

#endif
