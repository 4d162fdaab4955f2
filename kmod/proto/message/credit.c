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
#include "../proto.h"

#define RDGRAM_RESERVE		65536U	/* of the budget, and of each window */
#define RDGRAM_RESERVES_SHARE	4	/* all reserves of the budget, against the host's */
#define RDGRAM_DEFERRED_SCAN	64
#define RDGRAM_GRANT_BATCH	64
#define RDGRAM_MIN_PEERS	16	/* however little memory there is */

void rdgram_credit_init_endpoint(struct rdgram_endpoint *ep)
{
	INIT_LIST_HEAD(&ep->credit.deferred);
	INIT_LIST_HEAD(&ep->credit.granting_node);
	INIT_LIST_HEAD(&ep->credit.holders);
}

void rdgram_credit_stop_endpoint(struct rdgram_endpoint *ep)
{
	rdgram_unlink(&ep->credit.granting_node);
}

void rdgram_credit_init_peer(struct rdgram_peer *peer)
{
	struct rdgram_peer_credit *credit = &peer->credit;

	INIT_LIST_HEAD(&credit->ungranted[RDGRAM_MATCHED]);
	INIT_LIST_HEAD(&credit->ungranted[RDGRAM_BUFFERED]);
	INIT_LIST_HEAD(&credit->holder_node);
	credit->limit = RDGRAM_FIRST_NUMBER + RDGRAM_FIRST_CREDIT;
	credit->acked_seq = RDGRAM_FIRST_NUMBER;
	credit->envelopes = RDGRAM_FIRST_CREDIT;
}

u64 rdgram_credit_budget(struct rdgram_endpoint *ep)
{
	return min(ep->config.budget, rdgram_host_budget(ep->core));
}

bool rdgram_credit_peers_full(struct rdgram_endpoint *ep)
{
	u64 peers = ep->directory.nr_peers;

	if (peers >= ep->config.max_peers)
		return true;
	return peers >= RDGRAM_MIN_PEERS &&
	       ((peers + 1) * RDGRAM_PEER_BYTES > rdgram_host_budget(ep->core) ||
		rdgram_share_left(ep->core, RDGRAM_SHARE_PEERS) < RDGRAM_PEER_BYTES);
}

/* Whether one more peer may be made past the owner's memory limit. */
bool rdgram_credit_covers_newcomer(struct rdgram_endpoint *ep)
{
	return ep->directory.nr_peers + ep->directory.nr_handshakes <
	       max_t(u64, rdgram_host_budget(ep->core) / RDGRAM_RESERVE, RDGRAM_MIN_PEERS);
}

/* Where memory does not cover a whole reserve for every peer, they divide what there is. */
static bool rdgram_credit_fits_reserve(const struct rdgram_msg *msg)
{
	struct rdgram_peer *peer = msg->peer;
	struct rdgram_endpoint *ep = peer->ep;
	u64 all = max_t(u64, rdgram_host_budget(ep->core) / RDGRAM_RESERVES_SHARE,
			RDGRAM_MIN_PEERS * RDGRAM_RESERVE);
	u64 each = min_t(u64, div_u64(all, max(ep->directory.nr_peers, 1U)), RDGRAM_RESERVE);

	/* Earlier peers may hold more than their share, from when they were fewer. */
	return msg->len <=
	       min(rdgram_left(each, peer->credit.buffered), rdgram_left(all, ep->credit.reserves));
}

static bool rdgram_credit_reserve(struct rdgram_msg *msg)
{
	struct rdgram_peer *peer = msg->peer;
	struct rdgram_endpoint *ep = peer->ep;

	if (msg->len <= rdgram_left(rdgram_credit_budget(ep), ep->credit.buffered) &&
	    msg->len <= rdgram_share_left(ep->core, RDGRAM_SHARE_BUDGET)) {
		msg->charge = RDGRAM_CHARGE_BUDGET;
		ep->core->shares[RDGRAM_SHARE_BUDGET] += msg->len;
	} else if (rdgram_credit_fits_reserve(msg)) {
		msg->charge = RDGRAM_CHARGE_RESERVE;
		ep->credit.reserves += msg->len;
	} else {
		return false;
	}
	peer->credit.buffered += msg->len;
	ep->credit.buffered += msg->len;
	return true;
}

static void rdgram_credit_set_transit(struct rdgram_msg *msg, u32 transit)
{
	struct rdgram_peer *peer = msg->peer;
	struct rdgram_endpoint *ep = peer->ep;
	u8 class = msg->class;

	ep->credit.senders[class] -= !!peer->credit.transit[class];
	peer->credit.transit[class] += (u64)transit - msg->transit;
	ep->credit.transit[class] += (u64)transit - msg->transit;
	ep->credit.senders[class] += !!peer->credit.transit[class];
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
	struct rdgram_endpoint *ep = peer->ep;

	/* Grants can fill one window; a second is kept for these. */
	if ((msg->op || rdgram_credit_reserve(msg)) &&
	    (ep->credit.transit[class] < 2ULL * ep->config.window ||
	     peer->credit.transit[class] < RDGRAM_RESERVE)) {
		msg->granted = min_t(u64, msg->len, RDGRAM_EAGER_MAX);
	} else {
		msg->status_flags = RDGRAM_STATUS_RESEND;
		rdgram_count(peer, RDGRAM_C_DEFERRED, 1);
	}
}

/* How much to add to @msg's grant: all that is missing, a good part, or nothing. */
static u64 rdgram_credit_more(const struct rdgram_msg *msg)
{
	const struct rdgram_peer *peer = msg->peer;
	const struct rdgram_endpoint *ep = peer->ep;
	u32 share = ep->config.window / max(ep->credit.senders[msg->class], 1U);
	u64 missing = msg->need - msg->granted;
	u64 room = min(rdgram_left(share, peer->credit.transit[msg->class]),
		       rdgram_left(ep->config.window, ep->credit.transit[msg->class]));

	if (peer->credit.transit[msg->class] < RDGRAM_RESERVE)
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
		int batch = RDGRAM_GRANT_BATCH;

		list_for_each_entry_safe(msg, next, &peer->credit.ungranted[class], grant_node) {
			u64 more = batch-- ? rdgram_credit_more(msg) : 0;

			if (!more)
				break;
			rdgram_spend(rdgram_core_of(peer), 1);
			msg->granted += more;
			rdgram_credit_account(msg);
			rdgram_msg_report(peer, msg->seq.key);
			if (msg->granted < msg->need)
				break;
			rdgram_unlink(&msg->grant_node);
		}
	}
}

void rdgram_credit_update(struct rdgram_msg *msg)
{
	struct rdgram_peer *peer = msg->peer;

	if (msg->op && msg->class != RDGRAM_MATCHED) {
		rdgram_credit_set_transit(msg, 0);
		msg->class = RDGRAM_MATCHED;
		rdgram_unlink(&msg->grant_node);
	}
	rdgram_credit_account(msg);

	if (msg->state != RDGRAM_MSG_OPEN || msg->granted >= msg->need) {
		rdgram_unlink(&msg->grant_node);
	} else if (list_empty(&msg->grant_node)) {
		if (msg->op || msg->charge || rdgram_credit_reserve(msg))
			list_add_tail(&msg->grant_node, &peer->credit.ungranted[msg->class]);
		else if (msg->len <= max_t(u64, peer->ep->config.budget, RDGRAM_RESERVE))
			list_add_tail(&msg->grant_node, &peer->ep->credit.deferred);
	}
	rdgram_credit_grant(peer);
}

/* Returns whether a deferred message has now got its share of the budget. */
static bool rdgram_credit_undefer(struct rdgram_msg *msg)
{
	if (msg->op || msg->charge || !rdgram_credit_reserve(msg))
		return false;
	list_move_tail(&msg->grant_node, &msg->peer->credit.ungranted[RDGRAM_BUFFERED]);
	rdgram_credit_grant(msg->peer);
	return true;
}

/* Give free budget to the oldest messages that fit. Returns false if the steps ran out. */
static bool rdgram_credit_distribute(struct rdgram_endpoint *ep)
{
	struct rdgram_msg *msg, *next;
	int misses = 0;

	list_for_each_entry_safe(msg, next, &ep->credit.deferred, grant_node) {
		bool left = rdgram_spend(ep->core, 1);

		if (rdgram_credit_undefer(msg)) {
			if (!left)
				return false;
		} else if (++misses == RDGRAM_DEFERRED_SCAN) {
			break;
		}
	}
	return true;
}

/* Budget may have come free, or the reserve of @peer. */
void rdgram_credit_retry(struct rdgram_peer *peer)
{
	struct rdgram_endpoint *ep = peer->ep;
	struct rdgram_msg *msg;

	if (list_empty(&ep->credit.deferred))
		return;
	if (list_empty(&ep->credit.granting_node) &&
	    (!rdgram_peer_live(peer) || !rdgram_credit_distribute(ep)))
		list_add_tail(&ep->credit.granting_node, &ep->core->granting);
	/* It may use its own reserve, however long that list is. */
	msg = rdgram_msg_of(rb_first(&peer->rx.open));
	if (msg && rdgram_peer_live(peer))
		rdgram_credit_undefer(msg);
}

void rdgram_stage_grant(struct rdgram_core *core)
{
	struct rdgram_endpoint *ep, *next;

	list_for_each_entry_safe(ep, next, &core->granting, credit.granting_node) {
		if (rdgram_credit_distribute(ep))
			list_del_init(&ep->credit.granting_node);
		if (rdgram_spent(core))
			break;
	}
}

/* @msg is going away, and is no longer among the peer's open messages. */
void rdgram_credit_release(struct rdgram_msg *msg)
{
	struct rdgram_peer *peer = msg->peer;

	rdgram_unlink(&msg->grant_node);
	rdgram_credit_set_transit(msg, 0);
	if (msg->charge) {
		peer->credit.buffered -= msg->len;
		peer->ep->credit.buffered -= msg->len;
		if (msg->charge == RDGRAM_CHARGE_RESERVE)
			peer->ep->credit.reserves -= msg->len;
		else
			rdgram_core_of(peer)->shares[RDGRAM_SHARE_BUDGET] -= msg->len;
		rdgram_credit_retry(peer);
	}
	rdgram_credit_grant(peer);
}
