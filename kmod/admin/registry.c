// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * All queues and open endpoints, by ids that are never reused. Totals are summed
 * from them when somebody asks, so that counting a packet touches no memory that
 * queues share.
 */
#include "inspect.h"

/* Guards what follows, and each namespace's closed totals. */
DEFINE_MUTEX(rdgram_registry_mutex);
static struct rb_root rdgram_queues, rdgram_endpoints;
static u64 rdgram_last_queue, rdgram_last_endpoint;
/* What endpoints had counted when they closed. */
static u64 rdgram_closed_totals[RDGRAM_NR_COUNTERS];

static struct rdgram_binding *rdgram_registry_entry(struct rb_node *rb)
{
	return rb_entry_safe(rb, struct rdgram_binding, id.rb);
}

#define rdgram_for_each_binding(binding)						\
	for ((binding) = rdgram_registry_entry(rb_first(&rdgram_endpoints)); (binding);	\
	     (binding) = rdgram_registry_entry(rb_next(&(binding)->id.rb)))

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
int rdgram_registry_prepare(struct rdgram_binding *binding)
{
	mutex_lock(&rdgram_registry_mutex);
	binding->id.key = ++rdgram_last_endpoint;
	mutex_unlock(&rdgram_registry_mutex);
	return rdgram_endings_prepare(rdgram_net(binding->net));
}

void rdgram_registry_add(struct rdgram_binding *binding)
{
	mutex_lock(&rdgram_registry_mutex);
	rdgram_ordered_add(&rdgram_endpoints, &binding->id);
	mutex_unlock(&rdgram_registry_mutex);
}

/* Under the lock, so that whoever sees one of a packet's counts sees the others from then on. */
static void rdgram_totals_add(u64 *totals, const struct rdgram_binding *binding)
{
	int i;

	spin_lock_bh(&binding->queue->lock);
	for (i = 0; i < RDGRAM_NR_COUNTERS; i++)
		totals[i] += binding->ep.counters[i];
	spin_unlock_bh(&binding->queue->lock);
}

void rdgram_registry_remove(struct rdgram_binding *binding)
{
	mutex_lock(&rdgram_registry_mutex);
	rdgram_ordered_del(&rdgram_endpoints, &binding->id);
	rdgram_totals_add(rdgram_closed_totals, binding);
	rdgram_totals_add(rdgram_net(binding->net)->closed, binding);
	mutex_unlock(&rdgram_registry_mutex);
}

u64 rdgram_registry_total(enum rdgram_counter counter)
{
	u64 totals[RDGRAM_NR_COUNTERS];
	struct rdgram_binding *binding;

	mutex_lock(&rdgram_registry_mutex);
	memcpy(totals, rdgram_closed_totals, sizeof(totals));
	rdgram_for_each_binding(binding)
		rdgram_totals_add(totals, binding);
	mutex_unlock(&rdgram_registry_mutex);
	return totals[counter];
}

void rdgram_registry_net_totals(struct net *net, u64 totals[RDGRAM_NR_COUNTERS])
{
	struct rdgram_binding *binding;

	mutex_lock(&rdgram_registry_mutex);
	memcpy(totals, rdgram_net(net)->closed, RDGRAM_NR_COUNTERS * sizeof(*totals));
	rdgram_for_each_binding(binding)
		if (net_eq(binding->net, net))
			rdgram_totals_add(totals, binding);
	mutex_unlock(&rdgram_registry_mutex);
}

static int rdgram_registry_visit(struct rdgram_binding *binding,
				 const struct rdgram_walk_ops *ops, void *arg)
{
	int ret;

	if (ops->wanted && !ops->wanted(binding, arg))
		return 0;
	spin_lock_bh(&binding->queue->lock);
	ret = ops->visit(binding, arg);
	spin_unlock_bh(&binding->queue->lock);
	return ret;
}

int rdgram_registry_walk(u64 *next, u64 last, const struct rdgram_walk_ops *ops, void *arg)
{
	struct rdgram_binding *binding;
	int ret;

	do {
		cond_resched();
		mutex_lock(&rdgram_registry_mutex);
		binding = rdgram_registry_entry(rdgram_ordered_ceil(&rdgram_endpoints, *next));
		if (!binding || binding->id.key > last) {
			mutex_unlock(&rdgram_registry_mutex);
			return 0;
		}
		ret = rdgram_registry_visit(binding, ops, arg);
		*next = binding->id.key + !ret;
		mutex_unlock(&rdgram_registry_mutex);
	} while (!ret || ret == -EAGAIN);
	return ret;
}

void rdgram_owner_of(struct rdgram_owner *owner, const struct rdgram_binding *binding)
{
	const struct rdgram_queue *queue = binding->queue;

	owner->endpoint = binding->id.key;
	owner->addr = binding->ep.addr;
	owner->pid = queue->owner;
	owner->uid = queue->uid;
	memcpy(owner->comm, queue->comm, sizeof(owner->comm));
}
