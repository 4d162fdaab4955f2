/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Operations: what a process asks for, from its entry in the ring to its completion. */
#ifndef RDGRAM_OP_H
#define RDGRAM_OP_H

#include "../message/job.h"
#include "../message/match.h"
#include "../message/send.h"

/* What the process is told. Each operation holds its last, so that ending one needs no memory. */
struct rdgram_completion {
	struct rdgram_cqe cqe;
	struct rdgram_op *op;
	struct list_head node;		/* the host's */
};

/*
 *	PENDING ---+-------------------------+---> DONE
 *	           +---> REPORTED -----------+
 *	           |        ^                |
 *	           +---> REPORTING           |
 *	           |        v                |
 *	           +---> FINISHING ----------+
 */
enum rdgram_op_state {
	RDGRAM_OPSTATE_PENDING,
	RDGRAM_OPSTATE_REPORTED,	/* buffered or cancelled: it goes on after its completion */
	RDGRAM_OPSTATE_REPORTING,	/* these two have a result, but their buffer is in use */
	RDGRAM_OPSTATE_FINISHING,
	RDGRAM_OPSTATE_DONE,
};

/* The host allocates it. */
struct rdgram_op {
	struct rdgram_completion result;
	struct rdgram_endpoint *ep;
	struct rdgram_peer *peer;
	struct list_head node;		/* in ep->sends, ep->posted, the flushes or a region */
	struct list_head peer_node;	/* in peer->tx.sends or peer->rx.recvs */
	struct rdgram_buffer buffer;
	u64 order;			/* of a flush, the last that it waits for */
	u64 time;
	u64 tag;
	u64 data;			/* as in its entry; of a flush, the mark */
	u16 flags;			/* RDGRAM_F_* */
	u8 opcode;
	u8 kind;			/* enum rdgram_kind */
	u8 state;			/* enum rdgram_op_state */

	union {
		struct rdgram_send tx;
		struct rdgram_recv rx;
		struct rdgram_ordered unfailed;	/* of a flush, in its scope */
	};
};

/* Which of the queue's limits an operation counts against. */
enum rdgram_kind {
	RDGRAM_KIND_SEND,
	RDGRAM_KIND_RECV,
	RDGRAM_KIND_FLUSH,
	RDGRAM_KIND_PART,		/* receives one message for a pool */
	RDGRAM_KIND_SERVICE,		/* serves a peer's request on a region */
	RDGRAM_NR_KINDS,
	RDGRAM_KIND_NONE = RDGRAM_NR_KINDS,	/* it is over once submitted, with no completion */
};

/* The least that an operation has to name. */
enum rdgram_target { RDGRAM_TARGET_QUEUE, RDGRAM_TARGET_ENDPOINT, RDGRAM_TARGET_PEER };

/**
 * struct rdgram_opdef - a row in the table of opcodes
 * @flags:	the RDGRAM_F_* that it takes
 * @kind:	enum rdgram_kind
 * @target:	enum rdgram_target
 * @sends:	its buffer is read, and the host may copy it at submission
 * @keyed:	its tag is the key of a region, and its ignore mask an offset there
 * @check:	whether the rest of an entry is valid. Without it, the ring refuses the opcode.
 * @init:	set up the operation's own part
 * @submit:	see rdgram_op_submit()
 */
struct rdgram_opdef {
	u16 flags;
	u8 kind;
	u8 target;
	bool sends;
	bool keyed;
	bool (*check)(const struct rdgram_sqe *sqe);
	void (*init)(struct rdgram_op *op, const struct rdgram_sqe *sqe);
	int (*submit)(struct rdgram_core *core, struct rdgram_op *op);
};

extern const struct rdgram_opdef rdgram_opdefs[];

static inline bool rdgram_op_reported(const struct rdgram_op *op)
{
	return op->state == RDGRAM_OPSTATE_REPORTED || op->state == RDGRAM_OPSTATE_DONE;
}

void rdgram_op_accept(struct rdgram_core *core, struct rdgram_op *op);
void rdgram_op_report(struct rdgram_core *core, struct rdgram_op *op, int status, u8 outcome);
void rdgram_op_finish(struct rdgram_core *core, struct rdgram_op *op, int status, u8 outcome);
void rdgram_op_buffer_idle(struct rdgram_core *core, struct rdgram_op *op);

/* The rest is for the host. The first two need no lock. */
bool rdgram_sqe_valid(const struct rdgram_sqe *sqe);
/* The host goes on to say where op->buffer is, and corrects its length for an iovec. */
void rdgram_op_init(struct rdgram_op *op, const struct rdgram_sqe *sqe);

/*
 * Returns 0 if it accepts @op, and otherwise leaves it to the caller, as it does
 * any of RDGRAM_KIND_NONE. One whose result already has a status completes with it.
 *
 * A send of at most RDGRAM_INLINE_MAX bytes, or a buffered one of at most
 * RDGRAM_EAGER_MAX, must have its copy in op->tx.data; others up to that size may.
 *
 * Writes count as sends here. An atomic has been through rdgram_atomic_init().
 *
 * If a completion has RDGRAM_F_INLINE, op->buffer.copied bytes are where rdgram_host_inline()
 * said. For a receive, op->rx.data points there.
 *
 * -EINPROGRESS says that the steps ran out, or that a stage has to catch up. The
 * host repeats the call after progress, and submits nothing from the ring in between.
 */
int rdgram_op_submit(struct rdgram_core *core, struct rdgram_endpoint *ep, struct rdgram_peer *peer,
		     struct rdgram_op *op);

#endif
