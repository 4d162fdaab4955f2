/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The protocol as its host sees it. It does no I/O, takes no lock and reads no
 * clock. The host takes the queue's lock, sets core->now, makes any of these
 * calls, and calls rdgram_core_run() before it unlocks.
 */
#ifndef RDGRAM_PROTO_H
#define RDGRAM_PROTO_H

#include "host.h"

void rdgram_core_init(struct rdgram_core *core, u32 peer_send_limit);
/* Send what is due, finish flushes, free what is gone, and update core->deadline. */
void rdgram_core_run(struct rdgram_core *core);
/* To be called once core->deadline has passed. */
void rdgram_core_expire(struct rdgram_core *core);

/* @ep is zeroed but for config, addr (without the id), number and mtu. */
void rdgram_ep_add(struct rdgram_core *core, struct rdgram_ep *ep);
/* Cancels everything. @ep may be freed after the next rdgram_core_run(). */
void rdgram_ep_close(struct rdgram_ep *ep, bool died);
void rdgram_ep_discard(struct rdgram_ep *ep);
/* The link is gone for good. */
void rdgram_ep_fail(struct rdgram_ep *ep, int status);
/* Undo ep->paused, which the host sets. */
void rdgram_ep_resume(struct rdgram_ep *ep);
void rdgram_ep_query(struct rdgram_ep *ep, struct rdgram_endpoint_info *info);

/* A buffer from the link: packets of @stride bytes, of which the last may be shorter. */
struct rdgram_input {
	struct rdgram_buf *buf;		/* stays the caller's */
	u32 size;
	u32 stride;
	u32 footprint;			/* memory that a reference to @buf keeps */
	bool ce;			/* it has a congestion mark */
	struct rdgram_addr from;
};

void rdgram_ep_input(struct rdgram_ep *ep, const struct rdgram_input *in);
/*
 * The link reports -ECONNREFUSED or -EHOSTUNREACH for @to. @quote is the
 * packet that the network objects to; it is NULL when the news is local.
 */
void rdgram_ep_unreachable(struct rdgram_ep *ep, const struct rdgram_addr *to, int status,
			   const struct rdgram_wire_header *quote);
/* Count packets as dropped. @peer may be NULL. */
void rdgram_drop(struct rdgram_ep *ep, struct rdgram_peer *peer, enum rdgram_counter reason,
		 u32 packets);

int rdgram_peer_lookup(struct rdgram_ep *ep, const struct rdgram_addr *addr, u64 *handle);
struct rdgram_peer *rdgram_peer_find(struct rdgram_core *core, u64 handle);
void rdgram_peer_discard(struct rdgram_peer *peer);
/* Discard a peer that is already gone, or with @handle 0 all such of @ep. @ep may be NULL. */
void rdgram_departed_discard(struct rdgram_core *core, struct rdgram_ep *ep, u64 handle);
void rdgram_peer_query(struct rdgram_peer *peer, struct rdgram_peer_info *info);

/* Sends that wait because the peer will take no more envelopes. */
static inline u32 rdgram_peer_uncredited(const struct rdgram_peer *peer)
{
	if (peer->state != RDGRAM_PEER_LIVE || peer->tx_seq <= peer->tx_credit)
		return 0;
	return peer->tx_seq - peer->tx_credit;
}

/* Prepare @op from a checked entry; the host corrects op->len for an iovec. */
void rdgram_op_init(struct rdgram_op *op, const struct rdgram_sqe *sqe);
/*
 * These return 0 if they accept @op, and otherwise leave it to the caller.
 *
 * A send of at most RDGRAM_INLINE_MAX bytes, or a buffered one of at most
 * RDGRAM_EAGER_MAX, must have its copy in op->tx.data; others up to that size
 * may. An operation whose cqe.status is already set completes with it.
 *
 * A receive with RDGRAM_F_INLINE needs RDGRAM_INLINE_MAX bytes at op->rx.data.
 * If its completion has that flag too, op->copied of them are filled in.
 *
 * A receive, peek or cancel returns -EINPROGRESS after a slice of a long
 * search. The host repeats the call, and submits nothing else in between.
 */
int rdgram_send_submit(struct rdgram_peer *peer, struct rdgram_op *op);
int rdgram_recv_submit(struct rdgram_ep *ep, struct rdgram_peer *peer, struct rdgram_op *op);
/* Never takes @cancel. Without @ep it searches all endpoints. */
int rdgram_recv_cancel(struct rdgram_core *core, struct rdgram_ep *ep, struct rdgram_op *cancel);
/* Waits for sends up to @mark, a past value of core->order. @ep and @peer may be NULL. */
void rdgram_flush_submit(struct rdgram_core *core, struct rdgram_ep *ep, struct rdgram_peer *peer,
			 struct rdgram_op *op, u64 mark);
/* Take back a flush that has not completed. */
void rdgram_flush_withdraw(struct rdgram_core *core, struct rdgram_op *op);

static inline bool rdgram_event_pending(const struct rdgram_core *core)
{
	return !list_empty(&core->peer_events) || !list_empty(&core->ep_events);
}

/* Fills in a zeroed @event but for size and position, or returns -EAGAIN. */
int rdgram_event_take(struct rdgram_core *core, struct rdgram_event *event);

/* A limit refused an operation, let one pass, or has room again. They drive core->full. */
void rdgram_room_refuse(struct rdgram_core *core, struct rdgram_room *room);
void rdgram_room_use(struct rdgram_core *core, struct rdgram_room *room);
void rdgram_room_free(struct rdgram_core *core, struct rdgram_room *room);

enum rdgram_job_type {
	RDGRAM_JOB_FILL,	/* from op's buffer into a new chunk */
	RDGRAM_JOB_DRAIN,	/* from the pieces, or from @data, into op's buffer */
	RDGRAM_JOB_STASH,	/* from the pieces into new ones, on @stashed */
};

/*
 * A copy that the host makes for the protocol: bytes @offset to @offset + @len
 * of a message. The lock may be dropped meanwhile, but a queue runs one job at
 * a time. The host may do less than all; it says how much in @done.
 */
struct rdgram_job {
	enum rdgram_job_type type;
	u64 peer;			/* a handle, since the peer may go meanwhile */
	struct rdgram_op *op;
	struct rdgram_msg *msg;
	u64 offset;
	u32 len;
	u16 stride, gap;		/* for the chunk; @stride may be lowered */
	const u8 *data;
	struct list_head pieces;	/* in order; they may overlap and overhang */

	u32 done;
	int status;			/* -EFAULT: a page is missing; -ENOMEM */
	struct rdgram_chunk *chunk;	/* with data, stride and gap set, if @done */
	struct list_head stashed;	/* with offset, len and data set */
};

static inline bool rdgram_job_pending(const struct rdgram_core *core)
{
	return !list_empty(&core->jobs) || core->stash_urgent;
}

/* Whether rdgram_job_retry() should be called a little later. */
static inline bool rdgram_job_deferred(const struct rdgram_core *core)
{
	return !list_empty(&core->hungry) || !list_empty(&core->stash);
}

bool rdgram_job_begin(struct rdgram_core *core, struct rdgram_job *job);
void rdgram_job_end(struct rdgram_core *core, struct rdgram_job *job);
void rdgram_job_retry(struct rdgram_core *core);

/* Names an operation whose buffer lacks a page, and survives it. */
struct rdgram_fault {
	u64 peer;
	u64 order;
	enum rdgram_dir dir;
};

/* The host brings in the page at op->copied, and then ends the fault with 0 or -EFAULT. */
struct rdgram_op *rdgram_fault_begin(struct rdgram_core *core, struct rdgram_fault *fault);
void rdgram_fault_end(struct rdgram_core *core, const struct rdgram_fault *fault, int status);

/* How many bytes of @piece lie together from message offset @at, and where in its buffer. */
static inline u32 rdgram_piece_span(const struct rdgram_piece *piece, u64 at, u32 *start)
{
	u32 skip = at - piece->offset, within;

	if (!piece->buf) {
		*start = skip;
		return piece->len - skip;
	}
	within = skip % piece->payload;
	*start = piece->start + skip / piece->payload * piece->stride + within;
	return min(piece->payload - within, piece->len - skip);
}

#endif
