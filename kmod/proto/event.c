// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "proto.h"

static void rdgram_event_raise_peer(struct rdgram_peer *peer)
{
	if (list_empty(&peer->events.node))
		list_add_tail(&peer->events.node, &rdgram_core_of(peer)->events.peers);
}

static void rdgram_event_raise_endpoint(struct rdgram_endpoint *ep)
{
	if (list_empty(&ep->events.node))
		list_add_tail(&ep->events.node, &ep->core->events.endpoints);
}

void rdgram_event_peer_stalled(struct rdgram_peer *peer, u8 cause)
{
	peer->events.stall = cause;
	peer->events.uncredited = rdgram_peer_uncredited(peer);
	rdgram_event_raise_peer(peer);
	rdgram_host_observe(peer->ep, peer, RDGRAM_NOTICE_PEER_STALLED);
}

void rdgram_event_path_changed(struct rdgram_peer *peer)
{
	rdgram_event_raise_peer(peer);
}

/* @peer, which is live or has just stopped, has nothing to report of its paths. */
void rdgram_event_paths_forget(struct rdgram_peer *peer)
{
	if (!peer->events.stall)
		rdgram_event_peer_forget(peer);
}

void rdgram_event_peer_ended(struct rdgram_peer *peer)
{
	rdgram_event_raise_peer(peer);
}

void rdgram_event_peer_forget(struct rdgram_peer *peer)
{
	rdgram_unlink(&peer->events.node);
}

void rdgram_event_peer_limit(struct rdgram_endpoint *ep)
{
	if (!ep->events.refused++)
		rdgram_host_observe(ep, NULL, RDGRAM_NOTICE_PEER_LIMIT);
	rdgram_event_raise_endpoint(ep);
}

void rdgram_event_endpoint_drained(struct rdgram_endpoint *ep)
{
	ep->events.drained = true;
	rdgram_event_raise_endpoint(ep);
	rdgram_host_observe(ep, NULL, RDGRAM_NOTICE_ENDPOINT_DRAINED);
}

void rdgram_event_endpoint_ended(struct rdgram_endpoint *ep)
{
	ep->events.ended = true;
	rdgram_event_raise_endpoint(ep);
	rdgram_host_observe(ep, NULL, RDGRAM_NOTICE_ENDPOINT_ENDED);
}

void rdgram_event_endpoint_forget(struct rdgram_endpoint *ep)
{
	rdgram_unlink(&ep->events.node);
}

void rdgram_event_region_served(struct rdgram_registration *region, bool read)
{
	struct rdgram_endpoint *ep = region->ep;

	region->events.reads += read;
	region->events.writes += !read;
	if (list_empty(&region->events.node))
		list_add_tail(&region->events.node, &ep->events.regions);
	if (ep->state == RDGRAM_EP_OPEN)
		rdgram_event_raise_endpoint(ep);
}

/* Let @ep go to the end of the line, if it has more to report. */
static void rdgram_event_requeue_endpoint(struct rdgram_endpoint *ep)
{
	const struct rdgram_endpoint_events *events = &ep->events;

	if (list_empty(&events->node))
		return;
	rdgram_event_endpoint_forget(ep);
	if (events->refused || events->drained || events->ended || !list_empty(&events->regions))
		rdgram_event_raise_endpoint(ep);
}

void rdgram_event_region_forget(struct rdgram_registration *region)
{
	rdgram_unlink(&region->events.node);
	rdgram_event_requeue_endpoint(region->ep);
}

static void rdgram_event_take_region(struct rdgram_endpoint *ep, struct rdgram_event *event)
{
	struct rdgram_registration *region;
	u64 *count;

	region = list_first_entry(&ep->events.regions, struct rdgram_registration, events.node);
	/* The greater count, so that neither starves. */
	if (region->events.reads > region->events.writes) {
		event->type = RDGRAM_EVENT_REGION_READ;
		count = &region->events.reads;
	} else {
		event->type = RDGRAM_EVENT_REGION_WRITTEN;
		count = &region->events.writes;
	}
	event->context = region->context;
	event->count = *count;
	*count = 0;
	list_del_init(&region->events.node);
	if (region->events.reads || region->events.writes)
		list_add_tail(&region->events.node, &ep->events.regions);
}

static void rdgram_event_take_peer(struct rdgram_peer *peer, struct rdgram_event *event)
{
	event->endpoint = peer->ep->number;
	event->messages = rdgram_receiver_messages(&peer->rx);
	event->peer = peer->handle;
	event->context = peer->context;
	event->addr = peer->addr;
	if (peer->events.stall) {
		event->type = RDGRAM_EVENT_PEER_STALLED;
		event->stall = peer->events.stall;
		if (event->stall == RDGRAM_STALL_NO_RECEIVE)
			event->count = peer->events.uncredited;
		peer->events.stall = RDGRAM_STALL_NONE;
	} else if (rdgram_peer_live(peer)) {
		rdgram_paths_take_event(peer, event);
	} else {
		event->type = RDGRAM_EVENT_PEER_ENDED;
		event->status = peer->status;
		event->count = peer->sends_lost;
		rdgram_peer_end_reported(peer);
	}
	if (peer->ending != RDGRAM_ENDING_UNREPORTED && !rdgram_paths_have_event(peer))
		rdgram_event_peer_forget(peer);
}

static void rdgram_event_take_endpoint(struct rdgram_endpoint *ep, struct rdgram_event *event)
{
	event->endpoint = ep->number;
	event->addr = ep->addr;
	if (ep->events.refused) {
		event->type = RDGRAM_EVENT_PEER_LIMIT;
		event->count = ep->events.refused;
		ep->events.refused = 0;
	} else if (ep->events.drained) {
		event->type = RDGRAM_EVENT_ENDPOINT_DRAINED;
		ep->events.drained = false;
	} else if (ep->events.ended) {
		event->type = RDGRAM_EVENT_ENDPOINT_ENDED;
		event->status = ep->status;
		ep->events.ended = false;
	} else {
		rdgram_event_take_region(ep, event);
	}
	rdgram_event_requeue_endpoint(ep);
}

int rdgram_event_take(struct rdgram_core *core, struct rdgram_event *event)
{
	struct rdgram_events *events = &core->events;

	if (!list_empty(&events->peers))
		rdgram_event_take_peer(list_first_entry(&events->peers, struct rdgram_peer,
							events.node), event);
	else if (!list_empty(&events->endpoints))
		rdgram_event_take_endpoint(list_first_entry(&events->endpoints,
							    struct rdgram_endpoint, events.node),
					   event);
	else
		return -EAGAIN;
	return 0;
}
