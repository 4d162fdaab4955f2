// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A job starts: every endpoint on each of two hosts sends to every one on the other. */
#include "adapter.h"

#define PORT		7400
#define ENDPOINTS	64
#define LEN		64
/* A path's record may be asked for again this often, at most. */
#define REFRESH		(4 * SEC)

/*
 * One round of a pairwise exchange, as in MPI_Alltoall(). An emulated guest that repeats
 * thousands of HELLOs at once has no time left to answer any.
 */
static void send_round(const struct node *nodes, int count, int distance, const void *message)
{
	struct rdgram_addr other;
	int i;

	for (i = 0; i < count; i++) {
		other = hosts_other(false, PORT + (i + distance) % count);
		post_send(&nodes[i], node_lookup(&nodes[i], &other), message, LEN, 1);
	}
	for (i = 0; i < count; i++)
		expect_completion(&nodes[i], 1, 0);
}

TEST(route_queries_grow_with_the_hosts_and_may_fail)
{
	const int count = slowdown() > 1 ? ENDPOINTS / 4 : ENDPOINTS;
	const void *message = pattern_alloc(LEN, 1);
	long long queries, failures;
	struct node nodes[ENDPOINTS];
	uint64_t start, elapsed;
	int i, j;

	hosts_split(false);
	adapter_load("fail_one_in=5");
	for (i = 0; i < count; i++)
		node_open(&nodes[i], OPTS(.port = PORT + i, NO_TIMEOUT,
					  .endpoint.flags = RDGRAM_ENDPOINT_QUIET));
	hosts_sync();

	start = now();
	for (i = 0; i < count; i++)
		send_round(nodes, count, i, message);
	hosts_sync();
	for (i = 0; i < count; i++) {
		for (j = 0; j < count; j++)
			recv_pattern(&nodes[i], RDGRAM_ANY_PEER, LEN, 1);
		CHECK_EQ(node_info(&nodes[i]).peers, count);
	}
	queries = adapter_get("route_queries");
	failures = adapter_get("route_failures");
	elapsed = now() - start;
	note("%d peers in %llu s: %lld route queries, of which %lld failed", count * count,
	     elapsed / SEC, queries, failures);
	CHECK_GT(failures, 0);
	CHECK_LE(queries - failures, 2 + elapsed / REFRESH);
	hosts_join();
}

TEST_MAIN
