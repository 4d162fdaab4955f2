// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Flushes, and the failures that they have yet to report. Operations are
 * numbered in order of submission, and a flush covers those up to its mark.
 *
 * Failures, and flushes that cover none yet, are kept in trees by
 * that number, so that many of the one never have to meet many of the other.
 */
#include "../proto.h"

/* @failure belongs to @ep, or to a peer of it. */
void rdgram_failure_clear(struct rdgram_endpoint *ep, struct rdgram_failure *failure)
{
	if (!failure->status)
		return;
	rdgram_ordered_del(&ep->flushes.failures, &failure->in_ep);
	rdgram_ordered_del(&ep->core->flushes.scope.failures, &failure->in_core);
	failure->status = 0;
}

static void rdgram_failure_set(struct rdgram_endpoint *ep, struct rdgram_failure *failure,
			       u64 order, int status)
{
	rdgram_failure_clear(ep, failure);
	failure->ep = ep;
	failure->status = status;
	failure->in_ep.key = order;
	failure->in_core.key = order;
	rdgram_ordered_add(&ep->flushes.failures, &failure->in_ep);
	if (ep->status != -ESHUTDOWN)
		rdgram_ordered_add(&ep->core->flushes.scope.failures, &failure->in_core);
}

static void rdgram_failure_add(struct rdgram_endpoint *ep, struct rdgram_failure *failure,
			       u64 order, int status)
{
	if (!failure->status || order > failure->last_order) {
		failure->last_order = order;
		failure->last_status = status;
	}
	if (!failure->status || order < failure->in_ep.key) {
		rdgram_failure_set(ep, failure, order, status);
		failure->partly_reported = false;
	}
}

void rdgram_failure_move(struct rdgram_endpoint *ep, struct rdgram_failure *to,
			 struct rdgram_failure *from)
{
	rdgram_failure_add(ep, to, from->in_ep.key, from->status);
	rdgram_failure_add(ep, to, from->last_order, from->last_status);
	rdgram_failure_clear(ep, from);
}

/* Report what failed up to @mark, and keep what failed later for another flush. */
static int rdgram_failure_take(struct rdgram_failure *failure, u64 mark)
{
	int status = failure->status;

	if (failure->last_order > mark) {
		rdgram_failure_set(failure->ep, failure, mark + 1, status);
		failure->partly_reported = true;
		return status;
	}
	rdgram_failure_clear(failure->ep, failure);
	return failure->partly_reported ? failure->last_status : status;
}

static struct rb_root *rdgram_flush_tree(struct rdgram_core *core, const struct rdgram_op *flush)
{
	if (flush->peer)
		return &flush->peer->flushes.unfailed;
	return flush->ep ? &flush->ep->flushes.unfailed : &core->flushes.scope.unfailed;
}

static void rdgram_flush_fail(struct rb_root *unfailed, u64 order, int status)
{
	struct rb_node *rb;

	while ((rb = rdgram_ordered_ceil(unfailed, order))) {
		struct rdgram_op *flush = rb_entry(rb, struct rdgram_op, unfailed.rb);

		flush->result.cqe.status = status;
		rdgram_ordered_del(unfailed, &flush->unfailed);
	}
}

/*
 * The completion of @send comes next, unless it is a buffered one that has had
 * it. With @in_event, the event of its peer's end counts it too.
 */
void rdgram_flush_note_failure(struct rdgram_op *send, int status, bool in_event)
{
	struct rdgram_peer *peer = send->peer;
	struct rdgram_endpoint *ep = send->ep;
	u64 *shown_at;

	/* Every flush that waits for it hears of it, not only the first to finish. */
	rdgram_flush_fail(&peer->flushes.unfailed, send->order, status);
	rdgram_flush_fail(&ep->flushes.unfailed, send->order, status);
	rdgram_flush_fail(&ep->core->flushes.scope.unfailed, send->order, status);
	if (status == -ECANCELED)
		return;
	if (!peer->flushes.failure.status) {
		peer->flushes.failures_shown_at = 0;
		peer->flushes.ending_shown_at = 0;
	}
	rdgram_failure_add(ep, &peer->flushes.failure, send->order, status);
	shown_at = in_event ? &peer->flushes.ending_shown_at : &peer->flushes.failures_shown_at;
	/* The next completion shows it, unless the send has had its own or waits for a copy. */
	if (send->state != RDGRAM_OPSTATE_PENDING || send->buffer.state == RDGRAM_BUFFER_COPYING)
		*shown_at = RDGRAM_NEVER;
	else
		*shown_at = max(*shown_at, rdgram_host_completed(ep->core) + 1);
}

/* The process has read the event of the end of @peer. */
void rdgram_flush_note_event(struct rdgram_peer *peer)
{
	peer->flushes.ending_shown_at = 0;
}

/* @ep is closing, and has no peers left. Only its own flushes may still report its failure. */
void rdgram_flush_forget(struct rdgram_endpoint *ep)
{
	rdgram_departed_close(ep);
	if (ep->failure.status)
		rdgram_ordered_del(&ep->core->flushes.scope.failures, &ep->failure.in_core);
}

/* The earliest failure in the scope of @flush, or NULL. */
static struct rdgram_failure *rdgram_flush_failure(struct rdgram_core *core,
						   const struct rdgram_op *flush)
{
	struct rb_node *rb;

	if (flush->peer)
		return flush->peer->flushes.failure.status ? &flush->peer->flushes.failure : NULL;
	if (!RB_EMPTY_ROOT(&core->flushes.scope.failures))
		rdgram_departed_prune(core);
	rb = rb_first(flush->ep ? &flush->ep->flushes.failures : &core->flushes.scope.failures);
	if (!rb)
		return NULL;
	return flush->ep ? rb_entry(rb, struct rdgram_failure, in_ep.rb) :
			   rb_entry(rb, struct rdgram_failure, in_core.rb);
}

static int rdgram_flush_result(struct rdgram_core *core, struct rdgram_op *flush)
{
	struct rdgram_failure *first = rdgram_flush_failure(core, flush);

	if (first && first->in_ep.key <= flush->order)
		return rdgram_failure_take(first, flush->order);
	return flush->result.cqe.status;
}

static u64 rdgram_endpoint_oldest_send(const struct rdgram_endpoint *ep)
{
	return list_empty(&ep->sends) ? U64_MAX :
	       list_first_entry(&ep->sends, struct rdgram_op, node)->order;
}

/* *@oldest keeps the order of the queue's oldest send from one call to the next; it starts at 0. */
static bool rdgram_flush_done(struct rdgram_core *core, const struct rdgram_op *flush, u64 *oldest)
{
	struct rdgram_peer *peer = flush->peer;
	struct rdgram_endpoint *ep;

	if (peer)
		return list_empty(&peer->tx.sends) ||
		       list_first_entry(&peer->tx.sends, struct rdgram_op, peer_node)->order >
		       flush->order;
	if (flush->ep)
		return rdgram_endpoint_oldest_send(flush->ep) > flush->order;
	if (!*oldest) {
		u64 order = U64_MAX;

		list_for_each_entry(ep, &core->endpoints, node)
			order = min(order, rdgram_endpoint_oldest_send(ep));
		*oldest = order;
	}
	return *oldest > flush->order;
}

static void rdgram_flush_check(struct rdgram_core *core, struct rdgram_op *flush, u64 *oldest)
{
	if (!rdgram_flush_done(core, flush, oldest))
		return;
	rdgram_flush_withdraw(core, flush);
	rdgram_op_finish(core, flush, rdgram_flush_result(core, flush), RDGRAM_OUTCOME_NONE);
}

/*
 * A flush waits only while its peer or endpoint has sends, so it outlives neither.
 * That takes checking them all, but there are few: the host has a small limit
 * on those that no thread waits for.
 */
void rdgram_stage_flush(struct rdgram_core *core)
{
	struct rdgram_op *flush, *next;
	u64 oldest = 0;

	core->flushes.stale = false;
	list_for_each_entry_safe(flush, next, &core->flushes.pending, node)
		rdgram_flush_check(core, flush, &oldest);
}

void rdgram_flush_init(struct rdgram_op *op, const struct rdgram_sqe *sqe)
{
	rdgram_ordered_init(&op->unfailed);
}

/* Waits for sends up to op->data, a past value of core->order. */
int rdgram_flush_submit(struct rdgram_core *core, struct rdgram_op *op)
{
	u64 oldest = 0;

	rdgram_op_accept(core, op);
	op->order = min(op->order, op->data);
	list_add_tail(&op->node, &core->flushes.pending);
	op->unfailed.key = op->order;
	rdgram_ordered_add(rdgram_flush_tree(core, op), &op->unfailed);
	rdgram_flush_check(core, op, &oldest);
	return 0;
}

void rdgram_flush_withdraw(struct rdgram_core *core, struct rdgram_op *op)
{
	if (list_empty(&op->node))
		return;
	list_del_init(&op->node);
	rdgram_ordered_del(rdgram_flush_tree(core, op), &op->unfailed);
}
