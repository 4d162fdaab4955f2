// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Records of packets sent, and finding out which of them were lost (RFC 9002, 6). */
#include "../proto.h"

#define RDGRAM_PACKET_THRESHOLD	3
#define RDGRAM_REORDER_MAX	4096
#define RDGRAM_COLLAPSE_PTOS	3
#define RDGRAM_WITNESS_PTOS	2
/* A round trip this long may be one packet's bad luck, and a second timeout would be dear. */
#define RDGRAM_WITNESS_RTT_NS	(250 * NSEC_PER_MSEC)

void rdgram_recovery_init(struct rdgram_recovery *rec)
{
	INIT_LIST_HEAD(&rec->sent);
	rec->next_pn = RDGRAM_FIRST_NUMBER;
	rec->loss_time = RDGRAM_NEVER;
	rec->reorder_packets = RDGRAM_PACKET_THRESHOLD;
	rec->ce_count = (u32)RDGRAM_FIRST_NUMBER;
}

/* A record for the packet that is being written, which rdgram_recovery_sent() must follow. */
struct rdgram_record *rdgram_record_add(struct rdgram_path *path, u8 kind, u64 seq)
{
	struct rdgram_core *core = rdgram_core_of(path->peer);
	struct rdgram_record *record = rdgram_host_alloc(core, RDGRAM_OBJ_RECORD, true);

	if (!record)
		return NULL;
	record->pn = path->recovery.next_pn;
	record->time = core->now;
	record->in_flight = 1;
	record->flight_size = 0;
	record->packet_size = 0;
	record->kind = kind;
	INIT_LIST_HEAD(&record->lost_node);
	record->chunk = NULL;
	record->missing = 0;
	record->seq = seq;
	record->offset = 0;
	record->len = 0;
	record->resent = 0;
	record->count = 0;
	record->payload = 0;
	list_add_tail(&record->sent_node, &path->recovery.sent);
	path->recovery.nr_sent++;
	return record;
}

/* @packets of @size have been written, from record @first on. Only @data takes up the window. */
void rdgram_recovery_sent(struct rdgram_path *path, struct rdgram_record *first, u32 packets,
			  u32 size, bool data)
{
	struct rdgram_recovery *rec = &path->recovery;

	first->in_flight = U64_MAX >> (64 - packets);
	first->packet_size = size;
	rec->next_pn += packets;
	rec->last_sent = first->time;
	if (data) {
		first->flight_size = size;
		rec->in_flight += packets * size;
		path->pacer.allowance -= packets * size;
		rec->probe = false;
	} else if (size > RDGRAM_PMTU_SAFE) {
		/* It may be too large for the path, so as a probe it needs a witness too. */
		rec->probe = false;
	}
	path->pmtu.probing |= first->kind == RDGRAM_REC_MTU_PROBE;
	path->ecn.probing |= first->kind == RDGRAM_REC_ECN_PROBE;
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
	return record->kind == RDGRAM_REC_MTU_PROBE || record->kind == RDGRAM_REC_ECN_PROBE;
}

/* These packets are no longer in flight. Returns how much of the window they took. */
static u32 rdgram_record_remove(struct rdgram_path *path, struct rdgram_record *record, u64 bits)
{
	u32 bytes = (bits == 1 ? 1 : hweight64(bits)) * record->flight_size;

	path->recovery.in_flight -= bytes;
	record->in_flight &= ~bits;
	if (!record->in_flight) {
		list_del(&record->sent_node);
		path->recovery.nr_sent--;
	}
	rdgram_spend(rdgram_core_of(path->peer), 1);
	return bytes;
}

static void rdgram_record_lose(struct rdgram_path *path, struct rdgram_record *record, u64 bits)
{
	rdgram_record_remove(path, record, bits);
	if (record->kind == RDGRAM_REC_MTU_PROBE)
		rdgram_pmtu_probe_lost(path, record->packet_size);
	else if (record->kind == RDGRAM_REC_ECN_PROBE)
		rdgram_ecn_probe_lost(path);
	rdgram_record_lost(path->peer, record, bits);
}

static void rdgram_recovery_count_lost(struct rdgram_path *path, u32 packets)
{
	path->recovery.lost += packets;
	rdgram_count(path->peer, RDGRAM_C_LOST_PACKETS, packets);
}

/* Give what is in flight back to the peer, for other paths. That says nothing of congestion. */
void rdgram_recovery_abandon(struct rdgram_path *path)
{
	struct rdgram_recovery *rec = &path->recovery;
	struct rdgram_record *record, *next;

	list_for_each_entry_safe(record, next, &rec->sent, sent_node) {
		if (record->packet_size && !rdgram_record_tests_path(record))
			rdgram_recovery_count_lost(path, hweight64(record->in_flight));
		rdgram_record_lose(path, record, record->in_flight);
	}
	rec->loss_time = RDGRAM_NEVER;
	rec->probed_pn = 0;
}

/* Forget what is in flight. Returns false if the steps ran out. */
bool rdgram_recovery_purge(struct rdgram_path *path)
{
	struct rdgram_record *record, *next;

	list_for_each_entry_safe(record, next, &path->recovery.sent, sent_node) {
		rdgram_record_remove(path, record, record->in_flight);
		rdgram_record_put(path->peer, record);
		if (rdgram_spent(rdgram_core_of(path->peer)))
			return false;
	}
	return true;
}

/* Cut the window for @bytes from packet @pn on, and watch whether that turns up after all. */
static void rdgram_recovery_congested(struct rdgram_path *path, u64 pn, u64 time, u32 bytes)
{
	struct rdgram_recovery *rec = &path->recovery;
	bool cut = rdgram_congestion_event(path, pn, false);

	rdgram_rtt_note_loss(&path->rtt);
	rdgram_congestion_lost(path, bytes);
	if (!cut)
		return;
	rec->suspect_pn = pn;
	rec->suspect_time = time;
	rec->reorder_time -= rec->reorder_time / 16;
	rec->reorder_packets -= (rec->reorder_packets - RDGRAM_PACKET_THRESHOLD + 15) / 16;
}

/* RFC 9002, 6.1, with thresholds widened by the reordering that this path has shown. */
void rdgram_recovery_detect_loss(struct rdgram_path *path)
{
	struct rdgram_recovery *rec = &path->recovery;
	struct rdgram_record *record, *next;
	u32 largest_size = 0;
	bool data = false;

	rec->loss_time = RDGRAM_NEVER;
	list_for_each_entry_safe(record, next, &rec->sent, sent_node) {
		u64 passed = record->in_flight & rdgram_record_below(record, rec->largest_acked);
		u64 time, lost = passed;

		if (!passed)
			break;
		time = record->time + rdgram_rtt_loss_delay(&path->rtt) + rec->reorder_time;
		if (time > rdgram_now(path->peer))
			lost &= rdgram_record_below(record,
						    rec->largest_acked + 1 - rec->reorder_packets);
		if (lost != passed)
			rec->loss_time = min(rec->loss_time, time);
		if (!lost)
			break;
		if (record->packet_size && !rdgram_record_tests_path(record)) {
			rdgram_recovery_count_lost(path, hweight64(lost));
			largest_size = max_t(u32, largest_size, record->packet_size);
		}
		if (record->flight_size)
			rdgram_recovery_congested(path, record->pn + __ffs64(lost), record->time,
						  hweight64(lost) * record->flight_size);
		data |= record->flight_size;
		rdgram_record_lose(path, record, lost);
	}
	if (data)
		rdgram_ecn_lost(path);
	if (largest_size)
		rdgram_pmtu_lost(path, largest_size);
}

/* A steady trickle of packets puts off the probe timeout, but not this. */
bool rdgram_recovery_overdue(struct rdgram_path *path)
{
	const struct rdgram_record *oldest;

	oldest = list_first_entry_or_null(&path->recovery.sent, struct rdgram_record, sent_node);
	return oldest && !rdgram_record_tests_path(oldest) &&
	       rdgram_inbox_time(rdgram_core_of(path->peer)) >
	       oldest->time + 2 * rdgram_rtt_pto(&path->rtt, false);
}

/* All that is in flight and overdue is lost, as if a later packet had been acknowledged. */
void rdgram_recovery_overtake(struct rdgram_path *path)
{
	path->recovery.largest_acked = path->recovery.next_pn++;
	rdgram_recovery_detect_loss(path);
}

/* A challenge that left at @asked is answered. It counts as a packet that was acknowledged. */
void rdgram_recovery_answered(struct rdgram_path *path, u64 asked)
{
	struct rdgram_recovery *rec = &path->recovery;

	rec->pto_count = 0;
	rec->unanswered = 0;
	/* The ACK of a later packet may yet come, and the timer sees to the rest. */
	if (!list_empty(&rec->sent) && rec->last_sent + RDGRAM_ACK_DELAY_NS <= asked)
		rdgram_recovery_overtake(path);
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
static void rdgram_recovery_review(struct rdgram_path *path, const struct rdgram_acked *acked,
				   u64 ack_delay, u32 timeouts)
{
	struct rdgram_recovery *rec = &path->recovery;

	if (rec->suspect_pn && rdgram_acked_has(acked, rec->suspect_pn)) {
		u64 late = rdgram_now(path->peer) - rec->suspect_time;

		/* Unless it was merely slow, later packets overtook it: tolerate that much. */
		if (rec->largest_acked > rec->suspect_pn) {
			rec->reorder_packets = min_t(u64, RDGRAM_REORDER_MAX, rec->reorder_packets +
						     rec->largest_acked - rec->suspect_pn);
			if (late > path->rtt.smoothed)
				rec->reorder_time = max(rec->reorder_time,
							min(late - path->rtt.smoothed,
							    2 * path->rtt.smoothed));
		}
		rec->suspect_pn = 0;
		rdgram_congestion_undo(path);
		rdgram_count(path->peer, RDGRAM_C_SPURIOUS_LOSSES, 1);
	}
	if (rec->probed_pn && acked->largest >= rec->probed_pn) {
		if (!rdgram_acked_has(acked, rec->probed_pn)) {
			rdgram_recovery_count_lost(path, 1);
			/* RFC 9002, 7.6: after so long, none of the window counts as carried. */
			rdgram_recovery_congested(path, rec->probed_pn, rec->last_sent,
						  timeouts < RDGRAM_COLLAPSE_PTOS ? path->pmtu.mtu :
										    U32_MAX);
		} else if (rec->pto_count) {
			/* Packets time out before their ACKs, so there is no other sample. */
			rdgram_rtt_sample(&path->rtt, rdgram_now(path->peer) - rec->probed_time,
					  ack_delay);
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

static u64 rdgram_acked_bits(const struct rdgram_acked *acked, const struct rdgram_record *record)
{
	u64 bits = 0;
	u32 i;

	for (i = 0; i < acked->nr; i++)
		bits |= rdgram_record_below(record, acked->last[i] + 1) &
			~rdgram_record_below(record, acked->first[i]);
	return bits & record->in_flight;
}

static void rdgram_recovery_take_acked(struct rdgram_path *path, const struct rdgram_acked *acked,
				       u64 ack_delay, struct rdgram_sample *sample)
{
	struct rdgram_recovery *rec = &path->recovery;
	struct rdgram_record *record, *next;
	u32 bytes, passed = 0;

	list_for_each_entry_safe(record, next, &rec->sent, sent_node) {
		u64 bits;

		if (record->pn > acked->largest)
			break;
		bits = rdgram_acked_bits(acked, record);
		if (!bits) {
			passed++;
			continue;
		}
		rec->pto_count = 0;
		if (record->packet_size && bits & ~rdgram_record_below(record, acked->largest))
			sample->rtt = rdgram_rtt_sample(&path->rtt,
							rdgram_now(path->peer) - record->time,
							ack_delay);
		if (unlikely(path->pmtu.strikes || record->kind == RDGRAM_REC_MTU_PROBE))
			rdgram_pmtu_acked(path, record);
		if (unlikely(path->ecn.strikes || path->ecn.probing))
			rdgram_ecn_acked(path, record);
		bytes = rdgram_record_remove(path, record, bits);
		if (record->pn >= path->congestion.recovery_pn)
			sample->bytes += bytes;
		rdgram_record_acked(path->peer, record, bits);
	}
	rdgram_spend(rdgram_core_of(path->peer), passed / 2);
}

/* RFC 9002, A.7 */
int rdgram_recovery_ack(struct rdgram_path *path, const struct rdgram_wire_ack *ack, u32 ranges)
{
	struct rdgram_recovery *rec = &path->recovery;
	u32 ce_count = be32_to_cpu(ack->ce_count), timeouts = rec->pto_count;
	u32 was_in_flight = rec->in_flight;
	struct rdgram_sample sample = {};
	u64 ack_delay = (u64)be32_to_cpu(ack->delay_us) * NSEC_PER_USEC;
	struct rdgram_acked *acked = &rdgram_core_of(path->peer)->acked;

	if (rdgram_acked_parse(rec, acked, (const void *)(ack + 1), ranges))
		return -EPROTO;
	rec->unanswered = 0;
	rdgram_recovery_take_acked(path, acked, ack_delay, &sample);
	if (unlikely(rec->suspect_pn || rec->probed_pn))
		rdgram_recovery_review(path, acked, ack_delay, timeouts);
	rec->largest_acked = max(rec->largest_acked, acked->largest);

	/* RFC 9002, 7.1. A mark is no mistake, so this cut is never undone. */
	if ((s32)(ce_count - rec->ce_count) > 0) {
		rec->ce_count = ce_count;
		rec->suspect_pn = 0;
		rdgram_congestion_event(path, acked->largest, true);
	}
	if (list_empty(&rec->sent)) {
		rec->loss_time = RDGRAM_NEVER;
		if (list_empty(&path->peer->tx.lost))
			rec->pto_count = 0;
	} else {
		rdgram_recovery_detect_loss(path);
	}
	/* RFC 9002, 7.8: a window that was not used has proved nothing. */
	if (was_in_flight >= path->congestion.cwnd / 2 && rec->in_flight != was_in_flight) {
		if (acked->largest < path->congestion.recovery_pn)
			sample.bytes = 0;
		rdgram_congestion_sample(path, &sample);
	}
	return 0;
}

/*
 * RFC 9002, 6.2.4: the probe carries the oldest packet's contents, which are likeliest
 * lost. That is no verdict. If the path drops all packets that are large or ECN-capable,
 * the ACK of a small and plain one behind the probe will be.
 */
static void rdgram_recovery_probe(struct rdgram_path *path)
{
	struct rdgram_recovery *rec = &path->recovery;
	struct rdgram_record *record, *next;
	u64 pn;

	record = list_first_entry(&rec->sent, struct rdgram_record, sent_node);
	pn = record->pn + __ffs64(record->in_flight);
	if (!rdgram_record_tests_path(record)) {
		rec->pto_count += rec->pto_count < U8_MAX;
		rec->probe = true;
		rdgram_count(path->peer, RDGRAM_C_PROBE_TIMEOUTS, 1);
		rec->witness = rec->pto_count >= RDGRAM_WITNESS_PTOS || path->pmtu.strikes ||
			       path->ecn.strikes || path->rtt.guessed ||
			       path->rtt.smoothed >= RDGRAM_WITNESS_RTT_NS;
		rdgram_ecn_timeout(path);
	}
	if (record->flight_size && !rec->probed_pn) {
		rec->probed_pn = pn;
		rec->probed_time = record->time;
	}
	list_for_each_entry_safe(record, next, &rec->sent, sent_node) {
		if (record->pn > pn)
			break;
		rdgram_record_lose(path, record, 1ULL << (pn - record->pn));
	}
}

/* An answer is overdue: to packets in flight, to a @handshake, or to a request for credit. */
void rdgram_recovery_timeout(struct rdgram_path *path, bool handshake)
{
	struct rdgram_recovery *rec = &path->recovery;

	rec->last_sent = rdgram_now(path->peer);
	rec->unanswered += rec->unanswered < U8_MAX;
	if (!list_empty(&rec->sent))
		rdgram_recovery_probe(path);
	else if (handshake)
		rec->pto_count += rec->pto_count < U8_MAX;
}
