// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The ioctls on peers and events. None of them waits for the network or for a page. */
#include "queue.h"

/* Either may be 0, and then gives NULL, though a peer implies its endpoint. Needs the lock. */
int rdgram_resolve(struct rdgram_queue *queue, u32 number, u64 handle, struct rdgram_endpoint **ep,
		   struct rdgram_peer **peer)
{
	struct rdgram_binding *binding;

	*ep = NULL;
	*peer = handle ? rdgram_peer_find(&queue->core, handle) : NULL;
	if (*peer && (!number || number == (*peer)->ep->number)) {
		*ep = (*peer)->ep;
		return 0;
	}
	if (queue->shut)
		return -ESHUTDOWN;
	if (number) {
		binding = rdgram_binding_find(queue, number);
		if (!binding)
			return -EBADF;
		*ep = &binding->ep;
	}
	return handle ? -ESTALE : 0;
}

int rdgram_control_endpoint(struct rdgram_queue *queue, void __user *arg)
{
	struct rdgram_binding *binding;
	struct rdgram_endpoint_info info;
	int err = rdgram_arg_get(&info, sizeof(info), arg);

	if (err)
		return err;
	rdgram_queue_lock(queue);
	binding = rdgram_binding_find(queue, info.endpoint);
	if (binding)
		rdgram_endpoint_query(&binding->ep, &info);
	rdgram_queue_unlock(queue);
	return binding ? rdgram_arg_put(arg, &info, sizeof(info)) : -EBADF;
}

int rdgram_control_drain(struct rdgram_queue *queue, unsigned long number)
{
	struct rdgram_binding *binding;
	int err;

	rdgram_queue_lock(queue);
	binding = number <= U32_MAX ? rdgram_binding_find(queue, number) : NULL;
	err = binding ? rdgram_drain_begin(&binding->ep) : -EBADF;
	rdgram_queue_progress(queue, RDGRAM_STEPS);
	rdgram_queue_unlock(queue);
	return err;
}

static int rdgram_lookup(struct rdgram_queue *queue, struct rdgram_peer_lookup *lookup,
			 const struct rdgram_addr *addr)
{
	struct rdgram_binding *binding;
	int err;

	rdgram_queue_lock(queue);
	binding = rdgram_binding_find(queue, lookup->endpoint);
	if (!binding)
		err = -EBADF;
	else if (binding->ep.status)
		err = binding->ep.status;
	else if (!rdgram_local_toward(&binding->ep, addr))
		err = -EAFNOSUPPORT;
	else
		err = rdgram_peer_lookup(&binding->ep, addr, lookup->flags & RDGRAM_LOOKUP_USABLE,
					 &lookup->peer);
	/* It can have taken over the last handshake that a drain waited for. */
	if (!err && binding->ep.drain.state)
		rdgram_queue_progress(queue, RDGRAM_STEPS);
	rdgram_queue_unlock(queue);
	return err;
}

static int rdgram_peer_addr_check(struct rdgram_addr *addr)
{
	return rdgram_addr_check(addr) ?:
	       !addr->port || rdgram_addr_is_wildcard(addr) ? -EDESTADDRREQ : 0;
}

int rdgram_control_lookup(struct rdgram_queue *queue, void __user *arg)
{
	struct rdgram_peer_lookup lookup;
	struct rdgram_addr addr;
	int err;

	err = rdgram_arg_get_grown(&lookup, sizeof(lookup), offsetof(typeof(lookup), flags), arg);
	if (err)
		return err;
	if (lookup.flags & ~RDGRAM_LOOKUP_USABLE || lookup.reserved)
		return -EINVAL;
	addr = lookup.addr;
	err = rdgram_peer_addr_check(&addr);
	if (err)
		return err;

	err = rdgram_lookup(queue, &lookup, &addr);
	if (err == -ENOMEM) {
		rdgram_memory_reclaim(queue);
		err = rdgram_lookup(queue, &lookup, &addr);
	}
	return err ?: rdgram_arg_put(arg, &lookup, offsetof(typeof(lookup), flags));
}

int rdgram_control_candidate(struct rdgram_queue *queue, void __user *arg)
{
	struct rdgram_peer_address address;
	struct rdgram_peer *peer;
	int err = rdgram_arg_get(&address, sizeof(address), arg);

	if (err)
		return err;
	address.addr.id = 0;
	err = address.reserved ? -EINVAL : rdgram_peer_addr_check(&address.addr);
	if (err)
		return err;
	rdgram_queue_lock(queue);
	peer = rdgram_peer_find(&queue->core, address.peer);
	if (!peer)
		err = -ESTALE;
	else if (!rdgram_local_toward(peer->ep, &address.addr))
		err = -EAFNOSUPPORT;
	else
		err = rdgram_candidate_add(peer, &address.addr);
	rdgram_queue_unlock(queue);
	return err;
}

int rdgram_control_path(struct rdgram_queue *queue, void __user *arg)
{
	struct rdgram_path_info info;
	struct rdgram_peer *peer;
	int err = rdgram_arg_get(&info, sizeof(info), arg);

	if (err)
		return err;
	rdgram_queue_lock(queue);
	peer = rdgram_peer_find(&queue->core, info.peer);
	err = peer ? rdgram_path_query(peer, info.index, &info) : -ESTALE;
	rdgram_queue_unlock(queue);
	return err ?: rdgram_arg_put(arg, &info, sizeof(info));
}

int rdgram_control_context(struct rdgram_queue *queue, void __user *arg)
{
	struct rdgram_peer_context context;
	struct rdgram_peer *peer;
	int err = rdgram_arg_get(&context, sizeof(context), arg);

	if (err)
		return err;
	if (context.reserved)
		return -EINVAL;
	rdgram_queue_lock(queue);
	peer = rdgram_peer_find(&queue->core, context.peer);
	if (peer)
		rdgram_peer_set_context(peer, context.context);
	rdgram_queue_unlock(queue);
	return peer ? 0 : -ESTALE;
}

int rdgram_control_peer(struct rdgram_queue *queue, void __user *arg)
{
	struct rdgram_peer_info info;
	struct rdgram_peer *peer;
	int err = rdgram_arg_get(&info, sizeof(info), arg);

	if (err)
		return err;
	rdgram_queue_lock(queue);
	peer = rdgram_peer_find(&queue->core, info.peer);
	if (peer)
		rdgram_peer_query(peer, &info);
	rdgram_queue_unlock(queue);
	return peer ? rdgram_arg_put(arg, &info, sizeof(info)) : -ESTALE;
}

int rdgram_control_discard(struct rdgram_queue *queue, void __user *arg)
{
	struct rdgram_discard discard;
	struct rdgram_peer *peer;
	struct rdgram_endpoint *ep;
	int err = rdgram_arg_get(&discard, sizeof(discard), arg);

	if (err)
		return err;
	rdgram_queue_lock(queue);
	err = rdgram_resolve(queue, discard.endpoint, discard.peer, &ep, &peer);
	if (!err && peer)
		rdgram_peer_discard(peer);
	else if (!err && ep)
		rdgram_endpoint_discard(ep);
	else if (!err)
		err = -EBADF;
	else if (err == -ESTALE)
		rdgram_departed_discard(&queue->core, ep, discard.peer);
	/* Also if another thread was first: its discard may still be waiting here. */
	rdgram_queue_settle(queue);
	rdgram_work_quiesce(queue);
	discard.position = queue->rings.position;
	rdgram_queue_progress(queue, RDGRAM_STEPS);
	rdgram_queue_unlock(queue);
	return err ?: rdgram_arg_put(arg, &discard, sizeof(discard));
}

int rdgram_control_event(struct rdgram_queue *queue, void __user *arg)
{
	struct rdgram_event event;
	int err = rdgram_arg_get(&event, sizeof(event), arg);

	if (err)
		return err;
	/* Find out that the struct cannot be written before an event is lost to it. */
	memset_after(&event, 0, size);
	err = rdgram_arg_put(arg, &event, sizeof(event));
	if (err)
		return err;

	rdgram_queue_lock(queue);
	rdgram_work(queue);
	rdgram_queue_settle(queue);
	err = rdgram_event_take(&queue->core, &event);
	if (!err)
		rdgram_work_quiesce(queue);
	event.position = queue->rings.position;
	rdgram_queue_progress(queue, RDGRAM_STEPS);
	rdgram_queue_unlock(queue);
	return err ?: rdgram_arg_put(arg, &event, sizeof(event));
}
