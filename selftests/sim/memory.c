// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The host's memory. Each object is an allocation of its exact size, for ASan
 * to guard, and is counted, so that a leak is pinned on the run that made it.
 */
#include <stdlib.h>

#include "sim.h"

struct chunk {
	struct rdgram_chunk chunk;
	struct page *page;
};

static const size_t object_size[RDGRAM_NR_OBJECTS] = {
	[RDGRAM_OBJ_PEER] = sizeof(struct tracked_peer),
	[RDGRAM_OBJ_MSG] = sizeof(struct rdgram_msg),
	[RDGRAM_OBJ_RECORD] = sizeof(struct rdgram_record),
	[RDGRAM_OBJ_PIECE] = sizeof(struct rdgram_piece),
};

/* ASan fills it with a pattern, which shows up a field that is never set. */
static void *take(size_t size)
{
	void *memory = malloc(size);

	expect(memory, "no memory for %zu bytes", size);
	sim.live++;
	return memory;
}

static void give_back(void *memory)
{
	sim.live -= !!memory;
	free(memory);
}

bool memory_refused(struct host *host, bool urgent)
{
	if (!(host->ailments.squeezed && !urgent) && !chance(host->ailments.no_memory))
		return false;
	trace(host, "allocation fails");
	return true;
}

void *rdgram_host_alloc_bytes(struct rdgram_core *core, size_t size, bool urgent)
{
	return memory_refused(host_of(core), urgent) ? NULL : take(size);
}

void rdgram_host_free_bytes(struct rdgram_core *core, void *bytes)
{
	give_back(bytes);
}

void *rdgram_host_alloc(struct rdgram_core *core, enum rdgram_object kind, bool urgent)
{
	void *object = rdgram_host_alloc_bytes(core, object_size[kind], urgent);

	if (object && kind == RDGRAM_OBJ_PEER)
		((struct tracked_peer *)object)->contact = contact_create(host_of(core));
	return object;
}

void rdgram_host_free(struct rdgram_core *core, enum rdgram_object kind, void *object)
{
	if (kind == RDGRAM_OBJ_PEER)
		contact_observe(object);
	give_back(object);
}

bool rdgram_host_hold(struct rdgram_core *core, u32 bytes, bool vital)
{
	struct host *host = host_of(core);

	if (!vital && chance(host->ailments.no_memory))
		return false;
	host->held += bytes;
	sim.live += bytes;
	return true;
}

void rdgram_host_unhold(struct rdgram_core *core, u32 bytes)
{
	struct host *host = host_of(core);

	expect(bytes <= host->held, "%u bytes are let go of %llu", bytes, host->held);
	host->held -= bytes;
	sim.live -= bytes;
}

u64 rdgram_host_budget(struct rdgram_core *core)
{
	return host_of(core)->ailments.budget;
}

u64 rdgram_host_share(struct rdgram_core *core, enum rdgram_share share)
{
	return host_of(core)->ailments.budget;
}

u64 rdgram_host_random(struct rdgram_core *core)
{
	return random64();
}

struct page *page_create(u32 size)
{
	struct page *page = take(sizeof(*page) + size);

	page->refs = 1;
	return page;
}

void page_put(struct page *page)
{
	if (!--page->refs)
		give_back(page);
}

struct rdgram_chunk *chunk_create(u32 size)
{
	struct chunk *chunk = take(sizeof(*chunk));

	chunk->page = page_create(size);
	chunk->chunk.data = chunk->page->data;
	chunk->chunk.size = size;
	return &chunk->chunk;
}

void rdgram_host_chunk_free(struct rdgram_core *core, struct rdgram_chunk *chunk)
{
	page_put(container_of(chunk, struct chunk, chunk)->page);
	give_back(chunk);
}

/* Without @page, the buffer gets one of its own. */
struct rdgram_netbuf *buf_create(struct page *page, u8 *data, u32 size)
{
	struct rdgram_netbuf *buf = take(sizeof(*buf));

	if (page) {
		page->refs++;
	} else {
		page = page_create(size);
		data = page->data;
	}
	*buf = (struct rdgram_netbuf){ .page = page, .data = data, .size = size, .refs = 1 };
	return buf;
}

struct rdgram_netbuf *rdgram_host_netbuf_alloc(struct rdgram_core *core, u32 size, u8 **data)
{
	struct rdgram_netbuf *buf;

	if (memory_refused(host_of(core), true))
		return NULL;
	buf = buf_create(NULL, NULL, size);
	*data = buf->data;
	return buf;
}

struct rdgram_netbuf *rdgram_host_netbuf_share(struct rdgram_core *core, struct rdgram_chunk *chunk,
					       u32 start, u32 size)
{
	if (memory_refused(host_of(core), true))
		return NULL;
	return buf_create(container_of(chunk, struct chunk, chunk)->page, chunk->data + start,
			  size);
}

void rdgram_host_netbuf_get(struct rdgram_netbuf *buf)
{
	buf->refs++;
}

void rdgram_host_netbuf_put(struct rdgram_netbuf *buf)
{
	if (--buf->refs)
		return;
	page_put(buf->page);
	give_back(buf);
}

const void *rdgram_host_netbuf_peek(const struct rdgram_netbuf *buf, u32 start, u32 size,
				    void *scratch)
{
	expect((u64)start + size <= buf->size, "%u bytes at %u of %u", size, start, buf->size);
	if (random64() & 1)
		return buf->data + start;
	return memcpy(scratch, buf->data + start, size);
}

const void *rdgram_host_netbuf_block(const struct rdgram_netbuf *buf, u32 start, int *size)
{
	expect(start < buf->size, "byte %u of %u", start, buf->size);
	*size = random64() & 3 ? buf->size - start : random64() % (buf->size - start);
	return buf->data + start;
}

struct rdgram_dest *rdgram_host_dest_create(struct rdgram_endpoint *ep, u16 local,
					    const struct rdgram_addr *to,
					    const struct rdgram_netbuf *cause)
{
	const struct rdgram_address *from = rdgram_local_find(ep, local);
	struct host *host = host_of(ep->core);
	struct rdgram_dest *dest;

	if (!from || memory_refused(host, true))
		return NULL;
	dest = take(sizeof(*dest));
	*dest = (struct rdgram_dest){
		.host = host, .from = cause ? cause->to : from->addr, .to = *to, .local = local,
	};
	dest->counted = &endpoint_of(ep)->locals[network_of(&from->addr)];
	dest->counted->dests++;
	dest->from.id = 0;
	dest->to.id = 0;
	return dest;
}

struct rdgram_dest *rdgram_host_dest_flow(struct rdgram_endpoint *ep,
					  const struct rdgram_dest *dest, u16 entropy)
{
	struct rdgram_dest *flow = rdgram_host_dest_create(ep, dest->local, &dest->to, NULL);

	if (flow) {
		flow->from = dest->from;
		flow->entropy = entropy;
	}
	return flow;
}

u16 rdgram_host_dest_local(const struct rdgram_dest *dest)
{
	return dest->local;
}

const struct rdgram_addr *rdgram_host_dest_remote(const struct rdgram_dest *dest)
{
	return &dest->to;
}

void rdgram_host_dest_put(struct rdgram_dest *dest)
{
	dest->counted->dests--;
	give_back(dest);
}

u32 rdgram_host_dest_mtu(const struct rdgram_dest *dest)
{
	return cable_at(&dest->from)->mtu;
}
