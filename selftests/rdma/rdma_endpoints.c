// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Endpoints on the rdma link, within one host. */
#include <unistd.h>

#include "stack.h"

/* Far past any wait here, so that no error can be the peer timeout's. */
#define NO_TIMEOUT	.endpoint.peer_timeout_ms = 3600000

static void expect_send_fails(const struct node *node, const struct rdgram_addr *to, int status)
{
	uint64_t deadline = in_ms(3000);

	post_send(node, node_lookup(node, to), "x", 1, 1);
	CHECK_EQ(expect_completion(node, 1, status).outcome, RDGRAM_OUTCOME_NEVER);
	expect_event(node, RDGRAM_EVENT_PEER_ENDED, status);
	CHECK_LT(now(), deadline);
}

static void exchange(const struct node *a, const struct node *b)
{
	uint64_t back, peer = node_connect(a, b, &back);

	send_pattern(a, peer, 100 * KIB, 1);
	recv_pattern(b, back, 100 * KIB, 1);
	send_pattern(b, back, 10, 2);
	recv_pattern(a, peer, 10, 2);
}

TEST(a_wildcard_is_refused)
{
	struct node node;

	CHECK_EQ(node_try_open(&node, OPTS(.host = "0.0.0.0")), -EDESTADDRREQ);
	CHECK_EQ(node_try_open(&node, OPTS(.host = "::", .port = 7400)), -EDESTADDRREQ);
}

TEST(an_address_with_no_device_is_refused)
{
	struct node node;

	CHECK_EQ(node_try_open(&node, OPTS(.host = "127.0.0.1")), -ENODEV);
	CHECK_EQ(node_try_open(&node, OPTS(.host = "::1")), -ENODEV);
	CHECK_EQ(node_try_open(&node, OPTS(.host = "203.0.113.1")), -EADDRNOTAVAIL);
	shell("ip link add plain type dummy && ip address add 203.0.113.1/24 dev plain");
	shell("ip link set plain up");
	CHECK_EQ(node_try_open(&node, OPTS(.host = "203.0.113.1")), -ENODEV);
	shell("ip link delete plain");
}

TEST(a_port_is_taken_until_its_endpoint_closes)
{
	struct node first, second;

	node_open(&first, OPTS(.port = 7400));
	CHECK_EQ(node_try_open(&second, OPTS(.port = 7400)), -EADDRINUSE);
	node_open(&second, OPTS(.port = 7400, .ipv6 = true));
	node_close(&second);

	node_open(&second, NULL);
	exchange(&second, &first);
	node_close(&first);
	node_open(&first, OPTS(.port = 7400));
}

TEST(nobody_listening_is_a_refusal)
{
	struct rdgram_addr to;
	struct node node;
	int ipv6;

	for (ipv6 = 0; ipv6 < 2; ipv6++) {
		node_open(&node, OPTS(.ipv6 = ipv6, NO_TIMEOUT));
		to = node.name;
		to.port = 7401;
		to.id = 0;
		expect_send_fails(&node, &to, -ECONNREFUSED);
	}
}

TEST(a_host_with_no_route_is_unreachable)
{
	struct rdgram_addr to = address_of("2001:db8:ffff::9", 7400);
	struct node node;

	node_open(&node, OPTS(.ipv6 = true, NO_TIMEOUT));
	expect_send_fails(&node, &to, -EHOSTUNREACH);
}

TEST(a_client_finds_its_own_address)
{
	struct node server, client;
	struct rdgram_addr local;
	int ipv6;

	for (ipv6 = 0; ipv6 < 2; ipv6++) {
		node_open(&server, OPTS(.ipv6 = ipv6));
		CHECK_OK(rdgram_addr_local(&local, &server.name));
		CHECK_EQ(local.link, RDGRAM_LINK_RDMA);
		CHECK_OK(rdgram_queue_open(&client.queue, NULL));
		CHECK_OK(rdgram_endpoint_open(client.queue, &local, NULL, &client.endpoint));
		exchange(&client, &server);
	}
}

TEST(a_link_local_address_keeps_its_zone)
{
	const char *netdev = getenv("RDGRAM_TEST_NETDEV");
	struct rdgram_peer_info info;
	struct node a, b;
	uint64_t back;
	char host[64];

	shell("ip address add fe80::7400/64 dev %s nodad", netdev);
	snprintf(host, sizeof(host), "fe80::7400%%%s", netdev);
	/* The device learns of the address a little later. */
	WAIT_UNTIL(!node_try_open(&a, OPTS(.host = host)));
	node_open(&b, OPTS(.host = host));
	node_connect(&a, &b, &back);
	info = peer_info(&b, back);
	CHECK_NE(a.name.scope, 0);
	CHECK(!memcmp(&info.addr, &a.name, sizeof(a.name)));
	shell("ip address delete fe80::7400/64 dev %s", netdev);
}

static void open_udp(struct node *node, struct rdgram_queue *queue, uint16_t port)
{
	struct rdgram_addr addr = address_of(NULL, port);

	addr.link = RDGRAM_LINK_UDP;
	node->queue = queue;
	CHECK_OK(rdgram_endpoint_open(queue, &addr, NULL, &node->endpoint));
	CHECK_OK(rdgram_endpoint_name(queue, node->endpoint, &node->name));
}

TEST(one_queue_serves_both_links)
{
	struct node server[2], client[2];
	struct rdgram_cqe cqe;
	uint64_t peer;
	void *in[2];
	int i;

	node_open(&server[0], OPTS(.port = 7400));
	open_udp(&server[1], server[0].queue, 7400);
	node_open(&client[0], NULL);
	open_udp(&client[1], client[0].queue, 0);
	CHECK_EQ(rdgram_peer_lookup(client[0].queue, client[0].endpoint, &server[1].name, &peer),
		 -EAFNOSUPPORT);

	for (i = 0; i < 2; i++) {
		in[i] = buffer_alloc(MIB);
		post_recv(&server[i], RDGRAM_ANY_PEER, in[i], MIB, 1);
	}
	for (i = 0; i < 2; i++)
		post_send(&client[i], node_lookup(&client[i], &server[i].name),
			  pattern_alloc(MIB, i), MIB, 1);
	for (i = 0; i < 2; i++) {
		cqe = expect_completion(&server[0], 1, 0);
		CHECK_EQ(peer_info(&server[0], cqe.peer).addr.link,
			 cqe.endpoint == server[0].endpoint ? RDGRAM_LINK_RDMA : RDGRAM_LINK_UDP);
		expect_completion(&client[0], 1, 0);
	}
	for (i = 0; i < 2; i++)
		CHECK(pattern_matches(in[i], MIB, i));
}

/* Together these windows hold far more packets than the send queue. */
TEST(a_full_send_queue_drops_nothing)
{
	long long dropped = counter("drop_link");
	void *out = pattern_alloc(MIB, 1), *in[8];
	struct node sender, receivers[8];
	int i;

	node_open(&sender, NULL);
	for (i = 0; i < 8; i++) {
		node_open(&receivers[i], NULL);
		in[i] = buffer_alloc(MIB);
		post_recv(&receivers[i], RDGRAM_ANY_PEER, in[i], MIB, 1);
	}
	for (i = 0; i < 8; i++)
		post_send(&sender, node_lookup(&sender, &receivers[i].name), out, MIB, 1);
	for (i = 0; i < 8; i++) {
		expect_completion(&sender, 1, 0);
		expect_completion(&receivers[i], 1, 0);
		CHECK(pattern_matches(in[i], MIB, 1));
	}
	CHECK_EQ(counter("drop_link"), dropped);
}

TEST(closed_endpoints_leave_nothing_on_the_device)
{
	struct rdgram_addr nowhere = address_of("198.51.100.77", 7400);
	struct node a, b;
	int i;

	for (i = 0; i < (int)repeats(20); i++) {
		node_open(&a, NULL);
		node_open(&b, NULL);
		node_connect(&a, &b, NULL);
		/* Each closes with a query under way. */
		post_send(&a, node_lookup(&a, &nowhere), "x", 1, 1);
		post_send(&b, node_lookup(&b, &nowhere), "x", 1, 1);
		node_close(&a);
		node_close(&b);
	}
	WAIT_UNTIL(!queue_pairs(NULL));
	shell("test -z \"$(rdma resource show cm_id)\"");
	shell("! rdma resource show pd | grep rdgram && ! rdma resource show cq | grep rdgram");
}

TEST_MAIN
