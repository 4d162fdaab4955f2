/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Jobs are the copies that the host makes for the protocol, and faults the pages that they miss. */
#ifndef RDGRAM_JOB_H
#define RDGRAM_JOB_H

#include "../base.h"

struct iovec;

/* Data is copied from a send's buffer, or to a receive's. */
enum rdgram_dir { RDGRAM_TX, RDGRAM_RX, RDGRAM_NR_DIRS };

/*
 *	IDLE <-> COPYING -> FAULTING -> IDLE
 *	IDLE <-> LENT
 */
enum rdgram_buffer_state {
	RDGRAM_BUFFER_IDLE,
	RDGRAM_BUFFER_COPYING,
	RDGRAM_BUFFER_FAULTING,
	RDGRAM_BUFFER_LENT,		/* by a pool, to its parts */
};

/* Memory of the process: all that the host sees of the operation that a job serves. */
struct rdgram_buffer {
	u64 len;
	u64 copied;
	u8 state;			/* enum rdgram_buffer_state */

	/* The host's. */
	u8 faults;			/* in a row, with nothing copied */
	u32 pkeys;			/* the submitter's rights, for every use of the buffer */
	u64 fault_at;			/* where the last copy stopped */
	void __user *base;
	struct iovec *iov;		/* instead of @base */
};

struct rdgram_jobs {
	struct list_head peers;		/* with data to copy */
	struct list_head retry;		/* peers whose copy found no memory */
	struct list_head stash;		/* unmatched messages that hold netbufs */
	bool stash_urgent;
	bool awaited;			/* by a peer, since the host last cleared this */
	struct list_head faults;	/* that the host has not begun */
	struct rdgram_msg *reading;	/* the message of the job under way */
};

struct rdgram_peer_jobs {
	struct list_head node;
	/* A missing page holds up one direction of one peer. */
	struct rdgram_parked {
		struct rdgram_buffer *buffer;
		struct list_head node;
		u64 id : 63, dir : 1;
	} parked[RDGRAM_NR_DIRS];
	bool no_memory[RDGRAM_NR_DIRS];
	bool fill_turn;
};

static inline void rdgram_buffer_init(struct rdgram_buffer *buffer, u64 len)
{
	buffer->len = len;
	buffer->copied = 0;
	buffer->state = RDGRAM_BUFFER_IDLE;
}

/* Whether the peer's data found no memory, which its ACKs then say. */
static inline void rdgram_job_set_rx_no_memory(struct rdgram_peer_jobs *jobs, bool no_memory)
{
	jobs->no_memory[RDGRAM_RX] = no_memory;
}

void rdgram_jobs_init(struct rdgram_jobs *jobs);
void rdgram_job_schedule(struct rdgram_peer *peer);
void rdgram_job_queue(struct rdgram_msg *msg);
void rdgram_job_queue_msg(struct rdgram_msg *msg);
void rdgram_job_forget(struct rdgram_peer *peer);
void rdgram_job_report_stall(struct rdgram_peer *peer);
void rdgram_fault_park(struct rdgram_peer *peer, enum rdgram_dir dir, struct rdgram_buffer *buffer);
void rdgram_fault_cancel(struct rdgram_peer *peer, struct rdgram_buffer *buffer);

/* The rest is for the host. */
enum rdgram_job_type {
	RDGRAM_JOB_FILL,	/* from the buffer into a new chunk */
	RDGRAM_JOB_PLACE,	/* from the pieces, or from @data, into the buffer */
	RDGRAM_JOB_STASH,	/* from the pieces into new ones, on @stashed */
	RDGRAM_JOB_LOAD,	/* from the buffer into @words */
	RDGRAM_JOB_ATOMIC,	/* on the buffer, through rdgram_atomic_apply() */
};

/*
 * A copy of bytes @offset to @offset + @len of a message. The lock may be dropped
 * meanwhile, but a queue runs one job at a time. The host may do less than all;
 * it says how much in @done.
 */
struct rdgram_job {
	enum rdgram_job_type type;
	u64 peer;			/* a handle, since the peer may go meanwhile */
	struct rdgram_buffer *buffer;
	u64 offset;
	u32 len;
	u16 stride, gap;		/* for the chunk; @stride may be lowered */
	const u8 *data;
	u8 *words;			/* counted from the buffer's start, unlike @data */
	u64 atomic;			/* as on the wire */
	struct list_head pieces;	/* in order; they may overlap and overhang */

	u32 done;
	int status;			/* -EFAULT: a page is missing; -ENOMEM */
	struct rdgram_chunk *chunk;	/* with data, size, stride and gap set, if @done */
	struct list_head stashed;	/* with offset, len and data set */
};

static inline bool rdgram_job_pending(const struct rdgram_jobs *jobs)
{
	return !list_empty(&jobs->peers) || jobs->stash_urgent;
}

/* Whether rdgram_job_retry() should be called a little later. */
static inline bool rdgram_job_deferred(const struct rdgram_jobs *jobs)
{
	return !list_empty(&jobs->retry) || !list_empty(&jobs->stash);
}

bool rdgram_job_begin(struct rdgram_core *core, struct rdgram_job *job);
void rdgram_job_end(struct rdgram_core *core, struct rdgram_job *job);
void rdgram_job_retry(struct rdgram_jobs *jobs);

/* Names a buffer that lacks a page, and survives it. */
struct rdgram_fault {
	u64 peer;
	u64 id;
	u64 end;			/* of the bytes that are still to be copied */
	enum rdgram_dir dir;
	bool write;
};

static inline bool rdgram_fault_pending(const struct rdgram_jobs *jobs)
{
	return !list_empty(&jobs->faults);
}

/* The host brings in the page where the copy stopped, and then ends the fault with 0 or -EFAULT. */
struct rdgram_buffer *rdgram_fault_begin(struct rdgram_core *core, struct rdgram_fault *fault);
void rdgram_fault_end(struct rdgram_core *core, const struct rdgram_fault *fault, int status);

#endif
