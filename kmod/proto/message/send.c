// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "../proto.h"

#define RDGRAM_CHUNK_WEIGHT_MIN	2048U

/* @tx is zeroed. */
void rdgram_sender_init(struct rdgram_sender *tx)
{
	INIT_LIST_HEAD(&tx->sends);
	rdgram_line_init(&tx->ready);
	rdgram_line_init(&tx->fill);
	INIT_LIST_HEAD(&tx->unfilled);
	INIT_LIST_HEAD(&tx->lost);
	tx->seq = RDGRAM_FIRST_NUMBER;
	tx->credit = RDGRAM_FIRST_NUMBER + RDGRAM_FIRST_CREDIT;
	tx->rejected_from = U64_MAX;
}

void rdgram_send_init(struct rdgram_op *op, const struct rdgram_sqe *sqe)
{
	op->tx.envelope = RDGRAM_DATA_ENVELOPE |
			  (sqe->flags & RDGRAM_F_TAGGED ? RDGRAM_DATA_TAG : 0) |
			  (sqe->flags & RDGRAM_F_DATA ? RDGRAM_DATA_IMM : 0) |
			  (sqe->flags & RDGRAM_F_PLACED ?
			   RDGRAM_MSG_PLACED << RDGRAM_DATA_KIND_SHIFT : 0);
	op->tx.gated = sqe->flags & (RDGRAM_F_FENCE | RDGRAM_F_PLACED);
	op->result.cqe.flags = sqe->flags & (RDGRAM_F_TAGGED | RDGRAM_F_DATA);
	op->result.cqe.tag = sqe->tag;
	op->result.cqe.data = sqe->data;
	rdgram_ordered_init(&op->tx.seq);
	rdgram_ticket_init(&op->tx.ready);
	rdgram_ticket_init(&op->tx.fill);
	INIT_LIST_HEAD(&op->tx.chunks);
	op->tx.data = NULL;
	op->tx.counted = 0;
	op->tx.sent = 0;
	op->tx.error = 0;
	op->tx.state = RDGRAM_SEND_FIRST;
	op->tx.outcome = RDGRAM_OUTCOME_NEVER;
	op->tx.cancelled = false;
}

/* The first pending send whose sequence number is at least @seq. */
struct rdgram_op *rdgram_send_from(struct rdgram_peer *peer, u64 seq)
{
	struct rb_node *rb = rdgram_ordered_ceil(&peer->tx.by_seq, seq);

	return rb ? rb_entry(rb, struct rdgram_op, tx.seq.rb) : NULL;
}

struct rdgram_op *rdgram_send_find(struct rdgram_peer *peer, u64 seq)
{
	if (unlikely(rdgram_seq_is_reply(seq)))
		return rdgram_reply_find(peer, seq);
	return rb_entry_safe(rdgram_ordered_find(&peer->tx.by_seq, seq), struct rdgram_op,
			     tx.seq.rb);
}

struct rdgram_op *rdgram_send_next(struct rdgram_op *op)
{
	if (unlikely(op->peer->tx.nr_apart))
		return rb_entry_safe(rb_next(&op->tx.seq.rb), struct rdgram_op, tx.seq.rb);
	if (list_is_last(&op->peer_node, &op->peer->tx.sends))
		return NULL;
	return list_next_entry(op, peer_node);
}

static struct rdgram_op *rdgram_send_first(struct rdgram_peer *peer)
{
	if (unlikely(peer->tx.nr_apart))
		return rdgram_send_from(peer, 0);
	return list_first_entry_or_null(&peer->tx.sends, struct rdgram_op, peer_node);
}

static u64 rdgram_send_announced_end(const struct rdgram_peer *peer)
{
	return peer->tx.unannounced ? peer->tx.unannounced->tx.seq.key : peer->tx.seq;
}

/* Whether its envelope has left, or an ABORT in its place. A reply's number is negative. */
bool rdgram_send_announced(const struct rdgram_op *op)
{
	return (s64)op->tx.seq.key < (s64)rdgram_send_announced_end(op->peer);
}

/* Whether @op, which is not announced and may be NULL, waits for earlier ones to complete. */
bool rdgram_send_fenced(const struct rdgram_op *op)
{
	return op && unlikely(op->flags & RDGRAM_F_FENCE) && !rdgram_send_aborted(&op->tx) &&
	       !list_is_first(&op->peer_node, &op->peer->tx.sends);
}

/*
 * @op is next to be announced, and has a fence or is of a kind that the peer may
 * not know, which only its handshake tells. Returns whether it may go on.
 */
noinline bool rdgram_send_pass_gate(struct rdgram_op *op)
{
	if (rdgram_send_fenced(op))
		return false;
	op->tx.gated = false;
	if (rdgram_send_kind(&op->tx) && !(op->peer->conv.features & RDGRAM_WIRE_REGIONS))
		rdgram_send_abort(op, -EOPNOTSUPP);
	if (op->flags & RDGRAM_F_FENCE)
		rdgram_job_schedule(op->peer);
	return true;
}

/* Whether its next output is its envelope alone. One that is copied already goes as it is. */
bool rdgram_send_held(const struct rdgram_op *op)
{
	return unlikely(op->peer->tx.hold) && op->tx.len > RDGRAM_INLINE_MAX &&
	       list_empty(&op->tx.chunks) && !rdgram_send_announced(op) &&
	       rdgram_send_kind(&op->tx) != RDGRAM_MSG_ATOMIC;
}

/*
 * Whose turn it is in @line, or NULL if it is that of @new, a send that is not yet announced
 * and may be NULL. That counts as short, since all later ones wait behind its envelope.
 */
struct rdgram_ticket *rdgram_send_turn(const struct rdgram_line *line, const struct rdgram_op *new)
{
	return rdgram_line_next(line, new ? min_t(u64, new->tx.len, RDGRAM_EAGER_MAX) : U64_MAX);
}

bool rdgram_send_has_output(const struct rdgram_op *op)
{
	if (unlikely(rdgram_send_aborted(&op->tx)))
		return op->tx.state == RDGRAM_SEND_ASK_DUE || op->tx.state == RDGRAM_SEND_ABORT_DUE;
	if (op->tx.data)
		return op->tx.sent < op->tx.limit || !rdgram_send_announced(op);
	return !list_empty(&op->tx.chunks) || rdgram_send_held(op);
}

/* Every frame of the unasked part carries the envelope, so any may arrive first. */
u8 rdgram_send_frame_flags(const struct rdgram_op *op, u64 offset, bool whole)
{
	if (offset >= RDGRAM_EAGER_MAX)
		return RDGRAM_DATA_PART;
	return op->tx.envelope | (whole ? 0 : RDGRAM_DATA_PART);
}

static u64 rdgram_send_copied_bytes(const struct rdgram_op *op)
{
	return op->flags & RDGRAM_F_BUFFERED && op->tx.data ? op->tx.len : 0;
}

/* However short, a chunk takes a page, and a peer's grants can make each a single byte. */
static u32 rdgram_chunk_weight(const struct rdgram_chunk *chunk)
{
	return max(chunk->len, RDGRAM_CHUNK_WEIGHT_MIN);
}

void rdgram_chunk_put(struct rdgram_peer *peer, struct rdgram_chunk *chunk)
{
	if (--chunk->refs)
		return;
	peer->tx.chunk_bytes -= rdgram_chunk_weight(chunk);
	rdgram_host_chunk_free(rdgram_core_of(peer), chunk);
	rdgram_job_schedule(peer);
}

static void rdgram_send_drop_chunks(struct rdgram_op *op)
{
	struct rdgram_chunk *chunk, *next;

	list_for_each_entry_safe(chunk, next, &op->tx.chunks, node) {
		list_del(&chunk->node);
		rdgram_chunk_put(op->peer, chunk);
		rdgram_spend(rdgram_core_of(op->peer), 1);
	}
}

/* With @in_event, the event of its peer's end counts its failure. */
void rdgram_send_complete(struct rdgram_op *op, int status, bool in_event)
{
	struct rdgram_peer *peer = op->peer;

	if (status) {
		rdgram_count(peer, RDGRAM_C_SENDS_FAILED, 1);
		rdgram_flush_note_failure(op, status, in_event);
	} else {
		rdgram_count(peer, RDGRAM_C_TX_MESSAGES, 1);
		rdgram_count(peer, RDGRAM_C_TX_BYTES, op->tx.len - op->tx.counted);
	}
	rdgram_op_finish(rdgram_core_of(peer), op, status,
			 status ? op->tx.outcome : RDGRAM_OUTCOME_DELIVERED);
}

/* The peer needs no more of @op, which stays on the lists that flushes and fences look at. */
void rdgram_send_leave(struct rdgram_op *op)
{
	struct rdgram_peer *peer = op->peer;
	struct rdgram_core *core = rdgram_core_of(peer);

	if (peer->tx.unannounced == op)
		peer->tx.unannounced = rdgram_send_next(op);
	rdgram_ordered_del(&peer->tx.by_seq, &op->tx.seq);
	rdgram_line_leave(&peer->tx.ready, &op->tx.ready);
	rdgram_line_leave(&peer->tx.fill, &op->tx.fill);
	rdgram_send_drop_chunks(op);
	peer->tx.nr_sends--;
	peer->tx.copied_bytes -= rdgram_send_copied_bytes(op);
	if (unlikely(peer->tx.room.state))
		rdgram_room_free(&core->rooms, &peer->tx.room);
}

static void rdgram_send_finish(struct rdgram_op *op, int status, bool in_event)
{
	struct rdgram_peer *peer = op->peer;
	struct rdgram_core *core = rdgram_core_of(peer);

	rdgram_send_leave(op);
	if (unlikely(rdgram_send_kind(&op->tx) >= RDGRAM_MSG_READ))
		status = rdgram_fetch_unanswered(op, status);
	if (unlikely(op->tx.cancelled)) {
		peer->tx.nr_cancelled--;
		peer->tx.nr_apart--;
		rdgram_op_finish(core, op, -ECANCELED, op->tx.outcome);
		return;
	}
	rdgram_flush_note_send(&core->flushes);
	rdgram_send_complete(op, op->tx.error ?: status, in_event);
}

/* The bytes of @op, which has output, that have yet to leave. */
static u64 rdgram_send_left(const struct rdgram_op *op)
{
	const struct rdgram_chunk *chunk;

	if (rdgram_send_aborted(&op->tx))
		return 0;
	if (op->tx.data)
		return op->tx.len - op->tx.sent;
	chunk = list_first_entry(&op->tx.chunks, struct rdgram_chunk, node);
	return op->buffer.len - chunk->offset - chunk->sent;
}

/* Put @op on the lists that its state calls for. */
void rdgram_send_requeue(struct rdgram_op *op)
{
	bool announced = rdgram_send_announced(op);
	struct rdgram_sender *tx = &op->peer->tx;

	if (!announced || !rdgram_send_has_output(op))
		rdgram_line_leave(&tx->ready, &op->tx.ready);
	else
		rdgram_line_join(&tx->ready, &op->tx.ready, rdgram_send_left(op));

	if (op->tx.data)
		return;
	if (rdgram_send_aborted(&op->tx) || op->buffer.copied >= op->tx.limit)
		rdgram_line_leave(&tx->fill, &op->tx.fill);
	else if (announced)
		rdgram_line_join(&tx->fill, &op->tx.fill, op->buffer.len - op->buffer.copied);
	else if (list_empty(&op->tx.fill.node))
		list_add_tail(&op->tx.fill.node, &tx->unfilled);
	rdgram_job_schedule(op->peer);
}

static void rdgram_send_chunk_sent(struct rdgram_op *op, u32 bytes)
{
	struct rdgram_chunk *chunk = list_first_entry(&op->tx.chunks, struct rdgram_chunk, node);

	chunk->sent += bytes;
	if (chunk->sent == chunk->len) {
		list_del(&chunk->node);
		rdgram_chunk_put(op->peer, chunk);
	}
}

/* The next output of @op has left: its ABORT, its envelope alone, or so many @bytes. */
void rdgram_send_sent(struct rdgram_op *op, u32 bytes)
{
	struct rdgram_sender *tx = &op->peer->tx;
	bool aborted = rdgram_send_aborted(&op->tx);

	if (unlikely(aborted))
		op->tx.state = rdgram_send_asking(&op->tx) ? RDGRAM_SEND_ASK_SENT :
							     RDGRAM_SEND_ABORT_SENT;
	else if (unlikely(!bytes))
		op->tx.limit = 0;
	else if (op->tx.data)
		op->tx.sent += bytes;
	else
		rdgram_send_chunk_sent(op, bytes);
	rdgram_line_served(&tx->ready, &op->tx.ready, bytes);

	if (tx->unannounced == op) {
		if (!aborted)
			op->tx.outcome = RDGRAM_OUTCOME_UNKNOWN;
		tx->unannounced = rdgram_send_next(op);
		if (!list_empty(&tx->unfilled))
			rdgram_job_schedule(op->peer);
	}
	rdgram_send_requeue(op);
}

static void rdgram_send_enqueue(struct rdgram_peer *peer, struct rdgram_op *op)
{
	struct rdgram_path *path = rdgram_peer_path(peer);

	peer->tx.nr_sends++;
	if (list_empty(&peer->tx.sends)) {
		rdgram_liveness_moved(&peer->liveness, rdgram_now(peer));
		if (rdgram_peer_live(peer) && peer->conv.confirmed &&
		    list_empty(&path->recovery.sent))
			rdgram_recovery_restart(path, rdgram_now(peer));
	}
	peer->tx.copied_bytes += rdgram_send_copied_bytes(op);
	op->tx.limit = min_t(u64, op->tx.len, RDGRAM_EAGER_MAX);
	op->tx.seq.key = peer->tx.seq++;
	rdgram_ordered_add(&peer->tx.by_seq, &op->tx.seq);
	list_add_tail(&op->peer_node, &peer->tx.sends);
	list_add_tail(&op->node, &peer->ep->sends);
	if (!peer->tx.unannounced) {
		peer->tx.unannounced = op;
		rdgram_ack_note_message(path);
	}
	if (!op->tx.data)
		rdgram_send_requeue(op);
	if (unlikely(peer->state == RDGRAM_PEER_IDLE))
		rdgram_handshake_start(peer);
	rdgram_peer_schedule(peer);
}

/* Submit @op, whose message has op->tx.len bytes. */
int rdgram_send_begin(struct rdgram_core *core, struct rdgram_op *op)
{
	struct rdgram_peer *peer = op->peer;
	int status = op->result.cqe.status ?: peer->status;

	if (unlikely(rdgram_sender_rejected(&peer->tx)) && !status)
		status = -EREMCHG;
	/* It fails after the earlier ones, and only if the handle lasts. */
	if (unlikely(peer->status) && (peer->tx.nr_sends || rdgram_peer_abandoned(peer)))
		return -EINPROGRESS;
	if (!status &&
	    (peer->tx.nr_sends >= core->peer_send_limit ||
	     peer->tx.copied_bytes + rdgram_send_copied_bytes(op) > peer->ep->config.window)) {
		rdgram_room_refuse(&core->rooms, &peer->tx.room);
		return -EAGAIN;
	}
	if (unlikely(peer->tx.room.state))
		rdgram_room_use(&core->rooms, &peer->tx.room);

	rdgram_op_accept(core, op);
	if (status) {
		rdgram_send_complete(op, status, false);
		return 0;
	}
	rdgram_send_enqueue(peer, op);
	if (op->flags & RDGRAM_F_BUFFERED && op->tx.data)
		rdgram_op_report(core, op, 0, RDGRAM_OUTCOME_BUFFERED);
	return 0;
}

int rdgram_send_submit(struct rdgram_core *core, struct rdgram_op *op)
{
	op->tx.len = op->buffer.len;
	op->result.cqe.len = op->buffer.len;
	return rdgram_send_begin(core, op);
}

/* @chunk holds the next bytes of @op's buffer. */
void rdgram_send_filled(struct rdgram_op *op, struct rdgram_chunk *chunk)
{
	struct rdgram_peer *peer = op->peer;

	chunk->refs = 1;
	chunk->sent = 0;
	list_add_tail(&chunk->node, &op->tx.chunks);
	peer->tx.chunk_bytes += rdgram_chunk_weight(chunk);
	op->buffer.copied += chunk->len;
	rdgram_line_served(&peer->tx.fill, &op->tx.fill, chunk->len);
	rdgram_send_requeue(op);
	rdgram_peer_schedule(peer);
	if (op->buffer.copied < op->buffer.len)
		return;
	if (op->flags & RDGRAM_F_BUFFERED)
		rdgram_op_report(rdgram_core_of(peer), op, 0, RDGRAM_OUTCOME_BUFFERED);
	else if (op->kind == RDGRAM_KIND_SERVICE)
		rdgram_service_leave_region(op);
}

/* Send no more of @op, and be done with its buffer. */
void rdgram_send_stop(struct rdgram_op *op, enum rdgram_send_state state)
{
	op->tx.state = state;
	if (op->buffer.state == RDGRAM_BUFFER_FAULTING)
		rdgram_fault_cancel(op->peer, &op->buffer);
	if (rdgram_send_kind(&op->tx) >= RDGRAM_MSG_READ)
		rdgram_fetch_drop_reply(op);
	rdgram_send_drop_chunks(op);
	rdgram_send_requeue(op);
	rdgram_peer_schedule(op->peer);
}

/*
 * @op has failed alone, as when its buffer cannot be read. It has a sequence number
 * that later ones wait behind, so it completes only when the peer has written it off.
 */
void rdgram_send_abort(struct rdgram_op *op, int status)
{
	op->tx.error = status;
	rdgram_send_stop(op, RDGRAM_SEND_ABORT_DUE);
}

/* Complete @op now. It stays to have its number written off, but no flush waits for that. */
void rdgram_send_cancel(struct rdgram_op *op)
{
	struct rdgram_peer *peer = op->peer;
	struct rdgram_core *core = rdgram_core_of(peer);

	rdgram_send_stop(op, RDGRAM_SEND_ABORT_DUE);
	op->tx.cancelled = true;
	peer->tx.nr_cancelled++;
	peer->tx.nr_apart++;
	list_del_init(&op->node);
	list_del_init(&op->peer_node);
	rdgram_count(peer, RDGRAM_C_SENDS_FAILED, 1);
	rdgram_flush_note_send(&core->flushes);
	rdgram_flush_note_failure(op, -ECANCELED, false);
	rdgram_op_report(core, op, -ECANCELED, op->tx.outcome);
}

/* The peer either accepts @op, which is announced, or answers that it never will. */
void rdgram_send_ask(struct rdgram_op *op)
{
	rdgram_send_stop(op, RDGRAM_SEND_ASK_DUE);
}

void rdgram_send_abort_lost(struct rdgram_peer *peer, u64 seq)
{
	struct rdgram_op *op = rdgram_send_find(peer, seq);

	if (op) {
		op->tx.state = rdgram_send_asking(&op->tx) ? RDGRAM_SEND_ASK_DUE :
							     RDGRAM_SEND_ABORT_DUE;
		rdgram_send_requeue(op);
	}
}

/* Complete the sends from @op up to @end, or as many as there are steps for. */
static int rdgram_send_accept(struct rdgram_op *op, u64 end)
{
	bool spent = false;

	while (op && op->tx.seq.key < end) {
		struct rdgram_op *next = rdgram_send_next(op);
		struct rdgram_peer *peer = op->peer;

		if (spent)
			return -EINPROGRESS;
		rdgram_liveness_moved(&peer->liveness, rdgram_now(peer));
		rdgram_send_finish(op, 0, false);
		spent = rdgram_spent(rdgram_core_of(peer));
		op = next;
	}
	return 0;
}

int rdgram_send_credit(struct rdgram_peer *peer, u64 accepted, u64 credit)
{
	if (accepted > rdgram_send_announced_end(peer))
		return -EPROTO;
	if (rdgram_send_accept(rdgram_send_first(peer), accepted))
		return -EINPROGRESS;
	if (credit > peer->tx.credit) {
		peer->tx.credit = credit;
		if (!list_empty(&peer->tx.unfilled))
			rdgram_job_schedule(peer);
	}
	return 0;
}

/* The peer is short of envelopes. If we have no use for our credit, pass over it. */
void rdgram_send_skip(struct rdgram_peer *peer)
{
	u64 unused = rdgram_left(peer->tx.credit, peer->tx.seq + RDGRAM_FIRST_CREDIT);

	if (peer->tx.nr_sends || !unused)
		return;
	peer->tx.seq += min_t(u64, unused, RDGRAM_CREDIT_MAX);
	peer->tx.skip = peer->tx.seq;
	peer->tx.skip_due = true;
}

/* Whether the peer throws away what comes unasked. */
void rdgram_send_hold(struct rdgram_peer *peer, bool hold)
{
	if (likely(hold == peer->tx.hold))
		return;
	peer->tx.hold = hold;
	rdgram_job_schedule(peer);
}

static void rdgram_send_grant(struct rdgram_op *op, u64 grant, bool resend)
{
	/* The buffer of a send that was reported is no longer ours to read. */
	if (resend && op->tx.state == RDGRAM_SEND_FIRST &&
	    (op->tx.data || op->state == RDGRAM_OPSTATE_PENDING)) {
		op->tx.state = RDGRAM_SEND_AGAIN;
		op->tx.sent = 0;
		/* That of a read or an atomic is for its reply. */
		if (!op->tx.data)
			op->buffer.copied = 0;
		rdgram_send_drop_chunks(op);
	}
	op->tx.limit = max(op->tx.limit, min(grant, op->tx.len));
	rdgram_send_requeue(op);
}

static void rdgram_send_refused(struct rdgram_op *op, u8 flags, u8 denial)
{
	if (!(flags & RDGRAM_STATUS_BEGUN))
		op->tx.outcome = RDGRAM_OUTCOME_NEVER;
	if (rdgram_send_asking(&op->tx))
		rdgram_send_cancel(op);
	else if (denial && !rdgram_send_aborted(&op->tx))
		rdgram_send_abort(op, rdgram_denial_status(denial));
}

int rdgram_send_status(struct rdgram_peer *peer, const struct rdgram_wire_status *status)
{
	u64 seq = be64_to_cpu(status->seq), next = be64_to_cpu(status->next);
	u64 grant = be64_to_cpu(status->grant);
	u8 flags = status->flags;
	struct rdgram_op *op;

	if (rdgram_seq_is_reply(seq)) {
		op = rdgram_reply_find(peer, seq);
		if (op)
			rdgram_send_grant(op, grant, false);
		return 0;
	}
	if (seq >= next || next > rdgram_send_announced_end(peer))
		return -EPROTO;
	op = rdgram_send_from(peer, seq);
	if (op && op->tx.seq.key == seq) {
		if (flags & RDGRAM_STATUS_FINAL)
			rdgram_send_refused(op, flags, READ_ONCE(status->denial));
		else if (grant)
			rdgram_send_grant(op, grant, flags & RDGRAM_STATUS_RESEND);
		op = rdgram_send_next(op);
	}
	return rdgram_send_accept(op, next);
}

/* The peer is closing, and has accepted no message from @seq on. */
void rdgram_send_rejected_from(struct rdgram_peer *peer, u64 seq)
{
	peer->tx.rejected_from = seq;
}

/* The peer is draining, and will accept no message from @seq on. */
int rdgram_send_drain(struct rdgram_peer *peer, u64 seq)
{
	struct rdgram_op *op;

	if (seq > rdgram_send_announced_end(peer))
		return -EPROTO;
	rdgram_send_rejected_from(peer, seq);
	while ((op = rdgram_send_from(peer, seq))) {
		/* A buffered send has no completion left to say so. */
		bool silent = rdgram_op_reported(op) && !op->tx.cancelled;

		peer->sends_lost += silent;
		op->tx.outcome = RDGRAM_OUTCOME_NEVER;
		rdgram_send_finish(op, -EREMCHG, silent);
		if (!rdgram_spend(rdgram_core_of(peer), 1))
			return -EINPROGRESS;
	}
	return 0;
}

/* @peer has stopped. Returns false if the steps ran out. */
bool rdgram_sends_fail_all(struct rdgram_peer *peer)
{
	struct rdgram_op *op;

	while ((op = rdgram_send_first(peer))) {
		if (op->tx.seq.key >= peer->tx.rejected_from)
			op->tx.outcome = RDGRAM_OUTCOME_NEVER;
		rdgram_send_finish(op, peer->status, true);
		if (!rdgram_spend(rdgram_core_of(peer), 1))
			return false;
	}
	return true;
}
