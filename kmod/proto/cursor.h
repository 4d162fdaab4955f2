/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A cursor keeps a place in a list of receives or messages while the lock is
 * dropped. It rests on the last node seen, so it also finds those added later.
 */
#ifndef RDGRAM_CURSOR_H
#define RDGRAM_CURSOR_H

#include "index.h"

struct rdgram_cursor {
	struct list_head node;		/* among its endpoint's, while @seen is set */
	struct list_head *seen;
};

static inline void rdgram_cursor_set(struct list_head *cursors, struct rdgram_cursor *cursor,
				     struct list_head *seen)
{
	if (!cursor->seen)
		list_add(&cursor->node, cursors);
	cursor->seen = seen;
}

static inline void rdgram_cursor_clear(struct rdgram_cursor *cursor)
{
	if (cursor->seen)
		list_del(&cursor->node);
	cursor->seen = NULL;
}

/* @node is about to leave its list. */
static inline void rdgram_cursors_pass(struct list_head *cursors, struct list_head *node)
{
	struct rdgram_cursor *cursor;

	list_for_each_entry(cursor, cursors, node)
		if (cursor->seen == node)
			cursor->seen = node->prev;
}

#endif
