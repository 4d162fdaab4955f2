/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Events. Peers and endpoints hold their own, so raising one allocates nothing. */
#ifndef RDGRAM_EVENT_H
#define RDGRAM_EVENT_H

#include "base.h"

/* Those that have something to report. */
struct rdgram_events {
	struct list_head peers, endpoints;
};

struct rdgram_peer_events {
	struct list_head node;
	u32 uncredited;			/* sends, at the last stall */
	u8 stall;			/* the cause of one that is unreported */
};

struct rdgram_endpoint_events {
	struct list_head node;
	u64 refused;			/* handshakes since the last limit event */
	struct list_head regions;	/* with something to report */
	bool drained, ended;		/* and that is unreported */
};

struct rdgram_region_events {
	struct list_head node;
	u64 reads, writes;		/* that are unreported */
};

void rdgram_event_peer_stalled(struct rdgram_peer *peer, u8 cause);
void rdgram_event_path_changed(struct rdgram_peer *peer);
void rdgram_event_paths_forget(struct rdgram_peer *peer);
void rdgram_event_peer_ended(struct rdgram_peer *peer);
void rdgram_event_peer_forget(struct rdgram_peer *peer);
void rdgram_event_peer_limit(struct rdgram_endpoint *ep);
void rdgram_event_endpoint_drained(struct rdgram_endpoint *ep);
void rdgram_event_endpoint_ended(struct rdgram_endpoint *ep);
void rdgram_event_endpoint_forget(struct rdgram_endpoint *ep);
void rdgram_event_region_served(struct rdgram_registration *region, bool read);
void rdgram_event_region_forget(struct rdgram_registration *region);

/* The rest is for the host. */
static inline bool rdgram_event_pending(const struct rdgram_events *events)
{
	return !list_empty(&events->peers) || !list_empty(&events->endpoints);
}

/* Fills in a zeroed @event but for size and position, or returns -EAGAIN. */
int rdgram_event_take(struct rdgram_core *core, struct rdgram_event *event);

#endif
