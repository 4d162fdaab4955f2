// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "../proto.h"

#define RDGRAM_DIALS_MIN	8
#define RDGRAM_DIALS_MAX	256
/* The window grows while answers take no longer than this beyond the quickest. */
#define RDGRAM_PROMPT_NS	(5 * NSEC_PER_MSEC)
#define RDGRAM_HELLO_RETRY_NS	(20 * NSEC_PER_MSEC)
#define RDGRAM_FORGET_NS	NSEC_PER_SEC
/* A window that overload has cut grows after this many answers, even if they are slow. */
#define RDGRAM_REGROW_ANSWERS	16
/* A dial that such a window holds back does not time out before so many repeats. */
#define RDGRAM_FAIR_REPEATS	8

enum rdgram_turn { RDGRAM_TURN_OLDEST, RDGRAM_TURN_NEWEST, RDGRAM_TURN_AGAIN, RDGRAM_NR_TURNS };

void rdgram_dials_init(struct rdgram_dials *dials)
{
	INIT_LIST_HEAD(&dials->first);
	INIT_LIST_HEAD(&dials->again);
	dials->least_rtt = RDGRAM_NEVER;
	dials->window = RDGRAM_DIALS_MIN;
}

static void rdgram_dial_set(struct rdgram_peer *peer, enum rdgram_dial_state state)
{
	struct rdgram_dials *dials = &peer->ep->dials;

	if (peer->conv.dial == RDGRAM_DIAL_FIRST || peer->conv.dial == RDGRAM_DIAL_AGAIN)
		list_del(&peer->dial_node);
	dials->asking += (state == RDGRAM_DIAL_ASKING) - (peer->conv.dial == RDGRAM_DIAL_ASKING);
	peer->conv.dial = state;
	if (state == RDGRAM_DIAL_FIRST)
		list_add_tail(&peer->dial_node, &dials->first);
	else if (state == RDGRAM_DIAL_AGAIN)
		list_add_tail(&peer->dial_node, &dials->again);
}

/* Send a HELLO now: its turn has come, or the last one was answered. */
void rdgram_dial_continue(struct rdgram_peer *peer)
{
	/* Its silence counts from here. */
	if (peer->conv.dial == RDGRAM_DIAL_FIRST)
		rdgram_liveness_heard(&peer->liveness, rdgram_now(peer));
	rdgram_dial_set(peer, RDGRAM_DIAL_ASKING);
	rdgram_recovery_restart(&peer->path, rdgram_now(peer));
	peer->conv.handshake_due = true;
	rdgram_peer_schedule(peer);
}

/* With three kinds of turn, silent addresses shut out neither a newcomer nor a retry. */
static struct rdgram_peer *rdgram_dials_next(struct rdgram_dials *dials)
{
	dials->turn = (dials->turn + 1) % RDGRAM_NR_TURNS;
	if (list_empty(&dials->first) ||
	    (dials->turn == RDGRAM_TURN_AGAIN && !list_empty(&dials->again)))
		return list_first_entry(&dials->again, struct rdgram_peer, dial_node);
	if (dials->turn == RDGRAM_TURN_NEWEST)
		return list_last_entry(&dials->first, struct rdgram_peer, dial_node);
	return list_first_entry(&dials->first, struct rdgram_peer, dial_node);
}

static bool rdgram_dials_waiting(const struct rdgram_dials *dials)
{
	return !list_empty(&dials->first) || !list_empty(&dials->again);
}

static bool rdgram_dials_cut(const struct rdgram_dials *dials)
{
	return dials->window < RDGRAM_DIALS_MIN;
}

/* Put @peer in a @state in which it has no turn, and give the free ones to the next in line. */
void rdgram_dial_yield(struct rdgram_peer *peer, enum rdgram_dial_state state)
{
	struct rdgram_dials *dials = &peer->ep->dials;

	rdgram_dial_set(peer, state);
	while (dials->asking < dials->window && rdgram_dials_waiting(dials) &&
	       peer->ep->state == RDGRAM_EP_OPEN)
		rdgram_dial_continue(rdgram_dials_next(dials));
	if (rdgram_dials_cut(dials) && rdgram_dials_waiting(dials))
		dials->held_at = rdgram_now(peer);
}

static void rdgram_dials_resize(struct rdgram_dials *dials, int change)
{
	dials->window = clamp_t(u32, dials->window + change,
				min_t(u32, dials->window, RDGRAM_DIALS_MIN), RDGRAM_DIALS_MAX);
}

/*
 * Silence alone may mean that nobody is there. It means overload if the peer has just
 * answered, or if this host is too busy to end the turn on time.
 */
static bool rdgram_dial_met_overload(const struct rdgram_peer *peer)
{
	return (peer->conv.cookie && !peer->path.recovery.pto_count) ||
	       rdgram_left(rdgram_now(peer), rdgram_dial_time(peer)) > RDGRAM_LAG_HIGH_NS;
}

/* Many endpoints on one host can swamp it even with the usual least window each. */
static void rdgram_dials_back_off(struct rdgram_dials *dials, u64 now, u64 waited)
{
	dials->rtt = max(dials->rtt, min_t(u64, waited, RDGRAM_FORGET_NS));
	dials->learnt = now;
	dials->window = max(dials->window / 2, 1U);
	dials->answers = 0;
}

/* Where nobody answers, a slow answer or an overload of long ago is forgotten. */
static void rdgram_dials_forget(struct rdgram_dials *dials, u64 now)
{
	u64 memory = RDGRAM_FORGET_NS + (rdgram_dials_cut(dials) ? 3 * dials->rtt : 0);

	if (now - dials->learnt <= memory)
		return;
	dials->rtt = 0;
	dials->window = max_t(u32, dials->window, RDGRAM_DIALS_MIN);
}

/* Its turn is over. */
void rdgram_dial_expire(struct rdgram_peer *peer)
{
	struct rdgram_dials *dials = &peer->ep->dials;
	u64 now = rdgram_now(peer);

	if (rdgram_dial_met_overload(peer))
		rdgram_dials_back_off(dials, now, now - peer->path.recovery.last_sent);
	rdgram_dials_forget(dials, now);
	rdgram_dials_resize(dials, -1);
	rdgram_dial_yield(peer, RDGRAM_DIAL_LATE);
}

/* Have @peer, which is connecting, send a HELLO when its turn comes. */
void rdgram_dial_ask(struct rdgram_peer *peer)
{
	if (peer->conv.dial == RDGRAM_DIAL_ASKING)
		rdgram_dial_expire(peer);
	if (peer->conv.dial == RDGRAM_DIAL_NONE)
		rdgram_dial_yield(peer, RDGRAM_DIAL_FIRST);
	else if (peer->conv.dial == RDGRAM_DIAL_LATE)
		rdgram_dial_yield(peer, RDGRAM_DIAL_AGAIN);
}

/* The time of @peer is up. Returns whether it gets another timeout, having had too few turns. */
bool rdgram_dial_extend(struct rdgram_peer *peer)
{
	struct rdgram_recovery *rec = &peer->path.recovery;
	const struct rdgram_dials *dials = &peer->ep->dials;

	if (peer->conv.dial == RDGRAM_DIAL_NONE || rec->unanswered >= RDGRAM_FAIR_REPEATS ||
	    dials->held_at <= peer->liveness.heard)
		return false;
	/* A peer that sends challenge after challenge causes no repeat. */
	rec->unanswered++;
	rdgram_dial_yield(peer, RDGRAM_DIAL_FIRST);
	return true;
}

/* An answer to a handshake packet has taken @rtt. */
void rdgram_dial_answered(struct rdgram_peer *peer, u64 rtt)
{
	struct rdgram_dials *dials = &peer->ep->dials;

	dials->rtt = max(rtt, dials->rtt - dials->rtt / 16);
	dials->learnt = rdgram_now(peer);
	dials->least_rtt = min(dials->least_rtt, rtt);
	rdgram_lag_note(&rdgram_core_of(peer)->lag, rdgram_now(peer), rtt - dials->least_rtt);
	rdgram_dials_resize(dials, rtt - dials->least_rtt > RDGRAM_PROMPT_NS ? -1 :
				   rdgram_dials_waiting(dials));
	if (rdgram_dials_cut(dials) && !(++dials->answers % RDGRAM_REGROW_ANSWERS))
		dials->window++;
}

/* How long @peer first waits for an answer to its HELLO. */
u64 rdgram_dial_patience(const struct rdgram_peer *peer)
{
	return max_t(u64, 2 * max(peer->ep->dials.rtt, peer->path.rtt.latest),
		     RDGRAM_HELLO_RETRY_NS);
}

/* When its turn is over. */
u64 rdgram_dial_time(const struct rdgram_peer *peer)
{
	if (peer->conv.dial != RDGRAM_DIAL_ASKING)
		return RDGRAM_NEVER;
	return peer->path.recovery.last_sent + rdgram_dial_patience(peer);
}
