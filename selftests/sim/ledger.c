// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The record of every message, against which each completion is checked. */
#include <stdlib.h>

#include "sim.h"

#define ENVELOPE_FLAGS	(RDGRAM_F_TAGGED | RDGRAM_F_DATA)
#define HASH_BITS	12

static struct message *by_envelope[1 << HASH_BITS];

/* Where the message with this envelope is linked, or would be. */
static struct message **slot(u16 flags, u64 tag, u64 imm, u64 len)
{
	u64 hash = (tag + 31 * imm + 961 * len) * 0x61c8864680b583eb;
	struct message **at = &by_envelope[hash >> (64 - HASH_BITS)];

	while (*at && ((*at)->flags != (flags & ENVELOPE_FLAGS) || (*at)->tag != tag ||
		       (*at)->imm != imm || (*at)->len != len))
		at = &(*at)->same_hash;
	return at;
}

struct message *message_find(u16 flags, u64 tag, u64 imm, u64 len)
{
	struct message *message = *slot(flags, tag, imm, len);

	expect(message, "nobody sent flags %#x tag %#llx data %#llx len %llu", flags, tag, imm,
	       len);
	return message;
}

/* Adds immediate data if that is what it takes to make the envelope unique. */
struct message *message_create(struct contact *from, const struct call *call)
{
	struct message *message = zalloc(sizeof(*message));

	message->from = from;
	message->serial = sim.serial;
	message->time = sim.now;
	message->flags = call->flags & ENVELOPE_FLAGS;
	message->tag = call->tag;
	message->len = call->len;
	message->bad = call->bad - 1 < call->len;
	message->fence = call->flags & RDGRAM_F_FENCE;
	message->placed = call->flags & RDGRAM_F_PLACED;
	from->fenced |= message->fence;
	if (call->opcode)
		message->access = access_create(call);
	else if (*slot(message->flags, call->tag, 0, call->len))
		message->flags |= RDGRAM_F_DATA;
	if (message->flags & RDGRAM_F_DATA)
		message->imm = random64();
	if (!message->access)
		*slot(message->flags, message->tag, message->imm, message->len) = message;
	list_add_tail(&message->host_node, &from->endpoint->host->sent);
	list_add_tail(&message->contact_node, &from->sent);
	INIT_LIST_HEAD(&message->claim_node);
	return message;
}

void message_forget(struct message *message)
{
	if (!message->access)
		*slot(message->flags, message->tag, message->imm, message->len) =
			message->same_hash;
	access_free(message->access);
	list_del(&message->host_node);
	list_del(&message->contact_node);
	free(message);
}

static int status_of(const struct contact *contact)
{
	const struct rdgram_peer *peer = peer_of(contact);

	return peer ? peer->status : contact->status;
}

static void check_outcome(const struct message *message)
{
	expect(sim.forged || !message->received || message->outcome != RDGRAM_OUTCOME_NEVER,
	       "message %llu is received, and reported as never delivered", message->serial);
}

/* P2: success means that the other host has it all, and every envelope before it. */
static void check_held(const struct request *request)
{
	const struct rdgram_peer *peer = peer_of(request->contact);
	struct endpoint *remote = endpoint_at(&request->contact->addr);
	u64 seq = request->op.tx.seq.key;
	struct rdgram_peer *other;
	struct rb_node *open;

	if (!remote || !peer)
		return;
	list_for_each_entry(other, &remote->ep->directory.peers, node) {
		if (other->conv.cid != peer->conv.remote_cid || other->state == RDGRAM_PEER_ENDED)
			continue;
		open = rdgram_ordered_floor(&other->rx.open, seq);
		expect(seq < other->rx.seq &&
		       (!open || rb_entry(open, struct rdgram_ordered, rb)->key != seq),
		       "message %llu succeeds before it is accepted", request->serial);
	}
}

static void check_send_result(const struct request *request)
{
	const struct rdgram_cqe *cqe = &request->op.result.cqe;

	if (!cqe->status)
		return;
	expect(cqe->outcome == RDGRAM_OUTCOME_NEVER || cqe->outcome == RDGRAM_OUTCOME_UNKNOWN,
	       "send %llu fails with outcome %u", request->serial, cqe->outcome);
	expect(sim.forged || (cqe->status == -EFAULT && request->message->bad) ||
	       (cqe->status == -ECANCELED &&
		(request->contact->discarded || request->message->cancelled)) ||
	       (cqe->status == -EREMCHG && cqe->outcome == RDGRAM_OUTCOME_NEVER &&
		host_at(&request->contact->addr)->has_drained) ||
	       cqe->status == status_of(request->contact) ||
	       access_denial_is_true(request->message, cqe->status, cqe->outcome),
	       "send %llu fails with %d for no reason", request->serial, cqe->status);
	expect(sim.forged || !request->message->asked || !request->op.tx.cancelled ||
	       cqe->outcome == RDGRAM_OUTCOME_NEVER,
	       "send %llu asks, and learns nothing", request->serial);
}

/* A buffered send has completed long ago, so its fate has to be read from its peer. */
static void note_fate(struct request *request)
{
	const struct rdgram_cqe *cqe = &request->op.result.cqe;
	struct message *message = request->message;
	struct request *flush;

	if (message->over)
		return;
	message->over = true;
	message->status = cqe->status;
	message->outcome = cqe->outcome;
	if (cqe->outcome == RDGRAM_OUTCOME_BUFFERED) {
		const struct rdgram_peer *peer = request->op.peer;

		expect(!request->op.tx.error || sim.forged ||
		       access_denial_is_true(message, request->op.tx.error, request->op.tx.outcome),
		       "send %llu fails with %d for no reason", request->serial,
		       request->op.tx.error);
		message->status = request->op.tx.error ?: peer->status;
		if (!message->status && request->op.tx.seq.key >= peer->tx.rejected_from)
			message->status = -EREMCHG;
		message->silent = message->status;
		message->outcome = message->status ? RDGRAM_OUTCOME_UNKNOWN :
						     RDGRAM_OUTCOME_DELIVERED;
	}
	message->reported = message->status == -ECANCELED;
	list_for_each_entry(flush, &request->endpoint->host->requests, node)
		flush->interrupted |= request->op.tx.cancelled && ledger_covers(flush, message);
	check_outcome(message);
	if (message->status || sim.forged)
		return;
	if (message->access)
		access_succeeded(request);
	/* A reply can come before its request is accepted. */
	if (!message->access || !message->access->fetches)
		check_held(request);
}

void ledger_send_complete(struct request *request)
{
	const struct rdgram_cqe *cqe = &request->op.result.cqe;

	check_send_result(request);
	expect(cqe->status || cqe->outcome == RDGRAM_OUTCOME_DELIVERED ||
	       (cqe->outcome == RDGRAM_OUTCOME_BUFFERED && request->sqe.flags & RDGRAM_F_BUFFERED),
	       "send %llu succeeds with outcome %u", request->serial, cqe->outcome);
	if (request->op.tx.cancelled)
		note_fate(request);
}

/* It has given up its place among the peer's sends. */
void ledger_send_over(struct request *request)
{
	if (request->queued)
		contact_set_refusing(request->contact, false);
	request->queued = false;
	note_fate(request);
}

/* A send can be over while its completion waits for a copy that is no longer needed. */
void ledger_catch_up(struct host *host)
{
	struct request *request;

	if (!host->job_open || !host->job.buffer)
		return;
	request = request_of_buffer(host->job.buffer);
	if (!request_sends(request))
		return;
	if (request->op.state == RDGRAM_OPSTATE_FINISHING)
		ledger_send_over(request);
	else if (request->op.state == RDGRAM_OPSTATE_REPORTING)
		note_fate(request);
}

static bool makes_claim(const struct request *request)
{
	const struct rdgram_cqe *cqe = &request->op.result.cqe;

	if (request->part)
		return cqe->flags & RDGRAM_F_CLAIM;
	return !cqe->status && cqe->opcode == RDGRAM_OP_PEEK && request->sqe.flags & RDGRAM_F_CLAIM;
}

static bool matches(const struct request *request, const struct message *message)
{
	const struct rdgram_sqe *sqe = &request->sqe;

	return !message->access && !((sqe->flags ^ message->flags) & RDGRAM_F_TAGGED) &&
	       !((sqe->tag ^ message->tag) & ~sqe->ignore);
}

/* @request did not get @message, so an older receive must have, or will turn out to have. */
static void passed_over(const struct request *request, struct message *message)
{
	if (!matches(request, message))
		return;
	expect(message->taken_by < request->serial, "receive %llu gets %llu ahead of %llu",
	       message->taken_by, message->serial, request->serial);
	if (!message->taken_before || request->serial < message->taken_before)
		message->taken_before = request->serial;
}

static void check_older(const struct request *older, const struct request *request,
			const struct message *message)
{
	const struct rdgram_msg *msg = older->op.rx.msg;
	const struct message *other;

	if (!msg) {
		expect(!matches(older, message), "receive %llu gets message %llu ahead of %llu",
		       request->serial, message->serial, older->serial);
	} else if (request->sqe.opcode == RDGRAM_OP_RECV && !request->cancelled &&
		   !makes_claim(request) && msg->len <= RDGRAM_INLINE_MAX && !msg->status) {
		other = message_find(msg->flags, msg->tag, msg->imm, msg->len);
		expect(other->from != message->from || other->serial > message->serial,
		       "receive %llu completes ahead of %llu", request->serial, older->serial);
	}
}

/* P1: messages match in the order sent, and receives in the order posted. */
static void check_order(const struct request *request, struct message *message,
			const struct contact *contact)
{
	struct message *earlier = message;
	struct request *older;

	expect(matches(request, message), "message %llu does not match receive %llu",
	       message->serial, request->serial);
	list_for_each_entry_continue_reverse(earlier, &message->from->sent, contact_node)
		passed_over(request, earlier);

	list_for_each_entry(older, &request->endpoint->host->requests, node) {
		if (older == request)
			break;
		if (older->endpoint == request->endpoint &&
		    older->op.state != RDGRAM_OPSTATE_FINISHING &&
		    (older->sqe.opcode == RDGRAM_OP_RECV || older->sqe.opcode == RDGRAM_OP_PEEK) &&
		    (older->contact ?: contact) == contact)
			check_older(older, request, message);
	}
}

/* One that fails before it leaves holds nothing back. */
static bool fence_stands(const struct message *message)
{
	return message->fence && !message->cancelled && !message->bad &&
	       !(message->placed && host_at(&message->from->addr)->old) &&
	       !(message->access && host_at(&message->from->addr)->old);
}

/* @message has reached its target, so all that came before a fence before it are complete. */
static void check_fences(const struct message *message)
{
	const struct message *earlier = message;
	bool fenced = fence_stands(message);

	if (!message->from->fenced)
		return;
	ledger_catch_up(message->from->endpoint->host);
	list_for_each_entry_continue_reverse(earlier, &message->from->sent, contact_node) {
		expect(!fenced || earlier->over, "%llu passes a fence before %llu is complete",
		       message->serial, earlier->serial);
		fenced |= fence_stands(earlier);
	}
}

/* A conversation joins one peer to one peer, at the address that was dialled. */
static void check_route(const struct message *message, struct contact *contact)
{
	const struct endpoint *endpoint = contact->endpoint;
	struct contact *from = message->from;

	expect(host_at(&from->addr) == endpoint->host &&
	       inner_port(&from->addr) == endpoint->name.port,
	       "message %llu reaches the wrong address", message->serial);
	expect((from->partner ?: contact) == contact && (contact->partner ?: from) == from,
	       "message %llu arrives in another conversation", message->serial);
	expect(!endpoint->drained || message->serial < endpoint->drained,
	       "message %llu gets past a drain", message->serial);
	expect(!message->placed || !endpoint->host->old, "message %llu is of an unknown kind",
	       message->serial);
	check_fences(message);
	from->partner = contact;
	contact->partner = from;
}

/* P16: a one-sided operation is about to take effect, at the end that is @contact. */
void ledger_served(struct message *message, struct contact *contact)
{
	expect(!message->received, "%llu is served twice", message->serial);
	message->received = true;
	check_route(message, contact);
	check_outcome(message);
}

static void check_miss(const struct request *request)
{
	struct message *message;
	struct host *host;

	for_each_host(host) {
		list_for_each_entry(message, &host->sent, host_node)
			if (message->outcome == RDGRAM_OUTCOME_DELIVERED &&
			    message->from->remote == request->endpoint &&
			    (!request->contact || request->contact->partner == message->from))
				passed_over(request, message);
	}
}

static void check_received(const struct request *request, struct message *message)
{
	int status = request->op.result.cqe.status;
	u64 room = request->sqe.flags & RDGRAM_F_DROP ? 0 : request_len(request);
	u64 len = min(room, message->len);

	expect(!message->received, "message %llu is received twice", message->serial);
	message->received = true;
	totals.messages++;
	if (status == -EFAULT) {
		expect(request->bad < len, "receive %llu has a good buffer", request->serial);
		return;
	}
	check_outcome(message);
	expect(request->written == len, "receive %llu gets %llu bytes of %llu", request->serial,
	       request->written, len);
	expect(status == (len < message->len && !(request->sqe.flags & RDGRAM_F_DROP) ?
			  -EMSGSIZE : 0), "receive %llu gives %d", request->serial, status);
}

static void check_receive_failure(const struct request *request, const struct contact *contact)
{
	const struct rdgram_cqe *cqe = &request->op.result.cqe;
	const struct message *message;
	bool explained;

	switch (cqe->status) {
	case -ENOMSG:
		explained = cqe->opcode == RDGRAM_OP_PEEK && !(request->sqe.flags & RDGRAM_F_WAIT);
		check_miss(request);
		break;
	case -ECANCELED:
		explained = request->cancelled || request->endpoint->closed != RDGRAM_NEVER ||
			    (contact && contact->discarded);
		break;
	case -ECONNABORTED:
		message = message_find(cqe->flags, cqe->tag, cqe->data, cqe->len);
		explained = message->bad || message->cancelled;
		break;
	case -ENOMEM:
		explained = request->sqe.flags & RDGRAM_F_POOL;
		break;
	default:
		explained = cqe->status == request->endpoint->ep->status ||
			    (contact && cqe->status == status_of(contact));
	}
	expect(explained, "receive %llu fails with %d for no reason", request->serial, cqe->status);
}

/* A pool's own completion comes last, and a message lies where its completion says. */
static void check_pool(const struct request *request)
{
	const struct rdgram_cqe *cqe = &request->op.result.cqe;
	const struct request *other;

	expect(request->part == !!(cqe->flags & RDGRAM_F_MORE), "a wrong flag");
	if (request->sqe.flags & RDGRAM_F_POOL) {
		list_for_each_entry(other, &request->endpoint->host->requests, node)
			expect(!other->part || other->sqe.cookie != request->sqe.cookie,
			       "pool %llu ends before its parts", request->serial);
		expect(cqe->len <= request->sqe.len && (cqe->status || request->full),
		       "pool %llu overflows, or ends unannounced", request->serial);
	} else if (request->part && cqe->status != -EXFULL) {
		expect((cqe->len > request->sqe.len - request->used) == makes_claim(request) &&
		       (cqe->flags & (RDGRAM_F_CLAIM | RDGRAM_F_INLINE) ||
			cqe->token == request->used), "part %llu is misplaced", request->serial);
	}
}

/* With a peer that lies, all that counts is that a claim can be taken up. */
static void note_forged_claim(struct request *request)
{
	struct call call = { .flags = RDGRAM_F_DATA };
	struct message *message;

	if (!makes_claim(request))
		return;
	message = message_create(contact_get(request->endpoint->host, request->op.result.cqe.peer),
				 &call);
	/* No send made it, so a cancel must find none. */
	message->serial = 0;
	message->over = true;
	message->token = request->op.result.cqe.token;
	list_add_tail(&message->claim_node, &request->endpoint->claims);
}

void ledger_receive_over(struct request *request)
{
	const struct rdgram_cqe *cqe = &request->op.result.cqe;
	bool claim = request->sqe.flags & RDGRAM_F_CLAIM || makes_claim(request);
	bool peek = cqe->opcode == RDGRAM_OP_PEEK || makes_claim(request);
	struct contact *contact;
	struct message *message;

	check_pool(request);
	if ((request->sqe.flags & RDGRAM_F_POOL && !cqe->status) ||
	    (request->part && cqe->status == -EXFULL))
		return;
	if (sim.forged) {
		note_forged_claim(request);
		return;
	}
	contact = cqe->peer ? contact_get(request->endpoint->host, cqe->peer) : NULL;
	if (cqe->status && cqe->status != -EMSGSIZE && cqe->status != -EFAULT) {
		check_receive_failure(request, contact);
		return;
	}

	message = message_find(cqe->flags, cqe->tag, cqe->data, cqe->len);
	expect(contact && (request->message ?: message) == message,
	       "receive %llu reports message %llu", request->serial, message->serial);
	check_route(message, contact);
	if (peek || !claim) {
		expect(!message->taken_by, "message %llu matches twice", message->serial);
		check_order(request, message, contact);
	}
	if (peek == claim) {
		expect(!message->taken_before || request->serial < message->taken_before,
		       "receive %llu gets %llu ahead of %llu", request->serial, message->serial,
		       message->taken_before);
		message->taken_by = request->serial;
	}
	if (cqe->flags & RDGRAM_F_INLINE) {
		request->written = request->op.buffer.copied;
		expect(!memcmp(request->copy, content(message, 0), request->written),
		       "message %llu is altered", message->serial);
	}
	if (!peek) {
		check_received(request, message);
	} else if (claim) {
		message->token = cqe->token;
		list_add_tail(&message->claim_node, &request->endpoint->claims);
	}
}

/* A cancelled receive has met its message. */
void ledger_late_drop(struct request *request)
{
	const struct rdgram_msg *msg = request->op.rx.msg;
	struct message *message;

	if (sim.forged)
		return;
	message = message_find(msg->flags, msg->tag, msg->imm, msg->len);
	expect(!message->taken_by, "message %llu matches twice", message->serial);
	check_route(message, contact_get(request->endpoint->host, msg->peer->handle));
	check_order(request, message, message->from->partner);
	message->taken_by = request->serial;
	message->received = true;
	check_outcome(message);
}

static void check_drained(const struct endpoint *endpoint, const struct message *message)
{
	const struct rdgram_peer *peer = peer_of(message->from);

	expect(message->outcome != RDGRAM_OUTCOME_DELIVERED || message->received ||
	       message_may_be_dropped(message), "a drain leaves %llu behind", message->serial);
	/* The endpoint may have made peers of its own since. */
	if (peer && rdgram_peer_live(peer) && other_end(peer) && !endpoint->ep->drain.unaware)
		expect(rdgram_peer_draining(peer), "peer %llu has not heard", peer->handle);
}

/* P15: a close would now lose nothing, and leave no sender in doubt. */
void ledger_check_drained(const struct endpoint *endpoint)
{
	struct message *message;
	struct host *host;

	for_each_host(host) {
		list_for_each_entry(message, &host->sent, host_node)
			if (message->from->remote == endpoint && !sim.forged)
				check_drained(endpoint, message);
	}
}

bool ledger_covers(const struct request *flush, const struct message *message)
{
	return message->serial < flush->serial &&
	       (!flush->contact || flush->contact == message->from) &&
	       (!flush->endpoint || flush->endpoint == message->from->endpoint);
}

/* The process has been shown the failure, and has discarded the peer. */
static bool dealt_with(const struct message *message)
{
	return message->from->dismissed && (!message->silent || message->from->end_read);
}

/* P6: a flush ends after the sends before it, and hides no failure of theirs. */
void ledger_flush_over(struct host *host, struct request *flush)
{
	int status = flush->op.result.cqe.status;
	bool true_status = !status;
	struct message *message;

	ledger_catch_up(host);
	list_for_each_entry(message, &host->sent, host_node) {
		if (!ledger_covers(flush, message))
			continue;
		expect(message->over, "flush %llu ends before send %llu", flush->serial,
		       message->serial);
		expect(status || !message->status || message->reported || dealt_with(message) ||
		       message->from->endpoint->closed != RDGRAM_NEVER,
		       "flush %llu hides the failure of send %llu", flush->serial, message->serial);
		true_status |= message->status == status;
		message->reported = true;
	}
	expect(true_status && (status != -ECANCELED || flush->interrupted),
	       "flush %llu gives %d for no reason", flush->serial, status);
}

/* P2 and P4: only its receiver can drop a message that was delivered. */
void ledger_audit(void)
{
	struct message *message;
	struct host *host;

	for_each_host(host) {
		list_for_each_entry(message, &host->sent, host_node)
			expect(sim.forged || message->outcome != RDGRAM_OUTCOME_DELIVERED ||
			       message->received || message_may_be_dropped(message),
			       "message %llu is delivered but cannot be received", message->serial);
	}
}
