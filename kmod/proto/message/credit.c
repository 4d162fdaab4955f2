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
#define RDGRAM_GRANT_STEP	1048576U	/* a grant of this much is never put off */
#define RDGRAM_LATELY_NS	(50 * NSEC_PER_MSEC)
#define RDGRAM_TICK_SHIFT	20	/* about a millisecond */
#define RDGRAM_HOLD_MESSAGES	4
#define RDGRAM_MIN_PEERS	16	/* however little memory there is */

/* A link's buffers take no more than @window, unless that is 0. */
void rdgram_credit_limit_window(struct rdgram_endpoint *ep, u32 window)
{
	ep->credit.window = min(ep->credit.window, window ?: U32_MAX);
}

void rdgram_credit_init_endpoint(struct rdgram_endpoint *ep)
{
	ep->credit.window = ep->config.window;
	rdgram_credit_limit_window(ep, ep->link_window);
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

	rdgram_line_init(&credit->ungranted[RDGRAM_MATCHED]);
	rdgram_line_init(&credit->ungranted[RDGRAM_BUFFERED]);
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
	peer->credit.transit[class] += transit - msg->transit;
	ep->credit.transit[class] += (u64)transit - msg->transit;
	ep->credit.senders[class] += !!peer->credit.transit[class];
	msg->transit = transit;
}

static void rdgram_credit_account(struct rdgram_msg *msg)
{
	rdgram_credit_set_transit(msg, rdgram_left(min(msg->granted, msg->need), msg->consumed));
}

/* Decide, at first sight, whether to keep the part that comes unasked, unless it came @bare. */
void rdgram_credit_admit(struct rdgram_msg *msg, bool bare)
{
	u8 class = msg->op ? RDGRAM_MATCHED : RDGRAM_BUFFERED;
	struct rdgram_peer *peer = msg->peer;
	struct rdgram_endpoint *ep = peer->ep;

	/*
	 * Grants can fill one window; a second is kept for these. Atomics and replies
	 * are never sent twice, and have a limit of their own.
	 */
	if ((msg->op || rdgram_credit_reserve(msg)) &&
	    (ep->credit.transit[class] < 2ULL * ep->credit.window ||
	     msg->kind >= RDGRAM_MSG_ATOMIC ||
	     peer->credit.transit[class] < RDGRAM_RESERVE)) {
		peer->credit.hold -= !!peer->credit.hold;
		msg->granted = bare ? 0 : min_t(u64, msg->len, RDGRAM_EAGER_MAX);
	} else {
		peer->credit.hold = RDGRAM_HOLD_MESSAGES;
		rdgram_count(peer, RDGRAM_C_DEFERRED, 1);
	}
	if (!msg->granted)
		msg->status_flags |= RDGRAM_STATUS_RESEND;
}

/* The bytes that have come from @peer, of which half are forgotten every few round trips. */
static u64 rdgram_credit_lately(struct rdgram_peer *peer)
{
	u64 rtt = rdgram_peer_path(peer)->rtt.smoothed;
	u32 period = clamp_t(u64, (4 * rtt) >> RDGRAM_TICK_SHIFT,
			     RDGRAM_LATELY_NS >> RDGRAM_TICK_SHIFT, U32_MAX);
	u32 tick = rdgram_now(peer) >> RDGRAM_TICK_SHIFT, age = tick - peer->credit.forgotten_tick;
	u32 all = peer->counters[RDGRAM_C_RX_BYTES], lately = all - peer->credit.forgotten;

	if (age >= period) {
		lately >>= min(age / period, 31U);
		peer->credit.forgotten = all - lately;
		peer->credit.forgotten_tick = tick;
	}
	return lately;
}

/* An even share of the window or what others leave of it, as far as @peer shows a use for it. */
static u64 rdgram_credit_share(struct rdgram_peer *peer, u8 class)
{
	const struct rdgram_endpoint *ep = peer->ep;
	u64 others = ep->credit.transit[class] - peer->credit.transit[class];
	u64 share = max_t(u64, ep->credit.window / max(ep->credit.senders[class], 1U),
			  rdgram_left(ep->credit.window, 2 * others));

	return min(share, 2 * (RDGRAM_RESERVE + rdgram_credit_lately(peer)));
}

/* How much to add to @msg's grant: all that is missing, a good part, or nothing. */
static u64 rdgram_credit_more(const struct rdgram_msg *msg)
{
	struct rdgram_peer *peer = msg->peer;
	u64 spare = rdgram_left(peer->ep->credit.window, peer->ep->credit.transit[msg->class]);
	u64 share = rdgram_credit_share(peer, msg->class), missing = msg->need - msg->granted;
	u64 transit = peer->credit.transit[msg->class];
	u64 room = min(rdgram_left(share, transit), spare);

	/* A message that this finishes need not wait for a longer one's grant to be used. */
	if (missing <= min(rdgram_left(2 * share, transit), spare))
		return missing;
	if (transit < RDGRAM_RESERVE)
		return min(missing, max_t(u64, room, RDGRAM_RESERVE));
	return room >= clamp_t(u64, share / 4, RDGRAM_RESERVE, RDGRAM_GRANT_STEP) ? room : 0;
}

static void rdgram_credit_queue(struct rdgram_msg *msg)
{
	rdgram_line_join(&msg->peer->credit.ungranted[msg->class], &msg->grant,
			 msg->need - msg->granted);
}

/* Whether it waits for the window, for the budget or for neither. */
static void rdgram_credit_unqueue(struct rdgram_msg *msg)
{
	rdgram_line_leave(&msg->peer->credit.ungranted[msg->class], &msg->grant);
}

/* When this stops short, the peer has data in transit, whose copying calls it again. */
static noinline void rdgram_credit_grant_line(struct rdgram_peer *peer, struct rdgram_line *line)
{
	int batch = RDGRAM_GRANT_BATCH;

	while (!rdgram_line_empty(line) && batch--) {
		struct rdgram_msg *msg = container_of(rdgram_line_next(line, U64_MAX),
						      struct rdgram_msg, grant);
		u64 more = rdgram_credit_more(msg);

		if (!more)
			return;
		rdgram_spend(rdgram_core_of(peer), 1);
		msg->granted += more;
		rdgram_credit_account(msg);
		rdgram_msg_report(peer, msg->seq.key);
		rdgram_line_served(line, &msg->grant, more);
		if (msg->granted < msg->need)
			rdgram_credit_queue(msg);
		else
			rdgram_credit_unqueue(msg);
	}
}

static void rdgram_credit_grant(struct rdgram_peer *peer)
{
	int class;

	for (class = 0; class < RDGRAM_NR_CLASSES && rdgram_peer_live(peer); class++)
		if (!rdgram_line_empty(&peer->credit.ungranted[class]))
			rdgram_credit_grant_line(peer, &peer->credit.ungranted[class]);
}

void rdgram_credit_update(struct rdgram_msg *msg)
{
	struct rdgram_peer *peer = msg->peer;

	if (msg->op && msg->class != RDGRAM_MATCHED) {
		rdgram_credit_set_transit(msg, 0);
		rdgram_credit_unqueue(msg);
		msg->class = RDGRAM_MATCHED;
	}
	rdgram_credit_account(msg);

	if (msg->state != RDGRAM_MSG_OPEN || msg->granted >= msg->need) {
		rdgram_credit_unqueue(msg);
	} else if (list_empty(&msg->grant.node)) {
		if (msg->op || msg->charge || rdgram_credit_reserve(msg))
			rdgram_credit_queue(msg);
		else if (msg->len <= max_t(u64, peer->ep->config.budget, RDGRAM_RESERVE))
			list_add_tail(&msg->grant.node, &peer->ep->credit.deferred);
	}
	rdgram_credit_grant(peer);
}

/* Returns whether a deferred message has now got its share of the budget. */
static bool rdgram_credit_undefer(struct rdgram_msg *msg)
{
	if (msg->op || msg->charge || msg->status || !rdgram_credit_reserve(msg))
		return false;
	rdgram_credit_queue(msg);
	rdgram_credit_grant(msg->peer);
	return true;
}

/* Give free budget to the oldest messages that fit. Returns false if the steps ran out. */
static bool rdgram_credit_distribute(struct rdgram_endpoint *ep)
{
	struct rdgram_msg *msg, *next;
	int misses = 0;

	list_for_each_entry_safe(msg, next, &ep->credit.deferred, grant.node) {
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

	rdgram_credit_unqueue(msg);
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
