// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Buffers that wait for a page. Nothing waits for them in turn, so a fault is known by an id. */
#include "../proto.h"

void rdgram_fault_park(struct rdgram_peer *peer, enum rdgram_dir dir, struct rdgram_buffer *buffer)
{
	struct rdgram_parked *parked = &peer->jobs.parked[dir];
	struct rdgram_core *core = rdgram_core_of(peer);

	buffer->state = RDGRAM_BUFFER_FAULTING;
	parked->buffer = buffer;
	parked->id = ++core->order;
	parked->dir = dir;
	list_add_tail(&parked->node, &core->jobs.faults);
	if (dir == RDGRAM_RX || peer->rx.nr_reads)
		rdgram_job_report_stall(peer);
}

/* @buffer waits for a page no longer. The end of its fault will find nothing. */
void rdgram_fault_cancel(struct rdgram_peer *peer, struct rdgram_buffer *buffer)
{
	struct rdgram_parked *parked = peer->jobs.parked;

	if (parked->buffer != buffer)
		parked++;
	buffer->state = RDGRAM_BUFFER_IDLE;
	parked->buffer = NULL;
	rdgram_unlink(&parked->node);
	rdgram_job_schedule(peer);
}

struct rdgram_buffer *rdgram_fault_begin(struct rdgram_core *core, struct rdgram_fault *fault)
{
	struct rdgram_parked *parked;
	struct rdgram_peer *peer;

	parked = list_first_entry_or_null(&core->jobs.faults, struct rdgram_parked, node);
	if (!parked)
		return NULL;
	list_del_init(&parked->node);
	peer = container_of(parked - parked->dir, struct rdgram_peer, jobs.parked[0]);
	fault->peer = peer->handle;
	fault->id = parked->id;
	fault->end = parked->buffer->len;
	fault->dir = parked->dir;
	fault->write = false;
	if (parked->dir == RDGRAM_RX) {
		const struct rdgram_msg *msg = list_first_entry(&peer->rx.placing,
								struct rdgram_msg, job_node);

		fault->write = !rdgram_service_only_reads(msg);
		if (!rdgram_msg_reads(msg))
			fault->end = min(fault->end, msg->len);
	}
	return parked->buffer;
}

void rdgram_fault_end(struct rdgram_core *core, const struct rdgram_fault *fault, int status)
{
	struct rdgram_peer *peer = rdgram_peer_find(core, fault->peer);
	struct rdgram_parked *parked = peer ? &peer->jobs.parked[fault->dir] : NULL;
	struct rdgram_op *op;

	if (!parked || !parked->buffer || parked->id != fault->id)
		return;
	op = container_of(parked->buffer, struct rdgram_op, buffer);
	rdgram_fault_cancel(peer, &op->buffer);
	if (!status)
		return;
	if (op->kind == RDGRAM_KIND_SERVICE)
		rdgram_service_deny(op, RDGRAM_DENIAL_FAULT);
	else if (fault->dir == RDGRAM_TX)
		rdgram_send_abort(op, status);
	else if (op->kind == RDGRAM_KIND_SEND)
		rdgram_fetch_fail(op, status);
	else if (!op->rx.msg->status)
		rdgram_msg_fail(op->rx.msg, status);
}
