// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Atomics: that each one which is called valid works, and that the others are refused. */
#include "main.h"

#define KEY	1
#define TYPES	(FI_LONG_DOUBLE_COMPLEX + 3)
#define OPS	(FI_MSWAP + 2)

static struct rank a, b;
static uint64_t *words;

static void open_with_region(void)
{
	ranks_open(&a, &b, RANK_OPTS(.caps = FI_ATOMIC));
	words = buffer_alloc(2UL * RDGRAM_ATOMIC_BYTES);
	rank_register(&b, words, 2UL * RDGRAM_ATOMIC_BYTES, REMOTE_ACCESS, KEY);
}

/* What fi_atomic(3) says of a word with its top bit set, and an operand without. */
static uint64_t outcome(enum fi_datatype type, enum fi_op op, uint64_t word, uint64_t operand)
{
	bool is_signed = type == FI_INT8 || type == FI_INT16 || type == FI_INT32 ||
			 type == FI_INT64;

	switch (op) {
	case FI_MIN:
		return is_signed ? word : operand;
	case FI_MAX:
		return is_signed ? operand : word;
	case FI_SUM:
		return word + operand;
	case FI_BOR:
		return word | operand;
	case FI_BAND:
		return word & operand;
	case FI_BXOR:
		return word ^ operand;
	case FI_ATOMIC_READ:
		return word;
	case FI_ATOMIC_WRITE:
	case FI_CSWAP:
		return operand;
	default:
		FAIL("operation %d is called valid", op);
	}
}

static int valid(uint64_t form, enum fi_datatype type, enum fi_op op, size_t *count)
{
	if (form == FI_COMPARE_ATOMIC)
		return fi_compare_atomicvalid(a.ep, type, op, count);
	return form ? fi_fetch_atomicvalid(a.ep, type, op, count) :
		      fi_atomicvalid(a.ep, type, op, count);
}

static ssize_t post(uint64_t form, enum fi_datatype type, enum fi_op op, const void *operands,
		    const void *comparands, void *results, size_t count)
{
	if (form == FI_COMPARE_ATOMIC)
		return fi_compare_atomic(a.ep, operands, count, NULL, comparands, NULL, results,
					 NULL, 0, 0, KEY, type, op, &a);
	if (form)
		return fi_fetch_atomic(a.ep, operands, count, NULL, results, NULL, 0, 0, KEY, type,
				       op, &a);
	return fi_atomic(a.ep, operands, count, NULL, 0, 0, KEY, type, op, &a);
}

/* Returns whether it is valid. The lab's machines are little-endian. */
static bool check_atomic(uint64_t form, enum fi_datatype type, enum fi_op op)
{
	const uint64_t word = 0xf5f5f5f5f5f5f5f5, operand = 0x3636363636363636;
	struct fi_atomic_attr attr;
	uint64_t result = 0, mask;
	size_t count;
	int err = valid(form, type, op, &count);

	CHECK_EQ(fi_query_atomic(a.domain, type, op, &attr, form), err);
	*words = word;
	CHECK_EQ(post(form, type, op, &operand, &word, &result, 1), err);
	if (err) {
		CHECK_EQ(err, -FI_EOPNOTSUPP);
		return false;
	}
	CHECK(attr.count == count && count * attr.size == RDGRAM_ATOMIC_BYTES);
	CHECK_EQ(expect_entry(a.tx, &a).flags, FI_ATOMIC | (form ? FI_READ : FI_WRITE));
	mask = ~0ULL >> (64 - 8 * attr.size);
	CHECK_EQ(*words, (word & ~mask) | (outcome(type, op, word, operand) & mask));
	CHECK_EQ(result, form ? word & mask : 0);
	return true;
}

TEST(the_validity_queries_are_true)
{
	const uint64_t forms[] = { 0, FI_FETCH_ATOMIC, FI_COMPARE_ATOMIC };
	int counts[3] = {};

	open_with_region();
	for (int i = 0; i < 3; i++)
		for (int type = 0; type < TYPES; type++)
			for (int op = 0; op < OPS; op++)
				counts[i] += check_atomic(forms[i], type, op);
	/* Eight types of integer, and two that can only be written and read. */
	CHECK_EQ(counts[0], 8 * 7 + 2);
	CHECK_EQ(counts[1], 8 * 8 + 2 * 2);
	CHECK_EQ(counts[2], 8);
}

TEST(the_largest_count_works_and_no_more)
{
	uint64_t *operands = pattern_alloc(2UL * RDGRAM_ATOMIC_BYTES, 1);
	uint64_t *results = buffer_alloc(RDGRAM_ATOMIC_BYTES);
	size_t count;

	open_with_region();
	pattern_fill(words, RDGRAM_ATOMIC_BYTES, 2);
	CHECK_OK(valid(FI_FETCH_ATOMIC, FI_UINT64, FI_ATOMIC_WRITE, &count));
	CHECK_EQ(post(0, FI_UINT64, FI_SUM, operands, NULL, NULL, count + 1), -FI_EMSGSIZE);
	CHECK_EQ(post(0, FI_UINT64, FI_SUM, operands, NULL, NULL, 0), -FI_EINVAL);
	CHECK_OK(post(FI_FETCH_ATOMIC, FI_UINT64, FI_ATOMIC_WRITE, operands, NULL, results, count));
	expect_entry(a.tx, &a);
	CHECK(pattern_matches(words, RDGRAM_ATOMIC_BYTES, 1) && !words[count]);
	CHECK(pattern_matches(results, RDGRAM_ATOMIC_BYTES, 2));
}

TEST(vectors_are_gathered_and_scattered)
{
	uint64_t in[] = { 10, 99, 20, 30 }, equal[] = { 1, 0, 99, 3 }, out[4] = {};
	struct fi_ioc operands[] = { { in, 1 }, { NULL, 0 }, { in + 2, 2 } };
	struct fi_ioc comparands[] = { { equal, 2 }, { equal + 3, 1 } };
	struct fi_ioc results[] = { { out, 1 }, { out + 2, 2 } };
	const struct fi_msg_atomic msg = {
		.msg_iov = operands, .iov_count = 3, .rma_iov = &(struct fi_rma_ioc){ 8, 3, KEY },
		.rma_iov_count = 1, .datatype = FI_UINT64, .op = FI_CSWAP, .context = &a,
	};

	open_with_region();
	memcpy(words, (uint64_t[]){ 0, 1, 2, 3 }, 32);
	CHECK_EQ(fi_compare_atomicmsg(a.ep, &msg, comparands, NULL, 2, results, NULL, 1, 0),
		 -FI_EINVAL);
	CHECK_OK(fi_compare_atomicmsg(a.ep, &msg, comparands, NULL, 2, results, NULL, 2, 0));
	expect_entry(a.tx, &a);
	CHECK(!memcmp(words, (uint64_t[]){ 0, 10, 2, 30 }, 32));
	CHECK(!memcmp(out, (uint64_t[]){ 1, 0, 2, 3 }, 32));

	CHECK_OK(fi_atomicv(a.ep, operands, NULL, 3, 0, 8, KEY, FI_UINT64, FI_SUM, &a));
	expect_entry(a.tx, &a);
	CHECK_OK(fi_fetch_atomicv(a.ep, NULL, NULL, 0, results, NULL, 2, 0, 8, KEY, FI_UINT64,
				  FI_ATOMIC_READ, &a));
	expect_entry(a.tx, &a);
	CHECK(!memcmp(out, (uint64_t[]){ 20, 0, 22, 60 }, 32));
}

/* More than may be pending to one peer, from a program that never reads its queue. */
TEST(injected_atomics_apply_in_order_through_loss)
{
	uint64_t operand, expected = 0, result;

	open_with_region();
	net_impair("loss 5% delay 1ms reorder 25%");
	for (uint64_t i = 0; i < 600; i++) {
		enum fi_op op = i % 2 ? FI_BXOR : FI_SUM;

		operand = i * 0x9e3779b97f4a7c15;
		expected = outcome(FI_UINT64, op, expected, operand);
		WAIT_UNTIL(!fi_inject_atomic(a.ep, &operand, 1, 0, 0, KEY, FI_UINT64, op));
	}
	WAIT_UNTIL(!post(FI_FETCH_ATOMIC, FI_UINT64, FI_ATOMIC_READ, NULL, NULL, &result, 1));
	expect_entry(a.tx, &a);
	CHECK_EQ(result, expected);
}

TEST(a_misaligned_word_is_refused)
{
	uint64_t one = 1;

	open_with_region();
	CHECK_OK(fi_atomic(a.ep, &one, 1, NULL, 0, 4, KEY, FI_UINT64, FI_SUM, &a));
	CHECK_EQ(expect_error(a.tx, &a, FI_EINVAL).prov_errno, EILSEQ);
	CHECK_OK(fi_atomic(a.ep, &one, 1, NULL, 0, 8, KEY, FI_UINT64, FI_SUM, &a));
	expect_entry(a.tx, &a);
	CHECK(!words[0] && words[1] == 1);
}
