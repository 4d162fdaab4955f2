// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A send, from submission until the peer has accepted it. */
#include "internal.h"

/* The first pending send whose sequence number is at least @seq. */
struct rdgram_op *rdgram_send_from(struct rdgram_peer *peer, u64 seq)
{
	struct rb_node *rb = rdgram_ordered_ceil(&peer->sends_by_seq, seq);

	return rb ? rb_entry(rb, struct rdgram_op, tx.seq.rb) : NULL;
}

struct rdgram_op *rdgram_send_find(struct rdgram_peer *peer, u64 seq)
{
	struct rdgram_op *op = rdgram_send_from(peer, seq);

	return op && op->tx.seq.key == seq ? op : NULL;
}

/* Every frame of the unasked part carries the envelope, so any may arrive first. */
u8 rdgram_send_frame_flags(const struct rdgram_op *op, u64 offset, bool whole)
{
	if (offset >= RDGRAM_EAGER_MAX)
		return RDGRAM_DATA_PART;
	return RDGRAM_DATA_ENVELOPE | (whole ? 0 : RDGRAM_DATA_PART) |
	       (op->flags & RDGRAM_F_TAGGED ? RDGRAM_DATA_TAG : 0) |
	       (op->flags & RDGRAM_F_DATA ? RDGRAM_DATA_IMM : 0);
}

static u64 rdgram_send_copied_bytes(const struct rdgram_op *op)
{
	return op->flags & RDGRAM_F_BUFFERED && op->tx.data ? op->len : 0;
}

void rdgram_chunk_put(struct rdgram_peer *peer, struct rdgram_chunk *chunk)
{
	if (--chunk->refs)
		return;
	peer->tx_chunk_bytes -= chunk->len;
	rdgram_host_chunk_free(rdgram_core_of(peer), chunk);
	rdgram_job_poke(peer);
}

static void rdgram_send_drop_chunks(struct rdgram_op *op)
{
	struct rdgram_chunk *chunk, *next;

	list_for_each_entry_safe(chunk, next, &op->tx.chunks, node) {
		list_del(&chunk->node);
		rdgram_chunk_put(op->peer, chunk);
	}
}

static void rdgram_send_complete(struct rdgram_op *op, int status)
{
	struct rdgram_peer *peer = op->peer;
	u8 outcome = RDGRAM_OUTCOME_DELIVERED;

	if (status) {
		outcome = op->tx.announced && !op->tx.rejected ? RDGRAM_OUTCOME_UNKNOWN :
								 RDGRAM_OUTCOME_NEVER;
		rdgram_count(peer, RDGRAM_C_SENDS_FAILED, 1);
		rdgram_flush_note_failure(op, status);
	} else {
		rdgram_count(peer, RDGRAM_C_TX_MESSAGES, 1);
		rdgram_count(peer, RDGRAM_C_TX_BYTES, op->len - op->tx.counted);
	}
	rdgram_op_finish(rdgram_core_of(peer), op, status, outcome);
}

static void rdgram_send_finish(struct rdgram_op *op, int status)
{
	struct rdgram_peer *peer = op->peer;
	struct rdgram_core *core = rdgram_core_of(peer);

	if (peer->unannounced == op)
		peer->unannounced = rdgram_send_next(op);
	rdgram_ordered_del(&peer->sends_by_seq, &op->tx.seq);
	rdgram_unlink(&op->tx.ready);
	rdgram_unlink(&op->work);
	rdgram_send_drop_chunks(op);
	peer->nr_sends--;
	peer->tx_copied_bytes -= rdgram_send_copied_bytes(op);
	if (unlikely(peer->room.state))
		rdgram_room_free(core, &peer->room);
	if (!list_empty(&core->flushes))
		core->flushes_stale = true;
	rdgram_send_complete(op, op->tx.aborted ?: status);
}

/* Put @op on the lists that its state calls for. */
void rdgram_send_requeue(struct rdgram_op *op)
{
	struct rdgram_peer *peer = op->peer;

	if (!op->tx.announced || !rdgram_send_has_output(op))
		rdgram_unlink(&op->tx.ready);
	else if (list_empty(&op->tx.ready))
		list_add_tail(&op->tx.ready, &peer->ready);

	if (op->tx.data)
		return;
	if (op->tx.aborted || op->copied >= op->tx.limit)
		rdgram_unlink(&op->work);
	else if (list_empty(&op->work))
		list_add_tail(&op->work, &peer->fill[op->tx.announced]);
	rdgram_job_poke(peer);
}

/* A frame of @op has left. */
void rdgram_send_sent(struct rdgram_op *op)
{
	if (!op->tx.announced) {
		op->tx.announced = true;
		op->peer->unannounced = rdgram_send_next(op);
		if (!list_empty(&op->peer->fill[0]))
			rdgram_job_poke(op->peer);
	}
	rdgram_send_requeue(op);
}

static void rdgram_send_enqueue(struct rdgram_peer *peer, struct rdgram_op *op)
{
	if (!peer->nr_sends++) {
		rdgram_peer_progress(peer);
		if (rdgram_peer_live(peer) && peer->confirmed && list_empty(&peer->recovery.sent))
			peer->recovery.last_sent = rdgram_now(peer);
	}
	peer->tx_copied_bytes += rdgram_send_copied_bytes(op);
	op->tx.limit = min_t(u64, op->len, RDGRAM_EAGER_MAX);
	op->tx.seq.key = peer->tx_seq++;
	rdgram_ordered_add(&peer->sends_by_seq, &op->tx.seq);
	list_add_tail(&op->peer_node, &peer->sends);
	list_add_tail(&op->node, &peer->ep->sends);
	if (!peer->unannounced) {
		peer->unannounced = op;
		rdgram_ack_note_message(peer);
	}
	if (!op->tx.data)
		rdgram_send_requeue(op);
	if (unlikely(peer->state == RDGRAM_PEER_IDLE))
		rdgram_handshake_start(peer);
	rdgram_peer_poke(peer);
}

int rdgram_send_submit(struct rdgram_peer *peer, struct rdgram_op *op)
{
	struct rdgram_core *core = rdgram_core_of(peer);
	int status = op->cqe.status ?: peer->status;

	if (!status &&
	    (peer->nr_sends >= core->peer_send_limit ||
	     peer->tx_copied_bytes + rdgram_send_copied_bytes(op) > peer->ep->config.window)) {
		rdgram_room_refuse(core, &peer->room);
		return -EAGAIN;
	}
	if (unlikely(peer->room.state))
		rdgram_room_use(core, &peer->room);

	rdgram_op_accept(peer->ep, peer, op);
	op->cqe.len = op->len;
	if (status) {
		rdgram_send_complete(op, status);
		return 0;
	}
	rdgram_send_enqueue(peer, op);
	if (op->flags & RDGRAM_F_BUFFERED && op->tx.data)
		rdgram_op_report(core, op, 0, RDGRAM_OUTCOME_BUFFERED);
	return 0;
}

/* @chunk holds the next bytes of @op's buffer. */
void rdgram_send_filled(struct rdgram_op *op, struct rdgram_chunk *chunk)
{
	struct rdgram_peer *peer = op->peer;

	chunk->refs = 1;
	chunk->sent = 0;
	list_add_tail(&chunk->node, &op->tx.chunks);
	peer->tx_chunk_bytes += chunk->len;
	op->copied += chunk->len;
	rdgram_send_requeue(op);
	rdgram_peer_poke(peer);
	if (op->flags & RDGRAM_F_BUFFERED && op->copied == op->len)
		rdgram_op_report(rdgram_core_of(peer), op, 0, RDGRAM_OUTCOME_BUFFERED);
}

/*
 * The buffer cannot be read. The message has a sequence number that later ones
 * wait behind, so the send completes only when the peer has written it off.
 */
void rdgram_send_abort(struct rdgram_op *op, int status)
{
	op->tx.aborted = status;
	op->tx.abort_due = true;
	op->tx.rejected = !op->tx.announced;
	rdgram_send_drop_chunks(op);
	rdgram_send_requeue(op);
	rdgram_peer_poke(op->peer);
}

/* Granted bytes of message @seq have arrived. The rest of it counts when it is accepted. */
void rdgram_send_acked(struct rdgram_peer *peer, u64 seq, u64 bytes)
{
	struct rdgram_op *op = rdgram_send_find(peer, seq);

	if (!op)
		return;
	bytes = min(bytes, op->len - op->tx.counted);
	op->tx.counted += bytes;
	rdgram_count(peer, RDGRAM_C_TX_BYTES, bytes);
}

static u64 rdgram_send_announced_end(const struct rdgram_peer *peer)
{
	return peer->unannounced ? peer->unannounced->tx.seq.key : peer->tx_seq;
}

static void rdgram_send_accept(struct rdgram_op *op, u64 end)
{
	while (op && op->tx.seq.key < end) {
		struct rdgram_op *next = rdgram_send_next(op);

		rdgram_peer_progress(op->peer);
		rdgram_send_finish(op, 0);
		op = next;
	}
}

int rdgram_send_credit(struct rdgram_peer *peer, u64 accepted, u64 credit)
{
	if (accepted > rdgram_send_announced_end(peer))
		return -EPROTO;
	rdgram_send_accept(list_first_entry_or_null(&peer->sends, struct rdgram_op, peer_node),
			   accepted);
	if (credit > peer->tx_credit) {
		peer->tx_credit = credit;
		if (!list_empty(&peer->fill[0]))
			rdgram_job_poke(peer);
	}
	return 0;
}

/* The peer is short of envelopes. If we have no use for our credit, pass over it. */
void rdgram_send_skip(struct rdgram_peer *peer)
{
	u64 unused = rdgram_left(peer->tx_credit, peer->tx_seq + RDGRAM_FIRST_CREDIT);

	if (peer->nr_sends || !unused)
		return;
	peer->tx_seq += min_t(u64, unused, RDGRAM_CREDIT_MAX);
	peer->tx_skip = peer->tx_seq;
	peer->skip_due = true;
}

static void rdgram_send_grant(struct rdgram_op *op, u64 grant, bool resend)
{
	/* The buffer of a send that was reported is no longer ours to read. */
	if (resend && !op->tx.resent && (op->tx.data || !op->reported)) {
		op->tx.resent = true;
		op->tx.sent = 0;
		op->copied = 0;
		rdgram_send_drop_chunks(op);
	}
	op->tx.limit = max(op->tx.limit, min(grant, op->len));
	rdgram_send_requeue(op);
}

int rdgram_send_status(struct rdgram_peer *peer, const struct rdgram_wire_status *status)
{
	u64 seq = be64_to_cpu(status->seq), next = be64_to_cpu(status->next);
	u64 grant = be64_to_cpu(status->grant);
	u8 flags = status->flags;
	struct rdgram_op *op;

	if (seq >= next || next > rdgram_send_announced_end(peer))
		return -EPROTO;
	op = rdgram_send_from(peer, seq);
	if (op && op->tx.seq.key == seq) {
		if (flags & RDGRAM_STATUS_FINAL)
			op->tx.rejected = true;
		else if (grant)
			rdgram_send_grant(op, grant, flags & RDGRAM_STATUS_RESEND);
		op = rdgram_send_next(op);
	}
	rdgram_send_accept(op, next);
	return 0;
}

void rdgram_send_rejected_from(struct rdgram_peer *peer, u64 seq)
{
	struct rdgram_op *op;

	for (op = rdgram_send_from(peer, seq); op; op = rdgram_send_next(op))
		op->tx.rejected = true;
}

void rdgram_send_fail_all(struct rdgram_peer *peer, int status)
{
	struct rdgram_op *op, *next;

	peer->sends_lost = peer->nr_sends;
	peer->failing = true;
	list_for_each_entry_safe(op, next, &peer->sends, peer_node)
		rdgram_send_finish(op, status);
	peer->failing = false;
}
