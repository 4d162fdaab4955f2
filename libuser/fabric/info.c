// SPDX-License-Identifier: GPL-2.0 OR MIT
/* fi_getinfo(): the one entry that the provider offers. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "provider.h"

/* Alternating bits: 64 of them, in no fields. */
#define TAG_FORMAT	0xaaaaaaaaaaaaaaaaULL

/* The parameters, and the hints with zeroes for the parts that the application left out. */
struct request {
	struct rdfi_params	params;
	struct fi_info		info;
	struct fi_tx_attr	tx;
	struct fi_rx_attr	rx;
	struct fi_ep_attr	ep;
	struct fi_domain_attr	domain;
	struct fi_fabric_attr	fabric;
};

static void request_init(struct request *req, const struct fi_info *hints)
{
	memset(req, 0, sizeof(*req));
	if (!hints)
		return;
	req->info = *hints;
	if (hints->tx_attr)
		req->tx = *hints->tx_attr;
	if (hints->rx_attr)
		req->rx = *hints->rx_attr;
	if (hints->ep_attr)
		req->ep = *hints->ep_attr;
	if (hints->domain_attr)
		rdfi_domain_attr_copy(&req->domain, hints->domain_attr);
	if (hints->fabric_attr)
		req->fabric = *hints->fabric_attr;
}

/*
 * Gather what the caller and the parameters say of the two ends. The caller
 * has the last word. An end that nobody names keeps link 0.
 */
static int find_ends(struct rdfi_source *source, struct rdgram_addr *dest, const char *node,
		     const char *service, uint64_t flags, const struct request *req)
{
	const struct fi_info *hints = &req->info;
	struct rdgram_addr *local = &source->addr;
	const char *iface;
	uint8_t link;
	int err = 0;

	link = req->fabric.name ? rdfi_link_parse(req->fabric.name) : req->params.link;
	if (!link)
		return -FI_EINVAL;

	if (hints->src_addr)
		err = rdfi_addr_import(local, hints->src_addr, hints->src_addrlen);
	if (!err && hints->dest_addr)
		err = rdfi_addr_import(dest, hints->dest_addr, hints->dest_addrlen);
	if (err)
		return err;
	link = local->link ?: dest->link ?: link;

	if ((node || service) && (flags & FI_SOURCE))
		err = rdfi_addr_resolve(local, link, node, service, flags);
	else if (node || service)
		err = rdfi_addr_resolve(dest, link, node ?: "127.0.0.1", service, flags);
	if (err) {
		FI_WARN(&rdfi_provider, FI_LOG_CORE, "cannot use node '%s', service '%s': %s\n",
			node ?: "", service ?: "", rdgram_strerror(err));
		return err;
	}

	local->link = local->link ?: dest->link ?: link;
	if (dest->link && dest->link != local->link)
		return -FI_EINVAL;
	if (req->fabric.name && rdfi_link_parse(req->fabric.name) != local->link)
		return -FI_EINVAL;

	iface = req->domain.name;
	if (!iface && rdfi_addr_is_wildcard(local))
		iface = req->params.iface;
	if (iface && snprintf(source->iface, IF_NAMESIZE, "%s", iface) >= IF_NAMESIZE)
		return -FI_EINVAL;
	return 0;
}

/* No registration is needed, but the modes from before 1.5 have no way to say so. */
static int mr_mode(uint32_t version, int wanted)
{
	if (wanted == RDFI_MR_BASIC || wanted == RDFI_MR_SCALABLE)
		return wanted;
	return FI_VERSION_LT(version, FI_VERSION(1, 5)) ? RDFI_MR_SCALABLE : 0;
}

static struct fi_domain_attr domain_offer(uint32_t version, const struct fi_domain_attr *wanted,
					  char *iface)
{
	return (struct fi_domain_attr){
		.name = iface,
		.threading = wanted->threading ?: FI_THREAD_SAFE,
		.control_progress = wanted->control_progress ?: FI_PROGRESS_AUTO,
		.data_progress = wanted->data_progress ?: FI_PROGRESS_AUTO,
		.resource_mgmt = FI_RM_ENABLED,
		.av_type = wanted->av_type,
		.mr_mode = mr_mode(version, wanted->mr_mode),
		.mr_key_size = sizeof(uint64_t),
		.mr_iov_limit = MAX(wanted->mr_iov_limit, RDGRAM_IOV_MAX),
		.mr_cnt = SIZE_MAX,
		.cq_data_size = sizeof(uint64_t),
		.cq_cnt = MAX(wanted->cq_cnt, 2 * RDFI_OBJECT_MAX),
		.ep_cnt = RDFI_OBJECT_MAX,
		.tx_ctx_cnt = RDFI_OBJECT_MAX,
		.rx_ctx_cnt = RDFI_OBJECT_MAX,
		.max_ep_tx_ctx = 1,
		.max_ep_rx_ctx = 1,
		.caps = RDFI_COMM_CAPS,
		.tclass = rdfi_tclass_grant(wanted->tclass),
		.auth_key = wanted->auth_key,
		.auth_key_size = wanted->auth_key ? wanted->auth_key_size : 0,
	};
}

static struct fi_info *offer(uint32_t version, const struct request *req,
			     struct rdfi_source *source, struct rdgram_addr *dest)
{
	uint64_t caps = rdfi_caps_grant(req->info.caps | req->tx.caps | req->rx.caps);
	size_t budget = req->rx.total_buffered_recv ?: MIN(source->budget, SIZE_MAX);
	struct fi_tx_attr tx = {
		.caps = caps & RDFI_TX_CAPS,
		.op_flags = req->tx.op_flags,
		.msg_order = FI_ORDER_SAS,
		.inject_size = source->inject_size,
		.size = req->tx.size ?: req->params.tx_size,
		.iov_limit = RDGRAM_IOV_MAX,
		.tclass = rdfi_tclass_grant(req->tx.tclass),
	};
	struct fi_rx_attr rx = {
		.caps = caps & RDFI_RX_CAPS,
		.op_flags = req->rx.op_flags,
		.msg_order = FI_ORDER_SAS,
		.total_buffered_recv = MAX(budget, RDFI_BUDGET_MIN),
		.size = req->rx.size ?: req->params.rx_size,
		.iov_limit = RDGRAM_IOV_MAX,
	};
	struct fi_ep_attr ep = {
		.type = FI_EP_RDM,
		.protocol = RDFI_FORMAT,
		.protocol_version = 1,
		.max_msg_size = SIZE_MAX / 2,
		.mem_tag_format = req->ep.mem_tag_format ?: TAG_FORMAT,
		.tx_ctx_cnt = 1,
		.rx_ctx_cnt = 1,
		.auth_key = req->ep.auth_key,
		.auth_key_size = req->ep.auth_key ? req->ep.auth_key_size : 0,
	};
	struct fi_domain_attr domain = domain_offer(version, &req->domain, source->iface);
	struct fi_fabric_attr fabric = {
		.name = (char *)rdfi_link_name(source->addr.link),
		.prov_version = rdfi_provider.version,
	};
	struct fi_info info = {
		.caps = caps,
		.addr_format = RDFI_FORMAT,
		.src_addr = &source->addr,
		.src_addrlen = sizeof(source->addr),
		.dest_addr = dest,
		.dest_addrlen = dest ? sizeof(*dest) : 0,
		.tx_attr = &tx,
		.rx_attr = &rx,
		.ep_attr = &ep,
		.domain_attr = &domain,
		.fabric_attr = &fabric,
	};

	return fi_dupinfo(&info);
}

int rdfi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		 const struct fi_info *hints, struct fi_info **info)
{
	struct rdgram_addr remote = {}, *dest;
	struct rdfi_source source = {};
	struct request req;

	if (hints && !rdfi_hints_acceptable(hints, version))
		return -FI_ENODATA;
	request_init(&req, hints);
	if (rdfi_params_read(&req.params))
		return -FI_ENODATA;
	rdfi_key_clear(&req.params.key);
	source.budget = req.params.budget;
	if (find_ends(&source, &remote, node, service, flags, &req)) {
		FI_INFO(&rdfi_provider, FI_LOG_CORE, "unusable name, address or parameter\n");
		return -FI_ENODATA;
	}
	dest = remote.link ? &remote : NULL;
	if (rdfi_source_choose(&source, dest) || req.tx.inject_size > source.inject_size)
		return -FI_ENODATA;

	*info = offer(version, &req, &source, dest);
	return *info ? 0 : -FI_ENOMEM;
}
