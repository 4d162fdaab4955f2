// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What links hand up, on its way to the protocol. An endpoint that is not open ignores it. */
#include "queue.h"

void rdgram_link_receive_begin(struct rdgram_link *link)
{
	rdgram_queue_lock(rdgram_link_endpoint(link)->queue);
	__release(&rdgram_link_endpoint(link)->queue->lock);
}
EXPORT_SYMBOL_GPL(rdgram_link_receive_begin);

void rdgram_link_receive_end(struct rdgram_link *link)
{
	__acquire(&rdgram_link_endpoint(link)->queue->lock);
	rdgram_queue_unlock(rdgram_link_endpoint(link)->queue);
}
EXPORT_SYMBOL_GPL(rdgram_link_receive_end);

void rdgram_link_receive(struct rdgram_link *link, struct sk_buff *skb,
			 const struct rdgram_addr *from, bool ce)
{
	struct rdgram_endpoint *endpoint = rdgram_link_endpoint(link);
	struct rdgram_input in = {
		.buf = (struct rdgram_buf *)skb,
		.size = skb->len,
		.stride = skb_is_gso(skb) ? skb_shinfo(skb)->gso_size : skb->len,
		.footprint = skb->truesize,
		.ce = ce,
		.from = *from,
	};

	lockdep_assert_held(&endpoint->queue->lock);
	if (likely(endpoint->open))
		rdgram_ep_input(&endpoint->ep, &in);
}
EXPORT_SYMBOL_GPL(rdgram_link_receive);

void rdgram_link_unreachable(struct rdgram_link *link, const struct rdgram_addr *to, int status,
			     const struct rdgram_wire_header *quote)
{
	struct rdgram_endpoint *endpoint = rdgram_link_endpoint(link);

	rdgram_queue_lock(endpoint->queue);
	if (endpoint->open)
		rdgram_ep_unreachable(&endpoint->ep, to, status, quote);
	rdgram_queue_unlock(endpoint->queue);
}
EXPORT_SYMBOL_GPL(rdgram_link_unreachable);

void rdgram_link_drop(struct rdgram_link *link, enum rdgram_counter reason, u32 packets)
{
	struct rdgram_endpoint *endpoint = rdgram_link_endpoint(link);

	spin_lock_bh(&endpoint->queue->lock);
	rdgram_drop(&endpoint->ep, NULL, reason, packets);
	spin_unlock_bh(&endpoint->queue->lock);
}
EXPORT_SYMBOL_GPL(rdgram_link_drop);

void rdgram_link_fail(struct rdgram_link *link)
{
	struct rdgram_endpoint *endpoint = rdgram_link_endpoint(link);

	rdgram_queue_lock(endpoint->queue);
	endpoint->detached = true;
	if (endpoint->open)
		rdgram_ep_fail(&endpoint->ep, -ENODEV);
	rdgram_queue_unlock(endpoint->queue);
	rdgram_transmit_detach(endpoint);
}
EXPORT_SYMBOL_GPL(rdgram_link_fail);

void rdgram_host_buf_get(struct rdgram_buf *buf)
{
	skb_get((struct sk_buff *)buf);
}

void rdgram_host_buf_put(struct rdgram_buf *buf)
{
	consume_skb((struct sk_buff *)buf);
}

static const void *rdgram_skb_peek_frags(const struct sk_buff *skb, u32 start, u32 size,
					 void *scratch)
{
	const struct skb_shared_info *shinfo = skb_shinfo(skb);
	u32 at = skb_headlen(skb);
	int i;

	for (i = 0; !IS_ENABLED(CONFIG_HIGHMEM) && i < shinfo->nr_frags && start >= at; i++) {
		const skb_frag_t *frag = &shinfo->frags[i];
		const void *data = skb_frag_address_safe(frag);

		if (data && start + size <= at + skb_frag_size(frag))
			return data + (start - at);
		at += skb_frag_size(frag);
	}
	/* Only memory that the CPU cannot read fails. Zeroes parse as nothing. */
	if (skb_copy_bits(skb, start, scratch, size))
		memset(scratch, 0, size);
	return scratch;
}

inline const void *rdgram_host_buf_peek(const struct rdgram_buf *buf, u32 start, u32 size,
					void *scratch)
{
	const struct sk_buff *skb = (const struct sk_buff *)buf;

	if (start + size <= skb_headlen(skb))
		return skb->data + start;
	return rdgram_skb_peek_frags(skb, start, size, scratch);
}
