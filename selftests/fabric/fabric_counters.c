// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What counters count, at either end, and waiting for them. */
#include <poll.h>
#include <pthread.h>

#include "main.h"

#define KEY	1
#define CAPS	(ALL_CAPS | FI_RMA | FI_ATOMIC | FI_RMA_EVENT)

static struct rank a, b;
static uint64_t word, one = 1, result;

static struct fid_mr *open_counting(uint64_t counted)
{
	ranks_open(&a, &b, RANK_OPTS(.caps = CAPS, .counted = counted,
				     .bind_flags = FI_SELECTIVE_COMPLETION));
	return rank_register(&b, &word, sizeof(word), REMOTE_ACCESS, KEY);
}

static void expect_count(struct fid_cntr *cntr, uint64_t count)
{
	CHECK_OK(fi_cntr_wait(cntr, count, patience_ms()));
	CHECK_EQ(fi_cntr_wait(cntr, count + 1, 20), -FI_ETIMEDOUT);
	CHECK_EQ(fi_cntr_read(cntr), count);
	CHECK_EQ(fi_cntr_readerr(cntr), 0);
}

/* Two sends, two reads and four writes, none with an entry. */
static void do_one_of_each(void)
{
	for (int i = 0; i < 2; i++)
		CHECK_OK(fi_recv(b.ep, NULL, 0, NULL, 0, NULL));
	CHECK_OK(fi_send(a.ep, NULL, 0, NULL, 0, NULL));
	CHECK_OK(fi_inject(a.ep, NULL, 0, 0));
	CHECK_OK(fi_read(a.ep, &result, 8, NULL, 0, 0, KEY, NULL));
	CHECK_OK(fi_fetch_atomic(a.ep, &one, 1, NULL, &result, NULL, 0, 0, KEY, FI_UINT64, FI_SUM,
				 NULL));
	CHECK_OK(fi_write(a.ep, &one, 8, NULL, 0, 0, KEY, NULL));
	CHECK_OK(fi_inject_write(a.ep, &one, 8, 0, 0, KEY));
	CHECK_OK(fi_atomic(a.ep, &one, 1, NULL, 0, 0, KEY, FI_UINT64, FI_SUM, NULL));
	CHECK_OK(fi_inject_atomic(a.ep, &one, 1, 0, 0, KEY, FI_UINT64, FI_SUM));
}

TEST(each_kind_is_counted_at_its_end)
{
	static const uint64_t kinds[][3] = {
		{ FI_SEND, 2, 0 }, { FI_READ, 2, 0 }, { FI_WRITE, 4, 0 },
		{ FI_RECV, 0, 2 }, { FI_REMOTE_READ, 0, 2 }, { FI_REMOTE_WRITE, 0, 4 },
		{ FI_READ | FI_WRITE | REMOTE_ACCESS, 6, 6 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct fid_mr *mr = open_counting(kinds[i][0]);

		do_one_of_each();
		expect_count(a.cntr, kinds[i][1]);
		expect_count(b.cntr, kinds[i][2]);
		CHECK_EQ(fi_cq_read(a.tx, NULL, 0), -FI_EAGAIN);
		CHECK_EQ(fi_close(&a.cntr->fid), -FI_EBUSY);
		rank_close(&a);
		CHECK_OK(fi_close(&mr->fid));
		rank_close(&b);
	}
}

TEST(a_region_counts_its_own_writes)
{
	struct fid_mr *mr = open_counting(0);
	struct fi_cntr_attr no_wait_object = {};
	struct fid_cntr *cntr;
	uint64_t other;

	CHECK_OK(fi_cntr_open(b.domain, &no_wait_object, &cntr, NULL));
	rank_register(&b, &other, sizeof(other), REMOTE_ACCESS, KEY + 1);
	CHECK_OK(fi_mr_bind(mr, &cntr->fid, FI_REMOTE_WRITE));
	CHECK_OK(fi_mr_enable(mr));
	CHECK_OK(fi_inject_write(a.ep, &one, 8, 0, 0, KEY + 1));
	do_one_of_each();
	expect_count(cntr, 4);
	CHECK_EQ(fi_close(&cntr->fid), -FI_EBUSY);
	CHECK_OK(fi_close(&mr->fid));
	CHECK_OK(fi_close(&cntr->fid));
}

/* MPICH ends an epoch on this. */
TEST(an_injected_write_counts_only_once_it_has_arrived)
{
	open_counting(FI_WRITE);
	rank_send(&a, 0, 0, 1);
	net_cut();
	CHECK_OK(fi_inject_write(a.ep, &one, 8, 0, 0, KEY));
	CHECK_EQ(fi_cntr_wait(a.cntr, 1, 50), -FI_ETIMEDOUT);
	net_heal();
	CHECK_OK(fi_cntr_wait(a.cntr, 1, patience_ms()));
	CHECK_EQ(word, 1);
}

TEST(a_failure_ends_one_wait_and_has_an_entry)
{
	open_counting(FI_WRITE);
	CHECK_OK(fi_write(a.ep, &one, 8, NULL, 0, 0, KEY + 1, &a));
	expect_error(a.tx, &a, FI_ENOKEY);
	CHECK_EQ(fi_cntr_wait(a.cntr, 1, patience_ms()), -FI_EAVAIL);
	CHECK_EQ(fi_cntr_wait(a.cntr, 1, 0), -FI_ETIMEDOUT);
	CHECK(fi_cntr_readerr(a.cntr) == 1 && fi_cntr_read(a.cntr) == 0);

	CHECK_OK(fi_cntr_set(a.cntr, 5) ?: fi_cntr_add(a.cntr, 2) ?: fi_cntr_adderr(a.cntr, 2));
	CHECK(fi_cntr_readerr(a.cntr) == 3 && fi_cntr_read(a.cntr) == 7);
	CHECK_OK(fi_cntr_seterr(a.cntr, 0));
	expect_count(a.cntr, 7);
}

static void *wait_for_count(void *count)
{
	CHECK_OK(fi_cntr_wait(b.cntr, *(uint64_t *)count, patience_ms()));
	return NULL;
}

/* This thread reaps too, and may take what the others wait for. */
TEST(threads_wake_at_their_own_thresholds)
{
	uint64_t thresholds[] = { 1, 2, 3, 4 }, deadline;
	pthread_t threads[ARRAY_SIZE(thresholds)];

	open_counting(FI_REMOTE_WRITE);
	deadline = patience();
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		CHECK_EQ(pthread_create(&threads[i], NULL, wait_for_count, &thresholds[i]), 0);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		sleep_ms(10);
		if (i % 2)
			CHECK_OK(fi_cntr_add(b.cntr, 1));
		else
			CHECK_OK(fi_inject_write(a.ep, &one, 8, 0, 0, KEY));
		fi_cq_read(b.rx, NULL, 0);
		CHECK_EQ(pthread_join(threads[i], NULL), 0);
	}
	CHECK_LT(now(), deadline);
}

TEST(the_wait_object_shows_a_change)
{
	struct pollfd wait = { .events = POLLIN };
	struct fid *fid;

	open_counting(FI_REMOTE_WRITE);
	fid = &b.cntr->fid;
	CHECK_OK(fi_control(fid, FI_GETWAIT, &wait.fd));
	CHECK_OK(fi_trywait(b.fabric, &fid, 1));
	CHECK_EQ(poll(&wait, 1, 0), 0);
	CHECK_OK(fi_inject_write(a.ep, &one, 8, 0, 0, KEY));
	CHECK_EQ(poll(&wait, 1, patience_ms()), 1);

	/* It stays readable when a completion queue takes the event. */
	CHECK_EQ(fi_cq_read(b.rx, NULL, 0), -FI_EAGAIN);
	CHECK_EQ(poll(&wait, 1, 0), 1);
	CHECK_EQ(fi_trywait(b.fabric, &fid, 1), -FI_EAGAIN);
	CHECK_OK(fi_trywait(b.fabric, &fid, 1));
	CHECK_EQ(poll(&wait, 1, 0), 0);
}

TEST(remote_counts_need_their_capability)
{
	struct fid_cntr *cntr;
	struct fid_ep *ep;

	rank_open(&a, RANK_OPTS(.caps = FI_RMA));
	cntr = rank_counter(&a);
	CHECK_OK(fi_endpoint(a.domain, a.info, &ep, NULL));
	CHECK_EQ(fi_ep_bind(ep, &cntr->fid, FI_REMOTE_WRITE), -FI_EBADFLAGS);
	CHECK_OK(fi_ep_bind(ep, &cntr->fid, FI_WRITE));
	CHECK_EQ(fi_ep_bind(ep, &cntr->fid, FI_READ | FI_WRITE), -FI_EINVAL);
}
