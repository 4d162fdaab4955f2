// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * All open endpoints. Totals are summed from them when somebody asks, so that
 * counting a packet touches no memory that queues share.
 */
#include "../queue/queue.h"
#include "admin.h"

static DEFINE_MUTEX(rdgram_registry_mutex);
static LIST_HEAD(rdgram_registry);
/* What endpoints had counted when they closed. */
static u64 rdgram_closed_totals[RDGRAM_NR_COUNTERS];

void rdgram_registry_add(struct rdgram_endpoint *endpoint)
{
	mutex_lock(&rdgram_registry_mutex);
	list_add_tail(&endpoint->registry_node, &rdgram_registry);
	mutex_unlock(&rdgram_registry_mutex);
}

void rdgram_registry_remove(struct rdgram_endpoint *endpoint)
{
	int i;

	mutex_lock(&rdgram_registry_mutex);
	list_del(&endpoint->registry_node);
	for (i = 0; i < RDGRAM_NR_COUNTERS; i++)
		rdgram_closed_totals[i] += READ_ONCE(endpoint->ep.counters[i]);
	mutex_unlock(&rdgram_registry_mutex);
}

u64 rdgram_registry_total(enum rdgram_counter counter)
{
	struct rdgram_endpoint *endpoint;
	u64 total;

	mutex_lock(&rdgram_registry_mutex);
	total = rdgram_closed_totals[counter];
	list_for_each_entry(endpoint, &rdgram_registry, registry_node)
		total += READ_ONCE(endpoint->ep.counters[counter]);
	mutex_unlock(&rdgram_registry_mutex);
	return total;
}
