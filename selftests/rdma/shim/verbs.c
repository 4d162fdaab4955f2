// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What other drivers do. The subject is the first device. */
#include <linux/xarray.h>
#include <rdma/ib_verbs.h>

#include "shim.h"

static bool no_kernel_verbs;
module_param(no_kernel_verbs, bool, 0444);

static bool iwarp;
module_param(iwarp, bool, 0444);

static bool no_port_events;
module_param(no_port_events, bool, 0444);

static unsigned int create_errno;
module_param(create_errno, uint, 0644);
MODULE_PARM_DESC(create_errno, "Why no queue pair can be made");

static bool reset_is_final;
module_param(reset_is_final, bool, 0644);
MODULE_PARM_DESC(reset_is_final, "Refuse INIT after RESET, as irdma does");

static bool ignore_inline;
module_param(ignore_inline, bool, 0644);
MODULE_PARM_DESC(ignore_inline, "Lose an inline send, as hns does by reading a wrong address");

static bool no_header_type;
module_param(no_header_type, bool, 0644);
MODULE_PARM_DESC(no_header_type, "Completions lack IB_WC_WITH_NETWORK_HDR_TYPE");

static unsigned int most_inline, most_buffers;
module_param(most_inline, uint, 0444);
MODULE_PARM_DESC(most_inline, "The most inline space that was asked for");
module_param(most_buffers, uint, 0444);
MODULE_PARM_DESC(most_buffers, "The most receives that one queue pair has had posted");

struct shim_qp {
	struct ib_qp *qp;
	bool was_reset;
	atomic_t buffers;
};

/* rdgram's queue pairs, by address. The lock keeps them from being destroyed. */
static DEFINE_XARRAY(qps);
static DEFINE_MUTEX(qps_lock);
static struct ib_device *subject;
static struct ib_device_ops real;

static struct shim_qp *shim_qp(const struct ib_qp *qp)
{
	return xa_load(&qps, (unsigned long)qp);
}

SHIM(ib_create_qp_kernel);
struct ib_qp *shim_ib_create_qp_kernel(struct ib_pd *pd, struct ib_qp_init_attr *attr,
				       const char *caller)
{
	int err = READ_ONCE(create_errno);
	struct shim_qp *ours;
	struct ib_qp *qp;

	most_inline = max(most_inline, attr->cap.max_inline_data);
	qp = err ? ERR_PTR(-err) : ib_create_qp_kernel(pd, attr, caller);
	if (IS_ERR(qp))
		return qp;
	ours = kzalloc(sizeof(*ours), GFP_KERNEL | __GFP_NOFAIL);
	ours->qp = qp;
	xa_store(&qps, (unsigned long)qp, ours, GFP_KERNEL | __GFP_NOFAIL);
	return qp;
}
EXPORT_SYMBOL_GPL(shim_ib_create_qp_kernel);

SHIM(ib_destroy_qp_user);
int shim_ib_destroy_qp_user(struct ib_qp *qp, struct ib_udata *udata)
{
	mutex_lock(&qps_lock);
	kfree(xa_erase(&qps, (unsigned long)qp));
	mutex_unlock(&qps_lock);
	return ib_destroy_qp_user(qp, udata);
}
EXPORT_SYMBOL_GPL(shim_ib_destroy_qp_user);

SHIM(ib_modify_qp);
int shim_ib_modify_qp(struct ib_qp *qp, struct ib_qp_attr *attr, int mask)
{
	struct shim_qp *ours = shim_qp(qp);

	if (attr->qp_state == IB_QPS_INIT && ours->was_reset && reset_is_final)
		return -EINVAL;
	ours->was_reset |= attr->qp_state == IB_QPS_RESET;
	return ib_modify_qp(qp, attr, mask);
}
EXPORT_SYMBOL_GPL(shim_ib_modify_qp);

SHIM(ib_register_event_handler);
void shim_ib_register_event_handler(struct ib_event_handler *handler)
{
	if (no_port_events)
		INIT_LIST_HEAD(&handler->list);
	else
		ib_register_event_handler(handler);
}
EXPORT_SYMBOL_GPL(shim_ib_register_event_handler);

static int with_qp(unsigned int number, int (*action)(struct ib_qp *qp))
{
	struct shim_qp *ours;
	unsigned long index;
	int err = -ENOENT;

	mutex_lock(&qps_lock);
	xa_for_each(&qps, index, ours)
		if (ours->qp->qp_num == number)
			err = action(ours->qp);
	mutex_unlock(&qps_lock);
	return err;
}

static int enter_error(struct ib_qp *qp)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };

	return ib_modify_qp(qp, &attr, IB_QP_STATE);
}

static int break_qp(unsigned int number)
{
	return with_qp(number, enter_error);
}

SHIM_ACTION(break_qp);

/* In the reset state it is deaf, and gives no completion that would say so. */
static int die_silently(struct ib_qp *qp)
{
	struct ib_event event = { .device = qp->device, .event = IB_EVENT_QP_FATAL };
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RESET };
	int err = ib_modify_qp(qp, &attr, IB_QP_STATE);

	event.element.qp = qp;
	if (!err && qp->event_handler)
		qp->event_handler(&event, qp->qp_context);
	return err;
}

static int kill_qp(unsigned int number)
{
	return with_qp(number, die_silently);
}

SHIM_ACTION(kill_qp);

static struct completion event_seen;
static enum ib_event_type event_awaited;

static void see_event(struct ib_event_handler *handler, struct ib_event *event)
{
	if (event->event == event_awaited)
		complete(&event_seen);
}

/* Handlers are called in order, so on return rdgram's have had it. */
static int port_event(unsigned int type)
{
	struct ib_event event = { .device = subject, .element.port_num = 1, .event = type };
	struct ib_event_handler last;

	if (!subject)
		return -ENODEV;
	init_completion(&event_seen);
	event_awaited = type;
	INIT_IB_EVENT_HANDLER(&last, subject, see_event);
	ib_register_event_handler(&last);
	ib_dispatch_event(&event);
	wait_for_completion(&event_seen);
	ib_unregister_event_handler(&last);
	return 0;
}

SHIM_ACTION(port_event);

static int post_send(struct ib_qp *qp, const struct ib_send_wr *first,
		     const struct ib_send_wr **bad)
{
	const struct ib_send_wr *wr;

	for (wr = first; wr && ignore_inline && shim_qp(qp); wr = wr->next)
		if (wr->send_flags & IB_SEND_INLINE)
			((struct ib_ud_wr *)ud_wr(wr))->remote_qkey++;
	return real.post_send(qp, first, bad);
}

static int post_recv(struct ib_qp *qp, const struct ib_recv_wr *first,
		     const struct ib_recv_wr **bad)
{
	struct shim_qp *ours = shim_qp(qp);
	const struct ib_recv_wr *wr;
	unsigned int buffers;

	for (wr = first; wr && ours; wr = wr->next) {
		buffers = atomic_inc_return(&ours->buffers);
		if (buffers > most_buffers)
			most_buffers = buffers;
	}
	return real.post_recv(qp, first, bad);
}

static int poll_cq(struct ib_cq *cq, int room, struct ib_wc *wcs)
{
	int i, count = real.poll_cq(cq, room, wcs);
	struct shim_qp *ours;

	for (i = 0; i < count; i++) {
		ours = shim_qp(wcs[i].qp);
		if (!ours || wcs[i].status != IB_WC_SUCCESS || wcs[i].opcode != IB_WC_RECV)
			continue;
		atomic_dec(&ours->buffers);
		if (no_header_type) {
			wcs[i].wc_flags &= ~IB_WC_WITH_NETWORK_HDR_TYPE;
			wcs[i].network_hdr_type = 0;
		}
	}
	return count;
}

static int subject_add(struct ib_device *device)
{
	if (subject)
		return -EOPNOTSUPP;
	subject = device;
	real = device->ops;
	device->ops.post_send = post_send;
	device->ops.post_recv = post_recv;
	device->ops.poll_cq = poll_cq;
	device->kverbs_provider = !no_kernel_verbs;
	if (iwarp) {
		device->node_type = RDMA_NODE_RNIC;
		device->port_data[1].immutable.core_cap_flags &= ~RDMA_CORE_CAP_IB_CM;
	}
	return 0;
}

static void subject_remove(struct ib_device *device, void *data)
{
	device->ops.post_send = real.post_send;
	device->ops.post_recv = real.post_recv;
	device->ops.poll_cq = real.poll_cq;
	device->kverbs_provider = true;
	device->node_type = RDMA_NODE_IB_CA;
	device->port_data[1].immutable.core_cap_flags |= RDMA_CORE_CAP_IB_CM;
	/* The connection manager's own queue pair may be in one of ours. */
	synchronize_rcu_tasks();
	subject = NULL;
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = subject_add,
	.remove = subject_remove,
};

static int __init shim_init(void)
{
	return ib_register_client(&client);
}

static void __exit shim_exit(void)
{
	ib_unregister_client(&client);
}

module_init(shim_init);
module_exit(shim_exit);

MODULE_DESCRIPTION("Other adapters' behaviour on soft RoCE, for rdgram's tests");
MODULE_LICENSE("Dual MIT/GPL");
