/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A peer's deadlines: whether it lives, whether its sends move, and when to ask again. */
#ifndef RDGRAM_LIVENESS_H
#define RDGRAM_LIVENESS_H

#include <linux/timerqueue.h>

#include "../base.h"

/* Reports that the peer's port is closed, since it was last heard: see unreachable.c. */
struct rdgram_refusals {
	u64 since;
	u32 due;			/* microseconds from then to the next probe, or the end */
	u8 probes;
	bool seen;			/* without this, the rest means nothing */
	bool repeated;
};

struct rdgram_liveness {
	struct timerqueue_node timer;
	u64 heard;
	u64 ping_time;
	u64 reset_time;
	u64 moved;			/* when its sends last did */
	struct rdgram_refusals refusals;
	int dial_error;			/* that a patient handshake last met */
	u8 pings;			/* since @heard */
	u8 reprieves;			/* first probes in a row that were put off */
	bool ping_due;
	bool resting;			/* nothing waits for it, so it is not probed */
	u8 persist_count;		/* requests for credit since @moved */
	u8 stall;			/* the cause, once one has been raised */
	u8 remote_stall;		/* what its last ACK said */
};

static inline void rdgram_liveness_heard(struct rdgram_liveness *liveness, u64 now)
{
	liveness->heard = now;
	liveness->pings = 0;
	liveness->reprieves = 0;
	liveness->resting = false;
	liveness->refusals.seen = false;
}

/* A handshake has had an answer. */
static inline void rdgram_liveness_reached(struct rdgram_liveness *liveness)
{
	liveness->refusals.seen = false;
	liveness->dial_error = 0;
}

static inline void rdgram_liveness_moved(struct rdgram_liveness *liveness, u64 now)
{
	liveness->moved = now;
	liveness->stall = RDGRAM_STALL_NONE;
	liveness->persist_count = 0;
}

static inline void rdgram_liveness_set_remote_stall(struct rdgram_liveness *liveness, u8 stall)
{
	liveness->remote_stall = stall <= RDGRAM_STALL_PAGE_FAULT ? stall : RDGRAM_STALL_NONE;
}

/* Whether the packet that is leaving should ask for an ACK at once. */
static inline bool rdgram_liveness_take_ping(struct rdgram_liveness *liveness)
{
	bool due = liveness->ping_due;

	liveness->ping_due = false;
	return due;
}

void rdgram_liveness_init(struct rdgram_peer *peer);
u64 rdgram_retry_time(const struct rdgram_path *path);
void rdgram_path_expire(struct rdgram_path *path);
void rdgram_liveness_update(struct rdgram_peer *peer);
void rdgram_liveness_answered(struct rdgram_peer *peer);
void rdgram_liveness_probe(struct rdgram_peer *peer);
void rdgram_liveness_reset(struct rdgram_peer *peer);
void rdgram_liveness_stop(struct rdgram_peer *peer);
u8 rdgram_stall_cause(const struct rdgram_peer *peer);
void rdgram_stage_expire(struct rdgram_core *core);

/* unreachable.c */
u64 rdgram_refusals_time(const struct rdgram_peer *peer);
void rdgram_refusals_expire(struct rdgram_peer *peer);

/*
 * For the host: the link reports -ECONNREFUSED or -EHOSTUNREACH for @to. @quote
 * is the packet that the network objects to; it is NULL when the news is local.
 */
void rdgram_endpoint_unreachable(struct rdgram_endpoint *ep, const struct rdgram_addr *to,
				 int status, const struct rdgram_wire_header *quote);

#endif
