// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A peer has one timer for all its deadlines, which is re-armed only when one of
 * them gets earlier. Most get later with every packet; the timer then fires
 * early, finds nothing due, and is set again.
 */
#include "../proto.h"

#define RDGRAM_BACKOFF_MAX_NS	(500 * NSEC_PER_MSEC)
#define RDGRAM_PTO_MAX_NS	NSEC_PER_SEC
#define RDGRAM_BACKOFF_SHIFT	16
/* If this host stood still, the peer must get a fair chance to answer afterwards. */
#define RDGRAM_MIN_PINGS	4
#define RDGRAM_PROBE_CROWD	64
#define RDGRAM_REPRIEVES	8
/* After so many probes and so much silence, a peer's only path may be worse than another flow. */
#define RDGRAM_DOUBT_PROBES	3
#define RDGRAM_DOUBT_NS		(100 * NSEC_PER_MSEC)
/* A RESET can overtake a close notice, which says more. */
#define RDGRAM_RESET_GRACE_NS	(20 * NSEC_PER_MSEC)
/* So long a drain waits for a newcomer that was welcomed before it began. */
#define RDGRAM_DRAIN_HANDSHAKE_NS	NSEC_PER_SEC

void rdgram_liveness_init(struct rdgram_peer *peer)
{
	timerqueue_init(&peer->liveness.timer);
	peer->liveness.heard = rdgram_now(peer);
	peer->liveness.reset_time = RDGRAM_NEVER;
}

/* Up to a quarter less, so that peers which lost packets together fall out of step. */
static u64 rdgram_jitter(const struct rdgram_peer *peer, u64 time, u32 tries)
{
	return time - (time >> 10) * (ror64(peer->conv.cid, 8 + 5 * tries % 56) & 0xff);
}

/* Probes that come sooner than a round trip keep a slow host's queue full. */
static u64 rdgram_pto_max(const struct rdgram_peer *peer)
{
	return max_t(u64, RDGRAM_PTO_MAX_NS, peer->ep->config.peer_timeout / 16);
}

/* When to send again because no answer came (RFC 9002, 6.2.1). */
u64 rdgram_retry_time(const struct rdgram_path *path)
{
	const struct rdgram_recovery *rec = &path->recovery;
	const struct rdgram_peer *peer = path->peer;
	u64 base, most = min_t(u64, peer->ep->config.peer_timeout / 8, RDGRAM_BACKOFF_MAX_NS);
	u32 shift = rec->pto_count;

	if (!rdgram_peer_live(peer)) {
		if (peer->conv.dial != RDGRAM_DIAL_ASKING && peer->conv.dial != RDGRAM_DIAL_LATE)
			return RDGRAM_NEVER;
		base = rdgram_dial_patience(peer);
	} else if (rec->loss_time != RDGRAM_NEVER) {
		return RDGRAM_NEVER;
	} else if (!list_empty(&rec->sent) || !peer->conv.confirmed) {
		base = rdgram_rtt_pto(&path->rtt, !shift);
		most = max(most, min(base, rdgram_pto_max(peer)));
	} else if (peer->tx.nr_sends && path == rdgram_peer_path(peer)) {
		/* Nothing is in flight, but news of credit may have been lost. */
		base = 4 * rdgram_rtt_pto(&path->rtt, false);
		shift = peer->liveness.persist_count;
	} else {
		return RDGRAM_NEVER;
	}
	base = min(base << min_t(u32, shift, RDGRAM_BACKOFF_SHIFT), most);
	return rec->last_sent + (shift ? rdgram_jitter(peer, base, shift) : base);
}

/* Whether an operation or a packet waits for an answer from @peer. */
static bool rdgram_peer_awaited(const struct rdgram_peer *peer)
{
	return peer->tx.nr_sends || !list_empty(&peer->rx.recvs) ||
	       !RB_EMPTY_ROOT(&peer->rx.open) || !RB_EMPTY_ROOT(&peer->rx.early) ||
	       peer->path.recovery.nr_sent || !peer->conv.confirmed ||
	       (peer->paths && rdgram_paths_awaited(peer));
}

/* The first probe is spread by the peer's random id, so that idle peers do not march in step. */
static u64 rdgram_ping_time(const struct rdgram_peer *peer)
{
	u64 timeout = peer->ep->config.peer_timeout;

	if (!rdgram_peer_live(peer) || peer->liveness.resting)
		return RDGRAM_NEVER;
	if (peer->liveness.pings)
		return peer->liveness.ping_time + timeout / 16;
	return peer->liveness.heard + timeout / 4 + (timeout >> 11) * (peer->conv.cid & 0xff);
}

static u64 rdgram_death_time(const struct rdgram_peer *peer)
{
	u64 timeout = peer->ep->config.peer_timeout;

	if (rdgram_peer_live(peer) ? peer->liveness.pings < RDGRAM_MIN_PINGS :
				     peer->conv.dial == RDGRAM_DIAL_FIRST)
		return RDGRAM_NEVER;
	if (unlikely(peer->ep->drain.state) && rdgram_peer_provisional(peer))
		timeout = min_t(u64, timeout, RDGRAM_DRAIN_HANDSHAKE_NS);
	return peer->liveness.heard + timeout;
}

static u64 rdgram_stall_time(const struct rdgram_peer *peer)
{
	if (list_empty(&peer->tx.sends) || peer->liveness.stall)
		return RDGRAM_NEVER;
	return peer->liveness.moved + peer->ep->config.stall_time;
}

static u64 rdgram_peer_deadline(const struct rdgram_peer *peer)
{
	u64 time;

	if (peer->state == RDGRAM_PEER_IDLE)
		return peer->visible ? RDGRAM_NEVER : rdgram_death_time(peer);
	time = min3(rdgram_death_time(peer), rdgram_ping_time(peer), rdgram_stall_time(peer));
	time = min3(time, peer->liveness.reset_time, rdgram_refusals_time(peer));
	if (unlikely(peer->paths))
		return min(time, rdgram_paths_deadline(peer));
	time = min3(time, peer->path.recovery.loss_time, rdgram_dial_time(peer));
	/* While the endpoint is paused these would be due for ever. */
	if (!peer->ep->pause)
		time = min3(min(time, peer->path.pacer.due), peer->path.acks.due,
			    rdgram_retry_time(&peer->path));
	return time;
}

void rdgram_liveness_stop(struct rdgram_peer *peer)
{
	if (timerqueue_node_queued(&peer->liveness.timer))
		timerqueue_del(&rdgram_core_of(peer)->timers, &peer->liveness.timer);
}

/*
 * No deadline that has just got earlier is before this, and it is quick to work out. Those
 * of pings, stalls, resets and death only ever move to 10 ms from now or later.
 */
static u64 rdgram_peer_deadline_floor(const struct rdgram_peer *peer)
{
	const struct rdgram_path *path = &peer->path;

	return min3(min3(path->acks.due, path->recovery.loss_time, path->pacer.due),
		    rdgram_refusals_time(peer),
		    path->recovery.last_sent + rdgram_rtt_ack_allowance(&path->rtt));
}

void rdgram_liveness_update(struct rdgram_peer *peer)
{
	struct timerqueue_node *timer = &peer->liveness.timer;
	u64 time, armed = timerqueue_node_queued(timer) ? (u64)timer->expires : RDGRAM_NEVER;

	if (unlikely(peer->liveness.resting) && rdgram_peer_awaited(peer))
		rdgram_liveness_heard(&peer->liveness, rdgram_now(peer));
	if (armed <= rdgram_peer_deadline_floor(peer) && likely(!peer->paths))
		return;
	time = rdgram_peer_deadline(peer);
	if (time >= armed)
		return;
	rdgram_liveness_stop(peer);
	timer->expires = time;
	timerqueue_add(&rdgram_core_of(peer)->timers, timer);
}

/* The other host says that it has no such conversation. */
void rdgram_liveness_reset(struct rdgram_peer *peer)
{
	peer->liveness.reset_time = min_t(u64, peer->liveness.reset_time,
					  rdgram_now(peer) + RDGRAM_RESET_GRACE_NS);
	rdgram_liveness_update(peer);
}

/* Have the peer's next output call for an answer. */
void rdgram_liveness_probe(struct rdgram_peer *peer)
{
	rdgram_handshake_repeat(peer);
	peer->liveness.ping_due = rdgram_peer_live(peer);
}

/* An answer is overdue on @path. */
static void rdgram_peer_retry(struct rdgram_path *path)
{
	struct rdgram_peer *peer = path->peer;
	struct rdgram_liveness *liveness = &peer->liveness;

	if (peer->conv.confirmed && list_empty(&path->recovery.sent))
		liveness->persist_count += liveness->persist_count < U8_MAX;
	rdgram_liveness_probe(peer);
	rdgram_recovery_timeout(path, !peer->conv.confirmed);
	if (path->recovery.unanswered >= RDGRAM_DOUBT_PROBES &&
	    rdgram_now(peer) - liveness->heard >= RDGRAM_DOUBT_NS)
		rdgram_paths_doubt(peer);
}

u8 rdgram_stall_cause(const struct rdgram_peer *peer)
{
	const struct rdgram_recovery *rec = &rdgram_peer_path(peer)->recovery;

	/* The last probe may be fresh, so it takes two to call the peer silent. */
	if (!rdgram_peer_live(peer) || rec->unanswered >= 2)
		return RDGRAM_STALL_NO_ACK;
	if (peer->jobs.parked[RDGRAM_TX].buffer ||
	    (peer->tx.nr_reads && peer->jobs.parked[RDGRAM_RX].buffer))
		return RDGRAM_STALL_PAGE_FAULT;
	if (peer->jobs.no_memory[RDGRAM_TX])
		return RDGRAM_STALL_NO_MEMORY;
	if (peer->liveness.remote_stall)
		return peer->liveness.remote_stall;
	return rec->in_flight || !list_empty(&peer->tx.lost) ? RDGRAM_STALL_NO_ACK :
							       RDGRAM_STALL_NO_RECEIVE;
}

static void rdgram_peer_check_stall(struct rdgram_peer *peer)
{
	if (rdgram_now(peer) < rdgram_stall_time(peer))
		return;
	peer->liveness.stall = rdgram_stall_cause(peer);
	rdgram_count(peer, RDGRAM_C_STALLS, 1);
	rdgram_event_peer_stalled(peer, peer->liveness.stall);
}

/* @peer is heard after a probe. */
void rdgram_liveness_answered(struct rdgram_peer *peer)
{
	u64 now = rdgram_now(peer);

	rdgram_lag_note(&rdgram_core_of(peer)->lag, now,
			rdgram_left(now - peer->liveness.ping_time, peer->path.rtt.min));
}

/* Whether an idle peer's first probe can wait for a host or a network that is overloaded. */
static bool rdgram_peer_reprieved(const struct rdgram_peer *peer)
{
	const struct rdgram_endpoint *ep = peer->ep;

	return ep->directory.nr_peers > RDGRAM_PROBE_CROWD && !peer->liveness.pings &&
	       peer->liveness.reprieves < RDGRAM_REPRIEVES && !rdgram_peer_awaited(peer) &&
	       rdgram_lag_high_within(&ep->core->lag, rdgram_now(peer),
				      ep->config.peer_timeout / 2);
}

static void rdgram_peer_ping(struct rdgram_peer *peer)
{
	struct rdgram_liveness *liveness = &peer->liveness;

	rdgram_lag_note(&rdgram_core_of(peer)->lag, rdgram_now(peer),
			rdgram_now(peer) - rdgram_ping_time(peer));
	/* Its silence counts anew, so that it gets as many probes as ever. */
	if (rdgram_peer_reprieved(peer)) {
		liveness->heard = rdgram_now(peer);
		liveness->reprieves++;
		return;
	}
	if (liveness->pings)
		rdgram_paths_doubt(peer);
	liveness->resting = peer->ep->config.quiet && !rdgram_peer_awaited(peer);
	liveness->ping_due = !liveness->resting;
	liveness->ping_time = rdgram_now(peer);
	liveness->pings = liveness->resting ? 0 : min(liveness->pings + 1, RDGRAM_MIN_PINGS);
}

void rdgram_path_expire(struct rdgram_path *path)
{
	u64 now = rdgram_now(path->peer);

	if (now >= path->acks.due)
		rdgram_ack_expired(path);
	if (now >= path->recovery.loss_time)
		rdgram_recovery_detect_loss(path);
	else if (now >= rdgram_retry_time(path) && !path->peer->ep->pause)
		rdgram_peer_retry(path);
}

static void rdgram_peer_expire(struct rdgram_peer *peer)
{
	u64 now = rdgram_now(peer);

	if (peer->state == RDGRAM_PEER_IDLE && peer->visible)
		return;
	if (now >= peer->liveness.reset_time) {
		rdgram_peer_end(peer, -ECONNRESET);
		return;
	}
	if (now >= rdgram_death_time(peer) && !rdgram_dial_extend(peer)) {
		rdgram_peer_end(peer, peer->liveness.dial_error ?: -EHOSTDOWN);
		return;
	}
	if (now >= rdgram_refusals_time(peer)) {
		rdgram_refusals_expire(peer);
		if (rdgram_peer_ended(peer))
			return;
	}
	if (peer->state != RDGRAM_PEER_IDLE) {
		rdgram_peer_check_stall(peer);
		if (now >= rdgram_dial_time(peer))
			rdgram_dial_expire(peer);
		if (unlikely(peer->paths))
			rdgram_paths_expire(peer);
		else
			rdgram_path_expire(&peer->path);
		if (now >= rdgram_ping_time(peer))
			rdgram_peer_ping(peer);
	}
	/* The build stage sets its timer again. */
	rdgram_peer_schedule(peer);
}

/* No timer overtakes a packet that came before it, which may be the answer that it waits for. */
void rdgram_stage_expire(struct rdgram_core *core)
{
	while (rdgram_core_deadline(core) <= rdgram_inbox_time(core)) {
		struct rdgram_peer *peer = container_of(timerqueue_getnext(&core->timers),
							struct rdgram_peer, liveness.timer);

		rdgram_liveness_stop(peer);
		rdgram_peer_expire(peer);
		if (!rdgram_spend(core, 2))
			break;
	}
}
