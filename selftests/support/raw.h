/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A queue driven through the kernel's ABI alone, without the library. */
#ifndef SELFTESTS_RAW_H
#define SELFTESTS_RAW_H

#include "support.h"

struct raw_queue {
	int fd;
	struct rdgram_setup setup;
	char *map;
	uint32_t *sq_head, *sq_tail, *cq_head, *cq_tail, *flags;
	struct rdgram_sqe *sqes;
	struct rdgram_cqe *cqes;
};

#define load_acquire(word)		__atomic_load_n(word, __ATOMIC_ACQUIRE)
#define store_release(word, value)	__atomic_store_n(word, value, __ATOMIC_RELEASE)

/* A struct of the ABI that starts with its size, as an argument. */
#define SIZED(type, ...)	(&(struct type){ .size = sizeof(struct type), __VA_ARGS__ })

/* These return a negative errno where they can fail. */
int raw_ioctl(int fd, unsigned long request, const void *arg);
int raw_device(void);
/* @setup may be NULL. */
int raw_open(struct raw_queue *queue, const struct rdgram_setup *setup);
void raw_close(struct raw_queue *queue);
/* An endpoint on the test's link that is its own peer. */
uint64_t raw_self_peer(const struct raw_queue *queue, uint32_t *endpoint);

/* Put an entry in the ring, and no more. */
void raw_push(const struct raw_queue *queue, const struct rdgram_sqe *sqe);
/* Enter; returns why an entry was refused, which stays in the ring, or 0. */
int raw_submit(const struct raw_queue *queue);
bool raw_reap(const struct raw_queue *queue, struct rdgram_cqe *cqe);
struct rdgram_cqe raw_next_completion(const struct raw_queue *queue);

#endif
