// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Tag matching. Posted receives and unexpected messages are indexed by source
 * and by the tag less the endpoint's match_mask. A receive that ignores only
 * bits of that mask finds its match in the index; any other takes a search in
 * order of arrival.
 */
#include "internal.h"

/* How many bits the mask may gain from receives. Each gain rebuilds the indexes. */
#define RDGRAM_LEARNED_BITS	4

static u64 rdgram_match_source(const struct rdgram_peer *peer, u16 flags)
{
	return (peer ? 2 * peer->handle : 0) + (flags & RDGRAM_F_TAGGED ? 1 : 0);
}

static bool rdgram_match_tag(const struct rdgram_op *op, u64 tag)
{
	return !((op->rx.tag ^ tag) & ~op->rx.ignore);
}

static bool rdgram_match(const struct rdgram_op *op, const struct rdgram_peer *peer, u16 flags,
			 u64 tag)
{
	return (!op->peer || op->peer == peer) && !((op->flags ^ flags) & RDGRAM_F_TAGGED) &&
	       rdgram_match_tag(op, tag);
}

static bool rdgram_match_indexed(const struct rdgram_op *op)
{
	return !(op->rx.ignore & ~op->ep->match_mask);
}

static void rdgram_match_index_op(struct rdgram_op *op)
{
	struct rdgram_ep *ep = op->ep;

	if (rdgram_match_indexed(op))
		rdgram_index_add(&ep->posted_index, &op->rx.index, op->rx.tag & ~ep->match_mask,
				 rdgram_match_source(op->peer, op->flags));
	else
		list_add_tail(&op->work, &ep->posted_wild);
}

static void rdgram_match_unindex_op(struct rdgram_op *op)
{
	rdgram_index_del(&op->ep->posted_index, &op->rx.index);
	rdgram_unlink(&op->work);
}

void rdgram_match_add_op(struct rdgram_op *op)
{
	list_add_tail(&op->node, &op->ep->posted);
	rdgram_match_index_op(op);
}

void rdgram_match_del_op(struct rdgram_op *op)
{
	rdgram_bookmarks_pass(op->ep, &op->node);
	rdgram_unlink(&op->node);
	rdgram_match_unindex_op(op);
}

static void rdgram_match_index_msg(struct rdgram_ep *ep, struct rdgram_msg *msg)
{
	u64 key = msg->tag & ~ep->match_mask;

	rdgram_index_add(&ep->unexpected_index, &msg->by_tag, key,
			 rdgram_match_source(NULL, msg->flags));
	rdgram_index_add(&ep->unexpected_index, &msg->by_source, key,
			 rdgram_match_source(msg->peer, msg->flags));
}

static void rdgram_match_unindex_msg(struct rdgram_ep *ep, struct rdgram_msg *msg)
{
	rdgram_index_del(&ep->unexpected_index, &msg->by_tag);
	rdgram_index_del(&ep->unexpected_index, &msg->by_source);
}

void rdgram_match_add_msg(struct rdgram_msg *msg)
{
	struct rdgram_ep *ep = msg->peer->ep;

	list_add_tail(&msg->unexpected, &ep->unexpected);
	ep->nr_unexpected++;
	rdgram_match_index_msg(ep, msg);
}

/* Whether it is unexpected, claimed or neither. */
void rdgram_match_del_msg(struct rdgram_msg *msg)
{
	struct rdgram_ep *ep = msg->peer->ep;

	if (msg->token) {
		rdgram_index_del(&ep->claimed, &msg->by_tag);
	} else if (!list_empty(&msg->unexpected)) {
		rdgram_unlink(&msg->unexpected);
		ep->nr_unexpected--;
		rdgram_match_unindex_msg(ep, msg);
	}
}

/* Open MPI, for one, ignores the same bit in every receive. */
void rdgram_match_learn(struct rdgram_ep *ep, u64 ignore)
{
	u64 mask = ep->match_mask | ignore;
	struct rdgram_msg *msg;
	struct rdgram_op *op;

	if (hweight64(mask & ~ep->config.ignore_hint) > RDGRAM_LEARNED_BITS)
		return;
	list_for_each_entry(op, &ep->posted, node)
		rdgram_match_unindex_op(op);
	list_for_each_entry(msg, &ep->unexpected, unexpected)
		rdgram_match_unindex_msg(ep, msg);
	ep->match_mask = mask;
	list_for_each_entry(op, &ep->posted, node)
		rdgram_match_index_op(op);
	list_for_each_entry(msg, &ep->unexpected, unexpected)
		rdgram_match_index_msg(ep, msg);
}

static struct rdgram_op *rdgram_match_older(struct rdgram_ep *ep, struct rdgram_op *best,
					    u64 source, u64 tag)
{
	struct rdgram_index_node *node;

	for (node = rdgram_index_find(&ep->posted_index, tag & ~ep->match_mask, source); node;
	     node = rdgram_index_next(node)) {
		struct rdgram_op *op = container_of(node, struct rdgram_op, rx.index);

		if (best && op->order > best->order)
			break;
		if (rdgram_match_tag(op, tag))
			return op;
	}
	return best;
}

/* The oldest posted receive or peek that takes such a message. */
struct rdgram_op *rdgram_match_find_op(struct rdgram_peer *peer, u16 flags, u64 tag)
{
	struct rdgram_op *op, *best = NULL;
	struct rdgram_ep *ep = peer->ep;

	if (!list_empty(&peer->recvs))
		best = rdgram_match_older(ep, best, rdgram_match_source(peer, flags), tag);
	best = rdgram_match_older(ep, best, rdgram_match_source(NULL, flags), tag);
	list_for_each_entry(op, &ep->posted_wild, work) {
		if (best && op->order > best->order)
			break;
		if (rdgram_match(op, peer, flags, tag))
			return op;
	}
	return best;
}

/* The oldest unexpected message that @op takes. */
struct rdgram_msg *rdgram_match_find_msg(const struct rdgram_op *op)
{
	struct rdgram_index_node *node;
	struct rdgram_ep *ep = op->ep;
	struct rdgram_msg *msg;

	if (!rdgram_match_indexed(op)) {
		list_for_each_entry(msg, &ep->unexpected, unexpected)
			if (rdgram_match(op, msg->peer, msg->flags, msg->tag))
				return msg;
		return NULL;
	}
	for (node = rdgram_index_find(&ep->unexpected_index, op->rx.tag & ~ep->match_mask,
				      rdgram_match_source(op->peer, op->flags));
	     node; node = rdgram_index_next(node)) {
		msg = op->peer ? container_of(node, struct rdgram_msg, by_source) :
				 container_of(node, struct rdgram_msg, by_tag);
		if (rdgram_match_tag(op, msg->tag))
			return msg;
	}
	return NULL;
}
