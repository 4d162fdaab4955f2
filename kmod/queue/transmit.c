// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Packets on their way from the protocol to a link. They are queued under the
 * lock and handed over without it, by one CPU at a time so that they keep their
 * order; whoever finds another at it leaves its packets to that one.
 */
#include <linux/sched/mm.h>

#include "../admin/trace.h"
#include "queue.h"

/* At so many skbs an endpoint builds no more. Only close notices and replies go past that. */
#define RDGRAM_BACKLOG_PAUSE	256
#define RDGRAM_BACKLOG_MAX	4096
#define RDGRAM_DETACH_WAIT	(HZ / 20)
/* Close notices leave in a burst of this many, and then at this rate: about 2 Mbit/s. */
#define RDGRAM_NOTICE_BURST	512
#define RDGRAM_NOTICE_GAP_NS	(400 * NSEC_PER_USEC)
/* Later than this, a peer has found out for itself. */
#define RDGRAM_NOTICE_LATEST_NS	(8ULL * NSEC_PER_SEC)

struct rdgram_skb_cb {
	struct rdgram_dest *dest;
	u32 delay;			/* microseconds */
	bool ecn;
};

static struct rdgram_skb_cb *rdgram_skb_cb(struct sk_buff *skb)
{
	return (struct rdgram_skb_cb *)skb->cb;
}

/* Bottom halves are off, so we can use the per-CPU caches that drivers use. */
static struct sk_buff *rdgram_skb_build(u32 size)
{
	void *data = napi_alloc_frag(size);
	struct sk_buff *skb = data ? napi_build_skb(data, size) : NULL;

	if (data && !skb)
		skb_free_frag(data);
	return skb;
}

static struct sk_buff *rdgram_skb_alloc(u32 size)
{
	u32 head = SKB_DATA_ALIGN(RDGRAM_LINK_HEADROOM + size);
	u32 all = head + SKB_DATA_ALIGN(sizeof(struct skb_shared_info));
	struct sk_buff *skb = all <= PAGE_SIZE ? rdgram_skb_build(all) :
						 alloc_skb(head, GFP_ATOMIC | __GFP_NOWARN);

	if (skb)
		skb_reserve(skb, RDGRAM_LINK_HEADROOM);
	return skb;
}

struct rdgram_netbuf *rdgram_host_netbuf_alloc(struct rdgram_core *core, u32 size, u8 **data)
{
	struct sk_buff *skb = rdgram_skb_alloc(size);

	if (skb)
		*data = skb->data;
	return (struct rdgram_netbuf *)skb;
}

struct rdgram_netbuf *rdgram_host_netbuf_share(struct rdgram_core *core, struct rdgram_chunk *chunk,
					       u32 start, u32 size)
{
	struct page *page = rdgram_chunk_page(chunk);
	struct sk_buff *skb = rdgram_skb_alloc(0);

	if (skb) {
		get_page(page);
		skb_add_rx_frag(skb, 0, page, start, size, size);
	}
	return (struct rdgram_netbuf *)skb;
}

static void rdgram_transmit_schedule(struct rdgram_binding *binding)
{
	if (list_empty(&binding->sending_node) && binding->ep.pause != RDGRAM_PAUSE_LINK &&
	    !skb_queue_empty(&binding->backlog))
		list_add_tail(&binding->sending_node, &binding->queue->sending);
}

/* How long @skb has to wait, if it is a close notice and its link can keep it that long. */
static noinline u32 rdgram_transmit_pace_notice(struct rdgram_binding *binding, struct sk_buff *skb)
{
	u64 now = binding->queue->core.now;
	u64 delay = rdgram_left(binding->notice_clock,
				now + RDGRAM_NOTICE_BURST * RDGRAM_NOTICE_GAP_NS);

	if (!rdgram_skb_is_unnumbered(skb) || !binding->link.ops->xmit_later ||
	    delay > RDGRAM_NOTICE_LATEST_NS)
		return 0;
	binding->notice_clock = max(binding->notice_clock, now) + RDGRAM_NOTICE_GAP_NS;
	return div_u64(delay, NSEC_PER_USEC);
}

void rdgram_host_transmit(struct rdgram_endpoint *ep, struct rdgram_dest *dest,
			  struct rdgram_netbuf *buf, u32 size, u32 stride, bool ecn)
{
	struct rdgram_binding *binding = rdgram_binding_of(ep);
	struct sk_buff *skb = (struct sk_buff *)buf;

	trace_rdgram_transmit(ep, &dest->to, size, stride);
	if (!skb_is_nonlinear(skb))
		__skb_put(skb, size);
	if (size > stride)
		skb_shinfo(skb)->gso_size = stride;
	if (unlikely(skb_queue_len(&binding->backlog) >= RDGRAM_BACKLOG_MAX)) {
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_LINK, rdgram_skb_packets(skb));
		kfree_skb(skb);
		return;
	}
	if (unlikely(skb_queue_len(&binding->backlog) >= RDGRAM_BACKLOG_PAUSE) && !ep->pause)
		rdgram_endpoint_set_pause(ep, RDGRAM_PAUSE_BACKLOG);
	refcount_inc(&dest->refs);
	rdgram_skb_cb(skb)->dest = dest;
	rdgram_skb_cb(skb)->ecn = ecn;
	rdgram_skb_cb(skb)->delay = unlikely(rdgram_endpoint_tearing_down(ep)) ?
				    rdgram_transmit_pace_notice(binding, skb) : 0;
	__skb_queue_tail(&binding->backlog, skb);
	rdgram_transmit_schedule(binding);
}

/* Leaves in @batch what the link had no room for. */
static void rdgram_transmit_batch(struct rdgram_link *link, struct sk_buff_head *batch)
{
	struct sk_buff *skb;

	while ((skb = __skb_dequeue(batch))) {
		struct rdgram_skb_cb cb = *rdgram_skb_cb(skb);

		memset(skb->cb, 0, sizeof(cb));
		if (unlikely(cb.delay)) {
			link->ops->xmit_later(cb.dest, skb, cb.delay);
		} else if (link->ops->xmit(cb.dest, skb, cb.ecn, !skb_queue_empty(batch))) {
			*rdgram_skb_cb(skb) = cb;
			__skb_queue_head(batch, skb);
			return;
		}
		rdgram_dest_put(cb.dest);
	}
}

/* Pause or resume the endpoint, now that its link has room again or has taken some. */
static void rdgram_transmit_resume(struct rdgram_binding *binding)
{
	bool full = skb_queue_len(&binding->backlog) >= RDGRAM_BACKLOG_PAUSE;

	rdgram_endpoint_set_pause(&binding->ep, full ? RDGRAM_PAUSE_BACKLOG : RDGRAM_PAUSE_NONE);
}

/* Returns what is left of @steps. */
static int rdgram_transmit_binding(struct rdgram_queue *queue, struct rdgram_binding *binding,
				   int steps)
	__must_hold(&queue->lock)
{
	struct sk_buff_head batch, *backlog = &binding->backlog;
	struct sk_buff *skb;

	__skb_queue_head_init(&batch);
	while (steps > 0 && (skb = __skb_dequeue(backlog))) {
		steps -= RDGRAM_NETBUF_STEPS + rdgram_skb_packets(skb);
		__skb_queue_tail(&batch, skb);
	}
	list_del_init(&binding->sending_node);
	binding->link_woke = false;
	queue->transmitting = binding;

	spin_unlock(&queue->lock);
	rdgram_transmit_batch(&binding->link, &batch);
	spin_lock(&queue->lock);

	queue->transmitting = NULL;
	if (unlikely(!skb_queue_empty(&batch))) {
		skb_queue_splice(&batch, backlog);
		list_del_init(&binding->sending_node);
		/* The link may have made room again while we were getting the lock. */
		if (!binding->link_woke)
			rdgram_endpoint_set_pause(&binding->ep, RDGRAM_PAUSE_LINK);
	} else if (unlikely(binding->ep.pause)) {
		rdgram_transmit_resume(binding);
		queue->behind = true;
	}
	rdgram_transmit_schedule(binding);
	/* rdgram_transmit_detach() joins the list under the lock. */
	if (unlikely(waitqueue_active(&queue->idle)))
		wake_up_all(&queue->idle);
	return steps;
}

/*
 * Drops the lock meanwhile, when the caller's reference keeps the queue, and
 * queue->transmitting the endpoint. Returns whether the steps ran out.
 */
bool rdgram_stage_transmit(struct rdgram_queue *queue, int steps)
	__must_hold(&queue->lock)
{
	struct rdgram_binding *binding;

	while (!list_empty(&queue->sending) && !queue->transmitting) {
		if (steps <= 0)
			return true;
		binding = list_first_entry(&queue->sending, struct rdgram_binding, sending_node);
		steps = rdgram_transmit_binding(queue, binding, steps);
	}
	return false;
}

static void rdgram_transmit_drop(struct rdgram_binding *binding, struct sk_buff *skb)
{
	rdgram_drop(&binding->ep, NULL, RDGRAM_C_DROP_LINK, rdgram_skb_packets(skb));
	rdgram_dest_put(rdgram_skb_cb(skb)->dest);
	kfree_skb(skb);
}

/* Close notices must not wait behind the data of sends that are cancelled anyway. */
static void rdgram_transmit_shed(struct rdgram_binding *binding)
{
	struct sk_buff *skb, *next;

	skb_queue_walk_safe(&binding->backlog, skb, next) {
		if (rdgram_skb_is_unnumbered(skb))
			continue;
		__skb_unlink(skb, &binding->backlog);
		rdgram_transmit_drop(binding, skb);
	}
	rdgram_transmit_resume(binding);
	rdgram_transmit_schedule(binding);
}

/*
 * Give the link a moment to take what is left, such as close notices, and then
 * never call its xmit again. The protocol must be done with the endpoint.
 */
void rdgram_transmit_detach(struct rdgram_binding *binding)
{
	struct rdgram_queue *queue = binding->queue;
	long patience = RDGRAM_DETACH_WAIT;
	struct sk_buff *skb;
	DEFINE_WAIT(wait);

	rdgram_queue_lock(queue);
	while (queue->transmitting == binding ||
	       (patience && !binding->detached && !skb_queue_empty(&binding->backlog))) {
		if (binding->ep.pause == RDGRAM_PAUSE_LINK) {
			rdgram_transmit_shed(binding);
			if (skb_queue_empty(&binding->backlog))
				continue;
		}
		if (!list_empty(&binding->sending_node) && !queue->transmitting) {
			rdgram_queue_relax(queue);
			if (binding->ep.pause != RDGRAM_PAUSE_LINK)
				continue;
		}
		prepare_to_wait(&queue->idle, &wait, TASK_UNINTERRUPTIBLE);
		rdgram_queue_unlock(queue);
		patience = schedule_timeout(patience ?: 1);
		finish_wait(&queue->idle, &wait);
		rdgram_queue_lock(queue);
	}
	binding->detached = true;
	list_del_init(&binding->sending_node);
	while ((skb = __skb_dequeue(&binding->backlog)))
		rdgram_transmit_drop(binding, skb);
	/* A teardown would wait for ever for the backlog to shrink. */
	if (binding->ep.pause == RDGRAM_PAUSE_BACKLOG)
		rdgram_transmit_resume(binding);
	rdgram_queue_unlock(queue);
}

void rdgram_link_wake(struct rdgram_link *link)
{
	struct rdgram_binding *binding = rdgram_link_binding(link);

	rdgram_queue_lock(binding->queue);
	binding->link_woke = true;
	if (binding->ep.pause == RDGRAM_PAUSE_LINK)
		rdgram_transmit_resume(binding);
	rdgram_transmit_schedule(binding);
	rdgram_queue_progress(binding->queue, rdgram_softirq_steps(binding->queue));
	rdgram_queue_unlock(binding->queue);
}
EXPORT_SYMBOL_GPL(rdgram_link_wake);

u32 rdgram_host_queued(struct rdgram_endpoint *ep)
{
	const struct rdgram_link *link = &rdgram_binding_of(ep)->link;

	return link->ops->queued ? link->ops->queued(link) : 0;
}

struct rdgram_dest *rdgram_host_dest_create(struct rdgram_endpoint *ep,
					    const struct rdgram_addr *to,
					    const struct rdgram_netbuf *cause)
{
	struct rdgram_binding *binding = rdgram_binding_of(ep);
	struct mem_cgroup *old = set_active_memcg(binding->queue->memcg);
	struct rdgram_dest *dest;

	dest = binding->link.ops->dest_create(&binding->link, to, (const struct sk_buff *)cause);
	set_active_memcg(old);
	return dest;
}

void rdgram_host_dest_put(struct rdgram_dest *dest)
{
	rdgram_dest_put(dest);
}

u32 rdgram_host_dest_mtu(const struct rdgram_dest *dest)
{
	return READ_ONCE(dest->mtu);
}
