// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What a process can ask of a queue, and what each answer must be. */
#include <stdlib.h>

#include "sim.h"

/* The serial numbers after a pool's are for its parts, which rank where it does. */
#define POOL_SERIALS	1000000

static struct request *request_create(struct host *host, struct endpoint *endpoint,
				      struct contact *contact, u8 opcode, const struct call *call)
{
	struct request *request = zalloc(sizeof(*request));

	request->serial = ++sim.serial;
	request->endpoint = endpoint;
	request->contact = contact;
	request->result = call->result;
	request->absent = call->absent - 1;
	request->bad = call->bad - 1;
	request->sqe = (struct rdgram_sqe){
		.opcode = opcode,
		.flags = call->flags,
		.endpoint = endpoint ? endpoint->ep->number : 0,
		.cookie = request->serial,
		.peer = contact ? contact->handle : 0,
		.len = opcode == RDGRAM_OP_ATOMIC ? 0 : call->len,
		.tag = call->tag,
		.ignore = call->opcode ? call->offset : call->ignore,
		.data = call->minimum,
	};
	if (call->flags & RDGRAM_F_POOL)
		sim.serial += POOL_SERIALS;
	if (call->result)
		*call->result = (struct rdgram_cqe){};
	list_add_tail(&request->node, &host->requests);
	return request;
}

/* The protocol may rely on nothing in an operation that it has not set. */
static void request_prepare(struct request *request)
{
	memset(&request->op, 0xa5, sizeof(request->op));
	rdgram_op_init(&request->op, &request->sqe);
	request->op.buffer.base = NULL;
}

/* Like the module, finds the peer again for each slice. */
static int request_submit(struct host *host, struct request *request)
{
	struct rdgram_endpoint *ep = request->endpoint ? request->endpoint->ep : NULL;

	for (;; host_relax(host)) {
		struct rdgram_peer *peer = request->contact ? peer_of(request->contact) : NULL;
		int err;

		if (request->contact && !peer)
			return -ESTALE;
		err = rdgram_op_submit(&host->core, ep, peer, &request->op);
		if (err != -EINPROGRESS)
			return err;
	}
}

static void request_free(struct request *request)
{
	list_del(&request->node);
	free(request->copy);
	free(request);
}

/* The arena is sometimes full. */
u8 *rdgram_host_inline(struct rdgram_core *core, struct rdgram_op *op, u32 len)
{
	struct request *request = request_of(op);

	expect(request->sqe.flags & RDGRAM_F_INLINE && !request->copy && len <= core->pass_max,
	       "operation %llu gets room for %u bytes", request->serial, len);
	if (len <= RDGRAM_INLINE_SIZE || chance(800))
		request->copy = zalloc(len ?: 1);
	return request->copy;
}

struct rdgram_op *rdgram_host_part(struct rdgram_core *core, struct rdgram_op *op, u64 offset,
				   bool urgent)
{
	struct request *part, *pool = request_of(op);
	struct host *host = host_of(core);

	expect(offset >= pool->used && !pool->full &&
	       (urgent || offset + max(pool->sqe.data, 1ULL) <= pool->sqe.len),
	       "a part begins at %llu of %llu", offset, pool->sqe.len);
	pool->used = offset;
	pool->full = urgent;
	if (host->nr_parts >= host->max_parts && !urgent)
		return ERR_PTR(-ENOBUFS);
	if (memory_refused(host, true))
		return ERR_PTR(-ENOMEM);
	host->nr_parts++;
	part = zalloc(sizeof(*part));
	*part = (struct request){
		.sqe = pool->sqe,
		.endpoint = pool->endpoint,
		.contact = pool->contact,
		.serial = pool->serial + ++pool->parts,
		.absent = pool->absent,
		.bad = pool->bad,
		.used = offset,
		.part = true,
	};
	part->sqe.flags &= ~RDGRAM_F_POOL;
	memset(&part->op, 0xa5, sizeof(part->op));
	part->op.buffer.base = (void *)(uintptr_t)offset;
	list_add_tail(&part->node, &pool->node);
	return &part->op;
}

void rdgram_host_uncount(struct rdgram_core *core, struct rdgram_op *op)
{
	expect(request_of(op)->completed, "a pending receive is not counted");
}

void rdgram_host_complete(struct rdgram_core *core, struct rdgram_completion *completion)
{
	struct request *request = request_of(completion->op);
	const struct rdgram_cqe *cqe = &completion->cqe;
	struct host *host = host_of(core);

	expect(!request->completed, "operation %llu completes twice", request->serial);
	expect(!host->job_open || host->job.buffer != &request->op.buffer,
	       "operation %llu completes while its buffer is in use", request->serial);
	if (request_serves(request)) {
		service_complete(host, request, cqe);
		return;
	}
	trace(host, "completes %llu: status %d outcome %u len %llu", request->serial, cqe->status,
	      cqe->outcome, cqe->len);
	expect(cqe->cookie == request->sqe.cookie && cqe->opcode == request->sqe.opcode &&
	       (!request->contact || cqe->peer == request->contact->handle) &&
	       (!request->endpoint || cqe->endpoint == request->sqe.endpoint),
	       "the completion of %llu names something else", request->serial);
	request->completed = true;
	host->completions++;
	sim.progress = sim.now;
	if (request->result)
		*request->result = *cqe;
	if (cqe->peer)
		contact_shown(host, cqe->peer, cqe->context);

	if (request_sends(request))
		ledger_send_complete(request);
	else if (cqe->opcode == RDGRAM_OP_FLUSH)
		ledger_flush_over(host, request);
	else
		ledger_receive_over(request);
}

void rdgram_host_release(struct rdgram_core *core, struct rdgram_op *op)
{
	struct request *request = request_of(op);

	if (request_serves(request)) {
		service_release(host_of(core), request);
		return;
	}
	expect(request->completed || (request->part && !op->peer),
	       "operation %llu ends with no completion", request->serial);
	host_of(core)->nr_parts -= request->part;
	if (request_sends(request))
		ledger_send_over(request);
	else if (request->cancelled && op->rx.msg)
		ledger_late_drop(request);
	request_free(request);
}

u64 rdgram_host_completed(struct rdgram_core *core)
{
	return host_of(core)->completions;
}

u64 rdgram_host_reaped(struct rdgram_core *core)
{
	return host_of(core)->completions;
}

static struct contact *look_up(struct endpoint *endpoint, const struct rdgram_addr *addr,
			       bool usable)
{
	struct host *host = endpoint->host;
	struct rdgram_endpoint *ep = endpoint->ep;
	struct contact *contact;
	u64 handle, sent = ep->counters[RDGRAM_C_TX_PACKETS];
	int err;

	acquaint(endpoint, addr);
	host_lock(host);
	err = rdgram_peer_lookup(ep, addr, usable, &handle);
	if (!err && usable) {
		struct rdgram_peer *peer = rdgram_peer_find(&host->core, handle);

		expect(!peer->status && !rdgram_peer_draining(peer), "it is of no use");
	}
	host_unlock(host);
	trace(host, "looks up %u.%u:%u on network %u, id %04llx: %lld", addr->ip[2], addr->ip[3],
	      addr->port, network_of(addr), addr->id & 0xffff, err ?: (s64)handle);
	expect(sent == ep->counters[RDGRAM_C_TX_PACKETS], "a look-up sends nothing");
	if (err) {
		expect((err == -EUSERS && ep->directory.nr_peers >= ep->config.max_peers) ||
		       (err == -ENOMEM && (host->ailments.no_memory || host->ailments.squeezed)) ||
		       err == ep->status, "the look-up gives %d", err);
		return NULL;
	}
	contact = contact_get(host, handle);
	expect(!contact->discarded && contact->endpoint == endpoint,
	       "the look-up gives the old handle %llu", handle);
	contact->known = true;
	if (addr->id)
		contact->wanted_id = addr->id;
	return contact;
}

/* These return NULL if the look-up is refused. */
struct contact *call_lookup(struct endpoint *endpoint, const struct rdgram_addr *addr)
{
	return look_up(endpoint, addr, false);
}

struct contact *call_reconnect(struct endpoint *endpoint, const struct rdgram_addr *addr)
{
	return look_up(endpoint, addr, true);
}

/* Like the module, copies what is small or buffered at once, and some other sends too. */
static void copy_at_submission(struct request *request)
{
	u64 len = request->sqe.len;

	if (len > RDGRAM_EAGER_MAX ||
	    (len > RDGRAM_INLINE_MAX && !(request->sqe.flags & RDGRAM_F_BUFFERED) && chance(700)))
		return;
	if (request->bad < len) {
		request->op.result.cqe.status = -EFAULT;
		return;
	}
	request->copy = zalloc(len ?: 1);
	memcpy(request->copy, content(request->message, 0), len);
	request->op.tx.data = request->copy;
}

/* Also for a one-sided operation. Returns NULL if it is refused. */
struct message *call_send(struct contact *contact, const struct call *call)
{
	struct rdgram_peer *peer = peer_of(contact);
	struct host *host = contact->endpoint->host;
	struct message *message;
	struct request *request;
	int err;

	if (!peer)
		return NULL;
	request = request_create(host, contact->endpoint, contact, call->opcode ?: RDGRAM_OP_SEND,
				 call);
	message = message_create(contact, call);
	request->message = message;
	request->sqe.flags |= message->flags;
	request->sqe.data = message->imm;
	request_prepare(request);
	if (call->opcode == RDGRAM_OP_ATOMIC)
		access_prepare_atomic(request);
	else if (call->opcode != RDGRAM_OP_READ)
		copy_at_submission(request);
	trace(host, "sends %llu to peer %llu: opcode %u flags %#x tag %#llx/%llu len %llu",
	      request->serial, contact->handle, request->sqe.opcode, request->sqe.flags,
	      message->tag, call->offset, message->len);
	expect(rdgram_sqe_valid(&request->sqe), "the ring would refuse it");

	request->queued = !request->op.result.cqe.status && !peer->status &&
			  !rdgram_peer_draining(peer);
	host_lock(host);
	if (message->access && request->queued)
		message->access->seq = peer->tx.seq;
	err = request_submit(host, request);
	if (err) {
		expect(err == -EAGAIN && (peer->tx.nr_sends || peer->tx.nr_reads),
		       "the send gives %d", err);
		trace(host, "refuses it");
		contact_set_refusing(contact, true);
		request_free(request);
		message_forget(message);
		message = NULL;
	}
	host_unlock(host);
	return message;
}

static int submit_receive(struct request *request)
{
	struct host *host = request->endpoint->host;
	int err;

	trace(host, "posts %llu for peer %llu: opcode %u flags %#x tag %#llx/%#llx len %llu",
	      request->serial, request->sqe.peer, request->sqe.opcode, request->sqe.flags,
	      request->sqe.tag, request->sqe.ignore, request->sqe.len);
	host_lock(host);
	request_prepare(request);
	err = request_submit(host, request);
	if (err)
		request_free(request);
	host_unlock(host);
	return err;
}

/* A receive or a peek; @contact may be NULL. */
void call_recv(struct endpoint *endpoint, struct contact *contact, u8 opcode,
	       const struct call *call)
{
	int err;

	if (contact && !peer_of(contact))
		return;
	err = submit_receive(request_create(endpoint->host, endpoint, contact, opcode, call));
	expect(!err, "the receive gives %d", err);
}

void call_recv_claimed(struct endpoint *endpoint, struct message *message, const struct call *call)
{
	struct request *request;
	int err;

	request = request_create(endpoint->host, endpoint, NULL, RDGRAM_OP_RECV, call);
	request->sqe.flags |= RDGRAM_F_CLAIM;
	request->sqe.data = message->token;
	request->message = message;
	list_del_init(&message->claim_node);
	err = submit_receive(request);
	expect(!err || (err == -ENOENT && (sim.forged || message->from->partner->discarded)),
	       "the claimed message %llu gives %d", message->serial, err);
}

/* Needs host_catch_up_pool() first. */
void call_cancel(struct request *request, u16 flags)
{
	/* One that is to fail with its peer only waits for that peer's messages. */
	bool unmatched = !request->op.rx.msg && request->op.state == RDGRAM_OPSTATE_PENDING &&
			 !(request->contact && request->contact->status);
	struct endpoint *endpoint = request->endpoint;
	u64 cookie = request->serial;
	struct rdgram_op cancel;
	int err;

	trace(endpoint->host, "cancels %llu, flags %#x", cookie, flags);
	request->cancelled |= unmatched;
	host_lock(endpoint->host);
	rdgram_op_init(&cancel, &(struct rdgram_sqe){
		.opcode = RDGRAM_OP_CANCEL, .flags = flags, .cookie = cookie,
	});
	while ((err = rdgram_op_submit(&endpoint->host->core, cookie & 1 ? endpoint->ep : NULL,
				       NULL, &cancel)) == -EINPROGRESS)
		rdgram_core_begin(&endpoint->host->core, sim.now, 1);
	host_unlock(endpoint->host);
	expect(err == (unmatched ? 0 : -ENOENT), "the cancel of %llu gives %d", cookie, err);
}

/* One that has its whole reply is past cancelling. */
static struct request *pending_send(const struct message *message)
{
	struct request *request;

	list_for_each_entry(request, &message->from->endpoint->host->requests, node)
		if (request->serial == message->serial &&
		    request->op.state == RDGRAM_OPSTATE_PENDING &&
		    rdgram_ordered_linked(&request->op.tx.seq))
			return request;
	return NULL;
}

void call_cancel_send(struct message *message, u16 flags)
{
	struct rdgram_peer *peer = peer_of(message->from);
	struct request *request = pending_send(message);
	struct host *host = message->from->endpoint->host;
	bool asks = flags & RDGRAM_F_WAIT && request && rdgram_send_announced(&request->op);
	int err, due = request ? 0 : -ENOENT;
	struct rdgram_op cancel;

	if (!peer || peer->status)
		return;
	trace(host, "cancels send %llu, flags %#x", message->serial, flags);
	/* A one-sided operation cannot ask. */
	if (asks && message->access && request->op.tx.outcome != RDGRAM_OUTCOME_NEVER &&
	    !rdgram_send_aborted(&request->op.tx))
		due = -EOPNOTSUPP;
	message->cancelled |= !due;
	message->asked = asks && !message->access &&
			 (message->asked || !rdgram_send_aborted(&request->op.tx));
	host_lock(host);
	rdgram_op_init(&cancel, &(struct rdgram_sqe){
		.opcode = RDGRAM_OP_CANCEL_SEND, .flags = flags, .cookie = message->serial,
	});
	while ((err = rdgram_op_submit(&host->core, NULL, peer, &cancel)) == -EINPROGRESS)
		rdgram_core_begin(&host->core, sim.now, 1);
	expect(err == due || (asks && !due && err == -EALREADY), "the cancel of %llu gives %d",
	       message->serial, err);
	expect(asks || !pending_send(message), "send %llu outlasts its cancel", message->serial);
	host_unlock(host);
}

/* Of a peer, an endpoint or, with neither, the queue. */
void call_flush(struct host *host, struct endpoint *endpoint, struct contact *contact,
		struct rdgram_cqe *result)
{
	struct call call = { .result = result };
	struct request *request;

	if (contact && !peer_of(contact))
		return;
	request = request_create(host, endpoint, contact, RDGRAM_OP_FLUSH, &call);
	trace(host, "flushes as %llu: endpoint %u peer %llu", request->serial,
	      request->sqe.endpoint, request->sqe.peer);
	request->sqe.data = host->core.order;
	host_lock(host);
	request_prepare(request);
	request_submit(host, request);
	host_unlock(host);
}

/* A signal interrupts a flush, which the process may then repeat. */
void call_interrupt(struct host *host, struct request *request, bool repeat)
{
	trace(host, "interrupts flush %llu", request->serial);
	host_lock(host);
	rdgram_flush_withdraw(&host->core, &request->op);
	if (repeat) {
		request_prepare(request);
		request_submit(host, request);
	} else {
		request_free(request);
	}
	host_unlock(host);
}

/* Of one peer, or of all if @contact is NULL. */
void call_discard(struct endpoint *endpoint, struct contact *contact)
{
	struct rdgram_peer *peer = contact ? peer_of(contact) : NULL;
	struct host *host = endpoint->host;
	struct request *request;
	struct contact *each;

	list_for_each_entry(each, &host->all_contacts, node)
		each->dismissed |= each->endpoint == endpoint && (!contact || each == contact);
	if (contact && !peer) {
		rdgram_departed_discard(&host->core, NULL, contact->handle);
		return;
	}
	trace(host, "discards peer %llu of port %u", contact ? contact->handle : 0,
	      endpoint->name.port);
	excuse(host, contact ? host_at(&contact->addr) : NULL, CLOSED, sim.now);
	contacts_abandon(endpoint, contact);
	host_lock(host);
	if (peer)
		rdgram_peer_discard(peer);
	else
		rdgram_endpoint_discard(endpoint->ep);
	host_settle(host);
	host_unlock(host);

	expect(contact ? !peer_of(contact) : list_empty(&endpoint->ep->directory.peers),
	       "a peer survives its discard");
	/* The module waits for the one copy that can be under way. */
	list_for_each_entry(request, &host->requests, node)
		expect(!request->contact || !request->contact->discarded ||
		       (host->job_open && host->job.buffer &&
			request_of_buffer(host->job.buffer)->sqe.cookie == request->sqe.cookie),
		       "operation %llu survives a discard", request->serial);
}

bool call_event(struct host *host, struct rdgram_event *event)
{
	bool pending;
	int err;

	*event = (struct rdgram_event){};
	host_lock(host);
	host_settle(host);
	pending = rdgram_event_pending(&host->core.events);
	err = rdgram_event_take(&host->core, event);
	expect(err == (pending ? 0 : -EAGAIN), "reading an event gives %d", err);
	if (!err)
		endings_check_event(host, event);
	host_unlock(host);
	return !err;
}

/* Also gives the peer a new context. */
void call_query(struct endpoint *endpoint, struct contact *contact)
{
	struct rdgram_peer *peer = contact ? peer_of(contact) : NULL;
	struct rdgram_endpoint_info ep_info = {};
	struct rdgram_peer_info info = {};

	host_lock(endpoint->host);
	rdgram_endpoint_query(endpoint->ep, &ep_info);
	expect(ep_info.addr.id == endpoint->name.id && ep_info.budget <= endpoint->config.budget,
	       "a wrong endpoint");
	if (peer) {
		rdgram_peer_query(peer, &info);
		expect(info.status == contact->status && info.context == contact->context &&
		       info.endpoint == endpoint->ep->number, "a wrong peer");
		/* A completion that waits for a copy has been filled in already. */
		if (!endpoint->host->job_open)
			contact->context = random64();
		rdgram_peer_set_context(peer, contact->context);
	}
	host_unlock(endpoint->host);
}
