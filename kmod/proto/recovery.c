// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Records of packets sent, and finding out which of them were lost (RFC 9002, 6). */
#include "internal.h"

#define RDGRAM_PACKET_THRESHOLD	3
#define RDGRAM_REORDER_MAX	4096
#define RDGRAM_COLLAPSE_PTOS	3

/* The ranges of an ACK frame, checked and in host form. */
struct rdgram_acked {
	u64 first[RDGRAM_ACK_RANGES], last[RDGRAM_ACK_RANGES];
	u64 largest;
	u32 nr;
};

void rdgram_recovery_init(struct rdgram_peer *peer)
{
	struct rdgram_recovery *rec = &peer->recovery;

	INIT_LIST_HEAD(&rec->sent);
	INIT_LIST_HEAD(&rec->lost);
	rec->next_pn = RDGRAM_FIRST_NUMBER;
	rec->loss_time = RDGRAM_NEVER;
	rec->reorder_packets = RDGRAM_PACKET_THRESHOLD;
	rec->ce_count = (u32)RDGRAM_FIRST_NUMBER;
	rdgram_rtt_init(rec);
}

/* A record of one packet in flight, of no weight as yet. */
struct rdgram_record *rdgram_record_add(struct rdgram_peer *peer, u8 kind, u64 pn, u64 seq)
{
	struct rdgram_record *record;

	record = rdgram_host_alloc(rdgram_core_of(peer), RDGRAM_OBJ_RECORD, true);
	if (!record)
		return NULL;
	INIT_LIST_HEAD(&record->lost_node);
	record->chunk = NULL;
	record->pn = pn;
	record->time = rdgram_now(peer);
	record->flying = 1;
	record->missing = 0;
	record->seq = seq;
	record->offset = 0;
	record->len = 0;
	record->resent = 0;
	record->count = 0;
	record->payload = 0;
	record->weight = 0;
	record->packet_size = 0;
	record->kind = kind;
	list_add_tail(&record->sent_node, &peer->recovery.sent);
	peer->recovery.nr_records++;
	peer->recovery.last_sent = record->time;
	return record;
}

/* Take @record off the lists that it has no business on, and free it if that is both. */
void rdgram_record_put(struct rdgram_peer *peer, struct rdgram_record *record)
{
	if (!record->flying)
		rdgram_unlink(&record->sent_node);
	if (!record->missing)
		rdgram_unlink(&record->lost_node);
	if (record->flying || record->missing)
		return;
	if (record->chunk)
		rdgram_chunk_put(peer, record->chunk);
	peer->recovery.nr_records--;
	rdgram_host_free(rdgram_core_of(peer), RDGRAM_OBJ_RECORD, record);
}

void rdgram_recovery_purge(struct rdgram_peer *peer)
{
	struct rdgram_record *record, *next;

	list_for_each_entry_safe(record, next, &peer->recovery.sent, sent_node) {
		record->flying = 0;
		rdgram_record_put(peer, record);
	}
	list_for_each_entry_safe(record, next, &peer->recovery.lost, lost_node) {
		record->missing = 0;
		rdgram_record_put(peer, record);
	}
	peer->recovery.in_flight = 0;
}

/* The bits of @record's packets that are numbered below @pn. */
static u64 rdgram_record_below(const struct rdgram_record *record, u64 pn)
{
	if (pn <= record->pn)
		return 0;
	return pn - record->pn >= 64 ? U64_MAX : (1ULL << (pn - record->pn)) - 1;
}

/* Its loss says something of the path's limits, and nothing of congestion. */
static bool rdgram_record_tests_path(const struct rdgram_record *record)
{
	return record->kind == RDGRAM_REC_PROBE || record->kind == RDGRAM_REC_ECN_PROBE;
}

/* These packets are no longer in flight. Returns their weight. */
static u32 rdgram_record_land(struct rdgram_peer *peer, struct rdgram_record *record, u64 bits)
{
	u32 weight = (bits == 1 ? 1 : hweight64(bits)) * record->weight;

	record->flying &= ~bits;
	peer->recovery.in_flight -= weight;
	return weight;
}

/* Data is sent again from its record; other frames are made anew from present state. */
static void rdgram_record_lose(struct rdgram_peer *peer, struct rdgram_record *record, u64 bits)
{
	struct rdgram_op *op;

	rdgram_record_land(peer, record, bits);
	switch (record->kind) {
	case RDGRAM_REC_STATUS:
		rdgram_msg_notify(peer, record->seq);
		break;
	case RDGRAM_REC_ABORT:
		op = rdgram_send_find(peer, record->seq);
		if (op) {
			op->tx.abort_due = true;
			rdgram_send_requeue(op);
		}
		break;
	case RDGRAM_REC_SKIP:
		peer->skip_due = true;
		break;
	case RDGRAM_REC_PROBE:
		rdgram_pmtu_probe_lost(peer, record->packet_size);
		break;
	case RDGRAM_REC_ECN_PROBE:
		rdgram_ecn_probe_lost(peer);
		break;
	case RDGRAM_REC_PING:
		break;
	default:
		/* @resent is counted from the first missing packet. */
		if (record->missing && __ffs64(bits) < __ffs64(record->missing))
			record->resent = 0;
		record->missing |= bits;
		if (list_empty(&record->lost_node))
			list_add_tail(&record->lost_node, &peer->recovery.lost);
	}
	rdgram_record_put(peer, record);
}

/* Cut the window for packet @pn, and watch whether it turns up after all. */
static void rdgram_recovery_blame(struct rdgram_peer *peer, u64 pn, u64 time)
{
	struct rdgram_recovery *rec = &peer->recovery;

	if (!rdgram_congestion_event(peer, pn))
		return;
	rec->suspect_pn = pn;
	rec->suspect_time = time;
	rec->reorder_time -= rec->reorder_time / 16;
	rec->reorder_packets -= (rec->reorder_packets - RDGRAM_PACKET_THRESHOLD + 15) / 16;
}

/* RFC 9002, 6.1 */
void rdgram_recovery_detect_loss(struct rdgram_peer *peer)
{
	struct rdgram_recovery *rec = &peer->recovery;
	struct rdgram_record *record, *next;
	u32 largest_size = 0;
	bool data = false;

	rec->loss_time = RDGRAM_NEVER;
	list_for_each_entry_safe(record, next, &rec->sent, sent_node) {
		u64 passed = record->flying & rdgram_record_below(record, rec->largest_acked);
		u64 time, lost = passed;

		if (!passed)
			break;
		time = record->time + rdgram_rtt_loss_delay(rec);
		if (time > rdgram_now(peer))
			lost &= rdgram_record_below(record,
						    rec->largest_acked + 1 - rec->reorder_packets);
		if (lost != passed)
			rec->loss_time = min(rec->loss_time, time);
		if (!lost)
			break;
		if (record->packet_size && !rdgram_record_tests_path(record)) {
			rdgram_count(peer, RDGRAM_C_LOST_PACKETS, hweight64(lost));
			largest_size = max_t(u32, largest_size, record->packet_size);
		}
		if (record->weight)
			rdgram_recovery_blame(peer, record->pn + __ffs64(lost), record->time);
		data |= record->weight;
		rdgram_record_lose(peer, record, lost);
	}
	if (data)
		rdgram_ecn_lost(peer);
	if (largest_size)
		rdgram_pmtu_lost(peer, largest_size);
}

static bool rdgram_acked_has(const struct rdgram_acked *acked, u64 pn)
{
	u32 i;

	for (i = 0; i < acked->nr; i++)
		if (pn >= acked->first[i] && pn <= acked->last[i])
			return true;
	return false;
}

/* Learn from packets that were given up on, now that more is known of them. */
static void rdgram_recovery_hindsight(struct rdgram_peer *peer, const struct rdgram_acked *acked,
				      u64 ack_delay)
{
	struct rdgram_recovery *rec = &peer->recovery;

	if (rec->suspect_pn && rdgram_acked_has(acked, rec->suspect_pn)) {
		u64 late = rdgram_now(peer) - rec->suspect_time;

		/* Unless it was merely slow, later packets overtook it: tolerate that much. */
		if (rec->largest_acked > rec->suspect_pn) {
			rec->reorder_packets = min_t(u64, RDGRAM_REORDER_MAX, rec->reorder_packets +
						     rec->largest_acked - rec->suspect_pn);
			if (late > rec->srtt)
				rec->reorder_time = max(rec->reorder_time,
							min(late - rec->srtt, 2 * rec->srtt));
		}
		rec->suspect_pn = 0;
		rdgram_congestion_undo(peer);
		rdgram_count(peer, RDGRAM_C_SPURIOUS_LOSSES, 1);
	}
	if (rec->probed_pn && acked->largest >= rec->probed_pn) {
		if (!rdgram_acked_has(acked, rec->probed_pn)) {
			rdgram_count(peer, RDGRAM_C_LOST_PACKETS, 1);
			rdgram_recovery_blame(peer, rec->probed_pn, rec->last_sent);
		} else if (rec->pto_count) {
			/* Packets time out before their ACKs, so there is no other sample. */
			rdgram_rtt_sample(rec, rdgram_now(peer) - rec->probed_time, ack_delay);
		}
		rec->probed_pn = 0;
	}
}

static int rdgram_acked_parse(const struct rdgram_recovery *rec, struct rdgram_acked *acked,
			      const struct rdgram_wire_range *wire, u32 ranges)
{
	u32 i;

	acked->nr = ranges;
	acked->largest = 0;
	for (i = 0; i < ranges; i++) {
		u64 last = rdgram_wire_expand(wire[i].last, rec->next_pn);
		u32 count = be32_to_cpu(wire[i].count);

		if (last >= rec->next_pn || !count || count > last)
			return -EPROTO;
		acked->first[i] = last - count + 1;
		acked->last[i] = last;
		acked->largest = max(acked->largest, last);
	}
	return 0;
}

static u64 rdgram_record_acked(const struct rdgram_record *record, const struct rdgram_acked *acked)
{
	u64 bits = 0;
	u32 i;

	for (i = 0; i < acked->nr; i++)
		bits |= rdgram_record_below(record, acked->last[i] + 1) &
			~rdgram_record_below(record, acked->first[i]);
	return bits & record->flying;
}

/* Returns the weight of what was acknowledged and may open the window. */
static u32 rdgram_recovery_land(struct rdgram_peer *peer, const struct rdgram_acked *acked,
				u64 ack_delay)
{
	struct rdgram_recovery *rec = &peer->recovery;
	struct rdgram_record *record, *next;
	u32 weight, growth = 0;

	list_for_each_entry_safe(record, next, &rec->sent, sent_node) {
		u64 bits;

		if (record->pn > acked->largest)
			break;
		bits = rdgram_record_acked(record, acked);
		if (!bits)
			continue;
		rec->pto_count = 0;
		if (record->packet_size && bits & ~rdgram_record_below(record, acked->largest))
			rdgram_rtt_sample(rec, rdgram_now(peer) - record->time, ack_delay);
		if (unlikely(peer->pmtu.strikes || record->kind == RDGRAM_REC_PROBE))
			rdgram_pmtu_acked(peer, record);
		if (unlikely(peer->ecn.strikes || peer->ecn.probing))
			rdgram_ecn_acked(peer, record);
		if (record->kind == RDGRAM_REC_PART && record->offset >= RDGRAM_EAGER_MAX)
			rdgram_send_acked(peer, record->seq,
					  min_t(u32, record->len,
						hweight64(bits) * record->payload));
		weight = rdgram_record_land(peer, record, bits);
		if (weight)
			rdgram_peer_progress(peer);
		if (record->pn >= peer->congestion.recovery_pn)
			growth += weight;
		rdgram_record_put(peer, record);
	}
	return growth;
}

/* RFC 9002, A.7 */
int rdgram_recovery_ack(struct rdgram_peer *peer, const struct rdgram_wire_ack *ack, u32 ranges)
{
	struct rdgram_recovery *rec = &peer->recovery;
	u32 ce_count = be32_to_cpu(ack->ce_count), was_in_flight = rec->in_flight, growth;
	u64 ack_delay = (u64)be32_to_cpu(ack->delay_us) * NSEC_PER_USEC;
	u64 recovery_pn = peer->congestion.recovery_pn;
	struct rdgram_acked acked;

	if (rdgram_acked_parse(rec, &acked, (const void *)(ack + 1), ranges))
		return -EPROTO;
	rec->unanswered = 0;
	growth = rdgram_recovery_land(peer, &acked, ack_delay);
	if (unlikely(rec->suspect_pn || rec->probed_pn))
		rdgram_recovery_hindsight(peer, &acked, ack_delay);
	rec->largest_acked = max(rec->largest_acked, acked.largest);

	/* RFC 9002, 7.1. A mark is no mistake, so this cut is never undone. */
	if ((s32)(ce_count - rec->ce_count) > 0) {
		rec->ce_count = ce_count;
		rec->suspect_pn = 0;
		rdgram_congestion_event(peer, acked.largest);
	}
	if (list_empty(&rec->sent)) {
		rec->loss_time = RDGRAM_NEVER;
		if (list_empty(&rec->lost))
			rec->pto_count = 0;
	} else {
		rdgram_recovery_detect_loss(peer);
	}
	if (growth && recovery_pn == peer->congestion.recovery_pn)
		rdgram_congestion_acked(peer, growth, was_in_flight);
	return 0;
}

/* RFC 9002, 6.2.4: the probe carries the oldest packet's contents, which are likeliest lost. */
static void rdgram_recovery_probe(struct rdgram_peer *peer)
{
	struct rdgram_recovery *rec = &peer->recovery;
	struct rdgram_record *record, *next;
	u64 pn;

	record = list_first_entry(&rec->sent, struct rdgram_record, sent_node);
	pn = record->pn + __ffs64(record->flying);
	if (!rdgram_record_tests_path(record)) {
		rec->pto_count += rec->pto_count < U8_MAX;
		rec->probe = true;
		rdgram_count(peer, RDGRAM_C_PROBE_TIMEOUTS, 1);
		/* If the MTU has fallen since, the probes that went unanswered had its size. */
		rdgram_pmtu_lost(peer, min(record->packet_size, peer->pmtu.mtu));
	}
	if (record->weight)
		rdgram_ecn_lost(peer);
	if (record->weight && !rec->probed_pn) {
		rec->probed_pn = pn;
		rec->probed_time = record->time;
	}
	if (record->weight && rec->pto_count >= RDGRAM_COLLAPSE_PTOS) {
		rdgram_recovery_blame(peer, rec->probed_pn, record->time);
		rdgram_congestion_collapse(peer);
	}
	list_for_each_entry_safe(record, next, &rec->sent, sent_node) {
		if (record->pn > pn)
			break;
		rdgram_record_lose(peer, record, 1ULL << (pn - record->pn));
	}
}

/* An answer is overdue: to a handshake, to packets, or to sends that wait for credit. */
void rdgram_recovery_timeout(struct rdgram_peer *peer)
{
	struct rdgram_recovery *rec = &peer->recovery;

	rec->last_sent = rdgram_now(peer);
	rec->unanswered += rec->unanswered < U8_MAX;
	peer->greet = !peer->confirmed;
	peer->ping = rdgram_peer_live(peer);
	if (!list_empty(&rec->sent))
		rdgram_recovery_probe(peer);
	else if (!peer->confirmed)
		rec->pto_count += rec->pto_count < U8_MAX;
	else
		rec->persist_count += rec->persist_count < U8_MAX;
}
