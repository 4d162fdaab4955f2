// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Tagged messages on an RDM endpoint of the libfabric provider that the variant names. */
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

#include "bench.h"
#include "util.h"

#define NAME_MAX_BYTES	128

static struct fid_ep *ep;
static struct fid_cq *cq;
static fi_addr_t peer;

static struct fi_info *find_provider(struct bench *bench)
{
	struct fi_info *info, *hints = fi_allocinfo();

	if (!hints)
		errx(1, "out of memory");
	hints->caps = FI_TAGGED;
	hints->ep_attr->type = FI_EP_RDM;
	hints->addr_format = FI_SOCKADDR_IN;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->fabric_attr->prov_name = strdup(bench->variant);
	check(fi_getinfo(FI_VERSION(1, 17), inet_ntoa(bench->local.sin_addr), NULL, FI_SOURCE,
			 hints, &info), "fi_getinfo");
	fi_freeinfo(hints);
	return info;
}

static void fabric_open(struct bench *bench)
{
	struct fi_cq_attr cq_attr = { .format = FI_CQ_FORMAT_MSG, .size = 4UL * BENCH_DEPTH };
	char name[NAME_MAX_BYTES] = {}, remote[NAME_MAX_BYTES];
	struct fi_av_attr av_attr = { .type = FI_AV_TABLE };
	struct fi_info *info = find_provider(bench);
	size_t len = sizeof(name);
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;

	check(fi_fabric(info->fabric_attr, &fabric, NULL), "fi_fabric");
	check(fi_domain(fabric, info, &domain, NULL), "fi_domain");
	check(fi_av_open(domain, &av_attr, &av, NULL), "fi_av_open");
	check(fi_cq_open(domain, &cq_attr, &cq, NULL), "fi_cq_open");
	check(fi_endpoint(domain, info, &ep, NULL), "fi_endpoint");
	check(fi_ep_bind(ep, &av->fid, 0), "fi_ep_bind");
	check(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV), "fi_ep_bind");
	check(fi_enable(ep), "fi_enable");
	check(fi_getname(&ep->fid, name, &len), "fi_getname");
	bench_exchange(bench, name, remote, sizeof(name));
	check(fi_av_insert(av, remote, 1, &peer, 0, NULL), "fi_av_insert");
}

static void fabric_progress(struct bench *bench)
{
	struct fi_cq_msg_entry entries[64];
	ssize_t n = fi_cq_read(cq, entries, sizeof(entries) / sizeof(*entries));

	if (n != -FI_EAGAIN)
		check(n, "fi_cq_read");
	for (ssize_t i = 0; i < n; i++) {
		if (entries[i].flags & FI_SEND)
			bench->sent++;
		else
			bench->received++;
	}
}

static void fabric_send(struct bench *bench, void *buf, size_t len)
{
	ssize_t ret;

	while ((ret = fi_tsend(ep, buf, len, NULL, peer, 0, NULL)) == -FI_EAGAIN)
		fabric_progress(bench);
	check(ret, "fi_tsend");
}

static void fabric_recv(struct bench *bench, void *buf, size_t len)
{
	ssize_t ret;

	while ((ret = fi_trecv(ep, buf, len, NULL, FI_ADDR_UNSPEC, 0, 0, NULL)) == -FI_EAGAIN)
		fabric_progress(bench);
	check(ret, "fi_trecv");
}

const struct transport fabric_transport = {
	.open = fabric_open,
	.post_send = fabric_send,
	.post_recv = fabric_recv,
	.progress = fabric_progress,
};
