// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Flushes, and the failures that they have yet to report. Operations are
 * numbered in order of submission, and a flush covers those up to its mark.
 */
#include "internal.h"

static void rdgram_failure_add(struct rdgram_failure *failure, u64 order, int status)
{
	if (!failure->status || order > failure->last_order) {
		failure->last_order = order;
		failure->last_status = status;
	}
	if (!failure->status || order < failure->order) {
		failure->order = order;
		failure->status = status;
		failure->partly_reported = false;
	}
}

/* Report what failed up to @mark, and keep what failed later for another flush. */
static int rdgram_failure_take(struct rdgram_failure *failure, u64 mark)
{
	int status = failure->status;

	if (failure->last_order > mark) {
		failure->order = mark + 1;
		failure->partly_reported = true;
		return status;
	}
	failure->status = 0;
	return failure->partly_reported ? failure->last_status : status;
}

static bool rdgram_flush_covers(const struct rdgram_op *flush, const struct rdgram_op *send)
{
	return send->order <= flush->order && (!flush->ep || flush->ep == send->ep) &&
	       (!flush->peer || flush->peer == send->peer);
}

void rdgram_flush_note_failure(struct rdgram_op *send, int status)
{
	struct rdgram_peer *peer = send->peer;
	struct rdgram_op *flush;

	/*
	 * Every flush that waits for it hears of it, not only the first to finish.
	 * When a peer ends, its oldest send has told all that wait for the others.
	 */
	if (!peer->flushes_told) {
		list_for_each_entry(flush, &send->ep->core->flushes, node)
			if (!flush->cqe.status && rdgram_flush_covers(flush, send))
				flush->cqe.status = status;
		peer->flushes_told = rdgram_peer_ended(peer);
	}
	if (status == -ECANCELED)
		return;
	rdgram_failure_add(&peer->failure, send->order, status);
	if (list_empty(&peer->failed_node))
		list_add_tail(&peer->failed_node, &send->ep->failed);
}

/* @peer is going away; its endpoint's next flush still has to know. */
void rdgram_flush_orphan(struct rdgram_peer *peer)
{
	struct rdgram_failure *failure = &peer->failure;

	if (failure->status) {
		rdgram_failure_add(&peer->ep->failure, failure->order, failure->status);
		rdgram_failure_add(&peer->ep->failure, failure->last_order, failure->last_status);
		failure->status = 0;
	}
	rdgram_unlink(&peer->failed_node);
}

static struct rdgram_failure *rdgram_failure_earlier(struct rdgram_failure *best,
						     struct rdgram_failure *failure, u64 mark)
{
	if (!failure->status || failure->order > mark)
		return best;
	return best && best->order < failure->order ? best : failure;
}

static struct rdgram_failure *rdgram_ep_failure(struct rdgram_ep *ep, struct rdgram_failure *best,
						u64 mark)
{
	struct rdgram_peer *peer, *next;

	list_for_each_entry_safe(peer, next, &ep->failed, failed_node) {
		if (!peer->failure.status)
			rdgram_unlink(&peer->failed_node);
		best = rdgram_failure_earlier(best, &peer->failure, mark);
	}
	return rdgram_failure_earlier(best, &ep->failure, mark);
}

static int rdgram_flush_result(struct rdgram_core *core, struct rdgram_op *flush)
{
	struct rdgram_failure *first = NULL;
	struct rdgram_ep *ep;

	if (flush->peer)
		first = rdgram_failure_earlier(first, &flush->peer->failure, flush->order);
	else if (flush->ep)
		first = rdgram_ep_failure(flush->ep, first, flush->order);
	else
		list_for_each_entry(ep, &core->endpoints, node)
			first = rdgram_ep_failure(ep, first, flush->order);
	return first ? rdgram_failure_take(first, flush->order) : flush->cqe.status;
}

static u64 rdgram_ep_oldest_send(const struct rdgram_ep *ep)
{
	return list_empty(&ep->sends) ? U64_MAX :
	       list_first_entry(&ep->sends, struct rdgram_op, node)->order;
}

/* *@oldest keeps the order of the queue's oldest send from one call to the next; it starts at 0. */
static bool rdgram_flush_done(struct rdgram_core *core, const struct rdgram_op *flush, u64 *oldest)
{
	struct rdgram_peer *peer = flush->peer;
	struct rdgram_ep *ep;

	if (peer)
		return list_empty(&peer->sends) ||
		       list_first_entry(&peer->sends, struct rdgram_op, peer_node)->order >
		       flush->order;
	if (flush->ep)
		return rdgram_ep_oldest_send(flush->ep) > flush->order;
	if (!*oldest) {
		*oldest = U64_MAX;
		list_for_each_entry(ep, &core->endpoints, node)
			*oldest = min(*oldest, rdgram_ep_oldest_send(ep));
	}
	return *oldest > flush->order;
}

static void rdgram_flush_check(struct rdgram_core *core, struct rdgram_op *flush, u64 *oldest)
{
	if (rdgram_flush_done(core, flush, oldest))
		rdgram_op_finish(core, flush, rdgram_flush_result(core, flush),
				 RDGRAM_OUTCOME_NONE);
}

/* A flush waits only while its peer or endpoint has sends, so it outlives neither. */
void rdgram_flush_run(struct rdgram_core *core)
{
	struct rdgram_op *flush, *next;
	u64 oldest = 0;

	core->flushes_stale = false;
	list_for_each_entry_safe(flush, next, &core->flushes, node)
		rdgram_flush_check(core, flush, &oldest);
}

void rdgram_flush_submit(struct rdgram_core *core, struct rdgram_ep *ep, struct rdgram_peer *peer,
			 struct rdgram_op *op, u64 mark)
{
	u64 oldest = 0;

	op->ep = peer ? peer->ep : ep;
	op->peer = peer;
	op->order = min(mark, core->order);
	op->time = core->now;
	op->cqe.endpoint = op->ep ? op->ep->number : 0;
	trace_rdgram_submit(core, op);
	list_add_tail(&op->node, &core->flushes);
	rdgram_flush_check(core, op, &oldest);
}

void rdgram_flush_withdraw(struct rdgram_op *op)
{
	rdgram_unlink(&op->node);
}
