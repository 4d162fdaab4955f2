// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "proto.h"

void rdgram_endpoint_add(struct rdgram_core *core, struct rdgram_endpoint *ep)
{
	ep->core = core;
	ep->addr.id = rdgram_host_random(core) ?: 1;
	INIT_LIST_HEAD(&ep->paused);
	INIT_LIST_HEAD(&ep->drain.node);
	INIT_LIST_HEAD(&ep->teardown.node);
	INIT_LIST_HEAD(&ep->sends);
	INIT_LIST_HEAD(&ep->cursors);
	INIT_LIST_HEAD(&ep->events.node);
	INIT_LIST_HEAD(&ep->events.regions);
	rdgram_locals_init(ep);
	rdgram_directory_init(ep);
	rdgram_strangers_init(ep);
	rdgram_dials_init(&ep->dials);
	rdgram_posted_init(ep);
	rdgram_unexpected_init(ep);
	rdgram_credit_init_endpoint(ep);
	list_add_tail(&ep->node, &core->endpoints);
	if (ep->port)
		rdgram_port_join(ep);
}

static void rdgram_endpoint_begin_teardown(struct rdgram_endpoint *ep)
{
	ep->teardown_from = 0;
	rdgram_teardown_add(ep->core, &ep->core->teardowns.endpoints, &ep->teardown);
}

void rdgram_endpoint_discard(struct rdgram_endpoint *ep)
{
	rdgram_departed_discard(ep->core, ep, 0);
	ep->discard_to = ep->directory.last_age;
	rdgram_endpoint_begin_teardown(ep);
}

void rdgram_endpoint_close(struct rdgram_endpoint *ep, bool died)
{
	ep->state = died ? RDGRAM_EP_DYING : RDGRAM_EP_CLOSING;
	if (ep->port)
		rdgram_port_leave(ep);
	rdgram_drain_stop(ep);
	rdgram_event_endpoint_forget(ep);
	rdgram_endpoint_begin_teardown(ep);
}

void rdgram_endpoint_fail(struct rdgram_endpoint *ep, int status)
{
	if (ep->state != RDGRAM_EP_OPEN)
		return;
	ep->state = RDGRAM_EP_FAILING;
	ep->status = status;
	if (ep->port)
		rdgram_port_leave(ep);
	rdgram_drain_stop(ep);
	rdgram_endpoint_begin_teardown(ep);
}

/* Returns whether it has got through all the peers that the teardown covers. */
static bool rdgram_endpoint_tear_down_peers(struct rdgram_endpoint *ep)
{
	struct rdgram_peer *peer;

	while ((peer = rdgram_peer_by_age(ep, ep->teardown_from))) {
		u64 age = peer->entry.by_age.key;

		/* A close notice is not repeated, so it waits until the backlog has room. */
		if (rdgram_spent(ep->core) || ep->pause == RDGRAM_PAUSE_BACKLOG)
			return false;
		if (age <= ep->discard_to)
			rdgram_peer_discard(peer);
		else if (ep->state >= RDGRAM_EP_CLOSING)
			rdgram_peer_close(peer, ep->state == RDGRAM_EP_DYING);
		else if (ep->status)
			rdgram_peer_end(peer, ep->status);
		else
			break;
		if (!rdgram_peer_tear_down(peer))
			return false;
		ep->teardown_from = age + 1;
	}
	return true;
}

static void rdgram_endpoint_remove(struct rdgram_endpoint *ep)
{
	rdgram_flush_forget(ep);
	rdgram_credit_stop_endpoint(ep);
	ep->status = -ESHUTDOWN;
	list_del(&ep->node);
}

/* Leaves the line once it is done. */
void rdgram_endpoint_tear_down(struct rdgram_endpoint *ep)
{
	if (!rdgram_endpoint_tear_down_peers(ep))
		return;
	if (ep->state >= RDGRAM_EP_CLOSING) {
		rdgram_pool_abandon(ep, NULL);
		if (!rdgram_posted_fail_all(ep, -ECANCELED) || !rdgram_regions_free(ep) ||
		    ep->nr_arrivals)
			return;
		rdgram_endpoint_remove(ep);
	} else if (ep->state == RDGRAM_EP_FAILING) {
		if (!rdgram_posted_fail_all(ep, ep->status))
			return;
		ep->state = RDGRAM_EP_FAILED;
		rdgram_event_endpoint_ended(ep);
	}
	list_del_init(&ep->teardown.node);
	rdgram_spend(ep->core, 1);
}

void rdgram_endpoint_set_pause(struct rdgram_endpoint *ep, enum rdgram_pause pause)
{
	ep->pause = pause;
	if (!pause)
		list_splice_tail_init(&ep->paused, &ep->core->building);
}

void rdgram_endpoint_query(struct rdgram_endpoint *ep, struct rdgram_endpoint_info *info)
{
	info->endpoint = ep->number;
	info->addr = ep->addr;
	info->budget = rdgram_credit_budget(ep);
	info->buffered = ep->credit.buffered;
	info->messages = ep->unexpected.nr;
	info->peers = ep->directory.nr_peers;
	info->status = ep->status;
	info->window = ep->config.window;
	info->max_peers = ep->config.max_peers;
	info->max_envelopes = ep->config.max_envelopes;
	info->peer_timeout_ms = div_u64(ep->config.peer_timeout, NSEC_PER_MSEC);
	info->stall_ms = div_u64(ep->config.stall_time, NSEC_PER_MSEC);
}

void rdgram_drop(struct rdgram_endpoint *ep, struct rdgram_peer *peer, enum rdgram_counter reason,
		 u32 packets)
{
	rdgram_host_trace_drop(ep, peer, reason, packets);
	ep->counters[reason] += packets;
	if (peer && rdgram_peer_counter(reason) >= 0)
		peer->counters[rdgram_peer_counter(reason)] += packets;
}
