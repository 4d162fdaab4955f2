// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Packets on their way from the protocol to a link. They are queued under the
 * lock and handed over without it, by one CPU at a time so that they keep their
 * order; whoever finds another at it leaves its packets to that one.
 */
#include <linux/sched/mm.h>

#include "../admin/trace.h"
#include "queue.h"

/* A local device delivers only once bottom halves are on again, and has a backlog limit. */
#define RDGRAM_TRANSMIT_BATCH	64
#define RDGRAM_PAUSED_BACKLOG	4096
#define RDGRAM_DETACH_WAIT	(HZ / 20)

struct rdgram_skb_cb {
	struct rdgram_path *path;
	bool ecn;
};

static struct rdgram_skb_cb *rdgram_skb_cb(struct sk_buff *skb)
{
	return (struct rdgram_skb_cb *)skb->cb;
}

static struct sk_buff *rdgram_skb_alloc(u32 size)
{
	struct sk_buff *skb = alloc_skb(RDGRAM_LINK_HEADROOM + size, GFP_ATOMIC | __GFP_NOWARN);

	if (skb)
		skb_reserve(skb, RDGRAM_LINK_HEADROOM);
	return skb;
}

struct rdgram_buf *rdgram_host_buf_alloc(struct rdgram_core *core, u32 size, u8 **data)
{
	struct sk_buff *skb = rdgram_skb_alloc(size);

	if (skb)
		*data = skb->data;
	return (struct rdgram_buf *)skb;
}

struct rdgram_buf *rdgram_host_buf_share(struct rdgram_core *core, struct rdgram_chunk *chunk,
					 u32 start, u32 size)
{
	struct page *page = rdgram_chunk_page(chunk);
	struct sk_buff *skb = rdgram_skb_alloc(0);

	if (skb) {
		get_page(page);
		skb_add_rx_frag(skb, 0, page, start, size, size);
	}
	return (struct rdgram_buf *)skb;
}

static void rdgram_transmit_schedule(struct rdgram_endpoint *endpoint)
{
	if (list_empty(&endpoint->sending_node) && !endpoint->ep.paused &&
	    !skb_queue_empty(&endpoint->backlog))
		list_add_tail(&endpoint->sending_node, &endpoint->queue->sending);
}

void rdgram_host_transmit(struct rdgram_ep *ep, struct rdgram_path *path, struct rdgram_buf *buf,
			  u32 size, u32 stride, bool ecn)
{
	struct rdgram_endpoint *endpoint = rdgram_endpoint_of(ep);
	struct sk_buff *skb = (struct sk_buff *)buf;

	trace_rdgram_transmit(ep, &path->to, size, stride);
	if (!skb_is_nonlinear(skb))
		__skb_put(skb, size);
	if (size > stride)
		skb_shinfo(skb)->gso_size = stride;
	if (unlikely(ep->paused && skb_queue_len(&endpoint->backlog) >= RDGRAM_PAUSED_BACKLOG)) {
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_LINK, rdgram_skb_packets(skb));
		kfree_skb(skb);
		return;
	}
	refcount_inc(&path->refs);
	rdgram_skb_cb(skb)->path = path;
	rdgram_skb_cb(skb)->ecn = ecn;
	__skb_queue_tail(&endpoint->backlog, skb);
	rdgram_transmit_schedule(endpoint);
}

/* Leaves in @batch what the link had no room for. */
static void rdgram_transmit_batch(struct rdgram_link *link, struct sk_buff_head *batch)
{
	struct sk_buff *skb;

	while ((skb = __skb_dequeue(batch))) {
		struct rdgram_skb_cb cb = *rdgram_skb_cb(skb);

		memset(skb->cb, 0, sizeof(cb));
		if (link->ops->xmit(cb.path, skb, cb.ecn, !skb_queue_empty(batch))) {
			*rdgram_skb_cb(skb) = cb;
			__skb_queue_head(batch, skb);
			return;
		}
		rdgram_path_put(cb.path);
	}
}

static void rdgram_transmit_endpoint(struct rdgram_queue *queue, struct rdgram_endpoint *endpoint)
	__must_hold(&queue->lock)
{
	struct sk_buff_head batch, *backlog = &endpoint->backlog;

	__skb_queue_head_init(&batch);
	while (skb_queue_len(&batch) < RDGRAM_TRANSMIT_BATCH && !skb_queue_empty(backlog))
		__skb_queue_tail(&batch, __skb_dequeue(backlog));
	list_del_init(&endpoint->sending_node);
	endpoint->link_woke = false;
	queue->transmitting = endpoint;

	spin_unlock(&queue->lock);
	rdgram_transmit_batch(&endpoint->link, &batch);
	spin_lock(&queue->lock);

	queue->transmitting = NULL;
	if (unlikely(!skb_queue_empty(&batch))) {
		skb_queue_splice(&batch, backlog);
		list_del_init(&endpoint->sending_node);
		/* The link may have made room again while we were getting the lock. */
		endpoint->ep.paused = !endpoint->link_woke;
	}
	rdgram_transmit_schedule(endpoint);
	/* rdgram_transmit_detach() joins the list under the lock. */
	if (unlikely(waitqueue_active(&queue->idle)))
		wake_up_all(&queue->idle);
}

/* The caller's reference keeps the queue, and queue->transmitting the endpoint. */
void rdgram_transmit_unlock(struct rdgram_queue *queue)
	__releases(&queue->lock)
{
	while (!list_empty(&queue->sending) && !queue->transmitting) {
		rdgram_transmit_endpoint(queue, list_first_entry(&queue->sending,
								 struct rdgram_endpoint,
								 sending_node));
		if (list_empty(&queue->sending))
			break;
		spin_unlock_bh(&queue->lock);
		spin_lock_bh(&queue->lock);
	}
	spin_unlock_bh(&queue->lock);
}

static void rdgram_transmit_drop(struct rdgram_endpoint *endpoint, struct sk_buff *skb)
{
	rdgram_drop(&endpoint->ep, NULL, RDGRAM_C_DROP_LINK, rdgram_skb_packets(skb));
	rdgram_path_put(rdgram_skb_cb(skb)->path);
	kfree_skb(skb);
}

/* Close notices must not wait behind the data of sends that are cancelled anyway. */
static void rdgram_transmit_shed(struct rdgram_endpoint *endpoint)
{
	struct sk_buff *skb, *next;

	skb_queue_walk_safe(&endpoint->backlog, skb, next) {
		if (rdgram_skb_is_notice(skb))
			continue;
		__skb_unlink(skb, &endpoint->backlog);
		rdgram_transmit_drop(endpoint, skb);
	}
	endpoint->ep.paused = false;
	rdgram_transmit_schedule(endpoint);
}

/*
 * Give the link a moment to take what is left, such as close notices, and then
 * never call its xmit again. The protocol must be done with the endpoint.
 */
void rdgram_transmit_detach(struct rdgram_endpoint *endpoint)
{
	struct rdgram_queue *queue = endpoint->queue;
	long patience = RDGRAM_DETACH_WAIT;
	struct sk_buff *skb;
	DEFINE_WAIT(wait);

	spin_lock_bh(&queue->lock);
	while (queue->transmitting == endpoint ||
	       (patience && !endpoint->detached && !skb_queue_empty(&endpoint->backlog))) {
		if (endpoint->ep.paused) {
			rdgram_transmit_shed(endpoint);
			if (skb_queue_empty(&endpoint->backlog))
				continue;
		}
		prepare_to_wait(&queue->idle, &wait, TASK_UNINTERRUPTIBLE);
		rdgram_transmit_unlock(queue);
		patience = schedule_timeout(patience ?: 1);
		finish_wait(&queue->idle, &wait);
		spin_lock_bh(&queue->lock);
	}
	endpoint->detached = true;
	list_del_init(&endpoint->sending_node);
	while ((skb = __skb_dequeue(&endpoint->backlog)))
		rdgram_transmit_drop(endpoint, skb);
	spin_unlock_bh(&queue->lock);
}

void rdgram_link_wake(struct rdgram_link *link)
{
	struct rdgram_endpoint *endpoint = rdgram_link_endpoint(link);

	rdgram_queue_lock(endpoint->queue);
	endpoint->link_woke = true;
	if (endpoint->ep.paused)
		rdgram_ep_resume(&endpoint->ep);
	rdgram_transmit_schedule(endpoint);
	rdgram_queue_unlock(endpoint->queue);
}
EXPORT_SYMBOL_GPL(rdgram_link_wake);

struct rdgram_path *rdgram_host_path_create(struct rdgram_ep *ep, const struct rdgram_addr *to,
					    const struct rdgram_buf *cause)
{
	struct rdgram_endpoint *endpoint = rdgram_endpoint_of(ep);
	struct mem_cgroup *old = set_active_memcg(endpoint->queue->memcg);
	struct rdgram_path *path;

	path = endpoint->link.ops->path_create(&endpoint->link, to, (const struct sk_buff *)cause);
	set_active_memcg(old);
	return path;
}

void rdgram_host_path_put(struct rdgram_path *path)
{
	rdgram_path_put(path);
}

u32 rdgram_host_path_mtu(const struct rdgram_path *path)
{
	return READ_ONCE(path->mtu);
}
