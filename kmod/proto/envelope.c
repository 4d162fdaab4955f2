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
#include "internal.h"

#define RDGRAM_EP_ENVELOPES	262144U	/* the pool and the reserves together */
#define RDGRAM_EP_UNUSED	131072U	/* of the pool, credit that no message has used */
#define RDGRAM_UNUSED_SHARE	8	/* a peer gets this fraction of what is left of that */
#define RDGRAM_KEPT_SHARE	4	/* the fraction of the pool that no skip can free */
#define RDGRAM_CREDIT_GROWTH	4	/* credit ahead, for each recent message */
#define RDGRAM_QUIET_NS		(100 * NSEC_PER_MSEC)
#define RDGRAM_RECALL_BATCH	4

static u64 rdgram_past_reserve(u64 envelopes)
{
	return rdgram_left(envelopes, RDGRAM_FIRST_CREDIT);
}

static void rdgram_envelopes_set(struct rdgram_peer *peer, u32 envelopes)
{
	u64 change = rdgram_past_reserve(envelopes) - rdgram_past_reserve(peer->envelopes);

	peer->ep->pooled += change;
	rdgram_core_of(peer)->shares[RDGRAM_SHARE_ENVELOPES] += change * sizeof(struct rdgram_msg);
	peer->envelopes = envelopes;
}

/* Take note that the peer has credit for @ahead more messages. */
static void rdgram_envelopes_set_ahead(struct rdgram_peer *peer, u64 ahead)
{
	u32 unused = rdgram_past_reserve(ahead);
	/* A skip spares a reserve's worth, which is the pool's if messages fill the reserve. */
	u32 kept = min(ahead, rdgram_past_reserve(peer->envelopes)) - unused;

	peer->ep->unused += (u64)unused - peer->unused;
	peer->ep->kept += (u64)kept - peer->kept;
	peer->unused = unused;
	peer->kept = kept;
	if (!unused)
		rdgram_unlink(&peer->holder);
	else if (list_empty(&peer->holder))
		list_add_tail(&peer->holder, &peer->ep->holders);
}

/* However the others hold their credit, one peer can reach max_envelopes if memory allows. */
static u64 rdgram_envelopes_pool(struct rdgram_ep *ep)
{
	u64 memory = div_u64(rdgram_host_budget(ep->core), sizeof(struct rdgram_msg));
	u64 reserves = (u64)ep->nr_peers * RDGRAM_FIRST_CREDIT;
	u64 left = rdgram_share_left(ep->core, RDGRAM_SHARE_ENVELOPES);

	return min3(memory - min(reserves, memory / 2),
		    ep->pooled + div_u64(left, sizeof(struct rdgram_msg)),
		    max_t(u64, rdgram_left(RDGRAM_EP_ENVELOPES, reserves),
			  ep->config.max_envelopes + RDGRAM_EP_UNUSED));
}

/* Ask the peers that have been quiet for longest to give up their unused credit. */
static void rdgram_envelopes_recall(struct rdgram_peer *needy)
{
	struct list_head *holders = &needy->ep->holders;
	u64 now = rdgram_now(needy);
	struct rdgram_peer *peer;
	int i;

	for (i = 0; i < RDGRAM_RECALL_BATCH; i++) {
		peer = list_first_entry_or_null(holders, struct rdgram_peer, holder);
		if (!peer || peer == needy || now - peer->credit_time < RDGRAM_QUIET_NS)
			return;
		/* If it does not, or the request is lost, its turn comes again. */
		peer->credit_time = now;
		list_move_tail(&peer->holder, holders);
		peer->recent = 0;
		peer->recall = true;
		rdgram_ack_within(peer, 0);
	}
}

/* How far ahead the peer's use of credit calls for it to run. */
static u32 rdgram_envelopes_wanted(struct rdgram_peer *peer)
{
	u64 used = peer->rx_seq - peer->credit_seq;
	u32 least = RDGRAM_FIRST_CREDIT;

	if (rdgram_now(peer) - peer->credit_time >= RDGRAM_QUIET_NS)
		peer->recent = 0;
	if (used) {
		peer->recent = min_t(u64, peer->recent + used,
				     RDGRAM_CREDIT_MAX / RDGRAM_CREDIT_GROWTH);
		peer->credit_seq = peer->rx_seq;
		peer->credit_time = rdgram_now(peer);
		if (!list_empty(&peer->holder))
			list_move_tail(&peer->holder, &peer->ep->holders);
	}
	/* While hardly any credit is out, a peer that has begun to send gets a head start. */
	if (peer->recent && peer->ep->unused < RDGRAM_CREDIT_MAX)
		least *= 2;
	return max(peer->recent * RDGRAM_CREDIT_GROWTH, least);
}

/* How much credit from the pool may lie unused. */
static u64 rdgram_envelopes_unused_max(u64 pool)
{
	return min_t(u64, pool / 2, RDGRAM_EP_UNUSED);
}

/* How far ahead the peer may run even when no more credit may lie unused. */
static u64 rdgram_envelopes_least(const struct rdgram_peer *peer, u64 pool, u64 ahead)
{
	if (peer->ep->kept - peer->kept < pool / RDGRAM_KEPT_SHARE)
		return RDGRAM_FIRST_CREDIT;
	/* Never nothing, so that it waits only for a full pool. */
	return max(rdgram_left(RDGRAM_FIRST_CREDIT, peer->envelopes - ahead),
		   clamp_t(u64, peer->recent / RDGRAM_FIRST_CREDIT, 1, RDGRAM_FIRST_CREDIT));
}

/* How much of @wanted further credit the endpoint has room for. */
static u64 rdgram_envelopes_room(struct rdgram_peer *peer, u64 wanted)
{
	struct rdgram_ep *ep = peer->ep;
	u64 pool = rdgram_envelopes_pool(ep), ahead = peer->rx_credit - peer->rx_seq;
	u64 unused = rdgram_left(rdgram_envelopes_unused_max(pool),
				 ep->unused - peer->unused + ep->kept - peer->kept);
	u64 most = rdgram_envelopes_least(peer, pool, ahead) + unused / RDGRAM_UNUSED_SHARE;

	return min3(wanted, rdgram_left(most, ahead),
		    rdgram_left(RDGRAM_FIRST_CREDIT, peer->envelopes) +
		    rdgram_left(pool, ep->pooled));
}

/* The credit to announce. */
u64 rdgram_envelopes_credit(struct rdgram_peer *peer)
{
	struct rdgram_ep *ep = peer->ep;
	u64 wanted = min(rdgram_left(peer->rx_seq + rdgram_envelopes_wanted(peer), peer->rx_credit),
			 rdgram_left(ep->config.max_envelopes, peer->envelopes));

	if (wanted) {
		u64 more = rdgram_envelopes_room(peer, wanted);

		peer->rx_credit += more;
		rdgram_envelopes_set(peer, peer->envelopes + more);
		if (more < wanted)
			rdgram_envelopes_recall(peer);
	} else if (!peer->recent && peer->unused) {
		/* The pool shrinks when others beneath our memory limit need their part. */
		peer->recall |= ep->unused > rdgram_envelopes_unused_max(rdgram_envelopes_pool(ep));
	}
	rdgram_envelopes_set_ahead(peer, peer->rx_credit - peer->rx_seq);
	return peer->rx_credit;
}

/* An announced message has been received or dropped. */
void rdgram_envelopes_release(struct rdgram_peer *peer)
{
	rdgram_envelopes_set(peer, peer->envelopes - 1);
	if (peer->kept)
		rdgram_envelopes_set_ahead(peer, peer->rx_credit - peer->rx_seq);
	if (peer->rx_credit == peer->rx_seq)
		rdgram_ack_within(peer, 0);
}

/* The peer will send no message below @seq, which is within its credit. */
void rdgram_envelopes_skip(struct rdgram_peer *peer, u64 seq)
{
	rdgram_envelopes_set(peer, peer->envelopes - (seq - peer->rx_seq));
	rdgram_envelopes_set_ahead(peer, peer->rx_credit - seq);
	peer->rx_seq = seq;
	peer->credit_seq = seq;
	peer->recent = 0;
}

/* The peer has ended, and its credit with it. */
void rdgram_envelopes_stop(struct rdgram_peer *peer)
{
	rdgram_envelopes_set(peer, peer->envelopes - (peer->rx_credit - peer->rx_seq));
	rdgram_envelopes_set_ahead(peer, 0);
	peer->rx_credit = peer->rx_seq;
}
