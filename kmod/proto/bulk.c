// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Sending a chunk where it lies: headers go into its gaps, and a run of its
 * packets is one buffer and one record. Each packet of it is sent so only once.
 */
#include "train.h"

/* Whether the next data of @op, which has output, can go this way. */
bool rdgram_bulk_eligible(const struct rdgram_op *op)
{
	const struct rdgram_chunk *chunk;

	if (op->tx.data || op->tx.aborted)
		return false;
	chunk = list_first_entry(&op->tx.chunks, struct rdgram_chunk, node);
	return chunk->stride <= op->peer->pmtu.mtu && !(chunk->sent % (chunk->stride - chunk->gap));
}

/* How many packets to send now. While acknowledgements are coming, a larger run is worth a wait. */
static u32 rdgram_bulk_packets(const struct rdgram_peer *peer, const struct rdgram_chunk *chunk)
{
	u32 left = DIV_ROUND_UP(chunk->len - chunk->sent, chunk->stride - chunk->gap);
	u32 room = DIV_ROUND_UP(rdgram_congestion_room(peer), chunk->stride);

	if (room >= left)
		return left;
	return room * chunk->stride >= peer->congestion.cwnd / 3 || peer->recovery.probe ? room : 0;
}

static void rdgram_bulk_write_headers(const struct rdgram_op *op,
				      const struct rdgram_record *record, u8 *to)
{
	u8 type = rdgram_packet_type(op->peer) | RDGRAM_PKT_NUMBERED;
	const struct rdgram_chunk *chunk = record->chunk;
	struct rdgram_data data = {
		.seq = record->seq,
		.total = op->len,
		.tag = op->cqe.tag,
		.imm = op->cqe.data,
		.flags = rdgram_send_frame_flags(op, record->offset, false),
	};
	u32 done, pn = record->pn;

	for (done = 0; done < record->len; done += data.len, to += chunk->stride) {
		data.offset = record->offset + done;
		data.len = min_t(u32, record->payload, record->len - done);
		rdgram_wire_put_header(to, type, chunk->gap + data.len, pn++, op->peer->out_conv);
		rdgram_wire_put_data(to + RDGRAM_HEADER_SIZE, &data);
	}
}

/* Returns whether anything left. */
bool rdgram_bulk_output(struct rdgram_op *op)
{
	struct rdgram_chunk *chunk = list_first_entry(&op->tx.chunks, struct rdgram_chunk, node);
	struct rdgram_peer *peer = op->peer;
	u32 packets = rdgram_bulk_packets(peer, chunk), payload = chunk->stride - chunk->gap;
	u32 start = chunk->sent / payload * chunk->stride;
	u32 len = min(packets * payload, chunk->len - chunk->sent);
	u32 size = len + packets * chunk->gap;
	struct rdgram_record *record;
	struct rdgram_buf *buf;

	if (!packets)
		return false;
	buf = rdgram_host_buf_share(rdgram_core_of(peer), chunk, start, size);
	if (!buf)
		return false;
	record = rdgram_record_add(peer, RDGRAM_REC_PART, peer->recovery.next_pn, op->tx.seq.key);
	if (!record) {
		rdgram_host_buf_put(buf);
		return false;
	}
	record->chunk = chunk;
	record->flying = U64_MAX >> (64 - packets);
	record->offset = chunk->offset + chunk->sent;
	record->len = len;
	record->payload = payload;
	record->packet_size = min_t(u32, size, chunk->stride);
	record->weight = record->packet_size;
	rdgram_bulk_write_headers(op, record, chunk->data + start);

	peer->recovery.next_pn += packets;
	peer->recovery.in_flight += packets * record->weight;
	peer->recovery.probe = false;
	rdgram_count(peer, RDGRAM_C_TX_PACKETS, packets);
	rdgram_count(peer, RDGRAM_C_TX_BUFFERS, 1);
	rdgram_host_transmit(peer->ep, peer->path, buf, size, chunk->stride, !peer->ecn.off);

	/* The last record takes over the send's reference. */
	chunk->sent += len;
	if (chunk->sent == chunk->len)
		list_del(&chunk->node);
	else
		chunk->refs++;
	rdgram_send_sent(op);
	return true;
}
