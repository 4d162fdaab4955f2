// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Failing, time and test data. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "support.h"

#define PATIENCE_MS	30000
#define PATTERN_STEP	0x9e3779b97f4a7c15ULL

void note(const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(stderr, "# %s\n", text);
}

void fail_at(const char *file, int line, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	note("%s:%d: %s", file, line, text);
	abort();
}

unsigned int slowdown(void)
{
	const char *text = getenv("RDGRAM_TEST_SLOWDOWN");

	return (text ? strtoul(text, NULL, 10) : 0) ?: 1;
}

unsigned long repeats(unsigned long count)
{
	return count / slowdown() ?: 1;
}

uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * SEC + time.tv_nsec;
}

uint64_t in_ms(uint64_t ms)
{
	return now() + ms * MSEC * slowdown();
}

uint64_t patience(void)
{
	return in_ms(PATIENCE_MS);
}

bool progress_stopped(struct progress *progress)
{
	long long bytes = counter("rx_bytes") + counter("tx_bytes");

	if (!progress->deadline || bytes != progress->bytes)
		*progress = (struct progress){ bytes, patience() };
	return now() > progress->deadline;
}

void sleep_ms(unsigned int ms)
{
	struct timespec left = { .tv_sec = ms / 1000, .tv_nsec = ms % 1000 * MSEC };

	while (nanosleep(&left, &left))
		;
}

static void *map(size_t len, int flags)
{
	void *buf = mmap(NULL, len ?: 1, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);

	CHECK(buf != MAP_FAILED);
	return buf;
}

void *buffer_alloc(size_t len)
{
	return map(len, MAP_PRIVATE);
}

void *shared_alloc(size_t len)
{
	return map(len, MAP_SHARED);
}

void *pattern_alloc(size_t len, uint64_t seed)
{
	void *buf = buffer_alloc(len);

	pattern_fill(buf, len, seed);
	return buf;
}

void pattern_fill(void *buf, size_t len, uint64_t seed)
{
	uint64_t word = random_next(&seed);
	char *at = buf;

	for (; len >= sizeof(word); len -= sizeof(word), at += sizeof(word), word += PATTERN_STEP)
		memcpy(at, &word, sizeof(word));
	if (len)
		memcpy(at, &word, len);
}

bool pattern_matches(const void *buf, size_t len, uint64_t seed)
{
	uint64_t word = random_next(&seed);
	const char *at = buf;

	for (; len >= sizeof(word); len -= sizeof(word), at += sizeof(word), word += PATTERN_STEP)
		if (memcmp(at, &word, sizeof(word)))
			return false;
	return !len || !memcmp(at, &word, len);
}

bool all_bytes_are(const void *buf, size_t len, int value)
{
	const unsigned char *bytes = buf;

	return !len || (bytes[0] == value && !memcmp(bytes, bytes + 1, len - 1));
}

uint64_t random_seed(void)
{
	const char *text = getenv("RDGRAM_TEST_SEED");
	unsigned long long seed = text ? strtoull(text, NULL, 0) : 1;

	note("RDGRAM_TEST_SEED=%llu", seed);
	return seed;
}

/* SplitMix64 */
uint64_t random_next(uint64_t *state)
{
	uint64_t value = *state += PATTERN_STEP;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9ULL;
	value = (value ^ value >> 27) * 0x94d049bb133111ebULL;
	return value ^ value >> 31;
}
