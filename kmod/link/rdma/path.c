// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Paths. Nothing objects to a datagram for a queue pair that is gone, and an
 * endpoint that restarts has a new one. So a path that gets no answer asks the
 * connection manager again, which names the new queue pair or says that nobody
 * listens.
 */
#include "ud.h"

/* How long to wait for an answer. It doubles with each query that brings none. */
#define RDGRAM_UD_PATIENCE	(HZ / 10)
#define RDGRAM_UD_DOUBLINGS	4
/* After this many queries, only a new packet starts another. */
#define RDGRAM_UD_TRIES		6
#define RDGRAM_UD_PATH_HELD	8

struct rdgram_ud_key {
	const struct in6_addr *ip;
	u16 port;
};

static int rdgram_ud_path_cmp(const void *data, const struct rb_node *node)
{
	const struct rdgram_ud_path *path = rb_entry(node, struct rdgram_ud_path, node);
	const struct rdgram_ud_key *key = data;

	return key->port - path->base.to.port ?: ipv6_addr_cmp(key->ip, &path->route->ip);
}

static bool rdgram_ud_path_less(struct rb_node *a, const struct rb_node *b)
{
	const struct rdgram_ud_path *path = rb_entry(a, struct rdgram_ud_path, node);
	struct rdgram_ud_key key = { &path->route->ip, path->base.to.port };

	return rdgram_ud_path_cmp(&key, b) < 0;
}

/*
 * A path back to a sender takes only the queue pair's number from its packet.
 * The route is looked up from the address that it claims, so an answer proves
 * that address.
 */
struct rdgram_path *rdgram_ud_path_create(struct rdgram_link *link, const struct rdgram_addr *to,
					  const struct sk_buff *cause)
{
	struct rdgram_ud *ud = link->priv;
	struct rdgram_ud_path *path;
	struct in6_addr ip;

	path = rdgram_ud_alloc(ud, sizeof(*path), GFP_ATOMIC);
	if (!path)
		return NULL;
	rdgram_path_init(&path->base, link, to, ud->mtu);
	rdgram_ud_ip(&ip, to);
	path->ud = ud;
	__skb_queue_head_init(&path->held);

	spin_lock_bh(&ud->lock);
	path->route = rdgram_ud_route_get(ud, &ip);
	if (!path->route) {
		spin_unlock_bh(&ud->lock);
		kfree(path);
		return NULL;
	}
	rb_add(&path->node, &ud->paths, rdgram_ud_path_less);
	ud->used = true;
	if (cause) {
		path->qpn = rdgram_ud_cb(cause)->qpn;
		rdgram_ud_route_refresh(ud, path->route);
	}
	spin_unlock_bh(&ud->lock);
	return &path->base;
}

/* Drops all but the newest @keep of the packets that it holds. */
static void rdgram_ud_path_shed(struct rdgram_ud_path *path, u32 keep)
{
	while (skb_queue_len(&path->held) > keep)
		rdgram_ud_drop(path->ud, __skb_dequeue(&path->held), RDGRAM_C_DROP_NO_ROUTE);
}

void rdgram_ud_path_destroy(struct rdgram_path *base)
{
	struct rdgram_ud_path *path = container_of(base, struct rdgram_ud_path, base);
	struct rdgram_ud *ud = path->ud;

	spin_lock_bh(&ud->lock);
	rb_erase(&path->node, &ud->paths);
	rdgram_ud_query_cancel(path->query);
	rdgram_ud_path_shed(path, 0);
	rdgram_ud_route_put(ud, path->route);
	spin_unlock_bh(&ud->lock);
	kfree(path);
}

unsigned long rdgram_ud_path_patience(const struct rdgram_ud_path *path)
{
	return RDGRAM_UD_PATIENCE << min_t(u8, path->tries, RDGRAM_UD_DOUBLINGS);
}

static void rdgram_ud_path_ask(struct rdgram_ud_path *path)
{
	if (path->query)
		return;
	path->heard = false;
	path->query = rdgram_ud_query_start(path->ud, path->route, path);
}

/* Something that deserves an answer is being sent. */
static void rdgram_ud_path_expect(struct rdgram_ud_path *path)
{
	if (!path->waiting) {
		path->waiting = true;
		path->due = jiffies + RDGRAM_UD_PATIENCE;
	} else if (unlikely(time_after(jiffies, path->due))) {
		rdgram_ud_path_ask(path);
	}
}

void rdgram_ud_path_heard(struct rdgram_ud *ud, const struct in6_addr *ip, u16 port, u32 qpn)
{
	struct rdgram_ud_key key = { ip, port };
	struct rdgram_ud_path *path;
	struct rb_node *node;

	lockdep_assert_held(&ud->lock);

	rb_for_each(node, &key, &ud->paths, rdgram_ud_path_cmp) {
		path = rb_entry(node, struct rdgram_ud_path, node);
		path->heard = true;
		if (path->qpn == qpn) {
			path->waiting = false;
			path->tries = 0;
		}
	}
}

static void rdgram_ud_path_send(struct rdgram_ud_path *path, struct sk_buff *skb)
{
	struct rdgram_ud_handle *handle = path->route->handle;

	if (handle && unlikely(path->base.mtu != handle->mtu))
		WRITE_ONCE(path->base.mtu, handle->mtu);
	rdgram_ud_cb(skb)->qpn = path->qpn;
	rdgram_ud_route_send(path->ud, path->route, skb);
}

/* The path's query has ended. Returns whether rdgram should hear of @status. */
bool rdgram_ud_path_answered(struct rdgram_ud_path *path, int status, u32 qpn)
{
	struct rdgram_ud *ud = path->ud;
	struct sk_buff *skb;

	lockdep_assert_held(&ud->lock);

	path->query = NULL;
	path->due = jiffies + rdgram_ud_path_patience(path);
	if (path->tries < RDGRAM_UD_TRIES)
		path->tries++;

	if (!status) {
		path->qpn = qpn;
		while ((skb = __skb_dequeue(&path->held)))
			rdgram_ud_path_send(path, skb);
		rdgram_ud_send_post(ud);
		return false;
	}
	/* A packet from there, which came meanwhile, may be later news than the refusal. */
	if (status == -ETIMEDOUT || (status == -ECONNREFUSED && path->heard)) {
		if (!skb_queue_empty(&path->held) && path->tries < RDGRAM_UD_TRIES)
			rdgram_ud_path_ask(path);
		return false;
	}
	rdgram_ud_path_shed(path, 0);
	return status != -ENOMEM;
}

static void rdgram_ud_frame(struct rdgram_ud_path *path, struct sk_buff *skb, u32 packets)
{
	struct rdgram_ud_header *header;

	*rdgram_ud_cb(skb) = (struct rdgram_ud_cb){
		.packets = packets,
		.stride = packets > 1 ? skb_shinfo(skb)->gso_size : skb->len,
	};
	header = skb_push(skb, sizeof(*header));
	*header = (struct rdgram_ud_header){
		.version = RDGRAM_UD_VERSION,
		.source_port = cpu_to_be16(path->ud->addr.port),
		.dest_port = cpu_to_be16(path->base.to.port),
		.source = path->ud->ip,
	};
}

/* @ecn goes unheeded: the traffic class is part of the address handle. */
int rdgram_ud_path_xmit(struct rdgram_path *base, struct sk_buff *skb, bool ecn, bool more)
{
	struct rdgram_ud_path *path = container_of(base, struct rdgram_ud_path, base);
	bool notice = rdgram_skb_is_notice(skb);
	u32 packets = rdgram_skb_packets(skb);
	struct rdgram_ud *ud = path->ud;
	int err = 0;

	spin_lock(&ud->lock);
	if (unlikely(!rdgram_ud_send_admit(ud, packets, notice))) {
		err = -EBUSY;
		goto post;
	}
	rdgram_ud_frame(path, skb, packets);
	if (unlikely(!path->qpn)) {
		__skb_queue_tail(&path->held, skb);
		rdgram_ud_path_shed(path, RDGRAM_UD_PATH_HELD);
		rdgram_ud_path_ask(path);
		goto post;
	}
	if (!notice)
		rdgram_ud_path_expect(path);
	rdgram_ud_path_send(path, skb);
post:
	if (err || !more)
		rdgram_ud_send_post(ud);
	spin_unlock(&ud->lock);
	return err;
}
