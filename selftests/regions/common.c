// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Regions, one-sided operations, and a pair of nodes to try them on. */
#include <string.h>

#include "common.h"

#define NOW	0x6e6f77

char *guarded_alloc(size_t len)
{
	return (char *)memset(buffer_alloc(len + 2 * GUARD), POISON, len + 2 * GUARD) + GUARD;
}

bool guards_intact(const char *buf, size_t len)
{
	return all_bytes_are(buf - GUARD, GUARD, POISON) && all_bytes_are(buf + len, GUARD, POISON);
}

static uint64_t add(const struct node *node, void *buf, size_t len, uint32_t flags, uint64_t key)
{
	struct rdgram_region *region = REGION(.flags = flags, .endpoint = node->endpoint,
					      .addr = (uintptr_t)buf, .len = len, .key = key,
					      .context = CONTEXT);

	CHECK_OK(rdgram_region_register(node->queue, region));
	return region->key;
}

uint64_t region_add(const struct node *node, void *buf, size_t len, uint32_t flags)
{
	return add(node, buf, len, flags, 0);
}

void region_add_as(const struct node *node, void *buf, size_t len, uint64_t key)
{
	CHECK_EQ(add(node, buf, len, READ_WRITE | RDGRAM_REGION_KEY, key), key);
}

void region_remove(const struct node *node, uint64_t key)
{
	CHECK_OK(rdgram_region_deregister(node->queue, node->endpoint, key));
}

int try_write(const struct aim *aim, uint64_t offset, const void *buf, size_t len,
	      unsigned int flags, uint64_t cookie)
{
	return rdgram_post_write(aim->node->queue, aim->peer, buf, len, aim->key, offset,
				 flags & RDGRAM_F_DATA ? cookie : 0, flags, cookie);
}

int try_read(const struct aim *aim, uint64_t offset, void *buf, size_t len, unsigned int flags,
	     uint64_t cookie)
{
	return rdgram_post_read(aim->node->queue, aim->peer, buf, len, aim->key, offset, flags,
				cookie);
}

int try_atomic(const struct aim *aim, uint64_t offset, const struct rdgram_atomic *atomic,
	       unsigned int flags, uint64_t cookie)
{
	return rdgram_post_atomic(aim->node->queue, aim->peer, atomic, aim->key, offset, flags,
				  cookie);
}

int try_increment(const struct aim *aim, uint64_t offset, uint64_t *old, unsigned int flags,
		  uint64_t cookie)
{
	const uint64_t one = 1;

	return try_atomic(aim, offset, ATOMIC(RDGRAM_ATOMIC_ADD, sizeof(one), 1, (uintptr_t)&one,
					      .results = (uintptr_t)old), flags, cookie);
}

int try_access(const struct aim *aim, int opcode, uint64_t offset, void *buf, size_t len,
	       uint64_t cookie)
{
	if (opcode == RDGRAM_OP_WRITE)
		return try_write(aim, offset, buf, len, 0, cookie);
	if (opcode == RDGRAM_OP_READ)
		return try_read(aim, offset, buf, len, 0, cookie);
	return try_increment(aim, offset, buf, 0, cookie);
}

void write_now(const struct aim *aim, uint64_t offset, const void *buf, size_t len)
{
	CHECK_OK(try_write(aim, offset, buf, len, 0, NOW));
	expect_done(aim->node, NOW);
}

void read_now(const struct aim *aim, uint64_t offset, void *buf, size_t len)
{
	CHECK_OK(try_read(aim, offset, buf, len, 0, NOW));
	expect_done(aim->node, NOW);
}

uint64_t increment_now(const struct aim *aim, uint64_t offset)
{
	uint64_t old = ~0ULL;

	CHECK_OK(try_increment(aim, offset, &old, 0, NOW));
	expect_done(aim->node, NOW);
	return old;
}

void couple_open(struct couple *c, size_t len, const struct node_opts *initiator,
		 const struct node_opts *target)
{
	node_open(&c->initiator, initiator ?: OPTS(NO_STALLS));
	node_open(&c->target, target ?: OPTS(NO_STALLS));
	c->mem = guarded_alloc(len);
	c->len = len;
	c->aim.peer = node_lookup(&c->initiator, &c->target.name);
	c->aim = couple_aim(c, c->mem, len, READ_WRITE);
}

struct aim couple_aim(const struct couple *c, void *buf, size_t len, uint32_t flags)
{
	return (struct aim){ &c->initiator, c->aim.peer, region_add(&c->target, buf, len, flags) };
}

void couple_check_alive(const struct couple *c)
{
	uint64_t word = 0, value = 41;
	struct aim aim = couple_aim(c, &word, sizeof(word), READ_WRITE);

	write_now(&aim, 0, &value, sizeof(value));
	CHECK_EQ(increment_now(&aim, 0), 41);
	read_now(&aim, 0, &value, sizeof(value));
	CHECK_EQ(value, 42);
	region_remove(&c->target, aim.key);
}

void couple_close(struct couple *c)
{
	struct rdgram_cqe cqe;

	CHECK_EQ(rdgram_reap(c->initiator.queue, &cqe, 1), 0);
	node_close(&c->initiator);
	node_close(&c->target);
	CHECK(guards_intact(c->mem, c->len));
}
