/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Receives and peeks, the messages that have none, and pairing the two. */
#ifndef RDGRAM_MATCH_H
#define RDGRAM_MATCH_H

#include "../base.h"
#include "../cursor.h"

/* Posted receives are indexed for this many different ignore masks at a time. */
#define RDGRAM_MASKS		16
/* So many entries of a list are compared for one step. */
#define RDGRAM_STEP_COMPARES	16

/* A receive's, peek's or cancel's part of its operation. */
struct rdgram_recv {
	struct rdgram_index_node index;
	struct list_head unindexed_node;
	struct rdgram_msg *msg;
	struct rdgram_mask *mask;	/* while it is indexed */
	u8 *data;			/* from rdgram_host_inline() */
	struct rdgram_op *pool;		/* of a part */
	u32 parts;			/* of a pool, that use its buffer */
	u64 ignore;
	u64 search;			/* its id, once it has begun one; among sends, the place */
};

struct rdgram_posted {
	struct list_head ops;		/* receives and peeks, oldest first */
	struct rb_root index;
	struct rdgram_mask {
		u64 ignore;
		u32 users;
	} masks[RDGRAM_MASKS];
	u32 nr_masks;			/* those from here on have no users */
	u32 nr_unindexed;
	struct list_head unindexed;	/* posted when all masks were taken */
	struct list_head late;		/* cancelled, but indexed to drop a message; oldest first */
	u32 nr_late;
	bool inline_seen;		/* a receive with RDGRAM_F_INLINE has been posted */
};

struct rdgram_unexpected {
	struct list_head msgs;		/* oldest first */
	struct rb_root index;
	struct rb_root claimed;
	u64 mask;			/* tag bits left out of the keys */
	struct rdgram_cursor rekeyed;	/* while it is set, later keys can be of an older mask */
	u32 nr;
};

/* A search in order that no index serves. A queue has one submitter, and so one at a time. */
struct rdgram_search {
	u64 id;
	struct rdgram_cursor cursor;
};

/* Where matching ran out of steps. While there is a @peer, no packet is opened. */
struct rdgram_matching {
	struct rdgram_peer *peer;	/* its early messages may be due */
	struct rdgram_msg *msg;		/* more peeks, or a receive, may be waiting for this one */
	struct rdgram_op *pool;		/* it takes the messages that were here before it */
};

static inline bool rdgram_matching_pending(const struct rdgram_matching *matching)
{
	return matching->peer || matching->pool;
}

/* match.c */
u64 rdgram_match_source(const struct rdgram_peer *peer, u16 flags);
bool rdgram_match_tag(const struct rdgram_op *op, u64 tag);
bool rdgram_match(const struct rdgram_op *op, const struct rdgram_peer *peer, u16 flags, u64 tag);
struct list_head *rdgram_search(struct rdgram_endpoint *ep, struct list_head *list,
				struct rdgram_op *op,
				bool (*wanted)(const struct rdgram_op *op, struct list_head *node));
void rdgram_match_offer(struct rdgram_msg *msg);
void rdgram_match_defer(struct rdgram_peer *peer);
void rdgram_match_forget(struct rdgram_peer *peer);
void rdgram_stage_match(struct rdgram_core *core);

/* recv.c */
void rdgram_recv_init(struct rdgram_op *op, const struct rdgram_sqe *sqe);
int rdgram_recv_submit(struct rdgram_core *core, struct rdgram_op *op);
void rdgram_recv_post(struct rdgram_op *op);
void rdgram_recv_describe(struct rdgram_op *op, const struct rdgram_msg *msg);
bool rdgram_recv_offer(struct rdgram_op *op, struct rdgram_msg *msg);
bool rdgram_recv_pair(struct rdgram_op *op, struct rdgram_msg *msg);
void rdgram_recv_finish(struct rdgram_msg *msg, int status);
void rdgram_recv_fail(struct rdgram_op *op, int status);
bool rdgram_recvs_fail_all(struct rdgram_peer *peer, int status);

/* cancel.c */
int rdgram_cancel_submit(struct rdgram_core *core, struct rdgram_op *cancel);
int rdgram_cancel_send_submit(struct rdgram_core *core, struct rdgram_op *cancel);

/* pool.c */
int rdgram_pool_submit(struct rdgram_core *core, struct rdgram_op *pool);
void rdgram_pool_catch_up(struct rdgram_op *pool);
bool rdgram_pool_catching_up(const struct rdgram_peer *peer);
void rdgram_pool_abandon(struct rdgram_endpoint *ep, struct rdgram_peer *peer);
bool rdgram_pool_offer(struct rdgram_op *pool, struct rdgram_msg *msg);
struct rdgram_op *rdgram_pool_inline_part(struct rdgram_op *pool, u32 len);
bool rdgram_pool_take_back(struct rdgram_op *pool);

/* posted.c */
void rdgram_posted_init(struct rdgram_endpoint *ep);
bool rdgram_posted_full(struct rdgram_endpoint *ep, u64 ignore);
void rdgram_posted_add(struct rdgram_op *op);
void rdgram_posted_del(struct rdgram_op *op);
void rdgram_posted_keep_late(struct rdgram_op *op);
struct rdgram_op *rdgram_posted_next(struct rdgram_peer *peer, u16 flags, u64 tag,
				     struct list_head **missed);
struct rdgram_op *rdgram_posted_find(struct rdgram_peer *peer, u16 flags, u64 tag);
struct rdgram_op *rdgram_posted_search(struct rdgram_endpoint *ep, struct rdgram_op *cancel);
bool rdgram_posted_fail_all(struct rdgram_endpoint *ep, int status);

/* unexpected.c */
void rdgram_unexpected_init(struct rdgram_endpoint *ep);
void rdgram_unexpected_add(struct rdgram_msg *msg);
void rdgram_unexpected_del(struct rdgram_msg *msg);
void rdgram_unexpected_claim(struct rdgram_msg *msg);
struct rdgram_msg *rdgram_unexpected_claimed(struct rdgram_endpoint *ep, u64 token);
bool rdgram_unexpected_learn(struct rdgram_endpoint *ep, u64 ignore);
struct rdgram_msg *rdgram_unexpected_search(struct rdgram_op *op);

#endif
