// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Packets fit the path, however the udp link has to find that out. */
#include "support/harness.h"

#define NARROW	1300

FIXTURE(path) {
	struct node a, b;
	uint64_t peer;
	/* What IP and UDP take of a packet. */
	unsigned int headers;
};

FIXTURE_VARIANT(path) {
	bool ipv6;
};

FIXTURE_VARIANT_ADD(path, ipv4) { false };
FIXTURE_VARIANT_ADD(path, ipv6) { true };

FIXTURE_SETUP(path)
{
	self->headers = variant->ipv6 ? 48 : 28;
	net_up(true);
	node_open(&self->a, OPTS(.ns = "a", .ipv6 = variant->ipv6));
	node_open(&self->b, OPTS(.ns = "b", .ipv6 = variant->ipv6));
	self->peer = node_lookup(&self->a, &self->b.name);
}

/* No IP fragment ever arrived. */
FIXTURE_TEARDOWN(path)
{
	net_enter("b");
	CHECK_EQ(file_number("/proc/thread-self/net/snmp6", "Ip6ReasmReqds"), 0);
	shell("nstat -asz IpReasmReqds | grep -q 'Reqds  *0 '");
}

/* Returns the size of IP packet in use after a transfer. */
static unsigned int transfer(struct _test_data_path *self)
{
	send_pattern(&self->a, self->peer, 300 * KIB, 1);
	recv_pattern(&self->b, RDGRAM_ANY_PEER, 300 * KIB, 1);
	return peer_info(&self->a, self->peer).mtu + self->headers;
}

static void set_mtu(const char *ns, const char *first, const char *second, int mtu)
{
	shell("printf 'link set dev %%s mtu %d\\n' %s %s | ip -n %s -batch -", mtu, first, second,
	      ns);
}

TEST_F(path, jumbo_frames_are_used_until_the_interface_shrinks)
{
	set_mtu("a", "eth0", "", 9000);
	set_mtu("wire", "a", "b", 9000);
	set_mtu("b", "eth0", "", 9000);
	CHECK_EQ(transfer(self), 9000);
	set_mtu("a", "eth0", "", NARROW);
	CHECK_EQ(transfer(self), NARROW);
}

/* Turn the bridge between the hosts into a router with a narrow route to b. */
static void route_narrowly(bool ipv6)
{
	const char *gateway = ipv6 ? "fe80::9" : "192.0.2.9";
	const char *net = ipv6 ? "2001:db8::" : "192.0.2.";

	net_enter("wire");
	CHECK_OK(file_write("/proc/sys/net/ipv4/ip_forward", "1"));
	CHECK_OK(file_write("/proc/sys/net/ipv6/conf/all/forwarding", "1"));
	shell("ip link delete br0");
	shell("for port in a b; do ip address add %s dev $port %s; done", gateway,
	      ipv6 ? "nodad" : "");
	shell("ip route add %s1 dev a && ip route add %s2 dev b mtu lock %d", net, net, NARROW);
	shell("ip -n a route add %s2 via %s dev eth0", net, gateway);
	shell("ip -n b route add %s1 via %s dev eth0", net, gateway);
}

TEST_F(path, a_routers_icmp_gives_the_exact_size)
{
	route_narrowly(variant->ipv6);
	CHECK_EQ(transfer(self), NARROW);
}

/* A bridge drops what is too big for its port, and tells nobody. */
TEST_F(path, a_silent_narrow_hop_is_found)
{
	long long fallbacks = counter("mtu_fallbacks");

	set_mtu("wire", "b", "", NARROW);
	CHECK_LE(transfer(self), NARROW + 4);
	CHECK_GT(counter("mtu_fallbacks"), fallbacks);
}

TEST_F(path, a_path_may_narrow_silently_later)
{
	CHECK_EQ(transfer(self), 1500);
	set_mtu("wire", "b", "", NARROW);
	CHECK_LE(transfer(self), NARROW + 4);
}

TEST_F(path, an_outage_does_not_leave_packets_small)
{
	CHECK_EQ(transfer(self), 1500);
	net_cut();
	post_send(&self->a, self->peer, buffer_alloc(MIB), MIB, 2);
	sleep_ms(300);
	net_heal();
	expect_completion(&self->a, 2, 0);
	WAIT_UNTIL(transfer(self) == 1500);
}

TEST_MAIN
