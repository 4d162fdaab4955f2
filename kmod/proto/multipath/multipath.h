/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Several paths to one peer. A *pair* is a local and a remote address, and each of its flows is
 * a path. Both ends number a path alike, so either may open it, and an ACK returns by it.
 */
#ifndef RDGRAM_MULTIPATH_H
#define RDGRAM_MULTIPATH_H

#include "../peer/peer.h"

#define RDGRAM_PATHS_MAX	32

/*
 *	NEW -> LIVE <-> SILENT -> DEAD -> LIVE
 *	any -> RETIRED
 */
enum rdgram_standing {
	RDGRAM_STANDING_NEW,		/* it has never answered, so it gets only challenges */
	RDGRAM_STANDING_LIVE,
	RDGRAM_STANDING_SILENT,		/* an answer is overdue */
	RDGRAM_STANDING_DEAD,		/* for long enough to say so */
	RDGRAM_STANDING_RETIRED,
};

/* A path's place in its peer's set. */
struct rdgram_path_entry {
	struct list_head node;
	struct rdgram_path *path;	/* the peer's first, or @own */
	struct rdgram_index_node by_conv;
	struct rdgram_addr remote;
	u64 due;			/* when to challenge it, if it is wanted */
	u64 worked;			/* when it last did */
	u64 silent_since;
	u64 proved;			/* when the last challenge that it answered had left */
	u64 acked;			/* its largest_acked, when that was last looked at */
	u16 entropy;			/* of a further flow */
	u8 standing;			/* enum rdgram_standing */
	u8 tries;			/* challenges since it last worked */
	bool paired;			/* pairing.c has chosen its addresses */
	bool wanted;			/* and this flow of theirs */
	bool usable;			/* for data */
	bool spare;			/* live, but neither of those, at the last choice */
	bool shown_up;			/* as far as events have told */
	struct rdgram_path own[];
};

struct rdgram_paths {
	struct list_head entries;	/* the quickest first */
	struct rdgram_path *heard;	/* last; news of messages goes back by it */
	struct rdgram_path *lead;	/* the first to be offered data */
	struct rdgram_address remotes[RDGRAM_ADDRESSES_MAX + 1];
	u64 clock;			/* when the challenges of unproven addresses are paid for */
	u64 moved;			/* when a packet's new source was last challenged */
	u64 worked;			/* the latest of theirs */
	u64 keep_until;
	u64 pair_due;			/* when to try again for a pair that found no room */
	u32 remote_version;
	u32 window;			/* these two are of the usable paths together */
	u16 mtu;
	u16 first_local;		/* the handshake's address, whose id on the wire is 0 */
	u16 last_remote;		/* the greatest id that the peer has listed */
	u8 nr_remotes, nr_entries, nr_wanted, nr_usable;
	bool listed;			/* the peer has sent its addresses */
	bool told, tell_due;		/* likewise, of ours */
	bool unpaired;			/* an address has come or gone */
	bool stranded;			/* none is live, and the last resort is dead or gone */
	bool stale;			/* a standing has changed */
};

#define rdgram_for_each_entry(entry, paths) list_for_each_entry(entry, &(paths)->entries, node)

/* The path for what is owed to @peer, and not to a path. Its dest may be gone. */
static inline struct rdgram_path *rdgram_peer_path(const struct rdgram_peer *peer)
{
	return unlikely(peer->paths) ? peer->paths->heard : (struct rdgram_path *)&peer->path;
}

static inline u32 rdgram_peer_window(const struct rdgram_peer *peer)
{
	return unlikely(peer->paths) ? peer->paths->window : peer->path.congestion.cwnd;
}

/* A chunk that is cut to this can leave by any path. */
static inline u32 rdgram_peer_mtu(const struct rdgram_peer *peer)
{
	return unlikely(peer->paths) ? peer->paths->mtu : peer->path.pmtu.mtu;
}

static inline u32 rdgram_path_flow(u32 id)
{
	return id & ((1 << RDGRAM_PATH_FLOW_BITS) - 1);
}

/* Whether @peer has given up peer->addr, which may be another endpoint's by now. */
static inline bool rdgram_peer_has_left(const struct rdgram_peer *peer)
{
	return peer->paths && (!peer->paths->nr_remotes || peer->paths->remotes[0].id);
}

/* Whether it may be sent anything but challenges. */
static inline bool rdgram_entry_proven(const struct rdgram_path_entry *entry)
{
	return entry->standing != RDGRAM_STANDING_NEW && entry->path->dest;
}

/* set.c */
struct rdgram_paths *rdgram_paths_get(struct rdgram_peer *peer);
bool rdgram_paths_may_grow(const struct rdgram_peer *peer);
void rdgram_paths_start(struct rdgram_peer *peer);
bool rdgram_paths_awaited(const struct rdgram_peer *peer);
void rdgram_paths_stop(struct rdgram_peer *peer);
bool rdgram_paths_purge(struct rdgram_peer *peer);
bool rdgram_paths_dissolve(struct rdgram_peer *peer);
struct rdgram_path *rdgram_path_by_conv(struct rdgram_endpoint *ep, u64 conv);
struct rdgram_path_entry *rdgram_entry_find(const struct rdgram_paths *paths, u32 id);
struct rdgram_path_entry *rdgram_entry_create(struct rdgram_peer *peer, u32 id);
bool rdgram_entry_set_dest(struct rdgram_path_entry *entry, struct rdgram_dest *dest);
void rdgram_entry_set_standing(struct rdgram_path_entry *entry, enum rdgram_standing standing);
void rdgram_entries_prune(struct rdgram_peer *peer);
bool rdgram_paths_have_event(const struct rdgram_peer *peer);
void rdgram_paths_take_event(struct rdgram_peer *peer, struct rdgram_event *event);

/* choice.c */
void rdgram_entry_works(struct rdgram_path_entry *entry);
void rdgram_paths_heard(struct rdgram_path *path);
void rdgram_paths_doubt(struct rdgram_peer *peer);
bool rdgram_paths_refused(struct rdgram_peer *peer);
bool rdgram_paths_review(struct rdgram_peer *peer);
struct rdgram_path *rdgram_paths_next(struct rdgram_peer *peer, const struct rdgram_path *after);
struct rdgram_path *rdgram_paths_next_pair(struct rdgram_peer *peer,
					   const struct rdgram_path *after);
struct rdgram_path *rdgram_paths_ack_due(struct rdgram_peer *peer);
u64 rdgram_paths_deadline(const struct rdgram_peer *peer);
void rdgram_paths_expire(struct rdgram_peer *peer);

/* pairing.c */
bool rdgram_path_id_current(const struct rdgram_peer *peer, u32 id);
u32 rdgram_path_id_from(const struct rdgram_peer *peer, u32 id, const struct rdgram_address *local);
void rdgram_paths_pair(struct rdgram_peer *peer);
bool rdgram_paths_readdress(struct rdgram_peer *peer, bool first_gone);
u32 rdgram_addresses_size(const struct rdgram_peer *peer);
void rdgram_addresses_write(struct rdgram_peer *peer, struct rdgram_wire_addresses *frame);
int rdgram_addresses_input(struct rdgram_peer *peer, const struct rdgram_netbuf *buf, u32 pos,
			   u32 room);

static inline bool rdgram_addresses_due(const struct rdgram_peer *peer)
{
	return peer->paths->tell_due && peer->conv.confirmed;
}

static inline void rdgram_addresses_lost(struct rdgram_peer *peer)
{
	peer->paths->tell_due = true;
}

/* proof.c */
bool rdgram_proof_ask(struct rdgram_path_entry *entry);
void rdgram_proof_check_source(struct rdgram_path *path, const struct rdgram_input *in);
void rdgram_proof_input(struct rdgram_endpoint *ep, const struct rdgram_input *in,
			const struct rdgram_wire_path *packet);

/* candidates.c */
bool rdgram_candidate(struct rdgram_peer *peer, u32 i, struct rdgram_dest **dest);
bool rdgram_candidates_answer(struct rdgram_peer *peer, const struct rdgram_input *in, u64 id);
void rdgram_candidates_unroute(struct rdgram_peer *peer);
void rdgram_candidates_free(struct rdgram_peer *peer);

/* The rest is for the host. */
int rdgram_candidate_add(struct rdgram_peer *peer, const struct rdgram_addr *addr);
/* Fills in all that follows info->peer, or returns -ENOENT. */
int rdgram_path_query(const struct rdgram_peer *peer, u32 index, struct rdgram_path_info *info);

#endif
