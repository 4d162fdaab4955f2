// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "bookmark.h"
#include "inspect.h"

/* On one endpoint. Each receive and message that goes has to look at them all. */
#define RDGRAM_BOOKMARKS_MAX	16

/* Turning it off is put off, since any user can dump and patching disturbs every CPU. */
DEFINE_STATIC_KEY_DEFERRED_FALSE(rdgram_bookmarks_in_use, HZ);

void rdgram_bookmarks_move(struct rdgram_ep *ep, struct list_head *node)
{
	struct rdgram_bookmark *mark;

	list_for_each_entry(mark, &rdgram_endpoint_of(ep)->bookmarks, node)
		if (mark->at == node)
			mark->at = node->next;
}

bool rdgram_bookmarks_full(struct rdgram_endpoint *endpoint)
{
	struct list_head *node;
	int count = 0;

	list_for_each(node, &endpoint->bookmarks)
		count++;
	return count >= RDGRAM_BOOKMARKS_MAX;
}

void rdgram_bookmark_set(struct rdgram_bookmark *mark, struct rdgram_endpoint *endpoint,
			 struct list_head *at)
{
	lockdep_assert_held(&endpoint->queue->lock);
	if (!mark->at)
		list_add(&mark->node, &endpoint->bookmarks);
	mark->endpoint = endpoint;
	mark->at = at;
}

void rdgram_bookmark_clear(struct rdgram_bookmark *mark)
{
	lockdep_assert_held(&rdgram_registry_mutex);
	if (mark->at)
		list_del(&mark->node);
	mark->endpoint = NULL;
	mark->at = NULL;
}

void rdgram_bookmarks_drop(struct rdgram_endpoint *endpoint)
{
	struct rdgram_bookmark *mark, *next;

	list_for_each_entry_safe(mark, next, &endpoint->bookmarks, node)
		rdgram_bookmark_clear(mark);
}

void rdgram_bookmark_begin(void)
{
	static_branch_deferred_inc(&rdgram_bookmarks_in_use);
}

void rdgram_bookmark_end(struct rdgram_bookmark *mark)
{
	mutex_lock(&rdgram_registry_mutex);
	if (mark->endpoint) {
		struct rdgram_queue *queue = mark->endpoint->queue;

		spin_lock_bh(&queue->lock);
		rdgram_bookmark_clear(mark);
		spin_unlock_bh(&queue->lock);
	}
	mutex_unlock(&rdgram_registry_mutex);
	static_branch_slow_dec_deferred(&rdgram_bookmarks_in_use);
}

void rdgram_bookmarks_exit(void)
{
	static_key_deferred_flush(&rdgram_bookmarks_in_use);
}
