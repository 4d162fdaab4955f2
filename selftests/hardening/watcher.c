// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A real-time thread that notes its longest wait for the processor. */
#include <pthread.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "watcher.h"

#define STEP_NS		100000
#define QUIET_NS	(10 * MSEC)

static pthread_t watcher;
static uint64_t longest;
static bool stopping;

/* While the guest waits for a page of the program, its clock would leap past every deadline. */
static void __attribute__((constructor)) load_program(void)
{
	CHECK_SYS(mlockall(MCL_CURRENT));
}

static uint64_t cpu_time(void)
{
	struct timespec time;

	CHECK_SYS(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time));
	return time.tv_sec * SEC + time.tv_nsec;
}

static void *watch(void *unused)
{
	const struct timespec step = { .tv_nsec = STEP_NS };
	uint64_t last = now();

	while (!__atomic_load_n(&stopping, __ATOMIC_RELAXED)) {
		uint64_t time;

		nanosleep(&step, NULL);
		time = now();
		if (time - last > longest)
			longest = time - last;
		last = time;
	}
	return NULL;
}

void watcher_start(void)
{
	const struct sched_param param = { .sched_priority = 1 };
	pthread_attr_t attr;

	CHECK_EQ(sysconf(_SC_NPROCESSORS_ONLN), 1);
	longest = 0;
	stopping = false;
	CHECK(!pthread_attr_init(&attr));
	CHECK(!pthread_attr_setinheritsched(&attr, PTHREAD_EXPLICIT_SCHED));
	CHECK(!pthread_attr_setschedpolicy(&attr, SCHED_FIFO));
	CHECK(!pthread_attr_setschedparam(&attr, &param));
	CHECK(!pthread_create(&watcher, &attr, watch, NULL));
	pthread_attr_destroy(&attr);
}

/* A worker may go on after the results that a test can see. It would take turns with us. */
static bool others_are_idle(void)
{
	uint64_t start = now(), used = cpu_time();

	while (now() - start < QUIET_NS)
		;
	return cpu_time() - used > (now() - start) / 10 * 9;
}

void watcher_check(void)
{
	WAIT_UNTIL(others_are_idle());
	__atomic_store_n(&stopping, true, __ATOMIC_RELAXED);
	CHECK(!pthread_join(watcher, NULL));
	note("the longest hold was %llu instructions", (unsigned long long)longest);
	CHECK_LE(longest, HOLD_MAX);
}
