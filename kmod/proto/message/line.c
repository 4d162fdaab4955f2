// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "line.h"

/* Bytes that others get for each that the longest waiting does. */
#define RDGRAM_LINE_RATIO	7

/* Also to say that a message which is in line has another number of bytes @left. */
noinline void rdgram_line_join(struct rdgram_line *line, struct rdgram_ticket *ticket, u64 left)
{
	if (!rdgram_ordered_linked(&ticket->left)) {
		list_move_tail(&ticket->node, &line->waiting);
	} else if (left == ticket->left.key || list_is_singular(&line->waiting)) {
		ticket->left.key = left;
		return;
	}
	rdgram_ordered_del(&line->by_left, &ticket->left);
	ticket->left.key = left;
	rdgram_ordered_add(&line->by_left, &ticket->left);
}

/* Whose turn it is, or NULL if that is a message's outside the line, with @rival bytes left. */
struct rdgram_ticket *rdgram_line_next(const struct rdgram_line *line, u64 rival)
{
	struct rdgram_ticket *ticket;

	if (rdgram_line_empty(line))
		return NULL;
	if (line->owed >= RDGRAM_LINE_PATIENCE)
		return list_first_entry(&line->waiting, struct rdgram_ticket, node);
	ticket = rb_entry(rb_first(&line->by_left), struct rdgram_ticket, left.rb);
	return ticket->left.key <= rival ? ticket : NULL;
}

noinline void __rdgram_line_served(struct rdgram_line *line, struct rdgram_ticket *ticket,
				   u64 bytes)
{
	if (!list_is_first(&ticket->node, &line->waiting))
		line->owed += bytes;
	else if (line->owed >= RDGRAM_LINE_PATIENCE)
		line->owed -= RDGRAM_LINE_RATIO * bytes;
	line->owed = min_t(s64, line->owed, RDGRAM_LINE_RATIO * RDGRAM_LINE_PATIENCE);
	if (rdgram_ordered_linked(&ticket->left))
		list_move_tail(&ticket->node, &line->waiting);
}
