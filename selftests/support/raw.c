// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A queue driven through the kernel's ABI alone, without the library. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "raw.h"

int raw_ioctl(int fd, unsigned long request, const void *arg)
{
	return sys_result(ioctl(fd, request, arg));
}

int raw_device(void)
{
	return sys_result(open("/dev/rdgram", O_RDWR | O_CLOEXEC));
}

static int map_rings(struct raw_queue *queue)
{
	const struct rdgram_setup *setup = &queue->setup;
	char *map = mmap(NULL, setup->map_size, PROT_READ | PROT_WRITE, MAP_SHARED, queue->fd, 0);

	if (map == MAP_FAILED)
		return -errno;
	queue->map = map;
	queue->sq_head = (void *)(map + setup->sq_head_off);
	queue->sq_tail = (void *)(map + setup->sq_tail_off);
	queue->cq_head = (void *)(map + setup->cq_head_off);
	queue->cq_tail = (void *)(map + setup->cq_tail_off);
	queue->flags = (void *)(map + setup->flags_off);
	queue->sqes = (void *)(map + setup->sqes_off);
	queue->cqes = (void *)(map + setup->cqes_off);
	return 0;
}

int raw_open(struct raw_queue *queue, const struct rdgram_setup *setup)
{
	int err;

	*queue = (struct raw_queue){ .fd = raw_device() };
	if (queue->fd < 0)
		return queue->fd;
	if (setup)
		queue->setup = *setup;
	queue->setup.size = sizeof(queue->setup);
	err = raw_ioctl(queue->fd, RDGRAM_IOC_SETUP, &queue->setup) ?: map_rings(queue);
	if (err)
		close(queue->fd);
	return err;
}

void raw_close(struct raw_queue *queue)
{
	CHECK_SYS(munmap(queue->map, queue->setup.map_size));
	CHECK_SYS(close(queue->fd));
}

uint64_t raw_self_peer(const struct raw_queue *queue, uint32_t *endpoint)
{
	struct rdgram_endpoint_open open = { .size = sizeof(open), .addr = address_of(NULL, 0) };
	struct rdgram_peer_lookup lookup = { .size = sizeof(lookup) };

	CHECK_OK(raw_ioctl(queue->fd, RDGRAM_IOC_ENDPOINT_OPEN, &open));
	lookup.endpoint = open.endpoint;
	lookup.addr = open.addr;
	CHECK_OK(raw_ioctl(queue->fd, RDGRAM_IOC_PEER_LOOKUP, &lookup));
	*endpoint = open.endpoint;
	return lookup.peer;
}

void raw_push(const struct raw_queue *queue, const struct rdgram_sqe *sqe)
{
	uint32_t tail = *queue->sq_tail;

	CHECK_LT(tail - load_acquire(queue->sq_head), queue->setup.sq_entries);
	queue->sqes[tail & (queue->setup.sq_entries - 1)] = *sqe;
	store_release(queue->sq_tail, tail + 1);
}

int raw_submit(const struct raw_queue *queue)
{
	struct rdgram_enter enter = { .size = sizeof(enter), .flags = RDGRAM_ENTER_SUBMIT };

	CHECK_OK(raw_ioctl(queue->fd, RDGRAM_IOC_ENTER, &enter));
	return enter.refused;
}

bool raw_reap(const struct raw_queue *queue, struct rdgram_cqe *cqe)
{
	uint32_t head = *queue->cq_head;

	if (head == load_acquire(queue->cq_tail))
		return false;
	*cqe = queue->cqes[head & (queue->setup.cq_entries - 1)];
	/* The kernel sets the flag and then looks at the head; do the opposite. */
	__atomic_store_n(queue->cq_head, head + 1, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(queue->flags, __ATOMIC_SEQ_CST) & RDGRAM_RING_REAP_ENTER)
		CHECK_OK(raw_ioctl(queue->fd, RDGRAM_IOC_ENTER, NULL));
	return true;
}

struct rdgram_cqe raw_next_completion(const struct raw_queue *queue)
{
	struct rdgram_enter enter = {
		.size = sizeof(enter),
		.wait = RDGRAM_READY_COMPLETION,
		.deadline = patience(),
	};
	struct rdgram_cqe cqe;

	while (!raw_reap(queue, &cqe))
		CHECK_OK(raw_ioctl(queue->fd, RDGRAM_IOC_ENTER, &enter));
	return cqe;
}
