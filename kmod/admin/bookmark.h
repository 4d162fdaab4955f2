/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A dump's place in a list of receives or messages, kept while the queue's lock
 * is dropped. Whoever unlinks the entry that a bookmark is on moves it on. That
 * is patched into the data path only while operations are being dumped.
 */
#ifndef RDGRAM_BOOKMARK_H
#define RDGRAM_BOOKMARK_H

#include <linux/jump_label_ratelimit.h>
#include <linux/list.h>

struct rdgram_endpoint;
struct rdgram_ep;

/* Guarded by the registry's mutex, and while it is set by the queue's lock too. */
struct rdgram_bookmark {
	struct list_head node;
	struct rdgram_endpoint *endpoint;
	struct list_head *at;		/* NULL unless it is set */
};

extern struct static_key_false_deferred rdgram_bookmarks_in_use;

void rdgram_bookmarks_move(struct rdgram_ep *ep, struct list_head *node);

/* @node is about to leave ep->posted, or a peer's list of messages. */
static inline void rdgram_bookmarks_pass(struct rdgram_ep *ep, struct list_head *node)
{
	if (static_branch_unlikely(&rdgram_bookmarks_in_use.key))
		rdgram_bookmarks_move(ep, node);
}

/* These bracket the use of a zeroed bookmark, and sleep. */
void rdgram_bookmark_begin(void);
void rdgram_bookmark_end(struct rdgram_bookmark *mark);

/* These are for a visit of rdgram_registry_walk(). */
bool rdgram_bookmarks_full(struct rdgram_endpoint *endpoint);
void rdgram_bookmark_set(struct rdgram_bookmark *mark, struct rdgram_endpoint *endpoint,
			 struct list_head *at);
void rdgram_bookmark_clear(struct rdgram_bookmark *mark);

/* The protocol is done with @endpoint, and the registry's mutex is held. */
void rdgram_bookmarks_drop(struct rdgram_endpoint *endpoint);
void rdgram_bookmarks_exit(void);

#endif
