// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Each reason for dropping a packet moves its own counter (P10). */
#include <glob.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <sched.h>

#include "mock.h"
#include "support/harness.h"

#define MAX_LOOSE_PIECES	2048
#define WORKER_CPUS		"/sys/devices/virtual/workqueue/cpumask"
#define OUTPUT_HOOK		"type filter hook output priority 0; "

static struct node node, sender;
static struct mock mock;

static void send_packet(struct packet packet)
{
	mock_send(&mock, &packet);
}

static void checksum(void)
{
	struct sockaddr_in to = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, {} };
	/* UDP checks a short packet itself, before rdgram sees it. */
	struct udphdr udp[100] = {
		{ .source = htons(9), .dest = htons(mock.port), .len = htons(sizeof(udp)),
		  .check = htons(1) },
	};

	CHECK_SYS(sendto(CHECK_SYS(socket(AF_INET, SOCK_RAW, IPPROTO_UDP)), udp, sizeof(udp), 0,
			 (void *)&to, sizeof(to)));
}

static void malformed(void)
{
	send_packet((struct packet){ 3, { 1 } });
}

static void version(void)
{
	struct packet packet = packet_handshake(HELLO, 1, 1, 0);

	packet.bytes[0] = 2;
	packet = mock_ask(&mock, &packet, REFUSE);
	CHECK_EQ(packet_get(&packet, FIELD_NUMBER), REFUSE_VERSION);
}

static void unknown_conversation(void)
{
	struct packet packet = mock_data(&mock, 0, 0, 1);

	mock_ask(&mock, &packet, RESET);
}

static void duplicate(void)
{
	struct packet packet;

	mock_connect(&mock);
	packet = mock_data(&mock, 0, 0, 1);
	send_packet(packet);
	send_packet(packet);
}

/* A message far beyond the credit. */
static void protocol(void)
{
	mock_connect(&mock);
	send_packet(mock_data(&mock, 1000000, 0, 1));
}

static void bad_cookie(void)
{
	send_packet(packet_handshake(HELLO, 1, 1, 12345));
}

static void bad_key(void)
{
	struct packet packet = mock_proven_hello(&mock);

	packet.bytes[HANDSHAKE_LEN - 1] ^= 1;
	packet = mock_ask(&mock, &packet, REFUSE);
	CHECK_EQ(packet_get(&packet, FIELD_NUMBER), REFUSE_KEY);
}

static void peer_limit(void)
{
	struct packet packet = mock_proven_hello(&mock);

	node_lookup(&node, &node.name);
	packet = mock_ask(&mock, &packet, REFUSE);
	CHECK_EQ(packet_get(&packet, FIELD_NUMBER), REFUSE_BUSY);
}

static void reopen_with(const char *name, long long value)
{
	parameter_set(name, value);
	node_open(&node, NULL);
	mock_open(&mock, &node);
	parameters_restore();
}

static void handshake_limit(void)
{
	struct packet hello;

	reopen_with("max_handshakes", 1);
	hello = mock_proven_hello(&mock);
	mock_ask(&mock, &hello, WELCOME);
	mock.id++;
	send_packet(mock_proven_hello(&mock));
}

static void rate_limit(void)
{
	reopen_with("reply_rate", 1);
	for (int i = 0; i < 10; i++)
		send_packet(packet_handshake(HELLO, 1, 1, 0));
}

/* Every other byte of a message. */
static void reassembly(void)
{
	mock_connect(&mock);
	for (int i = 0; i <= MAX_LOOSE_PIECES; i++)
		send_packet(mock_data(&mock, 0, 2 * i + 1, 60000));
}

static uint64_t connect_namespaces(void)
{
	net_up(false);
	node_open(&sender, OPTS(.ns = "a"));
	node_open(&node, OPTS(.ns = "b"));
	return node_connect(&sender, &node, NULL);
}

/* The send must get through once @cure has undone @harm. */
static void hinder_a_send(const char *name, const char *harm, const char *cure)
{
	uint64_t peer = connect_namespaces();
	long long before = counter(name);

	shell("%s", harm);
	post_send(&sender, peer, pattern_alloc(MIB, 1), MIB, 1);
	WAIT_UNTIL(counter(name) > before);
	shell("%s", cure);
	recv_pattern(&node, RDGRAM_ANY_PEER, MIB, 1);
	shell("labnet down");
}

static void no_route(void)
{
	hinder_a_send("drop_no_route", "ip -n a route delete 192.0.2.0/24",
		      "ip -n a route add 192.0.2.0/24 dev eth0");
}

/*
 * The first packet after the MTU falls finds that out. If it is a small one, a
 * late acknowledgement for example, nothing is too big, and the MTU falls again.
 */
static void too_big(void)
{
	long long before = counter("drop_too_big");
	uint64_t peer = connect_namespaces();

	for (int mtu = 1450; mtu >= 1300 && counter("drop_too_big") == before; mtu -= 50) {
		shell("ip -n a link set eth0 mtu %d", mtu);
		post_send(&sender, peer, pattern_alloc(MIB, mtu), MIB, mtu);
		recv_pattern(&node, RDGRAM_ANY_PEER, MIB, mtu);
	}
	shell("labnet down");
}

static void full_link(void)
{
	hinder_a_send("drop_link", "labnet impair a delay 50ms limit 1", "labnet heal");
}

/*
 * A frame is a step, so each of these buffers is more work than a softirq may do.
 * The worker that would catch up has to share a processor with us, and we come first.
 */
static void overload(void)
{
	static uint8_t buffer[64 * 1000];
	struct packet packet;
	cpu_set_t first;

	mock_connect(&mock);
	packet = packet_header(FRAMES, 0, mock.conv);
	while (packet.len + 12 <= 1000) {
		packet_put(&packet, 4, FRAME_ABORT << 24);
		packet_put(&packet, 8, 0);
	}
	for (int i = 0; i < 64; i++)
		memcpy(buffer + i * packet.len, packet.bytes, packet.len);

	CPU_ZERO(&first);
	CPU_SET(0, &first);
	CHECK_SYS(sched_setaffinity(0, sizeof(first), &first));
	shell("cat " WORKER_CPUS " >/tmp/worker_cpus && echo 1 >" WORKER_CPUS);
	CHECK_SYS(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	for (int i = 0; i < 400; i++) {
		mock_cork(&mock, (int)packet.len);
		mock_send_bytes(&mock, buffer, 64 * packet.len);
		mock_uncork(&mock);
	}
	CHECK_SYS(sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){}));
	shell("cat /tmp/worker_cpus >" WORKER_CPUS);
}

FIXTURE(drop) {};

static void draining(void)
{
	struct node client;

	CHECK_OK(rdgram_endpoint_drain(node.queue, node.endpoint));
	node_open(&client, NULL);
	CHECK_EQ(rdgram_send(client.queue, node_lookup(&client, &node.name), NULL, 0, 0,
			     patience()),
		 -EREMCHG);
}

FIXTURE_VARIANT(drop) {
	const char *counter;
	void (*provoke)(void);
};

#define REASON(name, provoke)	FIXTURE_VARIANT_ADD(drop, name) { "drop_" #name, provoke }

REASON(checksum, checksum);
REASON(malformed, malformed);
REASON(version, version);
REASON(unknown_conversation, unknown_conversation);
REASON(duplicate, duplicate);
REASON(protocol, protocol);
REASON(bad_cookie, bad_cookie);
REASON(bad_key, bad_key);
REASON(peer_limit, peer_limit);
REASON(handshake_limit, handshake_limit);
REASON(rate_limit, rate_limit);
REASON(reassembly, reassembly);
REASON(no_route, no_route);
REASON(too_big, too_big);
REASON(link, full_link);
REASON(overload, overload);
REASON(draining, draining);

FIXTURE_SETUP(drop)
{
	node_open(&node, OPTS(.endpoint.max_peers = 1));
	mock_open(&mock, &node);
}

FIXTURE_TEARDOWN(drop)
{
	node_close(&node);
}

TEST_F(drop, is_counted)
{
	long long before = counter(variant->counter);

	variant->provoke();
	WAIT_UNTIL(counter(variant->counter) > before);
}

/* Each would otherwise keep a buffer of the link's, far beyond what was granted. */
TEST(overlapping_pieces_do_not_pile_up)
{
	long long before = counter("drop_reassembly");

	node_open(&node, NULL);
	mock_open(&mock, &node);
	mock_connect(&mock);
	for (int offset = 1; offset <= 100; offset++)
		send_packet(mock_bytes(&mock, 0, offset, 2000, 1000));
	/* Three times the message is six pieces. */
	WAIT_UNTIL(counter("drop_reassembly") == before + 94);
}

TEST(a_packet_may_have_one_ack_and_no_more)
{
	long long before = counter("drop_malformed");
	struct packet packet;

	node_open(&node, NULL);
	mock_open(&mock, &node);
	mock_connect(&mock);
	packet = packet_header(FRAMES | ACK_NOW, 0, mock.conv);
	for (int acks = 1; acks <= 2; acks++) {
		/* The type, no ranges and no delay; then the marks, acceptance and credit. */
		packet_put(&packet, 8, 1ULL << 56);
		packet_put(&packet, 4, (uint32_t)FIRST_NUMBER);
		packet_put(&packet, 8, FIRST_NUMBER);
		packet_put(&packet, 8, FIRST_NUMBER);
		mock_ask(&mock, &packet, FRAMES);
		CHECK_EQ(counter("drop_malformed") - before, acks - 1);
	}
}

TEST(a_firewall_rule_for_the_owner_applies)
{
	hinder_a_send("drop_link",
		      "ip netns exec a nft 'table inet t { chain c { " OUTPUT_HOOK
		      "meta skuid 0 drop; }; }'",
		      "ip netns exec a nft flush ruleset");
}

/* The one that is not above, drop_no_memory, takes fault injection: see allocations.c. */
TEST(every_reason_is_covered)
{
	const struct __fixture_variant_metadata *reason;
	size_t covered = 1;
	glob_t files;

	for (reason = _drop_fixture_object.variant; reason; reason = reason->next)
		covered++;
	CHECK_EQ(glob("/sys/class/misc/rdgram/stats/drop_*", 0, NULL, &files), 0);
	CHECK_EQ(files.gl_pathc, covered);
}

TEST_MAIN
