/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The core is the protocol's side of a queue: what its endpoints share, and the work that waits. */
#ifndef RDGRAM_CORE_H
#define RDGRAM_CORE_H

#include <linux/timerqueue.h>

#include "event.h"
#include "host.h"
#include "message/job.h"
#include "message/match.h"
#include "op/flush.h"
#include "op/room.h"
#include "packet/input.h"
#include "path/path.h"
#include "peer/lag.h"
#include "teardown.h"

/*
 * Work is counted in steps of about 500 instructions, such as matching one
 * message or completing one operation. A loop whose length a process or a peer
 * can choose spends them, and leaves the rest to a later stage when none is left.
 */
#define RDGRAM_STEPS		512	/* for a stage, or for the host's own calls */
#define RDGRAM_NETBUF_STEPS	8	/* to send one, beside a step for each of its packets */

struct rdgram_core {
	u64 now;
	int steps;			/* that are left */
	u32 peer_send_limit;
	u32 pass_max;			/* the longest message for rdgram_host_inline() */
	u64 order;			/* numbers operations, searches, claims and teardowns */
	u64 last_handle;
	u64 shares[RDGRAM_NR_SHARES];	/* bytes that all the endpoints take */
	struct list_head endpoints;
	struct rb_root handles;
	struct rdgram_lag lag;

	/* What waits for each stage of rdgram_core_progress(). */
	struct rdgram_inbox inbox;
	struct timerqueue_head timers;
	struct rdgram_matching matching;
	struct rdgram_teardowns teardowns;
	struct list_head draining;	/* endpoints with peers that have yet to be looked at */
	struct list_head granting;	/* endpoints with budget for deferred messages */
	struct list_head building;	/* peers with something to send */
	struct rdgram_flushes flushes;

	/* What waits for the host, or for the process. */
	struct rdgram_jobs jobs;
	struct rdgram_events events;
	struct rdgram_rooms rooms;
	struct list_head unnoticed;	/* writes that are placed, and wait to give a completion */

	/* Scratch, which on the stack would be cleared for each use. */
	u8 frame[RDGRAM_FRAME_MAX];
	struct rdgram_acked acked;
};

/* Returns whether any steps are left. */
static inline bool rdgram_spend(struct rdgram_core *core, int steps)
{
	core->steps -= steps;
	return core->steps > 0;
}

static inline bool rdgram_spent(const struct rdgram_core *core)
{
	return core->steps <= 0;
}

/* An endpoint's even share can be more than is left, if others took theirs when it was larger. */
static inline u64 rdgram_share_left(struct rdgram_core *core, enum rdgram_share share)
{
	return rdgram_left(rdgram_host_share(core, share), core->shares[share]);
}

/* The rest is for the host. */
void rdgram_core_init(struct rdgram_core *core, u32 peer_send_limit, u32 pass_max);

/* The lock has been taken, and the calls that follow may spend @steps. */
static inline void rdgram_core_begin(struct rdgram_core *core, u64 now, int steps)
{
	core->now = now;
	core->steps = steps;
}

/* Give each stage @steps. Returns whether work is left for another call. */
bool rdgram_core_progress(struct rdgram_core *core, int steps);

/* When progress is next due, if nothing else happens. */
static inline u64 rdgram_core_deadline(struct rdgram_core *core)
{
	struct timerqueue_node *next = timerqueue_getnext(&core->timers);

	return next ? (u64)next->expires : RDGRAM_NEVER;
}

#endif
