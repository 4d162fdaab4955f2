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
	train->has_data = false;
	train->repeats = false;
}

/* Get a buffer for about @bytes of frames: at least one packet's worth of them. */
bool rdgram_train_begin(struct rdgram_train *train, struct rdgram_path *path, u32 mtu, u32 bytes)
{
	struct rdgram_peer *peer = path->peer;
	struct rdgram_core *core = rdgram_core_of(peer);
	u32 size = RDGRAM_HEADER_SIZE + bytes;

	if (size > mtu) {
		u32 packets = DIV_ROUND_UP(bytes, mtu - RDGRAM_HEADER_SIZE - RDGRAM_SLACK);

		size = min(packets, RDGRAM_TRAIN_BYTES / mtu) * mtu;
	}
	train->buf = rdgram_host_netbuf_alloc(core, size, &train->data);
	if (!train->buf && size > mtu) {
		size = mtu;
		train->buf = rdgram_host_netbuf_alloc(core, size, &train->data);
	}
	if (!train->buf) {
		rdgram_drop(peer->ep, peer, RDGRAM_C_DROP_NO_MEMORY, 1);
		return false;
	}
	train->path = path;
	train->size = size;
	train->mtu = mtu;
	train->packets = 0;
	train->ecn = false;
	rdgram_train_open(train, 0);
	return true;
}

/* Note what the present packet carries. That gives it a number. */
struct rdgram_record *rdgram_train_record(struct rdgram_train *train, u8 kind, u64 seq)
{
	struct rdgram_record *record = rdgram_record_add(train->path, kind, seq);

	if (!record)
		return NULL;
	if (!train->first)
		train->first = record;
	train->last = record;
	return record;
}

/* End the first packet here, and let no later one be longer. */
void rdgram_train_shorten(struct rdgram_train *train)
{
	train->mtu = train->pos;
	train->end = train->pos;
	train->size = min_t(u32, train->size / train->mtu, RDGRAM_RUN_PACKETS) * train->mtu;
}

void rdgram_train_pad(struct rdgram_train *train)
{
	u32 room = rdgram_train_room(train);

	memset(rdgram_train_put(train, room), RDGRAM_FRAME_PAD, room);
}

static void rdgram_train_close(struct rdgram_train *train)
{
	struct rdgram_record *first = train->first;
	struct rdgram_path *path = train->path;
	u32 size = train->pos - train->start;
	u8 flags = 0;

	if (rdgram_liveness_take_ping(&path->peer->liveness))
		flags |= RDGRAM_PKT_ACK_NOW;
	if (first) {
		flags |= RDGRAM_PKT_NUMBERED;
		rdgram_recovery_sent(path, first, 1, size, train->has_data);
		train->ecn |= train->has_data && !path->ecn.off;
	}
	if (train->repeats) {
		rdgram_count(path->peer, RDGRAM_C_RETRANSMITS, 1);
		rdgram_host_trace_retransmit(path, size);
	}
	rdgram_packet_finish(path, train->data + train->start, size, flags, first ? first->pn : 0);
	train->packets++;
}

/* Go on to another packet, if the buffer and the window have room for it. */
bool rdgram_train_next(struct rdgram_train *train, u32 bytes)
{
	u32 start = train->start + train->mtu;

	if (start + RDGRAM_HEADER_SIZE + bytes > train->size ||
	    (train->has_data && rdgram_path_room(train->path) <= train->mtu))
		return false;
	rdgram_train_pad(train);
	rdgram_train_close(train);
	rdgram_train_open(train, start);
	return true;
}

void rdgram_train_send(struct rdgram_train *train)
{
	struct rdgram_path *path = train->path;
	bool ping = path->peer->liveness.ping_due;

	if (train->pos == RDGRAM_HEADER_SIZE && !ping) {
		rdgram_host_netbuf_put(train->buf);
		return;
	}
	/* A probe with nothing to repeat needs a number, whose ACK shows what else is lost. */
	if (unlikely(ping) && path->recovery.probe && !train->first)
		rdgram_train_record(train, RDGRAM_REC_PING, 0);
	rdgram_train_close(train);
	rdgram_packets_send(path, train->buf, train->packets, train->pos, train->mtu, train->ecn);
}
