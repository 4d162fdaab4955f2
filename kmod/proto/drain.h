/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A draining endpoint announces no further message, so each peer's next number stays
 * where it was. A DRAIN frame tells the peer that number. The drain is done once every
 * peer has heard it and every message has been received, so that a close loses nothing.
 */
#ifndef RDGRAM_DRAIN_H
#define RDGRAM_DRAIN_H

#include "base.h"

struct rdgram_drain {
	enum rdgram_drain_state state;
	struct list_head node;		/* in core->draining */
	u64 from;			/* the next peer to look at, by age */
	u32 unaware;			/* peers whose word is due or sent */
};

/*
 * The word of the drain, on its way to one peer.
 *
 *	NONE -> DUE <-> SENT
 *	any -> HEARD
 */
enum rdgram_word { RDGRAM_WORD_NONE, RDGRAM_WORD_DUE, RDGRAM_WORD_SENT, RDGRAM_WORD_HEARD };

void rdgram_drain_tell(struct rdgram_peer *peer);
void rdgram_drain_set_word(struct rdgram_peer *peer, enum rdgram_word word);
void rdgram_drain_check(struct rdgram_endpoint *ep);
void rdgram_drain_stop(struct rdgram_endpoint *ep);
void rdgram_stage_drain(struct rdgram_core *core);

/* For the host. Returns 0, or why the endpoint has failed. */
int rdgram_drain_begin(struct rdgram_endpoint *ep);

#endif
