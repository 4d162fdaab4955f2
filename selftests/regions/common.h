/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the tests of regions share. */
#ifndef SELFTESTS_REGIONS_COMMON_H
#define SELFTESTS_REGIONS_COMMON_H

#include "failure/common.h"
#include "support/raw.h"

#define READ_WRITE	(RDGRAM_REGION_READ | RDGRAM_REGION_WRITE)
#define POISON		0x5a
#define GUARD		(64 * KIB)
#define CONTEXT		0xc0ffee
/* That many reads and atomics can be pending to one peer. */
#define REPLIES_MAX	256

#define REGION(...)	SIZED(rdgram_region, __VA_ARGS__)
#define ATOMIC(...)	SIZED(rdgram_atomic, __VA_ARGS__)

/* @len poisoned bytes that start a page, between two guards of the same. */
char *guarded_alloc(size_t len);
bool guards_intact(const char *buf, size_t len);

/* Register with CONTEXT, and return the key. */
uint64_t region_add(const struct node *node, void *buf, size_t len, uint32_t flags);
void region_add_as(const struct node *node, void *buf, size_t len, uint64_t key);
void region_remove(const struct node *node, uint64_t key);

/* Where an initiator's operations go. */
struct aim {
	const struct node *node;
	uint64_t peer, key;
};

/* These return 0, or why the operation was refused. */
int try_write(const struct aim *aim, uint64_t offset, const void *buf, size_t len,
	      unsigned int flags, uint64_t cookie);
int try_read(const struct aim *aim, uint64_t offset, void *buf, size_t len, unsigned int flags,
	     uint64_t cookie);
int try_atomic(const struct aim *aim, uint64_t offset, const struct rdgram_atomic *atomic,
	       unsigned int flags, uint64_t cookie);
/* Add 1 to a word of 8 bytes. @old may be NULL. */
int try_increment(const struct aim *aim, uint64_t offset, uint64_t *old, unsigned int flags,
		  uint64_t cookie);
/* One of the three by @opcode, on @len bytes or for an atomic one word, with @buf as the result. */
int try_access(const struct aim *aim, int opcode, uint64_t offset, void *buf, size_t len,
	       uint64_t cookie);

/* These wait, and must succeed. */
void write_now(const struct aim *aim, uint64_t offset, const void *buf, size_t len);
void read_now(const struct aim *aim, uint64_t offset, void *buf, size_t len);
uint64_t increment_now(const struct aim *aim, uint64_t offset);

#define expect_outcome(node, cookie, status, want) \
	CHECK_EQ(expect_completion(node, cookie, status).outcome, RDGRAM_OUTCOME_##want)
#define expect_done(node, cookie)	expect_outcome(node, cookie, 0, DELIVERED)

/* An initiator, and a target that never calls in. Its region @mem is guarded and poisoned. */
struct couple {
	struct node initiator, target;
	struct aim aim;
	char *mem;
	size_t len;
};

/* Either of the options may be NULL. */
void couple_open(struct couple *c, size_t len, const struct node_opts *initiator,
		 const struct node_opts *target);
/* Another region of the target. */
struct aim couple_aim(const struct couple *c, void *buf, size_t len, uint32_t flags);
/* The conversation still carries all three operations. */
void couple_check_alive(const struct couple *c);
void couple_close(struct couple *c);

#define for_each_access(opcode) \
	for (int (opcode) = RDGRAM_OP_WRITE; (opcode) <= RDGRAM_OP_ATOMIC; (opcode)++)

#endif
