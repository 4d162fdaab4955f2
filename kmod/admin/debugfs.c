// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * /sys/kernel/debug/rdgram: the insides of every queue, endpoint and peer on the
 * host, a line each. It is not ABI. Times are microseconds from now.
 */
#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/string_helpers.h>

#include "inspect.h"

/* The least id, and key of a peer, that is still to be shown. */
struct rdgram_place {
	u64 id, peer;
};

struct rdgram_reader {
	/* Show the first line at or after @to and move past it; false if there is none. */
	bool (*show)(struct rdgram_reader *reader);
	struct seq_file *seq;
	struct rdgram_place from, to;
	bool more;
};

static struct dentry *rdgram_debugfs;

static void rdgram_show_time(struct seq_file *seq, const char *name, u64 time, u64 now)
{
	if (time == RDGRAM_NEVER || !time)
		seq_printf(seq, "%s=- ", name);
	else
		seq_printf(seq, "%s=%lld ", name, div_s64(time - now, NSEC_PER_USEC));
}

static void rdgram_show_addr(struct seq_file *seq, const struct rdgram_addr *addr)
{
	struct sockaddr_storage ss;

	rdgram_addr_to_sockaddr(addr, &ss);
	seq_printf(seq, "link=%u address=%pISpc id=%016llx ", addr->link, &ss, addr->id);
}

static void rdgram_show_queue(struct seq_file *seq, struct rdgram_queue *queue)
{
	rdgram_queue_show(seq, queue, false);
	spin_lock_bh(&queue->lock);
	rdgram_show_time(seq, "timer", queue->timer_at, ktime_get_ns());
	seq_printf(seq, "copying=%d absent=%d no_memory=%d behind=%d spare_chunk_bytes=%u ",
		   queue->copying, queue->owner_absent, queue->no_memory, queue->behind,
		   queue->chunk_bytes);
	spin_unlock_bh(&queue->lock);
	seq_printf(seq, "pid=%d uid=%u comm=", pid_vnr(queue->owner),
		   from_kuid_munged(seq_user_ns(seq), queue->uid));
	seq_escape_str(seq, queue->comm, ESCAPE_HEX | ESCAPE_NAP | ESCAPE_APPEND, " \\");
	seq_putc(seq, '\n');
}

static bool rdgram_queues_show(struct rdgram_reader *reader)
{
	struct rdgram_queue *queue;

	mutex_lock(&rdgram_registry_mutex);
	queue = rdgram_registry_queue(reader->to.id);
	if (queue) {
		rdgram_show_queue(reader->seq, queue);
		reader->to.id = queue->id.key + 1;
	}
	mutex_unlock(&rdgram_registry_mutex);
	return queue;
}

static int rdgram_endpoint_visit(struct rdgram_binding *binding, void *arg)
{
	const struct rdgram_endpoint *ep = &binding->ep;
	struct seq_file *seq = arg;

	seq_printf(seq, "endpoint=%llu queue=%llu number=%u netns=%u ", binding->id.key,
		   binding->queue->id.key, ep->number, binding->net->ns.inum);
	rdgram_show_addr(seq, &ep->addr);
	seq_printf(seq, "status=%d peers=%u handshakes=%u max_handshakes=%u reply_rate=%u ",
		   ep->status, ep->directory.nr_peers, ep->directory.nr_handshakes,
		   ep->config.max_handshakes, ep->config.reply_rate);
	seq_printf(seq, "envelopes=%llu unmatched=%u buffered=%llu budget=%llu window=%u ",
		   ep->nr_msgs, ep->unexpected.nr, ep->credit.buffered, ep->config.budget,
		   ep->config.window);
	seq_printf(seq, "pooled=%llu unused_credit=%llu ", ep->credit.pooled, ep->credit.unused);
	seq_printf(seq, "granted_matched=%llu granted_buffered=%llu pieces=%u ",
		   ep->credit.transit[RDGRAM_MATCHED], ep->credit.transit[RDGRAM_BUFFERED],
		   ep->nr_pieces);
	seq_printf(seq, "drain=%u unaware=%u late_drops=%u shared=%d regions=%u ", ep->drain.state,
		   ep->drain.unaware, ep->posted.nr_late, !!ep->port, ep->nr_regions);
	seq_printf(seq, "match_mask=%#llx paused=%d backlog=%u inbox=%u\n", ep->unexpected.mask,
		   ep->pause, rdgram_binding_backlog(binding), ep->nr_arrivals);
	return 1;
}

static bool rdgram_endpoints_show(struct rdgram_reader *reader)
{
	static const struct rdgram_walk_ops ops = { .visit = rdgram_endpoint_visit };
	bool shown = rdgram_registry_walk(&reader->to.id, U64_MAX, &ops, reader->seq);

	reader->to.id++;
	return shown;
}

static void rdgram_show_windows(struct seq_file *seq, const struct rdgram_peer *peer)
{
	const struct rdgram_recovery *rec = &peer->path.recovery;

	seq_printf(seq, "cwnd=%u ssthresh=%u in_flight=%u records=%u mtu=%u mtu_limit=%u ",
		   peer->path.congestion.cwnd, peer->path.congestion.ssthresh, rec->in_flight,
		   rec->nr_sent, peer->path.pmtu.mtu, peer->path.pmtu.limit);
	seq_printf(seq, "packets=%llu sent=%llu tx_credit=%llu sends=%u ",
		   rec->next_pn - RDGRAM_FIRST_NUMBER, peer->tx.seq - RDGRAM_FIRST_NUMBER,
		   peer->tx.credit - RDGRAM_FIRST_NUMBER, peer->tx.nr_sends);
	seq_printf(seq, "received=%llu rx_credit=%llu messages=%u buffered=%llu granted=%u ",
		   peer->rx.seq - RDGRAM_FIRST_NUMBER, peer->credit.limit - RDGRAM_FIRST_NUMBER,
		   peer->rx.nr_msgs, peer->credit.buffered,
		   peer->credit.transit[RDGRAM_MATCHED] + peer->credit.transit[RDGRAM_BUFFERED]);
}

static void rdgram_show_timers(struct seq_file *seq, const struct rdgram_peer *peer)
{
	const struct rdgram_recovery *rec = &peer->path.recovery;
	const struct timerqueue_node *timer = &peer->liveness.timer;
	u64 now = ktime_get_ns();

	rdgram_show_time(seq, "timer", RB_EMPTY_NODE(&timer->node) ? 0 : timer->expires, now);
	rdgram_show_time(seq, "ack_due", peer->path.acks.due, now);
	rdgram_show_time(seq, "loss_due", rec->loss_time, now);
	rdgram_show_time(seq, "last_sent", rec->last_sent, now);
	rdgram_show_time(seq, "heard", peer->liveness.heard, now);
	rdgram_show_time(seq, "progress", peer->liveness.moved, now);
	seq_printf(seq, "srtt=%llu rttvar=%llu backoff=%u probes=%u",
		   div_u64(peer->path.rtt.smoothed, NSEC_PER_USEC),
		   div_u64(peer->path.rtt.variation, NSEC_PER_USEC), rec->pto_count,
		   peer->liveness.pings);
}

static int rdgram_peer_visit(struct rdgram_binding *binding, void *arg)
{
	struct rdgram_reader *reader = arg;
	struct seq_file *seq = reader->seq;
	const struct rdgram_peer *peer;

	peer = rdgram_peer_by_age(&binding->ep,
				  binding->id.key == reader->from.id ? reader->from.peer : 0);
	if (!peer)
		return 0;
	seq_printf(seq, "endpoint=%llu peer=%llu ", binding->id.key, peer->handle);
	rdgram_show_addr(seq, &peer->addr);
	seq_printf(seq, "state=%u status=%d stall=%u ", peer->state, peer->status,
		   peer->liveness.stall);
	rdgram_show_windows(seq, peer);
	rdgram_show_timers(seq, peer);
	seq_putc(seq, '\n');
	reader->to.peer = peer->entry.by_age.key + 1;
	return 1;
}

static bool rdgram_peers_show(struct rdgram_reader *reader)
{
	static const struct rdgram_walk_ops ops = { .visit = rdgram_peer_visit };

	return rdgram_registry_walk(&reader->to.id, U64_MAX, &ops, reader);
}

static void *rdgram_seq_start(struct seq_file *seq, loff_t *pos)
{
	struct rdgram_reader *reader = seq->private;

	if (!*pos) {
		reader->from = (struct rdgram_place){};
		reader->more = true;
	}
	return reader->more ? reader : NULL;
}

/* A line that does not fit is asked for again, so only the next step moves the place. */
static int rdgram_seq_show(struct seq_file *seq, void *cursor)
{
	struct rdgram_reader *reader = cursor;

	reader->to = reader->from;
	reader->more = reader->show(reader);
	return 0;
}

static void *rdgram_seq_next(struct seq_file *seq, void *cursor, loff_t *pos)
{
	struct rdgram_reader *reader = cursor;

	++*pos;
	reader->from = reader->to;
	return reader->more ? reader : NULL;
}

static void rdgram_seq_stop(struct seq_file *seq, void *cursor)
{
}

static const struct seq_operations rdgram_seq_ops = {
	.start	= rdgram_seq_start,
	.next	= rdgram_seq_next,
	.stop	= rdgram_seq_stop,
	.show	= rdgram_seq_show,
};

static int rdgram_debugfs_open(struct inode *inode, struct file *file)
{
	struct rdgram_reader *reader = __seq_open_private(file, &rdgram_seq_ops, sizeof(*reader));

	if (!reader)
		return -ENOMEM;
	reader->show = inode->i_private;
	reader->seq = file->private_data;
	return 0;
}

static const struct file_operations rdgram_debugfs_fops = {
	.owner		= THIS_MODULE,
	.open		= rdgram_debugfs_open,
	.read		= seq_read,
	.llseek		= seq_lseek,
	.release	= seq_release_private,
};

void rdgram_debugfs_init(void)
{
	const struct file_operations *fops = &rdgram_debugfs_fops;

	rdgram_debugfs = debugfs_create_dir("rdgram", NULL);
	debugfs_create_file("queues", 0400, rdgram_debugfs, rdgram_queues_show, fops);
	debugfs_create_file("endpoints", 0400, rdgram_debugfs, rdgram_endpoints_show, fops);
	debugfs_create_file("peers", 0400, rdgram_debugfs, rdgram_peers_show, fops);
}

void rdgram_debugfs_exit(void)
{
	debugfs_remove(rdgram_debugfs);
}
