/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Ending a peer or an endpoint takes effect at once, and what it held is then
 * failed and freed a slice at a time. Nothing here allocates, but for close notices.
 */
#ifndef RDGRAM_TEARDOWN_H
#define RDGRAM_TEARDOWN_H

#include "base.h"

/* A peer's or an endpoint's place in line. */
struct rdgram_teardown {
	struct list_head node;
	u64 order;
};

struct rdgram_teardowns {
	struct list_head endpoints, peers;	/* oldest first */
	struct list_head gone;		/* peers, which callers up the stack may still use */
	struct list_head pieces;	/* of messages that are gone */
};

static inline bool rdgram_teardowns_pending(const struct rdgram_teardowns *teardowns)
{
	return !list_empty(&teardowns->endpoints) || !list_empty(&teardowns->peers);
}

static inline bool rdgram_teardowns_to_free(const struct rdgram_teardowns *teardowns)
{
	return !list_empty(&teardowns->gone) || !list_empty(&teardowns->pieces);
}

void rdgram_teardowns_init(struct rdgram_teardowns *teardowns);
void rdgram_teardown_add(struct rdgram_core *core, struct list_head *line,
			 struct rdgram_teardown *teardown);
void rdgram_stage_tear_down(struct rdgram_core *core);
void rdgram_stage_free(struct rdgram_core *core);

/*
 * For the host, right after rdgram_core_progress(): whether every teardown that
 * had begun when core->order was @mark is over.
 */
bool rdgram_teardowns_done(const struct rdgram_core *core, u64 mark);

#endif
