// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Which paths carry data. One whose ACK is overdue is left at once and challenged. What it had
 * in flight counts as lost as soon as any path shows that the peer is answering; if none does,
 * that goes to the others anyway. With no live path left, the one that was heard last goes on
 * probing as a peer's only path does.
 */
#include "../proto.h"

/* From so many challenges on, a silent path is given up; and from so many, after a while, dead. */
#define RDGRAM_ABANDON_TRIES	2
#define RDGRAM_DEAD_TRIES	4
#define RDGRAM_DEAD_NS		(200 * NSEC_PER_MSEC)
#define RDGRAM_REVIVE_NS	NSEC_PER_SEC
#define RDGRAM_FLOW_RETRY_NS	(20 * NSEC_PER_MSEC)
/* A path that has never answered waits four times as long for each try, up to about 100 s. */
#define RDGRAM_NEW_RETRY_NS	(100 * NSEC_PER_MSEC)
#define RDGRAM_NEW_SHIFT_MAX	10
#define RDGRAM_UNAFFORDABLE_NS	(500 * NSEC_PER_MSEC)

static bool rdgram_entry_live(const struct rdgram_path_entry *entry)
{
	return entry->standing == RDGRAM_STANDING_LIVE;
}

static bool rdgram_entry_abandoned(const struct rdgram_path_entry *entry)
{
	return !entry->path->dest ||
	       (!rdgram_entry_live(entry) && entry->tries >= RDGRAM_ABANDON_TRIES);
}

/* @entry has answered a challenge, or acknowledged a packet. */
void rdgram_entry_works(struct rdgram_path_entry *entry)
{
	struct rdgram_peer *peer = entry->path->peer;

	if (entry->standing == RDGRAM_STANDING_DEAD)
		rdgram_congestion_init(entry->path);
	if (!rdgram_entry_live(entry))
		rdgram_entry_set_standing(entry, RDGRAM_STANDING_LIVE);
	entry->acked = entry->path->recovery.largest_acked;
	entry->tries = 0;
	entry->worked = rdgram_now(peer);
	peer->paths->worked = entry->worked;
	entry->due = rdgram_now(peer) + peer->ep->config.peer_timeout / 4;
}

static void rdgram_entry_suspect(struct rdgram_path_entry *entry)
{
	if (!rdgram_entry_live(entry))
		return;
	rdgram_entry_set_standing(entry, RDGRAM_STANDING_SILENT);
	entry->silent_since = rdgram_now(entry->path->peer);
	entry->due = entry->silent_since;
	entry->tries = 0;
}

/* An ACK is overdue, and there are other paths. If they have had theirs, the peer is not slow. */
static void rdgram_entry_leave(struct rdgram_path_entry *entry)
{
	struct rdgram_path *path = entry->path;
	struct rdgram_paths *paths = path->peer->paths;

	if (!rdgram_entry_live(entry))
		return;
	rdgram_count(path->peer, RDGRAM_C_PROBE_TIMEOUTS, 1);
	rdgram_ecn_timeout(path);
	rdgram_entry_suspect(entry);
	if (paths->worked <= max(entry->worked, path->recovery.last_sent) + path->rtt.smoothed / 2)
		return;
	rdgram_recovery_overtake(path);
	entry->acked = path->recovery.largest_acked;
}

void rdgram_paths_heard(struct rdgram_path *path)
{
	if (path->dest && path->pmtu.mtu)
		path->peer->paths->heard = path;
}

/* Probes go unanswered. Under overload, more packets would not help. */
void rdgram_paths_doubt(struct rdgram_peer *peer)
{
	struct rdgram_path_entry *entry;

	if (!peer->paths &&
	    (!peer->conv.confirmed || !rdgram_paths_may_grow(peer) ||
	     peer->addr.link != RDGRAM_LINK_UDP ||
	     rdgram_lag_high_within(&rdgram_core_of(peer)->lag, rdgram_now(peer),
				    peer->ep->config.peer_timeout / 2) ||
	     !rdgram_paths_get(peer)))
		return;
	rdgram_for_each_entry(entry, peer->paths)
		if (entry->usable)
			rdgram_entry_suspect(entry);
}

/* The first address refuses packets. Returns whether the peer may still be at another. */
bool rdgram_paths_refused(struct rdgram_peer *peer)
{
	struct rdgram_path_entry *entry;
	bool other = false;

	rdgram_for_each_entry(entry, peer->paths) {
		if (rdgram_addr_same_place(&entry->remote, &peer->addr)) {
			rdgram_entry_suspect(entry);
		} else if (rdgram_entry_live(entry)) {
			other = true;
			if (!entry->tries)
				entry->due = rdgram_now(peer);
		}
	}
	rdgram_peer_schedule(peer);
	return other || rdgram_peer_has_left(peer);
}

/* Want the flows of @pair that its endpoint asks for, and a second while the first fails. */
static void rdgram_pair_want_flows(struct rdgram_peer *peer, struct rdgram_path_entry *pair)
{
	u32 flow, flows = max(peer->ep->config.flows, (u8)(rdgram_entry_abandoned(pair) ? 2 : 1));

	pair->wanted = true;
	if (!rdgram_entry_proven(pair) || pair->remote.link != RDGRAM_LINK_UDP)
		return;
	for (flow = 1; flow < flows; flow++) {
		struct rdgram_path_entry *entry;

		entry = rdgram_entry_find(peer->paths, pair->path->id | flow) ?:
			rdgram_entry_create(peer, pair->path->id | flow);
		if (entry)
			entry->wanted = true;
	}
}

static u32 rdgram_paths_use(struct rdgram_paths *paths, bool only_wanted)
{
	struct rdgram_path_entry *entry;
	u32 nr = 0;

	rdgram_for_each_entry(entry, paths) {
		entry->usable = rdgram_entry_live(entry) && (entry->wanted || !only_wanted);
		nr += entry->usable;
	}
	return nr;
}

/* Returns how many are usable, which is none only if no address that has answered is left. */
static u32 rdgram_paths_use_last_resort(struct rdgram_paths *paths)
{
	struct rdgram_path_entry *entry, *best = NULL;

	rdgram_for_each_entry(entry, paths)
		if (rdgram_entry_proven(entry) && (!best || entry->path == paths->heard))
			best = entry;
	if (best)
		best->usable = true;
	return !!best;
}

/* With nothing else left, every pair is worth a try, and at once. */
static void rdgram_paths_note_stranding(struct rdgram_peer *peer)
{
	struct rdgram_paths *paths = peer->paths;
	struct rdgram_path_entry *entry;
	bool stranded = true;

	rdgram_for_each_entry(entry, paths)
		stranded &= !entry->usable || entry->standing == RDGRAM_STANDING_DEAD;
	rdgram_for_each_entry(entry, paths) {
		if (!stranded || entry->usable || rdgram_path_flow(entry->path->id))
			continue;
		entry->wanted |= rdgram_entry_proven(entry);
		if (!paths->stranded)
			entry->due = rdgram_now(peer);
	}
	paths->stranded = stranded;
}

static void rdgram_paths_choose(struct rdgram_peer *peer)
{
	struct rdgram_paths *paths = peer->paths;
	struct rdgram_path_entry *entry;

	if (paths->unpaired)
		rdgram_paths_pair(peer);
	rdgram_entries_prune(peer);
	rdgram_for_each_entry(entry, paths)
		entry->wanted = false;
	rdgram_for_each_entry(entry, paths)
		if (entry->paired)
			rdgram_pair_want_flows(peer, entry);
	/* Nothing has tried a spare lately, and it may have failed with the one it replaces. */
	rdgram_for_each_entry(entry, paths)
		if (entry->spare && entry->wanted)
			rdgram_entry_suspect(entry);
	paths->nr_usable = rdgram_paths_use(paths, true) ?: rdgram_paths_use(paths, false) ?:
			   rdgram_paths_use_last_resort(paths);
	rdgram_paths_note_stranding(peer);
	paths->nr_wanted = 0;
	rdgram_for_each_entry(entry, paths) {
		paths->nr_wanted += entry->wanted;
		entry->spare = rdgram_entry_live(entry) && !entry->wanted && !entry->usable;
	}
	paths->stale = false;
	rdgram_spend(rdgram_core_of(peer), paths->nr_entries);
}

/* When @entry is next challenged. An idle peer's only path is left to its probes. */
static u64 rdgram_entry_due(const struct rdgram_path_entry *entry)
{
	const struct rdgram_peer *peer = entry->path->peer;

	if (entry->standing == RDGRAM_STANDING_RETIRED || !peer->conv.confirmed ||
	    peer->liveness.resting)
		return RDGRAM_NEVER;
	if (!entry->wanted && !entry->usable)
		return list_empty(&entry->path->recovery.sent) || rdgram_entry_live(entry) ?
		       RDGRAM_NEVER : entry->due;
	if (rdgram_entry_live(entry) && !entry->tries &&
	    (peer->paths->nr_wanted < 2 || (peer->ep->config.quiet && !rdgram_peer_sending(peer))))
		return RDGRAM_NEVER;
	return entry->due;
}

static u64 rdgram_entry_patience(const struct rdgram_path_entry *entry)
{
	const struct rdgram_path *path = entry->path;
	const struct rdgram_peer *peer = path->peer;
	u32 flow = rdgram_path_flow(path->id), shift = entry->tries - 1;
	u64 most = peer->ep->config.peer_timeout / 4, base = rdgram_rtt_pto(&path->rtt, false);

	/* As often as a silent peer is probed. */
	if (peer->paths->stranded && !entry->usable && !flow) {
		most /= 4;
		if (entry->standing == RDGRAM_STANDING_NEW)
			base = min_t(u64, most, RDGRAM_NEW_RETRY_NS);
	} else if (entry->standing == RDGRAM_STANDING_NEW) {
		/* Likely a firewall, if the pair's first flow works. */
		if (!flow || rdgram_entry_live(rdgram_entry_find(peer->paths, path->id - flow)))
			return RDGRAM_NEW_RETRY_NS << min_t(u32, 2 * shift, RDGRAM_NEW_SHIFT_MAX);
		base = RDGRAM_FLOW_RETRY_NS;
	}
	if (rdgram_peer_sending(peer))
		most = min_t(u64, most, RDGRAM_REVIVE_NS);
	return max(base, min(base << min_t(u32, shift, 2 * RDGRAM_NEW_SHIFT_MAX), most));
}

/* The first flow of a pair has been given up, so the others must not wait for long. */
static void rdgram_pair_hurry_flows(struct rdgram_path_entry *pair)
{
	struct rdgram_path_entry *entry;

	rdgram_for_each_entry(entry, pair->path->peer->paths) {
		if (entry == pair || entry->path->id - rdgram_path_flow(entry->path->id) !=
				     pair->path->id)
			continue;
		entry->due = rdgram_now(pair->path->peer);
		if (entry->standing == RDGRAM_STANDING_NEW)
			entry->tries = 0;
	}
}

static void rdgram_entry_challenge(struct rdgram_path_entry *entry)
{
	struct rdgram_peer *peer = entry->path->peer;
	u64 now = rdgram_now(peer);

	if (entry->tries)
		rdgram_entry_suspect(entry);
	if (!rdgram_proof_ask(entry)) {
		entry->due = now + RDGRAM_UNAFFORDABLE_NS;
		return;
	}
	entry->tries += entry->tries < U8_MAX;
	entry->due = now + rdgram_entry_patience(entry);
	if (entry->standing != RDGRAM_STANDING_SILENT)
		return;
	if (entry->tries == RDGRAM_ABANDON_TRIES) {
		rdgram_pair_hurry_flows(entry);
		peer->paths->stale = true;
	}
	if (entry->tries >= RDGRAM_DEAD_TRIES && now - entry->silent_since >= RDGRAM_DEAD_NS)
		rdgram_entry_set_standing(entry, RDGRAM_STANDING_DEAD);
}

static void rdgram_entry_judge(struct rdgram_path_entry *entry)
{
	struct rdgram_path *path = entry->path;

	if (!rdgram_entry_proven(entry))
		return;
	if (entry->acked != path->recovery.largest_acked)
		rdgram_entry_works(entry);
	else if (path->recovery.unanswered >= 2)
		rdgram_entry_suspect(entry);
	else if (path->peer->paths->nr_usable > entry->usable && rdgram_recovery_overdue(path))
		rdgram_entry_leave(entry);
}

/* Sum up the usable paths, and move each one place towards its rank. */
static void rdgram_paths_measure(struct rdgram_paths *paths)
{
	struct rdgram_path_entry *entry, *next, *before = NULL;
	const struct rdgram_path *heard = paths->heard;
	u32 mtu = U16_MAX, window = 0;
	bool heard_usable = false;

	paths->lead = NULL;
	list_for_each_entry_safe(entry, next, &paths->entries, node) {
		struct rdgram_path *path = entry->path;

		if (!entry->usable)
			continue;
		window += path->congestion.cwnd;
		mtu = min_t(u32, mtu, path->pmtu.mtu);
		heard_usable |= path == heard;
		if (!paths->lead || path->rtt.min < paths->lead->rtt.min)
			paths->lead = path;
		if (before && path->rtt.min < before->path->rtt.min)
			list_move_tail(&entry->node, &before->node);
		else
			before = entry;
	}
	if (!paths->lead)
		return;
	paths->window = window;
	paths->mtu = mtu;
	/* Where it is about as quick, a reply takes the path whose ACK it can carry. */
	if (heard_usable && heard->acks.due != RDGRAM_NEVER &&
	    heard->rtt.min <= paths->lead->rtt.min + paths->lead->rtt.min / 8)
		paths->lead = paths->heard;
	if (!heard_usable && (!heard->dest || heard->acks.due == RDGRAM_NEVER))
		paths->heard = paths->lead;
}

/* Bring the set up to date before @peer sends. Returns false if it is gone. */
bool rdgram_paths_review(struct rdgram_peer *peer)
{
	struct rdgram_paths *paths = peer->paths;
	struct rdgram_path_entry *entry;

	if (rdgram_paths_dissolve(peer))
		return false;
	rdgram_for_each_entry(entry, paths)
		rdgram_entry_judge(entry);
	if (paths->pair_due <= rdgram_now(peer))
		rdgram_paths_pair(peer);
	if (paths->stale)
		rdgram_paths_choose(peer);
	rdgram_for_each_entry(entry, paths) {
		if (rdgram_entry_due(entry) <= rdgram_inbox_time(rdgram_core_of(peer)))
			rdgram_entry_challenge(entry);
	}
	if (paths->stale)
		rdgram_paths_choose(peer);
	rdgram_for_each_entry(entry, paths) {
		if (entry->usable || !rdgram_entry_abandoned(entry) ||
		    list_empty(&entry->path->recovery.sent))
			continue;
		rdgram_recovery_abandon(entry->path);
		paths->stale = true;
		/* The timer brings the next turn. */
		if (rdgram_spent(rdgram_core_of(peer)))
			break;
	}
	rdgram_paths_measure(paths);
	return true;
}

/* After a review: the usable paths in the order in which they are offered data. */
struct rdgram_path *rdgram_paths_next(struct rdgram_peer *peer, const struct rdgram_path *after)
{
	struct rdgram_paths *paths = peer->paths;
	bool passed = after == paths->lead;
	struct rdgram_path_entry *entry;

	if (!after)
		return paths->lead;
	rdgram_for_each_entry(entry, paths) {
		if (passed && entry->usable && entry->path != paths->lead)
			return entry->path;
		passed |= entry->path == after;
	}
	return NULL;
}

/* The paths that a close notice takes: those that may work, or are their pair's best hope. */
struct rdgram_path *rdgram_paths_next_pair(struct rdgram_peer *peer,
					   const struct rdgram_path *after)
{
	struct rdgram_path_entry *entry;
	bool passed = !after;

	rdgram_for_each_entry(entry, peer->paths) {
		if (passed && rdgram_entry_proven(entry) &&
		    (entry->usable || !rdgram_path_flow(entry->path->id)))
			return entry->path;
		passed |= entry->path == after;
	}
	return NULL;
}

/* A path that carries no data of ours still acknowledges the peer's. */
struct rdgram_path *rdgram_paths_ack_due(struct rdgram_peer *peer)
{
	struct rdgram_path_entry *entry;

	rdgram_for_each_entry(entry, peer->paths)
		if (rdgram_entry_proven(entry) && entry->path->acks.due <= rdgram_now(peer))
			return entry->path;
	return NULL;
}

/* Whether its own timeout applies. */
static bool rdgram_entry_timed(const struct rdgram_path_entry *entry)
{
	return entry->path->dest &&
	       (entry->usable ||
		(rdgram_entry_live(entry) && !list_empty(&entry->path->recovery.sent)));
}

u64 rdgram_paths_deadline(const struct rdgram_peer *peer)
{
	const struct rdgram_path_entry *entry;
	u64 time = peer->ep->pause ? RDGRAM_NEVER : peer->paths->pair_due;

	rdgram_for_each_entry(entry, peer->paths) {
		const struct rdgram_path *path = entry->path;

		time = min(time, path->recovery.loss_time);
		/* While the endpoint is paused these would be due for ever. */
		if (peer->ep->pause)
			continue;
		time = min(time, rdgram_entry_due(entry));
		if (rdgram_entry_proven(entry))
			time = min(time, path->acks.due);
		if (rdgram_entry_timed(entry))
			time = min(time, rdgram_retry_time(path));
		if (entry->usable)
			time = min(time, path->pacer.due);
		else if (rdgram_entry_abandoned(entry) && !list_empty(&path->recovery.sent))
			time = rdgram_now(peer);
	}
	return time;
}

void rdgram_paths_expire(struct rdgram_peer *peer)
{
	struct rdgram_paths *paths = peer->paths;
	struct rdgram_path_entry *entry;
	u64 now = rdgram_now(peer);

	rdgram_for_each_entry(entry, paths) {
		struct rdgram_path *path = entry->path;

		if (rdgram_entry_timed(entry) && paths->nr_usable > entry->usable &&
		    !list_empty(&path->recovery.sent) && now >= rdgram_retry_time(path)) {
			if (!peer->ep->pause)
				rdgram_entry_leave(entry);
		} else if (rdgram_entry_timed(entry) || now >= path->recovery.loss_time) {
			rdgram_path_expire(path);
		}
		if (rdgram_spent(rdgram_core_of(peer)))
			break;
	}
}
