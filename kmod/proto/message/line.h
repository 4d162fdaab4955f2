/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A line of messages that take turns at being copied, sent or granted. The one
 * with the fewest bytes left goes first, but an eighth of all bytes are for the
 * one that has waited longest for a turn, so none starves.
 */
#ifndef RDGRAM_LINE_H
#define RDGRAM_LINE_H

#include "../base.h"

/* So many bytes pass the first before its turn, so that one short message is not interrupted. */
#define RDGRAM_LINE_PATIENCE	131072

struct rdgram_line {
	struct list_head waiting;	/* the longest first */
	struct rb_root by_left;
	s64 owed;			/* bytes that passed the first, less what it had for them */
};

/* A message's place in a line. */
struct rdgram_ticket {
	struct list_head node;
	struct rdgram_ordered left;
};

static inline void rdgram_line_init(struct rdgram_line *line)
{
	INIT_LIST_HEAD(&line->waiting);
	line->by_left = RB_ROOT;
	line->owed = 0;
}

static inline bool rdgram_line_empty(const struct rdgram_line *line)
{
	return list_empty(&line->waiting);
}

static inline void rdgram_ticket_init(struct rdgram_ticket *ticket)
{
	INIT_LIST_HEAD(&ticket->node);
	rdgram_ordered_init(&ticket->left);
}

/* Does nothing to a ticket that is on no list. */
static inline void rdgram_line_leave(struct rdgram_line *line, struct rdgram_ticket *ticket)
{
	if (list_empty(&ticket->node))
		return;
	list_del_init(&ticket->node);
	rdgram_ordered_del(&line->by_left, &ticket->left);
}

void rdgram_line_join(struct rdgram_line *line, struct rdgram_ticket *ticket, u64 left);
struct rdgram_ticket *rdgram_line_next(const struct rdgram_line *line, u64 rival);
void __rdgram_line_served(struct rdgram_line *line, struct rdgram_ticket *ticket, u64 bytes);

/* The message with @ticket, which need not be in line, has had a turn of @bytes. */
static inline void rdgram_line_served(struct rdgram_line *line, struct rdgram_ticket *ticket,
				      u64 bytes)
{
	if (rdgram_line_empty(line))
		return;
	/* One that is alone has passed nobody, and may only have had what it was owed. */
	if (!list_is_singular(&line->waiting) || !list_is_first(&ticket->node, &line->waiting) ||
	    line->owed >= RDGRAM_LINE_PATIENCE)
		__rdgram_line_served(line, ticket, bytes);
}

#endif
