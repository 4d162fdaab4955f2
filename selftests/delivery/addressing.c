// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Addresses, families and namespaces on the udp link. */
#include <netinet/in.h>

#include "support/harness.h"

#define PORT	7400

static bool same_host(const struct rdgram_addr *addr, const char *host)
{
	struct rdgram_addr want = address_of(host, 0);

	return addr->family == want.family && !memcmp(addr->ip, want.ip, sizeof(want.ip));
}

/* A message each way. Returns the server's handle for the client. */
static uint64_t converse(const struct node *client, const struct rdgram_addr *addr,
			 const struct node *server)
{
	uint64_t peer = node_lookup(client, addr), back;

	send_pattern(client, peer, 100 * KIB, 1);
	back = recv_pattern(server, RDGRAM_ANY_PEER, 100 * KIB, 1);
	send_pattern(server, back, 100 * KIB, 2);
	recv_pattern(client, peer, 100 * KIB, 2);
	return back;
}

static int try_lookup(const struct node *node, struct rdgram_addr addr)
{
	uint64_t peer;

	return rdgram_peer_lookup(node->queue, node->endpoint, &addr, &peer);
}

TEST(the_ipv6_wildcard_serves_both_families)
{
	struct rdgram_addr v4 = address_of("127.0.0.1", PORT), v6 = address_of("::1", PORT);
	struct node server, old, new;
	struct rdgram_peer_info info;

	node_open(&server, OPTS(.host = "::", .port = PORT));
	node_open(&old, OPTS(.host = "0.0.0.0"));
	node_open(&new, OPTS(.host = "::1"));
	info = peer_info(&server, converse(&old, &v4, &server));
	CHECK(same_host(&info.addr, "127.0.0.1"));
	CHECK_EQ(info.addr.port, old.name.port);
	info = peer_info(&server, converse(&new, &v6, &server));
	CHECK(same_host(&info.addr, "::1"));

	/* It also speaks first, and a mapped address is the IPv4 one. */
	node_open(&old, OPTS(.host = "127.0.0.1", .port = PORT + 1));
	v6 = address_of("::", PORT + 1);
	memcpy(v6.ip + 10, "\xff\xff\x7f\x00\x00\x01", 6);
	converse(&server, &v6, &old);
	CHECK_EQ(node_lookup(&server, &v6), node_lookup(&server, &old.name));
}

TEST(bad_addresses_get_their_own_errors)
{
	struct rdgram_addr addr = address_of(NULL, PORT);
	struct node node, other;
	uint32_t endpoint;

	node_open(&node, NULL);
	CHECK_EQ(node_try_open(&other, OPTS(.host = "192.0.2.77")), -EADDRNOTAVAIL);
	CHECK_EQ(try_lookup(&node, address_of("0.0.0.0", PORT)), -EDESTADDRREQ);
	CHECK_EQ(try_lookup(&node, address_of("127.0.0.1", 0)), -EDESTADDRREQ);
	CHECK_EQ(try_lookup(&node, address_of("224.0.0.1", PORT)), -EINVAL);
	CHECK_EQ(try_lookup(&node, address_of("::1", PORT)), -EAFNOSUPPORT);

	addr.link = RDGRAM_LINK_RDMA;
	CHECK_EQ(try_lookup(&node, addr), -EAFNOSUPPORT);
	addr.link = 99;
	CHECK_EQ(rdgram_endpoint_open(node.queue, &addr, NULL, &endpoint), -EPROTONOSUPPORT);
	addr = address_of(NULL, PORT);
	addr.family = AF_UNIX;
	CHECK_EQ(rdgram_endpoint_open(node.queue, &addr, NULL, &endpoint), -EAFNOSUPPORT);
	addr = address_of(NULL, PORT);
	addr.reserved[1] = 1;
	CHECK_EQ(try_lookup(&node, addr), -EINVAL);
	CHECK_EQ(rdgram_endpoint_open(node.queue, &addr, NULL, &endpoint), -EINVAL);
	CHECK_EQ(node_info(&node).peers, 0);
}

TEST(a_low_port_needs_the_privilege)
{
	struct rdgram_addr addr = address_of(NULL, 80);
	uint32_t endpoint;
	struct node node;

	node_open(&node, NULL);
	CHECK_SYS(setuid(65534));
	CHECK_EQ(rdgram_endpoint_open(node.queue, &addr, NULL, &endpoint), -EACCES);
}

TEST(link_local_addresses_carry_their_interface)
{
	struct node client, bound, wild;
	struct rdgram_addr addr;

	net_up(false);
	shell("ip -n a address add fe80::a/64 dev eth0 && ip -n b address add fe80::b/64 dev eth0");
	node_open(&client, OPTS(.ns = "a", .host = "fe80::a%eth0"));
	node_open(&bound, OPTS(.ns = "b", .host = "fe80::b%eth0", .port = PORT));
	node_open(&wild, OPTS(.ns = "b", .host = "::", .port = PORT + 1));
	CHECK_NE(bound.name.scope, 0);

	net_enter("a");
	addr = address_of("fe80::b%eth0", PORT);
	CHECK_EQ(peer_info(&bound, converse(&client, &addr, &bound)).addr.scope, bound.name.scope);
	addr.port++;
	CHECK_EQ(peer_info(&wild, converse(&client, &addr, &wild)).addr.scope, bound.name.scope);
	addr.scope = 0;
	CHECK_EQ(try_lookup(&client, addr), -EINVAL);
}

TEST(one_address_in_two_namespaces_is_two_endpoints)
{
	static const char *const spaces[] = { "a", "b" };
	struct rdgram_addr addr = address_of("127.0.0.1", PORT);
	struct node servers[2], clients[2];

	net_up(false);
	for (int i = 0; i < 2; i++) {
		node_open(&servers[i], OPTS(.ns = spaces[i], .host = "127.0.0.1", .port = PORT));
		node_open(&clients[i], OPTS(.ns = spaces[i], .host = "127.0.0.1",
					    .port = PORT + 1));
	}
	for (int i = 0; i < 2; i++)
		send_pattern(&clients[i], node_lookup(&clients[i], &addr), 1000, i);
	for (int i = 0; i < 2; i++) {
		CHECK_EQ(node_info(&servers[i]).messages, 1);
		recv_pattern(&servers[i], RDGRAM_ANY_PEER, 1000, i);
	}
}

/* Host b has two addresses, and the routing table prefers one of them as a source. */
FIXTURE(two_addresses) {
	struct node client, server;
};

FIXTURE_VARIANT(two_addresses) {
	const char *wildcard, *preferred, *second, *options;
	bool ipv6;
};

FIXTURE_VARIANT_ADD(two_addresses, ipv4) {
	"0.0.0.0", "192.0.2.2", "192.0.2.3", "/24", false
};

FIXTURE_VARIANT_ADD(two_addresses, ipv6) {
	"::", "2001:db8::2", "2001:db8::3", "/64 preferred_lft 0", true
};

FIXTURE_SETUP(two_addresses)
{
	net_up(false);
	shell("ip -n b address add dev eth0 %s%s", variant->second, variant->options);
	node_open(&self->client, OPTS(.ns = "a", .ipv6 = variant->ipv6));
	node_open(&self->server, OPTS(.ns = "b", .host = variant->wildcard, .port = PORT));
}

FIXTURE_TEARDOWN(two_addresses)
{
	node_close(&self->client);
	node_close(&self->server);
}

TEST_F(two_addresses, replies_leave_from_the_dialled_address)
{
	struct rdgram_addr addr = address_of(variant->second, PORT);
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} from = {};
	socklen_t len = sizeof(from);
	int tap, seen = 0;

	net_enter("a");
	tap = CHECK_SYS(socket(addr.family, SOCK_RAW | SOCK_NONBLOCK, IPPROTO_UDP));
	converse(&self->client, &addr, &self->server);
	for (; recvfrom(tap, NULL, 0, 0, &from.any, &len) >= 0; seen++)
		CHECK_EQ(variant->ipv6 ? memcmp(&from.v6.sin6_addr, addr.ip, 16) :
					 memcmp(&from.v4.sin_addr, addr.ip, 4), 0);
	CHECK_GE(seen, 3);
}

TEST_F(two_addresses, an_id_finds_the_peer_under_either_address)
{
	struct rdgram_addr addr = address_of(variant->second, PORT);
	struct rdgram_peer_info info;

	info = peer_info(&self->client, converse(&self->server, &self->client.name, &self->client));
	CHECK(same_host(&info.addr, variant->preferred));
	addr.id = self->server.name.id;
	CHECK_EQ(node_lookup(&self->client, &addr), info.peer);
	CHECK_EQ(node_info(&self->client).peers, 1);
}

TEST_F(two_addresses, a_lookup_by_id_meets_a_message_from_the_other_address)
{
	struct rdgram_addr addr = address_of(variant->second, PORT);
	uint64_t peer;

	addr.id = self->server.name.id;
	peer = node_lookup(&self->client, &addr);
	CHECK_EQ(converse(&self->server, &self->client.name, &self->client), peer);
}

TEST_F(two_addresses, a_second_address_without_the_id_is_an_error)
{
	struct rdgram_addr first = address_of(variant->preferred, PORT);
	struct rdgram_addr second = address_of(variant->second, PORT);
	uint64_t back = converse(&self->client, &first, &self->server);

	post_send(&self->client, node_lookup(&self->client, &second), NULL, 0, 1);
	CHECK_EQ(expect_completion(&self->client, 1, -ENOTUNIQ).outcome, RDGRAM_OUTCOME_NEVER);
	CHECK_EQ(converse(&self->client, &first, &self->server), back);
}

TEST(bulk_data_moves_in_buffers_of_many_packets)
{
	long long out_packets = counter("tx_packets"), out_buffers = counter("tx_buffers");
	long long in_packets = counter("rx_packets"), in_buffers = counter("rx_buffers");
	struct node a, b;

	net_up(false);
	node_open(&a, OPTS(.ns = "a"));
	node_open(&b, OPTS(.ns = "b"));
	send_pattern(&a, node_lookup(&a, &b.name), 16 * MIB, 1);
	recv_pattern(&b, RDGRAM_ANY_PEER, 16 * MIB, 1);
	out_packets = counter("tx_packets") - out_packets;
	out_buffers = counter("tx_buffers") - out_buffers;
	note("%lld packets in %lld buffers, acknowledgements included", out_packets, out_buffers);
	CHECK_GT(out_packets, 4 * out_buffers);
	CHECK_GT(counter("rx_packets") - in_packets, 4 * (counter("rx_buffers") - in_buffers));
}

TEST_MAIN
