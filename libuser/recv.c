// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The blocking receives. Once a message has matched, its receive cannot be
 * cancelled: rdgram_recv() then waits for its end, and rdgram_recv_until()
 * leaves it to rdgram_reap().
 */
#include "blocking.h"

static int cancel(struct rdgram_queue *queue, const struct blocking_op *op, uint16_t flags)
{
	const struct rdgram_sqe sqe = {
		.opcode = RDGRAM_OP_CANCEL,
		.flags = flags,
		.cookie = op->sqe.cookie,
	};

	return rdgram_blocking_submit(queue, &sqe);
}

/* @late is for the cancel at the deadline. After a signal the caller may still want its message. */
static int wait_for_message(struct rdgram_queue *queue, struct blocking_op *op, uint16_t late,
			    uint64_t deadline)
{
	bool woken = false;
	int err = rdgram_blocking_wait(queue, op, deadline, &woken);
	int refusal;

	if (!err)
		return op->cqe.status;

	/* No message may ever come, so a cancel that found no memory has to be repeated. */
	while ((refusal = cancel(queue, op, err == -ETIMEDOUT ? late : 0)) == -ENOMEM &&
	       !rdgram_blocking_poll(queue, op))
		rdgram_blocking_pause();
	if (!refusal) {
		rdgram_blocking_poll(queue, op);
		return err;
	}

	/* A message has matched, and decides the result. */
	rdgram_blocking_finish(queue, op, &woken);
	if (op->done && op->cqe.status != -ECANCELED)
		err = op->cqe.status;

	/* A wake that the result does not show is left for the next wait. */
	if (woken && err != -EINTR)
		rdgram_wake(queue);
	return err;
}

/* Be done with @op, whose completion, if it has come, goes to @result. */
static void conclude(struct rdgram_queue *queue, struct blocking_op *op, struct rdgram_cqe *result)
{
	if (op->done)
		*result = op->cqe;
	rdgram_blocking_abandon(queue, op);
}

static int receive_or_cancel(struct rdgram_queue *queue, const struct rdgram_sqe *sqe,
			     uint16_t late, struct rdgram_cqe *result, uint64_t deadline)
{
	struct blocking_op *op;
	int err = rdgram_blocking_start(queue, sqe, deadline, &op);

	if (err)
		return err;
	err = wait_for_message(queue, op, late, deadline);
	conclude(queue, op, result);
	return err;
}

static int receive_whole(struct rdgram_queue *queue, const struct rdgram_sqe *sqe,
			 struct rdgram_cqe *result, uint64_t deadline)
{
	return receive_or_cancel(queue, sqe, 0, result, deadline);
}

static int receive_or_drop(struct rdgram_queue *queue, const struct rdgram_sqe *sqe,
			   struct rdgram_cqe *result, uint64_t deadline)
{
	if (sqe->peer == RDGRAM_ANY_PEER)
		return -ESTALE;
	return queue_need(queue, RDGRAM_FEATURE_SERVERS) ?:
	       receive_or_cancel(queue, sqe, RDGRAM_F_DROP, result, deadline);
}

/*
 * Wait for a message that @recv would match, and describe it in @result. A peek
 * has no buffer and takes nothing, so one that cannot be cancelled does no harm.
 */
static int peek(struct rdgram_queue *queue, const struct rdgram_sqe *recv,
		struct rdgram_cqe *result, uint64_t deadline)
{
	struct rdgram_sqe sqe = *recv;
	struct blocking_op *op;
	bool woken;
	int err;

	sqe.opcode = RDGRAM_OP_PEEK;
	sqe.flags |= RDGRAM_F_WAIT;
	sqe.buf = 0;
	sqe.len = 0;
	err = rdgram_blocking_start(queue, &sqe, deadline, &op);
	if (err)
		return err;

	err = rdgram_blocking_wait(queue, op, deadline, &woken);
	if (err) {
		cancel(queue, op, 0);
		rdgram_blocking_poll(queue, op);
	} else {
		*result = op->cqe;
		err = result->status;
	}
	rdgram_blocking_abandon(queue, op);
	return err;
}

/* Receive the message that a peek has described in @result. -ENOMSG if it has gone. */
static int take_peeked(struct rdgram_queue *queue, const struct rdgram_sqe *recv,
		       struct rdgram_cqe *result, uint64_t deadline)
{
	struct rdgram_sqe sqe = *recv;
	struct blocking_op *op;
	bool woken = false;
	int err;

	sqe.peer = result->peer;
	sqe.tag = result->tag;
	sqe.ignore = 0;
	err = rdgram_blocking_start(queue, &sqe, deadline, &op);
	if (err)
		return err == -ESTALE ? -ENOMSG : err;

	/* It has matched at once or not at all, and only then can it be cancelled. */
	if (!rdgram_blocking_poll(queue, op) && !cancel(queue, op, 0)) {
		rdgram_blocking_abandon(queue, op);
		return -ENOMSG;
	}

	err = rdgram_blocking_wait(queue, op, deadline, &woken);
	if (!op->done && (err == -ETIMEDOUT || err == -EINTR)) {
		op->callers_cookie = recv->cookie;
		rdgram_blocking_set_state(queue, op, BLOCKING_HANDED_OVER);
		result->status = err;
		return -EINPROGRESS;
	}
	rdgram_blocking_finish(queue, op, &woken);
	if (op->done && (op->cqe.status != -ECANCELED || !err))
		err = op->cqe.status;
	conclude(queue, op, result);
	if (woken && err != -EINTR)
		rdgram_wake(queue);
	return err;
}

/* Peeking first names the sender, which the caller needs to give up on a slow message. */
static int receive_until(struct rdgram_queue *queue, const struct rdgram_sqe *sqe,
			 struct rdgram_cqe *result, uint64_t deadline)
{
	int err;

	do {
		*result = (struct rdgram_cqe){};
		err = peek(queue, sqe, result, deadline) ?:
		      take_peeked(queue, sqe, result, deadline);
	} while (err == -ENOMSG);
	return err;
}

typedef int receive_fn(struct rdgram_queue *queue, const struct rdgram_sqe *sqe,
		       struct rdgram_cqe *result, uint64_t deadline);

static int receive(struct rdgram_queue *queue, receive_fn *how, struct rdgram_sqe *sqe,
		   struct rdgram_cqe *cqe, uint64_t deadline)
{
	struct rdgram_cqe result = {};
	int err = -EPERM;

	sqe->opcode = RDGRAM_OP_RECV;
	sqe->flags = RDGRAM_F_TAGGED;
	if (queue_owned(queue)) {
		queue_lock(queue);
		err = how(queue, sqe, &result, deadline);
		rdgram_held_announce(queue);
		queue_unlock(queue);
	}

	result.opcode = RDGRAM_OP_RECV;
	result.cookie = sqe->cookie;
	if (err != -EINPROGRESS)
		result.status = err;
	if (cqe)
		*cqe = result;
	return err;
}

int rdgram_recv(struct rdgram_queue *queue, uint32_t endpoint, uint64_t peer, void *buf,
		size_t len, uint64_t tag, uint64_t ignore, struct rdgram_cqe *cqe,
		uint64_t deadline)
{
	struct rdgram_sqe sqe = {
		.endpoint = endpoint,
		.peer = peer,
		.buf = (uintptr_t)buf,
		.len = len,
		.tag = tag,
		.ignore = ignore,
	};

	return receive(queue, receive_whole, &sqe, cqe, deadline);
}

int rdgram_recv_until(struct rdgram_queue *queue, uint32_t endpoint, uint64_t peer, void *buf,
		      size_t len, uint64_t tag, uint64_t ignore, uint64_t cookie,
		      struct rdgram_cqe *cqe, uint64_t deadline)
{
	struct rdgram_sqe sqe = {
		.endpoint = endpoint,
		.cookie = cookie,
		.peer = peer,
		.buf = (uintptr_t)buf,
		.len = len,
		.tag = tag,
		.ignore = ignore,
	};

	return receive(queue, receive_until, &sqe, cqe, deadline);
}

int rdgram_recv_or_drop(struct rdgram_queue *queue, uint64_t peer, void *buf, size_t len,
			uint64_t tag, struct rdgram_cqe *cqe, uint64_t deadline)
{
	struct rdgram_sqe sqe = { .peer = peer, .buf = (uintptr_t)buf, .len = len, .tag = tag };

	return receive(queue, receive_or_drop, &sqe, cqe, deadline);
}
