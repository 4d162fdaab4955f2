// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The copies and page faults that a host handles for the protocol. Only a region
 * is really there: a send's content follows from its serial number, and
 * what a receive is given is compared with that instead of being stored.
 */
#include "sim.h"

/* The link can lower a chunk's stride to this when memory is short. */
#define SMALL_STRIDE	512
#define RETRY_TIME	(10 * MSEC)

/* How much of the job to do, given where the buffer faults. Sets its status. */
static u32 job_extent(struct host *host, struct rdgram_job *job)
{
	u64 len = job->len;

	expect(len || job->type == RDGRAM_JOB_PLACE || job->type == RDGRAM_JOB_LOAD,
	       "an empty job");
	if (len > 1 && chance(host->ailments.short_copy))
		len = spread(1, len - 1);
	if (job->type != RDGRAM_JOB_STASH) {
		struct request *request = request_of_buffer(job->buffer);
		u64 missing = min(request->absent, request->bad);

		expect(!request->completed, "the buffer of %llu is used after its completion",
		       request->serial);
		expect(job->offset + job->len <= request_len(request), "%u bytes at %llu of %llu",
		       job->len, job->offset, request_len(request));
		if (len && missing < job->offset + len) {
			len = max(missing, job->offset) - job->offset;
			job->status = -EFAULT;
		}
		len -= len % (request->width ?: 1);
	}
	return len;
}

static const u8 *source(const struct request *request, u64 offset)
{
	if (request_serves(request))
		return service_memory(request, false) + offset;
	return content(request->message, offset);
}

static void fill(struct host *host, struct rdgram_job *job, u32 len)
{
	const struct request *request = request_of_buffer(job->buffer);
	u32 stride = job->stride, payload;
	u8 *to;

	if (memory_refused(host, true)) {
		job->status = -ENOMEM;
		return;
	}
	if (stride > SMALL_STRIDE && chance(host->ailments.short_copy)) {
		stride = SMALL_STRIDE;
		if (len > 8 * (stride - job->gap)) {
			len = 8 * (stride - job->gap);
			job->status = 0;
		}
	}
	payload = stride - job->gap;
	/* Whole pages nearly always leave room for an ACK behind the data. */
	job->chunk = chunk_create(len + DIV_ROUND_UP(len, payload) * job->gap +
				  (host->ailments.short_copy ? below(200) : 200));
	job->chunk->stride = stride;
	job->chunk->gap = job->gap;
	to = job->chunk->data + job->gap;
	for (u32 at = 0; at < len; at += payload, to += stride)
		memcpy(to, source(request, job->offset + at), min(payload, len - at));
	job->done = len;
}

/* Finds the bytes at offset @at of the job's message, and how many lie together. */
static const u8 *locate(struct rdgram_job *job, struct rdgram_piece **piece, u64 at, u32 *span)
{
	u32 start;

	if (job->data) {
		*span = job->offset + job->len - at;
		return job->data + (at - job->offset);
	}
	while (&(*piece)->node != &job->pieces && (*piece)->offset + (*piece)->len <= at)
		*piece = list_next_entry(*piece, node);
	expect(&(*piece)->node != &job->pieces && (*piece)->offset <= at, "no piece holds %llu",
	       at);
	*span = rdgram_piece_span(*piece, at, &start);
	if (!(*piece)->buf)
		return (*piece)->data + start;
	expect(start + *span <= (*piece)->buf->size, "a piece overhangs its buffer");
	return (*piece)->buf->data + start;
}

/* A receive that was waiting when the message was sent has matched it on arrival. */
static void check_placed(const struct request *request)
{
	const struct message *message = request->message;

	expect(sim.forged || !message->placed || message->outcome != RDGRAM_OUTCOME_DELIVERED ||
	       request->serial > message->serial || request->part,
	       "send %llu succeeds before it is in the buffer of %llu", message->serial,
	       request->serial);
}

static void place(struct host *host, struct rdgram_job *job, u32 len)
{
	struct rdgram_piece *piece = list_first_entry(&job->pieces, struct rdgram_piece, node);
	struct request *request = request_of_buffer(job->buffer);
	const struct rdgram_msg *msg = host->core.jobs.reading;

	expect(job->offset == request->written, "a copy to %llu follows one up to %llu",
	       job->offset, request->written);
	if (!request->message && !sim.forged)
		request->message = message_find(msg->flags, msg->tag, msg->imm, msg->len);
	if (len)
		check_placed(request);

	while (job->done < len) {
		u64 at = job->offset + job->done;
		u32 span;
		const u8 *from = locate(job, &piece, at, &span);

		span = min(span, len - job->done);
		expect(!request->message || sim.forged ||
		       !memcmp(from, content(request->message, at), span),
		       "message %llu is altered within %u bytes from %llu",
		       request->message->serial, span, at);
		if (request_serves(request))
			memcpy(service_memory(request, true) + at, from, span);
		job->done += span;
	}
	request->written += len;
	totals.bytes += len;
	sim.progress = sim.now;
}

static void stash(struct host *host, struct rdgram_job *job, u32 len)
{
	struct rdgram_piece *piece = list_first_entry(&job->pieces, struct rdgram_piece, node);

	while (job->done < len) {
		u32 size = min(len - job->done, 32768U), span;
		struct rdgram_piece *to;

		to = rdgram_host_alloc_bytes(&host->core, sizeof(*to) + size, false);
		if (!to) {
			job->status = -ENOMEM;
			return;
		}
		to->offset = job->offset + job->done;
		to->len = size;
		for (u32 at = 0; at < size; at += span) {
			const u8 *from = locate(job, &piece, to->offset + at, &span);

			span = min(span, size - at);
			memcpy(to->data + at, from, span);
		}
		list_add_tail(&to->node, &job->stashed);
		job->done += size;
	}
}

static void load(struct rdgram_job *job, u32 len)
{
	memcpy(job->words + job->offset, source(request_of_buffer(job->buffer), job->offset), len);
	job->done = len;
}

static struct request *job_service(const struct rdgram_job *job)
{
	struct request *request = job->buffer ? request_of_buffer(job->buffer) : NULL;

	return request && request_serves(request) ? request : NULL;
}

/* The copy is made last, so whatever the job needs has to survive while it is open. */
void worker_finish(struct host *host)
{
	struct rdgram_job *job = &host->job;
	u32 len;

	if (!host->job_open)
		return;
	len = job_extent(host, job);
	if (job->type == RDGRAM_JOB_STASH)
		stash(host, job, len);
	else if (job->type == RDGRAM_JOB_PLACE)
		place(host, job, len);
	else if (job->type == RDGRAM_JOB_LOAD)
		load(job, len);
	else if (job->type == RDGRAM_JOB_ATOMIC)
		service_update_words(job_service(job), job, len);
	else if (len)
		fill(host, job, len);
	if (job_service(job))
		service_end_job(job_service(job), job);
	trace(host, "job %d copies %u of %u at %llu: %d", job->type, job->done, job->len,
	      job->offset, job->status);

	timer_cancel(&host->worker);
	host->job_open = false;
	host_lock(host);
	rdgram_job_end(&host->core, job);
	host_unlock(host);
}

static void work(struct timer *timer)
{
	struct host *host = container_of(timer, struct host, worker);

	if (!host->job_open) {
		host_lock(host);
		host->job_open = rdgram_job_begin(&host->core, &host->job);
		if (host->job_open && job_service(&host->job))
			service_begin_job(host, job_service(&host->job));
		host_unlock(host);
		if (host->job_open && chance(host->ailments.slow_copy)) {
			timer_set(&host->worker, sim.now + spread(USEC, 5 * MSEC));
			return;
		}
	}
	worker_finish(host);
}

static void retry(struct timer *timer)
{
	struct host *host = container_of(timer, struct host, retry);

	host_lock(host);
	rdgram_job_retry(&host->core.jobs);
	host_unlock(host);
}

static void fault_begin(struct host *host)
{
	struct rdgram_buffer *buffer = rdgram_fault_begin(&host->core, &host->fault);
	struct request *request;
	u64 next;

	if (!buffer)
		return;
	request = request_of_buffer(buffer);
	next = buffer->copied + (request->width ?: 1);
	if (request_serves(request))
		service_memory(request, host->fault.write);
	expect(!request_serves(request) || !request->message ||
	       host->fault.write == request->message->access->modifies,
	       "a page of a region is brought in for the wrong use");
	host->fault_open = true;
	host->fault_status = request->bad < next ? -EFAULT : 0;
	if (request->absent < next)
		request->absent = chance(300) ? next + spread(1, 100000) - 1 : NOWHERE;
	trace(host, "faults at %llu of operation %llu", buffer->copied, request->serial);
}

static void page_in(struct timer *timer)
{
	struct host *host = container_of(timer, struct host, pager);

	if (host->fault_open && host->ailments.stuck)
		return;
	host_lock(host);
	if (host->fault_open) {
		host->fault_open = false;
		rdgram_fault_end(&host->core, &host->fault, host->fault_status);
	} else {
		fault_begin(host);
	}
	host_unlock(host);
}

void worker_init(struct host *host)
{
	timer_init(&host->worker, work);
	timer_init(&host->retry, retry);
	timer_init(&host->pager, page_in);
}

void worker_wake(struct host *host)
{
	if (rdgram_job_pending(&host->core.jobs))
		timer_start(&host->worker, host->ailments.lag ? below(host->ailments.lag) : 0);
	if (rdgram_job_deferred(&host->core.jobs))
		timer_start(&host->retry, RETRY_TIME);
	if (host->fault_open ? !host->ailments.stuck : rdgram_fault_pending(&host->core.jobs))
		timer_start(&host->pager, spread(USEC, MSEC));
}
