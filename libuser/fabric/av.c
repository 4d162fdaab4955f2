// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Address vectors: tables of addresses, which endpoints turn into peers. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "provider.h"

#define AV_MIN_CAPACITY	16

static struct rdfi_av *to_av(struct fid_av *fid)
{
	return container_of(fid, struct rdfi_av, fid);
}

static int av_grow(struct rdfi_av *av, size_t capacity)
{
	struct rdgram_addr *addrs = reallocarray(av->addrs, capacity, sizeof(*addrs));

	if (!addrs)
		return -FI_ENOMEM;
	memset(addrs + av->capacity, 0, (capacity - av->capacity) * sizeof(*addrs));
	av->addrs = addrs;
	av->capacity = capacity;
	return 0;
}

static int av_import(const struct rdfi_av *av, struct rdgram_addr *addr, const void *bytes)
{
	uint32_t format = av->domain->addr_format;

	return rdfi_addr_import(addr, format, av->domain->source.link, bytes,
				rdfi_addr_len(format));
}

static int av_add(struct rdfi_av *av, const void *bytes, fi_addr_t *index)
{
	struct rdgram_addr addr;
	struct rdfi_ep *ep;

	if (av_import(av, &addr, bytes))
		return -FI_EINVAL;
	if (addr.link != av->domain->source.link || !addr.port || rdfi_addr_is_wildcard(&addr))
		return -FI_EADDRNOTAVAIL;

	while (rdfi_av_has(av, av->first_free))
		av->first_free++;
	if (av->first_free == av->capacity && av_grow(av, 2 * av->capacity))
		return -FI_ENOMEM;

	*index = av->first_free;
	av->addrs[*index] = addr;
	LIST_FOREACH(ep, &av->endpoints, av_link)
		rdfi_peer_inserted(ep, *index);
	return 0;
}

static int av_insert(struct fid_av *fid, const void *addrs, size_t count, fi_addr_t *indexes,
		     uint64_t flags, void *context)
{
	int *errors = flags & FI_SYNC_ERR ? context : NULL;
	struct rdfi_av *av = to_av(fid);
	size_t stride = rdfi_addr_len(av->domain->addr_format);
	int inserted = 0;

	if (flags & ~(FI_MORE | FI_SYNC_ERR))
		return -FI_EBADFLAGS;
	if (count > INT_MAX || (count && !addrs))
		return -FI_EINVAL;

	pthread_mutex_lock(&av->domain->lock);
	for (size_t i = 0; i < count; i++) {
		fi_addr_t index = FI_ADDR_NOTAVAIL;
		int err = av_add(av, (const char *)addrs + i * stride, &index);

		if (err)
			FI_WARN(&rdfi_provider, FI_LOG_AV, "entry %zu is no %s address: %s\n",
				i, rdfi_link_name(av->domain->source.link), fi_strerror(-err));
		inserted += !err;
		if (indexes)
			indexes[i] = index;
		if (errors)
			errors[i] = -err;
	}
	pthread_mutex_unlock(&av->domain->lock);
	return inserted;
}

static int av_insertsvc(struct fid_av *fid, const char *node, const char *service,
			fi_addr_t *index, uint64_t flags, void *context)
{
	const struct rdfi_domain *domain = to_av(fid)->domain;
	struct rdgram_addr addr, bytes = {};
	size_t len = sizeof(bytes);

	/* A blank address fails in the way that the caller asked to hear of. */
	if (!rdfi_addr_resolve(&addr, domain->source.link, node, service, 0) &&
	    (addr.link == domain->source.link || domain->addr_format == RDFI_FORMAT))
		rdfi_addr_export(&addr, domain->addr_format, &bytes, &len);
	return av_insert(fid, &bytes, 1, index, flags, context);
}

static int av_remove(struct fid_av *fid, fi_addr_t *indexes, size_t count, uint64_t flags)
{
	struct rdfi_av *av = to_av(fid);
	struct rdfi_ep *ep;
	int err = 0;

	if (flags)
		return -FI_EBADFLAGS;

	pthread_mutex_lock(&av->domain->lock);
	for (size_t i = 0; i < count; i++) {
		if (!rdfi_av_has(av, indexes[i])) {
			err = -FI_EINVAL;
			continue;
		}
		LIST_FOREACH(ep, &av->endpoints, av_link)
			rdfi_peer_removed(ep, indexes[i]);
		av->addrs[indexes[i]].link = 0;
		av->first_free = MIN(av->first_free, indexes[i]);
	}
	pthread_mutex_unlock(&av->domain->lock);
	return err;
}

static int av_lookup(struct fid_av *fid, fi_addr_t index, void *addr, size_t *len)
{
	struct rdfi_av *av = to_av(fid);
	int err = -FI_EINVAL;

	pthread_mutex_lock(&av->domain->lock);
	if (rdfi_av_has(av, index)) {
		rdfi_addr_export(&av->addrs[index], av->domain->addr_format, addr, len);
		err = 0;
	}
	pthread_mutex_unlock(&av->domain->lock);
	return err;
}

static const char *av_straddr(struct fid_av *fid, const void *bytes, char *buf, size_t *len)
{
	char text[RDGRAM_ADDR_STRLEN];
	struct rdgram_addr addr;

	if (av_import(to_av(fid), &addr, bytes) ||
	    rdgram_addr_format(&addr, text, sizeof(text)) < 0)
		return NULL;
	*len = snprintf(buf, *len, "%s", text) + 1;
	return buf;
}

static int av_close(struct fid *fid)
{
	struct rdfi_av *av = container_of(fid, struct rdfi_av, fid.fid);

	if (av->users)
		return -FI_EBUSY;
	av->domain->users--;
	free(av->addrs);
	free(av);
	return 0;
}

static struct fi_ops av_fid_ops = RDFI_FID_OPS(av_close, rdfi_eq_bind, RDFI_UNSUPPORTED);

static struct fi_ops_av av_ops = {
	.size = sizeof(av_ops),
	.insert = av_insert,
	.insertsvc = av_insertsvc,
	.insertsym = RDFI_UNSUPPORTED,
	.remove = av_remove,
	.lookup = av_lookup,
	.straddr = av_straddr,
	.av_set = RDFI_UNSUPPORTED,
};

int rdfi_av_open(struct fid_domain *fid, struct fi_av_attr *attr, struct fid_av **result,
		 void *context)
{
	struct rdfi_domain *domain = container_of(fid, struct rdfi_domain, fid);
	struct rdfi_av *av;

	if (!attr || attr->type > FI_AV_TABLE)
		return -FI_EINVAL;
	if (attr->name || attr->rx_ctx_bits || (attr->flags & ~FI_SYMMETRIC))
		return -FI_ENOSYS;
	av = calloc(1, sizeof(*av));
	if (!av || av_grow(av, MAX(MIN(attr->count, RDFI_LIMIT_MAX), AV_MIN_CAPACITY))) {
		free(av);
		return -FI_ENOMEM;
	}

	attr->type = attr->type ?: domain->av_type ?: FI_AV_TABLE;
	av->fid.fid = (struct fid){ FI_CLASS_AV, context, &av_fid_ops };
	av->fid.ops = &av_ops;
	av->domain = domain;
	domain->users++;
	*result = &av->fid;
	return 0;
}
