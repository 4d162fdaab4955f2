// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The random things that happen to addresses and to the ways between them. */
#include "sim.h"

void do_add_address(struct endpoint *endpoint)
{
	u32 network = below(NETWORKS);

	if (!endpoint->ep->port && !endpoint->locals[network].bound)
		call_add_address(endpoint, network);
}

void do_drop_address(struct endpoint *endpoint)
{
	u32 network = below(NETWORKS);

	if (endpoint->locals[network].bound)
		call_drop_address(endpoint, network);
}

/* Unlike a partition, none of these excuses the end of a peer that has another path. */
static struct cable *change_some_cable(struct host *host, const char *how)
{
	u32 network = chance(400) ? 0 : below(NETWORKS);
	struct cable *cable = cable_on(host, network);

	trace(host, "network %u changes its %s", network, how);
	cable->changed = sim.now;
	return cable;
}

void do_cut_cable(struct endpoint *endpoint)
{
	struct cable *cable = change_some_cable(endpoint->host, "cable");
	bool cut = !cable->deaf && !cable->mute && !cable->no_route;

	cable->deaf = cut && chance(700);
	cable->mute = cut && chance(700);
	cable->no_route = cut && chance(100);
}

void do_cut_routes(struct endpoint *endpoint)
{
	struct cable *cable = change_some_cable(endpoint->host, "routes");

	cable->dead_routes = chance(300) ? 0 : below(BIT(ROUTES));
}

void do_move_nat(struct endpoint *endpoint)
{
	change_some_cable(endpoint->host, "NAT")->nat_moves++;
}

/* Some of the addresses are the other endpoint's, and now and then one is a stranger's. */
void do_look_up_candidates(struct endpoint *endpoint)
{
	struct endpoint *named = sim.hosts[below(sim.nr_hosts)].port[0];
	struct rdgram_addr addr;
	struct contact *contact;

	if (!named)
		return;
	addr = address_on(below(NETWORKS), &named->name);
	contact = call_lookup(endpoint, &addr);
	for (u64 count = 1 + below(NETWORKS); contact && count; count--) {
		addr = chance(100) ? address_of(below(sim.nr_hosts), 0, false) : named->name;
		addr = address_on(below(NETWORKS), &addr);
		call_add_candidate(contact, &addr);
	}
}
