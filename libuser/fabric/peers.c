// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * From an index in the address vector to a peer of one endpoint, and back. A
 * peer's context is its index plus one, so that 0 is a sender we do not know.
 */
#include <stdlib.h>
#include <string.h>

#include "provider.h"

static int peers_grow(struct rdfi_ep *ep)
{
	size_t count = ep->av->capacity;
	struct rdfi_peer *peers = reallocarray(ep->peers, count, sizeof(*peers));

	if (!peers)
		return -ENOMEM;
	memset(peers + ep->peer_count, 0, (count - ep->peer_count) * sizeof(*peers));
	ep->peers = peers;
	ep->peer_count = count;
	return 0;
}

static int peer_look_up(struct rdfi_ep *ep, fi_addr_t addr)
{
	uint64_t handle;
	int err;

	if (!rdfi_av_has(ep->av, addr))
		return -EINVAL;
	if (addr >= ep->peer_count && peers_grow(ep))
		return -ENOMEM;

	err = rdfi_name_look_up(ep, &ep->av->addrs[addr], &handle);
	if (err == -EUSERS)
		rdfi_log_limit(ep, RDFI_LIMIT_PEERS);
	if (!err)
		err = rdgram_peer_set_context(ep->queue, handle, addr + 1);
	if (!err)
		ep->peers[addr] = (struct rdfi_peer){ .handle = handle };
	return err;
}

/* Returns a status of rdgram's. The pointer lasts until the next look-up. */
int rdfi_peer_get(struct rdfi_ep *ep, fi_addr_t addr, struct rdfi_peer **result)
{
	if (addr >= ep->peer_count || !ep->peers[addr].handle) {
		int err = peer_look_up(ep, addr);

		if (err)
			return err;
	}
	*result = &ep->peers[addr];
	return 0;
}

/* The entry that a completion or an event names, unless that has been removed since. */
struct rdfi_peer *rdfi_peer_find(struct rdfi_ep *ep, uint64_t handle, uint64_t context)
{
	if (!context || context > ep->peer_count || ep->peers[context - 1].handle != handle)
		return NULL;
	return &ep->peers[context - 1];
}

/*
 * To name the source of a message, its peer must have its context beforehand.
 * If the look-up fails here, the first operation on the address says why.
 */
void rdfi_peer_inserted(struct rdfi_ep *ep, fi_addr_t addr)
{
	if (ep->caps & FI_SOURCE)
		peer_look_up(ep, addr);
}

/*
 * A conversation that is going on is left alone: injected messages may still
 * be on their way, and the other end is free to keep sending. Any other is
 * discarded, so that inserting the address again starts afresh.
 */
void rdfi_peer_removed(struct rdfi_ep *ep, fi_addr_t addr)
{
	struct rdgram_peer_info info = { .size = sizeof(info) };
	uint64_t handle = addr < ep->peer_count ? ep->peers[addr].handle : 0;

	if (!handle)
		return;
	rdfi_progress(ep, NULL);
	ep->peers[addr] = (struct rdfi_peer){};
	if (rdgram_peer_query(ep->queue, handle, &info))
		return;
	if (info.state == RDGRAM_PEER_IDLE || info.state == RDGRAM_PEER_ENDED)
		rdgram_discard(ep->queue, ep->number, handle, NULL);
	else
		rdgram_peer_set_context(ep->queue, handle, 0);
}

/* Whether the peer whose ending @event reports was never live, as far as anyone can tell. */
bool rdfi_peer_unreached(const struct rdfi_peer *peer, const struct rdgram_event *event)
{
	/* The event counts the injections that were lost, so any others have arrived. */
	if (peer->reached || event->messages || peer->injected > event->count)
		return false;

	switch (-event->status) {
	case ECONNREFUSED:
	case EHOSTUNREACH:
	case EHOSTDOWN:
	case EBUSY:
	case EKEYREJECTED:
	case EPROTONOSUPPORT:
		return true;
	default:
		return false;
	}
}

/* Let the next operation on @addr, whose peer is gone, try again. */
void rdfi_peer_restart(struct rdfi_ep *ep, fi_addr_t addr, int lost)
{
	ep->peers[addr] = (struct rdfi_peer){};
	rdfi_peer_inserted(ep, addr);
	ep->peers[addr].lost = lost;
}

/*
 * A program that only injects may never read the report of what was lost before
 * a restart. While that is unread, its next injection gets the error, once.
 */
int rdfi_peer_take_loss(struct rdfi_ep *ep, fi_addr_t addr)
{
	int lost;

	if (!ep->tx.reports || addr >= ep->peer_count || ep->peers[addr].status)
		return 0;
	lost = ep->peers[addr].lost;
	ep->peers[addr].lost = 0;
	return lost;
}

/* Name the sender in @op, or for FI_SOURCE_ERR keep its address while the peer is there. */
void rdfi_peer_set_source(struct rdfi_op *op, const struct rdgram_cqe *cqe)
{
	struct rdfi_ep *ep = op->side->ep;
	struct rdfi_peer *peer = rdfi_peer_find(ep, cqe->peer, cqe->context);
	struct rdgram_peer_info *info;

	if (peer) {
		peer->reached = true;
		if (ep->caps & FI_SOURCE)
			op->source = cqe->context - 1;
		return;
	}
	if (!(ep->caps & FI_SOURCE_ERR) || cqe->status)
		return;
	op->stranger = true;
	info = calloc(1, sizeof(*info));
	if (!info)
		return;
	info->size = sizeof(*info);
	if (rdgram_peer_query(ep->queue, cqe->peer, info))
		free(info);
	else
		op->copy = info;
}

/* The program may have inserted the sender since, on reading an earlier message of it. */
bool rdfi_peer_still_strange(struct rdfi_op *op)
{
	const struct rdgram_peer_info *then = op->copy;
	struct rdgram_peer_info now = { .size = sizeof(now) };
	struct rdfi_ep *ep = op->side->ep;

	if (then && !rdgram_peer_query(ep->queue, then->peer, &now) &&
	    rdfi_peer_find(ep, then->peer, now.context)) {
		op->source = now.context - 1;
		op->stranger = false;
	}
	return op->stranger;
}
