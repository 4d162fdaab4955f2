// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The queue pair: making it, polling its completions, and mending it after an error. */
#include <rdma/ib_cache.h>

#include "../../compat/compat.h"
#include "ud.h"

/* Drivers round up to a power of two, so the sum stays just under one. */
#define RDGRAM_UD_SQ_SIZE	384
#define RDGRAM_UD_RQ_SIZE	1536
/* Enough for an acknowledgement and a message of RDGRAM_INLINE_MAX. */
#define RDGRAM_UD_INLINE	256
#define RDGRAM_UD_RESET_RETRY	(HZ / 10)

/* Scheduling a poller that is running does nothing, hence the flag. */
void rdgram_ud_poll_again(struct rdgram_ud *ud)
{
	lockdep_assert_held(&ud->lock);

	WRITE_ONCE(ud->news, true);
	rdgram_ud_poller_schedule(ud);
}

void rdgram_ud_count(struct rdgram_ud *ud, enum rdgram_counter reason, u32 packets)
{
	ud->drops[reason] += packets;
	rdgram_ud_poll_again(ud);
}

/* @skb is outgoing, and has no handle. */
void rdgram_ud_drop(struct rdgram_ud *ud, struct sk_buff *skb, enum rdgram_counter reason)
{
	rdgram_ud_count(ud, reason, rdgram_ud_cb(skb)->packets);
	kfree_skb(skb);
}

static void rdgram_ud_report_drops(struct rdgram_ud *ud, struct rdgram_link *link)
{
	u32 drops[RDGRAM_NR_COUNTERS];
	int reason;

	spin_lock(&ud->lock);
	memcpy(drops, ud->drops, sizeof(drops));
	memset(ud->drops, 0, sizeof(drops));
	ud->news = false;
	spin_unlock(&ud->lock);

	for (reason = 0; link && reason < RDGRAM_NR_COUNTERS; reason++)
		if (drops[reason])
			rdgram_link_drop(link, reason, drops[reason]);
}

/*
 * One failed request stops a queue pair. Soft RoCE fails a send that has no
 * route or whose source address is gone, so the handles are suspect too.
 */
void rdgram_ud_qp_break(struct rdgram_ud *ud)
{
	lockdep_assert_held(&ud->lock);

	if (ud->broken)
		return;
	ud->broken = true;
	atomic_inc(&ud->epoch);
	queue_delayed_work(rdgram_ud_wq, &ud->reset, 0);
}

/* Deals with sends and failures, and returns how many receives it left in ud->wcs. */
static int rdgram_ud_sift(struct rdgram_ud *ud, int count)
{
	struct ib_wc *wc, *kept = ud->wcs;

	for (wc = ud->wcs; wc < ud->wcs + count; wc++) {
		if (likely(wc->status == IB_WC_SUCCESS && !(wc->wr_id & RDGRAM_UD_WR_SEND))) {
			*kept++ = *wc;
			continue;
		}
		spin_lock(&ud->lock);
		if (wc->status == IB_WC_SUCCESS)
			rdgram_ud_send_complete(ud, wc->wr_id);
		else
			rdgram_ud_qp_break(ud);
		spin_unlock(&ud->lock);
	}
	return kept - ud->wcs;
}

/*
 * The RDMA core's own poller calls back for each completion and does not say
 * where a batch ends, which is when rdgram acknowledges it.
 */
int rdgram_ud_poll(struct rdgram_ud *ud, int budget)
{
	struct rdgram_link *link;
	int count, done = 0;
	bool wake;

	rcu_read_lock();
	link = rcu_dereference(ud->link);
	if (unlikely(READ_ONCE(ud->news)))
		rdgram_ud_report_drops(ud, link);
	do {
		count = max(ib_poll_cq(ud->cq, RDGRAM_UD_BATCH, ud->wcs), 0);
		rdgram_ud_recv_batch(ud, link, ud->wcs, rdgram_ud_sift(ud, count));
		done += count;
	} while (count == RDGRAM_UD_BATCH && done < budget);

	/* Once the call is complete, only the lock keeps @ud: see rdgram_ud_poller_stop(). */
	spin_lock(&ud->lock);
	wake = rdgram_ud_send_should_wake(ud);
	if (done < budget) {
		rdgram_ud_poller_complete(ud);
		if (ib_req_notify_cq(ud->cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS) > 0 ||
		    ud->news)
			rdgram_ud_poller_schedule(ud);
	}
	spin_unlock(&ud->lock);

	if (wake && link)
		rdgram_link_wake(link);
	rcu_read_unlock();
	return done;
}

static int rdgram_ud_qp_enter(struct rdgram_ud *ud, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state };

	return ib_modify_qp(ud->qp, &attr, IB_QP_STATE);
}

/* From the reset state to ready. */
static int rdgram_ud_qp_start(struct rdgram_ud *ud, gfp_t gfp)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.port_num = ud->port,
		.qkey = RDMA_UDP_QKEY,
	};
	int err;

	err = ib_find_cached_pkey(ud->device, ud->port, ud->pkey, &attr.pkey_index);
	if (err)
		return err;
	err = ib_modify_qp(ud->qp, &attr,
			   IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY);
	if (err)
		return err;
	err = rdgram_ud_recv_restart(ud, gfp);
	if (err)
		return err;

	err = rdgram_ud_qp_enter(ud, IB_QPS_RTR);
	if (err)
		return err;
	attr.qp_state = IB_QPS_RTS;
	return ib_modify_qp(ud->qp, &attr, IB_QP_STATE | IB_QP_SQ_PSN);
}

static bool rdgram_ud_is_rxe(const struct rdgram_ud *ud)
{
	return ud->device->ops.driver_id == RDMA_DRIVER_RXE;
}

/*
 * From any state to the reset state, with no delivery under way.
 *
 * Soft RoCE's reset refuses new packets, but does not wait for a thread that is
 * delivering one, perhaps preempted. That thread uses the queue pair after
 * giving up its reference, and can queue its packet where nothing will take it,
 * which keeps the queue pair from being destroyed. A second reset frees it.
 */
static int rdgram_ud_qp_stop(struct rdgram_ud *ud)
{
	int err;

	if (rdgram_ud_is_rxe(ud)) {
		if (RDGRAM_RXE_RESET_RACES && !rdgram_ud_qp_enter(ud, IB_QPS_ERR))
			synchronize_rcu();
		err = rdgram_ud_qp_enter(ud, IB_QPS_RESET);
		if (err)
			return err;
		synchronize_rcu_tasks();
	}
	return rdgram_ud_qp_enter(ud, IB_QPS_RESET);
}

/* A reset keeps the queue pair's number, so to peers it is only a loss of packets. */
static void rdgram_ud_qp_reset(struct work_struct *work)
{
	struct rdgram_ud *ud = container_of(work, struct rdgram_ud, reset.work);
	int err;

	rdgram_ud_poller_stop(ud);
	err = rdgram_ud_qp_stop(ud);
	if (!err) {
		while (ib_poll_cq(ud->cq, RDGRAM_UD_BATCH, ud->wcs) > 0)
			;
		spin_lock_bh(&ud->lock);
		rdgram_ud_send_purge(ud);
		spin_unlock_bh(&ud->lock);
		err = rdgram_ud_qp_start(ud, GFP_ATOMIC);
	}

	spin_lock_bh(&ud->lock);
	if (!ud->closing) {
		ud->broken = err;
		if (err)
			queue_delayed_work(rdgram_ud_wq, &ud->reset, RDGRAM_UD_RESET_RETRY);
		rdgram_ud_send_post(ud);
	}
	spin_unlock_bh(&ud->lock);
	rdgram_ud_poller_start(ud);
}

/* The RDMA core calls this from a work item, once its caches are up to date. */
static void rdgram_ud_port_event(struct ib_event_handler *handler, struct ib_event *event)
{
	struct rdgram_ud *ud = container_of(handler, struct rdgram_ud, port_events);

	if (event->element.port_num != ud->port)
		return;

	switch (event->event) {
	case IB_EVENT_PKEY_CHANGE:
		spin_lock_bh(&ud->lock);
		rdgram_ud_qp_break(ud);
		spin_unlock_bh(&ud->lock);
		break;
	case IB_EVENT_PORT_ACTIVE:
	case IB_EVENT_LID_CHANGE:
	case IB_EVENT_GID_CHANGE:
	case IB_EVENT_CLIENT_REREGISTER:
		atomic_inc(&ud->epoch);
		break;
	default:
		break;
	}
}

static int rdgram_ud_fit_device(struct rdgram_ud *ud)
{
	const struct ib_device_attr *limits = &ud->device->attrs;
	u32 most = min(limits->max_qp_wr, limits->max_cqe / 2);
	struct ib_port_attr port;
	int err, mtu;

	err = ib_query_port(ud->device, ud->port, &port);
	if (err)
		return err;
	mtu = ib_mtu_enum_to_int(port.active_mtu) - (int)sizeof(struct rdgram_ud_header);
	if (mtu < RDGRAM_MTU_MIN)
		return -EMSGSIZE;
	if (limits->max_send_sge < ARRAY_SIZE(ud->sq.sges[0]))
		return -EOPNOTSUPP;

	ud->mtu = mtu;
	ud->sq.size = min_t(u32, RDGRAM_UD_SQ_SIZE, most);
	ud->rq.size = min_t(u32, RDGRAM_UD_RQ_SIZE, most);
	return 0;
}

static struct ib_cq *rdgram_ud_cq_create(struct rdgram_ud *ud)
{
	static atomic_t turn;
	u32 vectors = clamp_t(u32, ud->device->num_comp_vectors, 1, num_online_cpus());
	struct ib_cq_init_attr attr = {
		.cqe = ud->sq.size + ud->rq.size,
		.comp_vector = (u32)atomic_inc_return(&turn) % vectors,
	};

	return ib_create_cq(ud->device, rdgram_ud_poller_cq_event, NULL, ud, &attr);
}

static struct ib_qp *rdgram_ud_qp_alloc(struct rdgram_ud *ud, u32 inline_max)
{
	struct ib_qp_init_attr attr = {
		.qp_type = IB_QPT_UD,
		.port_num = ud->port,
		.send_cq = ud->cq,
		.recv_cq = ud->cq,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.cap.max_send_wr = ud->sq.size,
		.cap.max_recv_wr = ud->rq.size,
		.cap.max_send_sge = ARRAY_SIZE(ud->sq.sges[0]),
		.cap.max_recv_sge = 1,
		.cap.max_inline_data = inline_max,
	};
	struct ib_qp *qp = ib_create_qp(ud->pd, &attr);

	ud->sq.inline_max = min(attr.cap.max_inline_data, inline_max);
	return qp;
}

/* Once the queue pair is gone, the device has let go of buffers and handles. */
static void rdgram_ud_qp_free(struct rdgram_ud *ud)
{
	ib_destroy_qp(ud->qp);
	spin_lock_bh(&ud->lock);
	rdgram_ud_send_purge(ud);
	spin_unlock_bh(&ud->lock);
	flush_work(&ud->reaper);
}

int rdgram_ud_qp_create(struct rdgram_ud *ud)
{
	int err;

	__skb_queue_head_init(&ud->sq.backlog);
	__skb_queue_head_init(&ud->sq.sent);
	INIT_DELAYED_WORK(&ud->reset, rdgram_ud_qp_reset);
	rdgram_ud_poller_init(ud);

	err = rdgram_ud_fit_device(ud) ?: rdgram_ud_recv_init(ud);
	if (err)
		return err;
	ud->pd = ib_alloc_pd(ud->device, 0);
	if (IS_ERR(ud->pd)) {
		err = PTR_ERR(ud->pd);
		goto free_buffers;
	}
	ud->cq = rdgram_ud_cq_create(ud);
	if (IS_ERR(ud->cq)) {
		err = PTR_ERR(ud->cq);
		goto free_pd;
	}
	/* No attribute gives a device's limit on inline data. */
	ud->qp = rdgram_ud_qp_alloc(ud, RDGRAM_UD_INLINE);
	if (IS_ERR(ud->qp))
		ud->qp = rdgram_ud_qp_alloc(ud, 0);
	if (IS_ERR(ud->qp)) {
		err = PTR_ERR(ud->qp);
		goto free_cq;
	}
	err = rdgram_ud_qp_start(ud, GFP_KERNEL);
	if (err)
		goto free_qp;

	INIT_IB_EVENT_HANDLER(&ud->port_events, ud->device, rdgram_ud_port_event);
	ib_register_event_handler(&ud->port_events);
	rdgram_ud_poller_start(ud);
	return 0;

free_qp:
	rdgram_ud_qp_free(ud);
free_cq:
	ib_destroy_cq(ud->cq);
	rdgram_ud_poller_destroy(ud);
free_pd:
	ib_dealloc_pd(ud->pd);
free_buffers:
	rdgram_ud_recv_free(ud);
	return err;
}

void rdgram_ud_qp_destroy(struct rdgram_ud *ud)
{
	ib_unregister_event_handler(&ud->port_events);

	/* With both set, nothing is posted to the send queue and no reset is queued. */
	spin_lock_bh(&ud->lock);
	ud->closing = true;
	ud->broken = true;
	spin_unlock_bh(&ud->lock);
	cancel_delayed_work_sync(&ud->reset);
	rdgram_ud_poller_stop(ud);

	if (ud->used && rdgram_ud_is_rxe(ud))
		rdgram_ud_qp_stop(ud);
	rdgram_ud_qp_free(ud);
	if (RDGRAM_CQ_EVENTS_LINGER && ud->used)
		synchronize_rcu();
	ib_destroy_cq(ud->cq);
	rdgram_ud_poller_destroy(ud);
	ib_dealloc_pd(ud->pd);
	rdgram_ud_recv_free(ud);
}
