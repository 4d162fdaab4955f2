// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Who does the copying. The owner does, whenever it is in the kernel. If work
 * has waited for a whole tick without the owner entering, a worker borrows its
 * address space, and from then on is started at once until the owner is back.
 *
 * A job that a peer waits for cannot wait a tick, so it gets the worker at once. The
 * owner is asked in all the same, and one that comes is left such jobs for a while.
 */
#include <linux/sched/mm.h>

#include "owner.h"

/* Short copies are done under the lock: so many in one hold, and fewer by their length. */
#define RDGRAM_SHORT_BATCH	64
#define RDGRAM_WORK_ROUNDS	32
#define RDGRAM_BUSY_ROUNDS	4
#define RDGRAM_NO_MEMORY_TICK	(HZ / 50)
#define RDGRAM_OWNER_TRUST_NS	(500 * NSEC_PER_USEC)

struct workqueue_struct *rdgram_wq;

/* Whether it needs no memory, and takes about as long as giving up the lock would. */
static bool rdgram_job_short(const struct rdgram_job *job)
{
	return job->len <= RDGRAM_MTU_MAX && job->type != RDGRAM_JOB_STASH &&
	       (job->type != RDGRAM_JOB_FILL || job->chunk);
}

static void rdgram_work_unlocked(struct rdgram_queue *queue, struct rdgram_job *job)
	__must_hold(&queue->lock)
{
	queue->copying = true;
	rdgram_queue_progress(queue, RDGRAM_STEPS);
	rdgram_queue_unlock(queue);

	rdgram_copy(job);

	rdgram_queue_lock(queue);
	queue->copying = false;
	queue->copies++;
	queue->no_memory |= job->status == -ENOMEM;
	/* rdgram_work_quiesce() joins the list under the lock, and looks again under it. */
	if (unlikely(waitqueue_active(&queue->idle)))
		wake_up_all(&queue->idle);
}

/* Do a bounded amount of copying. Needs the owner's address space, and may drop the lock. */
void rdgram_work(struct rdgram_queue *queue)
	__must_hold(&queue->lock)
{
	u64 position = queue->rings.position;
	u32 rounds = 0, batch = 0;
	struct rdgram_job job;

	lockdep_assert_held(&queue->lock);
	while (rounds < RDGRAM_WORK_ROUNDS && rdgram_work_wanted(queue)) {
		/*
		 * Let the process see to its completions: they should not wait
		 * behind bulk copies, and its next receives save the stash.
		 */
		if (queue->rings.position != position &&
		    (rounds >= RDGRAM_BUSY_ROUNDS || list_empty(&queue->core.jobs.peers)))
			break;
		if (!rdgram_job_begin(&queue->core, &job))
			break;
		if (job.type == RDGRAM_JOB_FILL)
			job.chunk = rdgram_chunk_reuse(queue, rdgram_fill_size(&job));
		if (rdgram_job_short(&job)) {
			rdgram_copy(&job);
			batch += 1 + job.len / SZ_1K;
		} else {
			rdgram_work_unlocked(queue, &job);
			batch = 0;
			rounds++;
		}
		if (unlikely(job.status == -EFAULT)) {
			rdgram_fault_end_job(queue, &job);
			rounds++;
		} else {
			rdgram_job_end(&queue->core, &job);
		}
		if (batch >= RDGRAM_SHORT_BATCH || need_resched()) {
			rdgram_queue_relax(queue);
			batch = 0;
			rounds++;
		}
		rdgram_queue_yield(queue);
	}
}

/* For the owner, when a peer has been waiting for a job. */
void rdgram_work_awaited(struct rdgram_queue *queue)
	__must_hold(&queue->lock)
{
	queue->owner_until = queue->core.now + RDGRAM_OWNER_TRUST_NS;
	rdgram_work(queue);
	queue->owner_until = queue->core.now + RDGRAM_OWNER_TRUST_NS;
	queue->core.jobs.awaited = rdgram_job_pending(&queue->core.jobs);
}

/*
 * Wait for the copy that is under way, if any. After that, whatever was
 * cancelled before the call has its completion, and nobody uses its buffer.
 */
void rdgram_work_quiesce(struct rdgram_queue *queue)
	__must_hold(&queue->lock)
{
	u32 copies = queue->copies;
	DEFINE_WAIT(wait);

	while (queue->copying && queue->copies == copies) {
		prepare_to_wait(&queue->idle, &wait, TASK_UNINTERRUPTIBLE);
		rdgram_queue_unlock(queue);
		schedule();
		finish_wait(&queue->idle, &wait);
		rdgram_queue_lock(queue);
	}
}

static void rdgram_worker(struct work_struct *work)
{
	struct rdgram_queue *queue = container_of(work, struct rdgram_queue, worker);
	struct rdgram_loan loan;

	/* If the address space is gone, a shutdown is on its way. */
	if (!mmget_not_zero(queue->mm))
		return;
	rdgram_owner_borrow(queue, &loan);

	rdgram_queue_lock(queue);
	if (queue->no_memory) {
		queue->no_memory = false;
		rdgram_queue_unlock(queue);
		rdgram_memory_reclaim(queue);
		rdgram_queue_lock(queue);
	}
	/* The last run may have queued this one before its own time was charged. */
	if (rdgram_worker_may_start(queue))
		rdgram_work(queue);
	rdgram_queue_progress(queue, RDGRAM_STEPS);
	rdgram_queue_unlock(queue);

	rdgram_owner_return(queue, &loan);
	/* Release waits for us, and tearing down an address space can wait for FUSE. */
	mmput_async(queue->mm);
}

static void rdgram_tick(struct timer_list *timer)
{
	struct rdgram_queue *queue = container_of(timer, struct rdgram_queue, tick);

	rdgram_queue_lock(queue);
	queue->ticking = false;
	rdgram_job_retry(&queue->core.jobs);
	if (!queue->entered && rdgram_work_wanted(queue))
		queue->owner_absent = true;
	queue->entered = false;
	if (queue->no_memory && !queue->released && rdgram_worker_may_start(queue))
		queue_work(rdgram_wq, &queue->worker);
	rdgram_queue_progress(queue, rdgram_softirq_steps(queue));
	rdgram_queue_unlock(queue);
}

/* Whether a peer waits, and the owner is not expected. If it is, the timer looks again. */
static bool rdgram_worker_summoned(struct rdgram_queue *queue)
{
	if (likely(!queue->core.jobs.awaited))
		return false;
	rdgram_queue_set_timer(queue, queue->owner_until);
	return queue->core.now >= queue->owner_until;
}

/* See to it that whatever waits will be done, even if the owner never comes. */
void rdgram_worker_arm(struct rdgram_queue *queue)
{
	bool tick = rdgram_job_deferred(&queue->core.jobs) || queue->no_memory;

	if (rdgram_work_wanted(queue)) {
		if ((queue->owner_absent || rdgram_worker_summoned(queue)) &&
		    rdgram_worker_may_start(queue))
			queue_work(rdgram_wq, &queue->worker);
		else
			tick = true;
	}
	if (unlikely(rdgram_fault_pending(&queue->core.jobs)) && !rdgram_faulters_start(queue))
		tick = true;
	if (tick && !queue->ticking && !queue->shut) {
		queue->ticking = true;
		mod_timer(&queue->tick, jiffies + (queue->no_memory ? RDGRAM_NO_MEMORY_TICK : 1));
	}
}

void rdgram_worker_init(struct rdgram_queue *queue)
{
	timer_setup(&queue->tick, rdgram_tick, 0);
	INIT_WORK(&queue->worker, rdgram_worker);
}
