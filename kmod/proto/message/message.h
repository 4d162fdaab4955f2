/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* An incoming message, from its first packet until it is received. */
#ifndef RDGRAM_MESSAGE_H
#define RDGRAM_MESSAGE_H

#include "../packet/input.h"
#include "line.h"

/*	EARLY -> OPEN -> ACCEPTED */
enum rdgram_msg_state {
	RDGRAM_MSG_EARLY,		/* an earlier one has yet to be announced */
	RDGRAM_MSG_OPEN,		/* announced, and so offered to receives */
	RDGRAM_MSG_ACCEPTED,		/* all that anybody needs is here, so its send completes */
};

/* What pays for a message that has no receive. */
enum rdgram_charge {
	RDGRAM_CHARGE_NONE,
	RDGRAM_CHARGE_BUDGET,		/* the endpoint's */
	RDGRAM_CHARGE_RESERVE,		/* its peer's */
};

/*
 * Received bytes of a message. With @buf they are still where they arrived, as
 * in a struct rdgram_span with packets of @stride. Otherwise they are in @data.
 */
struct rdgram_piece {
	struct list_head node;
	struct rdgram_netbuf *buf;
	u64 offset;			/* in the message */
	u32 len;
	u32 start;
	u32 held;			/* memory that no cgroup's limit restrains */
	u16 stride, payload, skip;
	bool stashed;			/* counted against the budget */
	u8 data[];
};

struct rdgram_msg {
	struct rdgram_peer *peer;	/* NULL once only a job still knows it */
	struct rdgram_op *op;
	struct rdgram_ordered seq;	/* in peer->rx.early or peer->rx.open */
	struct rdgram_index_node by_tag; /* in ep->unexpected.index or ep->unexpected.claimed */
	struct rdgram_index_node by_source;
	struct list_head node;		/* in peer->rx.msgs */
	struct list_head unexpected_node;
	struct list_head job_node;	/* in peer->rx.placing, jobs.stash or core->unnoticed */
	struct rdgram_ticket grant;	/* in peer->credit.ungranted, or on ep->credit.deferred */
	struct list_head status_node;
	struct list_head stashed;	/* pieces, moved to memory of our own */
	struct list_head pieces;	/* those that follow without a hole */
	struct list_head loose;		/* those beyond a hole */
	u64 len, tag, imm;
	u64 time;
	u64 token;
	u64 need;			/* less than @len if the buffer is short */
	u64 granted;
	u64 received;			/* without a hole */
	u64 consumed;			/* copied out, or stashed */
	u32 transit;
	u32 nr_pieces;			/* not stashed */
	u32 piece_bytes;		/* in those */
	u32 nr_loose;
	int status;
	u16 flags;			/* RDGRAM_F_TAGGED, RDGRAM_F_DATA */
	u8 state;			/* enum rdgram_msg_state */
	u8 kind;			/* enum rdgram_msg_kind */
	u8 denial;			/* enum rdgram_denial */
	u8 charge;			/* enum rdgram_charge */
	u8 class;			/* that @transit is counted in */
	/* RDGRAM_STATUS_RESEND unless its unasked part is kept; FINAL while it awaits its ABORT. */
	u8 status_flags;
	u8 data[RDGRAM_INLINE_MAX];
};

/* A peer's messages. */
struct rdgram_receiver {
	struct list_head msgs;
	struct rb_root early, open;
	struct list_head status_due;	/* open ones whose sender needs news */
	struct list_head placing;	/* matched ones to copy out */
	struct list_head recvs;		/* posted for this peer alone */
	u64 seq;			/* of the next to be announced */
	u32 nr_msgs;
	u32 nr_hidden;			/* of those: failed ones, requests and replies */
	u32 nr_awaited;			/* those whose senders can be waiting for a job */
	u16 nr_reads;			/* and atomics */
};

/* Where a DATA frame's payload lies, or that of a run of them. */
struct rdgram_span {
	const struct rdgram_input *in;
	u32 start;
	u32 payload;			/* in each packet */
	u32 skip;			/* what the first lacks of that, at its front */
};

/* Those that a receive could still get. */
static inline u32 rdgram_receiver_messages(const struct rdgram_receiver *rx)
{
	return rx->nr_msgs - rx->nr_hidden;
}

static inline bool rdgram_msg_receivable(const struct rdgram_msg *msg)
{
	return !msg->status && msg->kind < RDGRAM_MSG_WRITE;
}

static inline bool rdgram_msg_is_request(const struct rdgram_msg *msg)
{
	return msg->kind >= RDGRAM_MSG_WRITE && msg->kind <= RDGRAM_MSG_ATOMIC;
}

/* Whether its job works on the region in place of copying the message. */
static inline bool rdgram_msg_reads(const struct rdgram_msg *msg)
{
	return msg->kind == RDGRAM_MSG_READ || msg->kind == RDGRAM_MSG_ATOMIC;
}

/* Whether it is accepted only when its operation, if it has one, is done with it. */
static inline bool rdgram_msg_awaited(const struct rdgram_msg *msg)
{
	return msg->kind >= RDGRAM_MSG_PLACED && msg->kind <= RDGRAM_MSG_ATOMIC;
}

static inline struct rdgram_msg *rdgram_msg_of(struct rb_node *rb)
{
	return rb_entry_safe(rb, struct rdgram_msg, seq.rb);
}

/* How many bytes of @piece lie together from message offset @at, and where in its netbuf. */
static inline u32 rdgram_piece_span(const struct rdgram_piece *piece, u64 at, u32 *start)
{
	u32 done = at - piece->offset, packet, within;

	if (!piece->buf) {
		*start = done;
		return piece->len - done;
	}
	packet = (piece->skip + done) / piece->payload;
	within = (piece->skip + done) % piece->payload;
	*start = piece->start - piece->skip + packet * piece->stride + within;
	return min(piece->payload - within, piece->len - done);
}

void rdgram_receiver_init(struct rdgram_receiver *rx);

/* An ACK of the frame would complete nothing, so it can wait for one that does. */
#define RDGRAM_NO_HURRY		1

/* From the peer's frames. An error leaves the packet unacknowledged. A repeat does no harm. */
int rdgram_msg_input(struct rdgram_peer *peer, const struct rdgram_data *data,
		     const struct rdgram_span *span);
int rdgram_msg_abort(struct rdgram_peer *peer, u64 seq, bool ask);
int rdgram_msg_skip(struct rdgram_peer *peer, u64 seq);

struct rdgram_msg *rdgram_msg_find_open(struct rdgram_peer *peer, u64 seq);
int rdgram_msg_begin_reply(struct rdgram_op *op, const struct rdgram_data *data,
			   const struct rdgram_span *span);
int rdgram_msg_continue(struct rdgram_msg *msg, const struct rdgram_data *data,
			const struct rdgram_span *span);
void rdgram_msg_accept(struct rdgram_msg *msg);
void rdgram_msg_refuse(struct rdgram_msg *msg, int status);
void rdgram_msg_finish(struct rdgram_msg *msg, int status);
void rdgram_msgs_announce(struct rdgram_peer *peer);
void rdgram_msg_match(struct rdgram_msg *msg, struct rdgram_op *op);
void rdgram_msg_update(struct rdgram_msg *msg);
void rdgram_msg_drop(struct rdgram_msg *msg);
void rdgram_msg_fail(struct rdgram_msg *msg, int status);
void rdgram_msg_report(struct rdgram_peer *peer, u64 seq);
void rdgram_msg_write_status(struct rdgram_msg *msg, struct rdgram_wire_status *status, u8 flags);
u64 rdgram_msg_next_open(const struct rdgram_peer *peer, const struct rdgram_msg *after);
void rdgram_msg_destroy(struct rdgram_msg *msg);
void rdgram_msg_free(struct rdgram_core *core, struct rdgram_msg *msg);
bool rdgram_msgs_drop_early(struct rdgram_peer *peer);
bool rdgram_msgs_fail_unaccepted(struct rdgram_peer *peer);
bool rdgram_msgs_drop_all(struct rdgram_peer *peer);

/* reassembly.c */
void rdgram_span_read(const struct rdgram_span *span, u32 len, u8 *to);
int rdgram_piece_add(struct rdgram_msg *msg, const struct rdgram_data *data,
		     const struct rdgram_span *span);
u8 *rdgram_piece_reserve(struct rdgram_msg *msg, u32 len, bool urgent);
void rdgram_pieces_gather(struct rdgram_msg *msg, u8 *to);
void rdgram_piece_free(struct rdgram_core *core, struct rdgram_piece *piece);
void rdgram_pieces_return(struct rdgram_core *core, struct rdgram_msg *msg,
			  struct list_head *pieces, u64 consumed);

#endif
