// SPDX-License-Identifier: GPL-2.0 OR MIT
/* P17: what must hold of a peer's paths, and of where its packets go. */
#include <stdlib.h>

#include "sim.h"

/* What a peer may send to an address that does not answer, and how often one more. */
#define FREE_CHALLENGES	8
#define CHALLENGE_GAP	(4 * SEC)
/* Walking long lists after every step would make a run quadratic. */
#define WALK_ALWAYS	24

struct acquaintance {
	struct acquaintance *next;
	struct rdgram_addr addr;
};

/* The next after @path, or the first. */
struct rdgram_path *path_after(const struct rdgram_peer *peer, const struct rdgram_path *path)
{
	struct rdgram_path_entry *entry;
	bool passed = !path;

	if (!peer->paths)
		return path ? NULL : (struct rdgram_path *)&peer->path;
	rdgram_for_each_entry(entry, peer->paths) {
		if (passed)
			return entry->path;
		passed = entry->path == path;
	}
	return NULL;
}

u32 paths_nr_sent(const struct rdgram_peer *peer)
{
	struct rdgram_path *path;
	u32 count = 0;

	for_each_path(path, peer)
		count += path->recovery.nr_sent;
	return count;
}

static struct trail *trail_of(struct contact *contact, u32 id)
{
	for (u32 i = 0; i < contact->nr_trails; i++)
		if (contact->trails[i].id == id)
			return &contact->trails[i];
	contact->trails = reallocarray(contact->trails, contact->nr_trails + 1,
				       sizeof(*contact->trails));
	expect(contact->trails, "no memory");
	contact->trails[contact->nr_trails] = (struct trail){ .id = id };
	return &contact->trails[contact->nr_trails++];
}

static bool acquainted(const struct endpoint *endpoint, const struct rdgram_addr *addr)
{
	for (const struct acquaintance *each = endpoint->acquaintances; each; each = each->next)
		if (rdgram_addr_same_place(&each->addr, addr))
			return true;
	return false;
}

/* The process has looked @addr up, or that has answered. */
void acquaint(struct endpoint *endpoint, const struct rdgram_addr *addr)
{
	struct acquaintance *new;

	if (!sim.multipath || acquainted(endpoint, addr))
		return;
	new = zalloc(sizeof(*new));
	*new = (struct acquaintance){ endpoint->acquaintances, *addr };
	endpoint->acquaintances = new;
}

void paths_forget(struct endpoint *endpoint)
{
	while (endpoint->acquaintances) {
		struct acquaintance *first = endpoint->acquaintances;

		endpoint->acquaintances = first->next;
		free(first);
	}
}

/* An address has answered once it has taken part in a handshake, or repeated a challenge. */
void paths_note_input(struct endpoint *endpoint, const struct rdgram_input *in)
{
	for (u32 at = in->start; sim.multipath && at < in->size; at += in->stride) {
		const struct rdgram_wire_path *packet = (const void *)(in->buf->data + at);
		u32 size = min(in->stride, in->size - at);
		u8 type = size < RDGRAM_HEADER_SIZE ? 0 : packet->header.type;

		if ((type >= RDGRAM_PKT_HELLO && type <= RDGRAM_PKT_CONFIRM) ||
		    (type == RDGRAM_PKT_PATH && size >= sizeof(*packet) && packet->answer.secret))
			acquaint(endpoint, &in->from);
	}
}

static void count_challenge(struct rdgram_endpoint *ep, const struct rdgram_dest *dest, u64 conv)
{
	struct rdgram_peer *peer;

	list_for_each_entry(peer, &ep->directory.peers, node) {
		struct contact *contact = contact_of(peer);
		u32 *count = &contact->challenges[network_of(&dest->to)];

		if (!rdgram_peer_live(peer) || peer->conv.out != conv)
			continue;
		/* Those to an earlier mapping may have been answered. */
		if (!cable_at(&dest->to)->nat_moves)
			++*count;
		expect(*count <= FREE_CHALLENGES + (sim.now - contact->born) / CHALLENGE_GAP,
		       "%u challenges go to an address that has not answered", *count);
	}
}

/* No data goes to an address that neither the process has named nor has answered. */
void paths_check_output(struct rdgram_endpoint *ep, const struct rdgram_dest *dest,
			const void *data)
{
	const struct rdgram_wire_path *packet = data;
	u8 type = packet->header.type & RDGRAM_PKT_TYPE_MASK;

	if (!sim.multipath || sim.forged || acquainted(endpoint_of(ep), &dest->to))
		return;
	expect(type != RDGRAM_PKT_FRAMES, "frames go to an address that has not answered");
	if (type == RDGRAM_PKT_PATH && packet->challenge.secret)
		count_challenge(ep, dest, be64_to_cpu(packet->header.conv));
}

static void check_records(const struct rdgram_path *path)
{
	const struct rdgram_recovery *rec = &path->recovery;
	u64 weight = 0, pn = 0, count = 0;
	struct rdgram_record *record;

	list_for_each_entry(record, &rec->sent, sent_node) {
		expect(record->in_flight && record->pn >= pn && record->pn < rec->next_pn,
		       "a record is out of place");
		pn = record->pn;
		weight += hweight64(record->in_flight) * record->flight_size;
		count++;
	}
	expect(weight == rec->in_flight && count == rec->nr_sent, "%llu bytes fly, not %u", weight,
	       rec->in_flight);
}

static void check_set(const struct rdgram_peer *peer)
{
	const struct rdgram_paths *paths = peer->paths;
	u32 count = 0, usable = 0, heard = 0;
	struct rdgram_path_entry *entry;

	rdgram_for_each_entry(entry, paths) {
		const struct rdgram_path *path = entry->path;

		count++;
		usable += entry->usable;
		heard += path == paths->heard;
		expect(rdgram_entry_find(paths, path->id) == entry, "path %#x is there twice",
		       path->id);
		expect(entry->standing != RDGRAM_STANDING_RETIRED || !path->dest,
		       "path %#x is retired, and has a dest", path->id);
		expect(entry->standing != RDGRAM_STANDING_NEW || !path->recovery.nr_sent,
		       "path %#x is used before it has answered", path->id);
	}
	expect(count == paths->nr_entries && count <= RDGRAM_PATHS_MAX && heard == 1 &&
	       (paths->stale || usable == paths->nr_usable), "a set's accounts are wrong");
	expect(count == 1 || rdgram_paths_may_grow(peer), "a peer has paths that it cannot know");
}

void paths_check(const struct rdgram_peer *peer)
{
	struct rdgram_path *path;

	expect(!peer->paths || rdgram_peer_live(peer), "a peer that is not live has paths");
	if (peer->paths)
		check_set(peer);
	for_each_path(path, peer)
		if (sim.steps % (1 + path->recovery.nr_sent / WALK_ALWAYS) == 0)
			check_records(path);
}

/* A cut leaves more in flight than the window, but no more is added then, save for a probe. */
static void check_congestion(const struct rdgram_path *path, struct trail *trail)
{
	u32 allowed = max3(trail->in_flight, trail->window, path->congestion.cwnd);

	expect(path->recovery.in_flight <= allowed + 2 * path->pmtu.limit,
	       "%u bytes in flight for a window of %u", path->recovery.in_flight,
	       path->congestion.cwnd);
	trail->in_flight = path->recovery.in_flight;
	trail->window = path->congestion.cwnd;
}

/* Note a first flow that has answered, unless the address that it leads to is newer than that. */
static void note_lifeline(struct contact *contact, const struct rdgram_path *path)
{
	const struct rdgram_peer *peer = path->peer;
	const struct rdgram_path_entry *entry = NULL;
	const struct rdgram_dest *dest = path->dest;

	if (peer->paths)
		entry = rdgram_entry_find(peer->paths, path->id);
	if (!dest || dest->entropy || (entry && !rdgram_entry_proven(entry)))
		return;
	if (contact->remote->locals[network_of(&dest->to)].since <
	    max(entry && path->id ? entry->proved : 0, contact->born))
		contact->lifelines |= BIT(NETWORKS * network_of(&dest->from) +
					  network_of(&dest->to));
}

/* After every pass of the stages, with the windows that it built by, which the next may cut. */
void paths_observe(struct rdgram_peer *peer)
{
	struct contact *contact = contact_of(peer);
	bool watched = sim.multipath && rdgram_peer_live(peer) && contact->remote;
	struct rdgram_path *path;

	if (watched)
		contact->lifelines = 0;
	for_each_path(path, peer) {
		if (!sim.large)
			check_congestion(path, trail_of(contact, path->id));
		if (watched && peer->conv.confirmed && peer->conv.features & RDGRAM_WIRE_PATHS)
			note_lifeline(contact, path);
	}
}

/* Whether a path of @contact has answered, and has worked from @since on. */
bool has_lifeline(const struct contact *contact, u64 since)
{
	for (u32 pair = 0; pair < NETWORKS * NETWORKS; pair++) {
		struct rdgram_addr near, far;

		if (!(contact->lifelines & BIT(pair)))
			continue;
		near = address_on(pair / NETWORKS, &contact->endpoint->name);
		far = address_on(pair % NETWORKS, &contact->remote->name);
		if (route_works(&near, &far, since))
			return true;
	}
	return false;
}

/* A path's events alternate. */
void paths_check_event(struct contact *contact, const struct rdgram_event *event)
{
	struct trail *trail = trail_of(contact, event->count);

	expect(contact->endpoint->config.path_events && !contact->status && !event->status,
	       "an event of a path that nobody asked for");
	expect(sim.forged || trail->event != event->type, "path %#llx has the same event twice",
	       event->count);
	trail->event = event->type;
}

/* After a quiet time on a sound network, each path that is wanted and works is in use. */
void paths_audit(const struct rdgram_peer *peer)
{
	struct rdgram_path_entry *entry;

	if (!peer->paths || peer->liveness.resting)
		return;
	rdgram_for_each_entry(entry, peer->paths) {
		const struct rdgram_dest *dest = entry->path->dest;

		if (!entry->wanted || !rdgram_entry_proven(entry) || dest->entropy ||
		    !route_works(&dest->from, &dest->to, sim.now))
			continue;
		expect(entry->standing != RDGRAM_STANDING_DEAD, "path %#x of peer %llu stays dead",
		       entry->path->id, peer->handle);
	}
}
