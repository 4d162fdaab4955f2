// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The module, and how endpoints come and go. */
#include <linux/memcontrol.h>
#include <linux/module.h>
#include <linux/sched/mm.h>

#include "ud.h"

/* How long to wait for a closed endpoint's last packets while none of them leaves. */
#define RDGRAM_UD_LINGER	HZ
#define RDGRAM_UD_WORKERS	16

struct workqueue_struct *rdgram_ud_wq, *rdgram_ud_slow_wq;

void *rdgram_ud_alloc(struct rdgram_ud *ud, size_t size, gfp_t gfp)
{
	struct mem_cgroup *old = set_active_memcg(ud->memcg);
	void *memory = kzalloc(size, gfp | __GFP_ACCOUNT | __GFP_NOWARN);

	set_active_memcg(old);
	return memory;
}

static void rdgram_ud_free(struct kref *refs)
{
	struct rdgram_ud *ud = container_of(refs, struct rdgram_ud, refs);

	mem_cgroup_put(ud->memcg);
	put_net(ud->net);
	kvfree(ud->rq.buffers);
	kvfree(ud);
}

void rdgram_ud_put(struct rdgram_ud *ud)
{
	kref_put(&ud->refs, rdgram_ud_free);
}

static bool rdgram_ud_idle(struct rdgram_ud *ud)
{
	bool idle;

	spin_lock_bh(&ud->lock);
	idle = !ud->nr_held && rdgram_ud_send_idle(ud);
	spin_unlock_bh(&ud->lock);
	return idle;
}

static bool rdgram_ud_queries_ended(struct rdgram_ud *ud)
{
	bool ended;

	spin_lock_bh(&ud->lock);
	ended = !ud->nr_queries;
	spin_unlock_bh(&ud->lock);
	return ended;
}

/* Gives back all that belongs to the device. No dest is left by now. */
static void rdgram_ud_teardown(struct work_struct *work)
{
	struct rdgram_ud *ud = container_of(work, struct rdgram_ud, teardown);
	u32 completed;

	spin_lock_bh(&ud->lock);
	ud->closing = true;
	spin_unlock_bh(&ud->lock);
	rdgram_ud_mend_stop(ud);
	do {
		completed = READ_ONCE(ud->sq.completed);
	} while (!wait_event_timeout(ud->progress, rdgram_ud_idle(ud), RDGRAM_UD_LINGER) &&
		 completed != READ_ONCE(ud->sq.completed));

	spin_lock_bh(&ud->lock);
	rdgram_ud_routes_purge(ud);
	spin_unlock_bh(&ud->lock);
	wait_event(ud->progress, rdgram_ud_queries_ended(ud));
	rdgram_ud_qp_destroy(ud);
	rdgram_ud_uncharge(ud);
	rdgram_ud_device_leave(ud);
	rdgram_ud_put(ud);
}

/* Frees the port now and the rest later. Close and failure both come here. */
static void rdgram_ud_stop(struct rdgram_ud *ud)
{
	lockdep_assert_held(&ud->mutex);

	if (!rcu_access_pointer(ud->link))
		return;
	RCU_INIT_POINTER(ud->link, NULL);
	rdgram_ud_unbind(ud);
	queue_work(rdgram_ud_slow_wq, &ud->teardown);
}

/* End the endpoint with an event, unless it is closed. */
void rdgram_ud_fail(struct rdgram_ud *ud)
{
	struct rdgram_link *link;

	mutex_lock(&ud->mutex);
	link = rcu_dereference_protected(ud->link, lockdep_is_held(&ud->mutex));
	if (link)
		rdgram_link_fail(link);
	rdgram_ud_stop(ud);
	mutex_unlock(&ud->mutex);
}

static struct rdgram_ud *rdgram_ud_create(struct rdgram_link *link)
{
	struct rdgram_ud *ud = kvzalloc(sizeof(*ud), GFP_KERNEL_ACCOUNT);

	if (!ud)
		return NULL;
	ud->addr = link->addr;
	ud->addr.id = 0;
	ud->tos = link->tos;
	rdgram_ud_ip(&ud->ip, &ud->addr);
	ud->net = get_net(link->net);
	ud->memcg = get_mem_cgroup_from_mm(current->mm);
	spin_lock_init(&ud->lock);
	mutex_init(&ud->mutex);
	init_rwsem(&ud->verbs);
	kref_init(&ud->refs);
	init_waitqueue_head(&ud->progress);
	INIT_LIST_HEAD(&ud->waiting_queries);
	INIT_WORK(&ud->teardown, rdgram_ud_teardown);
	rdgram_ud_routes_init(ud);
	rdgram_ud_mend_init(ud);
	return ud;
}

/* Holding the mutex makes a removal of the device wait until the endpoint is whole. */
static int rdgram_ud_publish(struct rdgram_ud *ud, struct rdgram_link *link)
{
	int err;

	link->addr.port = ud->addr.port;
	link->mtu = ud->mtu;
	link->window = rdgram_ud_recv_window(ud);
	link->priv = ud;

	mutex_lock(&ud->mutex);
	ud->qpn = ud->qp->qp_num;
	err = rdgram_ud_listen(ud) ?: rdgram_ud_device_join(ud);
	if (!err) {
		kref_get(&ud->refs);
		rcu_assign_pointer(ud->link, link);
		rdgram_ud_qp_resume(ud);
		rdgram_ud_mend_start(ud);
	}
	mutex_unlock(&ud->mutex);
	return err;
}

static int rdgram_ud_open(struct rdgram_link *link)
{
	struct rdgram_ud *ud;
	int err;

	if (rdgram_addr_is_wildcard(&link->addr))
		return -EDESTADDRREQ;
	/* The connection manager derives the service level from the DSCP. */
	if (link->priority)
		return -EOPNOTSUPP;
	ud = rdgram_ud_create(link);
	if (!ud)
		return -ENOMEM;

	err = rdgram_ud_bind(ud);
	if (err)
		goto put_ud;
	rdgram_ud_settle(ud, ud->listener);
	err = rdgram_ud_qp_init(ud) ?: rdgram_ud_charge(ud);
	if (err)
		goto unbind;
	err = rdgram_ud_qp_create(ud, GFP_KERNEL);
	if (err)
		goto uncharge;
	err = rdgram_ud_publish(ud, link);
	if (err)
		goto destroy_qp;
	return 0;

destroy_qp:
	rdgram_ud_qp_destroy(ud);
uncharge:
	rdgram_ud_uncharge(ud);
unbind:
	rdgram_ud_unbind(ud);
put_ud:
	rdgram_ud_put(ud);
	return err;
}

static void rdgram_ud_close(struct rdgram_link *link)
{
	struct rdgram_ud *ud = link->priv;

	mutex_lock(&ud->mutex);
	rdgram_ud_stop(ud);
	mutex_unlock(&ud->mutex);

	/* With nothing to wait for, a loop of open and close must not pile up queue pairs. */
	if (!ud->used)
		flush_work(&ud->teardown);
	rdgram_ud_put(ud);
}

static bool rdgram_ud_reaches(const struct rdgram_link *link, const struct rdgram_addr *to)
{
	return to->family == link->addr.family;
}

static const struct rdgram_link_ops rdgram_ud_ops = {
	.kind = RDGRAM_LINK_RDMA,
	.owner = THIS_MODULE,
	.open = rdgram_ud_open,
	.close = rdgram_ud_close,
	.reaches = rdgram_ud_reaches,
	.dest_create = rdgram_ud_dest_create,
	.dest_destroy = rdgram_ud_dest_destroy,
	.xmit = rdgram_ud_dest_xmit,
};

static int __init rdgram_ud_init(void)
{
	int err = -ENOMEM;

	rdgram_ud_wq = alloc_workqueue("rdgram_rdma", WQ_UNBOUND, RDGRAM_UD_WORKERS);
	if (!rdgram_ud_wq)
		return -ENOMEM;
	rdgram_ud_slow_wq = alloc_workqueue("rdgram_rdma_slow", WQ_UNBOUND, 0);
	if (!rdgram_ud_slow_wq)
		goto destroy_wq;
	err = ib_register_client(&rdgram_ud_client);
	if (err)
		goto destroy_slow_wq;
	err = rdgram_link_register(&rdgram_ud_ops);
	if (err)
		goto unregister_client;
	return 0;

unregister_client:
	ib_unregister_client(&rdgram_ud_client);
destroy_slow_wq:
	destroy_workqueue(rdgram_ud_slow_wq);
destroy_wq:
	destroy_workqueue(rdgram_ud_wq);
	return err;
}

static void __exit rdgram_ud_exit(void)
{
	rdgram_link_unregister(&rdgram_ud_ops);
	ib_unregister_client(&rdgram_ud_client);
	destroy_workqueue(rdgram_ud_slow_wq);
	destroy_workqueue(rdgram_ud_wq);
	/* A poller that was stopped may not have returned yet. */
	synchronize_rcu();
}

module_init(rdgram_ud_init);
module_exit(rdgram_ud_exit);

MODULE_DESCRIPTION("rdgram link over RoCE and InfiniBand");
MODULE_LICENSE("Dual MIT/GPL");
MODULE_VERSION(RDGRAM_VERSION);
MODULE_ALIAS_RDGRAM_LINK(RDGRAM_LINK_RDMA);
