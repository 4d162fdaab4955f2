/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What a receiver lets its peers send: bytes in credit.c, and messages in envelope.c. */
#ifndef RDGRAM_CREDIT_H
#define RDGRAM_CREDIT_H

#include "line.h"

/* Incoming data is on its way to a receive's buffer, or to the budget. */
enum rdgram_class { RDGRAM_MATCHED, RDGRAM_BUFFERED, RDGRAM_NR_CLASSES };

struct rdgram_endpoint_credit {
	u64 buffered;			/* of the budget */
	u64 reserves;			/* of that, let in past it */
	u64 transit[RDGRAM_NR_CLASSES];	/* granted and not yet copied on */
	u32 senders[RDGRAM_NR_CLASSES];	/* peers with a share of that */
	u32 window;			/* the setting, or less if the link says so */
	struct list_head deferred;	/* messages that wait for the budget */
	struct list_head granting_node;

	u64 pooled;			/* the peers' envelopes, beyond their reserves */
	u64 unused, kept;		/* the sums of theirs */
	struct list_head holders;	/* peers that could skip, the longest quiet first */
};

struct rdgram_peer_credit {
	u64 buffered;
	u32 transit[RDGRAM_NR_CLASSES];
	struct rdgram_line ungranted[RDGRAM_NR_CLASSES];	/* they wait for the window */
	u32 forgotten;			/* of rx_bytes, those that did not come lately; wraps */
	u32 forgotten_tick;

	u64 limit;			/* envelopes below this may be sent */
	struct list_head holder_node;
	u64 acked_seq;			/* peer->rx.seq at the last ACK */
	u64 time;			/* when that moved, or credit was last recalled */
	u32 envelopes;			/* announced messages, and credit for more */
	u32 unused;			/* credit beyond the reserve, when last counted */
	u32 kept;			/* and the rest of it, as far as that is the pool's */
	u32 recent;			/* messages since it was last quiet */
	u8 hold;			/* messages to admit before it may send unasked again */
	bool recall;			/* the next ACK asks it to skip */
};

/* credit.c */
void rdgram_credit_init_endpoint(struct rdgram_endpoint *ep);
void rdgram_credit_limit_window(struct rdgram_endpoint *ep, u32 window);
void rdgram_credit_stop_endpoint(struct rdgram_endpoint *ep);
void rdgram_credit_init_peer(struct rdgram_peer *peer);
u64 rdgram_credit_budget(struct rdgram_endpoint *ep);
bool rdgram_credit_peers_full(struct rdgram_endpoint *ep);
bool rdgram_credit_covers_newcomer(struct rdgram_endpoint *ep);
void rdgram_credit_admit(struct rdgram_msg *msg, bool bare);
void rdgram_credit_update(struct rdgram_msg *msg);
void rdgram_credit_retry(struct rdgram_peer *peer);
void rdgram_credit_release(struct rdgram_msg *msg);
void rdgram_stage_grant(struct rdgram_core *core);

/* envelope.c */
void rdgram_envelopes_write_credit(struct rdgram_peer *peer, struct rdgram_wire_ack *ack);
void rdgram_envelopes_release(struct rdgram_peer *peer);
void rdgram_envelopes_skip(struct rdgram_peer *peer, u64 seq);
void rdgram_envelopes_stop(struct rdgram_peer *peer);

#endif
