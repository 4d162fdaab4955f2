// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The receiving side of a link: batches, joined packets and ICMP errors. */
#include <stdlib.h>

#include "sim.h"

struct arrival {
	struct timer timer;
	struct list_head node;
	struct rdgram_dest dest;
	struct rdgram_netbuf *buf;
	u32 stride;
	bool ce;
	bool joined;		/* its packets are now in an earlier buffer */
};

struct error {
	struct timer timer;
	struct rdgram_dest dest;
	struct rdgram_wire_header quote;
	bool quoted;
	int status;
};

static void error_arrives(struct timer *timer)
{
	struct error *error = container_of(timer, struct error, timer);
	struct endpoint *endpoint = listener_at(&error->dest.from);

	if (endpoint && endpoint->ep->port) {
		/* In the module, local news comes through the member's own link. */
		struct rdgram_endpoint *ep = rdgram_port_sender(endpoint->ep->port, &error->quote);

		endpoint = ep ? endpoint_of(ep) : NULL;
	}
	if (endpoint && !endpoint->ep->status) {
		trace(endpoint->host, "hears of error %d", error->status);
		if (error->status == -EHOSTUNREACH)
			excuse(host_at(&error->dest.to), endpoint->host, UNREACHABLE, sim.now);
		host_lock(endpoint->host);
		rdgram_endpoint_unreachable(endpoint->ep, &error->dest.to, error->status,
					    error->quoted ? &error->quote : NULL);
		host_unlock(endpoint->host);
	}
	free(error);
}

/* Tells the sender on @path that a packet could not be delivered. */
void arrival_post_error(const struct rdgram_dest *dest, int status, const void *quote, u64 delay)
{
	struct error *error;

	/* No socket has the source port of a further flow. */
	if (dest->entropy)
		return;
	error = zalloc(sizeof(*error));
	error->dest = *dest;
	error->status = status;
	error->quoted = quote;
	if (quote)
		memcpy(&error->quote, quote, sizeof(error->quote));
	timer_init(&error->timer, error_arrives);
	timer_start(&error->timer, delay);
}

static void arrival_free(struct arrival *arrival)
{
	list_del(&arrival->node);
	rdgram_host_netbuf_put(arrival->buf);
	free(arrival);
}

static u64 poll_delay(void)
{
	if (!sim.weather.merge)
		return 0;
	return sim.weather.prompt ? USEC : below(5 * USEC);
}

static void packet_arrives(struct timer *timer)
{
	struct arrival *arrival = container_of(timer, struct arrival, timer);
	struct endpoint *endpoint = listener_at(&arrival->dest.to);

	if (endpoint && !endpoint->ep->status && arrival->stride <= endpoint->ep->mtu) {
		list_add_tail(&arrival->node, &endpoint->inbox);
		timer_start(&endpoint->poll, poll_delay());
		return;
	}
	if (!endpoint && arrival->buf->size >= sizeof(struct rdgram_wire_header) &&
	    chance(sim.weather.icmp))
		arrival_post_error(&arrival->dest, -ECONNREFUSED, arrival->buf->data,
				   sim.weather.delay);
	arrival_free(arrival);
}

static void packet_reaches_host(struct timer *timer)
{
	struct arrival *arrival = container_of(timer, struct arrival, timer);
	struct host *host = host_at(&arrival->dest.to);
	bool congested = false;
	u64 delay = 0;

	timer->fire = packet_arrives;
	if (!server_enqueue(&host->processor, arrival->buf->size, &delay, &congested)) {
		trace(host, "has no time for a packet");
		arrival_free(arrival);
	} else if (delay) {
		timer_start(timer, delay);
		sim.longest_wait = max(sim.longest_wait, delay);
		sim.last_arrival = max(sim.last_arrival, sim.now + delay);
	} else {
		packet_arrives(timer);
	}
}

/* Consumes @buf. */
void arrival_post(const struct rdgram_dest *dest, struct rdgram_netbuf *buf, u32 stride, bool ce,
		  u64 delay)
{
	struct arrival *arrival = zalloc(sizeof(*arrival));

	INIT_LIST_HEAD(&arrival->node);
	arrival->dest = *dest;
	arrival->buf = buf;
	arrival->stride = stride;
	arrival->ce = ce;
	timer_init(&arrival->timer, packet_reaches_host);
	timer_start(&arrival->timer, delay);
	sim.last_arrival = max(sim.last_arrival, sim.now + delay);
}

/* GRO's rule: the same flow and size, and only the last packet may be shorter. */
static bool joins(const struct arrival *first, u32 size, const struct arrival *next)
{
	u32 total = size + next->buf->size;

	return !memcmp(&first->dest, &next->dest, sizeof(first->dest)) && first->ce == next->ce &&
	       size % first->stride == 0 && total <= RDGRAM_RUN_BYTES &&
	       total <= RDGRAM_RUN_PACKETS * first->stride &&
	       (next->stride == first->stride ||
		(next->buf->size == next->stride && next->stride < first->stride));
}

/* Moves the packets that can follow @first into its buffer. */
static void join(struct endpoint *endpoint, struct arrival *first)
{
	struct arrival *next = first;
	u32 size = first->buf->size, at = size;
	struct rdgram_netbuf *buf;

	list_for_each_entry_continue(next, &endpoint->inbox, node) {
		if (!joins(first, size, next))
			break;
		size += next->buf->size;
	}
	if (at == size)
		return;

	buf = buf_create(NULL, NULL, size);
	memcpy(buf->data, first->buf->data, at);
	rdgram_host_netbuf_put(first->buf);
	first->buf = buf;
	for (next = list_next_entry(first, node); at < size; next = list_next_entry(next, node)) {
		memcpy(buf->data + at, next->buf->data, next->buf->size);
		at += next->buf->size;
		next->joined = true;
	}
}

static void input(struct endpoint *endpoint, struct arrival *arrival)
{
	const struct local *local = &endpoint->locals[network_of(&arrival->dest.to)];
	struct rdgram_input in = {
		.buf = arrival->buf,
		.size = arrival->buf->size,
		.stride = arrival->stride,
		.footprint = arrival->buf->size + spread(256, 4096),
		.ce = arrival->ce,
		.from = arrival->dest.from,
		.local = local->id,
	};

	if (!local->bound)
		return;
	in.from.port = arrival->dest.outer_port;
	trace(endpoint->host, "port %u gets %u bytes from host %u", endpoint->name.port, in.size,
	      arrival->dest.host->index);
	in.buf->to = arrival->dest.to;
	in.buf->to.port = inner_port(&arrival->dest.to);
	if (!endpoint->ep->port) {
		paths_note_input(endpoint, &in);
		rdgram_endpoint_input(endpoint->ep, &in);
		return;
	}
	do {
		struct rdgram_input part = in;
		struct rdgram_endpoint *member = rdgram_port_steer(endpoint->ep->port, &part);

		in.start = part.size;
		paths_note_input(endpoint_of(member), &part);
		rdgram_endpoint_input(member, &part);
	} while (in.start < in.size);
}

void arrival_poll(struct timer *timer)
{
	struct endpoint *endpoint = container_of(timer, struct endpoint, poll);
	struct arrival *arrival;

	host_lock(endpoint->host);
	list_for_each_entry(arrival, &endpoint->inbox, node) {
		if (arrival->joined)
			continue;
		if (chance(sim.weather.merge))
			join(endpoint, arrival);
		input(endpoint, arrival);
	}
	arrival_flush(endpoint);
	host_unlock(endpoint->host);
}

void arrival_flush(struct endpoint *endpoint)
{
	struct arrival *arrival, *next;

	timer_cancel(&endpoint->poll);
	list_for_each_entry_safe(arrival, next, &endpoint->inbox, node)
		arrival_free(arrival);
}
