// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A host: one queue, its timer and its endpoints. */
#include <stdlib.h>

#include "sim.h"

static void alarm_rings(struct timer *timer)
{
	struct host *host = container_of(timer, struct host, alarm);

	host_lock(host);
	rdgram_core_expire(&host->core);
	host_unlock(host);
	expect(host->core.deadline > sim.now, "the timer is due again at once");
}

void host_init(struct host *host, u32 index)
{
	host->index = index;
	host->cable.mtu = 1472;
	host->ailments.budget = U64_MAX;
	INIT_LIST_HEAD(&host->requests);
	INIT_LIST_HEAD(&host->sent);
	INIT_LIST_HEAD(&host->all_contacts);
	timer_init(&host->alarm, alarm_rings);
	worker_init(host);
	rdgram_core_init(&host->core, 1024);
}

/* Holds nest, so that several calls can make one batch. */
void host_lock(struct host *host)
{
	host->locked++;
	host->core.now = sim.now;
}

/* Every step of a run ends here, so this is where the promises are checked. */
void host_unlock(struct host *host)
{
	u64 deadline;

	if (--host->locked)
		return;
	rdgram_core_run(&host->core);
	check_host(host);

	deadline = host->core.deadline;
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
		.reply_rate = 10000,
	};
}

static void link_resumes(struct timer *timer)
{
	struct endpoint *endpoint = container_of(timer, struct endpoint, resume);

	trace(endpoint->host, "link resumes");
	host_lock(endpoint->host);
	rdgram_ep_resume(endpoint->ep);
	host_unlock(endpoint->host);
}

struct endpoint *endpoint_open(struct host *host, u32 port, const struct rdgram_config *config)
{
	struct endpoint *endpoint = zalloc(sizeof(*endpoint));
	struct rdgram_ep *ep = zalloc(sizeof(*ep));

	ep->config = config ? *config : default_config();
	ep->addr = address_of(host->index, port, false);
	ep->number = ++host->last_number;
	ep->mtu = host->receive_mtu ?: RDGRAM_MTU_MAX;

	endpoint->host = host;
	endpoint->ep = ep;
	endpoint->config = ep->config;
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
	rdgram_ep_add(&host->core, ep);
	host_unlock(host);
	endpoint->name = ep->addr;
	return endpoint;
}

void endpoint_close(struct endpoint *endpoint, bool died)
{
	struct host *host = endpoint->host;
	struct rdgram_ep *ep = endpoint->ep;
	struct request *request;

	trace(host, "%s port %u", died ? "dies at" : "closes", ep->addr.port);
	excuse(host, NULL, died ? DIED : CLOSED, sim.now);
	endpoint->closed = min(endpoint->closed, sim.now);
	contacts_abandon(endpoint, NULL);

	host_lock(host);
	rdgram_ep_close(ep, died);
	host_unlock(host);
	worker_finish(host);
	list_for_each_entry(request, &host->requests, node)
		expect(request->endpoint != endpoint, "operation %llu outlives its endpoint",
		       request->serial);

	for (int i = 0; i < RDGRAM_NR_COUNTERS; i++)
		totals.counters[i] += ep->counters[i];
	arrival_flush(endpoint);
	timer_cancel(&endpoint->resume);
	host->port[ep->addr.port - FIRST_PORT] = NULL;
	endpoint->ep = NULL;
	free(ep);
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
	rdgram_ep_fail(endpoint->ep, -ENODEV);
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
