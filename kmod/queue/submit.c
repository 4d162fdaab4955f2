// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Consuming the submission ring. A batch of entries is copied, checked and
 * turned into requests, which may sleep, and then handed over in one lock round.
 */
#include <linux/compat.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "queue.h"

/* A send up to this size is copied at once, and shares packets with its neighbours. */
#define RDGRAM_COPY_MAX		2048

#define RDGRAM_SEND_FLAGS \
	(RDGRAM_F_TAGGED | RDGRAM_F_DATA | RDGRAM_F_IOVEC | RDGRAM_F_BUFFERED | RDGRAM_F_QUIET)
#define RDGRAM_RECV_FLAGS \
	(RDGRAM_F_TAGGED | RDGRAM_F_IOVEC | RDGRAM_F_QUIET | RDGRAM_F_CLAIM | RDGRAM_F_DROP | \
	 RDGRAM_F_INLINE)
#define RDGRAM_PEEK_FLAGS	(RDGRAM_F_TAGGED | RDGRAM_F_WAIT | RDGRAM_F_CLAIM)

static bool rdgram_sqe_valid(const struct rdgram_sqe *sqe)
{
	u16 flags = sqe->flags;

	if (sqe->reserved || (!(flags & RDGRAM_F_TAGGED) && (sqe->tag || sqe->ignore)) ||
	    (flags & RDGRAM_F_IOVEC && sqe->len > RDGRAM_IOV_MAX) || sqe->len > S64_MAX)
		return false;

	switch (sqe->opcode) {
	case RDGRAM_OP_SEND:
		return !(flags & ~RDGRAM_SEND_FLAGS) && !sqe->ignore &&
		       (flags & RDGRAM_F_DATA || !sqe->data);
	case RDGRAM_OP_RECV:
		if (flags & RDGRAM_F_DROP && (sqe->buf || sqe->len || flags & RDGRAM_F_IOVEC))
			return false;
		if (flags & RDGRAM_F_INLINE &&
		    flags & (RDGRAM_F_IOVEC | RDGRAM_F_QUIET | RDGRAM_F_DROP))
			return false;
		return !(flags & ~RDGRAM_RECV_FLAGS) &&
		       (flags & RDGRAM_F_CLAIM ? !(flags & RDGRAM_F_TAGGED) : !sqe->data);
	case RDGRAM_OP_PEEK:
		return !(flags & ~RDGRAM_PEEK_FLAGS) && !sqe->buf && !sqe->len && !sqe->data;
	case RDGRAM_OP_CANCEL:
		return !flags && !sqe->peer && !sqe->buf && !sqe->len && !sqe->data;
	default:
		return false;
	}
}

static int rdgram_iovec_get(struct iovec *iov, const void __user *from, u32 i)
{
	struct compat_iovec compat;

	if (!in_compat_syscall())
		return copy_from_user(iov, from + i * sizeof(*iov), sizeof(*iov)) ? -EFAULT : 0;
	if (copy_from_user(&compat, from + i * sizeof(compat), sizeof(compat)))
		return -EFAULT;
	iov->iov_base = compat_ptr(compat.iov_base);
	iov->iov_len = compat.iov_len;
	return 0;
}

/* import_iovec() would cut the total at 2 GiB. */
static int rdgram_request_get_iovec(struct rdgram_request *req)
{
	u32 i, nr = req->op.len;
	u64 total = 0;

	req->op.len = 0;
	req->iov = kmalloc_array(nr, sizeof(*req->iov), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!req->iov)
		return -ENOMEM;
	for (i = 0; i < nr; i++) {
		if (rdgram_iovec_get(&req->iov[i], req->buf, i))
			return -EFAULT;
		if (req->iov[i].iov_len > S64_MAX - total)
			return -EINVAL;
		total += req->iov[i].iov_len;
	}
	req->op.len = total;
	return 0;
}

/* This may wait for a page, but holds nothing that another call needs. */
static int rdgram_request_get_data(struct rdgram_request *req)
{
	struct rdgram_op *op = &req->op;
	void *to = req->data;

	if (op->len > (op->flags & RDGRAM_F_BUFFERED ? RDGRAM_EAGER_MAX : RDGRAM_COPY_MAX))
		return 0;
	if (op->len > sizeof(req->data)) {
		req->copy = kvmalloc(op->len, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
		if (!req->copy)
			return -ENOMEM;
		to = req->copy;
	}
	op->tx.data = to;
	return rdgram_user_read(req, 0, to, op->len) == op->len ? 0 : -EFAULT;
}

/* A bad pointer makes an operation that fails; anything else that is wrong, a refusal. */
static int rdgram_request_prepare(struct rdgram_request *req, const struct rdgram_sqe *sqe)
{
	bool send = sqe->opcode == RDGRAM_OP_SEND;
	int err = 0;

	if (!rdgram_sqe_valid(sqe))
		return -EINVAL;
	rdgram_op_init(&req->op, sqe);
	req->buf = u64_to_user_ptr(sqe->buf);
	req->kind = send ? RDGRAM_KIND_SEND : RDGRAM_KIND_RECV;
	/* Until it is accepted, its completion is where we keep whom it is for. */
	req->op.cqe.endpoint = sqe->endpoint;
	req->op.cqe.peer = sqe->peer;

	if (sqe->flags & RDGRAM_F_INLINE)
		req->op.rx.data = req->data;
	if (sqe->flags & RDGRAM_F_IOVEC)
		err = rdgram_request_get_iovec(req);
	if (!err && send)
		err = rdgram_request_get_data(req);
	if (err != -EFAULT)
		return err;
	req->op.cqe.status = err;
	return 0;
}

/* Takes @req only if it returns 0. */
static int rdgram_submit_one(struct rdgram_queue *queue, struct rdgram_request *req)
{
	struct rdgram_op *op = &req->op;
	enum rdgram_kind kind = req->kind;
	struct rdgram_peer *peer;
	struct rdgram_ep *ep;
	int err;

	if (unlikely(queue->shut))
		return -ESHUTDOWN;
	err = rdgram_resolve(queue, op->cqe.endpoint, op->cqe.peer, &ep, &peer);
	if (err)
		return err;
	if (unlikely(op->cqe.opcode == RDGRAM_OP_CANCEL)) {
		err = rdgram_recv_cancel(&queue->core, ep, op);
		if (!err)
			rdgram_request_free(queue, req);
		return err;
	}
	if (kind == RDGRAM_KIND_SEND && !peer)
		return -ESTALE;
	if (!ep)
		return -EBADF;
	err = rdgram_limit_check(queue, kind);
	if (err)
		return err;

	rdgram_limit_add(queue, kind, 1);
	err = kind == RDGRAM_KIND_SEND ? rdgram_send_submit(peer, op) :
					 rdgram_recv_submit(ep, peer, op);
	if (err)
		rdgram_limit_add(queue, kind, -1);
	return err;
}

/* See a long search through, leaving the lock and the processor to others between its slices. */
static int rdgram_submit_search(struct rdgram_queue *queue, struct rdgram_request *req)
	__must_hold(&queue->lock)
{
	int err;

	do {
		if (fatal_signal_pending(current))
			return -EINTR;
		rdgram_queue_unlock(queue);
		cond_resched();
		rdgram_queue_lock(queue);
		err = rdgram_submit_one(queue, req);
	} while (err == -EINPROGRESS);
	return err;
}

/* At the cgroup's limit only a receive frees memory, so the first few must not need any. */
static bool rdgram_submit_may_overdraw(const struct rdgram_queue *queue)
{
	return READ_ONCE(queue->limits[RDGRAM_KIND_RECV].unreaped) < RDGRAM_SUBMIT_BATCH;
}

/* An entry that finds no memory is refused, and is the @first of its batch when tried again. */
static struct rdgram_request *rdgram_submit_request(struct rdgram_queue *queue, u8 opcode,
						    bool first)
{
	if (unlikely(first && opcode == RDGRAM_OP_CANCEL))
		return &queue->cancel;
	return rdgram_request_alloc(&queue->spare, first && opcode == RDGRAM_OP_RECV &&
				    rdgram_submit_may_overdraw(queue));
}

/* Returns why it stopped short of @count entries, or 0. */
static int rdgram_submit_batch(struct rdgram_queue *queue, u32 count)
	__acquires(&queue->lock)
{
	struct rdgram_request **reqs = queue->batch;
	struct rdgram_rings *rings = &queue->rings;
	u32 i, good = 0, made = 0, mask = rings->sq_entries - 1;
	int err = 0, refusal;

	while (good < count && !err) {
		struct rdgram_sqe sqe = rings->sqes[(rings->sq_head + good) & mask];

		/* From here on only our copy is read. */
		barrier_data(&sqe);
		reqs[made] = rdgram_submit_request(queue, sqe.opcode, !made);
		err = reqs[made] ? rdgram_request_prepare(reqs[made++], &sqe) : -ENOMEM;
		good += !err;
	}

	rdgram_queue_lock(queue);
	for (i = 0; i < good; i++) {
		/* Sends stay together, to share packets. */
		if (reqs[i]->kind == RDGRAM_KIND_RECV)
			rdgram_queue_yield(queue);
		refusal = rdgram_submit_one(queue, reqs[i]);
		if (unlikely(refusal == -EINPROGRESS))
			refusal = rdgram_submit_search(queue, reqs[i]);
		if (refusal) {
			err = refusal;
			break;
		}
	}
	rings->sq_head += i;
	while (i < made)
		rdgram_request_free(queue, reqs[i++]);
	rdgram_requests_refill(queue);
	return err;
}

/*
 * Needs submit_mutex. Returns why an entry was refused, or 0, and leaves the
 * lock held so that the caller's next steps share the round.
 */
int rdgram_submit(struct rdgram_queue *queue)
	__acquires(&queue->lock)
{
	struct rdgram_rings *rings = &queue->rings;
	/* Pairs with the process's release, after it has written the entries. */
	u32 tail = smp_load_acquire(&rings->shared->sq_tail);
	int err;

	lockdep_assert_held(&queue->submit_mutex);
	if (tail - rings->sq_head > rings->sq_entries) {
		rdgram_queue_lock(queue);
		return -EINVAL;
	}
	for (;;) {
		err = rdgram_submit_batch(queue, min_t(u32, tail - rings->sq_head,
						       RDGRAM_SUBMIT_BATCH));
		if (err || rings->sq_head == tail)
			break;
		rdgram_queue_unlock(queue);
		cond_resched();
	}
	/* The process may write over the entries once it sees this. */
	smp_store_release(&rings->shared->sq_head, rings->sq_head);
	return err;
}
