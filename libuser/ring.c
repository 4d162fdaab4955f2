// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The two rings: submitting, reaping and waiting. */
#include <limits.h>
#include <string.h>

#include "queue.h"

/*
 * Submit up to a ringful, and count in @done what the kernel took. The ring is
 * empty before and after: a refused entry is withdrawn with those behind it.
 */
static int submit_batch(struct rdgram_queue *queue, const struct rdgram_sqe *sqes,
			uint32_t count, unsigned int *done)
{
	uint32_t start = *queue->sq_tail, taken;
	int err;

	if (unlikely(queue->memcheck))
		rdgram_memcheck_submit(sqes, count);
	for (uint32_t i = 0; i < count; i++)
		queue->sqes[(start + i) & queue->sq_mask] = sqes[i];
	/* The entries are written before the tail shows them. */
	store_release(queue->sq_tail, start + count);

	err = queue_ioctl(queue, RDGRAM_IOC_SUBMIT, NULL);

	taken = load_acquire(queue->sq_head) - start;
	*done += taken;
	if (taken == count)
		return 0;
	store_release(queue->sq_tail, start + taken);
	return err ?: -EIO;
}

static int submit_all(struct rdgram_queue *queue, const struct rdgram_sqe *sqes, unsigned int count)
{
	unsigned int done = 0;
	int err = 0;

	if (count > INT_MAX)
		return -EINVAL;

	while (done < count && !err) {
		uint32_t batch = count - done;

		if (batch > queue->sq_mask)
			batch = queue->sq_mask + 1;
		err = submit_batch(queue, sqes + done, batch, &done);
	}
	return done ? (int)done : err;
}

static int submit_locked(struct rdgram_queue *queue, const struct rdgram_sqe *sqes,
			 unsigned int count)
{
	int ret;

	if (!queue_owned(queue))
		return -EPERM;
	pthread_mutex_lock(&queue->submit_lock);
	ret = submit_all(queue, sqes, count);
	pthread_mutex_unlock(&queue->submit_lock);
	return ret;
}

int rdgram_submit(struct rdgram_queue *queue, const struct rdgram_sqe *sqes, unsigned int count)
{
	if (unlikely(*queue->access != ACCESS_DIRECT))
		return submit_locked(queue, sqes, count);
	return submit_all(queue, sqes, count);
}

/* Returns 0, or why it was refused. */
int rdgram_submit_one(struct rdgram_queue *queue, const struct rdgram_sqe *sqe)
{
	unsigned int done = 0;
	int ret;

	if (*queue->access == ACCESS_DIRECT)
		return submit_batch(queue, sqe, 1, &done);
	ret = submit_locked(queue, sqe, 1);
	return ret < 0 ? ret : 0;
}

static void take_slot(const struct rdgram_queue *queue, uint32_t slot, struct rdgram_cqe *cqe)
{
	const struct rdgram_inline *small = &queue->inlines[slot];

	*cqe = queue->cqes[slot];
	if (!(cqe->flags & RDGRAM_F_INLINE))
		return;
	cqe->flags &= ~RDGRAM_F_INLINE;
	if (small->len)
		memcpy((void *)(uintptr_t)small->buf,
		       cqe->token ? queue->map + cqe->token : small->data, small->len);
	cqe->token = cqe->flags & RDGRAM_F_MORE ? small->buf : 0;
}

/* Straight from the ring, whoever the completions are for. */
int rdgram_ring_take(struct rdgram_queue *queue, struct rdgram_cqe *cqes, unsigned int count)
{
	uint32_t head = *queue->cq_head;
	/* Pairs with the kernel's release: the entries are there before the tail. */
	uint32_t ready = load_acquire(queue->cq_tail) - head;
	int err;

	if (!ready) {
		if (!(load_acquire(queue->flags) &
		      (RDGRAM_RING_NEED_ENTER | RDGRAM_RING_REAP_ENTER)))
			return 0;
		err = queue_ioctl(queue, RDGRAM_IOC_ENTER, NULL);
		ready = load_acquire(queue->cq_tail) - head;
		if (!ready)
			return err;
	}
	if (count > ready)
		count = ready;
	for (uint32_t i = 0; i < count; i++)
		take_slot(queue, (head + i) & queue->cq_mask, &cqes[i]);
	queue->taken += count;

	/*
	 * The kernel sets REAP_ENTER and then reads the head; we store the head
	 * and then read the flag. In one total order, one of us sees the other.
	 */
	__atomic_store_n(queue->cq_head, head + count, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(queue->flags, __ATOMIC_SEQ_CST) & RDGRAM_RING_REAP_ENTER)
		queue_ioctl(queue, RDGRAM_IOC_ENTER, NULL);
	return count;
}

static int reap(struct rdgram_queue *queue, struct rdgram_cqe *cqes, unsigned int count)
{
	int ret;

	if (queue->held.count || queue->blocking || load_acquire(&queue->woken_for_held))
		return rdgram_held_reap(queue, cqes, count);

	ret = rdgram_ring_take(queue, cqes, count);
	if (ret > 0)
		store_release(&queue->reaped, queue->taken);
	return ret;
}

int rdgram_reap(struct rdgram_queue *queue, struct rdgram_cqe *cqes, unsigned int count)
{
	int ret;

	if (*queue->access == ACCESS_DIRECT)
		return reap(queue, cqes, count);
	if (!queue_owned(queue))
		return -EPERM;
	queue_lock(queue);
	ret = reap(queue, cqes, count);
	queue_unlock(queue);
	return ret;
}

uint64_t rdgram_reaped(const struct rdgram_queue *queue)
{
	return load_acquire(&queue->reaped);
}

/* What the caller waits for may be taken from the ring before it is asleep, or awake again. */
static int enter_among_threads(struct rdgram_queue *queue, struct rdgram_enter *enter)
{
	int err;

	enter->flags = RDGRAM_ENTER_SEEN;
	enter->seen = *queue->cq_head;
	rdgram_held_announce(queue);
	queue_unlock(queue);
	err = queue_ioctl(queue, RDGRAM_IOC_ENTER, enter);
	queue_lock(queue);
	return err;
}

/*
 * One wait in the kernel, with the lock dropped. Returns 0 if it ended only by a wake
 * of the library's own.
 */
int rdgram_ring_wait(struct rdgram_queue *queue, unsigned int what, uint64_t deadline)
{
	struct rdgram_enter enter = { .size = sizeof(enter), .deadline = deadline, .wait = what };
	int err = queue_has_threads(queue) ? enter_among_threads(queue, &enter) :
					     queue_ioctl(queue, RDGRAM_IOC_ENTER, &enter);

	if (err)
		return err;
	if (enter.ready & RDGRAM_READY_WOKEN) {
		bool ours = exchange(&queue->woken_for_held, false);
		bool callers = exchange(&queue->woken_by_caller, false);

		if (ours && !callers)
			enter.ready &= ~RDGRAM_READY_WOKEN;
	}
	return enter.ready;
}

int rdgram_wait(struct rdgram_queue *queue, unsigned int what, uint64_t deadline)
{
	int ret;

	if (!what)
		return -EINVAL;

	queue_lock(queue);
	do {
		bool held = (what & RDGRAM_READY_COMPLETION) && load_acquire(&queue->held.count);

		ret = rdgram_ring_wait(queue, what, held ? 0 : deadline);
		if (held && ret == -ETIMEDOUT)
			ret = 0;
		if (held && ret >= 0)
			ret |= RDGRAM_READY_COMPLETION;
	} while (!ret);

	rdgram_held_announce(queue);
	queue_unlock(queue);
	return ret;
}

int rdgram_wake(struct rdgram_queue *queue)
{
	/* In a signal handler, errno is the interrupted code's. */
	int saved = errno, err;

	store_release(&queue->woken_by_caller, true);
	err = queue_ioctl(queue, RDGRAM_IOC_WAKE, NULL);
	errno = saved;
	return err;
}
