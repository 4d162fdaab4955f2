// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Queries to the connection manager: resolve an address, then a route, and for a
 * dest ask the remote listener for its queue pair. A query's work item runs
 * twice, to begin it and to end it, and events drive the steps in between.
 */
#include "ud.h"

/* As long as it takes neighbour discovery to give up. */
#define RDGRAM_UD_RESOLVE_MS	3000
/* Queries for dests that run at once. Those for routes are bounded by the routes. */
#define RDGRAM_UD_ASKING_MAX	256

/* In both question and answer. Other services share the port space. */
static const char rdgram_ud_service[8] = "rdgram";

struct rdgram_ud_query {
	struct rdgram_ud *ud;
	struct rdgram_addr to;
	struct rdgram_ud_route *route;	/* NULL once it is cancelled */
	struct rdgram_ud_dest *dest;
	bool asks;			/* it is, or was, for a dest */
	bool ending;			/* the work item is due, for the last time */
	struct list_head waiting;
	struct delayed_work work;
	struct rdma_cm_id *id;
	u32 epoch;
	int status;
	u32 qpn;
};

static bool rdgram_ud_is_ours(const struct rdma_ud_param *param)
{
	return param->private_data_len >= sizeof(rdgram_ud_service) &&
	       !memcmp(param->private_data, rdgram_ud_service, sizeof(rdgram_ud_service));
}

int rdgram_ud_query_answer(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rdma_conn_param param = {
		.private_data = rdgram_ud_service,
		.private_data_len = sizeof(rdgram_ud_service),
	};
	struct rdgram_ud *ud = id->context;

	if (event->event != RDMA_CM_EVENT_CONNECT_REQUEST)
		return 0;
	if (rdgram_ud_is_ours(&event->param.ud)) {
		spin_lock_bh(&ud->lock);
		ud->used = true;
		spin_unlock_bh(&ud->lock);
		param.qp_num = ud->qp->qp_num;
		rdma_accept(id, &param);
	}
	/* Has the request's own id destroyed, which refuses it if it is unanswered. */
	return 1;
}

static void rdgram_ud_query_end_now(struct rdgram_ud_query *query)
{
	lockdep_assert_held(&query->ud->lock);

	query->ending = true;
	mod_delayed_work(rdgram_ud_wq, &query->work, 0);
}

static int rdgram_ud_query_install(struct rdgram_ud_query *query)
{
	struct rdgram_ud *ud = query->ud;
	struct rdgram_ud_handle *handle;
	bool wanted;

	spin_lock_bh(&ud->lock);
	wanted = query->route && !rdgram_ud_route_is_fresh(ud, query->route);
	spin_unlock_bh(&ud->lock);
	if (!wanted)
		return 0;

	handle = rdgram_ud_handle_create(ud, query->id);
	if (IS_ERR(handle))
		return PTR_ERR(handle);
	handle->epoch = query->epoch;

	spin_lock_bh(&ud->lock);
	if (query->route && !rdgram_ud_route_is_fresh(ud, query->route))
		rdgram_ud_route_set(ud, query->route, handle);
	else
		rdgram_ud_handle_put(ud, handle);
	spin_unlock_bh(&ud->lock);
	return 0;
}

/* The connection manager takes seconds to repeat a question, so this one has a deadline. */
static int rdgram_ud_query_ask(struct rdgram_ud_query *query)
{
	struct rdma_conn_param param = {
		.private_data = rdgram_ud_service,
		.private_data_len = sizeof(rdgram_ud_service),
	};
	int err = rdma_connect_locked(query->id, &param);

	spin_lock_bh(&query->ud->lock);
	if (!query->ending)
		mod_delayed_work(rdgram_ud_wq, &query->work, rdgram_ud_dest_patience(query->dest));
	spin_unlock_bh(&query->ud->lock);
	return err;
}

static int rdgram_ud_local_failure(int err)
{
	return err == -ENOMEM ? err : -EHOSTUNREACH;
}

/* Returns the query's result, or -EINPROGRESS. */
static int rdgram_ud_query_step(struct rdgram_ud_query *query, struct rdma_cm_event *event)
{
	int err;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		err = rdma_resolve_route(query->id, RDGRAM_UD_RESOLVE_MS);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		err = rdgram_ud_query_install(query);
		if (!err && !query->asks)
			return 0;
		err = err ?: rdgram_ud_query_ask(query);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		query->qpn = event->param.ud.qp_num;
		return rdgram_ud_is_ours(&event->param.ud) ? 0 : -ECONNREFUSED;
	case RDMA_CM_EVENT_UNREACHABLE:
		/* A positive status is the remote connection manager's refusal. */
		return event->status > 0 ? -ECONNREFUSED : -ETIMEDOUT;
	case RDMA_CM_EVENT_ADDR_CHANGE:
		return -ETIMEDOUT;
	default:
		return rdgram_ud_local_failure(event->status);
	}
	return err ? rdgram_ud_local_failure(err) : -EINPROGRESS;
}

static int rdgram_ud_query_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rdgram_ud_query *query = id->context;
	int status = rdgram_ud_query_step(query, event);

	if (status == -EINPROGRESS)
		return 0;
	spin_lock_bh(&query->ud->lock);
	if (!query->ending) {
		query->status = status;
		rdgram_ud_query_end_now(query);
	}
	spin_unlock_bh(&query->ud->lock);
	return 0;
}

static int rdgram_ud_query_begin(struct rdgram_ud_query *query)
{
	struct rdgram_ud *ud = query->ud;
	struct rdgram_addr local = ud->addr;
	struct sockaddr_storage from, to;
	struct rdma_cm_id *id;

	id = rdma_create_id(ud->net, rdgram_ud_query_event, query, RDMA_PS_UDP, IB_QPT_UD);
	if (IS_ERR(id))
		return PTR_ERR(id);
	query->id = id;
	query->epoch = atomic_read(&ud->epoch);
	/* Otherwise the port's default applies. */
	if (ud->tos)
		rdma_set_service_type(id, ud->tos);

	local.port = 0;
	rdgram_addr_to_sockaddr(&local, &from);
	rdgram_addr_to_sockaddr(&query->to, &to);
	return rdma_resolve_addr(id, (struct sockaddr *)&from, (struct sockaddr *)&to,
				 RDGRAM_UD_RESOLVE_MS);
}

static void rdgram_ud_queries_admit(struct rdgram_ud *ud)
{
	struct rdgram_ud_query *query;

	while (ud->nr_asking < RDGRAM_UD_ASKING_MAX && !list_empty(&ud->waiting_queries)) {
		query = list_first_entry(&ud->waiting_queries, struct rdgram_ud_query, waiting);
		list_del_init(&query->waiting);
		ud->nr_asking++;
		queue_delayed_work(rdgram_ud_wq, &query->work, 0);
	}
}

static void rdgram_ud_query_end(struct rdgram_ud_query *query)
{
	struct rdgram_ud *ud = query->ud;
	struct rdgram_link *link = NULL;

	if (query->id)
		rdma_destroy_id(query->id);

	rcu_read_lock();
	spin_lock_bh(&ud->lock);
	if (query->dest) {
		if (rdgram_ud_dest_answered(query->dest, query->status, query->qpn))
			link = rcu_dereference(ud->link);
	} else if (query->route) {
		rdgram_ud_route_answered(ud, query->route, query->status);
	}
	ud->nr_asking -= query->asks;
	rdgram_ud_queries_admit(ud);
	/* From here @ud may go. */
	ud->nr_queries--;
	rdgram_ud_progress(ud);
	spin_unlock_bh(&ud->lock);

	if (link)
		rdgram_link_unreachable(link, &query->to, query->status, NULL);
	rcu_read_unlock();

	/* An event or a cancel may have queued it again, and neither can now. */
	cancel_delayed_work(&query->work);
	kfree(query);
}

static void rdgram_ud_query_work(struct work_struct *work)
{
	struct rdgram_ud_query *query = container_of(work, struct rdgram_ud_query, work.work);
	int err;

	if (!query->id && !READ_ONCE(query->ending)) {
		err = rdgram_ud_query_begin(query);
		if (!err)
			return;
		query->status = rdgram_ud_local_failure(err);
	}
	rdgram_ud_query_end(query);
}

/* Unless it is cancelled, the dest, or else the route, is told when it ends. */
struct rdgram_ud_query *rdgram_ud_query_start(struct rdgram_ud *ud, struct rdgram_ud_route *route,
					      struct rdgram_ud_dest *dest)
{
	struct rdgram_ud_query *query = rdgram_ud_alloc(ud, sizeof(*query), GFP_ATOMIC);

	lockdep_assert_held(&ud->lock);

	if (!query)
		return NULL;
	query->ud = ud;
	query->route = route;
	query->dest = dest;
	query->asks = dest;
	query->status = -ETIMEDOUT;
	INIT_LIST_HEAD(&query->waiting);
	INIT_DELAYED_WORK(&query->work, rdgram_ud_query_work);
	ud->nr_queries++;

	if (dest) {
		query->to = dest->base.to;
		list_add_tail(&query->waiting, &ud->waiting_queries);
		rdgram_ud_queries_admit(ud);
	} else {
		rdgram_ud_addr(ud, &query->to, &route->ip, 0);
		queue_delayed_work(rdgram_ud_wq, &query->work, 0);
	}
	return query;
}

/* @query may be NULL. */
void rdgram_ud_query_cancel(struct rdgram_ud_query *query)
{
	if (!query)
		return;
	if (!list_empty(&query->waiting)) {
		list_del(&query->waiting);
		query->ud->nr_queries--;
		kfree(query);
		return;
	}
	query->route = NULL;
	query->dest = NULL;
	rdgram_ud_query_end_now(query);
}
