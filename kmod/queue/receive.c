// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What links hand up, on its way to the protocol. An endpoint that is not open ignores it. */
#include "queue.h"

void rdgram_link_receive_begin(struct rdgram_link *link)
{
	rdgram_queue_lock(rdgram_link_queue(link));
	__release(&rdgram_link_queue(link)->lock);
}
EXPORT_SYMBOL_GPL(rdgram_link_receive_begin);

void rdgram_link_receive_end(struct rdgram_link *link)
{
	struct rdgram_queue *queue = rdgram_link_queue(link);

	__acquire(&queue->lock);
	rdgram_queue_progress(queue, rdgram_softirq_steps(queue));
	rdgram_queue_unlock(queue);
}
EXPORT_SYMBOL_GPL(rdgram_link_receive_end);

void rdgram_link_receive(struct rdgram_link *link, struct sk_buff *skb,
			 const struct rdgram_addr *from, bool ce)
{
	struct rdgram_attachment *attachment = rdgram_attachment_of(link);
	struct rdgram_input in = rdgram_input_of(skb, from, ce);

	lockdep_assert_held(&rdgram_link_queue(link)->lock);
	in.local = attachment->id;
	if (likely(attachment->open))
		rdgram_endpoint_input(&attachment->binding->ep, &in);
}
EXPORT_SYMBOL_GPL(rdgram_link_receive);

static struct rdgram_binding *rdgram_news_binding(struct rdgram_link *link,
						  const struct rdgram_wire_header *quote)
{
	return link->listens ? rdgram_share_member(link, quote) :
			       rdgram_attachment_of(link)->binding;
}

void rdgram_link_unreachable(struct rdgram_link *link, const struct rdgram_addr *to, int status,
			     const struct rdgram_wire_header *quote)
{
	struct rdgram_binding *binding = rdgram_news_binding(link, quote);

	if (!binding)
		return;
	rdgram_queue_lock(binding->queue);
	if (binding->open)
		rdgram_endpoint_unreachable(&binding->ep, to, status, quote);
	rdgram_queue_progress(binding->queue, rdgram_softirq_steps(binding->queue));
	rdgram_queue_unlock(binding->queue);
}
EXPORT_SYMBOL_GPL(rdgram_link_unreachable);

void rdgram_link_drop(struct rdgram_link *link, enum rdgram_counter reason, u32 packets)
{
	struct rdgram_binding *binding = rdgram_news_binding(link, NULL);

	if (!binding)
		return;
	spin_lock_bh(&binding->queue->lock);
	rdgram_drop(&binding->ep, NULL, reason, packets);
	spin_unlock_bh(&binding->queue->lock);
}
EXPORT_SYMBOL_GPL(rdgram_link_drop);

void rdgram_host_netbuf_get(struct rdgram_netbuf *buf)
{
	skb_get((struct sk_buff *)buf);
}

void rdgram_host_netbuf_put(struct rdgram_netbuf *buf)
{
	napi_consume_skb((struct sk_buff *)buf, 1);
}

const void *rdgram_host_netbuf_block(const struct rdgram_netbuf *buf, u32 start, int *size)
{
	const struct sk_buff *skb = (const struct sk_buff *)buf;
	const struct skb_shared_info *shinfo = skb_shinfo(skb);
	const struct sk_buff *next;
	int i;

	if (start < skb_headlen(skb)) {
		*size = skb_headlen(skb) - start;
		return skb->data + start;
	}
	start -= skb_headlen(skb);
	for (i = 0; i < shinfo->nr_frags; i++) {
		const skb_frag_t *frag = &shinfo->frags[i];

		if (start < skb_frag_size(frag)) {
			const void *data = IS_ENABLED(CONFIG_HIGHMEM) ? NULL :
					   skb_frag_address_safe(frag);

			*size = data ? skb_frag_size(frag) - start : 0;
			return data + start;
		}
		start -= skb_frag_size(frag);
	}
	skb_walk_frags(skb, next) {
		if (start < next->len)
			return rdgram_host_netbuf_block((const void *)next, start, size);
		start -= next->len;
	}
	*size = 0;
	return NULL;
}

static const void *rdgram_skb_peek_frags(const struct rdgram_netbuf *buf, u32 start, u32 size,
					 void *scratch)
{
	int together;
	const void *data = rdgram_host_netbuf_block(buf, start, &together);

	if (together >= size)
		return data;
	/* Only memory that the CPU cannot read fails. Zeroes parse as nothing. */
	if (skb_copy_bits((const struct sk_buff *)buf, start, scratch, size))
		memset(scratch, 0, size);
	return scratch;
}

inline const void *rdgram_host_netbuf_peek(const struct rdgram_netbuf *buf, u32 start, u32 size,
					   void *scratch)
{
	const struct sk_buff *skb = (const struct sk_buff *)buf;

	if (start + size <= skb_headlen(skb))
		return skb->data + start;
	return rdgram_skb_peek_frags(buf, start, size, scratch);
}
