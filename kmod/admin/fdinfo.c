// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A queue's rings and limits as text, for /proc/PID/fdinfo and for debugfs. */
#include <linux/seq_file.h>

#include "inspect.h"

static void rdgram_figure(struct seq_file *seq, bool lines, const char *name, u64 value)
{
	if (lines)
		seq_printf(seq, "rdgram_%s:\t%llu\n", name, value);
	else
		seq_printf(seq, "%s=%llu ", name, value);
}

void rdgram_queue_show(struct seq_file *seq, struct rdgram_queue *queue, bool lines)
{
	const struct rdgram_limit *limits = queue->limits;
	const struct rdgram_rings *rings = &queue->rings;

	spin_lock_bh(&queue->lock);
	rdgram_figure(seq, lines, "queue", queue->id.key);
	rdgram_figure(seq, lines, "shut", queue->shut);
	rdgram_figure(seq, lines, "flags", rings->flags);
	rdgram_figure(seq, lines, "sq_entries", rings->sq_entries);
	rdgram_figure(seq, lines, "sq_head", rings->sq_head);
	rdgram_figure(seq, lines, "sq_tail", READ_ONCE(rings->shared->sq_tail));
	rdgram_figure(seq, lines, "cq_entries", rings->cq_entries);
	rdgram_figure(seq, lines, "cq_head", READ_ONCE(rings->shared->cq_head));
	rdgram_figure(seq, lines, "cq_tail", rings->cq_published);
	/* The position counts those in the ring and those that wait for a slot. */
	rdgram_figure(seq, lines, "cq_overflow", (u32)rings->position - rings->cq_tail);
	rdgram_figure(seq, lines, "sends", limits[RDGRAM_KIND_SEND].active);
	rdgram_figure(seq, lines, "send_limit", limits[RDGRAM_KIND_SEND].max);
	rdgram_figure(seq, lines, "peer_send_limit", queue->core.peer_send_limit);
	rdgram_figure(seq, lines, "recvs", limits[RDGRAM_KIND_RECV].active);
	rdgram_figure(seq, lines, "recv_limit", limits[RDGRAM_KIND_RECV].max);
	rdgram_figure(seq, lines, "flushes", limits[RDGRAM_KIND_FLUSH].active);
	rdgram_figure(seq, lines, "full", queue->core.rooms.full);
	spin_unlock_bh(&queue->lock);
}

void rdgram_show_fdinfo(struct seq_file *seq, struct file *file)
{
	struct rdgram_queue *queue = file->private_data;

	/* Pairs with rdgram_queue_start(); until then there are no rings. */
	if (smp_load_acquire(&queue->mm))
		rdgram_queue_show(seq, queue, true);
}
