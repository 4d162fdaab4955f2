// SPDX-License-Identifier: GPL-2.0 OR MIT
/* fi_getinfo(): the one entry that the provider offers. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "provider.h"

/* Alternating bits: 64 of them, in no fields. */
#define TAG_FORMAT	0xaaaaaaaaaaaaaaaaULL

#define ONE_SIDED	(FI_RMA | FI_ATOMIC)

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
	uint8_t link;
	int err = 0;

	link = req->fabric.name ? rdfi_link_parse(req->fabric.name) : req->params.links[0];
	if (!link)
		return -FI_EINVAL;

	if (hints->src_addr)
		err = rdfi_addr_import(local, hints->addr_format, link, hints->src_addr,
				       hints->src_addrlen);
	if (!err && hints->dest_addr)
		err = rdfi_addr_import(dest, hints->addr_format, link, hints->dest_addr,
				       hints->dest_addrlen);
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

	if (req->domain.name &&
	    snprintf(source->iface, IF_NAMESIZE, "%s", req->domain.name) >= IF_NAMESIZE)
		return -FI_EINVAL;

	source->roams = !node && !service && !hints->src_addr && !hints->dest_addr &&
			!req->domain.name && rdfi_params_roam(&req->params) &&
			local->link == RDGRAM_LINK_UDP;
	return 0;
}

/* Of a list of interfaces, the first that can be used. */
static int choose_source(struct rdfi_source *source, const struct rdgram_addr *dest,
			 const struct rdfi_params *params)
{
	int err = 0;

	if (source->iface[0] || !rdfi_addr_is_wildcard(&source->addr) || !params->iface_count)
		return rdfi_source_choose(source, dest);
	for (size_t i = 0; i < params->iface_count; i++) {
		memcpy(source->iface, params->ifaces[i], IF_NAMESIZE);
		err = rdfi_source_choose(source, dest);
		if (!err)
			break;
	}
	return err;
}

/* A socket address has room for one family. Returns false if an end has another. */
static bool fit_format(struct rdgram_addr *local, const struct rdgram_addr *dest, uint32_t format)
{
	uint8_t family = format == FI_SOCKADDR_IN ? AF_INET :
			 format == FI_SOCKADDR_IN6 ? AF_INET6 : local->family ?: dest->family;

	if (!format || format == RDFI_FORMAT)
		return true;
	local->family = local->family ?: family;
	return local->family == family && (!dest->family || dest->family == family);
}

static uint32_t format_offer(uint32_t wanted, const struct rdgram_addr *local)
{
	if (wanted == FI_SOCKADDR)
		return local->family == AF_INET ? FI_SOCKADDR_IN : FI_SOCKADDR_IN6;
	return wanted ?: RDFI_FORMAT;
}

/* No mode bit is needed, but the modes from before 1.5 have no way to say so. */
static int mr_mode(uint32_t version, int wanted)
{
	if (wanted == RDFI_MR_BASIC || wanted == RDFI_MR_SCALABLE)
		return wanted;
	return FI_VERSION_LT(version, FI_VERSION(1, 5)) ? RDFI_MR_SCALABLE : 0;
}

static struct fi_domain_attr domain_offer(uint32_t version, const struct fi_domain_attr *wanted,
					  struct rdfi_source *source, uint64_t caps)
{
	return (struct fi_domain_attr){
		.name = source->iface,
		.threading = wanted->threading ?: FI_THREAD_SAFE,
		.control_progress = wanted->control_progress ?: FI_PROGRESS_AUTO,
		.data_progress = wanted->data_progress ?: FI_PROGRESS_AUTO,
		.resource_mgmt = FI_RM_ENABLED,
		.av_type = wanted->av_type,
		.mr_mode = mr_mode(version, wanted->mr_mode),
		.mr_key_size = sizeof(uint64_t),
		.mr_iov_limit = caps & ONE_SIDED ? 1 : MAX(wanted->mr_iov_limit, RDGRAM_IOV_MAX),
		.mr_cnt = SIZE_MAX,
		.cq_data_size = sizeof(uint64_t),
		.cq_cnt = MAX(wanted->cq_cnt, 2 * RDFI_OBJECT_MAX),
		.ep_cnt = RDFI_OBJECT_MAX,
		.tx_ctx_cnt = RDFI_OBJECT_MAX,
		.rx_ctx_cnt = RDFI_OBJECT_MAX,
		.max_ep_tx_ctx = 1,
		.max_ep_rx_ctx = 1,
		.max_ep_stx_ctx = source->extended,
		.cntr_cnt = source->extended ? MAX(wanted->cntr_cnt, 2 * RDFI_OBJECT_MAX) : 0,
		.max_err_data = caps & FI_SOURCE_ERR ? sizeof(struct rdgram_addr) : 0,
		.caps = RDFI_COMM_CAPS,
		.tclass = rdfi_tclass_grant(wanted->tclass),
		.auth_key = wanted->auth_key,
		.auth_key_size = wanted->auth_key ? wanted->auth_key_size : 0,
	};
}

/* Atomics from one endpoint to another apply in order, whoever asks. */
static uint64_t order_offer(const struct request *req, uint64_t caps)
{
	return FI_ORDER_SAS | req->tx.msg_order | req->rx.msg_order |
	       (caps & FI_ATOMIC ? RDFI_ATOMIC_ORDER : 0);
}

static struct fi_ep_attr ep_offer(const struct fi_ep_attr *wanted, uint64_t order)
{
	size_t ordered = order & RDFI_ATOMIC_ORDER ? RDGRAM_ATOMIC_BYTES : 0;

	return (struct fi_ep_attr){
		.type = FI_EP_RDM,
		.protocol = RDFI_FORMAT,
		.protocol_version = 1,
		.max_msg_size = SIZE_MAX / 2,
		.max_order_raw_size = MAX(ordered, wanted->max_order_raw_size),
		.max_order_war_size = MAX(ordered, wanted->max_order_war_size),
		.max_order_waw_size = MAX(ordered, wanted->max_order_waw_size),
		.mem_tag_format = wanted->mem_tag_format ?: TAG_FORMAT,
		.tx_ctx_cnt = wanted->tx_ctx_cnt ?: 1,
		.rx_ctx_cnt = 1,
		.auth_key = wanted->auth_key,
		.auth_key_size = wanted->auth_key ? wanted->auth_key_size : 0,
	};
}

static struct fi_info *offer(uint32_t version, const struct request *req,
			     struct rdfi_source *source, const struct rdgram_addr *dest)
{
	uint64_t caps = rdfi_caps_grant(&req->info, source->extended);
	size_t budget = req->rx.total_buffered_recv ?: MIN(source->budget, SIZE_MAX);
	struct rdgram_addr ends[2];
	struct fi_tx_attr tx = {
		.caps = caps & RDFI_TX_CAPS,
		.op_flags = req->tx.op_flags,
		.msg_order = order_offer(req, caps),
		.inject_size = source->inject_size,
		.size = req->tx.size ?: req->params.tx_size,
		.iov_limit = RDGRAM_IOV_MAX,
		.rma_iov_limit = caps & ONE_SIDED ? 1 : req->tx.rma_iov_limit,
		.tclass = rdfi_tclass_grant(req->tx.tclass),
	};
	struct fi_rx_attr rx = {
		.caps = caps & RDFI_RX_CAPS,
		.op_flags = req->rx.op_flags,
		.msg_order = tx.msg_order,
		.total_buffered_recv = MAX(budget, RDFI_BUDGET_MIN),
		.size = req->rx.size ?: req->params.rx_size,
		.iov_limit = RDGRAM_IOV_MAX,
	};
	struct fi_ep_attr ep = ep_offer(&req->ep, tx.msg_order);
	struct fi_domain_attr domain = domain_offer(version, &req->domain, source, caps);
	struct fi_fabric_attr fabric = {
		.name = (char *)rdfi_link_name(source->addr.link),
		.prov_version = rdfi_provider.version,
	};
	struct fi_info info = {
		.caps = caps,
		.addr_format = format_offer(req->info.addr_format, &source->addr),
		.src_addr = &ends[0],
		.src_addrlen = sizeof(ends[0]),
		.dest_addr = dest ? &ends[1] : NULL,
		.dest_addrlen = dest ? sizeof(ends[1]) : 0,
		.tx_attr = &tx,
		.rx_attr = &rx,
		.ep_attr = &ep,
		.domain_attr = &domain,
		.fabric_attr = &fabric,
	};

	rdfi_addr_export(&source->addr, info.addr_format, info.src_addr, &info.src_addrlen);
	if (dest)
		rdfi_addr_export(dest, info.addr_format, info.dest_addr, &info.dest_addrlen);
	return fi_dupinfo(&info);
}

int rdfi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		 const struct fi_info *hints, struct fi_info **info)
{
	static const struct fi_info no_hints;
	struct rdgram_addr remote = {}, *dest;
	struct rdfi_source source = {};
	struct request req;

	hints = hints ?: &no_hints;
	if (!rdfi_hints_acceptable(hints, version, true))
		return -FI_ENODATA;
	request_init(&req, hints);
	if (rdfi_params_read(&req.params))
		return -FI_ENODATA;
	rdfi_key_clear(&req.params.key);
	source.budget = req.params.budget;
	if (find_ends(&source, &remote, node, service, flags, &req) ||
	    !fit_format(&source.addr, &remote, hints->addr_format)) {
		FI_INFO(&rdfi_provider, FI_LOG_CORE, "unusable name, address or parameter\n");
		return -FI_ENODATA;
	}
	dest = remote.link ? &remote : NULL;
	if (choose_source(&source, dest, &req.params) || req.tx.inject_size > source.inject_size)
		return -FI_ENODATA;
	if (!source.extended && !rdfi_hints_acceptable(hints, version, false)) {
		FI_WARN(&rdfi_provider, FI_LOG_CORE,
			"the module is too old for what the program asks; load this release's\n");
		return -FI_ENODATA;
	}

	*info = offer(version, &req, &source, dest);
	return *info ? 0 : -FI_ENOMEM;
}
