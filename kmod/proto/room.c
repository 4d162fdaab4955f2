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
#include "internal.h"

enum { RDGRAM_ROOM_OPEN, RDGRAM_ROOM_REFUSED, RDGRAM_ROOM_REOPENED };

void rdgram_room_use(struct rdgram_core *core, struct rdgram_room *room)
{
	if (room->state != RDGRAM_ROOM_REOPENED)
		return;
	room->state = RDGRAM_ROOM_OPEN;
	if (core->room_reopened && (s32)(room->epoch - core->room_base) > 0)
		core->room_reopened--;
}

void rdgram_room_refuse(struct rdgram_core *core, struct rdgram_room *room)
{
	bool again = room->state == RDGRAM_ROOM_REFUSED && room->epoch == core->room_epoch;

	rdgram_room_use(core, room);
	if (again || !core->room_reopened) {
		core->full = true;
		core->room_reopened = 0;
		core->room_base = core->room_epoch;
	}
	room->state = RDGRAM_ROOM_REFUSED;
	room->epoch = core->room_epoch;
}

void rdgram_room_free(struct rdgram_core *core, struct rdgram_room *room)
{
	if (room->state != RDGRAM_ROOM_REFUSED)
		return;
	room->state = RDGRAM_ROOM_REOPENED;
	room->epoch = ++core->room_epoch;
	core->room_reopened++;
	core->full = false;
}
