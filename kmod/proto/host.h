/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the protocol needs of its host, which is kmod/queue or the simulator.
 * These are called with the queue's lock held. None may sleep or call back,
 * except that rdgram_host_transmit() may pause its endpoint.
 */
#ifndef RDGRAM_HOST_H
#define RDGRAM_HOST_H

#include "base.h"

struct rdgram_chunk;
struct rdgram_completion;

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
 * or refuse to. @vital data will be used at once, and has room of its own.
 */
bool rdgram_host_hold(struct rdgram_core *core, u32 bytes, bool vital);
void rdgram_host_unhold(struct rdgram_core *core, u32 bytes);

/* The most that the owner's memory limit lets an endpoint buffer. */
u64 rdgram_host_budget(struct rdgram_core *core);
/* The most that core->shares[] may be, given what others beneath that limit already take. */
u64 rdgram_host_share(struct rdgram_core *core, enum rdgram_share share);
u64 rdgram_host_random(struct rdgram_core *core);

/*
 * Room for a message of @len bytes beside the completion of @op, which comes next, or NULL.
 * Up to RDGRAM_INLINE_MAX bytes always have room.
 */
u8 *rdgram_host_inline(struct rdgram_core *core, struct rdgram_op *op, u32 len);
/* An accepted operation is released after its last completion. */
void rdgram_host_complete(struct rdgram_core *core, struct rdgram_completion *completion);
void rdgram_host_release(struct rdgram_core *core, struct rdgram_op *op);
/* A cancelled receive goes on, but no longer counts against the queue's limit. */
void rdgram_host_uncount(struct rdgram_core *core, struct rdgram_op *op);
/*
 * An operation for one message of @pool, whose buffer is that of @pool from @offset on. It may be
 * released with no completion. -ENOBUFS says that too many are pending or not yet reaped, which
 * does not stop an @urgent one. A pool has only one of those.
 */
struct rdgram_op *rdgram_host_part(struct rdgram_core *core, struct rdgram_op *pool, u64 offset,
				   bool urgent);
/* An operation that serves a peer's request, or NULL. It is released as others are. */
struct rdgram_op *rdgram_host_service(struct rdgram_core *core, bool urgent);
/* Whether another of those may show the process a completion. */
bool rdgram_host_service_room(struct rdgram_core *core);
/* How many completions have been queued for the process, and how many of them it has reaped. */
u64 rdgram_host_completed(struct rdgram_core *core);
u64 rdgram_host_reaped(struct rdgram_core *core);

/* A netbuf of @size bytes at *@data to write packets into, or NULL. */
struct rdgram_netbuf *rdgram_host_netbuf_alloc(struct rdgram_core *core, u32 size, u8 **data);
/* A netbuf that refers to these bytes of chunk->data and outlives the chunk, or NULL. */
struct rdgram_netbuf *rdgram_host_netbuf_share(struct rdgram_core *core, struct rdgram_chunk *chunk,
					       u32 start, u32 size);
void rdgram_host_netbuf_get(struct rdgram_netbuf *buf);
void rdgram_host_netbuf_put(struct rdgram_netbuf *buf);
/* Points to @size received bytes, in place or copied to @scratch. */
const void *rdgram_host_netbuf_peek(const struct rdgram_netbuf *buf, u32 start, u32 size,
				    void *scratch);
/* Points to the received bytes from @start on, and says how many lie together there, if any. */
const void *rdgram_host_netbuf_block(const struct rdgram_netbuf *buf, u32 start, int *size);

/*
 * Queue the first @size bytes of @buf for the link, as packets of @stride
 * bytes, the last of which may be shorter. Consumes @buf.
 */
void rdgram_host_transmit(struct rdgram_endpoint *ep, struct rdgram_dest *dest,
			  struct rdgram_netbuf *buf, u32 size, u32 stride, bool ecn);

/* Bytes from the local address of @dest that wait in the host's own queues, below the link. */
u32 rdgram_host_queued(const struct rdgram_dest *dest);

/* Whether the local address with id @local can send to @to, which may come from the wire. */
bool rdgram_host_reaches(struct rdgram_endpoint *ep, u16 local, const struct rdgram_addr *to);
/*
 * With @cause, a netbuf that @local received from @to, packets go back the way that it came.
 * Returns NULL without memory, or if that address is gone.
 */
struct rdgram_dest *rdgram_host_dest_create(struct rdgram_endpoint *ep, u16 local,
					    const struct rdgram_addr *to,
					    const struct rdgram_netbuf *cause);
/* Another flow between the udp addresses of @dest, told apart by @entropy, which is not 0. */
struct rdgram_dest *rdgram_host_dest_flow(struct rdgram_endpoint *ep,
					  const struct rdgram_dest *dest, u16 entropy);
u16 rdgram_host_dest_local(const struct rdgram_dest *dest);
const struct rdgram_addr *rdgram_host_dest_remote(const struct rdgram_dest *dest);
void rdgram_host_dest_put(struct rdgram_dest *dest);
u32 rdgram_host_dest_mtu(const struct rdgram_dest *dest);

/* A port's lock nests in a queue's, and steering takes it without one. */
void rdgram_host_port_lock(struct rdgram_port *port);
void rdgram_host_port_unlock(struct rdgram_port *port);

/* For administrators and tracers, who only look. Where there is an @ep, @peer may be NULL. */
void rdgram_host_observe(struct rdgram_endpoint *ep, struct rdgram_peer *peer,
			 enum rdgram_notice type);
void rdgram_host_trace_submit(struct rdgram_core *core, const struct rdgram_op *op);
void rdgram_host_trace_drop(const struct rdgram_endpoint *ep, const struct rdgram_peer *peer,
			    enum rdgram_counter reason, u32 packets);
void rdgram_host_trace_retransmit(const struct rdgram_path *path, u32 size);
void rdgram_host_trace_state(const struct rdgram_peer *peer, u8 state);

#endif
