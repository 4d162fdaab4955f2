// SPDX-License-Identifier: GPL-2.0 OR MIT
/* P16 at the initiator: what a one-sided operation asks, and whether its result is true. */
#include <stdlib.h>

#include "sim.h"

struct access *access_create(const struct call *call)
{
	bool atomic = call->opcode == RDGRAM_OP_ATOMIC;
	struct access *access = zalloc(sizeof(*access) + (atomic ? 2 * call->len : 0));

	access->opcode = call->opcode;
	access->key = call->tag;
	access->offset = call->offset;
	access->fetches = call->opcode == RDGRAM_OP_READ || call->fetch;
	access->modifies = call->opcode != RDGRAM_OP_READ && call->atomic != RDGRAM_ATOMIC_LOAD;
	if (!atomic)
		return access;
	access->atomic = call->atomic;
	access->width = call->width;
	memcpy(access->operands, call->operands ?: pattern(sim.serial, 0), call->len);
	memcpy(access->operands + call->len, call->comparands ?: pattern(sim.serial, call->len),
	       call->len);
	return access;
}

void access_free(struct access *access)
{
	if (access)
		free(access->seen);
	free(access);
}

/* Only whether an address is 0 matters to the protocol. */
void access_prepare_atomic(struct request *request)
{
	const struct access *access = request->message->access;
	const struct rdgram_atomic atomic = {
		.op = access->atomic,
		.width = access->width,
		.count = request->message->len / access->width,
		.operands = access->atomic != RDGRAM_ATOMIC_LOAD,
		.comparands = access->atomic == RDGRAM_ATOMIC_CSWAP,
		.results = access->fetches,
	};

	expect(!rdgram_atomic_init(&request->op, &atomic), "atomic %llu is refused",
	       request->serial);
	request->op.tx.data = access->operands;
}

static bool region_explains(const struct region *region, const struct message *message, int status)
{
	const struct access *access = message->access;

	if (region->endpoint != message->from->remote || region->key != access->key)
		return false;
	if (status == -EFAULT)
		return region == access->region && region->bad - access->offset < message->len;
	return status == region_verdict(region, message);
}

/* Whether the target has a reason to fail @message, which may be a plain one, with @status. */
bool access_denial_is_true(const struct message *message, int status, u8 outcome)
{
	const struct endpoint *remote = message->from->remote;
	const struct access *access = message->access;
	const struct region *region;

	if (status == -EOPNOTSUPP)
		return (access || message->placed) && host_at(&message->from->addr)->old &&
		       outcome == RDGRAM_OUTCOME_NEVER;
	if (!access || !remote)
		return false;
	if (status == -ENOKEY) {
		region = region_find(remote, access->key);
		return !region || region->serial > message->serial;
	}
	list_for_each_entry(region, &remote->host->regions, node)
		if (region_explains(region, message, status))
			return status == -EFAULT || outcome == RDGRAM_OUTCOME_NEVER;
	return false;
}

static void check_fetched(const struct request *request)
{
	const struct message *message = request->message;
	u64 written = request->written;

	if (request->op.result.cqe.flags & RDGRAM_F_INLINE) {
		written = request->op.buffer.copied;
		expect(!memcmp(request->copy, message->access->seen, message->len),
		       "%llu fetches what was not there", message->serial);
	}
	expect(written == message->len && request->op.result.cqe.len == message->len,
	       "%llu fetches %llu bytes of %llu", message->serial, written, message->len);
}

/* The ledger has seen to it that no operation is served twice. */
void access_succeeded(const struct request *request)
{
	const struct message *message = request->message;
	const struct access *access = message->access;

	expect(access->done, "%llu succeeds before it has taken effect", message->serial);
	expect(access->noticed == !!(message->flags & RDGRAM_F_DATA),
	       "write %llu succeeds with no completion at its target", message->serial);
	if (access->fetches)
		check_fetched(request);
	access->region->succeeded[access->fetches]++;
	totals.accesses++;
}
