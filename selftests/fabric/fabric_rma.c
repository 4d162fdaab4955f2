// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Memory regions, and every form of write and read. */
#include <signal.h>

#include "main.h"

#define KEY	0x8000000000000001
#define DATA	0xfedcba9876543210
#define LEN	3000
#define OFFSET	5
#define CAPS	(ALL_CAPS | FI_RMA | FI_FENCE)

#define RMA_MSG(iov, count, offset, len, ...) (&(struct fi_msg_rma){			\
	.msg_iov = iov, .iov_count = count, .rma_iov_count = 1, .context = &a,		\
	.rma_iov = &(struct fi_rma_iov){ offset, len, KEY }, __VA_ARGS__ })

static struct rank a, b;
static struct fid_mr *mr;
static char *region;

static void open_with_region(size_t len, uint64_t access)
{
	ranks_open(&a, &b, RANK_OPTS(.caps = CAPS));
	region = buffer_alloc(len);
	mr = rank_register(&b, region, len, access, KEY);
}

enum form { PLAIN, VECTOR, MSG, WITH_DATA, INJECT, INJECT_DATA, FORMS };

static ssize_t write_as(enum form form, char *buf)
{
	struct iovec iov[] = { { buf, 1 }, { NULL, 0 }, { buf + 1, LEN - 1 } };

	switch (form) {
	case PLAIN:
		return fi_write(a.ep, buf, LEN, NULL, 0, OFFSET, KEY, &a);
	case VECTOR:
		return fi_writev(a.ep, iov, NULL, 3, 0, OFFSET, KEY, &a);
	case MSG:
		return fi_writemsg(a.ep, RMA_MSG(iov, 3, OFFSET, LEN), FI_INJECT);
	case WITH_DATA:
		return fi_writedata(a.ep, buf, LEN, NULL, DATA, 0, OFFSET, KEY, &a);
	case INJECT:
		return fi_inject_write(a.ep, buf, LEN, 0, OFFSET, KEY);
	default:
		return fi_inject_writedata(a.ep, buf, LEN, DATA, 0, OFFSET, KEY);
	}
}

TEST(every_form_of_write_arrives)
{
	open_with_region(LEN + 2 * OFFSET, FI_REMOTE_WRITE);
	for (enum form form = PLAIN; form < FORMS; form++) {
		char *buf = pattern_alloc(LEN, form);

		CHECK_OK(write_as(form, buf));
		if (form == MSG || form >= INJECT)
			memset(buf, 0, LEN);
		if (form < INJECT)
			CHECK_EQ(expect_entry(a.tx, &a).flags, FI_RMA | FI_WRITE);
		if (form == WITH_DATA || form == INJECT_DATA) {
			struct fi_cq_tagged_entry entry = expect_entry_from(b.rx, NULL, 0);

			CHECK_EQ(entry.flags, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
			CHECK(entry.data == DATA && entry.len == LEN);
		}
		if (form == INJECT)
			WAIT_UNTIL(pattern_matches(region + OFFSET, LEN, form));
		CHECK(pattern_matches(region + OFFSET, LEN, form));
	}
	CHECK(all_bytes_are(region, OFFSET, 0) && all_bytes_are(region + OFFSET + LEN, OFFSET, 0));
	expect_empty(a.tx);
	expect_empty(b.rx);
}

static ssize_t read_as(enum form form, char *buf, size_t len)
{
	struct iovec iov[] = { { buf, 1 }, { NULL, 0 }, { buf + 1, len - 1 } };

	if (form == PLAIN)
		return fi_read(a.ep, buf, len, NULL, 0, OFFSET, KEY, &a);
	if (form == VECTOR)
		return fi_readv(a.ep, iov, NULL, 3, 0, OFFSET, KEY, &a);
	return fi_readmsg(a.ep, RMA_MSG(iov, 3, OFFSET, len), 0);
}

TEST(every_form_of_read_returns)
{
	open_with_region(MIB, FI_REMOTE_READ);
	pattern_fill(region + OFFSET, MIB - OFFSET, 1);
	for (enum form form = PLAIN; form <= MSG; form++) {
		for (size_t len = 8; len < MIB; len *= 32) {
			char *buf = buffer_alloc(len + 1);

			CHECK_OK(read_as(form, buf, len));
			CHECK_EQ(expect_entry(a.tx, &a).flags, FI_RMA | FI_READ);
			CHECK(pattern_matches(buf, len, 1) && !buf[len]);
		}
	}
	expect_empty(b.rx);
}

TEST(a_stopped_target_serves)
{
	char *out = pattern_alloc(MIB, 1), *in = buffer_alloc(MIB);
	pid_t pid = rank_fork(&a, RANK_OPTS(.caps = CAPS));

	if (!pid) {
		rank_register(&a, in, MIB, REMOTE_ACCESS, KEY);
		rank_send(&a, 0, 0, 1);
		rank_recv(&a, 0, 0, 2);
		CHECK(pattern_matches(in, MIB, 1));
		_exit(0);
	}
	rank_recv(&a, 0, 0, 1);
	child_stop(pid);
	CHECK_OK(fi_write(a.ep, out, MIB, NULL, 0, 0, KEY, out));
	expect_entry(a.tx, out);
	CHECK_OK(fi_read(a.ep, in, MIB, NULL, 0, 0, KEY, in));
	expect_entry(a.tx, in);
	CHECK(pattern_matches(in, MIB, 1));
	CHECK_SYS(kill(pid, SIGCONT));
	CHECK_OK(fi_tinject(a.ep, NULL, 0, 0, 2));
	child_join(pid);
}

TEST(a_fence_puts_a_read_or_a_send_behind_a_long_write)
{
	char *out = buffer_alloc(4 * MIB), last;
	struct fi_cq_tagged_entry entry;

	open_with_region(4 * MIB, REMOTE_ACCESS);
	memset(out, 1, 4 * MIB);
	CHECK_OK(fi_write(a.ep, out, 4 * MIB, NULL, 0, 0, KEY, &a));
	CHECK_OK(fi_readmsg(a.ep, RMA_MSG(IOV(&last, 1), 1, 4 * MIB - 1, 1), FI_FENCE));
	for (int i = 0; i < 2; i++)
		entry = expect_entry(a.tx, &a);
	CHECK(entry.flags == (FI_RMA | FI_READ) && last == 1);

	memset(out, 2, 4 * MIB);
	CHECK_OK(fi_write(a.ep, out, 4 * MIB, NULL, 0, 0, KEY, &a));
	CHECK_OK(fi_tsendmsg(a.ep, TAGGED(.tag = 1), FI_FENCE));
	rank_recv(&b, 0, 0, 1);
	CHECK(region[4 * MIB - 1] == 2 && all_bytes_are(region, 4 * MIB, 2));
}

TEST(a_refusal_fails_one_operation_and_not_the_peer)
{
	char buf[16] = "not zero";
	struct fid_mr *other;

	open_with_region(sizeof(buf), FI_REMOTE_READ);
	CHECK_EQ(fi_mr_reg(b.domain, buf, 8, FI_REMOTE_WRITE, 0, KEY, 0, &other, NULL), -FI_ENOKEY);
	CHECK_OK(fi_read(a.ep, buf, 8, NULL, 0, 0, KEY + 1, &a));
	CHECK_EQ(expect_error(a.tx, &a, FI_ENOKEY).flags, FI_RMA | FI_READ);
	CHECK_OK(fi_read(a.ep, buf, 8, NULL, 0, 9, KEY, &a));
	expect_error(a.tx, &a, FI_EOVERFLOW);
	CHECK_OK(fi_write(a.ep, buf, 8, NULL, 0, 0, KEY, &a));
	expect_error(a.tx, &a, FI_EACCES);

	/* An injection has no context to name, so the read itself says why first. */
	CHECK_OK(fi_inject_write(a.ep, buf, 8, 0, 0, KEY));
	CHECK_EQ(fi_cq_sread(a.tx, NULL, 0, NULL, patience_ms()), -FI_EACCES);
	expect_error(a.tx, NULL, FI_EACCES);
	CHECK(all_bytes_are(region, sizeof(buf), 0));

	CHECK_OK(fi_read(a.ep, buf, 8, NULL, 0, 8, KEY, &a));
	expect_entry(a.tx, &a);
	CHECK_OK(fi_close(&mr->fid));
	CHECK_OK(fi_read(a.ep, buf, 8, NULL, 0, 8, KEY, &a));
	expect_error(a.tx, &a, FI_ENOKEY);
	rank_send(&a, 0, 10, 1);
	rank_recv(&b, 0, 10, 1);
	rank_close(&b);
}

TEST(an_ended_peer_fails_reads_and_injections)
{
	char buf[8];

	open_with_region(sizeof(buf), REMOTE_ACCESS);
	rank_send(&a, 0, 0, 1);
	CHECK_OK(fi_trecv(a.ep, NULL, 0, NULL, 0, 1, 0, &a));
	CHECK_OK(fi_close(&b.ep->fid));
	expect_error(a.rx, &a, FI_ECONNRESET);
	CHECK_OK(fi_read(a.ep, buf, 8, NULL, 0, 0, KEY, &a));
	expect_error(a.tx, &a, FI_ECONNRESET);
	CHECK_EQ(fi_inject_write(a.ep, buf, 8, 0, 0, KEY), -FI_ECONNRESET);
}

/* As Open MPI has it: the domain is for messages, and a later endpoint for windows. */
static struct fid_ep *add_target(struct rank *rank, uint64_t access, fi_addr_t *addr)
{
	size_t len = sizeof(struct rdgram_addr);
	struct rdgram_addr name;
	struct fid_ep *ep;

	rank->info->caps = FI_RMA | access;
	rank->info->domain_attr->mr_iov_limit = 1;
	CHECK_OK(fi_endpoint(rank->domain, rank->info, &ep, NULL));
	CHECK_OK(fi_ep_bind(ep, &rank->av->fid, 0));
	CHECK_OK(fi_enable(ep));
	CHECK_OK(fi_getname(&ep->fid, &name, &len));
	*addr = rank_insert(&a, &name);
	return ep;
}

TEST(a_region_is_served_by_each_endpoint_as_far_as_its_capabilities_go)
{
	fi_addr_t plain, writable, readable;
	uint64_t word = 0, value = 7;

	rank_open(&a, RANK_OPTS(.caps = CAPS));
	rank_open(&b, NULL);
	plain = rank_insert(&a, &b.name);
	add_target(&b, FI_REMOTE_WRITE, &writable);
	rank_register(&b, &word, sizeof(word), REMOTE_ACCESS, 0);
	add_target(&b, FI_REMOTE_READ, &readable);

	CHECK_OK(fi_write(a.ep, &value, 8, NULL, plain, 0, 0, &a));
	expect_error(a.tx, &a, FI_ENOKEY);
	CHECK_OK(fi_write(a.ep, &value, 8, NULL, readable, 0, 0, &a));
	expect_error(a.tx, &a, FI_EACCES);
	CHECK_OK(fi_write(a.ep, &value, 8, NULL, writable, 0, 0, &a));
	expect_entry(a.tx, &a);
	value = 0;
	CHECK_OK(fi_read(a.ep, &value, 8, NULL, readable, 0, 0, &a));
	expect_entry(a.tx, &a);
	CHECK_EQ(value, 7);
	CHECK_EQ(fi_mr_reg(b.domain, &value, 8, FI_REMOTE_READ, 0, 0, 0, &mr, NULL), -FI_ENOKEY);
}

TEST(injected_writes_are_bounded_and_outlast_a_close)
{
	size_t len = 32 * KIB, count = 0;
	char *buf = buffer_alloc(len);
	ssize_t ret;

	setenv("FI_RDGRAM_WINDOW", "131072", 1);
	open_with_region(MIB, FI_REMOTE_WRITE);
	rank_send(&a, 0, 0, 1);
	memset(buf, 1, len);
	net_cut();
	while (!(ret = fi_inject_write(a.ep, buf, len, 0, count * len, KEY)))
		CHECK_LE(++count, 4);
	CHECK(ret == -FI_EAGAIN && count == 4);
	net_heal();
	rank_close(&a);
	CHECK(all_bytes_are(region, count * len, 1));
}

TEST(bad_calls_and_regions_are_refused)
{
	struct iovec two[2] = {};
	struct fid_mr *other;
	char buf[8];

	parameter_set("max_regions", 1);
	log_capture();
	open_with_region(sizeof(buf), REMOTE_ACCESS);
	CHECK_EQ(fi_mr_reg(b.domain, buf, 8, FI_REMOTE_READ, 0, 1, 0, &other, NULL), -FI_ENOSPC);
	CHECK_EQ(log_count("*key 0x1: *max_regions*"), 1);
	CHECK_EQ(fi_mr_regv(a.domain, two, 2, FI_REMOTE_READ, 0, 1, 0, &other, NULL), -FI_EINVAL);
	rank_register(&a, buf, 8, FI_REMOTE_READ, 1);
	CHECK_OK(fi_mr_regv(a.domain, two, 2, FI_READ, 0, 1, 0, &other, NULL));

	CHECK_EQ(fi_readmsg(a.ep, RMA_MSG(IOV(buf, 8), 1, 0, 7), 0), -FI_EINVAL);
	CHECK_EQ(fi_readmsg(a.ep, &(struct fi_msg_rma){}, 0), -FI_EINVAL);
	CHECK_EQ(fi_readmsg(a.ep, RMA_MSG(IOV(buf, 8), 1, 0, 8), FI_REMOTE_CQ_DATA), -FI_EBADFLAGS);
	CHECK_EQ(fi_inject_write(a.ep, buf, MIB, 0, 0, KEY), -FI_EMSGSIZE);
	CHECK_EQ(fi_write(a.ep, buf, 8, NULL, 1, 0, KEY, &a), -FI_EINVAL);
	expect_empty(a.tx);
}
