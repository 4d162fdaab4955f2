// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The rule of tag matching, and offering a message to the receives that wait. */
#include "../proto.h"

u64 rdgram_match_source(const struct rdgram_peer *peer, u16 flags)
{
	return (peer ? 2 * peer->handle : 0) + (flags & RDGRAM_F_TAGGED ? 1 : 0);
}

bool rdgram_match_tag(const struct rdgram_op *op, u64 tag)
{
	return !((op->tag ^ tag) & ~op->rx.ignore);
}

bool rdgram_match(const struct rdgram_op *op, const struct rdgram_peer *peer, u16 flags, u64 tag)
{
	return (!op->peer || op->peer == peer) && !((op->flags ^ flags) & RDGRAM_F_TAGGED) &&
	       rdgram_match_tag(op, tag);
}

static void rdgram_search_mark(struct rdgram_endpoint *ep, const struct rdgram_op *op,
			       struct list_head *seen)
{
	ep->search.id = op->rx.search;
	rdgram_cursor_set(&ep->cursors, &ep->search.cursor, seen);
}

/*
 * The first node of @list that is @wanted, or NULL. A process can make such a list very
 * long, so this can return ERR_PTR(-EINPROGRESS), and then goes on where it stopped.
 */
struct list_head *rdgram_search(struct rdgram_endpoint *ep, struct list_head *list,
				struct rdgram_op *op,
				bool (*wanted)(const struct rdgram_op *op, struct list_head *node))
{
	struct rdgram_search *search = &ep->search;
	struct list_head *node;
	u32 compares = 0;

	if (!op->rx.search)
		op->rx.search = ++ep->core->order;
	node = search->id == op->rx.search ? search->cursor.seen : list;
	while (node->next != list) {
		node = node->next;
		if (wanted(op, node)) {
			search->id = 0;
			rdgram_cursor_clear(&search->cursor);
			/* A pool goes on from here for its next message. */
			if (op->flags & RDGRAM_F_POOL)
				rdgram_search_mark(ep, op, node->prev);
			return node;
		}
		if (!(++compares % RDGRAM_STEP_COMPARES) && !rdgram_spend(ep->core, 1))
			break;
	}
	/* Also at the end, since a cancel comes back here when another endpoint holds it up. */
	rdgram_search_mark(ep, op, node);
	return node->next == list ? NULL : ERR_PTR(-EINPROGRESS);
}

/* Leave the rest of the matching for @peer to the match stage. */
void rdgram_match_defer(struct rdgram_peer *peer)
{
	rdgram_core_of(peer)->matching.peer = peer;
}

void rdgram_match_forget(struct rdgram_peer *peer)
{
	struct rdgram_matching *matching = &rdgram_core_of(peer)->matching;

	if (matching->peer == peer)
		matching->peer = NULL;
}

/* Show @msg to the waiting peeks, until a receive or claim takes it. Returns whether one did. */
static bool rdgram_match_posted(struct rdgram_msg *msg)
{
	struct rdgram_peer *peer = msg->peer;
	struct rdgram_core *core = rdgram_core_of(peer);
	struct list_head *missed = &peer->ep->posted.unindexed;
	struct rdgram_op *op;

	while ((op = rdgram_posted_next(peer, msg->flags, msg->tag, &missed))) {
		if (rdgram_recv_offer(op, msg))
			return true;
		if (rdgram_spent(core)) {
			core->matching.msg = msg;
			rdgram_match_defer(peer);
			return false;
		}
	}
	rdgram_count(peer, RDGRAM_C_UNEXPECTED, 1);
	return false;
}

/* @msg is next in its peer's order. The caller goes on to rdgram_msg_update(). */
void rdgram_match_offer(struct rdgram_msg *msg)
{
	if (unlikely(!msg->peer->visible))
		rdgram_peer_reveal(msg->peer);
	if (!rdgram_match_posted(msg))
		rdgram_unexpected_add(msg);
}

void rdgram_stage_match(struct rdgram_core *core)
{
	struct rdgram_matching left = core->matching;

	core->matching.peer = NULL;
	core->matching.msg = NULL;
	if (left.msg) {
		rdgram_match_posted(left.msg);
		rdgram_msg_update(left.msg);
	}
	if (left.peer && rdgram_peer_live(left.peer))
		rdgram_msgs_announce(left.peer);
	if (core->matching.pool)
		rdgram_pool_catch_up(core->matching.pool);
}
