/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A train is one netbuf of packets that frames are written into. All but its
 * last packet are padded to one size, so that it can leave as one GSO buffer.
 */
#ifndef RDGRAM_TRAIN_H
#define RDGRAM_TRAIN_H

#include "packet.h"

#define RDGRAM_TRAIN_BYTES	16000

struct rdgram_train {
	struct rdgram_path *path;
	struct rdgram_netbuf *buf;
	u8 *data;
	u32 size;
	u32 mtu;			/* that size */
	u32 packets;			/* that are finished */
	u32 start, pos, end;		/* of the packet being written */
	struct rdgram_record *first, *last;	/* of that packet */
	bool has_data;			/* so that it counts against the window */
	bool repeats;			/* it has data that was sent before */
	bool ecn;
};

static inline u32 rdgram_train_room(const struct rdgram_train *train)
{
	return train->end - train->pos;
}

static inline void *rdgram_train_put(struct rdgram_train *train, u32 size)
{
	train->pos += size;
	return train->data + train->pos - size;
}

bool rdgram_train_begin(struct rdgram_train *train, struct rdgram_path *path, u32 mtu, u32 bytes);
bool rdgram_train_next(struct rdgram_train *train, u32 bytes);
struct rdgram_record *rdgram_train_record(struct rdgram_train *train, u8 kind, u64 seq);
void rdgram_train_shorten(struct rdgram_train *train);
void rdgram_train_pad(struct rdgram_train *train);
void rdgram_train_send(struct rdgram_train *train);

/* Make sure of room for a frame, in this packet or the next. */
static inline bool rdgram_train_reserve(struct rdgram_train *train, u32 bytes)
{
	return rdgram_train_room(train) >= bytes || rdgram_train_next(train, bytes);
}

/* frames.c */
void rdgram_frames_ack(struct rdgram_path *path, struct rdgram_wire_ack *ack);
bool rdgram_frames_status(struct rdgram_train *train, struct rdgram_msg *msg, u8 flags);
bool rdgram_frames_skip(struct rdgram_train *train);
bool rdgram_frames_drain(struct rdgram_train *train);
bool rdgram_frames_send(struct rdgram_train *train, struct rdgram_op *op);
bool rdgram_frames_resend(struct rdgram_train *train, struct rdgram_record *record);

#endif
