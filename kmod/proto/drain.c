// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "proto.h"

int rdgram_drain_begin(struct rdgram_endpoint *ep)
{
	if (ep->status || ep->drain.state)
		return ep->status;
	ep->drain.state = RDGRAM_DRAIN_BEGUN;
	list_add_tail(&ep->drain.node, &ep->core->draining);
	if (ep->port)
		rdgram_port_retire(ep);
	rdgram_host_observe(ep, NULL, RDGRAM_NOTICE_ENDPOINT_DRAINING);
	return 0;
}

/* @ep is closing, or has failed. */
void rdgram_drain_stop(struct rdgram_endpoint *ep)
{
	rdgram_unlink(&ep->drain.node);
}

/* Something has gone that a drain would wait for. */
void rdgram_drain_check(struct rdgram_endpoint *ep)
{
	if (ep->drain.state != RDGRAM_DRAIN_BEGUN || ep->state != RDGRAM_EP_OPEN ||
	    !list_empty(&ep->drain.node) || ep->drain.unaware || ep->nr_msgs ||
	    ep->directory.nr_handshakes)
		return;
	ep->drain.state = RDGRAM_DRAIN_DONE;
	rdgram_event_endpoint_drained(ep);
}

static bool rdgram_word_awaited(enum rdgram_word word)
{
	return word == RDGRAM_WORD_DUE || word == RDGRAM_WORD_SENT;
}

void rdgram_drain_set_word(struct rdgram_peer *peer, enum rdgram_word word)
{
	if (peer->drain_word == RDGRAM_WORD_HEARD)
		return;
	peer->ep->drain.unaware += rdgram_word_awaited(word) -
				   rdgram_word_awaited(peer->drain_word);
	peer->drain_word = word;
	rdgram_drain_check(peer->ep);
}

/* Have a live peer told of the drain, if there is one. Only the close can tell an older host. */
void rdgram_drain_tell(struct rdgram_peer *peer)
{
	if (!peer->ep->drain.state)
		return;
	if (rdgram_peer_live(peer) && !peer->drain_word && peer->conv.features & RDGRAM_WIRE_DRAIN)
		rdgram_drain_set_word(peer, RDGRAM_WORD_DUE);
	/* A provisional peer has a new deadline. */
	rdgram_peer_schedule(peer);
}

/* Returns false if the steps ran out. */
static bool rdgram_drain_peers(struct rdgram_endpoint *ep)
{
	struct rdgram_peer *peer;

	while ((peer = rdgram_peer_by_age(ep, ep->drain.from))) {
		if (!rdgram_msgs_drop_early(peer))
			return false;
		rdgram_drain_tell(peer);
		ep->drain.from = peer->entry.by_age.key + 1;
		if (!rdgram_spend(ep->core, 1))
			return false;
	}
	return true;
}

void rdgram_stage_drain(struct rdgram_core *core)
{
	struct rdgram_endpoint *ep = list_first_entry(&core->draining, struct rdgram_endpoint,
						      drain.node);

	if (!rdgram_drain_peers(ep))
		return;
	list_del_init(&ep->drain.node);
	rdgram_drain_check(ep);
}
