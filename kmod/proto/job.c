// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Choosing the next copy for the host, and taking its result. Peers take turns.
 * Each does its own copies in order, so a missing page holds up one direction
 * of one peer, and receives complete in the order that their data arrived.
 */
#include "internal.h"

/* Discard waits for the job under way, so this bounds how long that takes. */
#define RDGRAM_JOB_BYTES	262144

/* Copies run ahead of the congestion window by enough to keep it full. */
static bool rdgram_fill_has_room(const struct rdgram_peer *peer)
{
	return peer->tx_chunk_bytes < min_t(u64, peer->ep->config.window,
					    2ULL * (peer->congestion.cwnd + RDGRAM_RUN_BYTES));
}

static struct rdgram_op *rdgram_fill_pick(struct rdgram_peer *peer)
{
	struct rdgram_op *unasked, *granted;
	bool room;

	unasked = list_first_entry_or_null(&peer->fill[0], struct rdgram_op, work);
	granted = list_first_entry_or_null(&peer->fill[1], struct rdgram_op, work);
	if ((!unasked && !granted) || !rdgram_peer_live(peer) || peer->faulting[RDGRAM_TX])
		return NULL;

	room = rdgram_fill_has_room(peer);
	if (unasked && unasked->tx.seq.key >= peer->tx_credit)
		unasked = NULL;
	/* Later messages wait behind this envelope, so it has some room of its own. */
	if (unasked && unasked == peer->unannounced && !unasked->copied && (!room || !granted) &&
	    peer->tx_chunk_bytes < peer->ep->config.window + RDGRAM_RUN_BYTES)
		return unasked;
	if (!room)
		return NULL;
	return unasked && (!granted || peer->unasked_turn) ? unasked : granted;
}

static bool rdgram_drain_ready(const struct rdgram_peer *peer)
{
	return !list_empty(&peer->drain) && !peer->faulting[RDGRAM_RX];
}

void rdgram_job_poke(struct rdgram_peer *peer)
{
	struct list_head *jobs = &rdgram_core_of(peer)->jobs;

	if (list_empty(&peer->job_node)) {
		if (rdgram_drain_ready(peer) || rdgram_fill_pick(peer))
			list_add_tail(&peer->job_node, jobs);
	} else if (unlikely(peer->no_memory[RDGRAM_TX]) && rdgram_drain_ready(peer)) {
		list_move_tail(&peer->job_node, jobs);
	}
}

void rdgram_job_retry(struct rdgram_core *core)
{
	list_splice_tail_init(&core->hungry, &core->jobs);
	core->stash_urgent = !list_empty(&core->stash);
}

static void rdgram_fill_begin(struct rdgram_op *op, struct rdgram_job *job)
{
	u64 end = op->copied < RDGRAM_EAGER_MAX ? min_t(u64, op->len, RDGRAM_EAGER_MAX) :
						  op->tx.limit;
	u32 packets;

	job->type = RDGRAM_JOB_FILL;
	job->op = op;
	job->offset = op->copied;
	job->stride = op->peer->pmtu.mtu;
	job->gap = RDGRAM_HEADER_SIZE +
		   rdgram_wire_data_size(rdgram_send_frame_flags(op, op->copied, false));
	packets = min(RDGRAM_RUN_PACKETS, RDGRAM_RUN_BYTES / job->stride);
	job->len = min_t(u64, end - op->copied, packets * (job->stride - job->gap));
	op->busy = true;
}

static void rdgram_drain_begin(struct rdgram_msg *msg, struct rdgram_job *job)
{
	u64 end = min(msg->received, msg->need);

	job->type = RDGRAM_JOB_DRAIN;
	job->op = msg->op;
	job->msg = msg;
	job->offset = msg->op->copied;
	job->len = end > job->offset ? min_t(u64, end - job->offset, RDGRAM_JOB_BYTES) : 0;
	if (msg->len <= RDGRAM_INLINE_MAX) {
		job->data = msg->data + job->offset;
	} else {
		list_splice_tail_init(&msg->stashed, &job->pieces);
		list_splice_tail_init(&msg->pieces, &job->pieces);
	}
	msg->busy = true;
	msg->op->busy = true;
}

static void rdgram_stash_begin(struct rdgram_msg *msg, struct rdgram_job *job)
{
	job->type = RDGRAM_JOB_STASH;
	job->msg = msg;
	job->offset = msg->consumed;
	job->len = min_t(u64, msg->received - msg->consumed, RDGRAM_JOB_BYTES);
	list_splice_tail_init(&msg->pieces, &job->pieces);
	rdgram_unlink(&msg->work);
	msg->busy = true;
}

bool rdgram_job_begin(struct rdgram_core *core, struct rdgram_job *job)
{
	struct rdgram_peer *peer;
	struct rdgram_op *fill;

	job->op = NULL;
	job->msg = NULL;
	job->data = NULL;
	job->done = 0;
	job->status = 0;
	job->chunk = NULL;
	INIT_LIST_HEAD(&job->pieces);
	INIT_LIST_HEAD(&job->stashed);

	while ((peer = list_first_entry_or_null(&core->jobs, struct rdgram_peer, job_node))) {
		rdgram_unlink(&peer->job_node);
		job->peer = peer->handle;
		fill = rdgram_fill_pick(peer);
		if (rdgram_drain_ready(peer) && (!fill || !peer->fill_turn)) {
			peer->fill_turn = true;
			rdgram_drain_begin(list_first_entry(&peer->drain, struct rdgram_msg, work),
					   job);
			return true;
		}
		if (fill) {
			peer->fill_turn = false;
			peer->unasked_turn = !peer->unasked_turn;
			rdgram_fill_begin(fill, job);
			return true;
		}
	}
	if (list_empty(&core->stash))
		core->stash_urgent = false;
	if (core->stash_urgent)
		rdgram_stash_begin(list_first_entry(&core->stash, struct rdgram_msg, work), job);
	return core->stash_urgent;
}

static void rdgram_job_park(struct rdgram_op *op, enum rdgram_dir dir)
{
	op->peer->faulting[dir] = op;
	list_add_tail(&op->fault_node, &op->ep->core->faults);
}

/* If @op waits for a page, it stops doing so. The fault's end will find nothing. */
void rdgram_job_unpark(struct rdgram_peer *peer, struct rdgram_op *op)
{
	int dir;

	for (dir = 0; dir < RDGRAM_NR_DIRS; dir++) {
		if (peer->faulting[dir] == op) {
			peer->faulting[dir] = NULL;
			rdgram_unlink(&op->fault_node);
			rdgram_job_poke(peer);
		}
	}
}

static void rdgram_fill_end(struct rdgram_core *core, struct rdgram_job *job)
{
	struct rdgram_chunk *chunk = job->chunk;
	struct rdgram_op *op = job->op;
	struct rdgram_peer *peer = op->over ? NULL : op->peer;
	/* A refusal can have sent the copy back to the start meanwhile. */
	bool wanted = peer && op->copied == job->offset && !op->tx.aborted;

	rdgram_op_unbusy(core, op);
	if (chunk && wanted && job->done) {
		chunk->offset = job->offset;
		chunk->len = job->done;
		rdgram_send_filled(op, chunk);
	} else if (chunk) {
		rdgram_host_chunk_free(core, chunk);
	}
	if (!wanted)
		return;

	peer->no_memory[RDGRAM_TX] = job->status == -ENOMEM;
	if (job->status == -EFAULT)
		rdgram_job_park(op, RDGRAM_TX);
	else if (job->status == -ENOMEM)
		list_move_tail(&peer->job_node, &core->hungry);
}

/* Give the job's pieces back to its message, less those that end by @end. */
static void rdgram_job_return_pieces(struct rdgram_core *core, struct rdgram_job *job, u64 end)
{
	struct rdgram_msg *msg = job->msg;

	msg->busy = false;
	msg->consumed = max(msg->consumed, end);
	if (!list_empty(&job->pieces)) {
		rdgram_pieces_trim(core, msg, &job->pieces, end);
		list_splice(&job->pieces, &msg->pieces);
	}
}

static int rdgram_drain_status(const struct rdgram_msg *msg)
{
	if (msg->status)
		return msg->status;
	return msg->len > msg->op->len && !(msg->op->flags & RDGRAM_F_DROP) ? -EMSGSIZE : 0;
}

static void rdgram_drain_end(struct rdgram_core *core, struct rdgram_job *job)
{
	struct rdgram_msg *msg = job->msg;
	struct rdgram_op *op = job->op;

	op->copied += job->done;
	rdgram_job_return_pieces(core, job, op->copied);
	rdgram_op_unbusy(core, op);
	if (!msg->peer) {
		rdgram_msg_free(core, msg);
		return;
	}
	if (msg->accepted && op->copied >= msg->need) {
		rdgram_recv_finish(msg, rdgram_drain_status(msg));
		return;
	}
	if (job->status == -EFAULT)
		rdgram_job_park(op, RDGRAM_RX);
	else if (op->copied >= msg->received)
		rdgram_unlink(&msg->work);
	rdgram_msg_update(msg);
}

static void rdgram_stash_end(struct rdgram_core *core, struct rdgram_job *job)
{
	struct rdgram_msg *msg = job->msg;
	struct rdgram_piece *piece;

	list_for_each_entry(piece, &job->stashed, node) {
		piece->buf = NULL;
		piece->held = 0;
		piece->stashed = true;
	}
	list_splice_tail(&job->stashed, &msg->stashed);
	rdgram_job_return_pieces(core, job, job->offset + job->done);
	if (!msg->peer) {
		rdgram_msg_free(core, msg);
		return;
	}
	msg->peer->no_memory[RDGRAM_RX] = job->status;
	rdgram_msg_update(msg);
	if (job->status)
		core->stash_urgent = false;
}

void rdgram_job_end(struct rdgram_core *core, struct rdgram_job *job)
{
	struct rdgram_peer *peer;

	if (job->type == RDGRAM_JOB_STASH) {
		rdgram_stash_end(core, job);
		return;
	}
	if (job->type == RDGRAM_JOB_FILL)
		rdgram_fill_end(core, job);
	else
		rdgram_drain_end(core, job);
	peer = rdgram_peer_find(core, job->peer);
	if (!peer)
		return;
	if (unlikely(rdgram_peer_ended(peer)))
		rdgram_peer_settle(peer);
	rdgram_job_poke(peer);
}

struct rdgram_op *rdgram_fault_begin(struct rdgram_core *core, struct rdgram_fault *fault)
{
	struct rdgram_op *op;

	op = list_first_entry_or_null(&core->faults, struct rdgram_op, fault_node);
	if (!op)
		return NULL;
	rdgram_unlink(&op->fault_node);
	fault->peer = op->peer->handle;
	fault->order = op->order;
	fault->dir = op->cqe.opcode == RDGRAM_OP_SEND ? RDGRAM_TX : RDGRAM_RX;
	return op;
}

void rdgram_fault_end(struct rdgram_core *core, const struct rdgram_fault *fault, int status)
{
	struct rdgram_peer *peer = rdgram_peer_find(core, fault->peer);
	struct rdgram_op *op = peer ? peer->faulting[fault->dir] : NULL;

	if (!op || op->order != fault->order)
		return;
	peer->faulting[fault->dir] = NULL;
	if (status && fault->dir == RDGRAM_TX)
		rdgram_send_abort(op, status);
	else if (status && !op->rx.msg->status)
		rdgram_msg_fail(op->rx.msg, status);
	rdgram_job_poke(peer);
}
