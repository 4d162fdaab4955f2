// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Choosing the next copy for the host, and taking its result. Peers take turns.
 * Each does its own copies in order, so a missing page holds up one direction
 * of one peer, and receives complete in the order that their data arrived.
 */
#include "../proto.h"

/* Discard waits for the job under way, so this bounds how long that takes. */
#define RDGRAM_JOB_BYTES	262144
/* And this, how long it takes to give back the pieces. */
#define RDGRAM_JOB_PIECES	1024

void rdgram_jobs_init(struct rdgram_jobs *jobs)
{
	INIT_LIST_HEAD(&jobs->peers);
	INIT_LIST_HEAD(&jobs->retry);
	INIT_LIST_HEAD(&jobs->stash);
	INIT_LIST_HEAD(&jobs->faults);
}

/* Copies run ahead of the congestion window by enough to keep it full. */
static bool rdgram_fill_has_room(const struct rdgram_peer *peer)
{
	return peer->tx.chunk_bytes < min_t(u64, peer->ep->config.window,
					    2ULL * (rdgram_peer_window(peer) + RDGRAM_RUN_BYTES));
}

/* The first send whose unasked part may be copied. */
static struct rdgram_op *rdgram_fill_unasked(struct rdgram_sender *tx)
{
	struct rdgram_op *op = list_first_entry_or_null(&tx->unfilled, struct rdgram_op,
							tx.fill.node);

	if (!op || op->tx.seq.key >= tx->credit || tx->hold || rdgram_send_fenced(tx->unannounced))
		return NULL;
	return op;
}

static noinline struct rdgram_op *rdgram_fill_choose(struct rdgram_peer *peer)
{
	struct rdgram_sender *tx = &peer->tx;
	struct rdgram_op *op = rdgram_fill_unasked(tx);
	struct rdgram_ticket *ticket;
	bool room;

	if (!rdgram_peer_live(peer) || peer->jobs.parked[RDGRAM_TX].buffer)
		return NULL;

	room = rdgram_fill_has_room(peer);
	if (!room && op && (op != tx->unannounced || op->buffer.copied))
		op = NULL;
	ticket = rdgram_send_turn(&tx->fill, op);
	if (room)
		return ticket ? container_of(ticket, struct rdgram_op, tx.fill) : op;

	/* Other sends' copies must not keep this one from its turn at sending. */
	if (ticket && list_empty(&container_of(ticket, struct rdgram_op, tx.fill)->tx.chunks))
		op = container_of(ticket, struct rdgram_op, tx.fill);
	return tx->chunk_bytes < peer->ep->config.window + RDGRAM_RUN_BYTES ? op : NULL;
}

static struct rdgram_op *rdgram_fill_pick(struct rdgram_peer *peer)
{
	if (list_empty(&peer->tx.unfilled) && rdgram_line_empty(&peer->tx.fill))
		return NULL;
	return rdgram_fill_choose(peer);
}

/* An atomic takes its place in line when it is announced, which can be before it is all here. */
static bool rdgram_place_ready(const struct rdgram_peer *peer)
{
	const struct rdgram_msg *msg;

	if (list_empty(&peer->rx.placing) || peer->jobs.parked[RDGRAM_RX].buffer)
		return false;
	msg = list_first_entry(&peer->rx.placing, struct rdgram_msg, job_node);
	return likely(msg->kind != RDGRAM_MSG_ATOMIC) || msg->received >= msg->need;
}

void rdgram_job_schedule(struct rdgram_peer *peer)
{
	struct list_head *jobs = &rdgram_core_of(peer)->jobs.peers;

	if (list_empty(&peer->jobs.node)) {
		if (rdgram_place_ready(peer) || rdgram_fill_pick(peer))
			list_add_tail(&peer->jobs.node, jobs);
	} else if (unlikely(peer->jobs.no_memory[RDGRAM_TX]) && rdgram_place_ready(peer)) {
		list_move_tail(&peer->jobs.node, jobs);
	}
	if (unlikely(peer->rx.nr_awaited) && !list_empty(&peer->jobs.node))
		rdgram_core_of(peer)->jobs.awaited = true;
}

/* Where the bytes end that are here and are needed. */
static u64 rdgram_place_limit(const struct rdgram_msg *msg)
{
	return min(msg->received, msg->need);
}

void rdgram_job_queue(struct rdgram_msg *msg)
{
	list_add_tail(&msg->job_node, &msg->peer->rx.placing);
	rdgram_job_schedule(msg->peer);
}

/* Whether @msg, which has an operation, has bytes to place or only waits for a job's end. */
static bool rdgram_place_due(const struct rdgram_msg *msg)
{
	if (msg->state == RDGRAM_MSG_ACCEPTED)
		return true;
	if (unlikely(rdgram_msg_awaited(msg))) {
		if (msg->state == RDGRAM_MSG_EARLY || msg->status || rdgram_msg_reads(msg))
			return false;
		if (msg->received >= msg->need)
			return true;
	}
	return rdgram_place_limit(msg) > msg->op->buffer.copied;
}

/* Ask for the job that moves what has arrived of @msg, or that completes its receive. */
void rdgram_job_queue_msg(struct rdgram_msg *msg)
{
	struct rdgram_peer *peer = msg->peer;
	struct rdgram_endpoint *ep = peer->ep;

	if (msg->op) {
		if (list_empty(&msg->job_node) && rdgram_place_due(msg))
			rdgram_job_queue(msg);
	} else if (!list_empty(&msg->pieces)) {
		if (list_empty(&msg->job_node))
			list_add_tail(&msg->job_node, &ep->core->jobs.stash);
		/* A receive may come in time to save this copy, unless somebody waits for it. */
		if (!rdgram_line_empty(&peer->credit.ungranted[RDGRAM_BUFFERED]) ||
		    ep->credit.transit[RDGRAM_BUFFERED] > ep->credit.window / 2)
			ep->core->jobs.stash_urgent = true;
	}
}

void rdgram_job_forget(struct rdgram_peer *peer)
{
	rdgram_unlink(&peer->jobs.node);
}

/*
 * An ACK says what holds up @peer's data. The last may have left before the job failed,
 * and until its next probe the peer would blame a missing receive.
 */
void rdgram_job_report_stall(struct rdgram_peer *peer)
{
	if (rdgram_peer_live(peer))
		rdgram_ack_within(rdgram_peer_path(peer), RDGRAM_ACK_DELAY_NS);
}

void rdgram_job_retry(struct rdgram_jobs *jobs)
{
	list_splice_tail_init(&jobs->retry, &jobs->peers);
	jobs->stash_urgent = !list_empty(&jobs->stash);
}

static void rdgram_fill_begin(struct rdgram_op *op, struct rdgram_job *job)
{
	u64 eager = min_t(u64, op->buffer.len, RDGRAM_EAGER_MAX);
	u64 end = op->buffer.copied < RDGRAM_EAGER_MAX ? eager : op->tx.limit;
	u32 packets;

	job->type = RDGRAM_JOB_FILL;
	job->buffer = &op->buffer;
	job->offset = op->buffer.copied;
	job->stride = rdgram_peer_mtu(op->peer);
	job->gap = RDGRAM_HEADER_SIZE +
		   rdgram_wire_data_size(rdgram_send_frame_flags(op, op->buffer.copied, false));
	packets = min(RDGRAM_RUN_PACKETS, RDGRAM_RUN_BYTES / job->stride);
	job->len = min_t(u64, end - op->buffer.copied, packets * (job->stride - job->gap));
}

static u32 rdgram_job_len(const struct rdgram_msg *msg, u64 offset, u64 end)
{
	const struct rdgram_piece *piece;
	u32 count = 0;

	if (unlikely(msg->nr_pieces > RDGRAM_JOB_PIECES)) {
		list_for_each_entry(piece, &msg->pieces, node) {
			count += !piece->stashed;
			if (piece->offset >= min(end, offset + RDGRAM_JOB_BYTES))
				break;
			if (count > RDGRAM_JOB_PIECES && piece->offset > offset)
				end = piece->offset;
		}
	}
	return min_t(u64, rdgram_left(end, offset), RDGRAM_JOB_BYTES);
}

static void rdgram_place_begin(struct rdgram_msg *msg, struct rdgram_job *job)
{
	job->type = RDGRAM_JOB_PLACE;
	job->buffer = &msg->op->buffer;
	job->offset = msg->op->buffer.copied;
	job->len = rdgram_job_len(msg, job->offset, rdgram_place_limit(msg));
	if (msg->len <= RDGRAM_INLINE_MAX) {
		job->data = msg->data + job->offset;
	} else {
		list_splice_tail_init(&msg->stashed, &job->pieces);
		list_splice_tail_init(&msg->pieces, &job->pieces);
	}
}

static void rdgram_stash_begin(struct rdgram_msg *msg, struct rdgram_job *job)
{
	job->type = RDGRAM_JOB_STASH;
	job->offset = msg->consumed;
	job->len = rdgram_job_len(msg, job->offset, msg->received);
	list_splice_tail_init(&msg->pieces, &job->pieces);
	rdgram_unlink(&msg->job_node);
}

/* The peer's two directions take turns. Returns whether either has a job. */
static bool rdgram_job_begin_peer(struct rdgram_peer *peer, struct rdgram_job *job)
{
	struct rdgram_jobs *jobs = &rdgram_core_of(peer)->jobs;
	struct rdgram_op *fill = rdgram_fill_pick(peer);

	if (rdgram_place_ready(peer) && (!fill || !peer->jobs.fill_turn)) {
		peer->jobs.fill_turn = true;
		jobs->reading = list_first_entry(&peer->rx.placing, struct rdgram_msg, job_node);
		if (unlikely(rdgram_msg_reads(jobs->reading)))
			rdgram_service_begin_job(jobs->reading->op, job);
		else
			rdgram_place_begin(jobs->reading, job);
	} else if (fill) {
		peer->jobs.fill_turn = false;
		rdgram_fill_begin(fill, job);
	} else {
		return false;
	}
	job->peer = peer->handle;
	job->buffer->state = RDGRAM_BUFFER_COPYING;
	return true;
}

bool rdgram_job_begin(struct rdgram_core *core, struct rdgram_job *job)
{
	struct rdgram_jobs *jobs = &core->jobs;
	struct rdgram_peer *peer;

	job->buffer = NULL;
	job->data = NULL;
	job->done = 0;
	job->status = 0;
	job->chunk = NULL;
	INIT_LIST_HEAD(&job->pieces);
	INIT_LIST_HEAD(&job->stashed);

	while ((peer = list_first_entry_or_null(&jobs->peers, struct rdgram_peer, jobs.node))) {
		list_del_init(&peer->jobs.node);
		if (rdgram_job_begin_peer(peer, job))
			return true;
		if (!rdgram_spend(core, 1))
			return false;
	}
	if (list_empty(&jobs->stash))
		jobs->stash_urgent = false;
	if (!jobs->stash_urgent)
		return false;
	jobs->reading = list_first_entry(&jobs->stash, struct rdgram_msg, job_node);
	rdgram_stash_begin(jobs->reading, job);
	return true;
}

static void rdgram_fill_end(struct rdgram_core *core, struct rdgram_job *job, struct rdgram_op *op)
{
	struct rdgram_peer *peer = op->state == RDGRAM_OPSTATE_FINISHING ? NULL : op->peer;
	/* Meanwhile it can have been sent back to the start, or its envelope have left alone. */
	bool wanted = peer && op->buffer.copied == job->offset && op->tx.limit &&
		      !rdgram_send_aborted(&op->tx);
	struct rdgram_chunk *chunk = job->chunk;

	rdgram_op_buffer_idle(core, op);
	if (chunk && wanted && job->done) {
		chunk->offset = job->offset;
		chunk->len = job->done;
		rdgram_send_filled(op, chunk);
	} else if (chunk) {
		rdgram_host_chunk_free(core, chunk);
	}
	if (!wanted)
		return;

	peer->jobs.no_memory[RDGRAM_TX] = job->status == -ENOMEM;
	if (job->status == -EFAULT)
		rdgram_fault_park(peer, RDGRAM_TX, &op->buffer);
	else if (job->status == -ENOMEM)
		list_move_tail(&peer->jobs.node, &core->jobs.retry);
}

static int rdgram_place_status(const struct rdgram_msg *msg)
{
	if (msg->status)
		return msg->status;
	return msg->len > msg->op->buffer.len && !(msg->op->flags & RDGRAM_F_DROP) ? -EMSGSIZE : 0;
}

/* A job has ended for @msg, whose sender may be waiting for it. Returns whether that was all. */
static noinline bool rdgram_place_serve(const struct rdgram_job *job, struct rdgram_msg *msg)
{
	if (msg->status || msg->state != RDGRAM_MSG_OPEN)
		return false;
	if (rdgram_msg_reads(msg)) {
		rdgram_service_end_job(msg->op, job);
		return true;
	}
	if (msg->op->buffer.copied < msg->need)
		return false;
	if (msg->kind == RDGRAM_MSG_WRITE) {
		rdgram_service_done(msg->op);
		return true;
	}
	/* A close notice may have said that it was never delivered. */
	if (!rdgram_peer_live(msg->peer))
		return false;
	rdgram_msg_accept(msg);
	rdgram_ack_served(rdgram_peer_path(msg->peer));
	return false;
}

static void rdgram_place_end(struct rdgram_core *core, struct rdgram_job *job,
			     struct rdgram_msg *msg)
{
	struct rdgram_op *op = msg->op;

	op->buffer.copied += job->done;
	rdgram_pieces_return(core, msg, &job->pieces, op->buffer.copied);
	rdgram_op_buffer_idle(core, op);
	if (!msg->peer) {
		rdgram_msg_free(core, msg);
		return;
	}
	if (unlikely(rdgram_msg_awaited(msg)) && rdgram_place_serve(job, msg))
		return;
	if (msg->state == RDGRAM_MSG_ACCEPTED && op->buffer.copied >= msg->need) {
		rdgram_msg_finish(msg, rdgram_place_status(msg));
		return;
	}
	if (job->status == -EFAULT && !msg->status)
		rdgram_fault_park(msg->peer, RDGRAM_RX, &op->buffer);
	else if (op->buffer.copied >= rdgram_place_limit(msg))
		rdgram_unlink(&msg->job_node);
	rdgram_msg_update(msg);
}

static void rdgram_stash_end(struct rdgram_core *core, struct rdgram_job *job,
			     struct rdgram_msg *msg)
{
	struct rdgram_piece *piece;

	list_for_each_entry(piece, &job->stashed, node) {
		piece->buf = NULL;
		piece->held = 0;
		piece->stashed = true;
	}
	list_splice_tail(&job->stashed, &msg->stashed);
	rdgram_pieces_return(core, msg, &job->pieces, job->offset + job->done);
	if (!msg->peer) {
		rdgram_msg_free(core, msg);
		return;
	}
	if (job->status && !msg->peer->jobs.no_memory[RDGRAM_RX])
		rdgram_job_report_stall(msg->peer);
	msg->peer->jobs.no_memory[RDGRAM_RX] = job->status;
	rdgram_msg_update(msg);
	if (job->status)
		core->jobs.stash_urgent = false;
}

void rdgram_job_end(struct rdgram_core *core, struct rdgram_job *job)
{
	struct rdgram_msg *msg = core->jobs.reading;
	struct rdgram_peer *peer;

	core->jobs.reading = NULL;
	rdgram_spend(core, 2);
	if (job->type == RDGRAM_JOB_STASH) {
		rdgram_stash_end(core, job, msg);
		return;
	}
	job->buffer->state = RDGRAM_BUFFER_IDLE;
	if (job->type == RDGRAM_JOB_FILL)
		rdgram_fill_end(core, job, container_of(job->buffer, struct rdgram_op, buffer));
	else
		rdgram_place_end(core, job, msg);
	peer = rdgram_peer_find(core, job->peer);
	if (!peer)
		return;
	if (list_empty(&peer->rx.placing))
		rdgram_peer_settle(peer);
	rdgram_job_schedule(peer);
}
