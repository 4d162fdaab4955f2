// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "train.h"

/* The most that can be left over at the end of a packet that has a successor. */
#define RDGRAM_SLACK		((u32)RDGRAM_DATA_HEADER_MAX + RDGRAM_INLINE_MAX)

static void rdgram_train_open(struct rdgram_train *train, u32 start)
{
	train->start = start;
	train->pos = start + RDGRAM_HEADER_SIZE;
	train->end = min(start + train->mtu, train->size);
	train->first = NULL;
	train->last = NULL;
	train->weighs = false;
	train->repeats = false;
}

/* Get a buffer for about @bytes of frames: at least one packet's worth of them. */
bool rdgram_train_begin(struct rdgram_train *train, struct rdgram_peer *peer, u32 mtu, u32 bytes)
{
	struct rdgram_core *core = rdgram_core_of(peer);
	u32 size = RDGRAM_HEADER_SIZE + bytes;

	if (size > mtu) {
		u32 packets = DIV_ROUND_UP(bytes, mtu - RDGRAM_HEADER_SIZE - RDGRAM_SLACK);

		size = min(packets, RDGRAM_TRAIN_BYTES / mtu) * mtu;
	}
	train->buf = rdgram_host_buf_alloc(core, size, &train->data);
	if (!train->buf && size > mtu) {
		size = mtu;
		train->buf = rdgram_host_buf_alloc(core, size, &train->data);
	}
	if (!train->buf) {
		rdgram_drop(peer->ep, peer, RDGRAM_C_DROP_NO_MEMORY, 1);
		return false;
	}
	train->peer = peer;
	train->size = size;
	train->mtu = mtu;
	train->ecn = false;
	rdgram_train_open(train, 0);
	return true;
}

/* Note what the present packet carries. That gives it a number. */
struct rdgram_record *rdgram_train_record(struct rdgram_train *train, u8 kind, u64 seq)
{
	struct rdgram_recovery *rec = &train->peer->recovery;
	struct rdgram_record *record;

	record = rdgram_record_add(train->peer, kind,
				   train->first ? train->first->pn : rec->next_pn, seq);
	if (!record)
		return NULL;
	if (!train->first) {
		train->first = record;
		rec->next_pn++;
	}
	train->last = record;
	return record;
}

void rdgram_train_pad(struct rdgram_train *train)
{
	u32 room = rdgram_train_room(train);

	memset(rdgram_train_put(train, room), RDGRAM_FRAME_PAD, room);
}

static void rdgram_train_close(struct rdgram_train *train)
{
	struct rdgram_peer *peer = train->peer;
	struct rdgram_record *first = train->first;
	u32 size = train->pos - train->start;
	u8 type = rdgram_packet_type(peer);

	if (peer->ping)
		type |= RDGRAM_PKT_ACK_NOW;
	peer->ping = false;
	if (first) {
		type |= RDGRAM_PKT_NUMBERED;
		first->packet_size = size;
	}
	if (first && train->weighs) {
		first->weight = size;
		peer->recovery.in_flight += size;
		peer->recovery.probe = false;
		train->ecn = !peer->ecn.off;
	}
	if (train->repeats) {
		rdgram_count(peer, RDGRAM_C_RETRANSMITS, 1);
		trace_rdgram_retransmit(peer, size);
	}
	rdgram_count(peer, RDGRAM_C_TX_PACKETS, 1);
	rdgram_wire_put_header(train->data + train->start, type, size, first ? (u32)first->pn : 0,
			       peer->out_conv);
}

/* Go on to another packet, if the buffer and the window have room for it. */
bool rdgram_train_next(struct rdgram_train *train, u32 bytes)
{
	u32 start = train->start + train->mtu;

	if (start + RDGRAM_HEADER_SIZE + bytes > train->size ||
	    (train->weighs && rdgram_congestion_room(train->peer) <= train->mtu))
		return false;
	rdgram_train_pad(train);
	rdgram_train_close(train);
	rdgram_train_open(train, start);
	return true;
}

void rdgram_train_send(struct rdgram_train *train)
{
	struct rdgram_peer *peer = train->peer;

	if (train->pos == RDGRAM_HEADER_SIZE && !peer->ping) {
		rdgram_host_buf_put(train->buf);
		return;
	}
	/* A probe with nothing to repeat needs a number, whose ACK shows what else is lost. */
	if (unlikely(peer->ping) && peer->recovery.probe && !train->first)
		rdgram_train_record(train, RDGRAM_REC_PING, 0);
	rdgram_train_close(train);
	rdgram_count(peer, RDGRAM_C_TX_BUFFERS, 1);
	rdgram_host_transmit(peer->ep, peer->path, train->buf, train->pos, train->mtu, train->ecn);
}
