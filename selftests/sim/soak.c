// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Runs the simulator on any seeds, or replays one. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "sim.h"

static void __noreturn help(int status)
{
	fputs("usage: soak [-v] [-c] [-s SEED] [-n RUNS] [-H HOSTS]\n"
	      "  -s SEED   the first seed; a new one by default\n"
	      "  -n RUNS   how many seeds to run; 1 by default\n"
	      "  -H HOSTS  from 1 to 64; by default each seed picks 1 to 4\n"
	      "  -v        trace every call, packet and completion\n"
	      "  -c        print the protocol's counters at the end\n",
	      status ? stderr : stdout);
	exit(status);
}

static u64 parse_count(const char *text, u64 largest)
{
	char *end;
	u64 value;

	errno = 0;
	value = strtoull(text, &end, 10);
	if (errno || *text < '0' || *text > '9' || *end || value > largest) {
		fprintf(stderr, "soak: '%s' is not a number from 0 to %llu\n", text, largest);
		exit(2);
	}
	return value;
}

#define COUNTER_NAME(constant, name, meaning) #name,

static const char *const counter_names[] = { RDGRAM_COUNTERS(COUNTER_NAME) };

int main(int argc, char **argv)
{
	u64 seed = time(NULL) * 1000000ULL, runs = 1;
	bool counters = false;
	u32 nr_hosts = 0;
	int option;

	while ((option = getopt(argc, argv, "cvhs:n:H:")) != -1) {
		if (option == 's')
			seed = parse_count(optarg, U64_MAX);
		else if (option == 'n')
			runs = parse_count(optarg, U64_MAX);
		else if (option == 'H')
			nr_hosts = parse_count(optarg, MAX_HOSTS);
		else if (option == 'v')
			tracing = true;
		else if (option == 'c')
			counters = true;
		else
			help(option == 'h' ? 0 : 2);
	}
	if (optind != argc)
		help(2);

	printf("# %llu seeds from %llu\n", runs, seed);
	for (u64 i = 0; i < runs; i++)
		workload_run(seed + i, nr_hosts);
	report_totals();
	for (int i = 0; counters && i < RDGRAM_NR_COUNTERS; i++)
		printf("# %-28s %llu\n", counter_names[i], totals.counters[i]);
	return 0;
}
