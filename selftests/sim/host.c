// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A host: one queue, its timer and its endpoints. */
#include <stdlib.h>

#include "sim.h"

#define LARGE_CHECK_STEPS	1021

static void alarm_rings(struct timer *timer)
{
	struct host *host = container_of(timer, struct host, alarm);

	host_lock(host);
	host_unlock(host);
}

static void catch_up(struct timer *timer)
{
	struct host *host = container_of(timer, struct host, catch_up);

	host_lock(host);
	host_unlock(host);
}

void host_init(struct host *host, u32 index)
{
	host->index = index;
	host->until = zalloc(sim.nr_hosts * sizeof(*host->until));
	for (u32 network = 0; network < NETWORKS; network++)
		cable_on(host, network)->mtu = 1472;
	host->max_parts = 4096;
	host->max_notices = 4096;
	host->ailments.budget = U64_MAX;
	INIT_LIST_HEAD(&host->requests);
	INIT_LIST_HEAD(&host->sent);
	INIT_LIST_HEAD(&host->all_contacts);
	INIT_LIST_HEAD(&host->regions);
	timer_init(&host->alarm, alarm_rings);
	timer_init(&host->catch_up, catch_up);
	timer_init(&host->reaper, services_reap);
	worker_init(host);
	rdgram_core_init(&host->core, 1024, RDGRAM_ARENA_INLINE_SIZE);
}

static int some_steps(const struct host *host)
{
	return chance(host->ailments.few_steps) ? spread(1, 20) : RDGRAM_STEPS;
}

/* Holds nest, so that several calls can make one batch. */
void host_lock(struct host *host)
{
	host->locked++;
	rdgram_core_begin(&host->core, sim.now, some_steps(host));
}

static bool check_due(void)
{
	return !sim.large || sim.steps % LARGE_CHECK_STEPS == 0;
}

static bool stages_idle(struct rdgram_core *core)
{
	return list_empty(&core->inbox.arrivals) && !rdgram_matching_pending(&core->matching) &&
	       !rdgram_teardowns_pending(&core->teardowns) && list_empty(&core->draining) &&
	       list_empty(&core->granting) && list_empty(&core->building);
}

/* Returns whether work is left over. */
static bool host_progress(struct host *host)
{
	bool behind = rdgram_core_progress(&host->core, some_steps(host));

	expect(behind || stages_idle(&host->core), "a stage has work, and progress denies it");
	if (!list_empty(&host->core.unnoticed)) {
		host->core.steps = some_steps(host);
		behind |= rdgram_service_notify(&host->core);
	}
	sim.steps += behind;
	expect(sim.steps < MAX_STEPS, "the stages never catch up");
	if (check_due())
		observe_peers(host);
	return behind;
}

/* Between two slices of a call, when the job under way can end. */
void host_relax(struct host *host)
{
	host_progress(host);
	if (host->job_open && chance(300))
		worker_finish(host);
	rdgram_core_begin(&host->core, sim.now, some_steps(host));
}

/* Sees the teardowns through that have begun, as the module does before a discard returns. */
void host_settle(struct host *host)
{
	u64 mark = host->core.order;

	while (!rdgram_teardowns_done(&host->core, mark))
		host_relax(host);
}

/* Sees a new pool posted, as a cancel does before it searches. */
void host_catch_up_pool(struct host *host)
{
	host_lock(host);
	while (host->core.matching.pool)
		host_relax(host);
	host_unlock(host);
}

/* Every step of a run ends here, so this is where the promises are checked. */
void host_unlock(struct host *host)
{
	u64 deadline;

	if (--host->locked)
		return;
	while (host_progress(host)) {
		/* It takes no time, but other events of this moment come first. */
		if (chance(host->ailments.behind)) {
			timer_set(&host->catch_up, sim.now);
			worker_wake(host);
			return;
		}
	}
	timer_cancel(&host->catch_up);
	if (check_due())
		check_host(host);

	deadline = rdgram_core_deadline(&host->core);
	if (deadline == RDGRAM_NEVER)
		timer_cancel(&host->alarm);
	else if (!rdgram_ordered_linked(&host->alarm.node) || host->alarm.node.key != deadline)
		timer_set(&host->alarm, deadline);
	worker_wake(host);
}

/* The module's defaults. */
struct rdgram_config default_config(void)
{
	return (struct rdgram_config){
		.budget = 64 << 20,
		.peer_timeout = 10 * SEC,
		.stall_time = 5 * SEC,
		.window = 4 << 20,
		.max_peers = 16384,
		.max_envelopes = 16384,
		.max_handshakes = 1024,
		.max_regions = 65536,
		.reply_rate = 10000,
	};
}

static void link_resumes(struct timer *timer)
{
	struct endpoint *endpoint = container_of(timer, struct endpoint, resume);

	trace(endpoint->host, "link resumes");
	host_lock(endpoint->host);
	rdgram_endpoint_set_pause(endpoint->ep, RDGRAM_PAUSE_NONE);
	host_unlock(endpoint->host);
}

struct endpoint *endpoint_open(struct host *host, u32 port, const struct rdgram_config *config)
{
	struct endpoint *endpoint = zalloc(sizeof(*endpoint));
	struct tracked_endpoint *tracked = zalloc(sizeof(*tracked));
	struct rdgram_endpoint *ep = &tracked->ep;

	tracked->endpoint = endpoint;
	ep->port = host->shares && port % 2 == 0 ? &host->shared : NULL;
	ep->config = config ? *config : default_config();
	ep->addr = address_of(host->index, ep->port ? 0 : port, false);
	ep->number = ++host->last_number;
	ep->mtu = host->receive_mtu ?: RDGRAM_MTU_MAX;

	endpoint->host = host;
	endpoint->place = port;
	endpoint->ep = ep;
	endpoint->config = ep->config;
	endpoint->locals[0].bound = true;
	endpoint->opened = sim.now;
	endpoint->closed = RDGRAM_NEVER;
	INIT_LIST_HEAD(&endpoint->inbox);
	INIT_LIST_HEAD(&endpoint->claims);
	timer_init(&endpoint->poll, arrival_poll);
	timer_init(&endpoint->resume, link_resumes);
	list_add_tail(&endpoint->node, &sim.endpoints);
	host->port[port] = endpoint;

	trace(host, "opens port %u: budget %llu window %u envelopes %u peers %u timeout %llu ms",
	      ep->addr.port, ep->config.budget, ep->config.window, ep->config.max_envelopes,
	      ep->config.max_peers, ep->config.peer_timeout / MSEC);
	host_lock(host);
	rdgram_endpoint_add(&host->core, ep);
	host_unlock(host);
	endpoint->name = ep->addr;
	return endpoint;
}

void endpoint_close(struct endpoint *endpoint, bool died)
{
	struct host *host = endpoint->host;
	struct rdgram_endpoint *ep = endpoint->ep;
	struct request *request;

	trace(host, "%s port %u", died ? "dies at" : "closes", ep->addr.port);
	excuse(host, NULL, died ? DIED : CLOSED, sim.now);
	endpoint->closed = min(endpoint->closed, sim.now);
	contacts_abandon(endpoint, NULL);

	host_lock(host);
	rdgram_endpoint_close(ep, died);
	host_settle(host);
	host_unlock(host);
	worker_finish(host);
	regions_forget(endpoint);
	paths_forget(endpoint);
	list_for_each_entry(request, &host->requests, node)
		expect(request->endpoint != endpoint, "operation %llu outlives its endpoint",
		       request->serial);

	for (int i = 0; i < RDGRAM_NR_COUNTERS; i++)
		totals.counters[i] += ep->counters[i];
	arrival_flush(endpoint);
	timer_cancel(&endpoint->resume);
	host->port[endpoint->place] = NULL;
	endpoint->ep = NULL;
	free(ep);
}

void endpoint_drain(struct endpoint *endpoint)
{
	struct host *host = endpoint->host;
	int err;

	trace(host, "drains endpoint %u", endpoint->ep->number);
	host_lock(host);
	err = rdgram_drain_begin(endpoint->ep);
	expect(err == endpoint->ep->status, "the drain gives %d", err);
	if (!err && !endpoint->drained)
		endpoint->drained = ++sim.serial;
	host->has_drained = true;
	host_unlock(host);
}

/* Its device is removed. */
void endpoint_fail(struct endpoint *endpoint)
{
	struct host *host = endpoint->host;

	if (endpoint->ep->status)
		return;
	trace(host, "loses the device of port %u", endpoint->name.port);
	endpoint->closed = sim.now;
	arrival_flush(endpoint);
	host_lock(host);
	rdgram_endpoint_fail(endpoint->ep, -ENODEV);
	host_settle(host);
	host_unlock(host);
}

/* Every endpoint vanishes without a word. */
void host_crash(struct host *host)
{
	trace(host, "crashes");
	host->off = true;
	for (int port = 0; port < PORTS; port++)
		if (host->port[port])
			endpoint_close(host->port[port], true);
	host->off = false;
}

void rdgram_host_port_lock(struct rdgram_port *port)
{
	struct host *host = container_of(port, struct host, shared);

	expect(!host->port_locked, "a port is locked twice");
	host->port_locked = true;
}

void rdgram_host_port_unlock(struct rdgram_port *port)
{
	container_of(port, struct host, shared)->port_locked = false;
}

/* Nobody watches a simulated host. */
void rdgram_host_observe(struct rdgram_endpoint *ep, struct rdgram_peer *peer,
			 enum rdgram_notice type)
{
}

void rdgram_host_trace_submit(struct rdgram_core *core, const struct rdgram_op *op)
{
}

void rdgram_host_trace_drop(const struct rdgram_endpoint *ep, const struct rdgram_peer *peer,
			    enum rdgram_counter reason, u32 packets)
{
}

void rdgram_host_trace_retransmit(const struct rdgram_path *path, u32 size)
{
}

void rdgram_host_trace_state(const struct rdgram_peer *peer, u8 state)
{
}
