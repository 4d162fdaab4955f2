/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* An endpoint: one address, its peers, and the receives and messages that wait for each other. */
#ifndef RDGRAM_ENDPOINT_H
#define RDGRAM_ENDPOINT_H

#include <linux/siphash.h>

#include "core.h"
#include "drain.h"
#include "message/credit.h"
#include "multipath/local.h"
#include "peer/dial.h"
#include "peer/directory.h"
#include "peer/port.h"
#include "peer/stranger.h"

struct rdgram_config {
	u64 budget;
	u64 peer_timeout;		/* nanoseconds */
	u64 stall_time;			/* nanoseconds */
	u64 ignore_hint;
	u32 window;
	u32 max_peers;
	u32 max_envelopes;
	u32 max_regions;
	u32 max_handshakes;
	u32 reply_rate;
	u8 flows;			/* 0 counts as 1 */
	bool path_events;		/* RDGRAM_ENDPOINT_PATH_EVENTS */
	bool patient;			/* RDGRAM_ENDPOINT_PATIENT */
	bool quiet;			/* RDGRAM_ENDPOINT_QUIET */
	bool newreno;			/* instead of congestion control by delay */
	siphash_key_t key;
};

/* Why an endpoint builds no packets. */
enum rdgram_pause {
	RDGRAM_PAUSE_NONE,
	RDGRAM_PAUSE_BACKLOG,		/* the host has enough of them to transmit */
	RDGRAM_PAUSE_LINK,		/* the link's send queue is full */
};

enum rdgram_endpoint_state {
	RDGRAM_EP_OPEN,
	RDGRAM_EP_FAILING,		/* its link is gone, and its peers are being ended */
	RDGRAM_EP_FAILED,
	RDGRAM_EP_CLOSING,
	RDGRAM_EP_DYING,		/* closing, because its process has died */
};

struct rdgram_endpoint {
	struct rdgram_core *core;
	struct list_head node;		/* in core->endpoints */
	struct rdgram_config config;
	struct rdgram_addr addr;
	struct rdgram_port *port;	/* if it is shared */
	u32 number;
	u32 mtu;			/* largest packet that the link receives */
	u32 link_window;		/* what its buffers let us grant, or 0 for any amount */
	enum rdgram_endpoint_state state;
	int status;			/* why it has failed, or -ESHUTDOWN once it has closed */
	u32 nr_arrivals;		/* in the core's inbox */

	enum rdgram_pause pause;
	struct list_head paused;	/* peers that wait for it to end */

	struct rdgram_drain drain;
	struct rdgram_teardown teardown;
	u64 teardown_from;		/* these two are keys of directory.by_age */
	u64 discard_to;

	struct rdgram_locals locals;
	struct rdgram_directory directory;
	struct rdgram_strangers strangers;
	struct rdgram_dials dials;
	struct list_head sends;		/* oldest first */
	struct rdgram_posted posted;
	struct rdgram_unexpected unexpected;
	struct rdgram_search search;
	struct list_head cursors;
	struct rdgram_endpoint_credit credit;
	u64 nr_msgs;
	u32 nr_pieces;			/* that are not stashed */
	u32 nr_regions;
	struct rb_root regions;		/* by key */

	struct rdgram_flush_scope flushes;
	struct rdgram_failure failure;	/* of peers that are gone */
	struct rdgram_endpoint_events events;

	u64 counters[RDGRAM_NR_COUNTERS];
};

void rdgram_endpoint_tear_down(struct rdgram_endpoint *ep);

/* The rest is for the host. */

/*
 * @ep is zeroed but for config, addr (without the id), number, mtu, link_window and a port
 * that has room.
 */
void rdgram_endpoint_add(struct rdgram_core *core, struct rdgram_endpoint *ep);

/*
 * These three begin a teardown. A closed endpoint gets no more calls, and may be
 * freed once that is done. One fails when its link is gone for good.
 */
void rdgram_endpoint_discard(struct rdgram_endpoint *ep);
void rdgram_endpoint_close(struct rdgram_endpoint *ep, bool died);
void rdgram_endpoint_fail(struct rdgram_endpoint *ep, int status);

static inline bool rdgram_endpoint_tearing_down(const struct rdgram_endpoint *ep)
{
	return !list_empty(&ep->teardown.node);
}

void rdgram_endpoint_set_pause(struct rdgram_endpoint *ep, enum rdgram_pause pause);
void rdgram_endpoint_query(struct rdgram_endpoint *ep, struct rdgram_endpoint_info *info);
/* Count packets as dropped. @peer may be NULL. */
void rdgram_drop(struct rdgram_endpoint *ep, struct rdgram_peer *peer, enum rdgram_counter reason,
		 u32 packets);

#endif
