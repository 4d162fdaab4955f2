// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "proto.h"

void rdgram_teardowns_init(struct rdgram_teardowns *teardowns)
{
	INIT_LIST_HEAD(&teardowns->endpoints);
	INIT_LIST_HEAD(&teardowns->peers);
	INIT_LIST_HEAD(&teardowns->gone);
	INIT_LIST_HEAD(&teardowns->pieces);
}

/* One that is in line already keeps its place. */
void rdgram_teardown_add(struct rdgram_core *core, struct list_head *line,
			 struct rdgram_teardown *teardown)
{
	if (!list_empty(&teardown->node))
		return;
	teardown->order = ++core->order;
	list_add_tail(&teardown->node, line);
}

static bool rdgram_teardown_line_done(const struct list_head *line, u64 mark)
{
	return list_empty(line) ||
	       list_first_entry(line, struct rdgram_teardown, node)->order > mark;
}

bool rdgram_teardowns_done(const struct rdgram_core *core, u64 mark)
{
	return rdgram_teardown_line_done(&core->teardowns.endpoints, mark) &&
	       rdgram_teardown_line_done(&core->teardowns.peers, mark);
}

void rdgram_stage_tear_down(struct rdgram_core *core)
{
	struct rdgram_teardowns *teardowns = &core->teardowns;
	struct rdgram_endpoint *ep, *next;
	struct rdgram_peer *peer;

	/* Endpoints come first, since only the network can keep the other line full. */
	list_for_each_entry_safe(ep, next, &teardowns->endpoints, teardown.node) {
		rdgram_endpoint_tear_down(ep);
		if (rdgram_spent(core))
			return;
	}
	do {
		peer = list_first_entry_or_null(&teardowns->peers, struct rdgram_peer,
						teardown.node);
	} while (peer && rdgram_peer_tear_down(peer) && !rdgram_spent(core));
}

/*
 * Each peer here has cost a step in this hold of the lock, so all are freed: none
 * outlives its endpoint. The flush stage has let go of them.
 */
void rdgram_stage_free(struct rdgram_core *core)
{
	struct rdgram_teardowns *teardowns = &core->teardowns;
	struct rdgram_piece *piece, *next_piece;
	struct rdgram_peer *peer, *next;

	list_for_each_entry_safe(peer, next, &teardowns->gone, node)
		rdgram_host_free(core, RDGRAM_OBJ_PEER, peer);
	INIT_LIST_HEAD(&teardowns->gone);
	list_for_each_entry_safe(piece, next_piece, &teardowns->pieces, node) {
		rdgram_piece_free(core, piece);
		if (!rdgram_spend(core, 1))
			break;
	}
}
