// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What an endpoint spends on senders that it does not know, and tells them (P12). */
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <pthread.h>
#include <sched.h>

#include "mock.h"
#include "support/harness.h"
#include "support/raw.h"
#include "support/stream.h"

#define NOISE	(4 * MIB * slowdown())

static bool silent(const struct mock *mock)
{
	struct packet reply;

	return !mock_receive(mock, &reply, now() + 50 * MSEC);
}

TEST(a_cookie_proves_one_address_to_one_endpoint)
{
	struct packet hello, reply;
	struct node node, other;
	struct mock mock, moved;

	node_open(&node, NULL);
	node_open(&other, NULL);
	mock_open(&mock, &node);
	hello = packet_handshake(HELLO, mock.id, mock.id, 12345);
	reply = mock_ask(&mock, &hello, CHALLENGE);
	CHECK_EQ(packet_get(&reply, FIELD_MAC), 0);
	hello = mock_proven_hello(&mock);

	/* From another address, from another port, and to another endpoint. */
	moved = mock;
	moved.id++;
	mock_ask(&moved, &hello, CHALLENGE);
	mock_open(&moved, &node);
	mock_ask(&moved, &hello, CHALLENGE);
	moved = mock;
	moved.port = other.name.port;
	mock_ask(&moved, &hello, CHALLENGE);

	mock_ask(&mock, &hello, WELCOME);
	/* Nothing is sent again unasked, and the process sees nobody yet. */
	CHECK(silent(&mock));
	CHECK_EQ(node_info(&node).peers, 0);
}

TEST(unproven_senders_cost_no_state)
{
	struct node node, client;
	struct mock mock;
	long long memory;

	parameter_set("max_handshakes", 1);
	node_open(&node, OPTS(.endpoint.max_peers = 1));
	node_open(&client, NULL);
	mock_open(&mock, &node);
	CHECK_SYS(setsockopt(mock.fd, SOL_SOCKET, SO_RCVBUF, &(int){ 0 }, sizeof(int)));
	memory = kernel_memory();
	for (; mock.id <= repeats(10000); mock.id++) {
		struct packet hello = packet_handshake(HELLO, mock.id, mock.id, 0);

		mock_send(&mock, &hello);
	}
	CHECK_LT(kernel_memory() - memory, NOISE);
	node_connect(&client, &node, NULL);
}

TEST(no_reply_is_larger_than_its_cause)
{
	static const size_t lengths[] = { 0, 15, 16, 17, 55, 56, 57, 300 };
	unsigned int replies = 0;
	struct node node;
	struct mock mock;

	parameter_set("reply_rate", 1000000);
	node_open(&node, NULL);
	mock_open(&mock, &node);
	/* Each packet has its length for a conversation id, and replies repeat that. */
	for (unsigned int i = 0; i < 2 * 256 * ARRAY_SIZE(lengths); i++) {
		size_t len = lengths[i / 512];
		struct packet packet = packet_handshake(i % 256, len, len ?: 1, 0);

		packet.bytes[0] = 1 + i / 256 % 2;
		packet.bytes[2] = len >> 8;
		packet.bytes[3] = len;
		packet.len = len;
		mock_send(&mock, &packet);
		while (mock_receive(&mock, &packet, i % 512 == 511 ? in_ms(20) : 0)) {
			CHECK_LE(packet.len, len);
			replies++;
		}
	}
	CHECK_GT(replies, 0);
	CHECK_LT(replies, 256);
}

TEST(a_reply_never_gets_a_reply)
{
	static const uint8_t types[] = { CHALLENGE, WELCOME, REFUSE, RESET };
	struct node node;
	struct mock mock;

	node_open(&node, NULL);
	mock_open(&mock, &node);
	for (size_t i = 0; i < 2 * ARRAY_SIZE(types); i++) {
		struct packet packet = packet_handshake(types[i / 2], 5, mock.id, 5);

		packet.bytes[0] = 1 + i % 2;
		mock_send(&mock, &packet);
	}
	CHECK(silent(&mock));
}

TEST(replies_to_strangers_are_rate_limited)
{
	const long long rate = 100, sent = 3000;
	long long replies = 0, dropped = counter("drop_rate_limit");
	struct node node, client;
	struct packet packet;
	uint64_t peer, start;
	struct mock mock;

	parameter_set("reply_rate", rate);
	node_open(&node, NULL);
	node_open(&client, NULL);
	peer = node_connect(&client, &node, NULL);
	mock_open(&mock, &node);

	start = now();
	for (; mock.id <= sent; mock.id++) {
		packet = mock.id % 2 ? packet_handshake(HELLO, mock.id, mock.id, 0) :
				       packet_header(FRAMES, 0, mock.id);
		mock_send(&mock, &packet);
	}
	/* A peer is no stranger. */
	send_pattern(&client, peer, MIB, 1);
	while (mock_receive(&mock, &packet, in_ms(20)))
		replies++;
	/* A quarter of a second's worth may go in one burst. */
	CHECK_LE(replies, rate / 4 + 1 + rate * (now() - start) / SEC + 1);
	CHECK_GE(replies, rate / 4);
	CHECK_EQ(counter("drop_rate_limit") - dropped, sent - replies);
}

TEST(unfinished_handshakes_stop_at_their_limit)
{
	long long limit = parameter("max_handshakes"), dropped = counter("drop_handshake_limit");
	long long excess = repeats(9 * limit), memory;
	struct packet hello;
	struct node node;
	struct mock mock;

	parameter_set("reply_rate", 1000000);
	node_open(&node, OPTS(.endpoint.peer_timeout_ms = 3600000));
	mock_open(&mock, &node);
	for (long long i = 0; i < limit; i++, mock.id++) {
		hello = mock_proven_hello(&mock);
		mock_ask(&mock, &hello, WELCOME);
	}
	memory = kernel_memory();
	for (long long i = 0; i < excess; i++, mock.id++) {
		hello = mock_proven_hello(&mock);
		mock_send(&mock, &hello);
	}
	WAIT_UNTIL(counter("drop_handshake_limit") - dropped == excess);
	CHECK_LT(kernel_memory() - memory, NOISE);
	CHECK_EQ(node_info(&node).peers, 0);
}

TEST(an_unfinished_handshake_expires_unseen)
{
	struct node node, client;
	struct packet hello;
	struct mock mock;

	parameter_set("max_handshakes", 1);
	node_open(&node, OPTS(.endpoint.peer_timeout_ms = 500 * slowdown()));
	node_open(&client, OPTS(.endpoint.peer_timeout_ms = 20000 * slowdown()));
	mock_open(&mock, &node);
	hello = mock_proven_hello(&mock);
	mock_ask(&mock, &hello, WELCOME);
	node_connect(&client, &node, NULL);
	expect_no_event(&node);
}

TEST(a_replayed_handshake_delivers_and_replaces_nothing)
{
	struct packet hello, data, reply;
	struct mock mock;
	struct node node;
	uint64_t peer;
	char byte;

	node_open(&node, OPTS(.endpoint.peer_timeout_ms = 3600000));
	mock_open(&mock, &node);
	hello = mock_proven_hello(&mock);
	mock_connect(&mock);
	data = mock_data(&mock, 0, 0, 1);
	for (int i = 0; i < 2; i++) {
		mock_send(&mock, &hello);
		mock_send(&mock, &data);
	}
	CHECK_OK(submit(&node, SQE(.opcode = RDGRAM_OP_RECV, .buf = (uintptr_t)&byte, .len = 1)));
	peer = expect_completion(&node, 0, 0).peer;
	CHECK_EQ(peer_info(&node, peer).state, RDGRAM_PEER_LIVE);

	/* Once the conversation is over, the same HELLO gets another half for its id. */
	CHECK_OK(rdgram_discard(node.queue, 0, peer, NULL));
	while (mock_receive(&mock, &reply, in_ms(20)))
		;
	mock_ask(&mock, &hello, WELCOME);
	mock_ask(&mock, &data, RESET);
	CHECK_EQ(node_info(&node).messages, 0);
	CHECK_EQ(node_info(&node).peers, 0);
}

#define KEPT	512

struct storm {
	struct mock mock;
	uint64_t state;
	int tap;
	/* Genuine packets of the transfer, from its handshake on. */
	struct packet kept[KEPT];
	size_t nr_kept;
	bool over;
};

static void storm_record(struct storm *storm)
{
	struct {
		struct iphdr ip;
		struct udphdr udp;
		uint8_t bytes[sizeof(storm->kept[0].bytes)];
	} seen;
	ssize_t len = recv(storm->tap, &seen, sizeof(seen), MSG_DONTWAIT);
	size_t slot = storm->nr_kept;

	len -= sizeof(seen.ip) + sizeof(seen.udp);
	if (len < HEADER_LEN || seen.ip.saddr != seen.ip.daddr ||
	    ntohs(seen.udp.dest) != storm->mock.port)
		return;
	if (slot < KEPT)
		storm->nr_kept++;
	else
		slot = KEPT / 2 + random_next(&storm->state) % (KEPT / 2);
	memcpy(storm->kept[slot].bytes, seen.bytes, len);
	/* The first packet of the buffer. */
	storm->kept[slot].len = len;
	if (packet_get(&storm->kept[slot], FIELD_LEN) < (size_t)len)
		storm->kept[slot].len = packet_get(&storm->kept[slot], FIELD_LEN);
}

static struct packet storm_packet(struct storm *storm)
{
	uint64_t value = random_next(&storm->state), kind = random_next(&storm->state) % 5;
	struct packet packet = storm->kept[value % (storm->nr_kept ?: 1)], reply;

	storm->mock.id = value | 1;
	if (kind == 0) {
		packet.len = value % sizeof(packet.bytes);
		pattern_fill(packet.bytes, packet.len, value);
	} else if (kind == 1) {
		packet = packet_header(value % 32, value >> 8, value);
		for (size_t words = value % 11; words; words--)
			packet_put(&packet, 8, random_next(&storm->state));
	} else if (kind == 2) {
		packet.len = (value >> 32) % (packet.len ?: 1);
	} else if (kind == 3) {
		/* Answer a challenge if there is one, and never the welcome. */
		uint64_t cookie = 0;

		while (!cookie && mock_receive(&storm->mock, &reply, 0)) {
			if (packet_get(&reply, FIELD_TYPE) != CHALLENGE)
				continue;
			storm->mock.id = packet_get(&reply, FIELD_CONV);
			cookie = packet_get(&reply, FIELD_COOKIE);
		}
		packet = packet_handshake(HELLO, storm->mock.id, storm->mock.id, cookie);
		if (cookie)
			mock_send(&storm->mock, &packet);
		storm->mock.id = value | 1;
		packet = packet_handshake(HELLO, storm->mock.id, storm->mock.id, 0);
	}
	return packet;
}

static void *storm_blow(void *arg)
{
	struct storm *storm = arg;

	for (unsigned long i = repeats(100000); i; i--) {
		struct packet packet;

		storm_record(storm);
		packet = storm_packet(storm);
		mock_send(&storm->mock, &packet);
	}
	store_release(&storm->over, true);
	return NULL;
}

TEST(a_transfer_stays_intact_in_a_storm_of_bad_packets)
{
	long long duplicates = counter("drop_duplicate"), excess = counter("drop_handshake_limit");
	struct storm *storm = buffer_alloc(sizeof(*storm));
	unsigned long rounds = 0;
	struct node tx, rx;
	pthread_t thread;
	long long memory;
	uint64_t peer;

	parameter_set("max_handshakes", repeats(parameter("max_handshakes")));
	/* Small packets, so that the recording has whole ones. */
	CHECK_SYS(unshare(CLONE_NEWNET));
	shell("ip link set lo up mtu %zu", sizeof(storm->kept[0].bytes));
	node_open(&tx, NULL);
	node_open(&rx, NULL);
	mock_open(&storm->mock, &rx);
	storm->state = random_seed();
	storm->tap = CHECK_SYS(socket(AF_INET, SOCK_RAW, IPPROTO_UDP));
	peer = node_connect(&tx, &rx, NULL);

	memory = kernel_memory();
	CHECK_EQ(pthread_create(&thread, NULL, storm_blow, storm), 0);
	for (; !load_acquire(&storm->over); rounds++)
		stream_between(&tx, peer, &rx, &(struct stream){ 100, 0, 200 * KIB });
	CHECK_EQ(pthread_join(thread, NULL), 0);
	memory = kernel_memory() - memory;
	note("%lu messages came through; memory grew by %lld KiB", rounds * 100, memory / 1024);

	CHECK_LT(memory, 4 * NOISE);
	CHECK_GT(counter("drop_duplicate"), duplicates);
	CHECK_GT(counter("drop_handshake_limit"), excess);
	CHECK_EQ(node_info(&rx).peers, 1);
	CHECK_EQ(node_info(&rx).messages, 0);
	expect_no_event(&rx);
	expect_no_event(&tx);
}

TEST_MAIN
