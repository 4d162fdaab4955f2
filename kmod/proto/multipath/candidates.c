// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Further addresses at which a peer may be. Each HELLO goes to them all, until
 * one answers with the peer's id. The handshake's path then leads there.
 */
#include "../proto.h"

struct rdgram_candidates {
	u32 nr;
	struct {
		struct rdgram_addr addr;
		struct rdgram_dest *dest;
	} list[RDGRAM_ADDRESSES_MAX - 1];
};

int rdgram_candidate_add(struct rdgram_peer *peer, const struct rdgram_addr *addr)
{
	struct rdgram_candidates *candidates;
	u32 i;

	if (!peer->pinned)
		return -EDESTADDRREQ;
	if (peer->state >= RDGRAM_PEER_LIVE || peer->conv.cookie ||
	    rdgram_addr_same_place(addr, &peer->addr))
		return 0;
	if (!peer->candidates) {
		peer->candidates = rdgram_host_alloc_bytes(rdgram_core_of(peer),
							   sizeof(*candidates), false);
		if (!peer->candidates)
			return -ENOMEM;
		peer->candidates->nr = 0;
		peer->conv.had_candidates = true;
	}
	candidates = peer->candidates;
	for (i = 0; i < candidates->nr; i++)
		if (rdgram_addr_same_place(addr, &candidates->list[i].addr))
			return 0;
	if (i == ARRAY_SIZE(candidates->list))
		return -EXDEV;
	candidates->list[i].addr = *addr;
	candidates->list[i].dest = NULL;
	candidates->nr++;
	return 0;
}

/* Whether @peer, which is connecting, has so many. *@dest is NULL without memory. */
bool rdgram_candidate(struct rdgram_peer *peer, u32 i, struct rdgram_dest **dest)
{
	struct rdgram_candidates *candidates = peer->candidates;

	if (!candidates || i >= candidates->nr)
		return false;
	if (!candidates->list[i].dest)
		candidates->list[i].dest = rdgram_dest_toward(peer->ep, &candidates->list[i].addr);
	*dest = candidates->list[i].dest;
	return true;
}

/* The next HELLO finds its ways anew. */
void rdgram_candidates_unroute(struct rdgram_peer *peer)
{
	struct rdgram_candidates *candidates = peer->candidates;
	u32 i;

	for (i = 0; candidates && i < candidates->nr; i++) {
		if (candidates->list[i].dest)
			rdgram_host_dest_put(candidates->list[i].dest);
		candidates->list[i].dest = NULL;
	}
}

void rdgram_candidates_free(struct rdgram_peer *peer)
{
	if (!peer->candidates)
		return;
	rdgram_candidates_unroute(peer);
	rdgram_host_free_bytes(rdgram_core_of(peer), peer->candidates);
	peer->candidates = NULL;
}

/* Endpoint @id has answered a HELLO with @in. Returns whether the handshake goes on from that. */
bool rdgram_candidates_answer(struct rdgram_peer *peer, const struct rdgram_input *in, u64 id)
{
	if (!peer->candidates)
		return rdgram_addr_same_place(&in->from, &peer->addr);
	if (id != peer->addr.id ||
	    !rdgram_path_set_dest(&peer->path, rdgram_dest_back(peer->ep, in)))
		return false;
	rdgram_peer_set_addr(peer, &in->from);
	rdgram_candidates_free(peer);
	return true;
}
