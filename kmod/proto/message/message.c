// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "../proto.h"

/* @rx is zeroed. */
void rdgram_receiver_init(struct rdgram_receiver *rx)
{
	INIT_LIST_HEAD(&rx->msgs);
	INIT_LIST_HEAD(&rx->status_due);
	INIT_LIST_HEAD(&rx->placing);
	INIT_LIST_HEAD(&rx->recvs);
	rx->seq = RDGRAM_FIRST_NUMBER;
}

static struct rdgram_msg *rdgram_msg_find(const struct rb_root *root, u64 seq)
{
	return rdgram_msg_of(rdgram_ordered_find(root, seq));
}

struct rdgram_msg *rdgram_msg_find_open(struct rdgram_peer *peer, u64 seq)
{
	return rdgram_msg_find(&peer->rx.open, seq);
}

/* Where the accepted messages behind @after, or from the start, end. */
u64 rdgram_msg_next_open(const struct rdgram_peer *peer, const struct rdgram_msg *after)
{
	struct rb_node *rb = after ? rb_next(&after->seq.rb) : rb_first(&peer->rx.open);

	return rb ? rdgram_msg_of(rb)->seq.key : peer->rx.seq;
}

/*
 * Tell the sender where message @seq stands. The STATUS of the open message at
 * or before it says so, or if there is none any ACK, so no news needs memory.
 */
void rdgram_msg_report(struct rdgram_peer *peer, u64 seq)
{
	struct rdgram_msg *open = NULL;

	if (unlikely(rdgram_seq_is_reply(seq)))
		open = rdgram_fetch_find_reply(peer, seq);
	else if (!RB_EMPTY_ROOT(&peer->rx.open))
		open = rdgram_msg_of(rdgram_ordered_floor(&peer->rx.open, seq));
	if (open && list_empty(&open->status_node))
		list_add_tail(&open->status_node, &peer->rx.status_due);
	rdgram_ack_within(rdgram_peer_path(peer), RDGRAM_ACK_DELAY_NS);
}

void rdgram_msg_write_status(struct rdgram_msg *msg, struct rdgram_wire_status *status, u8 flags)
{
	status->type = RDGRAM_FRAME_STATUS;
	status->flags = flags | msg->status_flags;
	status->denial = msg->denial;
	status->reserved = 0;
	status->seq = cpu_to_be64(msg->seq.key);
	status->next = cpu_to_be64(rdgram_msg_next_open(msg->peer, msg));
	status->grant = cpu_to_be64(msg->granted);
	rdgram_unlink(&msg->status_node);
}

static u16 rdgram_msg_flags(const struct rdgram_data *data)
{
	return (data->flags & RDGRAM_DATA_TAG ? RDGRAM_F_TAGGED : 0) |
	       (data->flags & RDGRAM_DATA_IMM ? RDGRAM_F_DATA : 0);
}

/* Neither what the process has posted nor the peer's reserve waits for memory. */
static bool rdgram_msg_urgent(struct rdgram_peer *peer, const struct rdgram_data *data)
{
	if (data->seq != peer->rx.seq)
		return rdgram_seq_is_reply(data->seq);
	if (rdgram_wire_is_request(data->flags))
		return peer->rx.nr_awaited < RDGRAM_FIRST_CREDIT;
	return peer->rx.nr_msgs < RDGRAM_FIRST_CREDIT ||
	       rdgram_posted_find(peer, rdgram_msg_flags(data), data->tag);
}

/* Count in, or with @n of -1 out, a message that is not plain. */
static void rdgram_msg_count_kind(const struct rdgram_msg *msg, int n)
{
	struct rdgram_receiver *rx = &msg->peer->rx;

	rx->nr_hidden += msg->kind >= RDGRAM_MSG_WRITE ? n : 0;
	rx->nr_awaited += rdgram_msg_awaited(msg) ? n : 0;
	rx->nr_reads += rdgram_msg_reads(msg) ? n : 0;
}

static struct rdgram_msg *rdgram_msg_create(struct rdgram_peer *peer,
					    const struct rdgram_data *data, u8 kind)
{
	struct rdgram_core *core = rdgram_core_of(peer);
	struct rdgram_msg *msg = rdgram_host_alloc(core, RDGRAM_OBJ_MSG, false);

	if (!msg && rdgram_msg_urgent(peer, data))
		msg = rdgram_host_alloc(core, RDGRAM_OBJ_MSG, true);
	if (!msg)
		return NULL;
	rdgram_spend(core, 2);
	msg->peer = peer;
	msg->op = NULL;
	rdgram_ordered_init(&msg->seq);
	msg->seq.key = data->seq;
	rdgram_index_node_init(&msg->by_tag);
	rdgram_index_node_init(&msg->by_source);
	INIT_LIST_HEAD(&msg->unexpected_node);
	INIT_LIST_HEAD(&msg->job_node);
	rdgram_ticket_init(&msg->grant);
	INIT_LIST_HEAD(&msg->status_node);
	INIT_LIST_HEAD(&msg->stashed);
	INIT_LIST_HEAD(&msg->pieces);
	INIT_LIST_HEAD(&msg->loose);
	msg->len = data->total;
	msg->tag = data->tag;
	msg->imm = data->imm;
	msg->time = rdgram_now(peer);
	msg->token = 0;
	msg->need = data->total;
	msg->granted = 0;
	msg->received = 0;
	msg->consumed = 0;
	msg->transit = 0;
	msg->nr_pieces = 0;
	msg->piece_bytes = 0;
	msg->nr_loose = 0;
	msg->status = 0;
	msg->flags = rdgram_msg_flags(data);
	msg->kind = kind;
	msg->denial = RDGRAM_DENIAL_NONE;
	msg->class = RDGRAM_BUFFERED;
	msg->state = RDGRAM_MSG_EARLY;
	msg->charge = RDGRAM_CHARGE_NONE;
	msg->status_flags = 0;

	list_add_tail(&msg->node, &peer->rx.msgs);
	peer->rx.nr_msgs++;
	peer->ep->nr_msgs++;
	if (unlikely(kind))
		rdgram_msg_count_kind(msg, 1);
	return msg;
}

void rdgram_msg_free(struct rdgram_core *core, struct rdgram_msg *msg)
{
	if (msg->len > RDGRAM_INLINE_MAX || unlikely(msg->kind == RDGRAM_MSG_ATOMIC)) {
		struct list_head *to_free = &core->teardowns.pieces;

		list_splice_tail(&msg->stashed, to_free);
		list_splice_tail(&msg->pieces, to_free);
		list_splice_tail(&msg->loose, to_free);
	}
	rdgram_host_free(core, RDGRAM_OBJ_MSG, msg);
}

/* If a job is reading it, the job's end frees it. */
void rdgram_msg_destroy(struct rdgram_msg *msg)
{
	struct rdgram_peer *peer = msg->peer;
	bool early = msg->state == RDGRAM_MSG_EARLY;
	struct rdgram_endpoint *ep = peer->ep;

	if (!msg->op)
		rdgram_unexpected_del(msg);
	rdgram_ordered_del(early ? &peer->rx.early : &peer->rx.open, &msg->seq);
	rdgram_cursors_pass(&ep->cursors, &msg->node);
	list_del(&msg->node);
	rdgram_unlink(&msg->job_node);
	rdgram_unlink(&msg->status_node);
	if (msg->len > RDGRAM_INLINE_MAX)
		rdgram_credit_release(msg);
	ep->nr_pieces -= msg->nr_pieces;
	ep->nr_msgs--;
	peer->rx.nr_msgs--;
	peer->rx.nr_hidden -= msg->status && msg->kind < RDGRAM_MSG_WRITE;
	if (unlikely(msg->kind)) {
		rdgram_msg_count_kind(msg, -1);
		if (rdgram_msg_is_request(msg) && msg->op)
			rdgram_service_end(msg->op);
	}
	if (!early && msg->kind != RDGRAM_MSG_REPLY)
		rdgram_envelopes_release(peer);
	if (unlikely(ep->drain.state))
		rdgram_drain_check(ep);

	msg->peer = NULL;
	if (ep->core->jobs.reading != msg)
		rdgram_msg_free(ep->core, msg);
}

void rdgram_msg_accept(struct rdgram_msg *msg)
{
	struct rdgram_peer *peer = msg->peer;

	msg->state = RDGRAM_MSG_ACCEPTED;
	rdgram_ordered_del(&peer->rx.open, &msg->seq);
	rdgram_unlink(&msg->status_node);
	rdgram_msg_report(peer, msg->seq.key);
	if (!msg->status) {
		rdgram_count(peer, RDGRAM_C_RX_MESSAGES, 1);
		/* Pieces were counted as they came. */
		rdgram_count(peer, RDGRAM_C_RX_BYTES,
			     msg->len > RDGRAM_INLINE_MAX ? msg->len - msg->received : msg->len);
	}
}

/* @op is to receive it. The caller goes on to rdgram_msg_update(). */
void rdgram_msg_match(struct rdgram_msg *msg, struct rdgram_op *op)
{
	rdgram_unexpected_del(msg);
	rdgram_unlink(&msg->job_node);
	msg->op = op;
	msg->need = min(msg->need, op->buffer.len);
}

/* Its sender has been promised that it will not be accepted, until an ABORT writes it off. */
static bool rdgram_msg_refused(const struct rdgram_msg *msg)
{
	return msg->status_flags & RDGRAM_STATUS_FINAL;
}

/* A reply has no place among the peer's numbers, so nobody is told of its acceptance. */
static void rdgram_msg_update_reply(struct rdgram_msg *msg)
{
	if (msg->state != RDGRAM_MSG_OPEN || msg->received < msg->need)
		return;
	msg->state = RDGRAM_MSG_ACCEPTED;
	rdgram_unlink(&msg->status_node);
	rdgram_fetch_answered(msg->op);
}

/* Whether a job has to come before its acceptance: it has an operation, or is being matched. */
static bool rdgram_msg_unserved(const struct rdgram_msg *msg)
{
	return unlikely(msg->kind) && !msg->status &&
	       (msg->op || rdgram_core_of(msg->peer)->matching.msg == msg);
}

/* Act on any change to what has arrived, what is needed and what has been copied. May free it. */
void rdgram_msg_update(struct rdgram_msg *msg)
{
	if (unlikely(msg->kind == RDGRAM_MSG_ATOMIC))
		rdgram_service_gather(msg);
	if (unlikely(msg->kind == RDGRAM_MSG_REPLY)) {
		rdgram_msg_update_reply(msg);
	} else if (msg->state == RDGRAM_MSG_OPEN) {
		if (msg->received >= msg->need && !rdgram_msg_refused(msg) &&
		    !rdgram_msg_unserved(msg)) {
			rdgram_msg_accept(msg);
		} else if (!rdgram_ordered_linked(&msg->seq)) {
			rdgram_ordered_add(&msg->peer->rx.open, &msg->seq);
			if (unlikely(rdgram_msg_refused(msg)))
				rdgram_msg_report(msg->peer, msg->seq.key);
		}
	}
	if (unlikely(msg->status) && msg->state == RDGRAM_MSG_ACCEPTED &&
	    (rdgram_msg_is_request(msg) || (!msg->op && !msg->token))) {
		rdgram_msg_destroy(msg);
		return;
	}
	if (msg->len > RDGRAM_INLINE_MAX)
		rdgram_credit_update(msg);
	rdgram_job_queue_msg(msg);
}

/* No more of it is wanted. It lives on only to fail a receive, or to hold its place. */
static void rdgram_msg_give_up(struct rdgram_msg *msg, int status)
{
	msg->peer->rx.nr_hidden += rdgram_msg_receivable(msg);
	msg->status = status;
	msg->need = 0;
	/* Nothing is left to copy, so its receive no longer waits for a page. */
	if (rdgram_msg_is_request(msg))
		rdgram_service_stop(msg->op);
	else if (msg->op && msg->op->buffer.state == RDGRAM_BUFFER_FAULTING)
		rdgram_fault_cancel(msg->peer, &msg->op->buffer);
	else if (!msg->op && !msg->token)
		rdgram_unexpected_del(msg);
}

/* Its receive was cancelled. The caller goes on to rdgram_msg_update(). */
void rdgram_msg_drop(struct rdgram_msg *msg)
{
	rdgram_count(msg->peer, RDGRAM_C_RX_MESSAGES, 1);
	rdgram_msg_give_up(msg, -ECANCELED);
}

void rdgram_msg_fail(struct rdgram_msg *msg, int status)
{
	rdgram_msg_give_up(msg, status);
	msg->status_flags &= ~RDGRAM_STATUS_FINAL;
	rdgram_msg_update(msg);
}

/*
 * It stays open, since an accepted one could not be told from one that was delivered.
 * The caller goes on to rdgram_msg_update().
 */
void rdgram_msg_refuse(struct rdgram_msg *msg, int status)
{
	rdgram_msg_give_up(msg, status);
	msg->status_flags |= RDGRAM_STATUS_FINAL;
	rdgram_msg_report(msg->peer, msg->seq.key);
}

/* Be done with @msg, which has an operation, and complete that unless it serves a request. */
void rdgram_msg_finish(struct rdgram_msg *msg, int status)
{
	if (likely(msg->kind < RDGRAM_MSG_WRITE))
		rdgram_recv_finish(msg, status);
	else if (msg->kind == RDGRAM_MSG_REPLY)
		rdgram_fetch_finish(msg->op, status);
	else
		rdgram_msg_destroy(msg);
}

static void rdgram_msg_announce(struct rdgram_msg *msg)
{
	msg->state = RDGRAM_MSG_OPEN;
	msg->peer->rx.seq++;
	if (likely(rdgram_msg_receivable(msg)))
		rdgram_match_offer(msg);
	else if (!msg->status)
		rdgram_service_start(msg->op);
}

/* Announce the early messages whose turn has come, or leave them to the match stage. */
void rdgram_msgs_announce(struct rdgram_peer *peer)
{
	struct rdgram_core *core = rdgram_core_of(peer);

	while (!RB_EMPTY_ROOT(&peer->rx.early) && !core->matching.peer && !peer->ep->drain.state) {
		struct rdgram_msg *msg = rdgram_msg_of(rb_first(&peer->rx.early));

		if (msg->seq.key != peer->rx.seq)
			break;
		rdgram_ordered_del(&peer->rx.early, &msg->seq);
		rdgram_msg_announce(msg);
		rdgram_msg_update(msg);
		if (!rdgram_spend(core, 2))
			rdgram_match_defer(peer);
	}
}

/* An early write has yet to be checked, and must not hold a part of the window without a key. */
static bool rdgram_msg_keyless(const struct rdgram_msg *msg)
{
	return msg->kind == RDGRAM_MSG_WRITE && msg->state == RDGRAM_MSG_EARLY &&
	       !rdgram_region_find(msg->peer->ep, msg->tag);
}

/* Take the frame that @msg was made for. */
static int rdgram_msg_take_first(struct rdgram_msg *msg, const struct rdgram_data *data,
				 const struct rdgram_span *span)
{
	int err = 0;

	if (msg->len > RDGRAM_INLINE_MAX) {
		if (likely(!msg->status))
			rdgram_credit_admit(msg, !data->len || rdgram_msg_keyless(msg));
		err = rdgram_piece_add(msg, data, span);
	} else if (msg->len) {
		rdgram_netbuf_read(span->in->buf, span->start, data->len, msg->data);
		msg->received = msg->len;
	}
	if (rdgram_msg_unserved(msg) && msg->received >= msg->need)
		err = RDGRAM_NO_HURRY;
	rdgram_msg_update(msg);
	return err;
}

static int rdgram_msg_begin(struct rdgram_peer *peer, const struct rdgram_data *data,
			    const struct rdgram_span *span)
{
	struct rdgram_msg *msg = rdgram_msg_create(peer, data, rdgram_wire_kind(data->flags));
	int err;

	if (!msg)
		return -ENOMEM;
	err = unlikely(rdgram_msg_is_request(msg)) ? rdgram_service_create(msg, data->address) : 0;
	if (err) {
		rdgram_msg_destroy(msg);
		return err;
	}
	if (data->seq == peer->rx.seq)
		rdgram_msg_announce(msg);
	else
		rdgram_ordered_add(&peer->rx.early, &msg->seq);
	err = rdgram_msg_take_first(msg, data, span);
	rdgram_msgs_announce(peer);
	return err;
}

/* A reply needs no credit and no matching: it goes to the buffer of @op, which asked for it. */
int rdgram_msg_begin_reply(struct rdgram_op *op, const struct rdgram_data *data,
			   const struct rdgram_span *span)
{
	struct rdgram_msg *msg = rdgram_msg_create(op->peer, data, RDGRAM_MSG_REPLY);

	if (!msg)
		return -ENOMEM;
	msg->state = RDGRAM_MSG_OPEN;
	msg->op = op;
	op->tx.msg = msg;
	return rdgram_msg_take_first(msg, data, span);
}

/* Take a further frame of @msg. */
int rdgram_msg_continue(struct rdgram_msg *msg, const struct rdgram_data *data,
			const struct rdgram_span *span)
{
	int err;

	if (msg->received >= msg->need)
		return 0;
	err = rdgram_piece_add(msg, data, span);
	rdgram_msg_update(msg);
	return err;
}

/* The operation that @op, which is posted, has for an inline message of @len bytes, or NULL. */
static struct rdgram_op *rdgram_msg_inline_op(struct rdgram_core *core, struct rdgram_op *op,
					      u32 len)
{
	if (!op || !(op->flags & RDGRAM_F_INLINE))
		return NULL;
	if (unlikely(op->flags & RDGRAM_F_POOL))
		return rdgram_pool_inline_part(op, len);
	op->rx.data = rdgram_host_inline(core, op, len);
	if (!op->rx.data)
		return NULL;
	rdgram_posted_del(op);
	return op;
}

/*
 * A short message that is all here in its turn can go straight into the completion of a
 * receive that allows that. It needs no state, and leaves no copy to be made.
 */
static bool rdgram_msg_pass(struct rdgram_peer *peer, const struct rdgram_data *data,
			    const struct rdgram_span *span)
{
	struct rdgram_core *core = rdgram_core_of(peer);
	u16 flags = rdgram_msg_flags(data);
	struct rdgram_op *op;

	if (!peer->ep->posted.inline_seen || data->total > core->pass_max ||
	    data->len < data->total || data->seq != peer->rx.seq ||
	    !list_empty(&peer->rx.placing) || !peer->visible || rdgram_wire_kind(data->flags))
		return false;
	op = rdgram_msg_inline_op(core, rdgram_posted_find(peer, flags, data->tag), data->len);
	if (!op)
		return false;

	op->peer = peer;
	op->result.cqe.flags |= flags | RDGRAM_F_INLINE;
	op->result.cqe.tag = data->tag;
	op->result.cqe.data = data->imm;
	op->result.cqe.len = data->len;
	op->buffer.copied = min_t(u64, data->len, op->buffer.len);
	rdgram_span_read(span, op->buffer.copied, op->rx.data);
	rdgram_spend(core, data->len / 1024);
	rdgram_op_finish(core, op, data->len > op->buffer.len ? -EMSGSIZE : 0, RDGRAM_OUTCOME_NONE);

	rdgram_count(peer, RDGRAM_C_RX_MESSAGES, 1);
	rdgram_count(peer, RDGRAM_C_RX_BYTES, data->len);
	rdgram_msg_report(peer, peer->rx.seq++);
	rdgram_envelopes_release(peer);
	if (unlikely(!RB_EMPTY_ROOT(&peer->rx.early)))
		rdgram_msgs_announce(peer);
	return true;
}

int rdgram_msg_input(struct rdgram_peer *peer, const struct rdgram_data *data,
		     const struct rdgram_span *span)
{
	bool past = data->seq < peer->rx.seq;
	const struct rb_root *root = past ? &peer->rx.open : &peer->rx.early;
	struct rdgram_msg *msg = RB_EMPTY_ROOT(root) ? NULL : rdgram_msg_find(root, data->seq);

	if (msg)
		return rdgram_msg_continue(msg, data, span);
	if (unlikely(rdgram_seq_is_reply(data->seq)))
		return rdgram_fetch_input(peer, data, span);
	if (past || unlikely(peer->ep->drain.state))
		return 0;
	if (data->seq >= peer->credit.limit || !(data->flags & RDGRAM_DATA_ENVELOPE))
		return -EPROTO;
	return rdgram_msg_pass(peer, data, span) ? 0 : rdgram_msg_begin(peer, data, span);
}

int rdgram_msg_abort(struct rdgram_peer *peer, u64 seq, bool ask)
{
	const struct rdgram_data nothing = { .seq = seq };
	bool past = seq < peer->rx.seq;
	struct rdgram_msg *msg = rdgram_msg_find(past ? &peer->rx.open : &peer->rx.early, seq);

	if (!msg && (past || peer->ep->drain.state))
		return 0;
	if (!msg) {
		if (seq >= peer->credit.limit)
			return -EPROTO;
		msg = rdgram_msg_create(peer, &nothing, RDGRAM_MSG_PLAIN);
		if (!msg)
			return -ENOMEM;
		rdgram_ordered_add(&peer->rx.early, &msg->seq);
	}
	if (!ask) {
		rdgram_msg_fail(msg, -ECONNABORTED);
	} else if (!msg->status) {
		rdgram_msg_refuse(msg, -ECONNABORTED);
		rdgram_msg_update(msg);
	}
	rdgram_msgs_announce(peer);
	return 0;
}

int rdgram_msg_skip(struct rdgram_peer *peer, u64 seq)
{
	struct rdgram_msg *early = rdgram_msg_of(rb_first(&peer->rx.early));

	if (seq <= peer->rx.seq || peer->ep->drain.state)
		return 0;
	if (seq > peer->credit.limit || (early && early->seq.key < seq))
		return -EPROTO;
	rdgram_envelopes_skip(peer, seq);
	peer->rx.seq = seq;
	rdgram_msgs_announce(peer);
	return 0;
}

/* They will never be announced. Returns false if the steps ran out. */
bool rdgram_msgs_drop_early(struct rdgram_peer *peer)
{
	while (!RB_EMPTY_ROOT(&peer->rx.early)) {
		rdgram_msg_destroy(rdgram_msg_of(rb_first(&peer->rx.early)));
		if (!rdgram_spend(rdgram_core_of(peer), 2))
			return false;
	}
	return true;
}

/* @peer has ended, so no more of them will come. Returns false if the steps ran out. */
bool rdgram_msgs_fail_unaccepted(struct rdgram_peer *peer)
{
	if (!rdgram_msgs_drop_early(peer))
		return false;
	while (!RB_EMPTY_ROOT(&peer->rx.open)) {
		rdgram_msg_fail(rdgram_msg_of(rb_first(&peer->rx.open)), peer->status);
		if (!rdgram_spend(rdgram_core_of(peer), 2))
			return false;
	}
	return true;
}

/* Returns false if the steps ran out. */
bool rdgram_msgs_drop_all(struct rdgram_peer *peer)
{
	struct rdgram_msg *msg, *next;

	list_for_each_entry_safe(msg, next, &peer->rx.msgs, node) {
		if (msg->op)
			rdgram_msg_finish(msg, -ECANCELED);
		else
			rdgram_msg_destroy(msg);
		if (!rdgram_spend(rdgram_core_of(peer), 2))
			return false;
	}
	return true;
}
