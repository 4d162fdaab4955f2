// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * How many bytes a receiver lets its peers send. There are two limits:
 *
 * - the budget, which a message without a receive needs for its whole length;
 * - the window, for bytes that are granted and not yet copied out of the
 *   link's buffers. Matched and buffered data have one each, so that neither
 *   waits for the other.
 *
 * Every peer has a reserve of each, so none depends on another for progress.
 * envelope.c limits the number of messages.
 */
#include "internal.h"

#define RDGRAM_RESERVE		65536U	/* of the budget, and of each window */
#define RDGRAM_RESERVES_SHARE	4	/* all reserves of the budget, against the host's */
#define RDGRAM_STARVED_SCAN	64
#define RDGRAM_MIN_PEERS	16	/* however little memory there is */

u64 rdgram_credit_budget(struct rdgram_ep *ep)
{
	return min(ep->config.budget, rdgram_host_budget(ep->core));
}

bool rdgram_credit_peers_full(struct rdgram_ep *ep)
{
	if (ep->nr_peers >= ep->config.max_peers)
		return true;
	return ep->nr_peers >= RDGRAM_MIN_PEERS &&
	       ((ep->nr_peers + 1ULL) * RDGRAM_PEER_BYTES > rdgram_host_budget(ep->core) ||
		rdgram_share_left(ep->core, RDGRAM_SHARE_PEERS) < RDGRAM_PEER_BYTES);
}

/* Whether one more peer may be made past the owner's memory limit. */
bool rdgram_credit_covers_newcomer(struct rdgram_ep *ep)
{
	return ep->nr_peers + ep->nr_handshakes <
	       max_t(u64, rdgram_host_budget(ep->core) / RDGRAM_RESERVE, RDGRAM_MIN_PEERS);
}

/* Where memory does not cover a whole reserve for every peer, they divide what there is. */
static bool rdgram_credit_fits_reserve(const struct rdgram_msg *msg)
{
	struct rdgram_peer *peer = msg->peer;
	struct rdgram_ep *ep = peer->ep;
	u64 all = max_t(u64, rdgram_host_budget(ep->core) / RDGRAM_RESERVES_SHARE,
			RDGRAM_MIN_PEERS * RDGRAM_RESERVE);
	u64 each = min_t(u64, div_u64(all, max(ep->nr_peers, 1U)), RDGRAM_RESERVE);

	/* Earlier peers may hold more than their share, from when they were fewer. */
	return msg->len <= min(rdgram_left(each, peer->buffered), rdgram_left(all, ep->reserves));
}

static bool rdgram_credit_reserve(struct rdgram_msg *msg)
{
	struct rdgram_peer *peer = msg->peer;
	struct rdgram_ep *ep = peer->ep;

	if (msg->len <= rdgram_left(rdgram_credit_budget(ep), ep->buffered) &&
	    msg->len <= rdgram_share_left(ep->core, RDGRAM_SHARE_BUDGET)) {
		ep->core->shares[RDGRAM_SHARE_BUDGET] += msg->len;
	} else if (rdgram_credit_fits_reserve(msg)) {
		msg->in_reserve = true;
		ep->reserves += msg->len;
	} else {
		return false;
	}
	msg->reserved = true;
	peer->buffered += msg->len;
	ep->buffered += msg->len;
	return true;
}

static void rdgram_credit_set_transit(struct rdgram_msg *msg, u32 transit)
{
	struct rdgram_peer *peer = msg->peer;
	struct rdgram_ep *ep = peer->ep;
	u8 class = msg->class;

	ep->senders[class] -= !!peer->transit[class];
	peer->transit[class] += (u64)transit - msg->transit;
	ep->transit[class] += (u64)transit - msg->transit;
	ep->senders[class] += !!peer->transit[class];
	msg->transit = transit;
}

static void rdgram_credit_account(struct rdgram_msg *msg)
{
	rdgram_credit_set_transit(msg, rdgram_left(min(msg->granted, msg->need), msg->consumed));
}

/* Decide, at first sight, whether to keep the part that comes unasked. */
void rdgram_credit_admit(struct rdgram_msg *msg)
{
	u8 class = msg->op ? RDGRAM_MATCHED : RDGRAM_BUFFERED;
	struct rdgram_peer *peer = msg->peer;
	struct rdgram_ep *ep = peer->ep;

	/* Grants can fill one window; a second is kept for these. */
	if ((msg->op || rdgram_credit_reserve(msg)) &&
	    (ep->transit[class] < 2ULL * ep->config.window ||
	     peer->transit[class] < RDGRAM_RESERVE)) {
		msg->granted = min_t(u64, msg->len, RDGRAM_EAGER_MAX);
	} else {
		msg->refused = true;
		rdgram_count(peer, RDGRAM_C_DEFERRED, 1);
	}
}

/* How much to add to @msg's grant: all that is missing, a good step, or nothing. */
static u64 rdgram_credit_step(const struct rdgram_msg *msg)
{
	const struct rdgram_peer *peer = msg->peer;
	const struct rdgram_ep *ep = peer->ep;
	u32 share = ep->config.window / max(ep->senders[msg->class], 1U);
	u64 missing = msg->need - msg->granted;
	u64 room = min(rdgram_left(share, peer->transit[msg->class]),
		       rdgram_left(ep->config.window, ep->transit[msg->class]));

	if (peer->transit[msg->class] < RDGRAM_RESERVE)
		return min(missing, max_t(u64, room, RDGRAM_RESERVE));
	if (room >= missing)
		return missing;
	return room >= max(share / 4, RDGRAM_RESERVE) ? room : 0;
}

/* When this stops short, the peer has data in transit, whose copying calls it again. */
static void rdgram_credit_grant(struct rdgram_peer *peer)
{
	struct rdgram_msg *msg, *next;
	int class;

	for (class = 0; class < RDGRAM_NR_CLASSES && rdgram_peer_live(peer); class++) {
		list_for_each_entry_safe(msg, next, &peer->want[class], want) {
			u64 step = rdgram_credit_step(msg);

			if (!step)
				break;
			msg->granted += step;
			rdgram_credit_account(msg);
			rdgram_msg_notify(peer, msg->seq.key);
			if (msg->granted < msg->need)
				break;
			rdgram_unlink(&msg->want);
		}
	}
}

void rdgram_credit_update(struct rdgram_msg *msg)
{
	struct rdgram_peer *peer = msg->peer;

	if (msg->op && msg->class != RDGRAM_MATCHED) {
		rdgram_credit_set_transit(msg, 0);
		msg->class = RDGRAM_MATCHED;
		rdgram_unlink(&msg->want);
	}
	rdgram_credit_account(msg);

	if (!msg->announced || msg->accepted || msg->granted >= msg->need) {
		rdgram_unlink(&msg->want);
	} else if (list_empty(&msg->want)) {
		if (msg->op || msg->reserved || rdgram_credit_reserve(msg))
			list_add_tail(&msg->want, &peer->want[msg->class]);
		else if (msg->len <= max_t(u64, peer->ep->config.budget, RDGRAM_RESERVE))
			list_add_tail(&msg->want, &peer->ep->starved);
	}
	rdgram_credit_grant(peer);
}

static void rdgram_credit_feed(struct rdgram_msg *msg)
{
	if (msg->op || msg->reserved || !rdgram_credit_reserve(msg))
		return;
	list_move_tail(&msg->want, &msg->peer->want[RDGRAM_BUFFERED]);
	rdgram_credit_grant(msg->peer);
}

/* Budget may have come free: give it to the oldest messages that fit. */
void rdgram_credit_feed_starved(struct rdgram_peer *peer)
{
	struct rdgram_msg *msg, *next;
	int misses = 0;

	list_for_each_entry_safe(msg, next, &peer->ep->starved, want) {
		rdgram_credit_feed(msg);
		if (!msg->reserved && ++misses == RDGRAM_STARVED_SCAN)
			break;
	}
	/* The peer's own reserve is free again, however long that list is. */
	msg = rdgram_msg_of(rb_first(&peer->open));
	if (msg)
		rdgram_credit_feed(msg);
}

/* @msg is going away, and is no longer among the peer's open messages. */
void rdgram_credit_release(struct rdgram_msg *msg)
{
	struct rdgram_peer *peer = msg->peer;

	rdgram_unlink(&msg->want);
	rdgram_credit_set_transit(msg, 0);
	if (msg->reserved) {
		peer->buffered -= msg->len;
		peer->ep->buffered -= msg->len;
		if (msg->in_reserve)
			peer->ep->reserves -= msg->len;
		else
			rdgram_core_of(peer)->shares[RDGRAM_SHARE_BUDGET] -= msg->len;
		if (!list_empty(&peer->ep->starved))
			rdgram_credit_feed_starved(peer);
	}
	rdgram_credit_grant(peer);
}
