// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Packets on their way from the protocol to a link. They are queued under the
 * lock and handed over without it, by one CPU at a time so that they keep their
 * order; whoever finds another at it leaves its packets to that one.
 */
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

static void rdgram_transmit_schedule(struct rdgram_attachment *attachment)
{
	if (list_empty(&attachment->sending_node) && !attachment->busy &&
	    !skb_queue_empty(&attachment->backlog))
		list_add_tail(&attachment->sending_node, &attachment->binding->queue->sending);
}

/* How long @skb has to wait, if it is a close notice and its link can keep it that long. */
static noinline u32 rdgram_transmit_pace_notice(struct rdgram_attachment *attachment,
						struct sk_buff *skb)
{
	struct rdgram_binding *binding = attachment->binding;
	u64 now = binding->queue->core.now;
	u64 delay = rdgram_left(binding->notice_clock,
				now + RDGRAM_NOTICE_BURST * RDGRAM_NOTICE_GAP_NS);

	if (!rdgram_skb_is_unnumbered(skb) || !attachment->link.ops->xmit_later ||
	    delay > RDGRAM_NOTICE_LATEST_NS)
		return 0;
	binding->notice_clock = max(binding->notice_clock, now) + RDGRAM_NOTICE_GAP_NS;
	return div_u64(delay, NSEC_PER_USEC);
}

void rdgram_host_transmit(struct rdgram_endpoint *ep, struct rdgram_dest *dest,
			  struct rdgram_netbuf *buf, u32 size, u32 stride, bool ecn)
{
	struct rdgram_attachment *attachment = rdgram_attachment_of(dest->link);
	struct sk_buff *skb = (struct sk_buff *)buf;

	trace_rdgram_transmit(ep, &dest->to, size, stride);
	if (!skb_is_nonlinear(skb))
		__skb_put(skb, size);
	if (size > stride)
		skb_shinfo(skb)->gso_size = stride;
	if (unlikely(skb_queue_len(&attachment->backlog) >= RDGRAM_BACKLOG_MAX)) {
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_LINK, rdgram_skb_packets(skb));
		kfree_skb(skb);
		return;
	}
	if (unlikely(skb_queue_len(&attachment->backlog) >= RDGRAM_BACKLOG_PAUSE) && !ep->pause &&
	    !attachment->busy)
		rdgram_endpoint_set_pause(ep, RDGRAM_PAUSE_BACKLOG);
	refcount_inc(&dest->refs);
	rdgram_skb_cb(skb)->dest = dest;
	rdgram_skb_cb(skb)->ecn = ecn;
	rdgram_skb_cb(skb)->delay = unlikely(rdgram_endpoint_tearing_down(ep)) ?
				    rdgram_transmit_pace_notice(attachment, skb) : 0;
	__skb_queue_tail(&attachment->backlog, skb);
	rdgram_transmit_schedule(attachment);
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

/*
 * Pause or resume the endpoint, now that a link has taken some packets or none. One that is
 * busy holds up no others: the paths' windows and RDGRAM_BACKLOG_MAX bound what waits for it.
 */
static void rdgram_transmit_set_pause(struct rdgram_binding *binding)
{
	bool full = false, busy = false, ready = false;
	struct rdgram_attachment *attachment;

	rdgram_for_each_attachment(attachment, binding) {
		busy |= attachment->busy;
		if (attachment->busy || attachment->detached)
			continue;
		ready = true;
		full |= skb_queue_len(&attachment->backlog) >= RDGRAM_BACKLOG_PAUSE;
	}
	if (full)
		rdgram_endpoint_set_pause(&binding->ep, RDGRAM_PAUSE_BACKLOG);
	else if (busy && !ready)
		rdgram_endpoint_set_pause(&binding->ep, RDGRAM_PAUSE_LINK);
	else if (binding->ep.pause)
		rdgram_endpoint_set_pause(&binding->ep, RDGRAM_PAUSE_NONE);
}

static void rdgram_transmit_resume(struct rdgram_attachment *attachment)
{
	attachment->busy = false;
	rdgram_transmit_set_pause(attachment->binding);
	rdgram_transmit_schedule(attachment);
}

/* Returns what is left of @steps. */
static int rdgram_transmit_some(struct rdgram_queue *queue, struct rdgram_attachment *attachment,
				int steps)
	__must_hold(&queue->lock)
{
	struct sk_buff_head batch, *backlog = &attachment->backlog;
	struct sk_buff *skb;

	__skb_queue_head_init(&batch);
	while (steps > 0 && (skb = __skb_dequeue(backlog))) {
		steps -= RDGRAM_NETBUF_STEPS + rdgram_skb_packets(skb);
		__skb_queue_tail(&batch, skb);
	}
	list_del_init(&attachment->sending_node);
	attachment->link_woke = false;
	queue->transmitting = attachment;

	spin_unlock(&queue->lock);
	rdgram_transmit_batch(&attachment->link, &batch);
	spin_lock(&queue->lock);

	queue->transmitting = NULL;
	if (unlikely(!skb_queue_empty(&batch))) {
		skb_queue_splice(&batch, backlog);
		list_del_init(&attachment->sending_node);
		/* The link may have made room again while we were getting the lock. */
		attachment->busy = !attachment->link_woke;
	}
	if (unlikely(attachment->busy || attachment->binding->ep.pause)) {
		rdgram_transmit_set_pause(attachment->binding);
		queue->behind |= attachment->binding->ep.pause != RDGRAM_PAUSE_LINK;
	}
	rdgram_transmit_schedule(attachment);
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
	struct rdgram_attachment *attachment;

	while (!list_empty(&queue->sending) && !queue->transmitting) {
		if (steps <= 0)
			return true;
		attachment = list_first_entry(&queue->sending, struct rdgram_attachment,
					      sending_node);
		steps = rdgram_transmit_some(queue, attachment, steps);
	}
	return false;
}

static void rdgram_transmit_drop(struct rdgram_attachment *attachment, struct sk_buff *skb)
{
	rdgram_drop(&attachment->binding->ep, NULL, RDGRAM_C_DROP_LINK, rdgram_skb_packets(skb));
	rdgram_dest_put(rdgram_skb_cb(skb)->dest);
	kfree_skb(skb);
}

/* Close notices must not wait behind the data of sends that are cancelled anyway. */
static void rdgram_transmit_shed(struct rdgram_attachment *attachment)
{
	struct sk_buff *skb, *next;

	skb_queue_walk_safe(&attachment->backlog, skb, next) {
		if (rdgram_skb_is_unnumbered(skb))
			continue;
		__skb_unlink(skb, &attachment->backlog);
		rdgram_transmit_drop(attachment, skb);
	}
	rdgram_transmit_resume(attachment);
}

/*
 * Give the link a moment to take what is left, such as close notices, and then
 * never call its xmit again. The protocol must be done with the address.
 */
void rdgram_transmit_detach(struct rdgram_attachment *attachment)
{
	struct rdgram_queue *queue = attachment->binding->queue;
	long patience = RDGRAM_DETACH_WAIT;
	struct sk_buff *skb;
	DEFINE_WAIT(wait);

	rdgram_queue_lock(queue);
	while (queue->transmitting == attachment ||
	       (patience && !attachment->detached && !skb_queue_empty(&attachment->backlog))) {
		if (attachment->busy) {
			rdgram_transmit_shed(attachment);
			if (skb_queue_empty(&attachment->backlog))
				continue;
		}
		if (!list_empty(&attachment->sending_node) && !queue->transmitting) {
			rdgram_queue_relax(queue);
			if (!attachment->busy)
				continue;
		}
		prepare_to_wait(&queue->idle, &wait, TASK_UNINTERRUPTIBLE);
		rdgram_queue_unlock(queue);
		patience = schedule_timeout(patience ?: 1);
		finish_wait(&queue->idle, &wait);
		rdgram_queue_lock(queue);
	}
	attachment->detached = true;
	list_del_init(&attachment->sending_node);
	while ((skb = __skb_dequeue(&attachment->backlog)))
		rdgram_transmit_drop(attachment, skb);
	/* A teardown, or the other links, would wait for ever for this one. */
	rdgram_transmit_resume(attachment);
	rdgram_queue_progress(queue, RDGRAM_STEPS);
	rdgram_queue_unlock(queue);
}

void rdgram_link_wake(struct rdgram_link *link)
{
	struct rdgram_attachment *attachment = rdgram_attachment_of(link);
	struct rdgram_queue *queue = rdgram_link_queue(link);

	rdgram_queue_lock(queue);
	attachment->link_woke = true;
	if (attachment->busy)
		rdgram_transmit_resume(attachment);
	rdgram_queue_progress(queue, rdgram_softirq_steps(queue));
	rdgram_queue_unlock(queue);
}
EXPORT_SYMBOL_GPL(rdgram_link_wake);

u32 rdgram_host_queued(const struct rdgram_dest *dest)
{
	return dest->link->ops->queued ? dest->link->ops->queued(dest->link) : 0;
}

void rdgram_host_dest_put(struct rdgram_dest *dest)
{
	rdgram_dest_put(dest);
}

u32 rdgram_host_dest_mtu(const struct rdgram_dest *dest)
{
	return READ_ONCE(dest->mtu);
}
