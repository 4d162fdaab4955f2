// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Regions are not pinned: owners that are stopped or busy, and pages of every kind. */
#include <sys/mman.h>

#define LEN	(512 * KIB)
#include "fixture.h"

#define KEY	1

static void use_remote_region(const struct remote *owner, char *shared)
{
	struct node node;
	struct aim aim = { &node, .key = KEY };
	char *copy = buffer_alloc(LEN);

	node_open(&node, NULL);
	aim.peer = node_lookup(&node, &owner->name);
	write_now(&aim, 0, pattern_alloc(LEN, 1), LEN);
	CHECK(pattern_matches(shared, LEN, 1));
	read_now(&aim, 0, copy, LEN);
	CHECK(pattern_matches(copy, LEN, 1));
	for (uint64_t i = 0; i < 20; i++)
		CHECK_EQ(increment_now(&aim, LEN), i);
}

/* The owner has never touched its region, and computes without a system call. */
static char *start_owner(struct remote *owner)
{
	char *shared = shared_alloc(2 * LEN);
	bool *ready = shared_alloc(sizeof(*ready));
	struct node node;

	if (remote_fork(owner, &node, NULL)) {
		region_add_as(&node, shared, 2 * LEN, KEY);
		for (;;)
			__atomic_store_n(ready, true, __ATOMIC_RELAXED);
	}
	WAIT_UNTIL(__atomic_load_n(ready, __ATOMIC_RELAXED));
	return shared;
}

TEST(an_owner_that_computes_serves)
{
	struct remote owner;
	char *shared = start_owner(&owner);

	use_remote_region(&owner, shared);
	child_kill(owner.pid);
}

TEST(a_stopped_owner_serves)
{
	struct remote owner;
	char *shared = start_owner(&owner);

	child_stop(owner.pid);
	use_remote_region(&owner, shared);
	child_kill(owner.pid);
}

static void expect_fault(const struct aim *aim, int opcode, uint64_t offset, void *buf, size_t len)
{
	CHECK_OK(try_access(aim, opcode, offset, buf, len, 1));
	CHECK_NE(expect_completion(&c.initiator, 1, -EFAULT).outcome, RDGRAM_OUTCOME_DELIVERED);
	couple_check_alive(&c);
}

static void expect_faults(const struct aim *aim, int opcode, void *buf)
{
	expect_fault(aim, opcode, 0, buf, 8);
	if (opcode == RDGRAM_OP_ATOMIC)
		return;
	expect_fault(aim, opcode, 0, buf, 5000);
	expect_fault(aim, opcode, 0, buf, LEN);
}

TEST_F(couple, a_region_that_is_not_mapped_fails_until_it_is)
{
	char *buf = buffer_alloc(LEN), *hole = guarded_alloc(LEN);
	struct aim aim = couple_aim(&c, hole, LEN, READ_WRITE);

	CHECK_SYS(munmap(hole, LEN));
	for_each_access(opcode)
		expect_faults(&aim, opcode, buf);
	CHECK(mmap(hole, LEN, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		   0) == hole);
	CHECK_EQ(increment_now(&aim, 0), 0);
	write_now(&aim, 0, pattern_alloc(LEN, 1), LEN);
	CHECK(pattern_matches(hole, LEN, 1));
}

TEST_F(couple, a_bad_page_in_mid_write_leaves_the_outcome_unknown)
{
	CHECK_SYS(mprotect(c.mem + LEN / 2, GUARD, PROT_NONE));
	CHECK_OK(try_write(&c.aim, 0, buffer_alloc(LEN), LEN, RDGRAM_F_DATA, 1));
	expect_outcome(&c.initiator, 1, -EFAULT, UNKNOWN);
	expect_no_completion(&c.target);
	expect_fault(&c.aim, RDGRAM_OP_READ, 0, buffer_alloc(LEN), LEN);

	CHECK_OK(try_atomic(&c.aim, LEN / 2 - 8, ATOMIC(RDGRAM_ATOMIC_SWAP, 8, 2,
							(uintptr_t)"0123456789abcdef"), 0, 2));
	if (expect_completion(&c.initiator, 2, -EFAULT).outcome != RDGRAM_OUTCOME_UNKNOWN)
		CHECK(c.mem[LEN / 2 - 8] != '0');
}

TEST_F(couple, read_only_pages_can_only_be_read)
{
	char *buf = buffer_alloc(LEN);
	uint64_t word = 0;

	CHECK_SYS(mprotect(c.mem, LEN, PROT_READ));
	expect_faults(&c.aim, RDGRAM_OP_WRITE, buf);
	expect_faults(&c.aim, RDGRAM_OP_ATOMIC, buf);
	read_now(&c.aim, 0, buf, LEN);
	CHECK(all_bytes_are(buf, LEN, POISON));
	CHECK_OK(try_atomic(&c.aim, 0, ATOMIC(RDGRAM_ATOMIC_LOAD, 8, 1,
					      .results = (uintptr_t)&word), 0, 1));
	expect_done(&c.initiator, 1);
	CHECK(all_bytes_are(&word, 8, POISON));
}

TEST_F(couple, pages_past_the_end_of_a_file_fail)
{
	int fd = CHECK_SYS(memfd_create("region", 0));
	char *map = mmap(NULL, LEN, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	struct aim aim = couple_aim(&c, map, LEN, READ_WRITE);
	uint64_t word = 0;

	CHECK(map != MAP_FAILED);
	for_each_access(opcode)
		expect_fault(&aim, opcode, 0, &word, 8);
	CHECK_SYS(ftruncate(fd, LEN));
	increment_now(&aim, 0);
	CHECK_EQ(read(fd, &word, 8), 8);
	CHECK_EQ(word, 1);
}

TEST_F(couple, a_child_keeps_its_copy_of_the_pages)
{
	int ends[2];
	pid_t child;

	CHECK_SYS(pipe(ends));
	child = child_fork();
	if (!child)
		_exit(read(ends[0], ends, 1) != 1 || !all_bytes_are(c.mem, LEN, POISON));
	increment_now(&c.aim, 0);
	write_now(&c.aim, LEN / 2, "x", 1);
	CHECK(c.mem[0] == POISON + 1 && c.mem[LEN / 2] == 'x');
	CHECK_EQ(write(ends[1], "", 1), 1);
	child_join(child);
}

TEST_F(couple, a_bad_buffer_at_the_initiator_fails_its_operation_alone)
{
	char *bad = buffer_alloc(LEN);

	CHECK_SYS(mprotect(bad, LEN, PROT_NONE));
	expect_faults(&c.aim, RDGRAM_OP_WRITE, bad);
	expect_faults(&c.aim, RDGRAM_OP_READ, bad);
	CHECK_OK(try_atomic(&c.aim, 0, (void *)bad, 0, 1));
	expect_outcome(&c.initiator, 1, -EFAULT, NEVER);
	CHECK_OK(try_atomic(&c.aim, 0, ATOMIC(RDGRAM_ATOMIC_ADD, 8, 1, (uintptr_t)bad), 0, 2));
	expect_outcome(&c.initiator, 2, -EFAULT, NEVER);
	CHECK_OK(try_atomic(&c.aim, 0, ATOMIC(RDGRAM_ATOMIC_CSWAP, 8, 1, (uintptr_t)c.mem,
					      (uintptr_t)bad), 0, 3));
	expect_outcome(&c.initiator, 3, -EFAULT, NEVER);
	CHECK(all_bytes_are(c.mem, LEN, POISON));

	CHECK_OK(try_increment(&c.aim, 0, (void *)bad, 0, 4));
	expect_outcome(&c.initiator, 4, -EFAULT, UNKNOWN);
	CHECK(c.mem[0] == POISON + 1);

	CHECK_SYS(mprotect(bad, LEN / 2, PROT_READ | PROT_WRITE));
	expect_fault(&c.aim, RDGRAM_OP_WRITE, 0, bad, LEN);
	expect_fault(&c.aim, RDGRAM_OP_READ, 0, bad, LEN);
}

TEST(a_page_that_does_not_come_is_named_by_a_stall)
{
	for_each_access(opcode) {
		struct trap trap;
		struct aim aim;

		watched_open(&c.initiator, OPTS(.endpoint.stall_ms = STALL_MS));
		node_open(&c.target, NULL);
		c.aim.peer = node_lookup(&c.initiator, &c.target.name);
		trap_set(&trap, LEN);
		aim = couple_aim(&c, trap.buf, LEN, READ_WRITE);
		CHECK_OK(try_access(&aim, opcode, 0, buffer_alloc(8), 8, 1));
		expect_stall(&c.initiator, aim.peer, RDGRAM_STALL_PAGE_FAULT);
		trap_answer(&trap, buffer_alloc(LEN));
		expect_done(&c.initiator, 1);
		node_close(&c.initiator);
		node_close(&c.target);
	}
}

TEST_MAIN
