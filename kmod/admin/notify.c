// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Events on their way to netlink. A multicast group cannot tell its members
 * apart, so it is for administrators; a socket that subscribes gets a copy of
 * its own of each event that it may see. Listeners are told of an event that
 * finds no memory by ENOBUFS, as they are of one that finds their socket full.
 */
#include <linux/pid_namespace.h>
#include <net/sock.h>

#include "inspect.h"

#define RDGRAM_MAX_PENDING		4096
#define RDGRAM_USER_SUBSCRIBERS		64
#define RDGRAM_NOTE_BYTES		320
#define RDGRAM_GROUP_EVENTS		0

struct rdgram_subscriber {
	struct list_head node;
	struct sock *sk;
	u32 portid;
	struct rdgram_viewer viewer;
};

static bool rdgram_group_listens(struct rdgram_net *rn)
{
	return genl_has_listeners(&rdgram_family, rn->net, RDGRAM_GROUP_EVENTS) > 0;
}

static void rdgram_notify_queue(struct rdgram_net *rn, const struct rdgram_note *note)
{
	struct rdgram_note *copy = NULL;

	spin_lock_bh(&rn->lock);
	if (rn->nr_pending < RDGRAM_MAX_PENDING)
		copy = kmemdup(note, sizeof(*note), GFP_NOWAIT | __GFP_NOWARN);
	if (copy) {
		get_pid(copy->owner.pid);
		list_add_tail(&copy->node, &rn->pending);
		rn->nr_pending++;
	} else {
		rn->lost = true;
	}
	spin_unlock_bh(&rn->lock);
	queue_work(rdgram_wq, &rn->work);
}

void rdgram_notify(struct rdgram_binding *binding, const struct rdgram_peer *peer,
		   enum rdgram_notice type)
{
	const struct rdgram_endpoint *ep = &binding->ep;
	struct rdgram_net *rn = rdgram_net(binding->net);
	struct rdgram_note note = { .type = type, .time = ep->core->now };

	lockdep_assert_held(&binding->queue->lock);
	rdgram_owner_of(&note.owner, binding);
	if (peer) {
		note.peer_addr = peer->addr;
		note.handle = peer->handle;
		note.sends = type == RDGRAM_NOTICE_PEER_LIVE ? 0 : rdgram_sender_pending(&peer->tx);
		note.stall = type == RDGRAM_NOTICE_PEER_STALLED ? peer->liveness.stall :
								  RDGRAM_STALL_NONE;
		note.uncredited = note.stall ? peer->events.uncredited : 0;
		note.status = type == RDGRAM_NOTICE_PEER_ENDED ? peer->status : 0;
	} else {
		note.status = ep->status;
	}
	if (type == RDGRAM_NOTICE_PEER_ENDED)
		rdgram_endings_add(rn, &note);
	if (!list_empty(&rn->subscribers) || rdgram_group_listens(rn))
		rdgram_notify_queue(rn, &note);
}

static struct sk_buff *rdgram_note_message(const struct rdgram_note *note,
					   const struct rdgram_viewer *viewer)
{
	struct sk_buff *skb = genlmsg_new(RDGRAM_NOTE_BYTES, GFP_KERNEL | __GFP_NOWARN);
	void *header = skb ? genlmsg_put(skb, 0, 0, &rdgram_family, 0, RDGRAM_CMD_EVENT) : NULL;

	if (!header || !rdgram_put_note(skb, viewer, note)) {
		nlmsg_free(skb);
		return NULL;
	}
	genlmsg_end(skb, header);
	return skb;
}

static void rdgram_subscriber_overrun(struct rdgram_subscriber *subscriber)
{
	WRITE_ONCE(subscriber->sk->sk_err, ENOBUFS);
	sk_error_report(subscriber->sk);
}

static void rdgram_group_overrun(struct rdgram_net *rn)
{
	genl_set_err(&rdgram_family, rn->net, 0, RDGRAM_GROUP_EVENTS, -ENOBUFS);
}

static void rdgram_notify_group(struct rdgram_net *rn, const struct rdgram_note *note)
{
	/* A container's administrator has no business with the host's pids. */
	const struct rdgram_viewer viewer = {
		.user_ns = rn->net->user_ns,
		.pid_ns = rn->net->user_ns == &init_user_ns ? &init_pid_ns : NULL,
	};
	struct sk_buff *skb = rdgram_note_message(note, &viewer);

	if (skb)
		genlmsg_multicast_netns(&rdgram_family, rn->net, skb, 0, RDGRAM_GROUP_EVENTS,
					GFP_KERNEL);
	else
		rdgram_group_overrun(rn);
}

static void rdgram_notify_subscribers(struct rdgram_net *rn, const struct rdgram_note *note)
{
	struct rdgram_subscriber *subscriber;
	struct sk_buff *skb;

	mutex_lock(&rn->mutex);
	list_for_each_entry(subscriber, &rn->subscribers, node) {
		if (!rdgram_viewer_sees(&subscriber->viewer, &note->owner))
			continue;
		skb = rdgram_note_message(note, &subscriber->viewer);
		if (!skb)
			rdgram_subscriber_overrun(subscriber);
		else if (sock_flag(subscriber->sk, SOCK_DEAD))
			nlmsg_free(skb);	/* its port may be another's by now */
		else
			genlmsg_unicast(rn->net, skb, subscriber->portid);
	}
	mutex_unlock(&rn->mutex);
}

static void rdgram_notify_loss(struct rdgram_net *rn)
{
	struct rdgram_subscriber *subscriber;

	if (rdgram_group_listens(rn))
		rdgram_group_overrun(rn);
	mutex_lock(&rn->mutex);
	list_for_each_entry(subscriber, &rn->subscribers, node)
		rdgram_subscriber_overrun(subscriber);
	mutex_unlock(&rn->mutex);
}

static void rdgram_notify_work(struct work_struct *work)
{
	struct rdgram_net *rn = container_of(work, struct rdgram_net, work);
	struct rdgram_note *note, *next;
	LIST_HEAD(notes);
	bool lost;

	spin_lock_bh(&rn->lock);
	list_splice_init(&rn->pending, &notes);
	rn->nr_pending = 0;
	lost = rn->lost;
	rn->lost = false;
	spin_unlock_bh(&rn->lock);

	list_for_each_entry_safe(note, next, &notes, node) {
		if (rdgram_group_listens(rn))
			rdgram_notify_group(rn, note);
		rdgram_notify_subscribers(rn, note);
		put_pid(note->owner.pid);
		kfree(note);
		cond_resched();
	}
	if (lost)
		rdgram_notify_loss(rn);
}

static void rdgram_subscriber_free(struct rdgram_subscriber *subscriber)
{
	sock_put(subscriber->sk);
	rdgram_viewer_put(&subscriber->viewer);
	kfree(subscriber);
}

static int rdgram_subscriber_add(struct rdgram_net *rn, struct rdgram_subscriber *new)
{
	struct rdgram_subscriber *subscriber;
	int count = 0;

	list_for_each_entry(subscriber, &rn->subscribers, node) {
		if (subscriber->sk == new->sk)
			return -EALREADY;
		count += uid_eq(subscriber->viewer.uid, new->viewer.uid);
	}
	if (count >= RDGRAM_USER_SUBSCRIBERS)
		return -EDQUOT;
	list_add_tail(&new->node, &rn->subscribers);
	return 0;
}

int rdgram_notify_subscribe(struct sk_buff *skb, struct genl_info *info)
{
	struct rdgram_subscriber *subscriber = kzalloc(sizeof(*subscriber), GFP_KERNEL_ACCOUNT);
	struct rdgram_net *rn = rdgram_net(genl_info_net(info));
	int err;

	if (!subscriber)
		return -ENOMEM;
	subscriber->sk = NETLINK_CB(skb).sk;
	sock_hold(subscriber->sk);
	subscriber->portid = info->snd_portid;
	rdgram_viewer_get(&subscriber->viewer, skb);

	mutex_lock(&rn->mutex);
	err = rdgram_subscriber_add(rn, subscriber);
	mutex_unlock(&rn->mutex);
	if (err == -EDQUOT)
		GENL_SET_ERR_MSG(info, "this user has too many subscribed sockets");
	if (err)
		rdgram_subscriber_free(subscriber);
	return err;
}

static void rdgram_subscribers_drop(struct rdgram_net *rn, bool all)
{
	struct rdgram_subscriber *subscriber, *next;

	mutex_lock(&rn->mutex);
	list_for_each_entry_safe(subscriber, next, &rn->subscribers, node) {
		if (all || sock_flag(subscriber->sk, SOCK_DEAD)) {
			list_del(&subscriber->node);
			rdgram_subscriber_free(subscriber);
		}
	}
	mutex_unlock(&rn->mutex);
}

/* A generic netlink socket has been closed. */
void rdgram_notify_sweep(struct rdgram_net *rn)
{
	if (!list_empty(&rn->subscribers))
		rdgram_subscribers_drop(rn, false);
}

void rdgram_notify_init(struct rdgram_net *rn)
{
	INIT_LIST_HEAD(&rn->pending);
	INIT_WORK(&rn->work, rdgram_notify_work);
	mutex_init(&rn->mutex);
	INIT_LIST_HEAD(&rn->subscribers);
}

/* No endpoint is left to raise an event. */
void rdgram_notify_exit(struct rdgram_net *rn)
{
	flush_work(&rn->work);
	rdgram_subscribers_drop(rn, true);
}
