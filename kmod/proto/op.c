// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What all operations share: one way in, and one way to complete. */
#include "internal.h"

void rdgram_op_init(struct rdgram_op *op, const struct rdgram_sqe *sqe)
{
	op->cqe = (struct rdgram_cqe){ .cookie = sqe->cookie, .opcode = sqe->opcode };
	op->ep = NULL;
	op->peer = NULL;
	INIT_LIST_HEAD(&op->node);
	INIT_LIST_HEAD(&op->peer_node);
	INIT_LIST_HEAD(&op->work);
	INIT_LIST_HEAD(&op->fault_node);
	op->len = sqe->len;
	op->copied = 0;
	op->flags = sqe->flags;
	op->busy = false;
	op->over = false;
	op->reported = false;

	if (sqe->opcode == RDGRAM_OP_SEND) {
		op->cqe.flags = sqe->flags & (RDGRAM_F_TAGGED | RDGRAM_F_DATA);
		op->cqe.tag = sqe->tag;
		op->cqe.data = sqe->data;
		rdgram_ordered_init(&op->tx.seq);
		INIT_LIST_HEAD(&op->tx.ready);
		INIT_LIST_HEAD(&op->tx.chunks);
		op->tx.data = NULL;
		op->tx.counted = 0;
		op->tx.sent = 0;
		op->tx.aborted = 0;
		op->tx.announced = false;
		op->tx.resent = false;
		op->tx.abort_due = false;
		op->tx.rejected = false;
	} else {
		rdgram_index_node_init(&op->rx.index);
		op->rx.msg = NULL;
		op->rx.mask = NULL;
		op->rx.search = 0;
		op->rx.tag = sqe->tag;
		op->rx.ignore = sqe->ignore;
		op->rx.token = sqe->data;
	}
}

void rdgram_op_accept(struct rdgram_ep *ep, struct rdgram_peer *peer, struct rdgram_op *op)
{
	op->ep = ep;
	op->peer = peer;
	op->order = ++ep->core->order;
	op->time = ep->core->now;
	op->cqe.endpoint = ep->number;
	trace_rdgram_submit(ep->core, op);
}

static void rdgram_op_set_result(struct rdgram_op *op, int status, u8 outcome)
{
	op->cqe.status = status;
	op->cqe.outcome = outcome;
	if (op->peer) {
		op->cqe.peer = op->peer->handle;
		op->cqe.context = op->peer->context;
	}
}

/* Complete a buffered send, which the protocol goes on working for. */
void rdgram_op_report(struct rdgram_core *core, struct rdgram_op *op, int status, u8 outcome)
{
	rdgram_op_set_result(op, status, outcome);
	op->reported = true;
	rdgram_host_complete(core, op);
}

static void rdgram_op_retire(struct rdgram_core *core, struct rdgram_op *op)
{
	if (!op->reported) {
		op->reported = true;
		rdgram_host_complete(core, op);
	}
	rdgram_host_release(core, op);
}

/*
 * The one end of every operation. While a job uses its buffer the completion
 * has to wait, and the operation outlives its peer and endpoint meanwhile.
 */
void rdgram_op_finish(struct rdgram_core *core, struct rdgram_op *op, int status, u8 outcome)
{
	struct rdgram_peer *peer = op->peer;

	rdgram_unlink(&op->node);
	rdgram_unlink(&op->peer_node);
	rdgram_unlink(&op->work);
	if (peer && unlikely(peer->faulting[RDGRAM_TX] || peer->faulting[RDGRAM_RX]))
		rdgram_job_unpark(peer, op);
	if (!op->reported)
		rdgram_op_set_result(op, status, outcome);
	op->over = true;
	if (!op->busy)
		rdgram_op_retire(core, op);
}

/* If @op is over, this frees it. */
void rdgram_op_unbusy(struct rdgram_core *core, struct rdgram_op *op)
{
	op->busy = false;
	if (op->over)
		rdgram_op_retire(core, op);
}
