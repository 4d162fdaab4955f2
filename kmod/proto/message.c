// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * An incoming message. It is early until all before it have an envelope here,
 * and then announced, which is when it is matched. It is open until all of it
 * that anybody needs has arrived, and then accepted, which completes the send.
 */
#include "internal.h"

static struct rdgram_msg *rdgram_msg_find(const struct rb_root *root, u64 seq)
{
	struct rdgram_msg *msg = rdgram_msg_of(rdgram_ordered_floor(root, seq));

	return msg && msg->seq.key == seq ? msg : NULL;
}

/* Where the accepted messages behind @after, or from the start, end. */
u64 rdgram_msg_next_open(const struct rdgram_peer *peer, const struct rdgram_msg *after)
{
	struct rb_node *rb = after ? rb_next(&after->seq.rb) : rb_first(&peer->open);

	return rb ? rdgram_msg_of(rb)->seq.key : peer->rx_seq;
}

/*
 * Tell the sender where message @seq stands. The STATUS of the open message at
 * or before it says so, or if there is none any ACK, so no news needs memory.
 */
void rdgram_msg_notify(struct rdgram_peer *peer, u64 seq)
{
	struct rdgram_msg *open = NULL;

	if (!RB_EMPTY_ROOT(&peer->open))
		open = rdgram_msg_of(rdgram_ordered_floor(&peer->open, seq));
	if (open && list_empty(&open->notify))
		list_add_tail(&open->notify, &peer->notify);
	rdgram_ack_within(peer, RDGRAM_ACK_DELAY_NS);
}

static struct rdgram_msg *rdgram_msg_alloc(struct rdgram_peer *peer, u64 seq, u16 flags, u64 tag)
{
	struct rdgram_core *core = rdgram_core_of(peer);
	struct rdgram_msg *msg = rdgram_host_alloc(core, RDGRAM_OBJ_MSG, false);

	/* Neither a posted receive nor the peer's reserve waits for memory. */
	if (!msg && seq == peer->rx_seq &&
	    (peer->nr_msgs < RDGRAM_FIRST_CREDIT || rdgram_posted_find(peer, flags, tag)))
		msg = rdgram_host_alloc(core, RDGRAM_OBJ_MSG, true);
	return msg;
}

static u16 rdgram_msg_flags(const struct rdgram_data *data)
{
	return (data->flags & RDGRAM_DATA_TAG ? RDGRAM_F_TAGGED : 0) |
	       (data->flags & RDGRAM_DATA_IMM ? RDGRAM_F_DATA : 0);
}

static struct rdgram_msg *rdgram_msg_create(struct rdgram_peer *peer,
					    const struct rdgram_data *data)
{
	u16 flags = rdgram_msg_flags(data);
	struct rdgram_msg *msg = rdgram_msg_alloc(peer, data->seq, flags, data->tag);

	if (!msg)
		return NULL;
	msg->peer = peer;
	msg->op = NULL;
	rdgram_ordered_init(&msg->seq);
	msg->seq.key = data->seq;
	rdgram_index_node_init(&msg->by_tag);
	rdgram_index_node_init(&msg->by_source);
	INIT_LIST_HEAD(&msg->unexpected);
	INIT_LIST_HEAD(&msg->work);
	INIT_LIST_HEAD(&msg->want);
	INIT_LIST_HEAD(&msg->notify);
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
	msg->flags = flags;
	msg->class = RDGRAM_BUFFERED;
	msg->announced = false;
	msg->accepted = false;
	msg->reserved = false;
	msg->in_reserve = false;
	msg->refused = false;
	msg->busy = false;

	list_add_tail(&msg->node, &peer->msgs);
	peer->nr_msgs++;
	peer->ep->envelopes++;
	return msg;
}

void rdgram_msg_free(struct rdgram_core *core, struct rdgram_msg *msg)
{
	if (msg->len > RDGRAM_INLINE_MAX) {
		rdgram_pieces_trim(core, msg, &msg->stashed, U64_MAX);
		rdgram_pieces_trim(core, msg, &msg->pieces, U64_MAX);
		rdgram_pieces_trim(core, msg, &msg->loose, U64_MAX);
	}
	rdgram_host_free(core, RDGRAM_OBJ_MSG, msg);
}

/* If a job is reading it, the job's end frees it. */
void rdgram_msg_destroy(struct rdgram_msg *msg)
{
	struct rdgram_peer *peer = msg->peer;
	struct rdgram_ep *ep = peer->ep;

	if (!msg->op)
		rdgram_unexpected_del(msg);
	rdgram_ordered_del(msg->announced ? &peer->open : &peer->early, &msg->seq);
	rdgram_bookmarks_pass(ep, &msg->node);
	list_del(&msg->node);
	rdgram_unlink(&msg->work);
	rdgram_unlink(&msg->notify);
	if (msg->len > RDGRAM_INLINE_MAX)
		rdgram_credit_release(msg);
	ep->pieces -= msg->nr_pieces;
	ep->envelopes--;
	peer->nr_msgs--;
	peer->nr_failed -= !!msg->status;
	if (msg->announced)
		rdgram_envelopes_release(peer);

	msg->peer = NULL;
	if (!msg->busy)
		rdgram_msg_free(ep->core, msg);
}

static void rdgram_msg_accept(struct rdgram_msg *msg)
{
	struct rdgram_peer *peer = msg->peer;

	msg->accepted = true;
	rdgram_ordered_del(&peer->open, &msg->seq);
	rdgram_unlink(&msg->notify);
	rdgram_msg_notify(peer, msg->seq.key);
	if (!msg->status) {
		rdgram_count(peer, RDGRAM_C_RX_MESSAGES, 1);
		/* Pieces were counted as they came. */
		rdgram_count(peer, RDGRAM_C_RX_BYTES,
			     msg->len > RDGRAM_INLINE_MAX ? msg->len - msg->received : msg->len);
	}
}

/* Ask for the job that moves what has arrived, or that completes the receive. */
static void rdgram_msg_queue(struct rdgram_msg *msg)
{
	struct rdgram_peer *peer = msg->peer;
	struct rdgram_ep *ep = peer->ep;

	if (msg->op) {
		if (list_empty(&msg->work) && (msg->accepted || msg->received > msg->op->copied)) {
			list_add_tail(&msg->work, &peer->drain);
			rdgram_job_poke(peer);
		}
	} else if (!list_empty(&msg->pieces)) {
		if (list_empty(&msg->work))
			list_add_tail(&msg->work, &ep->core->stash);
		/* A receive may come in time to save this copy, unless somebody waits for it. */
		if (!list_empty(&peer->want[RDGRAM_BUFFERED]) ||
		    ep->transit[RDGRAM_BUFFERED] > ep->config.window / 2)
			ep->core->stash_urgent = true;
	}
}

/* Act on any change to what has arrived, what is needed and what has been copied. */
void rdgram_msg_update(struct rdgram_msg *msg)
{
	if (msg->announced && !msg->accepted) {
		if (msg->received >= msg->need)
			rdgram_msg_accept(msg);
		else if (!rdgram_ordered_linked(&msg->seq))
			rdgram_ordered_add(&msg->peer->open, &msg->seq);
	}
	if (msg->len > RDGRAM_INLINE_MAX)
		rdgram_credit_update(msg);
	rdgram_msg_queue(msg);
}

/* No more of it is wanted. It lives on only to fail a receive, or to hold its place. */
void rdgram_msg_fail(struct rdgram_msg *msg, int status)
{
	msg->peer->nr_failed += !msg->status;
	msg->status = status;
	msg->need = 0;
	/* Nothing is left to copy, so its receive no longer waits for a page. */
	if (msg->op)
		rdgram_job_unpark(msg->peer, msg->op);
	rdgram_msg_update(msg);
	if (msg->announced && !msg->op && !msg->token)
		rdgram_msg_destroy(msg);
}

static void rdgram_msg_announce(struct rdgram_msg *msg)
{
	msg->announced = true;
	msg->peer->rx_seq++;
	if (!msg->status)
		rdgram_recv_offer(msg);
}

static void rdgram_msg_announce_early(struct rdgram_peer *peer)
{
	while (!RB_EMPTY_ROOT(&peer->early)) {
		struct rdgram_msg *msg = rdgram_msg_of(rb_first(&peer->early));

		if (msg->seq.key != peer->rx_seq)
			break;
		rdgram_ordered_del(&peer->early, &msg->seq);
		rdgram_msg_announce(msg);
		if (msg->status)
			rdgram_msg_fail(msg, msg->status);
		else
			rdgram_msg_update(msg);
	}
}

static int rdgram_msg_begin(struct rdgram_peer *peer, const struct rdgram_data *data,
			    const struct rdgram_span *span)
{
	struct rdgram_msg *msg = rdgram_msg_create(peer, data);
	int err = 0;

	if (!msg)
		return -ENOMEM;
	if (data->seq == peer->rx_seq)
		rdgram_msg_announce(msg);
	else
		rdgram_ordered_add(&peer->early, &msg->seq);

	if (msg->len > RDGRAM_INLINE_MAX) {
		rdgram_credit_admit(msg);
		err = rdgram_piece_add(msg, data, span);
	} else if (msg->len) {
		rdgram_buf_read(span->in->buf, span->start, data->len, msg->data);
		msg->received = msg->len;
	}
	rdgram_msg_update(msg);
	rdgram_msg_announce_early(peer);
	return err;
}

/*
 * A small message whose turn it is can go straight into the completion of a
 * receive that allows that. It needs no state, and leaves no copy to be made.
 */
static bool rdgram_msg_pass(struct rdgram_peer *peer, const struct rdgram_data *data,
			    const struct rdgram_span *span)
{
	u16 flags = rdgram_msg_flags(data);
	struct rdgram_op *op;

	if (!peer->ep->inline_seen || data->total > RDGRAM_INLINE_MAX ||
	    data->seq != peer->rx_seq || !list_empty(&peer->drain) || !peer->visible)
		return false;
	op = rdgram_posted_find(peer, flags, data->tag);
	if (!op || !(op->flags & RDGRAM_F_INLINE))
		return false;

	rdgram_posted_del(op);
	op->peer = peer;
	op->cqe.flags = flags | RDGRAM_F_INLINE;
	op->cqe.tag = data->tag;
	op->cqe.data = data->imm;
	op->cqe.len = data->len;
	op->copied = min_t(u64, data->len, op->len);
	if (op->copied)
		rdgram_buf_read(span->in->buf, span->start, op->copied, op->rx.data);
	rdgram_op_finish(rdgram_core_of(peer), op, data->len > op->len ? -EMSGSIZE : 0,
			 RDGRAM_OUTCOME_NONE);

	rdgram_count(peer, RDGRAM_C_RX_MESSAGES, 1);
	rdgram_count(peer, RDGRAM_C_RX_BYTES, data->len);
	rdgram_msg_notify(peer, peer->rx_seq++);
	rdgram_envelopes_release(peer);
	if (unlikely(!RB_EMPTY_ROOT(&peer->early)))
		rdgram_msg_announce_early(peer);
	return true;
}

/* An error leaves the packet unacknowledged. Taking a frame twice does no harm. */
int rdgram_msg_input(struct rdgram_peer *peer, const struct rdgram_data *data,
		     const struct rdgram_span *span)
{
	bool past = data->seq < peer->rx_seq;
	const struct rb_root *root = past ? &peer->open : &peer->early;
	struct rdgram_msg *msg = RB_EMPTY_ROOT(root) ? NULL : rdgram_msg_find(root, data->seq);
	int err;

	if (!msg) {
		if (past)
			return 0;
		if (data->seq >= peer->rx_credit || !(data->flags & RDGRAM_DATA_ENVELOPE))
			return -EPROTO;
		return rdgram_msg_pass(peer, data, span) ? 0 : rdgram_msg_begin(peer, data, span);
	}
	if (msg->received >= msg->need)
		return 0;
	err = rdgram_piece_add(msg, data, span);
	rdgram_msg_update(msg);
	return err;
}

int rdgram_msg_abort(struct rdgram_peer *peer, u64 seq)
{
	const struct rdgram_data nothing = { .seq = seq };
	bool past = seq < peer->rx_seq;
	struct rdgram_msg *msg = rdgram_msg_find(past ? &peer->open : &peer->early, seq);

	if (!msg && past)
		return 0;
	if (!msg) {
		if (seq >= peer->rx_credit)
			return -EPROTO;
		msg = rdgram_msg_create(peer, &nothing);
		if (!msg)
			return -ENOMEM;
		rdgram_ordered_add(&peer->early, &msg->seq);
	}
	rdgram_msg_fail(msg, -ECONNABORTED);
	rdgram_msg_announce_early(peer);
	return 0;
}

int rdgram_msg_skip(struct rdgram_peer *peer, u64 seq)
{
	struct rdgram_msg *early = rdgram_msg_of(rb_first(&peer->early));

	if (seq <= peer->rx_seq)
		return 0;
	if (seq > peer->rx_credit || (early && early->seq.key < seq))
		return -EPROTO;
	rdgram_envelopes_skip(peer, seq);
	rdgram_msg_announce_early(peer);
	return 0;
}
