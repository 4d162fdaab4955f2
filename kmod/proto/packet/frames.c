// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Writing frames into a train. Small messages go this way, and all data that
 * is sent again: its first packets may still be in use below us, and the MTU
 * may have changed. The calls return false when the train is full.
 */
#include "train.h"

static u8 rdgram_frames_stall(const struct rdgram_peer *peer)
{
	if (peer->jobs.parked[RDGRAM_RX].buffer ||
	    (unlikely(peer->rx.nr_reads) && peer->jobs.parked[RDGRAM_TX].buffer))
		return RDGRAM_STALL_PAGE_FAULT;
	return peer->jobs.no_memory[RDGRAM_RX] ? RDGRAM_STALL_NO_MEMORY : RDGRAM_STALL_NONE;
}

/* An ACK speaks of the path's packets, and of the peer's messages. */
void rdgram_frames_ack(struct rdgram_path *path, struct rdgram_wire_ack *ack)
{
	struct rdgram_peer *peer = path->peer;

	rdgram_ack_write(path, ack);
	ack->stall = rdgram_frames_stall(peer);
	ack->accepted = cpu_to_be64(rdgram_msg_next_open(peer, NULL));
	rdgram_envelopes_write_credit(peer, ack);
}

bool rdgram_frames_status(struct rdgram_train *train, struct rdgram_msg *msg, u8 flags)
{
	const u32 size = sizeof(struct rdgram_wire_status);

	if (!rdgram_train_reserve(train, size))
		return false;
	if (!(flags & RDGRAM_STATUS_FINAL) &&
	    !rdgram_train_record(train, RDGRAM_REC_STATUS, msg->seq.key))
		return false;
	rdgram_msg_write_status(msg, rdgram_train_put(train, size), flags);
	rdgram_spend(rdgram_core_of(msg->peer), 1);
	return true;
}

static bool rdgram_frames_seq(struct rdgram_train *train, u8 kind, u8 type, u8 flags, u64 seq)
{
	const u32 size = sizeof(struct rdgram_wire_seq);

	if (!rdgram_train_reserve(train, size) || !rdgram_train_record(train, kind, seq))
		return false;
	rdgram_wire_put_seq(rdgram_train_put(train, size), type, flags, seq);
	return true;
}

bool rdgram_frames_skip(struct rdgram_train *train)
{
	struct rdgram_peer *peer = train->path->peer;

	if (!rdgram_frames_seq(train, RDGRAM_REC_SKIP, RDGRAM_FRAME_SKIP, 0, peer->tx.skip))
		return false;
	rdgram_send_skip_sent(&peer->tx);
	return true;
}

bool rdgram_frames_drain(struct rdgram_train *train)
{
	struct rdgram_peer *peer = train->path->peer;

	if (!rdgram_frames_seq(train, RDGRAM_REC_DRAIN, RDGRAM_FRAME_DRAIN, 0, peer->rx.seq))
		return false;
	rdgram_drain_set_word(peer, RDGRAM_WORD_SENT);
	return true;
}

static void rdgram_chunk_read(const struct rdgram_chunk *chunk, u8 *to, u64 offset, u32 len)
{
	u32 payload = chunk->stride - chunk->gap, at = offset - chunk->offset;

	while (len) {
		u32 within = at % payload, n = min(len, payload - within);
		u32 start = at / payload * chunk->stride + chunk->gap + within;

		memcpy(to, chunk->data + start, n);
		to += n;
		at += n;
		len -= n;
	}
}

/* Consecutive whole messages in one packet share a record. A reply counts its own. */
static bool rdgram_frames_record(struct rdgram_train *train, struct rdgram_op *op,
				 const struct rdgram_data *data, struct rdgram_chunk *chunk)
{
	bool part = data->flags & RDGRAM_DATA_PART || rdgram_seq_is_reply(data->seq);
	struct rdgram_record *record = train->last;

	if (part || !record || record->kind != RDGRAM_REC_MESSAGES ||
	    record->seq + record->count != data->seq)
		record = rdgram_train_record(train, part ? RDGRAM_REC_PART : RDGRAM_REC_MESSAGES,
					     data->seq);
	if (!record)
		return false;
	record->count++;
	record->len += data->len;
	if (part) {
		record->offset = data->offset;
		record->payload = data->len;
		record->chunk = chunk;
		op->tx.records++;
		if (chunk)
			chunk->refs++;
	}
	return true;
}

/*
 * Whether the train so far is one packet that ends with whole messages of @len
 * bytes, and one more, in a frame of @size, would fit in a packet as long. So must
 * any message that may not be cut, as it does at the least MTU.
 */
static bool rdgram_frames_alike(const struct rdgram_train *train, u32 len, u32 size)
{
	const struct rdgram_record *last = train->last;

	return !train->packets && last && last->kind == RDGRAM_REC_MESSAGES &&
	       last->len == last->count * len &&
	       train->pos >= max_t(u32, RDGRAM_HEADER_SIZE + size, RDGRAM_MTU_MIN);
}

/* Write one frame with as many of these bytes as fit. Returns how many, or -ENOSPC. */
static int rdgram_frames_data(struct rdgram_train *train, struct rdgram_op *op,
			      struct rdgram_chunk *chunk, u64 offset, u32 len)
{
	struct rdgram_data data = {
		.seq = op->tx.seq.key,
		.offset = offset,
		.total = op->tx.len,
		.tag = op->tag,
		.imm = op->data,
		.address = op->tx.address,
		.len = len,
		.flags = rdgram_send_frame_flags(op, offset, !chunk && len == op->tx.len),
	};
	u32 size = rdgram_wire_data_size(data.flags) + len;
	u8 *to;

	/* A stream of one length fills shorter packets exactly, and whole messages cost less. */
	if (size > rdgram_train_room(train) && rdgram_frames_alike(train, len, size))
		rdgram_train_shorten(train);
	/* Room for that much takes any inline message whole, and a fair cut of any other. */
	if (!rdgram_train_reserve(train, min_t(u32, size,
					       RDGRAM_DATA_HEADER_MAX + RDGRAM_INLINE_MAX)))
		return -ENOSPC;
	if (size > rdgram_train_room(train)) {
		data.flags |= RDGRAM_DATA_PART;
		data.len = rdgram_train_room(train) - rdgram_wire_data_size(data.flags);
		size = rdgram_train_room(train);
	}
	if (!rdgram_frames_record(train, op, &data, chunk))
		return -ENOSPC;

	to = rdgram_train_put(train, size);
	to += rdgram_wire_put_data(to, &data);
	if (chunk)
		rdgram_chunk_read(chunk, to, offset, data.len);
	else if (data.len)
		memcpy(to, op->tx.data + offset, data.len);
	train->has_data = true;
	rdgram_spend(op->ep->core, 1);
	return data.len;
}

/* Returns 0 or -ENOSPC. */
static int rdgram_frames_abort(struct rdgram_train *train, const struct rdgram_op *op)
{
	u8 flags = rdgram_send_asking(&op->tx) ? RDGRAM_ABORT_ASK : 0;

	if (!rdgram_frames_seq(train, RDGRAM_REC_ABORT, RDGRAM_FRAME_ABORT, flags, op->tx.seq.key))
		return -ENOSPC;
	rdgram_spend(op->ep->core, 1);
	return 0;
}

static int rdgram_frames_chunk(struct rdgram_train *train, struct rdgram_op *op)
{
	struct rdgram_chunk *chunk = list_first_entry(&op->tx.chunks, struct rdgram_chunk, node);

	return rdgram_frames_data(train, op, chunk, chunk->offset + chunk->sent,
				  chunk->len - chunk->sent);
}

/* Write the next frame of @op, which has output. */
bool rdgram_frames_send(struct rdgram_train *train, struct rdgram_op *op)
{
	int n;

	if (unlikely(rdgram_send_aborted(&op->tx)))
		n = rdgram_frames_abort(train, op);
	else if (rdgram_send_held(op))
		n = rdgram_frames_data(train, op, NULL, 0, 0);
	else if (op->tx.data)
		n = rdgram_frames_data(train, op, NULL, op->tx.sent, op->tx.len - op->tx.sent);
	else
		n = rdgram_frames_chunk(train, op);
	if (n < 0)
		return false;
	rdgram_send_sent(op, n);
	return true;
}

/* Send @len bytes from @offset again, going on from record->resent. */
static bool rdgram_frames_repeat(struct rdgram_train *train, struct rdgram_record *record,
				 struct rdgram_op *op, u64 offset, u32 len)
{
	do {
		int n = rdgram_frames_data(train, op, record->chunk, offset + record->resent,
					   len - record->resent);

		if (n < 0)
			return false;
		train->repeats = true;
		record->resent += n;
	} while (record->resent < len);
	record->resent = 0;
	return true;
}

static bool rdgram_frames_resend_messages(struct rdgram_train *train, struct rdgram_record *record)
{
	struct rdgram_op *op = rdgram_send_from(train->path->peer, record->seq);
	u64 end = record->seq + record->count;

	for (; op && op->tx.seq.key < end; op = rdgram_send_next(op)) {
		if (op->tx.seq.key != record->seq)
			record->resent = 0;
		record->seq = op->tx.seq.key;
		record->count = end - record->seq;
		if (!rdgram_send_aborted(&op->tx) &&
		    !rdgram_frames_repeat(train, record, op, 0, op->tx.len))
			return false;
	}
	return true;
}

static bool rdgram_frames_resend_part(struct rdgram_train *train, struct rdgram_record *record)
{
	struct rdgram_op *op = rdgram_send_find(train->path->peer, record->seq);

	while (op && !rdgram_send_aborted(&op->tx) && record->missing) {
		u32 at = __ffs64(record->missing) * record->payload;

		if (!rdgram_frames_repeat(train, record, op, record->offset + at,
					  min_t(u32, record->payload, record->len - at)))
			return false;
		record->missing &= record->missing - 1;
	}
	return true;
}

/* Send what @record lost, unless its sends are over. */
bool rdgram_frames_resend(struct rdgram_train *train, struct rdgram_record *record)
{
	if (!(record->kind == RDGRAM_REC_MESSAGES ? rdgram_frames_resend_messages(train, record) :
						    rdgram_frames_resend_part(train, record)))
		return false;
	record->missing = 0;
	rdgram_record_put(train->path->peer, record);
	rdgram_spend(rdgram_core_of(train->path->peer), 1);
	return true;
}
