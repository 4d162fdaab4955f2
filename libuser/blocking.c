// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The operations of the blocking helpers in send.c and recv.c, and waiting for them. */
#include <stdlib.h>
#include <time.h>

#include "blocking.h"

#define RETRY_NS	1000000
#define ROOM_RETRY_NS	10000000

void rdgram_blocking_pause(void)
{
	nanosleep(&(const struct timespec){ .tv_nsec = RETRY_NS }, NULL);
}

/* Contended only by a flush that runs beside a helper. */
void rdgram_blocking_lock(struct rdgram_queue *queue)
{
	while (exchange(&queue->blocking_locked, true))
		rdgram_blocking_pause();
}

void rdgram_blocking_unlock(struct rdgram_queue *queue)
{
	store_release(&queue->blocking_locked, false);
}

static struct blocking_op *op_create(struct rdgram_queue *queue, const struct rdgram_sqe *sqe)
{
	struct blocking_op *op = malloc(sizeof(*op));

	if (!op)
		return NULL;
	*op = (struct blocking_op){ .next = queue->blocking, .sqe = *sqe };
	/* Neither a pointer nor a count, so no cookie of the caller's. */
	op->sqe.cookie = (uintptr_t)op ^ 0xd7d7ULL << 48;

	rdgram_blocking_lock(queue);
	store_release(&queue->blocking, op);
	rdgram_blocking_unlock(queue);
	return op;
}

void rdgram_blocking_destroy(struct rdgram_queue *queue, struct blocking_op *op)
{
	struct blocking_op **link = &queue->blocking;

	while (*link != op)
		link = &(*link)->next;
	rdgram_blocking_lock(queue);
	store_release(link, op->next);
	rdgram_blocking_unlock(queue);
	free(op);
}

/* Takes no lock: no other thread is left, and a forked child may find it held. */
void rdgram_blocking_free(struct rdgram_queue *queue)
{
	while (queue->blocking) {
		struct blocking_op *op = queue->blocking;

		queue->blocking = op->next;
		free(op);
	}
}

void rdgram_blocking_set_state(struct rdgram_queue *queue, struct blocking_op *op,
			       enum blocking_state state)
{
	rdgram_blocking_lock(queue);
	op->state = state;
	rdgram_blocking_unlock(queue);
}

/* Have @op freed, now or at its completion. */
void rdgram_blocking_abandon(struct rdgram_queue *queue, struct blocking_op *op)
{
	if (op->done)
		rdgram_blocking_destroy(queue, op);
	else
		rdgram_blocking_set_state(queue, op, BLOCKING_ABANDONED);
}

/* Returns whether @cqe was for a helper. If not, it is now fit for rdgram_reap(). */
bool rdgram_blocking_complete(struct rdgram_queue *queue, struct rdgram_cqe *cqe)
{
	struct blocking_op *op = queue->blocking;

	while (op && (op->sqe.cookie != cqe->cookie || op->done))
		op = op->next;
	if (!op)
		return false;

	op->cqe = *cqe;
	op->done = true;
	switch (op->state) {
	case BLOCKING_AWAITED:
		break;
	case BLOCKING_INTERRUPTED:
		rdgram_send_note_completion(queue, op);
		break;
	case BLOCKING_HANDED_OVER:
		cqe->cookie = op->callers_cookie;
		rdgram_blocking_destroy(queue, op);
		return false;
	case BLOCKING_ABANDONED:
		rdgram_blocking_destroy(queue, op);
		break;
	}
	return true;
}

/* Take some completions, or else sleep until there are some or @what holds. */
static int advance(struct rdgram_queue *queue, unsigned int what, uint64_t deadline, bool *woken)
{
	int ret = rdgram_held_collect(queue);
	uint64_t until = deadline;

	if (ret && ret != -ENOMEM)
		return ret < 0 ? ret : 0;

	what |= RDGRAM_READY_COMPLETION;
	/* Failing would not get the buffer back, so sleep a little and try again. */
	if (ret)
		what = RDGRAM_READY_WOKEN;
	/* Likewise since the refusal of another thread can hide that we have room. */
	if (ret || (what & RDGRAM_READY_ROOM && queue_has_threads(queue))) {
		uint64_t retry = rdgram_deadline(ret ? RETRY_NS : ROOM_RETRY_NS);

		until = retry < deadline ? retry : deadline;
	}
	ret = rdgram_ring_wait(queue, what, until);
	if (ret < 0)
		return ret == -ETIMEDOUT && until != deadline ? 0 : ret;
	if (!(ret & RDGRAM_READY_WOKEN))
		return 0;
	*woken = true;
	return -EINTR;
}

/* Drops the lock, since a submission can wait for a page. */
int rdgram_blocking_submit(struct rdgram_queue *queue, const struct rdgram_sqe *sqe)
{
	int err;

	queue_unlock(queue);
	err = rdgram_submit_one(queue, sqe);
	queue_lock(queue);
	return err;
}

/* Submit @sqe, waiting for room. If this fails, nothing was submitted. */
int rdgram_blocking_start(struct rdgram_queue *queue, const struct rdgram_sqe *sqe,
			  uint64_t deadline, struct blocking_op **result)
{
	struct blocking_op *op;
	bool woken;
	int ret;

	/* Held completions no longer count against the kernel's limits. */
	if (queue->held.count >= (size_t)queue->setup.send_limit + queue->setup.recv_limit)
		return -ENOBUFS;
	ret = rdgram_held_reserve(queue);
	if (ret)
		return ret;
	op = op_create(queue, sqe);
	if (!op)
		return -ENOMEM;

	while ((ret = rdgram_blocking_submit(queue, &op->sqe)) == -EAGAIN) {
		ret = advance(queue, RDGRAM_READY_ROOM, deadline, &woken);
		if (ret)
			break;
	}
	if (ret < 0) {
		rdgram_blocking_destroy(queue, op);
		return ret;
	}
	*result = op;
	return 0;
}

/* Whether @op is done, without waiting. */
bool rdgram_blocking_poll(struct rdgram_queue *queue, struct blocking_op *op)
{
	while (!op->done && rdgram_held_collect(queue) > 0)
		;
	return op->done;
}

/* Returns 0 once @op is done. Sets @woken if it has used up the caller's wake. */
int rdgram_blocking_wait(struct rdgram_queue *queue, struct blocking_op *op, uint64_t deadline,
			 bool *woken)
{
	int err = 0;

	while (!op->done && !err)
		err = advance(queue, 0, deadline, woken);
	/* Another thread may have taken its completion just as the deadline passed. */
	return op->done && err == -ETIMEDOUT ? 0 : err;
}

/* Wait through anything: the kernel has the buffer, and the call may not return before it. */
void rdgram_blocking_finish(struct rdgram_queue *queue, struct blocking_op *op, bool *woken)
{
	while (!op->done) {
		int err = rdgram_blocking_wait(queue, op, RDGRAM_FOREVER, woken);

		/* A shutdown is still completing operations. */
		if (err == -ESHUTDOWN) {
			queue_unlock(queue);
			rdgram_blocking_pause();
			queue_lock(queue);
		} else if (err != -EINTR) {
			break;
		}
	}
}
