// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Firewalls that refuse for a moment or dislike ECN, and refusals that are true. */
#include "support/harness.h"
#include "common.h"

#define PORT		7400
#define LEN		(512 * KIB)
#define NFT		"ip netns exec b nft "
/* So that no liveness probe meets a rule before the test's own packets do. */
#define UNPROBED	.endpoint.peer_timeout_ms = 600000

FIXTURE(firewall) {
	struct node near, far;
};

FIXTURE_VARIANT(firewall) {
	bool ipv6;
};

FIXTURE_VARIANT_ADD(firewall, ipv4) { false };
FIXTURE_VARIANT_ADD(firewall, ipv6) { true };

FIXTURE_SETUP(firewall)
{
	net_up(false);
	node_open(&self->near, OPTS(.ns = "a", .ipv6 = variant->ipv6, UNPROBED, NO_STALLS));
	node_open(&self->far, OPTS(.ns = "b", .ipv6 = variant->ipv6, .port = PORT, UNPROBED,
				   NO_STALLS));
}

FIXTURE_TEARDOWN(firewall)
{
}

static void add_rules(const char *hook, const char *rules)
{
	shell(NFT "'table inet t { chain c { type filter hook %s priority 0; %s; }; }'", hook,
	      rules);
}

/* The first packet starts the half second, so the machine's speed does not matter. */
static void reject_for_half_a_second(void)
{
	shell(NFT "'table inet t { set once { type inet_service; flags dynamic; }; "
	      "set closed { type inet_service; flags dynamic, timeout; timeout 500ms; }; "
	      "chain c { type filter hook input priority 0; "
	      "udp dport != @once add @closed { udp dport } add @once { udp dport }; "
	      "udp dport @closed counter reject; }; }'");
}

static void expect_counted(void)
{
	shell(NFT "list ruleset | grep -q 'counter packets [1-9]'");
}

static void transfer(SELF(firewall), uint64_t peer, uint64_t tag)
{
	send_pattern(&self->near, peer, LEN, tag);
	recv_pattern(&self->far, RDGRAM_ANY_PEER, LEN, tag);
}

TEST_F(firewall, that_rejects_for_half_a_second_ends_no_live_peer)
{
	uint64_t peer = node_connect(&self->near, &self->far, NULL);

	reject_for_half_a_second();
	transfer(self, peer, 1);
	expect_counted();
	sleep_ms(1000);
	transfer(self, peer, 2);
	expect_no_event(&self->near);
	expect_no_event(&self->far);
}

TEST_F(firewall, that_rejects_for_half_a_second_ends_no_patient_handshake)
{
	node_open(&self->near, OPTS(.ns = "a", .ipv6 = variant->ipv6,
				    .endpoint.flags = RDGRAM_ENDPOINT_PATIENT));
	reject_for_half_a_second();
	transfer(self, node_lookup(&self->near, &self->far.name), 1);
	expect_counted();
}

TEST_F(firewall, that_loses_the_close_notice_hides_no_killed_peer)
{
	const struct node_opts opts = { .ns = "b", .ipv6 = variant->ipv6 };
	struct remote victim;
	struct node node;
	uint64_t peer, start;

	if (remote_fork(&victim, &node, &opts))
		sleep_forever();
	peer = greet(&self->near, &victim.name);
	add_rules("output", "meta l4proto udp counter drop");
	child_kill(victim.pid);
	expect_counted();

	start = now();
	post_stuck_send(&self->near, peer, 1);
	expect_completion(&self->near, 1, -ECONNRESET);
	note("noticed after %llu ms", (now() - start) / MSEC);
	CHECK_PROMPT(start);
}

TEST_F(firewall, that_drops_ecn_capable_packets_gets_plain_ones)
{
	uint64_t peer = node_lookup(&self->near, &self->far.name);

	/* From the start, so that the data that leaves with the handshake meets it. */
	add_rules("input", "ip ecn != not-ect counter drop; ip6 ecn != not-ect counter drop");
	for (int i = 0; i < 4; i++)
		transfer(self, peer, i);
	expect_counted();
	CHECK_GT(peer_info(&self->near, peer).mtu, 1200);
}

TEST_F(firewall, that_drops_everything_for_a_while_does_not_turn_ecn_off)
{
	uint64_t peer = node_connect(&self->near, &self->far, NULL);
	long long fallbacks = counter("ecn_fallbacks"), timeouts = counter("probe_timeouts");

	add_rules("input", "meta l4proto udp drop");
	post_stuck_send(&self->near, peer, 1);
	WAIT_UNTIL(counter("probe_timeouts") > timeouts + 6);
	shell(NFT "flush ruleset");
	expect_completion(&self->near, 1, 0);
	CHECK_EQ(counter("ecn_fallbacks"), fallbacks);
}

TEST_F(firewall, that_stops_dropping_ecn_capable_packets_gets_them_again)
{
	uint64_t peer = node_connect(&self->near, &self->far, NULL);
	long long fallbacks = counter("ecn_fallbacks"), marks = counter("ecn_marks");

	add_rules("input", "ip ecn != not-ect drop; ip6 ecn != not-ect drop");
	transfer(self, peer, 1);
	CHECK_GT(counter("ecn_fallbacks"), fallbacks);
	shell(NFT "flush ruleset");

	/* It comes back with a probe, which leaves beside data. netem marks what it would lose. */
	net_impair("a loss 20% ecn");
	WAIT_UNTIL((transfer(self, peer, 2), counter("ecn_marks") > marks + 1));
}

TEST_F(firewall, that_drops_ecn_capable_packets_on_a_long_path_costs_no_round_of_loss)
{
	long long fallbacks = counter("ecn_fallbacks"), resent = counter("retransmits");
	uint64_t peer;

	net_impair("a delay 300ms");
	add_rules("input", "ip ecn != not-ect drop; ip6 ecn != not-ect drop");
	peer = node_lookup(&self->near, &self->far.name);
	send_pattern(&self->near, peer, 100, 1);
	CHECK_EQ(counter("ecn_fallbacks"), fallbacks);
	CHECK_GT(counter("retransmits"), resent);
	WAIT_UNTIL((send_pattern(&self->near, peer, 100, 2), counter("ecn_fallbacks") > fallbacks));
}

TEST(a_patient_endpoint_still_learns_of_a_closed_port_or_a_missing_route)
{
	struct rdgram_addr nobody = closed_address(), nowhere = address_of("203.0.113.1", PORT);
	struct node node;
	uint64_t start;

	node_open(&node, OPTS(.endpoint.flags = RDGRAM_ENDPOINT_PATIENT,
			      .endpoint.peer_timeout_ms = 2 * TIMEOUT_MS));
	start = now();
	post_send(&node, node_lookup(&node, &nobody), NULL, 0, 1);
	post_send(&node, node_lookup(&node, &nowhere), NULL, 0, 2);
	expect_completion(&node, 1, -ECONNREFUSED);
	CHECK_PROMPT(start);
	expect_completion(&node, 2, -EHOSTUNREACH);
	CHECK_GE(now() - start, 2 * MSEC * TIMEOUT_MS);
}

TEST_MAIN
