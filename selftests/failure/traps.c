// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Buffers whose page faults wait for the test to answer them. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

void trap_set(struct trap *trap, size_t len)
{
	struct uffdio_register range = { .mode = UFFDIO_REGISTER_MODE_MISSING, .range.len = len };
	struct uffdio_api api = { .api = UFFD_API };

	trap->buf = buffer_alloc(len);
	trap->len = len;
	trap->fd = CHECK_SYS(syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK));
	range.range.start = (uintptr_t)trap->buf;
	CHECK_SYS(ioctl(trap->fd, UFFDIO_API, &api));
	CHECK_SYS(ioctl(trap->fd, UFFDIO_REGISTER, &range));
}

void trap_await_fault(const struct trap *trap)
{
	struct pollfd fd = { .fd = trap->fd, .events = POLLIN };

	WAIT_UNTIL(poll(&fd, 1, 0) == 1);
	CHECK_EQ(fd.revents, POLLIN);
}

int trap_take_faults(const struct trap *trap)
{
	struct uffd_msg msg;
	int count = 0;

	while (read(trap->fd, &msg, sizeof(msg)) == sizeof(msg))
		count++;
	CHECK_EQ(errno, EAGAIN);
	return count;
}

void trap_answer(const struct trap *trap, const void *contents)
{
	struct uffdio_copy copy = {
		.dst = (uintptr_t)trap->buf, .src = (uintptr_t)contents, .len = trap->len,
	};

	CHECK_SYS(ioctl(trap->fd, UFFDIO_COPY, &copy));
}
