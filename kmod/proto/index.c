// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "index.h"

void rdgram_index_add(struct rb_root *root, struct rdgram_index_node *node, u64 k1, u64 k2)
{
	struct rb_node **link = &root->rb_node, *parent = NULL;

	node->k1 = k1;
	node->k2 = k2;
	while (*link) {
		struct rdgram_index_node *at = rb_entry(*link, struct rdgram_index_node, rb);

		if (k1 == at->k1 && k2 == at->k2) {
			list_add_tail(&node->same, &at->same);
			return;
		}
		parent = *link;
		link = k1 < at->k1 || (k1 == at->k1 && k2 < at->k2) ?
		       &parent->rb_left : &parent->rb_right;
	}
	rb_link_node(&node->rb, parent, link);
	rb_insert_color(&node->rb, root);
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

static u64 rdgram_ordered_key(struct rb_node *rb)
{
	return rb_entry(rb, struct rdgram_ordered, rb)->key;
}

void rdgram_ordered_add(struct rb_root *root, struct rdgram_ordered *node)
{
	struct rb_node **link = &root->rb_node, *parent = NULL;

	while (*link) {
		parent = *link;
		link = node->key < rdgram_ordered_key(parent) ? &parent->rb_left :
								&parent->rb_right;
	}
	rb_link_node(&node->rb, parent, link);
	rb_insert_color(&node->rb, root);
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
