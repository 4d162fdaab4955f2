/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A queue, and what hangs off it. Documentation/internals.md has locks and lifetimes. */
#ifndef RDGRAM_QUEUE_H
#define RDGRAM_QUEUE_H

#include <linux/hrtimer.h>
#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/poll.h>
#include <linux/sched.h>
#include <linux/timer.h>
#include <linux/uio.h>
#include <linux/workqueue.h>

#include "../link/link.h"
#include "../proto/proto.h"

#define RDGRAM_CHUNK_ORDERS	5
#define RDGRAM_SUBMIT_BATCH	64
/* So many of a queue's page faults can be stuck before its others have to wait. */
#define RDGRAM_FAULT_WORKERS	4

enum rdgram_kind { RDGRAM_KIND_SEND, RDGRAM_KIND_RECV, RDGRAM_KIND_FLUSH, RDGRAM_NR_KINDS };

/* An operation, and what only the host knows of it. */
struct rdgram_request {
	struct rdgram_op op;
	struct list_head overflow;
	void __user *buf;
	struct iovec *iov;		/* instead of @buf */
	void *copy;			/* of a send that is too long for @data */
	u64 fault_at;			/* where in the buffer the last copy stopped */
	u8 kind;
	u8 refs;			/* the protocol's, and the overflow list's */
	u8 faults;			/* in a row, with nothing copied */
	bool blocking;			/* a flush, on its caller's stack */
	u8 data[RDGRAM_INLINE_MAX];
};

/* Operations of one kind. Each of the two counts stays within @max. */
struct rdgram_limit {
	u32 max;
	u32 active;			/* the protocol has them */
	u32 unreaped;			/* the process may yet get their completion */
	struct rdgram_room room;
};

/* The head of the mapping. The process can write all of it. */
struct rdgram_shared {
	u32 sq_head ____cacheline_aligned;
	u32 sq_tail ____cacheline_aligned;
	u32 cq_head ____cacheline_aligned;
	u32 cq_tail ____cacheline_aligned;
	u32 flags ____cacheline_aligned;
};

struct rdgram_rings {
	struct rdgram_shared *shared;
	struct rdgram_sqe *sqes;
	struct rdgram_cqe *cqes;
	struct rdgram_inline *inlines;
	u8 *kinds;			/* of the operation in each completion slot */
	u32 size;
	u32 sq_entries, cq_entries;
	u32 sq_head;			/* changes under submit_mutex too */
	u32 cq_head, cq_tail;
	u32 cq_published;
	u32 flags;
	u64 position;			/* completions so far, with those in @overflow */
	u64 reaped;			/* of those, up to @cq_head */
	struct list_head overflow;
};

/* Free objects of one size, linked through their first word. */
struct rdgram_pool {
	void *first, *last;
	u32 nr;
};

struct rdgram_faulter {
	struct work_struct work;
	struct rdgram_queue *queue;
	bool busy;
};

/* What one user has open. */
struct rdgram_user {
	struct hlist_node node;
	kuid_t uid;
	refcount_t refs;
	atomic_t queues, endpoints, faulters;
	atomic_long_t held;		/* see rdgram_host_hold() */
};

struct rdgram_queue {
	spinlock_t lock;		/* guards all below that says nothing else */
	struct rdgram_core core;
	struct rdgram_rings rings;
	struct rdgram_limit limits[RDGRAM_NR_KINDS];
	struct rb_root endpoints;	/* by number */

	wait_queue_head_t wait;		/* for poll, enter and flush */
	__poll_t news;			/* to wake @wait with; EPOLLMSG passes poll by */
	u32 room_epoch;			/* the last that @wait was woken for */
	bool woken;
	u32 closures;			/* of endpoints */
	bool shut;
	bool released;			/* the rings and timers are gone */

	struct hrtimer timer;
	u64 timer_at;

	struct list_head sending;	/* endpoints with packets for their link */
	struct rdgram_endpoint *transmitting;
	wait_queue_head_t idle;		/* for the end of a transmission or a copy */

	bool copying;			/* a job has dropped the lock */
	u32 copies;			/* such jobs that have ended */
	bool entered;			/* since the last tick */
	bool absent;			/* the owner does not enter, so the worker copies */
	bool ticking;
	bool starved;			/* an allocation failed */
	struct timer_list tick;
	struct work_struct worker;
	struct rdgram_faulter faulters[RDGRAM_FAULT_WORKERS];
	bool faulter_starting;

	struct rdgram_pool pools[RDGRAM_NR_OBJECTS];
	struct rdgram_pool requests;
	struct list_head chunks[RDGRAM_CHUNK_ORDERS];
	u32 chunk_bytes;
	u64 chunk_time;
	u64 held;			/* see rdgram_host_hold() */
	u64 budget;
	u64 share_limits[RDGRAM_NR_SHARES];
	unsigned long budget_time;	/* of those two */
	long share_steps[RDGRAM_NR_SHARES];	/* core.shares, as the cgroups know them */

	struct mutex submit_mutex;	/* guards these three and the submission ring */
	struct rdgram_pool spare;
	struct rdgram_request *batch[RDGRAM_SUBMIT_BATCH];
	struct rdgram_request cancel;	/* so that a cancel needs no memory */

	struct mutex mutex;		/* serialises set-up, opening, closing and shutdown */
	u32 last_endpoint;
	atomic_t mappings;
	bool mapped;
	struct work_struct orphaned;
	struct kref kref;

	/* Constant from set-up on. */
	struct mm_struct *mm;
	struct pid *owner;
	struct mem_cgroup *memcg;
	struct rdgram_user *user;
	char comm[TASK_COMM_LEN];
	kuid_t uid;			/* who may see it; @user can be the owner of a namespace */
	struct rdgram_ordered id;	/* in the registry */
};

struct rdgram_endpoint {
	struct rdgram_ep ep;
	struct rdgram_link link;
	struct rdgram_queue *queue;
	struct rdgram_index_node by_number;
	struct rdgram_ordered id;	/* in the registry */
	struct list_head bookmarks;	/* of dumps; under the queue's lock */
	struct sk_buff_head backlog;	/* for the link; under the queue's lock */
	struct list_head sending_node;
	bool open;			/* the protocol knows it */
	bool detached;			/* the link takes no more packets */
	bool link_woke;			/* during this transmission */
	struct rcu_head rcu;
};

static inline struct rdgram_queue *rdgram_queue_of(struct rdgram_core *core)
{
	return container_of(core, struct rdgram_queue, core);
}

static inline struct rdgram_endpoint *rdgram_endpoint_of(struct rdgram_ep *ep)
{
	return container_of(ep, struct rdgram_endpoint, ep);
}

static inline struct rdgram_endpoint *rdgram_link_endpoint(struct rdgram_link *link)
{
	return container_of(link, struct rdgram_endpoint, link);
}

static inline struct rdgram_request *rdgram_request_of(struct rdgram_op *op)
{
	return container_of(op, struct rdgram_request, op);
}

/* device.c */
extern struct miscdevice rdgram_device;
int rdgram_arg_get(void *arg, size_t size, const void __user *from);
int rdgram_arg_get_grown(void *arg, size_t size, size_t least, const void __user *from);
int rdgram_arg_put(void __user *to, const void *arg, size_t size);

/* queue.c */
struct rdgram_queue *rdgram_queue_create(void);
int rdgram_queue_setup(struct rdgram_queue *queue, void __user *arg);
void rdgram_queue_shutdown(struct rdgram_queue *queue, bool died);
void rdgram_queue_release(struct rdgram_queue *queue);
void rdgram_queue_put(struct rdgram_queue *queue);
void rdgram_queue_unlock(struct rdgram_queue *queue) __releases(&queue->lock);

static inline void rdgram_queue_lock(struct rdgram_queue *queue)
	__acquires(&queue->lock)
{
	spin_lock_bh(&queue->lock);
	queue->core.now = ktime_get_ns();
}

/* Between two steps of a batch, let a softirq that is spinning with a packet go first. */
static inline void rdgram_queue_yield(struct rdgram_queue *queue)
	__must_hold(&queue->lock)
{
	if (spin_is_contended(&queue->lock)) {
		rdgram_queue_unlock(queue);
		rdgram_queue_lock(queue);
	}
}

/* rings.c: the first three sleep, and the others need the lock */
int rdgram_rings_create(struct rdgram_rings *rings, struct rdgram_setup *setup);
void rdgram_rings_destroy(struct rdgram_queue *queue);
int rdgram_rings_map(struct rdgram_queue *queue, struct vm_area_struct *vma);
void rdgram_rings_reclaim(struct rdgram_queue *queue);
void rdgram_rings_publish(struct rdgram_queue *queue);
int rdgram_limit_check(struct rdgram_queue *queue, enum rdgram_kind kind);

/* Count an operation before the protocol sees it, since it may complete at once. */
static inline void rdgram_limit_add(struct rdgram_queue *queue, enum rdgram_kind kind, int n)
{
	queue->limits[kind].active += n;
	queue->limits[kind].unreaped += n;
}

/* submit.c */
int rdgram_submit(struct rdgram_queue *queue) __acquires(&queue->lock);

/* wait.c */
int rdgram_enter(struct rdgram_queue *queue, void __user *arg);
int rdgram_enter_submit(struct rdgram_queue *queue);
int rdgram_wake(struct rdgram_queue *queue);
int rdgram_flush(struct rdgram_queue *queue, void __user *arg);
__poll_t rdgram_poll_mask(struct rdgram_queue *queue);

/* control.c */
int rdgram_resolve(struct rdgram_queue *queue, u32 number, u64 handle, struct rdgram_ep **ep,
		   struct rdgram_peer **peer);
int rdgram_control_endpoint(struct rdgram_queue *queue, void __user *arg);
int rdgram_control_lookup(struct rdgram_queue *queue, void __user *arg);
int rdgram_control_context(struct rdgram_queue *queue, void __user *arg);
int rdgram_control_peer(struct rdgram_queue *queue, void __user *arg);
int rdgram_control_discard(struct rdgram_queue *queue, void __user *arg);
int rdgram_control_event(struct rdgram_queue *queue, void __user *arg);

/* endpoint.c */
int rdgram_endpoint_open(struct rdgram_queue *queue, void __user *arg);
int rdgram_endpoint_close(struct rdgram_queue *queue, unsigned long number);
void rdgram_endpoints_close(struct rdgram_queue *queue, bool died);
struct rdgram_endpoint *rdgram_endpoint_find(struct rdgram_queue *queue, u32 number);

/* transmit.c */
void rdgram_transmit_unlock(struct rdgram_queue *queue) __releases(&queue->lock);
void rdgram_transmit_detach(struct rdgram_endpoint *endpoint);

/* copy.c */
size_t rdgram_user_span(const struct rdgram_request *req, u64 at, size_t len, void __user **addr);
size_t rdgram_user_read(struct rdgram_request *req, u64 at, void *to, size_t len);
u32 rdgram_fill_size(const struct rdgram_job *job);
void rdgram_copy_inline(struct rdgram_job *job);
void rdgram_copy(struct rdgram_job *job);

/* worker.c */
extern struct workqueue_struct *rdgram_wq;
void rdgram_worker_init(struct rdgram_queue *queue);
void rdgram_worker_arm(struct rdgram_queue *queue);
void rdgram_work(struct rdgram_queue *queue) __must_hold(&queue->lock);
void rdgram_work_quiesce(struct rdgram_queue *queue) __must_hold(&queue->lock);

static inline bool rdgram_work_wanted(const struct rdgram_queue *queue)
{
	return !queue->copying && rdgram_job_pending(&queue->core);
}

/* fault.c */
extern struct workqueue_struct *rdgram_fault_wq;
void rdgram_faulters_init(struct rdgram_queue *queue);
bool rdgram_faulters_start(struct rdgram_queue *queue);

/* memory.c */
int rdgram_memory_init(void);
void rdgram_memory_exit(void);
struct rdgram_request *rdgram_request_alloc(struct rdgram_pool *spare, bool urgent);
void rdgram_request_free(struct rdgram_queue *queue, struct rdgram_request *req);
void rdgram_requests_refill(struct rdgram_queue *queue);
void rdgram_pools_drain(struct rdgram_queue *queue);
void rdgram_memory_reclaim(void);

/* chunk.c */
struct rdgram_chunk *rdgram_chunk_reuse(struct rdgram_queue *queue, u32 size);
struct rdgram_chunk *rdgram_chunk_alloc(u32 *size);
struct page *rdgram_chunk_page(struct rdgram_chunk *chunk);
void rdgram_chunks_drain(struct rdgram_queue *queue);

/* cgroup.c: count an endpoint in and out. Both may sleep. */
int rdgram_cgroup_join(struct mem_cgroup *memcg);
void rdgram_cgroup_leave(struct mem_cgroup *memcg);
/* Under the lock: tell the cgroups how much the queue takes. */
void rdgram_cgroup_publish(struct rdgram_queue *queue);

/* user.c */
struct rdgram_user *rdgram_user_get(void);
void rdgram_user_put(struct rdgram_user *user);

#endif
