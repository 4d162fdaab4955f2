// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Each atomic at each width, against a model. The hosts are little-endian. */
#define LEN	(64 * KIB)
#include "fixture.h"

static uint64_t word_get(const void *words, int width, int i)
{
	uint64_t word = 0;

	memcpy(&word, (const char *)words + i * width, width);
	return word;
}

static int64_t as_signed(uint64_t word, int width)
{
	return (int64_t)(word << (64 - 8 * width)) >> (64 - 8 * width);
}

static uint64_t model(int op, int width, uint64_t old, uint64_t operand, uint64_t comparand)
{
	const bool less = as_signed(operand, width) < as_signed(old, width);
	const uint64_t results[] = {
		[RDGRAM_ATOMIC_LOAD] = old,
		[RDGRAM_ATOMIC_SWAP] = operand,
		[RDGRAM_ATOMIC_CSWAP] = old == comparand ? operand : old,
		[RDGRAM_ATOMIC_ADD] = old + operand,
		[RDGRAM_ATOMIC_AND] = old & operand,
		[RDGRAM_ATOMIC_OR] = old | operand,
		[RDGRAM_ATOMIC_XOR] = old ^ operand,
		[RDGRAM_ATOMIC_MIN] = less ? operand : old,
		[RDGRAM_ATOMIC_MAX] = less ? old : operand,
		[RDGRAM_ATOMIC_UMIN] = operand < old ? operand : old,
		[RDGRAM_ATOMIC_UMAX] = operand < old ? old : operand,
	};

	return word_get(&results[op], width, 0);
}

/* Half of the bytes are those at which signs and carries matter. */
static void random_bytes(unsigned char *bytes, size_t len, uint64_t *random)
{
	static const unsigned char edges[] = { 0, 0x7f, 0x80, 0xff };

	for (size_t i = 0; i < len; i++) {
		uint64_t value = random_next(random);

		bytes[i] = value & 1 ? edges[value >> 1 & 3] : value >> 8;
	}
}

/* The words straddle two pages, if there are two of them. */
static void check_atomic(int op, int width, int count, bool fetch, uint64_t *random)
{
	static unsigned char old[RDGRAM_ATOMIC_BYTES], operands[RDGRAM_ATOMIC_BYTES];
	static unsigned char comparands[RDGRAM_ATOMIC_BYTES], results[RDGRAM_ATOMIC_BYTES + 2];
	const size_t len = (size_t)width * count, offset = LEN / 2 - width;
	char *words = c.mem + offset;

	random_bytes(old, len, random);
	random_bytes(operands, len, random);
	memcpy(words, old, len);
	memcpy(comparands, old, len);
	for (int i = random_next(random) % 2; i < count; i += 2)
		comparands[i * width + random_next(random) % width] ^= 0x80;
	memset(results, POISON, sizeof(results));

	CHECK_OK(try_atomic(&c.aim, offset,
			    ATOMIC(op, width, count,
				   op == RDGRAM_ATOMIC_LOAD ? 0 : (uintptr_t)operands,
				   op == RDGRAM_ATOMIC_CSWAP ? (uintptr_t)comparands : 0,
				   fetch ? (uintptr_t)results + 1 : 0), 0, 1));
	expect_done(&c.initiator, 1);
	for (int i = 0; i < count; i++)
		if (word_get(words, width, i) != model(op, width, word_get(old, width, i),
						       word_get(operands, width, i),
						       word_get(comparands, width, i)))
			FAIL("operation %d is wrong in word %d of %d, of width %d", op, i, count,
			     width);
	CHECK(fetch ? !memcmp(results + 1, old, len) : all_bytes_are(results + 1, len, POISON));
	CHECK(results[0] == POISON && results[len + 1] == POISON);
	CHECK(all_bytes_are(words - 8, 8, POISON) && all_bytes_are(words + len, 8, POISON));
	memset(words, POISON, len);
}

TEST_F(couple, every_operation_width_and_count)
{
	uint64_t random = random_seed();

	for (int op = RDGRAM_ATOMIC_LOAD; op <= RDGRAM_ATOMIC_UMAX; op++) {
		for (int width = 1; width <= 8; width *= 2) {
			const int counts[] = { 1, 2, 17, RDGRAM_ATOMIC_BYTES / width };

			for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
				check_atomic(op, width, counts[i], true, &random);
				if (op != RDGRAM_ATOMIC_LOAD)
					check_atomic(op, width, counts[i], false, &random);
			}
		}
	}
}

TEST_F(couple, words_are_aligned_in_memory_and_not_in_the_region)
{
	struct aim odd = couple_aim(&c, c.mem + 1, 100, READ_WRITE);
	const uint64_t zero = 0;

	for (int width = 2; width <= 8; width *= 2) {
		const struct rdgram_atomic *swap = ATOMIC(RDGRAM_ATOMIC_SWAP, width, 1,
							  (uintptr_t)&zero);

		CHECK_OK(try_atomic(&c.aim, width / 2, swap, 0, 1));
		expect_outcome(&c.initiator, 1, -EILSEQ, NEVER);
		CHECK_OK(try_atomic(&odd, 0, swap, 0, 2));
		expect_outcome(&c.initiator, 2, -EILSEQ, NEVER);
		CHECK(all_bytes_are(c.mem, LEN, POISON));
		CHECK_OK(try_atomic(&odd, width - 1, swap, 0, 3));
		expect_done(&c.initiator, 3);
		CHECK(all_bytes_are(c.mem + width, width, 0));
		memset(c.mem + width, POISON, width);
	}
}

TEST_F(couple, no_word_changes_if_the_last_is_outside)
{
	CHECK_OK(try_atomic(&c.aim, LEN - 24, ATOMIC(RDGRAM_ATOMIC_SWAP, 8, 4,
						     (uintptr_t)buffer_alloc(32)), 0, 1));
	expect_outcome(&c.initiator, 1, -EOVERFLOW, NEVER);
	CHECK(all_bytes_are(c.mem, LEN, POISON));
}

/* All are submitted from one struct and one operand, before the handshake. */
TEST_F(couple, those_from_one_peer_apply_in_order)
{
	static uint64_t old[REPLIES_MAX][64];
	uint64_t operands[64];
	struct rdgram_atomic *swap = ATOMIC(RDGRAM_ATOMIC_SWAP, 8, .operands = (uintptr_t)operands);

	memset(c.mem, 0, 8);
	for (int i = 0; i < REPLIES_MAX; i++) {
		memset(operands, 0, sizeof(operands));
		operands[0] = i + 1;
		swap->count = i % 5 ? 1 : ARRAY_SIZE(operands);
		swap->results = i % 3 ? (uintptr_t)old[i] : 0;
		CHECK_OK(try_atomic(&c.aim, 0, swap, i % 3 == 1 ? RDGRAM_F_INLINE : 0, i));
	}
	reap_each_once(&c.initiator, REPLIES_MAX);
	for (int i = 0; i < REPLIES_MAX; i++)
		CHECK_EQ(old[i][0], i % 3 ? i : 0);
	CHECK_EQ(increment_now(&c.aim, 0), REPLIES_MAX);
}

TEST_F(couple, one_with_no_results_can_be_buffered)
{
	uint64_t old;

	memset(c.mem, 0, 8);
	CHECK_EQ(try_increment(&c.aim, 0, &old, RDGRAM_F_BUFFERED, 1), -EINVAL);
	CHECK_OK(try_increment(&c.aim, 0, NULL, RDGRAM_F_BUFFERED, 1));
	expect_outcome(&c.initiator, 1, 0, BUFFERED);
	CHECK_OK(rdgram_flush(c.initiator.queue, 0, c.aim.peer, patience(), NULL));
	CHECK_EQ(*(uint64_t *)c.mem, 1);
}

TEST_F(couple, malformed_ones_are_refused)
{
	const uint64_t at = (uintptr_t)buffer_alloc(2 * RDGRAM_ATOMIC_BYTES);
	const struct rdgram_atomic *good = ATOMIC(RDGRAM_ATOMIC_ADD, 8, 1, at, 0, at);
	const struct rdgram_atomic *bad[] = {
		ATOMIC(0, 8, 1, at),
		ATOMIC(RDGRAM_ATOMIC_UMAX + 1, 8, 1, at),
		ATOMIC(RDGRAM_ATOMIC_ADD, 0, 1, at),
		ATOMIC(RDGRAM_ATOMIC_ADD, 3, 1, at),
		ATOMIC(RDGRAM_ATOMIC_ADD, 16, 1, at),
		ATOMIC(RDGRAM_ATOMIC_ADD, 8, 0, at),
		ATOMIC(RDGRAM_ATOMIC_ADD, 8, RDGRAM_ATOMIC_BYTES / 8 + 1, at),
		ATOMIC(RDGRAM_ATOMIC_ADD, 8, 1, at, at),
		ATOMIC(RDGRAM_ATOMIC_LOAD, 8, 1, at, 0, at),
		&(struct rdgram_atomic){ 8, RDGRAM_ATOMIC_ADD, 8, 1, at },
	};

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		if (try_atomic(&c.aim, 0, bad[i], 0, 1) != -EINVAL)
			FAIL("atomic %zu did not give EINVAL", i);
	CHECK_EQ(try_atomic(&c.aim, 0, good, RDGRAM_F_IOVEC, 1), -EINVAL);
	CHECK_EQ(try_atomic(&c.aim, 0, good, RDGRAM_F_DATA, 1), -EINVAL);
	CHECK_EQ(try_atomic(&c.aim, 0, good, RDGRAM_F_INLINE | RDGRAM_F_QUIET, 1), -EINVAL);
	CHECK_EQ(submit(&c.initiator, SQE(RDGRAM_OP_ATOMIC, .peer = c.aim.peer,
					  .buf = (uintptr_t)good, .len = 8)), -EINVAL);
}

TEST_F(couple, the_struct_can_grow)
{
	uint64_t old;
	struct {
		struct rdgram_atomic known;
		uint64_t later;
	} longer = { { sizeof(longer), RDGRAM_ATOMIC_LOAD, 8, 1, .results = (uintptr_t)&old } };

	CHECK_OK(try_atomic(&c.aim, 0, &longer.known, 0, 1));
	expect_done(&c.initiator, 1);
	longer.later = 1;
	CHECK_EQ(try_atomic(&c.aim, 0, &longer.known, 0, 1), -E2BIG);
}

/* Each of two bytes is the other's neighbour, which a wider compare-and-swap could spoil. */
static void *count_in_a_byte(void *stop)
{
	unsigned char expected = 0;

	while (!__atomic_load_n((bool *)stop, __ATOMIC_RELAXED))
		CHECK_EQ(__atomic_fetch_add((unsigned char *)c.mem, 1, __ATOMIC_RELAXED),
			 expected++);
	return NULL;
}

TEST_F(couple, a_narrow_word_leaves_its_neighbour_to_the_owner)
{
	const unsigned int rounds = repeats(10), batch = 101;
	const unsigned char one = 1;
	bool stop = false;
	pthread_t thread;

	memset(c.mem, 0, 2);
	CHECK_EQ(pthread_create(&thread, NULL, count_in_a_byte, &stop), 0);
	for (unsigned int round = 0; round < rounds; round++) {
		for (unsigned int i = 0; i < batch; i++)
			CHECK_OK(try_atomic(&c.aim, 1, ATOMIC(RDGRAM_ATOMIC_ADD, 1, 1,
							      (uintptr_t)&one), 0, i));
		reap_each_once(&c.initiator, batch);
	}
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	CHECK_EQ(pthread_join(thread, NULL), 0);
	CHECK_EQ((unsigned char)c.mem[1], rounds * batch % 256);
	CHECK(c.mem[2] == POISON);
}

TEST_MAIN
