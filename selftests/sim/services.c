// SPDX-License-Identifier: GPL-2.0 OR MIT
/* P16 at the target: the operations with which a host serves its peers, and their effects. */
#include <stdlib.h>

#include "sim.h"

struct rdgram_op *rdgram_host_service(struct rdgram_core *core, bool urgent)
{
	struct host *host = host_of(core);
	struct request *service;

	expect(!host->old, "a request reaches a host that knows of none");
	if (memory_refused(host, urgent))
		return NULL;
	service = zalloc(sizeof(*service));
	service->sqe.opcode = RDGRAM_OP_WRITTEN;
	service->serial = ++sim.serial;
	memset(&service->op, 0xa5, sizeof(service->op));
	host->nr_services++;
	return &service->op;
}

bool rdgram_host_service_room(struct rdgram_core *core)
{
	return host_of(core)->nr_notices < host_of(core)->max_notices;
}

/* The process reaps these completions some time later. */
void services_reap(struct timer *timer)
{
	struct host *host = container_of(timer, struct host, reaper);

	trace(host, "reaps the completions of %u writes", host->nr_notices);
	host_lock(host);
	host->nr_notices = 0;
	host_unlock(host);
}

/* The operation that is number @seq of the other end of @peer. */
static struct message *origin(const struct rdgram_peer *peer, u64 seq)
{
	struct message *message;

	list_for_each_entry_reverse(message, &host_at(&peer->addr)->sent, host_node)
		if (message->access && message->access->seq == seq &&
		    message->from->cid == peer->conv.remote_cid)
			return message;
	expect(false, "nobody asked for request %llu", seq - RDGRAM_FIRST_NUMBER);
}

static void bind_message(struct request *service, struct rdgram_peer *peer)
{
	struct message *message = origin(peer, service->op.tx.msg->seq.key);
	struct access *access = message->access;
	struct region *region = service->region;

	trace(region->endpoint->host, "serves %llu as %llu", message->serial, service->serial);
	expect(region->endpoint->ep == peer->ep && region->key == access->key &&
	       !region_verdict(region, message) && service->used == access->offset &&
	       service->sqe.len == message->len, "%llu is let in where it may not go",
	       message->serial);
	ledger_served(message, contact_get(region->endpoint->host, peer->handle));
	service->message = message;
	access->region = region;
	if (access->fetches)
		access->seen = zalloc(message->len ?: 1);
}

/* Where a fault at @offset of its region lies in the buffer of @service. */
static u64 fault_within(const struct request *service, u64 offset)
{
	offset -= service->used;
	return offset < service->sqe.len ? offset : NOWHERE;
}

/* A job has begun for @service. At the first, find out what that stands for. */
void service_begin_job(struct host *host, struct request *service)
{
	const struct rdgram_msg *msg = service->op.tx.msg;
	struct region *region;

	if (service->region)
		return;
	region = region_at(host, service->op.buffer.base);
	service->region = region;
	service->used = (u8 *)service->op.buffer.base - region->memory;
	service->sqe.len = service->op.buffer.len;
	service->absent = fault_within(service, region->absent);
	service->bad = fault_within(service, region->bad);
	service->width = msg->kind == RDGRAM_MSG_ATOMIC ? (u8)(msg->imm >> 8) : 0;
	service->fetches = msg->kind == RDGRAM_MSG_READ ||
			   (service->width && msg->imm & RDGRAM_WIRE_ATOMIC_FETCH);
	expect(service->sqe.len <= region->len - service->used, "a service overhangs its region");
	expect(!service->fetches || region->flags & RDGRAM_REGION_READ, "a region is not readable");
	expect(!((uintptr_t)service->op.buffer.base % (service->width ?: 1)), "a misaligned word");
	if (!sim.forged)
		bind_message(service, service->op.peer);
}

/* The start of the buffer of @service, which is about to be read or written. */
u8 *service_memory(const struct request *service, bool write)
{
	const struct region *region = service->region;

	expect(!region->gone, "region %llu is touched after its end", region->serial);
	expect(!write || region->flags & RDGRAM_REGION_WRITE, "region %llu is not writable",
	       region->serial);
	return region->memory + service->used;
}

static s64 sign_extend(u64 word, u32 width)
{
	return (s64)(word << (64 - 8 * width)) >> (64 - 8 * width);
}

static u64 word_at(const u8 *from, u32 width)
{
	u64 word = 0;

	while (width--)
		word = word << 8 | from[width];
	return word;
}

/* What the manual says that the word at byte @at of @message makes of @old. */
static u64 meaning(const struct message *message, u32 at, u64 old)
{
	const struct access *access = message->access;
	u32 width = access->width ?: 1;
	u64 operand = word_at(access->operands + at, width);
	u64 comparand = word_at(access->operands + message->len + at, width);
	bool less = sign_extend(operand, width) < sign_extend(old, width);
	const u64 results[] = {
		[RDGRAM_ATOMIC_LOAD] = old,
		[RDGRAM_ATOMIC_SWAP] = operand,
		[RDGRAM_ATOMIC_CSWAP] = old == comparand ? operand : old,
		[RDGRAM_ATOMIC_ADD] = old + operand,
		[RDGRAM_ATOMIC_AND] = old & operand,
		[RDGRAM_ATOMIC_OR] = old | operand,
		[RDGRAM_ATOMIC_XOR] = old ^ operand,
		[RDGRAM_ATOMIC_MIN] = less ? operand : old,
		[RDGRAM_ATOMIC_MAX] = less ? old : operand,
		[RDGRAM_ATOMIC_UMIN] = min(old, operand),
		[RDGRAM_ATOMIC_UMAX] = max(old, operand),
	};

	return results[access->atomic] & GENMASK_ULL(8 * width - 1, 0);
}

/* Simulated hosts keep their words little-endian. */
void service_update_words(struct request *service, struct rdgram_job *job, u32 len)
{
	const struct message *message = service->message;
	u32 width = service->width;

	while (job->done < len) {
		u32 at = job->offset + job->done;
		u64 old = word_at(service_memory(service, false) + at, width);
		u64 new = rdgram_atomic_apply(job, old);

		expect(!message || new == meaning(message, at, old), "%llu makes %#llx of %#llx",
		       message->serial, new, old);
		if (message && message->access->seen)
			memcpy(message->access->seen + at, service_memory(service, false) + at,
			       width);
		for (u32 i = 0; new != old && i < width; i++)
			service_memory(service, true)[at + i] = new >> 8 * i;
		rdgram_atomic_commit(job, old);
	}
	if (!message)
		return;
	expect(message->serial >= message->from->last_atomic, "atomic %llu is applied after %llu",
	       message->serial, message->from->last_atomic);
	message->from->last_atomic = message->serial;
}

/* Each byte has its turn once. */
void service_end_job(struct request *service, const struct rdgram_job *job)
{
	struct access *access = service->message ? service->message->access : NULL;

	expect(!service->served && job->offset == service->touched,
	       "service %llu goes to %llu after %llu", service->serial, job->offset,
	       service->touched);
	if (access && access->opcode == RDGRAM_OP_READ)
		memcpy(access->seen + job->offset, service_memory(service, false) + job->offset,
		       job->done);
	service->touched += job->done;
	service->served = service->touched == service->sqe.len;
	service->region->served[service->fetches] += service->served;
	if (access)
		access->done = service->served;
	sim.progress = sim.now;
}

static void check_notice(const struct request *service, const struct rdgram_cqe *cqe)
{
	const struct message *message = service->message;
	const struct region *region = service->region;

	expect(service->served && !cqe->status && cqe->flags == RDGRAM_F_DATA &&
	       cqe->cookie == region->serial && cqe->tag == region->key &&
	       cqe->len == service->sqe.len && cqe->endpoint == region->endpoint->ep->number &&
	       cqe->token == (uintptr_t)(region->memory + service->used),
	       "service %llu has a wrong completion", service->serial);
	if (!message)
		return;
	expect(message->flags & RDGRAM_F_DATA && cqe->data == message->imm &&
	       cqe->peer == message->from->partner->handle, "the completion of %llu is another's",
	       message->serial);
	message->access->noticed = true;
}

void service_complete(struct host *host, struct request *service, const struct rdgram_cqe *cqe)
{
	service->completed = true;
	sim.progress = sim.now;
	if (service->op.flags & RDGRAM_F_QUIET) {
		expect(!cqe->status, "a service shows its failure");
		return;
	}
	trace(host, "completes the write that %llu served", service->serial);
	check_notice(service, cqe);
	contact_shown(host, cqe->peer, cqe->context);
	host->completions++;
	host->nr_notices++;
	expect(host->nr_notices <= host->max_notices, "%u completions wait", host->nr_notices);
	timer_start(&host->reaper, spread(USEC, 50 * MSEC));
}

void service_release(struct host *host, struct request *service)
{
	expect(service->completed, "service %llu ends with no completion", service->serial);
	host->nr_services--;
	free(service);
}
