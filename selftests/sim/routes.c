// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Addresses, the networks that they are on, and the routes between them. */
#include <sys/socket.h>

#include "sim.h"

/* An address begins with 10 on the first network, and with so much more on each other. */
#define NETWORK_STEP	16
/* Each move of a NAT adds this to the ports behind it. */
#define NAT_STEP	100
#define FLOW_PORTS	0xc000

/* Each host has a second address, which it answers from but never sends from first. */
struct rdgram_addr address_of(u32 host, u32 port, bool alias)
{
	return (struct rdgram_addr){
		.link = RDGRAM_LINK_UDP,
		.family = AF_INET,
		.port = FIRST_PORT + port,
		.ip = { 10, host >> 8, alias, host },
	};
}

/* The same host and port on another network. */
struct rdgram_addr address_on(u32 network, const struct rdgram_addr *addr)
{
	struct rdgram_addr other = *addr;

	other.ip[0] = 10 + NETWORK_STEP * network;
	return other;
}

u32 network_of(const struct rdgram_addr *addr)
{
	return (u8)(addr->ip[0] - 10) / NETWORK_STEP;
}

/* As its own host knows it. */
u16 inner_port(const struct rdgram_addr *addr)
{
	return FIRST_PORT + (u16)(addr->port - FIRST_PORT) % NAT_STEP;
}

/* As others see it. */
u16 outer_port(const struct rdgram_dest *dest)
{
	if (dest->entropy)
		return FLOW_PORTS | dest->entropy;
	return dest->from.port + NAT_STEP * cable_at(&dest->from)->nat_moves;
}

struct host *host_at(const struct rdgram_addr *addr)
{
	return &sim.hosts[addr->ip[1] << 8 | addr->ip[3]];
}

struct cable *cable_on(struct host *host, u32 network)
{
	return network ? &host->more_cables[network - 1] : &host->cable;
}

struct cable *cable_at(const struct rdgram_addr *addr)
{
	return cable_on(host_at(addr), network_of(addr));
}

/* Whichever addresses it has now. */
static struct endpoint *owner_of(const struct rdgram_addr *addr)
{
	struct host *host = host_at(addr);
	struct endpoint *endpoint = host->port[inner_port(addr) - FIRST_PORT];

	if (!host->shares || inner_port(addr) != FIRST_PORT)
		return endpoint && endpoint->name.port == inner_port(addr) ? endpoint : NULL;
	for (int place = 0; place < PORTS; place += 2)
		if (host->port[place] && !host->port[place]->ep->status)
			return host->port[place];
	return NULL;
}

/* One that packets for @addr can be handed to. */
struct endpoint *listener_at(const struct rdgram_addr *addr)
{
	struct endpoint *endpoint = owner_of(addr);

	return endpoint && endpoint->locals[network_of(addr)].bound ? endpoint : NULL;
}

/* Of a shared port, only the member with the id of @addr. */
struct endpoint *endpoint_at(const struct rdgram_addr *addr)
{
	struct host *host = host_at(addr);

	if (!host->shares || inner_port(addr) != FIRST_PORT)
		return owner_of(addr);
	for (int place = 0; place < PORTS; place += 2)
		if (host->port[place] && host->port[place]->name.id == addr->id)
			return host->port[place];
	return NULL;
}

/* A peer that lies can name any address. */
bool rdgram_host_reaches(struct rdgram_endpoint *ep, u16 local, const struct rdgram_addr *to)
{
	u32 host = to->ip[1] << 8 | to->ip[3];
	struct rdgram_addr real = address_of(host, to->port - FIRST_PORT, to->ip[2]);

	real = address_on(network_of(to) % NETWORKS, &real);
	return rdgram_local_find(ep, local) && host < sim.nr_hosts &&
	       inner_port(to) < FIRST_PORT + PORTS && rdgram_addr_same_place(to, &real);
}

/* Which of the equal routes out of its cable a flow takes. */
u32 route_of(const struct rdgram_dest *dest)
{
	u32 flow = (u32)dest->entropy << 16 | dest->to.ip[0] << 8 | dest->to.ip[3];

	return (flow * 0x9e3779b1 >> 16) % ROUTES;
}

/* Why the routers drop all packets by @dest without a word, or NULL. */
const char *route_obstacle(const struct rdgram_dest *dest)
{
	const struct cable *near = cable_at(&dest->from), *far = cable_at(&dest->to);

	if (!sim.routed && network_of(&dest->from) != network_of(&dest->to))
		return "another network";
	if (near->dead_routes & BIT(route_of(dest)))
		return "dead route";
	if (dest->entropy && (far->one_flow || far->nat_moves))
		return "further flow";
	if (dest->to.port != inner_port(&dest->to) + NAT_STEP * far->nat_moves)
		return "old mapping";
	return NULL;
}

static bool carries(const struct rdgram_addr *from, const struct rdgram_addr *to)
{
	const struct cable *cable = cable_at(from);

	return listener_at(from) && !cable->deaf && !cable->mute && !cable->no_route &&
	       !route_obstacle(&(struct rdgram_dest){ .from = *from, .to = *to });
}

/* Whether the first flow between two addresses gets through both ways, and has since @since. */
bool route_works(const struct rdgram_addr *a, const struct rdgram_addr *b, u64 since)
{
	return carries(a, b) && carries(b, a) &&
	       max(cable_at(a)->changed, cable_at(b)->changed) <= since;
}
