// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Sends, receives, peeks and cancels, each as one submission. */
#include <string.h>
#include <sys/param.h>

#include "provider.h"

#define KINDS		(FI_MSG | FI_TAGGED)
#define SEND_FLAGS	(KINDS | FI_SEND | FI_REMOTE_CQ_DATA)
#define RECV_FLAGS	(KINDS | FI_RECV | FI_REMOTE_CQ_DATA)
#define PROBE_FLAGS	(FI_PEEK | FI_CLAIM | FI_DISCARD)
#define DELIVERED_FLAGS	(FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE)

/*
 * Long injections that the receiver has no room for can fill the window. A
 * short message needs no room there, and may be the one that the receiver waits
 * for before it takes the others, so it goes as a plain send of a copy.
 */
static int inject_past_window(struct rdfi_ep *ep, struct rdgram_sqe *sqe,
			      const struct fi_msg_tagged *msg, size_t len)
{
	struct rdfi_op *op;
	bool ended;
	int err;

	err = rdfi_op_get(&ep->tx, &op);
	if (err)
		return err;
	op->request = FI_INJECT;
	sqe->flags &= ~RDGRAM_F_QUIET;
	sqe->cookie = (uintptr_t)op;
	err = rdfi_set_copy(op, sqe, msg->msg_iov, msg->iov_count, len) ?:
	      rdfi_submit_to(ep, sqe, msg->addr, &ended);
	if (err)
		rdfi_op_put(op, &ep->tx.posted);
	return err;
}

/* An injection that nothing counts needs no record. */
static ssize_t inject(struct rdfi_ep *ep, struct rdgram_sqe *sqe, const struct fi_msg_tagged *msg,
		      size_t len)
{
	bool ended;
	int err;

	sqe->flags |= RDGRAM_F_BUFFERED | RDGRAM_F_QUIET;
	ep->lingers = true;
	rdfi_notice_endings(ep);
	err = rdfi_peer_take_loss(ep, msg->addr) ?: rdfi_submit_to(ep, sqe, msg->addr, &ended);
	if (err == -EAGAIN && len && len <= RDGRAM_INLINE_SIZE)
		err = inject_past_window(ep, sqe, msg, len);
	if (err == -EAGAIN)
		rdfi_log_send_refused(ep, sqe);
	return rdfi_conclude(ep, NULL, err, false);
}

static ssize_t post_send(struct rdfi_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	struct rdgram_sqe sqe = { .opcode = RDGRAM_OP_SEND };
	struct rdfi_op *op = NULL;
	size_t len;
	int err;

	if (flags & ~(SEND_FLAGS | ep->tx.call_flags))
		return -FI_EBADFLAGS;
	err = rdfi_check_call(&ep->tx, msg->msg_iov, msg->iov_count);
	if (err)
		return err;
	len = rdfi_set_buffer(&sqe, msg->msg_iov, msg->iov_count);
	if (len > (flags & FI_INJECT ? ep->inject_size : SIZE_MAX / 2))
		return -FI_EMSGSIZE;
	if (flags & FI_TAGGED) {
		sqe.flags |= RDGRAM_F_TAGGED;
		sqe.tag = msg->tag;
	}
	if (flags & FI_REMOTE_CQ_DATA) {
		sqe.flags |= RDGRAM_F_DATA;
		sqe.data = msg->data;
	}
	if (flags & FI_FENCE)
		sqe.flags |= RDGRAM_F_FENCE;
	if (rdfi_is_injection(flags) && !ep->cntrs[RDFI_CNTR_SEND])
		return inject(ep, &sqe, msg, len);

	if (flags & FI_DELIVERY_COMPLETE)
		sqe.flags |= RDGRAM_F_PLACED;
	err = rdfi_begin(&ep->tx, &sqe, msg->context, FI_SEND | (flags & KINDS), flags, &op);
	if (!err && (flags & FI_INJECT)) {
		ep->lingers = true;
		if (rdfi_is_injection(flags) || (flags & DELIVERED_FLAGS))
			err = rdfi_set_copy(op, &sqe, msg->msg_iov, msg->iov_count, len);
		else
			sqe.flags |= RDGRAM_F_BUFFERED;
	}
	return rdfi_transmit(ep, op, &sqe, msg->addr, flags, err);
}

static int check_recv(const struct rdfi_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	uint64_t allowed = RECV_FLAGS | ep->rx.call_flags;
	int err;

	if (flags & FI_TAGGED)
		allowed = (allowed & ~FI_MULTI_RECV) | PROBE_FLAGS;
	if ((flags & ~allowed) || (flags & PROBE_FLAGS) == FI_DISCARD)
		return -FI_EBADFLAGS;
	err = rdfi_check_call(&ep->rx, msg->msg_iov, msg->iov_count);
	if (err)
		return err;
	if ((flags & FI_MULTI_RECV) && (msg->iov_count != 1 || !msg->msg_iov->iov_len))
		return -FI_EINVAL;
	return (flags & FI_CLAIM) && !msg->context ? -FI_EINVAL : 0;
}

/* Returns the length of the buffer. */
static size_t prepare_recv(struct rdgram_sqe *sqe, const struct fi_msg_tagged *msg, uint64_t flags)
{
	if ((flags & (FI_PEEK | FI_CLAIM)) == FI_CLAIM) {
		sqe->flags = RDGRAM_F_CLAIM | (flags & FI_DISCARD ? RDGRAM_F_DROP : 0);
		memcpy(&sqe->data, msg->context, sizeof(sqe->data));
	} else if (flags & FI_TAGGED) {
		sqe->flags = RDGRAM_F_TAGGED;
		sqe->tag = msg->tag;
		sqe->ignore = msg->ignore;
	}
	if (flags & FI_PEEK) {
		sqe->opcode = RDGRAM_OP_PEEK;
		if (flags & (FI_CLAIM | FI_DISCARD))
			sqe->flags |= RDGRAM_F_CLAIM;
	}
	if (flags & (FI_PEEK | FI_DISCARD))
		return 0;
	return rdfi_set_buffer(sqe, msg->msg_iov, msg->iov_count);
}

static ssize_t post_recv(struct rdfi_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	struct rdgram_sqe sqe = { .opcode = RDGRAM_OP_RECV, .endpoint = ep->number };
	bool claimed = (flags & (FI_PEEK | FI_CLAIM)) == FI_CLAIM;
	bool ended = false;
	struct rdfi_op *op;
	int err;

	err = check_recv(ep, msg, flags);
	if (err)
		return err;
	err = rdfi_begin(&ep->rx, &sqe, msg->context, FI_RECV | (flags & (KINDS | FI_MULTI_RECV)),
			 flags, &op);
	if (err)
		return rdfi_conclude(ep, NULL, err, false);

	op->request |= flags & PROBE_FLAGS;
	op->tag = msg->tag;
	op->len = prepare_recv(&sqe, msg, flags);
	if (flags & FI_PEEK) {
		op->request |= FI_COMPLETION;
		op->cntr = NULL;
	}
	if (flags & FI_MULTI_RECV) {
		sqe.flags |= RDGRAM_F_POOL;
		sqe.data = MIN(ep->min_multi_recv, sqe.len);
	}

	if ((ep->caps & FI_DIRECTED_RECV) && msg->addr != FI_ADDR_UNSPEC && !claimed)
		err = rdfi_submit_to(ep, &sqe, msg->addr, &ended);
	else
		err = rdgram_submit(ep->queue, &sqe, 1);
	return rdfi_conclude(ep, op, err < 0 ? err : 0, ended);
}

ssize_t rdfi_send(struct rdfi_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	ssize_t err;

	pthread_mutex_lock(&ep->domain->lock);
	err = post_send(ep, msg, flags);
	pthread_mutex_unlock(&ep->domain->lock);
	return err;
}

ssize_t rdfi_recv(struct rdfi_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	ssize_t err;

	pthread_mutex_lock(&ep->domain->lock);
	err = post_recv(ep, msg, flags);
	pthread_mutex_unlock(&ep->domain->lock);
	return err;
}

/* It is no error if nothing can be cancelled: the operation completes by itself. */
ssize_t rdfi_cancel(struct fid *fid, void *context)
{
	struct rdfi_ep *ep = container_of(fid, struct rdfi_ep, fid.fid);
	struct rdfi_op *op;
	int err = -ENOENT;

	pthread_mutex_lock(&ep->domain->lock);
	TAILQ_FOREACH(op, &ep->rx.posted, link) {
		if (context && op->context == context)
			err = rdgram_cancel(ep->queue, (uintptr_t)op);
		if (err != -ENOENT)
			break;
	}
	pthread_mutex_unlock(&ep->domain->lock);
	return err == -ENOENT ? 0 : -rdfi_errno(err);
}
