// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Queries to the connection manager: resolve an address, find its path record,
 * and for a dest ask the remote listener for its queue pair. Each step is a run
 * of the query's work item, which the last step's event queues.
 */
#include "ud.h"

/* As long as it takes neighbour discovery to give up. */
#define RDGRAM_UD_RESOLVE_MS	3000
/* Queries for dests that run at once. Those for routes are bounded by the routes. */
#define RDGRAM_UD_ASKING_MAX	256
#define RDGRAM_UD_INSTALL_RETRY	(HZ / 50)

/* In both question and answer. Other services share the port space. */
static const char rdgram_ud_service[8] = "rdgram";

/* What a query's work item does next. */
enum rdgram_ud_step {
	RDGRAM_UD_STEP_LINE_UP,		/* it has its path's leave, and needs its endpoint's */
	RDGRAM_UD_STEP_BEGIN,
	RDGRAM_UD_STEP_SEEK,		/* the address is resolved */
	RDGRAM_UD_STEP_SHARE,		/* and so is the route, by this query */
	RDGRAM_UD_STEP_INSTALL,		/* the id has a path record */
	RDGRAM_UD_STEP_GIVE_UP,		/* the question to the listener is out */
	RDGRAM_UD_STEP_END,
};

struct rdgram_ud_query {
	struct rdgram_ud *ud;
	struct rdgram_addr to;
	struct rdgram_ud_route *route;	/* NULL once it is cancelled */
	struct rdgram_ud_dest *dest;
	bool asks;			/* it is, or was, for a dest */
	bool admitted;			/* it counts in nr_asking */
	enum rdgram_ud_step step;
	struct list_head waiting;
	struct rdgram_ud_seeker seeker;
	struct rdma_cm_id *id;
	struct rdgram_ud_stamp stamp;
	unsigned long asked;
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

	if (event->event == RDMA_CM_EVENT_ADDR_CHANGE)
		rdgram_ud_mend_soon(ud, RDGRAM_UD_CHECK_ADDRESS);
	if (event->event != RDMA_CM_EVENT_CONNECT_REQUEST)
		return 0;
	if (rdgram_ud_is_ours(&event->param.ud)) {
		spin_lock_bh(&ud->lock);
		ud->used = true;
		param.qp_num = ud->qpn;
		spin_unlock_bh(&ud->lock);
		rdma_accept(id, &param);
	}
	/* Has the request's own id destroyed, which refuses it if it is unanswered. */
	return 1;
}

static void rdgram_ud_query_end_now(struct rdgram_ud_query *query)
{
	lockdep_assert_held(&query->ud->lock);

	WRITE_ONCE(query->step, RDGRAM_UD_STEP_END);
	mod_delayed_work(rdgram_ud_wq, &query->seeker.work, 0);
}

/* Take @step after @delay, unless the query is ending. */
static int rdgram_ud_query_proceed(struct rdgram_ud_query *query, enum rdgram_ud_step step,
				   unsigned long delay)
{
	spin_lock_bh(&query->ud->lock);
	if (query->step != RDGRAM_UD_STEP_END) {
		WRITE_ONCE(query->step, step);
		mod_delayed_work(rdgram_ud_wq, &query->seeker.work, delay);
	}
	spin_unlock_bh(&query->ud->lock);
	return -EINPROGRESS;
}

static void rdgram_ud_query_conclude(struct rdgram_ud_query *query, int status)
{
	spin_lock_bh(&query->ud->lock);
	if (query->step != RDGRAM_UD_STEP_END) {
		query->status = status;
		rdgram_ud_query_end_now(query);
	}
	spin_unlock_bh(&query->ud->lock);
}

/* Two failures pass, and say nothing of the other host. */
static int rdgram_ud_local_failure(int err)
{
	return err == -ENOMEM || err == -EAGAIN ? err : -EHOSTUNREACH;
}

/* This and the steps return the query's result, or -EINPROGRESS. */
static int rdgram_ud_query_hear(struct rdgram_ud_query *query, struct rdma_cm_event *event)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		return rdgram_ud_query_proceed(query, RDGRAM_UD_STEP_SEEK, 0);
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return rdgram_ud_query_proceed(query, RDGRAM_UD_STEP_SHARE, 0);
	case RDMA_CM_EVENT_ROUTE_ERROR:
		/* One status covers a subnet manager that is busy, and one that knows no path. */
		return -EAGAIN;
	case RDMA_CM_EVENT_ESTABLISHED:
		rdgram_ud_path_note_wait(query->seeker.path, jiffies - query->asked);
		query->qpn = event->param.ud.qp_num;
		return rdgram_ud_is_ours(&event->param.ud) ? 0 : -ECONNREFUSED;
	case RDMA_CM_EVENT_UNREACHABLE:
		/* A positive status is the remote connection manager's refusal. */
		return event->status > 0 ? -ECONNREFUSED : -ETIMEDOUT;
	case RDMA_CM_EVENT_ADDR_CHANGE:
		return -EAGAIN;
	default:
		return rdgram_ud_local_failure(event->status);
	}
}

static int rdgram_ud_query_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	int status = rdgram_ud_query_hear(id->context, event);

	if (status != -EINPROGRESS)
		rdgram_ud_query_conclude(id->context, status);
	return 0;
}

static int rdgram_ud_query_begin(struct rdgram_ud_query *query)
{
	struct rdgram_ud *ud = query->ud;
	struct rdgram_addr local = ud->addr;
	struct sockaddr_storage from, to;
	struct rdma_cm_id *id;
	int err;

	id = rdma_create_id(ud->net, rdgram_ud_query_event, query, RDMA_PS_UDP, IB_QPT_UD);
	if (IS_ERR(id))
		return rdgram_ud_local_failure(PTR_ERR(id));
	query->id = id;
	query->stamp.breaks = atomic_read(&ud->breaks);
	/* Otherwise the port's default applies. */
	if (ud->tos)
		rdma_set_service_type(id, ud->tos);

	local.port = 0;
	rdgram_addr_to_sockaddr(&local, &from);
	rdgram_addr_to_sockaddr(&query->to, &to);
	err = rdma_resolve_addr(id, (struct sockaddr *)&from, (struct sockaddr *)&to,
				RDGRAM_UD_RESOLVE_MS);
	return err ? rdgram_ud_local_failure(err) : -EINPROGRESS;
}

/* The connection manager takes seconds to repeat a question, so this one has a deadline. */
static int rdgram_ud_query_ask(struct rdgram_ud_query *query)
{
	struct rdma_conn_param param = {
		.private_data = rdgram_ud_service,
		.private_data_len = sizeof(rdgram_ud_service),
	};
	unsigned long patience = 0;
	int err;

	query->asked = jiffies;
	err = rdma_connect(query->id, &param);
	if (err)
		return rdgram_ud_local_failure(err);
	spin_lock_bh(&query->ud->lock);
	if (query->dest)
		patience = max(rdgram_ud_dest_patience(query->dest),
			       rdgram_ud_path_patience(query->seeker.path));
	spin_unlock_bh(&query->ud->lock);
	return rdgram_ud_query_proceed(query, RDGRAM_UD_STEP_GIVE_UP, patience);
}

static int rdgram_ud_query_make_handle(struct rdgram_ud_query *query)
{
	struct rdgram_ud *ud = query->ud;
	struct rdgram_ud_handle *handle;
	bool wanted;

	spin_lock_bh(&ud->lock);
	wanted = query->route && rdgram_ud_route_wants(ud, query->route, &query->stamp);
	spin_unlock_bh(&ud->lock);
	if (!wanted)
		return 0;

	handle = rdgram_ud_handle_create(ud, query->id);
	if (IS_ERR(handle))
		return rdgram_ud_local_failure(PTR_ERR(handle));
	handle->stamp = query->stamp;

	spin_lock_bh(&ud->lock);
	if (query->route && rdgram_ud_route_wants(ud, query->route, &query->stamp))
		rdgram_ud_route_set(ud, query->route, handle);
	else
		rdgram_ud_handle_put(ud, handle);
	spin_unlock_bh(&ud->lock);
	return 0;
}

/* This must not wait for a repair, which waits for work on the same workqueue. */
static int rdgram_ud_query_install(struct rdgram_ud_query *query)
{
	struct rdgram_ud *ud = query->ud;
	int err = -EBUSY;

	if (down_read_trylock(&ud->verbs)) {
		if (ud->qp)
			err = rdgram_ud_query_make_handle(query);
		up_read(&ud->verbs);
	}
	if (err == -EBUSY)
		return rdgram_ud_query_proceed(query, RDGRAM_UD_STEP_INSTALL,
					       RDGRAM_UD_INSTALL_RETRY);
	return err || !query->asks ? err : rdgram_ud_query_ask(query);
}

static int rdgram_ud_query_use(struct rdgram_ud_query *query, const struct rdgram_ud_record *record)
{
	query->stamp.serial = record->serial;
	query->stamp.epoch = record->epoch;
	return rdgram_ud_query_install(query);
}

static int rdgram_ud_query_share(struct rdgram_ud_query *query)
{
	struct rdgram_ud_record record;

	rdgram_ud_path_found(&query->seeker, query->id, &record);
	return rdgram_ud_query_use(query, &record);
}

/* Only a query for which no packet waits holds out for a record that is current. */
static int rdgram_ud_query_seek(struct rdgram_ud_query *query)
{
	struct rdgram_ud *ud = query->ud;
	struct rdgram_ud_record record;
	bool patient;
	int err;

	spin_lock_bh(&ud->lock);
	patient = !query->asks && query->route && rdgram_ud_route_is_usable(ud, query->route);
	spin_unlock_bh(&ud->lock);

	switch (rdgram_ud_path_seek(&query->seeker, ud, query->id, patient, &record)) {
	case RDGRAM_UD_TURN_USE:
		err = rdma_set_ib_path(query->id, &record.rec);
		return err ? rdgram_ud_local_failure(err) : rdgram_ud_query_use(query, &record);
	case RDGRAM_UD_TURN_ASK:
		err = rdma_resolve_route(query->id, RDGRAM_UD_RESOLVE_MS);
		return err ? rdgram_ud_local_failure(err) : -EINPROGRESS;
	default:
		return -EINPROGRESS;
	}
}

static void rdgram_ud_queries_admit(struct rdgram_ud *ud)
{
	struct rdgram_ud_query *query;

	while (ud->nr_asking < RDGRAM_UD_ASKING_MAX && !list_empty(&ud->waiting_queries)) {
		query = list_first_entry(&ud->waiting_queries, struct rdgram_ud_query, waiting);
		list_del_init(&query->waiting);
		ud->nr_asking++;
		query->admitted = true;
		WRITE_ONCE(query->step, RDGRAM_UD_STEP_BEGIN);
		queue_delayed_work(rdgram_ud_wq, &query->seeker.work, 0);
	}
}

static void rdgram_ud_query_line_up(struct rdgram_ud_query *query)
{
	lockdep_assert_held(&query->ud->lock);

	if (query->step == RDGRAM_UD_STEP_END)
		return;
	list_add_tail(&query->waiting, &query->ud->waiting_queries);
	rdgram_ud_queries_admit(query->ud);
}

static void rdgram_ud_query_end(struct rdgram_ud_query *query)
{
	struct rdgram_ud *ud = query->ud;
	struct rdgram_link *link = NULL;

	if (query->id)
		rdma_destroy_id(query->id);
	rdgram_ud_seeker_destroy(&query->seeker, query->status == -EAGAIN);

	rcu_read_lock();
	spin_lock_bh(&ud->lock);
	if (query->dest) {
		if (rdgram_ud_dest_answered(query->dest, query->status, query->qpn))
			link = rcu_dereference(ud->link);
	} else if (query->route) {
		rdgram_ud_route_answered(ud, query->route, query->status);
	}
	ud->nr_asking -= query->admitted;
	rdgram_ud_queries_admit(ud);
	/* From here @ud may go. */
	ud->nr_queries--;
	rdgram_ud_progress(ud);
	spin_unlock_bh(&ud->lock);

	if (link)
		rdgram_link_unreachable(link, &query->to, query->status, NULL);
	rcu_read_unlock();

	/* An event, its path or a cancel may have queued it again, and none can now. */
	cancel_delayed_work(&query->seeker.work);
	kfree(query);
}

static void rdgram_ud_query_work(struct work_struct *work)
{
	struct rdgram_ud_query *query = container_of(work, typeof(*query), seeker.work.work);
	struct rdgram_ud *ud = query->ud;
	int status = -ETIMEDOUT;

	switch (READ_ONCE(query->step)) {
	case RDGRAM_UD_STEP_LINE_UP:
		spin_lock_bh(&ud->lock);
		rdgram_ud_query_line_up(query);
		spin_unlock_bh(&ud->lock);
		return;
	case RDGRAM_UD_STEP_BEGIN:
		status = rdgram_ud_query_begin(query);
		break;
	case RDGRAM_UD_STEP_SEEK:
		status = rdgram_ud_query_seek(query);
		break;
	case RDGRAM_UD_STEP_SHARE:
		status = rdgram_ud_query_share(query);
		break;
	case RDGRAM_UD_STEP_INSTALL:
		status = rdgram_ud_query_install(query);
		break;
	case RDGRAM_UD_STEP_GIVE_UP:
		rdgram_ud_path_note_wait(query->seeker.path, jiffies - query->asked);
		break;
	case RDGRAM_UD_STEP_END:
		rdgram_ud_query_end(query);
		return;
	}
	if (status != -EINPROGRESS)
		rdgram_ud_query_conclude(query, status);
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
	rdgram_ud_seeker_init(&query->seeker, route->path);
	INIT_LIST_HEAD(&query->waiting);
	INIT_DELAYED_WORK(&query->seeker.work, rdgram_ud_query_work);
	ud->nr_queries++;

	if (dest) {
		query->to = dest->base.to;
		if (rdgram_ud_seeker_enter(&query->seeker))
			rdgram_ud_query_line_up(query);
	} else {
		query->step = RDGRAM_UD_STEP_BEGIN;
		rdgram_ud_addr(ud, &query->to, &route->ip, 0);
		queue_delayed_work(rdgram_ud_wq, &query->seeker.work, 0);
	}
	return query;
}

/* @query may be NULL. */
void rdgram_ud_query_cancel(struct rdgram_ud_query *query)
{
	if (!query)
		return;
	if (!list_empty(&query->waiting) ||
	    (query->asks && rdgram_ud_seeker_withdraw(&query->seeker))) {
		list_del(&query->waiting);
		rdgram_ud_seeker_destroy(&query->seeker, false);
		query->ud->nr_queries--;
		kfree(query);
		return;
	}
	query->route = NULL;
	query->dest = NULL;
	rdgram_ud_query_end_now(query);
}
