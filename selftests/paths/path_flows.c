// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Flows between one pair of addresses, and what routes, firewalls and NATs do to them. */
#include "support/harness.h"
#include "common.h"

#define FLOWS		4
#define MANY_PACKETS	50

FIXTURE(flows) {
	struct pair pair;
};

FIXTURE_VARIANT(flows) {
	bool ipv6;
};

FIXTURE_VARIANT_ADD(flows, ipv4) { false };
FIXTURE_VARIANT_ADD(flows, ipv6) { true };

static void slow_link(void)
{
	shell("labnet impair rate %lukbit", LINK_KBIT);
}

FIXTURE_SETUP(flows)
{
	net_up(true);
	slow_link();
}

FIXTURE_TEARDOWN(flows)
{
}

static void open_pair(struct pair *pair, bool ipv6, uint32_t flows)
{
	host_open(&pair->a, "a", link_host("a", 0, ipv6), SETTINGS(.flows = flows));
	host_open(&pair->b, "b", link_host("b", 0, ipv6), NULL);
}

/* Replace the rules for the packets that reach @ns. They can add to two sets. */
#define FILTER(ns, rules, ...)									\
	shell("nsenter --net=/run/netns/" ns " nft 'flush ruleset; table inet t { "		\
	      "set ports { type inet_service; flags dynamic; }; "				\
	      "set labels { typeof ip6 flowlabel; flags dynamic; }; "				\
	      "chain c { type filter hook prerouting priority 0; " rules "; }; }'", ##__VA_ARGS__)

static void expect_in_set(const char *set, unsigned int count)
{
	shell("%s %s | jq -e '.nftables[1].set.elem | length >= %u' >/dev/null",
	      "nsenter --net=/run/netns/b nft -j list set inet t", set, count);
}

/* A bit for each flow that has sent many packets. */
static unsigned int busy_flows(const struct pair *pair)
{
	struct rdgram_path_info info;
	unsigned int flows = 0;

	for (uint32_t i = 0; path_at(&pair->a, pair->peer, i, &info); i++)
		if (info.packets - info.lost > MANY_PACKETS)
			flows |= 1U << info.flow;
	return flows;
}

TEST_F(flows, all_carry_data_from_ports_of_their_own)
{
	struct pair *pair = &self->pair;

	FILTER("b", "udp length > 1000 add @ports { udp sport } add @labels { ip6 flowlabel }");
	open_pair(pair, variant->ipv6, FLOWS);
	pair_connect(pair);
	pair_start(pair);
	WAIT_UNTIL(__builtin_popcount(busy_flows(pair)) >= FLOWS);
	pair_stop(pair);
	expect_in_set("ports", FLOWS);
	if (variant->ipv6)
		expect_in_set("labels", FLOWS);
}

TEST_F(flows, a_new_one_goes_round_a_dead_route)
{
	struct pair *pair = &self->pair;

	open_pair(pair, variant->ipv6, 0);
	pair_connect(pair);
	pair_start(pair);
	/* The first flow takes that route both ways, and so do a quarter of all others. */
	FILTER("a", "udp sport %u drop; udp sport & 3 == 0 drop", pair->b.name.port);
	FILTER("b", "udp sport %u drop; udp sport & 3 == 0 drop", pair->a.name.port);
	WAIT_UNTIL(busy_flows(pair) & ~1U);
	meter_await(&pair->traffic.meter, 256 * KIB);
	pair_stop(pair);
}

static void admit_only_the_first(const struct pair *pair, const char *verdict)
{
	FILTER("a", "udp sport != %u %s", pair->b.name.port, verdict);
	FILTER("b", "udp sport != %u add @ports { udp sport } %s", pair->a.name.port, verdict);
}

static void outlast_an_outage(struct pair *pair)
{
	long long timeouts;

	pair_connect(pair);
	pair_start(pair);
	meter_await(&pair->traffic.meter, 256 * KIB);
	net_cut();
	timeouts = counter("probe_timeouts");
	WAIT_UNTIL(counter("probe_timeouts") > timeouts + 4);
	slow_link();
	await_carrying(pair, &pair->b.name);
	meter_await(&pair->traffic.meter, 256 * KIB);
	pair_stop(pair);
	CHECK_EQ(paths_in(&pair->a, pair->peer, NULL, ANSWERING), 1);
}

TEST_F(flows, a_firewall_that_drops_all_but_the_first_does_no_harm)
{
	open_pair(&self->pair, variant->ipv6, 0);
	admit_only_the_first(&self->pair, "drop");
	outlast_an_outage(&self->pair);
}

TEST_F(flows, nor_does_one_that_rejects_them)
{
	open_pair(&self->pair, variant->ipv6, FLOWS);
	admit_only_the_first(&self->pair, "reject");
	outlast_an_outage(&self->pair);
	expect_in_set("ports", 1);
}

/* b sees a at @port, and nothing else passes. */
static void translate(const struct pair *pair, unsigned int port)
{
	FILTER("a", "udp dport != %u drop; udp dport set %u", port, pair->a.name.port);
	FILTER("b", "udp sport != %u drop; udp sport set %u", pair->a.name.port, port);
}

TEST_F(flows, a_nat_changes_the_senders_port_in_mid_transfer)
{
	struct pair *pair = &self->pair;
	struct rdgram_addr outside;

	open_pair(pair, variant->ipv6, 0);
	translate(pair, 7001);
	pair_connect(pair);
	pair_start(pair);
	outside = pair->a.name;
	for (outside.port = 7002; outside.port <= 7003; outside.port++) {
		translate(pair, outside.port);
		WAIT_UNTIL(paths_in(&pair->b, pair->back, &outside, IN_STATE(LIVE)));
		meter_await(&pair->traffic.meter, 256 * KIB);
	}
	pair_stop(pair);
	CHECK_EQ(peer_info(&pair->b, pair->back).addr.port, 7001);
	send_pattern(&pair->b, pair->back, 100 * KIB, 1);
	recv_pattern(&pair->a, pair->peer, 100 * KIB, 1);
}

TEST(the_parameter_is_the_default)
{
	struct pair pair;

	parameter_set("flows", 3);
	host_open(&pair.a, NULL, NULL, NULL);
	parameter_set("flows", 1);
	host_open(&pair.b, NULL, NULL, NULL);
	pair_connect(&pair);
	WAIT_UNTIL(paths_in(&pair.a, pair.peer, &pair.b.name, IN_STATE(LIVE)) == 3);
}

TEST_MAIN
