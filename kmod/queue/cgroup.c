// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * How much an endpoint may hold and promise under a memory limit. Filling a
 * cgroup would get its processes killed at their next page fault, so all the
 * endpoints beneath a limit divide each share of it evenly. One that came when
 * they were fewer may have more than that, so what they take is added up too.
 */
#include <linux/hashtable.h>
#include <linux/memcontrol.h>

#include "queue.h"

/* Each enum rdgram_share may take this fraction of a limit. */
#define RDGRAM_CGROUP_SHARE	4
/* A queue tells its cgroups only of whole units, so it seldom touches what they share. */
#define RDGRAM_SHARE_SHIFT	16

#ifdef CONFIG_MEMCG
/* What is in and beneath a cgroup. It lasts as long as that has an endpoint. */
struct rdgram_cgroup {
	struct hlist_node node;
	const struct mem_cgroup *memcg;	/* the key, which the queues' references keep */
	atomic_long_t units[RDGRAM_NR_SHARES];
	unsigned int endpoints;
	struct rcu_head rcu;
};

static DEFINE_HASHTABLE(rdgram_cgroups, 8);
static DEFINE_MUTEX(rdgram_cgroups_mutex);

/* The root has no limit. */
#define rdgram_for_each_memcg(at, memcg) \
	for ((at) = (memcg); (at) && parent_mem_cgroup(at); (at) = parent_mem_cgroup(at))

static struct rdgram_cgroup *rdgram_cgroup_find(const struct mem_cgroup *memcg)
{
	struct rdgram_cgroup *cgroup;

	rcu_read_lock();
	hash_for_each_possible_rcu(rdgram_cgroups, cgroup, node, (unsigned long)memcg)
		if (cgroup->memcg == memcg)
			break;
	rcu_read_unlock();
	return cgroup;
}

static int rdgram_cgroup_count(const struct mem_cgroup *memcg)
{
	struct rdgram_cgroup *cgroup = rdgram_cgroup_find(memcg);

	lockdep_assert_held(&rdgram_cgroups_mutex);
	if (cgroup) {
		WRITE_ONCE(cgroup->endpoints, cgroup->endpoints + 1);
		return 0;
	}
	cgroup = kzalloc(sizeof(*cgroup), GFP_KERNEL);
	if (!cgroup)
		return -ENOMEM;
	cgroup->endpoints = 1;
	cgroup->memcg = memcg;
	hash_add_rcu(rdgram_cgroups, &cgroup->node, (unsigned long)memcg);
	return 0;
}

static void rdgram_cgroup_uncount(struct mem_cgroup *memcg, const struct mem_cgroup *end)
{
	struct mem_cgroup *at;

	lockdep_assert_held(&rdgram_cgroups_mutex);
	rdgram_for_each_memcg(at, memcg) {
		struct rdgram_cgroup *cgroup = rdgram_cgroup_find(at);

		if (at == end)
			break;
		if (cgroup->endpoints > 1) {
			WRITE_ONCE(cgroup->endpoints, cgroup->endpoints - 1);
		} else {
			hash_del_rcu(&cgroup->node);
			kfree_rcu(cgroup, rcu);
		}
	}
}

int rdgram_cgroup_join(struct mem_cgroup *memcg)
{
	struct mem_cgroup *at;
	int err = 0;

	mutex_lock(&rdgram_cgroups_mutex);
	rdgram_for_each_memcg(at, memcg) {
		err = rdgram_cgroup_count(at);
		if (err) {
			rdgram_cgroup_uncount(memcg, at);
			break;
		}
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

/* A queue takes something only while it has an endpoint, which keeps the counts in being. */
static void rdgram_cgroup_add(struct mem_cgroup *memcg, enum rdgram_share share, long units)
{
	struct mem_cgroup *at;

	rdgram_for_each_memcg(at, memcg)
		atomic_long_add(units, &rdgram_cgroup_find(at)->units[share]);
}

static void rdgram_cgroup_restrict_to(struct rdgram_queue *queue, struct rdgram_cgroup *cgroup,
				      u64 limit)
{
	int share;

	queue->budget = min(queue->budget, div_u64(limit, READ_ONCE(cgroup->endpoints)));
	for (share = 0; share < RDGRAM_NR_SHARES; share++) {
		u64 others = atomic_long_read(&cgroup->units[share]) - queue->share_units[share];

		queue->share_limits[share] = min(queue->share_limits[share],
						 limit - min(limit, others << RDGRAM_SHARE_SHIFT));
	}
}

/* Lower the queue's limits to those of its tightest cgroup. */
static void rdgram_cgroup_restrict(struct rdgram_queue *queue)
{
	struct mem_cgroup *at;

	rcu_read_lock();
	rdgram_for_each_memcg(at, queue->memcg) {
		struct rdgram_cgroup *cgroup = rdgram_cgroup_find(at);
		/* No exported function gives the limit. */
		u64 bytes = (u64)READ_ONCE(at->memory.max) << PAGE_SHIFT;

		/* A dump can still ask about the last endpoint once it has left. */
		if (cgroup)
			rdgram_cgroup_restrict_to(queue, cgroup, bytes / RDGRAM_CGROUP_SHARE);
	}
	rcu_read_unlock();
}
#else
int rdgram_cgroup_join(struct mem_cgroup *memcg)
{
	return 0;
}

void rdgram_cgroup_leave(struct mem_cgroup *memcg)
{
}

static void rdgram_cgroup_add(struct mem_cgroup *memcg, enum rdgram_share share, long units)
{
}

static void rdgram_cgroup_restrict(struct rdgram_queue *queue)
{
}
#endif

void rdgram_cgroup_publish(struct rdgram_queue *queue)
{
	int share;

	lockdep_assert_held(&queue->lock);
	for (share = 0; share < RDGRAM_NR_SHARES; share++) {
		long units = queue->core.shares[share] >> RDGRAM_SHARE_SHIFT;

		if (likely(units == queue->share_units[share]))
			continue;
		rdgram_cgroup_add(queue->memcg, share, units - queue->share_units[share]);
		queue->share_units[share] = units;
	}
}

static void rdgram_cgroup_refresh(struct rdgram_queue *queue)
{
	if (likely(queue->budget && !time_after(jiffies, queue->budget_time)))
		return;
	queue->budget_time = jiffies;
	queue->budget = ((u64)totalram_pages() << PAGE_SHIFT) / RDGRAM_CGROUP_SHARE;
	memset64(queue->share_limits, U64_MAX, RDGRAM_NR_SHARES);
	rdgram_cgroup_restrict(queue);
}

u64 rdgram_host_budget(struct rdgram_core *core)
{
	struct rdgram_queue *queue = rdgram_queue_of(core);

	rdgram_cgroup_refresh(queue);
	return queue->budget;
}

u64 rdgram_host_share(struct rdgram_core *core, enum rdgram_share share)
{
	struct rdgram_queue *queue = rdgram_queue_of(core);

	rdgram_cgroup_refresh(queue);
	return queue->share_limits[share];
}
