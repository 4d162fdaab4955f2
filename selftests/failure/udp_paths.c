// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Failures that only the udp link can stage: of namespaces and routes, and through a relay. */
#include <net/if.h>
#include <netinet/in.h>

#include "support/harness.h"
#include "common.h"

#define RECORDS		256
#define PACKET_MAX	9000

/* Stands between two nodes on the loopback interface, and records what they say. */
static struct {
	int fd;
	struct rdgram_addr addr;
	uint16_t near_port, far_port;
	pthread_mutex_t lock;
	bool hold_near, hold_far, spoil_version;
	unsigned int count;
	struct {
		uint16_t to;
		size_t len;
		char bytes[PACKET_MAX];
	} records[RECORDS];
} relay;

static struct sockaddr_in loopback(uint16_t port)
{
	return (struct sockaddr_in){
		.sin_family = AF_INET,
		.sin_port = htons(port),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
}

static void relay_send(uint16_t port, const void *bytes, size_t len)
{
	struct sockaddr_in to = loopback(port);

	CHECK_SYS(sendto(relay.fd, bytes, len, 0, (struct sockaddr *)&to, sizeof(to)));
}

static void *relay_run(void *arg)
{
	for (;;) {
		struct sockaddr_in from = {};
		socklen_t size = sizeof(from);
		char bytes[PACKET_MAX];
		size_t len = CHECK_SYS(recvfrom(relay.fd, bytes, sizeof(bytes), 0,
						(struct sockaddr *)&from, &size));
		bool from_near = ntohs(from.sin_port) == relay.near_port;
		uint16_t to = from_near ? relay.far_port : relay.near_port;

		pthread_mutex_lock(&relay.lock);
		if (relay.count < RECORDS) {
			relay.records[relay.count].to = to;
			relay.records[relay.count].len = len;
			memcpy(relay.records[relay.count++].bytes, bytes, len);
		}
		if (from_near && relay.spoil_version)
			bytes[0]++;
		if (!(from_near ? relay.hold_near : relay.hold_far))
			relay_send(to, bytes, len);
		pthread_mutex_unlock(&relay.lock);
	}
	return NULL;
}

static void relay_start(const struct node *near, const struct node *far)
{
	struct sockaddr_in sin = loopback(7500);
	pthread_t thread;

	pthread_mutex_init(&relay.lock, NULL);
	relay.addr = address_of("127.0.0.1", 7500);
	relay.near_port = near->name.port;
	relay.far_port = far->name.port;
	relay.fd = CHECK_SYS(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
	CHECK_SYS(bind(relay.fd, (struct sockaddr *)&sin, sizeof(sin)));
	CHECK_EQ(pthread_create(&thread, NULL, relay_run, NULL), 0);
}

/* Returns how many packets it has recorded. */
static unsigned int relay_hold(bool near, bool far)
{
	unsigned int count;

	pthread_mutex_lock(&relay.lock);
	relay.hold_near = near;
	relay.hold_far = far;
	count = relay.count;
	pthread_mutex_unlock(&relay.lock);
	return count;
}

TEST(packets_from_before_a_restart_are_dropped_and_counted)
{
	unsigned int established, old;
	struct node near, far;
	long long dropped;
	uint64_t peer;

	node_open(&near, OPTS(NO_STALLS));
	node_open(&far, NULL);
	relay_start(&near, &far);
	peer = greet(&near, &relay.addr);

	/* Hold the acknowledgement of one message, the whole of the next, and the close notice. */
	established = relay_hold(false, true);
	post_send(&near, peer, pattern_alloc(100, 1), 100, 1);
	recv_pattern(&far, RDGRAM_ANY_PEER, 100, 1);
	relay_hold(true, true);
	post_send(&near, peer, pattern_alloc(100, 2), 100, 2);
	node_close(&far);
	node_open(&far, OPTS(STINGY, .port = relay.far_port));
	WAIT_UNTIL(relay_hold(true, true) >= established + 5);
	sleep_ms(50 * slowdown());
	old = relay_hold(false, false);
	expect_completion(&near, 1, -ECONNRESET);
	expect_completion(&near, 2, -ECONNRESET);
	expect_event(&near, RDGRAM_EVENT_PEER_ENDED, -ECONNRESET);

	/* The new conversation's second send has the number that the first held one had. */
	peer = greet(&near, &relay.addr);
	post_stuck_send(&near, peer, 3);
	WAIT_UNTIL(node_info(&far).messages == 2);
	dropped = counter("drop_unknown_conversation");
	for (unsigned int i = 0; i < old; i++)
		relay_send(relay.records[i].to, relay.records[i].bytes, relay.records[i].len);
	WAIT_UNTIL(counter("drop_unknown_conversation") - dropped >= old - established);

	expect_no_completion(&near);
	expect_no_event(&near);
	expect_no_event(&far);
	CHECK_EQ(node_info(&far).messages, 2);
	recv_pattern(&far, RDGRAM_ANY_PEER, STUCK_LEN, 3);
	expect_completion(&near, 3, 0);
}

static void expect_refusal(const struct node *node, const struct rdgram_addr *addr, int reason)
{
	uint64_t peer = node_lookup(node, addr);

	post_send(node, peer, NULL, 0, 1);
	CHECK_EQ(expect_announced(node, RDGRAM_EVENT_PEER_ENDED, reason).peer, peer);
	CHECK_EQ(expect_completion(node, 1, reason).outcome, RDGRAM_OUTCOME_NEVER);
	expect_nothing_announced(node);
}

TEST(another_wire_version_ends_the_peer)
{
	struct node near, far;

	watched_open(&near, NULL);
	node_open(&far, NULL);
	relay.spoil_version = true;
	relay_start(&near, &far);
	expect_refusal(&near, &relay.addr, -EPROTONOSUPPORT);
}

TEST(a_second_address_of_a_live_peer_is_refused)
{
	struct rdgram_addr first, second;
	struct node near, far;
	uint64_t peer;

	watched_open(&near, NULL);
	node_open(&far, OPTS(.host = "0.0.0.0"));
	first = address_of("127.0.0.1", far.name.port);
	second = address_of("127.0.0.2", far.name.port);
	peer = greet(&near, &first);
	expect_refusal(&near, &second, -ENOTUNIQ);
	send_pattern(&near, peer, 100, 2);
	recv_pattern(&far, RDGRAM_ANY_PEER, 100, 2);
}

TEST(a_closed_ipv6_port_refuses)
{
	struct rdgram_addr nobody = address_of("::1", closed_address().port);
	struct node node;

	watched_open(&node, OPTS(.ipv6 = true));
	expect_refusal(&node, &nobody, -ECONNREFUSED);
}

TEST(an_ipv4_address_without_a_route_is_unreachable)
{
	struct rdgram_addr nowhere = address_of("203.0.113.1", 7400);
	struct node node;

	watched_open(&node, NULL);
	expect_refusal(&node, &nowhere, -EHOSTUNREACH);
}

TEST(a_missing_route_or_a_link_that_is_down_counts_as_loss)
{
	static const char *const faults[][2] = {
		{ "link set eth0 down", "link set eth0 up" },
		{ "route add unreachable 192.0.2.2", "route del unreachable 192.0.2.2" },
	};
	struct node near, far;
	uint64_t peer;

	net_up(false);
	watched_open(&near, OPTS(.ns = "a", .endpoint.stall_ms = STALL_MS));
	node_open(&far, OPTS(.ns = "b"));
	peer = node_connect(&near, &far, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		long long dropped = counter("drop_no_route");

		shell("ip -n a %s", faults[i][0]);
		post_stuck_send(&near, peer, i);
		expect_stall(&near, peer, RDGRAM_STALL_NO_ACK);
		CHECK_GT(counter("drop_no_route"), dropped);
		shell("ip -n a %s", faults[i][1]);
		expect_completion(&near, i, 0);
		recv_pattern(&far, RDGRAM_ANY_PEER, STUCK_LEN, i);
		forget_stalls(&near);
	}
}

TEST(byte_counters_move_during_a_long_message)
{
	const long long len = 4 * MIB, sent = counter("tx_bytes"), received = counter("rx_bytes");
	struct node near, far;

	/* The path closes for good in mid-message, so no speed of the machine can finish it. */
	net_up(false);
	shell("ip netns exec b nft 'table inet t { chain c { type filter hook input priority 0; "
	      "limit rate over 1 bytes/minute burst 2 mbytes drop; }; }'");
	node_open(&near, OPTS(.ns = "a", .endpoint.peer_timeout_ms = 600000));
	node_open(&far, OPTS(.ns = "b", .endpoint.peer_timeout_ms = 600000));
	post_send(&near, node_lookup(&near, &far.name), pattern_alloc(len, 1), len, 1);
	WAIT_UNTIL(counter("tx_bytes") - sent > len / 16);
	CHECK_GT(counter("rx_bytes") - received, len / 16);
	expect_no_completion(&near);

	shell("ip netns exec b nft flush ruleset");
	recv_pattern(&far, RDGRAM_ANY_PEER, len, 1);
	expect_completion(&near, 1, 0);
	CHECK_EQ(counter("tx_bytes") - sent, len);
	CHECK_EQ(counter("rx_bytes") - received, len);
}

/* A veth pair goes when either of its namespaces is freed. */
static void await_namespace_b_freed(void)
{
	net_enter("a");
	WAIT_UNTIL(!if_nametoindex("eth0"));
	net_enter(NULL);
}

TEST(a_deleted_namespace_lasts_as_long_as_its_endpoints)
{
	const struct node_opts inside = { .ns = "b" };
	struct remote container;
	struct node near, far;
	uint64_t peer;

	net_up(false);
	watched_open(&near, OPTS(.ns = "a"));
	if (remote_fork(&container, &far, &inside))
		sleep_forever();
	peer = greet(&near, &container.name);
	shell("ip netns delete b");
	sleep_ms(200);
	send_pattern(&near, peer, STUCK_LEN, 1);

	post_recv(&near, peer, NULL, 0, 2);
	child_kill(container.pid);
	expect_announced(&near, RDGRAM_EVENT_PEER_ENDED, -EOWNERDEAD);
	expect_completion(&near, 2, -EOWNERDEAD);
	await_namespace_b_freed();
}

TEST(a_namespace_deleted_with_its_interface_times_out_at_both_ends)
{
	struct node near, far;
	uint64_t peer, back;

	net_up(false);
	watched_open(&near, OPTS(.ns = "a", STINGY, .endpoint.peer_timeout_ms = TIMEOUT_MS,
				 NO_STALLS));
	node_open(&far, OPTS(.ns = "b", .endpoint.peer_timeout_ms = TIMEOUT_MS, NO_STALLS));
	peer = node_connect(&near, &far, &back);
	post_recv(&near, peer, NULL, 0, 1);
	post_stuck_send(&far, back, 2);

	/* This waits for every reference to the interface, a cached route's too. */
	shell("ip -n b link delete eth0 && ip netns delete b");
	expect_announced(&near, RDGRAM_EVENT_PEER_ENDED, -EHOSTDOWN);
	expect_completion(&near, 1, -EHOSTDOWN);
	expect_completion(&far, 2, -EHOSTDOWN);
}

TEST_MAIN
