// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The blocking sends. One that rdgram_send() leaves under way stays on the
 * queue's list, and a call with the same arguments goes on waiting for it.
 *
 * But a caller who has learnt that the send is over may put a new message in
 * the same buffer. So the bytes are fingerprinted before it can learn that, and
 * a call that brings other bytes is a new send. Doing it no earlier keeps the
 * cost, and the buffer's page faults, away from a call whose deadline has passed.
 */
#include <sys/uio.h>
#include <unistd.h>

#include "blocking.h"

#define FINGERPRINT_WORDS	512
#define GOLDEN_RATIO		0x9e3779b97f4a7c15ULL

/* The kernel does the reading, so that a bad pointer stays an error and is no crash. */
static bool fingerprint(const struct rdgram_sqe *sqe, uint64_t *result)
{
	uint64_t words[FINGERPRINT_WORDS], hash = 0;
	pid_t self = gettid();

	for (uint64_t at = 0; at < sqe->len; at += sizeof(words)) {
		size_t len = sqe->len - at < sizeof(words) ? sqe->len - at : sizeof(words);
		const struct iovec from = { (void *)(uintptr_t)(sqe->buf + at), len };
		const struct iovec to = { words, len };

		words[(len - 1) / sizeof(*words)] = 0;
		if (process_vm_readv(self, &to, 1, &from, 1, 0) != (ssize_t)len)
			return false;
		for (size_t i = 0; i * sizeof(*words) < len; i++) {
			hash = (hash ^ words[i]) * GOLDEN_RATIO;
			hash ^= hash >> 29;
		}
	}
	*result = hash;
	return true;
}

/* Needs the lock. */
static void take_fingerprint(struct blocking_op *op)
{
	if (op->fingerprint_state == FINGERPRINT_NONE)
		op->fingerprint_state = fingerprint(&op->sqe, &op->fingerprint) ?
					FINGERPRINT_TAKEN : FINGERPRINT_UNREADABLE;
}

static bool peer_is_gone(struct rdgram_queue *queue, uint64_t peer)
{
	struct rdgram_peer_info info = { .size = sizeof(info) };

	return rdgram_peer_query(queue, peer, &info) == -ESTALE;
}

/* What comes after this completion, such as a reply, may show that @op is over. */
void rdgram_send_note_completion(struct rdgram_queue *queue, struct blocking_op *op)
{
	/* After a failure the buffer may be stuck in a fault, and after a discard freed. */
	if (op->cqe.status || peer_is_gone(queue, op->sqe.peer))
		return;
	rdgram_blocking_lock(queue);
	take_fingerprint(op);
	rdgram_blocking_unlock(queue);
}

/* Any thread, after a flush of @endpoint and @peer that has seen its sends end with @status. */
void rdgram_send_note_flush(struct rdgram_queue *queue, uint32_t endpoint, uint64_t peer,
			    int status)
{
	if (!load_acquire(&queue->blocking))
		return;

	rdgram_blocking_lock(queue);
	for (struct blocking_op *op = queue->blocking; op; op = op->next) {
		struct rdgram_peer_info info = { .size = sizeof(info) };

		if (op->state != BLOCKING_INTERRUPTED || op->flushed ||
		    (peer && peer != op->sqe.peer) ||
		    rdgram_peer_query(queue, op->sqe.peer, &info) ||
		    (endpoint && endpoint != info.endpoint))
			continue;
		op->flushed = true;
		/* As above, if it failed with its peer. */
		if (!status || info.state != RDGRAM_PEER_ENDED)
			take_fingerprint(op);
	}
	rdgram_blocking_unlock(queue);
}

static bool holds_a_new_message(const struct blocking_op *op)
{
	uint64_t now;

	if (op->fingerprint_state != FINGERPRINT_TAKEN)
		return op->fingerprint_state == FINGERPRINT_UNREADABLE;
	return !fingerprint(&op->sqe, &now) || now != op->fingerprint;
}

/* The interrupted send that @sqe repeats, or NULL. */
static struct blocking_op *resume_send(struct rdgram_queue *queue, const struct rdgram_sqe *sqe)
{
	struct blocking_op *op;

	for (op = queue->blocking; op; op = op->next)
		if (op->state == BLOCKING_INTERRUPTED && op->sqe.peer == sqe->peer &&
		    op->sqe.buf == sqe->buf && op->sqe.len == sqe->len && op->sqe.tag == sqe->tag)
			break;
	if (!op)
		return NULL;

	/* From here on, no flush touches it. */
	rdgram_blocking_set_state(queue, op, BLOCKING_AWAITED);
	if (!holds_a_new_message(op))
		return op;
	rdgram_blocking_abandon(queue, op);
	return NULL;
}

static bool needs_no_repeat(struct rdgram_queue *queue, const struct blocking_op *op)
{
	bool flushed;

	rdgram_blocking_lock(queue);
	flushed = op->flushed;
	rdgram_blocking_unlock(queue);
	return flushed || peer_is_gone(queue, op->sqe.peer);
}

/* Keep the list bounded: nobody need come back for a send after a flush or a discard. */
static int forget_old_sends(struct rdgram_queue *queue)
{
	struct blocking_op *op, *next;
	size_t count = 0;

	for (op = queue->blocking; op; op = next) {
		next = op->next;
		if (op->state != BLOCKING_INTERRUPTED)
			continue;
		if (op->done && op->cqe.status == -ECANCELED)
			rdgram_blocking_destroy(queue, op);
		else if (count + 1 >= queue->setup.send_limit && needs_no_repeat(queue, op))
			rdgram_blocking_abandon(queue, op);
		else
			count++;
	}
	return count > queue->setup.send_limit ? -ENOBUFS : 0;
}

static int send_and_wait(struct rdgram_queue *queue, const struct rdgram_sqe *sqe,
			 uint64_t deadline)
{
	struct blocking_op *op = resume_send(queue, sqe);
	bool woken = false;
	int err;

	if (!op) {
		err = forget_old_sends(queue) ?: rdgram_blocking_start(queue, sqe, deadline, &op);
		if (err)
			return err;
	}

	err = rdgram_blocking_wait(queue, op, deadline, &woken);
	if (err == -ESHUTDOWN)
		rdgram_blocking_finish(queue, op, &woken);
	if (!op->done) {
		rdgram_blocking_set_state(queue, op, BLOCKING_INTERRUPTED);
		/* Another thread's flush may have ended just now, and passed it by. */
		rdgram_blocking_poll(queue, op);
		return err;
	}
	if (op->cqe.status != -ECANCELED || !err)
		err = op->cqe.status;
	rdgram_blocking_destroy(queue, op);
	if (woken && err != -EINTR)
		rdgram_wake(queue);
	return err;
}

/* A send that is over before its cancel decides the result. */
static int send_or_cancel(struct rdgram_queue *queue, const struct rdgram_sqe *sqe,
			  struct rdgram_cqe *result, uint64_t deadline)
{
	struct rdgram_sqe cancel = { .opcode = RDGRAM_OP_CANCEL_SEND, .peer = sqe->peer };
	struct blocking_op *op;
	bool woken = false;
	int err = rdgram_blocking_start(queue, sqe, deadline, &op);

	if (err)
		return err;
	err = rdgram_blocking_wait(queue, op, deadline, &woken);
	if (!op->done) {
		cancel.cookie = op->sqe.cookie;
		rdgram_blocking_submit(queue, &cancel);
		rdgram_blocking_finish(queue, op, &woken);
	}
	*result = op->cqe;
	if (!op->done)
		result->outcome = RDGRAM_OUTCOME_UNKNOWN;
	else if (op->cqe.status != -ECANCELED || !err)
		err = op->cqe.status;
	rdgram_blocking_abandon(queue, op);

	/* A wake that the result does not show is left for the next wait. */
	if (woken && err != -EINTR)
		rdgram_wake(queue);
	return err;
}

int rdgram_send(struct rdgram_queue *queue, uint64_t peer, const void *buf, size_t len,
		uint64_t tag, uint64_t deadline)
{
	const struct rdgram_sqe sqe = send_entry(peer, buf, len, tag);
	int err;

	if (!queue_owned(queue))
		return -EPERM;

	queue_lock(queue);
	err = send_and_wait(queue, &sqe, deadline);
	rdgram_held_announce(queue);
	queue_unlock(queue);
	return err;
}

int rdgram_send_or_cancel(struct rdgram_queue *queue, uint64_t peer, const void *buf, size_t len,
			  uint64_t tag, struct rdgram_cqe *cqe, uint64_t deadline)
{
	const struct rdgram_sqe sqe = send_entry(peer, buf, len, tag);
	struct rdgram_cqe result = { .outcome = RDGRAM_OUTCOME_NEVER, .peer = peer };
	int err = queue_owned(queue) ? queue_need(queue, RDGRAM_FEATURE_SERVERS) : -EPERM;

	if (!err) {
		queue_lock(queue);
		err = send_or_cancel(queue, &sqe, &result, deadline);
		rdgram_held_announce(queue);
		queue_unlock(queue);
	}
	result.opcode = RDGRAM_OP_SEND;
	result.cookie = 0;
	result.status = err;
	if (cqe)
		*cqe = result;
	return err;
}
