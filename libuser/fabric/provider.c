// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The entry point, error numbers and the fabric object. */
#include <stdio.h>
#include <stdlib.h>

#include "provider.h"

/* The positive libfabric error for a status of rdgram's. */
int rdfi_errno(int status)
{
	switch (-status) {
	case EMSGSIZE:
		return FI_ETRUNC;
	case EPIPE:
	case EOWNERDEAD:
	case EREMCHG:
		return FI_ECONNRESET;
	case EPROTONOSUPPORT:
		return FI_ENOPROTOOPT;
	case ENOTUNIQ:
		return FI_EISCONN;
	case EAFNOSUPPORT:
	case EDESTADDRREQ:
		return FI_EADDRNOTAVAIL;
	case EUSERS:
	case EDQUOT:
		return FI_ENOSPC;
	case ENOKEY:
	case EEXIST:
		return FI_ENOKEY;
	case EILSEQ:
		return FI_EINVAL;
	default:
		return -status;
	}
}

const char *rdfi_strerror(int prov_errno, char *buf, size_t len)
{
	const char *text = rdgram_strerror(-abs(prov_errno));

	if (!buf || !len)
		return text;
	snprintf(buf, len, "%s", text);
	return buf;
}

static int fabric_trywait(struct fid_fabric *fid, struct fid **fids, int count)
{
	for (int i = 0; i < count; i++) {
		int err = -FI_EINVAL;

		if (fids[i]->fclass == FI_CLASS_CQ)
			err = rdfi_cq_trywait(fids[i]);
		else if (fids[i]->fclass == FI_CLASS_CNTR)
			err = rdfi_cntr_trywait(fids[i]);
		else if (fids[i]->fclass == FI_CLASS_EQ)
			err = rdfi_eq_trywait(fids[i]);
		if (err)
			return err;
	}
	return 0;
}

static int fabric_close(struct fid *fid)
{
	struct rdfi_fabric *fabric = container_of(fid, struct rdfi_fabric, fid.fid);

	if (fabric->users)
		return -FI_EBUSY;
	free(fabric);
	return 0;
}

static struct fi_ops fabric_fid_ops =
	RDFI_FID_OPS(fabric_close, RDFI_UNSUPPORTED, RDFI_UNSUPPORTED);

static struct fi_ops_fabric fabric_ops = {
	.size = sizeof(fabric_ops),
	.domain = rdfi_domain_open,
	.passive_ep = RDFI_UNSUPPORTED,
	.eq_open = rdfi_eq_open,
	.wait_open = RDFI_UNSUPPORTED,
	.trywait = fabric_trywait,
};

static int fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **result, void *context)
{
	struct rdfi_fabric *fabric;

	if (attr->name && !rdfi_link_parse(attr->name))
		return -FI_ENODATA;
	fabric = calloc(1, sizeof(*fabric));
	if (!fabric)
		return -FI_ENOMEM;

	fabric->fid.fid = (struct fid){ FI_CLASS_FABRIC, context, &fabric_fid_ops };
	fabric->fid.ops = &fabric_ops;
	fabric->fid.api_version = attr->api_version;
	*result = &fabric->fid;
	return 0;
}

struct fi_provider rdfi_provider = {
	.name = "rdgram",
	.fi_version = RDFI_API_VERSION,
	.getinfo = rdfi_getinfo,
	.fabric = fabric_open,
};

__attribute__((visibility("default"))) struct fi_provider *fi_prov_ini(void);

struct fi_provider *fi_prov_ini(void)
{
	char *minor;
	unsigned long major = strtoul(RDGRAM_VERSION, &minor, 10);

	rdfi_provider.version = FI_VERSION(major, strtoul(minor + 1, NULL, 10));
	rdfi_params_define();
	return &rdfi_provider;
}
