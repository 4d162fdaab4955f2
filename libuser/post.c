// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Calls that submit one operation. */
#include "queue.h"

/* Add the caller's @flags to @sqe, and submit it if the module has these @features. */
static int post(struct rdgram_queue *queue, struct rdgram_sqe *sqe, unsigned int flags,
		uint64_t features)
{
	if (flags > UINT16_MAX)
		return -EINVAL;
	sqe->flags |= flags;
	return queue_need(queue, features) ?: rdgram_submit_one(queue, sqe);
}

int rdgram_post_send(struct rdgram_queue *queue, uint64_t peer, const void *buf, size_t len,
		     uint64_t tag, unsigned int flags, uint64_t cookie)
{
	struct rdgram_sqe sqe = send_entry(peer, buf, len, tag);

	sqe.cookie = cookie;
	return post(queue, &sqe, flags,
		    flags & (RDGRAM_F_FENCE | RDGRAM_F_PLACED) ? RDGRAM_FEATURE_REGIONS : 0);
}

int rdgram_post_recv(struct rdgram_queue *queue, uint32_t endpoint, uint64_t peer, void *buf,
		     size_t len, uint64_t tag, uint64_t ignore, unsigned int flags,
		     uint64_t cookie)
{
	struct rdgram_sqe sqe = {
		.opcode = RDGRAM_OP_RECV,
		.flags = RDGRAM_F_TAGGED,
		.endpoint = endpoint,
		.cookie = cookie,
		.peer = peer,
		.buf = (uintptr_t)buf,
		.len = len,
		.tag = tag,
		.ignore = ignore,
	};

	return post(queue, &sqe, flags, 0);
}

int rdgram_post_peek(struct rdgram_queue *queue, uint32_t endpoint, uint64_t peer, uint64_t tag,
		     uint64_t ignore, unsigned int flags, uint64_t cookie)
{
	struct rdgram_sqe sqe = {
		.opcode = RDGRAM_OP_PEEK,
		.flags = RDGRAM_F_TAGGED,
		.endpoint = endpoint,
		.cookie = cookie,
		.peer = peer,
		.tag = tag,
		.ignore = ignore,
	};

	return post(queue, &sqe, flags, 0);
}

int rdgram_post_pool(struct rdgram_queue *queue, uint32_t endpoint, uint64_t peer, void *buf,
		     size_t len, size_t minimum, uint64_t tag, uint64_t ignore, unsigned int flags,
		     uint64_t cookie)
{
	struct rdgram_sqe sqe = {
		.opcode = RDGRAM_OP_RECV,
		.flags = RDGRAM_F_TAGGED | RDGRAM_F_POOL,
		.endpoint = endpoint,
		.cookie = cookie,
		.peer = peer,
		.buf = (uintptr_t)buf,
		.len = len,
		.tag = tag,
		.ignore = ignore,
		.data = minimum,
	};

	return post(queue, &sqe, flags, RDGRAM_FEATURE_SERVERS);
}

int rdgram_post_claimed(struct rdgram_queue *queue, uint32_t endpoint, uint64_t token, void *buf,
			size_t len, unsigned int flags, uint64_t cookie)
{
	struct rdgram_sqe sqe = {
		.opcode = RDGRAM_OP_RECV,
		.flags = RDGRAM_F_CLAIM,
		.endpoint = endpoint,
		.cookie = cookie,
		.buf = (uintptr_t)buf,
		.len = len,
		.data = token,
	};

	return post(queue, &sqe, flags, 0);
}

static struct rdgram_sqe access_entry(uint8_t opcode, uint64_t peer, const void *buf, size_t len,
				      uint64_t key, uint64_t offset, uint64_t cookie)
{
	return (struct rdgram_sqe){
		.opcode = opcode,
		.cookie = cookie,
		.peer = peer,
		.buf = (uintptr_t)buf,
		.len = len,
		.tag = key,
		.ignore = offset,
	};
}

int rdgram_post_write(struct rdgram_queue *queue, uint64_t peer, const void *buf, size_t len,
		      uint64_t key, uint64_t offset, uint64_t data, unsigned int flags,
		      uint64_t cookie)
{
	struct rdgram_sqe sqe = access_entry(RDGRAM_OP_WRITE, peer, buf, len, key, offset, cookie);

	sqe.data = data;
	return post(queue, &sqe, flags, RDGRAM_FEATURE_REGIONS);
}

int rdgram_post_read(struct rdgram_queue *queue, uint64_t peer, void *buf, size_t len,
		     uint64_t key, uint64_t offset, unsigned int flags, uint64_t cookie)
{
	struct rdgram_sqe sqe = access_entry(RDGRAM_OP_READ, peer, buf, len, key, offset, cookie);

	return post(queue, &sqe, flags, RDGRAM_FEATURE_REGIONS);
}

int rdgram_post_atomic(struct rdgram_queue *queue, uint64_t peer,
		       const struct rdgram_atomic *atomic, uint64_t key, uint64_t offset,
		       unsigned int flags, uint64_t cookie)
{
	struct rdgram_sqe sqe = access_entry(RDGRAM_OP_ATOMIC, peer, atomic, 0, key, offset,
					     cookie);

	return post(queue, &sqe, flags, RDGRAM_FEATURE_REGIONS);
}

int rdgram_cancel(struct rdgram_queue *queue, uint64_t cookie)
{
	struct rdgram_sqe sqe = { .opcode = RDGRAM_OP_CANCEL, .cookie = cookie };

	return rdgram_submit_one(queue, &sqe);
}

int rdgram_cancel_and_drop(struct rdgram_queue *queue, uint64_t cookie)
{
	struct rdgram_sqe sqe = {
		.opcode = RDGRAM_OP_CANCEL,
		.flags = RDGRAM_F_DROP,
		.cookie = cookie,
	};

	return post(queue, &sqe, 0, RDGRAM_FEATURE_SERVERS);
}

int rdgram_cancel_send(struct rdgram_queue *queue, uint64_t peer, uint64_t cookie,
		       unsigned int flags)
{
	struct rdgram_sqe sqe = {
		.opcode = RDGRAM_OP_CANCEL_SEND,
		.cookie = cookie,
		.peer = peer,
	};

	return post(queue, &sqe, flags, RDGRAM_FEATURE_SERVERS);
}
