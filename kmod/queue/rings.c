// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The shared mapping, and completions on their way into it. Of the indices
 * there we trust only our own copies.
 */
#include <linux/vmalloc.h>

#include "../admin/trace.h"
#include "../compat/compat.h"
#include "queue.h"

#define RDGRAM_ARENA_LINE	64

int rdgram_rings_create(struct rdgram_rings *rings, struct rdgram_setup *setup)
{
	u32 arena_off;

	setup->sq_head_off = offsetof(struct rdgram_shared, sq_head);
	setup->sq_tail_off = offsetof(struct rdgram_shared, sq_tail);
	setup->cq_head_off = offsetof(struct rdgram_shared, cq_head);
	setup->cq_tail_off = offsetof(struct rdgram_shared, cq_tail);
	setup->flags_off = offsetof(struct rdgram_shared, flags);
	setup->sqes_off = sizeof(struct rdgram_shared);
	setup->cqes_off = setup->sqes_off + setup->sq_entries * sizeof(struct rdgram_sqe);
	setup->inlines_off = setup->cqes_off + setup->cq_entries * sizeof(struct rdgram_cqe);
	arena_off = PAGE_ALIGN(setup->inlines_off +
			       setup->cq_entries * sizeof(struct rdgram_inline));
	setup->map_size = arena_off;
	if (setup->arena_size)
		setup->map_size += PAGE_ALIGN(setup->arena_size + RDGRAM_ARENA_INLINE_SIZE);

	rings->slots = kvmalloc_array(setup->cq_entries, sizeof(*rings->slots),
				      GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!rings->slots)
		return -ENOMEM;
	rings->shared = __vmalloc(setup->map_size, GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	if (!rings->shared) {
		kvfree(rings->slots);
		return -ENOMEM;
	}
	rings->sqes = (void *)rings->shared + setup->sqes_off;
	rings->cqes = (void *)rings->shared + setup->cqes_off;
	rings->inlines = (void *)rings->shared + setup->inlines_off;
	rings->arena.data = (void *)rings->shared + arena_off;
	rings->arena.lines = setup->arena_size / RDGRAM_ARENA_LINE;
	rings->size = setup->map_size;
	rings->sq_entries = setup->sq_entries;
	rings->cq_entries = setup->cq_entries;
	INIT_LIST_HEAD(&rings->overflow);
	return 0;
}

static void rdgram_request_put(struct rdgram_queue *queue, struct rdgram_request *req)
{
	if (!--req->refs)
		rdgram_request_free(queue, req);
}

void rdgram_rings_destroy(struct rdgram_queue *queue)
{
	struct rdgram_completion *completion, *next;

	list_for_each_entry_safe(completion, next, &queue->rings.overflow, node) {
		rdgram_request_put(queue, rdgram_request_of(completion->op));
		cond_resched();
	}
	vfree(queue->rings.shared);
	kvfree(queue->rings.slots);
}

static void rdgram_rings_vm_open(struct vm_area_struct *vma)
{
	struct rdgram_queue *queue = vma->vm_private_data;

	atomic_inc(&queue->mappings);
}

/* The owner has unmapped the rings, exited or called exec. We hold its mmap lock. */
static void rdgram_rings_vm_close(struct vm_area_struct *vma)
{
	struct rdgram_queue *queue = vma->vm_private_data;

	if (atomic_dec_and_test(&queue->mappings) && !READ_ONCE(queue->shut))
		queue_work(rdgram_wq, &queue->orphaned);
}

static const struct vm_operations_struct rdgram_rings_vm_ops = {
	.open	= rdgram_rings_vm_open,
	.close	= rdgram_rings_vm_close,
};

/* The owner's mmap lock serialises this. */
int rdgram_rings_map(struct rdgram_queue *queue, struct vm_area_struct *vma)
{
	struct rdgram_rings *rings = &queue->rings;
	unsigned long at;

	if (vma->vm_pgoff || vma->vm_end - vma->vm_start != rings->size ||
	    !(vma->vm_flags & VM_SHARED))
		return -EINVAL;
	if (queue->mapped)
		return -EBUSY;
	/* VM_IO keeps madvise from undoing VM_DONTCOPY. */
	vm_flags_set(vma, VM_DONTCOPY | VM_DONTEXPAND | VM_IO);
	for (at = 0; at < rings->size; at += PAGE_SIZE) {
		int err = vm_insert_page(vma, vma->vm_start + at,
					 vmalloc_to_page((void *)rings->shared + at));

		if (err)
			return err;
	}
	vma->vm_private_data = queue;
	vma->vm_ops = &rdgram_rings_vm_ops;
	rdgram_rings_vm_open(vma);
	WRITE_ONCE(queue->mapped, true);
	return 0;
}

static bool rdgram_rings_full(const struct rdgram_rings *rings)
{
	return rings->cq_tail - rings->cq_head == rings->cq_entries;
}

/* Completions keep their order, so the arena is given back in the order that it was taken. */
u8 *rdgram_host_inline(struct rdgram_core *core, struct rdgram_op *op, u32 len)
{
	struct rdgram_queue *queue = rdgram_queue_of(core);
	struct rdgram_arena *arena = &queue->rings.arena;
	u32 at, lines = DIV_ROUND_UP(len, RDGRAM_ARENA_LINE);

	if (len <= RDGRAM_INLINE_SIZE)
		return rdgram_request_of(op)->data;
	if (arena->used + lines > arena->lines)
		rdgram_rings_reclaim(queue);
	if (arena->used + lines > arena->lines)
		return NULL;
	/* Its start is the likeliest to be in the cache. */
	at = arena->used ? arena->next : 0;
	arena->next = (at + lines) & (arena->lines - 1);
	arena->used += lines;
	return arena->data + at * RDGRAM_ARENA_LINE;
}

static void rdgram_rings_post_inline(struct rdgram_rings *rings, u32 slot,
				     struct rdgram_op *op)
{
	struct rdgram_inline *to = &rings->inlines[slot];
	u32 len = op->result.cqe.len;

	BUILD_BUG_ON(sizeof(to->data) != RDGRAM_INLINE_MAX);
	to->buf = (uintptr_t)op->buffer.base;
	to->len = op->buffer.copied;
	if (len <= RDGRAM_INLINE_SIZE) {
		memcpy(to->data, rdgram_request_of(op)->data, op->buffer.copied);
	} else {
		rings->cqes[slot].token = op->rx.data - (u8 *)rings->shared;
		rings->slots[slot].lines = DIV_ROUND_UP(len, RDGRAM_ARENA_LINE);
	}
}

static void rdgram_rings_post(struct rdgram_rings *rings,
			      const struct rdgram_completion *completion)
{
	u32 slot = rings->cq_tail++ & (rings->cq_entries - 1);
	struct rdgram_op *op = completion->op;

	rings->cqes[slot] = completion->cqe;
	rings->slots[slot] = (struct rdgram_slot){ .kind = op->kind };
	if (completion->cqe.flags & RDGRAM_F_INLINE)
		rdgram_rings_post_inline(rings, slot, op);
}

/* Take note of what the process has reaped. */
void rdgram_rings_reclaim(struct rdgram_queue *queue)
{
	struct rdgram_rings *rings = &queue->rings;
	/* Pairs with the process's release, after it has read the entries. */
	u32 head = smp_load_acquire(&rings->shared->cq_head);

	lockdep_assert_held(&queue->lock);
	if (head == rings->cq_head || head - rings->cq_head > rings->cq_published - rings->cq_head)
		return;
	rings->reaped += head - rings->cq_head;
	while (rings->cq_head != head) {
		struct rdgram_slot slot = rings->slots[rings->cq_head++ & (rings->cq_entries - 1)];

		queue->limits[slot.kind].unreaped--;
		rings->arena.used -= slot.lines;
	}
	rdgram_limits_reaped(queue);
}

/* Fill free slots from the overflow list. Returns whether the steps ran out first. */
static bool rdgram_rings_refill(struct rdgram_queue *queue, int steps)
{
	struct rdgram_rings *rings = &queue->rings;
	struct rdgram_completion *completion, *next;

	list_for_each_entry_safe(completion, next, &rings->overflow, node) {
		if (rdgram_rings_full(rings))
			break;
		if (!steps--)
			return true;
		list_del(&completion->node);
		rdgram_rings_post(rings, completion);
		rdgram_request_put(queue, rdgram_request_of(completion->op));
	}
	return false;
}

void rdgram_host_complete(struct rdgram_core *core, struct rdgram_completion *completion)
{
	struct rdgram_queue *queue = rdgram_queue_of(core);
	struct rdgram_rings *rings = &queue->rings;
	struct rdgram_op *op = completion->op;
	struct rdgram_request *req = rdgram_request_of(op);

	trace_rdgram_complete(core, completion);
	if (unlikely(req->blocking)) {
		queue->wakeups |= EPOLLMSG;
		return;
	}
	if (op->flags & RDGRAM_F_QUIET && !completion->cqe.status) {
		struct rdgram_limit *limit = &queue->limits[op->kind];

		limit->unreaped--;
		rdgram_limit_relieve(queue, limit);
		return;
	}
	rings->position++;
	if (unlikely(rdgram_rings_full(rings)))
		rdgram_rings_reclaim(queue);
	if (likely(!rdgram_rings_full(rings) && list_empty(&rings->overflow))) {
		rdgram_rings_post(rings, completion);
		return;
	}
	req->refs++;
	list_add_tail(&completion->node, &rings->overflow);
}

void rdgram_host_release(struct rdgram_core *core, struct rdgram_op *op)
{
	struct rdgram_queue *queue = rdgram_queue_of(core);
	struct rdgram_limit *limit = &queue->limits[op->kind];
	struct rdgram_request *req = rdgram_request_of(op);

	if (unlikely(req->blocking))
		return;
	/* A part that had no completion gives up its place for that too. */
	if (unlikely(op->state == RDGRAM_OPSTATE_PENDING))
		limit->unreaped--;
	limit->active -= !req->uncounted;
	rdgram_limit_relieve(queue, limit);
	rdgram_request_put(queue, req);
}

u64 rdgram_host_completed(struct rdgram_core *core)
{
	return rdgram_queue_of(core)->rings.position;
}

u64 rdgram_host_reaped(struct rdgram_core *core)
{
	struct rdgram_queue *queue = rdgram_queue_of(core);

	rdgram_rings_reclaim(queue);
	return queue->rings.reaped;
}

/* Whether anything here waits for the process to reap. */
static bool rdgram_rings_await_reaping(const struct rdgram_queue *queue)
{
	return !list_empty(&queue->rings.overflow) || !list_empty(&queue->core.unnoticed) ||
	       (queue->core.rooms.full && rdgram_limits_await_reaping(queue));
}

static void rdgram_rings_store(struct rdgram_queue *queue)
{
	struct rdgram_rings *rings = &queue->rings;
	bool enter = rdgram_work_wanted(queue) || queue->core.jobs.awaited;
	u32 raised, flags = (enter ? RDGRAM_RING_NEED_ENTER : 0) |
			    (rdgram_rings_await_reaping(queue) ? RDGRAM_RING_REAP_ENTER : 0) |
			    (rdgram_event_pending(&queue->core.events) ? RDGRAM_RING_EVENT : 0);

	if (rings->cq_published != rings->cq_tail) {
		rings->cq_published = rings->cq_tail;
		/* The entries, and the data in their buffers, come first. */
		smp_store_release(&rings->shared->cq_tail, rings->cq_tail);
		queue->wakeups |= EPOLLIN | EPOLLRDNORM;
	}
	if (flags == rings->flags)
		return;
	raised = flags & ~rings->flags;
	rings->flags = flags;
	/* An event is seen no sooner than the completions before it. */
	smp_store_release(&rings->shared->flags, flags);
	if (raised & RDGRAM_RING_NEED_ENTER)
		queue->wakeups |= EPOLLIN | EPOLLRDNORM;
	if (raised & RDGRAM_RING_EVENT)
		queue->wakeups |= queue->event_mask;
}

/*
 * Show the process what is new, and note in queue->wakeups whom to wake for it.
 * Returns whether the slots that it has freed leave work for another round.
 */
bool rdgram_rings_publish(struct rdgram_queue *queue, int steps)
{
	bool left = false;

	rdgram_rings_store(queue);
	if (unlikely(queue->rings.flags & RDGRAM_RING_REAP_ENTER)) {
		/*
		 * The process stores its head and then loads the flags. Either it
		 * sees the flag and enters, or we see its head here.
		 */
		smp_mb();
		rdgram_rings_reclaim(queue);
		left = rdgram_rings_refill(queue, steps);
		queue->core.steps = steps;
		left |= rdgram_service_notify(&queue->core);
		rdgram_rings_store(queue);
	}
	if (queue->room_epoch != queue->core.rooms.epoch) {
		queue->room_epoch = queue->core.rooms.epoch;
		queue->wakeups |= EPOLLOUT | EPOLLWRNORM;
	}
	return left;
}
