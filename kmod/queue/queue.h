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
/* A send up to this size is copied at once, and shares packets with its neighbours. */
#define RDGRAM_COPY_MAX		2048
#define RDGRAM_COPY_SIZES	4	/* the powers of two past RDGRAM_INLINE_MAX, up to that */
/* So many of a queue's page faults can be stuck before its others have to wait. */
#define RDGRAM_FAULT_WORKERS	4

/* An operation, and what only the host knows of it. */
struct rdgram_request {
	struct rdgram_op op;
	void *copy;			/* of a send that is too long for @data */
	u16 copy_len;
	u8 refs;			/* the protocol's, and the overflow list's */
	bool blocking;			/* a flush, on its caller's stack */
	bool uncounted;			/* see rdgram_host_uncount() */
	u8 data[RDGRAM_INLINE_MAX];
};

/* Operations of one kind. Each of the two counts stays within @max, but see limit.c. */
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

/* What we remember of a slot in the completion ring. */
struct rdgram_slot {
	u8 kind;			/* of its operation */
	u8 lines;			/* of the arena */
};

/* A ring of longer inline messages, counted in lines. The last may hang over its end. */
struct rdgram_arena {
	u8 *data;
	u32 lines, used, next;
};

struct rdgram_rings {
	struct rdgram_shared *shared;
	struct rdgram_sqe *sqes;
	struct rdgram_cqe *cqes;
	struct rdgram_inline *inlines;
	struct rdgram_slot *slots;
	struct rdgram_arena arena;
	u32 size;
	u32 sq_entries, cq_entries;
	u32 sq_head;			/* changes under submit_mutex too */
	u32 cq_head, cq_tail;
	u32 cq_published;
	u32 flags;
	u64 position;			/* completions so far, with those in @overflow */
	u64 reaped;			/* of those, up to @cq_head */
	struct list_head overflow;	/* completions that wait for a slot */
};

/* Free objects of one size, linked through their first word. */
struct rdgram_freelist {
	void *first, *last;
	u32 nr;
};

/* Those that are freed under the lock, and that the submitter takes without it. */
struct rdgram_stock {
	struct rdgram_freelist freed;
	struct rdgram_freelist spare;	/* under submit_mutex */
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
	atomic64_t paid_at;		/* see rdgram_user_charge() */
};

struct rdgram_queue {
	spinlock_t lock;		/* guards all below that says nothing else */
	struct rdgram_core core;
	struct rdgram_rings rings;
	struct rdgram_limit limits[RDGRAM_NR_KINDS];
	struct rdgram_room reserves;	/* refuses a peer's reserve until the process reaps */
	struct rdgram_room sole;	/* a peer that had all the sends was refused */
	struct rb_root bindings;	/* by number */

	wait_queue_head_t wait;		/* for poll, enter and flush */
	__poll_t wakeups;		/* to wake @wait with; EPOLLMSG passes poll by */
	u32 room_epoch;			/* the last that @wait was woken for */
	bool woken;
	bool readable;			/* RDGRAM_IOC_READABLE */
	__poll_t event_mask;		/* what an event shows as; constant */
	u32 closures;			/* of endpoints */
	bool shut;
	bool released;			/* the rings and timers are gone */

	struct hrtimer timer;
	u64 timer_at;
	bool behind;			/* progress has left work for @catch_up */
	struct work_struct catch_up;

	struct list_head sending;	/* attachments with packets for their link */
	struct rdgram_attachment *transmitting;
	wait_queue_head_t idle;		/* for the end of a transmission or a copy */

	bool copying;			/* a job has dropped the lock */
	u32 copies;			/* such jobs that have ended */
	bool entered;			/* since the last tick */
	bool owner_absent;		/* it does not enter, so the worker copies */
	u64 owner_until;		/* so long, jobs that peers wait for are left to it */
	bool ticking;
	bool no_memory;			/* an allocation failed */
	bool at_limit;			/* and reclaim has found no room since */
	struct timer_list tick;
	struct work_struct worker;
	u64 worker_at;			/* no worker or faulter starts before then */
	struct pid *thread;		/* that entered last */
	struct rdgram_faulter faulters[RDGRAM_FAULT_WORKERS];
	bool faulter_starting;

	struct rdgram_freelist freelists[RDGRAM_NR_OBJECTS];
	struct rdgram_freelist parts;
	struct rdgram_stock requests, send_copies[RDGRAM_COPY_SIZES];
	struct list_head chunks[RDGRAM_CHUNK_ORDERS];
	u32 chunk_bytes;
	u64 chunk_time;
	u64 held;			/* see rdgram_host_hold() */
	u64 budget;
	u64 share_limits[RDGRAM_NR_SHARES];
	unsigned long budget_time;	/* of those two */
	long share_units[RDGRAM_NR_SHARES];	/* core.shares, as the cgroups know them */

	struct mutex submit_mutex;	/* guards these two and the submission ring */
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

/* One local address of an endpoint, on its link. All that changes is under the queue's lock. */
struct rdgram_attachment {
	struct rdgram_link link;
	struct rdgram_binding *binding;
	struct list_head node;		/* in binding->attachments, under queue->mutex too */
	struct sk_buff_head backlog;	/* for the link */
	struct list_head sending_node;
	u16 id;				/* as the protocol knows it */
	bool open;			/* it does, and the endpoint is open */
	bool detached;			/* the link takes no more packets */
	bool busy;			/* or none until it wakes us */
	bool link_woke;			/* during this transmission */
	struct rcu_head rcu;
};

/* An endpoint, and what binds it to its queue and its links. */
struct rdgram_binding {
	struct rdgram_endpoint ep;
	struct rdgram_queue *queue;
	struct list_head attachments;
	struct net *net;
	u32 priority;			/* these two as in struct rdgram_link */
	u8 tos;
	struct rdgram_index_node by_number;
	struct rdgram_ordered id;	/* in the registry */
	struct list_head closing_node;
	u64 notice_clock;		/* when the close notices so far are paid for */
	bool shared;			/* RDGRAM_ENDPOINT_SHARED */
	bool open;			/* the protocol knows it */
	struct rcu_head rcu;
};

static inline struct rdgram_queue *rdgram_queue_of(struct rdgram_core *core)
{
	return container_of(core, struct rdgram_queue, core);
}

static inline struct rdgram_binding *rdgram_binding_of(struct rdgram_endpoint *ep)
{
	return container_of(ep, struct rdgram_binding, ep);
}

static inline struct rdgram_attachment *rdgram_attachment_of(struct rdgram_link *link)
{
	return container_of(link, struct rdgram_attachment, link);
}

static inline struct rdgram_queue *rdgram_link_queue(struct rdgram_link *link)
{
	return rdgram_attachment_of(link)->binding->queue;
}

#define rdgram_for_each_attachment(attachment, binding) \
	list_for_each_entry(attachment, &(binding)->attachments, node)

/* How many skbs wait for its links. Needs the lock. */
static inline u32 rdgram_binding_backlog(const struct rdgram_binding *binding)
{
	const struct rdgram_attachment *attachment;
	u32 skbs = 0;

	rdgram_for_each_attachment(attachment, binding)
		skbs += skb_queue_len(&attachment->backlog);
	return skbs;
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

static inline void rdgram_queue_lock(struct rdgram_queue *queue)
	__acquires(&queue->lock)
{
	spin_lock_bh(&queue->lock);
	rdgram_core_begin(&queue->core, ktime_get_ns(), RDGRAM_STEPS);
}

static inline void rdgram_queue_unlock(struct rdgram_queue *queue)
	__releases(&queue->lock)
{
	spin_unlock_bh(&queue->lock);
}

/* progress.c */
void rdgram_progress_init(struct rdgram_queue *queue);
void rdgram_progress_stop(struct rdgram_queue *queue);
void rdgram_queue_progress(struct rdgram_queue *queue, int steps) __must_hold(&queue->lock);
void rdgram_queue_set_timer(struct rdgram_queue *queue, u64 deadline);
void rdgram_queue_relax(struct rdgram_queue *queue) __must_hold(&queue->lock);
void rdgram_queue_settle(struct rdgram_queue *queue) __must_hold(&queue->lock);

/* A softirq can bring many packets, so none of them takes up work that has been left over. */
static inline int rdgram_softirq_steps(const struct rdgram_queue *queue)
{
	return unlikely(queue->behind) ? RDGRAM_NETBUF_STEPS : RDGRAM_STEPS;
}

/* Between two parts of a batch: relax if its steps are spent, or a softirq is spinning. */
static inline void rdgram_queue_yield(struct rdgram_queue *queue)
	__must_hold(&queue->lock)
{
	if (unlikely(rdgram_spent(&queue->core) || spin_is_contended(&queue->lock)))
		rdgram_queue_relax(queue);
}

/* rings.c: the first three sleep, and the others need the lock */
int rdgram_rings_create(struct rdgram_rings *rings, struct rdgram_setup *setup);
void rdgram_rings_destroy(struct rdgram_queue *queue);
int rdgram_rings_map(struct rdgram_queue *queue, struct vm_area_struct *vma);
void rdgram_rings_reclaim(struct rdgram_queue *queue);
bool rdgram_rings_publish(struct rdgram_queue *queue, int steps);

/* limit.c: all need the lock */
int rdgram_limit_check(struct rdgram_queue *queue, enum rdgram_kind kind, struct rdgram_peer *peer);
void rdgram_limit_relieve(struct rdgram_queue *queue, struct rdgram_limit *limit);
void rdgram_limits_reaped(struct rdgram_queue *queue);
bool rdgram_limits_await_reaping(const struct rdgram_queue *queue);

/* submit.c */
int rdgram_submit_request(struct rdgram_queue *queue, struct rdgram_request *req);
int rdgram_submit(struct rdgram_queue *queue) __acquires(&queue->lock);

/* wait.c */
int rdgram_enter(struct rdgram_queue *queue, void __user *arg);
int rdgram_enter_submit(struct rdgram_queue *queue);
int rdgram_wake(struct rdgram_queue *queue);
int rdgram_set_readable(struct rdgram_queue *queue, bool readable);
int rdgram_flush(struct rdgram_queue *queue, void __user *arg);
__poll_t rdgram_poll_mask(struct rdgram_queue *queue);

/* control.c */
int rdgram_resolve(struct rdgram_queue *queue, u32 number, u64 handle, struct rdgram_endpoint **ep,
		   struct rdgram_peer **peer);
int rdgram_control_endpoint(struct rdgram_queue *queue, void __user *arg);
int rdgram_control_drain(struct rdgram_queue *queue, unsigned long number);
int rdgram_control_lookup(struct rdgram_queue *queue, void __user *arg);
int rdgram_control_candidate(struct rdgram_queue *queue, void __user *arg);
int rdgram_control_path(struct rdgram_queue *queue, void __user *arg);
int rdgram_control_context(struct rdgram_queue *queue, void __user *arg);
int rdgram_control_peer(struct rdgram_queue *queue, void __user *arg);
int rdgram_control_discard(struct rdgram_queue *queue, void __user *arg);
int rdgram_control_event(struct rdgram_queue *queue, void __user *arg);

/* regions.c */
int rdgram_region_register(struct rdgram_queue *queue, void __user *arg);
int rdgram_region_deregister(struct rdgram_queue *queue, void __user *arg);

/* binding.c */
int rdgram_binding_open(struct rdgram_queue *queue, void __user *arg);
int rdgram_binding_close(struct rdgram_queue *queue, unsigned long number);
void rdgram_bindings_close(struct rdgram_queue *queue, bool died);
struct rdgram_binding *rdgram_binding_find(struct rdgram_queue *queue, u32 number);

/* attachment.c: the first four sleep */
struct rdgram_attachment *rdgram_attachment_open(struct rdgram_binding *binding,
						 const struct rdgram_addr *addr,
						 const struct rdgram_link_ops *ops);
void rdgram_attachment_close(struct rdgram_attachment *attachment);
int rdgram_address_add(struct rdgram_queue *queue, void __user *arg);
int rdgram_address_drop(struct rdgram_queue *queue, void __user *arg);

/* share.c: these sleep, and stand for the link's open and close */
int rdgram_share_open(struct rdgram_link *link);
void rdgram_share_close(struct rdgram_link *link);
/* The member that news of @listener is for, or NULL. Needs rcu_read_lock(). */
struct rdgram_binding *rdgram_share_member(struct rdgram_link *listener,
					   const struct rdgram_wire_header *quote);

/* receive.c */
static inline struct rdgram_input rdgram_input_of(struct sk_buff *skb,
						  const struct rdgram_addr *from, bool ce)
{
	return (struct rdgram_input){
		.buf = (struct rdgram_netbuf *)skb,
		.size = skb->len,
		.stride = skb_is_gso(skb) ? skb_shinfo(skb)->gso_size : skb->len,
		.footprint = skb->truesize,
		.ce = ce,
		.from = *from,
	};
}

/* transmit.c */
bool rdgram_stage_transmit(struct rdgram_queue *queue, int steps) __must_hold(&queue->lock);
void rdgram_transmit_detach(struct rdgram_attachment *attachment);

/* copy.c */
size_t rdgram_user_span(const struct rdgram_buffer *buffer, u64 at, size_t len, void __user **addr);
size_t rdgram_user_read(struct rdgram_buffer *buffer, u64 at, void *to, size_t len);
u32 rdgram_fill_size(const struct rdgram_job *job);
void rdgram_copy(struct rdgram_job *job);

/* words.c */
int rdgram_words_update(struct rdgram_job *job);

/* worker.c */
extern struct workqueue_struct *rdgram_wq;
void rdgram_worker_init(struct rdgram_queue *queue);
void rdgram_worker_arm(struct rdgram_queue *queue);
void rdgram_work(struct rdgram_queue *queue) __must_hold(&queue->lock);
void rdgram_work_awaited(struct rdgram_queue *queue) __must_hold(&queue->lock);
void rdgram_work_quiesce(struct rdgram_queue *queue) __must_hold(&queue->lock);

static inline bool rdgram_work_wanted(const struct rdgram_queue *queue)
{
	return !queue->copying && rdgram_job_pending(&queue->core.jobs);
}

/* Whether the time that the queue's worker and faulters have taken is paid for. */
static inline bool rdgram_worker_may_start(const struct rdgram_queue *queue)
{
	return queue->core.now >= queue->worker_at;
}

/* fault.c */
extern struct workqueue_struct *rdgram_fault_wq;
void rdgram_faulters_init(struct rdgram_queue *queue);
bool rdgram_faulters_start(struct rdgram_queue *queue);
void rdgram_fault_end_job(struct rdgram_queue *queue, struct rdgram_job *job)
	__must_hold(&queue->lock);

/* memory.c */
int rdgram_memory_init(void);
void rdgram_memory_exit(void);
struct rdgram_request *rdgram_request_alloc(struct rdgram_freelist *spare, bool urgent);
struct rdgram_request *rdgram_part_alloc(struct rdgram_queue *queue, bool urgent);
void rdgram_request_free(struct rdgram_queue *queue, struct rdgram_request *req);
void *rdgram_copy_alloc(struct rdgram_queue *queue, size_t len);
void rdgram_stocks_refill(struct rdgram_queue *queue);
void rdgram_freelists_empty(struct rdgram_queue *queue);
void rdgram_memory_reclaim(struct rdgram_queue *queue);

/* chunk.c */
struct rdgram_chunk *rdgram_chunk_reuse(struct rdgram_queue *queue, u32 size);
struct rdgram_chunk *rdgram_chunk_alloc(u32 size);
struct page *rdgram_chunk_page(struct rdgram_chunk *chunk);
void rdgram_chunks_free(struct rdgram_queue *queue);

/* cgroup.c: count an endpoint in and out. Both may sleep. */
int rdgram_cgroup_join(struct mem_cgroup *memcg);
void rdgram_cgroup_leave(struct mem_cgroup *memcg);
/* Under the lock: tell the cgroups how much the queue takes. */
void rdgram_cgroup_publish(struct rdgram_queue *queue);

/* user.c */
struct rdgram_user *rdgram_user_get(void);
void rdgram_user_put(struct rdgram_user *user);
u64 rdgram_user_charge(struct rdgram_user *user, u64 time);

#endif
