// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What a process can ask about addresses and paths, and what each answer must be. */
#include "sim.h"

/* Like the module, lets the stages run between two slices. */
static void readdress(struct endpoint *endpoint)
{
	u64 from = 0;

	while (!rdgram_locals_spread(endpoint->ep, &from))
		host_relax(endpoint->host);
	host_settle(endpoint->host);
}

/* The endpoint has none on @network, and does not share its port. */
void call_add_address(struct endpoint *endpoint, u32 network)
{
	struct rdgram_addr addr = address_on(network, &endpoint->name);
	struct rdgram_endpoint *ep = endpoint->ep;
	int id;

	trace(endpoint->host, "adds network %u to port %u", network, addr.port);
	host_lock(endpoint->host);
	id = rdgram_local_add(ep, &addr, ep->mtu, 0);
	expect(ep->status ? id == ep->status : id > 0, "a new address gives %d", id);
	if (id > 0) {
		endpoint->locals[network] = (struct local){
			.bound = true, .id = id, .since = sim.now,
		};
		readdress(endpoint);
	}
	host_unlock(endpoint->host);
}

void call_drop_address(struct endpoint *endpoint, u32 network)
{
	struct local *local = &endpoint->locals[network];
	u32 bound = 0;
	int err;

	for (u32 i = 0; i < NETWORKS; i++)
		bound += endpoint->locals[i].bound;
	trace(endpoint->host, "drops network %u from port %u", network, endpoint->name.port);
	host_lock(endpoint->host);
	err = rdgram_local_drop(endpoint->ep, local->id);
	expect(err == (bound > 1 ? 0 : -EXDEV), "dropping an address gives %d", err);
	if (!err) {
		local->bound = false;
		readdress(endpoint);
		expect(!local->dests, "%u dests outlive their address", local->dests);
	}
	host_unlock(endpoint->host);
}

void call_add_candidate(struct contact *contact, const struct rdgram_addr *addr)
{
	struct host *host = contact->endpoint->host;
	struct rdgram_peer *peer = peer_of(contact);
	int err;

	if (!peer)
		return;
	trace(host, "peer %llu may be on network %u", contact->handle, network_of(addr));
	host_lock(host);
	err = rdgram_candidate_add(peer, addr);
	expect(!err || (err == -EDESTADDRREQ && !peer->pinned) ||
	       (err == -ENOMEM && (host->ailments.no_memory || host->ailments.squeezed)) ||
	       (err == -EXDEV && sim.nr_hosts > 1), "a candidate gives %d", err);
	host_unlock(host);
}

/* Fills in at most RDGRAM_PATHS_MAX, and returns how many. */
u32 call_query_paths(struct contact *contact, struct rdgram_path_info *info)
{
	struct rdgram_peer *peer = peer_of(contact);
	struct rdgram_path_info one = {};
	u32 count;

	for (count = 0; peer && !rdgram_path_query(peer, count, &one); count++) {
		expect(count < RDGRAM_PATHS_MAX && (count ? one.id > info[count - 1].id : !one.id),
		       "path %u has the id %#x", count, one.id);
		info[count] = one;
	}
	expect(!!count == (peer && rdgram_peer_live(peer)), "%u paths are shown", count);
	return count;
}
