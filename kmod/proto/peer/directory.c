// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Finding peers. Several can share an id or an address while a handshake has not
 * settled which is the true one, and an address that is a shared port. Those that have
 * ended are filed under other keys, where only a look-up finds them.
 */
#include "../proto.h"

void rdgram_directory_init(struct rdgram_endpoint *ep)
{
	INIT_LIST_HEAD(&ep->directory.peers);
	ep->directory.addr_secret.key[0] = rdgram_host_random(ep->core);
	ep->directory.addr_secret.key[1] = rdgram_host_random(ep->core);
}

bool rdgram_addr_same_place(const struct rdgram_addr *a, const struct rdgram_addr *b)
{
	return a->link == b->link && a->family == b->family && a->port == b->port &&
	       a->scope == b->scope && !memcmp(a->ip, b->ip, sizeof(a->ip));
}

static u64 rdgram_addr_key(const struct rdgram_endpoint *ep, const struct rdgram_addr *addr)
{
	u64 ip[2];

	memcpy(ip, addr->ip, sizeof(ip));
	return siphash_3u64(ip[0], ip[1], (u64)addr->scope << 16 | addr->port,
			    &ep->directory.addr_secret);
}

struct rdgram_peer *rdgram_peer_find(struct rdgram_core *core, u64 handle)
{
	return rb_entry_safe(rdgram_ordered_find(&core->handles, handle), struct rdgram_peer,
			     entry.by_handle.rb);
}

/* A live peer goes by its conversation id, any other by our half of it. */
struct rdgram_peer *rdgram_peer_by_conv(struct rdgram_endpoint *ep, u64 conv, bool live)
{
	struct rdgram_index_node *node = rdgram_index_find(&ep->directory.by_conv, conv, live);

	return node ? container_of(node, struct rdgram_peer, entry.by_conv) : NULL;
}

struct rdgram_peer *rdgram_peer_by_id(struct rdgram_endpoint *ep, u64 id, struct rdgram_peer *after)
{
	struct rdgram_index_node *node;

	rdgram_spend(ep->core, 1);
	node = after ? rdgram_index_next(&after->entry.by_id) :
		       rdgram_index_find(&ep->directory.by_id, id, 0);
	return node ? container_of(node, struct rdgram_peer, entry.by_id) : NULL;
}

static struct rdgram_peer *rdgram_peer_at(struct rdgram_endpoint *ep,
					  const struct rdgram_addr *addr, bool ended,
					  struct rdgram_peer *after)
{
	struct rdgram_index_node *node;

	rdgram_spend(ep->core, 1);
	node = after ? rdgram_index_next(&after->entry.by_addr) :
		       rdgram_index_find(&ep->directory.by_addr, rdgram_addr_key(ep, addr), ended);
	for (; node; node = rdgram_index_next(node)) {
		struct rdgram_peer *peer = container_of(node, struct rdgram_peer, entry.by_addr);

		if (rdgram_addr_same_place(&peer->addr, addr) && ended == rdgram_peer_ended(peer))
			return peer;
	}
	return NULL;
}

struct rdgram_peer *rdgram_peer_by_addr(struct rdgram_endpoint *ep, const struct rdgram_addr *addr,
					struct rdgram_peer *after)
{
	return rdgram_peer_at(ep, addr, false, after);
}

void rdgram_peer_set_conv(struct rdgram_peer *peer, u64 conv, bool live)
{
	if (peer->ep->port)
		rdgram_port_rekey_peer(peer, conv, live);
	rdgram_index_del(&peer->ep->directory.by_conv, &peer->entry.by_conv);
	rdgram_index_add(&peer->ep->directory.by_conv, &peer->entry.by_conv, conv, live);
}

void rdgram_peer_set_id(struct rdgram_peer *peer, u64 id)
{
	rdgram_index_del(&peer->ep->directory.by_id, &peer->entry.by_id);
	peer->addr.id = id;
	rdgram_index_add(&peer->ep->directory.by_id, &peer->entry.by_id, id,
			 rdgram_peer_ended(peer));
}

/* Keeps the peer's id. */
void rdgram_peer_set_addr(struct rdgram_peer *peer, const struct rdgram_addr *addr)
{
	u64 id = peer->addr.id;

	rdgram_index_del(&peer->ep->directory.by_addr, &peer->entry.by_addr);
	peer->addr = *addr;
	peer->addr.id = id;
	rdgram_index_add(&peer->ep->directory.by_addr, &peer->entry.by_addr,
			 rdgram_addr_key(peer->ep, addr), rdgram_peer_ended(peer));
}

/* @peer is new and provisional, and has its half of an id. Returns false without memory. */
bool rdgram_directory_add(struct rdgram_peer *peer, const struct rdgram_addr *addr, bool urgent)
{
	struct rdgram_directory *directory = &peer->ep->directory;
	struct rdgram_directory_entry *entry = &peer->entry;

	if (peer->ep->port && !rdgram_port_add_peer(peer, urgent))
		return false;
	rdgram_ordered_init(&entry->by_handle);
	rdgram_index_node_init(&entry->by_conv);
	rdgram_index_add(&directory->by_conv, &entry->by_conv, peer->conv.cid, false);
	rdgram_index_node_init(&entry->by_id);
	rdgram_index_node_init(&entry->by_addr);
	rdgram_peer_set_addr(peer, addr);
	entry->by_age.key = ++directory->last_age;
	rdgram_ordered_add(&directory->by_age, &entry->by_age);
	list_add_tail(&peer->node, &directory->peers);
	directory->nr_handshakes++;
	return true;
}

/* Move a provisional peer from the count of handshakes to the count of peers. */
void rdgram_directory_promote(struct rdgram_peer *peer)
{
	if (rdgram_peer_provisional(peer)) {
		peer->ep->directory.nr_handshakes--;
		peer->ep->directory.nr_peers++;
		rdgram_core_of(peer)->shares[RDGRAM_SHARE_PEERS] += RDGRAM_PEER_BYTES;
	}
}

/* Jobs know a peer by its handle, also one that the process does not know. */
void rdgram_peer_give_handle(struct rdgram_peer *peer)
{
	struct rdgram_core *core = rdgram_core_of(peer);

	if (peer->handle)
		return;
	peer->handle = ++core->last_handle;
	peer->entry.by_handle.key = peer->handle;
	rdgram_ordered_add(&core->handles, &peer->entry.by_handle);
}

/* The process is about to learn of the peer. */
void rdgram_peer_reveal(struct rdgram_peer *peer)
{
	if (peer->visible)
		return;
	rdgram_directory_promote(peer);
	peer->visible = true;
	rdgram_peer_give_handle(peer);
}

static void rdgram_directory_unfile(struct rdgram_peer *peer)
{
	struct rdgram_directory *directory = &peer->ep->directory;

	if (peer->ep->port)
		rdgram_port_del_peer(peer);
	rdgram_index_del(&directory->by_conv, &peer->entry.by_conv);
	rdgram_index_del(&directory->by_id, &peer->entry.by_id);
	rdgram_index_del(&directory->by_addr, &peer->entry.by_addr);
}

/* @peer has ended. A look-up is to find it only if the process may still want its messages. */
void rdgram_directory_refile(struct rdgram_peer *peer)
{
	struct rdgram_addr addr = peer->addr;

	rdgram_directory_unfile(peer);
	if (peer->visible && !rdgram_peer_abandoned(peer)) {
		rdgram_peer_set_id(peer, addr.id);
		rdgram_peer_set_addr(peer, &addr);
	}
}

void rdgram_directory_del(struct rdgram_peer *peer)
{
	struct rdgram_directory *directory = &peer->ep->directory;
	struct rdgram_core *core = rdgram_core_of(peer);

	rdgram_directory_unfile(peer);
	rdgram_ordered_del(&core->handles, &peer->entry.by_handle);
	rdgram_ordered_del(&directory->by_age, &peer->entry.by_age);
	list_del(&peer->node);
	directory->nr_peers--;
	core->shares[RDGRAM_SHARE_PEERS] -= RDGRAM_PEER_BYTES;
}

struct rdgram_peer *rdgram_peer_by_age(struct rdgram_endpoint *ep, u64 age)
{
	return rb_entry_safe(rdgram_ordered_ceil(&ep->directory.by_age, age), struct rdgram_peer,
			     entry.by_age.rb);
}

/* How good an answer to a look-up it is. */
static int rdgram_peer_rank(const struct rdgram_peer *peer)
{
	if (rdgram_peer_live(peer))
		return rdgram_peer_draining(peer) ? 1 : 3;
	return rdgram_peer_provisional(peer) ? 0 : 2;
}

static struct rdgram_peer *rdgram_peer_prefer(struct rdgram_peer *best, struct rdgram_peer *peer,
					      bool usable)
{
	if (usable && rdgram_peer_draining(peer))
		return best;
	return !best || rdgram_peer_rank(peer) > rdgram_peer_rank(best) ||
	       rdgram_peer_provisional(best) ? peer : best;
}

static struct rdgram_peer *rdgram_peer_resolve(struct rdgram_endpoint *ep,
					       const struct rdgram_addr *addr, bool usable)
{
	struct rdgram_peer *peer, *best = NULL;

	if (addr->id) {
		rdgram_for_each_by_id(peer, ep, addr->id)
			best = rdgram_peer_prefer(best, peer, usable);
		if (best)
			return best;
	}
	rdgram_for_each_by_addr(peer, ep, addr)
		if (!addr->id || !peer->addr.id)
			best = rdgram_peer_prefer(best, peer, usable);
	return best;
}

/* Until it is freed an ended peer answers for its address, so that its messages can be had. */
static struct rdgram_peer *rdgram_peer_resolve_ended(struct rdgram_endpoint *ep,
						     const struct rdgram_addr *addr)
{
	struct rdgram_index_node *node;

	if (!addr->id)
		return rdgram_peer_at(ep, addr, true, NULL);
	node = rdgram_index_find(&ep->directory.by_id, addr->id, true);
	return node ? container_of(node, struct rdgram_peer, entry.by_id) : NULL;
}

int rdgram_peer_lookup(struct rdgram_endpoint *ep, const struct rdgram_addr *addr, bool usable,
		       u64 *handle)
{
	struct rdgram_peer *peer;

	if (ep->status)
		return ep->status;
	peer = rdgram_peer_resolve(ep, addr, usable);
	if (!usable && (!peer || rdgram_peer_provisional(peer)))
		peer = rdgram_peer_resolve_ended(ep, addr) ?: peer;
	if ((!peer || rdgram_peer_provisional(peer)) &&
	    ep->directory.nr_peers >= ep->config.max_peers)
		return -EUSERS;
	if (!peer)
		peer = rdgram_peer_create(ep, addr, false);
	if (!peer)
		return -ENOMEM;
	if (addr->id && !peer->pinned && !rdgram_peer_ended(peer)) {
		rdgram_peer_set_id(peer, addr->id);
		peer->pinned = true;
	}
	rdgram_peer_reveal(peer);
	rdgram_drain_check(ep);
	*handle = peer->handle;
	return 0;
}
