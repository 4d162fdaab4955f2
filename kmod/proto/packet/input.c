// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Taking packets apart. A local sender can still be writing to the bytes, so
 * each field is read once. A packet is acknowledged only if all its frames were
 * taken; those before a failing one have had their effect, which may repeat.
 */
#include "packet.h"

/* What must follow on in each packet of a run. */
struct rdgram_run_header {
	struct rdgram_wire_header header;
	struct rdgram_wire_data data;
	__be64 offset;
} __packed;

/* Whether @next is packet @pn, and begins with the bytes that follow @data. */
static bool rdgram_run_follows(const struct rdgram_run_header *next,
			       const struct rdgram_wire_header *first, u32 pn, u32 size,
			       const struct rdgram_data *data)
{
	return next->header.version == RDGRAM_WIRE_VERSION && next->header.type == first->type &&
	       next->header.len == cpu_to_be16(size) && next->header.number == cpu_to_be32(pn) &&
	       next->header.conv == first->conv && next->data.type == RDGRAM_FRAME_DATA &&
	       next->data.flags == data->flags && next->data.seq == cpu_to_be64(data->seq) &&
	       next->offset == cpu_to_be64(data->offset + data->len);
}

/*
 * @data ends its packet: add to it the frames that continue it, each behind @gap bytes of
 * headers. Returns where the last of them ends if its packet has more, and otherwise 0.
 */
static noinline u32 rdgram_input_extend(struct rdgram_packet *pkt, struct rdgram_data *data,
					u32 gap)
{
	const struct rdgram_input *in = pkt->in;
	u64 most = data->flags & RDGRAM_DATA_ENVELOPE ? min_t(u64, data->total, RDGRAM_EAGER_MAX) :
							U64_MAX;
	u32 room = min_t(u64, most - data->offset, U32_MAX);
	u32 end = pkt->end, pn = pkt->pn + 1, taken = 0;
	const struct rdgram_run_header *next = NULL;
	struct rdgram_data run = *data;
	int together = 0;

	while (in->size - end > gap) {
		u32 len, size = min(in->stride, in->size - end);

		if (together < (int)sizeof(*next))
			next = rdgram_host_netbuf_block(in->buf, end, &together);
		if (together < (int)sizeof(*next) ||
		    !rdgram_run_follows(next, &pkt->header, pn, size, &run))
			break;
		len = be16_to_cpu(READ_ONCE(next->data.len));
		if (!len || gap + len > size || run.len + len > room)
			break;
		run.len += len;
		if (gap + len < size) {
			taken = end + gap + len;
			break;
		}
		end += size;
		next = (const void *)next + size;
		together -= size;
		pn++;
	}
	data->len = run.len;
	pkt->end = end;
	pkt->count = pn - (u32)pkt->pn;
	return taken;
}

/* The frame handlers return the bytes that they took, -EINPROGRESS, or an error. */
static int rdgram_input_data(struct rdgram_packet *pkt, const void *frame, u32 pos)
{
	struct rdgram_input *in = pkt->in;
	struct rdgram_span span = { .in = in };
	struct rdgram_data data;
	int err, size = rdgram_wire_get_data(&data, frame, pkt->end - pos);
	u32 taken = 0;

	if (size < 0)
		return size;
	span.start = pos + size;
	span.payload = data.len;
	if (data.flags & RDGRAM_DATA_PART && data.len && span.start + data.len == pkt->end &&
	    pkt->end < in->size) {
		span.skip = pos - in->start - RDGRAM_HEADER_SIZE;
		span.payload += span.skip;
		taken = rdgram_input_extend(pkt, &data, RDGRAM_HEADER_SIZE + size);
		size = pkt->end - pos;
	} else {
		size += data.len;
	}
	err = rdgram_msg_input(pkt->peer, &data, &span);
	if (err < 0)
		return err;
	in->had_data |= err != RDGRAM_NO_HURRY;
	rdgram_job_set_rx_no_memory(&pkt->peer->jobs, false);
	pkt->taken = taken;
	return size;
}

static int rdgram_input_ack(struct rdgram_packet *pkt, const struct rdgram_wire_ack *ack, u32 room)
{
	struct rdgram_peer *peer = pkt->peer;
	u32 ranges, size;
	int err;

	/* Each costs a walk of what is in flight, so a packet has at most one. */
	if (room < sizeof(*ack) || pkt->in->had_ack)
		return -EBADMSG;
	ranges = READ_ONCE(ack->ranges);
	size = sizeof(*ack) + ranges * sizeof(struct rdgram_wire_range);
	if (ranges > RDGRAM_ACK_RANGES || size > room)
		return -EBADMSG;
	rdgram_liveness_set_remote_stall(&peer->liveness, READ_ONCE(ack->stall));
	err = rdgram_recovery_ack(pkt->path, ack, ranges) ?:
	      rdgram_send_credit(peer, be64_to_cpu(ack->accepted), be64_to_cpu(ack->credit));
	if (err)
		return err;
	if (unlikely(ack->flags & RDGRAM_ACK_RECALL))
		rdgram_send_skip(peer);
	rdgram_send_hold(peer, ack->flags & RDGRAM_ACK_HOLD);
	pkt->in->had_ack = true;
	return size;
}

static int rdgram_input_seq(struct rdgram_peer *peer, u8 type,
			    const struct rdgram_wire_seq *frame, u32 room)
{
	const int size = sizeof(*frame);
	u64 seq;

	if (room < size)
		return -EBADMSG;
	seq = be64_to_cpu(frame->seq);
	if (type == RDGRAM_FRAME_ABORT)
		return rdgram_msg_abort(peer, seq, frame->flags & RDGRAM_ABORT_ASK) ?: size;
	if (type == RDGRAM_FRAME_SKIP)
		return rdgram_msg_skip(peer, seq) ?: size;
	if (type == RDGRAM_FRAME_DRAIN)
		return rdgram_send_drain(peer, seq) ?: size;
	rdgram_send_rejected_from(peer, seq);
	rdgram_peer_end(peer, frame->flags & RDGRAM_CLOSE_DIED ? -EOWNERDEAD : -EPIPE);
	return room;
}

static int rdgram_input_frame(struct rdgram_packet *pkt, u32 pos)
{
	u32 room = pkt->end - pos;
	const u8 *frame = rdgram_host_netbuf_peek(pkt->in->buf, pos,
					       min_t(u32, room, RDGRAM_FRAME_MAX),
					       rdgram_core_of(pkt->peer)->frame);
	u8 type = READ_ONCE(*frame);

	switch (type) {
	case RDGRAM_FRAME_PAD:
		return room;
	case RDGRAM_FRAME_ACK:
		return rdgram_input_ack(pkt, (const void *)frame, room);
	case RDGRAM_FRAME_DATA:
		return rdgram_input_data(pkt, frame, pos);
	case RDGRAM_FRAME_STATUS:
		if (room < sizeof(struct rdgram_wire_status))
			return -EBADMSG;
		return rdgram_send_status(pkt->peer, (const void *)frame) ?:
		       (int)sizeof(struct rdgram_wire_status);
	case RDGRAM_FRAME_ABORT:
	case RDGRAM_FRAME_CLOSE:
	case RDGRAM_FRAME_SKIP:
	case RDGRAM_FRAME_DRAIN:
		return rdgram_input_seq(pkt->peer, type, (const void *)frame, room);
	case RDGRAM_FRAME_ADDRESSES:
		return rdgram_addresses_input(pkt->peer, pkt->in->buf, pos, room);
	default:
		return -EBADMSG;
	}
}

static void rdgram_input_failed(struct rdgram_packet *pkt, int err)
{
	enum rdgram_counter reason = RDGRAM_C_DROP_MALFORMED;
	struct rdgram_peer *peer = pkt->peer;

	if (err == -EPROTO) {
		reason = RDGRAM_C_DROP_PROTOCOL;
	} else if (err == -ENOBUFS) {
		reason = RDGRAM_C_DROP_REASSEMBLY;
	} else if (err == -ENOMEM) {
		/* Say that we are slow, not dead. */
		reason = RDGRAM_C_DROP_NO_MEMORY;
		rdgram_job_set_rx_no_memory(&peer->jobs, true);
		rdgram_ack_within(pkt->path, 0);
	}
	rdgram_drop(peer->ep, peer, reason, pkt->count);
}

static bool rdgram_input_must_wait(const struct rdgram_core *core)
{
	return rdgram_spent(core) || core->matching.peer;
}

static void rdgram_input_heard(const struct rdgram_packet *pkt)
{
	struct rdgram_peer *peer = pkt->peer;

	if (unlikely(peer->liveness.pings))
		rdgram_liveness_answered(peer);
	rdgram_liveness_heard(&peer->liveness, rdgram_now(peer));
	rdgram_handshake_confirm(&peer->conv);
	rdgram_peer_schedule(peer);
	if (unlikely(peer->paths))
		rdgram_paths_heard(pkt->path);
	/* A new address nearly always has a new port, and a peer that hears nothing will probe. */
	if (unlikely(pkt->in->from.port != pkt->path->port))
		rdgram_proof_check_source(pkt->path, pkt->in);
	if (unlikely(pkt->header.type & RDGRAM_PKT_ACK_NOW)) {
		rdgram_proof_check_source(pkt->path, pkt->in);
		rdgram_ack_within(pkt->path, 0);
		/* Nothing else tells us of a memory limit that has room again. */
		rdgram_credit_retry(peer);
	}
}

/* Takes at least one frame, or a part of it. Returns false if it stopped at in->frame. */
static bool rdgram_input_frames(struct rdgram_packet *pkt)
{
	bool numbered = pkt->header.type & RDGRAM_PKT_NUMBERED;
	int ret = numbered ? rdgram_ack_number(pkt->path, pkt->header.number, &pkt->pn) : 0;
	struct rdgram_core *core = rdgram_core_of(pkt->peer);
	struct rdgram_peer *peer = pkt->peer;
	struct rdgram_input *in = pkt->in;
	u32 pos = in->frame ?: in->start + RDGRAM_HEADER_SIZE;

	rdgram_input_heard(pkt);
	if (ret == -EALREADY) {
		rdgram_drop(peer->ep, peer, RDGRAM_C_DROP_DUPLICATE, 1);
		return true;
	}
	while (ret >= 0 && pos < pkt->end) {
		ret = rdgram_input_frame(pkt, pos);
		rdgram_spend(core, 1);
		pos += max(ret, 0);
		if (ret >= 0 && pos < pkt->end && unlikely(rdgram_input_must_wait(core)))
			ret = -EINPROGRESS;
	}
	if (unlikely(ret == -EINPROGRESS)) {
		in->frame = pos;
		return false;
	}
	if (ret < 0)
		rdgram_input_failed(pkt, ret);
	else if (numbered && rdgram_peer_live(peer))
		rdgram_ack_received(pkt->path, pkt->pn, pkt->count, in->had_data, in->ce);
	return true;
}

/* Take the packets of @in from where it stopped. Returns false if it has to stop again. */
bool rdgram_input(struct rdgram_endpoint *ep, struct rdgram_input *in)
{
	struct rdgram_packet pkt;

	pkt.in = in;
	do {
		if (unlikely(rdgram_input_must_wait(ep->core)))
			return false;
		pkt.peer = NULL;
		pkt.pn = 0;
		pkt.end = in->start + min(in->stride, in->size - in->start);
		pkt.count = 1;
		pkt.taken = 0;
		if (rdgram_packet_open(ep, &pkt) && !rdgram_input_frames(&pkt))
			return false;

		rdgram_spend(ep->core, 1 + pkt.count / 4);
		ep->counters[RDGRAM_C_RX_PACKETS] += pkt.count;
		if (pkt.peer) {
			pkt.peer->counters[RDGRAM_C_RX_PACKETS] += pkt.count;
			pkt.peer->counters[RDGRAM_C_RX_BUFFERS] += !in->start;
		}
		in->start = pkt.end;
		in->frame = pkt.taken;
		in->had_data = pkt.taken;
		in->had_ack = false;
	} while (in->start < in->size);
	return true;
}
