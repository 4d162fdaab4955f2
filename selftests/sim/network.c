// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The way from one host to another, and what befalls a packet on it. */
#include <stdlib.h>

#include "sim.h"

/* A packet in the queue of its host's own interface. */
struct departure {
	struct timer timer;
	struct rdgram_dest dest;
	struct rdgram_netbuf *buf;
	bool ecn;
};

static bool weather_loses(struct cable *cable)
{
	if (chance(sim.weather.burst))
		cable->burst = spread(2, 40);
	if (!cable->burst)
		return chance(sim.weather.loss + cable->loss);
	cable->burst--;
	return true;
}

static u64 weather_delay(void)
{
	const struct weather *weather = &sim.weather;

	if (chance(weather->straggle))
		return spread(weather->delay, weather->delay + weather->straggle_time);
	return weather->delay + (chance(weather->reorder) ? below(4 * weather->delay) : 0);
}

/* Why the packet will not arrive, or NULL. */
static const char *obstacle(const struct rdgram_dest *dest, const u8 *data, u32 size, u32 stride,
			    bool ecn)
{
	struct cable *near = cable_at(&dest->from), *far = cable_at(&dest->to);
	const char *fate = route_obstacle(dest);

	if (fate)
		return fate;
	if (near->mute || far->deaf) {
		if (chance(sim.weather.icmp))
			arrival_post_error(dest, -EHOSTUNREACH, data, weather_delay());
		return "partition";
	}
	if (far->rejects) {
		if (chance(sim.weather.icmp))
			arrival_post_error(dest, -ECONNREFUSED, data, weather_delay());
		return "rejected";
	}
	if (ecn && far->drops_ecn)
		return "ECN-capable";
	if ((near->hole && stride > near->hole) || (far->hole && stride > far->hole))
		return "black hole";
	if (sim.filter && !sim.filter(dest, data, size))
		return "filter";
	return weather_loses(far) ? "lost" : NULL;
}

/* Carries @size bytes at @data of @page, which are one packet or a whole run. */
static void carry(const struct rdgram_dest *dest, struct page *page, u8 *data, u32 size, u32 stride,
		  bool ecn)
{
	const char *fate = obstacle(dest, data, size, stride, ecn);
	bool congested = chance(sim.weather.mark);
	u64 delay = cable_at(&dest->to)->delay;

	if (!fate && !server_enqueue(&cable_at(&dest->to)->port, size, &delay, &congested))
		fate = "queue full";
	for (u32 at = 0; tracing && at < size; at += stride)
		trace_packet(dest, data + at, min(stride, size - at), fate);
	if (fate)
		return;

	do {
		u64 total = delay + weather_delay();

		sim.lifetime = max(sim.lifetime, total);
		arrival_post(dest, buf_create(page, data, size), stride, ecn && congested, total);
	} while (chance(sim.weather.duplicate));

	/* A replay is no excuse for anything, so it does not count as a packet's life. */
	if (chance(sim.weather.replay))
		arrival_post(dest, buf_create(page, data, size), stride, false,
			     spread(MSEC, 30 * SEC));
}

static void packet_departs(struct timer *timer)
{
	struct departure *departure = container_of(timer, struct departure, timer);
	struct rdgram_netbuf *buf = departure->buf;

	carry(&departure->dest, buf->page, buf->data, buf->size, buf->size, departure->ecn);
	rdgram_host_netbuf_put(buf);
	free(departure);
}

/* Like carry(), but through the uplink's queue if there is one. */
static void depart(const struct rdgram_dest *dest, struct page *page, u8 *data, u32 size,
		   u32 stride, bool ecn)
{
	struct server *uplink = &cable_at(&dest->from)->uplink;
	struct departure *departure;
	bool congested = false;
	u64 delay = 0;

	server_occupy(&dest->host->processor, size);
	if (!server_takes_time(uplink)) {
		carry(dest, page, data, size, stride, ecn);
		return;
	}
	if (!server_enqueue(uplink, size, &delay, &congested)) {
		trace(dest->host, "its own queue is full");
		return;
	}
	departure = zalloc(sizeof(*departure));
	departure->dest = *dest;
	departure->buf = buf_create(page, data, size);
	departure->ecn = ecn;
	timer_init(&departure->timer, packet_departs);
	timer_start(&departure->timer, delay);
	sim.longest_wait = max(sim.longest_wait, delay);
	sim.last_arrival = max(sim.last_arrival, sim.now + delay);
}

u32 rdgram_host_queued(const struct rdgram_dest *dest)
{
	return server_backlog(&cable_at(&dest->from)->uplink);
}

static void check_run(const struct rdgram_netbuf *buf, u32 size, u32 stride)
{
	expect(size && size <= buf->size && size <= RDGRAM_RUN_BYTES, "%u bytes", size);
	expect(stride <= RDGRAM_MTU_MAX && DIV_ROUND_UP(size, stride) <= RDGRAM_RUN_PACKETS,
	       "%u bytes in packets of %u", size, stride);
	for (u32 at = 0; at < size; at += stride) {
		const struct rdgram_wire_header *header = (const void *)(buf->data + at);

		expect(be16_to_cpu(header->len) == min(stride, size - at),
		       "the packet at %u of %u says %u", at, size, be16_to_cpu(header->len));
	}
}

/* Takes @features out of a handshake, and signs that anew. */
static void deny(const struct rdgram_endpoint *ep, void *data, u32 features)
{
	struct rdgram_wire_handshake *packet = data;
	u8 type = packet->header.type & RDGRAM_PKT_TYPE_MASK;
	u64 words[offsetof(struct rdgram_wire_handshake, mac) / sizeof(u64)];

	if (type < RDGRAM_PKT_HELLO || type > RDGRAM_PKT_CONFIRM)
		return;
	packet->features &= ~cpu_to_be32(features);
	memcpy(words, data, sizeof(words));
	if (packet->mac)
		packet->mac = cpu_to_be64(siphash(words, sizeof(words), &ep->config.key));
}

void rdgram_host_transmit(struct rdgram_endpoint *ep, struct rdgram_dest *dest,
			  struct rdgram_netbuf *buf, u32 size, u32 stride, bool ecn)
{
	struct cable *cable = cable_at(&dest->from);
	struct rdgram_dest way = *dest;
	struct host *host = dest->host;
	u32 step = size;

	check_run(buf, size, stride);
	paths_check_output(ep, dest, buf->data);
	/* An old host runs today's code, so it must not learn that the other knows paths. */
	if (host->old || host_at(&dest->to)->old)
		deny(ep, buf->data, RDGRAM_WIRE_PATHS | (host->old ? RDGRAM_WIRE_REGIONS : 0));
	way.outer_port = outer_port(dest);
	stride = min(stride, size);
	if (sim.filter || server_takes_time(&cable->uplink) ||
	    server_takes_time(&cable_at(&dest->to)->port) || chance(sim.weather.cut))
		step = stride;

	if (cable->no_route) {
		trace(host, "no route");
		arrival_post_error(dest, -EHOSTUNREACH, NULL, 0);
	} else if (stride > cable->mtu) {
		trace(host, "%u bytes are too big for the route", stride);
	} else if (!host->off) {
		for (u32 at = 0; at < size; at += step)
			depart(&way, buf->page, buf->data + at, min(step, size - at),
			       min(stride, size - at), ecn);
	}
	rdgram_host_netbuf_put(buf);

	if (chance(sim.weather.pause)) {
		trace(host, "link pauses");
		rdgram_endpoint_set_pause(ep, RDGRAM_PAUSE_LINK);
		timer_start(&endpoint_of(ep)->resume, spread(USEC, 5 * MSEC));
	}
}

/* Delivers bytes that no host sent, as packets of @stride. */
void network_inject(const struct rdgram_addr *from, const struct rdgram_addr *to, const void *data,
		    u32 size, u32 stride)
{
	struct rdgram_dest dest = { host_at(from), *from, *to, .outer_port = from->port };
	struct rdgram_netbuf *buf = buf_create(NULL, NULL, size);

	dest.from.id = 0;
	dest.to.id = 0;
	memcpy(buf->data, data, size);
	if (tracing)
		trace_packet(&dest, data, min(size, stride), "injected");
	arrival_post(&dest, buf, stride, false, 0);
}
