// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The queue pair: making it, polling its completions, resetting and destroying it. */
#include <rdma/ib_cache.h>

#include "../../compat/compat.h"
#include "ud.h"

/* Drivers round up to a power of two, so the sum stays just under one. */
#define RDGRAM_UD_SQ_SIZE	384
#define RDGRAM_UD_RQ_SIZE	1536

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
			rdgram_ud_break(ud);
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
	ud->pkey_index = attr.pkey_index;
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

/*
 * Whether a reset is known to give a queue pair that is as new. irdma leaves it in
 * the error state, and bnxt_re reports success but keeps its place in the rings.
 */
static bool rdgram_ud_can_reset(const struct rdgram_ud *ud)
{
	enum rdma_driver_id driver = ud->device->ops.driver_id;

	return driver == RDMA_DRIVER_RXE || driver == RDMA_DRIVER_MLX4 ||
	       driver == RDMA_DRIVER_MLX5;
}

/* For a queue pair that is broken. It keeps its number, so to peers this is only a loss. */
int rdgram_ud_qp_reset(struct rdgram_ud *ud)
{
	int err;

	if (!ud->qp || !rdgram_ud_can_reset(ud))
		return -EOPNOTSUPP;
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
	return err;
}

/* Sizes that suit the device. They stay, even if the endpoint moves to another. */
int rdgram_ud_qp_init(struct rdgram_ud *ud)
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
	__skb_queue_head_init(&ud->sq.backlog);
	__skb_queue_head_init(&ud->sq.sent);
	rdgram_ud_poller_init(ud);
	return rdgram_ud_recv_init(ud);
}

/* After these, a device need not give a completion that fails. */
static void rdgram_ud_qp_event(struct ib_event *event, void *context)
{
	if (event->event == IB_EVENT_QP_FATAL || event->event == IB_EVENT_CQ_ERR)
		rdgram_ud_mend_soon(context, RDGRAM_UD_REPLACE);
}

static struct ib_cq *rdgram_ud_cq_create(struct rdgram_ud *ud)
{
	static atomic_t turn;
	u32 vectors = clamp_t(u32, ud->device->num_comp_vectors, 1, num_online_cpus());
	struct ib_cq_init_attr attr = {
		.cqe = ud->sq.size + ud->rq.size,
		.comp_vector = (u32)atomic_inc_return(&turn) % vectors,
	};

	return ib_create_cq(ud->device, rdgram_ud_poller_cq_event, rdgram_ud_qp_event, ud, &attr);
}

static int rdgram_ud_qp_alloc(struct rdgram_ud *ud)
{
	struct ib_qp_init_attr attr = {
		.event_handler = rdgram_ud_qp_event,
		.qp_context = ud,
		.qp_type = IB_QPT_UD,
		.port_num = ud->port,
		.send_cq = ud->cq,
		.recv_cq = ud->cq,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.cap.max_send_wr = ud->sq.size,
		.cap.max_recv_wr = ud->rq.size,
		.cap.max_send_sge = ARRAY_SIZE(ud->sq.sges[0]),
		.cap.max_recv_sge = 1,
	};
	struct ib_qp *qp = ib_create_qp(ud->pd, &attr);

	/* No attribute says whether a RoCE device has datagrams, and qedr has none. */
	if (IS_ERR(qp))
		return PTR_ERR(qp) == -EOPNOTSUPP ? -ESOCKTNOSUPPORT : PTR_ERR(qp);
	ud->qp = qp;
	return 0;
}

/* Once the queue pair is gone, the device has let go of buffers and handles. */
static void rdgram_ud_qp_free(struct rdgram_ud *ud)
{
	ib_destroy_qp(ud->qp);
	ud->qp = NULL;
	spin_lock_bh(&ud->lock);
	rdgram_ud_send_purge(ud);
	rdgram_ud_routes_drop_handles(ud);
	spin_unlock_bh(&ud->lock);
	flush_work(&ud->reaper);
	rdgram_ud_recv_empty(ud);
}

/* Makes it with all that it needs. @gfp is for the buffers. */
int rdgram_ud_qp_create(struct rdgram_ud *ud, gfp_t gfp)
{
	int err;

	ud->pd = ib_alloc_pd(ud->device, 0);
	if (IS_ERR(ud->pd))
		return PTR_ERR(ud->pd);
	ud->cq = rdgram_ud_cq_create(ud);
	if (IS_ERR(ud->cq)) {
		err = PTR_ERR(ud->cq);
		goto free_pd;
	}
	err = rdgram_ud_qp_alloc(ud);
	if (err)
		goto free_cq;
	err = rdgram_ud_qp_start(ud, gfp);
	if (err)
		goto free_qp;
	return 0;

free_qp:
	rdgram_ud_qp_free(ud);
free_cq:
	ib_destroy_cq(ud->cq);
	rdgram_ud_poller_destroy(ud);
free_pd:
	ib_dealloc_pd(ud->pd);
	return err;
}

/* Put a queue pair that is new or has been reset to work. */
void rdgram_ud_qp_resume(struct rdgram_ud *ud)
{
	spin_lock_bh(&ud->lock);
	ud->qpn = ud->qp->qp_num;
	ud->broken = false;
	rdgram_ud_send_post(ud);
	spin_unlock_bh(&ud->lock);
	rdgram_ud_poller_start(ud);
}

/* There may be none. Nothing is posted or handed up afterwards, and no handle is left. */
void rdgram_ud_qp_destroy(struct rdgram_ud *ud)
{
	if (!ud->qp)
		return;
	spin_lock_bh(&ud->lock);
	ud->broken = true;
	spin_unlock_bh(&ud->lock);
	rdgram_ud_poller_stop(ud);

	if (ud->used && rdgram_ud_is_rxe(ud))
		rdgram_ud_qp_stop(ud);
	rdgram_ud_qp_free(ud);
	if (RDGRAM_CQ_EVENTS_LINGER && ud->used)
		synchronize_rcu();
	ib_destroy_cq(ud->cq);
	rdgram_ud_poller_destroy(ud);
	ib_dealloc_pd(ud->pd);
}
