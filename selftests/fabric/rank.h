/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A libfabric endpoint with all that it needs, for the provider's tests. */
#ifndef SELFTESTS_RANK_H
#define SELFTESTS_RANK_H

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "support/support.h"

#define API_VERSION	FI_VERSION(1, 17)
#define ALL_CAPS	(FI_MSG | FI_TAGGED | FI_DIRECTED_RECV | FI_SOURCE)
#define REMOTE_ACCESS	(FI_REMOTE_READ | FI_REMOTE_WRITE)

struct rank {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *tx;
	struct fid_cq *rx;
	struct fid_ep *ep;
	struct fid_cntr *cntr;
	struct rdgram_addr name;	/* or a socket address */
};

/* Zero gives ALL_CAPS, two tagged queues that can be waited on, and the provider's defaults. */
struct rank_opts {
	uint64_t caps;
	uint64_t bind_flags;
	uint64_t counted;	/* what to bind a counter for */
	uint64_t tx_flags;
	uint32_t addr_format;
	enum fi_av_type av_type;
	enum fi_cq_format format;
	bool one_cq;
	size_t tx_size;
	size_t rx_size;
	size_t budget;
	const char *key;
	bool anywhere;		/* name no address, as MPI does */
	const char *host;
	uint16_t port;
	uint32_t tclass;
	void *context;
};

#define RANK_OPTS(...)	(&(struct rank_opts){ __VA_ARGS__ })
#define IOV(buf, len)	(&(struct iovec){ (void *)(buf), (len) })
#define TAGGED(...)	(&(struct fi_msg_tagged){ __VA_ARGS__ })

/* Hints that name the provider and nothing else. */
struct fi_info *hints_alloc(void);
/* libfabric reads /proc/kallsyms twice, for seconds under emulation. Make it empty. */
void kallsyms_hide(void);
/* Load libfabric's providers, which is slow, once for all the cases of a program. */
void providers_load(void);

/* @opts may be NULL. */
void rank_open(struct rank *rank, const struct rank_opts *opts);
void rank_close(struct rank *rank);
fi_addr_t rank_insert(const struct rank *rank, const struct rdgram_addr *name);
struct fid_mr *rank_register(const struct rank *rank, void *buf, size_t len, uint64_t access,
			     uint64_t key);
struct fid_cntr *rank_counter(const struct rank *rank);
/* Two ranks, each at index 0 of the other's vector. */
void ranks_open(struct rank *a, struct rank *b, const struct rank_opts *opts);

/*
 * Like fork(), and then as ranks_open() with one rank in each process. The two
 * have shaken hands when it returns.
 */
pid_t rank_fork(struct rank *rank, const struct rank_opts *opts);

/* The next entry, which must come and be for @context. */
#define expect_entry(cq, context)	expect_entry_at(__FILE__, __LINE__, cq, context, NULL)
#define expect_entry_from(cq, context, source) \
	expect_entry_at(__FILE__, __LINE__, cq, context, &(fi_addr_t){ source })
#define expect_error(cq, context, err)	expect_error_at(__FILE__, __LINE__, cq, context, err)
#define expect_empty(cq) \
	CHECK_EQ(fi_cq_sread(cq, &(struct fi_cq_tagged_entry){}, 1, NULL, 50), -FI_EAGAIN)

struct fi_cq_tagged_entry expect_entry_at(const char *file, int line, struct fid_cq *cq,
					  void *context, const fi_addr_t *source);
struct fi_cq_err_entry expect_error_at(const char *file, int line, struct fid_cq *cq,
				       void *context, int err);
/* patience(), as a time-out for fi_cq_sread() or poll(). */
int patience_ms(void);

/* Blocking, and must succeed. The tag seeds the pattern. */
void rank_send(const struct rank *rank, fi_addr_t to, size_t len, uint64_t tag);
void rank_recv(const struct rank *rank, fi_addr_t from, size_t len, uint64_t tag);

/* log.c: collect the provider's warnings from now on, and count those that match a glob. */
void log_capture(void);
int log_count(const char *pattern);

#endif
