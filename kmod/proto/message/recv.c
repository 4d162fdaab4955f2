// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Receives, peeks and cancels, from submission to completion. */
#include "../proto.h"

void rdgram_recv_init(struct rdgram_op *op, const struct rdgram_sqe *sqe)
{
	rdgram_index_node_init(&op->rx.index);
	INIT_LIST_HEAD(&op->rx.unindexed_node);
	op->rx.msg = NULL;
	op->rx.mask = NULL;
	op->rx.ignore = sqe->ignore;
	op->rx.search = 0;
}

void rdgram_recv_fail(struct rdgram_op *op, int status)
{
	rdgram_posted_del(op);
	rdgram_op_finish(op->ep->core, op, status, RDGRAM_OUTCOME_NONE);
}

/* Those that name @peer and have no message. Returns false if the steps ran out. */
bool rdgram_recvs_fail_all(struct rdgram_peer *peer, int status)
{
	struct rdgram_op *op, *next;

	list_for_each_entry_safe(op, next, &peer->rx.recvs, peer_node) {
		rdgram_recv_fail(op, status);
		if (rdgram_spent(rdgram_core_of(peer)))
			return false;
	}
	return true;
}

/* Complete the receive that @msg is paired with, and be done with both. */
void rdgram_recv_finish(struct rdgram_msg *msg, int status)
{
	struct rdgram_op *op = msg->op;

	rdgram_msg_destroy(msg);
	rdgram_op_finish(op->ep->core, op, status, RDGRAM_OUTCOME_NONE);
}

void rdgram_recv_describe(struct rdgram_op *op, const struct rdgram_msg *msg)
{
	struct rdgram_cqe *cqe = &op->result.cqe;

	op->peer = msg->peer;
	cqe->flags |= msg->flags;
	cqe->tag = msg->tag;
	cqe->data = msg->imm;
	cqe->len = msg->len;
}

/* Show @msg to @op, which is no longer posted. Returns whether that takes it from all others. */
bool rdgram_recv_pair(struct rdgram_op *op, struct rdgram_msg *msg)
{
	bool claims = op->flags & RDGRAM_F_CLAIM;

	rdgram_recv_describe(op, msg);
	rdgram_unlink(&op->peer_node);

	if (op->opcode == RDGRAM_OP_RECV) {
		op->rx.msg = msg;
		rdgram_msg_match(msg, op);
		return true;
	}
	if (claims) {
		rdgram_unexpected_claim(msg);
		op->result.cqe.token = msg->token;
	}
	rdgram_op_finish(op->ep->core, op, 0, RDGRAM_OUTCOME_NONE);
	return claims;
}

/* Likewise for @op, which is posted. The caller goes on to rdgram_msg_update(). */
bool rdgram_recv_offer(struct rdgram_op *op, struct rdgram_msg *msg)
{
	if (unlikely(op->flags & RDGRAM_F_POOL))
		return rdgram_pool_offer(op, msg);
	if (unlikely(op->state == RDGRAM_OPSTATE_REPORTED)) {
		op->rx.msg = msg;
		rdgram_msg_drop(msg);
		rdgram_recv_fail(op, -ECANCELED);
		return true;
	}
	rdgram_posted_del(op);
	return rdgram_recv_pair(op, msg);
}

/* No message that is here is for @op. */
void rdgram_recv_post(struct rdgram_op *op)
{
	struct rdgram_peer *peer = op->peer;

	if (!peer) {
		if (op->ep->status)
			rdgram_recv_fail(op, op->ep->status);
		else
			rdgram_posted_add(op);
		return;
	}
	if (rdgram_peer_ended(peer) && list_empty(&peer->rx.placing)) {
		rdgram_recv_fail(op, peer->status);
		return;
	}
	list_add_tail(&op->peer_node, &peer->rx.recvs);
	if (unlikely(peer->liveness.resting))
		rdgram_peer_schedule(peer);
	if (rdgram_peer_ended(peer))
		return;
	rdgram_posted_add(op);
	if (unlikely(peer->state == RDGRAM_PEER_IDLE))
		rdgram_handshake_start(peer);
}

/* The message that @op is for, NULL if none has come, or an error. */
static struct rdgram_msg *rdgram_recv_find(struct rdgram_op *op)
{
	struct rdgram_msg *msg;

	if (op->opcode == RDGRAM_OP_RECV && op->flags & RDGRAM_F_CLAIM) {
		msg = rdgram_unexpected_claimed(op->ep, op->data);
		return msg && (!op->peer || op->peer == msg->peer) ? msg : ERR_PTR(-ENOENT);
	}
	if (!rdgram_unexpected_learn(op->ep, op->rx.ignore))
		return ERR_PTR(-EINPROGRESS);
	return op->ep->unexpected.nr ? rdgram_unexpected_search(op) : NULL;
}

int rdgram_recv_submit(struct rdgram_core *core, struct rdgram_op *op)
{
	bool waits = op->opcode == RDGRAM_OP_RECV || op->flags & RDGRAM_F_WAIT;
	bool ended = op->peer ? op->peer->status : op->ep->status;
	struct rdgram_msg *msg;

	if (unlikely(op->result.cqe.status)) {
		rdgram_op_accept(core, op);
		rdgram_recv_fail(op, op->result.cqe.status);
		return 0;
	}
	/* It must not get a message that an older receive is due, or that is being dropped. */
	if (unlikely(core->matching.msg || core->matching.pool ||
		     !list_empty(&core->teardowns.peers)))
		return -EINPROGRESS;
	if (unlikely(op->flags & RDGRAM_F_POOL))
		return rdgram_pool_submit(core, op);
	msg = rdgram_recv_find(op);
	if (IS_ERR(msg))
		return PTR_ERR(msg);
	if (!msg && waits && !ended && rdgram_posted_full(op->ep, op->rx.ignore))
		return -ETOOMANYREFS;

	rdgram_op_accept(core, op);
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
