// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Routes, one for each remote host, and their address handles. A route that has
 * lost its last dest stays for a while: the dest that answers a stranger lasts
 * for one packet, and a close notice is sent just before its dest goes.
 */
#include <linux/jhash.h>
#include <net/inet_ecn.h>
#include <rdma/ib_sa.h>

#include "ud.h"

/* These bound what strangers can make an endpoint keep. */
#define RDGRAM_UD_IDLE_ROUTES	1024
#define RDGRAM_UD_ROUTE_HELD	256
#define RDGRAM_UD_HELD		4096
/* A route that has a handle is checked no more often than this. */
#define RDGRAM_UD_FRESH		HZ

/* Marks the route as able to carry congestion marks, and keeps its flow label steady. */
static void rdgram_ud_tune_roce(struct rdgram_ud *ud, struct ib_global_route *grh)
{
	if (grh->sgid_attr->gid_type != IB_GID_TYPE_ROCE_UDP_ENCAP)
		return;
	grh->traffic_class = (grh->traffic_class & ~INET_ECN_MASK) | INET_ECN_ECT_0;
	grh->flow_label = jhash(&grh->dgid, sizeof(grh->dgid), ud->qpn) & IB_GRH_FLOWLABEL_MASK;
}

struct rdgram_ud_handle *rdgram_ud_handle_create(struct rdgram_ud *ud, struct rdma_cm_id *id)
{
	struct sa_path_rec *record = id->route.path_rec;
	struct rdgram_ud_handle *handle;
	struct rdma_ah_attr attr;
	struct ib_ah *ah;
	int err, mtu;

	lockdep_assert_held(&ud->verbs);

	if (id->device != ud->device || id->port_num != ud->port) {
		rdgram_ud_mend_soon(ud, RDGRAM_UD_CHECK_ADDRESS);
		return ERR_PTR(-EAGAIN);
	}
	/* Omni-Path's sizes continue InfiniBand's. */
	mtu = opa_mtu_enum_to_int(record->mtu) - (int)sizeof(struct rdgram_ud_header);
	if (mtu < RDGRAM_MTU_MIN)
		return ERR_PTR(-EHOSTUNREACH);

	err = ib_init_ah_attr_from_path(ud->device, ud->port, record, &attr,
					id->route.addr.dev_addr.sgid_attr);
	if (err)
		return ERR_PTR(err);
	if (ud->roce)
		rdgram_ud_tune_roce(ud, rdma_ah_retrieve_grh(&attr));
	ah = rdma_create_ah(ud->pd, &attr, RDMA_CREATE_AH_SLEEPABLE);
	rdma_destroy_ah_attr(&attr);
	if (IS_ERR(ah))
		return ERR_CAST(ah);

	/* Reclaim for one owner must not hold up the connection manager's workers. */
	handle = rdgram_ud_alloc(ud, sizeof(*handle), GFP_ATOMIC);
	if (!handle) {
		rdma_destroy_ah(ah, RDMA_DESTROY_AH_SLEEPABLE);
		return ERR_PTR(-ENOMEM);
	}
	handle->ah = ah;
	handle->users = 1;
	handle->mtu = min_t(u32, mtu, ud->mtu);
	return handle;
}

/* Destroying a handle is a firmware command on some devices. */
static void rdgram_ud_handles_reap(struct work_struct *work)
{
	struct rdgram_ud *ud = container_of(work, struct rdgram_ud, reaper);
	struct rdgram_ud_handle *handle, *next;
	LIST_HEAD(retired);

	spin_lock_bh(&ud->lock);
	list_splice_init(&ud->retired, &retired);
	spin_unlock_bh(&ud->lock);

	list_for_each_entry_safe(handle, next, &retired, retired) {
		rdma_destroy_ah(handle->ah, RDMA_DESTROY_AH_SLEEPABLE);
		kfree(handle);
	}
}

void rdgram_ud_handle_put(struct rdgram_ud *ud, struct rdgram_ud_handle *handle)
{
	lockdep_assert_held(&ud->lock);

	if (!handle || --handle->users)
		return;
	list_add(&handle->retired, &ud->retired);
	queue_work(rdgram_ud_wq, &ud->reaper);
}

bool rdgram_ud_route_is_usable(struct rdgram_ud *ud, const struct rdgram_ud_route *route)
{
	return route->handle && route->handle->stamp.breaks == atomic_read(&ud->breaks);
}

/* Whether a handle with @stamp would be better than the one that it has. */
bool rdgram_ud_route_wants(struct rdgram_ud *ud, const struct rdgram_ud_route *route,
			   const struct rdgram_ud_stamp *stamp)
{
	return stamp->breaks == atomic_read(&ud->breaks) &&
	       (!rdgram_ud_route_is_usable(ud, route) ||
		stamp->serial != route->handle->stamp.serial);
}

/* Sends the held packets with @handle, or without one drops them. */
static void rdgram_ud_route_release(struct rdgram_ud *ud, struct rdgram_ud_route *route,
				    struct rdgram_ud_handle *handle)
{
	struct sk_buff *skb;

	while ((skb = __skb_dequeue(&route->held))) {
		ud->nr_held--;
		if (handle)
			rdgram_ud_send_queue(ud, skb, handle);
		else
			rdgram_ud_drop(ud, skb, RDGRAM_C_DROP_NO_ROUTE);
	}
	rdgram_ud_progress(ud);
}

/* Takes over the caller's use of @handle. */
void rdgram_ud_route_set(struct rdgram_ud *ud, struct rdgram_ud_route *route,
			 struct rdgram_ud_handle *handle)
{
	rdgram_ud_handle_put(ud, route->handle);
	route->handle = handle;
	if (!rdgram_ud_route_is_usable(ud, route))
		return;
	rdgram_ud_route_release(ud, route, handle);
	rdgram_ud_send_post(ud);
}

/* The handle that it has stays in use meanwhile. */
void rdgram_ud_route_refresh(struct rdgram_ud *ud, struct rdgram_ud_route *route)
{
	lockdep_assert_held(&ud->lock);

	if (route->query ||
	    (rdgram_ud_route_is_usable(ud, route) && jiffies - route->checked < RDGRAM_UD_FRESH))
		return;
	route->query = rdgram_ud_query_start(ud, route, NULL);
}

/* The route's query has ended. */
void rdgram_ud_route_answered(struct rdgram_ud *ud, struct rdgram_ud_route *route, int status)
{
	route->query = NULL;
	route->checked = jiffies;
	/* Packets are still held after a success if the queue pair broke meanwhile. */
	if (!status && !skb_queue_empty(&route->held))
		rdgram_ud_route_refresh(ud, route);
	if (!route->query)
		rdgram_ud_route_release(ud, route, NULL);
}

void rdgram_ud_route_send(struct rdgram_ud *ud, struct rdgram_ud_route *route, struct sk_buff *skb)
{
	if (likely(rdgram_ud_route_is_usable(ud, route))) {
		/* A subnet manager that has restarted answers late, and mostly as before. */
		if (unlikely(route->handle->stamp.epoch != rdgram_ud_port_epoch(ud)))
			rdgram_ud_route_refresh(ud, route);
		rdgram_ud_send_queue(ud, skb, route->handle);
		return;
	}

	rdgram_ud_route_refresh(ud, route);
	if (!route->query || skb_queue_len(&route->held) >= RDGRAM_UD_ROUTE_HELD ||
	    ud->nr_held >= RDGRAM_UD_HELD) {
		rdgram_ud_drop(ud, skb, RDGRAM_C_DROP_NO_ROUTE);
		return;
	}
	__skb_queue_tail(&route->held, skb);
	ud->nr_held++;
}

static int rdgram_ud_route_cmp(const void *ip, const struct rb_node *node)
{
	return ipv6_addr_cmp(ip, &rb_entry(node, struct rdgram_ud_route, node)->ip);
}

static bool rdgram_ud_route_less(struct rb_node *a, const struct rb_node *b)
{
	return rdgram_ud_route_cmp(&rb_entry(a, struct rdgram_ud_route, node)->ip, b) < 0;
}

struct rdgram_ud_route *rdgram_ud_route_get(struct rdgram_ud *ud, const struct in6_addr *ip)
{
	struct rb_node *node = rb_find(ip, &ud->routes, rdgram_ud_route_cmp);
	struct rdgram_ud_route *route = rb_entry_safe(node, struct rdgram_ud_route, node);

	lockdep_assert_held(&ud->lock);

	if (!route) {
		route = rdgram_ud_alloc(ud, sizeof(*route), GFP_ATOMIC);
		if (!route)
			return NULL;
		route->path = rdgram_ud_path_get(ud, ip);
		if (!route->path) {
			kfree(route);
			return NULL;
		}
		route->ip = *ip;
		route->checked = jiffies - RDGRAM_UD_FRESH;
		__skb_queue_head_init(&route->held);
		rb_add(&route->node, &ud->routes, rdgram_ud_route_less);
	} else if (!route->dests) {
		list_del(&route->idle);
		ud->nr_idle_routes--;
	}
	route->dests++;
	return route;
}

/* Destroys all but the newest @keep of the idle routes. */
static void rdgram_ud_routes_trim(struct rdgram_ud *ud, u32 keep)
{
	struct rdgram_ud_route *route;

	lockdep_assert_held(&ud->lock);

	for (; ud->nr_idle_routes > keep; ud->nr_idle_routes--) {
		route = list_first_entry(&ud->idle_routes, struct rdgram_ud_route, idle);
		list_del(&route->idle);
		rb_erase(&route->node, &ud->routes);
		rdgram_ud_query_cancel(route->query);
		rdgram_ud_route_release(ud, route, NULL);
		rdgram_ud_handle_put(ud, route->handle);
		rdgram_ud_path_put(route->path);
		kfree(route);
	}
}

void rdgram_ud_route_put(struct rdgram_ud *ud, struct rdgram_ud_route *route)
{
	if (--route->dests)
		return;
	list_add_tail(&route->idle, &ud->idle_routes);
	ud->nr_idle_routes++;
	rdgram_ud_routes_trim(ud, RDGRAM_UD_IDLE_ROUTES);
}

void rdgram_ud_routes_purge(struct rdgram_ud *ud)
{
	rdgram_ud_routes_trim(ud, 0);
}

/* Before their protection domain goes. */
void rdgram_ud_routes_drop_handles(struct rdgram_ud *ud)
{
	struct rdgram_ud_route *route, *next;

	lockdep_assert_held(&ud->lock);

	rbtree_postorder_for_each_entry_safe(route, next, &ud->routes, node) {
		rdgram_ud_handle_put(ud, route->handle);
		route->handle = NULL;
	}
}

void rdgram_ud_routes_init(struct rdgram_ud *ud)
{
	INIT_LIST_HEAD(&ud->idle_routes);
	INIT_LIST_HEAD(&ud->retired);
	INIT_WORK(&ud->reaper, rdgram_ud_handles_reap);
}
