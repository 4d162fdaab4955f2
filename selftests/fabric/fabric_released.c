// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Today's provider on both hosts, where a has the released module. */
#include "main.h"

#define PORT	7400

#define REFUSED(setting) do {							\
	struct fi_info *hints = hints_alloc(), *info;				\
										\
	(setting);								\
	CHECK_EQ(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info), -FI_ENODATA);	\
} while (0)

static void expect_nothing_new(const struct rank *rank)
{
	struct fi_cntr_attr attr = {};
	struct fid_cntr *cntr;
	struct fi_info *offer;

	CHECK_OK(fi_getinfo(API_VERSION, NULL, NULL, 0, hints_alloc(), &offer));
	CHECK_EQ(offer->caps, ALL_CAPS | FI_SEND | FI_RECV | FI_LOCAL_COMM | FI_REMOTE_COMM);
	CHECK_EQ(offer->tx_attr->msg_order, FI_ORDER_SAS);
	CHECK(!offer->domain_attr->cntr_cnt && !offer->domain_attr->max_ep_stx_ctx);

	log_capture();
	REFUSED(hints->caps = FI_RMA);
	CHECK_EQ(log_count("the module is too old*"), 1);
	REFUSED(hints->caps = FI_ATOMIC);
	REFUSED(hints->caps = FI_MSG | FI_MULTI_RECV);
	REFUSED(hints->caps = FI_MSG | FI_FENCE);
	REFUSED(hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE);
	CHECK_EQ(fi_cntr_open(rank->domain, &attr, &cntr, NULL), -FI_ENOSYS);
	CHECK_EQ(fi_tsendmsg(rank->ep, TAGGED(.tag = 1), FI_DELIVERY_COMPLETE), -FI_EBADFLAGS);
}

static void expect_refusals(struct rank *rank)
{
	char byte = 0;

	CHECK_OK(fi_write(rank->ep, &byte, 1, NULL, 0, 0, 0, rank));
	expect_error(rank->tx, rank, FI_EOPNOTSUPP);
	CHECK_OK(fi_tsendmsg(rank->ep, TAGGED(.context = rank), FI_DELIVERY_COMPLETE));
	expect_error(rank->tx, rank, FI_EOPNOTSUPP);
}

TEST(the_released_module_carries_messages_and_no_more)
{
	bool released = hosts_split(false);
	struct rdgram_addr other = hosts_other(false, PORT);
	struct rank rank;

	rank_open(&rank, RANK_OPTS(.caps = ALL_CAPS | (released ? 0 : FI_RMA), .port = PORT));
	rank_insert(&rank, &other);
	hosts_sync();
	if (released)
		expect_nothing_new(&rank);
	else
		expect_refusals(&rank);
	rank_send(&rank, 0, 100 * KIB, 1);
	rank_recv(&rank, 0, 100 * KIB, 1);
	hosts_join();
}
