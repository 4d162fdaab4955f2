// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What a message carries, and what its two completions say (P1, P2). */
#include <sys/uio.h>

#include "support/stream.h"
#include "two.h"

#define GUARD	0xa5

/* Around each boundary: the envelope, a packet, a page, the unasked part, the window. */
static const size_t lengths[] = {
	0, 1, 127, 128, 129, 900, 1024, 1400, 1472, 1473, 4095, 4096, 4097, 60 * KIB - 1, 60 * KIB,
	60 * KIB + 1, 64 * KIB, 64 * KIB + 1, MIB + 3, 4 * MIB + 1,
};

/* One of each way that a message travels. */
static const size_t kinds[] = { 8, 5000, MIB };

TEST_F(two, every_length_reaches_a_posted_receive)
{
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		size_t len = lengths[i];
		char *buf = buffer_alloc(len + 64);

		memset(buf, GUARD, len + 64);
		post_recv(&self->rx, self->from, buf + 1, len + 32, i);
		send_pattern(&self->tx, self->to, len, i);
		CHECK_EQ(expect_completion(&self->rx, i, 0).len, len);
		CHECK(pattern_matches(buf + 1, len, i));
		CHECK(all_bytes_are(buf, 1, GUARD));
		CHECK(all_bytes_are(buf + 1 + len, 63, GUARD));
	}
}

TEST_F(two, every_length_waits_for_a_later_receive)
{
	long long before = counter("unexpected_messages");

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		send_pattern(&self->tx, self->to, lengths[i], i);
	CHECK_EQ(node_info(&self->rx).messages, ARRAY_SIZE(lengths));
	CHECK_EQ(counter("unexpected_messages") - before, ARRAY_SIZE(lengths));
	for (size_t i = ARRAY_SIZE(lengths); i--;)
		recv_pattern(&self->rx, RDGRAM_ANY_PEER, lengths[i], i);
}

TEST_F(two, mixed_lengths_keep_their_order)
{
	stream_between(&self->tx, self->to, &self->rx,
		       &(struct stream){ repeats(1000), 0, 256 * KIB });
}

TEST_F(two, completions_describe_the_message)
{
	const uint16_t flags = RDGRAM_F_TAGGED | RDGRAM_F_DATA;
	const uint64_t tag = 0xfedcba9876543210, data = 0x8123456789abcdef;
	struct rdgram_cqe cqe;
	char buf[16];

	CHECK_OK(rdgram_peer_set_context(self->tx.queue, self->to, 11));
	CHECK_OK(rdgram_peer_set_context(self->rx.queue, self->from, ~0ULL));
	CHECK_OK(submit(&self->tx, SEND(.flags = flags, .cookie = ~0ULL, .peer = self->to,
					.buf = (uintptr_t)"hello", .len = 5, .tag = tag,
					.data = data)));
	cqe = expect_completion(&self->tx, ~0ULL, 0);
	CHECK_EQ(cqe.opcode, RDGRAM_OP_SEND);
	CHECK_EQ(cqe.outcome, RDGRAM_OUTCOME_DELIVERED);
	CHECK_EQ(cqe.endpoint, self->tx.endpoint);
	CHECK_EQ(cqe.peer, self->to);
	CHECK_EQ(cqe.context, 11);
	CHECK_EQ(cqe.len, 5);

	post_recv(&self->rx, RDGRAM_ANY_PEER, buf, sizeof(buf), tag);
	cqe = expect_completion(&self->rx, tag, 0);
	CHECK_EQ(cqe.opcode, RDGRAM_OP_RECV);
	CHECK_EQ(cqe.outcome, RDGRAM_OUTCOME_NONE);
	CHECK_EQ(cqe.flags, flags);
	CHECK_EQ(cqe.endpoint, self->rx.endpoint);
	CHECK_EQ(cqe.peer, self->from);
	CHECK_EQ(cqe.context, ~0ULL);
	CHECK_EQ(cqe.tag, tag);
	CHECK_EQ(cqe.data, data);
	CHECK_EQ(cqe.len, 5);
	CHECK_EQ(cqe.token, 0);
	CHECK(all_bytes_are(cqe.reserved, sizeof(cqe.reserved), 0));
}

TEST_F(two, immediate_data_of_zero_differs_from_none)
{
	CHECK_OK(submit(&self->tx, SEND(.flags = RDGRAM_F_DATA, .peer = self->to)));
	CHECK_OK(submit(&self->tx, SEND(.peer = self->to)));
	for (int i = 0; i < 2; i++) {
		expect_completion(&self->tx, 0, 0);
		CHECK_OK(submit(&self->rx, RECV()));
		CHECK_EQ(expect_completion(&self->rx, 0, 0).flags, i ? 0 : RDGRAM_F_DATA);
	}
}

TEST_F(two, an_empty_message_needs_no_buffer)
{
	const struct iovec nothing[2] = {};
	const struct rdgram_sqe forms[] = {
		{ .flags = RDGRAM_F_TAGGED },
		{ .flags = RDGRAM_F_TAGGED | RDGRAM_F_IOVEC },
		{ .flags = RDGRAM_F_TAGGED | RDGRAM_F_IOVEC, .buf = (uintptr_t)nothing, .len = 2 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		struct rdgram_sqe sqe = forms[i];
		struct rdgram_cqe cqe;

		sqe.opcode = RDGRAM_OP_SEND;
		sqe.peer = self->to;
		sqe.tag = 40 + i;
		CHECK_OK(submit(&self->tx, &sqe));
		cqe = expect_completion(&self->tx, 0, 0);
		CHECK_EQ(cqe.len, 0);
		CHECK_EQ(cqe.tag, 40 + i);

		sqe.opcode = RDGRAM_OP_RECV;
		sqe.peer = RDGRAM_ANY_PEER;
		CHECK_OK(submit(&self->rx, &sqe));
		cqe = expect_completion(&self->rx, 0, 0);
		CHECK_EQ(cqe.len, 0);
		CHECK_EQ(cqe.tag, 40 + i);
	}
}

TEST_F(two, a_short_buffer_truncates_and_harms_nothing)
{
	static const size_t cases[][2] = {
		{ 8, 4 }, { 8, 0 }, { 5000, 4999 }, { MIB, 4 * KIB }, { MIB, 0 }, { MIB, MIB - 1 },
	};
	char *buf = buffer_alloc(2 * MIB);

	for (size_t i = 0; i < 2 * ARRAY_SIZE(cases); i++) {
		size_t len = cases[i / 2][0], room = cases[i / 2][1];
		bool posted_first = i % 2;

		memset(buf, GUARD, room + 8 * KIB);
		if (posted_first)
			post_recv(&self->rx, self->from, buf, room, i);
		send_pattern(&self->tx, self->to, len, i);
		if (!posted_first)
			post_recv(&self->rx, self->from, buf, room, i);
		CHECK_EQ(expect_completion(&self->rx, i, -EMSGSIZE).len, len);
		CHECK(pattern_matches(buf, room, i));

		send_pattern(&self->tx, self->to, 3000, 99);
		recv_pattern(&self->rx, self->from, 3000, 99);
		CHECK(all_bytes_are(buf + room, 8 * KIB, GUARD));
	}
}

/* Pieces of unequal length, the second of them empty, laid out last to first. */
static void scatter(struct iovec *iov, size_t count, char *buf, size_t len)
{
	for (size_t i = 0; i < count; i++) {
		iov[i].iov_len = i == count - 1 ? len : i == 1 ? 0 : len / 3;
		len -= iov[i].iov_len;
		iov[i].iov_base = buf + len;
	}
}

TEST_F(two, iovecs_gather_and_scatter)
{
	char *whole = pattern_alloc(MIB, 1), *out = buffer_alloc(MIB), *in = buffer_alloc(MIB);

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct iovec from[RDGRAM_IOV_MAX], to[5];
		size_t at = 0;

		scatter(from, ARRAY_SIZE(from), out, kinds[i]);
		for (size_t j = 0; j < ARRAY_SIZE(from); at += from[j++].iov_len)
			memcpy(from[j].iov_base, whole + at, from[j].iov_len);
		scatter(to, ARRAY_SIZE(to), in, kinds[i]);

		CHECK_OK(submit(&self->rx, RECV(.flags = RDGRAM_F_IOVEC, .buf = (uintptr_t)to,
						.len = ARRAY_SIZE(to))));
		/* The array is read at submission, and is the caller's again. */
		memset(to, 0xff, sizeof(to));
		CHECK_OK(submit(&self->tx, SEND(.flags = RDGRAM_F_IOVEC, .peer = self->to,
						.buf = (uintptr_t)from, .len = ARRAY_SIZE(from))));
		memset(from, 0xff, sizeof(from));
		CHECK_EQ(expect_completion(&self->tx, 0, 0).len, kinds[i]);
		CHECK_EQ(expect_completion(&self->rx, 0, 0).len, kinds[i]);

		scatter(to, ARRAY_SIZE(to), in, kinds[i]);
		at = 0;
		for (size_t j = 0; j < ARRAY_SIZE(to); at += to[j++].iov_len)
			CHECK_EQ(memcmp(to[j].iov_base, whole + at, to[j].iov_len), 0);
	}
}

/* A buffer of @len bytes whose second half cannot be touched. */
static char *half_mapped(size_t len)
{
	char *buf = buffer_alloc(2 * MIB);

	CHECK_SYS(mprotect(buf + MIB, MIB, PROT_NONE));
	return buf + MIB - len / 2;
}

TEST_F(two, a_bad_send_buffer_fails_that_send_alone)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		post_send(&self->tx, self->to, half_mapped(kinds[i]), kinds[i], 1);
		CHECK_NE(expect_completion(&self->tx, 1, -EFAULT).outcome,
			 RDGRAM_OUTCOME_DELIVERED);
		post_send(&self->tx, self->to, NULL, kinds[i], 1);
		expect_completion(&self->tx, 1, -EFAULT);
		post_send(&self->tx, self->to, (void *)0xffff888000000000UL, kinds[i], 1);
		expect_completion(&self->tx, 1, -EFAULT);
		send_pattern(&self->tx, self->to, kinds[i], 1);
		recv_pattern(&self->rx, self->from, kinds[i], 1);
	}
	CHECK_OK(submit(&self->tx, SEND(.flags = RDGRAM_F_IOVEC, .peer = self->to, .len = 1)));
	expect_completion(&self->tx, 0, -EFAULT);
}

TEST_F(two, a_receive_learns_that_the_senders_buffer_went_bad)
{
	const size_t len = 32 * MIB;
	char *out = buffer_alloc(len);

	CHECK_SYS(mprotect(out + len - MIB, MIB, PROT_NONE));
	post_recv(&self->rx, self->from, buffer_alloc(len), len, 1);
	post_send(&self->tx, self->to, out, len, 1);
	expect_completion(&self->rx, 1, -ECONNABORTED);
	expect_completion(&self->tx, 1, -EFAULT);
	send_pattern(&self->tx, self->to, MIB, 2);
	recv_pattern(&self->rx, self->from, MIB, 2);
}

TEST_F(two, a_bad_receive_buffer_fails_that_receive_alone)
{
	for (size_t i = 0; i < 2 * ARRAY_SIZE(kinds); i++) {
		size_t len = kinds[i / 2];
		bool posted_first = i % 2;

		if (posted_first)
			post_recv(&self->rx, self->from, half_mapped(len), len, 1);
		send_pattern(&self->tx, self->to, len, 1);
		if (!posted_first)
			post_recv(&self->rx, self->from, half_mapped(len), len, 1);
		expect_completion(&self->rx, 1, -EFAULT);
		send_pattern(&self->tx, self->to, len, 2);
		recv_pattern(&self->rx, self->from, len, 2);
	}
}

TEST_F(two, a_buffered_send_is_copied_before_submission_returns)
{
	struct rdgram_queue_info info = { .size = sizeof(info) };
	char *buf = buffer_alloc(MIB);

	CHECK_OK(rdgram_queue_query(self->tx.queue, &info));
	for (size_t len = info.buffered_max; len; len /= 8) {
		pattern_fill(buf, len, len);
		CHECK_OK(rdgram_post_send(self->tx.queue, self->to, buf, len, len,
					  RDGRAM_F_BUFFERED, 1));
		memset(buf, 0, len);
		CHECK_EQ(expect_completion(&self->tx, 1, 0).outcome, RDGRAM_OUTCOME_BUFFERED);
		recv_pattern(&self->rx, self->from, len, len);
	}
}

TEST_F(two, a_long_buffered_send_is_copied_before_it_completes)
{
	char *buf = pattern_alloc(6 * MIB, 1);

	CHECK_OK(rdgram_post_send(self->tx.queue, self->to, buf, 6 * MIB, 1, RDGRAM_F_BUFFERED, 1));
	expect_completion(&self->tx, 1, 0);
	memset(buf, 0, 6 * MIB);
	CHECK_OK(rdgram_flush(self->tx.queue, 0, self->to, patience(), NULL));
	recv_pattern(&self->rx, self->from, 6 * MIB, 1);
}

TEST_F(two, quiet_operations_show_only_failures)
{
	const uint16_t flags = RDGRAM_F_QUIET | RDGRAM_F_TAGGED;
	char *out = pattern_alloc(100, 1), *in = buffer_alloc(100);

	CHECK_OK(submit(&self->rx, RECV(.flags = flags, .cookie = 1, .buf = (uintptr_t)in,
					.len = 100)));
	CHECK_OK(submit(&self->rx, RECV(.flags = flags, .cookie = 2)));
	CHECK_OK(rdgram_post_send(self->tx.queue, self->to, out, 100, 0, flags, 1));
	CHECK_OK(rdgram_post_send(self->tx.queue, self->to, NULL, 100, 0, flags, 2));
	CHECK_OK(rdgram_post_send(self->tx.queue, self->to, out, 100, 0,
				  flags | RDGRAM_F_BUFFERED, 3));

	expect_completion(&self->rx, 2, -EMSGSIZE);
	CHECK(pattern_matches(in, 100, 1));
	expect_completion(&self->tx, 2, -EFAULT);
	WAIT_UNTIL(!peer_info(&self->tx, self->to).sends);
}

TEST_F(two, counters_show_messages_and_bytes)
{
	long long messages = counter("tx_messages"), bytes = counter("tx_bytes");
	long long rx_messages = counter("rx_messages"), rx_bytes = counter("rx_bytes");

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		send_pattern(&self->tx, self->to, kinds[i], i);
		recv_pattern(&self->rx, self->from, kinds[i], i);
		bytes += kinds[i];
		rx_bytes += kinds[i];
	}
	CHECK_EQ(counter("tx_messages") - messages, ARRAY_SIZE(kinds));
	CHECK_EQ(counter("rx_messages") - rx_messages, ARRAY_SIZE(kinds));
	CHECK_EQ(counter("tx_bytes"), bytes);
	CHECK_EQ(counter("rx_bytes"), rx_bytes);
}

TEST_F(two, small_messages_of_one_batch_share_packets)
{
	long long before = counter("tx_packets");
	struct rdgram_sqe sqes[200];
	uint64_t word = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sqes); i++)
		sqes[i] = *SEND(.peer = self->to, .buf = (uintptr_t)&word, .len = sizeof(word));
	CHECK_EQ(rdgram_submit(self->tx.queue, sqes, ARRAY_SIZE(sqes)), ARRAY_SIZE(sqes));
	for (size_t i = 0; i < ARRAY_SIZE(sqes); i++) {
		expect_completion(&self->tx, 0, 0);
		CHECK_OK(submit(&self->rx, RECV(.flags = RDGRAM_F_DROP)));
		expect_completion(&self->rx, 0, 0);
	}
	CHECK_LT(counter("tx_packets") - before, ARRAY_SIZE(sqes) / 2);
}

TEST_MAIN
