// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Calls that submit one operation. */
#include "queue.h"

int rdgram_post_send(struct rdgram_queue *queue, uint64_t peer, const void *buf, size_t len,
		     uint64_t tag, unsigned int flags, uint64_t cookie)
{
	struct rdgram_sqe sqe = {
		.opcode = RDGRAM_OP_SEND,
		.flags = RDGRAM_F_TAGGED | flags,
		.cookie = cookie,
		.peer = peer,
		.buf = (uintptr_t)buf,
		.len = len,
		.tag = tag,
	};

	return flags > UINT16_MAX ? -EINVAL : rdgram_submit_one(queue, &sqe);
}

int rdgram_post_recv(struct rdgram_queue *queue, uint32_t endpoint, uint64_t peer, void *buf,
		     size_t len, uint64_t tag, uint64_t ignore, unsigned int flags,
		     uint64_t cookie)
{
	struct rdgram_sqe sqe = {
		.opcode = RDGRAM_OP_RECV,
		.flags = RDGRAM_F_TAGGED | flags,
		.endpoint = endpoint,
		.cookie = cookie,
		.peer = peer,
		.buf = (uintptr_t)buf,
		.len = len,
		.tag = tag,
		.ignore = ignore,
	};

	return flags > UINT16_MAX ? -EINVAL : rdgram_submit_one(queue, &sqe);
}

int rdgram_post_peek(struct rdgram_queue *queue, uint32_t endpoint, uint64_t peer, uint64_t tag,
		     uint64_t ignore, unsigned int flags, uint64_t cookie)
{
	struct rdgram_sqe sqe = {
		.opcode = RDGRAM_OP_PEEK,
		.flags = RDGRAM_F_TAGGED | flags,
		.endpoint = endpoint,
		.cookie = cookie,
		.peer = peer,
		.tag = tag,
		.ignore = ignore,
	};

	return flags > UINT16_MAX ? -EINVAL : rdgram_submit_one(queue, &sqe);
}

int rdgram_post_pool(struct rdgram_queue *queue, uint32_t endpoint, uint64_t peer, void *buf,
		     size_t len, size_t minimum, uint64_t tag, uint64_t ignore, unsigned int flags,
		     uint64_t cookie)
{
	struct rdgram_sqe sqe = {
		.opcode = RDGRAM_OP_RECV,
		.flags = RDGRAM_F_TAGGED | RDGRAM_F_POOL | flags,
		.endpoint = endpoint,
		.cookie = cookie,
		.peer = peer,
		.buf = (uintptr_t)buf,
		.len = len,
		.tag = tag,
		.ignore = ignore,
		.data = minimum,
	};

	return flags > UINT16_MAX ? -EINVAL :
	       queue_need_servers(queue) ?: rdgram_submit_one(queue, &sqe);
}

int rdgram_post_claimed(struct rdgram_queue *queue, uint32_t endpoint, uint64_t token, void *buf,
			size_t len, unsigned int flags, uint64_t cookie)
{
	struct rdgram_sqe sqe = {
		.opcode = RDGRAM_OP_RECV,
		.flags = RDGRAM_F_CLAIM | flags,
		.endpoint = endpoint,
		.cookie = cookie,
		.buf = (uintptr_t)buf,
		.len = len,
		.data = token,
	};

	return flags > UINT16_MAX ? -EINVAL : rdgram_submit_one(queue, &sqe);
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

	return queue_need_servers(queue) ?: rdgram_submit_one(queue, &sqe);
}

int rdgram_cancel_send(struct rdgram_queue *queue, uint64_t peer, uint64_t cookie,
		       unsigned int flags)
{
	struct rdgram_sqe sqe = {
		.opcode = RDGRAM_OP_CANCEL_SEND,
		.flags = flags,
		.cookie = cookie,
		.peer = peer,
	};

	return flags > UINT16_MAX ? -EINVAL :
	       queue_need_servers(queue) ?: rdgram_submit_one(queue, &sqe);
}
