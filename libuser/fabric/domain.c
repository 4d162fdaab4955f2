// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Domains, and memory regions for programs that register whether or not they must. */
#include <stdlib.h>
#include <string.h>

#include "provider.h"

struct rdfi_mr {
	struct fid_mr		fid;
	struct rdfi_domain	*domain;
};

/* Leaves @key alone if there are no bytes. The caller has checked @len. */
void rdfi_key_set(struct rdfi_key *key, const void *bytes, size_t len)
{
	if (bytes && len) {
		memcpy(key->bytes, bytes, len);
		key->len = len;
	}
}

void rdfi_key_clear(struct rdfi_key *key)
{
	explicit_bzero(key, sizeof(*key));
}

static int mr_close(struct fid *fid)
{
	struct rdfi_mr *mr = container_of(fid, struct rdfi_mr, fid.fid);

	mr->domain->users--;
	free(mr);
	return 0;
}

static struct fi_ops mr_fid_ops = RDFI_FID_OPS(mr_close, RDFI_UNSUPPORTED, RDFI_UNSUPPORTED);

static int mr_reg(struct fid *fid, const void *buf, size_t len, uint64_t access, uint64_t offset,
		  uint64_t key, uint64_t flags, struct fid_mr **result, void *context)
{
	struct rdfi_mr *mr;

	if (flags)
		return -FI_EBADFLAGS;
	mr = calloc(1, sizeof(*mr));
	if (!mr)
		return -FI_ENOMEM;

	mr->fid.fid = (struct fid){ FI_CLASS_MR, context, &mr_fid_ops };
	mr->fid.key = key;
	mr->domain = container_of(fid, struct rdfi_domain, fid.fid);
	mr->domain->users++;
	*result = &mr->fid;
	return 0;
}

static int mr_regv(struct fid *fid, const struct iovec *iov, size_t count, uint64_t access,
		   uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **result,
		   void *context)
{
	return mr_reg(fid, NULL, 0, access, offset, key, flags, result, context);
}

static int mr_regattr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
		      struct fid_mr **result)
{
	return mr_reg(fid, NULL, 0, attr->access, attr->offset, attr->requested_key, flags, result,
		      attr->context);
}

static struct fi_ops_mr mr_ops = {
	.size = sizeof(mr_ops),
	.reg = mr_reg,
	.regv = mr_regv,
	.regattr = mr_regattr,
};

static int domain_close(struct fid *fid)
{
	struct rdfi_domain *domain = container_of(fid, struct rdfi_domain, fid.fid);

	if (domain->users)
		return -FI_EBUSY;
	domain->fabric->users--;
	pthread_mutex_destroy(&domain->lock);
	rdfi_key_clear(&domain->params.key);
	free(domain);
	return 0;
}

static struct fi_ops domain_fid_ops = RDFI_FID_OPS(domain_close, rdfi_eq_bind, RDFI_UNSUPPORTED);

static struct fi_ops_domain domain_ops = {
	.size = sizeof(domain_ops),
	.av_open = rdfi_av_open,
	.cq_open = rdfi_cq_open,
	.endpoint = rdfi_ep_open,
	.scalable_ep = RDFI_UNSUPPORTED,
	.cntr_open = RDFI_UNSUPPORTED,
	.poll_open = RDFI_UNSUPPORTED,
	.stx_ctx = RDFI_UNSUPPORTED,
	.srx_ctx = RDFI_UNSUPPORTED,
	.query_atomic = RDFI_UNSUPPORTED,
	.query_collective = RDFI_UNSUPPORTED,
};

int rdfi_domain_open(struct fid_fabric *fid, struct fi_info *info, struct fid_domain **result,
		     void *context)
{
	struct rdfi_domain *domain;
	struct fi_info *offer;
	int err;

	/* This checks @info, and finds an address if the application took it out. */
	if (!info || rdfi_getinfo(fid->api_version, NULL, NULL, 0, info, &offer))
		return -FI_EINVAL;
	domain = calloc(1, sizeof(*domain));
	err = domain ? rdfi_params_read(&domain->params) : -FI_ENOMEM;
	if (err) {
		free(domain);
		fi_freeinfo(offer);
		return err;
	}

	domain->fid.fid = (struct fid){ FI_CLASS_DOMAIN, context, &domain_fid_ops };
	domain->fid.ops = &domain_ops;
	domain->fid.mr = &mr_ops;
	pthread_mutex_init(&domain->lock, NULL);
	memcpy(&domain->source, offer->src_addr, sizeof(domain->source));
	domain->source.port = 0;
	domain->av_type = offer->domain_attr->av_type;
	if (offer->domain_attr->tclass)
		domain->params.dscp = fi_tc_dscp_get(offer->domain_attr->tclass);
	rdfi_key_set(&domain->params.key, offer->domain_attr->auth_key,
		     offer->domain_attr->auth_key_size);
	fi_freeinfo(offer);

	domain->fabric = container_of(fid, struct rdfi_fabric, fid);
	domain->fabric->users++;
	*result = &domain->fid;
	return 0;
}
