// SPDX-License-Identifier: GPL-2.0 OR MIT
/* libfabric calls through its tables unchecked, so even these must be filled. */
#include <rdma/fi_collective.h>

#include "provider.h"

long rdfi_unsupported(void)
{
	return -FI_ENOSYS;
}

struct fi_ops_rma rdfi_no_rma_ops = {
	.size = sizeof(struct fi_ops_rma),
	.read = RDFI_UNSUPPORTED,
	.readv = RDFI_UNSUPPORTED,
	.readmsg = RDFI_UNSUPPORTED,
	.write = RDFI_UNSUPPORTED,
	.writev = RDFI_UNSUPPORTED,
	.writemsg = RDFI_UNSUPPORTED,
	.inject = RDFI_UNSUPPORTED,
	.writedata = RDFI_UNSUPPORTED,
	.injectdata = RDFI_UNSUPPORTED,
};

struct fi_ops_atomic rdfi_no_atomic_ops = {
	.size = sizeof(struct fi_ops_atomic),
	.write = RDFI_UNSUPPORTED,
	.writev = RDFI_UNSUPPORTED,
	.writemsg = RDFI_UNSUPPORTED,
	.inject = RDFI_UNSUPPORTED,
	.readwrite = RDFI_UNSUPPORTED,
	.readwritev = RDFI_UNSUPPORTED,
	.readwritemsg = RDFI_UNSUPPORTED,
	.compwrite = RDFI_UNSUPPORTED,
	.compwritev = RDFI_UNSUPPORTED,
	.compwritemsg = RDFI_UNSUPPORTED,
	.writevalid = RDFI_UNSUPPORTED,
	.readwritevalid = RDFI_UNSUPPORTED,
	.compwritevalid = RDFI_UNSUPPORTED,
};

struct fi_ops_collective rdfi_collective_ops = {
	.size = sizeof(struct fi_ops_collective),
	.barrier = RDFI_UNSUPPORTED,
	.broadcast = RDFI_UNSUPPORTED,
	.alltoall = RDFI_UNSUPPORTED,
	.allreduce = RDFI_UNSUPPORTED,
	.allgather = RDFI_UNSUPPORTED,
	.reduce_scatter = RDFI_UNSUPPORTED,
	.reduce = RDFI_UNSUPPORTED,
	.scatter = RDFI_UNSUPPORTED,
	.gather = RDFI_UNSUPPORTED,
	.msg = RDFI_UNSUPPORTED,
};
