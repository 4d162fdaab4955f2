// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Wait objects. One is an epoll fd over a bell and whatever its owner adds.
 * The bell, an eventfd, tells of what another thread has done meanwhile.
 */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "provider.h"

#define NS_PER_MS	1000000ULL

bool rdfi_wait_supported(enum fi_wait_obj kind)
{
	return kind == FI_WAIT_NONE || kind == FI_WAIT_UNSPEC || kind == FI_WAIT_FD ||
	       kind == FI_WAIT_YIELD;
}

int rdfi_wait_watch(int epoll_fd, int fd)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLPRI };

	return epoll_fd >= 0 && epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) ? -errno : 0;
}

/* A forked child shares the epoll fd, and must leave it as it is. */
void rdfi_wait_unwatch(int epoll_fd, int fd, pid_t owner)
{
	if (epoll_fd >= 0 && owner == getpid())
		epoll_ctl(epoll_fd, EPOLL_CTL_DEL, fd, NULL);
}

/* The caller closes @wait after a failure too. */
int rdfi_wait_open(struct rdfi_wait *wait, enum fi_wait_obj kind)
{
	*wait = (struct rdfi_wait){ .epoll_fd = -1, .bell_fd = -1 };
	if (kind == FI_WAIT_NONE)
		return 0;
	wait->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (wait->epoll_fd < 0)
		return -errno;
	wait->bell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return wait->bell_fd < 0 ? -errno : rdfi_wait_watch(wait->epoll_fd, wait->bell_fd);
}

void rdfi_wait_close(struct rdfi_wait *wait)
{
	if (wait->epoll_fd >= 0)
		close(wait->epoll_fd);
	if (wait->bell_fd >= 0)
		close(wait->bell_fd);
}

int rdfi_wait_control(const struct rdfi_wait *wait, int command, void *arg)
{
	if (command == FI_GETWAITOBJ) {
		*(enum fi_wait_obj *)arg = wait->epoll_fd < 0 ? FI_WAIT_NONE : FI_WAIT_FD;
		return 0;
	}
	if (command != FI_GETWAIT)
		return -FI_ENOSYS;
	if (wait->epoll_fd < 0)
		return -FI_ENODATA;
	*(int *)arg = wait->epoll_fd;
	return 0;
}

void rdfi_wait_ring(struct rdfi_wait *wait, bool ring)
{
	eventfd_t value;

	if (wait->bell_fd < 0 || ring == wait->ringing)
		return;
	if (ring)
		eventfd_write(wait->bell_fd, 1);
	else
		eventfd_read(wait->bell_fd, &value);
	wait->ringing = ring;
}

uint64_t rdfi_wait_deadline(int timeout_ms)
{
	return timeout_ms < 0 ? RDGRAM_FOREVER : rdgram_deadline(timeout_ms * NS_PER_MS);
}

/* Drops @lock meanwhile. Returns 0, -ETIMEDOUT if @deadline had passed, or -EINTR. */
int rdfi_wait_sleep(struct rdfi_wait *wait, pthread_mutex_t *lock, uint64_t deadline)
{
	struct pollfd entry = { .fd = wait->epoll_fd, .events = POLLIN };
	int timeout = -1, ready;

	if (deadline != RDGRAM_FOREVER) {
		uint64_t now = rdgram_deadline(0);

		if (now >= deadline)
			return -ETIMEDOUT;
		timeout = (deadline - now + NS_PER_MS - 1) / NS_PER_MS;
	}
	wait->sleepers++;
	pthread_mutex_unlock(lock);
	ready = poll(&entry, 1, timeout);
	pthread_mutex_lock(lock);
	wait->sleepers--;
	return ready < 0 ? -EINTR : 0;
}
