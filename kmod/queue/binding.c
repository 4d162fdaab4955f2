// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Opening and closing endpoints. */
#include <linux/module.h>
#include <linux/nsproxy.h>
#include <net/net_namespace.h>

#include "../admin/admin.h"
#include "../compat/compat.h"
#include "queue.h"

#define RDGRAM_DSCP_MAX	63

struct rdgram_binding *rdgram_binding_find(struct rdgram_queue *queue, u32 number)
{
	struct rdgram_index_node *node = rdgram_index_find(&queue->bindings, number, 0);

	lockdep_assert_held(&queue->lock);
	return node ? container_of(node, struct rdgram_binding, by_number) : NULL;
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

static int rdgram_binding_configure(struct rdgram_binding *binding,
				    struct rdgram_endpoint_open *open)
{
	struct rdgram_endpoint_opts opts = {};
	int err = 0;

	if (open->addr.id)
		return -EINVAL;
	if (open->opts)
		err = rdgram_arg_get_grown(&opts, sizeof(opts), offsetof(typeof(opts), dscp),
					   u64_to_user_ptr(open->opts));
	if (!err && (opts.dscp > RDGRAM_DSCP_MAX || opts.reserved))
		err = -EINVAL;
	binding->tos = opts.dscp << 2;
	binding->priority = opts.priority;
	binding->shared = opts.flags & RDGRAM_ENDPOINT_SHARED;
	return err ?: rdgram_addr_check(&open->addr) ?:
	       rdgram_params_endpoint(&binding->ep.config, &opts) ?:
	       rdgram_key_derive(&binding->ep.config.key, &opts);
}

static struct rdgram_binding *rdgram_binding_create(struct rdgram_queue *queue)
{
	struct rdgram_binding *binding = ERR_PTR(-EDQUOT);

	if (atomic_inc_return(&queue->user->endpoints) <= READ_ONCE(rdgram_params.user_endpoints))
		binding = kzalloc(sizeof(*binding), GFP_KERNEL_ACCOUNT) ?: ERR_PTR(-ENOMEM);
	if (IS_ERR(binding)) {
		atomic_dec(&queue->user->endpoints);
		return binding;
	}
	kref_get(&queue->kref);
	binding->queue = queue;
	binding->net = get_net(current->nsproxy->net_ns);
	rdgram_index_node_init(&binding->by_number);
	INIT_LIST_HEAD(&binding->attachments);
	return binding;
}

static void rdgram_binding_free(struct rcu_head *rcu)
{
	struct rdgram_binding *binding = container_of(rcu, struct rdgram_binding, rcu);

	rdgram_queue_put(binding->queue);
	kfree_sensitive(binding);
}

/* A link's last calls up may still be running, under RCU. */
static void rdgram_binding_destroy(struct rdgram_binding *binding)
{
	put_net(binding->net);
	atomic_dec(&binding->queue->user->endpoints);
	call_rcu(&binding->rcu, rdgram_binding_free);
}

/* Bind, and then let the protocol and the process know of the endpoint. */
static int rdgram_binding_attach(struct rdgram_binding *binding,
				 struct rdgram_endpoint_open *open,
				 const struct rdgram_link_ops *ops)
{
	struct rdgram_queue *queue = binding->queue;
	struct rdgram_endpoint *ep = &binding->ep;
	struct rdgram_attachment *first;
	int err;

	lockdep_assert_held(&queue->mutex);
	if (queue->shut)
		return -ESHUTDOWN;
	if (queue->last_endpoint == U32_MAX)
		return -EOVERFLOW;
	err = rdgram_cgroup_join(queue->memcg);
	if (err)
		return err;
	first = rdgram_attachment_open(binding, &open->addr, ops);
	if (IS_ERR(first)) {
		rdgram_cgroup_leave(queue->memcg);
		return PTR_ERR(first);
	}

	ep->number = ++queue->last_endpoint;
	ep->addr = first->link.addr;
	ep->mtu = clamp_t(u32, first->link.mtu, RDGRAM_MTU_MIN, RDGRAM_MTU_MAX);
	ep->link_window = first->link.window;
	rdgram_queue_lock(queue);
	rdgram_endpoint_add(&queue->core, ep);
	rdgram_index_add(&queue->bindings, &binding->by_number, ep->number, 0);
	binding->open = true;
	first->open = true;
	if (first->detached)
		rdgram_endpoint_fail(ep, -ENODEV);
	rdgram_queue_settle(queue);
	rdgram_queue_unlock(queue);
	rdgram_registry_add(binding);

	open->endpoint = ep->number;
	open->addr = ep->addr;
	return 0;
}

int rdgram_binding_open(struct rdgram_queue *queue, void __user *arg)
{
	const struct rdgram_link_ops *ops;
	struct rdgram_binding *binding;
	struct rdgram_endpoint_open open;
	int err = rdgram_arg_get(&open, sizeof(open), arg);

	if (err)
		return err;
	binding = rdgram_binding_create(queue);
	if (IS_ERR(binding))
		return PTR_ERR(binding);
	err = rdgram_binding_configure(binding, &open) ?: rdgram_registry_prepare(binding);
	if (err)
		goto destroy;
	ops = rdgram_link_get(open.addr.link);
	if (!ops) {
		err = -EPROTONOSUPPORT;
		goto destroy;
	}

	mutex_lock(&queue->mutex);
	err = rdgram_binding_attach(binding, &open, ops);
	mutex_unlock(&queue->mutex);
	module_put(ops->owner);
	if (err)
		goto destroy;
	err = rdgram_arg_put(arg, &open, sizeof(open));
	if (err)
		rdgram_binding_close(queue, open.endpoint);
	return err;

destroy:
	rdgram_binding_destroy(binding);
	return err;
}

/* The first half of closing: make it unfindable, and begin its teardown. */
static void rdgram_binding_stop(struct rdgram_binding *binding, bool died,
				struct list_head *stopped)
{
	struct rdgram_queue *queue = binding->queue;
	struct rdgram_attachment *attachment;

	rdgram_index_del(&queue->bindings, &binding->by_number);
	binding->open = false;
	rdgram_for_each_attachment(attachment, binding)
		attachment->open = false;
	rdgram_endpoint_close(&binding->ep, died);
	list_add_tail(&binding->closing_node, stopped);
	queue->closures++;
	queue->wakeups |= EPOLLMSG;
}

/* The rest: finish that, wait for the copy under way, let the close notices out, and unbind. */
static void rdgram_bindings_finish(struct rdgram_queue *queue, struct list_head *stopped)
	__releases(&queue->lock)
{
	struct rdgram_binding *binding, *next;

	rdgram_queue_settle(queue);
	rdgram_work_quiesce(queue);
	rdgram_queue_progress(queue, RDGRAM_STEPS);
	rdgram_queue_unlock(queue);
	list_for_each_entry_safe(binding, next, stopped, closing_node) {
		while (!list_empty(&binding->attachments))
			rdgram_attachment_close(list_first_entry(&binding->attachments,
								 struct rdgram_attachment, node));
		rdgram_cgroup_leave(queue->memcg);
		rdgram_registry_remove(binding);
		rdgram_binding_destroy(binding);
		cond_resched();
	}
}

int rdgram_binding_close(struct rdgram_queue *queue, unsigned long number)
{
	struct rdgram_binding *binding;
	LIST_HEAD(stopped);

	mutex_lock(&queue->mutex);
	rdgram_queue_lock(queue);
	binding = number <= U32_MAX ? rdgram_binding_find(queue, number) : NULL;
	if (binding)
		rdgram_binding_stop(binding, false, &stopped);
	rdgram_bindings_finish(queue, &stopped);
	mutex_unlock(&queue->mutex);
	return binding ? 0 : -EBADF;
}

/* Shut the queue. */
void rdgram_bindings_close(struct rdgram_queue *queue, bool died)
{
	struct rdgram_endpoint *ep;
	LIST_HEAD(stopped);

	lockdep_assert_held(&queue->mutex);
	rdgram_queue_lock(queue);
	WRITE_ONCE(queue->shut, true);
	queue->wakeups |= EPOLLHUP;
	list_for_each_entry(ep, &queue->core.endpoints, node)
		rdgram_binding_stop(rdgram_binding_of(ep), died, &stopped);
	rdgram_bindings_finish(queue, &stopped);
}
