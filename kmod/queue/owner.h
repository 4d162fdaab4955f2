/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A worker standing in for a queue's owner. */
#ifndef RDGRAM_OWNER_H
#define RDGRAM_OWNER_H

#include <linux/mempolicy.h>

#include "queue.h"

/* On the worker's stack, from rdgram_owner_borrow() to rdgram_owner_return(). */
struct rdgram_loan {
	struct mempolicy policy;
	struct mempolicy *old_policy;
	struct mem_cgroup *old_memcg;
	u64 start, start_runtime;
};

/* Neither may hold the lock. The caller keeps a reference from mmget_not_zero() throughout. */
void rdgram_owner_borrow(struct rdgram_queue *queue, struct rdgram_loan *loan);
void rdgram_owner_return(struct rdgram_queue *queue, struct rdgram_loan *loan);

/* Workers follow the memory policy of the thread that entered last. Needs the lock. */
static inline void rdgram_owner_set_thread(struct rdgram_queue *queue)
{
	if (unlikely(queue->thread != task_pid(current))) {
		put_pid(queue->thread);
		queue->thread = get_pid(task_pid(current));
	}
}

#endif
