// SPDX-License-Identifier: GPL-2.0 OR MIT
/* P14: messages and peers share a slow link. Times are the virtual clock's. */
#include "stream.h"

#define KIB		1024U
#define PACKET		1514U
#define CROWD		32
#define ASIDE		1	/* the tag of messages that are not part of a stream */

static struct stream stream_open(const struct rdgram_config *config, u32 len, u32 sends)
{
	struct endpoint *to = open_at(1, config);

	return (struct stream){ dial(open_at(0, config), 1), to, len, sends, sends + 1 };
}

/* How long a message of @len takes beside @stream, to the same peer. */
static u64 time_beside(const struct stream *stream, u64 len)
{
	const struct call call = { .flags = RDGRAM_F_TAGGED, .tag = ASIDE, .len = len };
	struct message *message = call_send(stream->contact, &call);
	u64 start = sim.now;

	call_recv(stream->to, NULL, RDGRAM_OP_RECV, &call);
	while (!message->received && sim.now - start < 20 * SEC)
		stream_for(stream, MSEC);
	return sim.now - start;
}

static void slow_link(u32 mbit_per_s, u64 round_trip, u32 packets)
{
	sim.weather.delay = round_trip / 2;
	shape(&sim.hosts[1].cable.port, mbit_per_s, packets * PACKET);
}

/* The payload's share of the link, in hundredths. */
static u64 load(u64 bytes, u64 duration)
{
	return 100 * time_on(&sim.hosts[1].cable.port, bytes) / duration;
}

SCENARIO(a_longer_message_gets_through_a_stream_of_shorter_ones, 5, 2)
{
	struct stream stream = stream_open(NULL, 32 * KIB, 16);
	u64 time;

	slow_link(20, 2 * MSEC, 30);
	stream_for(&stream, SEC + below(100 * MSEC));
	time = time_beside(&stream, 64 * KIB);
	expect(time < 600 * MSEC, "it takes %llu ms", time / MSEC);
}

/* Copying, granting and sending each give an eighth to the messages that wait, in turns. */
SCENARIO(no_length_starves_beside_any_other, 40, 2)
{
	struct rdgram_config config = default_config();
	u64 len = spread(2 * KIB, 2 * MIB), ahead, rivals, limit, time;
	struct stream stream;

	config.window = spread(64 * KIB, 4 * MIB);
	stream = stream_open(&config, spread(KIB, 300 * KIB), spread(2, 32));
	ahead = stream.sends * min_t(u32, stream.len, RDGRAM_EAGER_MAX) + 2 * MIB / 4;
	slow_link(200, 200 * USEC, 60);
	stream_for(&stream, 50 * MSEC);
	time = time_beside(&stream, len);
	rivals = stream.len > RDGRAM_EAGER_MAX ? stream.sends : 1;
	limit = time_on(&sim.hosts[1].cable.port, 12 * rivals * len + 2 * ahead);
	expect(time < min(limit, 20 * SEC),
	       "%llu bytes take %llu ms beside %u of %u, with a window of %u", len, time / MSEC,
	       stream.sends, stream.len, config.window);
}

SCENARIO(a_short_message_passes_the_body_of_a_long_one, 8, 2)
{
	static const u32 lengths[] = { 2000, 32 * KIB, 4000, 100 * KIB };
	struct stream stream = stream_open(NULL, 8 * MIB, 1);
	u64 len = lengths[sim.seed % ARRAY_SIZE(lengths)], time;

	slow_link(20, 2 * MSEC, 30);
	stream_for(&stream, 300 * MSEC + below(SEC));
	time = time_beside(&stream, len);
	expect(time < 150 * MSEC, "%llu bytes take %llu ms", len, time / MSEC);
}

SCENARIO(short_messages_go_on_passing_one_long_one, 2, 2)
{
	struct stream stream = stream_open(NULL, 8 * MIB, 1);

	slow_link(20, 2 * MSEC, 30);
	stream_for(&stream, 300 * MSEC);
	for (int i = 0; i < 100; i++) {
		u64 time = time_beside(&stream, sim.seed ? 32 * KIB : 2000);

		expect(time < 150 * MSEC, "message %d takes %llu ms", i, time / MSEC);
	}
}

SCENARIO(a_receiver_that_was_late_gets_each_message_once, 4, 2)
{
	struct rdgram_config config = default_config();
	struct stream stream;
	u64 bytes;

	config.budget = MIB;
	stream = stream_open(&config, 32 * KIB, 128);
	slow_link(30, 2 * MSEC, 100);
	sim.weather.loss = sim.seed % 2;
	stream.receives = 0;
	stream_for(&stream, 1500 * MSEC);
	stream.receives = 8;
	stream_for(&stream, 2 * SEC);
	bytes = stream_for(&stream, 3 * SEC);
	expect(load(bytes, 3 * SEC) >= 88, "%llu%% of the link", load(bytes, 3 * SEC));
}

static u64 time_to_send(u32 host, struct endpoint *to, u64 len)
{
	struct contact *contact = dial(open_at(host, NULL), to->host->index);
	u64 start = sim.now;

	transfer(contact, to, len);
	return sim.now - start;
}

SCENARIO(a_slow_peer_leaves_the_window_to_a_fast_one, 1, 4)
{
	struct endpoint *to = open_at(1, NULL);
	struct contact *slow = dial(open_at(0, NULL), 1);
	u64 alone, beside;

	sim.weather.delay = 10 * MSEC;
	alone = time_to_send(2, to, 16 * MIB);
	sim.hosts[0].cable.uplink = (struct server){ .ns_per_kb = 50 * MSEC, .queue = 8000 };
	receive(to, 1);
	send_to(slow, 64 * MIB);
	sim_run(5 * SEC);
	beside = time_to_send(3, to, 16 * MIB);
	expect(4 * beside < 5 * alone, "%llu ms alone, and %llu ms now", alone / MSEC,
	       beside / MSEC);
	call_discard(slow->endpoint, slow);
}

SCENARIO(little_waits_in_the_senders_own_host, 2, 5)
{
	struct server *uplink = &sim.hosts[0].cable.uplink;
	struct rdgram_config config = default_config();
	u64 most = 0, bytes = 0, end;

	config.newreno = sim.seed % 2;
	shape(uplink, 40, 64 * MIB);
	for (u32 i = 1; i <= 4; i++) {
		receive(open_at(i, NULL), 1);
		send_to(dial(endpoint_open(&sim.hosts[0], i, &config), i), 4 * MIB);
	}
	for (end = sim.now + 2 * SEC; sim_step(end);)
		most = max(most, server_backlog(uplink));
	for (u32 i = 1; i <= 4; i++)
		bytes += counted(sim.hosts[i].port[0], RDGRAM_C_RX_BYTES);
	expect(time_on(uplink, most) < 30 * MSEC && time_on(uplink, bytes) > 1800 * MSEC,
	       "%llu bytes wait, and %llu arrive", most, bytes);
}

SCENARIO(a_long_path_with_a_short_queue_is_filled, 3, 2)
{
	struct stream stream = stream_open(NULL, MIB, 4);
	u64 bytes;

	slow_link(20, 50 * MSEC, 55);
	bytes = stream_for(&stream, 10 * SEC);
	expect(load(bytes, 10 * SEC) >= 89, "%llu%% of the link", load(bytes, 10 * SEC));
}

SCENARIO(a_deep_queue_is_kept_short, 3, 2)
{
	struct stream stream = stream_open(NULL, MIB, 8);
	struct server *port = &sim.hosts[1].cable.port;
	u64 bytes = 0, most = 0;

	slow_link(100, 2 * MSEC, 10000);
	stream_for(&stream, 500 * MSEC);
	for (int i = 0; i < 1000; i++) {
		bytes += stream_for(&stream, MSEC);
		most = max(most, server_backlog(port));
	}
	expect(time_on(port, most) < 10 * MSEC && load(bytes, SEC) >= 92,
	       "%llu bytes wait, at %llu%% of the link", most, load(bytes, SEC));
}

/* The queue has room for about a packet of each. */
SCENARIO(a_crowd_shares_a_slow_link_evenly, 6, 2 + CROWD)
{
	struct endpoint *to = open_at(1, NULL), *from[CROWD];
	u64 before[CROWD], sum = 0, squares = 0;

	sim.large = true;
	slow_link(40, 400 * USEC, 32);
	receive(to, CROWD);
	for (u32 i = 0; i < CROWD; i++) {
		from[i] = open_at(2 + i, NULL);
		send_to(dial(from[i], 1), 2 * MIB);
		sim_run(below(2 * MSEC));
	}
	sim_run(SEC);
	for (u32 i = 0; i < CROWD; i++)
		before[i] = counted(from[i], RDGRAM_C_TX_BYTES);
	sim_run(4 * SEC);
	for (u32 i = 0; i < CROWD; i++) {
		u64 bytes = counted(from[i], RDGRAM_C_TX_BYTES) - before[i];

		sum += bytes;
		squares += bytes * bytes;
	}
	expect(10 * (sum * sum / CROWD) >= 9 * squares && load(sum, 4 * SEC) >= 90,
	       "Jain's index is %llu in 1000", 1000 * (sum * sum / CROWD) / squares);
}

/* NewReno stands for TCP, which fills the queue whatever we do. Our host stalls for @hiccup. */
static void compete(u64 round_trip, u32 packets, u64 hiccup)
{
	struct server *processor = &sim.hosts[0].processor;
	struct rdgram_config config = default_config();
	struct endpoint *to = open_at(1, NULL);
	struct contact *flows[2];
	u64 bytes[2];

	config.newreno = true;
	flows[sim.seed % 2] = dial(open_at(0, NULL), 1);
	flows[!(sim.seed % 2)] = dial(open_at(2, &config), 1);
	slow_link(40, round_trip, packets);
	*processor = (struct server){ .ns_per_packet = 1, .queue = U32_MAX };
	receive(to, 2);
	for (int i = 0; i < 2; i++) {
		send_to(flows[i], 40 * MIB);
		sim_run(500 * MSEC);
	}
	for (int i = 0; i < 2; i++)
		bytes[i] = counted(flows[i]->endpoint, RDGRAM_C_TX_BYTES);
	for (int i = 0; i < 5; i++) {
		processor->busy_until = sim.now + hiccup;
		sim_run(SEC);
	}
	for (int i = 0; i < 2; i++)
		bytes[i] = counted(flows[i]->endpoint, RDGRAM_C_TX_BYTES) - bytes[i];
	expect(load(min(bytes[0], bytes[1]), 5 * SEC) >= 25, "%llu%% and %llu%% of the link",
	       load(bytes[0], 5 * SEC), load(bytes[1], 5 * SEC));
}

SCENARIO(each_gets_a_quarter_beside_a_sender_that_minds_only_loss, 8, 3)
{
	compete(sim.seed & 2 ? 100 * USEC : 10 * MSEC, sim.seed & 4 ? 32 : 100, 0);
}

/* The queue holds 10 ms, and a hiccup makes some samples up to twice as long. */
SCENARIO(a_hiccup_is_not_taken_for_the_depth_of_a_queue, 8, 3)
{
	compete(100 * USEC, 32, (3 + sim.seed % 8) * MSEC);
}

/* Random loss has made the target small, and the hiccup is shorter than a probe timeout. */
SCENARIO(a_hiccup_does_not_cut_a_window_of_one_buffer, 20, 2)
{
	struct stream stream = stream_open(NULL, 60 * KIB, 1);
	const struct rdgram_congestion *cc = &peer_of(stream.contact)->path.congestion;
	struct server *processor = &stream.to->host->processor;
	u32 window;

	sim.weather.delay = 25 * USEC;
	*processor = (struct server){ .ns_per_packet = 1, .queue = U32_MAX };
	stream_for(&stream, MSEC);
	sim.weather.loss = 10;
	while (cc->ssthresh > 40 * KIB)
		stream_for(&stream, 50 * USEC);
	sim.weather.loss = 0;
	stream_for(&stream, MSEC);
	window = cc->cwnd;
	processor->busy_until = sim.now + 150 * USEC;
	for (int i = 0; i < 20; i++) {
		stream_for(&stream, 25 * USEC);
		expect(cc->cwnd >= window, "the window falls from %u to %u", window, cc->cwnd);
	}
}

SCENARIO(a_timeout_alone_declares_no_loss_and_lowers_no_mtu, 5, 2)
{
	struct stream stream = stream_open(NULL, MIB, 2);
	struct endpoint *from = stream.contact->endpoint;
	u32 window;

	slow_link(1000, 100 * USEC, 10000);
	stream_for(&stream, 20 * MSEC);
	stream.to->host->processor = (struct server){ .ns_per_packet = 1, .queue = U32_MAX };
	stream.to->host->processor.busy_until = sim.now + SEC;
	stream_for(&stream, 20 * MSEC);
	window = peer_of(stream.contact)->path.congestion.cwnd;
	stream_for(&stream, 900 * MSEC);
	expect(counted(from, RDGRAM_C_PROBE_TIMEOUTS) > 4 &&
	       peer_of(stream.contact)->path.congestion.cwnd == window, "the window is cut");
	stream_for(&stream, 200 * MSEC);
	expect(!counted(from, RDGRAM_C_LOST_PACKETS) && !counted(from, RDGRAM_C_MTU_FALLBACKS) &&
	       !counted(from, RDGRAM_C_ECN_FALLBACKS), "a pause is taken for loss");
}

SCENARIO(a_long_round_trip_is_learnt_in_the_handshake, 10, 2)
{
	struct stream stream = stream_open(NULL, 0, 0);
	struct endpoint *from = stream.contact->endpoint;

	sim.weather.delay = spread(15 * MSEC, 300 * MSEC);
	transfer(stream.contact, stream.to, 5000);
	transfer(stream.contact->partner, from, 5000);
	expect(!counted(from, RDGRAM_C_RETRANSMITS) && !counted(stream.to, RDGRAM_C_RETRANSMITS),
	       "data is sent again");
}

TEST_HARNESS_MAIN
