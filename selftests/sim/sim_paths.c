// SPDX-License-Identifier: GPL-2.0 OR MIT
/* P17: paths that differ, fail, return and lie. Times are the virtual clock's. */
#include "stream.h"

#define PACKET		1514U

static struct endpoint *a, *b;
static struct contact *to_b;

/* Host 0 has a conversation with host 1, and both have addresses on so many networks. */
static void meet(u32 networks, const struct rdgram_config *config)
{
	sim.multipath = true;
	a = open_at(0, config);
	b = open_at(1, config);
	for (u32 network = 1; network < networks; network++) {
		call_add_address(a, network);
		call_add_address(b, network);
	}
	to_b = dial(a, 1);
	transfer(to_b, b, 1);
	sim_run(100 * MSEC);
}

static struct contact *to_a(void)
{
	return contact_of(other_end(peer_of(to_b)));
}

/* A link each way, with a queue of 100 packets. */
static void lay(u32 network, u32 mbit_per_s, u64 round_trip)
{
	struct host *host;

	for_each_host(host) {
		shape(&cable_on(host, network)->port, mbit_per_s, 100 * PACKET);
		cable_on(host, network)->delay = round_trip / 2 - sim.weather.delay;
	}
}

static void cut(u32 host, u32 network, bool deaf, bool mute)
{
	struct cable *cable = cable_on(&sim.hosts[host], network);

	cable->deaf = deaf;
	cable->mute = mute;
	cable->changed = sim.now;
}

static u32 count_paths(struct contact *contact, u32 state)
{
	struct rdgram_path_info paths[RDGRAM_PATHS_MAX];
	u32 count = 0;

	for (u32 i = call_query_paths(contact, paths); i--;)
		count += paths[i].state == state;
	return count;
}

static u64 packets_on(u32 network)
{
	struct rdgram_path_info paths[RDGRAM_PATHS_MAX];
	u64 count = 0;

	for (u32 i = call_query_paths(to_b, paths); i--;)
		count += network_of(&paths[i].remote) == network ? paths[i].packets : 0;
	return count;
}

static struct stream bulk(u32 len)
{
	return (struct stream){ to_b, b, len, 4 * MIB / len, 4 * MIB / len + 1 };
}

/* Of payload, in Mbit/s. */
static u64 rate(const struct stream *stream)
{
	stream_for(stream, 200 * MSEC);
	return stream_for(stream, 500 * MSEC) * 8 / 500000;
}

/* The longest time within @duration for which no message was completed. */
static u64 longest_gap(const struct stream *stream, u64 duration)
{
	u64 end = sim.now + duration, last = sim.now, gap = 0, seen = b->host->completions;

	do {
		if (b->host->completions != seen) {
			gap = max(gap, sim.now - last);
			seen = b->host->completions;
			last = sim.now;
		}
		stream_feed(stream);
	} while (sim_step(end));
	return max(gap, sim.now - last);
}

static void expect_gap(const struct stream *stream, u64 most)
{
	u64 gap = longest_gap(stream, 2 * most);

	printf("# seed %llu: a gap of %llu us\n", sim.seed, gap / USEC);
	expect(gap <= most, "a gap of %llu us", gap / USEC);
}

static u64 round_trip(void)
{
	u64 start = sim.now;

	for (int i = 0; i < 100; i++) {
		struct message *message = send_to(i % 2 ? to_a() : to_b, 64);

		receive(i % 2 ? a : b, 1);
		sim_wait(message->received, SEC);
	}
	return (sim.now - start) / 50;
}

static void add_network(u32 network)
{
	call_add_address(a, network);
	call_add_address(b, network);
}

static void drop_network(u32 network)
{
	call_drop_address(a, network);
	call_drop_address(b, network);
}

SCENARIO(two_equal_links_add_up, 2, 2)
{
	struct stream stream;
	u64 one, two;

	lay(0, 100, MSEC);
	lay(1, 100, MSEC);
	meet(1, NULL);
	stream = bulk(sim.seed ? 16384 : MIB);
	one = rate(&stream);
	add_network(1);
	two = rate(&stream);
	printf("# messages of %u: %llu Mbit/s on one link, %llu on two\n", stream.len, one, two);
	expect(one >= 85 && 10 * two >= 18 * one, "%llu and %llu Mbit/s", one, two);
}

/* The handshake takes either link, and the faster is the nearer or the farther. */
static u32 lay_unequal_links(void)
{
	u32 near = sim.seed & 1, fast = sim.seed >> 1 & 1;

	for (u32 network = 0; network < 2; network++)
		lay(network, network == fast ? 200 : 50, network == near ? 2 * MSEC : 10 * MSEC);
	return near;
}

SCENARIO(unequal_links_add_up, 4, 2)
{
	struct stream stream;
	u64 sum, both;

	lay_unequal_links();
	meet(1, NULL);
	stream = bulk(MIB);
	sum = rate(&stream);
	add_network(1);
	both = rate(&stream);
	drop_network(0);
	sum += rate(&stream);
	printf("# seed %llu: %llu Mbit/s apart, %llu together\n", sim.seed, sum, both);
	expect(sum >= 210 && 10 * both >= 9 * sum, "%llu of %llu Mbit/s", both, sum);
}

SCENARIO(small_messages_take_the_quicker_link, 4, 2)
{
	u32 near = lay_unequal_links();
	u64 both, alone;

	meet(2, NULL);
	both = round_trip();
	drop_network(!near);
	sim_run(100 * MSEC);
	alone = round_trip();
	printf("# seed %llu: %llu us with both links, %llu with the quicker\n", sim.seed,
	       both / USEC, alone / USEC);
	expect(alone < 3 * MSEC && 10 * both <= 12 * alone, "%llu and %llu ns", both, alone);
}

/* Either link, in either direction or both, under large messages and under small ones. */
SCENARIO(a_silent_link_is_left_and_taken_back, 12, 2)
{
	u32 network = sim.seed % 2, ways = 1 + sim.seed / 2 % 3;
	struct stream stream;
	u64 before;

	lay(0, 50, MSEC);
	lay(1, 50, MSEC);
	meet(2, NULL);
	stream = sim.seed < 6 ? bulk(32768) : (struct stream){ to_b, b, 64, 1, 2 };
	stream_for(&stream, 100 * MSEC);
	cut(1, network, ways & 1, ways & 2);
	expect_gap(&stream, 50 * MSEC);

	lay(0, 10, MSEC);
	lay(1, 10, MSEC);
	stream = (struct stream){ to_b, b, 32768, 16, 17 };
	stream_for(&stream, 500 * MSEC);
	expect(count_paths(to_b, RDGRAM_PATH_DEAD) && count_paths(to_b, RDGRAM_PATH_LIVE) == 1,
	       "the path is not shown as dead");
	cut(1, network, false, false);
	before = packets_on(network);
	stream_for(&stream, 1200 * MSEC);
	expect(packets_on(network) > before + 100, "the path is not used again");
}

static u64 packets_on_further_flows(void)
{
	struct rdgram_path_info paths[RDGRAM_PATHS_MAX];
	u64 count = 0;

	for (u32 i = call_query_paths(to_b, paths); i--;)
		count += paths[i].flow ? paths[i].packets : 0;
	return count;
}

/* A short outage has left a second flow there. Data on it would wait for another timeout. */
SCENARIO(a_spare_flow_on_a_silent_link_gets_no_data, 4, 2)
{
	u32 network = sim.seed % 2;
	struct stream stream;
	u64 before;

	lay(0, 20, 2 * MSEC);
	lay(1, 20, 2 * MSEC);
	meet(2, NULL);
	stream = (struct stream){ to_b, b, 4096, 64, 65 };
	stream_for(&stream, 200 * MSEC);
	cut(1, network, true, true);
	stream_for(&stream, 100 * MSEC);
	cut(1, network, false, false);
	stream_for(&stream, SEC);
	expect(count_paths(to_b, RDGRAM_PATH_SPARE), "no flow is spare");

	before = packets_on_further_flows();
	cut(1, network, true, true);
	stream_for(&stream, 500 * MSEC);
	expect(packets_on_further_flows() == before, "it is used on the word of an old answer");
}

static u32 route_in_use(void)
{
	return route_of(peer_of(to_b)->path.dest);
}

SCENARIO(a_dead_route_is_left, 8, 2)
{
	struct stream stream;

	lay(0, 10, MSEC);
	meet(1, NULL);
	stream = bulk(16384);
	stream_for(&stream, 100 * MSEC);
	if (sim.seed % 2)
		b->host->cable.dead_routes = BIT(route_of(peer_of(to_a())->path.dest));
	else
		a->host->cable.dead_routes = BIT(route_in_use());
	expect_gap(&stream, SEC);
}

SCENARIO(a_firewall_that_admits_one_flow_does_no_harm, 2, 2)
{
	struct rdgram_config config = default_config();
	struct stream stream;

	config.flows = 4;
	lay(0, 50, MSEC);
	sim.hosts[sim.seed].cable.one_flow = true;
	meet(1, &config);
	stream = bulk(MIB);
	expect(rate(&stream) >= 45 && count_paths(to_b, RDGRAM_PATH_LIVE) == 1, "it does");
	sim.hosts[sim.seed].cable.one_flow = false;
	sim_run(10 * SEC);
	expect(count_paths(to_b, RDGRAM_PATH_LIVE) == 4, "the other flows are never used");
}

/* In front of the sender, or of the receiver, whose last ACKs open the new mapping. */
SCENARIO(a_nat_moves, 4, 2)
{
	struct stream stream;

	lay(0, 10, sim.seed & 2 ? 40 * MSEC : MSEC);
	meet(1, NULL);
	stream = bulk(16384);
	for (int move = 0; move < 3; move++) {
		stream_for(&stream, 300 * MSEC);
		sim.hosts[sim.seed & 1].cable.nat_moves++;
		expect_gap(&stream, SEC);
	}
}

/* Both dial at once, and one of them an address that the other does not send from. */
SCENARIO(an_answer_from_a_second_address_proves_a_path, 10, 2)
{
	struct rdgram_addr alias = address_of(1, 0, true);
	struct rdgram_config config = default_config();
	struct message *back;

	sim.multipath = true;
	sim.aliases = true;
	a = open_at(0, NULL);
	/* A challenge of its own would move the path. */
	config.peer_timeout = 600 * SEC;
	b = open_at(1, &config);
	add_network(1);
	to_b = call_lookup(a, &alias);
	back = send_to(dial(b, 0), 1);
	transfer(to_b, b, 1);
	receive(a, 1);
	sim_wait(back->over, SEC);
	sim_run(20 * SEC);
	expect(!count_paths(to_b, RDGRAM_PATH_DEAD), "a path that works is dead");
}

SCENARIO(crossing_dials_outlive_the_address_of_one, 20, 2)
{
	struct rdgram_addr first = address_of(1, 0, false), second = address_on(1, &first);
	struct message *back;

	sim.multipath = true;
	sim.routed = true;
	a = open_at(0, NULL);
	b = open_at(1, NULL);
	add_network(1);
	to_b = call_lookup(a, &second);
	send_to(to_b, 1);
	back = send_to(dial(b, 0), 1);
	/* Both WELCOMEs are under way. */
	sim_run(3 * sim.weather.delay + sim.weather.delay / 2);
	call_drop_address(a, 1);
	sim_wait(back->over, SEC);
	expect(!back->status, "the send fails with %d", back->status);
}

/* Each end takes another pair for the first path, and so never hears of the other's own. */
SCENARIO(dials_that_crossed_on_two_networks_outlive_either_address, 20, 2)
{
	struct rdgram_addr first = address_of(1, 0, false), second = address_on(1, &first);
	struct message *out, *back;
	struct contact *from_b;

	sim.multipath = true;
	a = open_at(0, NULL);
	b = open_at(1, NULL);
	add_network(1);
	to_b = call_lookup(a, &second);
	from_b = dial(b, 0);
	out = send_to(to_b, 1);
	back = send_to(from_b, 1);
	sim_wait(out->over && back->over, SEC);
	sim_run(100 * MSEC);
	call_drop_address(sim.seed % 2 ? a : b, sim.seed % 2);
	out = send_to(to_b, 1);
	back = send_to(from_b, 1);
	sim_wait(out->over && back->over, SEC);
	expect(!out->status && !back->status, "the sends end with %d and %d", out->status,
	       back->status);
}

/* One end's first path leads to another address and port than the other end answers from. */
SCENARIO(dials_that_crossed_at_two_addresses_leave_no_path_dead, 8, 2)
{
	struct rdgram_config quiet = default_config();
	struct rdgram_addr second;
	struct contact *from_b;

	/* A probe from that end would move the path. */
	quiet.quiet = true;
	sim.multipath = true;
	sim.routed = true;
	sim.hosts[0].cable.nat_moves = 1;
	a = open_at(0, &quiet);
	b = open_at(1, NULL);
	call_add_address(a, 1);
	to_b = dial(a, 1);
	second = address_on(1, &a->name);
	second.id = a->name.id;
	from_b = call_lookup(b, &second);
	cut(0, 1, true, false);
	send_to(from_b, 1);
	send_to(to_b, 1);
	sim_run(2 * sim.weather.delay);
	cut(0, 1, false, false);
	sim_run(20 * SEC);
	expect(!from_b->status && !count_paths(from_b, RDGRAM_PATH_DEAD), "a path is dead");
}

/* Host 1 sends from another address than host 0 has dialled, so it looks like a stranger. */
SCENARIO(the_limit_on_replies_makes_no_proven_path_dead, 4, 2)
{
	struct rdgram_addr alias = address_of(1, 0, true);
	struct rdgram_config config = default_config();
	struct contact *from_b;

	sim.multipath = true;
	config.reply_rate = 1;
	config.quiet = true;
	a = open_at(0, &config);
	config = default_config();
	config.peer_timeout = 400 * MSEC;
	config.flows = 2;
	b = open_at(1, &config);
	to_b = call_lookup(a, &alias);
	from_b = dial(b, 0);
	send_to(to_b, 1);
	send_to(from_b, 1);
	for (int i = 0; i < 100; i++) {
		sim_run(50 * MSEC);
		expect(!from_b->status && !count_paths(from_b, RDGRAM_PATH_DEAD), "a path is dead");
	}
}

SCENARIO(long_paths_that_drop_ecn_cost_one_repeat, 4, 2)
{
	sim.weather.delay = 100 * MSEC;
	meet(2, NULL);
	sim_run(SEC);
	expect(count_paths(to_b, RDGRAM_PATH_LIVE) == 2, "a path is missing");
	for (u32 network = 0; network < 2; network++)
		cable_on(b->host, network)->drops_ecn = true;
	transfer(to_b, b, 1000);
	expect(counted(a, RDGRAM_C_RETRANSMITS) == 1, "%llu repeats",
	       counted(a, RDGRAM_C_RETRANSMITS));
}

/* Its frames would be dropped there. */
SCENARIO(a_path_is_not_used_until_the_other_end_can_prove_it, 4, 2)
{
	meet(1, NULL);
	cut(1, 1, true, true);
	add_network(1);
	sim_run(10 * MSEC);
	/* As if silent addresses had taken all its challenges. */
	peer_of(to_a())->paths->clock = sim.now + 32 * SEC;
	cut(1, 1, false, false);
	sim_run(SEC);
	expect(count_paths(to_b, RDGRAM_PATH_LIVE) == 1, "a path is live at one end alone");
	sim_wait(count_paths(to_b, RDGRAM_PATH_LIVE) == 2, 15 * SEC);
}

SCENARIO(a_host_that_knows_no_paths_gets_one, 2, 2)
{
	struct rdgram_config config = default_config();

	config.flows = 4;
	sim.hosts[sim.seed].old = true;
	meet(2, &config);
	transfer(to_b, b, MIB);
	expect(!peer_of(to_b)->paths && !peer_of(to_a())->paths && !packets_on(1), "it gets more");
}

SCENARIO(events_tell_of_a_path_that_comes_goes_and_returns, 1, 2)
{
	struct rdgram_config config = default_config();
	struct rdgram_event up, down;

	config.path_events = true;
	meet(2, &config);
	up = await_event(a->host, SEC);
	cut(1, 1, true, true);
	down = await_event(a->host, 4 * SEC);
	expect(up.type == RDGRAM_EVENT_PATH_UP && down.type == RDGRAM_EVENT_PATH_DOWN &&
	       up.count == down.count && network_of(&down.addr) == 1, "wrong events");
	sim_run(30 * SEC);
	cut(1, 1, false, false);
	expect(await_event(a->host, 3 * SEC).type == RDGRAM_EVENT_PATH_UP, "it does not return");
	call_drop_address(b, 1);
	expect(await_event(a->host, SEC).type == RDGRAM_EVENT_PATH_DOWN, "it is not retired");
	expect_no_event(a->host);
}

SCENARIO(a_candidate_is_found_where_the_first_address_is_not, 4, 3)
{
	struct rdgram_addr addr;

	sim.multipath = true;
	sim.weather.icmp = sim.seed & 1 ? 1000 : 0;
	a = open_at(0, NULL);
	b = open_at(1, NULL);
	addr = open_at(2, NULL)->name;
	add_network(1);
	cut(1, 0, true, true);
	to_b = call_lookup(a, &b->name);
	if (sim.seed & 2)
		call_add_candidate(to_b, &addr);
	addr = address_on(1, &b->name);
	call_add_candidate(to_b, &addr);
	transfer(to_b, b, MIB);
}

/* The link that the grant and the first probe would take is cut while the sender waits. */
SCENARIO(a_sender_that_waits_for_credit_finds_the_working_link, 2, 2)
{
	struct rdgram_config config = default_config();
	struct message *last;

	config.max_envelopes = RDGRAM_FIRST_CREDIT;
	lay(0, 100, sim.seed ? MSEC : 4 * MSEC);
	lay(1, 100, sim.seed ? 4 * MSEC : MSEC);
	meet(2, &config);
	for (int i = 0; i <= RDGRAM_FIRST_CREDIT; i++)
		last = send_to(to_b, 4000);
	sim_run(20 * MSEC);
	cut(1, !sim.seed, true, true);
	receive(b, RDGRAM_FIRST_CREDIT + 1);
	sim_wait(last->over, 300 * MSEC);
}

SCENARIO(a_pair_that_found_no_memory_is_opened_later, 30, 2)
{
	meet(1, NULL);
	call_add_address(a, 1);
	sim_run(MSEC);
	a->host->ailments.no_memory = 500;
	b->host->ailments.no_memory = 500;
	call_add_address(b, 1);
	sim_run(100 * MSEC);
	sim_heal();
	sim_run(20 * SEC);
	expect(count_paths(to_b, RDGRAM_PATH_LIVE) == 2 &&
	       count_paths(to_a(), RDGRAM_PATH_LIVE) == 2, "the second link is not used");
}

/* As when a laptop changes networks, and the new one takes a while to come up. */
SCENARIO(a_conversation_follows_to_an_address_that_is_slow_to_work, 2, 2)
{
	struct rdgram_config config = default_config();

	config.quiet = sim.seed;
	sim.routed = true;
	meet(1, &config);
	sim_run(20 * SEC);
	cut(0, 1, true, true);
	cut(0, 0, true, true);
	call_add_address(a, 1);
	call_drop_address(a, 0);
	sim_run(3 * SEC);
	cut(0, 1, false, false);
	sim_run(SEC);
	expect(!to_b->status && count_paths(to_b, RDGRAM_PATH_LIVE) == 1, "it has no path");
	transfer(to_a(), a, 1000);
}

static struct endpoint *heir;

/* Puts @heir at the address that b was opened with. */
static bool inherit(const struct rdgram_dest *dest, const u8 *packet, u32 size)
{
	if (rdgram_addr_same_place(&dest->to, &b->name))
		network_inject(&dest->from, &heir->name, packet, size, size);
	else if (dest->host == heir->host)
		network_inject(&b->name, &dest->to, packet, size, size);
	else
		return true;
	return false;
}

/* It gets packets that were meant for the other, or begins a conversation of its own. */
SCENARIO(an_endpoint_that_takes_a_dropped_address_ends_nothing, 2, 3)
{
	struct message *message;

	lay(1, 100, 10 * MSEC);
	meet(2, NULL);
	heir = open_at(2, NULL);
	sim.forged = true;
	sim.filter = inherit;
	call_drop_address(b, 0);
	sim_run(sim.seed * 100 * MSEC);
	message = send_to(sim.seed ? dial(heir, 0) : to_b, 1);
	sim_run(SEC);
	expect(message->over && !message->status && !to_b->status, "the peer ends with %d",
	       to_b->status);
}

SCENARIO(a_restart_is_noticed_quickly_with_several_paths, 2, 2)
{
	struct message *message;

	lay(sim.seed, 100, MSEC);
	meet(2, NULL);
	host_crash(b->host);
	call_add_address(open_at(1, NULL), 1);
	message = send_to(to_b, 1);
	sim_wait(message->status == -ECONNRESET, 100 * MSEC);
}

static struct rdgram_wire_path answer;
static u32 strayed;

static bool watch(const struct rdgram_dest *dest, const u8 *packet, u32 size)
{
	const struct rdgram_wire_path *path = (const void *)packet;

	if (dest->host == b->host && path->header.type == RDGRAM_PKT_PATH && path->answer.secret)
		answer = *path;
	if (host_at(&dest->to)->index == 2) {
		expect(path->header.type == RDGRAM_PKT_PATH, "a stranger gets more than that");
		strayed++;
	}
	return true;
}

static void sign(struct rdgram_wire_path *packet)
{
	packet->mac = rdgram_handshake_sign(b->ep, packet, offsetof(typeof(*packet), mac));
}

/* Repeated, made up by somebody who has the key, and repeated too late from the right place. */
SCENARIO(a_replayed_or_forged_answer_moves_nothing, 3, 3)
{
	struct rdgram_addr from = address_of(2, 0, false);
	struct rdgram_wire_path old;

	meet(1, NULL);
	sim.filter = watch;
	answer.answer.secret = 0;
	for (int move = 0; move < 2; move++) {
		old = answer;
		b->host->cable.nat_moves++;
		transfer(to_a(), a, 1);
	}
	expect(old.answer.secret, "no answer was seen");
	if (sim.seed == 1) {
		old.answer.time = cpu_to_be64(sim.now ^ to_b->cid);
		sign(&old);
	} else if (sim.seed == 2) {
		from = b->name;
		from.port += (peer_of(to_b)->path.dest->to.port - from.port) / 2;
	}
	network_inject(&from, &a->name, sim.seed ? &old : &answer, sizeof(old), sizeof(old));
	sim_run(MSEC);
	expect(!route_obstacle(peer_of(to_b)->path.dest) &&
	       host_at(&peer_of(to_b)->path.dest->to) == b->host, "the path has moved");
	transfer(to_b, b, 100000);
}

/* Its lists name the same stranger under ever new ids. */
SCENARIO(a_peer_that_names_a_stranger_causes_few_challenges, 1, 3)
{
	struct rdgram_addr stranger = address_of(2, 0, false);
	struct stream stream;

	meet(1, NULL);
	sim.filter = watch;
	strayed = 0;
	stream = (struct stream){ to_b, b, 1000, 1, 2 };
	for (int round = 0; round < 200; round++) {
		int id;

		host_lock(b->host);
		id = rdgram_local_add(b->ep, &stranger, 1472, 0);
		rdgram_paths_get(peer_of(to_a()))->tell_due = true;
		rdgram_peer_schedule(peer_of(to_a()));
		host_unlock(b->host);
		rdgram_local_drop(b->ep, id);
		stream_for(&stream, MSEC);
		sim_run(99 * MSEC);
	}
	expect(strayed >= 8 && strayed <= 8 + 20 / 4, "%u challenges in 20 s", strayed);
}

TEST_HARNESS_MAIN
