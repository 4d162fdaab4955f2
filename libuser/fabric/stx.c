// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Shared transmit contexts. A provider may use one to save hardware queues.
 * Here each endpoint sends through its own queue, so only the flags are shared.
 */
#include <stdlib.h>

#include "provider.h"

static int stx_close(struct fid *fid)
{
	struct rdfi_stx *stx = container_of(fid, struct rdfi_stx, fid.fid);

	if (stx->users)
		return -FI_EBUSY;
	stx->domain->users--;
	free(stx);
	return 0;
}

static struct fi_ops stx_fid_ops = RDFI_FID_OPS(stx_close, RDFI_UNSUPPORTED, RDFI_UNSUPPORTED);

static struct fi_ops_ep stx_ops = {
	.size = sizeof(stx_ops),
	.cancel = RDFI_UNSUPPORTED,
	.getopt = RDFI_UNSUPPORTED,
	.setopt = RDFI_UNSUPPORTED,
	.tx_ctx = RDFI_UNSUPPORTED,
	.rx_ctx = RDFI_UNSUPPORTED,
	.rx_size_left = RDFI_UNSUPPORTED,
	.tx_size_left = RDFI_UNSUPPORTED,
};

int rdfi_stx_open(struct fid_domain *fid, struct fi_tx_attr *attr, struct fid_stx **result,
		  void *context)
{
	struct rdfi_domain *domain = container_of(fid, struct rdfi_domain, fid);
	const struct fi_info hints = { .tx_attr = attr };
	struct rdfi_stx *stx;

	if (!domain->extended)
		return -FI_ENOSYS;
	if (!rdfi_hints_acceptable(&hints, 0, true))
		return -FI_EINVAL;
	stx = calloc(1, sizeof(*stx));
	if (!stx)
		return -FI_ENOMEM;

	stx->fid.fid = (struct fid){ FI_CLASS_STX_CTX, context, &stx_fid_ops };
	stx->fid.ops = &stx_ops;
	stx->op_flags = attr ? attr->op_flags : 0;
	stx->domain = domain;
	domain->users++;
	*result = &stx->fid;
	return 0;
}
