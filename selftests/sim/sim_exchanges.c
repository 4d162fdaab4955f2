// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What a steady conversation costs, in packets and in time. */
#include "scenario.h"

#define TRIPS	100

static struct endpoint *a, *b;
static struct contact *to_b;

static void pair_up(void)
{
	a = open_at(0, NULL);
	b = open_at(1, NULL);
	to_b = dial(a, 1);
	transfer(to_b, b, 1);
}

static void deliver(struct contact *contact, struct endpoint *to, u64 len)
{
	struct message *message;

	receive(to, 1);
	message = send_to(contact, len);
	sim_wait(message->received, 10 * MSEC);
}

/* b thinks for @pause before each reply. */
static void round_trips(u32 count, u64 len, u64 pause)
{
	while (count--) {
		deliver(to_b, b, len);
		sim_run(pause);
		deliver(to_b->partner, a, len);
	}
}

static u64 both(enum rdgram_counter counter)
{
	return counted(a, counter) + counted(b, counter);
}

SCENARIO(a_reply_carries_the_acknowledgement, 4, 2)
{
	static const u64 lens[] = { 64, 1024, 2000, 8192 };
	u64 buffers;

	pair_up();
	round_trips(TRIPS, lens[sim.seed], 0);
	buffers = both(RDGRAM_C_TX_BUFFERS);
	round_trips(TRIPS, lens[sim.seed], 0);
	buffers = both(RDGRAM_C_TX_BUFFERS) - buffers;
	expect(buffers == 2 * TRIPS, "%llu buffers", buffers);
}

static u32 nr_parts;

static bool count_parts(const struct rdgram_dest *dest, const u8 *packet, u32 size)
{
	const struct rdgram_wire_data *data = (const void *)(packet + RDGRAM_HEADER_SIZE);

	nr_parts += size > RDGRAM_HEADER_SIZE + sizeof(*data) && data->type == RDGRAM_FRAME_DATA &&
		    data->flags & RDGRAM_DATA_PART;
	return true;
}

SCENARIO(a_stream_of_one_length_is_not_cut, 10, 2)
{
	const struct call any = { .flags = RDGRAM_F_TAGGED, .ignore = U64_MAX, .len = MIB };
	struct call call = { .flags = RDGRAM_F_TAGGED | RDGRAM_F_BUFFERED };
	struct message *last;

	call.len = spread(200, 1400);
	pair_up();
	transfer(to_b, b, MIB);
	for (int i = 0; i < 10; i++)
		call_recv(b, NULL, RDGRAM_OP_RECV, &any);
	nr_parts = 0;
	sim.filter = count_parts;
	sim.weather.cut = 1000;
	host_lock(a->host);
	for (call.tag = 1; call.tag <= 10; call.tag++)
		last = call_send(to_b, &call);
	host_unlock(a->host);
	sim_wait(last->received, MSEC);
	expect(!nr_parts, "%u packets begin with a part of %llu bytes", nr_parts, call.len);
}

SCENARIO(short_packets_never_cut_a_message_that_must_travel_whole, 200, 2)
{
	struct call call = { .flags = RDGRAM_F_TAGGED, .len = spread(60, RDGRAM_INLINE_MAX) };
	struct message *last;

	sim.hosts[0].cable.mtu = RDGRAM_MTU_MIN + below(70);
	pair_up();
	host_lock(a->host);
	for (call.tag = 1; call.tag <= 5; call.tag++) {
		call.len = call.tag < 5 ? call.len : RDGRAM_INLINE_MAX;
		last = call_send(to_b, &call);
	}
	host_unlock(a->host);
	sim_wait(last->over, 10 * MSEC);
}

static u64 repair_time(void)
{
	u64 start = sim.now;

	b->host->cable.burst = 1;
	round_trips(1, 64, 0);
	return sim.now - start;
}

SCENARIO(a_path_that_has_lost_a_packet_is_probed_sooner_for_a_while, 5, 2)
{
	u64 first, second, later;

	pair_up();
	round_trips(TRIPS, 64, 0);
	first = repair_time();
	round_trips(TRIPS, 64, 0);
	second = repair_time();
	round_trips(20 * TRIPS, 64, 0);
	later = repair_time();
	expect(second + 400 * USEC < min(first, later), "repairs take %llu, %llu and %llu ns",
	       first, second, later);
}

SCENARIO(slow_replies_are_not_taken_for_losses, 5, 2)
{
	u64 repeats;

	pair_up();
	round_trips(TRIPS, 64, 400 * USEC);
	repair_time();
	repeats = both(RDGRAM_C_RETRANSMITS);
	round_trips(TRIPS, 64, 400 * USEC);
	expect(both(RDGRAM_C_RETRANSMITS) == repeats, "packets are sent again");
}

TEST_HARNESS_MAIN
