/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Calls between the files that show rdgram's state. Locks nest in this order:
 * the registry's mutex, a queue's lock, a namespace's lock.
 */
#ifndef RDGRAM_INSPECT_H
#define RDGRAM_INSPECT_H

#include <net/genetlink.h>

#include "../queue/queue.h"
#include "admin.h"

/* Whose an endpoint is, in a form that can outlive it. */
struct rdgram_owner {
	u64 endpoint;
	struct rdgram_addr addr;
	struct pid *pid;
	kuid_t uid;
	char comm[TASK_COMM_LEN];
};

/* Who is looking, which decides what they see and how ids read. */
struct rdgram_viewer {
	struct user_namespace *user_ns;
	struct pid_namespace *pid_ns;	/* NULL to show no pids */
	kuid_t uid;
	bool admin;
	bool tracer;			/* may see the keys and addresses of regions */
};

/* A dump between its pages. Its places are keys, which hold whatever comes and goes. */
struct rdgram_dump {
	struct rdgram_viewer viewer;
	struct net *net;
	struct netlink_callback *cb;
	struct sk_buff *skb;
	u64 only_endpoint;
	u32 only_pid;
	u8 cmd;
	u64 started;
	u64 next;			/* an endpoint's id, or an ending's number */

	/* For one hold of a queue's lock. */
	struct rdgram_owner owner;
	u64 now;
	int steps;

	/* The place within an endpoint. */
	struct {
		u64 peer;		/* its age in the directory */
		u64 key;		/* of a send, flush, region or path, in their order */
		u32 ties;		/* flushes of that time that are done */
		u8 part;
		struct rdgram_cursor cursor;	/* among messages, or receives */
	} at;
};

/* What rdgram keeps for a network namespace. */
struct rdgram_net {
	struct net *net;
	u64 closed[RDGRAM_NR_COUNTERS];	/* under the registry's mutex */

	spinlock_t lock;		/* guards the next five */
	struct rdgram_note *endings;	/* a ring; made for the first endpoint */
	u64 nr_endings;
	struct list_head pending;	/* notes on their way to listeners */
	u32 nr_pending;
	bool lost;
	struct work_struct work;

	struct mutex mutex;		/* guards changes to @subscribers, and delivery */
	struct list_head subscribers;
};

/* Something that happened to a peer or an endpoint. Holds owner.pid. */
struct rdgram_note {
	struct list_head node;
	struct rdgram_owner owner;
	struct rdgram_addr peer_addr;	/* zero if it is the endpoint's */
	u64 handle;
	u64 time;
	int status;
	u32 sends, uncredited;
	u8 type;
	u8 stall;
};

/* registry.c */
extern struct mutex rdgram_registry_mutex;

/*
 * Visit the endpoints with ids from *@next to @last that @wanted accepts, each
 * under its queue's lock. A visit returns 0 when it is done with the endpoint,
 * -EAGAIN to be repeated after a break, or anything else to end the walk with
 * that result and *@next at the endpoint. Sleeps.
 */
struct rdgram_walk_ops {
	bool (*wanted)(struct rdgram_binding *binding, void *arg);
	int (*visit)(struct rdgram_binding *binding, void *arg);
};

int rdgram_registry_walk(u64 *next, u64 last, const struct rdgram_walk_ops *ops, void *arg);
/* The first with an id of at least @id. Needs the mutex. */
struct rdgram_queue *rdgram_registry_queue(u64 id);
void rdgram_registry_net_totals(struct net *net, u64 totals[RDGRAM_NR_COUNTERS]);
/* Takes no reference. */
void rdgram_owner_of(struct rdgram_owner *owner, const struct rdgram_binding *binding);

/* namespace.c */
struct rdgram_net *rdgram_net(struct net *net);
int rdgram_namespaces_init(void);
void rdgram_namespaces_exit(void);

/* endings.c */
int rdgram_endings_prepare(struct rdgram_net *rn);
void rdgram_endings_free(struct rdgram_net *rn);
void rdgram_endings_add(struct rdgram_net *rn, const struct rdgram_note *note);
int rdgram_endings_dump(struct rdgram_dump *dump);

/* notify.c */
void rdgram_notify_init(struct rdgram_net *rn);
void rdgram_notify_exit(struct rdgram_net *rn);
int rdgram_notify_subscribe(struct sk_buff *skb, struct genl_info *info);
void rdgram_notify_sweep(struct rdgram_net *rn);

/* netlink.c */
extern struct genl_family rdgram_family;
/* Holds the namespaces of @request's sender. */
void rdgram_viewer_get(struct rdgram_viewer *viewer, const struct sk_buff *request);
void rdgram_viewer_put(struct rdgram_viewer *viewer);
bool rdgram_dump_wants(const struct rdgram_dump *dump, const struct rdgram_owner *owner);
/* Begin a message of the dump; and end it, or take it back if it did not @fit. */
void *rdgram_dump_begin(struct rdgram_dump *dump);
int rdgram_dump_end(struct rdgram_dump *dump, void *header, bool fit);

static inline bool rdgram_viewer_sees(const struct rdgram_viewer *viewer,
				      const struct rdgram_owner *owner)
{
	return viewer->admin || uid_eq(viewer->uid, owner->uid);
}

/* attrs.c. Each returns whether it all fit. */
bool rdgram_put_counters(struct sk_buff *skb, const u64 counters[RDGRAM_NR_COUNTERS]);
bool rdgram_put_owner(struct sk_buff *skb, const struct rdgram_viewer *viewer,
		      const struct rdgram_owner *owner);
bool rdgram_put_peer_name(struct sk_buff *skb, u64 handle, const struct rdgram_addr *addr);
bool rdgram_put_endpoint(struct sk_buff *skb, struct rdgram_binding *binding);
bool rdgram_put_peer(struct sk_buff *skb, struct rdgram_peer *peer, u64 now);
bool rdgram_put_region(struct sk_buff *skb, const struct rdgram_viewer *viewer,
		       const struct rdgram_registration *region);
bool rdgram_put_path(struct sk_buff *skb, const struct rdgram_peer *peer, u32 index,
		     const struct rdgram_path_info *info);
bool rdgram_put_note(struct sk_buff *skb, const struct rdgram_viewer *viewer,
		     const struct rdgram_note *note);

static inline bool rdgram_put_u32(struct sk_buff *skb, int type, u32 value)
{
	return !nla_put_u32(skb, type, value);
}

static inline bool rdgram_put_u64(struct sk_buff *skb, int type, u64 value)
{
	return !nla_put_u64_64bit(skb, type, value, RDGRAM_A_PAD);
}

/* A counter's RDGRAM_A_COUNTER_INDEX. */
static inline u32 rdgram_counter_index(enum rdgram_counter counter)
{
	return RDGRAM_A_PAD + 1 + counter;
}

/* dump.c: visits, which return -EMSGSIZE when the page is full */
int rdgram_dump_endpoint(struct rdgram_dump *dump, struct rdgram_binding *binding);
int rdgram_dump_peers(struct rdgram_dump *dump, struct rdgram_binding *binding);
int rdgram_dump_paths(struct rdgram_dump *dump, struct rdgram_binding *binding);
int rdgram_dump_ops(struct rdgram_dump *dump, struct rdgram_binding *binding);
int rdgram_dump_regions(struct rdgram_dump *dump, struct rdgram_binding *binding);
/* Sleeps. */
void rdgram_dump_release(struct rdgram_dump *dump);

/* fdinfo.c: a figure a line, or all on one line as name=value */
void rdgram_queue_show(struct seq_file *seq, struct rdgram_queue *queue, bool lines);

/* debugfs.c */
void rdgram_debugfs_init(void);
void rdgram_debugfs_exit(void);

#endif
