// SPDX-License-Identifier: GPL-2.0 OR MIT
/* An endpoint's local addresses, as they come and go, and the dests that start from them. */
#include <linux/module.h>
#include <linux/sched/mm.h>

#include "queue.h"

static void rdgram_attachment_free(struct rdgram_attachment *attachment)
{
	struct rdgram_queue *queue = attachment->binding->queue;

	spin_lock_bh(&queue->lock);
	list_del(&attachment->node);
	spin_unlock_bh(&queue->lock);
	/* A link's last calls up may still be running, under RCU. */
	kfree_rcu(attachment, rcu);
}

/* Bind @addr, which the protocol does not know yet. Needs queue->mutex. */
struct rdgram_attachment *rdgram_attachment_open(struct rdgram_binding *binding,
						 const struct rdgram_addr *addr,
						 const struct rdgram_link_ops *ops)
{
	struct rdgram_attachment *attachment = kzalloc(sizeof(*attachment), GFP_KERNEL_ACCOUNT);
	int err;

	if (!attachment)
		return ERR_PTR(-ENOMEM);
	attachment->link.ops = ops;
	attachment->link.net = binding->net;
	attachment->link.addr = *addr;
	attachment->link.priority = binding->priority;
	attachment->link.tos = binding->tos;
	attachment->binding = binding;
	__skb_queue_head_init(&attachment->backlog);
	INIT_LIST_HEAD(&attachment->sending_node);
	spin_lock_bh(&binding->queue->lock);
	list_add_tail(&attachment->node, &binding->attachments);
	spin_unlock_bh(&binding->queue->lock);

	err = binding->shared ? rdgram_share_open(&attachment->link) : ops->open(&attachment->link);
	if (err) {
		rdgram_attachment_free(attachment);
		return ERR_PTR(err);
	}
	__module_get(ops->owner);
	return attachment;
}

/* The protocol is done with it. Needs queue->mutex. */
void rdgram_attachment_close(struct rdgram_attachment *attachment)
{
	struct rdgram_link *link = &attachment->link;

	rdgram_transmit_detach(attachment);
	if (attachment->binding->shared)
		rdgram_share_close(link);
	else
		link->ops->close(link);
	module_put(link->ops->owner);
	rdgram_attachment_free(attachment);
}

/* Have every peer take note of the endpoint's addresses. */
static void rdgram_binding_readdress(struct rdgram_binding *binding)
	__must_hold(&binding->queue->lock)
{
	u64 from = 0;

	while (!rdgram_locals_spread(&binding->ep, &from))
		rdgram_queue_relax(binding->queue);
	rdgram_queue_settle(binding->queue);
	rdgram_queue_progress(binding->queue, RDGRAM_STEPS);
}

void rdgram_link_fail(struct rdgram_link *link)
{
	struct rdgram_attachment *attachment = rdgram_attachment_of(link);
	struct rdgram_binding *binding = attachment->binding;

	rdgram_queue_lock(binding->queue);
	attachment->detached = true;
	if (attachment->open && rdgram_local_drop(&binding->ep, attachment->id))
		rdgram_endpoint_fail(&binding->ep, -ENODEV);
	attachment->open = false;
	/* Also if it is being dropped or closed, since that may not be over. */
	if (binding->open)
		rdgram_binding_readdress(binding);
	rdgram_queue_settle(binding->queue);
	rdgram_queue_unlock(binding->queue);
	rdgram_transmit_detach(attachment);
}
EXPORT_SYMBOL_GPL(rdgram_link_fail);

static int rdgram_address_get(struct rdgram_endpoint_address *arg, const void __user *from)
{
	int err = rdgram_arg_get(arg, sizeof(*arg), from);

	arg->addr.id = 0;
	return err ?: rdgram_addr_check(&arg->addr);
}

/* It stays open while the caller has queue->mutex. */
static struct rdgram_binding *rdgram_binding_get(struct rdgram_queue *queue, u32 number)
{
	struct rdgram_binding *binding;

	spin_lock_bh(&queue->lock);
	binding = rdgram_binding_find(queue, number);
	spin_unlock_bh(&queue->lock);
	return binding;
}

/* Those whose device has failed are kept for a drop to find, but not for ever. */
static void rdgram_binding_close_failed(struct rdgram_binding *binding)
{
	struct rdgram_attachment *attachment, *next;

	list_for_each_entry_safe(attachment, next, &binding->attachments, node)
		if (!READ_ONCE(attachment->open))
			rdgram_attachment_close(attachment);
}

static int rdgram_binding_add(struct rdgram_binding *binding, struct rdgram_addr *addr,
			      const struct rdgram_link_ops *ops)
{
	struct rdgram_attachment *attachment;
	struct rdgram_link *link;
	int id = -ENODEV;

	if (binding->shared)
		return -EOPNOTSUPP;
	rdgram_binding_close_failed(binding);
	attachment = rdgram_attachment_open(binding, addr, ops);
	if (IS_ERR(attachment))
		return PTR_ERR(attachment);
	link = &attachment->link;
	*addr = link->addr;
	addr->id = binding->ep.addr.id;

	rdgram_queue_lock(binding->queue);
	if (!attachment->detached)
		id = rdgram_local_add(&binding->ep, &link->addr,
				      clamp_t(u32, link->mtu, RDGRAM_MTU_MIN, RDGRAM_MTU_MAX),
				      link->window);
	if (id > 0) {
		attachment->id = id;
		attachment->open = true;
		rdgram_binding_readdress(binding);
	}
	rdgram_queue_unlock(binding->queue);
	if (id < 0)
		rdgram_attachment_close(attachment);
	return min(id, 0);
}

int rdgram_address_add(struct rdgram_queue *queue, void __user *uarg)
{
	struct rdgram_endpoint_address arg;
	const struct rdgram_link_ops *ops;
	struct rdgram_binding *binding;
	/* Find out that the struct cannot be written before the address is bound. */
	int err = rdgram_address_get(&arg, uarg) ?: rdgram_arg_put(uarg, &arg, sizeof(arg));

	if (err)
		return err;
	if (rdgram_addr_is_wildcard(&arg.addr))
		return -EDESTADDRREQ;
	ops = rdgram_link_get(arg.addr.link);
	if (!ops)
		return -EPROTONOSUPPORT;
	mutex_lock(&queue->mutex);
	binding = rdgram_binding_get(queue, arg.endpoint);
	err = binding ? rdgram_binding_add(binding, &arg.addr, ops) : -EBADF;
	mutex_unlock(&queue->mutex);
	module_put(ops->owner);
	return err ?: rdgram_arg_put(uarg, &arg, sizeof(arg));
}

static int rdgram_binding_drop(struct rdgram_binding *binding, const struct rdgram_addr *addr)
{
	struct rdgram_attachment *attachment;
	int err;

	rdgram_for_each_attachment(attachment, binding) {
		if (!rdgram_addr_same_place(&attachment->link.addr, addr))
			continue;
		rdgram_queue_lock(binding->queue);
		err = rdgram_local_drop(&binding->ep, attachment->id);
		if (!err) {
			attachment->open = false;
			rdgram_binding_readdress(binding);
		}
		rdgram_queue_unlock(binding->queue);
		if (!err)
			rdgram_attachment_close(attachment);
		return err;
	}
	return -EADDRNOTAVAIL;
}

int rdgram_address_drop(struct rdgram_queue *queue, void __user *uarg)
{
	struct rdgram_endpoint_address arg;
	struct rdgram_binding *binding;
	int err = rdgram_address_get(&arg, uarg);

	if (err)
		return err;
	mutex_lock(&queue->mutex);
	binding = rdgram_binding_get(queue, arg.endpoint);
	err = binding ? rdgram_binding_drop(binding, &arg.addr) : -EBADF;
	mutex_unlock(&queue->mutex);
	return err;
}

/* A closing endpoint still has its links, for its last packets. */
static struct rdgram_link *rdgram_local_link(struct rdgram_endpoint *ep, u16 local)
{
	struct rdgram_attachment *attachment;

	if (!rdgram_local_find(ep, local))
		return NULL;
	rdgram_for_each_attachment(attachment, rdgram_binding_of(ep))
		if (attachment->id == local)
			return attachment->detached ? NULL : &attachment->link;
	return NULL;
}

bool rdgram_host_reaches(struct rdgram_endpoint *ep, u16 local, const struct rdgram_addr *to)
{
	struct rdgram_link *link = rdgram_local_link(ep, local);
	struct rdgram_addr checked = *to;

	return link && to->link == link->ops->kind && to->port && !rdgram_addr_is_wildcard(to) &&
	       !rdgram_addr_check(&checked) && rdgram_addr_same_place(&checked, to) &&
	       link->ops->reaches(link, to);
}

struct rdgram_dest *rdgram_host_dest_create(struct rdgram_endpoint *ep, u16 local,
					    const struct rdgram_addr *to,
					    const struct rdgram_netbuf *cause)
{
	struct rdgram_link *link = rdgram_local_link(ep, local);
	struct rdgram_dest *dest;
	struct mem_cgroup *old;

	if (!link)
		return NULL;
	old = set_active_memcg(rdgram_queue_of(ep->core)->memcg);
	dest = link->ops->dest_create(link, to, (const struct sk_buff *)cause);
	set_active_memcg(old);
	return dest;
}

struct rdgram_dest *rdgram_host_dest_flow(struct rdgram_endpoint *ep,
					  const struct rdgram_dest *dest, u16 entropy)
{
	struct rdgram_link *link = rdgram_local_link(ep, rdgram_host_dest_local(dest));
	struct rdgram_dest *flow;
	struct mem_cgroup *old;

	if (!link || !link->ops->dest_flow)
		return NULL;
	old = set_active_memcg(rdgram_queue_of(ep->core)->memcg);
	flow = link->ops->dest_flow(dest, entropy);
	set_active_memcg(old);
	return flow;
}

u16 rdgram_host_dest_local(const struct rdgram_dest *dest)
{
	return rdgram_attachment_of(dest->link)->id;
}

const struct rdgram_addr *rdgram_host_dest_remote(const struct rdgram_dest *dest)
{
	return &dest->to;
}
