// SPDX-License-Identifier: GPL-2.0 OR MIT
/* P14 on networks that are larger and faster than a guest's. Each case prints its figures. */
#include <stdlib.h>

#include "scenario.h"

#define SENDERS		1000
#define BULK_SENDERS	16
#define PINGS		4000
#define FIRST_WINDOW	10	/* packets */

/* 100 Gbit/s and a round trip of 10 µs. The switch has 1 MB for each port, and marks nothing. */
static struct endpoint *data_centre(void)
{
	struct host *host;

	sim.large = true;
	sim.weather.delay = 5 * USEC;
	sim.weather.merge = 1000;
	sim.weather.prompt = true;
	for_each_host(host) {
		shape(&host->cable.uplink, 100000, 64 * MIB);
		shape(&host->cable.port, 100000, 1000000);
	}
	return open_at(0, NULL);
}

static u64 sent_by_all(enum rdgram_counter counter)
{
	u64 sum = 0;

	for (u32 i = 1; i < sim.nr_hosts; i++)
		sum += counted(sim.hosts[i].port[0], counter);
	return sum;
}

SCENARIO(a_thousand_senders_fill_one_link, 1, 1 + SENDERS)
{
	struct endpoint *sink = data_centre();
	struct server *port = &sink->host->cable.port;
	u64 start = sim.now, ideal = time_on(port, (u64)SENDERS * MIB), later, packets;

	receive(sink, SENDERS);
	for (u32 i = 1; i <= SENDERS; i++)
		send_to(dial(open_at(i, NULL), 0), MIB);
	sim_wait(list_empty(&sink->host->requests), 4 * ideal);
	packets = sent_by_all(RDGRAM_C_TX_PACKETS);
	later = rdgram_left(port->dropped, SENDERS * FIRST_WINDOW);
	printf("# payload at %.1f%% of the link; %.2f%% lost, %.2f%% beyond first windows\n",
	       100.0 * ideal / (sim.now - start), 100.0 * port->dropped / packets,
	       100.0 * later / packets);
	expect(9 * (sim.now - start) <= 10 * ideal && 100 * later < packets &&
	       !sent_by_all(RDGRAM_C_PEERS_ENDED), "too slow, or too much loss");
}

static int compare(const void *a, const void *b)
{
	return (*(const u64 *)a > *(const u64 *)b) - (*(const u64 *)a < *(const u64 *)b);
}

static struct contact *bulk[BULK_SENDERS];
static struct timer arrivals;

/* In each microsecond, a transfer of 1 MiB begins with the chance that gives a load of 80%. */
static void bulk_arrives(struct timer *timer)
{
	u64 gap = time_on(&sim.hosts[0].cable.port, MIB / 1436 * 1514) * 100 / 80, wait = USEC;

	receive(sim.hosts[0].port[0], 1);
	send_to(bulk[below(BULK_SENDERS)], MIB);
	while (below(gap) >= USEC)
		wait += USEC;
	timer_start(timer, wait);
}

static u64 round_trip(struct contact *client)
{
	const struct call call = { .flags = RDGRAM_F_TAGGED, .len = 64 };
	struct message *message = call_send(client, &call);
	u64 start = sim.now;

	call_recv(sim.hosts[0].port[0], NULL, RDGRAM_OP_RECV, &call);
	call_recv(client->endpoint, NULL, RDGRAM_OP_RECV, &call);
	sim_wait(message->received, SEC);
	message = call_send(client->partner, &call);
	sim_wait(message->received, SEC);
	return sim.now - start;
}

SCENARIO(small_messages_stay_quick_among_bulk_transfers, 1, 2 + BULK_SENDERS)
{
	struct endpoint *sink = data_centre();
	struct contact *client = dial(open_at(1 + BULK_SENDERS, NULL), 0);
	u64 times[PINGS], idle, median, p99, start, bytes;

	round_trip(client);
	idle = round_trip(client);
	for (u32 i = 0; i < BULK_SENDERS; i++)
		bulk[i] = dial(open_at(1 + i, NULL), 0);
	timer_init(&arrivals, bulk_arrives);
	timer_start(&arrivals, 0);
	/* Until its first loss, a sender takes the queue for a deep one. */
	sim_run(300 * MSEC);
	start = sim.now;
	bytes = counted(sink, RDGRAM_C_RX_BYTES);
	for (u32 i = 0; i < PINGS; i++) {
		u64 next = sim.now + 50 * USEC;

		times[i] = round_trip(client);
		sim_run(rdgram_left(next, sim.now));
	}
	timer_cancel(&arrivals);
	bytes = counted(sink, RDGRAM_C_RX_BYTES) - bytes;
	qsort(times, PINGS, sizeof(*times), compare);
	median = times[PINGS / 2];
	p99 = times[PINGS * 99 / 100];
	printf("# payload at %.0f%% of the link; idle %.1f us, median %.1f us, p99 %.1f us\n",
	       100.0 * time_on(&sink->host->cable.port, bytes) / (sim.now - start), idle / 1e3,
	       median / 1e3, p99 / 1e3);
	expect(p99 <= 5 * idle, "the queue is too long");
}

SCENARIO(one_stream_fills_a_long_fat_path, 1, 2)
{
	struct rdgram_config config = default_config();
	struct server *port = &sim.hosts[1].cable.port;
	u64 start = sim.now, step = 250 * MSEC, load = 0;
	struct contact *contact;
	struct endpoint *to;

	config.window = 64 * MIB;
	sim.large = true;
	sim.weather.delay = 25 * MSEC;
	sim.weather.merge = 1000;
	shape(port, 10000, 62500000);
	to = open_at(1, &config);
	contact = dial(open_at(0, &config), 1);
	receive(to, 1);
	send_to(contact, BIT_ULL(40));
	/* It must hold for a second. */
	for (u32 held = 0; held < 4; held = load >= 900 ? held + 1 : 0) {
		u64 before = counted(to, RDGRAM_C_RX_BYTES);

		expect(sim.now - start < 5 * SEC, "only %llu%% of the link", load / 10);
		sim_run(step);
		load = 1000 * time_on(port, counted(to, RDGRAM_C_RX_BYTES) - before) / step;
	}
	printf("# payload at 90%% of the link after %.2f s, and then at %.1f%%\n",
	       (sim.now - start - 4 * step) / 1e9, load / 10.0);
	call_discard(contact->endpoint, contact);
}

TEST_HARNESS_MAIN
