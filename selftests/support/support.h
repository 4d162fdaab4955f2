/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the test programs share. A helper that fails says why and aborts, so
 * helpers and the CHECK macros work in threads and child processes too.
 * Every wait is bounded by patience(), which starts again while messages move.
 */
#ifndef SELFTESTS_SUPPORT_H
#define SELFTESTS_SUPPORT_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/types.h>

#include <rdgram.h>

#define KIB	1024UL
#define MIB	(1024 * KIB)
#define MSEC	1000000ULL
#define SEC	(1000 * MSEC)

#ifndef __printf
#define __printf(format, first)	__attribute__((__format__(printf, format, first)))
#endif
#ifndef __noreturn
#define __noreturn		__attribute__((__noreturn__))
#endif

/* check.c: failing, time and data */

__printf(1, 2) void note(const char *format, ...);
__noreturn __printf(3, 4) void fail_at(const char *file, int line, const char *format, ...);
#define FAIL(...)	fail_at(__FILE__, __LINE__, __VA_ARGS__)

#define CHECK(condition)	((condition) ? (void)0 : FAIL("%s is false", #condition))
#define CHECK_OP(got, op, want, text) do {					\
	long long got_ = (got), want_ = (want);					\
										\
	if (!(got_ op want_))							\
		FAIL("%s is %lld, not %s %lld", text, got_, #op, want_);	\
} while (0)
#define CHECK_EQ(got, want)	CHECK_OP(got, ==, want, #got)
#define CHECK_NE(got, want)	CHECK_OP(got, !=, want, #got)
#define CHECK_LT(got, want)	CHECK_OP(got, <, want, #got)
#define CHECK_LE(got, want)	CHECK_OP(got, <=, want, #got)
#define CHECK_GT(got, want)	CHECK_OP(got, >, want, #got)
#define CHECK_GE(got, want)	CHECK_OP(got, >=, want, #got)
/* A library call that must not fail, and a system call. Both give the result. */
#define CHECK_OK(call)		check_ok(call, __FILE__, __LINE__, #call)
#define CHECK_SYS(call)		check_ok(sys_result(call), __FILE__, __LINE__, #call)

static inline long sys_result(long result)
{
	return result < 0 ? -errno : result;
}

static inline long check_ok(long result, const char *file, int line, const char *text)
{
	if (result < 0)
		fail_at(file, line, "%s gave %ld: %s", text, result, rdgram_strerror(result));
	return result;
}

#define WAIT_UNTIL(condition) do {						\
	uint64_t until_ = patience();						\
										\
	while (!(condition)) {							\
		if (now() > until_)						\
			FAIL("timed out waiting until %s", #condition);		\
		sleep_ms(1);							\
	}									\
} while (0)

/* 1, or more on a kernel that is slow on purpose. */
unsigned int slowdown(void);
/* @count divided by slowdown(), and at least 1. */
unsigned long repeats(unsigned long count);
uint64_t now(void);
/* The deadline @ms times slowdown() from now. */
uint64_t in_ms(uint64_t ms);
/* The deadline for something that must happen: far off, for a busy machine. */
uint64_t patience(void);
/* For a wait on a transfer, whose length in time is the machine's affair. Starts as zeroes. */
struct progress {
	long long bytes;
	uint64_t deadline;
};

/* True once no byte of any message has arrived on this host, or left it, for patience(). */
bool progress_stopped(struct progress *progress);
void sleep_ms(unsigned int ms);

/* Zeroed and page-aligned. Shared memory stays shared with children. */
void *buffer_alloc(size_t len);
void *shared_alloc(size_t len);
/* Bytes that differ with @seed and with their offset. */
void *pattern_alloc(size_t len, uint64_t seed);
void pattern_fill(void *buf, size_t len, uint64_t seed);
bool pattern_matches(const void *buf, size_t len, uint64_t seed);
bool all_bytes_are(const void *buf, size_t len, int value);
/* RDGRAM_TEST_SEED, or a fixed one. It is printed. */
uint64_t random_seed(void);
uint64_t random_next(uint64_t *state);

/* node.c: a queue with one endpoint, on the link that RDGRAM_TEST_LINK names */

struct node {
	struct rdgram_queue *queue;
	uint32_t endpoint;
	struct rdgram_addr name;
};

/* Zero is the default throughout; the size fields are set for you. */
struct node_opts {
	const char *ns;		/* "a" or "b" after net_up() */
	const char *host;	/* a bare address; otherwise the lab's for @ns */
	bool ipv6;
	uint16_t port;
	struct rdgram_queue_opts queue;
	struct rdgram_endpoint_opts endpoint;
};

#define OPTS(...)	(&(struct node_opts){ __VA_ARGS__ })
#define SQE(...)	(&(struct rdgram_sqe){ __VA_ARGS__ })

bool link_is_rdma(void);
bool kernel_is(const char *name);
/* A bare address, or NULL for the lab's own IPv4 one, on the test's link. */
struct rdgram_addr address_of(const char *host, uint16_t port);

/* @opts may be NULL. */
void node_open(struct node *node, const struct node_opts *opts);
int node_try_open(struct node *node, const struct node_opts *opts);
/* Another endpoint on @first's queue. */
void node_open_beside(struct node *node, const struct node *first, const struct node_opts *opts);
/* Close the queue without waiting for its sends. */
void node_close(struct node *node);
uint64_t node_lookup(const struct node *node, const struct rdgram_addr *addr);
/* Shake hands by one message. Returns @from's handle; @back (or NULL) gets @to's. */
uint64_t node_connect(const struct node *from, const struct node *to, uint64_t *back);
struct rdgram_endpoint_info node_info(const struct node *node);
struct rdgram_peer_info peer_info(const struct node *node, uint64_t peer);

/* Submit one entry, on the node's endpoint unless it names one. 0, or why not. */
int submit(const struct node *node, const struct rdgram_sqe *sqe);
/* Tagged operations that must be accepted. The cookie is the tag. */
void post_send(const struct node *node, uint64_t peer, const void *buf, size_t len, uint64_t tag);
void post_recv(const struct node *node, uint64_t peer, void *buf, size_t len, uint64_t tag);
/* Blocking, and must succeed. The tag seeds the pattern. Receiving gives the sender. */
void send_pattern(const struct node *node, uint64_t peer, size_t len, uint64_t tag);
uint64_t recv_pattern(const struct node *node, uint64_t peer, size_t len, uint64_t tag);

/* False if none has come by @deadline. */
bool completion_by(const struct node *node, struct rdgram_cqe *cqe, uint64_t deadline);
bool event_by(const struct node *node, struct rdgram_event *event, uint64_t deadline);

/* The next completion or event, which must come, and for expect_* be as stated. */
#define next_completion(node)		next_completion_at(__FILE__, __LINE__, node)
#define next_event(node)		next_event_at(__FILE__, __LINE__, node)
#define expect_completion(node, cookie, status) \
	expect_completion_at(__FILE__, __LINE__, node, cookie, status)
#define expect_event(node, type, status) \
	expect_event_at(__FILE__, __LINE__, node, type, status)
/* None is there, or comes in the next 50 ms. */
#define expect_no_completion(node)	expect_no_completion_at(__FILE__, __LINE__, node)
#define expect_no_event(node)		expect_no_event_at(__FILE__, __LINE__, node)

struct rdgram_cqe next_completion_at(const char *file, int line, const struct node *node);
struct rdgram_event next_event_at(const char *file, int line, const struct node *node);
struct rdgram_cqe expect_completion_at(const char *file, int line, const struct node *node,
				       uint64_t cookie, int status);
struct rdgram_event expect_event_at(const char *file, int line, const struct node *node,
				    uint32_t type, int status);
void expect_no_completion_at(const char *file, int line, const struct node *node);
void expect_no_event_at(const char *file, int line, const struct node *node);

/* system.c: processes, files and the kernel's figures */

/* Like fork(). The child dies with its parent, and ends with _exit(0). */
pid_t child_fork(void);
/* Wait for the child to end, and return its wait status. */
int child_status(pid_t pid);
/* Likewise, and it must have exited with 0. */
void child_join(pid_t pid);
/* SIGKILL and SIGSTOP; each returns once it has taken effect. */
void child_kill(pid_t pid);
void child_stop(pid_t pid);

/* Run a shell command, which must succeed. */
__printf(1, 2) void shell(const char *format, ...);
/* Returns 0 or a negative errno. */
__printf(2, 3) int file_write(const char *path, const char *format, ...);
/* The number after the word @key at the start of a line; with "" the first. */
long long file_number(const char *path, const char *key);

/* The largest value that any endpoint has for @field in debugfs. */
long long endpoints_most(const char *field);
/* A host total from sysfs. Totals start at 0 for a program, not for a case. */
long long counter(const char *name);
long long parameter(const char *name);
/* The old value comes back before the next case. */
void parameter_set(const char *name, long long value);
/* Bytes in use that are neither a process's own pages nor cache. */
long long kernel_memory(void);
/* What a cgroup pays for one kmalloc() of @bytes, a power of two from 1 KiB. */
long long charged_slab_size(size_t bytes);

/* Move into the cgroup /sys/fs/cgroup/@name, made with this memory.max (0: none). */
void cgroup_enter(const char *name, size_t memory_max);
long long cgroup_number(const char *name, const char *file, const char *key);

/* net.c: networks */

/* Namespaces "a" and "b", joined afresh (udp only). With @cut, packets travel singly. */
void net_up(bool cut);
/* Move this thread into a namespace; NULL is the one that the program began in. */
void net_enter(const char *ns);
/* As "labnet impair": an optional sender, then netem's arguments. */
void net_impair(const char *how);
void net_cut(void);
void net_heal(void);

/*
 * One test body for two hosts. In a pair of guests each runs its own side. In
 * one guest hosts_split() forks into namespaces "a" and "b", and sets the
 * environment as in a pair. It returns true on a. Both sides end with
 * hosts_join(). net_impair() and its kin, called on both, act on what each sends.
 */
bool hosts_split(bool cut);
void hosts_sync(void);
void hosts_join(void);
/* The other host's address. */
struct rdgram_addr hosts_other(bool ipv6, uint16_t port);

/* For harness.h: undo what the last case left, and name the next. */
void support_reset(const char *fixture, const char *variant, const char *test);
void parameters_restore(void);

#endif
