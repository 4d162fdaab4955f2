// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What all operations share: one way in, and one way to complete. */
#include "../proto.h"

void rdgram_op_init(struct rdgram_op *op, const struct rdgram_sqe *sqe)
{
	op->result.cqe = (struct rdgram_cqe){ .cookie = sqe->cookie, .opcode = sqe->opcode };
	op->result.op = op;
	INIT_LIST_HEAD(&op->node);
	INIT_LIST_HEAD(&op->peer_node);
	rdgram_buffer_init(&op->buffer, sqe->len);
	op->tag = sqe->tag;
	op->data = sqe->data;
	op->flags = sqe->flags;
	op->opcode = sqe->opcode;
	op->kind = rdgram_opdefs[op->opcode].kind;
	op->state = RDGRAM_OPSTATE_PENDING;
	rdgram_opdefs[op->opcode].init(op, sqe);
}

int rdgram_op_submit(struct rdgram_core *core, struct rdgram_endpoint *ep, struct rdgram_peer *peer,
		     struct rdgram_op *op)
{
	op->ep = peer ? peer->ep : ep;
	op->peer = peer;
	rdgram_spend(core, 1);
	return rdgram_opdefs[op->opcode].submit(core, op);
}

void rdgram_op_accept(struct rdgram_core *core, struct rdgram_op *op)
{
	op->order = ++core->order;
	op->time = core->now;
	op->result.cqe.endpoint = op->ep ? op->ep->number : 0;
	rdgram_host_trace_submit(core, op);
}

static void rdgram_op_set_result(struct rdgram_op *op, int status, u8 outcome)
{
	struct rdgram_cqe *cqe = &op->result.cqe;

	cqe->status = status;
	cqe->outcome = outcome;
	if (op->peer) {
		cqe->peer = op->peer->handle;
		cqe->context = op->peer->context;
	}
}

static void rdgram_op_complete_early(struct rdgram_core *core, struct rdgram_op *op)
{
	op->state = RDGRAM_OPSTATE_REPORTED;
	rdgram_host_complete(core, &op->result);
}

/* Complete @op, which the protocol goes on working for without its buffer. */
void rdgram_op_report(struct rdgram_core *core, struct rdgram_op *op, int status, u8 outcome)
{
	rdgram_op_set_result(op, status, outcome);
	if (unlikely(op->buffer.state == RDGRAM_BUFFER_COPYING))
		op->state = RDGRAM_OPSTATE_REPORTING;
	else
		rdgram_op_complete_early(core, op);
}

static inline void rdgram_op_release(struct rdgram_core *core, struct rdgram_op *op)
{
	bool reported = op->state == RDGRAM_OPSTATE_REPORTED;

	op->state = RDGRAM_OPSTATE_DONE;
	if (!reported)
		rdgram_host_complete(core, &op->result);
	rdgram_host_release(core, op);
}

/* A pool's completion follows those of its parts. */
static noinline void rdgram_op_release_part(struct rdgram_core *core, struct rdgram_op *part)
{
	struct rdgram_op *pool = part->rx.pool;

	if (pool->result.cqe.peer)
		pool->result.cqe.context = part->result.cqe.context;
	rdgram_op_release(core, part);
	if (rdgram_pool_take_back(pool) && pool->state == RDGRAM_OPSTATE_FINISHING)
		rdgram_op_release(core, pool);
}

static inline void rdgram_op_retire(struct rdgram_core *core, struct rdgram_op *op)
{
	if (unlikely(op->kind == RDGRAM_KIND_PART))
		rdgram_op_release_part(core, op);
	else
		rdgram_op_release(core, op);
}

/*
 * The one end of every operation. While a job or a part uses its buffer the completion
 * has to wait, and the operation outlives its peer and endpoint meanwhile.
 */
void rdgram_op_finish(struct rdgram_core *core, struct rdgram_op *op, int status, u8 outcome)
{
	rdgram_spend(core, 1);
	rdgram_unlink(&op->node);
	rdgram_unlink(&op->peer_node);
	if (unlikely(op->buffer.state == RDGRAM_BUFFER_FAULTING))
		rdgram_fault_cancel(op->peer, &op->buffer);
	if (op->state == RDGRAM_OPSTATE_PENDING)
		rdgram_op_set_result(op, status, outcome);
	if (op->buffer.state != RDGRAM_BUFFER_IDLE)
		op->state = RDGRAM_OPSTATE_FINISHING;
	else
		rdgram_op_retire(core, op);
}

/* A job has let go of its buffer. If @op was only waiting for that, this frees it. */
void rdgram_op_buffer_idle(struct rdgram_core *core, struct rdgram_op *op)
{
	if (op->state == RDGRAM_OPSTATE_FINISHING)
		rdgram_op_retire(core, op);
	else if (unlikely(op->state == RDGRAM_OPSTATE_REPORTING))
		rdgram_op_complete_early(core, op);
}
