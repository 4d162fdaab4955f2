// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Endpoints, and the core that a queue's endpoints share. */
#include "internal.h"

void rdgram_core_init(struct rdgram_core *core, u32 peer_send_limit)
{
	memset(core, 0, sizeof(*core));
	core->order = 1;	/* so that no flush's mark is 0 */
	core->peer_send_limit = peer_send_limit;
	core->deadline = RDGRAM_NEVER;
	INIT_LIST_HEAD(&core->endpoints);
	INIT_LIST_HEAD(&core->active);
	INIT_LIST_HEAD(&core->doomed);
	INIT_LIST_HEAD(&core->flushes);
	INIT_LIST_HEAD(&core->jobs);
	INIT_LIST_HEAD(&core->hungry);
	INIT_LIST_HEAD(&core->stash);
	INIT_LIST_HEAD(&core->faults);
	INIT_LIST_HEAD(&core->peer_events);
	INIT_LIST_HEAD(&core->ep_events);
}

void rdgram_core_run(struct rdgram_core *core)
{
	struct rdgram_peer *peer;

	while ((peer = list_first_entry_or_null(&core->active, struct rdgram_peer, active))) {
		/* It stays on a list meanwhile, so that its own output cannot poke it. */
		if (!peer->ep->paused)
			rdgram_output(peer);
		if (peer->ep->paused)
			list_move_tail(&peer->active, &peer->ep->held);
		else
			rdgram_unlink(&peer->active);
		rdgram_timer_update(peer);
	}
	if (core->flushes_stale)
		rdgram_flush_run(core);
	while ((peer = list_first_entry_or_null(&core->doomed, struct rdgram_peer, node))) {
		list_del(&peer->node);
		rdgram_host_free(core, RDGRAM_OBJ_PEER, peer);
	}
}

void rdgram_ep_add(struct rdgram_core *core, struct rdgram_ep *ep)
{
	ep->core = core;
	ep->addr.id = rdgram_host_random(core) ?: 1;
	ep->cookie_secret.key[0] = rdgram_host_random(core);
	ep->cookie_secret.key[1] = rdgram_host_random(core);
	ep->match_mask = ep->config.ignore_hint;
	INIT_LIST_HEAD(&ep->peers);
	INIT_LIST_HEAD(&ep->held);
	INIT_LIST_HEAD(&ep->sends);
	INIT_LIST_HEAD(&ep->posted);
	INIT_LIST_HEAD(&ep->unindexed);
	INIT_LIST_HEAD(&ep->unexpected);
	INIT_LIST_HEAD(&ep->holders);
	INIT_LIST_HEAD(&ep->starved);
	INIT_LIST_HEAD(&ep->event_node);
	list_add_tail(&ep->node, &core->endpoints);
}

static void rdgram_ep_fail_recvs(struct rdgram_ep *ep, int status)
{
	struct rdgram_op *op, *next;

	list_for_each_entry_safe(op, next, &ep->posted, node)
		rdgram_recv_fail(op, status);
}

void rdgram_ep_discard(struct rdgram_ep *ep)
{
	struct rdgram_peer *peer, *next;

	rdgram_departed_discard(ep->core, ep, 0);
	list_for_each_entry_safe(peer, next, &ep->peers, node)
		rdgram_peer_discard(peer);
}

void rdgram_ep_close(struct rdgram_ep *ep, bool died)
{
	struct rdgram_peer *peer, *next;

	list_for_each_entry_safe(peer, next, &ep->peers, node)
		rdgram_peer_abandon(peer, died);
	rdgram_ep_fail_recvs(ep, -ECANCELED);
	rdgram_flush_forget(ep);
	ep->status = -ESHUTDOWN;
	rdgram_unlink(&ep->event_node);
	list_del(&ep->node);
}

void rdgram_ep_fail(struct rdgram_ep *ep, int status)
{
	struct rdgram_peer *peer, *next;

	if (ep->status)
		return;
	ep->status = status;
	list_for_each_entry_safe(peer, next, &ep->peers, node)
		rdgram_peer_end(peer, status);
	rdgram_ep_fail_recvs(ep, status);
	ep->end_unread = true;
	rdgram_event_raise_ep(ep);
	rdgram_notice(ep, NULL, RDGRAM_NOTICE_ENDPOINT_ENDED);
}

void rdgram_ep_resume(struct rdgram_ep *ep)
{
	ep->paused = false;
	list_splice_tail_init(&ep->held, &ep->core->active);
}

void rdgram_ep_query(struct rdgram_ep *ep, struct rdgram_endpoint_info *info)
{
	info->endpoint = ep->number;
	info->addr = ep->addr;
	info->budget = rdgram_credit_budget(ep);
	info->buffered = ep->buffered;
	info->messages = ep->nr_unexpected;
	info->peers = ep->nr_peers;
	info->status = ep->status;
	info->window = ep->config.window;
	info->max_peers = ep->config.max_peers;
	info->max_envelopes = ep->config.max_envelopes;
	info->peer_timeout_ms = div_u64(ep->config.peer_timeout, NSEC_PER_MSEC);
	info->stall_ms = div_u64(ep->config.stall_time, NSEC_PER_MSEC);
}

void rdgram_drop(struct rdgram_ep *ep, struct rdgram_peer *peer, enum rdgram_counter reason,
		 u32 packets)
{
	trace_rdgram_drop(ep, peer, reason, packets);
	ep->counters[reason] += packets;
	if (peer)
		peer->counters[reason] += packets;
}
