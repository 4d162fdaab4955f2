// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Opening and closing a queue. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "queue.h"

#define DEVICE		"/dev/rdgram"
#define STRUCT_SIZE_MAX	4096
#define ARENA_SIZE	262144
#define SERVER_FLAGS	(RDGRAM_QUEUE_READABLE_EVENTS | RDGRAM_QUEUE_THREADS)
#define KNOWN_FLAGS	(RDGRAM_QUEUE_ARENA | SERVER_FLAGS)

/* The kernel's rule for a struct that starts with its size, for the library's own. */
int rdgram_check_size(const void *object, size_t known)
{
	const unsigned char *bytes = object;
	uint32_t size = *(const uint32_t *)object;

	if (size < known)
		return -EINVAL;
	if (size > STRUCT_SIZE_MAX)
		return -E2BIG;
	for (size_t i = known; i < size; i++)
		if (bytes[i])
			return -E2BIG;
	return 0;
}

static int apply_opts(struct rdgram_setup *setup, const struct rdgram_queue_opts *opts)
{
	int err = rdgram_check_size(opts, sizeof(*opts));

	if (err)
		return err;
	if ((opts->flags & ~KNOWN_FLAGS) || opts->reserved)
		return -EINVAL;

	if (opts->flags & RDGRAM_QUEUE_READABLE_EVENTS)
		setup->flags = RDGRAM_SETUP_READABLE_EVENTS;
	setup->sq_entries = opts->sq_entries;
	setup->cq_entries = opts->cq_entries;
	setup->send_limit = opts->send_limit;
	setup->recv_limit = opts->recv_limit;
	setup->peer_send_limit = opts->peer_send_limit;
	setup->arena_size = opts->flags & RDGRAM_QUEUE_ARENA ? ARENA_SIZE : 0;
	return 0;
}

static int set_up(struct rdgram_queue *queue, uint32_t flags)
{
	int err = queue_ioctl(queue, RDGRAM_IOC_SETUP, &queue->setup);

	/* The first release has no arena and no flags, and the features will say so. */
	if (err == -E2BIG || (err == -EINVAL && queue->setup.flags)) {
		queue->setup.arena_size = 0;
		queue->setup.flags = 0;
		err = queue_ioctl(queue, RDGRAM_IOC_SETUP, &queue->setup);
	}
	return err ?: flags & SERVER_FLAGS ? queue_need(queue, RDGRAM_FEATURE_SERVERS) : 0;
}

/*
 * A forked child has the handle but not the rings. A flag that fork wipes
 * tells it so, with no system call and no fork handler.
 */
static int mark_owned(struct rdgram_queue *queue, enum queue_access access)
{
	uint8_t *owned = mmap(NULL, sizeof(*owned), PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int err;

	if (owned == MAP_FAILED)
		return -errno;
	if (madvise(owned, sizeof(*owned), MADV_WIPEONFORK)) {
		err = -errno;
		munmap(owned, sizeof(*owned));
		return err;
	}
	*owned = access;
	queue->access = owned;
	return 0;
}

static int map_rings(struct rdgram_queue *queue)
{
	const struct rdgram_setup *setup = &queue->setup;
	void *map = mmap(NULL, setup->map_size, PROT_READ | PROT_WRITE, MAP_SHARED, queue->fd, 0);

	if (map == MAP_FAILED)
		return -errno;

	queue->map = map;
	queue->sq_mask = setup->sq_entries - 1;
	queue->cq_mask = setup->cq_entries - 1;
	queue->sq_head = map + setup->sq_head_off;
	queue->sq_tail = map + setup->sq_tail_off;
	queue->cq_head = map + setup->cq_head_off;
	queue->cq_tail = map + setup->cq_tail_off;
	queue->flags = map + setup->flags_off;
	queue->sqes = map + setup->sqes_off;
	queue->cqes = map + setup->cqes_off;
	queue->inlines = map + setup->inlines_off;
	return 0;
}

int rdgram_queue_open(struct rdgram_queue **result, const struct rdgram_queue_opts *opts)
{
	struct rdgram_setup setup = { .size = sizeof(setup) };
	struct rdgram_queue *queue;
	uint32_t flags;
	int err;

	*result = NULL;
	err = opts ? apply_opts(&setup, opts) : 0;
	if (err)
		return err;
	flags = opts ? opts->flags : 0;

	queue = aligned_alloc(CACHE_LINE, sizeof(*queue));
	if (!queue)
		return -ENOMEM;
	memset(queue, 0, sizeof(*queue));
	queue->setup = setup;
	queue->memcheck = rdgram_memcheck_present();
	pthread_mutex_init(&queue->submit_lock, NULL);
	pthread_mutex_init(&queue->reap_lock, NULL);

	queue->fd = open(DEVICE, O_RDWR | O_CLOEXEC);
	if (queue->fd < 0) {
		/* A node with no module behind it is as good as none. */
		err = errno == ENODEV || errno == ENXIO ? -ENOENT : -errno;
		goto free_queue;
	}
	err = set_up(queue, flags);
	if (err)
		goto close_device;
	err = map_rings(queue);
	if (err)
		goto close_device;
	err = mark_owned(queue, flags & RDGRAM_QUEUE_THREADS ? ACCESS_LOCKED : ACCESS_DIRECT);
	if (err)
		goto unmap_rings;

	*result = queue;
	return 0;

unmap_rings:
	munmap(queue->map, queue->setup.map_size);
close_device:
	close(queue->fd);
free_queue:
	free(queue);
	return err;
}

int rdgram_queue_close(struct rdgram_queue *queue, uint64_t deadline)
{
	int err = 0;

	if (!queue)
		return 0;

	if (queue_owned(queue)) {
		err = rdgram_flush_for_close(queue, 0, deadline);
		/* Peers would take a bare munmap for a death. */
		rdgram_queue_shutdown(queue);
		munmap(queue->map, queue->setup.map_size);
	}
	close(queue->fd);
	munmap((void *)queue->access, sizeof(*queue->access));
	rdgram_blocking_free(queue);
	free(queue->held.entries);
	free(queue);
	return err;
}

int rdgram_queue_shutdown(struct rdgram_queue *queue)
{
	return queue_ioctl(queue, RDGRAM_IOC_SHUTDOWN, NULL);
}

int rdgram_queue_fd(const struct rdgram_queue *queue)
{
	return queue->fd;
}

int rdgram_queue_query(const struct rdgram_queue *queue, struct rdgram_queue_info *info)
{
	const struct rdgram_setup *setup = &queue->setup;
	int err = rdgram_check_size(info, sizeof(*info));

	if (err)
		return err;

	info->abi_version = setup->abi_version;
	info->sq_entries = setup->sq_entries;
	info->cq_entries = setup->cq_entries;
	info->send_limit = setup->send_limit;
	info->recv_limit = setup->recv_limit;
	info->peer_send_limit = setup->peer_send_limit;
	info->buffered_max = setup->buffered_max;
	info->features = setup->features;
	return 0;
}
