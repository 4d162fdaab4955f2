// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Consuming the submission ring. A batch of entries is copied, checked and
 * turned into requests, which may sleep, and then handed over in one lock round.
 */
#include <linux/compat.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "../compat/pkeys.h"
#include "queue.h"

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

/* buffer->len starts as the number of entries. import_iovec() would cut the total at 2 GiB. */
static int rdgram_buffer_get_iovec(struct rdgram_buffer *buffer)
{
	u32 i, nr = buffer->len;
	u64 total = 0;

	buffer->len = 0;
	buffer->iov = kmalloc_array(nr, sizeof(*buffer->iov), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!buffer->iov)
		return -ENOMEM;
	for (i = 0; i < nr; i++) {
		if (rdgram_iovec_get(&buffer->iov[i], buffer->base, i))
			return -EFAULT;
		if (buffer->iov[i].iov_len > S64_MAX - total)
			return -EINVAL;
		total += buffer->iov[i].iov_len;
	}
	buffer->len = total;
	return 0;
}

/* Room for a copy of the message, or NULL. */
static u8 *rdgram_request_room(struct rdgram_queue *queue, struct rdgram_request *req, u16 len)
{
	if (len <= sizeof(req->data))
		return req->data;
	req->copy = rdgram_copy_alloc(queue, len);
	req->copy_len = len;
	return req->copy;
}

/* This may wait for a page, but holds nothing that another call needs. */
static int rdgram_request_get_data(struct rdgram_queue *queue, struct rdgram_request *req)
{
	struct rdgram_op *op = &req->op;
	u64 len = op->buffer.len;
	u8 *to;

	if (len > (op->flags & RDGRAM_F_BUFFERED ? RDGRAM_EAGER_MAX : RDGRAM_COPY_MAX))
		return 0;
	to = rdgram_request_room(queue, req, len);
	if (!to)
		return -ENOMEM;
	op->tx.data = to;
	return rdgram_user_read(&op->buffer, 0, to, len) == len ? 0 : -EFAULT;
}

/* Likewise. The buffer starts as the struct rdgram_atomic, and ends as the results. */
static noinline int rdgram_request_get_atomic(struct rdgram_queue *queue,
					      struct rdgram_request *req)
{
	struct rdgram_op *op = &req->op;
	struct rdgram_atomic atomic;
	u32 operands;
	u8 *to;
	int err;

	err = rdgram_arg_get(&atomic, sizeof(atomic), op->buffer.base) ?:
	      rdgram_atomic_init(op, &atomic);
	if (err)
		return err;
	op->buffer.base = u64_to_user_ptr(atomic.results);
	to = rdgram_request_room(queue, req, op->tx.len);
	if (!to)
		return -ENOMEM;
	op->tx.data = to;
	operands = min_t(u32, op->tx.len, rdgram_atomic_bytes(op->data));
	if (copy_from_user(to, u64_to_user_ptr(atomic.operands), operands) ||
	    (op->tx.len > operands &&
	     copy_from_user(to + operands, u64_to_user_ptr(atomic.comparands), operands)))
		return -EFAULT;
	return 0;
}

/* A bad pointer makes an operation that fails; anything else that is wrong, a refusal. */
static int rdgram_request_prepare(struct rdgram_queue *queue, struct rdgram_request *req,
				  const struct rdgram_sqe *sqe)
{
	struct rdgram_op *op = &req->op;
	int err = 0;

	if (!rdgram_sqe_valid(sqe))
		return -EINVAL;
	rdgram_op_init(op, sqe);
	op->buffer.base = u64_to_user_ptr(sqe->buf);
	op->buffer.pkeys = rdgram_pkeys_read();
	/* Until it is accepted, its completion is where we keep whom it is for. */
	op->result.cqe.endpoint = sqe->endpoint;
	op->result.cqe.peer = sqe->peer;

	if (sqe->flags & RDGRAM_F_IOVEC)
		err = rdgram_buffer_get_iovec(&op->buffer);
	if (!err && rdgram_opdefs[op->opcode].sends)
		err = rdgram_request_get_data(queue, req);
	else if (unlikely(op->opcode == RDGRAM_OP_ATOMIC))
		err = rdgram_request_get_atomic(queue, req);
	if (err != -EFAULT)
		return err;
	op->result.cqe.status = err;
	return 0;
}

static void rdgram_limit_add(struct rdgram_limit *limit, int n)
{
	limit->active += n;
	limit->unreaped += n;
}

/* Takes @req only if it returns 0. */
int rdgram_submit_request(struct rdgram_queue *queue, struct rdgram_request *req)
{
	struct rdgram_op *op = &req->op;
	const struct rdgram_opdef *def = &rdgram_opdefs[op->opcode];
	enum rdgram_kind kind = def->kind;
	struct rdgram_endpoint *ep;
	struct rdgram_peer *peer;
	int err;

	if (unlikely(queue->shut))
		return -ESHUTDOWN;
	err = rdgram_resolve(queue, op->result.cqe.endpoint, op->result.cqe.peer, &ep, &peer);
	if (err)
		return err;
	if (def->target == RDGRAM_TARGET_PEER && !peer)
		return -ESTALE;
	if (def->target == RDGRAM_TARGET_ENDPOINT && !ep)
		return -EBADF;
	if (unlikely(kind == RDGRAM_KIND_NONE || req->blocking)) {
		err = rdgram_op_submit(&queue->core, ep, peer, op);
		if (!err && !req->blocking)
			rdgram_request_free(queue, req);
		return err;
	}
	err = rdgram_limit_check(queue, kind, peer);
	if (err)
		return err;

	/* It is counted before the protocol sees it, since it may complete at once. */
	rdgram_limit_add(&queue->limits[kind], 1);
	err = rdgram_op_submit(&queue->core, ep, peer, op);
	if (err)
		rdgram_limit_add(&queue->limits[kind], -1);
	return err;
}

/* See a long submission through, a slice at a time. */
static int rdgram_submit_slices(struct rdgram_queue *queue, struct rdgram_request *req)
	__must_hold(&queue->lock)
{
	int err;

	do {
		if (fatal_signal_pending(current))
			return -EINTR;
		rdgram_queue_relax(queue);
		err = rdgram_submit_request(queue, req);
	} while (err == -EINPROGRESS);
	return err;
}

/* At the cgroup's limit only a receive frees memory, so the first few must not need any. */
static bool rdgram_submit_may_overdraw(const struct rdgram_queue *queue)
{
	return READ_ONCE(queue->limits[RDGRAM_KIND_RECV].unreaped) < RDGRAM_SUBMIT_BATCH;
}

/* An entry that finds no memory is refused, and is the @first of its batch when tried again. */
static struct rdgram_request *rdgram_submit_alloc(struct rdgram_queue *queue, u8 opcode, bool first)
{
	if (unlikely(first && (opcode == RDGRAM_OP_CANCEL || opcode == RDGRAM_OP_CANCEL_SEND)))
		return &queue->cancel;
	return rdgram_request_alloc(&queue->requests.spare, first && opcode == RDGRAM_OP_RECV &&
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
		reqs[made] = rdgram_submit_alloc(queue, sqe.opcode, !made);
		err = reqs[made] ? rdgram_request_prepare(queue, reqs[made++], &sqe) : -ENOMEM;
		good += !err;
	}

	rdgram_queue_lock(queue);
	for (i = 0; i < good; i++) {
		/* Sends stay together, to share packets. */
		if (reqs[i]->op.kind != RDGRAM_KIND_SEND)
			rdgram_queue_yield(queue);
		refusal = rdgram_submit_request(queue, reqs[i]);
		if (unlikely(refusal == -EINPROGRESS))
			refusal = rdgram_submit_slices(queue, reqs[i]);
		if (refusal) {
			err = refusal;
			break;
		}
	}
	rings->sq_head += i;
	while (i < made)
		rdgram_request_free(queue, reqs[i++]);
	rdgram_stocks_refill(queue);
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
		rdgram_queue_progress(queue, RDGRAM_STEPS);
		rdgram_queue_unlock(queue);
		cond_resched();
	}
	/* The process may write over the entries once it sees this. */
	smp_store_release(&rings->shared->sq_head, rings->sq_head);
	return err;
}
