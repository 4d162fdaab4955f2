/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A send, from submission until the peer has accepted it. */
#ifndef RDGRAM_SEND_H
#define RDGRAM_SEND_H

#include "../op/room.h"
#include "line.h"

struct rdgram_record;

/*
 *	FIRST -> AGAIN
 *	either -> ASK_DUE <-> ASK_SENT
 *	any of those -> ABORT_DUE <-> ABORT_SENT
 */
enum rdgram_send_state {
	RDGRAM_SEND_FIRST,
	RDGRAM_SEND_AGAIN,		/* from its start, as the unasked part was refused */
	RDGRAM_SEND_ASK_DUE,		/* the peer is to say whether it can still be cancelled */
	RDGRAM_SEND_ASK_SENT,
	RDGRAM_SEND_ABORT_DUE,		/* an ABORT frame is to take its place */
	RDGRAM_SEND_ABORT_SENT,
};

/* A send's part of its operation. */
struct rdgram_send {
	struct rdgram_ordered seq;
	struct rdgram_ticket ready;
	struct rdgram_ticket fill;	/* in peer->tx.fill, or on peer->tx.unfilled */
	struct list_head chunks;	/* copied, not all sent */
	const u8 *data;			/* all of it, if copied at submission */
	u64 len;			/* of the message */
	u64 limit;			/* how much may be sent */
	u64 counted;			/* in tx_bytes */
	u32 sent;			/* of @data */
	int error;			/* that it was aborted for */
	u8 state;			/* enum rdgram_send_state */
	u8 outcome;			/* if it were to fail now */
	bool cancelled;
	u8 envelope;			/* the RDGRAM_DATA_* of frames that have one */
	bool gated;			/* see rdgram_send_pass_gate() */

	/* The rest is only for a one-sided operation, at either end. */
	u32 records;			/* of a reply */
	u64 address;			/* in the region */
	struct rdgram_msg *msg;		/* its reply, or the request that it serves */
	struct rdgram_registration *region;	/* while it serves from that */
};

/*
 * Part of a send, copied from its buffer and laid out as packets: each
 * @stride bytes of @data begin with @gap bytes for the headers.
 */
struct rdgram_chunk {
	struct list_head node;
	u8 *data;
	u64 offset;			/* in the message */
	u32 size;			/* of @data */
	u32 len;			/* of payload */
	u32 sent;
	u32 refs;
	u16 stride, gap;
};

/* A peer's sends. */
struct rdgram_sender {
	struct list_head sends;		/* by sequence number, without the cancelled ones */
	struct rb_root by_seq;
	struct rdgram_op *unannounced;	/* the first whose envelope has not left */
	struct rdgram_line ready;	/* announced sends with data to go */
	struct rdgram_line fill;	/* and with data to copy */
	struct list_head unfilled;	/* the other sends with data to copy, in order */
	struct list_head lost;		/* records with data to send again */
	u64 seq;			/* of the next send */
	u64 credit;
	u64 skip;			/* where the last SKIP leads */
	u64 rejected_from;		/* by the peer's DRAIN or close notice */
	u32 chunk_bytes;
	u32 copied_bytes;		/* of buffered sends copied at submission */
	u32 nr_sends;
	u32 nr_cancelled;		/* of those, complete but not yet written off by the peer */
	u32 nr_apart;			/* in only one of @sends and @by_seq */
	u16 nr_reads;			/* and atomics */
	struct rdgram_room room;
	bool skip_due;
	bool hold;			/* the peer wants envelopes alone */
};

/* It sends no more data, but an ABORT frame that may be a question. */
static inline bool rdgram_send_aborted(const struct rdgram_send *send)
{
	return send->state >= RDGRAM_SEND_ASK_DUE;
}

static inline bool rdgram_send_asking(const struct rdgram_send *send)
{
	return send->state == RDGRAM_SEND_ASK_DUE || send->state == RDGRAM_SEND_ASK_SENT;
}

static inline u8 rdgram_send_kind(const struct rdgram_send *send)
{
	return rdgram_wire_kind(send->envelope);
}

/* The sends that the process can still be waiting for. */
static inline u32 rdgram_sender_pending(const struct rdgram_sender *tx)
{
	return tx->nr_sends - tx->nr_cancelled;
}

/* Of a live peer, this means that it is draining. */
static inline bool rdgram_sender_rejected(const struct rdgram_sender *tx)
{
	return tx->rejected_from != U64_MAX;
}

static inline void rdgram_send_skip_sent(struct rdgram_sender *tx)
{
	tx->skip_due = false;
}

void rdgram_sender_init(struct rdgram_sender *tx);
void rdgram_send_init(struct rdgram_op *op, const struct rdgram_sqe *sqe);
int rdgram_send_submit(struct rdgram_core *core, struct rdgram_op *op);
int rdgram_send_begin(struct rdgram_core *core, struct rdgram_op *op);
struct rdgram_op *rdgram_send_from(struct rdgram_peer *peer, u64 seq);
struct rdgram_op *rdgram_send_find(struct rdgram_peer *peer, u64 seq);
struct rdgram_op *rdgram_send_next(struct rdgram_op *op);
bool rdgram_send_announced(const struct rdgram_op *op);
struct rdgram_ticket *rdgram_send_turn(const struct rdgram_line *line, const struct rdgram_op *new);
bool rdgram_sends_fail_all(struct rdgram_peer *peer);
void rdgram_send_cancel(struct rdgram_op *op);
void rdgram_send_ask(struct rdgram_op *op);

/* For one-sided operations. */
void rdgram_send_leave(struct rdgram_op *op);
void rdgram_send_complete(struct rdgram_op *op, int status, bool in_event);
void rdgram_send_requeue(struct rdgram_op *op);
void rdgram_send_stop(struct rdgram_op *op, enum rdgram_send_state state);
bool rdgram_send_fenced(const struct rdgram_op *op);

/* From jobs. */
void rdgram_send_filled(struct rdgram_op *op, struct rdgram_chunk *chunk);
void rdgram_send_abort(struct rdgram_op *op, int status);

/* From the building of packets. */
bool rdgram_send_pass_gate(struct rdgram_op *op);
bool rdgram_send_held(const struct rdgram_op *op);
bool rdgram_send_has_output(const struct rdgram_op *op);
u8 rdgram_send_frame_flags(const struct rdgram_op *op, u64 offset, bool whole);
void rdgram_send_sent(struct rdgram_op *op, u32 bytes);
void rdgram_chunk_put(struct rdgram_peer *peer, struct rdgram_chunk *chunk);

/* From the peer's frames. Those that return -EINPROGRESS are repeated with new steps. */
int rdgram_send_credit(struct rdgram_peer *peer, u64 accepted, u64 credit);
int rdgram_send_status(struct rdgram_peer *peer, const struct rdgram_wire_status *status);
void rdgram_send_skip(struct rdgram_peer *peer);
void rdgram_send_hold(struct rdgram_peer *peer, bool hold);
void rdgram_send_rejected_from(struct rdgram_peer *peer, u64 seq);
int rdgram_send_drain(struct rdgram_peer *peer, u64 seq);

/* resend.c: what became of packets of a record, which have left their path's flight */
void rdgram_send_abort_lost(struct rdgram_peer *peer, u64 seq);
void rdgram_record_acked(struct rdgram_peer *peer, struct rdgram_record *record, u64 bits);
void rdgram_record_lost(struct rdgram_peer *peer, struct rdgram_record *record, u64 bits);
void rdgram_record_put(struct rdgram_peer *peer, struct rdgram_record *record);
bool rdgram_resend_purge(struct rdgram_peer *peer);

#endif
