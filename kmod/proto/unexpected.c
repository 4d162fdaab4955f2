// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Messages that have no receive, indexed by source and by the tag less the
 * endpoint's match_mask. A receive that ignores only bits of that mask finds
 * its match in the index; any other takes a search in order of arrival.
 */
#include "internal.h"

/* How many bits the mask may gain from receives. */
#define RDGRAM_LEARNED_BITS	4
/* A gain rebuilds the index in one hold of the lock, so it waits while there are more. */
#define RDGRAM_LEARN_MESSAGES	16384

static void rdgram_unexpected_index(struct rdgram_ep *ep, struct rdgram_msg *msg)
{
	u64 key = msg->tag & ~ep->match_mask;

	rdgram_index_add(&ep->unexpected_index, &msg->by_tag, key,
			 rdgram_match_source(NULL, msg->flags));
	rdgram_index_add(&ep->unexpected_index, &msg->by_source, key,
			 rdgram_match_source(msg->peer, msg->flags));
}

static void rdgram_unexpected_unindex(struct rdgram_ep *ep, struct rdgram_msg *msg)
{
	rdgram_index_del(&ep->unexpected_index, &msg->by_tag);
	rdgram_index_del(&ep->unexpected_index, &msg->by_source);
}

void rdgram_unexpected_add(struct rdgram_msg *msg)
{
	struct rdgram_ep *ep = msg->peer->ep;

	list_add_tail(&msg->unexpected, &ep->unexpected);
	ep->nr_unexpected++;
	rdgram_unexpected_index(ep, msg);
}

/* Whether it is unexpected, claimed or neither. */
void rdgram_unexpected_del(struct rdgram_msg *msg)
{
	struct rdgram_ep *ep = msg->peer->ep;

	if (msg->token) {
		rdgram_index_del(&ep->claimed, &msg->by_tag);
	} else if (!list_empty(&msg->unexpected)) {
		rdgram_cursor_pass(ep, &msg->unexpected);
		list_del_init(&msg->unexpected);
		ep->nr_unexpected--;
		rdgram_unexpected_unindex(ep, msg);
	}
}

/* Open MPI, for one, ignores the same bit in every receive. */
void rdgram_unexpected_learn(struct rdgram_ep *ep, u64 ignore)
{
	u64 mask = ep->match_mask | ignore;
	struct rdgram_msg *msg;

	if (hweight64(mask & ~ep->config.ignore_hint) > RDGRAM_LEARNED_BITS ||
	    ep->nr_unexpected > RDGRAM_LEARN_MESSAGES)
		return;
	list_for_each_entry(msg, &ep->unexpected, unexpected)
		rdgram_unexpected_unindex(ep, msg);
	ep->match_mask = mask;
	list_for_each_entry(msg, &ep->unexpected, unexpected)
		rdgram_unexpected_index(ep, msg);
}

/* Messages with one key can still differ in bits of the mask that @op does not ignore. */
static struct rdgram_msg *rdgram_unexpected_lookup(const struct rdgram_op *op, u32 *steps)
{
	struct rdgram_index_node *node;
	struct rdgram_ep *ep = op->ep;
	struct rdgram_msg *msg;

	node = rdgram_index_find(&ep->unexpected_index, op->rx.tag & ~ep->match_mask,
				 rdgram_match_source(op->peer, op->flags));
	for (; node && *steps; node = rdgram_index_next(node), (*steps)--) {
		msg = op->peer ? container_of(node, struct rdgram_msg, by_source) :
				 container_of(node, struct rdgram_msg, by_tag);
		if (rdgram_match_tag(op, msg->tag))
			return msg;
	}
	return NULL;
}

/* The oldest message that @op takes. With NULL and *@steps at 0, the search is not over. */
struct rdgram_msg *rdgram_unexpected_search(struct rdgram_op *op, u32 *steps)
{
	struct rdgram_ep *ep = op->ep;
	struct list_head *node;
	struct rdgram_msg *msg;

	if (!op->rx.search && !(op->rx.ignore & ~ep->match_mask)) {
		msg = rdgram_unexpected_lookup(op, steps);
		if (msg || *steps)
			return msg;
	}
	while ((node = rdgram_cursor_step(ep, &ep->unexpected, op, steps))) {
		msg = list_entry(node, struct rdgram_msg, unexpected);
		if (rdgram_match(op, msg->peer, msg->flags, msg->tag))
			return msg;
	}
	return NULL;
}
