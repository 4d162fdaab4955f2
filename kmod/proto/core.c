// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The protocol's stages, in their order. Documentation/internals.md draws them. */
#include "packet/output.h"
#include "proto.h"

void rdgram_core_init(struct rdgram_core *core, u32 peer_send_limit, u32 pass_max)
{
	memset(core, 0, sizeof(*core));
	core->order = 1;	/* so that no flush's mark is 0 */
	core->peer_send_limit = peer_send_limit;
	core->pass_max = pass_max;
	INIT_LIST_HEAD(&core->endpoints);
	INIT_LIST_HEAD(&core->inbox.arrivals);
	timerqueue_init_head(&core->timers);
	rdgram_teardowns_init(&core->teardowns);
	INIT_LIST_HEAD(&core->draining);
	INIT_LIST_HEAD(&core->granting);
	INIT_LIST_HEAD(&core->building);
	INIT_LIST_HEAD(&core->flushes.pending);
	rdgram_jobs_init(&core->jobs);
	INIT_LIST_HEAD(&core->unnoticed);
	INIT_LIST_HEAD(&core->events.peers);
	INIT_LIST_HEAD(&core->events.endpoints);
}

/* Any stage gets somewhere with one step, and the steps of one are never another's. */
static __always_inline void rdgram_core_stage(struct rdgram_core *core, int steps, bool due,
					      void (*stage)(struct rdgram_core *core))
{
	if (due) {
		core->steps = steps;
		stage(core);
	}
}

/* Whether a stage has work that a steady flow of messages does not make. */
static bool rdgram_core_unusual(struct rdgram_core *core)
{
	return !list_empty(&core->inbox.arrivals) || rdgram_core_deadline(core) <= core->now ||
	       rdgram_matching_pending(&core->matching) ||
	       rdgram_teardowns_pending(&core->teardowns) || !list_empty(&core->draining) ||
	       !list_empty(&core->granting);
}

static noinline void rdgram_core_early_stages(struct rdgram_core *core, int steps)
{
	rdgram_core_stage(core, steps, !list_empty(&core->inbox.arrivals), rdgram_stage_receive);
	rdgram_core_stage(core, steps, rdgram_core_deadline(core) <= core->now,
			  rdgram_stage_expire);
	rdgram_core_stage(core, steps, rdgram_matching_pending(&core->matching),
			  rdgram_stage_match);
	rdgram_core_stage(core, steps, rdgram_teardowns_pending(&core->teardowns),
			  rdgram_stage_tear_down);
	rdgram_core_stage(core, steps, !list_empty(&core->draining), rdgram_stage_drain);
	rdgram_core_stage(core, steps, !list_empty(&core->granting), rdgram_stage_grant);
}

bool rdgram_core_progress(struct rdgram_core *core, int steps)
{
	bool unusual = rdgram_core_unusual(core);

	if (unlikely(unusual))
		rdgram_core_early_stages(core, steps);
	rdgram_core_stage(core, steps, !list_empty(&core->building), rdgram_stage_build);
	rdgram_core_stage(core, steps, core->flushes.stale, rdgram_stage_flush);
	rdgram_core_stage(core, steps, rdgram_teardowns_to_free(&core->teardowns),
			  rdgram_stage_free);
	/* All that the last three stages can leave for the others is a timer. */
	return (unusual && rdgram_core_unusual(core)) || rdgram_core_deadline(core) <= core->now ||
	       !list_empty(&core->building) || !list_empty(&core->teardowns.pieces);
}
