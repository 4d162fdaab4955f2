// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * What the network says of packets that it could not deliver.
 *
 * "Port unreachable" comes from a host whose endpoint is gone, and also from a
 * firewall whose rules are being reloaded. A live peer is therefore probed, and
 * ends only if it is refused again and stays silent. The second refusal need
 * not be recent, because a host sends a burst of them and then one a second.
 */
#include "../proto.h"

/* Long enough for a firewall, yet a dead peer is known within a second. */
#define RDGRAM_REFUSED_NS	(800 * NSEC_PER_MSEC)
#define RDGRAM_REFUSED_PROBE_NS	(50 * NSEC_PER_MSEC)
/* If this host stood still, the peer must get a fair chance to answer afterwards. */
#define RDGRAM_REFUSED_PROBES	4

static bool rdgram_refusals_probed(const struct rdgram_refusals *refusals)
{
	return refusals->probes >= RDGRAM_REFUSED_PROBES &&
	       refusals->due >= RDGRAM_REFUSED_NS / NSEC_PER_USEC;
}

static void rdgram_refusals_set_time(struct rdgram_refusals *refusals, u64 time)
{
	refusals->due = min_t(u64, div_u64(time - refusals->since, NSEC_PER_USEC), U32_MAX);
}

/* When to call rdgram_refusals_expire(). After a lone refusal, the usual probes take over. */
u64 rdgram_refusals_time(const struct rdgram_peer *peer)
{
	const struct rdgram_refusals *refusals = &peer->liveness.refusals;

	if (likely(!refusals->seen) || (!refusals->repeated && rdgram_refusals_probed(refusals)))
		return RDGRAM_NEVER;
	return refusals->since + (u64)refusals->due * NSEC_PER_USEC;
}

/* Probe the peer, or end it. */
void rdgram_refusals_expire(struct rdgram_peer *peer)
{
	struct rdgram_refusals *refusals = &peer->liveness.refusals;

	if (rdgram_refusals_probed(refusals)) {
		rdgram_peer_end(peer, rdgram_peer_live(peer) ? -ECONNRESET : -ECONNREFUSED);
		return;
	}
	refusals->probes++;
	rdgram_refusals_set_time(refusals, rdgram_now(peer) + RDGRAM_REFUSED_PROBE_NS);
	rdgram_liveness_probe(peer);
}

static void rdgram_refusals_add(struct rdgram_peer *peer)
{
	struct rdgram_refusals *refusals = &peer->liveness.refusals;

	if (refusals->seen) {
		refusals->repeated = true;
		if (rdgram_refusals_time(peer) < rdgram_now(peer))
			rdgram_refusals_set_time(refusals, rdgram_now(peer));
	} else {
		*refusals = (struct rdgram_refusals){
			.since = rdgram_now(peer),
			.due = RDGRAM_REFUSED_PROBE_NS / NSEC_PER_USEC,
			.seen = true,
		};
	}
	rdgram_liveness_update(peer);
	rdgram_spend(rdgram_core_of(peer), 1);
}

/* Only somebody on the path can quote the random id in one of our packets. */
static bool rdgram_quote_is_ours(const struct rdgram_peer *peer,
				 const struct rdgram_wire_header *quote)
{
	u64 conv = be64_to_cpu(quote->conv);

	if (!rdgram_peer_live(peer))
		return conv == peer->conv.cid;
	/* That a further path is refused says nothing of the peer. */
	if (quote->type == RDGRAM_PKT_PATH && quote->number)
		return false;
	return conv == (quote->type == RDGRAM_PKT_CONFIRM ? peer->conv.remote_cid : peer->conv.out);
}

static void rdgram_unreachable_dialling(struct rdgram_peer *peer, int status)
{
	/* Another of its addresses may answer. */
	if (peer->candidates) {
		peer->liveness.dial_error = status;
		return;
	}
	if (!peer->ep->config.patient) {
		rdgram_peer_end(peer, status);
		return;
	}
	peer->liveness.dial_error = status;
	if (status == -ECONNREFUSED)
		rdgram_refusals_add(peer);
}

void rdgram_endpoint_unreachable(struct rdgram_endpoint *ep, const struct rdgram_addr *to,
				 int status, const struct rdgram_wire_header *quote)
{
	struct rdgram_peer *peer, *next;

	/* Any peer that the steps do not reach will get a report of its own. */
	for (peer = rdgram_peer_by_addr(ep, to, NULL); peer && !rdgram_spent(ep->core);
	     peer = next) {
		next = rdgram_peer_by_addr(ep, to, peer);
		if (quote && !rdgram_quote_is_ours(peer, quote))
			continue;
		if (peer->state == RDGRAM_PEER_CONNECTING)
			rdgram_unreachable_dialling(peer, status);
		if (!rdgram_peer_live(peer) || status != -ECONNREFUSED)
			continue;
		if (peer->paths && rdgram_paths_refused(peer))
			continue;
		/* Without a quote, the link has asked the other host itself. */
		if (quote)
			rdgram_refusals_add(peer);
		else
			rdgram_liveness_reset(peer);
	}
}
