// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Bringing in the pages that a copy found missing. Under userfaultfd or FUSE
 * that can take for ever, so it is done by workers that nothing waits for. One
 * knows only an address range and a name for its buffer, and changes no byte.
 * An owner whose own copy missed a page first tries what needs no such wait.
 */
#include <linux/module.h>
#include <linux/pagemap.h>
#include <linux/sched/mm.h>

#include "../compat/pkeys.h"
#include "owner.h"

/* So much is brought in at once: by a faulter, and by an owner, who may have a deadline. */
#define RDGRAM_FAULT_BYTES		SZ_2M
#define RDGRAM_OWN_FAULT_BYTES		SZ_256K
/* A page that comes in this often and still cannot be copied never will be. */
#define RDGRAM_FAULT_TRIES		64
/*
 * One user's stuck faults must not take up all the workers. Nor should a few
 * queues take all of the user's, so half are kept for queues that have none.
 */
#define RDGRAM_USER_FAULTERS		64

struct workqueue_struct *rdgram_fault_wq;

struct rdgram_fault_range {
	void __user *addr;
	size_t len;
	u32 pkeys;
	bool write;
};

static void rdgram_fault_range_init(struct rdgram_fault_range *range,
				    const struct rdgram_buffer *buffer,
				    const struct rdgram_fault *fault, size_t most)
{
	u64 len = min_t(u64, fault->end - buffer->fault_at, most);

	range->len = rdgram_user_span(buffer, buffer->fault_at, len, &range->addr);
	range->pkeys = buffer->pkeys;
	range->write = fault->write;
}

/* Stops at the first page that would have to be waited for, as from userfaultfd or swap. */
static void rdgram_fault_in_vma(struct vm_area_struct *vma, unsigned long addr, unsigned long end,
				bool write)
{
	unsigned int flags = FAULT_FLAG_ALLOW_RETRY | FAULT_FLAG_RETRY_NOWAIT |
			     (write ? FAULT_FLAG_WRITE : 0);

	/* A file's fault handler is free to ignore those flags. */
	if (!vma_is_anonymous(vma) || !(vma->vm_flags & (write ? VM_WRITE : VM_READ)))
		return;
	for (addr &= PAGE_MASK; addr < min(end, vma->vm_end); addr += PAGE_SIZE)
		if (fatal_signal_pending(current) ||
		    handle_mm_fault(vma, addr, flags, NULL) & (VM_FAULT_ERROR | VM_FAULT_RETRY))
			return;
}

static void rdgram_fault_in_nowait(const struct rdgram_fault_range *range)
{
	unsigned long addr = untagged_addr((unsigned long)range->addr);
	struct vm_area_struct *vma;
	u32 pkeys;

	/* A fault that is stuck may be holding the lock, with a writer behind it. */
	if (!mmap_read_trylock(current->mm))
		return;
	pkeys = rdgram_pkeys_swap(range->pkeys);
	vma = vma_lookup(current->mm, addr);
	if (vma)
		rdgram_fault_in_vma(vma, addr, addr + range->len, range->write);
	rdgram_pkeys_swap(pkeys);
	mmap_read_unlock(current->mm);
}

/*
 * End a job that missed a page. The owner has one try at the fault. If the copy
 * then fails again, the fault is left to a faulter. May drop the lock.
 */
void rdgram_fault_end_job(struct rdgram_queue *queue, struct rdgram_job *job)
	__must_hold(&queue->lock)
{
	bool own = !(current->flags & PF_KTHREAD) && !job->buffer->faults &&
		   !rdgram_fault_pending(&queue->core.jobs);
	struct rdgram_fault_range range;
	struct rdgram_buffer *buffer;
	struct rdgram_fault fault;

	rdgram_job_end(&queue->core, job);
	buffer = own ? rdgram_fault_begin(&queue->core, &fault) : NULL;
	if (!buffer)
		return;
	buffer->faults++;
	rdgram_fault_range_init(&range, buffer, &fault, RDGRAM_OWN_FAULT_BYTES);
	rdgram_queue_progress(queue, RDGRAM_STEPS);
	rdgram_queue_unlock(queue);
	rdgram_fault_in_nowait(&range);
	rdgram_queue_lock(queue);
	rdgram_fault_end(&queue->core, &fault, 0);
}

static int rdgram_fault_in(const struct rdgram_fault_range *range)
{
	size_t left;
	u32 pkeys;

	if (!access_ok(range->addr, range->len))
		return -EFAULT;
	pkeys = rdgram_pkeys_swap(range->pkeys);
	/* fault_in_writeable() would write zeroes, into a buffer that may have been given back. */
	left = range->write ? fault_in_safe_writeable(range->addr, range->len) :
			      fault_in_readable(range->addr, range->len);
	rdgram_pkeys_swap(pkeys);
	return left ? -EFAULT : 0;
}

static void rdgram_fault_handle(struct rdgram_queue *queue, struct rdgram_buffer *buffer,
				const struct rdgram_fault *fault)
	__must_hold(&queue->lock)
{
	struct rdgram_fault_range range;
	struct rdgram_loan loan;
	int err = -EFAULT;

	if (buffer->faults++ < RDGRAM_FAULT_TRIES) {
		/* If the address space is gone, a shutdown is on its way. */
		if (!mmget_not_zero(queue->mm))
			return;
		rdgram_fault_range_init(&range, buffer, fault, RDGRAM_FAULT_BYTES);
		/* Start another worker, if more faults wait. */
		rdgram_worker_arm(queue);
		rdgram_queue_unlock(queue);
		rdgram_owner_borrow(queue, &loan);
		err = rdgram_fault_in(&range);
		rdgram_owner_return(queue, &loan);
		mmput(queue->mm);
		rdgram_queue_lock(queue);
	}
	rdgram_fault_end(&queue->core, fault, err);
}

static void rdgram_faulter_run(struct work_struct *work)
{
	struct rdgram_faulter *faulter = container_of(work, struct rdgram_faulter, work);
	struct rdgram_queue *queue = faulter->queue;
	struct rdgram_buffer *buffer;
	struct rdgram_fault fault;

	rdgram_queue_lock(queue);
	queue->faulter_starting = false;
	while (rdgram_worker_may_start(queue) &&
	       (buffer = rdgram_fault_begin(&queue->core, &fault))) {
		rdgram_fault_handle(queue, buffer, &fault);
		rdgram_queue_relax(queue);
	}
	faulter->busy = false;
	atomic_dec(&queue->user->faulters);
	/* Faults are left if the user's share is spent, and then need the tick. */
	rdgram_queue_progress(queue, RDGRAM_STEPS);
	rdgram_queue_unlock(queue);

	rdgram_queue_put(queue);
	/* Unloading waits for this function to return when it destroys the workqueue. */
	module_put(THIS_MODULE);
}

/* Count another faulter to the user, if the queue may have it. */
static bool rdgram_faulter_count(struct rdgram_queue *queue)
{
	int i, limit = RDGRAM_USER_FAULTERS, count = atomic_read(&queue->user->faulters);

	for (i = 0; i < RDGRAM_FAULT_WORKERS; i++)
		if (queue->faulters[i].busy)
			limit = RDGRAM_USER_FAULTERS / 2;
	do {
		if (count >= limit)
			return false;
	} while (!atomic_try_cmpxchg(&queue->user->faulters, &count, count + 1));
	return true;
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
	if (!rdgram_worker_may_start(queue) || !rdgram_faulter_count(queue))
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
