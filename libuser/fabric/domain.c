// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Domains. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "provider.h"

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

/* Only a domain in which something counts needs this. */
int rdfi_domain_open_epoll(struct rdfi_domain *domain)
{
	if (domain->epoll_fd < 0)
		domain->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	return domain->epoll_fd < 0 ? -errno : 0;
}

static int domain_close(struct fid *fid)
{
	struct rdfi_domain *domain = container_of(fid, struct rdfi_domain, fid.fid);

	if (domain->users)
		return -FI_EBUSY;
	if (domain->epoll_fd >= 0)
		close(domain->epoll_fd);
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
	.cntr_open = rdfi_cntr_open,
	.poll_open = RDFI_UNSUPPORTED,
	.stx_ctx = rdfi_stx_open,
	.srx_ctx = RDFI_UNSUPPORTED,
	.query_atomic = rdfi_atomic_query,
	.query_collective = RDFI_UNSUPPORTED,
};

static void domain_take_offer(struct rdfi_domain *domain, const struct fi_info *offer)
{
	const struct fi_domain_attr *attr = offer->domain_attr;

	rdfi_addr_import(&domain->source, offer->addr_format,
			 rdfi_link_parse(offer->fabric_attr->name), offer->src_addr,
			 offer->src_addrlen);
	domain->source.port = 0;
	snprintf(domain->iface, sizeof(domain->iface), "%s", attr->name);
	domain->addr_format = offer->addr_format;
	/* Every offer of an extended domain has counters. */
	domain->extended = attr->cntr_cnt;
	domain->target = offer->caps & RDFI_REMOTE_CAPS;
	domain->av_type = attr->av_type;
	if (attr->tclass)
		domain->params.dscp = fi_tc_dscp_get(attr->tclass);
	rdfi_key_set(&domain->params.key, attr->auth_key, attr->auth_key_size);
}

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
	domain->fid.mr = &rdfi_mr_ops;
	pthread_mutex_init(&domain->lock, NULL);
	domain->owner = getpid();
	domain->epoll_fd = -1;
	domain_take_offer(domain, offer);
	fi_freeinfo(offer);

	domain->fabric = container_of(fid, struct rdfi_fabric, fid);
	domain->fabric->users++;
	*result = &domain->fid;
	return 0;
}
