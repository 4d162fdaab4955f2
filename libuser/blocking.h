/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the blocking helpers share: their operations, and waiting for one. */
#ifndef LIBRDGRAM_BLOCKING_H
#define LIBRDGRAM_BLOCKING_H

#include "queue.h"

#pragma GCC visibility push(hidden)

/* An operation can outlive its call. The state says who gets its completion. */
enum blocking_state {
	BLOCKING_AWAITED,		/* the call that is running */
	BLOCKING_INTERRUPTED,		/* a send: the call's repeat */
	BLOCKING_HANDED_OVER,		/* a receive: rdgram_reap(), with the caller's cookie */
	BLOCKING_ABANDONED,		/* nobody */
};

enum fingerprint_state { FINGERPRINT_NONE, FINGERPRINT_TAKEN, FINGERPRINT_UNREADABLE };

/*
 * These are the reaping thread's. A flush, in any thread, walks the list and
 * marks interrupted sends, so the links, @state and the last three fields
 * change only under rdgram_blocking_lock().
 */
struct blocking_op {
	struct blocking_op *next;
	struct rdgram_sqe sqe;
	struct rdgram_cqe cqe;
	uint64_t callers_cookie;
	bool done;
	enum blocking_state state;

	bool flushed;
	enum fingerprint_state fingerprint_state;
	uint64_t fingerprint;		/* of the bytes that an interrupted send carried */
};

/* blocking.c */
void rdgram_blocking_pause(void);
void rdgram_blocking_lock(struct rdgram_queue *queue);
void rdgram_blocking_unlock(struct rdgram_queue *queue);
int rdgram_blocking_submit(struct rdgram_queue *queue, const struct rdgram_sqe *sqe);
int rdgram_blocking_start(struct rdgram_queue *queue, const struct rdgram_sqe *sqe,
			  uint64_t deadline, struct blocking_op **result);
void rdgram_blocking_destroy(struct rdgram_queue *queue, struct blocking_op *op);
void rdgram_blocking_set_state(struct rdgram_queue *queue, struct blocking_op *op,
			       enum blocking_state state);
void rdgram_blocking_abandon(struct rdgram_queue *queue, struct blocking_op *op);
bool rdgram_blocking_poll(struct rdgram_queue *queue, struct blocking_op *op);
int rdgram_blocking_wait(struct rdgram_queue *queue, struct blocking_op *op, uint64_t deadline,
			 bool *woken);
void rdgram_blocking_finish(struct rdgram_queue *queue, struct blocking_op *op, bool *woken);

/* send.c */
void rdgram_send_note_completion(struct rdgram_queue *queue, struct blocking_op *op);

#pragma GCC visibility pop

#endif
