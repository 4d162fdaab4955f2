/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The rule of tag matching, and searches that no index serves. A process can
 * make such a list very long, so a search is made in slices, between which the
 * lock is dropped. A queue has one submitter, and so one search at a time.
 */
#ifndef RDGRAM_MATCH_H
#define RDGRAM_MATCH_H

#include "objects.h"

#define RDGRAM_SEARCH_STEPS	1024

static inline u64 rdgram_match_source(const struct rdgram_peer *peer, u16 flags)
{
	return (peer ? 2 * peer->handle : 0) + (flags & RDGRAM_F_TAGGED ? 1 : 0);
}

static inline bool rdgram_match_tag(const struct rdgram_op *op, u64 tag)
{
	return !((op->rx.tag ^ tag) & ~op->rx.ignore);
}

static inline bool rdgram_match(const struct rdgram_op *op, const struct rdgram_peer *peer,
				u16 flags, u64 tag)
{
	return (!op->peer || op->peer == peer) && !((op->flags ^ flags) & RDGRAM_F_TAGGED) &&
	       rdgram_match_tag(op, tag);
}

/* The next node of @list that @op has not seen. NULL at the end, and once *@steps is 0. */
static inline struct list_head *rdgram_cursor_step(struct rdgram_ep *ep, struct list_head *list,
						   struct rdgram_op *op, u32 *steps)
{
	struct rdgram_cursor *cursor = &ep->cursor;
	struct list_head *node;

	if (!op->rx.search)
		op->rx.search = ++ep->core->order;
	/* The cursor rests on the last node seen, so it also finds those that are added later. */
	node = (cursor->search == op->rx.search ? cursor->seen : list)->next;
	if (node == list || !*steps)
		return NULL;
	(*steps)--;
	cursor->search = op->rx.search;
	cursor->seen = node;
	return node;
}

/* @node is about to leave its list. */
static inline void rdgram_cursor_pass(struct rdgram_ep *ep, struct list_head *node)
{
	if (unlikely(ep->cursor.seen == node))
		ep->cursor.seen = node->prev;
}

#endif
