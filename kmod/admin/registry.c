// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * All queues and open endpoints, by ids that are never reused. Totals are summed
 * from them when somebody asks, so that counting a packet touches no memory that
 * queues share.
 */
#include "inspect.h"

/* Guards what follows, each namespace's closed totals, and bookmarks. */
DEFINE_MUTEX(rdgram_registry_mutex);
static struct rb_root rdgram_queues, rdgram_endpoints;
static u64 rdgram_last_queue, rdgram_last_endpoint;
/* What endpoints had counted when they closed. */
static u64 rdgram_closed_totals[RDGRAM_NR_COUNTERS];

static struct rdgram_endpoint *rdgram_registry_entry(struct rb_node *rb)
{
	return rb_entry_safe(rb, struct rdgram_endpoint, id.rb);
}

#define rdgram_for_each_endpoint(endpoint)						\
	for ((endpoint) = rdgram_registry_entry(rb_first(&rdgram_endpoints)); (endpoint);	\
	     (endpoint) = rdgram_registry_entry(rb_next(&(endpoint)->id.rb)))

void rdgram_registry_add_queue(struct rdgram_queue *queue)
{
	mutex_lock(&rdgram_registry_mutex);
	queue->id.key = ++rdgram_last_queue;
	rdgram_ordered_add(&rdgram_queues, &queue->id);
	mutex_unlock(&rdgram_registry_mutex);
}

void rdgram_registry_remove_queue(struct rdgram_queue *queue)
{
	mutex_lock(&rdgram_registry_mutex);
	rdgram_ordered_del(&rdgram_queues, &queue->id);
	mutex_unlock(&rdgram_registry_mutex);
}

struct rdgram_queue *rdgram_registry_queue(u64 id)
{
	lockdep_assert_held(&rdgram_registry_mutex);
	return rb_entry_safe(rdgram_ordered_ceil(&rdgram_queues, id), struct rdgram_queue, id.rb);
}

/* Provide what an endpoint's events need, before it can have any. There is nothing to undo. */
int rdgram_registry_prepare(struct rdgram_endpoint *endpoint)
{
	INIT_LIST_HEAD(&endpoint->bookmarks);
	mutex_lock(&rdgram_registry_mutex);
	endpoint->id.key = ++rdgram_last_endpoint;
	mutex_unlock(&rdgram_registry_mutex);
	return rdgram_endings_prepare(rdgram_net(endpoint->link.net));
}

void rdgram_registry_add(struct rdgram_endpoint *endpoint)
{
	mutex_lock(&rdgram_registry_mutex);
	rdgram_ordered_add(&rdgram_endpoints, &endpoint->id);
	mutex_unlock(&rdgram_registry_mutex);
}

/* Under the lock, so that whoever sees one of a packet's counts sees the others from then on. */
static void rdgram_totals_add(u64 *totals, const struct rdgram_endpoint *endpoint)
{
	int i;

	spin_lock_bh(&endpoint->queue->lock);
	for (i = 0; i < RDGRAM_NR_COUNTERS; i++)
		totals[i] += endpoint->ep.counters[i];
	spin_unlock_bh(&endpoint->queue->lock);
}

void rdgram_registry_remove(struct rdgram_endpoint *endpoint)
{
	mutex_lock(&rdgram_registry_mutex);
	rdgram_ordered_del(&rdgram_endpoints, &endpoint->id);
	rdgram_bookmarks_drop(endpoint);
	rdgram_totals_add(rdgram_closed_totals, endpoint);
	rdgram_totals_add(rdgram_net(endpoint->link.net)->closed, endpoint);
	mutex_unlock(&rdgram_registry_mutex);
}

u64 rdgram_registry_total(enum rdgram_counter counter)
{
	u64 totals[RDGRAM_NR_COUNTERS];
	struct rdgram_endpoint *endpoint;

	mutex_lock(&rdgram_registry_mutex);
	memcpy(totals, rdgram_closed_totals, sizeof(totals));
	rdgram_for_each_endpoint(endpoint)
		rdgram_totals_add(totals, endpoint);
	mutex_unlock(&rdgram_registry_mutex);
	return totals[counter];
}

void rdgram_registry_net_totals(struct net *net, u64 totals[RDGRAM_NR_COUNTERS])
{
	struct rdgram_endpoint *endpoint;

	mutex_lock(&rdgram_registry_mutex);
	memcpy(totals, rdgram_net(net)->closed, RDGRAM_NR_COUNTERS * sizeof(*totals));
	rdgram_for_each_endpoint(endpoint)
		if (net_eq(endpoint->link.net, net))
			rdgram_totals_add(totals, endpoint);
	mutex_unlock(&rdgram_registry_mutex);
}

static int rdgram_registry_visit(struct rdgram_endpoint *endpoint,
				 const struct rdgram_walk_ops *ops, void *arg)
{
	int ret;

	if (ops->wanted && !ops->wanted(endpoint, arg))
		return 0;
	/* Looking makes nothing due, so the bare lock will do. */
	spin_lock_bh(&endpoint->queue->lock);
	ret = ops->visit(endpoint, arg);
	spin_unlock_bh(&endpoint->queue->lock);
	return ret;
}

int rdgram_registry_walk(u64 *next, u64 last, const struct rdgram_walk_ops *ops, void *arg)
{
	struct rdgram_endpoint *endpoint;
	int ret;

	do {
		cond_resched();
		mutex_lock(&rdgram_registry_mutex);
		endpoint = rdgram_registry_entry(rdgram_ordered_ceil(&rdgram_endpoints, *next));
		if (!endpoint || endpoint->id.key > last) {
			mutex_unlock(&rdgram_registry_mutex);
			return 0;
		}
		ret = rdgram_registry_visit(endpoint, ops, arg);
		*next = endpoint->id.key + !ret;
		mutex_unlock(&rdgram_registry_mutex);
	} while (!ret || ret == -EAGAIN);
	return ret;
}

void rdgram_owner_of(struct rdgram_owner *owner, const struct rdgram_endpoint *endpoint)
{
	const struct rdgram_queue *queue = endpoint->queue;

	owner->endpoint = endpoint->id.key;
	owner->addr = endpoint->ep.addr;
	owner->pid = queue->owner;
	owner->uid = queue->uid;
	memcpy(owner->comm, queue->comm, sizeof(owner->comm));
}
