// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Running under valgrind, which cannot see what the module writes. Its headers
 * are all that this needs, and a queue calls in here only when it is present.
 */
#include <sys/uio.h>

#include "queue.h"

#ifdef HAVE_VALGRIND
#include <valgrind/memcheck.h>
#else
#define RUNNING_ON_VALGRIND					0
#define VALGRIND_CHECK_MEM_IS_ADDRESSABLE(start, len)		1
#define VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(start, len)	0
#endif

bool rdgram_memcheck_present(void)
{
	return RUNNING_ON_VALGRIND;
}

/* Memory that is freed, or past the end of a block, stays an error to use. */
void rdgram_memcheck_define(const void *start, size_t len)
{
	(void)VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(start, len);
}

int rdgram_memcheck_ioctl(int fd, unsigned long request, void *arg)
{
	int ret = ioctl(fd, RDGRAM_IOC_ALIAS(request), arg);

	/* The first release has no aliases. */
	return ret < 0 && errno == ENOTTY ? ioctl(fd, request, arg) : ret;
}

static void define_iovecs(const struct iovec *iov, uint64_t count)
{
	if (count > RDGRAM_IOV_MAX || VALGRIND_CHECK_MEM_IS_ADDRESSABLE(iov, count * sizeof(*iov)))
		return;
	for (uint64_t i = 0; i < count; i++)
		rdgram_memcheck_define(iov[i].iov_base, iov[i].iov_len);
}

static void define_results(const struct rdgram_atomic *atomic)
{
	if (!VALGRIND_CHECK_MEM_IS_ADDRESSABLE(atomic, sizeof(*atomic)) && atomic->results)
		rdgram_memcheck_define((const void *)(uintptr_t)atomic->results,
				       (size_t)atomic->count * atomic->width);
}

/*
 * A completion does not name its buffer, cookies need not differ, and a quiet
 * receive has no completion at all. So a buffer is defined as it is submitted.
 */
void rdgram_memcheck_submit(const struct rdgram_sqe *sqes, unsigned int count)
{
	for (const struct rdgram_sqe *sqe = sqes; sqe < sqes + count; sqe++) {
		const void *buf = (const void *)(uintptr_t)sqe->buf;

		if (sqe->opcode == RDGRAM_OP_ATOMIC)
			define_results(buf);
		if (sqe->opcode != RDGRAM_OP_RECV && sqe->opcode != RDGRAM_OP_READ)
			continue;
		if (sqe->flags & RDGRAM_F_IOVEC)
			define_iovecs(buf, sqe->len);
		else
			rdgram_memcheck_define(buf, sqe->len);
	}
}
