/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The kselftest harness, with a main() that suits the lab. */
#ifndef SELFTESTS_HARNESS_H
#define SELFTESTS_HARNESS_H

#include <kselftest_harness.h>

#include "support/support.h"

/* Longer than patience(), whose failures say what was awaited. */
#define TEST_TIMEOUT_FACTOR	4
/* Soft RoCE is that much slower, and a limit that is meant for hangs must not time it. */
#define TEST_RDMA_FACTOR	5

#define TEST_MAX_CASES		256

static struct {
	struct __test_metadata *test;
	void (*run)(struct __test_metadata *test, struct __fixture_variant_metadata *variant);
} test_cases[TEST_MAX_CASES];

static void test_case_run(struct __test_metadata *test, struct __fixture_variant_metadata *variant)
{
	int i = 0;

	while (test_cases[i].test != test)
		i++;
	support_reset(test->fixture->name, variant->name, test->name);
	test_cases[i].run(test, variant);
}

static int test_main(int argc, char **argv)
{
	struct __fixture_metadata *fixture;
	struct __test_metadata *test;
	int count = 0;

	for (fixture = __fixture_list; fixture; fixture = fixture->next) {
		for (test = fixture->tests; test; test = test->next) {
			CHECK_LT(count, TEST_MAX_CASES);
			test_cases[count].test = test;
			test_cases[count++].run = test->fn;
			test->fn = test_case_run;
			test->timeout *= TEST_TIMEOUT_FACTOR * slowdown();
			if (link_is_rdma())
				test->timeout *= TEST_RDMA_FACTOR;
		}
	}
	return test_harness_run(argc, argv);
}

/* In place of TEST_HARNESS_MAIN: scales time-outs, and resets the lab for each case. */
#define TEST_MAIN			\
int main(int argc, char **argv)		\
{					\
	exit(test_main(argc, argv));	\
}

#endif
