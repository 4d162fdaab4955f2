// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * What a peer sends next. ACK, SKIP and STATUS frames come first and
 * need no window, then lost data, then new messages and granted data in turns.
 */
#include "train.h"

/* Bounds what a peer that never acknowledges can make us remember. */
#define RDGRAM_MAX_RECORDS	16384
/* A close notice is not repeated later, so one that may settle sends goes out this often. */
#define RDGRAM_CLOSE_COPIES	3
#define RDGRAM_CLOSE_RECENT_NS	NSEC_PER_SEC

/* The next message to announce, if its data and its credit are there. */
static struct rdgram_op *rdgram_output_new(const struct rdgram_peer *peer)
{
	struct rdgram_op *op = peer->unannounced;

	return op && op->tx.seq.key < peer->tx_credit && rdgram_send_has_output(op) ? op : NULL;
}

static struct rdgram_op *rdgram_output_ready(struct rdgram_peer *peer)
{
	return list_first_entry_or_null(&peer->ready, struct rdgram_op, tx.ready);
}

static bool rdgram_output_copies(const struct rdgram_op *op)
{
	return op && (op->tx.data || !rdgram_bulk_eligible(op));
}

static u32 rdgram_output_op_bytes(const struct rdgram_op *op)
{
	if (!op->tx.data)
		return op->tx.aborted ? sizeof(struct rdgram_wire_notice) : RDGRAM_TRAIN_BYTES;
	return rdgram_wire_data_size(rdgram_send_frame_flags(op, 0, !op->tx.sent)) +
	       op->len - op->tx.sent;
}

static u32 rdgram_output_lost_bytes(const struct rdgram_record *record)
{
	if (record->kind == RDGRAM_REC_MESSAGES)
		return record->len + record->count * RDGRAM_DATA_HEADER_MAX;
	return hweight64(record->missing) * (record->payload + RDGRAM_DATA_HEADER_MAX);
}

/* Enough bytes for the data that a train could take now. Only the buffer's size depends on it. */
static u32 rdgram_output_data_bytes(struct rdgram_peer *peer, u32 room)
{
	u32 bytes = 0, most = min_t(u32, max_t(u32, room, peer->pmtu.mtu), RDGRAM_TRAIN_BYTES);
	struct rdgram_record *record;
	struct rdgram_op *op;

	list_for_each_entry(record, &peer->recovery.lost, lost_node) {
		bytes += rdgram_output_lost_bytes(record);
		if (bytes >= most)
			return most;
	}
	list_for_each_entry(op, &peer->ready, tx.ready) {
		if (bytes >= most || !rdgram_output_copies(op))
			break;
		bytes += rdgram_output_op_bytes(op);
	}
	op = rdgram_output_new(peer);
	while (bytes < most && rdgram_output_copies(op)) {
		bytes += rdgram_output_op_bytes(op);
		op = rdgram_send_next(op);
		if (op && (!op->tx.data || op->tx.seq.key >= peer->tx_credit))
			break;
	}
	return min(bytes, most);
}

static u32 rdgram_output_control_bytes(const struct rdgram_peer *peer)
{
	u32 bytes = peer->skip_due ? sizeof(struct rdgram_wire_notice) : 0;
	const struct list_head *pos;

	list_for_each(pos, &peer->notify) {
		bytes += sizeof(struct rdgram_wire_status);
		if (bytes >= peer->pmtu.mtu)
			break;
	}
	return bytes;
}

static void rdgram_output_fill(struct rdgram_train *train, bool data)
{
	struct rdgram_peer *peer = train->peer;
	struct rdgram_record *record, *next_record;
	struct rdgram_msg *msg, *next_msg;
	struct rdgram_op *op;

	if (unlikely(peer->skip_due) && !rdgram_frames_skip(train))
		return;
	list_for_each_entry_safe(msg, next_msg, &peer->notify, notify)
		if (!rdgram_frames_status(train, msg, 0))
			return;
	if (!data)
		return;
	list_for_each_entry_safe(record, next_record, &peer->recovery.lost, lost_node)
		if (!rdgram_frames_resend(train, record))
			return;
	do {
		op = rdgram_output_ready(peer);
		if (!rdgram_output_copies(op))
			op = rdgram_output_new(peer);
	} while (rdgram_output_copies(op) && rdgram_frames_send(train, op));
}

/* Send one train, if there is anything for it. Returns whether that got us further. */
static bool rdgram_output_train(struct rdgram_peer *peer)
{
	struct rdgram_recovery *rec = &peer->recovery;
	u32 room = rdgram_congestion_room(peer), records = rec->nr_records;
	u32 data = room ? rdgram_output_data_bytes(peer, room) : 0;
	u32 bytes = data + rdgram_output_control_bytes(peer);
	u32 ack = peer->acks.due == RDGRAM_NEVER ? 0 : rdgram_ack_size(peer);
	struct rdgram_train train;
	u64 pn = rec->next_pn;

	if (!bytes || !rdgram_train_begin(&train, peer, peer->pmtu.mtu, ack + bytes))
		return false;
	if (ack)
		rdgram_ack_write(peer, rdgram_train_put(&train, ack));
	rdgram_output_fill(&train, data);
	rdgram_train_send(&train);
	return ack || rec->next_pn != pn || rec->nr_records != records;
}

static bool rdgram_output_bulk(struct rdgram_peer *peer)
{
	struct rdgram_op *new = rdgram_output_new(peer), *ready = rdgram_output_ready(peer), *op;

	if (new && !rdgram_bulk_eligible(new))
		new = NULL;
	if (ready && !rdgram_bulk_eligible(ready))
		ready = NULL;
	op = ready && (!new || peer->ready_turn) ? ready : new;
	if (!op || !list_empty(&peer->recovery.lost) || !rdgram_bulk_output(op))
		return false;
	peer->ready_turn = op == new;
	return true;
}

static void rdgram_output_probe(struct rdgram_peer *peer)
{
	u32 size = rdgram_pmtu_probe_size(peer);
	struct rdgram_train train;

	if (!size ||
	    !rdgram_train_begin(&train, peer, size, size - RDGRAM_HEADER_SIZE))
		return;
	if (rdgram_train_record(&train, RDGRAM_REC_PROBE, 0)) {
		peer->pmtu.probing = true;
		rdgram_train_pad(&train);
	}
	rdgram_train_send(&train);
}

static void rdgram_output_ecn_probe(struct rdgram_peer *peer)
{
	struct rdgram_train train;

	if (!rdgram_ecn_probe_due(peer) || !rdgram_train_begin(&train, peer, peer->pmtu.mtu, 1))
		return;
	if (rdgram_train_record(&train, RDGRAM_REC_ECN_PROBE, 0)) {
		peer->ecn.probing = true;
		train.ecn = true;
		rdgram_train_pad(&train);
	}
	rdgram_train_send(&train);
}

static void rdgram_output_ack(struct rdgram_peer *peer)
{
	u32 size = rdgram_ack_size(peer);
	struct rdgram_train train;

	if (!rdgram_train_begin(&train, peer, peer->pmtu.mtu, size)) {
		/* As if it had been lost: the sender asks again. */
		peer->acks.due = RDGRAM_NEVER;
		return;
	}
	rdgram_ack_write(peer, rdgram_train_put(&train, size));
	rdgram_train_send(&train);
}

static bool rdgram_output_pending(const struct rdgram_peer *peer)
{
	return peer->unannounced || !list_empty(&peer->ready) || !list_empty(&peer->notify) ||
	       !list_empty(&peer->recovery.lost) || peer->skip_due;
}

void rdgram_output(struct rdgram_peer *peer)
{
	struct rdgram_recovery *rec = &peer->recovery;

	if (unlikely(peer->greet))
		rdgram_handshake_output(peer);
	if (unlikely(!rdgram_peer_live(peer)))
		return;

	rdgram_pmtu_refresh(peer);
	while (rdgram_output_pending(peer) &&
	       (rec->nr_records < RDGRAM_MAX_RECORDS || rec->probe)) {
		bool sent = rdgram_output_train(peer);

		if (!(rdgram_output_pending(peer) && rdgram_output_bulk(peer)) && !sent)
			break;
	}
	if (unlikely(peer->pmtu.mtu < peer->pmtu.limit))
		rdgram_output_probe(peer);
	if (peer->ping || peer->acks.due <= rdgram_now(peer))
		rdgram_output_ack(peer);
	if (unlikely(peer->ecn.off))
		rdgram_output_ecn_probe(peer);
	rec->probe = false;
}

/* What is accepted, what is open and so never will be, and that nothing follows. */
static void rdgram_output_notice(struct rdgram_peer *peer, bool died)
{
	const u32 size = sizeof(struct rdgram_wire_notice);
	u32 ack = rdgram_ack_size(peer), mtu = min_t(u32, peer->pmtu.mtu, 1200);
	struct rdgram_train train;
	struct rb_node *rb;

	if (!rdgram_train_begin(&train, peer, mtu, RB_EMPTY_ROOT(&peer->open) ? ack + size :
				mtu - RDGRAM_HEADER_SIZE))
		return;
	rdgram_ack_write(peer, rdgram_train_put(&train, ack));
	for (rb = rb_first(&peer->open); rb; rb = rb_next(rb)) {
		if (rdgram_train_room(&train) < sizeof(struct rdgram_wire_status) + size)
			break;
		rdgram_frames_status(&train, rdgram_msg_of(rb), RDGRAM_STATUS_FINAL);
	}
	rdgram_wire_put_notice(rdgram_train_put(&train, size), RDGRAM_FRAME_CLOSE,
			       died ? RDGRAM_CLOSE_DIED : 0, peer->rx_seq);
	rdgram_train_send(&train);
}

void rdgram_output_close(struct rdgram_peer *peer, bool died)
{
	bool recent = peer->acks.nr &&
		      rdgram_now(peer) - peer->acks.largest_time < RDGRAM_CLOSE_RECENT_NS;
	int copies = recent ? RDGRAM_CLOSE_COPIES : 1;

	while (copies--)
		rdgram_output_notice(peer, died);
}
