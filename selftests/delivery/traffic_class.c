// SPDX-License-Identifier: GPL-2.0 OR MIT
/* An endpoint's DSCP and priority, as a firewall sees them. */
#include <sys/stat.h>

#include "support/harness.h"
#include "support/stream.h"

#define PORT	7400
#define DSCP	46
#define NOBODY	65534

static const struct stream traffic = { 20, 0, 128 * KIB };

/* Send and receive through a rule that drops those of our packets that it matches. */
static void exchange_unless(const struct node_opts *opts, const char *hook, const char *match)
{
	bool a = hosts_split(false);
	struct rdgram_addr other = hosts_other(opts->ipv6, PORT);
	struct node node;

	shell("nft 'flush ruleset; add table inet lab; add chain inet lab only { %s }'", hook);
	/* On rdma, the connection manager's own packets are for queue pair 1. */
	shell("nft 'add rule inet lab only udp dport %s %s drop'",
	      link_is_rdma() ? "4791 @th,104,24 != 1" : "7400", match);
	node_open(&node, opts);
	hosts_sync();
	if (a)
		stream_send(&node, node_lookup(&node, &other), &traffic);
	else
		stream_recv(&node, RDGRAM_ANY_PEER, &traffic);
	hosts_sync();
	shell("nft delete table inet lab");
	hosts_join();
}

#define ARRIVING	"type filter hook input priority 0;"
#define LEAVING		"type filter hook output priority 0;"

TEST(every_ipv4_packet_has_the_dscp)
{
	exchange_unless(OPTS(.port = PORT, .endpoint.dscp = DSCP), ARRIVING, "ip dscp != 46");
}

TEST(every_ipv6_packet_has_the_dscp)
{
	exchange_unless(OPTS(.port = PORT, .ipv6 = true, .endpoint.dscp = DSCP), ARRIVING,
			"ip6 dscp != 46");
}

TEST(every_udp_packet_has_the_priority_and_rdma_refuses_one)
{
	const struct node_opts opts = { .port = PORT, .endpoint.priority = 5 };
	struct node node;

	if (link_is_rdma())
		CHECK_EQ(node_try_open(&node, &opts), -EOPNOTSUPP);
	else
		exchange_unless(&opts, LEAVING, "meta priority != 0:5");
}

TEST(bad_values_are_refused)
{
	struct node node;

	CHECK_EQ(node_try_open(&node, OPTS(.endpoint.dscp = 64)), -EINVAL);
	CHECK_SYS(chmod("/dev/rdgram", 0666));
	CHECK_SYS(setuid(NOBODY));
	CHECK_EQ(node_try_open(&node, OPTS(.endpoint.priority = 7)),
		 link_is_rdma() ? -EOPNOTSUPP : -EPERM);
}

TEST_MAIN
