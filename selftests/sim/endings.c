// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The life of each peer: it ends only for a true reason, and is reported once. */
#include <stdlib.h>

#include "sim.h"

static struct contact **contact_slot(struct host *host, u64 handle)
{
	u64 had = host->nr_contacts;

	expect(handle && handle <= host->core.last_handle, "there is no handle %llu", handle);
	if (handle >= had) {
		host->nr_contacts = 2 * handle + 8;
		host->contacts = reallocarray(host->contacts, host->nr_contacts, sizeof(void *));
		expect(host->contacts, "no memory");
		memset(host->contacts + had, 0, (host->nr_contacts - had) * sizeof(void *));
	}
	return &host->contacts[handle];
}

struct contact *contact_create(struct host *host)
{
	struct contact *contact = zalloc(sizeof(*contact));

	contact->born = sim.now;
	INIT_LIST_HEAD(&contact->sent);
	list_add_tail(&contact->node, &host->all_contacts);
	return contact;
}

static struct contact *contact_update(struct rdgram_peer *peer)
{
	struct contact *contact = contact_of(peer);

	contact->endpoint = endpoint_of(peer->ep);
	contact->addr = peer->addr;
	contact->cid = peer->conv.cid;
	contact->real |= peer->visible || peer->conv.remote_cid;
	if (contact->handle != peer->handle) {
		struct contact **slot = contact_slot(host_of(peer->ep->core), peer->handle);

		expect(!contact->handle && !*slot, "handle %llu is used again", peer->handle);
		contact->handle = peer->handle;
		*slot = contact;
	}
	return contact;
}

struct contact *contact_get(struct host *host, u64 handle)
{
	struct contact *contact = *contact_slot(host, handle);
	struct rdgram_peer *peer = contact ? NULL : rdgram_peer_find(&host->core, handle);

	expect(contact || peer, "handle %llu names no peer", handle);
	return contact ?: contact_update(peer);
}

/* A completion or an event names the peer. */
void contact_shown(struct host *host, u64 handle, u64 context)
{
	struct contact *contact = contact_get(host, handle);

	expect(context == contact->context, "peer %llu has the wrong context", handle);
	contact->known = true;
}

/* The process is about to discard @contact, or all the peers of @endpoint. */
void contacts_abandon(struct endpoint *endpoint, struct contact *contact)
{
	struct host *host = endpoint->host;
	struct request *request;
	struct contact *each;

	list_for_each_entry(each, &host->all_contacts, node)
		if (each->endpoint == endpoint && (!contact || each == contact))
			each->discarded = true;
	list_for_each_entry(request, &host->requests, node)
		if ((!request->endpoint || request->endpoint == endpoint) &&
		    (!request->contact || request->contact->discarded))
			request->interrupted = true;
}

/* Peers of @victim, or of any host, may end for @cause if they existed by @until. */
void excuse(struct host *culprit, struct host *victim, enum cause cause, u64 until)
{
	struct host *host;

	for_each_host(host) {
		u64 *at = &culprit->until[host->index][cause];

		if (!victim || host == victim)
			*at = max(*at, until);
	}
}

void excuses_expire(enum cause cause)
{
	struct host *host;

	for_each_host(host) {
		for (u32 i = 0; i < sim.nr_hosts; i++)
			host->until[i][cause] = min(host->until[i][cause], sim.now);
	}
}

static bool held_since(const struct host *culprit, const struct host *victim, enum cause cause,
		       u64 time)
{
	u64 until = culprit->until[victim->index][cause];
	u64 under_way = sim.lifetime + 2 * sim.longest_wait + 10 * USEC;

	return until && (until >= time || until + under_way >= time);
}

static bool excused(const struct contact *contact, enum cause cause)
{
	return held_since(host_at(&contact->addr), contact->endpoint->host, cause, contact->born);
}

bool message_may_be_dropped(const struct message *message)
{
	const struct contact *from = message->from;

	if (from->partner)
		return from->partner->discarded;
	return excused(from, CLOSED) || excused(from, DIED);
}

/* The endpoint that @contact means, if it has been at the address all along. */
static const struct endpoint *steady_remote(const struct contact *contact)
{
	const struct endpoint *remote = endpoint_at(&contact->addr);

	if (!remote || remote->closed != RDGRAM_NEVER || remote->opened > contact->born ||
	    (contact->remote && contact->remote != remote) ||
	    (contact->wanted_id && contact->wanted_id != remote->name.id))
		return NULL;
	return remote;
}

static bool has_peer_limit(const struct endpoint *endpoint)
{
	return endpoint && endpoint->config.max_peers < default_config().max_peers;
}

/* On a shared port, any member may answer the CONFIRM of a conversation that none knows. */
static bool can_be_busy(const struct endpoint *endpoint)
{
	struct host *host = endpoint->host;

	for (int place = 0; host->shares && place < PORTS; place += 2)
		if (has_peer_limit(host->port[place]))
			return true;
	return has_peer_limit(endpoint) || host->limited;
}

/* A late HELLO from @remote's predecessor made @peer, and @remote has a peer of its own. */
static bool stands_for_predecessor(const struct rdgram_peer *peer, const struct endpoint *remote)
{
	return peer->addr.id && peer->addr.id != remote->name.id &&
	       rdgram_index_find(&peer->ep->directory.by_id, remote->name.id, 0);
}

/* Whether it has lost all its paths, or news of the other end's has found none. */
static bool cut_off(const struct contact *contact, int status)
{
	u64 since = sim.now - contact->endpoint->config.peer_timeout / 2;

	if (!sim.multipath)
		return false;
	if (status == -ENODEV)
		return !has_lifeline(contact, sim.now);
	return !has_lifeline(contact, since) || excused(contact, CLOSED) ||
	       excused(contact, FORGOT);
}

static bool ending_is_true(const struct contact *contact, const struct rdgram_peer *peer)
{
	const struct endpoint *local = contact->endpoint, *remote = steady_remote(contact);
	bool silent = excused(contact, SILENT) ||
		      held_since(local->host, host_at(&contact->addr), SILENT, contact->born);

	silent |= cut_off(contact, peer->status);
	switch (peer->status) {
	case -EPIPE:
		return excused(contact, CLOSED);
	case -EOWNERDEAD:
		return excused(contact, DIED);
	case -ECONNREFUSED:
		return !remote || cut_off(contact, peer->status);
	case -EBUSY:
		return !remote || can_be_busy(remote);
	case -EHOSTUNREACH:
		return !contact->remote && excused(contact, UNREACHABLE);
	case -EHOSTDOWN:
		return !remote || silent;
	case -ECONNRESET:
		return !remote || silent || excused(contact, CLOSED) || excused(contact, FORGOT) ||
		       stands_for_predecessor(peer, remote);
	case -EKEYREJECTED:
		return !remote ||
		       memcmp(&remote->config.key, &local->config.key, sizeof(siphash_key_t));
	case -ENOTUNIQ:
		return sim.aliases || sim.multipath || host_at(&contact->addr)->shares;
	case -EREMCHG:
		return !contact->remote && host_at(&contact->addr)->has_drained;
	case -ENODEV:
		return local->ep->status || cut_off(contact, peer->status);
	default:
		return false;
	}
}

static struct endpoint *endpoint_named(u64 id)
{
	struct endpoint *endpoint;

	list_for_each_entry(endpoint, &sim.endpoints, node)
		if (endpoint->name.id == id)
			return endpoint;
	expect(false, "no endpoint ever had the id %llx", id);
}

/* Called for every peer after every step, and when it is freed. */
void contact_observe(struct rdgram_peer *peer)
{
	struct host *host = host_of(peer->ep->core);
	struct contact *contact = contact_update(peer);

	if (contact->discarded) {
		expect(peer->ending == RDGRAM_ENDING_GONE ||
		       !list_empty(&peer->ep->teardown.node) ||
		       (peer->status && !list_empty(&peer->teardown.node)),
		       "peer %llu survives its discard", peer->handle);
		return;
	}
	expect((peer->state == RDGRAM_PEER_ENDED) == !!peer->status &&
	       (contact->status ?: peer->status) == peer->status,
	       "peer %llu is in state %u with %d", peer->handle, peer->state, peer->status);
	if (peer->conv.remote_cid && !contact->remote && !sim.forged) {
		trace(host, "peer %llu is live", peer->handle);
		contact->remote = endpoint_named(peer->addr.id);
	}
	if (contact->status || !peer->status)
		return;

	trace(host, "peer %llu ends with %d", peer->handle, peer->status);
	contact->status = peer->status;
	contact->ended = sim.serial;
	/* If its refusal is lost, the next CONFIRM may reach a member that knows of no limit. */
	if (peer->status == -EBUSY && peer->ep->port)
		excuse(host, host_at(&contact->addr), FORGOT, sim.now);
	if (!contact->real)
		return;
	expect(sim.forged || ending_is_true(contact, peer),
	       "peer %llu of host %u ends with %d for no reason", peer->handle, host->index,
	       peer->status);
	excuse(host, host_at(&contact->addr), FORGOT, sim.now);
}

void endings_check_event(struct host *host, const struct rdgram_event *event)
{
	struct contact *contact = event->peer ? contact_get(host, event->peer) : NULL;
	struct endpoint *endpoint = contact ? NULL : endpoint_at(&event->addr);
	struct request *request;

	trace(host, "reads event %u: peer %llu status %d stall %u", event->type, event->peer,
	      event->status, event->stall);
	if (contact) {
		contact_shown(host, event->peer, event->context);
		expect(!contact->end_read && !contact->discarded, "an event follows the end");
	}

	switch (event->type) {
	case RDGRAM_EVENT_PEER_ENDED:
		expect(contact && event->status && event->status == contact->status,
		       "the event gives %d", event->status);
		contact->end_read = true;
		list_for_each_entry(request, &host->requests, node)
			expect(request->op.state == RDGRAM_OPSTATE_FINISHING || !request->op.peer ||
			       request->op.peer->handle != event->peer ||
			       request->serial > contact->ended,
			       "operation %llu outlives its peer's event", request->serial);
		break;
	case RDGRAM_EVENT_PEER_STALLED:
		expect(contact && event->stall && !event->status, "a stall with no cause");
		break;
	case RDGRAM_EVENT_PATH_UP:
	case RDGRAM_EVENT_PATH_DOWN:
		expect(contact, "a path's event names no peer");
		paths_check_event(contact, event);
		break;
	case RDGRAM_EVENT_PEER_LIMIT:
		expect(endpoint && event->count && can_be_busy(endpoint),
		       "a limit event with no refusal");
		break;
	case RDGRAM_EVENT_ENDPOINT_DRAINED:
		expect(endpoint && endpoint->drained && !endpoint->drain_read &&
		       endpoint->ep->nr_msgs == count_replies(endpoint->ep),
		       "a drain ends that is not over");
		endpoint->drain_read = true;
		worker_finish(host);
		ledger_check_drained(endpoint);
		break;
	case RDGRAM_EVENT_REGION_READ:
	case RDGRAM_EVENT_REGION_WRITTEN:
		expect(endpoint, "a region's event names no endpoint");
		region_check_event(endpoint, event);
		break;
	default:
		expect(event->type == RDGRAM_EVENT_ENDPOINT_ENDED && endpoint &&
		       endpoint->ep->status && !endpoint->end_read,
		       "an event of type %u", event->type);
		endpoint->end_read = true;
	}
}

/* If that is live. */
struct rdgram_peer *other_end(const struct rdgram_peer *peer)
{
	const struct endpoint *remote = endpoint_at(&peer->addr);
	struct rdgram_peer *other;

	if (!remote)
		return NULL;
	list_for_each_entry(other, &remote->ep->directory.peers, node)
		if (other->conv.cid == peer->conv.remote_cid &&
		    other->conv.remote_cid == peer->conv.cid)
			return rdgram_peer_live(other) ? other : NULL;
	return NULL;
}

/* P8 and P9, after a quiet time: no conversation is half gone, and each ending was told. */
void endings_audit(void)
{
	struct rdgram_event event;
	struct host *host;

	for_each_host(host) {
		while (call_event(host, &event))
			;
		regions_audit(host);
		for (int place = 0; place < PORTS; place++) {
			const struct endpoint *endpoint = host->port[place];

			expect(!endpoint || !endpoint->drained || endpoint->drain_read ||
			       endpoint->ep->status || endpoint->ep->nr_msgs, "a drain never ends");
		}
		for (u64 i = 0; i < host->nr_contacts; i++) {
			struct contact *contact = host->contacts[i];
			struct rdgram_peer *peer;

			if (!contact || !contact->known || contact->discarded)
				continue;
			peer = peer_of(contact);
			expect(contact->end_read == (!peer || peer->status),
			       "peer %llu of host %u is gone with no event", i, host->index);
			expect(contact->end_read || peer->state == RDGRAM_PEER_IDLE ||
			       peer->liveness.resting || other_end(peer),
			       "peer %llu of host %u talks to nobody", i, host->index);
			if (!contact->end_read)
				paths_audit(peer);
		}
	}
}
