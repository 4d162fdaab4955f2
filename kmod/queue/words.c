// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Carrying out a peer's atomic, against the owner's own atomic instructions. */
#include "../compat/uatomic.h"
#include "queue.h"

/* After so many tries at a word that keeps changing, other jobs have a turn. */
#define RDGRAM_WORD_TRIES	16

static int rdgram_word_load(const void __user *at, u32 size, u64 *word)
{
	u32 half;
	int err;

	if (size == sizeof(u64))
		return get_user(*word, (const u64 __user *)at);
	err = get_user(half, (const u32 __user *)at);
	*word = half;
	return err;
}

/* A word of one or two bytes is changed within the four around it. */
static int rdgram_word_update(struct rdgram_job *job, void __user *at, u32 width)
{
	u32 size = max_t(u32, width, sizeof(u32)), within = (unsigned long)at & (size - 1);
	u32 shift = 8 * (IS_ENABLED(CONFIG_CPU_BIG_ENDIAN) ? size - width - within : within);
	u64 seen, old, new, mask = GENMASK_ULL(8 * width - 1, 0);
	int tries = RDGRAM_WORD_TRIES, err = rdgram_word_load(at - within, size, &seen);

	if (err)
		return err;
	do {
		old = (seen >> shift) & mask;
		new = rdgram_atomic_apply(job, old);
		err = new == old ? 0 : rdgram_user_cmpxchg(at - within, size, &seen,
							   seen ^ ((old ^ new) << shift));
	} while (err == -EAGAIN && --tries);
	if (!err)
		rdgram_atomic_commit(job, old);
	return err;
}

/* Page faults are off. It may stop early with no error. */
int rdgram_words_update(struct rdgram_job *job)
{
	struct rdgram_buffer *buffer = job->buffer;
	void __user *at = buffer->base + job->offset;
	int err = access_ok(at, job->len) ? 0 : -EFAULT;

	while (!err && job->done < job->len)
		err = rdgram_word_update(job, at + job->done, rdgram_atomic_width(job->atomic));
	buffer->fault_at = job->offset + job->done;
	if (job->done)
		buffer->faults = 0;
	return err == -EAGAIN ? 0 : err;
}
