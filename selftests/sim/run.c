// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The clock, and a run from its beginning to its audit. */
#include <stdlib.h>

#include "sim.h"

/*
 * On a sound network nothing may stand still for this long, past any timeouts
 * or without them. The second is too short for a liveness probe to mend it.
 */
#define HANG_TIME	(5 * SEC)
#define PAUSE_TIME	(1500 * MSEC)

struct sim sim;
struct totals totals;

static struct rb_root timers;

void *zalloc(size_t size)
{
	void *memory = calloc(1, size);

	expect(memory, "no memory for %zu bytes", size);
	return memory;
}

void timer_init(struct timer *timer, void (*fire)(struct timer *timer))
{
	rdgram_ordered_init(&timer->node);
	timer->fire = fire;
}

void timer_cancel(struct timer *timer)
{
	rdgram_ordered_del(&timers, &timer->node);
}

void timer_set(struct timer *timer, u64 time)
{
	timer_cancel(timer);
	timer->node.key = time;
	rdgram_ordered_add(&timers, &timer->node);
}

/* Fires the next timer. If none is due by @deadline, goes there and returns false. */
bool sim_step(u64 deadline)
{
	struct timer *timer = rb_entry_safe(rb_first(&timers), struct timer, node.rb);

	if (!timer || timer->node.key > deadline) {
		sim.now = max(sim.now, deadline);
		return false;
	}
	sim.steps++;
	expect(sim.steps < MAX_STEPS, "the hosts never come to rest");
	sim.now = max(sim.now, timer->node.key);
	timer_cancel(timer);
	timer->fire(timer);
	return true;
}

void sim_run(u64 duration)
{
	u64 deadline = sim.now + duration;

	while (sim_step(deadline))
		;
}

/* The hosts start healthy and without endpoints, on a network that loses nothing. */
void sim_begin(u64 seed, u32 nr_hosts)
{
	sim = (struct sim){ .seed = seed, .nr_hosts = nr_hosts, .weather.delay = 20 * USEC };
	INIT_LIST_HEAD(&sim.endpoints);
	random_seed(seed);
	sim.now = spread(SEC, 10000000 * SEC);
	sim.hosts = zalloc(nr_hosts * sizeof(*sim.hosts));
	for (u32 i = 0; i < nr_hosts; i++)
		host_init(&sim.hosts[i], i);
}

static void mend(struct cable *cable)
{
	if (cable->deaf || cable->mute || cable->no_route || cable->dead_routes)
		cable->changed = sim.now;
	cable->deaf = false;
	cable->mute = false;
	cable->no_route = false;
	cable->dead_routes = 0;
	cable->burst = 0;
	cable->loss = 0;
}

/* Black holes, short queues and a dislike of ECN stay: a path that has them is still sound. */
void sim_heal(void)
{
	struct host *host;

	trace(NULL, "everything heals");
	sim.weather = (struct weather){
		.delay = sim.weather.delay,
		.cut = sim.weather.cut,
		.merge = sim.weather.merge,
		.icmp = sim.weather.icmp,
	};
	sim.filter = NULL;
	excuses_expire(SILENT);
	for_each_host(host) {
		for (u32 network = 0; network < NETWORKS; network++)
			mend(cable_on(host, network));
		host->ailments = (struct ailments){ .budget = host->ailments.budget };
		worker_wake(host);
	}
}

static u64 longest_timeout(void)
{
	struct endpoint *endpoint;
	u64 longest = 0;

	list_for_each_entry(endpoint, &sim.endpoints, node)
		longest = max(longest, endpoint->config.peer_timeout);
	return longest;
}

static void cancel_receives(struct endpoint *endpoint)
{
	struct rdgram_endpoint *ep = endpoint->ep;

	host_catch_up_pool(endpoint->host);
	while (!list_empty(&ep->posted.ops))
		call_cancel(request_of(list_first_entry(&ep->posted.ops, struct rdgram_op, node)),
			    0);
}

/* Posts a receive for each message that waits at @endpoint. */
static void receive_all(struct endpoint *endpoint)
{
	struct call call = { .len = U32_MAX };
	struct rdgram_endpoint *ep = endpoint->ep;

	while (!list_empty(&endpoint->claims))
		call_recv_claimed(endpoint, list_first_entry(&endpoint->claims, struct message,
							     claim_node), &call);
	for (u32 left = ep->unexpected.nr; left && !list_empty(&ep->unexpected.msgs); left--) {
		struct rdgram_msg *msg;

		msg = list_first_entry(&ep->unexpected.msgs, struct rdgram_msg, unexpected_node);
		call.flags = msg->flags & RDGRAM_F_TAGGED;
		call.ignore = call.flags ? U64_MAX : 0;
		call_recv(endpoint, NULL, RDGRAM_OP_RECV, &call);
	}
}

/* Whether all that is left is receives that have matched nothing. */
static bool at_rest(struct host *host)
{
	struct request *request;

	if (host->nr_services)
		return false;
	for (int port = 0; port < PORTS; port++)
		if (host->port[port] && host->port[port]->ep->unexpected.nr)
			return false;
	list_for_each_entry(request, &host->requests, node)
		if (request_sends(request) || request->sqe.opcode == RDGRAM_OP_FLUSH ||
		    request->op.rx.msg)
			return false;
	return true;
}

static bool in_touch(struct rdgram_peer *peer)
{
	struct rdgram_peer *other = other_end(peer);

	return other && (!sim.multipath || (has_lifeline(contact_of(peer), sim.now) &&
					    has_lifeline(contact_of(other), sim.now)));
}

/* Whether nothing that is pending has to wait for a timeout, or for a search of the MTU. */
static bool unhindered(void)
{
	struct endpoint *endpoint;
	struct rdgram_peer *peer;

	list_for_each_entry(endpoint, &sim.endpoints, node) {
		for (u32 network = 0; network < NETWORKS; network++)
			if (cable_on(endpoint->host, network)->hole)
				return false;
		if (!endpoint->ep)
			continue;
		list_for_each_entry(peer, &endpoint->ep->directory.peers, node)
			if ((peer->tx.nr_sends || peer->rx.nr_msgs) && !peer->status &&
			    !in_touch(peer))
				return false;
	}
	return true;
}

/* Receives everything, and fails unless every send, flush and matched receive ends. */
void sim_settle(void)
{
	u64 begin = max(sim.now, sim.last_arrival), limit = 2 * longest_timeout() + HANG_TIME;
	u64 sound = begin;
	struct endpoint *endpoint;
	struct host *host;

	for (sim.progress = sim.now;;) {
		u64 idle = sim.now - sim.progress;
		bool rest = true;

		list_for_each_entry(endpoint, &sim.endpoints, node)
			if (endpoint->ep)
				receive_all(endpoint);
		for_each_host(host)
			rest &= at_rest(host);
		if (rest)
			return;

		expect(sim.now < max(begin, sim.progress) + limit, "operations hang");
		if (idle >= 100 * MSEC && !unhindered())
			sound = max(begin, sim.now);
		expect(sim.now < max(sound, sim.progress) + PAUSE_TIME,
		       "operations pause on a sound network");
		sim_run(clamp(idle, sim.weather.delay, 100 * MSEC));
	}
}

/* Leaves time for every peer whose other end is gone to notice. */
void sim_idle(void)
{
	sim_run(max(sim.now, sim.last_arrival) - sim.now + 2 * longest_timeout() + SEC);
	endings_audit();
}

static void free_records(void)
{
	struct endpoint *endpoint, *next_endpoint;
	struct contact *contact, *next_contact;
	struct region *region, *next_region;
	struct message *message, *next;
	struct host *host;

	for_each_host(host) {
		list_for_each_entry_safe(message, next, &host->sent, host_node)
			message_forget(message);
		list_for_each_entry_safe(contact, next_contact, &host->all_contacts, node) {
			free(contact->trails);
			free(contact);
		}
		list_for_each_entry_safe(region, next_region, &host->regions, node)
			free(region);
		free(host->contacts);
		free(host->until);
	}
	list_for_each_entry_safe(endpoint, next_endpoint, &sim.endpoints, node)
		free(endpoint);
	free(sim.hosts);
}

/* Fails unless all that was delivered has been received, and all is freed. */
void sim_end(void)
{
	struct rdgram_event event;
	struct endpoint *endpoint;
	struct host *host;

	ledger_audit();
	list_for_each_entry(endpoint, &sim.endpoints, node) {
		if (!endpoint->ep)
			continue;
		if (chance(500))
			cancel_receives(endpoint);
		endpoint_close(endpoint, false);
	}
	for_each_host(host) {
		expect(list_empty(&host->requests) && !host->nr_services,
		       "host %u has operations left", host->index);
		expect(!call_event(host, &event), "an event outlives its endpoint");
		expect(rdgram_core_deadline(&host->core) == RDGRAM_NEVER,
		       "a timer outlives its endpoint");
	}
	while (!RB_EMPTY_ROOT(&timers))
		sim_step(RDGRAM_NEVER);
	expect(!sim.live, "%llu allocations leak", sim.live);

	free_records();
	totals.runs++;
	totals.steps += sim.steps;
}
