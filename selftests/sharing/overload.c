// SPDX-License-Identifier: GPL-2.0 OR MIT
/* P14: thousands of peers at once make an endpoint slow, and not dead. */
#include "loads.h"
#include "support/harness.h"

#define TIMEOUT_MS	1000

/* An emulated arm64 guest carries 2,000 packets a second, which a full crowd's probes exceed. */
static unsigned int crowd(unsigned int full)
{
	return kernel_is("arm64") ? full * 2 / 5 : repeats(full);
}

TEST(thousands_are_dialled_over_a_slow_link_and_told_of_the_close)
{
	unsigned int peers = crowd(4000);
	struct fan fan = load_fan_out(peers);

	CHECK_EQ(fan.failed, 0);
	CHECK_GE(fan.told, peers * 99 / 100);
}

TEST(two_hundred_endpoints_start_at_once)
{
	struct mesh mesh = load_mesh(crowd(50), 0, 0);

	note("%.1f packets a message", mesh.packets);
	CHECK_EQ(mesh.failed, 0);
}

TEST(only_quiet_endpoints_leave_idle_peers_alone)
{
	parameter_set("peer_timeout_ms", TIMEOUT_MS * slowdown());
	CHECK(load_mesh(2, 0, TIMEOUT_MS * slowdown()).idle_packets > 0);
	CHECK(load_mesh(2, RDGRAM_ENDPOINT_QUIET, TIMEOUT_MS * slowdown()).idle_packets == 0);
}

TEST(a_quiet_endpoint_watches_a_peer_from_when_a_receive_waits_for_it)
{
	struct node from, to;
	uint64_t peer, start;
	char byte;

	net_up(false);
	node_open(&from, OPTS(.ns = "a", .endpoint.flags = RDGRAM_ENDPOINT_QUIET,
			      .endpoint.peer_timeout_ms = TIMEOUT_MS));
	node_open(&to, OPTS(.ns = "b"));
	peer = node_connect(&from, &to, NULL);
	net_cut();
	sleep_ms(2 * TIMEOUT_MS);
	expect_no_event(&from);
	start = now();
	post_recv(&from, peer, &byte, 1, 1);
	expect_completion(&from, 1, -EHOSTDOWN);
	CHECK_GE(now() - start, TIMEOUT_MS * MSEC);
}

TEST_MAIN
