// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Cancels: finding the operation with a cookie, and choosing how it ends. */
#include "../proto.h"

/* Without an endpoint, it searches them all. */
static struct rdgram_op *rdgram_cancel_find(struct rdgram_core *core, struct rdgram_op *cancel)
{
	struct rdgram_endpoint *ep;
	struct rdgram_op *op;

	if (cancel->ep)
		return rdgram_posted_search(cancel->ep, cancel);
	list_for_each_entry(ep, &core->endpoints, node) {
		op = rdgram_posted_search(ep, cancel);
		if (op)
			return op;
	}
	return NULL;
}

int rdgram_cancel_submit(struct rdgram_core *core, struct rdgram_op *cancel)
{
	/* A pool is not posted until it has caught up. */
	struct rdgram_op *op = core->matching.pool ? ERR_PTR(-EINPROGRESS) :
						     rdgram_cancel_find(core, cancel);

	if (IS_ERR_OR_NULL(op))
		return op ? PTR_ERR(op) : -ENOENT;
	if (!(cancel->flags & RDGRAM_F_DROP)) {
		rdgram_recv_fail(op, -ECANCELED);
		return 0;
	}
	if (op->opcode != RDGRAM_OP_RECV || op->flags & RDGRAM_F_POOL)
		return -EINVAL;
	rdgram_posted_keep_late(op);
	rdgram_op_report(core, op, -ECANCELED, RDGRAM_OUTCOME_NONE);
	rdgram_host_uncount(core, op);
	return 0;
}

/* The oldest send with the cookie that has no result yet, NULL, or ERR_PTR(-EINPROGRESS). */
static struct rdgram_op *rdgram_cancel_find_send(struct rdgram_core *core, struct rdgram_op *cancel)
{
	struct rdgram_op *op = rdgram_send_from(cancel->peer, cancel->rx.search);
	u32 compares = 0;

	for (; op; op = rdgram_send_next(op)) {
		if (op->state == RDGRAM_OPSTATE_PENDING &&
		    op->result.cqe.cookie == cancel->result.cqe.cookie)
			break;
		if (!(++compares % RDGRAM_STEP_COMPARES) && !rdgram_spend(core, 1)) {
			cancel->rx.search = op->tx.seq.key + 1;
			return ERR_PTR(-EINPROGRESS);
		}
	}
	return op;
}

int rdgram_cancel_send_submit(struct rdgram_core *core, struct rdgram_op *cancel)
{
	struct rdgram_peer *peer = cancel->peer;
	struct rdgram_op *op;

	/* Its sends are failing with it. */
	if (rdgram_peer_ended(peer))
		return peer->tx.nr_sends ? -EINPROGRESS : -ENOENT;
	op = rdgram_cancel_find_send(core, cancel);
	if (IS_ERR_OR_NULL(op))
		return op ? PTR_ERR(op) : -ENOENT;

	if (!(cancel->flags & RDGRAM_F_WAIT) || op->tx.outcome == RDGRAM_OUTCOME_NEVER) {
		rdgram_send_cancel(op);
		return 0;
	}
	if (rdgram_send_aborted(&op->tx))
		return -EALREADY;
	/* A one-sided operation can have had a part of its effect. */
	if (!(peer->conv.features & RDGRAM_WIRE_ASK) || op->opcode != RDGRAM_OP_SEND)
		return -EOPNOTSUPP;
	rdgram_send_ask(op);
	return 0;
}
