/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The rdma link: one unreliable-datagram queue pair for each endpoint.
 *
 * A packet needs two things that take a while to learn. Its dest knows the
 * number of the remote queue pair, and its route, which all dests to one host
 * share, has the address handle. That is made from a path, which all endpoints
 * share. A query finds these through the connection manager, and the packet is
 * held meanwhile.
 *
 * Lock order: rdgram_ud_moves, rdgram_ud.verbs, rdgram_ud.mutex, the lock of the
 * devices or of the queue, rdgram_ud.lock, the lock of the paths. rdgram_ud.lock
 * guards dests, routes, handles, queries and the send queue, and nobody who holds
 * it calls up: news for rdgram is noted, and told by the poller. The receive queue
 * belongs to the poller, or to whoever has stopped it.
 *
 * A struct rdgram_ud outlives its endpoint, to let the last packets leave, and
 * outlives its device, until the process closes the endpoint. Each of the two
 * holds a reference.
 */
#ifndef RDGRAM_UD_H
#define RDGRAM_UD_H

#include <linux/kref.h>
#include <linux/list.h>
#include <linux/irq_poll.h>
#include <linux/irq_work.h>
#include <linux/rbtree.h>
#include <linux/rwsem.h>
#include <linux/workqueue.h>
#include <rdma/ib_sa.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm_ib.h>

#include "../link.h"

#define RDGRAM_UD_VERSION	1

/*
 * Precedes each packet. A datagram names no ports, and on InfiniBand no IP
 * address either.
 */
struct rdgram_ud_header {
	u8		version;
	u8		reserved[3];
	__be16		source_port;
	__be16		dest_port;
	struct in6_addr	source;		/* IPv4 is mapped */
};

/* Work requests that are posted, and completions that are polled, in one call. */
#define RDGRAM_UD_BATCH		32
/* Marks the wr_id of a send; the opcode of a failed completion means nothing. */
#define RDGRAM_UD_WR_SEND	BIT_ULL(32)

struct rdgram_ud_record {
	struct sa_path_rec rec;
	u32 serial;
	u32 epoch;				/* the port's, when it was asked for */
};

/* The part of a query that waits for a path's record, or for a place among its questions. */
struct rdgram_ud_seeker {
	struct rdgram_ud_path *path;
	struct list_head node;
	bool has_place;
	struct delayed_work work;
};

enum rdgram_ud_turn { RDGRAM_UD_TURN_USE, RDGRAM_UD_TURN_ASK, RDGRAM_UD_TURN_WAIT };

/* When a handle was made, and from which record. */
struct rdgram_ud_stamp {
	u32 breaks;
	u32 serial;
	u32 epoch;
};

/* A send may use its address handle until it completes, so each counts as a user. */
struct rdgram_ud_handle {
	struct ib_ah *ah;
	u32 users;
	u32 mtu;
	struct rdgram_ud_stamp stamp;
	struct list_head retired;
};

struct rdgram_ud_route {
	struct rb_node node;
	struct in6_addr ip;
	u32 dests;
	struct list_head idle;			/* while it has no dests */
	struct rdgram_ud_path *path;
	struct rdgram_ud_handle *handle;
	unsigned long checked;			/* when its last query ended */
	struct rdgram_ud_query *query;		/* always set while packets are held */
	struct sk_buff_head held;
};

struct rdgram_ud_dest {
	struct rdgram_dest base;
	struct rdgram_ud *ud;
	struct rdgram_ud_route *route;
	struct rb_node node;
	u32 qpn;				/* 0 until it is known */
	bool waiting;				/* for an answer to something sent */
	bool heard;				/* since the query began */
	bool refused;				/* by the last query */
	u8 tries;				/* queries since the last answer */
	unsigned long due;			/* when waiting turns into doubt */
	struct rdgram_ud_query *query;
	struct sk_buff_head held;		/* while @qpn is 0 */
};

/* The cb of an outgoing skb. That of a received one holds only @qpn. */
struct rdgram_ud_cb {
	u32 qpn;
	u32 packets;
	u32 stride;
	u32 end;				/* sq.posted after its last packet */
	struct rdgram_ud_handle *handle;
	u64 head_dma, frag_dma;
	bool mapped;
};

static inline struct rdgram_ud_cb *rdgram_ud_cb(const struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct rdgram_ud_cb) > sizeof(skb->cb));
	return (struct rdgram_ud_cb *)skb->cb;
}

/* The counts are of work requests, one to a packet, and wrap. */
struct rdgram_ud_sq {
	u32 size;
	u32 posted, signalled, completed;
	u32 backlogged;
	bool refused;				/* rdgram waits to be woken */
	struct sk_buff_head backlog;		/* not yet posted */
	struct sk_buff_head sent;		/* not known to be complete */
	u32 chained;
	struct ib_ud_wr wrs[RDGRAM_UD_BATCH];
	struct ib_sge sges[RDGRAM_UD_BATCH][2];
};

struct rdgram_ud_buffer {
	struct sk_buff *skb;
	u64 dma;
};

struct rdgram_ud_rq {
	u32 size;
	u32 depth;				/* buffers in use, which grows to @size */
	u32 buffer_size;
	struct rdgram_ud_buffer *buffers;
	u16 *spent;				/* those of them that are not posted */
	u32 nr_spent;
	u32 large;				/* packets, since it was last refilled */
	struct delayed_work retry;
	struct ib_recv_wr wrs[RDGRAM_UD_BATCH];
	struct ib_sge sges[RDGRAM_UD_BATCH];
};

struct rdgram_ud_poller {
	struct irq_poll softirq;
	struct irq_work kick;			/* schedules it on behalf of a thread */
	struct work_struct work;		/* in place of both, under PREEMPT_RT */
	bool started;
};

/* Reasons to run the repair, other than a broken queue pair. */
enum rdgram_ud_chore {
	RDGRAM_UD_CHECK_ADDRESS,
	RDGRAM_UD_CHECK_PKEY,
	RDGRAM_UD_REPLACE,
};

struct rdgram_ud_mender {
	spinlock_t lock;			/* guards the next two, from interrupts too */
	bool enabled;
	unsigned long chores;
	struct delayed_work work;
	u32 failures;				/* in a row */
};

/* A handle for the device, and the protection domain, completion queue and queue pair. */
#define RDGRAM_UD_CHARGES	4

struct rdgram_ud {
	struct rdgram_link __rcu *link;		/* NULL once rdgram is to hear no more */
	struct rdgram_addr addr;
	struct in6_addr ip;
	int ifindex;
	u32 mtu;
	struct net *net;
	struct mem_cgroup *memcg;
	u8 tos;

	struct rw_semaphore verbs;		/* a repair holds it to change this group */
	struct ib_device *device;
	u32 port;
	u16 pkey, pkey_index;
	bool roce;
	struct ib_pd *pd;			/* these two exist while @qp does */
	struct ib_cq *cq;
	struct ib_qp *qp;
	struct rdma_cgroup *charges[RDGRAM_UD_CHARGES];

	struct rdgram_ud_poller poller;
	struct rdgram_ud_mender mender;
	atomic_t breaks;			/* a handle from before the last is not used */
	atomic_t port_epoch;			/* a handle of another is used, and checked */

	spinlock_t lock;			/* see the top of this file */
	u32 qpn;				/* the last queue pair's, while there is none */
	bool broken;				/* the queue pair waits for a repair */
	bool used;				/* a peer may know the queue pair's number */
	bool closing;
	struct rb_root dests;
	struct rb_root routes;
	struct list_head idle_routes;		/* oldest first */
	u32 nr_idle_routes;
	u32 nr_held;				/* packets that routes hold */
	struct list_head retired;		/* handles to destroy */
	struct work_struct reaper;
	struct list_head waiting_queries;
	u32 nr_queries;
	u32 nr_asking;				/* queries for dests that have begun */
	wait_queue_head_t progress;		/* woken only while closing */
	bool news;				/* the poller must run again */
	u32 drops[RDGRAM_NR_COUNTERS];
	struct rdgram_ud_sq sq;

	struct rdgram_ud_rq rq;
	struct ib_wc wcs[RDGRAM_UD_BATCH];

	struct mutex mutex;			/* orders close, failure and a change of listener */
	struct rdma_cm_id *listener;		/* owns the port */
	struct list_head on_device;
	struct work_struct teardown;
	struct kref refs;
};

/* For work that waits for nothing but the device. */
extern struct workqueue_struct *rdgram_ud_wq;
/* For repairs and teardowns, which wait for that work. */
extern struct workqueue_struct *rdgram_ud_slow_wq;
extern struct ib_client rdgram_ud_client;
/* Read-held while an endpoint has a part on each of two devices. Removal waits for that. */
extern struct rw_semaphore rdgram_ud_moves;

static inline u32 rdgram_ud_port_epoch(const struct rdgram_ud *ud)
{
	return atomic_read(&ud->port_epoch);
}

static inline void rdgram_ud_ip(struct in6_addr *ip, const struct rdgram_addr *addr)
{
	if (addr->family == AF_INET)
		ipv6_addr_set_v4mapped(*(const __be32 *)addr->ip, ip);
	else
		memcpy(ip, addr->ip, sizeof(*ip));
}

/* @ip is of the endpoint's family. */
static inline void rdgram_ud_addr(const struct rdgram_ud *ud, struct rdgram_addr *addr,
				  const struct in6_addr *ip, u16 port)
{
	*addr = (struct rdgram_addr){
		.link = RDGRAM_LINK_RDMA,
		.family = ud->addr.family,
		.port = port,
	};
	if (addr->family == AF_INET) {
		memcpy(addr->ip, &ip->s6_addr32[3], sizeof(__be32));
		return;
	}
	memcpy(addr->ip, ip, sizeof(*ip));
	if (rdma_link_local_addr((struct in6_addr *)ip))
		addr->scope = ud->ifindex;
}

static inline void rdgram_ud_progress(struct rdgram_ud *ud)
{
	lockdep_assert_held(&ud->lock);
	if (unlikely(ud->closing))
		wake_up(&ud->progress);
}

/* main.c */
void rdgram_ud_put(struct rdgram_ud *ud);
void rdgram_ud_fail(struct rdgram_ud *ud);
/* Zeroed memory that is charged to the endpoint's owner, in any context. */
void *rdgram_ud_alloc(struct rdgram_ud *ud, size_t size, gfp_t gfp);

/* bind.c. All sleep. */
int rdgram_ud_bind(struct rdgram_ud *ud);
int rdgram_ud_listen(struct rdgram_ud *ud);
void rdgram_ud_unbind(struct rdgram_ud *ud);
struct rdma_cm_id *rdgram_ud_locate(struct rdgram_ud *ud);
void rdgram_ud_settle(struct rdgram_ud *ud, struct rdma_cm_id *id);
int rdgram_ud_charge(struct rdgram_ud *ud);
void rdgram_ud_uncharge(struct rdgram_ud *ud);

/* device.c. All sleep. */
bool rdgram_ud_device_is_present(struct ib_device *device);
int rdgram_ud_device_join(struct rdgram_ud *ud);
void rdgram_ud_device_leave(struct rdgram_ud *ud);

/* mend.c. Only stopping sleeps, and only breaking needs the lock. */
void rdgram_ud_mend_init(struct rdgram_ud *ud);
void rdgram_ud_mend_start(struct rdgram_ud *ud);
void rdgram_ud_mend_stop(struct rdgram_ud *ud);
void rdgram_ud_mend_soon(struct rdgram_ud *ud, enum rdgram_ud_chore chore);
void rdgram_ud_break(struct rdgram_ud *ud);

/* poller.c. Stopping and destroying sleep. */
void rdgram_ud_poller_init(struct rdgram_ud *ud);
void rdgram_ud_poller_destroy(struct rdgram_ud *ud);
void rdgram_ud_poller_start(struct rdgram_ud *ud);
void rdgram_ud_poller_stop(struct rdgram_ud *ud);
void rdgram_ud_poller_schedule(struct rdgram_ud *ud);
void rdgram_ud_poller_complete(struct rdgram_ud *ud);
void rdgram_ud_poller_cq_event(struct ib_cq *cq, void *context);

/* qp.c. For the poller; returns how many completions it handled. */
int rdgram_ud_poll(struct rdgram_ud *ud, int budget);
/* These five sleep. */
int rdgram_ud_qp_init(struct rdgram_ud *ud);
int rdgram_ud_qp_create(struct rdgram_ud *ud, gfp_t gfp);
int rdgram_ud_qp_reset(struct rdgram_ud *ud);
void rdgram_ud_qp_resume(struct rdgram_ud *ud);
void rdgram_ud_qp_destroy(struct rdgram_ud *ud);
/* With the lock held, as is all that follows unless it says otherwise. */
void rdgram_ud_poll_again(struct rdgram_ud *ud);
void rdgram_ud_count(struct rdgram_ud *ud, enum rdgram_counter reason, u32 packets);
void rdgram_ud_drop(struct rdgram_ud *ud, struct sk_buff *skb, enum rdgram_counter reason);

/* send.c */
bool rdgram_ud_send_admit(struct rdgram_ud *ud, u32 packets, bool urgent);
void rdgram_ud_send_queue(struct rdgram_ud *ud, struct sk_buff *skb,
			  struct rdgram_ud_handle *handle);
void rdgram_ud_send_post(struct rdgram_ud *ud);
void rdgram_ud_send_complete(struct rdgram_ud *ud, u32 completed);
bool rdgram_ud_send_should_wake(struct rdgram_ud *ud);
bool rdgram_ud_send_idle(struct rdgram_ud *ud);
void rdgram_ud_send_purge(struct rdgram_ud *ud);

/* recv.c, for the receive queue's owner and without the lock */
int rdgram_ud_recv_init(struct rdgram_ud *ud);
void rdgram_ud_recv_empty(struct rdgram_ud *ud);
u32 rdgram_ud_recv_window(const struct rdgram_ud *ud);
int rdgram_ud_recv_restart(struct rdgram_ud *ud, gfp_t gfp);
void rdgram_ud_recv_batch(struct rdgram_ud *ud, struct rdgram_link *link, const struct ib_wc *wcs,
			  int count);

/* dest.c. The link's operations take the lock themselves. */
struct rdgram_dest *rdgram_ud_dest_create(struct rdgram_link *link, const struct rdgram_addr *to,
					  const struct sk_buff *cause);
void rdgram_ud_dest_destroy(struct rdgram_dest *base);
int rdgram_ud_dest_xmit(struct rdgram_dest *base, struct sk_buff *skb, bool ecn, bool more);
void rdgram_ud_dest_heard(struct rdgram_ud *ud, const struct in6_addr *ip, u16 port, u32 qpn);
unsigned long rdgram_ud_dest_patience(const struct rdgram_ud_dest *dest);
bool rdgram_ud_dest_answered(struct rdgram_ud_dest *dest, int status, u32 qpn);

/* route.c */
void rdgram_ud_routes_init(struct rdgram_ud *ud);
void rdgram_ud_routes_purge(struct rdgram_ud *ud);
void rdgram_ud_routes_drop_handles(struct rdgram_ud *ud);
struct rdgram_ud_route *rdgram_ud_route_get(struct rdgram_ud *ud, const struct in6_addr *ip);
void rdgram_ud_route_put(struct rdgram_ud *ud, struct rdgram_ud_route *route);
bool rdgram_ud_route_is_usable(struct rdgram_ud *ud, const struct rdgram_ud_route *route);
bool rdgram_ud_route_wants(struct rdgram_ud *ud, const struct rdgram_ud_route *route,
			   const struct rdgram_ud_stamp *stamp);
void rdgram_ud_route_refresh(struct rdgram_ud *ud, struct rdgram_ud_route *route);
void rdgram_ud_route_send(struct rdgram_ud *ud, struct rdgram_ud_route *route, struct sk_buff *skb);
void rdgram_ud_route_set(struct rdgram_ud *ud, struct rdgram_ud_route *route,
			 struct rdgram_ud_handle *handle);
void rdgram_ud_route_answered(struct rdgram_ud *ud, struct rdgram_ud_route *route, int status);
void rdgram_ud_handle_put(struct rdgram_ud *ud, struct rdgram_ud_handle *handle);
/* Sleeps, without the lock. @id has its route resolved. */
struct rdgram_ud_handle *rdgram_ud_handle_create(struct rdgram_ud *ud, struct rdma_cm_id *id);

/* query.c. With @dest, the query asks for its queue pair too. */
struct rdgram_ud_query *rdgram_ud_query_start(struct rdgram_ud *ud, struct rdgram_ud_route *route,
					      struct rdgram_ud_dest *dest);
void rdgram_ud_query_cancel(struct rdgram_ud_query *query);
/* The listener's event handler. */
int rdgram_ud_query_answer(struct rdma_cm_id *id, struct rdma_cm_event *event);

/* path.c, which has a lock of its own */
struct rdgram_ud_path *rdgram_ud_path_get(struct rdgram_ud *ud, const struct in6_addr *ip);
void rdgram_ud_path_put(struct rdgram_ud_path *path);
bool rdgram_ud_path_judge(struct rdgram_ud_path *path, struct rdgram_ud *ud, bool answered);
enum rdgram_ud_turn rdgram_ud_path_seek(struct rdgram_ud_seeker *seeker, struct rdgram_ud *ud,
					const struct rdma_cm_id *id, bool patient,
					struct rdgram_ud_record *record);
void rdgram_ud_path_found(struct rdgram_ud_seeker *seeker, const struct rdma_cm_id *id,
			  struct rdgram_ud_record *record);
unsigned long rdgram_ud_path_patience(const struct rdgram_ud_path *path);
void rdgram_ud_path_note_wait(struct rdgram_ud_path *path, unsigned long took);
void rdgram_ud_seeker_init(struct rdgram_ud_seeker *seeker, struct rdgram_ud_path *path);
bool rdgram_ud_seeker_enter(struct rdgram_ud_seeker *seeker);
bool rdgram_ud_seeker_withdraw(struct rdgram_ud_seeker *seeker);
void rdgram_ud_seeker_destroy(struct rdgram_ud_seeker *seeker, bool failed);

#endif
