// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "../proto.h"

/* On the wire an id is one more. */
#define RDGRAM_LOCAL_ID_MAX	((1 << RDGRAM_PATH_END_BITS) - 2)

static void rdgram_local_append(struct rdgram_locals *locals, const struct rdgram_addr *addr,
				u32 mtu)
{
	struct rdgram_address *local = &locals->list[locals->nr++];

	*local = (struct rdgram_address){ .addr = *addr, .id = locals->last_id, .mtu = mtu };
	local->addr.id = 0;
}

void rdgram_locals_init(struct rdgram_endpoint *ep)
{
	rdgram_local_append(&ep->locals, &ep->addr, ep->mtu);
}

const struct rdgram_address *rdgram_local_find(const struct rdgram_endpoint *ep, u16 id)
{
	u32 i;

	for (i = 0; i < ep->locals.nr; i++)
		if (ep->locals.list[i].id == id)
			return &ep->locals.list[i];
	return NULL;
}

u32 rdgram_local_mtu(const struct rdgram_endpoint *ep, u16 id)
{
	const struct rdgram_address *local = rdgram_local_find(ep, id);

	return local ? local->mtu : RDGRAM_MTU_MIN;
}

bool rdgram_ip_is_wildcard(const struct rdgram_addr *addr)
{
	static const u8 any[sizeof(addr->ip)];

	return !memcmp(addr->ip, any, sizeof(any));
}

/* The length of their common prefix, by which two addresses look to be on one network. */
u32 rdgram_ip_shared_bits(const struct rdgram_addr *a, const struct rdgram_addr *b)
{
	u32 i, bit;

	if (a->family != b->family)
		return 0;
	for (i = 0; i < sizeof(a->ip); i++)
		for (bit = 0; a->ip[i] != b->ip[i]; bit++)
			if ((a->ip[i] ^ b->ip[i]) & 0x80 >> bit)
				return 8 * i + bit;
	return 8 * i;
}

/* A wildcard is the best of all, since it leaves the choice to the routing table. */
const struct rdgram_address *rdgram_local_toward(struct rdgram_endpoint *ep,
						 const struct rdgram_addr *to)
{
	const struct rdgram_address *local, *best = NULL;

	for (local = ep->locals.list; local < ep->locals.list + ep->locals.nr; local++) {
		if (!rdgram_host_reaches(ep, local->id, to))
			continue;
		if (rdgram_ip_is_wildcard(&local->addr))
			return local;
		if (!best || rdgram_ip_shared_bits(&local->addr, to) >
			     rdgram_ip_shared_bits(&best->addr, to))
			best = local;
	}
	return best;
}

struct rdgram_dest *rdgram_dest_toward(struct rdgram_endpoint *ep, const struct rdgram_addr *to)
{
	const struct rdgram_address *local = rdgram_local_toward(ep, to);

	return local ? rdgram_host_dest_create(ep, local->id, to, NULL) : NULL;
}

int rdgram_local_add(struct rdgram_endpoint *ep, const struct rdgram_addr *addr, u32 mtu,
		     u32 window)
{
	struct rdgram_locals *locals = &ep->locals;

	if (ep->status)
		return ep->status;
	if (locals->nr == RDGRAM_ADDRESSES_MAX)
		return -EXDEV;
	if (locals->last_id == RDGRAM_LOCAL_ID_MAX)
		return -EOVERFLOW;
	locals->last_id++;
	locals->version++;
	rdgram_local_append(locals, addr, mtu);
	rdgram_credit_limit_window(ep, window);
	return locals->last_id;
}

int rdgram_local_drop(struct rdgram_endpoint *ep, u16 id)
{
	const struct rdgram_address *local = rdgram_local_find(ep, id);
	struct rdgram_locals *locals = &ep->locals;
	u32 i;

	if (!local)
		return 0;
	if (locals->nr == 1)
		return -EXDEV;
	locals->nr--;
	locals->version++;
	for (i = local - locals->list; i < locals->nr; i++)
		locals->list[i] = locals->list[i + 1];
	return 0;
}

static void rdgram_locals_tell(struct rdgram_peer *peer)
{
	struct rdgram_dest *dest = peer->path.dest;
	bool gone = dest && !rdgram_local_find(peer->ep, rdgram_host_dest_local(dest));

	if (rdgram_peer_ended(peer))
		return;
	if (rdgram_peer_live(peer)) {
		if ((gone && !peer->conv.confirmed) || !rdgram_paths_readdress(peer, gone))
			rdgram_peer_end(peer, -ENODEV);
		return;
	}
	rdgram_candidates_unroute(peer);
	if (gone && rdgram_peer_provisional(peer))
		rdgram_peer_end(peer, -ENODEV);
	else if (gone)
		rdgram_path_stop(&peer->path);
}

bool rdgram_locals_spread(struct rdgram_endpoint *ep, u64 *from)
{
	struct rdgram_peer *peer;

	while ((peer = rdgram_peer_by_age(ep, *from))) {
		*from = peer->entry.by_age.key + 1;
		rdgram_locals_tell(peer);
		if (!rdgram_spend(ep->core, 1))
			return false;
	}
	return true;
}
