// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Sends, receives, peeks and cancels, each as one submission. */
#include <stdlib.h>
#include <string.h>

#include "provider.h"

#define KINDS		(FI_MSG | FI_TAGGED)
#define SEND_FLAGS	(KINDS | RDFI_TX_OP_FLAGS | FI_SEND | FI_REMOTE_CQ_DATA | FI_MORE)
#define RECV_FLAGS	(KINDS | RDFI_RX_OP_FLAGS | FI_RECV | FI_REMOTE_CQ_DATA | FI_MORE)
#define PROBE_FLAGS	(FI_PEEK | FI_CLAIM | FI_DISCARD)

static int check_call(const struct rdfi_side *side, const struct fi_msg_tagged *msg)
{
	if (!side->ep->queue)
		return -FI_EOPBADSTATE;
	if (!side->cq)
		return -FI_ENOCQ;
	if (msg->iov_count > RDGRAM_IOV_MAX || (msg->iov_count && !msg->msg_iov))
		return -FI_EINVAL;
	return 0;
}

/* Returns the length in bytes, or SIZE_MAX if that overflows. */
static size_t set_buffer(struct rdgram_sqe *sqe, const struct fi_msg_tagged *msg)
{
	size_t len = 0;

	if (msg->iov_count == 1) {
		sqe->buf = (uintptr_t)msg->msg_iov->iov_base;
		sqe->len = msg->msg_iov->iov_len;
		if (sqe->opcode == RDGRAM_OP_RECV)
			sqe->flags |= RDGRAM_F_INLINE;
		return sqe->len;
	}
	if (msg->iov_count) {
		sqe->flags |= RDGRAM_F_IOVEC;
		sqe->buf = (uintptr_t)msg->msg_iov;
		sqe->len = msg->iov_count;
	}
	for (size_t i = 0; i < msg->iov_count; i++)
		if (__builtin_add_overflow(len, msg->msg_iov[i].iov_len, &len))
			return SIZE_MAX;
	return len;
}

/*
 * Submit @sqe for the peer at @addr. If that has ended, returns why and sets
 * @ended. Starting a new conversation instead would hide that messages of the
 * old one were lost. A peer that was never reached does not stay ended.
 */
static int submit_to(struct rdfi_ep *ep, struct rdgram_sqe *sqe, fi_addr_t addr, bool *ended)
{
	struct rdfi_peer *peer;
	int err;

	if (addr < ep->peer_count && !ep->peers[addr].reached)
		rdfi_notice_endings(ep);

	for (;;) {
		err = rdfi_peer_get(ep, addr, &peer);
		if (err)
			return err;
		/* A receive may yet find a message that came before the end. */
		if (peer->status && sqe->opcode == RDGRAM_OP_SEND)
			break;

		sqe->peer = peer->handle;
		if (!peer->status)
			peer->lost = 0;
		err = rdgram_submit(ep->queue, sqe, 1);
		if (err > 0 && (sqe->flags & RDGRAM_F_QUIET))
			peer->injected++;
		if (err != -ESTALE)
			return err < 0 ? err : 0;
		if (peer->status)
			break;
		/* It went while this entry did not name it. */
		peer->handle = 0;
	}
	*ended = true;
	return peer->status;
}

/* Turn the result of a submission into the call's. @op may be NULL. */
static ssize_t conclude(struct rdfi_ep *ep, struct rdfi_op *op, int err, bool ended)
{
	if (!err)
		return 0;
	if (op && ended) {
		struct rdfi_cq *cq = op->side->cq;

		/* Earlier operations on the peer fail first. */
		rdfi_progress(ep, NULL);
		rdfi_op_finish(op, err);
		rdfi_cq_ring(cq);
		return 0;
	}
	if (op)
		rdfi_op_put(op, &op->side->posted);
	/* Room may be held by completions that the application will never see. */
	if (err == -EAGAIN)
		rdfi_progress(ep, NULL);
	return -rdfi_errno(err);
}

/*
 * A buffered send completes before its delivery. A caller that wants both its
 * buffer back at once and word of delivery gets a plain send of a copy.
 */
static int send_copy(struct rdfi_op *op, struct rdgram_sqe *sqe, const struct fi_msg_tagged *msg,
		     size_t len)
{
	char *to = malloc(len ?: 1);

	if (!to)
		return -ENOMEM;
	op->copy = to;
	sqe->flags &= ~(RDGRAM_F_IOVEC | RDGRAM_F_BUFFERED);
	sqe->buf = (uintptr_t)to;
	sqe->len = len;
	for (size_t i = 0; i < msg->iov_count; i++)
		if (msg->msg_iov[i].iov_len)
			to = mempcpy(to, msg->msg_iov[i].iov_base, msg->msg_iov[i].iov_len);
	return 0;
}

/* Take a record, and name the limit if there is none. */
static int get_op(struct rdfi_side *side, struct rdfi_op **op)
{
	int err = rdfi_op_get(side, op);

	if (err == -EAGAIN)
		rdfi_log_limit(side->ep, side == &side->ep->tx ? RDFI_LIMIT_TX : RDFI_LIMIT_RX);
	return err;
}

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
	err = send_copy(op, sqe, msg, len) ?: submit_to(ep, sqe, msg->addr, &ended);
	if (err)
		rdfi_op_put(op, &ep->tx.posted);
	return err;
}

static ssize_t post_send(struct rdfi_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	struct rdgram_sqe sqe = { .opcode = RDGRAM_OP_SEND };
	struct rdfi_op *op = NULL;
	bool ended = false;
	size_t len;
	int err;

	err = flags & ~SEND_FLAGS ? -FI_EBADFLAGS : check_call(&ep->tx, msg);
	if (err)
		return err;
	len = set_buffer(&sqe, msg);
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
	if (flags & FI_INJECT)
		sqe.flags |= RDGRAM_F_BUFFERED;
	if ((flags & FI_INJECT) || !(flags & FI_COMPLETION))
		ep->lingers = true;

	if ((flags & (FI_INJECT | FI_COMPLETION)) == FI_INJECT) {
		sqe.flags |= RDGRAM_F_QUIET;
		rdfi_notice_endings(ep);
		err = rdfi_peer_take_loss(ep, msg->addr);
	} else {
		err = get_op(&ep->tx, &op);
		if (err)
			return conclude(ep, NULL, err, false);
		op->context = msg->context;
		op->flags = FI_SEND | (flags & KINDS);
		op->request = flags & FI_COMPLETION;
		sqe.cookie = (uintptr_t)op;
		if ((flags & FI_INJECT) && (flags & FI_TRANSMIT_COMPLETE))
			err = send_copy(op, &sqe, msg, len);
	}
	if (!err)
		err = submit_to(ep, &sqe, msg->addr, &ended);
	if (err == -EAGAIN && !op && len && len <= RDGRAM_INLINE_SIZE)
		err = inject_past_window(ep, &sqe, msg, len);
	if (err == -EAGAIN)
		rdfi_log_send_refused(ep, &sqe);
	return conclude(ep, op, err, ended);
}

static bool recv_flags_valid(uint64_t flags)
{
	if (flags & ~(RECV_FLAGS | (flags & FI_TAGGED ? PROBE_FLAGS : 0)))
		return false;
	return (flags & PROBE_FLAGS) != FI_DISCARD;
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
	return flags & (FI_PEEK | FI_DISCARD) ? 0 : set_buffer(sqe, msg);
}

static ssize_t post_recv(struct rdfi_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	struct rdgram_sqe sqe = { .opcode = RDGRAM_OP_RECV, .endpoint = ep->number };
	bool claimed = (flags & (FI_PEEK | FI_CLAIM)) == FI_CLAIM;
	bool ended = false;
	struct rdfi_op *op;
	int err;

	err = recv_flags_valid(flags) ? check_call(&ep->rx, msg) : -FI_EBADFLAGS;
	if (err)
		return err;
	if ((flags & FI_CLAIM) && !msg->context)
		return -FI_EINVAL;
	err = get_op(&ep->rx, &op);
	if (err)
		return conclude(ep, NULL, err, false);

	op->context = msg->context;
	op->flags = FI_RECV | (flags & KINDS);
	op->request = flags & (FI_COMPLETION | PROBE_FLAGS);
	if (flags & FI_PEEK)
		op->request |= FI_COMPLETION;
	op->tag = msg->tag;
	op->len = prepare_recv(&sqe, msg, flags);
	sqe.cookie = (uintptr_t)op;

	if ((ep->caps & FI_DIRECTED_RECV) && msg->addr != FI_ADDR_UNSPEC && !claimed)
		err = submit_to(ep, &sqe, msg->addr, &ended);
	else
		err = rdgram_submit(ep->queue, &sqe, 1);
	return conclude(ep, op, err < 0 ? err : 0, ended);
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
