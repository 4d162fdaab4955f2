// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A pool is a receive that stays posted. For each message it makes a part: an
 * ordinary receive into the next free bytes of its buffer, with a completion of
 * its own. pool->buffer.copied is how many are taken, and pool->data the minimum.
 */
#include "../proto.h"

static u64 rdgram_pool_room(const struct rdgram_op *pool)
{
	return pool->buffer.len - pool->buffer.copied;
}

static bool rdgram_pool_spent(const struct rdgram_op *pool)
{
	return rdgram_pool_room(pool) < max(pool->data, 1ULL);
}

static void rdgram_pool_caught_up(struct rdgram_op *pool)
{
	pool->ep->core->matching.pool = NULL;
	if (pool->peer)
		rdgram_peer_settle(pool->peer);
}

static void rdgram_pool_end(struct rdgram_op *pool, int status)
{
	if (pool->ep->core->matching.pool == pool)
		rdgram_pool_caught_up(pool);
	rdgram_recv_fail(pool, status);
}

static struct rdgram_op *rdgram_pool_part(struct rdgram_op *pool, u64 len, bool urgent)
{
	const struct rdgram_sqe sqe = {
		.opcode = RDGRAM_OP_RECV,
		.flags = pool->flags & ~RDGRAM_F_POOL,
		.cookie = pool->result.cqe.cookie,
		.len = len,
	};
	struct rdgram_op *part;

	part = rdgram_host_part(pool->ep->core, pool, pool->buffer.copied, urgent);
	if (IS_ERR(part))
		return part;
	rdgram_op_init(part, &sqe);
	part->kind = RDGRAM_KIND_PART;
	part->ep = pool->ep;
	part->peer = NULL;
	part->order = pool->order;
	part->time = pool->ep->core->now;
	part->result.cqe.flags = RDGRAM_F_MORE;
	part->result.cqe.endpoint = pool->ep->number;
	part->rx.pool = pool;
	return part;
}

static void rdgram_pool_count_part(struct rdgram_op *pool)
{
	pool->rx.parts++;
	pool->buffer.state = RDGRAM_BUFFER_LENT;
}

/* A slow sender can hold up the pool's own completion, so another says at once that it is full. */
static void rdgram_pool_fill(struct rdgram_op *pool)
{
	struct rdgram_op *notice = rdgram_pool_part(pool, 0, true);

	if (!IS_ERR(notice)) {
		rdgram_pool_count_part(pool);
		notice->peer = pool->peer;
		rdgram_op_finish(pool->ep->core, notice, -EXFULL, RDGRAM_OUTCOME_NONE);
	}
	rdgram_pool_end(pool, PTR_ERR_OR_ZERO(notice));
}

/* A part is now sure to complete. An empty message takes a byte, so that a pool fills. */
static void rdgram_pool_lend(struct rdgram_op *pool, u64 bytes)
{
	rdgram_pool_count_part(pool);
	pool->buffer.copied += bytes;
	pool->result.cqe.len = pool->buffer.copied;
	if (rdgram_pool_spent(pool))
		rdgram_pool_fill(pool);
}

/* A part has completed. Returns whether it was the last. */
bool rdgram_pool_take_back(struct rdgram_op *pool)
{
	if (--pool->rx.parts)
		return false;
	pool->buffer.state = RDGRAM_BUFFER_IDLE;
	return true;
}

/* A part with room beside its completion for @len bytes, or NULL to have them offered as usual. */
struct rdgram_op *rdgram_pool_inline_part(struct rdgram_op *pool, u32 len)
{
	struct rdgram_core *core = pool->ep->core;
	struct rdgram_op *part;

	if (len > rdgram_pool_room(pool))
		return NULL;
	part = rdgram_pool_part(pool, len, false);
	if (IS_ERR(part))
		return NULL;
	part->rx.data = rdgram_host_inline(core, part, len);
	if (!part->rx.data) {
		rdgram_host_release(core, part);
		return NULL;
	}
	rdgram_pool_lend(pool, max(len, 1U));
	return part;
}

/*
 * Returns whether it takes @msg, and the caller then goes on to rdgram_msg_update().
 * One that cannot ends, since a later message must not pass this one.
 */
bool rdgram_pool_offer(struct rdgram_op *pool, struct rdgram_msg *msg)
{
	bool fits = msg->len <= rdgram_pool_room(pool);
	struct rdgram_op *part = rdgram_pool_part(pool, fits ? msg->len : 0, false);

	if (IS_ERR(part)) {
		if (PTR_ERR(part) == -ENOBUFS)
			rdgram_pool_fill(pool);
		else
			rdgram_pool_end(pool, PTR_ERR(part));
		return false;
	}
	rdgram_pool_lend(pool, fits ? max(msg->len, 1ULL) : 0);
	if (fits) {
		part->result.cqe.token = (unsigned long)part->buffer.base;
		return rdgram_recv_pair(part, msg);
	}
	rdgram_unexpected_claim(msg);
	rdgram_recv_describe(part, msg);
	part->result.cqe.flags |= RDGRAM_F_CLAIM;
	part->result.cqe.token = msg->token;
	rdgram_op_finish(part->ep->core, part, -EMSGSIZE, RDGRAM_OUTCOME_NONE);
	return true;
}

/*
 * Give a new pool the messages that wait, and then post it. No other receive is
 * submitted meanwhile, and what arrives meanwhile waits its turn behind them.
 */
void rdgram_pool_catch_up(struct rdgram_op *pool)
{
	struct rdgram_core *core = pool->ep->core;
	struct rdgram_msg *msg;

	/* It must not get a message that an older receive is due, or that is being dropped. */
	while (core->matching.pool && !core->matching.msg && list_empty(&core->teardowns.peers)) {
		msg = rdgram_unexpected_search(pool);
		if (IS_ERR(msg))
			return;
		if (!msg) {
			rdgram_pool_caught_up(pool);
			rdgram_recv_post(pool);
			return;
		}
		if (rdgram_pool_offer(pool, msg))
			rdgram_msg_update(msg);
		if (!rdgram_spend(core, 3))
			return;
	}
}

/* Whether a pool for @peer alone has yet to see all its messages. */
bool rdgram_pool_catching_up(const struct rdgram_peer *peer)
{
	const struct rdgram_op *pool = rdgram_core_of(peer)->matching.pool;

	return pool && pool->peer == peer;
}

/* Cancel the pool that is catching up, if it is on @ep and for @peer, which may be NULL. */
void rdgram_pool_abandon(struct rdgram_endpoint *ep, struct rdgram_peer *peer)
{
	struct rdgram_op *pool = ep->core->matching.pool;

	if (pool && pool->ep == ep && pool->peer == peer)
		rdgram_pool_end(pool, -ECANCELED);
}

int rdgram_pool_submit(struct rdgram_core *core, struct rdgram_op *pool)
{
	if (rdgram_pool_spent(pool))
		return -EDOM;
	if (rdgram_posted_full(pool->ep, pool->rx.ignore))
		return -ETOOMANYREFS;
	if (!rdgram_unexpected_learn(pool->ep, pool->rx.ignore))
		return -EINPROGRESS;
	rdgram_op_accept(core, pool);
	pool->rx.parts = 0;
	core->matching.pool = pool;
	rdgram_pool_catch_up(pool);
	return 0;
}
