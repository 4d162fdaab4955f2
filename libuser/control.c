// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The calls that are an ioctl each: endpoints, peers, flush, discard and events. */
#include "queue.h"

/* Have the kernel fill in the caller's struct, which starts with its size. */
static int query(struct rdgram_queue *queue, unsigned long request, void *result)
{
	int err = queue_ioctl(queue, request, result);

	if (!err && queue->memcheck)
		rdgram_memcheck_define(result, *(const uint32_t *)result);
	return err;
}

static int flush(struct rdgram_queue *queue, uint32_t endpoint, uint64_t peer, uint64_t deadline,
		 uint64_t *mark)
{
	struct rdgram_flush arg = {
		.size = sizeof(arg),
		.endpoint = endpoint,
		.peer = peer,
		.deadline = deadline,
		.mark = mark ? *mark : 0,
	};
	int err = queue_ioctl(queue, RDGRAM_IOC_FLUSH, &arg);

	if (mark)
		*mark = arg.mark;
	return err;
}

/* A close cannot be repeated, so a signal must not cut its flush short. */
int rdgram_flush_for_close(struct rdgram_queue *queue, uint32_t endpoint, uint64_t deadline)
{
	uint64_t mark = 0;
	int err;

	do
		err = flush(queue, endpoint, 0, deadline, &mark);
	while (err == -EINTR);
	return err;
}

static uint64_t features_of(const struct rdgram_endpoint_opts *opts)
{
	uint32_t flags = opts->size >= offsetof(typeof(*opts), budget) ? opts->flags : 0;
	bool flows = opts->size >= sizeof(*opts) && opts->flows;

	return (flags & RDGRAM_ENDPOINT_SHARED ? RDGRAM_FEATURE_SERVERS : 0) |
	       (flags & RDGRAM_ENDPOINT_PATH_EVENTS || flows ? RDGRAM_FEATURE_PATHS : 0);
}

int rdgram_endpoint_open(struct rdgram_queue *queue, const struct rdgram_addr *addr,
			 const struct rdgram_endpoint_opts *opts, uint32_t *endpoint)
{
	struct rdgram_endpoint_open arg = {
		.size = sizeof(arg),
		.opts = (uintptr_t)opts,
		.addr = *addr,
	};
	int err = queue_ioctl(queue, RDGRAM_IOC_ENDPOINT_OPEN, &arg);

	if (!err)
		*endpoint = arg.endpoint;
	if ((err == -EINVAL || err == -E2BIG) && opts)
		err = queue_need(queue, features_of(opts)) ?: err;
	return err;
}

int rdgram_endpoint_close(struct rdgram_queue *queue, uint32_t endpoint, uint64_t deadline)
{
	int err;

	/* To a flush, endpoint 0 would be the whole queue. */
	if (!endpoint)
		return -EBADF;

	err = rdgram_flush_for_close(queue, endpoint, deadline);
	return queue_ioctl(queue, RDGRAM_IOC_ENDPOINT_CLOSE, (void *)(uintptr_t)endpoint) ?: err;
}

int rdgram_endpoint_drain(struct rdgram_queue *queue, uint32_t endpoint)
{
	return queue_need(queue, RDGRAM_FEATURE_SERVERS) ?:
	       queue_ioctl(queue, RDGRAM_IOC_ENDPOINT_DRAIN, (void *)(uintptr_t)endpoint);
}

int rdgram_endpoint_add_address(struct rdgram_queue *queue, uint32_t endpoint,
				struct rdgram_addr *addr)
{
	struct rdgram_endpoint_address arg = { sizeof(arg), endpoint, *addr };
	int err = queue_need(queue, RDGRAM_FEATURE_PATHS) ?:
		  queue_ioctl(queue, RDGRAM_IOC_ADDRESS_ADD, &arg);

	if (!err)
		*addr = arg.addr;
	return err;
}

int rdgram_endpoint_drop_address(struct rdgram_queue *queue, uint32_t endpoint,
				 const struct rdgram_addr *addr)
{
	struct rdgram_endpoint_address arg = { sizeof(arg), endpoint, *addr };

	return queue_need(queue, RDGRAM_FEATURE_PATHS) ?:
	       queue_ioctl(queue, RDGRAM_IOC_ADDRESS_DROP, &arg);
}

int rdgram_endpoint_name(struct rdgram_queue *queue, uint32_t endpoint, struct rdgram_addr *addr)
{
	struct rdgram_endpoint_info info = { .size = sizeof(info) };
	int err = rdgram_endpoint_query(queue, endpoint, &info);

	if (!err)
		*addr = info.addr;
	return err;
}

int rdgram_endpoint_query(struct rdgram_queue *queue, uint32_t endpoint,
			  struct rdgram_endpoint_info *info)
{
	if (info->size < offsetof(struct rdgram_endpoint_info, addr))
		return -EINVAL;
	info->endpoint = endpoint;
	return query(queue, RDGRAM_IOC_ENDPOINT_QUERY, info);
}

static int look_up(struct rdgram_queue *queue, uint32_t endpoint, const struct rdgram_addr *addr,
		   uint32_t flags, uint64_t *peer)
{
	struct rdgram_peer_lookup arg = {
		.size = sizeof(arg),
		.endpoint = endpoint,
		.addr = *addr,
		.flags = flags,
	};
	int err = queue_ioctl(queue, RDGRAM_IOC_PEER_LOOKUP, &arg);

	if (!err)
		*peer = arg.peer;
	return err;
}

int rdgram_peer_lookup(struct rdgram_queue *queue, uint32_t endpoint,
		       const struct rdgram_addr *addr, uint64_t *peer)
{
	return look_up(queue, endpoint, addr, 0, peer);
}

int rdgram_peer_reconnect(struct rdgram_queue *queue, uint32_t endpoint,
			  const struct rdgram_addr *addr, uint64_t *peer)
{
	return queue_need(queue, RDGRAM_FEATURE_SERVERS) ?:
	       look_up(queue, endpoint, addr, RDGRAM_LOOKUP_USABLE, peer);
}

int rdgram_peer_add_address(struct rdgram_queue *queue, uint64_t peer,
			    const struct rdgram_addr *addr)
{
	struct rdgram_peer_address arg = { .size = sizeof(arg), .peer = peer, .addr = *addr };

	return queue_need(queue, RDGRAM_FEATURE_PATHS) ?:
	       queue_ioctl(queue, RDGRAM_IOC_PEER_ADDRESS, &arg);
}

int rdgram_peer_set_context(struct rdgram_queue *queue, uint64_t peer, uint64_t context)
{
	struct rdgram_peer_context arg = { .size = sizeof(arg), .peer = peer, .context = context };

	return queue_ioctl(queue, RDGRAM_IOC_PEER_CONTEXT, &arg);
}

int rdgram_peer_query(struct rdgram_queue *queue, uint64_t peer, struct rdgram_peer_info *info)
{
	if (info->size < offsetof(struct rdgram_peer_info, context))
		return -EINVAL;
	info->peer = peer;
	return query(queue, RDGRAM_IOC_PEER_QUERY, info);
}

int rdgram_path_query(struct rdgram_queue *queue, uint64_t peer, uint32_t index,
		      struct rdgram_path_info *info)
{
	if (info->size < offsetof(struct rdgram_path_info, id))
		return -EINVAL;
	info->index = index;
	info->peer = peer;
	return queue_need(queue, RDGRAM_FEATURE_PATHS) ?: query(queue, RDGRAM_IOC_PATH_QUERY, info);
}

int rdgram_region_register(struct rdgram_queue *queue, struct rdgram_region *region)
{
	int err = queue_need(queue, RDGRAM_FEATURE_REGIONS) ?:
		  queue_ioctl(queue, RDGRAM_IOC_REGION_REGISTER, region);

	/* Peers write it unseen. A vast region is a whole address space, and no buffer. */
	if (!err && queue->memcheck && region->flags & RDGRAM_REGION_WRITE &&
	    region->len <= UINT32_MAX)
		rdgram_memcheck_define((const void *)(uintptr_t)region->addr, region->len);
	return err;
}

int rdgram_region_deregister(struct rdgram_queue *queue, uint32_t endpoint, uint64_t key)
{
	struct rdgram_region arg = { .size = sizeof(arg), .endpoint = endpoint, .key = key };

	return queue_need(queue, RDGRAM_FEATURE_REGIONS) ?:
	       queue_ioctl(queue, RDGRAM_IOC_REGION_DEREGISTER, &arg);
}

int rdgram_flush(struct rdgram_queue *queue, uint32_t endpoint, uint64_t peer,
		 uint64_t deadline, uint64_t *mark)
{
	int err = flush(queue, endpoint, peer, deadline, mark);

	if (queue_owned(queue) && err != -ETIMEDOUT && err != -EINTR && err != -EBADF)
		rdgram_send_note_flush(queue, endpoint, peer, err);
	return err;
}

int rdgram_flush_async(struct rdgram_queue *queue, uint32_t endpoint, uint64_t peer,
		       uint64_t cookie)
{
	struct rdgram_flush arg = {
		.size = sizeof(arg),
		.flags = RDGRAM_FLUSH_ASYNC,
		.endpoint = endpoint,
		.peer = peer,
		.cookie = cookie,
	};

	return queue_ioctl(queue, RDGRAM_IOC_FLUSH, &arg);
}

int rdgram_discard(struct rdgram_queue *queue, uint32_t endpoint, uint64_t peer,
		   uint64_t *position)
{
	struct rdgram_discard arg = { .size = sizeof(arg), .endpoint = endpoint, .peer = peer };
	int err = queue_ioctl(queue, RDGRAM_IOC_DISCARD, &arg);

	if (!err && position)
		*position = arg.position;
	return err;
}

int rdgram_get_event(struct rdgram_queue *queue, struct rdgram_event *event)
{
	if (!queue_owned(queue))
		return -EPERM;
	if (!(load_acquire(queue->flags) & RDGRAM_RING_EVENT))
		return -EAGAIN;
	return query(queue, RDGRAM_IOC_GET_EVENT, event);
}
