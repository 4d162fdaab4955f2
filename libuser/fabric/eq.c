// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Event queues. Every control call here is synchronous and there are no
 * connections, so one stays empty, but programs open it all the same.
 */
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "provider.h"

struct rdfi_eq {
	struct fid_eq		fid;
	struct rdfi_fabric	*fabric;
	int			fd;
};

/* fi_bind() of an event queue to any object, which will never write to it. */
int rdfi_eq_bind(struct fid *fid, struct fid *eq, uint64_t flags)
{
	if (eq->fclass != FI_CLASS_EQ)
		return -FI_EINVAL;
	return flags ? -FI_EBADFLAGS : 0;
}

bool rdfi_wait_supported(enum fi_wait_obj kind)
{
	return kind == FI_WAIT_NONE || kind == FI_WAIT_UNSPEC || kind == FI_WAIT_FD ||
	       kind == FI_WAIT_YIELD;
}

/* fi_control() for an object whose wait object is @fd, or -1 for none. */
int rdfi_wait_control(int fd, int command, void *arg)
{
	if (command == FI_GETWAITOBJ) {
		*(enum fi_wait_obj *)arg = fd < 0 ? FI_WAIT_NONE : FI_WAIT_FD;
		return 0;
	}
	if (command != FI_GETWAIT)
		return -FI_ENOSYS;
	if (fd < 0)
		return -FI_ENODATA;
	*(int *)arg = fd;
	return 0;
}

static ssize_t eq_read(struct fid_eq *fid, uint32_t *event, void *buf, size_t len, uint64_t flags)
{
	return -FI_EAGAIN;
}

static ssize_t eq_readerr(struct fid_eq *fid, struct fi_eq_err_entry *buf, uint64_t flags)
{
	return -FI_EAGAIN;
}

static ssize_t eq_sread(struct fid_eq *fid, uint32_t *event, void *buf, size_t len, int timeout,
			uint64_t flags)
{
	poll(NULL, 0, timeout);
	return -FI_EAGAIN;
}

static const char *eq_strerror(struct fid_eq *fid, int prov_errno, const void *data, char *buf,
			       size_t len)
{
	return rdfi_strerror(prov_errno, buf, len);
}

static int eq_control(struct fid *fid, int command, void *arg)
{
	struct rdfi_eq *eq = container_of(fid, struct rdfi_eq, fid.fid);

	return rdfi_wait_control(eq->fd, command, arg);
}

static int eq_close(struct fid *fid)
{
	struct rdfi_eq *eq = container_of(fid, struct rdfi_eq, fid.fid);

	if (eq->fd >= 0)
		close(eq->fd);
	eq->fabric->users--;
	free(eq);
	return 0;
}

static struct fi_ops eq_fid_ops = RDFI_FID_OPS(eq_close, RDFI_UNSUPPORTED, eq_control);

static struct fi_ops_eq eq_ops = {
	.size = sizeof(eq_ops),
	.read = eq_read,
	.readerr = eq_readerr,
	.write = RDFI_UNSUPPORTED,
	.sread = eq_sread,
	.strerror = eq_strerror,
};

int rdfi_eq_open(struct fid_fabric *fid, struct fi_eq_attr *attr, struct fid_eq **result,
		 void *context)
{
	struct rdfi_eq *eq;

	if (!attr)
		return -FI_EINVAL;
	if ((attr->flags & ~FI_AFFINITY) || !rdfi_wait_supported(attr->wait_obj))
		return -FI_ENOSYS;
	eq = calloc(1, sizeof(*eq));
	if (!eq)
		return -FI_ENOMEM;

	eq->fd = -1;
	if (attr->wait_obj != FI_WAIT_NONE) {
		eq->fd = eventfd(0, EFD_CLOEXEC);
		if (eq->fd < 0) {
			free(eq);
			return -errno;
		}
	}
	eq->fid.fid = (struct fid){ FI_CLASS_EQ, context, &eq_fid_ops };
	eq->fid.ops = &eq_ops;
	eq->fabric = container_of(fid, struct rdfi_fabric, fid);
	eq->fabric->users++;
	*result = &eq->fid;
	return 0;
}
