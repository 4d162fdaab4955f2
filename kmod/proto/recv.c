// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Receives and peeks: pairing them with messages, and completing them. */
#include "internal.h"

void rdgram_recv_fail(struct rdgram_op *op, int status)
{
	rdgram_match_del_op(op);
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
		rdgram_match_del_msg(msg);
		rdgram_unlink(&msg->work);
		msg->op = op;
		op->rx.msg = msg;
		msg->need = min(msg->need, op->len);
		return false;
	}
	if (!stays) {
		rdgram_match_del_msg(msg);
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
	struct rdgram_op *op;

	if (unlikely(!peer->visible))
		rdgram_peer_reveal(peer);
	while ((op = rdgram_match_find_op(peer, msg->flags, msg->tag))) {
		rdgram_match_del_op(op);
		if (!rdgram_recv_pair(op, msg))
			return;
	}
	rdgram_count(peer, RDGRAM_C_UNEXPECTED, 1);
	rdgram_match_add_msg(msg);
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
			rdgram_match_add_op(op);
		return;
	}
	list_add_tail(&op->peer_node, &peer->recvs);
	if (rdgram_peer_ended(peer)) {
		rdgram_peer_settle(peer);
		return;
	}
	rdgram_match_add_op(op);
	if (unlikely(peer->state == RDGRAM_PEER_IDLE))
		rdgram_handshake_start(peer);
}

int rdgram_recv_submit(struct rdgram_ep *ep, struct rdgram_peer *peer, struct rdgram_op *op)
{
	bool peek = op->cqe.opcode == RDGRAM_OP_PEEK;
	struct rdgram_msg *msg = NULL;

	if (!peek && op->flags & RDGRAM_F_CLAIM && !op->cqe.status)
		return rdgram_recv_claimed(ep, peer, op);

	rdgram_op_accept(ep, peer, op);
	if (op->cqe.status) {
		rdgram_recv_fail(op, op->cqe.status);
		return 0;
	}
	if (op->rx.ignore & ~ep->match_mask)
		rdgram_match_learn(ep, op->rx.ignore);
	if (ep->nr_unexpected)
		msg = rdgram_match_find_msg(op);
	if (msg) {
		rdgram_recv_pair(op, msg);
		rdgram_msg_update(msg);
	} else if (peek && !(op->flags & RDGRAM_F_WAIT) && !(peer ? peer->status : ep->status)) {
		rdgram_recv_fail(op, -ENOMSG);
	} else {
		rdgram_recv_post(op);
	}
	return 0;
}

int rdgram_recv_cancel(struct rdgram_ep *ep, u64 cookie)
{
	struct rdgram_op *op;

	list_for_each_entry(op, &ep->posted, node) {
		if (op->cqe.cookie == cookie) {
			rdgram_recv_fail(op, -ECANCELED);
			return 0;
		}
	}
	return -ENOENT;
}
