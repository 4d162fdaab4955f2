/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A peer: the other end of one conversation. Each of its parts is written by its own files. */
#ifndef RDGRAM_PEER_H
#define RDGRAM_PEER_H

#include "../endpoint.h"
#include "../message/message.h"
#include "../message/send.h"
#include "../path/path.h"
#include "handshake.h"
#include "liveness.h"

/*
 * How far a peer has come since it stopped.
 *
 *	NONE -> SETTLING -> UNREPORTED -> REPORTED -> GONE
 *	any of the first four -> CLOSED or DISCARDED -> GONE
 */
enum rdgram_ending {
	RDGRAM_ENDING_NONE,
	RDGRAM_ENDING_SETTLING,		/* its operations fail, and matched data is copied out */
	RDGRAM_ENDING_UNREPORTED,	/* its event waits to be read */
	RDGRAM_ENDING_REPORTED,		/* only its messages keep it */
	RDGRAM_ENDING_CLOSED,		/* these two drop all that it has */
	RDGRAM_ENDING_DISCARDED,
	RDGRAM_ENDING_GONE,
};

struct rdgram_peer {
	struct rdgram_endpoint *ep;
	struct list_head node;		/* in ep->directory.peers, or core->teardowns.gone */
	struct list_head build_node;	/* in core->building, or ep->paused */
	struct rdgram_addr addr;
	u64 handle;
	u64 context;
	int status;
	u32 sends_lost;			/* pending when it stopped, or buffered and turned away */
	u8 state;			/* RDGRAM_PEER_* */
	u8 ending;			/* enum rdgram_ending */
	bool visible;			/* the process may know its handle */
	bool pinned;			/* the process named its id */
	u8 drain_word;			/* enum rdgram_word */

	struct rdgram_directory_entry entry;
	struct rdgram_conversation conv;
	struct rdgram_liveness liveness;
	struct rdgram_path path;	/* that the handshake took */
	struct rdgram_paths *paths;	/* NULL while that is all that it has or looks for */
	struct rdgram_sender tx;
	struct rdgram_receiver rx;
	struct rdgram_peer_credit credit;
	struct rdgram_peer_jobs jobs;
	struct rdgram_peer_flushes flushes;
	struct rdgram_peer_events events;
	union {
		struct {				/* until it is live */
			struct list_head dial_node;
			struct rdgram_candidates *candidates;
		};
		struct rdgram_teardown teardown;	/* once it has stopped */
	};

	u64 counters[RDGRAM_NR_PEER_COUNTERS];
};

/* A peer has its first credit unasked, so there must be memory for that too. */
#define RDGRAM_PEER_BYTES \
	(sizeof(struct rdgram_peer) + RDGRAM_FIRST_CREDIT * sizeof(struct rdgram_msg))

static inline struct rdgram_core *rdgram_core_of(const struct rdgram_peer *peer)
{
	return peer->ep->core;
}

static inline u64 rdgram_now(const struct rdgram_peer *peer)
{
	return peer->ep->core->now;
}

static inline void rdgram_count(struct rdgram_peer *peer, enum rdgram_counter counter, u64 n)
{
	peer->counters[rdgram_peer_counter(counter)] += n;
	peer->ep->counters[counter] += n;
}

/* A peer that only a HELLO speaks for. */
static inline bool rdgram_peer_provisional(const struct rdgram_peer *peer)
{
	return peer->state == RDGRAM_PEER_IDLE && !peer->visible;
}

static inline bool rdgram_peer_live(const struct rdgram_peer *peer)
{
	return peer->state == RDGRAM_PEER_LIVE;
}

static inline bool rdgram_peer_ended(const struct rdgram_peer *peer)
{
	return peer->state == RDGRAM_PEER_ENDED;
}

/* The other end accepts no new message. */
static inline bool rdgram_peer_draining(const struct rdgram_peer *peer)
{
	return rdgram_peer_live(peer) && rdgram_sender_rejected(&peer->tx);
}

/* The process has closed or discarded it, or it is gone. */
static inline bool rdgram_peer_abandoned(const struct rdgram_peer *peer)
{
	return peer->ending >= RDGRAM_ENDING_CLOSED;
}

/* Have the build stage look at what @peer has to send, and at its timer. */
static inline void rdgram_peer_schedule(struct rdgram_peer *peer)
{
	/* One that waits for a pause to end can have a new deadline all the same. */
	if ((list_empty(&peer->build_node) || peer->ep->pause) && !rdgram_peer_ended(peer)) {
		rdgram_unlink(&peer->build_node);
		list_add_tail(&peer->build_node, &rdgram_core_of(peer)->building);
	}
}

/* Whether we have messages or replies for it. */
static inline bool rdgram_peer_sending(const struct rdgram_peer *peer)
{
	return peer->tx.nr_sends || peer->rx.nr_reads;
}

/* Sends that wait because the peer will take no more envelopes. */
static inline u32 rdgram_peer_uncredited(const struct rdgram_peer *peer)
{
	return rdgram_peer_live(peer) ? rdgram_left(peer->tx.seq, peer->tx.credit) : 0;
}

struct rdgram_peer *rdgram_peer_create(struct rdgram_endpoint *ep, const struct rdgram_addr *addr,
				       bool urgent);
void rdgram_peer_set_state(struct rdgram_peer *peer, u8 state);
void rdgram_peer_end(struct rdgram_peer *peer, int status);
void rdgram_peer_close(struct rdgram_peer *peer, bool died);
void rdgram_peer_settle(struct rdgram_peer *peer);
void rdgram_peer_end_reported(struct rdgram_peer *peer);
bool rdgram_peer_tear_down(struct rdgram_peer *peer);

/* The rest is for the host. A discard begins a teardown. */
void rdgram_peer_discard(struct rdgram_peer *peer);
void rdgram_peer_query(const struct rdgram_peer *peer, struct rdgram_peer_info *info);

static inline void rdgram_peer_set_context(struct rdgram_peer *peer, u64 context)
{
	peer->context = context;
}

#endif
