// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What the protocol tells its observers, passed on to them. */
#include "../admin/admin.h"
#include "../admin/trace.h"
#include "queue.h"

void rdgram_host_observe(struct rdgram_endpoint *ep, struct rdgram_peer *peer,
			 enum rdgram_notice type)
{
	rdgram_notify(rdgram_binding_of(ep), peer, type);
}

void rdgram_host_trace_submit(struct rdgram_core *core, const struct rdgram_op *op)
{
	trace_rdgram_submit(core, op);
}

void rdgram_host_trace_drop(const struct rdgram_endpoint *ep, const struct rdgram_peer *peer,
			    enum rdgram_counter reason, u32 packets)
{
	trace_rdgram_drop(ep, peer, reason, packets);
}

void rdgram_host_trace_retransmit(const struct rdgram_path *path, u32 size)
{
	trace_rdgram_retransmit(path, size);
}

void rdgram_host_trace_state(const struct rdgram_peer *peer, u8 state)
{
	trace_rdgram_peer_state(peer, state);
}
