// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Every choice of a run comes from its seed, or from a fuzzer's script. */
#include "sim.h"

/* A prime, so that content at a wrong offset differs for any packet size. */
#define POOL_PERIOD	262147

static u64 state;
static const u8 *script;
static size_t script_left;
static bool following;
static u8 pool[POOL_PERIOD + PATTERN_SPAN];

/* SplitMix64. */
static u64 generate(u64 *from)
{
	u64 z = *from += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return z ^ z >> 31;
}

static void __attribute__((constructor)) fill_pool(void)
{
	u64 from = 0;

	for (u32 i = 0; i < POOL_PERIOD; i++)
		pool[i] = generate(&from);
	memcpy(pool + POOL_PERIOD, pool, PATTERN_SPAN);
}

/* Bytes that depend on @serial, from @offset on; at least PATTERN_SPAN of them lie together. */
const u8 *pattern(u64 serial, u64 offset)
{
	return pool + (serial * 7919 + offset % POOL_PERIOD) % POOL_PERIOD;
}

/* The bytes of @message, or those that it has fetched. */
const u8 *content(const struct message *message, u64 offset)
{
	if (message->access && message->access->seen)
		return message->access->seen + offset;
	return pattern(message->serial, offset);
}

void random_seed(u64 seed)
{
	state = generate(&seed);
	following = false;
}

void random_script(const u8 *data, size_t size)
{
	script = data;
	script_left = size;
}

size_t random_script_left(void)
{
	return script_left;
}

void random_follow_script(bool follow)
{
	following = follow;
}

/* Takes no more of the script than @largest needs, which keeps mutations local. */
static u64 draw(u64 largest)
{
	u64 value = 0;

	if (!following)
		return generate(&state);
	for (; largest && script_left; largest >>= 8, script_left--)
		value = value << 8 | *script++;
	return value;
}

/* Never from the script: ids must not collide because it has run out. */
u64 random64(void)
{
	return generate(&state);
}

/* A @limit of 0 stands for 2^64. */
u64 below(u64 limit)
{
	return limit ? draw(limit - 1) % limit : draw(U64_MAX);
}

/* From @low to @high, with every order of magnitude about as likely. */
u64 spread(u64 low, u64 high)
{
	int bits = fls64(low) + below(fls64(high) - fls64(low) + 1);
	u64 from = max(low, BIT_ULL(bits) / 2), to = min(high, BIT_ULL(bits) - 1);

	return from + below(to - from + 1);
}

bool chance(u32 thousandths)
{
	return thousandths && 999 - below(1000) < thousandths;
}
