// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include "rank.h"

#define HELLO_TAG	0x68656c6c6f

struct fi_info *hints_alloc(void)
{
	struct fi_info *hints = fi_allocinfo();

	if (!hints)
		FAIL("out of memory");
	hints->fabric_attr->prov_name = strdup("rdgram");
	return hints;
}

void kallsyms_hide(void)
{
	CHECK_SYS(unshare(CLONE_NEWNS));
	CHECK_SYS(mount(NULL, "/proc", NULL, MS_PRIVATE, NULL));
	CHECK_SYS(mount("/dev/null", "/proc/kallsyms", NULL, MS_BIND, NULL));
}

void providers_load(void)
{
	struct fi_info *info;

	CHECK_OK(fi_getinfo(API_VERSION, NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &info));
	fi_freeinfo(info);
}

static struct fi_info *find_provider(const struct rank_opts *opts)
{
	struct rdgram_addr source = address_of(opts->host, opts->port);
	struct fi_info *hints = hints_alloc(), *info;
	char node[RDGRAM_ADDR_STRLEN];

	hints->caps = opts->caps ?: ALL_CAPS;
	hints->addr_format = opts->addr_format;
	hints->tx_attr->op_flags = opts->tx_flags;
	hints->tx_attr->size = opts->tx_size;
	hints->tx_attr->tclass = opts->tclass;
	hints->rx_attr->size = opts->rx_size;
	hints->rx_attr->total_buffered_recv = opts->budget;
	hints->domain_attr->av_type = opts->av_type;
	hints->domain_attr->threading = FI_THREAD_SAFE;
	if (opts->key) {
		hints->ep_attr->auth_key = (uint8_t *)strdup(opts->key);
		hints->ep_attr->auth_key_size = strlen(opts->key);
	}
	CHECK_OK(rdgram_addr_format(&source, node, sizeof(node)));
	CHECK_OK(fi_getinfo(API_VERSION, opts->anywhere ? NULL : node, NULL,
			    opts->anywhere ? 0 : FI_SOURCE, hints, &info));
	fi_freeinfo(hints);
	return info;
}

void rank_open(struct rank *rank, const struct rank_opts *opts)
{
	static const struct rank_opts defaults;
	struct fi_cq_attr cq_attr = { .size = 4, .wait_obj = FI_WAIT_FD };
	size_t len = sizeof(rank->name);
	struct fi_av_attr av_attr = {};

	opts = opts ?: &defaults;
	cq_attr.format = opts->format ?: FI_CQ_FORMAT_TAGGED;
	rank->info = find_provider(opts);
	CHECK_OK(fi_fabric(rank->info->fabric_attr, &rank->fabric, NULL));
	CHECK_OK(fi_domain(rank->fabric, rank->info, &rank->domain, NULL));
	CHECK_OK(fi_av_open(rank->domain, &av_attr, &rank->av, NULL));
	CHECK_EQ(av_attr.type, opts->av_type ?: FI_AV_TABLE);
	CHECK_OK(fi_cq_open(rank->domain, &cq_attr, &rank->tx, NULL));
	rank->rx = rank->tx;
	if (!opts->one_cq)
		CHECK_OK(fi_cq_open(rank->domain, &cq_attr, &rank->rx, NULL));

	CHECK_OK(fi_endpoint(rank->domain, rank->info, &rank->ep, opts->context));
	CHECK_OK(fi_ep_bind(rank->ep, &rank->av->fid, 0));
	CHECK_OK(fi_ep_bind(rank->ep, &rank->tx->fid, FI_TRANSMIT | opts->bind_flags));
	CHECK_OK(fi_ep_bind(rank->ep, &rank->rx->fid, FI_RECV | opts->bind_flags));
	rank->cntr = opts->counted ? rank_counter(rank) : NULL;
	if (rank->cntr)
		CHECK_OK(fi_ep_bind(rank->ep, &rank->cntr->fid, opts->counted));
	CHECK_OK(fi_enable(rank->ep));
	CHECK_OK(fi_getname(&rank->ep->fid, &rank->name, &len));
}

void rank_close(struct rank *rank)
{
	CHECK_OK(fi_close(&rank->ep->fid));
	if (rank->cntr)
		CHECK_OK(fi_close(&rank->cntr->fid));
	if (rank->rx != rank->tx)
		CHECK_OK(fi_close(&rank->rx->fid));
	CHECK_OK(fi_close(&rank->tx->fid));
	CHECK_OK(fi_close(&rank->av->fid));
	CHECK_OK(fi_close(&rank->domain->fid));
	CHECK_OK(fi_close(&rank->fabric->fid));
	fi_freeinfo(rank->info);
}

fi_addr_t rank_insert(const struct rank *rank, const struct rdgram_addr *name)
{
	fi_addr_t addr;

	CHECK_EQ(fi_av_insert(rank->av, name, 1, &addr, 0, NULL), 1);
	return addr;
}

struct fid_mr *rank_register(const struct rank *rank, void *buf, size_t len, uint64_t access,
			     uint64_t key)
{
	struct fid_mr *mr;

	CHECK_OK(fi_mr_reg(rank->domain, buf, len, access, 0, key, 0, &mr, NULL));
	return mr;
}

struct fid_cntr *rank_counter(const struct rank *rank)
{
	struct fi_cntr_attr attr = { .wait_obj = FI_WAIT_FD };
	struct fid_cntr *cntr;

	CHECK_OK(fi_cntr_open(rank->domain, &attr, &cntr, NULL));
	return cntr;
}

void ranks_open(struct rank *a, struct rank *b, const struct rank_opts *opts)
{
	rank_open(a, opts);
	rank_open(b, opts);
	CHECK_EQ(rank_insert(a, &b->name), 0);
	CHECK_EQ(rank_insert(b, &a->name), 0);
}

pid_t rank_fork(struct rank *rank, const struct rank_opts *opts)
{
	struct rdgram_addr other;
	int fds[2], mine;
	pid_t pid;

	CHECK_SYS(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, fds));
	pid = child_fork();
	mine = fds[!pid];
	close(fds[!!pid]);

	rank_open(rank, opts);
	CHECK_EQ(write(mine, &rank->name, sizeof(other)), sizeof(other));
	CHECK_EQ(read(mine, &other, sizeof(other)), sizeof(other));
	close(mine);
	CHECK_EQ(rank_insert(rank, &other), 0);
	rank_send(rank, 0, 1, HELLO_TAG);
	rank_recv(rank, 0, 1, HELLO_TAG);
	return pid;
}

int patience_ms(void)
{
	return (patience() - now()) / MSEC;
}

struct fi_cq_tagged_entry expect_entry_at(const char *file, int line, struct fid_cq *cq,
					  void *context, const fi_addr_t *source)
{
	struct fi_cq_tagged_entry entry = {};
	struct fi_cq_err_entry error = {};
	fi_addr_t from;
	ssize_t ret;

	ret = fi_cq_sreadfrom(cq, &entry, 1, &from, NULL, patience_ms());
	if (ret == -FI_EAVAIL && fi_cq_readerr(cq, &error, 0) == 1)
		ret = -error.err;
	if (ret != 1)
		fail_at(file, line, "no entry, but: %s", fi_strerror(-ret));
	if (entry.op_context != context)
		fail_at(file, line, "an entry for %p, not %p", entry.op_context, context);
	if (source && from != *source)
		fail_at(file, line, "an entry from %ld, not %ld", from, *source);
	return entry;
}

struct fi_cq_err_entry expect_error_at(const char *file, int line, struct fid_cq *cq,
				       void *context, int err)
{
	struct fi_cq_err_entry error = {};
	struct fi_cq_tagged_entry entry;
	ssize_t ret;

	ret = fi_cq_sread(cq, &entry, 1, NULL, patience_ms());
	if (ret != -FI_EAVAIL || fi_cq_readerr(cq, &error, 0) != 1)
		fail_at(file, line, "no error entry; the read gave %zd", ret);
	if (error.op_context != context)
		fail_at(file, line, "an error for %p, not %p", error.op_context, context);
	if (error.err != err)
		fail_at(file, line, "'%s', not '%s'", fi_strerror(error.err), fi_strerror(err));
	return error;
}

void rank_send(const struct rank *rank, fi_addr_t to, size_t len, uint64_t tag)
{
	char *buf = malloc(len + 1);

	pattern_fill(buf, len, tag);
	CHECK_OK(fi_tsendmsg(rank->ep, TAGGED(.msg_iov = IOV(buf, len), .iov_count = 1, .addr = to,
					      .tag = tag, .context = buf), FI_COMPLETION));
	expect_entry(rank->tx, buf);
	free(buf);
}

void rank_recv(const struct rank *rank, fi_addr_t from, size_t len, uint64_t tag)
{
	char *buf = calloc(1, len + 1);

	CHECK_OK(fi_trecvmsg(rank->ep, TAGGED(.msg_iov = IOV(buf, len + 1), .iov_count = 1,
					      .addr = from, .tag = tag, .context = buf),
			     FI_COMPLETION));
	CHECK_EQ(expect_entry(rank->rx, buf).len, len);
	CHECK(pattern_matches(buf, len, tag));
	free(buf);
}
