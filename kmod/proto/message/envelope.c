// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Credit for envelopes. It cannot be taken back, so it counts against every
 * limit from the moment that it is given until its message has been received.
 *
 * Each peer has a reserve, which is the credit that it starts with. Beyond
 * their reserves the peers share one pool. Credit runs ahead of a peer only as
 * far as its recent use suggests, and when that finds too little room, peers
 * that have gone quiet are asked to skip the numbers that they have not used.
 */
#include "../proto.h"

#define RDGRAM_EP_ENVELOPES	262144U	/* the pool and the reserves together */
#define RDGRAM_EP_UNUSED	131072U	/* of the pool, credit that no message has used */
#define RDGRAM_UNUSED_SHARE	8	/* a peer gets this fraction of what is left of that */
#define RDGRAM_KEPT_SHARE	4	/* the fraction of the pool that no skip can free */
#define RDGRAM_CREDIT_GROWTH	4	/* credit ahead, for each recent message */
#define RDGRAM_TOP_UP_SHARE	32
#define RDGRAM_QUIET_NS		(100 * NSEC_PER_MSEC)
#define RDGRAM_RECALL_BATCH	4

static u64 rdgram_past_reserve(u64 envelopes)
{
	return rdgram_left(envelopes, RDGRAM_FIRST_CREDIT);
}

static void rdgram_envelopes_set(struct rdgram_peer *peer, u32 envelopes)
{
	u64 change = rdgram_past_reserve(envelopes) - rdgram_past_reserve(peer->credit.envelopes);

	peer->ep->credit.pooled += change;
	rdgram_core_of(peer)->shares[RDGRAM_SHARE_ENVELOPES] += change * sizeof(struct rdgram_msg);
	peer->credit.envelopes = envelopes;
}

/* Take note that the peer has credit for @ahead more messages. */
static void rdgram_envelopes_set_ahead(struct rdgram_peer *peer, u64 ahead)
{
	u32 unused = rdgram_past_reserve(ahead);
	/* A skip spares a reserve's worth, which is the pool's if messages fill the reserve. */
	u32 kept = min(ahead, rdgram_past_reserve(peer->credit.envelopes)) - unused;

	peer->ep->credit.unused += (u64)unused - peer->credit.unused;
	peer->ep->credit.kept += (u64)kept - peer->credit.kept;
	peer->credit.unused = unused;
	peer->credit.kept = kept;
	if (!unused)
		rdgram_unlink(&peer->credit.holder_node);
	else if (list_empty(&peer->credit.holder_node))
		list_add_tail(&peer->credit.holder_node, &peer->ep->credit.holders);
}

/* However the others hold their credit, one peer can reach max_envelopes if memory allows. */
static u64 rdgram_envelopes_pool(struct rdgram_endpoint *ep)
{
	u64 memory = div_u64(rdgram_host_budget(ep->core), sizeof(struct rdgram_msg));
	u64 reserves = (u64)ep->directory.nr_peers * RDGRAM_FIRST_CREDIT;
	u64 left = rdgram_share_left(ep->core, RDGRAM_SHARE_ENVELOPES);

	return min3(memory - min(reserves, memory / 2),
		    ep->credit.pooled + div_u64(left, sizeof(struct rdgram_msg)),
		    max_t(u64, rdgram_left(RDGRAM_EP_ENVELOPES, reserves),
			  ep->config.max_envelopes + RDGRAM_EP_UNUSED));
}

/* Ask the peers that have been quiet for longest to give up their unused credit. */
static void rdgram_envelopes_recall(struct rdgram_peer *needy)
{
	struct list_head *holders = &needy->ep->credit.holders;
	u64 now = rdgram_now(needy);
	struct rdgram_peer *peer;
	int i;

	for (i = 0; i < RDGRAM_RECALL_BATCH; i++) {
		peer = list_first_entry_or_null(holders, struct rdgram_peer, credit.holder_node);
		if (!peer || peer == needy || now - peer->credit.time < RDGRAM_QUIET_NS)
			return;
		/* If it does not, or the request is lost, its turn comes again. */
		peer->credit.time = now;
		list_move_tail(&peer->credit.holder_node, holders);
		peer->credit.recent = 0;
		peer->credit.recall = true;
		rdgram_ack_within(rdgram_peer_path(peer), 0);
	}
}

/* How far ahead the peer's use of credit calls for it to run. */
static u32 rdgram_envelopes_wanted(struct rdgram_peer *peer)
{
	u64 used = peer->rx.seq - peer->credit.acked_seq;
	u32 least = RDGRAM_FIRST_CREDIT;

	if (rdgram_now(peer) - peer->credit.time >= RDGRAM_QUIET_NS)
		peer->credit.recent = 0;
	if (used) {
		peer->credit.recent = min_t(u64, peer->credit.recent + used,
					    RDGRAM_CREDIT_MAX / RDGRAM_CREDIT_GROWTH);
		peer->credit.acked_seq = peer->rx.seq;
		peer->credit.time = rdgram_now(peer);
		if (!list_empty(&peer->credit.holder_node))
			list_move_tail(&peer->credit.holder_node, &peer->ep->credit.holders);
	}
	/* While hardly any credit is out, a peer that has begun to send gets a head start. */
	if (peer->credit.recent && peer->ep->credit.unused < RDGRAM_CREDIT_MAX)
		least *= 2;
	return max(peer->credit.recent * RDGRAM_CREDIT_GROWTH, least);
}

/* How much credit from the pool may lie unused. */
static u64 rdgram_envelopes_unused_max(u64 pool)
{
	return min_t(u64, pool / 2, RDGRAM_EP_UNUSED);
}

/* How far ahead the peer may run even when no more credit may lie unused. */
static u64 rdgram_envelopes_least(const struct rdgram_peer *peer, u64 pool, u64 ahead)
{
	if (peer->ep->credit.kept - peer->credit.kept < pool / RDGRAM_KEPT_SHARE)
		return RDGRAM_FIRST_CREDIT;
	/* Never nothing, so that it waits only for a full pool. */
	return max(rdgram_left(RDGRAM_FIRST_CREDIT, peer->credit.envelopes - ahead),
		   clamp_t(u64, peer->credit.recent / RDGRAM_FIRST_CREDIT, 1, RDGRAM_FIRST_CREDIT));
}

/* How much of @wanted further credit the endpoint has room for. */
static u64 rdgram_envelopes_room(struct rdgram_peer *peer, u64 wanted)
{
	struct rdgram_endpoint *ep = peer->ep;
	u64 pool = rdgram_envelopes_pool(ep), ahead = peer->credit.limit - peer->rx.seq;
	u64 others = ep->credit.unused - peer->credit.unused + ep->credit.kept - peer->credit.kept;
	u64 unused = rdgram_left(rdgram_envelopes_unused_max(pool), others);
	u64 most = rdgram_envelopes_least(peer, pool, ahead) + unused / RDGRAM_UNUSED_SHARE;

	return min3(wanted, rdgram_left(most, ahead),
		    rdgram_left(RDGRAM_FIRST_CREDIT, peer->credit.envelopes) +
		    rdgram_left(pool, ep->credit.pooled));
}

/* A peer that has each message acknowledged alone, and is far from short, gets credit in bulk. */
static u64 rdgram_envelopes_missing(struct rdgram_peer *peer)
{
	bool lone = peer->rx.seq - peer->credit.acked_seq == 1;
	u64 ahead = peer->credit.limit - peer->rx.seq;
	u64 missing = rdgram_left(rdgram_envelopes_wanted(peer), ahead);

	return lone && missing < ahead / RDGRAM_TOP_UP_SHARE ? 0 : missing;
}

/* Give the peer what further credit it should have, and say so in @ack. */
void rdgram_envelopes_write_credit(struct rdgram_peer *peer, struct rdgram_wire_ack *ack)
{
	struct rdgram_endpoint *ep = peer->ep;
	u64 wanted = min(rdgram_envelopes_missing(peer),
			 rdgram_left(ep->config.max_envelopes, peer->credit.envelopes));

	if (wanted && likely(!ep->drain.state)) {
		u64 more = rdgram_envelopes_room(peer, wanted);

		peer->credit.limit += more;
		rdgram_envelopes_set(peer, peer->credit.envelopes + more);
		if (more < wanted)
			rdgram_envelopes_recall(peer);
	} else if (!peer->credit.recent && peer->credit.unused) {
		/* The pool shrinks when others beneath our memory limit need their part. */
		if (ep->credit.unused > rdgram_envelopes_unused_max(rdgram_envelopes_pool(ep)))
			peer->credit.recall = true;
	}
	rdgram_envelopes_set_ahead(peer, peer->credit.limit - peer->rx.seq);
	ack->credit = cpu_to_be64(peer->credit.limit);
	ack->flags = (peer->credit.recall ? RDGRAM_ACK_RECALL : 0) |
		     (peer->credit.hold ? RDGRAM_ACK_HOLD : 0);
	peer->credit.recall = false;
}

/* An announced message has been received or dropped. */
void rdgram_envelopes_release(struct rdgram_peer *peer)
{
	rdgram_envelopes_set(peer, peer->credit.envelopes - 1);
	if (peer->credit.kept)
		rdgram_envelopes_set_ahead(peer, peer->credit.limit - peer->rx.seq);
	if (peer->credit.limit == peer->rx.seq)
		rdgram_ack_within(rdgram_peer_path(peer), 0);
}

/* The peer will send no message below @seq, which is within its credit and beyond peer->rx.seq. */
void rdgram_envelopes_skip(struct rdgram_peer *peer, u64 seq)
{
	rdgram_envelopes_set(peer, peer->credit.envelopes - (seq - peer->rx.seq));
	rdgram_envelopes_set_ahead(peer, peer->credit.limit - seq);
	peer->credit.acked_seq = seq;
	peer->credit.recent = 0;
}

/* The peer has ended, and its credit with it. */
void rdgram_envelopes_stop(struct rdgram_peer *peer)
{
	rdgram_envelopes_set(peer, peer->credit.envelopes - (peer->credit.limit - peer->rx.seq));
	rdgram_envelopes_set_ahead(peer, 0);
	peer->credit.limit = peer->rx.seq;
}
