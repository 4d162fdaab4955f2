// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Sending a chunk where it lies: headers go into its gaps, and a run of its
 * packets is one netbuf and one record. Each packet of it is sent so only once.
 */
#include "output.h"
#include "train.h"

/* Whether the next data of @op, which has output, can go this way. */
bool rdgram_bulk_eligible(const struct rdgram_path *path, const struct rdgram_op *op)
{
	const struct rdgram_chunk *chunk;

	if (list_empty(&op->tx.chunks))
		return false;
	chunk = list_first_entry(&op->tx.chunks, struct rdgram_chunk, node);
	return chunk->stride <= path->pmtu.mtu && !(chunk->sent % (chunk->stride - chunk->gap));
}

/* How many packets to send now. While acknowledgements are coming, a larger run is worth a wait. */
static u32 rdgram_bulk_packets(const struct rdgram_path *path, const struct rdgram_chunk *chunk)
{
	u32 left = DIV_ROUND_UP(chunk->len - chunk->sent, chunk->stride - chunk->gap);
	u32 room = DIV_ROUND_UP(rdgram_path_room(path), chunk->stride);
	u32 worth = min(path->congestion.cwnd / 3, path->pacer.quantum);

	if (room >= left)
		return left;
	return room * chunk->stride >= worth || path->recovery.probe ? room : 0;
}

/* The size of the ACK that is owed, if it fits behind a run that ends at byte @end of @chunk. */
static u32 rdgram_bulk_ack_size(const struct rdgram_path *path, const struct rdgram_chunk *chunk,
				u32 end)
{
	u32 size = path->acks.due == RDGRAM_NEVER ? 0 : rdgram_ack_size(path);

	return size && end + size <= min(roundup(end, chunk->stride), chunk->size) ? size : 0;
}

/* The last packet has @tail bytes of other frames behind its data. */
static void rdgram_bulk_write_headers(struct rdgram_path *path, const struct rdgram_op *op,
				      const struct rdgram_record *record, u8 *to, u32 tail)
{
	struct rdgram_data data = {
		.seq = record->seq,
		.offset = record->offset,
		.len = record->payload,
		.total = op->buffer.len,
		.tag = op->tag,
		.imm = op->data,
		.address = op->tx.address,
		.flags = rdgram_send_frame_flags(op, record->offset, false),
	};
	u32 left, gap = record->chunk->gap;
	u64 pn = record->pn;

	for (left = record->len; left > data.len; left -= data.len, data.offset += data.len) {
		rdgram_wire_put_data(to + RDGRAM_HEADER_SIZE, &data);
		rdgram_packet_finish(path, to, gap + data.len, RDGRAM_PKT_NUMBERED, pn++);
		to += gap + data.len;
	}
	data.len = left;
	rdgram_wire_put_data(to + RDGRAM_HEADER_SIZE, &data);
	rdgram_packet_finish(path, to, gap + left + tail, RDGRAM_PKT_NUMBERED, pn);
}

/* Returns whether anything left. */
bool rdgram_bulk_output(struct rdgram_path *path, struct rdgram_op *op)
{
	struct rdgram_chunk *chunk = list_first_entry(&op->tx.chunks, struct rdgram_chunk, node);
	u32 packets = rdgram_bulk_packets(path, chunk), payload = chunk->stride - chunk->gap;
	u32 start = chunk->sent / payload * chunk->stride;
	u32 len = min(packets * payload, chunk->len - chunk->sent);
	u32 size = len + packets * chunk->gap, ack;
	struct rdgram_record *record;
	struct rdgram_netbuf *buf;

	if (!packets)
		return false;
	ack = rdgram_bulk_ack_size(path, chunk, start + size);
	size += ack;
	buf = rdgram_host_netbuf_share(op->ep->core, chunk, start, size);
	if (!buf)
		return false;
	record = rdgram_record_add(path, RDGRAM_REC_PART, op->tx.seq.key);
	if (!record) {
		rdgram_host_netbuf_put(buf);
		return false;
	}
	record->chunk = chunk;
	chunk->refs++;
	op->tx.records++;
	record->offset = chunk->offset + chunk->sent;
	record->len = len;
	record->payload = payload;
	if (ack)
		rdgram_frames_ack(path, (void *)chunk->data + start + size - ack);
	else if (path->acks.due != RDGRAM_NEVER && !record->offset)
		rdgram_ack_within(path, 0);	/* this is the reply that it waited for */
	rdgram_bulk_write_headers(path, op, record, chunk->data + start, ack);
	rdgram_recovery_sent(path, record, packets, min_t(u32, size, chunk->stride), true);
	rdgram_packets_send(path, buf, packets, size, chunk->stride, !path->ecn.off);
	rdgram_send_sent(op, len);
	return true;
}
