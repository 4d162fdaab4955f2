/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the protocol tells those who watch it. Outside the kernel nobody does. */
#ifndef RDGRAM_OBSERVE_H
#define RDGRAM_OBSERVE_H

#include <linux/rdgram_netlink.h>

#include "objects.h"

#ifdef __KERNEL__

#include "../admin/bookmark.h"
#include "../admin/trace.h"

/* Tell administrators. It cannot fail, and does not call back. @peer may be NULL. */
void rdgram_notice(struct rdgram_ep *ep, struct rdgram_peer *peer, enum rdgram_notice type);

#else

#define rdgram_notice(ep, peer, type)			((void)0)
#define rdgram_bookmarks_pass(ep, node)			((void)0)
#define trace_rdgram_submit(core, op)			((void)0)
#define trace_rdgram_drop(ep, peer, reason, packets)	((void)0)
#define trace_rdgram_retransmit(peer, size)		((void)0)
#define trace_rdgram_peer_state(peer, state)		((void)0)

#endif

#endif
