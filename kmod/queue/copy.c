// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Carrying out the protocol's copies. Page faults are off throughout, so that
 * whoever waits for a copy never waits for a page: see fault.c for those.
 */
#include <linux/instrumented.h>
#include <linux/nospec.h>
#include <linux/uaccess.h>

#include "../compat/pkeys.h"
#include "queue.h"

/* The address of byte @at of the buffer, and how many of @len bytes follow it there. */
size_t rdgram_user_span(const struct rdgram_buffer *buffer, u64 at, size_t len, void __user **addr)
{
	const struct iovec *iov = buffer->iov;

	if (!iov) {
		*addr = buffer->base + at;
		return len;
	}
	for (; at >= iov->iov_len; iov++)
		at -= iov->iov_len;
	*addr = iov->iov_base + at;
	return min_t(u64, len, iov->iov_len - at);
}

static __always_inline size_t rdgram_user_copy(struct rdgram_buffer *buffer, u64 at, void *data,
					       size_t len, bool write)
{
	size_t done = 0;

	while (done < len) {
		void __user *addr;
		size_t n = rdgram_user_span(buffer, at + done, len - done, &addr);
		size_t left = write ? copy_to_user(addr, data + done, n) :
				      copy_from_user(data + done, addr, n);

		done += n - left;
		if (unlikely(left)) {
			buffer->fault_at = at + done;
			break;
		}
	}
	return done;
}

/* Returns how many bytes were copied. */
size_t rdgram_user_read(struct rdgram_buffer *buffer, u64 at, void *to, size_t len)
{
	return rdgram_user_copy(buffer, at, to, len, false);
}

/* Append to what has been placed. */
static int rdgram_place_bytes(struct rdgram_job *job, const void *from, u32 len)
{
	struct rdgram_buffer *buffer = job->buffer;
	u32 done = rdgram_user_copy(buffer, job->offset + job->done, (void *)from, len, true);

	job->done += done;
	if (done)
		buffer->faults = 0;
	return done == len ? 0 : -EFAULT;
}

/*
 * Place the payloads among the @size bytes at @from, the first of which has
 * @len bytes, up to message offset @end. The checks of copy_to_user() are made once for all.
 */
static int rdgram_place_block(struct rdgram_job *job, const struct rdgram_piece *piece, u64 end,
			      const u8 *from, u32 size, u32 len)
{
	u32 gap = piece->stride - piece->payload, payload = piece->payload, wanted, left;
	u64 at = job->offset + job->done;
	size_t missed = 0;
	void __user *to;

	wanted = rdgram_user_span(job->buffer, at, end - at, &to);
	if (!access_ok(to, wanted))
		return -EFAULT;
	check_object_size(from, size, true);
	for (left = wanted; ; len = payload) {
		len = min3(len, left, size);
		instrument_copy_to_user(to, from, len);
		missed = raw_copy_to_user(to, from, len);
		left -= len - missed;
		if (missed || !left || size <= len + gap)
			break;
		to += len;
		from += len + gap;
		size -= len + gap;
	}
	job->done += wanted - left;
	if (left < wanted)
		job->buffer->faults = 0;
	return missed ? -EFAULT : 0;
}

/* Straight from the skb, walking it once. */
static int rdgram_place_skb(struct rdgram_job *job, const struct rdgram_piece *piece, u64 end)
{
	struct sk_buff *skb = (struct sk_buff *)piece->buf;
	struct skb_seq_state state;
	int err = 0;

	skb_prepare_seq_read(skb, 0, skb->len, &state);
	while (!err && job->offset + job->done < end) {
		u32 start, len = rdgram_piece_span(piece, job->offset + job->done, &start);
		const u8 *data;
		u32 size = skb_seq_read(start, &data, &state);

		err = size ? rdgram_place_block(job, piece, end, data, size, len) : -EFAULT;
	}
	skb_abort_seq_read(&state);
	job->buffer->fault_at = job->offset + job->done;
	return err;
}

static int rdgram_place_piece(struct rdgram_job *job, const struct rdgram_piece *piece, u64 end)
{
	u64 at = job->offset + job->done;

	if (piece->buf)
		return rdgram_place_skb(job, piece, end);
	return rdgram_place_bytes(job, piece->data + (at - piece->offset), end - at);
}

/* Append to what a stash has done, in pieces of at most a page. */
static int rdgram_stash_piece(struct rdgram_job *job, const struct rdgram_piece *from, u64 end)
{
	const u32 most = PAGE_SIZE - sizeof(struct rdgram_piece);

	while (job->offset + job->done < end) {
		u32 start, len, within = job->done % most;
		u64 at = job->offset + job->done;
		struct rdgram_piece *to;

		if (!within) {
			to = kmalloc(struct_size(to, data, min(most, job->len - job->done)),
				     GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN);
			if (!to)
				return -ENOMEM;
			to->offset = at;
			list_add_tail(&to->node, &job->stashed);
		}
		to = list_last_entry(&job->stashed, struct rdgram_piece, node);
		len = rdgram_piece_span(from, at, &start);
		len = min3(len, most - within, (u32)(end - at));
		if (from->buf)
			skb_copy_bits((struct sk_buff *)from->buf, start, to->data + within, len);
		else
			memcpy(to->data + within, from->data + start, len);
		to->len = within + len;
		job->done += len;
	}
	return 0;
}

static int rdgram_copy_pieces(struct rdgram_job *job)
{
	struct rdgram_piece *piece;
	int err = 0;

	list_for_each_entry(piece, &job->pieces, node) {
		u64 end = min(job->offset + job->len, piece->offset + piece->len);

		if (job->offset + job->done < end)
			err = job->type == RDGRAM_JOB_PLACE ? rdgram_place_piece(job, piece, end) :
							      rdgram_stash_piece(job, piece, end);
		if (err || job->done == job->len)
			break;
	}
	return err;
}

/* The bytes that a chunk needs for @job. */
u32 rdgram_fill_size(const struct rdgram_job *job)
{
	return job->len + DIV_ROUND_UP(job->len, job->stride - job->gap) * job->gap;
}

/* Short of memory, a smaller chunk takes fewer packets, or smaller ones. */
static int rdgram_fill_alloc(struct rdgram_job *job)
{
	u32 size;

	job->chunk = rdgram_chunk_alloc(rdgram_fill_size(job));
	if (!job->chunk)
		return -ENOMEM;
	size = job->chunk->size;
	if (size < rdgram_fill_size(job)) {
		job->stride = min_t(u32, job->stride, size);
		job->len = min(job->len, size / job->stride * (job->stride - job->gap));
	}
	return 0;
}

/*
 * Spread @len bytes over the packets, from payload byte @at on, and return how many
 * are left. The checks of copy_from_user() are made once for all.
 */
static u32 rdgram_fill_packets(struct rdgram_chunk *chunk, u32 at, const void __user *from, u32 len)
{
	u32 gap = chunk->gap, payload = chunk->stride - gap, n = payload - at % payload;
	u8 *to = chunk->data + (at / payload + 1) * gap + at;

	if (!access_ok(from, len))
		return len;
	barrier_nospec();
	for (; len; n = payload) {
		size_t missed;

		n = min(n, len);
		instrument_copy_from_user_before(to, from, n);
		missed = raw_copy_from_user(to, from, n);
		instrument_copy_from_user_after(to, from, n, missed);
		len -= n - missed;
		if (unlikely(missed))
			break;
		from += n;
		to += n + gap;
	}
	return len;
}

static int rdgram_fill(struct rdgram_job *job)
{
	struct rdgram_buffer *buffer = job->buffer;
	u32 done = 0;

	check_object_size(job->chunk->data, rdgram_fill_size(job), false);
	job->chunk->stride = job->stride;
	job->chunk->gap = job->gap;
	while (done < job->len) {
		void __user *addr;
		size_t len = rdgram_user_span(buffer, job->offset + done, job->len - done, &addr);
		u32 left = rdgram_fill_packets(job->chunk, done, addr, len);

		done += len - left;
		if (unlikely(left)) {
			buffer->fault_at = job->offset + done;
			return -EFAULT;
		}
	}
	job->done = done;
	buffer->faults = 0;
	return 0;
}

static int rdgram_load(struct rdgram_job *job)
{
	job->done = rdgram_user_read(job->buffer, job->offset, job->words + job->offset, job->len);
	return job->done == job->len ? 0 : -EFAULT;
}

/* Runs in the owner's address space and cgroup. A stash, or a fill with no chunk, may sleep. */
void rdgram_copy(struct rdgram_job *job)
{
	u32 pkeys;

	if (job->type == RDGRAM_JOB_STASH) {
		job->status = rdgram_copy_pieces(job);
		return;
	}
	if (job->type == RDGRAM_JOB_FILL && !job->chunk) {
		job->status = rdgram_fill_alloc(job);
		if (job->status)
			return;
	}
	pagefault_disable();
	pkeys = rdgram_pkeys_swap(job->buffer->pkeys);
	if (job->type == RDGRAM_JOB_FILL)
		job->status = rdgram_fill(job);
	else if (unlikely(job->type == RDGRAM_JOB_LOAD))
		job->status = rdgram_load(job);
	else if (unlikely(job->type == RDGRAM_JOB_ATOMIC))
		job->status = rdgram_words_update(job);
	else if (job->data)
		job->status = rdgram_place_bytes(job, job->data, job->len);
	else
		job->status = rdgram_copy_pieces(job);
	rdgram_pkeys_swap(pkeys);
	pagefault_enable();
}
