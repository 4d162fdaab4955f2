// SPDX-License-Identifier: GPL-2.0 OR MIT
/* First contact across a network that has a passing fault, or a firewall. */
#include "main.h"

#define NFT	"ip netns exec b nft "
#define RULE(rule) \
	NFT "'table inet t { chain c { type filter hook input priority 0; " rule "; }; }'"

static struct rank a, b;

static void open_on_two_hosts(void)
{
	net_up(false);
	net_enter("a");
	rank_open(&a, RANK_OPTS(.host = "192.0.2.1"));
	net_enter("b");
	rank_open(&b, RANK_OPTS(.host = "192.0.2.2"));
	net_enter(NULL);
	CHECK_EQ(rank_insert(&a, &b.name), 0);
}

static void start_sending(void)
{
	CHECK_OK(fi_tinject(a.ep, NULL, 0, 0, 1));
	CHECK_OK(fi_tsend(a.ep, NULL, 0, NULL, 0, 2, &a));
}

static void expect_delivery(void)
{
	expect_entry(a.tx, &a);
	rank_recv(&b, FI_ADDR_UNSPEC, 0, 1);
	rank_recv(&b, FI_ADDR_UNSPEC, 0, 2);
}

static void ride_out(const char *fault, const char *repair)
{
	setenv("FI_RDGRAM_TIMEOUT", "60000", 1);
	open_on_two_hosts();
	shell("%s", fault);
	start_sending();
	expect_empty(a.tx);
	shell("%s", repair);
	expect_delivery();
}

TEST(first_contact_outlasts_a_link_that_is_down)
{
	ride_out("ip -n a link set eth0 down", "ip -n a link set eth0 up");
}

TEST(first_contact_outlasts_reports_of_an_unreachable_host)
{
	ride_out(RULE("meta l4proto udp reject with icmpx host-unreachable"), NFT "flush ruleset");
}

/* The rule lapses by itself, since a command may take longer than refusals may last. */
TEST(first_contact_outlasts_brief_refusals)
{
	open_on_two_hosts();
	shell(RULE("meta l4proto udp quota until 200 bytes counter reject"));
	start_sending();
	expect_delivery();
	shell(NFT "list ruleset | grep -q 'counter packets [1-9]'");
}

TEST(a_rank_killed_before_first_contact_is_noticed_within_a_second)
{
	struct rdgram_addr *name = shared_alloc(sizeof(*name));
	pid_t pid = child_fork();
	uint64_t deadline;

	if (!pid) {
		rank_open(&b, NULL);
		*name = b.name;
		raise(SIGKILL);
	}
	child_status(pid);
	rank_open(&a, NULL);
	CHECK_EQ(rank_insert(&a, name), 0);
	deadline = in_ms(1000);
	CHECK_OK(fi_send(a.ep, NULL, 0, NULL, 0, &a));
	expect_error(a.tx, &a, FI_ECONNREFUSED);
	CHECK_LT(now(), deadline);
}

TEST(a_range_of_ports_passes_a_firewall)
{
	setenv("FI_RDGRAM_PORTS", "20020-20099", 1);
	open_on_two_hosts();
	shell(RULE("udp dport != 20000-20099 reject"));
	rank_send(&a, 0, 10, 1);
	rank_recv(&b, FI_ADDR_UNSPEC, 10, 1);
}

TEST(packets_carry_the_dscp_of_the_program_or_else_the_parameter)
{
	struct rank own;

	setenv("FI_RDGRAM_DSCP", "26", 1);
	open_on_two_hosts();
	net_enter("a");
	rank_open(&own, RANK_OPTS(.host = "192.0.2.1", .port = 7400, .tclass = fi_tc_dscp_set(10)));
	net_enter(NULL);
	CHECK_EQ(own.info->tx_attr->tclass, fi_tc_dscp_set(10));
	shell(RULE("udp sport 7400 ip dscp != 10 reject; udp sport != 7400 ip dscp != 26 reject"));
	rank_send(&a, 0, 10, 1);
	rank_send(&own, rank_insert(&own, &b.name), 10, 2);
}

TEST(silence_is_final_only_for_a_peer_that_was_reached)
{
	setenv("FI_RDGRAM_TIMEOUT", "2000", 1);
	ranks_open(&a, &b, NULL);
	net_cut();
	CHECK_OK(fi_tsend(a.ep, NULL, 0, NULL, 0, 1, &a));
	expect_error(a.tx, &a, FI_EHOSTDOWN);
	net_heal();

	/* Nothing but an injection, which has no completion, shows that it was reached. */
	CHECK_OK(fi_tinject(a.ep, NULL, 0, 0, 1));
	rank_recv(&b, FI_ADDR_UNSPEC, 0, 1);
	CHECK_OK(fi_trecv(a.ep, NULL, 0, NULL, 0, 1, 0, &b));
	expect_empty(a.rx);
	net_cut();
	expect_error(a.rx, &b, FI_EHOSTDOWN);
	net_heal();
	CHECK_EQ(fi_tinject(a.ep, NULL, 0, 0, 1), -FI_EHOSTDOWN);
}
