// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Events. Peers and endpoints hold their own, so raising one allocates nothing. */
#include "internal.h"

void rdgram_event_raise(struct rdgram_peer *peer)
{
	if (list_empty(&peer->event_node))
		list_add_tail(&peer->event_node, &rdgram_core_of(peer)->peer_events);
}

void rdgram_event_raise_ep(struct rdgram_ep *ep)
{
	if (list_empty(&ep->event_node))
		list_add_tail(&ep->event_node, &ep->core->ep_events);
}

static void rdgram_event_take_peer(struct rdgram_peer *peer, struct rdgram_event *event)
{
	event->endpoint = peer->ep->number;
	event->messages = peer->nr_msgs - peer->nr_failed;
	event->peer = peer->handle;
	event->context = peer->context;
	event->addr = peer->addr;
	if (peer->stall_unread) {
		event->type = RDGRAM_EVENT_PEER_STALLED;
		event->stall = peer->stall_unread;
		if (event->stall == RDGRAM_STALL_NO_RECEIVE)
			event->count = peer->stall_uncredited;
		peer->stall_unread = RDGRAM_STALL_NONE;
	} else {
		event->type = RDGRAM_EVENT_PEER_ENDED;
		event->status = peer->status;
		event->count = peer->sends_lost;
		peer->ending_shown_at = 0;
		peer->end_unread = false;
	}
	if (!peer->end_unread) {
		rdgram_unlink(&peer->event_node);
		rdgram_peer_settle(peer);
	}
}

static void rdgram_event_take_ep(struct rdgram_ep *ep, struct rdgram_event *event)
{
	event->endpoint = ep->number;
	event->addr = ep->addr;
	if (ep->refused) {
		event->type = RDGRAM_EVENT_PEER_LIMIT;
		event->count = ep->refused;
		ep->refused = 0;
	} else {
		event->type = RDGRAM_EVENT_ENDPOINT_ENDED;
		event->status = ep->status;
		ep->end_unread = false;
	}
	if (!ep->end_unread)
		rdgram_unlink(&ep->event_node);
}

int rdgram_event_take(struct rdgram_core *core, struct rdgram_event *event)
{
	if (!list_empty(&core->peer_events))
		rdgram_event_take_peer(list_first_entry(&core->peer_events, struct rdgram_peer,
							event_node), event);
	else if (!list_empty(&core->ep_events))
		rdgram_event_take_ep(list_first_entry(&core->ep_events, struct rdgram_ep,
						      event_node), event);
	else
		return -EAGAIN;
	return 0;
}
