/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What every room of the protocol builds on. The queue's lock guards all of their structs. */
#ifndef RDGRAM_BASE_H
#define RDGRAM_BASE_H

#include <linux/bitops.h>
#include <linux/err.h>
#include <linux/errno.h>
#include <linux/math64.h>
#include <linux/rdgram.h>
#include <linux/rdgram_netlink.h>
#include <linux/socket.h>
#include <linux/string.h>
#include <linux/time64.h>

#include "counters.h"
#include "index.h"
#include "wire.h"

struct rdgram_candidates;
struct rdgram_core;
struct rdgram_endpoint;
struct rdgram_msg;
struct rdgram_op;
struct rdgram_path;
struct rdgram_paths;
struct rdgram_peer;
struct rdgram_port;
struct rdgram_registration;

/* The host's: a buffer of packets, and a link's handle for one remote address. */
struct rdgram_netbuf;
struct rdgram_dest;

#define RDGRAM_NEVER		U64_MAX

/* A run of packets that travels as one netbuf stays within these. */
#define RDGRAM_RUN_PACKETS	64
#define RDGRAM_RUN_BYTES	65000

/* What takes a share of the owner's memory limit. */
enum rdgram_share {
	RDGRAM_SHARE_BUDGET,		/* buffered bytes, outside the peers' reserves */
	RDGRAM_SHARE_ENVELOPES,		/* likewise, and with those that are promised */
	RDGRAM_SHARE_PEERS,		/* each with its reserve of envelopes */
	RDGRAM_NR_SHARES
};

static inline u64 rdgram_left(u64 limit, u64 used)
{
	return limit > used ? limit - used : 0;
}

#endif
