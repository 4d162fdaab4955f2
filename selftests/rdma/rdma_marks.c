// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Congestion marks, on an adapter whose completions do not say which header a packet has. */
#include "adapter.h"

#define PORT	7400

static void expect_marks(bool ipv6)
{
	bool is_a = hosts_split(false);
	struct rdgram_addr other = hosts_other(ipv6, PORT);
	long long marks = counter("ecn_marks");
	struct node node;

	adapter_load("no_header_type=1");
	WAIT_UNTIL(!node_try_open(&node, OPTS(.port = PORT, .ipv6 = ipv6, NO_TIMEOUT)));
	hosts_sync();
	if (is_a)
		send_pattern(&node, node_lookup(&node, &other), 50 * KIB, 1);
	else
		recv_pattern(&node, RDGRAM_ANY_PEER, 50 * KIB, 1);
	CHECK_EQ(counter("ecn_marks"), marks);
	hosts_sync();

	if (is_a) {
		net_impair("loss 50% ecn");
		send_pattern(&node, node_lookup(&node, &other), 50 * KIB, 2);
		net_heal();
	} else {
		recv_pattern(&node, RDGRAM_ANY_PEER, 50 * KIB, 2);
	}
	hosts_join();
	if (!is_a)
		CHECK_GT(counter("ecn_marks"), marks);
}

TEST(are_seen_over_ipv4)
{
	expect_marks(false);
}

TEST(are_seen_over_ipv6)
{
	expect_marks(true);
}

TEST_MAIN
