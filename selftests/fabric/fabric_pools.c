// SPDX-License-Identifier: GPL-2.0 OR MIT
/* FI_MULTI_RECV: many messages in one buffer. */
#include "main.h"

#define POOL	1000UL
#define MINIMUM	300UL

static struct rank a, b;
static char pools[2][POOL];

static void open_for_pools(uint64_t bind_flags)
{
	size_t minimum = MINIMUM, len = sizeof(minimum);

	ranks_open(&a, &b, RANK_OPTS(.caps = ALL_CAPS | FI_MULTI_RECV, .counted = FI_RECV,
				     .rx_size = 2, .bind_flags = bind_flags));
	CHECK_OK(fi_setopt(&b.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &minimum, len));
	minimum = 0;
	CHECK_OK(fi_getopt(&b.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &minimum, &len));
	CHECK_EQ(minimum, MINIMUM);
}

static ssize_t post_pool(char *pool, size_t len)
{
	const struct fi_msg msg = {
		.msg_iov = IOV(pool, len), .iov_count = 1, .addr = FI_ADDR_UNSPEC, .context = pool,
	};

	return fi_recvmsg(b.ep, &msg, FI_MULTI_RECV);
}

static void send_one(size_t len)
{
	CHECK_OK(fi_injectdata(a.ep, pattern_alloc(len, len), len, len, 0));
}

static void expect_message(char *pool, size_t offset, size_t len)
{
	struct fi_cq_tagged_entry entry = expect_entry_from(b.rx, pool, 0);

	CHECK_EQ(entry.flags, FI_RECV | FI_MSG | FI_REMOTE_CQ_DATA);
	CHECK(entry.buf == pool + offset && entry.len == len && entry.data == len);
	CHECK(pattern_matches(entry.buf, len, len));
}

static void expect_release(char *pool)
{
	CHECK_EQ(expect_entry(b.rx, pool).flags, FI_MULTI_RECV);
}

TEST(messages_fill_one_buffer_and_then_the_next)
{
	static const size_t lens[] = { 1, 100, 599, 1 };
	size_t offset = 0;

	open_for_pools(0);
	CHECK_OK(post_pool(pools[0], POOL));
	CHECK_OK(post_pool(pools[1], POOL));
	for (size_t i = 0; i < ARRAY_SIZE(lens); offset += lens[i++]) {
		expect_empty(b.rx);
		send_one(lens[i]);
		expect_message(pools[0], offset, lens[i]);
	}
	expect_release(pools[0]);
	send_one(10);
	expect_message(pools[1], 0, 10);
	CHECK_EQ(fi_cntr_read(b.cntr), 5);

	CHECK_OK(fi_cancel(&b.ep->fid, pools[1]));
	CHECK(expect_error(b.rx, pools[1], FI_ECANCELED).flags & FI_MULTI_RECV);
	rank_close(&b);
}

TEST(unread_messages_take_no_room_from_receives)
{
	open_for_pools(0);
	CHECK_OK(post_pool(pools[0], POOL));
	for (int i = 1; i <= 300; i++) {
		send_one(2);
		CHECK_OK(fi_cntr_wait(b.cntr, i, patience_ms()));
	}
	CHECK_OK(post_pool(pools[1], POOL));
	for (size_t i = 0; i < 300; i++)
		expect_message(pools[0], 2 * i, 2);
}

TEST(a_message_that_does_not_fit_is_reported_and_the_buffer_goes_on)
{
	struct fi_cq_err_entry error;

	open_for_pools(0);
	CHECK_OK(post_pool(pools[0], POOL));
	send_one(POOL + 1);
	error = expect_error(b.rx, pools[0], FI_ETRUNC);
	CHECK(!error.len && error.olen == POOL + 1 && !(error.flags & FI_MULTI_RECV));
	send_one(POOL);
	expect_message(pools[0], 0, POOL);
	expect_release(pools[0]);
}

TEST(a_release_is_never_suppressed)
{
	open_for_pools(FI_SELECTIVE_COMPLETION);
	CHECK_EQ(post_pool(pools[0], 0), -FI_EINVAL);
	/* A buffer that is below the minimum from the start takes one message. */
	CHECK_OK(post_pool(pools[0], MINIMUM - 1));
	send_one(10);
	expect_release(pools[0]);
	CHECK(pattern_matches(pools[0], 10, 10));
}
