// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Registering, and that a peer gets no further than a region's key, range and rights (P16). */
#define LEN	(256 * KIB)
#include "fixture.h"

/* It fails at the start and alone, is counted, and touches neither end's memory. */
static void expect_refusal(const struct aim *aim, int opcode, uint64_t offset, size_t len,
			   int status)
{
	long long before = counter("region_refusals");
	char *buf = buffer_alloc(len + 8);

	CHECK_OK(try_access(aim, opcode, offset, buf, len, 1));
	expect_outcome(&c.initiator, 1, status, NEVER);
	CHECK_EQ(counter("region_refusals"), before + 1);
	CHECK(all_bytes_are(buf, len + 8, 0));
	CHECK(all_bytes_are(c.mem, LEN, POISON));
	couple_check_alive(&c);
}

TEST_F(couple, a_wrong_key_is_refused)
{
	struct aim aim = c.aim;

	aim.key ^= 1ULL << 63;
	for_each_access(opcode) {
		expect_refusal(&aim, opcode, 0, 0, -ENOKEY);
		expect_refusal(&aim, opcode, 0, 8, -ENOKEY);
		expect_refusal(&aim, opcode, 0, LEN, -ENOKEY);
	}
}

TEST_F(couple, a_key_holds_on_its_own_endpoint_until_it_is_deregistered)
{
	struct aim aim = c.aim;
	struct node other;

	node_open_beside(&other, &c.target, NULL);
	aim.key = region_add(&other, c.mem, LEN, READ_WRITE);
	CHECK_EQ(rdgram_region_deregister(c.target.queue, c.target.endpoint, aim.key), -ENOKEY);
	region_remove(&c.target, c.aim.key);
	CHECK_EQ(rdgram_region_deregister(c.target.queue, c.target.endpoint, c.aim.key), -ENOKEY);
	for_each_access(opcode) {
		expect_refusal(&aim, opcode, 0, 8, -ENOKEY);
		expect_refusal(&c.aim, opcode, 0, 8, -ENOKEY);
	}
}

TEST_F(couple, bytes_outside_the_range_are_refused)
{
	for_each_access(opcode) {
		expect_refusal(&c.aim, opcode, LEN, 8, -EOVERFLOW);
		expect_refusal(&c.aim, opcode, -8ULL, 8, -EOVERFLOW);
		expect_refusal(&c.aim, opcode, 1ULL << 63, 8, -EOVERFLOW);
		expect_refusal(&c.aim, opcode, 1ULL << 32, 8, -EOVERFLOW);
		if (opcode == RDGRAM_OP_ATOMIC)
			continue;
		expect_refusal(&c.aim, opcode, LEN - 7, 8, -EOVERFLOW);
		expect_refusal(&c.aim, opcode, LEN + 1, 0, -EOVERFLOW);
		expect_refusal(&c.aim, opcode, 0, LEN + 1, -EOVERFLOW);
		expect_refusal(&c.aim, opcode, -(4 * KIB), 8 * KIB, -EOVERFLOW);
	}
}

TEST_F(couple, each_operation_needs_its_rights)
{
	struct aim readable = couple_aim(&c, c.mem, LEN, RDGRAM_REGION_READ);
	struct aim writable = couple_aim(&c, c.mem, LEN, RDGRAM_REGION_WRITE);
	uint64_t word = 0;
	const struct rdgram_atomic *load = ATOMIC(RDGRAM_ATOMIC_LOAD, 8, 1,
						  .results = (uintptr_t)&word);

	expect_refusal(&readable, RDGRAM_OP_WRITE, 0, 8, -EACCES);
	expect_refusal(&readable, RDGRAM_OP_WRITE, 0, LEN, -EACCES);
	expect_refusal(&readable, RDGRAM_OP_ATOMIC, 0, 8, -EACCES);
	expect_refusal(&writable, RDGRAM_OP_READ, 0, 8, -EACCES);
	expect_refusal(&writable, RDGRAM_OP_ATOMIC, 0, 8, -EACCES);
	CHECK_OK(try_increment(&readable, 0, NULL, 0, 1));
	expect_outcome(&c.initiator, 1, -EACCES, NEVER);
	CHECK_OK(try_atomic(&writable, 0, load, 0, 2));
	expect_outcome(&c.initiator, 2, -EACCES, NEVER);

	write_now(&writable, 0, &word, 8);
	CHECK_OK(try_increment(&writable, 0, NULL, 0, 3));
	expect_done(&c.initiator, 3);
	CHECK_OK(try_atomic(&readable, 0, load, 0, 4));
	expect_done(&c.initiator, 4);
	CHECK_EQ(word, 1);
}

TEST_F(couple, a_refusal_leaves_its_neighbours_alone)
{
	const unsigned int count = 90;
	char *buf = buffer_alloc(count * 2 * KIB);
	const struct rdgram_cqe *cqes;
	struct aim wrong = c.aim;

	wrong.key++;
	for (unsigned int i = 0; i < count; i++)
		CHECK_OK(try_access(i % 2 ? &wrong : &c.aim, RDGRAM_OP_WRITE + i % 3, i * 2 * KIB,
				    buf + i * 2 * KIB, i * 20, i));
	cqes = reap_each_once(&c.initiator, count);
	for (unsigned int i = 0; i < count; i++)
		CHECK_EQ(cqes[i].status, i % 2 ? -ENOKEY : 0);
}

TEST_F(couple, a_chosen_key_may_be_any_but_one_in_use)
{
	static const uint64_t keys[] = { 0, 1, ~0ULL };
	struct aim aim = c.aim;

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		region_add_as(&c.target, c.mem + i, 1, keys[i]);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		CHECK_EQ(rdgram_region_register(c.target.queue,
						REGION(READ_WRITE | RDGRAM_REGION_KEY,
						       c.target.endpoint, .key = keys[i])),
			 -EEXIST);
		aim.key = keys[i];
		write_now(&aim, 0, &"abc"[i], 1);
	}
	region_remove(&c.target, aim.key);
	region_add_as(&c.target, c.mem + 3, 1, aim.key);
	write_now(&aim, 0, "d", 1);
	CHECK(!memcmp(c.mem, "abcd", 4));
}

TEST_F(couple, random_keys_use_every_bit)
{
	uint64_t any = 0, all = ~0ULL;

	for (int i = 0; i < 64; i++) {
		uint64_t key = region_add(&c.target, c.mem, LEN, READ_WRITE);

		any |= key;
		all &= key;
	}
	CHECK(any == ~0ULL && !all);
}

TEST_F(couple, a_region_may_be_empty_or_the_whole_address_space)
{
	struct aim none = couple_aim(&c, c.mem, 0, READ_WRITE);
	struct aim all = couple_aim(&c, NULL, SIZE_MAX, READ_WRITE);
	uint64_t word = 5;

	write_now(&none, 0, NULL, 0);
	expect_refusal(&none, RDGRAM_OP_WRITE, 0, 1, -EOVERFLOW);

	write_now(&all, (uintptr_t)c.mem, &word, 8);
	CHECK_EQ(increment_now(&all, (uintptr_t)c.mem), 5);
	CHECK_EQ(increment_now(&c.aim, 0), 6);
	/* The kernel's half is nobody's to give away. */
	for_each_access(opcode) {
		CHECK_OK(try_access(&all, opcode, 0xffffffff81000000, &word, 8, 1));
		expect_completion(&c.initiator, 1, -EFAULT);
		CHECK_EQ(word, 5);
	}
}

TEST_F(couple, malformed_registrations_are_refused)
{
	const uint32_t endpoint = c.target.endpoint;
	struct rdgram_queue *queue = c.target.queue;

	CHECK_EQ(rdgram_region_register(queue, REGION(1U << 31, endpoint)), -EINVAL);
	CHECK_EQ(rdgram_region_register(queue, REGION(READ_WRITE, endpoint, .reserved = 1)),
		 -EINVAL);
	CHECK_EQ(rdgram_region_register(queue, REGION(READ_WRITE, endpoint, .key = 1)), -EINVAL);
	CHECK_EQ(rdgram_region_register(queue, REGION(READ_WRITE, endpoint, .addr = 4096,
						      .len = ~0ULL)), -EINVAL);
	CHECK_EQ(rdgram_region_register(queue, &(struct rdgram_region){ 8, READ_WRITE, endpoint }),
		 -EINVAL);
	CHECK_EQ(rdgram_region_register(queue, REGION(READ_WRITE, endpoint + 1)), -EBADF);
	CHECK_EQ(rdgram_region_register(queue, REGION(READ_WRITE, 0)), -EBADF);
	CHECK_EQ(rdgram_region_deregister(queue, endpoint + 1, c.aim.key), -EBADF);
}

TEST(each_endpoint_has_a_limit_of_regions)
{
	struct node node, other;

	CHECK_EQ(parameter("max_regions"), 65536);
	parameter_set("max_regions", 3);
	node_open(&node, NULL);
	node_open_beside(&other, &node, NULL);
	for (int key = 0; key < 3; key++) {
		region_add_as(&node, NULL, 0, key);
		region_add_as(&other, NULL, 0, key);
	}
	CHECK_EQ(rdgram_region_register(node.queue, REGION(READ_WRITE, node.endpoint)), -ENFILE);
	region_remove(&node, 1);
	region_add(&node, NULL, 0, READ_WRITE);
}

TEST_F(couple, regions_go_with_their_endpoint)
{
	CHECK_OK(rdgram_endpoint_close(c.target.queue, c.target.endpoint, 0));
	node_open_beside(&c.target, &c.target, NULL);
	c.aim.peer = node_lookup(&c.initiator, &c.target.name);
	expect_refusal(&c.aim, RDGRAM_OP_WRITE, 0, 8, -ENOKEY);
}

TEST_MAIN
