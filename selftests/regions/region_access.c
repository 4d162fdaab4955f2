// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Writes and reads: lengths, flags, and what the target is told (P16). */
#include <sys/uio.h>

#define LEN	(4 * MIB)
#include "fixture.h"

/* Around each length at which the way that bytes travel changes. */
static const size_t lengths[] = {
	0, 1, 8, 100, 127, 128, 129, 1000, 1500, 2047, 2048, 2049, 4096, 9001, 60 * KIB - 1,
	60 * KIB, 60 * KIB + 1, 64 * KIB, 300 * KIB + 7,
};

static void write_and_read(size_t offset, size_t len)
{
	char *copy = guarded_alloc(len);

	write_now(&c.aim, offset, pattern_alloc(len, len), len);
	CHECK(pattern_matches(c.mem + offset, len, len));
	CHECK(guards_intact(c.mem + offset, len));
	read_now(&c.aim, offset, copy, len);
	CHECK(pattern_matches(copy, len, len));
	CHECK(guards_intact(copy, len));
	memset(c.mem + offset, POISON, len);
}

static void write_and_read_each_length(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		write_and_read(4093, lengths[i]);
		write_and_read(LEN - lengths[i], lengths[i]);
	}
	write_and_read(0, LEN);
}

TEST_F(couple, every_length_while_the_owner_is_away)
{
	write_and_read_each_length();
	expect_no_completion(&c.target);
	expect_no_event(&c.target);
}

TEST_F(couple, every_length_while_the_owner_waits)
{
	struct blocked_call call;

	blocked_wait_start(&call, &c.target);
	write_and_read_each_length();
	CHECK_OK(rdgram_wake(c.target.queue));
	CHECK_EQ(blocked_call_result(&call), RDGRAM_READY_WOKEN);
}

TEST(transfers_may_be_longer_than_the_budget_and_the_window)
{
	const struct node_opts *narrow = OPTS(STINGY, NO_STALLS, .endpoint.window = 64 * KIB);

	couple_open(&c, MIB, narrow, narrow);
	write_and_read(0, MIB);
	CHECK_EQ(node_info(&c.target).messages, 0);
	couple_close(&c);
}

TEST_F(couple, completions_name_the_operation_and_counters_count_it)
{
	static const char *const names[] = { "region_writes", "region_reads", "region_atomics" };
	uint64_t word = 0;

	CHECK_OK(rdgram_peer_set_context(c.initiator.queue, c.aim.peer, 77));
	for_each_access(opcode) {
		long long before = counter(names[opcode - RDGRAM_OP_WRITE]);
		struct rdgram_cqe cqe;

		CHECK_OK(try_access(&c.aim, opcode, 16, &word, sizeof(word), 5));
		cqe = expect_completion(&c.initiator, 5, 0);
		CHECK_EQ(cqe.opcode, opcode);
		CHECK_EQ(cqe.outcome, RDGRAM_OUTCOME_DELIVERED);
		CHECK_EQ(cqe.endpoint, c.initiator.endpoint);
		CHECK_EQ(cqe.peer, c.aim.peer);
		CHECK_EQ(cqe.context, 77);
		CHECK_EQ(cqe.tag, c.aim.key);
		CHECK_EQ(cqe.len, sizeof(word));
		CHECK_EQ(counter(names[opcode - RDGRAM_OP_WRITE]), before + 1);
	}
}

/* Cut @len bytes into RDGRAM_IOV_MAX uneven parts, one of them empty, each in guarded memory. */
static void scatter(struct iovec *iov, size_t len, uint64_t *random)
{
	for (int i = 0; i < RDGRAM_IOV_MAX; i++) {
		size_t part = i == 3 ? 0 : random_next(random) % (len / 4 + 1);

		if (i == RDGRAM_IOV_MAX - 1)
			part = len;
		iov[i] = (struct iovec){ guarded_alloc(part), part };
		len -= part;
	}
}

TEST_F(couple, iovecs_gather_and_scatter)
{
	static const size_t totals[] = { 50, 3000, 500 * KIB };
	uint64_t random = random_seed();
	struct iovec iov[RDGRAM_IOV_MAX];

	for (size_t n = 0; n < ARRAY_SIZE(totals); n++) {
		const size_t len = totals[n];
		char *at = c.mem;

		pattern_fill(c.mem, len, n);
		scatter(iov, len, &random);
		CHECK_OK(try_read(&c.aim, 0, iov, RDGRAM_IOV_MAX, RDGRAM_F_IOVEC, 1));
		CHECK_EQ(expect_completion(&c.initiator, 1, 0).len, len);
		for (int i = 0; i < RDGRAM_IOV_MAX; at += iov[i++].iov_len) {
			CHECK(!memcmp(iov[i].iov_base, at, iov[i].iov_len));
			CHECK(guards_intact(iov[i].iov_base, iov[i].iov_len));
		}
		CHECK_OK(try_write(&c.aim, MIB, iov, RDGRAM_IOV_MAX, RDGRAM_F_IOVEC, 2));
		CHECK_EQ(expect_completion(&c.initiator, 2, 0).len, len);
		CHECK(pattern_matches(c.mem + MIB, len, n));
		CHECK(guards_intact(c.mem + MIB, len));
	}
}

TEST_F(couple, many_reads_and_writes_at_once_keep_apart)
{
	size_t len[100];
	const size_t count = ARRAY_SIZE(len), part = LEN / count;
	char *from = pattern_alloc(LEN, 1), *to = buffer_alloc(LEN);

	for (size_t i = 0; i < count; i++) {
		len[i] = i % 3 ? i * i : part - i;
		CHECK_OK(try_write(&c.aim, i * part, from + i * part, len[i], 0, i));
	}
	CHECK_OK(rdgram_flush(c.initiator.queue, 0, c.aim.peer, patience(), NULL));
	reap_each_once(&c.initiator, count);
	for (size_t i = 0; i < count; i++)
		CHECK_OK(try_read(&c.aim, i * part, to + i * part, len[i], 0, i));
	reap_each_once(&c.initiator, count);
	for (size_t i = 0; i < count; i++) {
		CHECK(!memcmp(to + i * part, from + i * part, len[i]));
		CHECK(all_bytes_are(to + i * part + len[i], part - len[i], 0));
	}
}

TEST_F(couple, both_ends_read_each_other_at_once)
{
	char *mine = pattern_alloc(MIB, 1), *here = buffer_alloc(MIB), *there = buffer_alloc(MIB);
	struct aim back = { &c.target, node_lookup(&c.target, &c.initiator.name),
			    region_add(&c.initiator, mine, MIB, RDGRAM_REGION_READ) };

	pattern_fill(c.mem, MIB, 2);
	for (size_t i = 0; i < REPLIES_MAX; i++) {
		CHECK_OK(try_read(&c.aim, i * 4096, here + i * 4096, 4096, 0, i));
		CHECK_OK(try_read(&back, i * 4096, there + i * 4096, 4096, 0, i));
	}
	reap_each_once(&c.initiator, REPLIES_MAX);
	reap_each_once(&c.target, REPLIES_MAX);
	CHECK(pattern_matches(here, MIB, 2));
	CHECK(pattern_matches(there, MIB, 1));
}

TEST_F(couple, an_endpoint_reaches_its_own_regions)
{
	struct aim own = { &c.target, node_lookup(&c.target, &c.target.name), c.aim.key };

	write_now(&own, 0, pattern_alloc(100 * KIB, 1), 100 * KIB);
	read_now(&own, 0, c.mem + MIB, 100 * KIB);
	CHECK(pattern_matches(c.mem + MIB, 100 * KIB, 1));
}

TEST_F(couple, quiet_operations_show_only_failures)
{
	uint64_t word = 7, old = 0, got = 0;

	memset(c.mem, 1, 32);
	CHECK_OK(try_write(&c.aim, 0, &word, 8, RDGRAM_F_QUIET, 1));
	CHECK_OK(try_read(&c.aim, 8, &got, 8, RDGRAM_F_QUIET, 2));
	CHECK_OK(try_increment(&c.aim, 16, &old, RDGRAM_F_QUIET, 3));
	CHECK_OK(rdgram_flush(c.initiator.queue, 0, c.aim.peer, patience(), NULL));
	CHECK(*(uint64_t *)c.mem == 7 && got == 0x0101010101010101 && old == got);
	expect_no_completion(&c.initiator);
	CHECK_OK(try_write(&c.aim, LEN, &word, 8, RDGRAM_F_QUIET, 4));
	expect_outcome(&c.initiator, 4, -EOVERFLOW, NEVER);
}

TEST_F(couple, a_buffered_write_frees_its_buffer_and_a_flush_tells_the_rest)
{
	static const size_t sizes[] = { 8, 60 * KIB, MIB };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		char *buf = pattern_alloc(sizes[i], i);

		CHECK_OK(try_write(&c.aim, 0, buf, sizes[i], RDGRAM_F_BUFFERED, 1));
		expect_outcome(&c.initiator, 1, 0, BUFFERED);
		memset(buf, 0, sizes[i]);
		CHECK_OK(rdgram_flush(c.initiator.queue, 0, c.aim.peer, patience(), NULL));
		CHECK(pattern_matches(c.mem, sizes[i], i));
	}
	CHECK_OK(try_write(&c.aim, LEN, "x", 1, RDGRAM_F_BUFFERED, 2));
	expect_outcome(&c.initiator, 2, 0, BUFFERED);
	CHECK_EQ(rdgram_flush(c.initiator.queue, 0, c.aim.peer, patience(), NULL), -EOVERFLOW);
}

TEST_F(couple, inline_reads_arrive_by_the_time_they_are_reaped)
{
	static const size_t sizes[] = { 0, 1, 128, 129, 5000 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		char *buf = guarded_alloc(sizes[i]);

		pattern_fill(c.mem, sizes[i], i);
		CHECK_OK(try_read(&c.aim, 0, buf, sizes[i], RDGRAM_F_INLINE, 1));
		CHECK_EQ(expect_completion(&c.initiator, 1, 0).len, sizes[i]);
		CHECK(pattern_matches(buf, sizes[i], i));
		CHECK(guards_intact(buf, sizes[i]));
	}
}

TEST_F(couple, a_write_with_data_gives_the_target_a_completion)
{
	static const size_t sizes[] = { 0, 8, 5000, MIB };

	/* It is no message, and must not meet this receive. */
	CHECK_OK(submit(&c.target, SQE(.opcode = RDGRAM_OP_RECV, .cookie = 9)));
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		const size_t len = sizes[i];
		struct rdgram_cqe cqe;

		CHECK_OK(try_write(&c.aim, 24, pattern_alloc(len, i), len, RDGRAM_F_DATA, ~i));
		cqe = expect_completion(&c.target, CONTEXT, 0);
		CHECK(pattern_matches(c.mem + 24, len, i));
		CHECK_EQ(cqe.opcode, RDGRAM_OP_WRITTEN);
		CHECK_EQ(cqe.flags, RDGRAM_F_DATA);
		CHECK_EQ(cqe.data, ~i);
		CHECK_EQ(cqe.len, len);
		CHECK_EQ(cqe.tag, c.aim.key);
		CHECK_EQ(cqe.token, (uintptr_t)c.mem + 24);
		CHECK_EQ(cqe.endpoint, c.target.endpoint);
		CHECK_EQ(cqe.peer, node_lookup(&c.target, &c.initiator.name));
		expect_done(&c.initiator, ~i);
	}
	CHECK_OK(try_write(&c.aim, LEN, "x", 1, RDGRAM_F_DATA, 1));
	expect_outcome(&c.initiator, 1, -EOVERFLOW, NEVER);
	expect_no_completion(&c.target);
}

TEST(writes_with_data_wait_for_the_target_to_reap)
{
	const unsigned int limit = 4, count = 50;
	uint64_t seen = 0;

	couple_open(&c, 4096, NULL, OPTS(.queue.recv_limit = limit));
	for (unsigned int i = 0; i < count; i++)
		CHECK_OK(try_write(&c.aim, i, "x", 1, RDGRAM_F_DATA, i));
	for (unsigned int i = 0; i < limit; i++)
		CHECK_EQ(next_completion(&c.initiator).status, 0);
	expect_no_completion(&c.initiator);
	for (unsigned int i = 0; i < count; i++)
		seen |= 1ULL << expect_completion(&c.target, CONTEXT, 0).data;
	CHECK_EQ(seen, (1ULL << count) - 1);
	for (unsigned int i = limit; i < count; i++)
		CHECK_EQ(next_completion(&c.initiator).status, 0);
	CHECK(all_bytes_are(c.mem, count, 'x'));
	couple_close(&c);
}

static void expect_served(uint32_t type, uint64_t count)
{
	struct rdgram_event event = expect_event(&c.target, type, 0);

	CHECK_EQ(event.endpoint, c.target.endpoint);
	CHECK_EQ(event.context, CONTEXT);
	CHECK_EQ(event.peer, 0);
	CHECK_EQ(event.count, count);
	expect_no_event(&c.target);
}

TEST_F(couple, events_count_what_a_region_has_served)
{
	struct aim aim = couple_aim(&c, c.mem, MIB, READ_WRITE | RDGRAM_REGION_EVENTS);
	char *buf = buffer_alloc(MIB);

	write_now(&aim, 0, buf, 8);
	write_now(&aim, 0, buf, MIB);
	CHECK_OK(try_increment(&aim, 0, NULL, 0, 1));
	expect_done(&c.initiator, 1);
	expect_served(RDGRAM_EVENT_REGION_WRITTEN, 3);

	read_now(&aim, 0, buf, MIB);
	increment_now(&aim, 0);
	expect_served(RDGRAM_EVENT_REGION_READ, 2);

	write_now(&aim, 0, buf, 8);
	expect_served(RDGRAM_EVENT_REGION_WRITTEN, 1);
	CHECK_OK(try_write(&aim, MIB, buf, 8, 0, 1));
	expect_completion(&c.initiator, 1, -EOVERFLOW);
	write_now(&c.aim, 0, buf, 8);
	expect_no_event(&c.target);
}

TEST_F(couple, a_peer_that_only_uses_regions_ends_unannounced)
{
	couple_check_alive(&c);
	CHECK_EQ(node_info(&c.target).peers, 1);
	CHECK_OK(rdgram_discard(c.initiator.queue, 0, c.aim.peer, NULL));
	WAIT_UNTIL(!node_info(&c.target).peers);
	expect_no_event(&c.target);
}

TEST_F(couple, malformed_entries_are_refused)
{
	static const struct {
		uint8_t opcode;
		uint16_t flags;
		uint64_t len, data;
	} bad[] = {
		{ RDGRAM_OP_WRITE, RDGRAM_F_TAGGED },
		{ RDGRAM_OP_WRITE, RDGRAM_F_INLINE },
		{ RDGRAM_OP_WRITE, RDGRAM_F_PLACED },
		{ RDGRAM_OP_WRITE, .data = 1 },
		{ RDGRAM_OP_WRITE, .len = 1ULL << 63 },
		{ RDGRAM_OP_WRITE, RDGRAM_F_IOVEC, RDGRAM_IOV_MAX + 1 },
		{ RDGRAM_OP_READ, RDGRAM_F_DATA },
		{ RDGRAM_OP_READ, RDGRAM_F_BUFFERED },
		{ RDGRAM_OP_READ, RDGRAM_F_INLINE | RDGRAM_F_IOVEC },
		{ RDGRAM_OP_READ, RDGRAM_F_INLINE | RDGRAM_F_QUIET },
		{ RDGRAM_OP_READ, .data = 1 },
		{ RDGRAM_OP_WRITTEN },
		{ RDGRAM_OP_RECV, RDGRAM_F_FENCE },
		{ RDGRAM_OP_RECV, RDGRAM_F_PLACED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		int err = submit(&c.initiator, SQE(bad[i].opcode, .flags = bad[i].flags,
						   .peer = c.aim.peer, .buf = (uintptr_t)c.mem,
						   .len = bad[i].len, .data = bad[i].data));

		if (err != -EINVAL)
			FAIL("entry %zu gave %d", i, err);
	}
	for_each_access(opcode)
		CHECK_EQ(try_access(&(struct aim){ &c.initiator, c.aim.peer + 1 }, opcode, 0, c.mem,
				    8, 1), -ESTALE);
}

TEST_MAIN
