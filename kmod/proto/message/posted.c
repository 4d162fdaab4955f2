// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Posted receives, indexed by source, by ignore mask and by the rest of the
 * tag. A message makes a look-up for each mask that is in use, so its cost in
 * the softirq is bounded however many receives there are.
 */
#include "../proto.h"

/* Receives that find all masks taken are tried one by one. */
#define RDGRAM_UNINDEXED_MAX	1024

#define rdgram_for_each_mask(mask, posted) \
	for (mask = (posted)->masks; mask < (posted)->masks + (posted)->nr_masks; mask++)

void rdgram_posted_init(struct rdgram_endpoint *ep)
{
	INIT_LIST_HEAD(&ep->posted.ops);
	INIT_LIST_HEAD(&ep->posted.unindexed);
	INIT_LIST_HEAD(&ep->posted.late);
}

static u64 rdgram_posted_key(const struct rdgram_endpoint *ep, const struct rdgram_mask *mask,
			     u64 source)
{
	return source * RDGRAM_MASKS + (mask - ep->posted.masks);
}

/* The entry that has @ignore, or else one without users, or NULL. */
static struct rdgram_mask *rdgram_posted_mask(struct rdgram_endpoint *ep, u64 ignore)
{
	struct rdgram_mask *mask, *unused = NULL;

	rdgram_for_each_mask(mask, &ep->posted) {
		if (mask->ignore == ignore)
			return mask;
		if (!mask->users && !unused)
			unused = mask;
	}
	return unused ?: ep->posted.nr_masks < RDGRAM_MASKS ? mask : NULL;
}

bool rdgram_posted_full(struct rdgram_endpoint *ep, u64 ignore)
{
	return ep->posted.nr_unindexed >= RDGRAM_UNINDEXED_MAX && !rdgram_posted_mask(ep, ignore);
}

void rdgram_posted_add(struct rdgram_op *op)
{
	struct rdgram_endpoint *ep = op->ep;
	struct rdgram_mask *mask = rdgram_posted_mask(ep, op->rx.ignore);

	list_add_tail(&op->node, &ep->posted.ops);
	ep->posted.inline_seen |= op->flags & RDGRAM_F_INLINE;
	if (unlikely(!mask)) {
		list_add_tail(&op->rx.unindexed_node, &ep->posted.unindexed);
		ep->posted.nr_unindexed++;
		return;
	}
	ep->posted.nr_masks += mask == ep->posted.masks + ep->posted.nr_masks;
	mask->ignore = op->rx.ignore;
	mask->users++;
	op->rx.mask = mask;
	rdgram_index_add(&ep->posted.index, &op->rx.index, op->tag & ~mask->ignore,
			 rdgram_posted_key(ep, mask, rdgram_match_source(op->peer, op->flags)));
}

/* Does nothing to an operation that is not posted. */
void rdgram_posted_del(struct rdgram_op *op)
{
	struct rdgram_endpoint *ep = op->ep;

	rdgram_cursors_pass(&ep->cursors, &op->node);
	rdgram_unlink(&op->node);
	ep->posted.nr_late -= op->state == RDGRAM_OPSTATE_REPORTED;
	if (op->rx.mask) {
		rdgram_index_del(&ep->posted.index, &op->rx.index);
		op->rx.mask->users--;
		op->rx.mask = NULL;
		while (ep->posted.nr_masks && !ep->posted.masks[ep->posted.nr_masks - 1].users)
			ep->posted.nr_masks--;
	} else if (!list_empty(&op->rx.unindexed_node)) {
		list_del_init(&op->rx.unindexed_node);
		ep->posted.nr_unindexed--;
	}
}

/* @op, which is posted, is about to be reported. It keeps its place among the receives. */
void rdgram_posted_keep_late(struct rdgram_op *op)
{
	struct rdgram_endpoint *ep = op->ep;

	/* The oldest is the likeliest to wait for a message that will never come. */
	if (ep->posted.nr_late >= ep->config.max_envelopes)
		rdgram_recv_fail(list_first_entry(&ep->posted.late, struct rdgram_op, node),
				 -ECANCELED);
	rdgram_cursors_pass(&ep->cursors, &op->node);
	list_move_tail(&op->node, &ep->posted.late);
	ep->posted.nr_late++;
	op->flags &= ~RDGRAM_F_INLINE;
}

static inline struct rdgram_op *rdgram_posted_older(struct rdgram_endpoint *ep,
						    struct rdgram_op *best,
						    const struct rdgram_mask *mask, u64 source,
						    u64 tag)
{
	struct rdgram_index_node *node;
	struct rdgram_op *op;

	node = rdgram_index_find(&ep->posted.index, tag & ~mask->ignore,
				 rdgram_posted_key(ep, mask, source));
	if (!node)
		return best;
	op = container_of(node, struct rdgram_op, rx.index);
	return best && best->order < op->order ? best : op;
}

/*
 * The oldest posted receive or peek that takes such a message. *@missed starts
 * as &ep->posted.unindexed, and spares further calls for that message those it missed.
 */
struct rdgram_op *rdgram_posted_next(struct rdgram_peer *peer, u16 flags, u64 tag,
				     struct list_head **missed)
{
	u64 directed = rdgram_match_source(peer, flags), any = rdgram_match_source(NULL, flags);
	struct rdgram_op *op, *best = NULL;
	struct rdgram_endpoint *ep = peer->ep;
	struct rdgram_mask *mask;
	u32 compares = 0;

	rdgram_spend(ep->core, ep->posted.nr_masks / 2);
	rdgram_for_each_mask(mask, &ep->posted) {
		if (!mask->users)
			continue;
		if (!list_empty(&peer->rx.recvs))
			best = rdgram_posted_older(ep, best, mask, directed, tag);
		best = rdgram_posted_older(ep, best, mask, any, tag);
	}
	for (; (*missed)->next != &ep->posted.unindexed; *missed = &op->rx.unindexed_node) {
		op = list_first_entry(*missed, struct rdgram_op, rx.unindexed_node);
		rdgram_spend(ep->core, !(++compares % RDGRAM_STEP_COMPARES));
		if (best && op->order > best->order)
			break;
		if (rdgram_match(op, peer, flags, tag))
			return op;
	}
	return best;
}

struct rdgram_op *rdgram_posted_find(struct rdgram_peer *peer, u16 flags, u64 tag)
{
	struct list_head *missed = &peer->ep->posted.unindexed;

	return rdgram_posted_next(peer, flags, tag, &missed);
}

/* One that is to fail with its peer only waits for that peer's messages to be copied. */
static bool rdgram_posted_cancels(const struct rdgram_op *cancel, struct list_head *node)
{
	const struct rdgram_op *op = list_entry(node, struct rdgram_op, node);

	return op->result.cqe.cookie == cancel->result.cqe.cookie &&
	       !(op->peer && rdgram_peer_ended(op->peer));
}

/* The oldest with the cookie of @cancel, NULL, or ERR_PTR(-EINPROGRESS) if the steps ran out. */
struct rdgram_op *rdgram_posted_search(struct rdgram_endpoint *ep, struct rdgram_op *cancel)
{
	struct list_head *node = rdgram_search(ep, &ep->posted.ops, cancel, rdgram_posted_cancels);

	return IS_ERR_OR_NULL(node) ? ERR_CAST(node) : list_entry(node, struct rdgram_op, node);
}

/* All peers have ended, and each fails its own receives. Returns false if the steps ran out. */
bool rdgram_posted_fail_all(struct rdgram_endpoint *ep, int status)
{
	struct rdgram_op *op, *next;

	list_for_each_entry_safe(op, next, &ep->posted.late, node) {
		rdgram_recv_fail(op, status);
		if (rdgram_spent(ep->core))
			return false;
	}
	list_for_each_entry_safe(op, next, &ep->posted.ops, node) {
		if (op->peer)
			rdgram_posted_del(op);
		else
			rdgram_recv_fail(op, status);
		if (!rdgram_spend(ep->core, 1))
			return false;
	}
	return true;
}
