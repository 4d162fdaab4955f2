// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Telling a peer our addresses, and pairing them with its. Both ends go by the same
 * rule: first one to one, the longest common prefix first, and then each address that
 * is left over with the best that it can reach.
 */
#include "../proto.h"

#define RDGRAM_END_MASK		((1U << RDGRAM_PATH_END_BITS) - 1)
#define RDGRAM_PAIR_RETRY_NS	NSEC_PER_SEC

/* How far the id of our address, or else the peer's, is shifted in a path's. */
static u32 rdgram_end_shift(const struct rdgram_peer *peer, bool ours)
{
	bool greater = peer->conv.cid > peer->conv.remote_cid;

	return RDGRAM_PATH_FLOW_BITS + (greater == ours ? 0 : RDGRAM_PATH_END_BITS);
}

static u32 rdgram_local_wire_id(const struct rdgram_peer *peer, const struct rdgram_address *local)
{
	return local->id == peer->paths->first_local ? 0 : local->id + 1;
}

/* Whether @peer knows of @local, or is told. */
static bool rdgram_local_known(const struct rdgram_peer *peer, const struct rdgram_address *local)
{
	return !rdgram_local_wire_id(peer, local) || !rdgram_ip_is_wildcard(&local->addr);
}

/* Whether both its addresses still exist. The list that has the remote one may be on its way. */
bool rdgram_path_id_current(const struct rdgram_peer *peer, u32 id)
{
	u32 i, local = id >> rdgram_end_shift(peer, true) & RDGRAM_END_MASK;
	u32 remote = id >> rdgram_end_shift(peer, false) & RDGRAM_END_MASK;
	const struct rdgram_paths *paths = peer->paths;

	if (!rdgram_local_find(peer->ep, local ? local - 1 : paths->first_local))
		return false;
	for (i = 0; i < paths->nr_remotes; i++)
		if (paths->remotes[i].id == remote)
			return true;
	return remote > paths->last_remote;
}

/* The id of the path that has the remote address of path @id, and our address @local. */
u32 rdgram_path_id_from(const struct rdgram_peer *peer, u32 id, const struct rdgram_address *local)
{
	u32 shift = rdgram_end_shift(peer, true);

	return (id & ~(RDGRAM_END_MASK << shift)) | rdgram_local_wire_id(peer, local) << shift;
}

static bool rdgram_ip_is_loopback(const struct rdgram_addr *addr)
{
	static const u8 loopback[sizeof(addr->ip)] = { [15] = 1 };

	return addr->family == AF_INET ? addr->ip[0] == 127 :
					 !memcmp(addr->ip, loopback, sizeof(loopback));
}

/* @remote as @local would reach it. Returns whether it can. */
static bool rdgram_pair_possible(struct rdgram_peer *peer, const struct rdgram_address *local,
				 const struct rdgram_address *remote, struct rdgram_addr *to)
{
	*to = remote->addr;
	if (remote->id)
		to->scope = local->addr.scope;
	/* Another host's loopback would be ours. */
	return rdgram_local_known(peer, local) &&
	       (!rdgram_ip_is_loopback(to) || rdgram_ip_is_loopback(&peer->addr)) &&
	       rdgram_host_reaches(peer->ep, local->id, to);
}

struct rdgram_pair {
	u32 id;
	u8 local, remote;		/* places in their lists */
	u8 bits;
};

/* Returns false without room or memory. */
static bool rdgram_pair_open(struct rdgram_peer *peer, const struct rdgram_pair *pair)
{
	const struct rdgram_address *local = &peer->ep->locals.list[pair->local];
	struct rdgram_path_entry *entry;
	struct rdgram_addr to;

	entry = rdgram_entry_find(peer->paths, pair->id) ?: rdgram_entry_create(peer, pair->id);
	if (!entry)
		return false;
	entry->paired = true;
	if (entry->standing != RDGRAM_STANDING_NEW || entry->path->dest ||
	    !rdgram_pair_possible(peer, local, &peer->paths->remotes[pair->remote], &to))
		return true;
	return rdgram_entry_set_dest(entry,
				     rdgram_host_dest_create(peer->ep, local->id, &to, NULL));
}

/* The pairs that are possible, into @pairs. Returns how many. */
static u32 rdgram_pairs_list(struct rdgram_peer *peer, struct rdgram_pair *pairs)
{
	const struct rdgram_locals *locals = &peer->ep->locals;
	const struct rdgram_paths *paths = peer->paths;
	struct rdgram_addr to;
	u32 l, r, nr = 0;

	for (l = 0; l < locals->nr; l++) {
		for (r = 0; r < paths->nr_remotes; r++) {
			const struct rdgram_address *local = &locals->list[l];
			u32 id = rdgram_local_wire_id(peer, local) << rdgram_end_shift(peer, true) |
				 (u32)paths->remotes[r].id << rdgram_end_shift(peer, false);

			if (!id)
				pairs[nr++] = (struct rdgram_pair){ 0, l, r, U8_MAX };
			else if (rdgram_pair_possible(peer, local, &paths->remotes[r], &to))
				pairs[nr++] = (struct rdgram_pair){
					id, l, r, rdgram_ip_shared_bits(&local->addr, &to)
				};
		}
	}
	rdgram_spend(rdgram_core_of(peer), locals->nr * paths->nr_remotes);
	return nr;
}

static void rdgram_paths_match(struct rdgram_peer *peer)
{
	struct rdgram_pair pairs[RDGRAM_ADDRESSES_MAX * (RDGRAM_ADDRESSES_MAX + 1)];
	u32 nr = rdgram_pairs_list(peer, pairs), locals = 0, remotes = 0, most_taken = 0;

	while (most_taken < 2) {
		const struct rdgram_pair *pair, *best = NULL;

		for (pair = pairs; pair < pairs + nr; pair++) {
			u32 taken = (locals >> pair->local & 1) + (remotes >> pair->remote & 1);

			if (taken > most_taken)
				continue;
			if (!best || pair->bits > best->bits ||
			    (pair->bits == best->bits && pair->id < best->id))
				best = pair;
		}
		if (!best) {
			most_taken++;
			continue;
		}
		locals |= BIT(best->local);
		remotes |= BIT(best->remote);
		if (!rdgram_pair_open(peer, best))
			peer->paths->pair_due = rdgram_now(peer) + RDGRAM_PAIR_RETRY_NS;
	}
}

/* Retire the paths of addresses that are gone. Returns whether any path is left. */
static bool rdgram_paths_retire(struct rdgram_peer *peer)
{
	struct rdgram_path_entry *entry;
	bool any = false;

	rdgram_for_each_entry(entry, peer->paths) {
		struct rdgram_dest *dest = entry->path->dest;

		if (entry->standing == RDGRAM_STANDING_RETIRED)
			continue;
		if (!rdgram_path_id_current(peer, entry->path->id)) {
			rdgram_entry_set_standing(entry, RDGRAM_STANDING_RETIRED);
		} else if (dest && !rdgram_local_find(peer->ep, rdgram_host_dest_local(dest))) {
			/* It had moved to that address. The peer can still take it elsewhere. */
			rdgram_path_stop(entry->path);
			rdgram_entry_set_standing(entry, entry->standing ? RDGRAM_STANDING_DEAD :
									   RDGRAM_STANDING_NEW);
		}
		any |= !!entry->path->dest;
	}
	return any;
}

void rdgram_paths_pair(struct rdgram_peer *peer)
{
	struct rdgram_paths *paths = peer->paths;
	struct rdgram_path_entry *entry;
	bool any = rdgram_paths_retire(peer);

	paths->unpaired = false;
	paths->pair_due = RDGRAM_NEVER;
	paths->stale = true;
	rdgram_for_each_entry(entry, paths)
		entry->paired = !entry->path->id && entry->standing != RDGRAM_STANDING_RETIRED;
	/* Without the peer's list, each of our addresses would be paired with its first. */
	if (paths->listed || !any)
		rdgram_paths_match(peer);
}

/*
 * Our addresses have changed, and with @first_gone the handshake's is no more. Returns
 * whether @peer, which is live, has any path left, or any to try.
 */
bool rdgram_paths_readdress(struct rdgram_peer *peer, bool first_gone)
{
	struct rdgram_path_entry *entry;

	if (!rdgram_paths_may_grow(peer) || !rdgram_paths_get(peer))
		return !first_gone;
	peer->paths->tell_due = true;
	rdgram_paths_pair(peer);
	rdgram_peer_schedule(peer);
	rdgram_for_each_entry(entry, peer->paths)
		if (entry->path->dest)
			return true;
	return false;
}

static bool rdgram_local_listed(const struct rdgram_peer *peer, const struct rdgram_address *local)
{
	return rdgram_local_wire_id(peer, local) && rdgram_local_known(peer, local);
}

u32 rdgram_addresses_size(const struct rdgram_peer *peer)
{
	const struct rdgram_locals *locals = &peer->ep->locals;
	u32 i, size = sizeof(struct rdgram_wire_addresses);

	for (i = 0; i < locals->nr; i++)
		if (rdgram_local_listed(peer, &locals->list[i]))
			size += sizeof(struct rdgram_wire_address);
	return size;
}

void rdgram_addresses_write(struct rdgram_peer *peer, struct rdgram_wire_addresses *frame)
{
	const struct rdgram_locals *locals = &peer->ep->locals;
	struct rdgram_wire_address *to = (void *)(frame + 1);
	const struct rdgram_address *local;

	*frame = (struct rdgram_wire_addresses){
		.type = RDGRAM_FRAME_ADDRESSES,
		.version = cpu_to_be32(locals->version),
	};
	if (!rdgram_local_find(peer->ep, peer->paths->first_local))
		frame->flags = RDGRAM_ADDRESSES_FIRST_GONE;
	for (local = locals->list; local < locals->list + locals->nr; local++) {
		if (!rdgram_local_listed(peer, local))
			continue;
		*to = (struct rdgram_wire_address){
			.link = local->addr.link,
			.ip_version = local->addr.family == AF_INET ? 4 : 6,
			.port = cpu_to_be16(local->addr.port),
			.id = cpu_to_be16(rdgram_local_wire_id(peer, local)),
		};
		memcpy(to++->ip, local->addr.ip, sizeof(local->addr.ip));
		frame->count++;
	}
	peer->paths->told = true;
	peer->paths->tell_due = false;
}

/* What cannot be used is left for rdgram_pair_possible() to find out. */
static void rdgram_address_input(struct rdgram_paths *paths, const struct rdgram_wire_address *wire)
{
	struct rdgram_address *remote = &paths->remotes[paths->nr_remotes];
	u16 id = be16_to_cpu(wire->id);

	if (!id || id > RDGRAM_END_MASK || (wire->ip_version != 4 && wire->ip_version != 6))
		return;
	*remote = (struct rdgram_address){ .id = id };
	remote->addr.link = wire->link;
	remote->addr.family = wire->ip_version == 4 ? AF_INET : AF_INET6;
	remote->addr.port = be16_to_cpu(wire->port);
	memcpy(remote->addr.ip, wire->ip, sizeof(wire->ip));
	paths->last_remote = max(paths->last_remote, id);
	paths->nr_remotes++;
}

/* The frame is at @pos of @buf. Returns its size, or an error. */
int rdgram_addresses_input(struct rdgram_peer *peer, const struct rdgram_netbuf *buf, u32 pos,
			   u32 room)
{
	struct rdgram_wire_addresses frame;
	struct rdgram_wire_address wire;
	struct rdgram_paths *paths;
	u32 i, size;

	if (room < sizeof(frame))
		return -EBADMSG;
	rdgram_netbuf_read(buf, pos, sizeof(frame), &frame);
	size = sizeof(frame) + frame.count * sizeof(wire);
	if (frame.count > RDGRAM_ADDRESSES_MAX || size > room)
		return -EBADMSG;
	if (!rdgram_paths_may_grow(peer))
		return -EPROTO;
	paths = rdgram_paths_get(peer);
	if (!paths)
		return -ENOMEM;
	if (paths->listed && be32_to_cpu(frame.version) <= paths->remote_version)
		return size;

	paths->nr_remotes = paths->nr_remotes && !paths->remotes[0].id &&
			    !(frame.flags & RDGRAM_ADDRESSES_FIRST_GONE);
	for (i = 0; i < frame.count; i++) {
		rdgram_netbuf_read(buf, pos + sizeof(frame) + i * sizeof(wire), sizeof(wire),
				   &wire);
		rdgram_address_input(paths, &wire);
	}
	paths->remote_version = be32_to_cpu(frame.version);
	paths->listed = true;
	paths->tell_due |= !paths->told;
	paths->unpaired = true;
	paths->stale = true;
	return size;
}
