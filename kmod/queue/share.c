// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Shared ports. Each has one listener, which is an attachment to the link that only
 * receives, and lasts as long as any member does. Members send through their own.
 */
#include <linux/cred.h>

#include "queue.h"

struct rdgram_shared_port {
	struct rdgram_port port;
	spinlock_t lock;		/* guards @port */
	struct rdgram_link listener;
	struct list_head node;		/* these two under rdgram_share_mutex */
	u32 users;
	kuid_t uid;
	struct rcu_head rcu;
};

static DEFINE_MUTEX(rdgram_share_mutex);
static LIST_HEAD(rdgram_shared_ports);

static struct rdgram_shared_port *rdgram_share_of(struct rdgram_port *port)
{
	return container_of(port, struct rdgram_shared_port, port);
}

void rdgram_host_port_lock(struct rdgram_port *port)
{
	spin_lock_bh(&rdgram_share_of(port)->lock);
	__release(&rdgram_share_of(port)->lock);
}

void rdgram_host_port_unlock(struct rdgram_port *port)
{
	__acquire(&rdgram_share_of(port)->lock);
	spin_unlock_bh(&rdgram_share_of(port)->lock);
}

/* The listener's last calls up may still be running, under RCU. */
static void rdgram_share_put(struct rdgram_shared_port *share)
{
	if (--share->users)
		return;
	list_del(&share->node);
	share->listener.ops->close(&share->listener);
	kfree_rcu(share, rcu);
}

static int rdgram_share_join(struct rdgram_shared_port *share, struct rdgram_link *link)
{
	int err = link->ops->join(link, &share->listener);

	if (err)
		return err;
	if (!uid_eq(share->uid, current_fsuid()))
		err = -EREMOTE;
	else if (share->users == RDGRAM_PORT_MEMBERS)
		err = -EMLINK;
	if (err) {
		link->ops->close(link);
		return err;
	}
	share->users++;
	rdgram_attachment_of(link)->binding->ep.port = &share->port;
	return 0;
}

static int rdgram_share_create(struct rdgram_link *link)
{
	struct rdgram_shared_port *share = kzalloc(sizeof(*share), GFP_KERNEL_ACCOUNT);
	int err;

	if (!share)
		return -ENOMEM;
	spin_lock_init(&share->lock);
	share->uid = current_fsuid();
	share->listener = *link;
	share->listener.listens = true;
	err = share->listener.ops->open(&share->listener);
	if (err) {
		kfree_rcu(share, rcu);
		return err;
	}
	list_add(&share->node, &rdgram_shared_ports);
	share->users = 1;
	err = rdgram_share_join(share, link);
	rdgram_share_put(share);
	return err;
}

/* Every member tries to bind first, so that none gets a port that it could not have had alone. */
int rdgram_share_open(struct rdgram_link *link)
{
	struct rdgram_shared_port *share;
	int err;

	if (!link->ops->join)
		return -EOPNOTSUPP;
	mutex_lock(&rdgram_share_mutex);
	err = rdgram_share_create(link);
	list_for_each_entry(share, &rdgram_shared_ports, node) {
		if (err != -EADDRINUSE)
			break;
		if (share->listener.net == link->net &&
		    !memcmp(&share->listener.addr, &link->addr, sizeof(link->addr)))
			err = rdgram_share_join(share, link);
	}
	mutex_unlock(&rdgram_share_mutex);
	return err;
}

void rdgram_share_close(struct rdgram_link *link)
{
	link->ops->close(link);
	mutex_lock(&rdgram_share_mutex);
	rdgram_share_put(rdgram_share_of(rdgram_attachment_of(link)->binding->ep.port));
	mutex_unlock(&rdgram_share_mutex);
}

static struct rdgram_port *rdgram_listener_port(struct rdgram_link *listener)
{
	return &container_of(listener, struct rdgram_shared_port, listener)->port;
}

struct rdgram_binding *rdgram_share_member(struct rdgram_link *listener,
					   const struct rdgram_wire_header *quote)
{
	struct rdgram_endpoint *ep = rdgram_port_sender(rdgram_listener_port(listener), quote);

	return ep ? rdgram_binding_of(ep) : NULL;
}

void rdgram_link_steer(struct rdgram_link *listener, struct sk_buff *skb,
		       const struct rdgram_addr *from, bool ce)
{
	u32 start = 0;

	do {
		struct rdgram_input in = rdgram_input_of(skb, from, ce);
		struct rdgram_binding *binding;
		struct rdgram_endpoint *ep;

		in.start = start;
		ep = rdgram_port_steer(rdgram_listener_port(listener), &in);
		if (!ep)
			return;
		start = in.size;
		binding = rdgram_binding_of(ep);
		rdgram_queue_lock(binding->queue);
		if (binding->open)
			rdgram_endpoint_input(ep, &in);
		rdgram_queue_progress(binding->queue, rdgram_softirq_steps(binding->queue));
		rdgram_queue_unlock(binding->queue);
	} while (start < skb->len);
}
