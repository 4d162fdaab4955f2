/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * An endpoint has only a few HELLOs unanswered at a time, and its other dials wait
 * in line. Answers then set the pace, however slow the link or the other hosts are.
 */
#ifndef RDGRAM_DIAL_H
#define RDGRAM_DIAL_H

#include "../base.h"

/*
 *	NONE -> FIRST -> ASKING -> LATE -> AGAIN -> ASKING
 *	ASKING, LATE or AGAIN -> FIRST, when its timeout is extended
 *	any -> NONE
 */
enum rdgram_dial_state {
	RDGRAM_DIAL_NONE,
	RDGRAM_DIAL_FIRST,		/* it waits to send the HELLO that starts its timeout */
	RDGRAM_DIAL_ASKING,
	RDGRAM_DIAL_LATE,		/* its turn has passed without an answer */
	RDGRAM_DIAL_AGAIN,		/* it waits to send another */
};

struct rdgram_dials {
	struct list_head first, again;
	u64 rtt;			/* about the longest that answers have lately taken */
	u64 least_rtt;
	u64 learnt;			/* when @rtt was last set */
	u64 held_at;			/* when a cut @window last kept a dial waiting */
	u32 asking, window;		/* dials that have a turn, and how many may */
	u8 answers;			/* since overload last cut @window */
	u8 turn;			/* enum rdgram_turn */
};

void rdgram_dials_init(struct rdgram_dials *dials);
void rdgram_dial_ask(struct rdgram_peer *peer);
void rdgram_dial_answered(struct rdgram_peer *peer, u64 rtt);
void rdgram_dial_expire(struct rdgram_peer *peer);
bool rdgram_dial_extend(struct rdgram_peer *peer);
void rdgram_dial_continue(struct rdgram_peer *peer);
void rdgram_dial_yield(struct rdgram_peer *peer, enum rdgram_dial_state state);
u64 rdgram_dial_patience(const struct rdgram_peer *peer);
u64 rdgram_dial_time(const struct rdgram_peer *peer);

#endif
