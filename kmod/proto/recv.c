// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Receives and peeks: pairing them with messages, and completing them. */
#include "internal.h"

void rdgram_recv_fail(struct rdgram_op *op, int status)
{
	rdgram_posted_del(op);
	rdgram_op_finish(op->ep->core, op, status, RDGRAM_OUTCOME_NONE);
}

/* Complete the receive that @msg is paired with, and be done with both. */
void rdgram_recv_finish(struct rdgram_msg *msg, int status)
{
	struct rdgram_op *op = msg->op;

	rdgram_msg_destroy(msg);
	rdgram_op_finish(op->ep->core, op, status, RDGRAM_OUTCOME_NONE);
}

/* Give @msg to @op, which is no longer posted. Returns whether others may still have it. */
static bool rdgram_recv_pair(struct rdgram_op *op, struct rdgram_msg *msg)
{
	struct rdgram_ep *ep = op->ep;
	bool stays = !(op->flags & RDGRAM_F_CLAIM);

	op->peer = msg->peer;
	op->cqe.flags = msg->flags;
	op->cqe.tag = msg->tag;
	op->cqe.data = msg->imm;
	op->cqe.len = msg->len;
	rdgram_unlink(&op->peer_node);

	if (op->cqe.opcode == RDGRAM_OP_RECV) {
		rdgram_unexpected_del(msg);
		rdgram_unlink(&msg->work);
		msg->op = op;
		op->rx.msg = msg;
		msg->need = min(msg->need, op->len);
		return false;
	}
	if (!stays) {
		rdgram_unexpected_del(msg);
		msg->token = ++ep->core->order;
		op->cqe.token = msg->token;
		rdgram_index_add(&ep->claimed, &msg->by_tag, msg->token, 0);
	}
	rdgram_op_finish(ep->core, op, 0, RDGRAM_OUTCOME_NONE);
	return stays;
}

/* @msg is next in its peer's order. The caller goes on to rdgram_msg_update(). */
void rdgram_recv_offer(struct rdgram_msg *msg)
{
	struct rdgram_peer *peer = msg->peer;
	struct list_head *missed = &peer->ep->unindexed;
	struct rdgram_op *op;

	if (unlikely(!peer->visible))
		rdgram_peer_reveal(peer);
	while ((op = rdgram_posted_next(peer, msg->flags, msg->tag, &missed))) {
		rdgram_posted_del(op);
		if (!rdgram_recv_pair(op, msg))
			return;
	}
	rdgram_count(peer, RDGRAM_C_UNEXPECTED, 1);
	rdgram_unexpected_add(msg);
}

static int rdgram_recv_claimed(struct rdgram_ep *ep, struct rdgram_peer *peer, struct rdgram_op *op)
{
	struct rdgram_index_node *node = rdgram_index_find(&ep->claimed, op->rx.token, 0);
	struct rdgram_msg *msg = node ? container_of(node, struct rdgram_msg, by_tag) : NULL;

	if (!msg || (peer && peer != msg->peer))
		return -ENOENT;
	rdgram_op_accept(ep, peer, op);
	rdgram_recv_pair(op, msg);
	rdgram_msg_update(msg);
	return 0;
}

static void rdgram_recv_post(struct rdgram_op *op)
{
	struct rdgram_peer *peer = op->peer;

	if (!peer) {
		if (op->ep->status)
			rdgram_recv_fail(op, op->ep->status);
		else
			rdgram_posted_add(op);
		return;
	}
	list_add_tail(&op->peer_node, &peer->recvs);
	if (rdgram_peer_ended(peer)) {
		rdgram_peer_settle(peer);
		return;
	}
	rdgram_posted_add(op);
	if (unlikely(peer->state == RDGRAM_PEER_IDLE))
		rdgram_handshake_start(peer);
}

int rdgram_recv_submit(struct rdgram_ep *ep, struct rdgram_peer *peer, struct rdgram_op *op)
{
	bool peek = op->cqe.opcode == RDGRAM_OP_PEEK;
	bool waits = !peek || op->flags & RDGRAM_F_WAIT;
	bool ended = peer ? peer->status : ep->status;
	u32 steps = RDGRAM_SEARCH_STEPS;
	struct rdgram_msg *msg = NULL;

	if (unlikely(op->cqe.status)) {
		rdgram_op_accept(ep, peer, op);
		rdgram_recv_fail(op, op->cqe.status);
		return 0;
	}
	if (!peek && op->flags & RDGRAM_F_CLAIM)
		return rdgram_recv_claimed(ep, peer, op);

	if (op->rx.ignore & ~ep->match_mask)
		rdgram_unexpected_learn(ep, op->rx.ignore);
	if (ep->nr_unexpected) {
		op->ep = ep;
		op->peer = peer;
		msg = rdgram_unexpected_search(op, &steps);
		if (!msg && !steps)
			return -EINPROGRESS;
	}
	if (!msg && waits && !ended && rdgram_posted_full(ep, op->rx.ignore))
		return -ETOOMANYREFS;

	rdgram_op_accept(ep, peer, op);
	if (msg) {
		rdgram_recv_pair(op, msg);
		rdgram_msg_update(msg);
	} else if (!waits && !ended) {
		rdgram_recv_fail(op, -ENOMSG);
	} else {
		rdgram_recv_post(op);
	}
	return 0;
}

int rdgram_recv_cancel(struct rdgram_core *core, struct rdgram_ep *ep, struct rdgram_op *cancel)
{
	u32 steps = RDGRAM_SEARCH_STEPS;
	struct rdgram_op *op = NULL;

	if (ep) {
		op = rdgram_posted_search(ep, cancel, &steps);
	} else {
		list_for_each_entry(ep, &core->endpoints, node) {
			op = rdgram_posted_search(ep, cancel, &steps);
			if (op || !steps)
				break;
		}
	}
	if (!op)
		return steps ? -ENOENT : -EINPROGRESS;
	rdgram_recv_fail(op, -ECANCELED);
	return 0;
}
