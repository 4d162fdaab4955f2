// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Loss repair, flow control, congestion and path MTU. Times are the virtual clock's. */
#include "scenario.h"

#define INCAST_SENDERS	32

static struct endpoint *a, *b;
static struct contact *to_b;

static void pair_up(const struct rdgram_config *config)
{
	a = open_at(0, config);
	b = open_at(1, config);
	to_b = dial(a, 1);
	transfer(to_b, b, 1);
}

SCENARIO(ranks_that_send_before_they_receive_finish, 2, 2)
{
	pair_up(NULL);
	sim.weather.loss = 10;
	sim.weather.cut = 1000;
	sim.weather.merge = 500;
	for (int round = 0; round < 20; round++) {
		struct message *out = send_to(to_b, MIB), *in = send_to(to_b->partner, MIB);

		sim_wait(out->over && in->over, SEC);
		receive(a, 1);
		receive(b, 1);
		sim_wait(out->received && in->received, SEC);
	}
	expect(counted(a, RDGRAM_C_RETRANSMITS) && counted(a, RDGRAM_C_LOST_PACKETS), "no repair");
}

SCENARIO(numbers_wrap_under_loss, 50, 2)
{
	pair_up(NULL);
	expect(peer_of(to_b)->path.recovery.next_pn < U32_MAX && peer_of(to_b)->tx.seq < U32_MAX,
	       "the numbers start past the wrap");
	sim.weather.loss = 40;
	sim.weather.duplicate = 100;
	sim.weather.reorder = 300;
	receive(b, 200);
	for (int i = 0; i < 200; i++) {
		send_to(to_b, below(3000));
		sim_run(below(20 * USEC));
	}
	sim_wait(list_empty(&a->host->requests) && list_empty(&b->host->requests), 5 * SEC);
	expect(peer_of(to_b)->path.recovery.next_pn > U32_MAX && peer_of(to_b)->tx.seq > U32_MAX,
	       "the numbers do not reach the wrap");
}

SCENARIO(a_message_can_exceed_four_gigabytes, 1, 2)
{
	sim.hosts[0].cable.mtu = 8972;
	pair_up(NULL);
	transfer(to_b, b, BIT_ULL(32) + MIB + 1);
}

SCENARIO(bytes_are_counted_as_they_go_and_only_once, 10, 2)
{
	const u64 len = 4ULL * MIB;
	struct message *message;

	pair_up(NULL);
	sim.weather.loss = 30;
	sim.weather.reorder = 200;
	sim.weather.duplicate = 100;
	sim.weather.cut = 1000;
	receive(b, 1);
	message = send_to(to_b, len);
	sim_wait(counted(a, RDGRAM_C_TX_BYTES) > len / 2, 5 * SEC);
	expect(!message->over && counted(b, RDGRAM_C_RX_BYTES) > len / 4, "nothing moves");
	sim_wait(message->over, 5 * SEC);
	expect(counted(a, RDGRAM_C_TX_BYTES) == len + 1 && counted(b, RDGRAM_C_RX_BYTES) == len + 1,
	       "wrong totals");
}

SCENARIO(what_a_short_buffer_cannot_hold_is_not_sent, 1, 2)
{
	struct message *message;

	pair_up(NULL);
	message = send_to(to_b, BIT_ULL(40));
	call_recv(b, NULL, RDGRAM_OP_RECV, &(struct call){ .len = 100000 });
	sim_wait(message->over && message->received, 10 * MSEC);
	expect(!message->status, "the send fails with %d", message->status);
}

SCENARIO(a_lost_last_packet_is_repaired_within_two_milliseconds, 20, 2)
{
	struct message *message;

	pair_up(NULL);
	for (u64 i = below(20); i; i--)
		transfer(to_b, b, 64);
	receive(b, 1);
	b->host->cable.burst = 1;
	message = send_to(to_b, 64);
	sim_wait(message->received, 2 * MSEC);
}

SCENARIO(a_round_trip_that_outgrows_every_probe_timeout_is_learned, 5, 2)
{
	struct rdgram_config config = default_config();

	config.peer_timeout = 160 * MSEC;
	pair_up(&config);
	sim.weather.delay = 40 * MSEC;
	transfer(to_b, b, 100000);
	expect(peer_of(to_b)->path.rtt.smoothed > 40 * MSEC, "it is still taken for %llu ns",
	       peer_of(to_b)->path.rtt.smoothed);
}

SCENARIO(a_clean_link_needs_no_repair, 10, 2)
{
	sim.weather.cut = below(1000);
	sim.weather.merge = below(1000);
	pair_up(NULL);
	for (int i = 0; i < 20; i++)
		transfer(to_b, b, spread(1, MIB));
	expect(!counted(a, RDGRAM_C_RETRANSMITS), "%llu packets are sent again",
	       counted(a, RDGRAM_C_RETRANSMITS));
}

/* Jain's index, in thousandths, of the bytes that each receive has got so far. */
static u64 fairness(void)
{
	u64 sum = 0, squares = 0;
	struct request *request;

	list_for_each_entry(request, &sim.hosts[0].requests, node) {
		sum += request->written / 1024;
		squares += (request->written / 1024) * (request->written / 1024);
	}
	expect(squares, "nothing has arrived");
	return 1000 * sum * sum / (INCAST_SENDERS * squares);
}

SCENARIO(incast_fills_a_short_queue_fairly, 8, INCAST_SENDERS + 1)
{
	struct cable *cable = &sim.hosts[0].cable;
	struct endpoint *sink = open_at(0, NULL);
	u64 start = sim.now, ideal, index;

	cable->port.ns_per_kb = 8000;
	cable->port.queue = 150000;
	cable->port.mark_above = sim.seed % 2 ? cable->port.queue / 3 : 0;
	sim.weather.merge = 1000;
	ideal = (u64)INCAST_SENDERS * 2 * MIB * cable->port.ns_per_kb / 1000;

	receive(sink, INCAST_SENDERS);
	for (u32 i = 1; i <= INCAST_SENDERS; i++)
		send_to(dial(open_at(i, NULL), 0), 2 * MIB);
	sim_run(ideal / 2);
	index = fairness();
	sim_wait(list_empty(&sink->host->requests), 4 * ideal);
	printf("# %s: fairness %llu in 1000, payload at %llu%% of the link's rate\n",
	       cable->port.mark_above ? "with ECN" : "tail drop", index,
	       100 * ideal / (sim.now - start));
	expect(index >= 900 && 9 * (sim.now - start) <= 10 * ideal, "too unfair or too slow");
}

SCENARIO(congestion_marks_slow_a_sender_before_any_loss, 1, 2)
{
	struct cable *cable = &sim.hosts[1].cable;

	cable->port.ns_per_kb = 8000;
	cable->port.queue = 400000;
	cable->port.mark_above = 30000;
	pair_up(NULL);
	transfer(to_b, b, 16 * MIB);
	expect(counted(b, RDGRAM_C_ECN_MARKS) && counted(a, RDGRAM_C_CONGESTION_EVENTS) &&
	       !counted(a, RDGRAM_C_LOST_PACKETS), "%llu packets are lost",
	       counted(a, RDGRAM_C_LOST_PACKETS));
}

SCENARIO(a_black_hole_is_found_and_later_forgotten, 20, 2)
{
	u32 hole = 576 + below(890);

	pair_up(NULL);
	if (chance(500))
		transfer(to_b, b, MIB);
	b->host->cable.hole = hole;
	transfer(to_b, b, MIB);
	transfer(to_b, b, MIB);
	expect(peer_of(to_b)->path.pmtu.mtu <= hole && peer_of(to_b)->path.pmtu.mtu > hole * 3 / 4,
	       "packets of %u go through a hole of %u", peer_of(to_b)->path.pmtu.mtu, hole);

	b->host->cable.hole = 0;
	sim_run(700 * SEC);
	transfer(to_b, b, MIB);
	transfer(to_b, b, MIB);
	expect(peer_of(to_b)->path.pmtu.mtu == a->host->cable.mtu, "packets stay at %u bytes",
	       peer_of(to_b)->path.pmtu.mtu);
}

/* The receiver sends no data, whose loss would have lowered its packet size. */
SCENARIO(many_statuses_find_their_way_through_a_black_hole, 10, 2)
{
	struct call call = { .opcode = RDGRAM_OP_WRITE, .tag = 1, .len = 1 };
	struct message *last = NULL;

	pair_up(NULL);
	for (int i = 0; i < 100; i++)
		transfer(to_b, b, 1);
	b->host->cable.mute = true;
	for (int i = 0; i < 30; i++)
		last = call_send(to_b, &call);
	sim_run(10 * MSEC);
	b->host->cable.hole = 600;
	b->host->cable.mute = false;
	sim_wait(last->over, 8 * SEC);
	expect(last->status == -ENOKEY, "the write ends with %d", last->status);
}

SCENARIO(a_path_that_drops_ecn_gets_plain_packets_until_it_stops, 20, 2)
{
	sim.hosts[1].cable.drops_ecn = chance(500);
	pair_up(NULL);
	b->host->cable.drops_ecn = true;
	for (int i = 0; i < 10; i++)
		transfer(to_b, b, spread(1, MIB));
	expect(counted(a, RDGRAM_C_ECN_FALLBACKS) == 1 && !counted(a, RDGRAM_C_MTU_FALLBACKS),
	       "%llu fallbacks", counted(a, RDGRAM_C_ECN_FALLBACKS));

	b->host->cable.drops_ecn = false;
	sim_run(100 * SEC);
	sim.weather.mark = 1000;
	transfer(to_b, b, 200000);
	expect(counted(b, RDGRAM_C_ECN_MARKS), "packets stay plain");
}

SCENARIO(a_long_path_that_drops_ecn_costs_one_timeout, 4, 2)
{
	u64 rtt = 200 * MSEC;
	struct message *message;

	sim.weather.delay = rtt / 2;
	pair_up(NULL);
	b->host->cable.drops_ecn = true;
	message = send_to(to_b, 1000);
	receive(b, 1);
	sim_wait(message->received, 4 * rtt);
	for (int i = 0; i < 4; i++)
		transfer(to_b, b, 1000);
	expect(counted(a, RDGRAM_C_PROBE_TIMEOUTS) == 1 && counted(a, RDGRAM_C_ECN_FALLBACKS) == 1,
	       "%llu timeouts", counted(a, RDGRAM_C_PROBE_TIMEOUTS));
}

SCENARIO(a_timeout_on_a_long_path_turns_ecn_off_only_briefly, 4, 2)
{
	sim.weather.delay = 100 * MSEC;
	pair_up(NULL);
	b->host->cable.deaf = true;
	send_to(to_b, 1000);
	receive(b, 1);
	sim_wait(counted(a, RDGRAM_C_PROBE_TIMEOUTS), SEC);
	b->host->cable.deaf = false;
	sim.weather.mark = 1000;
	for (int i = 0; i < 4; i++)
		transfer(to_b, b, 1000);
	expect(counted(b, RDGRAM_C_ECN_MARKS) >= 2 && !counted(a, RDGRAM_C_ECN_FALLBACKS),
	       "%llu marks", counted(b, RDGRAM_C_ECN_MARKS));
}

SCENARIO(data_is_cut_again_when_the_route_shrinks, 20, 2)
{
	struct message *message;

	sim.hosts[0].cable.mtu = 8972;
	pair_up(NULL);
	sim.weather.loss = 40;
	sim.weather.cut = 1000;
	message = send_to(to_b, MIB);
	receive(b, 1);
	sim_run(below(300 * USEC));
	a->host->cable.mtu = 1232;
	sim_wait(message->received, SEC);
}

static struct rdgram_event expect_stall(u32 cause)
{
	struct rdgram_event event;

	sim_run(a->config.stall_time - 10 * MSEC);
	expect_no_event(a->host);
	event = await_event(a->host, SEC);
	expect(event.type == RDGRAM_EVENT_PEER_STALLED && event.stall == cause,
	       "event %u with cause %u", event.type, event.stall);
	sim_run(SEC);
	expect_no_event(a->host);
	return event;
}

SCENARIO(a_full_budget_stalls_only_the_body, 2, 2)
{
	struct rdgram_config config = default_config();
	struct message *large, *small;

	config.budget = MIB;
	pair_up(&config);
	large = send_to(to_b, 2 * MIB);
	small = call_send(to_b, &(struct call){ .flags = RDGRAM_F_TAGGED, .len = 1000 });
	call_recv(b, NULL, RDGRAM_OP_RECV, &(struct call){ .flags = RDGRAM_F_TAGGED, .len = 1000 });
	sim_wait(small->received && small->over, 2 * MSEC);
	expect(!expect_stall(RDGRAM_STALL_NO_RECEIVE).count, "the envelopes are blamed");
	expect(!large->over && !b->ep->credit.buffered, "%llu bytes are buffered",
	       b->ep->credit.buffered);
}

SCENARIO(a_flood_of_empty_messages_stops_at_the_envelope_limit, 2, 2)
{
	struct rdgram_config config = default_config();

	config.max_envelopes = 100;
	pair_up(&config);
	for (int i = 0; i < 500; i++)
		send_to(to_b, 0);
	expect(expect_stall(RDGRAM_STALL_NO_RECEIVE).count == 400, "the budget is blamed");
	expect(b->ep->unexpected.nr > 50 && b->ep->unexpected.nr <= 100, "%u messages wait",
	       b->ep->unexpected.nr);
}

SCENARIO(silence_is_named_as_a_stall, 2, 2)
{
	pair_up(NULL);
	b->host->cable.mute = true;
	send_to(to_b, 10);
	expect_stall(RDGRAM_STALL_NO_ACK);
}

SCENARIO(a_receiver_at_its_memory_limit_is_slow_and_not_dead, 2, 2)
{
	struct message *message;

	pair_up(NULL);
	b->host->ailments.squeezed = true;
	message = send_to(to_b, 16 * MIB);
	expect_stall(RDGRAM_STALL_NO_MEMORY);
	sim_run(60 * SEC);
	receive(b, 1);
	sim_wait(message->received, 2 * SEC);
}

SCENARIO(a_stall_names_a_lack_of_memory_before_the_sender_has_asked, 10, 2)
{
	struct rdgram_config config = default_config();
	struct rdgram_event event;

	sim.weather.delay = 50 * MSEC;
	config.stall_time = 300 * MSEC;
	config.window = 65536;
	pair_up(&config);
	send_to(to_b, MIB);
	sim_wait(b->ep->nr_msgs, SEC);
	b->host->ailments.squeezed = true;
	event = await_event(a->host, 10 * SEC);
	expect(event.stall == RDGRAM_STALL_NO_MEMORY, "the cause is %u", event.stall);
}

SCENARIO(a_posted_receive_passes_messages_that_find_no_memory, 50, 2)
{
	struct call call = { .flags = RDGRAM_F_TAGGED, .len = MIB };
	struct message *message;

	pair_up(NULL);
	sim.weather.cut = 1000;
	b->host->ailments.squeezed = true;
	for (int i = 0; i < 12; i++) {
		send_to(to_b, spread(129, 5000));
		sim_run(USEC);
	}
	message = call_send(to_b, &call);
	call_recv(b, NULL, RDGRAM_OP_RECV, &call);
	sim_wait(message->received, 100 * MSEC);
}

SCENARIO(hundreds_of_messages_can_wait_for_the_budget, 4, 2)
{
	struct rdgram_config config = default_config();

	config.budget = 100000;
	pair_up(&config);
	for (int i = 0; i < 500; i++)
		send_to(to_b, 10000 + i);
	sim_run(100 * MSEC);
	receive(b, 200);
	sim_run(100 * MSEC);
	if (sim.seed % 2)
		endpoint_close(b, false);
}

/* One byte at every other offset from the second on, so that no hole ever closes. */
static void send_crumbs(struct contact *liar, u64 seq, u32 count)
{
	struct rdgram_data data = {
		.seq = seq,
		.total = RDGRAM_EAGER_MAX,
		.len = 1,
		.flags = RDGRAM_DATA_ENVELOPE | RDGRAM_DATA_PART,
	};
	u32 size = RDGRAM_HEADER_SIZE + rdgram_wire_data_size(data.flags) + 1;
	u8 packet[64] = {};

	for (data.offset = 2; count--; data.offset += 2) {
		rdgram_wire_put_header(packet, RDGRAM_PKT_FRAMES, size, 0, peer_of(liar)->conv.out);
		rdgram_wire_put_data(packet + RDGRAM_HEADER_SIZE, &data);
		network_inject(&liar->endpoint->name, &liar->addr, packet, size, size);
	}
	sim_run(USEC);
}

SCENARIO(crumbs_from_one_peer_are_bounded_and_stop_no_other, 1, 3)
{
	struct contact *liar = dial(open_at(2, NULL), 1);

	pair_up(NULL);
	transfer(liar, b, 2);
	sim.forged = true;
	for (u64 i = 1; i <= 40; i++)
		send_crumbs(liar, peer_of(liar)->tx.seq + i, 2100);
	sim.forged = false;
	expect(counted(b, RDGRAM_C_DROP_REASSEMBLY) && b->ep->nr_pieces <= 65536, "%u pieces",
	       b->ep->nr_pieces);

	sim.weather.cut = 1000;
	transfer(to_b, b, MIB);
}

static u32 packets_to_pass;

static bool pass_a_few(const struct rdgram_dest *dest, const u8 *packet, u32 size)
{
	if (dest->host->index)
		return true;
	if (!packets_to_pass)
		return false;
	packets_to_pass--;
	return true;
}

/* A short buffer needs only the first packet, so the oldest lost ones have nothing to repeat. */
SCENARIO(a_loss_behind_the_lost_tail_of_a_finished_send_is_repaired, 10, 2)
{
	struct endpoint *a = open_at(0, NULL), *b = open_at(1, NULL);
	struct contact *contact = dial(a, 1);
	struct message *cut_short, *behind;

	transfer(contact, b, MIB);
	sim_run(SEC);
	call_recv(b, NULL, RDGRAM_OP_RECV, &(struct call){ .len = 10 });
	sim.weather.cut = 1000;
	sim.filter = pass_a_few;
	packets_to_pass = 1;
	cut_short = send_to(contact, RDGRAM_EAGER_MAX);
	sim_wait(cut_short->over, SEC);
	behind = send_to(contact, 10);
	sim.filter = NULL;
	sim_wait(behind->over, 100 * MSEC);
}

SCENARIO(a_stuck_page_fault_holds_up_only_its_peer, 4, 3)
{
	struct call sending = { .len = 16 * MIB }, receiving = sending;
	struct endpoint *c = open_at(2, NULL), *stuck;

	pair_up(NULL);
	stuck = sim.seed % 2 ? a : b;
	stuck->host->ailments.stuck = true;
	(stuck == a ? &sending : &receiving)->absent = 100000;
	call_recv(b, to_b->partner, RDGRAM_OP_RECV, &receiving);
	call_send(to_b, &sending);
	expect_stall(RDGRAM_STALL_PAGE_FAULT);
	transfer(dial(stuck, 2), c, MIB);
	transfer(dial(c, stuck->host->index), stuck, MIB);
}

TEST_HARNESS_MAIN
