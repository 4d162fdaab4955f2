// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What the connection manager and a subnet manager can do. */
#include <linux/delay.h>
#include <linux/xarray.h>
#include <rdma/rdma_cm.h>

#include "shim.h"

static unsigned int route_queries, route_failures;
module_param(route_queries, uint, 0444);
module_param(route_failures, uint, 0444);

static unsigned int fail_one_in;
module_param(fail_one_in, uint, 0644);
MODULE_PARM_DESC(fail_one_in, "Fail the first of every so many route queries");

static unsigned int route_delay_ms;
module_param(route_delay_ms, uint, 0644);

static unsigned int path_mtu;
module_param(path_mtu, uint, 0644);
MODULE_PARM_DESC(path_mtu, "The MTU in path records, as the subnet manager encodes it");

static DEFINE_SPINLOCK(counts_lock);
static rdma_cm_event_handler query_handler;
static DEFINE_MUTEX(listeners_lock);
static DEFINE_XARRAY(listeners);

static int answer_route(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	if (event->event == RDMA_CM_EVENT_ROUTE_RESOLVED) {
		if (route_delay_ms)
			msleep(route_delay_ms);
		if (path_mtu)
			id->route.path_rec->mtu = path_mtu;
	}
	return query_handler(id, event);
}

static int time_route_out(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	if (event->event == RDMA_CM_EVENT_ROUTE_RESOLVED) {
		event->event = RDMA_CM_EVENT_ROUTE_ERROR;
		event->status = -ETIMEDOUT;
	}
	return answer_route(id, event);
}

/* Failures take turns: a time-out, and a port that has not yet found the subnet manager. */
SHIM(rdma_resolve_route);
int shim_rdma_resolve_route(struct rdma_cm_id *id, unsigned long timeout_ms)
{
	unsigned int one_in = READ_ONCE(fail_one_in);
	bool fails, at_once;

	spin_lock(&counts_lock);
	fails = one_in && route_queries % one_in == 0;
	at_once = fails && route_failures % 2;
	route_queries++;
	route_failures += fails;
	spin_unlock(&counts_lock);
	if (at_once)
		return -EAGAIN;
	query_handler = id->event_handler;
	id->event_handler = fails ? time_route_out : answer_route;
	return rdma_resolve_route(id, timeout_ms);
}
EXPORT_SYMBOL_GPL(shim_rdma_resolve_route);

/* The connection manager is no client of a device that has no kernel verbs. */
SHIM(rdma_bind_addr);
int shim_rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr)
{
	int err = rdma_bind_addr(id, addr);

	return !err && id->device && !id->device->kverbs_provider ? -ENODEV : err;
}
EXPORT_SYMBOL_GPL(shim_rdma_bind_addr);

SHIM(rdma_listen);
int shim_rdma_listen(struct rdma_cm_id *id, int backlog)
{
	return xa_insert(&listeners, (unsigned long)id, id, GFP_KERNEL) ?: rdma_listen(id, backlog);
}
EXPORT_SYMBOL_GPL(shim_rdma_listen);

SHIM(rdma_destroy_id);
void shim_rdma_destroy_id(struct rdma_cm_id *id)
{
	mutex_lock(&listeners_lock);
	xa_erase(&listeners, (unsigned long)id);
	mutex_unlock(&listeners_lock);
	rdma_destroy_id(id);
}
EXPORT_SYMBOL_GPL(shim_rdma_destroy_id);

static int tell_listeners(unsigned int type)
{
	struct rdma_cm_event event = { .event = type };
	struct rdma_cm_id *id;
	unsigned long index;

	mutex_lock(&listeners_lock);
	xa_for_each(&listeners, index, id)
		id->event_handler(id, &event);
	mutex_unlock(&listeners_lock);
	return 0;
}

SHIM_ACTION(tell_listeners);
