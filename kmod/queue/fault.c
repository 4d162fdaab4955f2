// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Bringing in the pages that a copy found missing. Under userfaultfd or FUSE
 * that can take for ever, so it is done by workers that nothing waits for. One
 * knows only an address range and a name for its buffer, and changes no byte.
 */
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/pagemap.h>
#include <linux/sched/mm.h>

#include "queue.h"

#define RDGRAM_FAULT_BYTES	SZ_2M
/* A page that comes in this often and still cannot be copied never will be. */
#define RDGRAM_FAULT_TRIES	64
/* One user's stuck faults must not take up all the workers. */
#define RDGRAM_USER_FAULTERS	32

struct workqueue_struct *rdgram_fault_wq;

/* Drops a reference to @mm. */
static int rdgram_fault_in(struct mm_struct *mm, void __user *addr, size_t len, bool write)
{
	size_t left = len;

	kthread_use_mm(mm);
	/* fault_in_writeable() would write zeroes, into a buffer that may have been given back. */
	if (access_ok(addr, len))
		left = write ? fault_in_safe_writeable(addr, len) : fault_in_readable(addr, len);
	kthread_unuse_mm(mm);
	mmput(mm);
	return left ? -EFAULT : 0;
}

static void rdgram_fault_handle(struct rdgram_queue *queue, struct rdgram_buffer *buffer,
				const struct rdgram_fault *fault)
	__must_hold(&queue->lock)
{
	int err = -EFAULT;
	void __user *addr;
	size_t len;

	if (buffer->faults++ < RDGRAM_FAULT_TRIES) {
		/* If the address space is gone, a shutdown is on its way. */
		if (!mmget_not_zero(queue->mm))
			return;
		len = rdgram_user_span(buffer, buffer->fault_at,
				       min_t(u64, fault->end - buffer->fault_at,
					     RDGRAM_FAULT_BYTES),
				       &addr);
		/* Start another worker, if more faults wait. */
		rdgram_worker_arm(queue);
		rdgram_queue_unlock(queue);
		err = rdgram_fault_in(queue->mm, addr, len, fault->dir == RDGRAM_RX);
		rdgram_queue_lock(queue);
	}
	rdgram_fault_end(&queue->core, fault, err);
}

static void rdgram_faulter_run(struct work_struct *work)
{
	struct rdgram_faulter *faulter = container_of(work, struct rdgram_faulter, work);
	struct rdgram_queue *queue = faulter->queue;
	struct rdgram_fault fault;
	struct rdgram_buffer *buffer;

	rdgram_queue_lock(queue);
	queue->faulter_starting = false;
	while ((buffer = rdgram_fault_begin(&queue->core, &fault))) {
		rdgram_fault_handle(queue, buffer, &fault);
		rdgram_queue_relax(queue);
	}
	faulter->busy = false;
	atomic_dec(&queue->user->faulters);
	rdgram_queue_unlock(queue);

	rdgram_queue_put(queue);
	/* Unloading waits for this function to return when it destroys the workqueue. */
	module_put(THIS_MODULE);
}

/* Start a worker for the next fault. Returns false if that has to be tried again later. */
bool rdgram_faulters_start(struct rdgram_queue *queue)
{
	struct rdgram_faulter *faulter = queue->faulters;

	lockdep_assert_held(&queue->lock);
	if (queue->faulter_starting)
		return true;
	while (faulter->busy)
		if (++faulter == queue->faulters + RDGRAM_FAULT_WORKERS)
			return true;
	if (!atomic_add_unless(&queue->user->faulters, 1, RDGRAM_USER_FAULTERS))
		return false;
	faulter->busy = true;
	queue->faulter_starting = true;
	kref_get(&queue->kref);
	__module_get(THIS_MODULE);
	queue_work(rdgram_fault_wq, &faulter->work);
	return true;
}

void rdgram_faulters_init(struct rdgram_queue *queue)
{
	int i;

	for (i = 0; i < RDGRAM_FAULT_WORKERS; i++) {
		INIT_WORK(&queue->faulters[i].work, rdgram_faulter_run);
		queue->faulters[i].queue = queue;
	}
}
