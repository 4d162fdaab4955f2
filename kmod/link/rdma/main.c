// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The module, and how endpoints and devices come and go. */
#include <linux/memcontrol.h>
#include <linux/module.h>
#include <linux/sched/mm.h>
#include <rdma/ib_addr.h>

#include "ud.h"

/* How long to wait for a closed endpoint's last packets while none of them leaves. */
#define RDGRAM_UD_LINGER	HZ
#define RDGRAM_UD_WORKERS	16

struct rdgram_ud_device {
	struct list_head uds;
};

struct workqueue_struct *rdgram_ud_wq;
/* Apart, because a teardown waits for work on the other. */
static struct workqueue_struct *rdgram_ud_teardown_wq;
/* Guards each device's client data and list. */
static DEFINE_MUTEX(rdgram_ud_devices_lock);
static struct ib_client rdgram_ud_client;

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
	kvfree(ud);
}

static void rdgram_ud_put(struct rdgram_ud *ud)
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
	do {
		completed = READ_ONCE(ud->sq.completed);
	} while (!wait_event_timeout(ud->progress, rdgram_ud_idle(ud), RDGRAM_UD_LINGER) &&
		 completed != READ_ONCE(ud->sq.completed));

	spin_lock_bh(&ud->lock);
	rdgram_ud_routes_purge(ud);
	spin_unlock_bh(&ud->lock);
	wait_event(ud->progress, rdgram_ud_queries_ended(ud));
	rdgram_ud_qp_destroy(ud);

	mutex_lock(&rdgram_ud_devices_lock);
	list_del(&ud->on_device);
	mutex_unlock(&rdgram_ud_devices_lock);
	rdgram_ud_put(ud);
}

/* Frees the port now and the rest later. Close and removal both come here. */
static void rdgram_ud_stop(struct rdgram_ud *ud)
{
	lockdep_assert_held(&ud->mutex);

	if (!ud->listener)
		return;
	RCU_INIT_POINTER(ud->link, NULL);
	rdma_destroy_id(ud->listener);
	ud->listener = NULL;
	queue_work(rdgram_ud_teardown_wq, &ud->teardown);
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
	kref_init(&ud->refs);
	init_waitqueue_head(&ud->progress);
	INIT_LIST_HEAD(&ud->waiting_queries);
	INIT_WORK(&ud->teardown, rdgram_ud_teardown);
	rdgram_ud_routes_init(ud);
	return ud;
}

/* The connection manager keeps the device for as long as the listener is bound to it. */
static int rdgram_ud_bind(struct rdgram_ud *ud)
{
	struct rdma_cm_id *id = ud->listener;
	struct rdma_addr *bound = &id->route.addr;
	struct sockaddr_storage ss;
	struct rdgram_addr name;
	int err;

	rdgram_addr_to_sockaddr(&ud->addr, &ss);
	err = rdma_set_afonly(id, true) ?: rdma_bind_addr(id, (struct sockaddr *)&ss);
	if (err)
		return err;
	/* A loopback address binds to no device, and iWARP has no datagrams. */
	if (!id->device || !rdma_cap_ib_cm(id->device, id->port_num))
		return -ENODEV;

	rdgram_addr_from_sockaddr(&name, RDGRAM_LINK_RDMA, (struct sockaddr *)&bound->src_addr);
	ud->addr.port = name.port;
	ud->ifindex = bound->dev_addr.bound_dev_if;
	ud->device = id->device;
	ud->port = id->port_num;
	ud->roce = rdma_protocol_roce(ud->device, ud->port);
	ud->pkey = ud->roce ? IB_DEFAULT_PKEY_FULL : ib_addr_get_pkey(&bound->dev_addr);
	return 0;
}

static int rdgram_ud_publish(struct rdgram_ud *ud, struct rdgram_link *link)
{
	struct rdgram_ud_device *dev;
	int err;

	link->addr.port = ud->addr.port;
	link->mtu = ud->mtu;
	link->priv = ud;
	rcu_assign_pointer(ud->link, link);

	mutex_lock(&rdgram_ud_devices_lock);
	dev = ib_get_client_data(ud->device, &rdgram_ud_client);
	err = dev ? rdma_listen(ud->listener, 0) : -ENODEV;
	if (!err) {
		kref_get(&ud->refs);
		list_add_tail(&ud->on_device, &dev->uds);
	}
	mutex_unlock(&rdgram_ud_devices_lock);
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

	ud->listener = rdma_create_id(ud->net, rdgram_ud_query_answer, ud, RDMA_PS_UDP, IB_QPT_UD);
	if (IS_ERR(ud->listener)) {
		err = PTR_ERR(ud->listener);
		goto put_ud;
	}
	err = rdgram_ud_bind(ud) ?: rdgram_ud_qp_create(ud);
	if (err)
		goto destroy_listener;
	err = rdgram_ud_publish(ud, link);
	if (err)
		goto destroy_qp;
	return 0;

destroy_qp:
	rdgram_ud_qp_destroy(ud);
destroy_listener:
	rdma_destroy_id(ud->listener);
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

static int rdgram_ud_device_add(struct ib_device *device)
{
	struct rdgram_ud_device *dev = kmalloc(sizeof(*dev), GFP_KERNEL);

	if (!dev)
		return -ENOMEM;
	INIT_LIST_HEAD(&dev->uds);
	mutex_lock(&rdgram_ud_devices_lock);
	ib_set_client_data(device, &rdgram_ud_client, dev);
	mutex_unlock(&rdgram_ud_devices_lock);
	return 0;
}

/* Moves the first of @from to the end of @to, and returns it with a reference. */
static struct rdgram_ud *rdgram_ud_take(struct list_head *from, struct list_head *to)
{
	struct rdgram_ud *ud;

	mutex_lock(&rdgram_ud_devices_lock);
	ud = list_first_entry_or_null(from, struct rdgram_ud, on_device);
	if (ud) {
		kref_get(&ud->refs);
		list_move_tail(&ud->on_device, to);
	}
	mutex_unlock(&rdgram_ud_devices_lock);
	return ud;
}

static void rdgram_ud_device_remove(struct ib_device *device, void *data)
{
	struct rdgram_ud_device *dev = data;
	struct rdgram_link *link;
	struct rdgram_ud *ud;
	LIST_HEAD(stopped);

	mutex_lock(&rdgram_ud_devices_lock);
	ib_set_client_data(device, &rdgram_ud_client, NULL);
	mutex_unlock(&rdgram_ud_devices_lock);

	while ((ud = rdgram_ud_take(&dev->uds, &stopped))) {
		mutex_lock(&ud->mutex);
		link = rcu_dereference_protected(ud->link, lockdep_is_held(&ud->mutex));
		if (link)
			rdgram_link_fail(link);
		rdgram_ud_stop(ud);
		mutex_unlock(&ud->mutex);
		rdgram_ud_put(ud);
	}
	/* The teardowns run side by side, and each takes itself off the list. */
	while ((ud = rdgram_ud_take(&stopped, &stopped))) {
		flush_work(&ud->teardown);
		rdgram_ud_put(ud);
	}
	kfree(dev);
}

static struct ib_client rdgram_ud_client = {
	.name = KBUILD_MODNAME,
	.add = rdgram_ud_device_add,
	.remove = rdgram_ud_device_remove,
};

static int __init rdgram_ud_init(void)
{
	int err = -ENOMEM;

	rdgram_ud_wq = alloc_workqueue("rdgram_rdma", WQ_UNBOUND, RDGRAM_UD_WORKERS);
	if (!rdgram_ud_wq)
		return -ENOMEM;
	rdgram_ud_teardown_wq = alloc_workqueue("rdgram_rdma_teardown", WQ_UNBOUND, 0);
	if (!rdgram_ud_teardown_wq)
		goto destroy_wq;
	err = ib_register_client(&rdgram_ud_client);
	if (err)
		goto destroy_teardown_wq;
	err = rdgram_link_register(&rdgram_ud_ops);
	if (err)
		goto unregister_client;
	return 0;

unregister_client:
	ib_unregister_client(&rdgram_ud_client);
destroy_teardown_wq:
	destroy_workqueue(rdgram_ud_teardown_wq);
destroy_wq:
	destroy_workqueue(rdgram_ud_wq);
	return err;
}

static void __exit rdgram_ud_exit(void)
{
	rdgram_link_unregister(&rdgram_ud_ops);
	ib_unregister_client(&rdgram_ud_client);
	destroy_workqueue(rdgram_ud_teardown_wq);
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
