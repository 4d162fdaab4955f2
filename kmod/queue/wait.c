// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The calls that can sleep for the network: enter, flush and poll. */
#include <linux/sched/signal.h>
#include <linux/time_namespace.h>
#include <linux/uaccess.h>

#include "owner.h"

#define RDGRAM_READY_ALL \
	(RDGRAM_READY_COMPLETION | RDGRAM_READY_EVENT | RDGRAM_READY_ROOM | RDGRAM_READY_WOKEN | \
	 RDGRAM_READY_CLOSED)

struct rdgram_waiter {
	struct rdgram_op *flush;	/* if set, all that it waits for */
	u32 mask;
	u32 closures;
	u32 ready;
	const u32 *seen;		/* with RDGRAM_ENTER_SEEN */
};

static u32 rdgram_ready(struct rdgram_queue *queue)
{
	return (queue->rings.cq_head != queue->rings.cq_tail ? RDGRAM_READY_COMPLETION : 0) |
	       (rdgram_event_pending(&queue->core.events) ? RDGRAM_READY_EVENT : 0) |
	       (queue->core.rooms.full ? 0 : RDGRAM_READY_ROOM);
}

/* Returns 0 to go on waiting, and otherwise 1 or an error. */
static int rdgram_waiter_check(struct rdgram_queue *queue, struct rdgram_waiter *waiter)
{
	if (waiter->flush)
		return rdgram_op_reported(waiter->flush);
	if (queue->shut)
		return -ESHUTDOWN;
	waiter->ready = rdgram_ready(queue);
	if (waiter->seen && *waiter->seen != queue->rings.cq_tail)
		waiter->ready |= RDGRAM_READY_COMPLETION;
	waiter->ready = (waiter->ready & waiter->mask) |
			(queue->woken ? RDGRAM_READY_WOKEN : 0) |
			(queue->closures != waiter->closures ? RDGRAM_READY_CLOSED : 0);
	queue->woken = false;
	return !!waiter->ready;
}

/* The process's CLOCK_MONOTONIC is that of its time namespace. */
static ktime_t rdgram_deadline_to_host(u64 deadline)
{
	struct timespec64 offset = {};
	s64 host;

	timens_add_monotonic(&offset);
	if (deadline >= KTIME_MAX ||
	    check_sub_overflow((s64)deadline, timespec64_to_ns(&offset), &host))
		return KTIME_MAX;
	return max_t(s64, host, 0);
}

/* The owner is here: it does the copying, and the worker can stand back. */
static void rdgram_attend(struct rdgram_queue *queue)
	__must_hold(&queue->lock)
{
	queue->entered = true;
	queue->owner_absent = false;
	rdgram_owner_set_thread(queue);
	rdgram_rings_reclaim(queue);
	if (unlikely(queue->core.jobs.awaited))
		rdgram_work_awaited(queue);
	else if (rdgram_work_wanted(queue))
		rdgram_work(queue);
	rdgram_queue_progress(queue, RDGRAM_STEPS);
}

static int rdgram_wait(struct rdgram_queue *queue, struct rdgram_waiter *waiter, u64 deadline)
	__must_hold(&queue->lock)
{
	ktime_t until = rdgram_deadline_to_host(deadline);
	DEFINE_WAIT(wait);
	int ret;

	for (;;) {
		rdgram_attend(queue);
		ret = rdgram_waiter_check(queue, waiter);
		if (ret)
			return min(ret, 0);
		if (queue->core.now >= until)
			return -ETIMEDOUT;
		/* The deadline is absolute, so after a stop the call can simply start over. */
		if (signal_pending(current))
			return -ERESTARTNOHAND;

		if (rdgram_work_wanted(queue) || queue->behind) {
			rdgram_queue_unlock(queue);
			cond_resched();
		} else {
			prepare_to_wait(&queue->wait, &wait, TASK_INTERRUPTIBLE);
			rdgram_queue_unlock(queue);
			schedule_hrtimeout_range(until == KTIME_MAX ? NULL : &until,
						 current->timer_slack_ns, HRTIMER_MODE_ABS);
			finish_wait(&queue->wait, &wait);
		}
		rdgram_queue_lock(queue);
	}
}

int rdgram_enter(struct rdgram_queue *queue, void __user *arg)
{
	struct rdgram_enter __user *uenter = arg;
	struct rdgram_waiter waiter = {};
	struct rdgram_enter enter = {};
	int refused = 0, err = 0;

	if (arg)
		err = rdgram_arg_get_grown(&enter, sizeof(enter), offsetof(typeof(enter), seen),
					   arg);
	if (err)
		return err;
	if (enter.flags & RDGRAM_ENTER_SEEN)
		waiter.seen = &enter.seen;
	if (enter.flags & ~(RDGRAM_ENTER_SUBMIT | RDGRAM_ENTER_SEEN) ||
	    enter.wait & ~RDGRAM_READY_ALL || enter.reserved)
		return -EINVAL;
	/* As from a module that does not know these fields. */
	if (enter.reserved2 || (enter.seen && !waiter.seen))
		return -E2BIG;

	if (enter.flags & RDGRAM_ENTER_SUBMIT) {
		if (mutex_lock_interruptible(&queue->submit_mutex))
			return -ERESTARTNOHAND;
		refused = rdgram_submit(queue);
		mutex_unlock(&queue->submit_mutex);
	} else {
		rdgram_queue_lock(queue);
	}
	if (enter.wait && !refused) {
		waiter.mask = enter.wait;
		waiter.closures = queue->closures;
		err = rdgram_wait(queue, &waiter, enter.deadline);
	} else {
		rdgram_attend(queue);
	}
	rdgram_queue_unlock(queue);

	if (arg && (put_user(waiter.ready, &uenter->ready) || put_user(refused, &uenter->refused)))
		return -EFAULT;
	return err;
}

/* The commonest call of all has no argument to fetch and no result to store. */
int rdgram_enter_submit(struct rdgram_queue *queue)
{
	int refused;

	if (mutex_lock_interruptible(&queue->submit_mutex))
		return -ERESTARTNOHAND;
	refused = rdgram_submit(queue);
	mutex_unlock(&queue->submit_mutex);
	rdgram_attend(queue);
	rdgram_queue_unlock(queue);
	return refused;
}

int rdgram_wake(struct rdgram_queue *queue)
{
	rdgram_queue_lock(queue);
	queue->woken = true;
	queue->wakeups |= EPOLLIN | EPOLLRDNORM;
	rdgram_queue_progress(queue, RDGRAM_STEPS);
	rdgram_queue_unlock(queue);
	return 0;
}

int rdgram_set_readable(struct rdgram_queue *queue, bool readable)
{
	rdgram_queue_lock(queue);
	queue->readable = readable;
	if (readable)
		queue->wakeups |= EPOLLIN | EPOLLRDNORM;
	rdgram_queue_progress(queue, RDGRAM_STEPS);
	rdgram_queue_unlock(queue);
	return 0;
}

__poll_t rdgram_poll_mask(struct rdgram_queue *queue)
{
	__poll_t mask = 0;
	u32 ready;

	rdgram_queue_lock(queue);
	rdgram_rings_reclaim(queue);
	rdgram_queue_progress(queue, RDGRAM_STEPS);
	ready = rdgram_ready(queue);
	if (ready & RDGRAM_READY_COMPLETION || queue->woken || queue->readable ||
	    rdgram_work_wanted(queue))
		mask |= EPOLLIN | EPOLLRDNORM;
	if (ready & RDGRAM_READY_EVENT)
		mask |= queue->event_mask;
	if (queue->shut)
		mask |= EPOLLHUP;
	else if (ready & RDGRAM_READY_ROOM)
		mask |= EPOLLOUT | EPOLLWRNORM;
	rdgram_queue_unlock(queue);
	return mask;
}

static int rdgram_flush_begin(struct rdgram_queue *queue, const struct rdgram_flush *flush,
			      struct rdgram_request *req)
{
	const struct rdgram_sqe sqe = {
		.opcode = RDGRAM_OP_FLUSH,
		.cookie = flush->cookie,
		.data = flush->mark,
	};

	rdgram_op_init(&req->op, &sqe);
	req->op.result.cqe.endpoint = flush->endpoint;
	req->op.result.cqe.peer = flush->peer;
	return rdgram_submit_request(queue, req);
}

static int rdgram_flush_async(struct rdgram_queue *queue, struct rdgram_flush *flush)
{
	struct rdgram_request *req = rdgram_request_alloc(NULL, false);
	int err;

	if (!req)
		return -ENOMEM;
	rdgram_queue_lock(queue);
	err = rdgram_flush_begin(queue, flush, req);
	if (err)
		rdgram_request_free(queue, req);
	rdgram_queue_progress(queue, RDGRAM_STEPS);
	rdgram_queue_unlock(queue);
	return err;
}

static int rdgram_flush_blocking(struct rdgram_queue *queue, struct rdgram_flush *flush)
{
	struct rdgram_request req = { .blocking = true };
	struct rdgram_waiter waiter = { .flush = &req.op };
	int err;

	rdgram_queue_lock(queue);
	err = rdgram_flush_begin(queue, flush, &req);
	if (!err) {
		err = rdgram_wait(queue, &waiter, flush->deadline) ?: req.op.result.cqe.status;
		rdgram_flush_withdraw(&queue->core, &req.op);
		/* A send that is over may still be in another thread's copy. */
		if (rdgram_op_reported(&req.op))
			rdgram_work_quiesce(queue);
	}
	rdgram_queue_unlock(queue);
	return err;
}

int rdgram_flush(struct rdgram_queue *queue, void __user *arg)
{
	struct rdgram_flush flush;
	int err = rdgram_arg_get(&flush, sizeof(flush), arg);

	if (err)
		return err;
	if (flush.flags & ~RDGRAM_FLUSH_ASYNC || flush.reserved)
		return -EINVAL;
	if (!flush.mark) {
		spin_lock_bh(&queue->lock);
		flush.mark = queue->core.order;
		spin_unlock_bh(&queue->lock);
		/* Before the wait, so that a repeat or a restart has it. */
		err = rdgram_arg_put(arg, &flush, sizeof(flush));
		if (err)
			return err;
	}
	return flush.flags & RDGRAM_FLUSH_ASYNC ? rdgram_flush_async(queue, &flush) :
						  rdgram_flush_blocking(queue, &flush);
}
