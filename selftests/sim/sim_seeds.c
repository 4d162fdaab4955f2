// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The fixed seeds that every change must pass. "make soak" runs new ones. */
#include "scenario.h"

static void run_seeds(u64 count, u32 nr_hosts)
{
	for (u64 seed = 0; seed < count; seed++)
		workload_run(seed, nr_hosts);
	scenario_report();
}

TEST(a_few_hosts_keep_the_promises)
{
	run_seeds(4000, 0);
	EXPECT_GT(totals.messages, 20 * totals.runs);
	EXPECT_GT(totals.accesses, 5 * totals.runs);
}

TEST(sixty_four_hosts_keep_the_promises)
{
	run_seeds(20, MANY_HOSTS);
	EXPECT_GT(totals.messages, 500 * totals.runs);
}

TEST(a_seed_replays_exactly)
{
	struct totals first;

	run_seeds(50, 0);
	first = totals;
	totals = (struct totals){};
	run_seeds(50, 0);
	EXPECT_EQ(memcmp(&first, &totals, sizeof(first)), 0);
}

TEST_HARNESS_MAIN
