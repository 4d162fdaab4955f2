// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <time.h>

#include <rdgram.h>

#define NSEC_PER_SEC	1000000000ULL

uint64_t rdgram_deadline(uint64_t timeout_ns)
{
	struct timespec now;
	uint64_t deadline;

	clock_gettime(CLOCK_MONOTONIC, &now);
	deadline = now.tv_sec * NSEC_PER_SEC + now.tv_nsec + timeout_ns;
	return deadline < timeout_ns ? RDGRAM_FOREVER : deadline;
}
