// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The limits that keep a queue's operations and completions bounded (P3). Sends
 * that are stuck can fill theirs, so each peer has a reserve of one beyond it.
 */
#include "queue.h"

static bool rdgram_limit_reached(const struct rdgram_limit *limit)
{
	return limit->active >= limit->max || limit->unreaped >= limit->max;
}

void rdgram_limit_relieve(struct rdgram_queue *queue, struct rdgram_limit *limit)
{
	if (unlikely(limit->room.state) && !rdgram_limit_reached(limit))
		rdgram_room_free(&queue->core.rooms, &limit->room);
}

/* Reserves must not let a process that never reaps pile up completions. */
static bool rdgram_reserves_spent(const struct rdgram_limit *sends)
{
	return sends->unreaped >= sends->active + sends->max;
}

/* Pending sends fill their limit. Returns 0 if @peer may use its reserve, or -EAGAIN. */
static int rdgram_limit_reserve(struct rdgram_queue *queue, struct rdgram_peer *peer)
{
	struct rdgram_limit *sends = &queue->limits[RDGRAM_KIND_SEND];
	struct rdgram_rooms *rooms = &queue->core.rooms;

	if (peer->tx.nr_sends || rdgram_reserves_spent(sends)) {
		rdgram_room_refuse(rooms, peer->tx.nr_sends ? &peer->tx.room : &queue->reserves);
		rdgram_room_watch(rooms, &sends->room);
		return -EAGAIN;
	}
	rdgram_room_use(rooms, &queue->reserves);
	/* A peer that had all the sends waits for the limit alone, and must now ask again. */
	rdgram_room_free(rooms, &queue->sole);
	return 0;
}

static noinline int rdgram_limit_press(struct rdgram_queue *queue, enum rdgram_kind kind,
				       struct rdgram_peer *peer)
{
	struct rdgram_limit *limit = &queue->limits[kind];

	rdgram_rings_reclaim(queue);
	if (!rdgram_limit_reached(limit)) {
		rdgram_room_use(&queue->core.rooms, &limit->room);
		return 0;
	}
	if (kind == RDGRAM_KIND_SEND && limit->active >= limit->max) {
		if (limit->active != peer->tx.nr_sends)
			return rdgram_limit_reserve(queue, peer);
		rdgram_room_watch(&queue->core.rooms, &queue->sole);
	}
	rdgram_room_refuse(&queue->core.rooms, &limit->room);
	return -EAGAIN;
}

int rdgram_limit_check(struct rdgram_queue *queue, enum rdgram_kind kind, struct rdgram_peer *peer)
{
	struct rdgram_limit *limit = &queue->limits[kind];

	if (unlikely(rdgram_limit_reached(limit) || limit->room.state))
		return rdgram_limit_press(queue, kind, peer);
	return 0;
}

/* The process has reaped some completions. */
void rdgram_limits_reaped(struct rdgram_queue *queue)
{
	int kind;

	for (kind = 0; kind < RDGRAM_KIND_PART; kind++)
		rdgram_limit_relieve(queue, &queue->limits[kind]);
	if (unlikely(queue->reserves.state) &&
	    !rdgram_reserves_spent(&queue->limits[RDGRAM_KIND_SEND]))
		rdgram_room_free(&queue->core.rooms, &queue->reserves);
}

bool rdgram_limits_await_reaping(const struct rdgram_queue *queue)
{
	int kind;

	for (kind = 0; kind < RDGRAM_KIND_PART; kind++)
		if (queue->limits[kind].unreaped >= queue->limits[kind].max)
			return true;
	return false;
}

void rdgram_host_uncount(struct rdgram_core *core, struct rdgram_op *op)
{
	struct rdgram_queue *queue = rdgram_queue_of(core);
	struct rdgram_limit *limit = &queue->limits[op->kind];

	rdgram_request_of(op)->uncounted = true;
	limit->active--;
	rdgram_limit_relieve(queue, limit);
}

struct rdgram_op *rdgram_host_part(struct rdgram_core *core, struct rdgram_op *pool, u64 offset,
				   bool urgent)
{
	struct rdgram_queue *queue = rdgram_queue_of(core);
	struct rdgram_limit *limit = &queue->limits[RDGRAM_KIND_PART];
	struct rdgram_request *req;

	if (rdgram_limit_reached(limit))
		rdgram_rings_reclaim(queue);
	if (rdgram_limit_reached(limit) && !urgent)
		return ERR_PTR(-ENOBUFS);
	/* The queue's limit bounds these, so they may exceed the cgroup's. */
	req = rdgram_part_alloc(queue, true);
	if (!req)
		return ERR_PTR(-ENOMEM);
	limit->active++;
	limit->unreaped++;
	req->op.buffer.base = pool->buffer.base + offset;
	req->op.buffer.pkeys = pool->buffer.pkeys;
	return &req->op;
}

struct rdgram_op *rdgram_host_service(struct rdgram_core *core, bool urgent)
{
	struct rdgram_queue *queue = rdgram_queue_of(core);
	struct rdgram_request *req = rdgram_part_alloc(queue, urgent);

	if (!req)
		return NULL;
	queue->limits[RDGRAM_KIND_SERVICE].active++;
	queue->limits[RDGRAM_KIND_SERVICE].unreaped++;
	return &req->op;
}

/* Credit bounds the services themselves, so the limit is for their completions alone. */
bool rdgram_host_service_room(struct rdgram_core *core)
{
	struct rdgram_queue *queue = rdgram_queue_of(core);
	const struct rdgram_limit *limit = &queue->limits[RDGRAM_KIND_SERVICE];

	rdgram_rings_reclaim(queue);
	return limit->unreaped - limit->active < limit->max;
}
