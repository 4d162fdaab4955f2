// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The receive queue. A buffer keeps its skb and its DMA mapping from one packet
 * to the next, unless rdgram still holds the skb when it is due to be posted.
 */
#include <linux/sched/mm.h>
#include <net/inet_ecn.h>

#include "ud.h"

/* An endpoint starts with this many buffers, and gains more with bursts and bulk data. */
#define RDGRAM_UD_RQ_START	192
#define RDGRAM_UD_REFILL	16
#define RDGRAM_UD_REFILL_RETRY	(HZ / 50)
/* At most this much of a packet of bulk data is not payload. */
#define RDGRAM_UD_OVERHEAD	64

/* What precedes a packet in its buffer. The device writes the first part. */
struct rdgram_ud_prefix {
	union rdma_network_hdr network;
	struct rdgram_ud_header header;
};

static void rdgram_ud_buffer_free(struct rdgram_ud *ud, struct rdgram_ud_buffer *buffer)
{
	if (!buffer->skb)
		return;
	ib_dma_unmap_single(ud->device, buffer->dma, ud->rq.buffer_size, DMA_FROM_DEVICE);
	consume_skb(buffer->skb);
	buffer->skb = NULL;
}

static int rdgram_ud_buffer_alloc(struct rdgram_ud *ud, struct rdgram_ud_buffer *buffer, gfp_t gfp)
{
	struct mem_cgroup *old = set_active_memcg(ud->memcg);
	struct sk_buff *skb = alloc_skb(ud->rq.buffer_size, gfp | __GFP_ACCOUNT | __GFP_NOWARN);

	set_active_memcg(old);
	if (!skb)
		return -ENOMEM;
	buffer->dma = ib_dma_map_single(ud->device, skb->data, ud->rq.buffer_size, DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(ud->device, buffer->dma)) {
		kfree_skb(skb);
		return -ENOMEM;
	}
	skb_reserve(skb, sizeof(struct rdgram_ud_prefix));
	buffer->skb = skb;
	return 0;
}

/* Hands the buffer to the device. */
static int rdgram_ud_buffer_renew(struct rdgram_ud *ud, struct rdgram_ud_buffer *buffer, gfp_t gfp)
{
	struct sk_buff *skb = buffer->skb;

	if (!skb || skb_shared(skb)) {
		rdgram_ud_buffer_free(ud, buffer);
		return rdgram_ud_buffer_alloc(ud, buffer, gfp);
	}
	/* Pairs with the release of the last other reference: its reads are over. */
	smp_acquire__after_ctrl_dep();
	__skb_trim(skb, 0);
	ib_dma_sync_single_for_device(ud->device, buffer->dma, ud->rq.buffer_size, DMA_FROM_DEVICE);
	return 0;
}

/* Posts every spent buffer, a chain at a time. Those that find no memory stay spent. */
static int rdgram_ud_refill(struct rdgram_ud *ud, gfp_t gfp)
{
	struct rdgram_ud_rq *rq = &ud->rq;
	int count, err = 0;
	u16 index;

	while (rq->nr_spent && !err) {
		for (count = 0; count < RDGRAM_UD_BATCH && rq->nr_spent; count++) {
			index = rq->spent[rq->nr_spent - 1];
			err = rdgram_ud_buffer_renew(ud, &rq->buffers[index], gfp);
			if (err)
				break;
			rq->nr_spent--;
			rq->sges[count] = (struct ib_sge){
				.addr = rq->buffers[index].dma,
				.length = rq->buffer_size,
				.lkey = ud->pd->local_dma_lkey,
			};
			rq->wrs[count] = (struct ib_recv_wr){
				.next = count ? &rq->wrs[count - 1] : NULL,
				.wr_id = index,
				.sg_list = &rq->sges[count],
				.num_sge = 1,
			};
		}
		if (count && ib_post_recv(ud->qp, &rq->wrs[count - 1], NULL))
			return -EIO;
	}
	return err;
}

static void rdgram_ud_refill_retry(struct work_struct *work)
{
	struct rdgram_ud *ud = container_of(work, struct rdgram_ud, rq.retry.work);

	spin_lock_bh(&ud->lock);
	rdgram_ud_poll_again(ud);
	spin_unlock_bh(&ud->lock);
}

/* Growth stays within the owner's memory limit. */
static void rdgram_ud_grow(struct rdgram_ud *ud, u32 count)
{
	struct rdgram_ud_rq *rq = &ud->rq;

	while (count-- && rq->depth < rq->size &&
	       !rdgram_ud_buffer_alloc(ud, &rq->buffers[rq->depth], GFP_NOWAIT))
		rq->spent[rq->nr_spent++] = rq->depth++;
}

/*
 * Replacing a buffer may pass the owner's memory limit, or an endpoint at its
 * limit would go deaf. rdgram bounds the buffers that it keeps.
 */
static void rdgram_ud_replenish(struct rdgram_ud *ud, u32 burst)
{
	int err;

	/* Grants grow to twice what a peer has lately sent, and the ring stays ahead of them. */
	rdgram_ud_grow(ud, 2 * max(burst >= RDGRAM_UD_REFILL ? burst : 0, ud->rq.large));
	ud->rq.large = 0;
	err = rdgram_ud_refill(ud, GFP_ATOMIC);
	if (err == -ENOMEM) {
		queue_delayed_work(rdgram_ud_wq, &ud->rq.retry, RDGRAM_UD_REFILL_RETRY);
	} else if (err) {
		spin_lock(&ud->lock);
		rdgram_ud_break(ud);
		spin_unlock(&ud->lock);
	}
}

static const struct rdgram_ud_prefix *rdgram_ud_prefix(const struct sk_buff *skb)
{
	return (const struct rdgram_ud_prefix *)skb->head;
}

/* On RoCE the network's own header has the sender's IP address. */
static bool rdgram_ud_source_is_true(struct rdgram_ud *ud, const struct rdgram_ud_prefix *prefix)
{
	const struct in6_addr *source = &prefix->header.source;
	bool ipv4 = ud->addr.family == AF_INET;

	if (ipv6_addr_v4mapped(source) != ipv4)
		return false;
	if (!ud->roce || !memcmp(source, &prefix->network.ibgrh.sgid, sizeof(*source)))
		return true;
	return ipv4 && source->s6_addr32[3] == prefix->network.roce4grh.saddr;
}

/* Few drivers name the header's type in a completion. RoCE v1 has no IP header, and no marks. */
static bool rdgram_ud_is_congested(struct rdgram_ud *ud, const union rdma_network_hdr *network)
{
	if (!ud->roce)
		return false;
	if (ib_get_rdma_header_version(network) == 4)
		return INET_ECN_is_ce(network->roce4grh.tos);
	return network->ibgrh.next_hdr == IPPROTO_UDP &&
	       INET_ECN_is_ce(ipv6_get_dsfield((const struct ipv6hdr *)network));
}

/* Gives the skb its length if it has a packet for rdgram. */
static void rdgram_ud_check(struct rdgram_ud *ud, struct sk_buff *skb, const struct ib_wc *wc)
{
	const struct rdgram_ud_prefix *prefix = rdgram_ud_prefix(skb);
	const struct rdgram_ud_header *header = &prefix->header;

	/* An empty datagram only ends the sender's queue. */
	if (unlikely(wc->byte_len == sizeof(prefix->network)))
		return;

	if (wc->byte_len <= sizeof(*prefix) || wc->byte_len > ud->rq.buffer_size) {
		rdgram_ud_count(ud, RDGRAM_C_DROP_MALFORMED, 1);
	} else if (header->version != RDGRAM_UD_VERSION) {
		rdgram_ud_count(ud, RDGRAM_C_DROP_VERSION, 1);
	} else if (!header->source_port || wc->src_qp <= IB_QPT_GSI ||
		   !rdgram_ud_source_is_true(ud, prefix)) {
		rdgram_ud_count(ud, RDGRAM_C_DROP_MALFORMED, 1);
	} else if (be16_to_cpu(header->dest_port) != ud->addr.port) {
		/* It is for an earlier holder of this queue pair's number. */
		rdgram_ud_count(ud, RDGRAM_C_DROP_UNKNOWN, 1);
	} else {
		__skb_put(skb, wc->byte_len - sizeof(*prefix));
		rdgram_ud_cb(skb)->qpn = wc->src_qp;
		rdgram_ud_dest_heard(ud, &header->source, be16_to_cpu(header->source_port),
				     wc->src_qp);
	}
}

static void rdgram_ud_deliver(struct rdgram_ud *ud, struct rdgram_link *link,
			      const struct ib_wc *wcs, int count)
{
	const struct rdgram_ud_prefix *prefix;
	struct rdgram_ud_buffer *buffer;
	struct rdgram_addr from;
	int i;

	spin_lock(&ud->lock);
	for (i = 0; i < count; i++) {
		buffer = &ud->rq.buffers[wcs[i].wr_id];
		ib_dma_sync_single_for_cpu(ud->device, buffer->dma, ud->rq.buffer_size,
					   DMA_FROM_DEVICE);
		rdgram_ud_check(ud, buffer->skb, &wcs[i]);
	}
	spin_unlock(&ud->lock);

	rdgram_link_receive_begin(link);
	for (i = 0; i < count; i++) {
		buffer = &ud->rq.buffers[wcs[i].wr_id];
		if (!buffer->skb->len)
			continue;
		prefix = rdgram_ud_prefix(buffer->skb);
		rdgram_ud_addr(ud, &from, &prefix->header.source,
			       be16_to_cpu(prefix->header.source_port));
		rdgram_link_receive(link, buffer->skb, &from,
				    rdgram_ud_is_congested(ud, &prefix->network));
	}
	rdgram_link_receive_end(link);
}

/* @wcs are receives that succeeded. @link is NULL once the endpoint has closed. */
void rdgram_ud_recv_batch(struct rdgram_ud *ud, struct rdgram_link *link, const struct ib_wc *wcs,
			  int count)
{
	struct rdgram_ud_rq *rq = &ud->rq;
	int i;

	if (!link)
		return;
	if (count)
		rdgram_ud_deliver(ud, link, wcs, count);
	for (i = 0; i < count; i++) {
		rq->spent[rq->nr_spent++] = wcs[i].wr_id;
		rq->large += wcs[i].byte_len > rq->buffer_size / 2;
	}
	if (rq->nr_spent >= RDGRAM_UD_REFILL && !READ_ONCE(ud->broken))
		rdgram_ud_replenish(ud, count);
}

/* Fills a receive queue that is new or has been reset. */
int rdgram_ud_recv_restart(struct rdgram_ud *ud, gfp_t gfp)
{
	struct rdgram_ud_rq *rq = &ud->rq;

	for (rq->nr_spent = 0; rq->nr_spent < rq->depth; rq->nr_spent++)
		rq->spent[rq->nr_spent] = rq->nr_spent;
	return rdgram_ud_refill(ud, gfp);
}

/* The bytes that may be granted in each of rdgram's two windows, with a buffer for each packet. */
u32 rdgram_ud_recv_window(const struct rdgram_ud *ud)
{
	return ud->rq.size / 2 * (ud->mtu - RDGRAM_UD_OVERHEAD);
}

/* Once the device has let go of the buffers. The next queue pair starts with few. */
void rdgram_ud_recv_empty(struct rdgram_ud *ud)
{
	struct rdgram_ud_rq *rq = &ud->rq;
	u32 i;

	cancel_delayed_work_sync(&rq->retry);
	for (i = 0; i < rq->depth; i++)
		rdgram_ud_buffer_free(ud, &rq->buffers[i]);
	rq->depth = min_t(u32, RDGRAM_UD_RQ_START, rq->size);
}

int rdgram_ud_recv_init(struct rdgram_ud *ud)
{
	struct rdgram_ud_rq *rq = &ud->rq;

	INIT_DELAYED_WORK(&rq->retry, rdgram_ud_refill_retry);
	rq->buffer_size = sizeof(struct rdgram_ud_prefix) + ud->mtu;
	rq->depth = min_t(u32, RDGRAM_UD_RQ_START, rq->size);
	rq->buffers = kvcalloc(rq->size, sizeof(*rq->buffers) + sizeof(*rq->spent),
			       GFP_KERNEL_ACCOUNT);
	if (!rq->buffers)
		return -ENOMEM;
	rq->spent = (u16 *)(rq->buffers + rq->size);
	return 0;
}
