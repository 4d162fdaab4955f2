// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The send queue. An skb has one link header, in front of its run of packets,
 * and each packet's work request gathers that header and its own bytes.
 *
 * Nothing is sent inline. Several drivers grant the space and then ignore the
 * flag, at least on a datagram, and would give the device a kernel address.
 */
#include "ud.h"

/* Sends complete in order, so one completion in this many speaks for the rest. */
#define RDGRAM_UD_SIGNAL_EVERY	32
/* Urgent packets that may wait for a full send queue. */
#define RDGRAM_UD_BACKLOG_MAX	16384

static u32 rdgram_ud_send_load(const struct rdgram_ud_sq *sq)
{
	return sq->posted - sq->completed + sq->backlogged;
}

/*
 * Whether to take @packets more. A close notice cannot be offered again, so
 * @urgent ones are taken although the queue is full.
 */
bool rdgram_ud_send_admit(struct rdgram_ud *ud, u32 packets, bool urgent)
{
	struct rdgram_ud_sq *sq = &ud->sq;
	u32 load = rdgram_ud_send_load(sq);

	lockdep_assert_held(&ud->lock);

	/* So light a load may bring no completion, and with it no wake-up. */
	if (load < RDGRAM_UD_SIGNAL_EVERY ||
	    load + packets <= (urgent ? RDGRAM_UD_BACKLOG_MAX : sq->size))
		return true;
	sq->refused = true;
	return false;
}

bool rdgram_ud_send_should_wake(struct rdgram_ud *ud)
{
	struct rdgram_ud_sq *sq = &ud->sq;

	lockdep_assert_held(&ud->lock);

	if (likely(!sq->refused) || rdgram_ud_send_load(sq) > sq->size / 2)
		return false;
	sq->refused = false;
	return true;
}

/* It leaves with the next rdgram_ud_send_post(). */
void rdgram_ud_send_queue(struct rdgram_ud *ud, struct sk_buff *skb,
			  struct rdgram_ud_handle *handle)
{
	struct rdgram_ud_cb *cb = rdgram_ud_cb(skb);

	lockdep_assert_held(&ud->lock);

	/* A device discards a datagram that is too long, and need not say so. */
	if (unlikely(cb->stride > handle->mtu)) {
		rdgram_ud_drop(ud, skb, RDGRAM_C_DROP_TOO_BIG);
		return;
	}
	if (unlikely(cb->packets + RDGRAM_UD_SIGNAL_EVERY > ud->sq.size)) {
		rdgram_ud_drop(ud, skb, RDGRAM_C_DROP_LINK);
		return;
	}
	cb->handle = handle;
	handle->users++;
	ud->sq.backlogged += cb->packets;
	__skb_queue_tail(&ud->sq.backlog, skb);
}

static int rdgram_ud_map(struct ib_device *device, struct sk_buff *skb)
{
	const skb_frag_t *frag = skb_shinfo(skb)->frags;
	struct rdgram_ud_cb *cb = rdgram_ud_cb(skb);

	cb->head_dma = ib_dma_map_single(device, skb->data, skb_headlen(skb), DMA_TO_DEVICE);
	if (ib_dma_mapping_error(device, cb->head_dma))
		return -ENOMEM;
	if (skb_is_nonlinear(skb)) {
		cb->frag_dma = ib_dma_map_page(device, skb_frag_page(frag), skb_frag_off(frag),
					       skb->data_len, DMA_TO_DEVICE);
		if (ib_dma_mapping_error(device, cb->frag_dma))
			goto unmap_head;
	}
	cb->mapped = true;
	return 0;

unmap_head:
	ib_dma_unmap_single(device, cb->head_dma, skb_headlen(skb), DMA_TO_DEVICE);
	return -ENOMEM;
}

static void rdgram_ud_release(struct rdgram_ud *ud, struct sk_buff *skb, bool sent)
{
	struct rdgram_ud_cb *cb = rdgram_ud_cb(skb);

	if (cb->mapped) {
		ib_dma_unmap_single(ud->device, cb->head_dma, skb_headlen(skb), DMA_TO_DEVICE);
		if (skb_is_nonlinear(skb))
			ib_dma_unmap_page(ud->device, cb->frag_dma, skb->data_len, DMA_TO_DEVICE);
	}
	rdgram_ud_handle_put(ud, cb->handle);
	if (sent)
		consume_skb(skb);
	else
		rdgram_ud_drop(ud, skb, RDGRAM_C_DROP_LINK);
}

static void rdgram_ud_chain_post(struct rdgram_ud *ud)
{
	struct rdgram_ud_sq *sq = &ud->sq;

	if (!sq->chained)
		return;
	sq->wrs[sq->chained - 1].wr.next = NULL;
	sq->chained = 0;
	if (unlikely(ud->broken || ib_post_send(ud->qp, &sq->wrs[0].wr, NULL)))
		rdgram_ud_break(ud);
}

/* Adds an empty request, for where @cb is going. */
static struct ib_send_wr *rdgram_ud_chain_add(struct rdgram_ud *ud, const struct rdgram_ud_cb *cb)
{
	struct rdgram_ud_sq *sq = &ud->sq;
	struct ib_ud_wr *wr;

	if (sq->chained == RDGRAM_UD_BATCH)
		rdgram_ud_chain_post(ud);
	wr = &sq->wrs[sq->chained];
	wr->wr = (struct ib_send_wr){
		.next = &sq->wrs[(sq->chained + 1) % RDGRAM_UD_BATCH].wr,
		.wr_id = RDGRAM_UD_WR_SEND | ++sq->posted,
		.sg_list = sq->sges[sq->chained],
		.opcode = IB_WR_SEND,
	};
	wr->ah = cb->handle->ah;
	wr->remote_qpn = cb->qpn;
	wr->remote_qkey = RDMA_UDP_QKEY;
	sq->chained++;
	return &wr->wr;
}

static void rdgram_ud_gather(struct rdgram_ud *ud, struct ib_send_wr *wr, u64 addr, u32 length)
{
	wr->sg_list[wr->num_sge++] = (struct ib_sge){
		.addr = addr,
		.length = length,
		.lkey = ud->pd->local_dma_lkey,
	};
}

static void rdgram_ud_signal(struct rdgram_ud_sq *sq, struct ib_send_wr *wr)
{
	wr->send_flags |= IB_SEND_SIGNALED;
	sq->signalled = sq->posted;
}

/* Returns the last request, or NULL if it added none. */
static struct ib_send_wr *rdgram_ud_chain_skb(struct rdgram_ud *ud, struct sk_buff *skb)
{
	const u32 header = sizeof(struct rdgram_ud_header);
	struct rdgram_ud_cb *cb = rdgram_ud_cb(skb);
	u32 at, size = skb->len - header;
	struct ib_send_wr *wr = NULL;
	u64 data;

	if (rdgram_ud_map(ud->device, skb))
		return NULL;
	data = skb_is_nonlinear(skb) ? cb->frag_dma : cb->head_dma + header;
	for (at = 0; at < size; at += cb->stride) {
		wr = rdgram_ud_chain_add(ud, cb);
		rdgram_ud_gather(ud, wr, cb->head_dma, header);
		rdgram_ud_gather(ud, wr, data + at, min(cb->stride, size - at));
	}
	return wr;
}

/* Posts as much of the backlog as fits. */
void rdgram_ud_send_post(struct rdgram_ud *ud)
{
	struct rdgram_ud_sq *sq = &ud->sq;
	struct rdgram_ud_cb *cb;
	struct ib_send_wr *wr;
	struct sk_buff *skb;

	lockdep_assert_held(&ud->lock);

	while (!ud->broken && (skb = skb_peek(&sq->backlog))) {
		cb = rdgram_ud_cb(skb);
		if (sq->posted - sq->completed + cb->packets > sq->size)
			break;
		__skb_unlink(skb, &sq->backlog);
		sq->backlogged -= cb->packets;

		wr = rdgram_ud_chain_skb(ud, skb);
		if (unlikely(!wr)) {
			rdgram_ud_release(ud, skb, false);
			continue;
		}
		/* A run keeps a lot of memory, which should not wait for later sends. */
		if (sq->posted - sq->signalled >= RDGRAM_UD_SIGNAL_EVERY ||
		    (cb->packets > 1 && skb_queue_empty(&sq->backlog)))
			rdgram_ud_signal(sq, wr);
		cb->end = sq->posted;
		__skb_queue_tail(&sq->sent, skb);
	}
	rdgram_ud_chain_post(ud);
}

void rdgram_ud_send_complete(struct rdgram_ud *ud, u32 completed)
{
	struct rdgram_ud_sq *sq = &ud->sq;
	struct sk_buff *skb;

	lockdep_assert_held(&ud->lock);

	WRITE_ONCE(sq->completed, completed);
	while ((skb = skb_peek(&sq->sent)) && (s32)(rdgram_ud_cb(skb)->end - completed) <= 0) {
		__skb_unlink(skb, &sq->sent);
		rdgram_ud_release(ud, skb, true);
	}
	rdgram_ud_send_post(ud);
	rdgram_ud_progress(ud);
}

/*
 * Whether all has left that ever will. If the last send asked for no
 * completion, an empty datagram follows it that does.
 */
bool rdgram_ud_send_idle(struct rdgram_ud *ud)
{
	struct rdgram_ud_sq *sq = &ud->sq;
	struct sk_buff *last = skb_peek_tail(&sq->sent);
	struct rdgram_ud_cb *cb;

	lockdep_assert_held(&ud->lock);

	if (ud->broken || !rdgram_ud_send_load(sq))
		return true;
	if (last && sq->signalled != sq->posted && rdgram_ud_send_load(sq) < sq->size) {
		cb = rdgram_ud_cb(last);
		rdgram_ud_signal(sq, rdgram_ud_chain_add(ud, cb));
		cb->end = sq->posted;
		rdgram_ud_chain_post(ud);
	}
	return false;
}

/* For a queue pair that has been reset or destroyed. */
void rdgram_ud_send_purge(struct rdgram_ud *ud)
{
	struct rdgram_ud_sq *sq = &ud->sq;
	struct sk_buff *skb;

	lockdep_assert_held(&ud->lock);

	skb_queue_splice_tail_init(&sq->backlog, &sq->sent);
	while ((skb = __skb_dequeue(&sq->sent)))
		rdgram_ud_release(ud, skb, false);
	sq->backlogged = 0;
	sq->signalled = sq->posted;
	sq->completed = sq->posted;
	rdgram_ud_progress(ud);
}
