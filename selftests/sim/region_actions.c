// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What a process does at random with its own regions, and with those of its peers. */
#include "sim.h"

#define CHOSEN_KEYS	3

/* Mostly one that is still registered. */
static struct region *some_region(const struct host *host, u16 port)
{
	struct region *region, *chosen = NULL;
	u32 seen = 0;

	list_for_each_entry(region, &host->regions, node)
		if (((region->endpoint->name.port == port && !region->withdrawn) || chance(30)) &&
		    !below(++seen))
			chosen = region;
	return chosen;
}

static struct region *some_own_region(const struct endpoint *endpoint)
{
	struct region *region = some_region(endpoint->host, endpoint->name.port);

	return region && !region->withdrawn ? region : NULL;
}

void do_register(struct endpoint *endpoint)
{
	struct call call = { .len = some_length() + (chance(700) ? 3 * some_length() + 4096 : 0) };

	call.flags |= chance(900) ? RDGRAM_REGION_READ : 0;
	call.flags |= chance(900) ? RDGRAM_REGION_WRITE : 0;
	call.flags |= chance(300) ? RDGRAM_REGION_EVENTS : 0;
	call.flags |= chance(500) ? RDGRAM_REGION_KEY : 0;
	call.tag = call.flags & RDGRAM_REGION_KEY ? below(CHOSEN_KEYS) : 0;
	call.offset = chance(200) ? below(8) : 0;
	for (int tries = 0; tries < 4; tries++)
		some_faults(&call, call.len);
	call_register(endpoint, &call);
}

void do_deregister(struct endpoint *endpoint)
{
	struct region *region = some_own_region(endpoint);

	if (region)
		call_deregister(region);
	if (chance(700))
		do_register(endpoint);
}

/* The owner writes to its own memory. */
void do_scribble(struct endpoint *endpoint)
{
	struct region *region = some_own_region(endpoint);
	u64 at = region && region->len ? spread(1, region->len) - 1 : 0;

	if (region)
		memcpy(region->memory + at, pattern(++sim.serial, 0),
		       min_t(u64, region->len - at, spread(1, PATTERN_SPAN)));
}

static void some_atomic(struct call *call, u64 room)
{
	u64 most;

	call->atomic = RDGRAM_ATOMIC_LOAD + below(RDGRAM_ATOMIC_UMAX);
	call->width = 1 << below(4);
	most = clamp_t(u64, room, call->width, RDGRAM_ATOMIC_BYTES) / call->width;
	call->len = call->width * (chance(500) ? 1 : chance(200) ? most : spread(1, most));
	call->fetch = call->atomic == RDGRAM_ATOMIC_LOAD || chance(600);
}

/* Often at either end of @region, so that operations meet, and now and then outside it. */
static void some_place(struct call *call, const struct region *region)
{
	u64 last = rdgram_left(region->len, call->len);

	call->offset = chance(500) ? (chance(700) ? 0 : last) : below(last + 1);
	if (call->width && chance(950)) {
		call->offset -= (uintptr_t)(region->memory + call->offset) % call->width;
		call->offset += call->offset > last ? call->width : 0;
	}
	if (call->atomic == RDGRAM_ATOMIC_CSWAP && call->offset + call->len <= region->len &&
	    chance(600))
		call->comparands = region->memory + call->offset;
	if (chance(40))
		call->offset = chance(500) ? last + 1 : -spread(1, call->len + 1);
}

static void access_one(struct contact *contact, u64 len)
{
	struct region *region = some_region(host_at(&contact->addr), contact->addr.port);
	struct call call = { .opcode = RDGRAM_OP_WRITE + below(3) };
	bool fetches;

	call.tag = region && chance(970) ? region->key : below(CHOSEN_KEYS + 1);
	call.len = region && len > region->len && chance(950) ? region->len : len;
	if (call.opcode == RDGRAM_OP_ATOMIC)
		some_atomic(&call, region ? region->len : len);
	if (region)
		some_place(&call, region);

	fetches = call.opcode == RDGRAM_OP_READ || call.fetch;
	call.flags |= chance(120) ? RDGRAM_F_FENCE : 0;
	call.flags |= call.opcode == RDGRAM_OP_WRITE && chance(400) ? RDGRAM_F_DATA : 0;
	call.flags |= fetches && chance(400) ? RDGRAM_F_INLINE : 0;
	call.flags |= !fetches && chance(150) ? RDGRAM_F_BUFFERED : 0;
	if (fetches || call.opcode == RDGRAM_OP_WRITE)
		some_faults(&call, call.len);
	call_send(contact, &call);
}

void do_access(struct endpoint *endpoint)
{
	struct contact *contact = endpoint->host->old ? NULL : some_destination(endpoint);

	if (contact)
		access_one(contact, some_length());
}

/* Rarely, more than may be pending. */
void do_access_batch(struct endpoint *endpoint)
{
	struct contact *contact = endpoint->host->old ? NULL : some_destination(endpoint);
	bool small = chance(600);
	u64 count = small && chance(20) ? 2 * RDGRAM_READS_MAX : spread(2, small ? 40 : 6);

	host_lock(endpoint->host);
	for (; contact && count; count--)
		access_one(contact, small ? below(RDGRAM_INLINE_MAX + 20) : some_length());
	host_unlock(endpoint->host);
}
