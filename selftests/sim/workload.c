// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One random run: a network, hosts on it, and what they do. */
#include "sim.h"

/* A network that loses no more than this, at the default timeout, must end no peer. */
#define USABLE_LOSS	50

static bool tight, hasty, keyed;

static u32 sometimes(u32 in_runs, u32 low, u32 high)
{
	return chance(in_runs) ? spread(low, high) : 0;
}

static void choose_weather(void)
{
	struct weather *weather = &sim.weather;

	weather->delay = chance(50) ? spread(MSEC, 40 * MSEC) : spread(2 * USEC, MSEC);
	weather->loss = sometimes(600, 4, 300);
	weather->burst = sometimes(150, 1, 15);
	weather->duplicate = sometimes(400, 4, 250);
	weather->reorder = sometimes(500, 8, 500);
	weather->straggle = sometimes(250, 2, 30);
	weather->straggle_time = spread(MSEC, 3 * SEC);
	weather->replay = sometimes(250, 8, 300);
	weather->mark = sometimes(200, 4, 300);
	weather->cut = chance(300) ? 1000 : sometimes(600, 100, 900);
	weather->merge = sometimes(600, 250, 1000);
	weather->icmp = sometimes(600, 250, 1000);
	weather->pause = sometimes(150, 8, 200);
	trace(NULL, "delay %llu ns; in 1000: loss %u burst %u duplicate %u reorder %u straggle %u",
	      weather->delay, weather->loss, weather->burst, weather->duplicate, weather->reorder,
	      weather->straggle);
}

static void choose_cable(struct cable *cable)
{
	if (chance(200))
		cable->mtu = chance(500) ? 8972 : 1024;
	cable->drops_ecn = chance(50);
	if (chance(150)) {
		cable->port.ns_per_kb = spread(100, 80000);
		cable->port.queue = spread(20000, 200000);
		cable->port.mark_above = chance(300) ? cable->port.queue / 3 : 0;
	}
	if (chance(100)) {
		cable->uplink.ns_per_kb = spread(100, 80000);
		cable->uplink.queue = spread(20000, 2000000);
	}
	if (!sim.multipath)
		return;
	cable->delay = sometimes(400, USEC, 10 * MSEC);
	cable->loss = sometimes(150, 4, 300);
	cable->one_flow = chance(200);
}

static void choose_host(struct host *host)
{
	struct ailments *ailments = &host->ailments;

	if (chance(150))
		host->core.peer_send_limit = spread(1, 32);
	host->shares = chance(sim.multipath ? 80 : 250);
	if (chance(200))
		host->max_parts = spread(1, 16);
	if (chance(400))
		host->max_notices = spread(1, 8);
	host->old = chance(60);
	if (chance(50))
		host->receive_mtu = 1024;
	for (u32 network = 0; network < (sim.multipath ? NETWORKS : 1); network++)
		choose_cable(cable_on(host, network));
	if (chance(50)) {
		host->processor.ns_per_packet = spread(100, 50000);
		host->processor.queue = spread(300, 1000);
	}
	ailments->no_memory = sometimes(120, 4, 200);
	ailments->short_copy = sometimes(300, 30, 500);
	ailments->slow_copy = sometimes(500, 30, 1000);
	ailments->few_steps = sometimes(500, 30, 1000);
	ailments->behind = sometimes(700, 100, 900);
	ailments->lag = sometimes(600, USEC, 4 * MSEC);
}

/* Opens an endpoint with settings that suit the run. */
void workload_open(struct host *host, u32 port)
{
	struct rdgram_config config = default_config();
	struct endpoint *endpoint;

	if (tight && chance(700))
		config.budget = spread(4096, 1 << 20);
	if (tight && chance(700))
		config.window = spread(65536, 262144);
	if (tight && chance(500))
		config.max_envelopes = spread(RDGRAM_FIRST_CREDIT, 64);
	if (tight && chance(100))
		config.max_peers = spread(1, 4);
	if (tight && chance(200))
		config.max_regions = spread(1, 4);
	if (hasty) {
		config.peer_timeout = spread(100 * MSEC, 10 * SEC);
		config.max_handshakes = chance(200) ? 1 : config.max_handshakes;
		config.reply_rate = chance(200) ? spread(1, 100) : config.reply_rate;
	}
	if (chance(400))
		config.stall_time = spread(10 * MSEC, SEC);
	if (chance(300))
		config.ignore_hint = BIT_ULL(63);
	config.patient = chance(200);
	config.quiet = chance(200);
	config.newreno = chance(200);
	if (keyed)
		config.key.key[0] = 1 + chance(150);
	config.flows = sim.multipath && chance(300) ? spread(2, RDGRAM_FLOWS_MAX) : 1;
	config.path_events = chance(500);
	endpoint = endpoint_open(host, port, &config);
	for (u64 count = sim.multipath ? below(2 * NETWORKS) : 0; count; count--)
		do_add_address(endpoint);
	for (u64 count = sim.one_sided ? 1 + below(3) : 0; count; count--)
		do_register(endpoint);
}

static bool usable(struct host *host)
{
	const struct weather *weather = &sim.weather;
	u32 loss = weather->loss + weather->straggle + 2 * host->ailments.no_memory;

	for (u32 network = 0; network < NETWORKS; network++)
		loss += cable_on(host, network)->loss;
	return !hasty && !weather->burst && loss <= USABLE_LOSS;
}

/* Most calls come close enough together to race; a few leave time for timeouts. */
static u64 some_gap(u64 pace)
{
	if (chance(8))
		return spread(10 * MSEC, 15 * SEC);
	return chance(300) ? 0 : spread(100, pace);
}

/* With @nr_hosts 0, a small run of one to four. */
void workload_run(u64 seed, u32 nr_hosts)
{
	struct host *host;
	u64 pace, count;

	report_failures("# failed; replay it with: build/sim/soak -v -H %u -s %llu\n", nr_hosts,
			seed);
	random_seed(~seed);
	sim_begin(seed, nr_hosts ?: chance(600) ? 2 : 1 + below(4));
	tight = chance(500);
	hasty = chance(200);
	keyed = chance(150);
	sim.aliases = chance(150);
	sim.multipath = chance(400);
	sim.routed = chance(500);
	choose_weather();
	actions_choose(false);
	for_each_host(host) {
		choose_host(host);
		workload_open(host, 0);
		if (chance(200))
			workload_open(host, 1);
		for (u32 place = 2; host->shares && place < 2 * MEMBERS && chance(700); place += 2)
			workload_open(host, place);
		if (!usable(host))
			excuse(host, NULL, SILENT, RDGRAM_NEVER);
	}

	pace = spread(sim.weather.delay, 100 * sim.weather.delay) / sim.nr_hosts + 100;
	for (count = spread(8, 63) * sim.nr_hosts; count; count--) {
		action_take(&sim.hosts[below(sim.nr_hosts)]);
		sim_run(below(sim.nr_hosts) < 4 ? some_gap(pace) : below(pace));
	}

	sim_heal();
	if (hasty)
		for_each_host(host)
			excuse(host, NULL, SILENT, RDGRAM_NEVER);
	sim_settle();
	if (chance(300)) {
		sim_idle();
		sim_settle();
	}
	sim_end();
}
