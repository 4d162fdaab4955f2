// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The failures of peers that are gone. A flush must still report one, unless
 * the process has both been shown it and discarded the peer. Those can come in
 * either order, and after the peer has gone by itself, so the latest failures
 * are kept apart. Older ones are merged into their endpoint's, and stay.
 */
#include "../proto.h"

#define rdgram_for_each_departed(slot, core) \
	for ((slot) = (core)->flushes.departed; \
	     (slot) < (core)->flushes.departed + RDGRAM_DEPARTED; (slot)++)

/* Forget the failures that the process has dealt with. */
void rdgram_departed_prune(struct rdgram_core *core)
{
	struct rdgram_departed *slot;

	rdgram_for_each_departed(slot, core)
		if (slot->failure.status && slot->discarded &&
		    slot->shown_at <= rdgram_host_reaped(core))
			rdgram_failure_clear(slot->failure.ep, &slot->failure);
}

static void rdgram_departed_merge(struct rdgram_departed *slot)
{
	struct rdgram_endpoint *ep = slot->failure.ep;

	rdgram_failure_move(ep, &ep->failure, &slot->failure);
}

/* A free slot, or else the oldest. */
static struct rdgram_departed *rdgram_departed_slot(struct rdgram_core *core)
{
	struct rdgram_departed *slot, *oldest = core->flushes.departed;

	rdgram_departed_prune(core);
	rdgram_for_each_departed(slot, core) {
		if (!slot->failure.status)
			return slot;
		if (slot->serial < oldest->serial)
			oldest = slot;
	}
	rdgram_departed_merge(oldest);
	return oldest;
}

/* @peer is going away. */
void rdgram_departed_add(struct rdgram_peer *peer, bool discarded)
{
	struct rdgram_core *core = rdgram_core_of(peer);
	u64 shown_at = max(peer->flushes.failures_shown_at, peer->flushes.ending_shown_at);
	struct rdgram_departed *slot;

	if (!peer->flushes.failure.status)
		return;
	if (discarded && shown_at <= rdgram_host_reaped(core)) {
		rdgram_failure_clear(peer->ep, &peer->flushes.failure);
		return;
	}
	slot = rdgram_departed_slot(core);
	slot->handle = peer->handle;
	slot->serial = ++core->flushes.last_departed;
	slot->shown_at = shown_at;
	slot->discarded = discarded;
	rdgram_failure_move(peer->ep, &slot->failure, &peer->flushes.failure);
}

void rdgram_departed_discard(struct rdgram_core *core, struct rdgram_endpoint *ep, u64 handle)
{
	struct rdgram_departed *slot;

	rdgram_for_each_departed(slot, core)
		if (slot->failure.status && (!ep || slot->failure.ep == ep) &&
		    (!handle || slot->handle == handle))
			slot->discarded = true;
}

/* @ep is closing, and has no peers left. */
void rdgram_departed_close(struct rdgram_endpoint *ep)
{
	struct rdgram_departed *slot;

	rdgram_departed_prune(ep->core);
	rdgram_for_each_departed(slot, ep->core)
		if (slot->failure.status && slot->failure.ep == ep)
			rdgram_departed_merge(slot);
}
