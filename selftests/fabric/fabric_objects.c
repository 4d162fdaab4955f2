// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Address vectors, and the life of the provider's other objects. */
#include <poll.h>

#include "main.h"

TEST(both_types_of_vector_carry_messages)
{
	for (enum fi_av_type type = FI_AV_MAP; type <= FI_AV_TABLE; type++) {
		struct rank a, b;

		rank_open(&a, RANK_OPTS(.av_type = type));
		rank_open(&b, RANK_OPTS(.av_type = type));
		rank_send(&a, rank_insert(&a, &b.name), 100, 1);
		rank_recv(&b, rank_insert(&b, &a.name), 100, 1);
		rank_close(&a);
		rank_close(&b);
	}
}

TEST(a_table_grows_and_reuses_its_lowest_free_index)
{
	fi_addr_t removed[] = { 70, 3 };
	struct rdgram_addr addr, found;
	size_t len = sizeof(found);
	struct rank rank;

	rank_open(&rank, NULL);
	for (int i = 0; i < 100; i++) {
		addr = address_of(NULL, 7000 + i);
		CHECK_EQ(rank_insert(&rank, &addr), i);
	}
	CHECK_OK(fi_av_lookup(rank.av, 42, &found, &len));
	CHECK_EQ(found.port, 7042);

	CHECK_OK(fi_av_remove(rank.av, removed, 2, 0));
	CHECK_EQ(fi_av_remove(rank.av, removed, 1, 0), -FI_EINVAL);
	CHECK_EQ(fi_av_lookup(rank.av, 3, &found, &len), -FI_EINVAL);
	CHECK_EQ(fi_send(rank.ep, NULL, 0, NULL, 3, NULL), -FI_EINVAL);
	CHECK_EQ(fi_send(rank.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, NULL), -FI_EINVAL);
	CHECK_EQ(rank_insert(&rank, &rank.name), 3);
	CHECK_EQ(rank_insert(&rank, &addr), 70);
	rank_send(&rank, 3, 10, 1);
	rank_recv(&rank, 3, 10, 1);
}

TEST(bad_addresses_fail_one_by_one)
{
	struct rdgram_addr addrs[] = { {}, address_of(NULL, 7400), address_of(NULL, 0) };
	fi_addr_t indexes[3];
	struct rank rank;
	int errors[3];

	rank_open(&rank, NULL);
	CHECK_EQ(fi_av_insert(rank.av, addrs, 3, indexes, FI_SYNC_ERR, errors), 1);
	CHECK(indexes[0] == FI_ADDR_NOTAVAIL && errors[0] == FI_EINVAL);
	CHECK(!indexes[1] && !errors[1]);
	CHECK(indexes[2] == FI_ADDR_NOTAVAIL && errors[2] == FI_EADDRNOTAVAIL);
	CHECK_EQ(fi_av_insertsvc(rank.av, "no host", "1", indexes, 0, NULL), 0);
}

TEST(addresses_go_to_and_from_text)
{
	char text[RDGRAM_ADDR_STRLEN], cut[8];
	size_t len = sizeof(text);
	fi_addr_t addr;
	struct rank a, b;

	rank_open(&a, NULL);
	rank_open(&b, RANK_OPTS(.port = 7400));
	CHECK_EQ(fi_av_insertsvc(a.av, getenv("RDGRAM_TEST_ADDR4"), "7400", &addr, 0, NULL), 1);
	rank_send(&a, addr, 10, 1);
	rank_recv(&b, FI_ADDR_UNSPEC, 10, 1);

	CHECK(fi_av_straddr(b.av, &a.name, text, &len) == text);
	CHECK_EQ(len, strlen(text) + 1);
	CHECK_EQ(fi_av_insertsvc(b.av, text, NULL, &addr, 0, NULL), 1);
	rank_send(&b, addr, 10, 2);
	rank_recv(&a, 0, 10, 2);

	len = sizeof(cut);
	fi_av_straddr(b.av, &a.name, cut, &len);
	CHECK_EQ(strlen(cut), sizeof(cut) - 1);
	CHECK_EQ(len, strlen(text) + 1);
}

TEST(removing_an_address_does_not_end_the_conversation)
{
	fi_addr_t addr = 0;
	struct rank a, b;

	ranks_open(&a, &b, NULL);
	CHECK_OK(fi_tinject(a.ep, NULL, 0, addr, 1));
	CHECK_OK(fi_av_remove(a.av, &addr, 1, 0));
	rank_recv(&b, 0, 0, 1);
	rank_send(&b, 0, 0, 2);
	CHECK_OK(fi_trecv(a.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, 2, 0, &a));
	expect_entry_from(a.rx, &a, FI_ADDR_NOTAVAIL);
}

TEST(endpoints_share_a_vector_and_a_queue)
{
	struct rdgram_addr name = address_of(NULL, 7401);
	size_t len = sizeof(name);
	struct fid_ep *second;
	struct rank a, b;

	ranks_open(&a, &b, RANK_OPTS(.one_cq = true));
	CHECK_OK(fi_endpoint(a.domain, a.info, &second, NULL));
	CHECK_OK(fi_setname(&second->fid, &name, sizeof(name)));
	CHECK_OK(fi_ep_bind(second, &a.av->fid, 0));
	CHECK_OK(fi_ep_bind(second, &a.rx->fid, FI_TRANSMIT | FI_RECV));
	CHECK_OK(fi_enable(second));
	CHECK_OK(fi_getname(&second->fid, &name, &len));
	CHECK_EQ(name.port, 7401);

	CHECK_OK(fi_trecv(a.ep, NULL, 0, NULL, 0, 1, 0, &a));
	CHECK_OK(fi_trecv(second, NULL, 0, NULL, 0, 1, 0, &second));
	rank_send(&b, rank_insert(&b, &name), 0, 1);
	expect_entry_from(a.rx, &second, 0);

	/* Closing takes an endpoint's unread entries with it, and no others. */
	CHECK_OK(fi_trecv(second, NULL, 0, NULL, 0, 2, 0, &second));
	CHECK_OK(fi_cancel(&second->fid, &second));
	CHECK_EQ(fi_cq_read(a.rx, NULL, 0), -FI_EAVAIL);
	CHECK_OK(fi_close(&second->fid));
	rank_send(&b, 0, 0, 1);
	expect_entry(a.rx, &a);
	rank_close(&a);
}

TEST(misuse_is_refused)
{
	struct fi_cq_attr attr = { .wait_obj = FI_WAIT_MUTEX_COND };
	struct fid_cntr *counter;
	struct rdgram_addr name;
	struct fid_ep *ep;
	struct fid_cq *cq;
	struct rank rank;
	size_t len = 4;

	rank_open(&rank, RANK_OPTS(.port = 7400));
	CHECK_EQ(fi_getname(&rank.ep->fid, &name, &len), -FI_ETOOSMALL);
	CHECK_EQ(len, sizeof(name));
	CHECK_EQ(fi_close(&rank.av->fid), -FI_EBUSY);
	CHECK_EQ(fi_close(&rank.tx->fid), -FI_EBUSY);
	CHECK_EQ(fi_close(&rank.domain->fid), -FI_EBUSY);
	CHECK_EQ(fi_close(&rank.fabric->fid), -FI_EBUSY);
	CHECK_EQ(fi_cq_open(rank.domain, &attr, &cq, NULL), -FI_ENOSYS);
	CHECK_EQ(fi_cntr_open(rank.domain, NULL, &counter, NULL), -FI_EINVAL);
	CHECK_EQ(fi_read(rank.ep, NULL, 0, NULL, 0, 0, 0, NULL), -FI_ENOSYS);

	CHECK_OK(fi_endpoint(rank.domain, rank.info, &ep, NULL));
	CHECK_EQ(fi_recv(ep, NULL, 0, NULL, FI_ADDR_UNSPEC, NULL), -FI_EOPBADSTATE);
	CHECK_EQ(fi_enable(ep), -FI_ENOAV);
	CHECK_OK(fi_ep_bind(ep, &rank.av->fid, 0));
	CHECK_EQ(fi_enable(ep), -FI_ENOCQ);
	CHECK_OK(fi_ep_bind(ep, &rank.tx->fid, FI_TRANSMIT | FI_RECV));
	CHECK_EQ(fi_ep_bind(ep, &rank.rx->fid, FI_RECV), -FI_EINVAL);
	CHECK_EQ(fi_enable(ep), -FI_EADDRINUSE);
	CHECK_OK(fi_close(&ep->fid));
	rank_close(&rank);
}

TEST(registration_and_event_queues_are_harmless)
{
	struct fi_eq_attr attr = { .wait_obj = FI_WAIT_UNSPEC };
	struct fi_eq_entry entry;
	struct fid_eq *eq;
	struct fid_mr *mr;
	struct rank rank;
	uint32_t event;

	rank_open(&rank, NULL);
	CHECK_OK(fi_mr_reg(rank.domain, &entry, sizeof(entry), FI_SEND, 0, 5, 0, &mr, NULL));
	CHECK_EQ(fi_mr_key(mr), 5);
	CHECK_OK(fi_close(&mr->fid));
	/* With no capability for remote access, keys may repeat. */
	mr = rank_register(&rank, &entry, sizeof(entry), REMOTE_ACCESS, 5);
	CHECK_OK(fi_close(&rank_register(&rank, &event, sizeof(event), REMOTE_ACCESS, 5)->fid));
	CHECK_OK(fi_eq_open(rank.fabric, &attr, &eq, NULL));
	CHECK_OK(fi_domain_bind(rank.domain, &eq->fid, 0));
	CHECK_EQ(fi_eq_sread(eq, &event, &entry, sizeof(entry), 1, 0), -FI_EAGAIN);
	CHECK_OK(fi_close(&mr->fid));
	CHECK_OK(fi_close(&eq->fid));
	rank_close(&rank);
}

TEST(an_event_queue_returns_what_is_written_to_it)
{
	struct fi_eq_attr attr = { .flags = FI_WRITE, .wait_obj = FI_WAIT_FD };
	struct pollfd wait = { .events = POLLIN };
	struct fi_eq_entry entry;
	struct fid_eq *eq;
	struct rank rank;
	uint32_t event;

	rank_open(&rank, NULL);
	CHECK_OK(fi_eq_open(rank.fabric, &attr, &eq, NULL));
	CHECK_OK(fi_control(&eq->fid, FI_GETWAIT, &wait.fd));
	for (entry.data = 0; entry.data < 2; entry.data++)
		CHECK_EQ(fi_eq_write(eq, FI_NOTIFY, &entry, sizeof(entry), 0), sizeof(entry));
	CHECK_EQ(fi_eq_read(eq, &event, &entry, 1, 0), -FI_ETOOSMALL);
	CHECK_EQ(fi_eq_read(eq, &event, &entry, sizeof(entry), FI_PEEK), sizeof(entry));

	for (uint64_t i = 0; i < 2; i++) {
		CHECK_EQ(fi_trywait(rank.fabric, &(struct fid *){ &eq->fid }, 1), -FI_EAGAIN);
		CHECK_EQ(poll(&wait, 1, 0), 1);
		CHECK_EQ(fi_eq_sread(eq, &event, &entry, sizeof(entry), -1, 0), sizeof(entry));
		CHECK(event == FI_NOTIFY && entry.data == i);
	}
	CHECK_OK(fi_trywait(rank.fabric, &(struct fid *){ &eq->fid }, 1));
	CHECK_EQ(poll(&wait, 1, 0), 0);
	CHECK_OK(fi_close(&eq->fid));
	rank_close(&rank);
}

TEST(endpoints_share_a_transmit_context)
{
	struct fi_tx_attr ordered = { .msg_order = FI_ORDER_WAW };
	struct fid_ep *eps[2];
	struct fid_stx *stx;
	struct rank a, b;

	ranks_open(&a, &b, NULL);
	CHECK_EQ(fi_stx_context(a.domain, &ordered, &stx, NULL), -FI_EINVAL);
	CHECK_OK(fi_stx_context(a.domain, NULL, &stx, NULL));
	a.info->ep_attr->tx_ctx_cnt = FI_SHARED_CONTEXT;
	for (int i = 0; i < 2; i++) {
		CHECK_OK(fi_endpoint(a.domain, a.info, &eps[i], NULL));
		CHECK_OK(fi_ep_bind(eps[i], &a.av->fid, 0));
		CHECK_OK(fi_ep_bind(eps[i], &a.tx->fid, FI_TRANSMIT | FI_RECV));
		CHECK_EQ(fi_enable(eps[i]), -FI_EOPBADSTATE);
		CHECK_OK(fi_ep_bind(eps[i], &stx->fid, 0));
		CHECK_OK(fi_enable(eps[i]));
	}
	for (int i = 0; i < 2; i++) {
		CHECK_OK(fi_tsend(eps[i], NULL, 0, NULL, 0, i, eps[i]));
		expect_entry(a.tx, eps[i]);
		rank_recv(&b, FI_ADDR_UNSPEC, 0, i);
		CHECK_EQ(fi_close(&stx->fid), -FI_EBUSY);
		CHECK_OK(fi_close(&eps[i]->fid));
	}
	CHECK_OK(fi_close(&stx->fid));
	rank_close(&a);
}
