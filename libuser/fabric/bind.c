// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The rdgram queue and endpoint behind a libfabric endpoint: their limits, and the port. */
#include <sys/param.h>
#include <unistd.h>

#include "provider.h"

/* Every receive of Open MPI's ignores the bit that marks a synchronous send. */
#define IGNORE_HINT	(1ULL << 32)

#define PEER_TX_MIN	4096

static int open_queue(struct rdfi_ep *ep)
{
	/* A stuck peer leaves room for the others, if there is any to share. */
	size_t share = ep->domain->params.peer_tx_size ?: MAX(ep->tx.size / 4, PEER_TX_MIN);
	struct rdgram_queue_opts opts = {
		.size = sizeof(opts),
		.flags = ep->domain->params.arena ? RDGRAM_QUEUE_ARENA : 0,
		.sq_entries = 1,
		.send_limit = ep->tx.size,
		.recv_limit = ep->rx.size,
		.peer_send_limit = MIN(ep->tx.size, share),
	};
	struct rdgram_queue_info info = { .size = sizeof(info) };
	int err;

	err = rdgram_queue_open(&ep->queue, &opts) ?: rdgram_queue_query(ep->queue, &info);
	if (err) {
		rdfi_log_no_queue(err);
		return err;
	}
	if (ep->dscp && !(info.features & RDGRAM_FEATURE_TRAFFIC_CLASS)) {
		FI_WARN(&rdfi_provider, FI_LOG_EP_CTRL, "the module is too old to set a DSCP\n");
		ep->dscp = 0;
	}
	ep->features = info.features;
	ep->inject_size = info.buffered_max;
	ep->peer_tx_size = info.peer_send_limit;
	return 0;
}

static int open_endpoint(struct rdfi_ep *ep, const struct rdgram_addr *addr)
{
	const struct rdfi_params *params = &ep->domain->params;
	struct rdgram_endpoint_opts opts = {
		.size = sizeof(opts),
		.flags = (ep->features & RDGRAM_FEATURE_PATIENT ? RDGRAM_ENDPOINT_PATIENT : 0) |
			 (ep->features & RDGRAM_FEATURE_QUIET ? RDGRAM_ENDPOINT_QUIET : 0),
		.budget = ep->budget ?: params->budget,
		.window = params->window,
		.max_peers = params->max_peers,
		.max_envelopes = params->max_envelopes,
		.peer_timeout_ms = params->timeout_ms,
		.key = ep->key.len ? (uintptr_t)ep->key.bytes : 0,
		.key_len = ep->key.len,
		.ignore_hint = IGNORE_HINT,
		.dscp = ep->dscp,
	};

	return rdgram_endpoint_open(ep->queue, addr, &opts, &ep->number);
}

/* The ranks of a host start at different ports, so that few have to search. */
static int open_in_range(struct rdfi_ep *ep, struct rdgram_addr addr)
{
	const struct rdfi_params *params = &ep->domain->params;
	unsigned int count = params->last_port - params->first_port + 1, start = getpid();
	int err = -EADDRINUSE;

	for (unsigned int i = 0; i < count && (err == -EADDRINUSE || err == -EACCES); i++) {
		addr.port = params->first_port + (start + i) % count;
		err = open_endpoint(ep, &addr);
	}
	return err;
}

/* A name that carries further addresses stands for the wildcard. See paths.c. */
static struct rdgram_addr address_to_bind(struct rdfi_ep *ep)
{
	struct rdgram_addr addr = ep->name;

	if (!rdfi_params_roam(&ep->domain->params) || addr.link != RDGRAM_LINK_UDP)
		memset(ep->name.reserved, 0, sizeof(ep->name.reserved));
	if (ep->name.reserved[0] || ep->name.reserved[1]) {
		memset(addr.ip, 0, sizeof(addr.ip));
		addr.scope = 0;
	}
	memset(addr.reserved, 0, sizeof(addr.reserved));
	addr.id = 0;
	return addr;
}

/* Returns a status of rdgram's. The caller closes the queue after a failure. */
int rdfi_ep_open_queue(struct rdfi_ep *ep)
{
	bool ranged = !ep->name.port && ep->domain->params.first_port;
	struct rdgram_endpoint_info info = { .size = sizeof(info) };
	struct rdgram_addr addr = address_to_bind(ep);
	int err;

	err = open_queue(ep);
	if (err)
		return err;
	err = ranged ? open_in_range(ep, addr) : open_endpoint(ep, &addr);
	if (err) {
		rdfi_log_no_bind(&addr, ranged ? &ep->domain->params : NULL, err);
		return err;
	}
	err = rdgram_endpoint_query(ep->queue, ep->number, &info);
	if (err)
		return err;
	ep->name.port = info.addr.port;
	ep->name.id = info.addr.id;
	ep->window = info.window;
	rdfi_ep_add_addresses(ep);
	return 0;
}
