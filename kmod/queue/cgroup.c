// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * How much an endpoint may buffer under a memory limit. Filling a cgroup would
 * get its processes killed at their next page fault, so all the endpoints
 * beneath a limit divide one share of it.
 */
#include <linux/memcontrol.h>
#include <linux/xarray.h>

#include "queue.h"

/* Buffered data, and envelopes, may each take this fraction of a limit. */
#define RDGRAM_CGROUP_SHARE	4

#ifdef CONFIG_MEMCG
/* Endpoints in and beneath each cgroup, by its id, which their queues' references keep. */
static DEFINE_XARRAY(rdgram_cgroups);
static DEFINE_MUTEX(rdgram_cgroups_mutex);

static unsigned long rdgram_cgroup_count(const struct mem_cgroup *memcg)
{
	return xa_to_value(xa_load(&rdgram_cgroups, memcg->css.id));
}

/* Can fail only when a count rises from zero. */
static int rdgram_cgroup_change(const struct mem_cgroup *memcg, int delta)
{
	unsigned long count = rdgram_cgroup_count(memcg) + delta;

	lockdep_assert_held(&rdgram_cgroups_mutex);
	return xa_err(xa_store(&rdgram_cgroups, memcg->css.id, count ? xa_mk_value(count) : NULL,
			       GFP_KERNEL));
}

static void rdgram_cgroup_uncount(struct mem_cgroup *memcg, const struct mem_cgroup *end)
{
	for (; memcg != end; memcg = parent_mem_cgroup(memcg))
		rdgram_cgroup_change(memcg, -1);
}

int rdgram_cgroup_join(struct mem_cgroup *memcg)
{
	struct mem_cgroup *at;
	int err = 0;

	mutex_lock(&rdgram_cgroups_mutex);
	for (at = memcg; at && !err; at = parent_mem_cgroup(at)) {
		err = rdgram_cgroup_change(at, 1);
		if (err)
			rdgram_cgroup_uncount(memcg, at);
	}
	mutex_unlock(&rdgram_cgroups_mutex);
	return err;
}

void rdgram_cgroup_leave(struct mem_cgroup *memcg)
{
	mutex_lock(&rdgram_cgroups_mutex);
	rdgram_cgroup_uncount(memcg, NULL);
	mutex_unlock(&rdgram_cgroups_mutex);
}

/* The pages of the tightest limit that fall to one endpoint. */
static unsigned long rdgram_cgroup_pages(struct mem_cgroup *memcg)
{
	unsigned long pages = ULONG_MAX;

	for (; memcg; memcg = parent_mem_cgroup(memcg))
		pages = min(pages,
			    READ_ONCE(memcg->memory.max) / (rdgram_cgroup_count(memcg) ?: 1));
	return pages;
}
#else
int rdgram_cgroup_join(struct mem_cgroup *memcg)
{
	return 0;
}

void rdgram_cgroup_leave(struct mem_cgroup *memcg)
{
}

static unsigned long rdgram_cgroup_pages(struct mem_cgroup *memcg)
{
	return ULONG_MAX;
}
#endif

u64 rdgram_host_budget(struct rdgram_core *core)
{
	struct rdgram_queue *queue = rdgram_queue_of(core);

	if (!queue->budget || time_after(jiffies, queue->budget_time)) {
		u64 pages = min(totalram_pages(), rdgram_cgroup_pages(queue->memcg));

		queue->budget = (pages << PAGE_SHIFT) / RDGRAM_CGROUP_SHARE;
		queue->budget_time = jiffies;
	}
	return queue->budget;
}
