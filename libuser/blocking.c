// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The blocking helpers, rdgram_send() and rdgram_recv(). */
#include <stdlib.h>
#include <time.h>

#include "queue.h"

#define RETRY_NS	1000000

/*
 * An operation of a helper. A send cannot be cancelled, so one that was
 * interrupted stays on the queue's list until the call is repeated.
 */
struct blocking_op {
	struct blocking_op *next;
	struct rdgram_sqe sqe;
	struct rdgram_cqe cqe;
	bool done;
};

static struct blocking_op *op_create(struct rdgram_queue *queue, const struct rdgram_sqe *sqe)
{
	struct blocking_op *op = malloc(sizeof(*op));

	if (!op)
		return NULL;
	*op = (struct blocking_op){ .next = queue->blocking, .sqe = *sqe };
	/* Neither a pointer nor a count, so no cookie of the caller's. */
	op->sqe.cookie = (uintptr_t)op ^ 0xd7d7ULL << 48;
	queue->blocking = op;
	return op;
}

static void op_destroy(struct rdgram_queue *queue, struct blocking_op *op)
{
	struct blocking_op **link = &queue->blocking;

	while (*link != op)
		link = &(*link)->next;
	*link = op->next;
	free(op);
}

void rdgram_blocking_free(struct rdgram_queue *queue)
{
	while (queue->blocking)
		op_destroy(queue, queue->blocking);
}

/* Returns whether @cqe was a helper's. */
bool rdgram_blocking_complete(struct rdgram_queue *queue, const struct rdgram_cqe *cqe)
{
	for (struct blocking_op *op = queue->blocking; op; op = op->next) {
		if (op->sqe.cookie == cqe->cookie && !op->done) {
			op->cqe = *cqe;
			op->done = true;
			return true;
		}
	}
	return false;
}

/* Take some completions, or else sleep until there are some or @what holds. */
static int advance(struct rdgram_queue *queue, unsigned int what, uint64_t deadline, bool *woken)
{
	int ret = rdgram_held_collect(queue);

	if (ret)
		return ret < 0 ? ret : 0;

	ret = rdgram_ring_wait(queue, RDGRAM_READY_COMPLETION | what, deadline);
	if (ret < 0)
		return ret;
	if (!(ret & RDGRAM_READY_WOKEN))
		return 0;
	*woken = true;
	return -EINTR;
}

static int op_submit(struct rdgram_queue *queue, struct blocking_op *op, uint64_t deadline)
{
	bool woken;
	int ret;

	/* Held completions no longer count against the kernel's limits. */
	if (queue->held.count >= (size_t)queue->setup.send_limit + queue->setup.recv_limit)
		return -ENOBUFS;

	while ((ret = rdgram_submit(queue, &op->sqe, 1)) == -EAGAIN) {
		ret = advance(queue, RDGRAM_READY_ROOM, deadline, &woken);
		if (ret)
			break;
	}
	return ret < 0 ? ret : 0;
}

static int op_wait(struct rdgram_queue *queue, struct blocking_op *op, uint64_t deadline,
		   bool *woken)
{
	int err = 0;

	while (!op->done && !err)
		err = advance(queue, 0, deadline, woken);
	return err;
}

/* Wait through anything: the kernel has the buffer, and the call may not return before it. */
static void op_finish(struct rdgram_queue *queue, struct blocking_op *op, bool *woken)
{
	const struct timespec pause = { .tv_nsec = RETRY_NS };

	while (!op->done) {
		int err = op_wait(queue, op, RDGRAM_FOREVER, woken);

		/* Memory is short, or a shutdown is still completing operations. */
		if (err == -ENOMEM || err == -ESHUTDOWN)
			nanosleep(&pause, NULL);
		else if (err != -EINTR)
			break;
	}
}

static struct blocking_op *find_send(struct rdgram_queue *queue, const struct rdgram_sqe *sqe)
{
	for (struct blocking_op *op = queue->blocking; op; op = op->next)
		if (op->sqe.peer == sqe->peer && op->sqe.buf == sqe->buf &&
		    op->sqe.len == sqe->len && op->sqe.tag == sqe->tag)
			return op;
	return NULL;
}

static bool peer_is_gone(struct rdgram_queue *queue, uint64_t peer)
{
	struct rdgram_peer_info info = { .size = sizeof(info) };

	return rdgram_peer_query(queue, peer, &info) == -ESTALE;
}

/* Keep the list bounded: nobody comes back for a send whose peer was discarded. */
static int forget_abandoned_sends(struct rdgram_queue *queue)
{
	struct blocking_op *op, *next;
	size_t count = 0;

	for (op = queue->blocking; op; op = next) {
		next = op->next;
		if (op->done && (op->cqe.status == -ECANCELED ||
				 (count + 1 >= queue->setup.send_limit &&
				  peer_is_gone(queue, op->sqe.peer))))
			op_destroy(queue, op);
		else
			count++;
	}
	return count > queue->setup.send_limit ? -ENOBUFS : 0;
}

static int send_and_wait(struct rdgram_queue *queue, const struct rdgram_sqe *sqe,
			 uint64_t deadline)
{
	struct blocking_op *op = find_send(queue, sqe);
	bool woken;
	int err;

	if (!op) {
		err = forget_abandoned_sends(queue);
		if (err)
			return err;
		op = op_create(queue, sqe);
		if (!op)
			return -ENOMEM;
		err = op_submit(queue, op, deadline);
		if (err)
			goto destroy;
	}

	err = op_wait(queue, op, deadline, &woken);
	if (err == -ESHUTDOWN)
		op_finish(queue, op, &woken);
	if (!op->done)
		return err;
	if (op->cqe.status != -ECANCELED || !err)
		err = op->cqe.status;
destroy:
	op_destroy(queue, op);
	return err;
}

int rdgram_send(struct rdgram_queue *queue, uint64_t peer, const void *buf, size_t len,
		uint64_t tag, uint64_t deadline)
{
	const struct rdgram_sqe sqe = {
		.opcode = RDGRAM_OP_SEND,
		.flags = RDGRAM_F_TAGGED,
		.peer = peer,
		.buf = (uintptr_t)buf,
		.len = len,
		.tag = tag,
	};
	int err;

	if (!*queue->owned)
		return -EPERM;

	err = send_and_wait(queue, &sqe, deadline);
	rdgram_held_announce(queue);
	return err;
}

static int wait_for_message(struct rdgram_queue *queue, struct blocking_op *op, uint64_t deadline)
{
	bool woken = false;
	int err = op_wait(queue, op, deadline, &woken);

	if (!err)
		return op->cqe.status;

	/* This fails if a message has matched, which then decides the result. */
	rdgram_cancel(queue, op->sqe.cookie);
	op_finish(queue, op, &woken);
	if (op->done && op->cqe.status != -ECANCELED)
		err = op->cqe.status;

	/* A wake that the result does not show is left for the next wait. */
	if (woken && err != -EINTR)
		rdgram_wake(queue);
	return err;
}

int rdgram_recv(struct rdgram_queue *queue, uint32_t endpoint, uint64_t peer, void *buf,
		size_t len, uint64_t tag, uint64_t ignore, struct rdgram_cqe *cqe,
		uint64_t deadline)
{
	const struct rdgram_sqe sqe = {
		.opcode = RDGRAM_OP_RECV,
		.flags = RDGRAM_F_TAGGED,
		.endpoint = endpoint,
		.peer = peer,
		.buf = (uintptr_t)buf,
		.len = len,
		.tag = tag,
		.ignore = ignore,
	};
	struct rdgram_cqe result = { .opcode = RDGRAM_OP_RECV };
	struct blocking_op *op;
	int err = -EPERM;

	if (!*queue->owned)
		goto report;
	err = -ENOMEM;
	op = op_create(queue, &sqe);
	if (!op)
		goto report;

	err = op_submit(queue, op, deadline) ?: wait_for_message(queue, op, deadline);
	if (op->done)
		result = op->cqe;
	op_destroy(queue, op);
	rdgram_held_announce(queue);
report:
	result.cookie = 0;
	result.status = err;
	if (cqe)
		*cqe = result;
	return err;
}
