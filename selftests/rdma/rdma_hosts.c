// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The rdma link between two hosts: a sends, and b listens. */
#include "stack.h"

#define PORT	7400
#define PEERS	64

static bool is_a;
static const char *netdev;

/* No peer here may end by a timeout, and a cut link is no stall. */
static void open_host(struct node *node, bool ipv6)
{
	is_a = hosts_split(false);
	netdev = getenv("RDGRAM_TEST_NETDEV");
	WAIT_UNTIL(!node_try_open(node, OPTS(.port = PORT, .ipv6 = ipv6,
					     .endpoint.peer_timeout_ms = 3600000,
					     .endpoint.stall_ms = 3600000)));
}

static uint64_t lookup_other(const struct node *node)
{
	struct rdgram_addr other = hosts_other(node->name.family == AF_INET6, PORT);

	return node_lookup(node, &other);
}

static uint64_t meet(struct node *node, bool ipv6)
{
	uint64_t peer;

	open_host(node, ipv6);
	hosts_sync();
	if (!is_a)
		return recv_pattern(node, RDGRAM_ANY_PEER, 1, 1);
	peer = lookup_other(node);
	send_pattern(node, peer, 1, 1);
	return peer;
}

/* Each host sends the other a message, and @upset happens while both are under way. */
static void exchange_across(const struct node *node, uint64_t peer, void (*upset)(void))
{
	const size_t len = repeats(1024) * KIB;
	void *in = buffer_alloc(len);

	/* Slow enough that neither can finish first. */
	net_impair("rate 100kbit");
	hosts_sync();
	post_recv(node, peer, in, len, 2);
	post_send(node, peer, pattern_alloc(len, is_a), len, 2);
	hosts_sync();
	expect_no_completion(node);
	upset();
	net_heal();

	expect_completion(node, 2, 0);
	expect_completion(node, 2, 0);
	CHECK(pattern_matches(in, len, !is_a));
	expect_no_event(node);
	hosts_sync();
}

TEST(one_queue_pair_serves_64_peers)
{
	struct node node, clients[PEERS];
	uint64_t peers[PEERS] = {};
	int i;

	open_host(&node, false);
	hosts_sync();
	for (i = 0; is_a && i < PEERS; i++) {
		node_open(&clients[i], NULL);
		peers[i] = lookup_other(&clients[i]);
		post_send(&clients[i], peers[i], pattern_alloc(3000, i), 3000, i);
	}
	for (i = 0; i < PEERS; i++) {
		if (is_a) {
			expect_completion(&clients[i], i, 0);
			recv_pattern(&clients[i], peers[i], 2000, i);
		} else {
			send_pattern(&node, recv_pattern(&node, RDGRAM_ANY_PEER, 3000, i), 2000, i);
		}
	}
	if (!is_a) {
		CHECK_EQ(node_info(&node).peers, PEERS);
		CHECK_EQ(queue_pairs(NULL), 1);
		node_close(&node);
	}
	/* Every close notice leaves, though the endpoint is gone by then. */
	for (i = 0; is_a && i < PEERS; i++)
		expect_event(&clients[i], RDGRAM_EVENT_PEER_ENDED, -EPIPE);
	hosts_join();
}

/* b's close notice is lost, and a's packets go to a queue pair that is no more. */
static void close_unheard(bool restart)
{
	struct node node;
	uint64_t peer = meet(&node, false), deadline;

	hosts_sync();
	if (!is_a) {
		net_cut();
		node_close(&node);
		WAIT_UNTIL(!queue_pairs(NULL));
		if (restart)
			open_host(&node, false);
		net_heal();
	}
	hosts_sync();

	if (is_a) {
		deadline = in_ms(8000);
		post_send(&node, peer, "x", 1, 2);
		expect_completion(&node, 2, -ECONNRESET);
		expect_event(&node, RDGRAM_EVENT_PEER_ENDED, -ECONNRESET);
		CHECK_LT(now(), deadline);
	}
	if (restart && is_a)
		send_pattern(&node, lookup_other(&node), 10, 3);
	else if (restart)
		recv_pattern(&node, RDGRAM_ANY_PEER, 10, 3);
	hosts_join();
}

TEST(a_silent_restart_is_noticed)
{
	close_unheard(true);
}

TEST(a_silent_close_is_noticed)
{
	close_unheard(false);
}

TEST(an_absent_host_is_unreachable)
{
	struct rdgram_addr absent = address_of("192.0.2.77", PORT);
	struct node node;

	open_host(&node, false);
	post_send(&node, node_lookup(&node, &absent), "x", 1, 1);
	expect_completion(&node, 1, -EHOSTUNREACH);
	hosts_join();
}

TEST(a_lost_query_is_repeated)
{
	struct node node;
	long long sent;

	/* Neighbour discovery is to be no part of it. */
	meet(&node, false);
	hosts_sync();
	node_close(&node);
	WAIT_UNTIL(!queue_pairs(NULL));
	open_host(&node, false);
	shell("echo 0 >/sys/class/infiniband/$RDGRAM_TEST_RDMADEV/ports/1/hw_counters/lifespan");
	hosts_sync();

	if (is_a) {
		net_cut();
		sent = device_counter("sent_pkts");
		post_send(&node, lookup_other(&node), pattern_alloc(10, 2), 10, 2);
		WAIT_UNTIL(device_counter("sent_pkts") >= sent + 2);
		net_heal();
		expect_completion(&node, 2, 0);
	} else {
		recv_pattern(&node, RDGRAM_ANY_PEER, 10, 2);
	}
	hosts_join();
}

TEST(congestion_marks_are_seen)
{
	long long marks = counter("ecn_marks");
	struct node node;
	uint64_t peer;
	int ipv6;

	for (ipv6 = 0; ipv6 < 2; ipv6++) {
		peer = meet(&node, ipv6);
		if (is_a) {
			net_impair("loss 50% ecn");
			send_pattern(&node, peer, 50 * KIB, 2);
			net_heal();
		} else {
			recv_pattern(&node, peer, 50 * KIB, 2);
			CHECK_GT(counter("ecn_marks"), marks);
			marks = counter("ecn_marks");
		}
	}
	hosts_join();
}

static void shrink_mtu(void)
{
	shell("ip link set %s mtu 1000", netdev);
}

static void renew_address(void)
{
	const char *addr = getenv("RDGRAM_TEST_ADDR6");

	if (is_a)
		return;
	shell("ip address delete %s/64 dev %s", addr, netdev);
	net_heal();
	sleep_ms(500);
	shell("ip address add %s/64 dev %s nodad", addr, netdev);
}

static void flap_port(void)
{
	if (is_a)
		return;
	shell("ip link set %s down", netdev);
	shell("grep -q DOWN /sys/class/infiniband/$RDGRAM_TEST_RDMADEV/ports/1/state");
	sleep_ms(1000);
	shell("ip link set %s up", netdev);
}

/*
 * Soft RoCE may stop the connection manager's own queue pair in these cases,
 * and nothing restarts that, so each ends with a new device.
 */
static void survive(bool ipv6, void (*upset)(void))
{
	struct node node;
	uint64_t peer = meet(&node, ipv6);

	exchange_across(&node, peer, upset);
	if (upset == shrink_mtu) {
		shell("ip link set %s mtu 1500", netdev);
		shell("ip address replace $RDGRAM_TEST_ADDR6/64 dev %s nodad", netdev);
	}
	node_close(&node);
	shell("labrdma down && labrdma up");
	hosts_join();
}

TEST(a_port_that_goes_down_and_returns_loses_nothing)
{
	survive(false, flap_port);
}

TEST(an_address_that_goes_and_returns_loses_nothing)
{
	survive(true, renew_address);
}

TEST(a_smaller_mtu_loses_nothing)
{
	survive(false, shrink_mtu);
}

TEST_MAIN
