// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A peer's set of paths: its life and that of its entries, and what the process sees of them. */
#include "../proto.h"

/* Beside the two kinds of key that peers have in the directory. */
#define RDGRAM_CONV_PATH	2
#define RDGRAM_KEEP_NS		(5 * NSEC_PER_SEC)

static struct rdgram_path_entry *rdgram_entry_alloc(struct rdgram_peer *peer, size_t extra)
{
	struct rdgram_path_entry *entry;

	entry = rdgram_host_alloc_bytes(rdgram_core_of(peer), sizeof(*entry) + extra, true);
	if (entry) {
		memset(entry, 0, sizeof(*entry) + extra);
		rdgram_index_node_init(&entry->by_conv);
	}
	return entry;
}

/* The set of a live peer, made if need be. NULL if the peer knows of none, or without memory. */
struct rdgram_paths *rdgram_paths_get(struct rdgram_peer *peer)
{
	struct rdgram_core *core = rdgram_core_of(peer);
	struct rdgram_path *path = &peer->path;
	struct rdgram_path_entry *entry;
	struct rdgram_paths *paths;

	if (peer->paths || !(peer->conv.features & RDGRAM_WIRE_PATHS))
		return peer->paths;
	paths = rdgram_host_alloc_bytes(core, sizeof(*paths), true);
	if (!paths)
		return NULL;
	entry = rdgram_entry_alloc(peer, 0);
	if (!entry) {
		rdgram_host_free_bytes(core, paths);
		return NULL;
	}
	entry->path = path;
	entry->remote = *rdgram_host_dest_remote(path->dest);
	entry->acked = path->recovery.largest_acked;
	entry->due = core->now + peer->ep->config.peer_timeout / 4;
	entry->standing = RDGRAM_STANDING_LIVE;
	entry->paired = true;
	entry->wanted = true;
	entry->usable = true;
	entry->shown_up = true;

	memset(paths, 0, sizeof(*paths));
	INIT_LIST_HEAD(&paths->entries);
	list_add(&entry->node, &paths->entries);
	paths->heard = path;
	paths->remotes[paths->nr_remotes++].addr = entry->remote;
	paths->keep_until = core->now + RDGRAM_KEEP_NS;
	paths->pair_due = RDGRAM_NEVER;
	paths->window = path->congestion.cwnd;
	paths->mtu = path->pmtu.mtu;
	paths->first_local = rdgram_host_dest_local(path->dest);
	paths->nr_entries = 1;
	paths->nr_usable = 1;
	paths->stale = true;
	peer->paths = paths;
	rdgram_spend(core, 2);
	return paths;
}

/* A shared port steers by the conversation's one id, and a peer that is ourselves has one end. */
bool rdgram_paths_may_grow(const struct rdgram_peer *peer)
{
	return (peer->conv.features & (RDGRAM_WIRE_PATHS | RDGRAM_WIRE_SHARED)) ==
	       RDGRAM_WIRE_PATHS && !peer->ep->port && peer->conv.cid != peer->conv.remote_cid;
}

/* @peer has gone live. */
void rdgram_paths_start(struct rdgram_peer *peer)
{
	if ((peer->ep->locals.nr > 1 || peer->ep->config.flows > 1) &&
	    rdgram_paths_may_grow(peer) && rdgram_paths_get(peer))
		peer->paths->tell_due = peer->ep->locals.nr > 1;
}

struct rdgram_path *rdgram_path_by_conv(struct rdgram_endpoint *ep, u64 conv)
{
	struct rdgram_index_node *node = rdgram_index_find(&ep->directory.by_conv, conv,
							   RDGRAM_CONV_PATH);

	return node ? container_of(node, struct rdgram_path_entry, by_conv)->path : NULL;
}

struct rdgram_path_entry *rdgram_entry_find(const struct rdgram_paths *paths, u32 id)
{
	struct rdgram_path_entry *entry;

	rdgram_for_each_entry(entry, paths)
		if (entry->path->id == id)
			return entry;
	return NULL;
}

/* A new one has no dest. Returns NULL at the limit, or without memory. */
struct rdgram_path_entry *rdgram_entry_create(struct rdgram_peer *peer, u32 id)
{
	struct rdgram_paths *paths = peer->paths;
	struct rdgram_path_entry *entry;

	if (paths->nr_entries == RDGRAM_PATHS_MAX || !rdgram_paths_may_grow(peer))
		return NULL;
	entry = rdgram_entry_alloc(peer, sizeof(entry->own[0]));
	if (!entry)
		return NULL;
	entry->path = entry->own;
	rdgram_path_init(entry->path, peer);
	entry->path->id = id;
	rdgram_index_add(&peer->ep->directory.by_conv, &entry->by_conv,
			 peer->entry.by_conv.key.k1 ^ id, RDGRAM_CONV_PATH);
	list_add_tail(&entry->node, &paths->entries);
	paths->nr_entries++;
	paths->keep_until = rdgram_now(peer) + RDGRAM_KEEP_NS;
	paths->stale = true;
	rdgram_spend(rdgram_core_of(peer), 2);
	return entry;
}

/* As rdgram_path_set_dest(). */
bool rdgram_entry_set_dest(struct rdgram_path_entry *entry, struct rdgram_dest *dest)
{
	struct rdgram_paths *paths = entry->path->peer->paths;

	if (!rdgram_path_set_dest(entry->path, dest))
		return false;
	entry->remote = *rdgram_host_dest_remote(dest);
	if (!entry->path->id && paths->nr_remotes && !paths->remotes[0].id)
		paths->remotes[0].addr = entry->remote;
	paths->keep_until = rdgram_now(entry->path->peer) + RDGRAM_KEEP_NS;
	paths->stale = true;
	return true;
}

static void rdgram_entry_stop(struct rdgram_path_entry *entry)
{
	rdgram_index_del(&entry->path->peer->ep->directory.by_conv, &entry->by_conv);
	rdgram_path_stop(entry->path);
}

/* Nothing of it is in flight, unless it is the first path's. */
static void rdgram_entry_free(struct rdgram_peer *peer, struct rdgram_path_entry *entry)
{
	if (entry->path->id)
		rdgram_entry_stop(entry);
	if (peer->paths->heard == entry->path)
		peer->paths->heard = &peer->path;
	list_del(&entry->node);
	peer->paths->nr_entries--;
	rdgram_host_free_bytes(rdgram_core_of(peer), entry);
	rdgram_spend(rdgram_core_of(peer), 1);
}

static bool rdgram_entry_up(const struct rdgram_path_entry *entry)
{
	return entry->standing == RDGRAM_STANDING_LIVE || entry->standing == RDGRAM_STANDING_SILENT;
}

static struct rdgram_path_entry *rdgram_entry_unreported(const struct rdgram_paths *paths)
{
	struct rdgram_path_entry *entry;

	rdgram_for_each_entry(entry, paths)
		if (entry->shown_up != rdgram_entry_up(entry))
			return entry;
	return NULL;
}

bool rdgram_paths_have_event(const struct rdgram_peer *peer)
{
	return rdgram_peer_live(peer) && peer->paths && rdgram_entry_unreported(peer->paths);
}

void rdgram_paths_take_event(struct rdgram_peer *peer, struct rdgram_event *event)
{
	struct rdgram_path_entry *entry = rdgram_entry_unreported(peer->paths);

	entry->shown_up = !entry->shown_up;
	event->type = entry->shown_up ? RDGRAM_EVENT_PATH_UP : RDGRAM_EVENT_PATH_DOWN;
	event->count = entry->path->id;
	event->addr = entry->remote;
	event->addr.id = peer->addr.id;
	peer->paths->stale = true;
}

/* A path that goes and comes back before its event is read has none. */
void rdgram_entry_set_standing(struct rdgram_path_entry *entry, enum rdgram_standing standing)
{
	struct rdgram_peer *peer = entry->path->peer;

	entry->standing = standing;
	peer->paths->stale = true;
	if (standing == RDGRAM_STANDING_RETIRED)
		rdgram_path_stop(entry->path);
	if (!peer->ep->config.path_events || !peer->visible)
		entry->shown_up = rdgram_entry_up(entry);
	if (rdgram_paths_have_event(peer))
		rdgram_event_path_changed(peer);
	else
		rdgram_event_paths_forget(peer);
}

/* Free those that are retired and reported. No packet of theirs is being taken apart. */
void rdgram_entries_prune(struct rdgram_peer *peer)
{
	struct rdgram_path_entry *entry, *next;

	list_for_each_entry_safe(entry, next, &peer->paths->entries, node)
		if (entry->standing == RDGRAM_STANDING_RETIRED && entry->path->id &&
		    !entry->shown_up && list_empty(&entry->path->recovery.sent))
			rdgram_entry_free(peer, entry);
}

static void rdgram_paths_free(struct rdgram_peer *peer)
{
	struct rdgram_path_entry *entry, *next;

	list_for_each_entry_safe(entry, next, &peer->paths->entries, node)
		rdgram_entry_free(peer, entry);
	rdgram_host_free_bytes(rdgram_core_of(peer), peer->paths);
	peer->paths = NULL;
}

static bool rdgram_entry_needless(const struct rdgram_path_entry *entry)
{
	const struct rdgram_path *path = entry->path;

	if (!path->id)
		return entry->standing == RDGRAM_STANDING_LIVE;
	if (entry->shown_up && path->peer->ep->config.path_events)
		return false;
	return path->recovery.next_pn == RDGRAM_FIRST_NUMBER && !path->acks.nr;
}

/* Free a set that only a passing trouble has called for. Returns whether it is gone. */
bool rdgram_paths_dissolve(struct rdgram_peer *peer)
{
	struct rdgram_paths *paths = peer->paths;
	struct rdgram_path_entry *entry;

	if (rdgram_now(peer) < max(paths->keep_until, paths->clock))
		return false;
	paths->keep_until = rdgram_now(peer) + RDGRAM_KEEP_NS;
	if (paths->listed || paths->told || paths->tell_due || peer->ep->config.flows > 1 ||
	    rdgram_entry_unreported(paths))
		return false;
	rdgram_for_each_entry(entry, paths)
		if (!rdgram_entry_needless(entry))
			return false;
	rdgram_paths_free(peer);
	return true;
}

/* Whether a packet or a list of our addresses waits for an answer. */
bool rdgram_paths_awaited(const struct rdgram_peer *peer)
{
	const struct rdgram_path_entry *entry;

	rdgram_for_each_entry(entry, peer->paths)
		if (entry->path->recovery.nr_sent)
			return true;
	return peer->paths->tell_due;
}

/* @peer has stopped. */
void rdgram_paths_stop(struct rdgram_peer *peer)
{
	struct rdgram_path_entry *entry;

	rdgram_for_each_entry(entry, peer->paths)
		rdgram_entry_stop(entry);
	rdgram_event_paths_forget(peer);
	rdgram_spend(rdgram_core_of(peer), peer->paths->nr_entries);
}

/* The rest of that. Returns false if the steps ran out. */
bool rdgram_paths_purge(struct rdgram_peer *peer)
{
	struct rdgram_path_entry *entry;

	rdgram_for_each_entry(entry, peer->paths)
		if (!rdgram_recovery_purge(entry->path))
			return false;
	rdgram_paths_free(peer);
	return true;
}

static u32 rdgram_entry_state(const struct rdgram_path_entry *entry)
{
	switch (entry->standing) {
	case RDGRAM_STANDING_NEW:
		return RDGRAM_PATH_NEW;
	case RDGRAM_STANDING_DEAD:
		return RDGRAM_PATH_DEAD;
	case RDGRAM_STANDING_RETIRED:
		return RDGRAM_PATH_RETIRED;
	default:
		return entry->wanted || entry->usable ? RDGRAM_PATH_LIVE : RDGRAM_PATH_SPARE;
	}
}

/* In order of their ids, which is steadier than that of the list. */
static const struct rdgram_path_entry *rdgram_entry_at(const struct rdgram_paths *paths, u32 index)
{
	const struct rdgram_path_entry *entry, *other;

	rdgram_for_each_entry(entry, paths) {
		u32 before = 0;

		rdgram_for_each_entry(other, paths)
			before += other->path->id < entry->path->id;
		if (before == index)
			return entry;
	}
	return NULL;
}

int rdgram_path_query(const struct rdgram_peer *peer, u32 index, struct rdgram_path_info *info)
{
	const struct rdgram_path_entry *entry = NULL;
	const struct rdgram_address *local = NULL;
	const struct rdgram_path *path;

	if (peer->paths)
		entry = rdgram_entry_at(peer->paths, index);
	if (!rdgram_peer_live(peer) || (!entry && index))
		return -ENOENT;
	path = entry ? entry->path : &peer->path;
	if (path->dest)
		local = rdgram_local_find(peer->ep, rdgram_host_dest_local(path->dest));
	info->id = path->id;
	info->state = entry ? rdgram_entry_state(entry) : RDGRAM_PATH_LIVE;
	info->local = local ? local->addr : (struct rdgram_addr){};
	info->remote = entry ? entry->remote : *rdgram_host_dest_remote(path->dest);
	info->flow = rdgram_path_flow(path->id);
	info->mtu = path->pmtu.mtu;
	info->rtt_ns = path->rtt.latest ? path->rtt.smoothed : 0;
	info->window = path->congestion.cwnd;
	info->packets = path->recovery.next_pn - RDGRAM_FIRST_NUMBER;
	info->lost = path->recovery.lost;
	return 0;
}
