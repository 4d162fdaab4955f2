// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * What a peer sends next. ACK, SKIP, DRAIN and STATUS frames come first and
 * need no window, then lost data, then messages as line.h orders them.
 */
#include "output.h"
#include "train.h"

/* A close notice is not repeated later, so one that may settle sends goes out this often. */
#define RDGRAM_CLOSE_COPIES	3
#define RDGRAM_CLOSE_RECENT_NS	NSEC_PER_SEC
/* Unless the copies would hold up the notices to more peers than this. */
#define RDGRAM_CLOSE_CROWD	128

/* The next message to announce, if its data and its credit are there and no fence holds it. */
static struct rdgram_op *rdgram_output_new(const struct rdgram_peer *peer)
{
	struct rdgram_op *op = peer->tx.unannounced;

	if (!op || op->tx.seq.key >= peer->tx.credit ||
	    (unlikely(op->tx.gated) && !rdgram_send_pass_gate(op)))
		return NULL;
	return rdgram_send_has_output(op) ? op : NULL;
}

/* The send whose turn it is. */
static struct rdgram_op *rdgram_output_next(const struct rdgram_peer *peer)
{
	struct rdgram_op *op = rdgram_output_new(peer);
	struct rdgram_ticket *ticket;

	if (likely(rdgram_line_empty(&peer->tx.ready)))
		return op;
	ticket = rdgram_send_turn(&peer->tx.ready, op);
	return ticket ? container_of(ticket, struct rdgram_op, tx.ready) : op;
}

/* Whether @op is there, and its next output has to be copied into a train. */
static bool rdgram_output_copies(const struct rdgram_path *path, const struct rdgram_op *op)
{
	return op && (op->tx.data || !rdgram_bulk_eligible(path, op));
}

static u32 rdgram_output_op_bytes(const struct rdgram_op *op)
{
	if (unlikely(rdgram_send_aborted(&op->tx)))
		return sizeof(struct rdgram_wire_seq);
	if (rdgram_send_held(op))
		return RDGRAM_DATA_HEADER_MAX;
	if (!op->tx.data)
		return RDGRAM_TRAIN_BYTES;
	return rdgram_wire_data_size(rdgram_send_frame_flags(op, 0, !op->tx.sent)) +
	       op->tx.len - op->tx.sent;
}

static u32 rdgram_output_lost_bytes(const struct rdgram_record *record)
{
	if (record->kind == RDGRAM_REC_MESSAGES)
		return record->len + record->count * RDGRAM_DATA_HEADER_MAX;
	return hweight64(record->missing) * (record->payload + RDGRAM_DATA_HEADER_MAX);
}

/* Enough bytes for the data that a train could take now. Only the buffer's size depends on it. */
static u32 rdgram_output_data_bytes(struct rdgram_path *path, u32 room)
{
	u32 bytes = 0, most = min_t(u32, max_t(u32, room, path->pmtu.mtu), RDGRAM_TRAIN_BYTES);
	struct rdgram_peer *peer = path->peer;
	struct rdgram_record *record;
	struct rdgram_op *op;

	list_for_each_entry(record, &peer->tx.lost, lost_node) {
		bytes += rdgram_output_lost_bytes(record);
		if (bytes >= most)
			return most;
	}
	if (unlikely(!rdgram_line_empty(&peer->tx.ready))) {
		struct rdgram_op *next = rdgram_output_next(peer);

		if (!rdgram_output_copies(path, next))
			return bytes;
		if (rdgram_send_announced(next))
			bytes += rdgram_output_op_bytes(next);
		list_for_each_entry(op, &peer->tx.ready.waiting, tx.ready.node) {
			if (bytes >= most || !rdgram_output_copies(path, op))
				break;
			bytes += op == next ? 0 : rdgram_output_op_bytes(op);
		}
	}
	op = rdgram_output_new(peer);
	while (bytes < most && rdgram_output_copies(path, op)) {
		bytes += rdgram_output_op_bytes(op);
		op = rdgram_send_next(op);
		if (op && (op->tx.seq.key >= peer->tx.credit ||
			   !(op->tx.data || rdgram_send_held(op))))
			break;
	}
	return min(bytes, most);
}

static u32 rdgram_output_control_bytes(const struct rdgram_path *path)
{
	const struct rdgram_peer *peer = path->peer;
	u32 bytes = (peer->tx.skip_due + (peer->drain_word == RDGRAM_WORD_DUE)) *
		    sizeof(struct rdgram_wire_seq);
	const struct list_head *pos;

	list_for_each(pos, &peer->rx.status_due) {
		bytes += sizeof(struct rdgram_wire_status);
		if (bytes >= path->pmtu.mtu)
			break;
	}
	return bytes;
}

static void rdgram_output_fill(struct rdgram_train *train, bool data)
{
	struct rdgram_record *record, *next_record;
	struct rdgram_path *path = train->path;
	struct rdgram_peer *peer = path->peer;
	struct rdgram_msg *msg, *next_msg;
	struct rdgram_op *op;

	if (unlikely(peer->tx.skip_due) && !rdgram_frames_skip(train))
		return;
	if (unlikely(peer->drain_word == RDGRAM_WORD_DUE) && !rdgram_frames_drain(train))
		return;
	list_for_each_entry_safe(msg, next_msg, &peer->rx.status_due, status_node)
		if (!rdgram_frames_status(train, msg, 0))
			return;
	if (!data)
		return;
	list_for_each_entry_safe(record, next_record, &peer->tx.lost, lost_node)
		if (!rdgram_frames_resend(train, record))
			return;
	do {
		op = rdgram_output_next(peer);
	} while (rdgram_output_copies(path, op) && rdgram_frames_send(train, op));
}

/* Send one train, if there is anything for it. Returns whether that got us further. */
static bool rdgram_output_train(struct rdgram_path *path)
{
	const struct list_head *lost = path->peer->tx.lost.next;
	struct rdgram_recovery *rec = &path->recovery;
	u32 room = rdgram_path_room(path);
	u32 data = room ? rdgram_output_data_bytes(path, room) : 0;
	u32 bytes = data + rdgram_output_control_bytes(path);
	u32 ack = path->acks.due == RDGRAM_NEVER ? 0 : rdgram_ack_size(path);
	struct rdgram_train train;
	u64 pn = rec->next_pn;

	if (!bytes || !rdgram_train_begin(&train, path, path->pmtu.mtu, ack + bytes))
		return false;
	if (ack)
		rdgram_frames_ack(path, rdgram_train_put(&train, ack));
	rdgram_output_fill(&train, data);
	rdgram_train_send(&train);
	return ack || rec->next_pn != pn || path->peer->tx.lost.next != lost;
}

static bool rdgram_output_bulk(struct rdgram_path *path)
{
	struct rdgram_op *op = rdgram_output_next(path->peer);

	return op && rdgram_bulk_eligible(path, op) && list_empty(&path->peer->tx.lost) &&
	       rdgram_bulk_output(path, op);
}

static void rdgram_output_mtu_probe(struct rdgram_path *path)
{
	u32 size = rdgram_pmtu_probe_size(path);
	struct rdgram_train train;

	if (!size ||
	    !rdgram_train_begin(&train, path, size, size - RDGRAM_HEADER_SIZE))
		return;
	if (rdgram_train_record(&train, RDGRAM_REC_MTU_PROBE, 0))
		rdgram_train_pad(&train);
	rdgram_train_send(&train);
}

static void rdgram_output_ecn_probe(struct rdgram_path *path)
{
	struct rdgram_train train;

	if (!rdgram_ecn_probe_due(path) || !rdgram_train_begin(&train, path, path->pmtu.mtu, 1))
		return;
	if (rdgram_train_record(&train, RDGRAM_REC_ECN_PROBE, 0)) {
		train.ecn = true;
		rdgram_train_pad(&train);
	}
	rdgram_train_send(&train);
}

static void rdgram_output_witness(struct rdgram_path *path)
{
	struct rdgram_train train;

	if (path->recovery.probe || !rdgram_recovery_has_room(path) ||
	    !rdgram_train_begin(&train, path, path->pmtu.mtu, 1))
		return;
	if (rdgram_train_record(&train, RDGRAM_REC_PING, 0))
		rdgram_train_pad(&train);
	rdgram_train_send(&train);
}

static void rdgram_output_ack(struct rdgram_path *path)
{
	u32 size = rdgram_ack_size(path);
	struct rdgram_train train;

	if (!rdgram_train_begin(&train, path, path->pmtu.mtu, size)) {
		rdgram_ack_skip(path);
		return;
	}
	rdgram_frames_ack(path, rdgram_train_put(&train, size));
	rdgram_train_send(&train);
}

static bool rdgram_output_pending(const struct rdgram_peer *peer)
{
	return peer->tx.unannounced || !rdgram_line_empty(&peer->tx.ready) ||
	       !list_empty(&peer->rx.status_due) || !list_empty(&peer->tx.lost) ||
	       peer->tx.skip_due || peer->drain_word == RDGRAM_WORD_DUE;
}

/* Returns whether it stopped only because the steps ran out, or the endpoint was paused. */
static bool rdgram_output_frames(struct rdgram_path *path)
{
	struct rdgram_peer *peer = path->peer;
	bool more = rdgram_output_pending(peer);

	path->pacer.due = RDGRAM_NEVER;
	if (more)
		rdgram_pacer_refill(path);
	while (more && rdgram_recovery_has_room(path)) {
		bool sent = rdgram_output_train(path);

		if (!(rdgram_output_pending(peer) && rdgram_output_bulk(path)) && !sent) {
			if (unlikely(path->pacer.allowance < (s32)path->pacer.quantum))
				rdgram_pacer_wait(path);
			break;
		}
		more = rdgram_output_pending(peer);
		if (rdgram_spent(rdgram_core_of(peer)) || peer->ep->pause)
			return more;
	}
	return false;
}

/* Returns whether there is more to send at once. */
static bool rdgram_output_path(struct rdgram_path *path)
{
	struct rdgram_peer *peer = path->peer;
	bool more;

	rdgram_pmtu_refresh(path);
	more = rdgram_output_frames(path);
	if (unlikely(path->recovery.witness))
		rdgram_output_witness(path);
	if (unlikely(path->pmtu.mtu < path->pmtu.limit))
		rdgram_output_mtu_probe(path);
	if (peer->liveness.ping_due || path->acks.due <= rdgram_now(peer))
		rdgram_output_ack(path);
	if (unlikely(path->ecn.off))
		rdgram_output_ecn_probe(path);
	rdgram_recovery_end_probe(path);
	return more;
}

static void rdgram_output_addresses(struct rdgram_path *path)
{
	u32 size = rdgram_addresses_size(path->peer);
	struct rdgram_train train;

	if (!rdgram_recovery_has_room(path) ||
	    !rdgram_train_begin(&train, path, path->pmtu.mtu, size))
		return;
	if (rdgram_train_record(&train, RDGRAM_REC_ADDRESSES, 0))
		rdgram_addresses_write(path->peer, rdgram_train_put(&train, size));
	rdgram_train_send(&train);
}

/* The next path that @peer, which has several, may send on. It is the first without @after. */
static noinline struct rdgram_path *rdgram_output_next_path(struct rdgram_peer *peer,
							    struct rdgram_path *after)
{
	struct rdgram_path *path;

	if (!after && !rdgram_paths_review(peer))
		return &peer->path;
	path = rdgram_paths_next(peer, after);
	if (path && rdgram_addresses_due(peer))
		rdgram_output_addresses(path);
	if (!path)
		while ((after = rdgram_paths_ack_due(peer)))
			rdgram_output_ack(after);
	return path;
}

/* Each path takes what its window allows, so their shares follow their rates. */
static bool rdgram_output(struct rdgram_peer *peer)
{
	struct rdgram_path *path = &peer->path;

	if (unlikely(peer->conv.handshake_due))
		rdgram_handshake_output(peer);
	if (unlikely(!rdgram_peer_live(peer)))
		return false;
	if (unlikely(peer->paths))
		path = rdgram_output_next_path(peer, NULL);
	while (path) {
		if (rdgram_output_path(path))
			return true;
		path = unlikely(peer->paths) ? rdgram_output_next_path(peer, path) : NULL;
	}
	return false;
}

/* Peers take turns. */
void rdgram_stage_build(struct rdgram_core *core)
{
	do {
		struct rdgram_peer *peer = list_first_entry(&core->building, struct rdgram_peer,
							    build_node);
		/* It stays on a list meanwhile, so that its own output cannot schedule it. */
		bool more = !peer->ep->pause && rdgram_output(peer);

		if (unlikely(peer->ep->pause))
			list_move_tail(&peer->build_node, &peer->ep->paused);
		else if (unlikely(more))
			list_move_tail(&peer->build_node, &core->building);
		else
			list_del_init(&peer->build_node);
		rdgram_liveness_update(peer);
	} while (rdgram_spend(core, 1) && !list_empty(&core->building));
}

/* What is accepted, what is open and so never will be, and that nothing follows. */
static void rdgram_output_notice(struct rdgram_path *path, bool died)
{
	const u32 size = sizeof(struct rdgram_wire_seq);
	struct rdgram_peer *peer = path->peer;
	u32 ack = rdgram_ack_size(path), mtu = min_t(u32, path->pmtu.mtu, 1200);
	struct rdgram_train train;
	struct rb_node *rb;

	if (!rdgram_train_begin(&train, path, mtu, RB_EMPTY_ROOT(&peer->rx.open) ? ack + size :
				mtu - RDGRAM_HEADER_SIZE))
		return;
	rdgram_frames_ack(path, rdgram_train_put(&train, ack));
	for (rb = rb_first(&peer->rx.open); rb; rb = rb_next(rb)) {
		if (rdgram_train_room(&train) < sizeof(struct rdgram_wire_status) + size)
			break;
		rdgram_frames_status(&train, rdgram_msg_of(rb), RDGRAM_STATUS_FINAL);
	}
	rdgram_wire_put_seq(rdgram_train_put(&train, size), RDGRAM_FRAME_CLOSE,
			    died ? RDGRAM_CLOSE_DIED : 0, peer->rx.seq);
	rdgram_train_send(&train);
}

void rdgram_output_close(struct rdgram_peer *peer, bool died)
{
	const struct rdgram_acks *acks = &rdgram_peer_path(peer)->acks;
	bool recent = acks->nr && rdgram_now(peer) - acks->largest_time < RDGRAM_CLOSE_RECENT_NS;
	bool crowd = rdgram_endpoint_tearing_down(peer->ep) &&
		     peer->ep->directory.nr_peers > RDGRAM_CLOSE_CROWD;
	int copies = recent && !crowd ? RDGRAM_CLOSE_COPIES : 1;
	struct rdgram_path *path = NULL;

	/* Any of several paths may have failed just now. */
	if (peer->paths) {
		while ((path = rdgram_paths_next_pair(peer, path))) {
			rdgram_output_notice(path, died);
			copies--;
		}
	}
	for (path = rdgram_peer_path(peer); path->dest && copies > 0; copies--)
		rdgram_output_notice(path, died);
}
