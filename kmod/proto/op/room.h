/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The limits that can refuse an operation with EAGAIN, and when poll says that there is room. */
#ifndef RDGRAM_ROOM_H
#define RDGRAM_ROOM_H

#include "../base.h"

enum rdgram_room_state { RDGRAM_ROOM_OPEN, RDGRAM_ROOM_REFUSED, RDGRAM_ROOM_REOPENED };

/* One such limit. */
struct rdgram_room {
	u32 epoch;
	u8 state;
};

/* All those of a queue. */
struct rdgram_rooms {
	u32 epoch;			/* counts reopenings */
	u32 base;			/* its value when the queue last became full */
	u32 reopened;			/* since then, and not yet tried */
	bool full;
};

/* A limit refused an operation, let one pass, or has room again. The host has limits too. */
void rdgram_room_refuse(struct rdgram_rooms *rooms, struct rdgram_room *room);
void rdgram_room_watch(struct rdgram_rooms *rooms, struct rdgram_room *room);
void rdgram_room_use(struct rdgram_rooms *rooms, struct rdgram_room *room);
void rdgram_room_free(struct rdgram_rooms *rooms, struct rdgram_room *room);

#endif
