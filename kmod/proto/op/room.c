// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * When poll says that there is room. A queue is full from a refusal until any
 * limit that refused has room again.
 *
 * A process retries its refused operations in passes, and one limit can reopen
 * after its turn in a pass in which another then refuses. That refusal must
 * not hide the news. So while a reopened limit has not been tried, the queue
 * becomes full only when some limit refuses twice, which takes a whole pass.
 */
#include "room.h"

void rdgram_room_use(struct rdgram_rooms *rooms, struct rdgram_room *room)
{
	if (room->state != RDGRAM_ROOM_REOPENED)
		return;
	room->state = RDGRAM_ROOM_OPEN;
	if (rooms->reopened && (s32)(room->epoch - rooms->base) > 0)
		rooms->reopened--;
}

void rdgram_room_refuse(struct rdgram_rooms *rooms, struct rdgram_room *room)
{
	bool again = room->state == RDGRAM_ROOM_REFUSED && room->epoch == rooms->epoch;

	rdgram_room_use(rooms, room);
	if (again || !rooms->reopened) {
		rooms->full = true;
		rooms->reopened = 0;
		rooms->base = rooms->epoch;
	}
	room->state = RDGRAM_ROOM_REFUSED;
	room->epoch = rooms->epoch;
}

/* Another limit has refused, but room in this one would help too. */
void rdgram_room_watch(struct rdgram_rooms *rooms, struct rdgram_room *room)
{
	rdgram_room_use(rooms, room);
	room->state = RDGRAM_ROOM_REFUSED;
	room->epoch = rooms->epoch - 1;
}

void rdgram_room_free(struct rdgram_rooms *rooms, struct rdgram_room *room)
{
	if (room->state != RDGRAM_ROOM_REFUSED)
		return;
	room->state = RDGRAM_ROOM_REOPENED;
	room->epoch = ++rooms->epoch;
	rooms->reopened++;
	rooms->full = false;
}
