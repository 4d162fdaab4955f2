// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The target's side. Each request has a service: an operation whose buffer is a part of a
 * region. It receives a write, and it sends a reply. The request stays open until then, or
 * until all the reply's packets are acknowledged, so a repeat of it has no second effect.
 */
#include "../proto.h"

static bool rdgram_service_replies(const struct rdgram_msg *msg)
{
	return msg->kind == RDGRAM_MSG_READ ||
	       (msg->kind == RDGRAM_MSG_ATOMIC && msg->imm & RDGRAM_WIRE_ATOMIC_FETCH);
}

/* Whether @msg, which may be of any kind, leaves the buffer of its operation as it is. */
bool rdgram_service_only_reads(const struct rdgram_msg *msg)
{
	return msg->kind == RDGRAM_MSG_READ ||
	       (msg->kind == RDGRAM_MSG_ATOMIC && rdgram_atomic_op(msg->imm) == RDGRAM_ATOMIC_LOAD);
}

/* How many bytes of the region @msg is for. */
static u64 rdgram_service_len(const struct rdgram_msg *msg)
{
	if (msg->kind == RDGRAM_MSG_ATOMIC)
		return rdgram_atomic_bytes(msg->imm);
	return msg->kind == RDGRAM_MSG_READ ? msg->imm : msg->len;
}

/* Where a short read's bytes are kept, or an atomic's operands and then its results. */
static u8 *rdgram_service_words(struct rdgram_msg *msg)
{
	if (list_empty(&msg->stashed))
		return msg->data;
	return list_first_entry(&msg->stashed, struct rdgram_piece, node)->data;
}

static int rdgram_service_check_request(const struct rdgram_msg *msg)
{
	int len = msg->kind == RDGRAM_MSG_ATOMIC ? rdgram_atomic_operand_bytes(msg->imm) : 0;

	if (!rdgram_msg_reads(msg))
		return 0;
	if (len < 0 || msg->len != len)
		return -EPROTO;
	/* The initiator is done with a reply before we hear that it is. */
	return msg->peer->rx.nr_reads > 2 * RDGRAM_READS_MAX ? -ENOBUFS : 0;
}

/* @msg is a new request. All its memory is found now, when its packet can still be refused. */
int rdgram_service_create(struct rdgram_msg *msg, u64 address)
{
	struct rdgram_peer *peer = msg->peer;
	bool urgent = msg->seq.key == peer->rx.seq && peer->rx.nr_awaited <= RDGRAM_FIRST_CREDIT;
	const struct rdgram_sqe sqe = {
		.opcode = RDGRAM_OP_WRITTEN,
		.flags = RDGRAM_F_QUIET,
		.len = rdgram_service_len(msg),
		.tag = msg->tag,
		.data = msg->imm,
	};
	u64 words = msg->kind == RDGRAM_MSG_ATOMIC ? max(msg->len, sqe.len) : 0;
	int err = rdgram_service_check_request(msg);
	struct rdgram_op *op;

	if (err)
		return err;
	rdgram_spend(rdgram_core_of(peer), 5);
	if (words > sizeof(msg->data) && !rdgram_piece_reserve(msg, words, urgent))
		return -ENOMEM;
	op = rdgram_host_service(rdgram_core_of(peer), urgent);
	if (!op)
		return -ENOMEM;
	rdgram_op_init(op, &sqe);
	op->ep = peer->ep;
	op->peer = peer;
	op->result.cqe.endpoint = op->ep->number;
	op->result.cqe.len = sqe.len;
	op->order = 0;
	op->time = msg->time;
	op->tx.seq.key = 0;
	op->tx.address = address;
	op->tx.msg = msg;
	msg->op = op;
	return 0;
}

static void rdgram_reply_start(struct rdgram_op *op, const u8 *data)
{
	op->tx.seq.key = op->tx.msg->seq.key | RDGRAM_SEQ_REPLY;
	op->tx.data = data;
	op->tx.len = op->buffer.len;
	op->tx.limit = min_t(u64, op->tx.len, RDGRAM_EAGER_MAX);
	op->tx.records = 0;
	rdgram_send_requeue(op);
	if (data)
		rdgram_peer_schedule(op->peer);
}

/* The service that is sending reply @seq, or NULL. */
struct rdgram_op *rdgram_reply_find(struct rdgram_peer *peer, u64 seq)
{
	struct rdgram_msg *msg = rdgram_msg_find_open(peer, seq & ~RDGRAM_SEQ_REPLY);

	if (!msg || !rdgram_msg_reads(msg) || msg->status)
		return NULL;
	return msg->op->tx.seq.key == seq ? msg->op : NULL;
}

/* A record of reply @seq is gone. An initiator throws no reply away, so the last ends it. */
void rdgram_reply_put(struct rdgram_peer *peer, u64 seq)
{
	struct rdgram_op *op = rdgram_peer_live(peer) ? rdgram_reply_find(peer, seq) : NULL;

	if (!op || --op->tx.records || op->buffer.copied < op->buffer.len ||
	    rdgram_send_has_output(op))
		return;
	rdgram_count(peer, RDGRAM_C_TX_BYTES, op->tx.len - op->tx.counted);
	rdgram_msg_accept(op->tx.msg);
	rdgram_msg_destroy(op->tx.msg);
}

static enum rdgram_denial rdgram_service_check_access(const struct rdgram_op *op,
						      const struct rdgram_registration *region)
{
	const struct rdgram_msg *msg = op->tx.msg;
	u32 rights = (rdgram_service_replies(msg) ? RDGRAM_REGION_READ : 0) |
		     (rdgram_service_only_reads(msg) ? 0 : RDGRAM_REGION_WRITE);

	if (!region)
		return RDGRAM_DENIAL_KEY;
	if (rights & ~region->flags)
		return RDGRAM_DENIAL_RIGHTS;
	if (op->tx.address > region->len || op->buffer.len > region->len - op->tx.address)
		return RDGRAM_DENIAL_RANGE;
	if (msg->kind == RDGRAM_MSG_ATOMIC &&
	    ((unsigned long)region->base + op->tx.address) & (rdgram_atomic_width(msg->imm) - 1))
		return RDGRAM_DENIAL_ALIGNMENT;
	return RDGRAM_DENIAL_NONE;
}

static void rdgram_service_refuse(struct rdgram_op *op, enum rdgram_denial denial)
{
	op->ep->counters[RDGRAM_C_REGION_REFUSALS]++;
	op->tx.msg->denial = denial;
	rdgram_msg_refuse(op->tx.msg, rdgram_denial_status(denial));
}

/* @op, which has started, cannot go on. */
void rdgram_service_deny(struct rdgram_op *op, enum rdgram_denial denial)
{
	struct rdgram_peer *peer = op->peer;

	rdgram_service_refuse(op, denial);
	rdgram_msg_update(op->tx.msg);
	rdgram_peer_settle(peer);
}

/* Its request is next in its peer's order. The caller goes on to rdgram_msg_update(). */
void rdgram_service_start(struct rdgram_op *op)
{
	struct rdgram_registration *region = rdgram_region_find(op->ep, op->tag);
	enum rdgram_denial denial = rdgram_service_check_access(op, region);
	struct rdgram_msg *msg = op->tx.msg;

	if (denial) {
		rdgram_service_refuse(op, denial);
		return;
	}
	rdgram_peer_give_handle(op->peer);
	msg->status_flags |= RDGRAM_STATUS_BEGUN;
	op->buffer.base = (void __user *)(unsigned long)((unsigned long)region->base +
							 op->tx.address);
	op->buffer.pkeys = region->pkeys;
	op->result.cqe.cookie = region->context;
	op->tx.region = region;
	list_add_tail(&op->node, &region->ops);

	if (msg->kind == RDGRAM_MSG_READ && op->buffer.len > RDGRAM_INLINE_MAX)
		rdgram_reply_start(op, NULL);
	else if (rdgram_msg_reads(msg))
		rdgram_job_queue(msg);
}

/* More may have come of an atomic. */
void rdgram_service_gather(struct rdgram_msg *msg)
{
	if (!list_empty(&msg->pieces))
		rdgram_pieces_gather(msg, rdgram_service_words(msg));
	if (!list_empty(&msg->job_node))
		rdgram_job_schedule(msg->peer);
}

/* For a short read, or an atomic. */
void rdgram_service_begin_job(struct rdgram_op *op, struct rdgram_job *job)
{
	struct rdgram_msg *msg = op->tx.msg;

	job->type = msg->kind == RDGRAM_MSG_READ ? RDGRAM_JOB_LOAD : RDGRAM_JOB_ATOMIC;
	job->buffer = &op->buffer;
	job->offset = op->buffer.copied;
	job->len = op->buffer.len - job->offset;
	job->words = rdgram_service_words(msg);
	job->atomic = msg->imm;
	if (job->type == RDGRAM_JOB_ATOMIC)
		rdgram_spend(op->ep->core, job->len / rdgram_atomic_width(job->atomic) / 4);
}

void rdgram_service_end_job(struct rdgram_op *op, const struct rdgram_job *job)
{
	if (op->buffer.copied == op->buffer.len)
		rdgram_service_done(op);
	else if (job->status == -EFAULT)
		rdgram_fault_park(op->peer, RDGRAM_RX, &op->buffer);
}

/* @op has had all its effect, so a deregistration no longer concerns it. */
void rdgram_service_leave_region(struct rdgram_op *op)
{
	const struct rdgram_msg *msg = op->tx.msg;

	op->ep->counters[RDGRAM_C_REGION_WRITES + msg->kind - RDGRAM_MSG_WRITE]++;
	if (op->tx.region->flags & RDGRAM_REGION_EVENTS)
		rdgram_event_region_served(op->tx.region, rdgram_service_replies(msg));
	list_del_init(&op->node);
}

static void rdgram_service_accept(struct rdgram_msg *msg)
{
	rdgram_msg_accept(msg);
	rdgram_ack_served(rdgram_peer_path(msg->peer));
	rdgram_msg_destroy(msg);
}

/* Accept the write @msg, and have the end of its service show as a completion. */
static void rdgram_service_notice(struct rdgram_msg *msg)
{
	struct rdgram_op *op = msg->op;

	rdgram_peer_reveal(msg->peer);
	op->flags &= ~RDGRAM_F_QUIET;
	op->result.cqe.flags = RDGRAM_F_DATA;
	op->result.cqe.token = (unsigned long)op->buffer.base;
	rdgram_service_accept(msg);
}

bool rdgram_service_notify(struct rdgram_core *core)
{
	struct rdgram_msg *msg;
	bool any = false;

	while (!list_empty(&core->unnoticed) && rdgram_host_service_room(core)) {
		msg = list_first_entry(&core->unnoticed, struct rdgram_msg, job_node);
		any = true;
		/* A peer that has ended takes its own off the list. */
		if (!rdgram_peer_live(msg->peer))
			break;
		rdgram_service_notice(msg);
		if (!rdgram_spend(core, 2))
			break;
	}
	return any;
}

/* The write @msg waits for the process, and must not hold a part of the window meanwhile. */
static void rdgram_service_defer_notice(struct rdgram_core *core, struct rdgram_msg *msg)
{
	list_add_tail(&msg->job_node, &core->unnoticed);
	if (msg->len > RDGRAM_INLINE_MAX)
		rdgram_credit_update(msg);
}

/* Its last job has ended. */
void rdgram_service_done(struct rdgram_op *op)
{
	struct rdgram_core *core = op->ep->core;
	struct rdgram_msg *msg = op->tx.msg;

	rdgram_unlink(&msg->job_node);
	rdgram_service_leave_region(op);
	if (rdgram_service_replies(msg) && op->buffer.len)
		rdgram_reply_start(op, rdgram_service_words(msg));
	else if (msg->kind != RDGRAM_MSG_WRITE || !(msg->flags & RDGRAM_F_DATA))
		rdgram_service_accept(msg);
	else if (list_empty(&core->unnoticed) && rdgram_host_service_room(core))
		rdgram_service_notice(msg);
	else
		rdgram_service_defer_notice(core, msg);
}

/* Touch the region no more, and send no more. */
void rdgram_service_stop(struct rdgram_op *op)
{
	rdgram_unlink(&op->node);
	rdgram_unlink(&op->tx.msg->job_node);
	rdgram_send_stop(op, RDGRAM_SEND_ABORT_SENT);
	/* An atomic that was not all here has held up the jobs behind it. */
	rdgram_job_schedule(op->peer);
}

/* Its request is going away. */
void rdgram_service_end(struct rdgram_op *op)
{
	const struct rdgram_msg *msg = op->tx.msg;

	if (msg->state != RDGRAM_MSG_ACCEPTED)
		rdgram_service_stop(op);
	rdgram_op_finish(op->ep->core, op, 0, RDGRAM_OUTCOME_NONE);
}
