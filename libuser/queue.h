/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The queue handle, and what the library's files share about it. */
#ifndef LIBRDGRAM_QUEUE_H
#define LIBRDGRAM_QUEUE_H

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/ioctl.h>

#include <rdgram.h>

#pragma GCC visibility push(hidden)

#define CACHE_LINE		64

#define unlikely(condition)	__builtin_expect(condition, 0)
#define load_acquire(p)		__atomic_load_n(p, __ATOMIC_ACQUIRE)
#define store_release(p, v)	__atomic_store_n(p, v, __ATOMIC_RELEASE)
#define exchange(p, v)		__atomic_exchange_n(p, v, __ATOMIC_SEQ_CST)

struct held_completion;
struct blocking_op;

/* What the blocking helpers took from the ring on their way. See held.c. */
struct held_list {
	struct held_completion *entries;
	size_t capacity;
	size_t first;
	size_t count;			/* read by any thread */
};

/* Who may use the rings. One test of it tells the commonest case from both others. */
enum queue_access { ACCESS_NONE, ACCESS_DIRECT, ACCESS_LOCKED };

struct rdgram_queue {
	/* Constant once the queue is open. */
	int fd;
	bool memcheck;			/* the process runs under valgrind */
	const uint8_t *access;		/* in a page that a forked child sees as zeros */
	uint32_t sq_mask;
	uint32_t cq_mask;
	const uint32_t *sq_head;
	uint32_t *sq_tail;
	uint32_t *cq_head;
	const uint32_t *cq_tail;
	const uint32_t *flags;
	struct rdgram_sqe *sqes;
	const struct rdgram_cqe *cqes;
	const struct rdgram_inline *inlines;
	void *map;
	struct rdgram_setup setup;

	/* The reaping thread's, kept off the lines that the submitter reads. */
	_Alignas(CACHE_LINE) uint64_t taken;	/* completions taken from the ring */
	uint64_t reaped;		/* of those, the ones before the first held; any thread */
	struct held_list held;
	struct blocking_op *blocking;	/* operations that the helpers have under way */
	bool blocking_locked;		/* any thread; see blocking.h */

	/* Who asked for the kernel's pending wake; any thread. */
	bool woken_by_caller;
	bool woken_for_held;

	/* With RDGRAM_QUEUE_THREADS. Nobody holds both, and nobody sleeps with @reap_lock. */
	pthread_mutex_t submit_lock;
	pthread_mutex_t reap_lock;	/* for all that is the reaping thread's */
	bool kept_readable;		/* for what is held */
};

static inline bool queue_owned(const struct rdgram_queue *queue)
{
	return *queue->access != ACCESS_NONE;
}

static inline bool queue_has_threads(const struct rdgram_queue *queue)
{
	return *queue->access == ACCESS_LOCKED;
}

/* Become the reaping thread. */
static inline void queue_lock(struct rdgram_queue *queue)
{
	if (queue_has_threads(queue))
		pthread_mutex_lock(&queue->reap_lock);
}

static inline void queue_unlock(struct rdgram_queue *queue)
{
	if (queue_has_threads(queue))
		pthread_mutex_unlock(&queue->reap_lock);
}

/* A module without the feature would only say that an argument is malformed. */
static inline int queue_need(const struct rdgram_queue *queue, uint64_t features)
{
	return features & ~queue->setup.features ? -EOPNOTSUPP : 0;
}

static inline struct rdgram_sqe send_entry(uint64_t peer, const void *buf, size_t len, uint64_t tag)
{
	return (struct rdgram_sqe){
		.opcode = RDGRAM_OP_SEND,
		.flags = RDGRAM_F_TAGGED,
		.peer = peer,
		.buf = (uintptr_t)buf,
		.len = len,
		.tag = tag,
	};
}

/* memcheck.c */
bool rdgram_memcheck_present(void);
void rdgram_memcheck_define(const void *start, size_t len);
int rdgram_memcheck_ioctl(int fd, unsigned long request, void *arg);
void rdgram_memcheck_submit(const struct rdgram_sqe *sqes, unsigned int count);

static inline int queue_ioctl(const struct rdgram_queue *queue, unsigned long request, void *arg)
{
	int ret = unlikely(queue->memcheck) ? rdgram_memcheck_ioctl(queue->fd, request, arg) :
					      ioctl(queue->fd, request, arg);

	return ret < 0 ? -errno : 0;
}

/* queue.c */
int rdgram_check_size(const void *object, size_t known);

/* control.c */
int rdgram_flush_for_close(struct rdgram_queue *queue, uint32_t endpoint, uint64_t deadline);

/* ring.c */
int rdgram_submit_one(struct rdgram_queue *queue, const struct rdgram_sqe *sqe);
int rdgram_ring_take(struct rdgram_queue *queue, struct rdgram_cqe *cqes, unsigned int count);
int rdgram_ring_wait(struct rdgram_queue *queue, unsigned int what, uint64_t deadline);

/* held.c */
int rdgram_held_reserve(struct rdgram_queue *queue);
int rdgram_held_collect(struct rdgram_queue *queue);
int rdgram_held_reap(struct rdgram_queue *queue, struct rdgram_cqe *cqes, unsigned int count);
void rdgram_held_announce(struct rdgram_queue *queue);

/* blocking.c */
bool rdgram_blocking_complete(struct rdgram_queue *queue, struct rdgram_cqe *cqe);
void rdgram_blocking_free(struct rdgram_queue *queue);

/* send.c */
void rdgram_send_note_flush(struct rdgram_queue *queue, uint32_t endpoint, uint64_t peer,
			    int status);

#pragma GCC visibility pop

#endif
