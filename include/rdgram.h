/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * librdgram: reliable datagram endpoints and completion queues.
 *
 * A call that can fail returns a negative errno. Deadlines are absolute
 * CLOCK_MONOTONIC nanoseconds: see rdgram_deadline() and RDGRAM_FOREVER. Set
 * the size field of a struct that has one, also where it is only filled in.
 *
 * On one queue, one thread at a time may submit (rdgram_submit, rdgram_post_*,
 * rdgram_cancel*) and one may reap (rdgram_reap). The blocking helpers do both.
 * Every other call but rdgram_queue_close is safe from any thread, and with
 * RDGRAM_QUEUE_THREADS so are those.
 */
#ifndef RDGRAM_H
#define RDGRAM_H

#include <stddef.h>
#include <stdint.h>

#include <linux/rdgram.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Room for any address as text, and for any event's sentence. */
#define RDGRAM_ADDR_STRLEN	128
#define RDGRAM_EVENT_STRLEN	384

struct rdgram_queue;

/* Have an arena, if the module can, so that RDGRAM_F_INLINE covers longer messages. */
#define RDGRAM_QUEUE_ARENA		(1U << 0)
/* An event gives POLLIN as well as POLLPRI. */
#define RDGRAM_QUEUE_READABLE_EVENTS	(1U << 1)
/* Any number of threads may submit, reap and use the blocking helpers at once. */
#define RDGRAM_QUEUE_THREADS		(1U << 2)

/* Sizes and limits of a queue, as in struct rdgram_setup; 0 is the default. */
struct rdgram_queue_opts {
	uint32_t size;
	uint32_t flags;
	uint32_t sq_entries;
	uint32_t cq_entries;
	uint32_t send_limit;
	uint32_t recv_limit;
	uint32_t peer_send_limit;
	uint32_t reserved;
};

/* The values in force. */
struct rdgram_queue_info {
	uint32_t size;
	uint32_t abi_version;
	uint32_t sq_entries;
	uint32_t cq_entries;
	uint32_t send_limit;
	uint32_t recv_limit;
	uint32_t peer_send_limit;
	uint32_t buffered_max;
	uint64_t features;
};

/* Addresses */

/* Parse "[udp|rdma://]host:port", resolving a host name. */
int rdgram_addr_parse(struct rdgram_addr *addr, const char *text);
/* Returns the length of the text, or -ENOSPC. */
int rdgram_addr_format(const struct rdgram_addr *addr, char *buf, size_t size);
/* The local address, with port 0, that reaches @remote on its link. */
int rdgram_addr_local(struct rdgram_addr *local, const struct rdgram_addr *remote);

/* Queues */

/* @opts may be NULL. */
int rdgram_queue_open(struct rdgram_queue **queue, const struct rdgram_queue_opts *opts);
/* Flush until @deadline, through signals, then free everything; returns the flush's result. */
int rdgram_queue_close(struct rdgram_queue *queue, uint64_t deadline);
/* Close every endpoint at once and fail waits with -ESHUTDOWN; frees nothing. */
int rdgram_queue_shutdown(struct rdgram_queue *queue);
/* For poll: POLLIN, call rdgram_reap; POLLPRI, an event; POLLOUT, room. */
int rdgram_queue_fd(const struct rdgram_queue *queue);
int rdgram_queue_query(const struct rdgram_queue *queue, struct rdgram_queue_info *info);

/* Endpoints and peers */

/* Read an endpoint key from a file, as the rdgram command does; returns its length. */
int rdgram_key_read(const char *path, void *key, size_t size);

/* @opts may be NULL. */
int rdgram_endpoint_open(struct rdgram_queue *queue, const struct rdgram_addr *addr,
			 const struct rdgram_endpoint_opts *opts, uint32_t *endpoint);
/* Flush until @deadline, through signals, then close whatever the result, and return it. */
int rdgram_endpoint_close(struct rdgram_queue *queue, uint32_t endpoint, uint64_t deadline);
/* Accept no new message or peer. RDGRAM_EVENT_ENDPOINT_DRAINED says when a close loses none. */
int rdgram_endpoint_drain(struct rdgram_queue *queue, uint32_t endpoint);
/* Use a further local address, on either link. Sets its port, if that was 0, and its id. */
int rdgram_endpoint_add_address(struct rdgram_queue *queue, uint32_t endpoint,
				struct rdgram_addr *addr);
/* Its paths are retired, and a peer that has no other ends with -ENODEV. */
int rdgram_endpoint_drop_address(struct rdgram_queue *queue, uint32_t endpoint,
				 const struct rdgram_addr *addr);
/* The address, with port and id, to give to others. */
int rdgram_endpoint_name(struct rdgram_queue *queue, uint32_t endpoint,
			 struct rdgram_addr *addr);
int rdgram_endpoint_query(struct rdgram_queue *queue, uint32_t endpoint,
			  struct rdgram_endpoint_info *info);

int rdgram_peer_lookup(struct rdgram_queue *queue, uint32_t endpoint,
		       const struct rdgram_addr *addr, uint64_t *peer);
/* Likewise, but in place of a peer that has ended or is draining it gives a new one. */
int rdgram_peer_reconnect(struct rdgram_queue *queue, uint32_t endpoint,
			  const struct rdgram_addr *addr, uint64_t *peer);
/* Have the handshake with a peer that was looked up by its id ask at @addr too. */
int rdgram_peer_add_address(struct rdgram_queue *queue, uint64_t peer,
			    const struct rdgram_addr *addr);
int rdgram_peer_set_context(struct rdgram_queue *queue, uint64_t peer, uint64_t context);
int rdgram_peer_query(struct rdgram_queue *queue, uint64_t peer, struct rdgram_peer_info *info);
/* One of a peer's paths, counted from 0, or -ENOENT past the last. */
int rdgram_path_query(struct rdgram_queue *queue, uint64_t peer, uint32_t index,
		      struct rdgram_path_info *info);

/* Regions */

/* Let peers of region->endpoint use its memory. Sets region->key, unless that is the caller's. */
int rdgram_region_register(struct rdgram_queue *queue, struct rdgram_region *region);
/* On return the memory is no longer touched. Operations that were under way fail. */
int rdgram_region_deregister(struct rdgram_queue *queue, uint32_t endpoint, uint64_t key);

/* Operations */

/*
 * Submit @count operations in order, with one system call a ringful. Returns
 * how many were accepted, stopping at the first that is refused; if that is
 * the very first, returns why. A refused operation has no completion.
 */
int rdgram_submit(struct rdgram_queue *queue, const struct rdgram_sqe *sqes, unsigned int count);

/* Submit one tagged operation. Each returns 0, or why it was refused. */
int rdgram_post_send(struct rdgram_queue *queue, uint64_t peer, const void *buf, size_t len,
		     uint64_t tag, unsigned int flags, uint64_t cookie);
int rdgram_post_recv(struct rdgram_queue *queue, uint32_t endpoint, uint64_t peer, void *buf,
		     size_t len, uint64_t tag, uint64_t ignore, unsigned int flags,
		     uint64_t cookie);
int rdgram_post_peek(struct rdgram_queue *queue, uint32_t endpoint, uint64_t peer, uint64_t tag,
		     uint64_t ignore, unsigned int flags, uint64_t cookie);
/*
 * Receive messages one behind the other, until less than @minimum bytes are left. Each has a
 * completion with RDGRAM_F_MORE and its address as the token. One with -EXFULL says that the pool
 * takes no more, and the last, without that flag, frees @buf.
 */
int rdgram_post_pool(struct rdgram_queue *queue, uint32_t endpoint, uint64_t peer, void *buf,
		     size_t len, size_t minimum, uint64_t tag, uint64_t ignore, unsigned int flags,
		     uint64_t cookie);
/* Receive the message that a peek or a pool has claimed; with RDGRAM_F_DROP, throw it away. */
int rdgram_post_claimed(struct rdgram_queue *queue, uint32_t endpoint, uint64_t token, void *buf,
			size_t len, unsigned int flags, uint64_t cookie);
/*
 * Submit one operation on the bytes from @offset on of the region that has @key at @peer. With
 * RDGRAM_F_DATA, a write gives its target a completion with @data, which is otherwise 0.
 */
int rdgram_post_write(struct rdgram_queue *queue, uint64_t peer, const void *buf, size_t len,
		      uint64_t key, uint64_t offset, uint64_t data, unsigned int flags,
		      uint64_t cookie);
int rdgram_post_read(struct rdgram_queue *queue, uint64_t peer, void *buf, size_t len,
		     uint64_t key, uint64_t offset, unsigned int flags, uint64_t cookie);
int rdgram_post_atomic(struct rdgram_queue *queue, uint64_t peer,
		       const struct rdgram_atomic *atomic, uint64_t key, uint64_t offset,
		       unsigned int flags, uint64_t cookie);
/*
 * Complete the oldest unmatched receive or peek that has @cookie with
 * -ECANCELED, or return -ENOENT. The cancel has no completion of its own.
 */
int rdgram_cancel(struct rdgram_queue *queue, uint64_t cookie);
/* Likewise for a receive, and throw its message away when that comes. */
int rdgram_cancel_and_drop(struct rdgram_queue *queue, uint64_t cookie);
/*
 * Complete the oldest send to @peer that has @cookie with -ECANCELED, at once. With
 * RDGRAM_F_WAIT in @flags the peer is asked first, and the outcome is NEVER or DELIVERED.
 */
int rdgram_cancel_send(struct rdgram_queue *queue, uint64_t peer, uint64_t cookie,
		       unsigned int flags);

/* Take up to @count completions without waiting; returns how many. */
int rdgram_reap(struct rdgram_queue *queue, struct rdgram_cqe *cqes, unsigned int count);
/* Completions reaped so far, to compare with an event's or discard's position. */
uint64_t rdgram_reaped(const struct rdgram_queue *queue);
/* Sleep until one of RDGRAM_READY_* in @what holds; returns those that do. */
int rdgram_wait(struct rdgram_queue *queue, unsigned int what, uint64_t deadline);
/* End the present wait, or the next one, with RDGRAM_READY_WOKEN. */
int rdgram_wake(struct rdgram_queue *queue);

/* Blocking helpers. Other completions are kept for rdgram_reap. */

/*
 * Send a tagged message and wait until the receiving host holds it. After
 * -EINTR or -ETIMEDOUT the send may still be under way, and owns @buf: repeat
 * the call to go on waiting for it, flush, or discard the peer.
 */
int rdgram_send(struct rdgram_queue *queue, uint64_t peer, const void *buf, size_t len,
		uint64_t tag, uint64_t deadline);
/*
 * Likewise, but at @deadline, a signal or a wake the send is cancelled, so @buf is
 * always the caller's again. @cqe, which may be NULL, gets the outcome.
 */
int rdgram_send_or_cancel(struct rdgram_queue *queue, uint64_t peer, const void *buf, size_t len,
			  uint64_t tag, struct rdgram_cqe *cqe, uint64_t deadline);
/*
 * Receive a tagged message. Returns its status, and the rest in @cqe if that
 * is not NULL. After -EINTR or -ETIMEDOUT nothing was received; a message
 * that has begun to arrive is seen to its end.
 */
int rdgram_recv(struct rdgram_queue *queue, uint32_t endpoint, uint64_t peer, void *buf,
		size_t len, uint64_t tag, uint64_t ignore, struct rdgram_cqe *cqe,
		uint64_t deadline);
/*
 * Likewise, but never waits past @deadline, a signal or a wake. If a message
 * is then arriving, returns -EINPROGRESS with its sender in @cqe: the receive
 * goes on, and rdgram_reap gives its completion, with @cookie.
 */
int rdgram_recv_until(struct rdgram_queue *queue, uint32_t endpoint, uint64_t peer, void *buf,
		      size_t len, uint64_t tag, uint64_t ignore, uint64_t cookie,
		      struct rdgram_cqe *cqe, uint64_t deadline);
/* Like rdgram_recv, for one reply: after -ETIMEDOUT, it is thrown away when it comes. */
int rdgram_recv_or_drop(struct rdgram_queue *queue, uint64_t peer, void *buf, size_t len,
			uint64_t tag, struct rdgram_cqe *cqe, uint64_t deadline);

/* Failure handling. With @peer 0 these cover all peers of @endpoint. */

/*
 * Wait for the sends submitted so far. @mark may be NULL; otherwise start it
 * at 0, and a call repeated with it waits for no later sends.
 */
int rdgram_flush(struct rdgram_queue *queue, uint32_t endpoint, uint64_t peer,
		 uint64_t deadline, uint64_t *mark);
int rdgram_flush_async(struct rdgram_queue *queue, uint32_t endpoint, uint64_t peer,
		       uint64_t cookie);
/* @position may be NULL. */
int rdgram_discard(struct rdgram_queue *queue, uint32_t endpoint, uint64_t peer,
		   uint64_t *position);
/* Returns 0, or -EAGAIN, without a system call, when there is no event. */
int rdgram_get_event(struct rdgram_queue *queue, struct rdgram_event *event);

/* Text and time */

/* A constant sentence for any status that rdgram returns. */
const char *rdgram_strerror(int status);
/* A sentence that names the peer and the cause; returns its length or -ENOSPC. */
int rdgram_event_format(const struct rdgram_event *event, char *buf, size_t size);
/* The deadline @timeout_ns from now. */
uint64_t rdgram_deadline(uint64_t timeout_ns);
const char *rdgram_version(void);

#ifdef __cplusplus
}
#endif

#endif /* RDGRAM_H */
