// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Many peers of one server, which are quiet and then burst. */
#include "scenario.h"

#define CROWD		1000
/* What a memory.max of 64 MiB gives an endpoint. */
#define SHARE		(16 * MIB)

static struct endpoint *server;
static struct contact *clients[CROWD];
static u32 nr_opened;

static void serve(u64 memory, const struct rdgram_config *config)
{
	sim.hosts[0].ailments.budget = memory;
	sim.hosts[0].limited = memory != U64_MAX;
	server = open_at(0, config);
	nr_opened = 0;
}

static struct contact *new_client(void)
{
	u32 n = nr_opened++, hosts = sim.nr_hosts - 1;

	return dial(endpoint_open(&sim.hosts[1 + n % hosts], n / hosts, NULL), 0);
}

/* Returns how many of the sends were not refused. */
static u32 burst(struct contact *client, u32 count, u64 len)
{
	struct host *host = client->endpoint->host;
	u32 sent = 0;

	host_lock(host);
	while (sent < count && call_send(client, &(struct call){ .len = len }))
		sent++;
	host_unlock(host);
	return sent;
}

static void receive_waiting(void)
{
	host_lock(server->host);
	receive(server, server->ep->unexpected.nr);
	host_unlock(server->host);
}

/* The server receives as the messages come. Returns how long they take. */
static u64 stream(struct contact *client, u32 count)
{
	u64 start = sim.now;

	while (count || peer_of(client)->tx.nr_sends) {
		count -= burst(client, count, 64);
		sim_run(sim.weather.delay);
		if (server->ep->unexpected.nr)
			receive_waiting();
		expect(sim.now - start < 20 * SEC, "the messages do not all arrive");
	}
	return sim.now - start;
}

static void gather(u32 count, u32 messages)
{
	for (u32 i = 0; i < count; i++) {
		clients[i] = new_client();
		stream(clients[i], messages);
	}
}

static u64 promised(void)
{
	struct rdgram_peer *peer;
	u64 sum = 0;

	list_for_each_entry(peer, &server->ep->directory.peers, node)
		sum += peer->credit.limit - peer->rx.seq;
	return sum;
}

static void newcomer_beside(u32 messages_each)
{
	const u32 count = 6000;
	struct contact *first;
	u64 alone, beside;

	serve(SHARE, NULL);
	server->host->cable.port.ns_per_kb = 800;
	server->host->cable.port.queue = MIB;
	first = new_client();
	alone = stream(first, count);
	call_discard(first->endpoint, first);
	gather(CROWD, messages_each);
	sim_run(200 * MSEC);
	beside = stream(new_client(), count);
	printf("# beside %u quiet peers that sent %u each: %llu%% of the lone rate\n", CROWD,
	       messages_each, 100 * alone / beside);
	expect(10 * alone >= 8 * beside, "%llu ns alone, and %llu ns now", alone, beside);
}

SCENARIO(a_newcomer_streams_beside_a_thousand_quiet_peers, 1, MANY_HOSTS)
{
	newcomer_beside(1);
}

SCENARIO(a_newcomer_streams_beside_a_thousand_that_were_busy, 1, MANY_HOSTS)
{
	newcomer_beside(40);
}

/* The invariants check the limits at every step. */
SCENARIO(quiet_peers_that_burst_stay_within_the_limits, 12, 17)
{
	const u64 memory = spread(MIB, 2 * MIB), longest = chance(500) ? 8 : 8000;
	const u32 count = 40 + below(60);

	serve(memory, NULL);
	sim.weather.loss = chance(500) ? 30 : 0;
	sim.weather.reorder = below(300);
	sim.weather.duplicate = below(100);
	sim.weather.replay = below(20);
	gather(count, spread(1, 60));
	for (int round = 0; round < 3; round++) {
		sim_run(spread(MSEC, 5 * SEC));
		for (u32 i = 0; i < count; i++)
			burst(clients[i], spread(1, 120), 1 + below(longest));
		sim_run(50 * MSEC);
		expect((server->ep->nr_msgs + promised()) * sizeof(struct rdgram_msg) <=
		       memory + count * RDGRAM_FIRST_CREDIT * sizeof(struct rdgram_msg),
		       "%llu envelopes and %llu of credit", server->ep->nr_msgs, promised());
		if (chance(500))
			receive_waiting();
	}
}

SCENARIO(credit_that_is_recalled_survives_a_bad_network, 30, 9)
{
	u64 skipped = 0;

	serve(MIB, NULL);
	sim.weather.loss = 40;
	sim.weather.reorder = 300;
	sim.weather.duplicate = 100;
	sim.weather.replay = 20;
	gather(8, 100);
	for (int round = 0; round < 30; round++) {
		sim_run(below(100 * MSEC));
		stream(clients[below(8)], 50);
		burst(clients[below(8)], 2, 1000);
	}
	for (int i = 0; i < 8; i++)
		skipped += !!peer_of(clients[i])->tx.skip;
	expect(skipped, "nobody skips");
}

static bool mute_the_crowd(const struct rdgram_dest *dest, const u8 *packet, u32 size)
{
	return !dest->host->index || dest->host->index == sim.nr_hosts - 1;
}

SCENARIO(peers_that_keep_their_credit_leave_another_its_max_envelopes, 1, 42)
{
	struct rdgram_config config = default_config();
	struct contact *busy;

	config.max_envelopes = 1000;
	serve(2ULL * MIB, &config);
	gather(sim.nr_hosts - 2, 100);
	sim.filter = mute_the_crowd;
	busy = new_client();
	burst(busy, config.max_envelopes + 1, 8);
	sim_wait(server->ep->unexpected.nr == config.max_envelopes, 100 * MSEC);
}

SCENARIO(peers_whose_reserves_are_full_do_not_fill_the_pool_with_promises, 1, MANY_HOSTS)
{
	const u64 memory = 2ULL * MIB;
	const u32 crowd = memory / sizeof(struct rdgram_msg) / RDGRAM_FIRST_CREDIT * 5 / 8;

	serve(memory, NULL);
	for (u32 i = 0; i < crowd; i++) {
		burst(new_client(), RDGRAM_FIRST_CREDIT, 8);
		sim_wait(server->ep->unexpected.nr == (i + 1) * RDGRAM_FIRST_CREDIT, SEC);
	}
	/* Long enough for liveness probes, whose answers carry credit too. */
	sim_run(6 * SEC);
	burst(new_client(), 500, 8);
	sim_wait(server->ep->unexpected.nr == crowd * RDGRAM_FIRST_CREDIT + 500, SEC);
}

SCENARIO(an_idle_endpoint_gives_back_credit_when_its_share_shrinks, 1, 9)
{
	const u64 less = SHARE / 32;

	serve(SHARE, NULL);
	gather(8, 1000);
	expect(promised() * sizeof(struct rdgram_msg) > less, "only %llu promised", promised());
	server->host->ailments.budget = less;
	sim_wait(promised() * sizeof(struct rdgram_msg) <= less * 3 / 4, 10 * SEC);
}

SCENARIO(newcomers_are_busy_once_memory_does_not_cover_their_first_credit, 1, MANY_HOSTS)
{
	const u64 memory = MIB / 4;
	struct message *message;

	serve(memory, NULL);
	do {
		message = send_to(new_client(), 8);
		sim_wait(message->over, SEC);
		expect(sizeof(struct rdgram_msg) * RDGRAM_FIRST_CREDIT *
		       server->ep->directory.nr_peers <= memory,
		       "%u peers", server->ep->directory.nr_peers);
	} while (!message->status);
	expect(message->status == -EBUSY && nr_opened > 20, "client %u gets %d", nr_opened,
	       message->status);
}

TEST_HARNESS_MAIN
