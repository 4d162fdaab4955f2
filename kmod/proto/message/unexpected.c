// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Messages that have no receive, indexed by source and by the tag less the
 * endpoint's mask. A receive that ignores only bits of that mask finds
 * its match in the index; any other takes a search in order of arrival.
 */
#include "../proto.h"

/* How many bits the mask may gain from receives. */
#define RDGRAM_LEARNED_BITS	4

void rdgram_unexpected_init(struct rdgram_endpoint *ep)
{
	INIT_LIST_HEAD(&ep->unexpected.msgs);
	ep->unexpected.mask = ep->config.ignore_hint;
}

static void rdgram_unexpected_index(struct rdgram_endpoint *ep, struct rdgram_msg *msg)
{
	u64 key = msg->tag & ~ep->unexpected.mask;

	rdgram_index_add(&ep->unexpected.index, &msg->by_tag, key,
			 rdgram_match_source(NULL, msg->flags));
	rdgram_index_add(&ep->unexpected.index, &msg->by_source, key,
			 rdgram_match_source(msg->peer, msg->flags));
}

static void rdgram_unexpected_unindex(struct rdgram_endpoint *ep, struct rdgram_msg *msg)
{
	rdgram_index_del(&ep->unexpected.index, &msg->by_tag);
	rdgram_index_del(&ep->unexpected.index, &msg->by_source);
}

void rdgram_unexpected_add(struct rdgram_msg *msg)
{
	struct rdgram_endpoint *ep = msg->peer->ep;

	list_add_tail(&msg->unexpected_node, &ep->unexpected.msgs);
	ep->unexpected.nr++;
	rdgram_unexpected_index(ep, msg);
}

/* Whether it is unexpected, claimed or neither. */
void rdgram_unexpected_del(struct rdgram_msg *msg)
{
	struct rdgram_endpoint *ep = msg->peer->ep;

	if (msg->token) {
		rdgram_index_del(&ep->unexpected.claimed, &msg->by_tag);
	} else if (!list_empty(&msg->unexpected_node)) {
		if (unlikely(ep->core->matching.msg == msg))
			ep->core->matching.msg = NULL;
		rdgram_cursors_pass(&ep->cursors, &msg->unexpected_node);
		list_del_init(&msg->unexpected_node);
		ep->unexpected.nr--;
		rdgram_unexpected_unindex(ep, msg);
	}
}

/* Only its token finds it from now on. */
void rdgram_unexpected_claim(struct rdgram_msg *msg)
{
	struct rdgram_endpoint *ep = msg->peer->ep;

	rdgram_unexpected_del(msg);
	msg->token = ++ep->core->order;
	rdgram_index_add(&ep->unexpected.claimed, &msg->by_tag, msg->token, 0);
}

struct rdgram_msg *rdgram_unexpected_claimed(struct rdgram_endpoint *ep, u64 token)
{
	struct rdgram_index_node *node = rdgram_index_find(&ep->unexpected.claimed, token, 0);

	return node ? container_of(node, struct rdgram_msg, by_tag) : NULL;
}

/* Index each message anew, oldest first, so that equal keys end up in order of arrival. */
static bool rdgram_unexpected_rekey(struct rdgram_endpoint *ep)
{
	struct rdgram_cursor *cursor = &ep->unexpected.rekeyed;

	while (cursor->seen->next != &ep->unexpected.msgs) {
		struct rdgram_msg *msg;

		cursor->seen = cursor->seen->next;
		msg = list_entry(cursor->seen, struct rdgram_msg, unexpected_node);
		rdgram_unexpected_unindex(ep, msg);
		rdgram_unexpected_index(ep, msg);
		if (!rdgram_spend(ep->core, 3))
			return false;
	}
	rdgram_cursor_clear(cursor);
	return true;
}

/*
 * Leave more bits out of the keys, since Open MPI, for one, ignores the same bit in
 * every receive. Returns false if the steps ran out, and the index is not yet of use.
 */
bool rdgram_unexpected_learn(struct rdgram_endpoint *ep, u64 ignore)
{
	struct rdgram_unexpected *unexpected = &ep->unexpected;
	u64 mask = unexpected->mask | ignore;

	if (unlikely(mask != unexpected->mask) &&
	    hweight64(mask & ~ep->config.ignore_hint) <= RDGRAM_LEARNED_BITS) {
		unexpected->mask = mask;
		rdgram_cursor_set(&ep->cursors, &unexpected->rekeyed, &unexpected->msgs);
	}
	return likely(!unexpected->rekeyed.seen) || rdgram_unexpected_rekey(ep);
}

/* Messages with one key can still differ in bits of the mask that @op does not ignore. */
static struct rdgram_msg *rdgram_unexpected_lookup(const struct rdgram_op *op, bool *sure)
{
	struct rdgram_index_node *node;
	struct rdgram_endpoint *ep = op->ep;
	struct rdgram_msg *msg;
	u32 compares = 0;

	node = rdgram_index_find(&ep->unexpected.index, op->tag & ~ep->unexpected.mask,
				 rdgram_match_source(op->peer, op->flags));
	for (; node; node = rdgram_index_next(node)) {
		msg = op->peer ? container_of(node, struct rdgram_msg, by_source) :
				 container_of(node, struct rdgram_msg, by_tag);
		if (rdgram_match_tag(op, msg->tag))
			return msg;
		if (!(++compares % RDGRAM_STEP_COMPARES) && !rdgram_spend(ep->core, 1))
			return NULL;
	}
	*sure = true;
	return NULL;
}

static bool rdgram_unexpected_matches(const struct rdgram_op *op, struct list_head *node)
{
	const struct rdgram_msg *msg = list_entry(node, struct rdgram_msg, unexpected_node);

	return rdgram_match(op, msg->peer, msg->flags, msg->tag);
}

/* The oldest message that @op takes, NULL, or ERR_PTR(-EINPROGRESS) if the steps ran out. */
struct rdgram_msg *rdgram_unexpected_search(struct rdgram_op *op)
{
	struct rdgram_endpoint *ep = op->ep;
	struct list_head *node;
	bool sure = false;

	if (!op->rx.search && !(op->rx.ignore & ~ep->unexpected.mask)) {
		struct rdgram_msg *msg = rdgram_unexpected_lookup(op, &sure);

		if (msg || sure)
			return msg;
	}
	node = rdgram_search(ep, &ep->unexpected.msgs, op, rdgram_unexpected_matches);
	return IS_ERR_OR_NULL(node) ? ERR_CAST(node) :
				      list_entry(node, struct rdgram_msg, unexpected_node);
}
