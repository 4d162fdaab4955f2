// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Taking packets apart. A local sender can still be writing to the bytes, so
 * each field is read once. A packet is acknowledged only if all its frames were
 * taken; those before a failing one have had their effect, which may repeat.
 */
#include "internal.h"

/* A number further ahead than this is not one that the peer sent. */
#define RDGRAM_PN_HORIZON	16777216

struct rdgram_packet {
	const struct rdgram_input *in;
	struct rdgram_peer *peer;
	struct rdgram_wire_header header;
	u64 pn;
	u32 start, end;		/* in the buffer; a run moves @end */
	u32 count;		/* more than one for a run */
	bool data, ack;
};

/* What must follow on in each packet of a run. */
struct rdgram_run_header {
	struct rdgram_wire_header header;
	struct rdgram_wire_data data;
	__be64 offset;
} __packed;

/* The payload of the packet after @pkt if it goes on with @data, and otherwise 0. */
static u32 rdgram_input_follows(const struct rdgram_packet *pkt, const struct rdgram_data *data,
				u32 gap)
{
	const struct rdgram_input *in = pkt->in;
	u32 size = min(in->stride, in->size - pkt->end), len = size - gap;
	const struct rdgram_run_header *next;
	struct rdgram_run_header scratch;

	if (size <= gap)
		return 0;
	next = rdgram_host_buf_peek(in->buf, pkt->end, sizeof(scratch), &scratch);
	if (next->header.version != RDGRAM_WIRE_VERSION || next->header.type != pkt->header.type ||
	    next->header.len != cpu_to_be16(size) || next->header.conv != pkt->header.conv ||
	    next->header.number != cpu_to_be32((u32)pkt->pn + pkt->count) ||
	    next->data.type != RDGRAM_FRAME_DATA || next->data.flags != data->flags ||
	    next->data.len != cpu_to_be16(len) || next->data.seq != cpu_to_be64(data->seq) ||
	    next->offset != cpu_to_be64(data->offset + data->len))
		return 0;
	return len;
}

/* @data fills its packet: take the packets that continue it in the same step. */
static void rdgram_input_extend(struct rdgram_packet *pkt, struct rdgram_data *data)
{
	u64 most = data->flags & RDGRAM_DATA_ENVELOPE ? min_t(u64, data->total, RDGRAM_EAGER_MAX) :
							U64_MAX;
	u32 len, gap = pkt->end - pkt->start - data->len;

	while ((len = rdgram_input_follows(pkt, data, gap))) {
		if (len > most - data->offset - data->len)
			break;
		data->len += len;
		pkt->end += gap + len;
		pkt->count++;
	}
}

/* The frame handlers return the bytes that they took, or an error. */
static int rdgram_input_data(struct rdgram_packet *pkt, const void *frame, u32 pos)
{
	struct rdgram_span span = { .in = pkt->in };
	struct rdgram_data data;
	int size = rdgram_wire_get_data(&data, frame, pkt->end - pos);

	if (size < 0)
		return size;
	span.start = pos + size;
	span.payload = data.len;
	size += data.len;
	if (data.flags & RDGRAM_DATA_PART && pos == pkt->start + RDGRAM_HEADER_SIZE &&
	    pos + size == pkt->end) {
		rdgram_input_extend(pkt, &data);
		size = pkt->end - pos;
	}
	pkt->data = true;
	return rdgram_msg_input(pkt->peer, &data, &span) ?: size;
}

static int rdgram_input_ack(struct rdgram_peer *peer, const struct rdgram_wire_ack *ack, u32 room)
{
	u32 ranges, size;
	u8 stall;
	int err;

	if (room < sizeof(*ack))
		return -EBADMSG;
	ranges = READ_ONCE(ack->ranges);
	size = sizeof(*ack) + ranges * sizeof(struct rdgram_wire_range);
	if (ranges > RDGRAM_ACK_RANGES || size > room)
		return -EBADMSG;
	stall = READ_ONCE(ack->stall);
	peer->remote_stall = stall <= RDGRAM_STALL_PAGE_FAULT ? stall : RDGRAM_STALL_NONE;
	err = rdgram_recovery_ack(peer, ack, ranges) ?:
	      rdgram_send_credit(peer, be64_to_cpu(ack->accepted), be64_to_cpu(ack->credit));
	if (err)
		return err;
	if (unlikely(ack->flags & RDGRAM_ACK_RECALL))
		rdgram_send_skip(peer);
	return size;
}

static int rdgram_input_notice(struct rdgram_peer *peer, u8 type,
			       const struct rdgram_wire_notice *notice, u32 room)
{
	if (room < sizeof(*notice))
		return -EBADMSG;
	if (type == RDGRAM_FRAME_ABORT)
		return rdgram_msg_abort(peer, be64_to_cpu(notice->seq)) ?: (int)sizeof(*notice);
	if (type == RDGRAM_FRAME_SKIP)
		return rdgram_msg_skip(peer, be64_to_cpu(notice->seq)) ?: (int)sizeof(*notice);
	rdgram_send_rejected_from(peer, be64_to_cpu(notice->seq));
	rdgram_peer_end(peer, notice->flags & RDGRAM_CLOSE_DIED ? -EOWNERDEAD : -EPIPE);
	return room;
}

static int rdgram_input_frame(struct rdgram_packet *pkt, u32 pos)
{
	u32 room = pkt->end - pos;
	const u8 *frame = rdgram_host_buf_peek(pkt->in->buf, pos,
					       min_t(u32, room, RDGRAM_FRAME_MAX),
					       rdgram_core_of(pkt->peer)->frame);
	u8 type = READ_ONCE(*frame);

	switch (type) {
	case RDGRAM_FRAME_PAD:
		return room;
	case RDGRAM_FRAME_ACK:
		/* Each costs a walk of what is in flight. */
		if (pkt->ack)
			return -EBADMSG;
		pkt->ack = true;
		return rdgram_input_ack(pkt->peer, (const void *)frame, room);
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
		return rdgram_input_notice(pkt->peer, type, (const void *)frame, room);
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
		peer->no_memory[RDGRAM_RX] = true;
		rdgram_ack_within(peer, 0);
	}
	rdgram_drop(peer->ep, peer, reason, pkt->count);
}

static int rdgram_input_number(struct rdgram_packet *pkt)
{
	struct rdgram_acks *acks = &pkt->peer->acks;
	u64 largest = acks->nr ? acks->range[0].last : RDGRAM_FIRST_NUMBER - 1;

	pkt->pn = rdgram_wire_expand(pkt->header.number, largest);
	if (pkt->pn < RDGRAM_FIRST_NUMBER || pkt->pn > largest + RDGRAM_PN_HORIZON)
		return -EPROTO;
	return pkt->pn <= largest && rdgram_ack_duplicate(pkt->peer, pkt->pn, 1) ? -EALREADY : 0;
}

static void rdgram_input_frames(struct rdgram_packet *pkt)
{
	bool numbered = pkt->header.type & RDGRAM_PKT_NUMBERED;
	struct rdgram_peer *peer = pkt->peer;
	int ret = numbered ? rdgram_input_number(pkt) : 0;
	u32 pos;

	peer->heard = rdgram_now(peer);
	peer->pings = 0;
	peer->refusals.seen = false;
	peer->confirmed = true;
	rdgram_peer_poke(peer);
	if (pkt->header.type & RDGRAM_PKT_ACK_NOW) {
		rdgram_ack_within(peer, 0);
		/* Nothing else tells us of a memory limit that has room again. */
		if (!list_empty(&peer->ep->starved))
			rdgram_credit_feed_starved(peer);
	}
	if (ret == -EALREADY) {
		rdgram_drop(peer->ep, peer, RDGRAM_C_DROP_DUPLICATE, 1);
		return;
	}

	for (pos = pkt->start + RDGRAM_HEADER_SIZE; ret >= 0 && pos < pkt->end; pos += ret)
		ret = rdgram_input_frame(pkt, pos);
	if (ret < 0) {
		rdgram_input_failed(pkt, ret);
	} else if (numbered && rdgram_peer_live(peer)) {
		if (pkt->data)
			peer->no_memory[RDGRAM_RX] = false;
		rdgram_ack_received(peer, pkt->pn, pkt->count, pkt->data, pkt->in->ce);
	}
}

static void rdgram_input_control(struct rdgram_ep *ep, struct rdgram_packet *pkt)
{
	struct rdgram_wire_handshake handshake;
	u8 type = pkt->header.type;

	if (type == RDGRAM_PKT_RESET) {
		rdgram_handshake_reset(ep, &pkt->in->from, be64_to_cpu(pkt->header.conv));
	} else if (type >= RDGRAM_PKT_HELLO && type <= RDGRAM_PKT_CONFIRM &&
		   pkt->end - pkt->start >= sizeof(handshake)) {
		rdgram_buf_read(pkt->in->buf, pkt->start, sizeof(handshake), &handshake);
		handshake.header = pkt->header;
		rdgram_handshake_input(ep, pkt->in, &handshake);
	} else {
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_MALFORMED, 1);
	}
}

static void rdgram_input_packet(struct rdgram_ep *ep, struct rdgram_packet *pkt)
{
	const struct rdgram_wire_header *header = &pkt->header;
	u32 size = pkt->end - pkt->start;
	u64 conv;

	if (size >= RDGRAM_HEADER_SIZE)
		rdgram_buf_read(pkt->in->buf, pkt->start, sizeof(pkt->header), &pkt->header);
	if (size < RDGRAM_HEADER_SIZE || be16_to_cpu(header->len) != size) {
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_MALFORMED, 1);
		return;
	}
	conv = be64_to_cpu(header->conv);

	if (header->type == RDGRAM_PKT_REFUSE) {
		rdgram_handshake_refused(ep, conv, be32_to_cpu(header->number));
	} else if (header->version != RDGRAM_WIRE_VERSION) {
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_VERSION, 1);
		if (header->type == RDGRAM_PKT_HELLO)
			rdgram_reply_header(ep, pkt->in, RDGRAM_PKT_REFUSE, RDGRAM_REFUSE_VERSION,
					    conv);
	} else if ((header->type & RDGRAM_PKT_TYPE_MASK) != RDGRAM_PKT_FRAMES) {
		rdgram_input_control(ep, pkt);
	} else {
		pkt->peer = rdgram_peer_by_conv(ep, conv, true);
		if (pkt->peer) {
			rdgram_input_frames(pkt);
			return;
		}
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_UNKNOWN, 1);
		/* One for a buffer is enough. */
		if (!(header->type & RDGRAM_PKT_EARLY) && !pkt->start)
			rdgram_reply_header(ep, pkt->in, RDGRAM_PKT_RESET, 0, conv);
	}
}

void rdgram_ep_input(struct rdgram_ep *ep, const struct rdgram_input *in)
{
	struct rdgram_packet pkt;

	if (unlikely(ep->status))
		return;
	ep->counters[RDGRAM_C_RX_BUFFERS]++;
	pkt.in = in;
	pkt.end = 0;
	do {
		pkt.peer = NULL;
		pkt.pn = 0;
		pkt.start = pkt.end;
		pkt.end += min(in->stride, in->size - pkt.start);
		pkt.count = 1;
		pkt.data = false;
		pkt.ack = false;
		rdgram_input_packet(ep, &pkt);

		ep->counters[RDGRAM_C_RX_PACKETS] += pkt.count;
		if (pkt.peer) {
			pkt.peer->counters[RDGRAM_C_RX_PACKETS] += pkt.count;
			pkt.peer->counters[RDGRAM_C_RX_BUFFERS] += !pkt.start;
		}
	} while (pkt.end < in->size);
}
