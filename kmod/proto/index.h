/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Two kinds of search tree. Keys come from the wire and from processes, and a
 * tree has no worst case that they could aim for and no table to resize.
 */
#ifndef RDGRAM_INDEX_H
#define RDGRAM_INDEX_H

#include <linux/list.h>
#include <linux/rbtree.h>
#include <linux/types.h>

/* Objects are on few of the lists that they could be on, and a checked deletion is a call. */
static inline void rdgram_unlink(struct list_head *node)
{
	if (!list_empty(node))
		list_del_init(node);
}

/*
 * Of the nodes with equal keys only the oldest is in the tree. The others
 * follow it on a ring, so a long run of one tag costs no rebalancing.
 */
struct rdgram_index_node {
	struct rb_node rb;
	struct list_head same;
	struct rdgram_index_key {
		u64 k1, k2;
	} key;
};

static inline void rdgram_index_node_init(struct rdgram_index_node *node)
{
	RB_CLEAR_NODE(&node->rb);
	INIT_LIST_HEAD(&node->same);
}

static inline int rdgram_index_cmp(const void *wanted, const struct rb_node *rb)
{
	const struct rdgram_index_key *a = wanted;
	const struct rdgram_index_key *b = &rb_entry(rb, struct rdgram_index_node, rb)->key;

	if (a->k1 != b->k1)
		return a->k1 < b->k1 ? -1 : 1;
	return a->k2 < b->k2 ? -1 : a->k2 > b->k2;
}

/* The oldest node with this key. */
static inline struct rdgram_index_node *rdgram_index_find(const struct rb_root *root,
							  u64 k1, u64 k2)
{
	const struct rdgram_index_key key = { k1, k2 };

	return rb_entry_safe(rb_find(&key, root, rdgram_index_cmp), struct rdgram_index_node, rb);
}

/* The next younger node with the same key. */
static inline struct rdgram_index_node *rdgram_index_next(struct rdgram_index_node *node)
{
	struct rdgram_index_node *next = list_next_entry(node, same);

	return RB_EMPTY_NODE(&next->rb) ? next : NULL;
}

void rdgram_index_add(struct rb_root *root, struct rdgram_index_node *node, u64 k1, u64 k2);
void rdgram_index_del(struct rb_root *root, struct rdgram_index_node *node);

/* A node of a tree that is walked in order of one number. */
struct rdgram_ordered {
	struct rb_node rb;
	u64 key;
};

static inline void rdgram_ordered_init(struct rdgram_ordered *node)
{
	RB_CLEAR_NODE(&node->rb);
}

static inline bool rdgram_ordered_linked(const struct rdgram_ordered *node)
{
	return !RB_EMPTY_NODE(&node->rb);
}

static inline void rdgram_ordered_del(struct rb_root *root, struct rdgram_ordered *node)
{
	if (rdgram_ordered_linked(node)) {
		rb_erase(&node->rb, root);
		RB_CLEAR_NODE(&node->rb);
	}
}

static inline int rdgram_ordered_cmp(const void *wanted, const struct rb_node *rb)
{
	u64 a = *(const u64 *)wanted, b = rb_entry(rb, struct rdgram_ordered, rb)->key;

	return a < b ? -1 : a > b;
}

static inline struct rb_node *rdgram_ordered_find(const struct rb_root *root, u64 key)
{
	return rb_find(&key, root, rdgram_ordered_cmp);
}

void rdgram_ordered_add(struct rb_root *root, struct rdgram_ordered *node);
struct rb_node *rdgram_ordered_floor(const struct rb_root *root, u64 key);
struct rb_node *rdgram_ordered_ceil(const struct rb_root *root, u64 key);

#endif
