/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The libfabric provider.
 *
 * A libfabric endpoint is one rdgram queue with one rdgram endpoint on it. Its
 * operations are records from two pools, and an operation's cookie is
 * the address of its record. Reaping moves the record to the list of the
 * libfabric completion queue that it is meant for, and reading it there frees
 * it, so a completion queue cannot overflow.
 *
 * What came after the first release is offered only on a module that has
 * RDGRAM_FEATURE_REGIONS. A domain on such a module is called extended.
 *
 * One mutex guards everything in a domain, and is never held across a wait.
 */
#ifndef RDFI_PROVIDER_H
#define RDFI_PROVIDER_H

#include <net/if.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <rdma/providers/fi_log.h>
#include <rdma/providers/fi_prov.h>

#include <rdgram.h>

#include "compat.h"

/* Names both the protocol and the address format, struct rdgram_addr. */
#define RDFI_FORMAT		(RDFI_PROV_SPECIFIC | 0x7264)

/* The most operations, envelopes or peers that the module allows, and its range of budgets. */
#define RDFI_LIMIT_MAX		(1 << 20)
#define RDFI_BUDGET_MIN		4096
#define RDFI_BUDGET_MAX		(1ULL << 40)

#define RDFI_TX_OP_FLAGS	(FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE | \
				 FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE)
#define RDFI_RX_OP_FLAGS	(FI_COMPLETION | FI_MULTI_RECV)

#define RDFI_DSCP_MAX		63
#define RDFI_IFACES_MAX		8

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))
#define ONE_BUFFER(buf, len)	(&(struct iovec){ (void *)(buf), (len) })

struct rdfi_fabric {
	struct fid_fabric	fid;
	atomic_uint		users;
};

struct rdfi_key {
	size_t	len;
	uint8_t	bytes[RDGRAM_KEY_MAX];
};

/* The FI_RDGRAM_* variables, with the defaults of params.c. */
struct rdfi_params {
	char		ifaces[RDFI_IFACES_MAX][IF_NAMESIZE];
	size_t		iface_count;	/* 0 for any */
	uint8_t		links[2];
	size_t		link_count;
	uint16_t	first_port;	/* 0 for any */
	uint16_t	last_port;
	uint64_t	timeout_ms;
	uint64_t	tx_size;
	uint64_t	peer_tx_size;
	uint64_t	rx_size;
	uint64_t	budget;
	uint64_t	max_envelopes;
	uint64_t	max_peers;
	uint64_t	window;
	uint64_t	dscp;
	uint64_t	arena;
	struct rdfi_key	key;
};

struct rdfi_domain {
	struct fid_domain	fid;
	struct rdfi_fabric	*fabric;
	pthread_mutex_t		lock;		/* see the top of this file */
	atomic_uint		users;
	struct rdgram_addr	source;		/* for endpoints that name none */
	char			iface[IF_NAMESIZE];	/* that has @source */
	enum fi_av_type		av_type;
	struct rdfi_params	params;		/* as they were when it was opened */
	uint32_t		addr_format;
	bool			extended;
	bool			target;		/* it, or an endpoint, allows remote access */
	pid_t			owner;
	int			epoll_fd;	/* over the endpoints that count, or -1 */

	LIST_HEAD(, rdfi_ep) endpoints;		/* those that are enabled */
	LIST_HEAD(, rdfi_mr) regions;		/* those with remote access */
};

/* Both fds are -1 without a wait object. */
struct rdfi_wait {
	int		epoll_fd;
	int		bell_fd;
	bool		ringing;
	unsigned int	sleepers;
};

struct rdfi_cntr {
	struct fid_cntr		fid;
	struct rdfi_domain	*domain;
	atomic_uint		users;
	uint64_t		value;
	uint64_t		errors;
	uint64_t		errors_seen;	/* by the program */

	struct rdfi_wait	wait;
	uint64_t		changes;
	unsigned int		behind;		/* sleepers from before the last change */
	bool			changed;	/* since the program last looked */
	bool			polled;		/* fi_trywait() has been called for it */
};

/* What the counters of an endpoint count. */
enum rdfi_cntr_kind {
	RDFI_CNTR_SEND,
	RDFI_CNTR_RECV,
	RDFI_CNTR_READ,
	RDFI_CNTR_WRITE,
	RDFI_CNTR_REMOTE_READ,
	RDFI_CNTR_REMOTE_WRITE,
	RDFI_CNTR_KINDS,
};

struct rdfi_mr {
	struct fid_mr		fid;
	struct rdfi_domain	*domain;
	struct iovec		memory;
	uint64_t		access;		/* 0 unless it is on the domain's list */
	struct rdfi_cntr	*cntr;

	LIST_ENTRY(rdfi_mr) link;
};

struct rdfi_stx {
	struct fid_stx		fid;
	struct rdfi_domain	*domain;
	atomic_uint		users;
	uint64_t		op_flags;
};

/* In both types of vector, an fi_addr_t is an index. */
struct rdfi_av {
	struct fid_av		fid;
	struct rdfi_domain	*domain;
	atomic_uint		users;
	struct rdgram_addr	*addrs;		/* link 0 marks a free slot */
	size_t			capacity;
	size_t			first_free;	/* no slot below this is free */

	LIST_HEAD(, rdfi_ep) endpoints;		/* those that are enabled */
};

static inline bool rdfi_av_has(const struct rdfi_av *av, fi_addr_t addr)
{
	return addr < av->capacity && av->addrs[addr].link;
}

/* An operation, and once it is over its result. */
struct rdfi_op {
	TAILQ_ENTRY(rdfi_op) link;
	struct rdfi_side	*side;
	void			*context;
	uint64_t		flags;		/* of the completion */
	uint64_t		request;	/* FI_COMPLETION, FI_INJECT, a peek's flags */
	size_t			len;		/* of the buffer, then of what it holds */
	size_t			overflow;
	uint64_t		tag;
	uint64_t		data;
	fi_addr_t		source;
	void			*buf;		/* where a message of a pool, or a write, went */
	struct rdfi_cntr	*cntr;
	void			*copy;		/* its data, results or stranger's address */
	uint32_t		copied;		/* bytes of that which count against the window */
	int			status;		/* as rdgram gives it */
	bool			orphan;		/* failed, with no context to name */
	bool			report;		/* stands for lost sends that had no record */
	bool			extra;		/* was not posted, and counts against no limit */
	bool			stranger;	/* its sender was not in the address vector */
};

TAILQ_HEAD(rdfi_op_list, rdfi_op);

struct rdfi_cq {
	struct fid_cq		fid;
	struct rdfi_domain	*domain;
	atomic_uint		users;
	pid_t			owner;
	size_t			entry_size;
	struct rdfi_op_list	done;
	struct rdgram_addr	err_data;	/* of the last error, in the domain's format */

	LIST_HEAD(, rdfi_side) sides;

	struct rdfi_wait	wait;
	unsigned int		wakeups;	/* that fi_cq_signal() still owes */
};

/* The sending or the receiving half of an endpoint. */
struct rdfi_side {
	struct rdfi_ep		*ep;
	struct rdfi_cq		*cq;

	LIST_ENTRY(rdfi_side) cq_link;
	bool			polled;		/* is on the list of @cq */
	uint64_t		op_flags;	/* for calls that take no flags */
	uint64_t		forced_flags;	/* FI_COMPLETION, unless selective */
	uint64_t		call_flags;	/* those that any call may have */

	struct rdfi_block	*blocks;
	size_t			size;		/* the limit of @busy */
	size_t			allocated;
	size_t			busy;
	size_t			reports;	/* of lost sends, and still unread */
	size_t			extras;		/* among @busy */
	struct rdfi_op_list	free;
	struct rdfi_op_list	posted;
};

/* What one endpoint knows of one entry of its address vector. */
struct rdfi_peer {
	uint64_t	handle;		/* 0 until it is looked up */
	uint32_t	failed;		/* sends whose failure has been reported */
	int		status;		/* why it ended, or 0 */
	int		lost;		/* why injections were lost; see rdfi_peer_take_loss() */
	bool		reached;	/* is known to have been live */
	uint64_t	injected;	/* sends whose delivery has no completion */
	size_t		copied;		/* the sum over its pending operations */
};

struct rdfi_ep {
	struct fid_ep		fid;
	struct rdfi_domain	*domain;
	struct rdgram_queue	*queue;		/* NULL until it is enabled */
	uint32_t		number;
	uint64_t		caps;
	size_t			inject_size;
	size_t			peer_tx_size;
	size_t			window;
	size_t			min_multi_recv;
	uint64_t		features;	/* the module's */
	unsigned int		limits_logged;	/* a bit for each enum rdfi_limit */
	bool			lingers;	/* has sent without word of delivery */
	struct rdfi_side	tx;
	struct rdfi_side	rx;

	LIST_ENTRY(rdfi_ep) domain_link;
	struct rdfi_cntr	*cntrs[RDFI_CNTR_KINDS];
	bool			counts;		/* can move a counter */
	bool			needs_stx;
	struct rdfi_stx		*stx;
	struct rdfi_av		*av;

	LIST_ENTRY(rdfi_ep) av_link;
	struct rdfi_peer	*peers;
	size_t			peer_count;

	struct rdgram_addr	name;
	uint64_t		budget;
	uint8_t			dscp;
	struct rdfi_key		key;
};

/* The flags of a call that takes none. Only the inject calls pass FI_INJECT. */
static inline uint64_t rdfi_tx_flags(const struct rdfi_ep *ep, uint64_t flags)
{
	if (flags & FI_INJECT)
		return flags | (ep->tx.op_flags & FI_DELIVERY_COMPLETE);
	return flags | ep->tx.op_flags | ep->tx.forced_flags;
}

static inline bool rdfi_is_injection(uint64_t flags)
{
	return (flags & (FI_INJECT | FI_COMPLETION)) == FI_INJECT;
}

/* Whether the parameters leave the choice of a network to the provider. */
static inline bool rdfi_params_roam(const struct rdfi_params *params)
{
	return !params->iface_count && params->link_count == 1;
}

/* provider.c */
extern struct fi_provider rdfi_provider;
int rdfi_errno(int status);
const char *rdfi_strerror(int prov_errno, char *buf, size_t len);

/* params.c */
void rdfi_params_define(void);
int rdfi_params_read(struct rdfi_params *params);

/* unsupported.c */
long rdfi_unsupported(void);
/* Fits any slot of a table of calls whose result is an int or an ssize_t. */
#define RDFI_UNSUPPORTED ((void *)rdfi_unsupported)
#define RDFI_FID_OPS(close_fn, bind_fn, control_fn) {	\
	.size = sizeof(struct fi_ops),			\
	.close = (close_fn),				\
	.bind = (bind_fn),				\
	.control = (control_fn),			\
	.ops_open = RDFI_UNSUPPORTED,			\
}

extern struct fi_ops_rma rdfi_no_rma_ops;
extern struct fi_ops_atomic rdfi_no_atomic_ops;
extern struct fi_ops_collective rdfi_collective_ops;

/* address.c */
uint8_t rdfi_link_parse(const char *name);
const char *rdfi_link_name(uint8_t link);
size_t rdfi_addr_len(uint32_t format);
int rdfi_addr_import(struct rdgram_addr *addr, uint32_t format, uint8_t link, const void *bytes,
		     size_t len);
int rdfi_addr_export(const struct rdgram_addr *addr, uint32_t format, void *bytes, size_t *len);
int rdfi_addr_resolve(struct rdgram_addr *addr, uint8_t link, const char *node,
		      const char *service, uint64_t flags);
bool rdfi_addr_is_wildcard(const struct rdgram_addr *addr);

/* paths.c; the last two need the domain's lock held. */
void rdfi_name_add(struct rdgram_addr *name, const struct rdgram_addr *addr);
int rdfi_name_look_up(struct rdfi_ep *ep, const struct rdgram_addr *name, uint64_t *handle);
void rdfi_ep_add_addresses(struct rdfi_ep *ep);

/* source.c */
struct rdfi_source {
	struct rdgram_addr	addr;			/* family 0 for any */
	char			iface[IF_NAMESIZE];	/* empty for any */
	size_t			inject_size;
	uint64_t		budget;			/* as wanted, then as in force */
	bool			roams;			/* wants the other networks in @addr */
	bool			extended;
};

int rdfi_source_choose(struct rdfi_source *source, const struct rdgram_addr *dest);

/* log.c */
enum rdfi_limit {
	RDFI_LIMIT_TX,
	RDFI_LIMIT_PEER_TX,
	RDFI_LIMIT_RX,
	RDFI_LIMIT_WINDOW,
	RDFI_LIMIT_PEERS,
};

void rdfi_log_no_queue(int err);
void rdfi_log_no_bind(const struct rdgram_addr *addr, const struct rdfi_params *range, int err);
void rdfi_log_no_region(uint64_t key, int err);
void rdfi_log_no_source(const struct rdfi_source *wanted);
void rdfi_log_unreached(const struct rdfi_ep *ep, const struct rdgram_event *event);
void rdfi_log_event(const struct rdgram_event *event);
void rdfi_log_limit(struct rdfi_ep *ep, enum rdfi_limit limit);
void rdfi_log_send_refused(struct rdfi_ep *ep, const struct rdgram_sqe *sqe);

/* hints.c, info.c */
#define RDFI_COMM_CAPS		(FI_LOCAL_COMM | FI_REMOTE_COMM)
#define RDFI_REMOTE_CAPS	(FI_REMOTE_READ | FI_REMOTE_WRITE)
#define RDFI_KIND_CAPS		(FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC)
#define RDFI_TX_CAPS		(RDFI_KIND_CAPS | FI_SEND | FI_READ | FI_WRITE | FI_FENCE)
#define RDFI_RX_CAPS		(RDFI_KIND_CAPS | FI_RECV | RDFI_REMOTE_CAPS | FI_DIRECTED_RECV | \
				 FI_SOURCE | FI_SOURCE_ERR | FI_MULTI_RECV | FI_RMA_EVENT)
#define RDFI_ATOMIC_ORDER	(FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | \
				 FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW)
#define RDFI_OBJECT_MAX		1024

bool rdfi_hints_acceptable(const struct fi_info *hints, uint32_t version, bool extended);
uint64_t rdfi_caps_grant(const struct fi_info *hints, bool extended);
uint32_t rdfi_tclass_grant(uint32_t wanted);
int rdfi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		 const struct fi_info *hints, struct fi_info **info);

/* The objects' constructors, each in the file of that name. */
int rdfi_domain_open(struct fid_fabric *fid, struct fi_info *info, struct fid_domain **result,
		     void *context);
int rdfi_eq_open(struct fid_fabric *fid, struct fi_eq_attr *attr, struct fid_eq **result,
		 void *context);
int rdfi_av_open(struct fid_domain *fid, struct fi_av_attr *attr, struct fid_av **result,
		 void *context);
int rdfi_cq_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **result,
		 void *context);
int rdfi_cntr_open(struct fid_domain *fid, struct fi_cntr_attr *attr, struct fid_cntr **result,
		   void *context);
int rdfi_stx_open(struct fid_domain *fid, struct fi_tx_attr *attr, struct fid_stx **result,
		  void *context);
int rdfi_ep_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **result,
		 void *context);

/* domain.c */
void rdfi_key_set(struct rdfi_key *key, const void *bytes, size_t len);
void rdfi_key_clear(struct rdfi_key *key);

/* eq.c */
int rdfi_eq_bind(struct fid *fid, struct fid *eq, uint64_t flags);

/* resources.c */
int rdfi_ep_bind(struct fid *fid, struct fid *other, uint64_t flags);
void rdfi_ep_unbind(struct rdfi_ep *ep);

/* wait.c */
bool rdfi_wait_supported(enum fi_wait_obj kind);
int rdfi_wait_open(struct rdfi_wait *wait, enum fi_wait_obj kind);
void rdfi_wait_close(struct rdfi_wait *wait);
int rdfi_wait_watch(int epoll_fd, int fd);
void rdfi_wait_unwatch(int epoll_fd, int fd, pid_t owner);
int rdfi_wait_control(const struct rdfi_wait *wait, int command, void *arg);
void rdfi_wait_ring(struct rdfi_wait *wait, bool ring);
uint64_t rdfi_wait_deadline(int timeout_ms);
int rdfi_wait_sleep(struct rdfi_wait *wait, pthread_mutex_t *lock, uint64_t deadline);

/* calls.c, rma.c, atomic_calls.c, mr.c */
extern struct fi_ops_msg rdfi_msg_ops;
extern struct fi_ops_tagged rdfi_tagged_ops;
extern struct fi_ops_rma rdfi_rma_ops;
extern struct fi_ops_atomic rdfi_atomic_ops;
extern struct fi_ops_mr rdfi_mr_ops;

/* atomic.c; a form is 0, FI_FETCH_ATOMIC or FI_COMPARE_ATOMIC. */
struct rdfi_words {
	const struct fi_ioc	*ioc;
	size_t			count;
};

struct rdfi_atomic_call {
	uint64_t		form;
	struct rdfi_words	operands;
	struct rdfi_words	comparands;
	struct rdfi_words	results;
	fi_addr_t		addr;
	struct fi_rma_ioc	target;
	enum fi_datatype	datatype;
	enum fi_op		op;
	void			*context;
	uint64_t		flags;
};

int rdfi_atomic_describe(struct rdgram_atomic *atomic, enum fi_datatype datatype, enum fi_op op,
			 uint64_t form);
int rdfi_atomic_query(struct fid_domain *fid, enum fi_datatype datatype, enum fi_op op,
		      struct fi_atomic_attr *attr, uint64_t flags);
void rdfi_atomic_scatter(const struct rdfi_op *op);
/* This takes the lock. */
ssize_t rdfi_atomic(struct rdfi_ep *ep, const struct rdfi_atomic_call *call);

/* post.c; @flags has FI_MSG or FI_TAGGED. These take the lock. */
ssize_t rdfi_send(struct rdfi_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags);
ssize_t rdfi_recv(struct rdfi_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags);
ssize_t rdfi_cancel(struct fid *fid, void *context);

/* Each in the file of that name. These take the lock. */
int rdfi_cq_trywait(struct fid *fid);
int rdfi_cntr_trywait(struct fid *fid);
int rdfi_eq_trywait(struct fid *fid);

/* Everything below needs the domain's lock held. */

/* bind.c */
int rdfi_ep_open_queue(struct rdfi_ep *ep);

/* cq.c */
int rdfi_cq_attach(struct rdfi_side *side);
void rdfi_cq_detach(struct rdfi_side *side);
void rdfi_cq_ring(struct rdfi_cq *cq);

/* cntr.c */
void rdfi_cntr_add(struct rdfi_cntr *cntr, uint64_t count, bool failed);

/* domain.c */
int rdfi_domain_open_epoll(struct rdfi_domain *domain);

/* mr.c: the domain's regions, for an endpoint that is being enabled or closed. */
int rdfi_mrs_expose(struct rdfi_ep *ep);
void rdfi_mrs_withdraw(struct rdfi_ep *ep);

/* submit.c */
int rdfi_check_call(const struct rdfi_side *side, const void *iov, size_t count);
size_t rdfi_set_buffer(struct rdgram_sqe *sqe, const struct iovec *iov, size_t count);
int rdfi_set_copy(struct rdfi_op *op, struct rdgram_sqe *sqe, const struct iovec *iov,
		  size_t count, size_t len);
int rdfi_begin(struct rdfi_side *side, struct rdgram_sqe *sqe, void *context, uint64_t kind,
	       uint64_t flags, struct rdfi_op **result);
int rdfi_submit_to(struct rdfi_ep *ep, struct rdgram_sqe *sqe, fi_addr_t addr, bool *ended);
ssize_t rdfi_conclude(struct rdfi_ep *ep, struct rdfi_op *op, int err, bool ended);
ssize_t rdfi_transmit(struct rdfi_ep *ep, struct rdfi_op *op, struct rdgram_sqe *sqe,
		      fi_addr_t addr, uint64_t flags, int err);

/* peers.c */
int rdfi_peer_get(struct rdfi_ep *ep, fi_addr_t addr, struct rdfi_peer **result);
struct rdfi_peer *rdfi_peer_find(struct rdfi_ep *ep, uint64_t handle, uint64_t context);
void rdfi_peer_inserted(struct rdfi_ep *ep, fi_addr_t addr);
void rdfi_peer_removed(struct rdfi_ep *ep, fi_addr_t addr);
bool rdfi_peer_unreached(const struct rdfi_peer *peer, const struct rdgram_event *event);
void rdfi_peer_restart(struct rdfi_ep *ep, fi_addr_t addr, int lost);
int rdfi_peer_take_loss(struct rdfi_ep *ep, fi_addr_t addr);
void rdfi_peer_set_source(struct rdfi_op *op, const struct rdgram_cqe *cqe);
bool rdfi_peer_still_strange(struct rdfi_op *op);

/* pool.c */
int rdfi_pool_init(struct rdfi_side *side, size_t size);
void rdfi_pool_free(struct rdfi_side *side);
int rdfi_op_get(struct rdfi_side *side, struct rdfi_op **op);
struct rdfi_op *rdfi_op_get_report(struct rdfi_side *side);
int rdfi_pool_reserve(struct rdfi_side *side, size_t count);
struct rdfi_op *rdfi_op_get_extra(struct rdfi_side *side);
void rdfi_op_put(struct rdfi_op *op, struct rdfi_op_list *list);

/* progress.c */
void rdfi_op_finish(struct rdfi_op *op, int status);
int rdfi_progress(struct rdfi_ep *ep, const struct rdfi_cq *reading);
void rdfi_notice_endings(struct rdfi_ep *ep);

#endif /* RDFI_PROVIDER_H */
