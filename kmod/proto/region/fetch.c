// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The initiator's side. A write is a send. So are a read and an atomic, but their buffer
 * is for the reply, and unless it is empty they complete when that has been placed.
 */
#include "../proto.h"

void rdgram_one_sided_init(struct rdgram_op *op, const struct rdgram_sqe *sqe)
{
	u8 kind = RDGRAM_MSG_WRITE + sqe->opcode - RDGRAM_OP_WRITE;

	rdgram_send_init(op, sqe);
	op->tx.envelope |= kind << RDGRAM_DATA_KIND_SHIFT | RDGRAM_DATA_TAG |
			   (kind == RDGRAM_MSG_WRITE ? 0 : RDGRAM_DATA_IMM);
	op->tx.gated = true;
	op->tx.len = 0;
	op->tx.address = sqe->ignore;
	op->tx.msg = NULL;
}

int rdgram_fetch_submit(struct rdgram_core *core, struct rdgram_op *op)
{
	struct rdgram_sender *tx = &op->peer->tx;
	u64 seq = tx->seq;
	int err;

	if (tx->nr_reads >= RDGRAM_READS_MAX && !op->peer->status) {
		rdgram_room_refuse(&core->rooms, &tx->room);
		return -EAGAIN;
	}
	if (op->opcode == RDGRAM_OP_READ) {
		op->tx.data = (const u8 *)"";
		op->data = op->buffer.len;
		op->result.cqe.len = op->buffer.len;
	}
	err = rdgram_send_begin(core, op);
	/* One that has failed at once took no number. */
	tx->nr_reads += tx->seq - seq;
	return err;
}

/* The operation that reply @seq is for, unless it has the whole of it or wants none. */
static struct rdgram_op *rdgram_fetch_find(struct rdgram_peer *peer, u64 seq)
{
	struct rdgram_op *op = rdgram_send_find(peer, seq & ~RDGRAM_SEQ_REPLY);

	return op && !rdgram_send_aborted(&op->tx) ? op : NULL;
}

static bool rdgram_fetch_expects_reply(const struct rdgram_op *op)
{
	return rdgram_send_kind(&op->tx) >= RDGRAM_MSG_READ && op->buffer.len;
}

struct rdgram_msg *rdgram_fetch_find_reply(struct rdgram_peer *peer, u64 seq)
{
	struct rdgram_op *op = rdgram_fetch_find(peer, seq);

	return op && rdgram_fetch_expects_reply(op) ? op->tx.msg : NULL;
}

/* The whole reply is here, so nothing that becomes of the peer can fail @op. */
void rdgram_fetch_answered(struct rdgram_op *op)
{
	struct rdgram_peer *peer = op->peer;

	if (op->buffer.len <= RDGRAM_INLINE_MAX)
		rdgram_count(peer, RDGRAM_C_RX_BYTES, op->buffer.len);
	rdgram_send_leave(op);
	peer->tx.nr_apart++;
}

void rdgram_fetch_drop_reply(struct rdgram_op *op)
{
	if (op->tx.msg)
		rdgram_msg_destroy(op->tx.msg);
	op->tx.msg = NULL;
}

static void rdgram_fetch_uncount(struct rdgram_op *op)
{
	struct rdgram_peer *peer = op->peer;

	rdgram_fetch_drop_reply(op);
	peer->tx.nr_reads--;
	rdgram_room_free(&rdgram_core_of(peer)->rooms, &peer->tx.room);
}

/* Complete @op, which has been answered. */
void rdgram_fetch_finish(struct rdgram_op *op, int status)
{
	struct rdgram_peer *peer = op->peer;

	rdgram_fetch_uncount(op);
	peer->tx.nr_apart--;
	rdgram_flush_note_send(&rdgram_core_of(peer)->flushes);
	rdgram_send_complete(op, status, false);
	/* A fence may have waited for it. */
	if (peer->tx.unannounced)
		rdgram_peer_schedule(peer);
}

/* Its buffer cannot take the reply. */
void rdgram_fetch_fail(struct rdgram_op *op, int status)
{
	struct rdgram_peer *peer = op->peer;

	if (op->tx.msg->state == RDGRAM_MSG_ACCEPTED)
		rdgram_fetch_finish(op, status);
	else
		rdgram_send_abort(op, status);
	rdgram_peer_settle(peer);
}

/* @op ends as a send does. Returns its status: a target accepts only once its reply is here. */
int rdgram_fetch_unanswered(struct rdgram_op *op, int status)
{
	rdgram_fetch_uncount(op);
	return status ?: rdgram_fetch_expects_reply(op) ? -EPROTO : 0;
}

/* A few bytes can go straight into the completion, as in rdgram_msg_pass(). */
static void rdgram_fetch_pass(struct rdgram_op *op, const struct rdgram_span *span)
{
	u32 len = op->buffer.len;

	rdgram_fetch_answered(op);
	rdgram_span_read(span, len, rdgram_host_inline(op->ep->core, op, len));
	op->buffer.copied = len;
	op->result.cqe.flags |= RDGRAM_F_INLINE;
	rdgram_fetch_finish(op, 0);
}

int rdgram_fetch_input(struct rdgram_peer *peer, const struct rdgram_data *data,
		       const struct rdgram_span *span)
{
	struct rdgram_op *op = rdgram_fetch_find(peer, data->seq);

	if (!op)
		return 0;
	if (!rdgram_fetch_expects_reply(op) || !rdgram_send_announced(op) ||
	    data->flags & ~(RDGRAM_DATA_ENVELOPE | RDGRAM_DATA_PART))
		return -EPROTO;
	/* While its reply comes, it has not stalled. */
	rdgram_liveness_moved(&peer->liveness, rdgram_now(peer));
	if (op->tx.msg)
		return rdgram_msg_continue(op->tx.msg, data, span);
	if (!(data->flags & RDGRAM_DATA_ENVELOPE) || data->total != op->buffer.len)
		return -EPROTO;
	if (!(op->flags & RDGRAM_F_INLINE) || data->total > RDGRAM_INLINE_MAX)
		return rdgram_msg_begin_reply(op, data, span);
	rdgram_fetch_pass(op, span);
	return RDGRAM_NO_HURRY;
}
