// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The steps that all operations share, from the checks of a call to its result. */
#include <stdlib.h>
#include <string.h>

#include "provider.h"

int rdfi_check_call(const struct rdfi_side *side, const void *iov, size_t count)
{
	if (!side->ep->queue)
		return -FI_EOPBADSTATE;
	if (!side->cq)
		return -FI_ENOCQ;
	if (count > RDGRAM_IOV_MAX || (count && !iov))
		return -FI_EINVAL;
	return 0;
}

/* Returns the length in bytes, or SIZE_MAX if that overflows. */
size_t rdfi_set_buffer(struct rdgram_sqe *sqe, const struct iovec *iov, size_t count)
{
	size_t len = 0;

	if (count == 1) {
		sqe->buf = (uintptr_t)iov->iov_base;
		sqe->len = iov->iov_len;
		if (sqe->opcode == RDGRAM_OP_RECV)
			sqe->flags |= RDGRAM_F_INLINE;
		return sqe->len;
	}
	if (count) {
		sqe->flags |= RDGRAM_F_IOVEC;
		sqe->buf = (uintptr_t)iov;
		sqe->len = count;
	}
	for (size_t i = 0; i < count; i++)
		if (__builtin_add_overflow(len, iov[i].iov_len, &len))
			return SIZE_MAX;
	return len;
}

/*
 * A buffered operation completes before its delivery. A caller that wants both
 * its buffer back at once and word of delivery gets a plain one, of a copy.
 */
int rdfi_set_copy(struct rdfi_op *op, struct rdgram_sqe *sqe, const struct iovec *iov,
		  size_t count, size_t len)
{
	char *to = malloc(len ?: 1);

	if (!to)
		return -ENOMEM;
	op->copy = to;
	if (!(op->request & FI_COMPLETION) && len > RDGRAM_INLINE_SIZE)
		op->copied = len;
	sqe->flags &= ~(RDGRAM_F_IOVEC | RDGRAM_F_BUFFERED);
	sqe->buf = (uintptr_t)to;
	sqe->len = len;
	for (size_t i = 0; i < count; i++)
		if (iov[i].iov_len)
			to = mempcpy(to, iov[i].iov_base, iov[i].iov_len);
	return 0;
}

/* Take a record for @sqe, and name the limit if there is none. @kind is its completion's flags. */
int rdfi_begin(struct rdfi_side *side, struct rdgram_sqe *sqe, void *context, uint64_t kind,
	       uint64_t flags, struct rdfi_op **result)
{
	struct rdfi_ep *ep = side->ep;
	struct rdfi_op *op;
	int err;

	/* A program that only injects has no reason to reap. */
	if (rdfi_is_injection(flags))
		rdfi_progress(ep, NULL);
	err = rdfi_op_get(side, &op);
	if (err == -EAGAIN)
		rdfi_log_limit(ep, side == &ep->tx ? RDFI_LIMIT_TX : RDFI_LIMIT_RX);
	if (err)
		return err;

	op->context = context;
	op->flags = kind;
	op->request = flags & FI_COMPLETION;
	op->cntr = ep->cntrs[kind & FI_SEND ? RDFI_CNTR_SEND : kind & FI_RECV ? RDFI_CNTR_RECV :
			     kind & FI_READ ? RDFI_CNTR_READ : RDFI_CNTR_WRITE];
	sqe->cookie = (uintptr_t)op;
	*result = op;
	return 0;
}

static int submit_to_peer(struct rdfi_ep *ep, struct rdgram_sqe *sqe, struct rdfi_peer *peer)
{
	const struct rdfi_op *op = (struct rdfi_op *)(uintptr_t)sqe->cookie;
	size_t copied = op ? op->copied : 0;
	int err;

	if (copied && peer->copied + copied > ep->window) {
		rdfi_log_limit(ep, RDFI_LIMIT_WINDOW);
		return -EAGAIN;
	}
	sqe->peer = peer->handle;
	if (!peer->status)
		peer->lost = 0;
	err = rdgram_submit(ep->queue, sqe, 1);
	if (err < 0)
		return err;
	peer->copied += copied;
	peer->injected += !!(sqe->flags & RDGRAM_F_QUIET);
	return 0;
}

/*
 * Submit @sqe for the peer at @addr. If that has ended, returns why and sets
 * @ended. Starting a new conversation instead would hide that messages of the
 * old one were lost. A peer that was never reached does not stay ended.
 */
int rdfi_submit_to(struct rdfi_ep *ep, struct rdgram_sqe *sqe, fi_addr_t addr, bool *ended)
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
		if (peer->status && sqe->opcode != RDGRAM_OP_RECV && sqe->opcode != RDGRAM_OP_PEEK)
			break;

		err = submit_to_peer(ep, sqe, peer);
		if (err != -ESTALE)
			return err;
		if (peer->status)
			break;
		/* It went while this entry did not name it. */
		peer->handle = 0;
	}
	*ended = true;
	return peer->status;
}

/* Turn the result of a submission into the call's. @op may be NULL. */
ssize_t rdfi_conclude(struct rdfi_ep *ep, struct rdfi_op *op, int err, bool ended)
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

/* Submit a send or a one-sided operation, unless preparing it has failed with @err. */
ssize_t rdfi_transmit(struct rdfi_ep *ep, struct rdfi_op *op, struct rdgram_sqe *sqe,
		      fi_addr_t addr, uint64_t flags, int err)
{
	bool ended = false;

	if (flags & FI_FENCE)
		sqe->flags |= RDGRAM_F_FENCE;
	if (!(flags & FI_COMPLETION))
		ep->lingers = true;
	if (!err)
		err = rdfi_submit_to(ep, sqe, addr, &ended);
	if (err == -EAGAIN)
		rdfi_log_send_refused(ep, sqe);
	return rdfi_conclude(ep, op, err, ended && !rdfi_is_injection(flags));
}
