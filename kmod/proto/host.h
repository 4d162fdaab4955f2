/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the protocol needs of its host, which is kmod/queue or the simulator.
 * These are called with the queue's lock held. None may sleep or call back.
 */
#ifndef RDGRAM_HOST_H
#define RDGRAM_HOST_H

#include "objects.h"

enum rdgram_object {
	RDGRAM_OBJ_PEER,
	RDGRAM_OBJ_MSG,
	RDGRAM_OBJ_RECORD,
	RDGRAM_OBJ_PIECE,	/* without data */
	RDGRAM_NR_OBJECTS
};

/*
 * Memory is not zeroed. An @urgent request is bounded by a window or by what
 * the process has posted, and may exceed the owner's memory limit.
 */
void *rdgram_host_alloc(struct rdgram_core *core, enum rdgram_object kind, bool urgent);
void rdgram_host_free(struct rdgram_core *core, enum rdgram_object kind, void *object);
void *rdgram_host_alloc_bytes(struct rdgram_core *core, size_t size, bool urgent);
void rdgram_host_free_bytes(struct rdgram_core *core, void *bytes);
void rdgram_host_chunk_free(struct rdgram_core *core, struct rdgram_chunk *chunk);

/*
 * Count @bytes of received data that the owner's memory limit does not restrain,
 * or refuse to. @vital data will be copied out at once, and has room of its own.
 */
bool rdgram_host_hold(struct rdgram_core *core, u32 bytes, bool vital);
void rdgram_host_unhold(struct rdgram_core *core, u32 bytes);

/* The most that the owner's memory limit lets an endpoint buffer. */
u64 rdgram_host_budget(struct rdgram_core *core);
/* The most that core->shares[] may be, given what others beneath that limit already take. */
u64 rdgram_host_share(struct rdgram_core *core, enum rdgram_share share);
u64 rdgram_host_random(struct rdgram_core *core);

/* Each accepted operation gets one of each, in this order. */
void rdgram_host_complete(struct rdgram_core *core, struct rdgram_op *op);
void rdgram_host_release(struct rdgram_core *core, struct rdgram_op *op);
/* How many completions have been queued for the process, and how many of them it has reaped. */
u64 rdgram_host_completed(struct rdgram_core *core);
u64 rdgram_host_reaped(struct rdgram_core *core);

/* A buffer of @size bytes at *@data to write packets into, or NULL. */
struct rdgram_buf *rdgram_host_buf_alloc(struct rdgram_core *core, u32 size, u8 **data);
/* A buffer that refers to these bytes of chunk->data and outlives the chunk, or NULL. */
struct rdgram_buf *rdgram_host_buf_share(struct rdgram_core *core, struct rdgram_chunk *chunk,
					 u32 start, u32 size);
void rdgram_host_buf_get(struct rdgram_buf *buf);
void rdgram_host_buf_put(struct rdgram_buf *buf);
/* Points to @size received bytes, in place or copied to @scratch. */
const void *rdgram_host_buf_peek(const struct rdgram_buf *buf, u32 start, u32 size, void *scratch);

/*
 * Send the first @size bytes of @buf as packets of @stride bytes, the last of
 * which may be shorter, once the lock is dropped. Consumes @buf.
 */
void rdgram_host_transmit(struct rdgram_ep *ep, struct rdgram_path *path, struct rdgram_buf *buf,
			  u32 size, u32 stride, bool ecn);

/* With @cause, a buffer just received from @to, the path goes back the way that came. */
struct rdgram_path *rdgram_host_path_create(struct rdgram_ep *ep, const struct rdgram_addr *to,
					    const struct rdgram_buf *cause);
void rdgram_host_path_put(struct rdgram_path *path);
u32 rdgram_host_path_mtu(const struct rdgram_path *path);

#endif
