// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "index.h"

static int rdgram_index_cmp_nodes(struct rb_node *rb, const struct rb_node *other)
{
	return rdgram_index_cmp(&rb_entry(rb, struct rdgram_index_node, rb)->key, other);
}

void rdgram_index_add(struct rb_root *root, struct rdgram_index_node *node, u64 k1, u64 k2)
{
	struct rb_node *oldest;

	node->key.k1 = k1;
	node->key.k2 = k2;
	oldest = rb_find_add(&node->rb, root, rdgram_index_cmp_nodes);
	if (oldest)
		list_add_tail(&node->same, &rb_entry(oldest, struct rdgram_index_node, rb)->same);
}

/* Does nothing to a node that is in no index. */
void rdgram_index_del(struct rb_root *root, struct rdgram_index_node *node)
{
	if (!RB_EMPTY_NODE(&node->rb)) {
		if (list_empty(&node->same))
			rb_erase(&node->rb, root);
		else
			rb_replace_node(&node->rb, &list_next_entry(node, same)->rb, root);
		RB_CLEAR_NODE(&node->rb);
	}
	rdgram_unlink(&node->same);
}

static u64 rdgram_ordered_key(const struct rb_node *rb)
{
	return rb_entry(rb, struct rdgram_ordered, rb)->key;
}

static bool rdgram_ordered_less(struct rb_node *rb, const struct rb_node *other)
{
	return rdgram_ordered_key(rb) < rdgram_ordered_key(other);
}

void rdgram_ordered_add(struct rb_root *root, struct rdgram_ordered *node)
{
	rb_add(&node->rb, root, rdgram_ordered_less);
}

/* The last node whose key is at most @key. */
struct rb_node *rdgram_ordered_floor(const struct rb_root *root, u64 key)
{
	struct rb_node *rb = root->rb_node, *best = NULL;

	while (rb) {
		if (rdgram_ordered_key(rb) <= key) {
			best = rb;
			rb = rb->rb_right;
		} else {
			rb = rb->rb_left;
		}
	}
	return best;
}

/* The first node whose key is at least @key. */
struct rb_node *rdgram_ordered_ceil(const struct rb_root *root, u64 key)
{
	struct rb_node *rb = root->rb_node, *best = NULL;

	while (rb) {
		if (rdgram_ordered_key(rb) >= key) {
			best = rb;
			rb = rb->rb_left;
		} else {
			rb = rb->rb_right;
		}
	}
	return best;
}
