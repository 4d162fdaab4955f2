/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * One-sided operations. The initiator sends a request, which is a message of its own kind.
 * The target serves it from a region, and accepts it only then, so a write completes as any
 * send does. A read, or an atomic with results, gets a reply, which travels as a message does
 * but outside the peer's numbers: it needs no credit, and waits behind no fence.
 */
#ifndef RDGRAM_REGION_H
#define RDGRAM_REGION_H

#include "../event.h"
#include "../message/job.h"
#include "../message/message.h"

/* A region. The host allocates it for rdgram_host_free_bytes(), and sets the first six. */
struct rdgram_registration {
	void __user *base;
	u64 len;
	u64 context;
	u32 flags;			/* RDGRAM_REGION_* */
	u32 pkeys;			/* as in struct rdgram_buffer */
	struct rdgram_ordered key;

	struct rdgram_endpoint *ep;
	struct list_head ops;		/* that may yet touch its memory */
	struct rdgram_region_events events;
};

/* These take an atomic as it is on the wire. */
static inline u8 rdgram_atomic_op(u64 atomic)
{
	return (u8)atomic;
}

static inline u8 rdgram_atomic_width(u64 atomic)
{
	return (u8)(atomic >> 8);
}

static inline u32 rdgram_atomic_bytes(u64 atomic)
{
	return (u16)(atomic >> 16) * rdgram_atomic_width(atomic);
}

/* atomic.c */
int rdgram_atomic_operand_bytes(u64 atomic);

/* region.c */
struct rdgram_registration *rdgram_region_find(struct rdgram_endpoint *ep, u64 key);
bool rdgram_regions_free(struct rdgram_endpoint *ep);
int rdgram_denial_status(u8 denial);

/* fetch.c: the initiator */
void rdgram_one_sided_init(struct rdgram_op *op, const struct rdgram_sqe *sqe);
int rdgram_fetch_submit(struct rdgram_core *core, struct rdgram_op *op);
int rdgram_fetch_input(struct rdgram_peer *peer, const struct rdgram_data *data,
		       const struct rdgram_span *span);
struct rdgram_msg *rdgram_fetch_find_reply(struct rdgram_peer *peer, u64 seq);
void rdgram_fetch_answered(struct rdgram_op *op);
void rdgram_fetch_finish(struct rdgram_op *op, int status);
void rdgram_fetch_fail(struct rdgram_op *op, int status);
void rdgram_fetch_drop_reply(struct rdgram_op *op);
int rdgram_fetch_unanswered(struct rdgram_op *op, int status);

/* service.c: the target */
int rdgram_service_create(struct rdgram_msg *msg, u64 address);
void rdgram_service_start(struct rdgram_op *op);
void rdgram_service_gather(struct rdgram_msg *msg);
bool rdgram_service_only_reads(const struct rdgram_msg *msg);
void rdgram_service_begin_job(struct rdgram_op *op, struct rdgram_job *job);
void rdgram_service_end_job(struct rdgram_op *op, const struct rdgram_job *job);
void rdgram_service_leave_region(struct rdgram_op *op);
void rdgram_service_done(struct rdgram_op *op);
void rdgram_service_deny(struct rdgram_op *op, enum rdgram_denial denial);
void rdgram_service_stop(struct rdgram_op *op);
void rdgram_service_end(struct rdgram_op *op);
struct rdgram_op *rdgram_reply_find(struct rdgram_peer *peer, u64 seq);
void rdgram_reply_put(struct rdgram_peer *peer, u64 seq);

/* The rest is for the host. Without RDGRAM_REGION_KEY, this chooses the key. */
int rdgram_region_add(struct rdgram_endpoint *ep, struct rdgram_registration *region);
/* No new request finds it after the first, and it is the host's once the second returns true. */
void rdgram_region_withdraw(struct rdgram_registration *region);
bool rdgram_region_clear(struct rdgram_core *core, struct rdgram_registration *region);

/* Call it when completions were reaped. Returns whether it did anything, and so needs progress. */
bool rdgram_service_notify(struct rdgram_core *core);

/*
 * Describe @op, which needs no lock yet, or return -EINVAL. The host goes on to point op->buffer
 * to the results, and op->tx.data to op->tx.len bytes: the operands, and then the comparands.
 */
int rdgram_atomic_init(struct rdgram_op *op, const struct rdgram_atomic *atomic);
/* For the word at job->offset + job->done: what @old becomes, and that it has become that. */
u64 rdgram_atomic_apply(const struct rdgram_job *job, u64 old);
void rdgram_atomic_commit(struct rdgram_job *job, u64 old);

#endif
