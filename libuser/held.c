// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Held completions. A blocking helper has to empty the ring to reach its own
 * completion, and keeps the others here, in order, for rdgram_reap().
 *
 * The kernel takes them for reaped, so poll would show nothing. While any are
 * held the library therefore leaves a wake pending, which keeps POLLIN on, and
 * hides that wake from the caller's waits. Among threads a helper that sleeps
 * would use that wake up, so there the kernel is told to stay readable instead.
 */
#include <stdlib.h>
#include <string.h>

#include "queue.h"

#define BATCH	16

struct held_completion {
	uint64_t position;		/* completions that came before it */
	struct rdgram_cqe cqe;
};

/* Make room for a batch. Even if that fails, all the room that there is comes last. */
int rdgram_held_reserve(struct rdgram_queue *queue)
{
	struct held_list *held = &queue->held;
	size_t capacity = 2 * (held->count + BATCH);
	struct held_completion *entries = held->entries;

	if (held->first + held->count + BATCH <= held->capacity)
		return 0;

	if (held->first)
		memmove(entries, entries + held->first, held->count * sizeof(*entries));
	held->first = 0;
	if (capacity > held->capacity) {
		entries = reallocarray(entries, capacity, sizeof(*entries));
		if (!entries)
			return held->count + BATCH <= held->capacity ? 0 : -ENOMEM;
		held->entries = entries;
		held->capacity = capacity;
	}
	return 0;
}

static void publish_reaped(struct rdgram_queue *queue)
{
	const struct held_list *held = &queue->held;

	store_release(&queue->reaped,
		      held->count ? held->entries[held->first].position : queue->taken);
}

/* Take a batch from the ring, and hold what is not a helper's. Returns its size. */
int rdgram_held_collect(struct rdgram_queue *queue)
{
	struct held_list *held = &queue->held;
	uint64_t position = queue->taken;
	struct rdgram_cqe cqes[BATCH];
	int count;

	count = rdgram_held_reserve(queue) ? held->capacity - held->count : BATCH;
	if (!count)
		return -ENOMEM;

	count = rdgram_ring_take(queue, cqes, count);
	for (int i = 0; i < count; i++) {
		if (rdgram_blocking_complete(queue, &cqes[i]))
			continue;
		held->entries[held->first + held->count] = (struct held_completion){
			.position = position + i,
			.cqe = cqes[i],
		};
		store_release(&held->count, held->count + 1);
	}
	publish_reaped(queue);
	return count;
}

static void keep_readable(struct rdgram_queue *queue, bool readable)
{
	if (readable != queue->kept_readable)
		queue_ioctl(queue, RDGRAM_IOC_READABLE, (void *)(uintptr_t)readable);
	queue->kept_readable = readable;
}

/* After anything that may have held completions or used up the wake. Any thread, with the lock. */
void rdgram_held_announce(struct rdgram_queue *queue)
{
	if (queue_has_threads(queue))
		keep_readable(queue, queue->held.count);
	else if (load_acquire(&queue->held.count) && !exchange(&queue->woken_for_held, true))
		queue_ioctl(queue, RDGRAM_IOC_WAKE, NULL);
}

/* Only a wait uses up a wake. If the caller had asked for one too, put it back. */
static void withdraw_announcement(struct rdgram_queue *queue)
{
	int ready = rdgram_ring_wait(queue, RDGRAM_READY_COMPLETION, 0);

	if (ready > 0 && (ready & RDGRAM_READY_WOKEN))
		rdgram_wake(queue);
}

/* rdgram_reap() while the helpers have left something behind. */
int rdgram_held_reap(struct rdgram_queue *queue, struct rdgram_cqe *cqes, unsigned int count)
{
	struct held_list *held = &queue->held;
	unsigned int done = 0;
	int ret = 0;

	while (done < count) {
		if (held->count) {
			cqes[done++] = held->entries[held->first++].cqe;
			store_release(&held->count, held->count - 1);
			continue;
		}
		ret = rdgram_held_collect(queue);
		if (ret <= 0)
			break;
	}
	publish_reaped(queue);

	if (held->count || queue->kept_readable)
		rdgram_held_announce(queue);
	else if (load_acquire(&queue->woken_for_held))
		withdraw_announcement(queue);
	return done ? (int)done : ret;
}
