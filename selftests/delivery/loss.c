// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Two hosts on a link that loses, duplicates and reorders (P1, P4). */
#include "support/harness.h"
#include "support/stream.h"

#define PORT		7400
#define SENDERS		32
#define BAD_LINK	"loss 2% duplicate 1% delay 1ms reorder 10%"

/* Open this host's endpoint, spoil the link, and look the other host up. */
static uint64_t meet(struct node *node, bool ipv6, const char *netem)
{
	struct rdgram_addr other = hosts_other(ipv6, PORT);

	node_open(node, OPTS(.port = PORT, .ipv6 = ipv6));
	net_impair(netem);
	hosts_sync();
	return node_lookup(node, &other);
}

/* Nothing came twice, and nobody was given up. */
static void part(const struct node *node, uint64_t peer)
{
	hosts_sync();
	expect_no_completion(node);
	CHECK_EQ(node_info(node).messages, 0);
	CHECK_EQ(node_info(node).peers, 1);
	CHECK_EQ(peer_info(node, peer).state, RDGRAM_PEER_LIVE);
	hosts_join();
}

static void send_then_receive(unsigned long rounds, unsigned int reader_delay_ms)
{
	long long lost = counter("lost_packets"), repaired = counter("retransmits");
	char *out = buffer_alloc(MIB), *in = buffer_alloc(MIB);
	bool a = hosts_split(false);
	struct node node;
	uint64_t peer;

	peer = meet(&node, false, "loss 1%");
	for (unsigned long i = 0; i < rounds; i++) {
		pattern_fill(out, MIB, 2 * i + a);
		CHECK_OK(rdgram_send(node.queue, peer, out, MIB, i, patience()));
		if (reader_delay_ms && !a)
			sleep_ms(reader_delay_ms);
		CHECK_OK(rdgram_recv(node.queue, node.endpoint, peer, in, MIB, i, 0, NULL,
				     patience()));
		CHECK(pattern_matches(in, MIB, 2 * i + !a));
	}
	lost = counter("lost_packets") - lost;
	repaired = counter("retransmits") - repaired;
	if (a)
		note("%lu rounds: %lld packets lost, %lld sent again", rounds, lost, repaired);
	CHECK_GT(lost, 0);
	CHECK_GT(repaired, 0);
	part(&node, peer);
}

/* Over udp whole buffers are lost, and fewer rounds might lose none. */
static unsigned long short_run(void)
{
	return link_is_rdma() ? repeats(50) : 50;
}

/* Only a fixture's case can have a time limit of its own. */
FIXTURE(long_run) {};
FIXTURE_SETUP(long_run) {}
FIXTURE_TEARDOWN(long_run) {}

/* The full 4 GB move once: over udp, on the default kernel. */
TEST_F_TIMEOUT(long_run, both_ranks_send_and_then_receive, 150)
{
	bool full = !link_is_rdma() && kernel_is("6.12");

	send_then_receive(full ? 2000 : short_run(), 0);
}

TEST(both_ranks_send_and_one_reads_slowly)
{
	send_then_receive(short_run(), 20);
}

static void transfer(bool cut, bool ipv6, const struct stream *stream)
{
	long long repaired = counter("retransmits");
	bool a = hosts_split(cut);
	struct node node;
	uint64_t peer;

	peer = meet(&node, ipv6, BAD_LINK);
	if (a) {
		stream_send(&node, peer, stream);
		CHECK_GT(counter("retransmits"), repaired);
		CHECK_GT(peer_info(&node, peer).retransmits, 0);
	} else {
		stream_recv(&node, RDGRAM_ANY_PEER, stream);
	}
	part(&node, peer);
}

/* Losses are of whole buffers, and it takes many to be sure of one. */
static const struct stream *bulk(void)
{
	static struct stream stream = { 32, MIB, MIB };

	if (link_is_rdma())
		stream.count = 4;
	return &stream;
}

TEST(bulk_data_survives_a_bad_link_over_ipv4)
{
	transfer(false, false, bulk());
}

TEST(bulk_data_survives_a_bad_link_over_ipv6)
{
	transfer(false, true, bulk());
}

/* Packet and message numbers start 100 below the wrap of their fields on the wire. */
TEST(numbers_wrap_while_single_packets_go_missing)
{
	transfer(true, false, &(struct stream){ 600, 0, 128 * KIB });
}

TEST(crossed_handshakes_make_one_peer)
{
	const int count = repeats(30);
	uint64_t *peers = buffer_alloc(count * sizeof(*peers));
	struct node *nodes = buffer_alloc(count * sizeof(*nodes));
	bool a = hosts_split(false);

	for (int i = 0; i < count; i++) {
		struct rdgram_addr other = hosts_other(false, PORT + i);

		node_open(&nodes[i], OPTS(.port = PORT + i));
		peers[i] = node_lookup(&nodes[i], &other);
	}
	/* The delay is long enough for the handshakes of two guests to cross. */
	net_impair("delay 60ms 50ms duplicate 30% reorder 20%");
	hosts_sync();
	for (int i = 0; i < count; i++)
		for (int tag = 0; tag < 3; tag++)
			post_send(&nodes[i], peers[i], pattern_alloc(2000, tag), 2000, tag);
	for (int i = 0; i < count; i++) {
		for (int tag = 0; tag < 3; tag++)
			CHECK_EQ(next_completion(&nodes[i]).status, 0);
		for (int tag = 0; tag < 3; tag++)
			CHECK_EQ(recv_pattern(&nodes[i], RDGRAM_ANY_PEER, 2000, tag), peers[i]);
	}

	/* Let the last duplicates land. */
	sleep_ms(a ? 250 : 0);
	hosts_sync();
	for (int i = 0; i < count; i++) {
		CHECK_EQ(node_info(&nodes[i]).peers, 1);
		CHECK_EQ(node_info(&nodes[i]).messages, 0);
		CHECK_EQ(peer_info(&nodes[i], peers[i]).state, RDGRAM_PEER_LIVE);
	}
	hosts_join();
}

/*
 * Soft RoCE takes a drop that its own interface reports for a fatal error. Behind
 * another qdisc the short queue drops in silence, as a switch does.
 */
static void shorten_queue(void)
{
	const char *how = "rate 200mbit limit 32";

	net_impair(how);
	if (!link_is_rdma())
		return;
	shell("tc qdisc replace dev $RDGRAM_TEST_NETDEV root handle 1: netem limit 100000");
	shell("tc qdisc add dev $RDGRAM_TEST_NETDEV parent 1:1 netem %s", how);
}

static void incast_send(size_t len)
{
	struct rdgram_addr sink = hosts_other(false, PORT);
	long long lost = counter("lost_packets");
	char *buf = pattern_alloc(len, 1);
	struct node nodes[SENDERS];

	for (int i = 0; i < SENDERS; i++)
		node_open(&nodes[i], NULL);
	shorten_queue();
	hosts_sync();
	for (int i = 0; i < SENDERS; i++)
		post_send(&nodes[i], node_lookup(&nodes[i], &sink), buf, len, 1);
	for (int i = 0; i < SENDERS; i++)
		expect_completion(&nodes[i], 1, 0);
	note("%lld packets lost", counter("lost_packets") - lost);
}

static void incast_receive(size_t len)
{
	char *bufs = buffer_alloc(SENDERS * len);
	struct rdgram_event event;
	struct node node;

	node_open(&node, OPTS(.port = PORT));
	for (int i = 0; i < SENDERS; i++)
		post_recv(&node, RDGRAM_ANY_PEER, bufs + i * len, len, 1);
	hosts_sync();
	for (int i = 0; i < SENDERS; i++)
		expect_completion(&node, 1, 0);
	for (int i = 0; i < SENDERS; i++)
		CHECK(pattern_matches(bufs + i * len, len, 1));
	CHECK_EQ(node_info(&node).peers, SENDERS);
	CHECK(!event_by(&node, &event, 0));
}

/* Its 90,000 packets travel singly, which takes an emulated arm64 guest minutes. */
TEST_F_TIMEOUT(long_run, many_senders_share_one_short_queue, 150)
{
	size_t len = repeats(link_is_rdma() ? MIB : 4 * MIB);

	if (hosts_split(true))
		incast_send(len);
	else
		incast_receive(len);
	hosts_join();
}

TEST_MAIN
