// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Posted receives, indexed by source, by ignore mask and by the rest of the
 * tag. A message makes a look-up for each mask that is in use, so its cost in
 * the softirq is bounded however many receives there are.
 */
#include "internal.h"

/* Receives that find all masks taken are tried one by one. */
#define RDGRAM_UNINDEXED_MAX	1024

static u64 rdgram_posted_key(const struct rdgram_ep *ep, const struct rdgram_mask *mask, u64 source)
{
	return source * RDGRAM_MASKS + (mask - ep->masks);
}

/* The entry that has @ignore, or else one without users, or NULL. */
static struct rdgram_mask *rdgram_posted_mask(struct rdgram_ep *ep, u64 ignore)
{
	struct rdgram_mask *mask, *unused = NULL;

	for (mask = ep->masks; mask < ep->masks + ep->nr_masks; mask++) {
		if (mask->ignore == ignore)
			return mask;
		if (!mask->users && !unused)
			unused = mask;
	}
	return unused ?: ep->nr_masks < RDGRAM_MASKS ? mask : NULL;
}

bool rdgram_posted_full(struct rdgram_ep *ep, u64 ignore)
{
	return ep->nr_unindexed >= RDGRAM_UNINDEXED_MAX && !rdgram_posted_mask(ep, ignore);
}

void rdgram_posted_add(struct rdgram_op *op)
{
	struct rdgram_ep *ep = op->ep;
	struct rdgram_mask *mask = rdgram_posted_mask(ep, op->rx.ignore);

	list_add_tail(&op->node, &ep->posted);
	ep->inline_seen |= op->flags & RDGRAM_F_INLINE;
	if (unlikely(!mask)) {
		list_add_tail(&op->work, &ep->unindexed);
		ep->nr_unindexed++;
		return;
	}
	ep->nr_masks += mask == ep->masks + ep->nr_masks;
	mask->ignore = op->rx.ignore;
	mask->users++;
	op->rx.mask = mask;
	rdgram_index_add(&ep->posted_index, &op->rx.index, op->rx.tag & ~mask->ignore,
			 rdgram_posted_key(ep, mask, rdgram_match_source(op->peer, op->flags)));
}

/* Does nothing to an operation that is not posted. */
void rdgram_posted_del(struct rdgram_op *op)
{
	struct rdgram_ep *ep = op->ep;

	rdgram_bookmarks_pass(ep, &op->node);
	rdgram_cursor_pass(ep, &op->node);
	rdgram_unlink(&op->node);
	if (op->rx.mask) {
		rdgram_index_del(&ep->posted_index, &op->rx.index);
		op->rx.mask->users--;
		op->rx.mask = NULL;
		while (ep->nr_masks && !ep->masks[ep->nr_masks - 1].users)
			ep->nr_masks--;
	} else if (!list_empty(&op->work)) {
		list_del_init(&op->work);
		ep->nr_unindexed--;
	}
}

static inline struct rdgram_op *rdgram_posted_older(struct rdgram_ep *ep, struct rdgram_op *best,
						    const struct rdgram_mask *mask, u64 source,
						    u64 tag)
{
	struct rdgram_index_node *node;
	struct rdgram_op *op;

	node = rdgram_index_find(&ep->posted_index, tag & ~mask->ignore,
				 rdgram_posted_key(ep, mask, source));
	if (!node)
		return best;
	op = container_of(node, struct rdgram_op, rx.index);
	return best && best->order < op->order ? best : op;
}

/*
 * The oldest posted receive or peek that takes such a message. *@missed starts
 * as &ep->unindexed, and spares further calls for that message those it missed.
 */
struct rdgram_op *rdgram_posted_next(struct rdgram_peer *peer, u16 flags, u64 tag,
				     struct list_head **missed)
{
	u64 directed = rdgram_match_source(peer, flags), any = rdgram_match_source(NULL, flags);
	struct rdgram_op *op, *best = NULL;
	struct rdgram_ep *ep = peer->ep;
	struct rdgram_mask *mask;

	for (mask = ep->masks; mask < ep->masks + ep->nr_masks; mask++) {
		if (!mask->users)
			continue;
		if (!list_empty(&peer->recvs))
			best = rdgram_posted_older(ep, best, mask, directed, tag);
		best = rdgram_posted_older(ep, best, mask, any, tag);
	}
	for (; (*missed)->next != &ep->unindexed; *missed = &op->work) {
		op = list_first_entry(*missed, struct rdgram_op, work);
		if (best && op->order > best->order)
			break;
		if (rdgram_match(op, peer, flags, tag))
			return op;
	}
	return best;
}

struct rdgram_op *rdgram_posted_find(struct rdgram_peer *peer, u16 flags, u64 tag)
{
	struct list_head *missed = &peer->ep->unindexed;

	return rdgram_posted_next(peer, flags, tag, &missed);
}

/* The oldest with the cookie of @cancel, if @steps suffice to find it. */
struct rdgram_op *rdgram_posted_search(struct rdgram_ep *ep, struct rdgram_op *cancel, u32 *steps)
{
	struct list_head *node;

	while ((node = rdgram_cursor_step(ep, &ep->posted, cancel, steps))) {
		struct rdgram_op *op = list_entry(node, struct rdgram_op, node);

		if (op->cqe.cookie == cancel->cqe.cookie)
			return op;
	}
	return NULL;
}
