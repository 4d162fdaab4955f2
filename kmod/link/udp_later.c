// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Finished packets that leave at a set time, when their endpoint may be gone. Each
 * holds its socket's file, by which firewall rules know the owner, but not the port.
 */
#include <linux/file.h>
#include <linux/workqueue.h>

#include "udp.h"

/* On the whole host, since no cgroup pays for them. */
#define RDGRAM_UDP_LATER_MAX	32768

struct rdgram_later_cb {
	unsigned long due;		/* in jiffies */
	struct file *file;
};

static DEFINE_SPINLOCK(rdgram_later_lock);
static struct rb_root rdgram_later_skbs;
static unsigned int rdgram_later_nr;

static void rdgram_later_expire(struct work_struct *work);
static DECLARE_DELAYED_WORK(rdgram_later_work, rdgram_later_expire);

static struct rdgram_later_cb *rdgram_later_cb(const struct rb_node *rb)
{
	return (struct rdgram_later_cb *)rb_entry(rb, struct sk_buff, rbnode)->cb;
}

static bool rdgram_later_less(struct rb_node *rb, const struct rb_node *other)
{
	return time_before(rdgram_later_cb(rb)->due, rdgram_later_cb(other)->due);
}

static void rdgram_later_arm(unsigned long due)
{
	mod_delayed_work(system_long_wq, &rdgram_later_work, max_t(long, due - jiffies, 0));
}

/* The first packet, if it is due or we take @all. */
static struct rb_node *rdgram_later_take(bool all)
{
	struct rb_node *rb;

	spin_lock_bh(&rdgram_later_lock);
	rb = rb_first(&rdgram_later_skbs);
	if (rb && !all && time_before(jiffies, rdgram_later_cb(rb)->due)) {
		rdgram_later_arm(rdgram_later_cb(rb)->due);
		rb = NULL;
	} else if (rb) {
		rb_erase(rb, &rdgram_later_skbs);
		rdgram_later_nr--;
	}
	spin_unlock_bh(&rdgram_later_lock);
	return rb;
}

static void rdgram_later_send(bool all)
{
	struct rb_node *rb;

	while ((rb = rdgram_later_take(all))) {
		struct sk_buff *skb = rb_to_skb(rb);
		struct file *file = rdgram_later_cb(rb)->file;

		memset(&skb->rbnode, 0, sizeof(skb->rbnode));
		memset(skb->cb, 0, sizeof(struct rdgram_later_cb));
		rdgram_udp_output(skb);
		fput(file);
		cond_resched();
	}
}

static void rdgram_later_expire(struct work_struct *work)
{
	rdgram_later_send(false);
}

/* @skb has its headers, its socket and its route. Returns false if it has to leave now. */
bool rdgram_udp_later(struct sk_buff *skb, u32 delay)
{
	struct rdgram_later_cb *cb = rdgram_later_cb(&skb->rbnode);
	bool room;

	spin_lock(&rdgram_later_lock);
	room = rdgram_later_nr < RDGRAM_UDP_LATER_MAX;
	if (room) {
		skb_dst_set(skb, dst_clone(skb_dst(skb)));
		cb->due = jiffies + usecs_to_jiffies(delay);
		cb->file = get_file(skb->sk->sk_socket->file);
		rb_add(&skb->rbnode, &rdgram_later_skbs, rdgram_later_less);
		rdgram_later_nr++;
		if (rb_first(&rdgram_later_skbs) == &skb->rbnode)
			rdgram_later_arm(cb->due);
	}
	spin_unlock(&rdgram_later_lock);
	return room;
}

void rdgram_udp_later_exit(void)
{
	cancel_delayed_work_sync(&rdgram_later_work);
	rdgram_later_send(true);
}
