// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A peer's deadlines. Its one timer is only ever moved forward in a hurry: when
 * a deadline recedes, as most do with every packet, the timer is left to fire
 * early and find nothing due.
 */
#include "internal.h"

#define RDGRAM_HELLO_RETRY_NS	(20 * NSEC_PER_MSEC)
#define RDGRAM_BACKOFF_MAX_NS	(500 * NSEC_PER_MSEC)
#define RDGRAM_PTO_MAX_NS	NSEC_PER_SEC
#define RDGRAM_BACKOFF_SHIFT	16
/* If this host stood still, the peer must get a fair chance to answer afterwards. */
#define RDGRAM_MIN_PINGS	4
#define RDGRAM_EXPIRE_BATCH	256

/* When to send again because no answer came (RFC 9002, 6.2.1). */
static u64 rdgram_retry_time(const struct rdgram_peer *peer)
{
	const struct rdgram_recovery *rec = &peer->recovery;
	u64 base, most = min_t(u64, peer->ep->config.peer_timeout / 8, RDGRAM_BACKOFF_MAX_NS);
	u32 shift = rec->pto_count;

	if (!rdgram_peer_live(peer)) {
		base = RDGRAM_HELLO_RETRY_NS;
	} else if (!list_empty(&rec->sent) || !peer->confirmed) {
		base = rdgram_rtt_pto(rec);
		most = max(most, min_t(u64, base, RDGRAM_PTO_MAX_NS));
	} else if (peer->nr_sends) {
		/* Nothing is in flight, but news of credit may have been lost. */
		base = 4 * rdgram_rtt_pto(rec);
		shift = rec->persist_count;
	} else {
		return RDGRAM_NEVER;
	}
	return rec->last_sent + min(base << min_t(u32, shift, RDGRAM_BACKOFF_SHIFT), most);
}

/* The first probe is spread by the peer's random id, so that idle peers do not march in step. */
static u64 rdgram_ping_time(const struct rdgram_peer *peer)
{
	u64 timeout = peer->ep->config.peer_timeout;

	if (!rdgram_peer_live(peer))
		return RDGRAM_NEVER;
	if (peer->pings)
		return peer->ping_time + timeout / 16;
	return peer->heard + timeout / 4 + (timeout >> 11) * (peer->cid & 0xff);
}

static u64 rdgram_death_time(const struct rdgram_peer *peer)
{
	if (rdgram_peer_live(peer) && peer->pings < RDGRAM_MIN_PINGS)
		return RDGRAM_NEVER;
	return peer->heard + peer->ep->config.peer_timeout;
}

static u64 rdgram_stall_time(const struct rdgram_peer *peer)
{
	if (!peer->nr_sends || peer->stall)
		return RDGRAM_NEVER;
	return peer->progress + peer->ep->config.stall_time;
}

static u64 rdgram_peer_deadline(const struct rdgram_peer *peer)
{
	u64 time;

	if (peer->state == RDGRAM_PEER_IDLE)
		return peer->visible ? RDGRAM_NEVER : rdgram_death_time(peer);
	time = min3(rdgram_death_time(peer), rdgram_ping_time(peer), rdgram_stall_time(peer));
	time = min3(time, peer->reset_time, peer->recovery.loss_time);
	time = min(time, rdgram_refusals_time(peer));
	/* While the link is paused these would be due for ever. */
	if (!peer->ep->paused)
		time = min3(time, peer->acks.due, rdgram_retry_time(peer));
	return time;
}

void rdgram_timer_update(struct rdgram_peer *peer)
{
	struct rdgram_core *core = rdgram_core_of(peer);
	u64 time = rdgram_peer_deadline(peer);

	if (time >= (rdgram_ordered_linked(&peer->timer) ? peer->timer.key : RDGRAM_NEVER))
		return;
	rdgram_ordered_del(&core->timers, &peer->timer);
	peer->timer.key = time;
	rdgram_ordered_add(&core->timers, &peer->timer);
	core->deadline = min(core->deadline, time);
}

u8 rdgram_stall_cause(const struct rdgram_peer *peer)
{
	const struct rdgram_recovery *rec = &peer->recovery;

	/* The last probe may be fresh, so it takes two to call the peer silent. */
	if (!rdgram_peer_live(peer) || rec->unanswered >= 2)
		return RDGRAM_STALL_NO_ACK;
	if (peer->faulting[RDGRAM_TX])
		return RDGRAM_STALL_PAGE_FAULT;
	if (peer->no_memory[RDGRAM_TX])
		return RDGRAM_STALL_NO_MEMORY;
	if (peer->remote_stall)
		return peer->remote_stall;
	return rec->in_flight || !list_empty(&rec->lost) ? RDGRAM_STALL_NO_ACK :
							   RDGRAM_STALL_NO_RECEIVE;
}

static void rdgram_peer_check_stall(struct rdgram_peer *peer)
{
	if (rdgram_now(peer) < rdgram_stall_time(peer))
		return;
	peer->stall = rdgram_stall_cause(peer);
	peer->stall_unread = peer->stall;
	peer->stall_uncredited = rdgram_peer_uncredited(peer);
	rdgram_count(peer, RDGRAM_C_STALLS, 1);
	rdgram_event_raise(peer);
	rdgram_notice(peer->ep, peer, RDGRAM_NOTICE_PEER_STALLED);
}

static void rdgram_peer_expire(struct rdgram_peer *peer)
{
	u64 now = rdgram_now(peer);

	if (peer->state == RDGRAM_PEER_IDLE && peer->visible)
		return;
	if (now >= peer->reset_time) {
		rdgram_peer_end(peer, -ECONNRESET);
		return;
	}
	if (now >= rdgram_death_time(peer)) {
		rdgram_peer_end(peer, peer->dial_error ?: -EHOSTDOWN);
		return;
	}
	if (now >= rdgram_refusals_time(peer)) {
		rdgram_refusals_expire(peer);
		if (rdgram_peer_ended(peer))
			return;
	}
	if (peer->state != RDGRAM_PEER_IDLE) {
		rdgram_peer_check_stall(peer);
		if (now >= peer->acks.due)
			rdgram_ack_expired(peer);
		if (now >= peer->recovery.loss_time)
			rdgram_recovery_detect_loss(peer);
		else if (now >= rdgram_retry_time(peer) && !peer->ep->paused)
			rdgram_recovery_timeout(peer);
		if (now >= rdgram_ping_time(peer)) {
			peer->ping = true;
			peer->ping_time = now;
			peer->pings = min(peer->pings + 1, RDGRAM_MIN_PINGS);
		}
	}
	/* Also from ep->held, since the next run is what sets its timer again. */
	list_move_tail(&peer->active, &rdgram_core_of(peer)->active);
}

void rdgram_core_expire(struct rdgram_core *core)
{
	int budget = RDGRAM_EXPIRE_BATCH;
	struct rb_node *rb;

	core->deadline = RDGRAM_NEVER;
	while ((rb = rb_first(&core->timers))) {
		struct rdgram_peer *peer = rb_entry(rb, struct rdgram_peer, timer.rb);

		if (peer->timer.key > core->now || !budget--) {
			core->deadline = peer->timer.key;
			break;
		}
		rdgram_ordered_del(&core->timers, &peer->timer);
		rdgram_peer_expire(peer);
	}
}
