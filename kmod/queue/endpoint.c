// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Opening and closing endpoints. */
#include <linux/module.h>
#include <linux/nsproxy.h>
#include <net/net_namespace.h>

#include "../admin/admin.h"
#include "../compat/compat.h"
#include "queue.h"

#define RDGRAM_DSCP_MAX	63

struct rdgram_endpoint *rdgram_endpoint_find(struct rdgram_queue *queue, u32 number)
{
	struct rdgram_index_node *node = rdgram_index_find(&queue->endpoints, number, 0);

	lockdep_assert_held(&queue->lock);
	return node ? container_of(node, struct rdgram_endpoint, by_number) : NULL;
}

static int rdgram_key_derive(siphash_key_t *key, const struct rdgram_endpoint_opts *opts)
{
	__le64 digest[2];
	u8 *secret;

	if (opts->key_len > RDGRAM_KEY_MAX || (opts->key && !opts->key_len))
		return -EINVAL;
	if (!opts->key_len)
		return 0;
	secret = memdup_user(u64_to_user_ptr(opts->key), opts->key_len);
	if (IS_ERR(secret))
		return PTR_ERR(secret);
	rdgram_blake2s(digest, sizeof(digest), secret, opts->key_len);
	kfree_sensitive(secret);
	key->key[0] = le64_to_cpu(digest[0]);
	key->key[1] = le64_to_cpu(digest[1]);
	memzero_explicit(digest, sizeof(digest));
	return 0;
}

static int rdgram_endpoint_configure(struct rdgram_endpoint *endpoint,
				     const struct rdgram_endpoint_open *open)
{
	struct rdgram_endpoint_opts opts = {};
	int err = 0;

	endpoint->link.addr = open->addr;
	if (open->addr.id)
		return -EINVAL;
	if (open->opts)
		err = rdgram_arg_get_grown(&opts, sizeof(opts), offsetof(typeof(opts), dscp),
					   u64_to_user_ptr(open->opts));
	if (!err && opts.dscp > RDGRAM_DSCP_MAX)
		err = -EINVAL;
	endpoint->link.tos = opts.dscp << 2;
	endpoint->link.priority = opts.priority;
	return err ?: rdgram_addr_check(&endpoint->link.addr) ?:
	       rdgram_params_endpoint(&endpoint->ep.config, &opts) ?:
	       rdgram_key_derive(&endpoint->ep.config.key, &opts);
}

static struct rdgram_endpoint *rdgram_endpoint_create(struct rdgram_queue *queue)
{
	struct rdgram_endpoint *endpoint = ERR_PTR(-EDQUOT);

	if (atomic_inc_return(&queue->user->endpoints) <= READ_ONCE(rdgram_params.user_endpoints))
		endpoint = kzalloc(sizeof(*endpoint), GFP_KERNEL_ACCOUNT) ?: ERR_PTR(-ENOMEM);
	if (IS_ERR(endpoint)) {
		atomic_dec(&queue->user->endpoints);
		return endpoint;
	}
	kref_get(&queue->kref);
	endpoint->queue = queue;
	endpoint->link.net = get_net(current->nsproxy->net_ns);
	rdgram_index_node_init(&endpoint->by_number);
	__skb_queue_head_init(&endpoint->backlog);
	INIT_LIST_HEAD(&endpoint->sending_node);
	return endpoint;
}

static void rdgram_endpoint_free(struct rcu_head *rcu)
{
	struct rdgram_endpoint *endpoint = container_of(rcu, struct rdgram_endpoint, rcu);

	rdgram_queue_put(endpoint->queue);
	kfree_sensitive(endpoint);
}

/* A link's last calls up may still be running, under RCU. */
static void rdgram_endpoint_destroy(struct rdgram_endpoint *endpoint)
{
	if (endpoint->link.ops)
		module_put(endpoint->link.ops->owner);
	put_net(endpoint->link.net);
	atomic_dec(&endpoint->queue->user->endpoints);
	call_rcu(&endpoint->rcu, rdgram_endpoint_free);
}

/* Bind, and then let the protocol and the process know of the endpoint. */
static int rdgram_endpoint_attach(struct rdgram_endpoint *endpoint,
				  struct rdgram_endpoint_open *open)
{
	struct rdgram_queue *queue = endpoint->queue;
	struct rdgram_link *link = &endpoint->link;
	struct rdgram_ep *ep = &endpoint->ep;
	int err;

	lockdep_assert_held(&queue->mutex);
	if (queue->shut)
		return -ESHUTDOWN;
	if (queue->last_endpoint == U32_MAX)
		return -EOVERFLOW;
	err = rdgram_cgroup_join(queue->memcg);
	if (err)
		return err;
	err = link->ops->open(link);
	if (err) {
		rdgram_cgroup_leave(queue->memcg);
		return err;
	}

	ep->number = ++queue->last_endpoint;
	ep->addr = link->addr;
	ep->mtu = clamp_t(u32, link->mtu, RDGRAM_MTU_MIN, RDGRAM_MTU_MAX);
	rdgram_queue_lock(queue);
	rdgram_ep_add(&queue->core, ep);
	rdgram_index_add(&queue->endpoints, &endpoint->by_number, ep->number, 0);
	endpoint->open = true;
	if (endpoint->detached)
		rdgram_ep_fail(ep, -ENODEV);
	rdgram_queue_unlock(queue);
	rdgram_registry_add(endpoint);

	open->endpoint = ep->number;
	open->addr = ep->addr;
	return 0;
}

int rdgram_endpoint_open(struct rdgram_queue *queue, void __user *arg)
{
	struct rdgram_endpoint *endpoint;
	struct rdgram_endpoint_open open;
	int err = rdgram_arg_get(&open, sizeof(open), arg);

	if (err)
		return err;
	endpoint = rdgram_endpoint_create(queue);
	if (IS_ERR(endpoint))
		return PTR_ERR(endpoint);
	err = rdgram_endpoint_configure(endpoint, &open) ?: rdgram_registry_prepare(endpoint);
	if (err)
		goto destroy;
	endpoint->link.ops = rdgram_link_get(open.addr.link);
	if (!endpoint->link.ops) {
		err = -EPROTONOSUPPORT;
		goto destroy;
	}

	mutex_lock(&queue->mutex);
	err = rdgram_endpoint_attach(endpoint, &open);
	mutex_unlock(&queue->mutex);
	if (err)
		goto destroy;
	err = rdgram_arg_put(arg, &open, sizeof(open));
	if (err)
		rdgram_endpoint_close(queue, open.endpoint);
	return err;

destroy:
	rdgram_endpoint_destroy(endpoint);
	return err;
}

/* The first stage of closing: make it unfindable, and cancel all that it has. */
static void rdgram_endpoint_stop(struct rdgram_endpoint *endpoint, bool died,
				 struct list_head *stopped)
{
	struct rdgram_queue *queue = endpoint->queue;

	rdgram_index_del(&queue->endpoints, &endpoint->by_number);
	endpoint->open = false;
	rdgram_ep_close(&endpoint->ep, died);
	list_add_tail(&endpoint->ep.node, stopped);
	queue->closures++;
	queue->news |= EPOLLMSG;
}

/* The rest: wait for the copy under way, let the close notices out, and unbind. */
static void rdgram_endpoints_finish(struct rdgram_queue *queue, struct list_head *stopped)
	__releases(&queue->lock)
{
	struct rdgram_endpoint *endpoint, *next;

	rdgram_work_quiesce(queue);
	rdgram_queue_unlock(queue);
	list_for_each_entry_safe(endpoint, next, stopped, ep.node) {
		rdgram_transmit_detach(endpoint);
		endpoint->link.ops->close(&endpoint->link);
		rdgram_cgroup_leave(queue->memcg);
		rdgram_registry_remove(endpoint);
		rdgram_endpoint_destroy(endpoint);
		cond_resched();
	}
}

int rdgram_endpoint_close(struct rdgram_queue *queue, unsigned long number)
{
	struct rdgram_endpoint *endpoint;
	LIST_HEAD(stopped);

	mutex_lock(&queue->mutex);
	rdgram_queue_lock(queue);
	endpoint = number <= U32_MAX ? rdgram_endpoint_find(queue, number) : NULL;
	if (endpoint)
		rdgram_endpoint_stop(endpoint, false, &stopped);
	rdgram_endpoints_finish(queue, &stopped);
	mutex_unlock(&queue->mutex);
	return endpoint ? 0 : -EBADF;
}

/* Shut the queue. */
void rdgram_endpoints_close(struct rdgram_queue *queue, bool died)
{
	struct rdgram_ep *ep, *next;
	LIST_HEAD(stopped);

	lockdep_assert_held(&queue->mutex);
	rdgram_queue_lock(queue);
	WRITE_ONCE(queue->shut, true);
	queue->news |= EPOLLHUP;
	list_for_each_entry_safe(ep, next, &queue->core.endpoints, node)
		rdgram_endpoint_stop(rdgram_endpoint_of(ep), died, &stopped);
	rdgram_endpoints_finish(queue, &stopped);
}
