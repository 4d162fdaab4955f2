// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Every form of send and receive, and what their completions say. */
#include <sys/mman.h>

#include "main.h"

#define DATA	0xfedcba9876543210
#define TAG	0x8000000000000001
#define LEN	3000

static struct rank a, b;

enum send_form { SEND, SENDV, SENDMSG, SENDDATA, INJECT, INJECTDATA, SEND_FORMS };
enum recv_form { RECV, RECVV, RECVMSG, RECV_FORMS };

static ssize_t send_as(enum send_form form, bool tagged, char *buf)
{
	struct iovec iov[] = { { buf, 1 }, { NULL, 0 }, { buf + 1, LEN - 1 } };
	struct fi_msg_tagged tagged_msg = { iov, NULL, 3, 0, TAG, 0, &a, DATA };
	struct fi_msg msg = { iov, NULL, 3, 0, &a, DATA };

	switch (form) {
	case SEND:
		return tagged ? fi_tsend(a.ep, buf, LEN, NULL, 0, TAG, &a) :
				fi_send(a.ep, buf, LEN, NULL, 0, &a);
	case SENDV:
		return tagged ? fi_tsendv(a.ep, iov, NULL, 3, 0, TAG, &a) :
				fi_sendv(a.ep, iov, NULL, 3, 0, &a);
	case SENDMSG:
		return tagged ? fi_tsendmsg(a.ep, &tagged_msg, FI_REMOTE_CQ_DATA) :
				fi_sendmsg(a.ep, &msg, FI_REMOTE_CQ_DATA);
	case SENDDATA:
		return tagged ? fi_tsenddata(a.ep, buf, LEN, NULL, DATA, 0, TAG, &a) :
				fi_senddata(a.ep, buf, LEN, NULL, DATA, 0, &a);
	case INJECT:
		return tagged ? fi_tinject(a.ep, buf, LEN, 0, TAG) : fi_inject(a.ep, buf, LEN, 0);
	default:
		return tagged ? fi_tinjectdata(a.ep, buf, LEN, DATA, 0, TAG) :
				fi_injectdata(a.ep, buf, LEN, DATA, 0);
	}
}

static ssize_t recv_as(enum recv_form form, bool tagged, char *buf)
{
	struct iovec iov[] = { { buf, 1000 }, { buf + 1000, LEN } };
	struct fi_msg_tagged tagged_msg = { iov, NULL, 2, 0, 1, 1ULL << 63, &b, 0 };
	struct fi_msg msg = { iov, NULL, 2, 0, &b, 0 };

	switch (form) {
	case RECV:
		return tagged ? fi_trecv(b.ep, buf, LEN, NULL, 0, TAG, 0, &b) :
				fi_recv(b.ep, buf, LEN, NULL, 0, &b);
	case RECVV:
		return tagged ? fi_trecvv(b.ep, iov, NULL, 2, FI_ADDR_UNSPEC, 0, ~0ULL, &b) :
				fi_recvv(b.ep, iov, NULL, 2, FI_ADDR_UNSPEC, &b);
	default:
		return tagged ? fi_trecvmsg(b.ep, &tagged_msg, 0) : fi_recvmsg(b.ep, &msg, 0);
	}
}

static void transfer(enum send_form send, enum recv_form recv, bool tagged)
{
	bool data = send == SENDMSG || send == SENDDATA || send == INJECTDATA;
	uint64_t kind = tagged ? FI_TAGGED : FI_MSG;
	char out[LEN], in[LEN + 1000] = {};
	struct fi_cq_tagged_entry entry;

	pattern_fill(out, LEN, send);
	CHECK_OK(recv_as(recv, tagged, in));
	CHECK_OK(send_as(send, tagged, out));
	if (send < INJECT)
		CHECK_EQ(expect_entry(a.tx, &a).flags, FI_SEND | kind);
	memset(out, 0, LEN);

	entry = expect_entry_from(b.rx, &b, 0);
	CHECK_EQ(entry.flags, FI_RECV | kind | (data ? FI_REMOTE_CQ_DATA : 0));
	CHECK_EQ(entry.len, LEN);
	CHECK_EQ(entry.tag, tagged ? TAG : 0);
	CHECK_EQ(entry.data, data ? DATA : 0);
	CHECK(pattern_matches(in, LEN, send));
}

TEST(every_send_meets_every_receive)
{
	long long before = counter("rx_messages");

	ranks_open(&a, &b, NULL);
	for (enum send_form send = SEND; send < SEND_FORMS; send++) {
		for (enum recv_form recv = RECV; recv < RECV_FORMS; recv++) {
			transfer(send, recv, false);
			transfer(send, recv, true);
		}
	}
	expect_empty(a.tx);
	CHECK_EQ(counter("rx_messages") - before, 2 * SEND_FORMS * RECV_FORMS);
}

TEST(tagged_and_untagged_do_not_match)
{
	ranks_open(&a, &b, NULL);
	CHECK_OK(fi_trecv(b.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, 0, ~0ULL, &a));
	CHECK_OK(fi_recv(b.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, &b));
	CHECK_OK(fi_inject(a.ep, NULL, 0, 0));
	expect_entry(b.rx, &b);
	expect_empty(b.rx);
}

TEST(a_directed_receive_waits_for_its_sender)
{
	struct rank c;

	ranks_open(&a, &b, NULL);
	rank_open(&c, NULL);
	CHECK_OK(fi_trecv(b.ep, NULL, 0, NULL, 0, 1, 0, &a));
	rank_send(&c, rank_insert(&c, &b.name), 0, 1);
	rank_send(&c, 0, 0, 1);
	expect_empty(b.rx);
	rank_send(&a, 0, 0, 1);
	expect_entry_from(b.rx, &a, 0);

	/* A stranger has no source, until it is inserted: even after its message came. */
	CHECK_OK(fi_trecv(b.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, 1, 0, &c));
	expect_entry_from(b.rx, &c, FI_ADDR_NOTAVAIL);
	CHECK_EQ(rank_insert(&b, &c.name), 1);
	CHECK_OK(fi_trecv(b.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, 1, 0, &c));
	expect_entry_from(b.rx, &c, 1);
}

TEST(without_the_capability_the_source_is_ignored)
{
	ranks_open(&a, &b, RANK_OPTS(.caps = FI_TAGGED));
	rank_send(&a, 0, 10, 1);
	rank_recv(&b, 99, 10, 1);
}

TEST(a_short_buffer_reports_truncation)
{
	char *out = pattern_alloc(MIB, 1), *in = buffer_alloc(8 * KIB);
	struct fi_cq_err_entry error;

	ranks_open(&a, &b, NULL);
	CHECK_OK(fi_trecv(b.ep, in, 4 * KIB, NULL, 0, 0, ~0ULL, &b));
	CHECK_OK(fi_tsenddata(a.ep, out, MIB, NULL, DATA, 0, TAG, &a));
	error = expect_error(b.rx, &b, FI_ETRUNC);
	CHECK_EQ(error.flags, FI_RECV | FI_TAGGED | FI_REMOTE_CQ_DATA);
	CHECK_EQ(error.len, 4 * KIB);
	CHECK_EQ(error.olen, MIB - 4 * KIB);
	CHECK(error.tag == TAG && error.data == DATA);
	CHECK(pattern_matches(in, 4 * KIB, 1) && all_bytes_are(in + 4 * KIB, 4 * KIB, 0));
	expect_entry(a.tx, &a);
	rank_send(&a, 0, MIB, 2);
	rank_recv(&b, 0, MIB, 2);
}

static void peek(uint64_t tag, uint64_t flags, void *context)
{
	CHECK_OK(fi_trecvmsg(b.ep, TAGGED(.addr = FI_ADDR_UNSPEC, .tag = tag, .context = context),
			     FI_PEEK | flags));
}

TEST(a_peek_leaves_the_message)
{
	struct fi_cq_tagged_entry entry;

	ranks_open(&a, &b, NULL);
	peek(1, 0, &b);
	expect_error(b.rx, &b, FI_ENOMSG);
	rank_send(&a, 0, LEN, 1);
	peek(1, 0, &b);
	entry = expect_entry_from(b.rx, &b, 0);
	CHECK(entry.len == LEN && entry.tag == 1 && !entry.buf);
	rank_recv(&b, 0, LEN, 1);
}

TEST(a_claimed_message_goes_only_to_its_claim)
{
	struct fi_context claims[2];
	char in[LEN];

	ranks_open(&a, &b, NULL);
	for (int i = 0; i < 3; i++)
		rank_send(&a, 0, LEN - i, 1);
	for (int i = 0; i < 2; i++) {
		peek(1, FI_CLAIM, &claims[i]);
		CHECK_EQ(expect_entry(b.rx, &claims[i]).len, LEN - i);
	}
	rank_recv(&b, 0, LEN - 2, 1);

	for (int i = 1; i >= 0; i--) {
		memset(in, 0, LEN);
		CHECK_OK(fi_trecvmsg(b.ep, TAGGED(.msg_iov = IOV(in, LEN), .iov_count = 1,
						  .addr = 77, .context = &claims[i]), FI_CLAIM));
		CHECK_EQ(expect_entry_from(b.rx, &claims[i], 0).len, LEN - i);
		CHECK(pattern_matches(in, LEN - i, 1));
	}
	CHECK_EQ(fi_trecvmsg(b.ep, TAGGED(.context = claims), FI_CLAIM), -FI_ENOENT);
	CHECK_EQ(fi_trecvmsg(b.ep, TAGGED(.context = NULL), FI_CLAIM), -FI_EINVAL);
}

TEST(a_discarded_message_is_gone)
{
	char *out = buffer_alloc(MIB);
	struct fi_cq_tagged_entry entry;
	struct fi_context claim;

	/* These exceed the budget, so their sends end only when they are dropped. */
	ranks_open(&a, &b, RANK_OPTS(.budget = 4 * KIB));
	CHECK_OK(fi_tsend(a.ep, out, MIB, NULL, 0, 1, &a));
	CHECK_OK(fi_tsend(a.ep, out, MIB, NULL, 0, 1, &a));
	rank_send(&a, 0, 0, 2);

	peek(1, FI_DISCARD, &b);
	CHECK_EQ(expect_entry(b.rx, &b).len, MIB);
	expect_entry(a.tx, &a);
	peek(1, FI_CLAIM, &claim);
	expect_entry(b.rx, &claim);
	CHECK_OK(fi_trecvmsg(b.ep, TAGGED(.context = &claim), FI_CLAIM | FI_DISCARD));
	entry = expect_entry(b.rx, &claim);
	CHECK_EQ(entry.flags, FI_RECV | FI_TAGGED);
	expect_entry(a.tx, &a);
	peek(1, 0, &b);
	expect_error(b.rx, &b, FI_ENOMSG);
}

TEST(cancel_ends_only_an_unmatched_receive)
{
	ranks_open(&a, &b, NULL);
	CHECK_OK(fi_trecv(b.ep, NULL, 0, NULL, 0, 1, 0, &a));
	CHECK_OK(fi_trecv(b.ep, NULL, 0, NULL, 0, 1, 0, &b));
	CHECK_OK(fi_cancel(&b.ep->fid, &a));
	CHECK_EQ(expect_error(b.rx, &a, FI_ECANCELED).flags, FI_RECV | FI_TAGGED);
	rank_send(&a, 0, 0, 1);
	CHECK_OK(fi_cancel(&b.ep->fid, &b));
	expect_entry(b.rx, &b);
	expect_empty(b.rx);
}

TEST(selective_completion_shows_what_was_asked_for_and_errors)
{
	uint64_t flags = FI_TRANSMIT | FI_COMPLETION;
	char in[2] = {};

	ranks_open(&a, &b, RANK_OPTS(.bind_flags = FI_SELECTIVE_COMPLETION));
	CHECK_OK(fi_recv(b.ep, in, 1, NULL, 0, &b));
	CHECK_OK(fi_recv(b.ep, in + 1, 1, NULL, 0, in));
	CHECK_OK(fi_send(a.ep, "x", 1, NULL, 0, &b));
	CHECK_OK(fi_control(&a.ep->fid, FI_SETOPSFLAG, &flags));
	CHECK_OK(fi_send(a.ep, "yz", 2, NULL, 0, &a));
	expect_entry(a.tx, &a);
	expect_error(b.rx, in, FI_ETRUNC);
	CHECK(!memcmp(in, "xy", 2));
	expect_empty(a.tx);
	expect_empty(b.rx);

	flags = FI_TRANSMIT;
	CHECK_OK(fi_control(&a.ep->fid, FI_GETOPSFLAG, &flags));
	CHECK_EQ(flags, FI_COMPLETION);
}

TEST(an_injected_buffer_is_free_at_once)
{
	static const uint64_t levels[] = { 0, FI_INJECT_COMPLETE, FI_TRANSMIT_COMPLETE };
	size_t len;
	char *out;

	ranks_open(&a, &b, NULL);
	len = a.info->tx_attr->inject_size;
	out = buffer_alloc(len + 1);
	for (size_t i = 0; i < ARRAY_SIZE(levels); i++) {
		pattern_fill(out, len, i);
		CHECK_OK(fi_tsendmsg(a.ep, TAGGED(.msg_iov = IOV(out, len), .iov_count = 1,
						  .tag = i, .context = &a), FI_INJECT | levels[i]));
		memset(out, 0, len);
		expect_entry(a.tx, &a);
		rank_recv(&b, 0, len, i);
	}
	CHECK_EQ(fi_inject(a.ep, out, len + 1, 0), -FI_EMSGSIZE);
}

/* The kernel cannot write a read-only buffer, and leaves it alone if there is an arena. */
/* Half a kilobyte is one packet on every link. */
TEST(a_longer_message_is_copied_by_the_kernel_unless_the_arena_is_asked_for)
{
	void *in = buffer_alloc(4 * KIB);

	CHECK_SYS(mprotect(in, 4 * KIB, PROT_READ));
	ranks_open(&a, &b, NULL);
	CHECK_OK(fi_trecv(b.ep, in, 512, NULL, 0, 1, 0, &b));
	rank_send(&a, 0, 512, 1);
	expect_error(b.rx, &b, FI_EFAULT);
	rank_close(&a);
	rank_close(&b);

	CHECK_SYS(setenv("FI_RDGRAM_ARENA", "1", 1));
	ranks_open(&a, &b, NULL);
	rank_send(&a, 0, 1, 1);
	rank_recv(&b, 0, 1, 1);
	CHECK_OK(fi_trecv(b.ep, in, 512, NULL, 0, 2, 0, &b));
	rank_send(&a, 0, 512, 2);
	sleep_ms(100);
	CHECK_SYS(mprotect(in, 4 * KIB, PROT_READ | PROT_WRITE));
	CHECK_EQ(expect_entry(b.rx, &b).len, 512);
	CHECK(pattern_matches(in, 512, 2));
}

TEST(delivery_means_in_the_buffer_or_held_whole)
{
	char *out = pattern_alloc(MIB, 1), *in = buffer_alloc(MIB);

	ranks_open(&a, &b, RANK_OPTS(.tx_flags = FI_DELIVERY_COMPLETE));
	/* Nobody reads the receiver's queue before its buffer is checked. */
	for (size_t len = 4; len <= MIB; len *= 8) {
		memset(in, 0, len);
		CHECK_OK(fi_trecv(b.ep, in, len, NULL, 0, 1, 0, &b));
		CHECK_OK(fi_tsend(a.ep, out, len, NULL, 0, 1, &a));
		expect_entry(a.tx, &a);
		CHECK(pattern_matches(in, len, 1));
		expect_entry(b.rx, &b);
	}
	CHECK_OK(fi_tsend(a.ep, out, MIB, NULL, 0, 1, &a));
	expect_entry(a.tx, &a);
	rank_recv(&b, 0, MIB, 1);
}

TEST(bad_calls_are_refused_and_harm_nothing)
{
	struct iovec iov[RDGRAM_IOV_MAX + 1] = {};

	ranks_open(&a, &b, NULL);
	CHECK_EQ(fi_sendv(a.ep, iov, NULL, ARRAY_SIZE(iov), 0, &a), -FI_EINVAL);
	CHECK_EQ(fi_tsendmsg(a.ep, TAGGED(.tag = 1), FI_MATCH_COMPLETE), -FI_EBADFLAGS);
	CHECK_EQ(fi_trecvmsg(a.ep, TAGGED(.tag = 1), FI_MULTI_RECV), -FI_EBADFLAGS);
	CHECK_EQ(fi_trecvmsg(a.ep, TAGGED(.tag = 1), FI_DISCARD), -FI_EBADFLAGS);
	CHECK_EQ(fi_recvmsg(a.ep, &(struct fi_msg){}, FI_PEEK), -FI_EBADFLAGS);
	CHECK_OK(fi_send(a.ep, (void *)8, 8, NULL, 0, &a));
	expect_error(a.tx, &a, FI_EFAULT);
	rank_send(&a, 0, 10, 1);
	rank_recv(&b, 0, 10, 1);
}
