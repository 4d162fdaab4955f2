// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Event queues. Every control call here is synchronous and there are no
 * connections, so one holds only what the program writes to it.
 */
#include <stdlib.h>

#include "provider.h"

struct rdfi_event {
	STAILQ_ENTRY(rdfi_event) link;
	uint32_t	type;
	size_t		len;
	char		bytes[];
};

struct rdfi_eq {
	struct fid_eq		fid;
	struct rdfi_fabric	*fabric;
	bool			writable;
	pthread_mutex_t		lock;		/* guards the rest */
	struct rdfi_wait	wait;

	STAILQ_HEAD(, rdfi_event) events;
};

static struct rdfi_eq *to_eq(struct fid *fid)
{
	return container_of(fid, struct rdfi_eq, fid.fid);
}

/* fi_bind() of an event queue to any object, which will never write to it. */
int rdfi_eq_bind(struct fid *fid, struct fid *eq, uint64_t flags)
{
	if (eq->fclass != FI_CLASS_EQ)
		return -FI_EINVAL;
	return flags ? -FI_EBADFLAGS : 0;
}

static ssize_t take_event(struct rdfi_eq *eq, uint32_t *type, void *buf, size_t len, uint64_t flags)
{
	struct rdfi_event *event = STAILQ_FIRST(&eq->events);

	if (!event)
		return -FI_EAGAIN;
	if (len < event->len)
		return -FI_ETOOSMALL;
	len = event->len;
	*type = event->type;
	memcpy(buf, event->bytes, len);
	if (!(flags & FI_PEEK)) {
		STAILQ_REMOVE_HEAD(&eq->events, link);
		free(event);
		rdfi_wait_ring(&eq->wait, !STAILQ_EMPTY(&eq->events));
	}
	return len;
}

static ssize_t eq_sread(struct fid_eq *fid, uint32_t *type, void *buf, size_t len, int timeout,
			uint64_t flags)
{
	uint64_t deadline = rdfi_wait_deadline(timeout);
	struct rdfi_eq *eq = to_eq(&fid->fid);
	ssize_t ret;

	pthread_mutex_lock(&eq->lock);
	do {
		ret = take_event(eq, type, buf, len, flags);
	} while (ret == -FI_EAGAIN && !rdfi_wait_sleep(&eq->wait, &eq->lock, deadline));
	pthread_mutex_unlock(&eq->lock);
	return ret;
}

static ssize_t eq_read(struct fid_eq *fid, uint32_t *type, void *buf, size_t len, uint64_t flags)
{
	return eq_sread(fid, type, buf, len, 0, flags);
}

static ssize_t eq_readerr(struct fid_eq *fid, struct fi_eq_err_entry *buf, uint64_t flags)
{
	return -FI_EAGAIN;
}

static ssize_t eq_write(struct fid_eq *fid, uint32_t type, const void *buf, size_t len,
			uint64_t flags)
{
	struct rdfi_eq *eq = to_eq(&fid->fid);
	struct rdfi_event *event;

	if (!eq->writable)
		return -FI_ENOSYS;
	if (flags)
		return -FI_EBADFLAGS;
	if (!buf || len > SIZE_MAX / 2)
		return -FI_EINVAL;
	event = malloc(sizeof(*event) + len);
	if (!event)
		return -FI_ENOMEM;
	event->type = type;
	event->len = len;
	memcpy(event->bytes, buf, len);

	pthread_mutex_lock(&eq->lock);
	STAILQ_INSERT_TAIL(&eq->events, event, link);
	rdfi_wait_ring(&eq->wait, true);
	pthread_mutex_unlock(&eq->lock);
	return len;
}

int rdfi_eq_trywait(struct fid *fid)
{
	struct rdfi_eq *eq = to_eq(fid);
	int err;

	pthread_mutex_lock(&eq->lock);
	err = STAILQ_EMPTY(&eq->events) ? 0 : -FI_EAGAIN;
	pthread_mutex_unlock(&eq->lock);
	return err;
}

static const char *eq_strerror(struct fid_eq *fid, int prov_errno, const void *data, char *buf,
			       size_t len)
{
	return rdfi_strerror(prov_errno, buf, len);
}

static int eq_control(struct fid *fid, int command, void *arg)
{
	return rdfi_wait_control(&to_eq(fid)->wait, command, arg);
}

static int eq_close(struct fid *fid)
{
	struct rdfi_eq *eq = to_eq(fid);
	struct rdfi_event *event, *next;

	for (event = STAILQ_FIRST(&eq->events); event; event = next) {
		next = STAILQ_NEXT(event, link);
		free(event);
	}
	rdfi_wait_close(&eq->wait);
	pthread_mutex_destroy(&eq->lock);
	eq->fabric->users--;
	free(eq);
	return 0;
}

static struct fi_ops eq_fid_ops = RDFI_FID_OPS(eq_close, RDFI_UNSUPPORTED, eq_control);

static struct fi_ops_eq eq_ops = {
	.size = sizeof(eq_ops),
	.read = eq_read,
	.readerr = eq_readerr,
	.write = eq_write,
	.sread = eq_sread,
	.strerror = eq_strerror,
};

int rdfi_eq_open(struct fid_fabric *fid, struct fi_eq_attr *attr, struct fid_eq **result,
		 void *context)
{
	struct rdfi_eq *eq;
	int err;

	if (!attr)
		return -FI_EINVAL;
	if ((attr->flags & ~(FI_AFFINITY | FI_WRITE)) || !rdfi_wait_supported(attr->wait_obj))
		return -FI_ENOSYS;
	eq = calloc(1, sizeof(*eq));
	if (!eq)
		return -FI_ENOMEM;

	eq->fid.fid = (struct fid){ FI_CLASS_EQ, context, &eq_fid_ops };
	eq->fid.ops = &eq_ops;
	eq->fabric = container_of(fid, struct rdfi_fabric, fid);
	eq->fabric->users++;
	eq->writable = attr->flags & FI_WRITE;
	pthread_mutex_init(&eq->lock, NULL);
	STAILQ_INIT(&eq->events);
	err = rdfi_wait_open(&eq->wait, attr->wait_obj);
	if (err) {
		eq_close(&eq->fid.fid);
		return err;
	}
	*result = &eq->fid;
	return 0;
}
