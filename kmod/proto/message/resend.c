// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * What a peer does about the fate of its packets. Data to send again is the
 * peer's, so any path can carry it; other frames are made anew from present state.
 */
#include "../proto.h"

/* Free @record, unless a packet of it is in flight or missing. */
void rdgram_record_put(struct rdgram_peer *peer, struct rdgram_record *record)
{
	if (!record->missing)
		rdgram_unlink(&record->lost_node);
	if (record->in_flight || record->missing)
		return;
	if (record->chunk)
		rdgram_chunk_put(peer, record->chunk);
	if (unlikely(rdgram_seq_is_reply(record->seq)) && record->kind == RDGRAM_REC_PART)
		rdgram_reply_put(peer, record->seq);
	rdgram_host_free(rdgram_core_of(peer), RDGRAM_OBJ_RECORD, record);
}

/* Granted bytes count as they arrive. The rest of a message counts when it is accepted. */
static void rdgram_record_count(struct rdgram_peer *peer, const struct rdgram_record *record,
				u64 bits)
{
	struct rdgram_op *op = rdgram_send_find(peer, record->seq);
	u64 bytes = min_t(u32, record->len, hweight64(bits) * record->payload);

	if (!op)
		return;
	bytes = min(bytes, op->tx.len - op->tx.counted);
	op->tx.counted += bytes;
	rdgram_count(peer, RDGRAM_C_TX_BYTES, bytes);
}

void rdgram_record_acked(struct rdgram_peer *peer, struct rdgram_record *record, u64 bits)
{
	if (record->kind == RDGRAM_REC_PART && record->offset >= RDGRAM_EAGER_MAX)
		rdgram_record_count(peer, record, bits);
	else if (unlikely(record->kind == RDGRAM_REC_DRAIN))
		rdgram_drain_set_word(peer, RDGRAM_WORD_HEARD);
	if (record->flight_size && !rdgram_seq_is_reply(record->seq))
		rdgram_liveness_moved(&peer->liveness, rdgram_now(peer));
	rdgram_record_put(peer, record);
}

void rdgram_record_lost(struct rdgram_peer *peer, struct rdgram_record *record, u64 bits)
{
	switch (record->kind) {
	case RDGRAM_REC_MESSAGES:
	case RDGRAM_REC_PART:
		/* @resent is counted from the first missing packet. */
		if (record->missing && __ffs64(bits) < __ffs64(record->missing))
			record->resent = 0;
		record->missing |= bits;
		if (list_empty(&record->lost_node))
			list_add_tail(&record->lost_node, &peer->tx.lost);
		break;
	case RDGRAM_REC_STATUS:
		rdgram_msg_report(peer, record->seq);
		break;
	case RDGRAM_REC_ABORT:
		rdgram_send_abort_lost(peer, record->seq);
		break;
	case RDGRAM_REC_SKIP:
		peer->tx.skip_due = true;
		break;
	case RDGRAM_REC_DRAIN:
		rdgram_drain_set_word(peer, RDGRAM_WORD_DUE);
		break;
	case RDGRAM_REC_ADDRESSES:
		rdgram_addresses_lost(peer);
		break;
	}
	rdgram_record_put(peer, record);
}

/* Returns false if the steps ran out. */
bool rdgram_resend_purge(struct rdgram_peer *peer)
{
	struct rdgram_record *record, *next;

	list_for_each_entry_safe(record, next, &peer->tx.lost, lost_node) {
		record->missing = 0;
		rdgram_record_put(peer, record);
		if (!rdgram_spend(rdgram_core_of(peer), 1))
			return false;
	}
	return true;
}
