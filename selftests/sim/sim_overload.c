// SPDX-License-Identifier: GPL-2.0 OR MIT
/* P14: thousands of handshakes and probes make peers slow, and not dead. */
#include "scenario.h"

static struct contact *dial_port(struct endpoint *from, u32 host, u32 port)
{
	struct rdgram_addr addr = address_of(host, port, false);

	return call_lookup(from, &addr);
}

static u64 total(enum rdgram_counter counter)
{
	struct endpoint *endpoint;
	u64 sum = 0;

	list_for_each_entry(endpoint, &sim.endpoints, node)
		sum += counted(endpoint, counter);
	return sum;
}

static void await_sends(u64 limit)
{
	u64 deadline = sim.now + limit;
	struct host *host;

	for_each_host(host)
		while (!list_empty(&host->requests) && sim_step(deadline))
			;
	expect(sim.now < deadline && !total(RDGRAM_C_SENDS_FAILED) && !total(RDGRAM_C_PEERS_ENDED),
	       "%llu sends fail", total(RDGRAM_C_SENDS_FAILED));
}

static void open_all(u32 first_host, const struct rdgram_config *config)
{
	sim.large = true;
	for (u32 host = first_host; host < sim.nr_hosts; host++)
		for (u32 port = 0; port < PORTS; port++)
			endpoint_open(&sim.hosts[host], port, config);
}

/* Returns how many messages that is. */
static u32 send_to_all(struct endpoint *from, u32 first_host)
{
	u32 count = 0;

	host_lock(from->host);
	for (u32 host = first_host; host < sim.nr_hosts; host++) {
		for (u32 port = 0; port < PORTS; port++) {
			if (sim.hosts[host].port[port] == from)
				continue;
			send_to(dial_port(from, host, port), 64);
			count++;
		}
	}
	host_unlock(from->host);
	return count;
}

SCENARIO(four_thousand_peers_are_dialled_over_a_slow_link, 2, 1 + 4000 / PORTS)
{
	struct endpoint *from = open_at(0, NULL);

	shape(&from->host->cable.uplink, 2, sim.seed ? 100000 : 3000);
	shape(&from->host->cable.port, 2, sim.seed ? 100000 : 3000);
	open_all(1, NULL);
	send_to_all(from, 1);
	await_sends(30 * SEC);
}

static void dial_silent_addresses(struct endpoint *from, u32 first_host)
{
	sim.large = true;
	for (u32 host = first_host; host < sim.nr_hosts; host++)
		sim.hosts[host].cable.deaf = true;
	send_to_all(from, first_host);
}

SCENARIO(silent_addresses_hold_up_no_dial_for_long, 1, 2 + DIV_ROUND_UP(1000, PORTS))
{
	struct endpoint *from = open_at(0, NULL), *to = open_at(1, NULL);
	u64 start = sim.now;

	dial_silent_addresses(from, 2);
	transfer(dial(from, 1), to, 1);
	expect(sim.now - start < 100 * MSEC, "it takes %llu ms", (sim.now - start) / MSEC);
	sim_wait(list_empty(&from->host->requests), from->config.peer_timeout + 8 * SEC);
	expect(counted(from, RDGRAM_C_TX_PACKETS) < 2000 * (sim.now - start) / SEC, "%llu packets",
	       counted(from, RDGRAM_C_TX_PACKETS));
}

SCENARIO(a_peer_that_started_late_slows_no_other_dial, 1, 3)
{
	struct endpoint *from = open_at(0, NULL), *to = open_at(1, NULL);
	struct message *message;
	u64 packets;

	sim.hosts[1].cable.deaf = true;
	sim.hosts[2].cable.deaf = true;
	message = send_to(dial(from, 1), 1);
	sim_run(4 * SEC);
	to->host->cable.deaf = false;
	sim_wait(message->over, SEC);
	packets = counted(from, RDGRAM_C_TX_PACKETS);
	send_to(dial(from, 2), 1);
	sim_run(100 * MSEC);
	expect(counted(from, RDGRAM_C_TX_PACKETS) - packets >= 3, "its HELLO is not repeated");
}

static void all_to_all(u32 packets_per_message)
{
	struct endpoint *endpoint;
	u64 messages = 0;

	open_all(0, NULL);
	list_for_each_entry(endpoint, &sim.endpoints, node)
		messages += send_to_all(endpoint, 0);
	await_sends(60 * SEC);
	printf("# %llu packets for %llu messages\n", total(RDGRAM_C_TX_PACKETS), messages);
	expect(total(RDGRAM_C_TX_PACKETS) <= packets_per_message * messages, "too many");
}

SCENARIO(two_hundred_ranks_start_at_once_on_slow_processors, 1, 13)
{
	struct host *host;

	for_each_host(host)
		host->processor = (struct server){ .ns_per_packet = 100 * USEC, .queue = 1000 };
	all_to_all(8);
}

/* Eight HELLOs from each of a host's endpoints are four times what its queue holds. */
static void start_behind_short_queues(u64 ns_per_packet)
{
	struct host *host;

	for_each_host(host)
		host->cable.port = (struct server){ .ns_per_packet = ns_per_packet, .queue = 32 };
	all_to_all(10);
}

SCENARIO(ranks_start_at_once_behind_short_queues, 12, 5)
{
	start_behind_short_queues(1250 * USEC);
}

/* At 31 packets a second for each endpoint, some other seeds lose a peer or need more packets. */
SCENARIO(ranks_start_at_once_near_the_least_rate, 1, 5)
{
	start_behind_short_queues(2 * MSEC);
}

static u64 probes_in(struct endpoint *endpoint, u64 time)
{
	u64 before = counted(endpoint, RDGRAM_C_TX_PACKETS);

	sim_run(time);
	return counted(endpoint, RDGRAM_C_TX_PACKETS) - before;
}

SCENARIO(peers_that_stop_answering_slow_dials_for_a_while, 1, 2 + DIV_ROUND_UP(1000, PORTS))
{
	struct endpoint *from = open_at(0, NULL);
	u64 slowed;

	sim.weather.delay = MSEC;
	for (u32 port = 0; port < 4; port++) {
		endpoint_open(&sim.hosts[1], port, NULL);
		send_to(dial_port(from, 1, port), 1);
	}
	/* Their challenges are on the way. */
	sim_wait(total(RDGRAM_C_TX_PACKETS) == 4 + 4, SEC);
	host_crash(&sim.hosts[1]);
	sim.hosts[1].cable.deaf = true;
	dial_silent_addresses(from, 2);
	sim_run(400 * MSEC);
	slowed = probes_in(from, 500 * MSEC);
	expect(slowed < 50, "%llu HELLOs", slowed);
	sim_run(SEC);
	expect(probes_in(from, 500 * MSEC) > 150, "it stays slow");
	sim_wait(list_empty(&from->host->requests), 3 * from->config.peer_timeout);
}

/* The server's queue lasts 8 s, and a probe a second from each client would keep it full. */
SCENARIO(probes_do_not_keep_a_slow_host_overloaded, 1, 17)
{
	struct rdgram_config patient = default_config();
	struct endpoint *server, *client;
	u64 start;

	patient.peer_timeout = 3600 * SEC;
	server = open_at(0, &patient);
	open_all(1, &patient);
	list_for_each_entry(client, &sim.endpoints, node)
		if (client != server)
			transfer(dial(client, 0), server, 1);

	server->host->processor = (struct server){ .ns_per_packet = 4 * MSEC, .queue = 2000 };
	start = sim.now;
	receive(server, 16 * PORTS);
	list_for_each_entry(client, &sim.endpoints, node)
		if (client != server)
			send_to(dial(client, 0), 32000);
	await_sends(600 * SEC);
	/* The data alone takes the server 24 s. */
	printf("# it takes %llu s\n", (sim.now - start) / SEC);
	expect(sim.now - start < 60 * SEC, "too long");
}

SCENARIO(late_answers_put_off_probes_but_hide_no_crash, 2, 14)
{
	struct rdgram_config quiet = default_config();
	struct endpoint *from = open_at(0, NULL);
	u64 prompt, late, timeout = from->config.peer_timeout;

	quiet.quiet = true;
	open_all(1, &quiet);
	send_to_all(from, 1);
	await_sends(SEC);
	prompt = probes_in(from, 6 * timeout);
	sim.weather.delay = 20 * MSEC;
	late = probes_in(from, 6 * timeout);
	expect(late < prompt * 2 / 3, "%llu probes, against %llu", late, prompt);
	expect_no_event(from->host);

	host_crash(&sim.hosts[1]);
	sim_wait(counted(from, RDGRAM_C_PEERS_ENDED) == PORTS, 4 * timeout);
}

static struct contact *rest_in_peace(void)
{
	struct rdgram_config config = default_config();
	struct contact *contact;
	u64 packets;

	config.quiet = true;
	contact = dial(open_at(0, &config), 1);
	transfer(contact, open_at(1, &config), 1);
	sim_run(SEC);
	packets = total(RDGRAM_C_TX_PACKETS);
	sim_run(5 * config.peer_timeout);
	expect(total(RDGRAM_C_TX_PACKETS) == packets, "an idle peer is probed");
	return contact;
}

SCENARIO(a_quiet_endpoint_probes_only_a_peer_that_it_waits_for, 2, 2)
{
	struct contact *contact = rest_in_peace();
	struct endpoint *endpoint = contact->endpoint;
	u64 start = sim.now;

	host_crash(&sim.hosts[1]);
	if (sim.seed)
		send_to(contact, 1);
	else
		call_recv(endpoint, contact, RDGRAM_OP_RECV, &(struct call){ .len = 1 });
	sim_wait(contact->status, endpoint->config.peer_timeout + MSEC);
	expect(contact->status == -EHOSTDOWN && sim.now - start >= endpoint->config.peer_timeout,
	       "%d after %llu ms", contact->status, (sim.now - start) / MSEC);
}

TEST_HARNESS_MAIN
