// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The completion of operations, from what a queue reports. */
#include <string.h>
#include <sys/param.h>

#include "provider.h"

#define REAP_BATCH	16

/* End a posted operation. The caller rings the completion queue's bell. */
void rdfi_op_finish(struct rdfi_op *op, int status)
{
	struct rdfi_side *side = op->side;

	rdfi_cntr_add(op->cntr, 1, status);
	if (!(op->request & FI_COMPLETION)) {
		if (!status) {
			rdfi_op_put(op, &side->posted);
			return;
		}
		op->context = op->context ?: side->ep->fid.fid.context;
		op->orphan = !op->context;
	}
	if (status && status != -EMSGSIZE)
		op->len = 0;
	op->status = status;
	TAILQ_REMOVE(&side->posted, op, link);
	TAILQ_INSERT_TAIL(&side->cq->done, op, link);
}

/* Report the failure of sends that have no record. */
static void report_loss(struct rdfi_ep *ep, int status, uint64_t kind)
{
	struct rdfi_op *op = rdfi_op_get_report(&ep->tx);

	if (op) {
		op->flags = FI_SEND | (kind ?: ep->caps & (FI_MSG | FI_TAGGED));
		op->cntr = ep->cntrs[RDFI_CNTR_SEND];
		rdfi_op_finish(op, status);
	}
}

/* Whether @cqe tells of its peer's end, and not of a fault in the one operation. */
static bool ends_peer(const struct rdgram_cqe *cqe)
{
	switch (-cqe->status) {
	case 0:
	case EFAULT:
	case EOPNOTSUPP:
	case ENOKEY:
	case EOVERFLOW:
	case EILSEQ:
		return false;
	case EACCES:
		return cqe->opcode == RDGRAM_OP_SEND;
	default:
		return true;
	}
}

/* Keep what a send's completion tells of its peer. */
static void note_send(struct rdfi_peer *peer, const struct rdfi_op *op,
		      const struct rdgram_cqe *cqe)
{
	if (cqe->outcome == RDGRAM_OUTCOME_DELIVERED || cqe->outcome == RDGRAM_OUTCOME_UNKNOWN)
		peer->reached = true;
	if (cqe->outcome == RDGRAM_OUTCOME_BUFFERED)
		peer->injected++;
	else if (!op && cqe->status)
		peer->injected--;
	if (ends_peer(cqe))
		peer->status = cqe->status;
	if (op)
		peer->copied -= MIN(peer->copied, op->copied);
}

static void complete_send(struct rdfi_ep *ep, struct rdfi_op *op, const struct rdgram_cqe *cqe)
{
	struct rdfi_peer *peer = rdfi_peer_find(ep, cqe->peer, cqe->context);

	if (peer)
		note_send(peer, op, cqe);
	/* An injection that was sent as a copy is reported with the others, by the event. */
	if (op && (op->request & FI_INJECT)) {
		if (peer && cqe->status)
			peer->lost = cqe->status;
		rdfi_op_put(op, &ep->tx.posted);
		return;
	}
	if (peer && ends_peer(cqe))
		peer->failed++;
	if (op && cqe->opcode == RDGRAM_OP_ATOMIC && !cqe->status)
		rdfi_atomic_scatter(op);
	if (op)
		rdfi_op_finish(op, cqe->status);
	else if (cqe->status)
		report_loss(ep, cqe->status, cqe->flags & RDGRAM_F_TAGGED ? FI_TAGGED : FI_MSG);
}

static int drop_claimed(struct rdfi_ep *ep, uint64_t token)
{
	const struct rdgram_sqe drop = {
		.opcode = RDGRAM_OP_RECV,
		.flags = RDGRAM_F_CLAIM | RDGRAM_F_DROP | RDGRAM_F_QUIET,
		.endpoint = ep->number,
		.data = token,
	};
	int err = rdgram_submit(ep->queue, &drop, 1);

	return MIN(err, 0);
}

/* A peek has claimed a message: keep the token for the receive, or drop it. */
static int take_claim(struct rdfi_ep *ep, struct rdfi_op *op, uint64_t token)
{
	if (op->request & FI_DISCARD)
		return drop_claimed(ep, token);
	memcpy(op->context, &token, sizeof(token));
	return 0;
}

static void complete_recv(struct rdfi_ep *ep, struct rdfi_op *op, const struct rdgram_cqe *cqe)
{
	int status = cqe->status;

	if (!status || status == -EMSGSIZE) {
		rdfi_peer_set_source(op, cqe);
		op->tag = cqe->tag;
		if (cqe->flags & RDGRAM_F_DATA) {
			op->flags |= FI_REMOTE_CQ_DATA;
			op->data = cqe->data;
		}
		if (status)
			op->overflow = cqe->len - op->len;
		else
			op->len = cqe->len;
	}
	if (!status && (op->request & FI_PEEK) && (op->request & (FI_CLAIM | FI_DISCARD)))
		status = take_claim(ep, op, cqe->token);
	rdfi_op_finish(op, status);
}

/* No part of a message that is too long for the room left is kept. */
static void complete_pooled(struct rdfi_ep *ep, const struct rdfi_op *pool,
			    const struct rdgram_cqe *cqe)
{
	struct rdfi_op *op = rdfi_op_get_extra(&ep->rx);

	op->context = pool->context;
	op->flags = FI_RECV | FI_MSG;
	op->request = pool->request;
	op->cntr = pool->cntr;
	if (cqe->flags & RDGRAM_F_CLAIM)
		drop_claimed(ep, cqe->token);
	else
		op->buf = (void *)(uintptr_t)cqe->token;
	complete_recv(ep, op, cqe);
}

/* A buffer's release is an entry of its own, which is never suppressed or counted. */
static void complete_pool(struct rdfi_ep *ep, struct rdfi_op *op, const struct rdgram_cqe *cqe)
{
	if (cqe->flags & RDGRAM_F_MORE) {
		if (cqe->status != -EXFULL)
			complete_pooled(ep, op, cqe);
		return;
	}
	if (cqe->status && cqe->status != -ENOMEM) {
		rdfi_op_finish(op, cqe->status);
		return;
	}
	op->flags = FI_MULTI_RECV;
	op->request = FI_COMPLETION;
	op->cntr = NULL;
	op->len = 0;
	rdfi_op_finish(op, 0);
}

static void complete_written(struct rdfi_ep *ep, const struct rdgram_cqe *cqe)
{
	struct rdfi_op *op;

	if (!ep->rx.cq)
		return;
	op = rdfi_op_get_extra(&ep->rx);
	op->flags = FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA;
	op->request = FI_COMPLETION;
	op->buf = (void *)(uintptr_t)cqe->token;
	op->len = cqe->len;
	op->data = cqe->data;
	rdfi_peer_set_source(op, cqe);
	rdfi_op_finish(op, cqe->status);
}

static void complete(struct rdfi_ep *ep, const struct rdgram_cqe *cqe)
{
	struct rdfi_op *op = (struct rdfi_op *)(uintptr_t)cqe->cookie;

	if (cqe->opcode == RDGRAM_OP_WRITTEN)
		complete_written(ep, cqe);
	else if (cqe->opcode != RDGRAM_OP_RECV && cqe->opcode != RDGRAM_OP_PEEK)
		complete_send(ep, op, cqe);
	else if (op && (op->flags & FI_MULTI_RECV))
		complete_pool(ep, op, cqe);
	else if (op)
		complete_recv(ep, op, cqe);
}

/* Returns how many completions there were, or a negative errno. */
static int reap_batch(struct rdfi_ep *ep)
{
	struct rdgram_cqe cqes[REAP_BATCH];
	int count;

	if ((ep->caps & (FI_MULTI_RECV | FI_REMOTE_WRITE)) &&
	    rdfi_pool_reserve(&ep->rx, REAP_BATCH))
		return -ENOMEM;
	count = rdgram_reap(ep->queue, cqes, REAP_BATCH);
	for (int i = 0; i < count; i++)
		complete(ep, &cqes[i]);
	return count;
}

/*
 * The event counts every send that failed with the peer. Those beyond the ones
 * that had a completion were buffered, and are reported here or never.
 */
static void peer_ended(struct rdfi_ep *ep, const struct rdgram_event *event)
{
	struct rdfi_peer *peer;
	bool lost;

	/* This goes past the event's position, to the sends that were submitted since. */
	while (reap_batch(ep) > 0)
		;
	peer = rdfi_peer_find(ep, event->peer, event->context);
	lost = ep->lingers && (peer ? peer->lost || event->count > peer->failed : event->count);
	if (lost)
		report_loss(ep, event->status, 0);

	if (peer && rdfi_peer_unreached(peer, event)) {
		rdfi_log_unreached(ep, event);
		rdfi_peer_restart(ep, event->context - 1, lost ? event->status : 0);
		return;
	}
	rdfi_log_event(event);
	if (peer)
		peer->status = event->status;
}

static void region_written(struct rdfi_ep *ep, const struct rdgram_event *event)
{
	const struct rdfi_mr *mr = (struct rdfi_mr *)(uintptr_t)event->context;
	struct rdfi_cntr *cntr = ep->cntrs[RDFI_CNTR_REMOTE_WRITE];

	rdfi_cntr_add(cntr, event->count, false);
	if (mr->cntr != cntr)
		rdfi_cntr_add(mr->cntr, event->count, false);
}

/* Returns whether there were any. */
static bool take_events(struct rdfi_ep *ep)
{
	struct rdgram_event event;

	for (bool any = false;; any = true) {
		event.size = sizeof(event);
		if (rdgram_get_event(ep->queue, &event))
			return any;
		if (event.type == RDGRAM_EVENT_PEER_ENDED)
			peer_ended(ep, &event);
		else if (event.type == RDGRAM_EVENT_REGION_WRITTEN)
			region_written(ep, &event);
		else if (event.type == RDGRAM_EVENT_REGION_READ)
			rdfi_cntr_add(ep->cntrs[RDFI_CNTR_REMOTE_READ], event.count, false);
		else
			rdfi_log_event(&event);
	}
}

/*
 * Move what the queue has to the completion queues. When it has nothing, this
 * makes no system call. The caller rings the bell of @reading itself, after it
 * has taken its share.
 */
int rdfi_progress(struct rdfi_ep *ep, const struct rdfi_cq *reading)
{
	int count;

	do {
		count = reap_batch(ep);
	} while (count == REAP_BATCH);
	take_events(ep);

	if (ep->tx.cq && ep->tx.cq != reading)
		rdfi_cq_ring(ep->tx.cq);
	if (ep->rx.cq && ep->rx.cq != reading)
		rdfi_cq_ring(ep->rx.cq);
	return MIN(count, 0);
}

/* For calls whose result depends on an ending, even if no completion queue was read. */
void rdfi_notice_endings(struct rdfi_ep *ep)
{
	if (take_events(ep))
		rdfi_progress(ep, NULL);
}
