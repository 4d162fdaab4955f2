// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The engine. Whoever has made something due under the queue's lock runs it before
 * unlocking: the owner, a link, the timer or a worker. Each stage does a bounded
 * amount, and what is left goes to a work item that calls this again.
 */
#include "../compat/compat.h"
#include "queue.h"

#define RDGRAM_CHUNK_IDLE_NS	NSEC_PER_SEC
#define RDGRAM_COPY_SLACK_NS	(4 * NSEC_PER_MSEC)

/* One that has passed is work left over, which must not keep the timer's softirq. */
void rdgram_queue_set_timer(struct rdgram_queue *queue, u64 deadline)
{
	if (deadline < queue->timer_at && deadline > queue->core.now) {
		queue->timer_at = deadline;
		hrtimer_start(&queue->timer, ns_to_ktime(deadline), HRTIMER_MODE_ABS_SOFT);
	}
}

/* Show the process what is new, and set the timers. Returns whether completions are left. */
static bool rdgram_stage_publish(struct rdgram_queue *queue, int steps)
{
	u64 deadline = rdgram_core_deadline(&queue->core);
	bool left = rdgram_rings_publish(queue, steps);

	rdgram_cgroup_publish(queue);
	if (queue->wakeups) {
		/* Sleepers join the list before they take the lock to look, or under it. */
		if (waitqueue_active(&queue->wait))
			wake_up_interruptible_poll(&queue->wait, queue->wakeups);
		queue->wakeups = 0;
	}
	/*
	 * The engine runs when a copy ends, so until then the timer only stands in for a
	 * copier that is preempted. This spares a stream an interrupt for each buffer.
	 */
	if (queue->copying)
		deadline = max(deadline, queue->core.now + RDGRAM_COPY_SLACK_NS);
	rdgram_queue_set_timer(queue, deadline);
	rdgram_worker_arm(queue);
	return left;
}

/*
 * Give each stage @steps. Transmitting drops the lock for a while, so it is the
 * last: a completion need not wait for the ACK that follows it out.
 */
void rdgram_queue_progress(struct rdgram_queue *queue, int steps)
	__must_hold(&queue->lock)
{
	bool behind;

	lockdep_assert_held(&queue->lock);
	if (unlikely(queue->released))
		return;
	behind = rdgram_core_progress(&queue->core, steps);
	behind |= rdgram_stage_publish(queue, steps);
	queue->behind = behind;
	if (!list_empty(&queue->sending) && rdgram_stage_transmit(queue, steps))
		queue->behind = true;
	if (unlikely(queue->behind) && !queue->released)
		queue_work(rdgram_wq, &queue->catch_up);
}

/* Between two slices of a long call: leave the lock and the processor to others. */
void rdgram_queue_relax(struct rdgram_queue *queue)
	__must_hold(&queue->lock)
{
	rdgram_queue_progress(queue, RDGRAM_STEPS);
	rdgram_queue_unlock(queue);
	cond_resched();
	rdgram_queue_lock(queue);
}

/* See every teardown through that has begun. It waits for neither the network nor a page. */
void rdgram_queue_settle(struct rdgram_queue *queue)
	__must_hold(&queue->lock)
{
	u64 mark = queue->core.order;

	while (!rdgram_teardowns_done(&queue->core, mark))
		rdgram_queue_relax(queue);
}

static void rdgram_queue_catch_up(struct work_struct *work)
{
	struct rdgram_queue *queue = container_of(work, struct rdgram_queue, catch_up);

	rdgram_queue_lock(queue);
	rdgram_queue_progress(queue, RDGRAM_STEPS);
	rdgram_queue_unlock(queue);
}

static enum hrtimer_restart rdgram_queue_timer(struct hrtimer *timer)
{
	struct rdgram_queue *queue = container_of(timer, struct rdgram_queue, timer);

	rdgram_queue_lock(queue);
	queue->timer_at = RDGRAM_NEVER;
	if (queue->chunk_bytes && queue->core.now - queue->chunk_time > RDGRAM_CHUNK_IDLE_NS)
		rdgram_chunks_free(queue);
	rdgram_queue_progress(queue, rdgram_softirq_steps(queue));
	rdgram_queue_unlock(queue);
	return HRTIMER_NORESTART;
}

void rdgram_progress_init(struct rdgram_queue *queue)
{
	hrtimer_setup(&queue->timer, rdgram_queue_timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
	queue->timer_at = RDGRAM_NEVER;
	INIT_WORK(&queue->catch_up, rdgram_queue_catch_up);
}

/* The queue is shut. Free what its endpoints left, and then stop for good. */
void rdgram_progress_stop(struct rdgram_queue *queue)
{
	rdgram_queue_lock(queue);
	while (rdgram_teardowns_to_free(&queue->core.teardowns))
		rdgram_queue_relax(queue);
	queue->released = true;
	rdgram_queue_unlock(queue);
	hrtimer_cancel(&queue->timer);
	cancel_work_sync(&queue->catch_up);
}
