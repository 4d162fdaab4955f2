/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Flushes, and the failures that they have yet to report. */
#ifndef RDGRAM_FLUSH_H
#define RDGRAM_FLUSH_H

#include "../base.h"

/* Failed sends that no flush has reported: the first of them, and the last. */
struct rdgram_failure {
	struct rdgram_endpoint *ep;
	struct rdgram_ordered in_ep, in_core;	/* by the first's order, while @status is set */
	u64 last_order;
	int status, last_status;
	bool partly_reported;		/* the first is only known not to precede its key */
};

/* An endpoint, or the whole queue. */
struct rdgram_flush_scope {
	struct rb_root unfailed;	/* pending flushes of it that cover no failed send */
	struct rb_root failures;	/* within it */
};

struct rdgram_peer_flushes {
	struct rb_root unfailed;
	struct rdgram_failure failure;
	/* The completions to reap to have seen those failures; the event shows the ending's too. */
	u64 failures_shown_at, ending_shown_at;
};

/* How many failures of peers that are gone a queue keeps apart: see departed.c. */
#define RDGRAM_DEPARTED		32

struct rdgram_departed {
	struct rdgram_failure failure;	/* the slot is free without a status */
	u64 handle;
	u64 serial;
	u64 shown_at;			/* the completions to reap to have seen it all */
	bool discarded;
};

struct rdgram_flushes {
	struct list_head pending;	/* oldest first */
	bool stale;			/* a send has ended since they were checked */
	struct rdgram_flush_scope scope;
	u64 last_departed;
	struct rdgram_departed departed[RDGRAM_DEPARTED];
};

static inline void rdgram_flush_note_send(struct rdgram_flushes *flushes)
{
	if (!list_empty(&flushes->pending))
		flushes->stale = true;
}

void rdgram_flush_init(struct rdgram_op *op, const struct rdgram_sqe *sqe);
int rdgram_flush_submit(struct rdgram_core *core, struct rdgram_op *op);
void rdgram_flush_note_failure(struct rdgram_op *send, int status, bool in_event);
void rdgram_flush_note_event(struct rdgram_peer *peer);
void rdgram_flush_forget(struct rdgram_endpoint *ep);
void rdgram_stage_flush(struct rdgram_core *core);
void rdgram_failure_clear(struct rdgram_endpoint *ep, struct rdgram_failure *failure);
void rdgram_failure_move(struct rdgram_endpoint *ep, struct rdgram_failure *to,
			 struct rdgram_failure *from);

void rdgram_departed_add(struct rdgram_peer *peer, bool discarded);
void rdgram_departed_prune(struct rdgram_core *core);
void rdgram_departed_close(struct rdgram_endpoint *ep);

/* For the host: take back a flush that has not completed. */
void rdgram_flush_withdraw(struct rdgram_core *core, struct rdgram_op *op);
/* Discard a peer that is already gone, or with @handle 0 all such of @ep. @ep may be NULL. */
void rdgram_departed_discard(struct rdgram_core *core, struct rdgram_endpoint *ep, u64 handle);

#endif
