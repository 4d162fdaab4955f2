// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Memory regions. Local buffers need none, so one without remote access does
 * nothing. Any other belongs to the domain, whereas rdgram's belong to an
 * endpoint, and so it is registered with each endpoint that is a target.
 */
#include <stdlib.h>

#include "provider.h"

static struct rdfi_mr *to_mr(struct fid *fid)
{
	return container_of(fid, struct rdfi_mr, fid.fid);
}

/* Returns a status of rdgram's. */
static int expose(struct rdfi_mr *mr, struct rdfi_ep *ep)
{
	uint64_t access = mr->access & ep->caps;
	struct rdgram_region region = {
		.size = sizeof(region),
		.flags = RDGRAM_REGION_KEY |
			 (access & FI_REMOTE_READ ? RDGRAM_REGION_READ : 0) |
			 (access & FI_REMOTE_WRITE ? RDGRAM_REGION_WRITE : 0) |
			 (ep->caps & FI_RMA_EVENT ? RDGRAM_REGION_EVENTS : 0),
		.endpoint = ep->number,
		.addr = (uintptr_t)mr->memory.iov_base,
		.len = mr->memory.iov_len,
		.key = mr->fid.key,
		.context = (uintptr_t)mr,
	};
	int err = access ? rdgram_region_register(ep->queue, &region) : 0;

	if (err)
		rdfi_log_no_region(mr->fid.key, err);
	return err;
}

static void withdraw(struct rdfi_mr *mr, struct rdfi_ep *ep)
{
	if (mr->access & ep->caps)
		rdgram_region_deregister(ep->queue, ep->number, mr->fid.key);
}

/* From the domain's endpoints before @end. No event is left that names @mr. */
static void withdraw_until(struct rdfi_mr *mr, struct rdfi_ep *end)
{
	struct rdfi_ep *ep = LIST_FIRST(&mr->domain->endpoints);

	for (; ep != end; ep = LIST_NEXT(ep, domain_link)) {
		rdfi_notice_endings(ep);
		withdraw(mr, ep);
		rdfi_notice_endings(ep);
	}
}

int rdfi_mrs_expose(struct rdfi_ep *ep)
{
	struct rdfi_mr *mr;
	int err;

	LIST_FOREACH(mr, &ep->domain->regions, link) {
		err = expose(mr, ep);
		if (err)
			return err;
	}
	return 0;
}

void rdfi_mrs_withdraw(struct rdfi_ep *ep)
{
	struct rdfi_mr *mr;

	LIST_FOREACH(mr, &ep->domain->regions, link)
		withdraw(mr, ep);
}

/* The module finds a key that is in use, but only among the regions that it has been given. */
static bool key_taken(const struct rdfi_mr *mr)
{
	struct rdfi_mr *other;
	struct rdfi_ep *ep;

	LIST_FOREACH(ep, &mr->domain->endpoints, domain_link)
		if ((ep->caps & RDFI_REMOTE_CAPS) == RDFI_REMOTE_CAPS)
			return false;
	LIST_FOREACH(other, &mr->domain->regions, link)
		if (other->fid.key == mr->fid.key)
			return true;
	return false;
}

static int mr_publish(struct rdfi_mr *mr)
{
	struct rdfi_ep *ep;

	if (key_taken(mr)) {
		rdfi_log_no_region(mr->fid.key, -EEXIST);
		return -FI_ENOKEY;
	}
	LIST_FOREACH(ep, &mr->domain->endpoints, domain_link) {
		int err = expose(mr, ep);

		if (err) {
			withdraw_until(mr, ep);
			return err == -ENFILE ? -FI_ENOSPC : -rdfi_errno(err);
		}
	}
	LIST_INSERT_HEAD(&mr->domain->regions, mr, link);
	return 0;
}

static int mr_close(struct fid *fid)
{
	struct rdfi_mr *mr = to_mr(fid);

	if (mr->access) {
		pthread_mutex_lock(&mr->domain->lock);
		LIST_REMOVE(mr, link);
		withdraw_until(mr, NULL);
		pthread_mutex_unlock(&mr->domain->lock);
	}
	if (mr->cntr)
		mr->cntr->users--;
	mr->domain->users--;
	free(mr);
	return 0;
}

static int mr_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct rdfi_cntr *cntr = container_of(other, struct rdfi_cntr, fid.fid);
	struct rdfi_mr *mr = to_mr(fid);
	int err = -FI_EINVAL;

	if (other->fclass != FI_CLASS_CNTR)
		return -FI_ENOSYS;
	if (cntr->domain != mr->domain)
		return -FI_EDOMAIN;
	if (flags != FI_REMOTE_WRITE)
		return -FI_EBADFLAGS;

	pthread_mutex_lock(&mr->domain->lock);
	if (!mr->cntr) {
		mr->cntr = cntr;
		cntr->users++;
		err = 0;
	}
	pthread_mutex_unlock(&mr->domain->lock);
	return err;
}

/* A region is enabled from the start, and follows whatever is mapped at its addresses. */
static int mr_control(struct fid *fid, int command, void *arg)
{
	return command == FI_ENABLE || command == FI_REFRESH ? 0 : -FI_ENOSYS;
}

static struct fi_ops mr_fid_ops = RDFI_FID_OPS(mr_close, mr_bind, mr_control);

static int mr_make_remote(struct rdfi_mr *mr, const struct fi_mr_attr *attr)
{
	/* Before 1.5 the struct ended before its key. */
	bool keyed = FI_VERSION_GE(mr->domain->fabric->fid.api_version, FI_VERSION(1, 5)) &&
		     attr->auth_key_size;

	if (attr->iov_count != 1 || !attr->mr_iov || attr->offset || keyed) {
		FI_WARN(&rdfi_provider, FI_LOG_MR,
			"a region for remote access is one buffer, with no offset or auth_key\n");
		return -FI_EINVAL;
	}
	mr->memory = *attr->mr_iov;
	mr->access = attr->access & RDFI_REMOTE_CAPS;
	return mr_publish(mr);
}

static int mr_regattr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
		      struct fid_mr **result)
{
	struct rdfi_domain *domain = container_of(fid, struct rdfi_domain, fid.fid);
	struct rdfi_mr *mr;
	int err = 0;

	if (flags & ~FI_RMA_EVENT)
		return -FI_EBADFLAGS;
	mr = calloc(1, sizeof(*mr));
	if (!mr)
		return -FI_ENOMEM;

	mr->fid.fid = (struct fid){ FI_CLASS_MR, attr->context, &mr_fid_ops };
	mr->fid.key = attr->requested_key;
	mr->domain = domain;
	pthread_mutex_lock(&domain->lock);
	if (domain->target && (attr->access & RDFI_REMOTE_CAPS))
		err = mr_make_remote(mr, attr);
	pthread_mutex_unlock(&domain->lock);
	if (err) {
		free(mr);
		return err;
	}
	domain->users++;
	*result = &mr->fid;
	return 0;
}

static int mr_regv(struct fid *fid, const struct iovec *iov, size_t count, uint64_t access,
		   uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **result,
		   void *context)
{
	const struct fi_mr_attr attr = {
		.mr_iov = iov, .iov_count = count, .access = access,
		.offset = offset, .requested_key = key, .context = context,
	};

	return mr_regattr(fid, &attr, flags, result);
}

static int mr_reg(struct fid *fid, const void *buf, size_t len, uint64_t access, uint64_t offset,
		  uint64_t key, uint64_t flags, struct fid_mr **result, void *context)
{
	return mr_regv(fid, ONE_BUFFER(buf, len), 1, access, offset, key, flags, result, context);
}

struct fi_ops_mr rdfi_mr_ops = {
	.size = sizeof(struct fi_ops_mr),
	.reg = mr_reg,
	.regv = mr_regv,
	.regattr = mr_regattr,
};
