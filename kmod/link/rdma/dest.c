// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Dests. Nothing objects to a datagram for a queue pair that is gone, and an
 * endpoint that restarts or is repaired has a new one. So a dest that gets no
 * answer asks the connection manager again, which names the new queue pair or
 * says that nobody listens.
 */
#include "ud.h"

/* How long to wait for an answer. It doubles with each query that brings none. */
#define RDGRAM_UD_PATIENCE	(HZ / 10)
#define RDGRAM_UD_DOUBLINGS	4
/* After this many queries, only a new packet starts another. */
#define RDGRAM_UD_TRIES		6
/* Until its queue pair is known a peer sends only its HELLO, of which the last copy will do. */
#define RDGRAM_UD_DEST_HELD	1

struct rdgram_ud_key {
	const struct in6_addr *ip;
	u16 port;
};

static int rdgram_ud_dest_cmp(const void *data, const struct rb_node *node)
{
	const struct rdgram_ud_dest *dest = rb_entry(node, struct rdgram_ud_dest, node);
	const struct rdgram_ud_key *key = data;

	return key->port - dest->base.to.port ?: ipv6_addr_cmp(key->ip, &dest->route->ip);
}

static bool rdgram_ud_dest_less(struct rb_node *a, const struct rb_node *b)
{
	const struct rdgram_ud_dest *dest = rb_entry(a, struct rdgram_ud_dest, node);
	struct rdgram_ud_key key = { &dest->route->ip, dest->base.to.port };

	return rdgram_ud_dest_cmp(&key, b) < 0;
}

/*
 * A dest back to a sender takes only the queue pair's number from its packet.
 * The route is looked up from the address that it claims, so an answer proves
 * that address.
 */
struct rdgram_dest *rdgram_ud_dest_create(struct rdgram_link *link, const struct rdgram_addr *to,
					  const struct sk_buff *cause)
{
	struct rdgram_ud *ud = link->priv;
	struct rdgram_ud_dest *dest;
	struct in6_addr ip;

	dest = rdgram_ud_alloc(ud, sizeof(*dest), GFP_ATOMIC);
	if (!dest)
		return NULL;
	rdgram_dest_init(&dest->base, link, to, ud->mtu);
	rdgram_ud_ip(&ip, to);
	dest->ud = ud;
	__skb_queue_head_init(&dest->held);

	spin_lock_bh(&ud->lock);
	dest->route = rdgram_ud_route_get(ud, &ip);
	if (!dest->route) {
		spin_unlock_bh(&ud->lock);
		kfree(dest);
		return NULL;
	}
	rb_add(&dest->node, &ud->dests, rdgram_ud_dest_less);
	ud->used = true;
	if (cause) {
		dest->qpn = rdgram_ud_cb(cause)->qpn;
		/* Its host may have restarted, elsewhere in the fabric. */
		rdgram_ud_path_judge(dest->route->path, ud, false);
		rdgram_ud_route_refresh(ud, dest->route);
	}
	spin_unlock_bh(&ud->lock);
	return &dest->base;
}

/* Drops all but the newest @keep of the packets that it holds. */
static void rdgram_ud_dest_shed(struct rdgram_ud_dest *dest, u32 keep)
{
	while (skb_queue_len(&dest->held) > keep)
		rdgram_ud_drop(dest->ud, __skb_dequeue(&dest->held), RDGRAM_C_DROP_NO_ROUTE);
}

void rdgram_ud_dest_destroy(struct rdgram_dest *base)
{
	struct rdgram_ud_dest *dest = container_of(base, struct rdgram_ud_dest, base);
	struct rdgram_ud *ud = dest->ud;

	spin_lock_bh(&ud->lock);
	rb_erase(&dest->node, &ud->dests);
	rdgram_ud_query_cancel(dest->query);
	rdgram_ud_dest_shed(dest, 0);
	rdgram_ud_route_put(ud, dest->route);
	spin_unlock_bh(&ud->lock);
	kfree(dest);
}

unsigned long rdgram_ud_dest_patience(const struct rdgram_ud_dest *dest)
{
	return RDGRAM_UD_PATIENCE << min_t(u8, dest->tries, RDGRAM_UD_DOUBLINGS);
}

static void rdgram_ud_dest_ask(struct rdgram_ud_dest *dest)
{
	if (dest->query)
		return;
	dest->heard = false;
	dest->query = rdgram_ud_query_start(dest->ud, dest->route, dest);
}

/* Something that deserves an answer is being sent. */
static void rdgram_ud_dest_expect(struct rdgram_ud_dest *dest)
{
	if (!dest->waiting) {
		dest->waiting = true;
		dest->due = jiffies + RDGRAM_UD_PATIENCE;
	} else if (unlikely(time_after(jiffies, dest->due))) {
		rdgram_ud_dest_ask(dest);
	}
}

void rdgram_ud_dest_heard(struct rdgram_ud *ud, const struct in6_addr *ip, u16 port, u32 qpn)
{
	struct rdgram_ud_key key = { ip, port };
	struct rdgram_ud_dest *dest;
	struct rb_node *node;

	lockdep_assert_held(&ud->lock);

	rb_for_each(node, &key, &ud->dests, rdgram_ud_dest_cmp) {
		dest = rb_entry(node, struct rdgram_ud_dest, node);
		dest->heard = true;
		dest->refused = false;
		if (dest->qpn == qpn) {
			dest->waiting = false;
			dest->tries = 0;
		} else if (dest->qpn) {
			/* A packet's word is not taken for it, but we may be sending only ACKs. */
			rdgram_ud_dest_expect(dest);
		}
	}
}

static void rdgram_ud_dest_send(struct rdgram_ud_dest *dest, struct sk_buff *skb)
{
	struct rdgram_ud_handle *handle = dest->route->handle;

	if (handle && unlikely(dest->base.mtu != handle->mtu))
		WRITE_ONCE(dest->base.mtu, handle->mtu);
	rdgram_ud_cb(skb)->qpn = dest->qpn;
	rdgram_ud_route_send(dest->ud, dest->route, skb);
}

/* Whether a query's @status may be gone by the next. */
static bool rdgram_ud_dest_may_pass(struct rdgram_ud_dest *dest, int status)
{
	bool again = dest->refused;

	dest->refused = status == -ECONNREFUSED && !dest->heard;
	if (status != -ECONNREFUSED)
		return status == -ETIMEDOUT || status == -EAGAIN;
	/*
	 * A packet from there, which came meanwhile, may be later news than the refusal.
	 * And an endpoint that follows its address to another port has a moment with no listener.
	 */
	return dest->heard || (dest->qpn && !again);
}

/* The dest's query has ended. Returns whether rdgram should hear of @status. */
bool rdgram_ud_dest_answered(struct rdgram_ud_dest *dest, int status, u32 qpn)
{
	bool passing = rdgram_ud_dest_may_pass(dest, status);
	bool reached = !status || status == -ECONNREFUSED;
	struct rdgram_ud *ud = dest->ud;
	struct sk_buff *skb;

	lockdep_assert_held(&ud->lock);

	dest->query = NULL;
	dest->due = jiffies + rdgram_ud_dest_patience(dest);
	if (dest->tries < RDGRAM_UD_TRIES)
		dest->tries++;
	if ((reached || status == -ETIMEDOUT) &&
	    rdgram_ud_path_judge(dest->route->path, ud, reached))
		rdgram_ud_route_refresh(ud, dest->route);

	if (!status) {
		dest->qpn = qpn;
		while ((skb = __skb_dequeue(&dest->held)))
			rdgram_ud_dest_send(dest, skb);
		rdgram_ud_send_post(ud);
		return false;
	}
	if (passing) {
		if (!skb_queue_empty(&dest->held) && dest->tries < RDGRAM_UD_TRIES)
			rdgram_ud_dest_ask(dest);
		return false;
	}
	rdgram_ud_dest_shed(dest, 0);
	return status != -ENOMEM;
}

static void rdgram_ud_frame(struct rdgram_ud_dest *dest, struct sk_buff *skb, u32 packets)
{
	struct rdgram_ud_header *header;

	*rdgram_ud_cb(skb) = (struct rdgram_ud_cb){
		.packets = packets,
		.stride = packets > 1 ? skb_shinfo(skb)->gso_size : skb->len,
	};
	header = skb_push(skb, sizeof(*header));
	*header = (struct rdgram_ud_header){
		.version = RDGRAM_UD_VERSION,
		.source_port = cpu_to_be16(dest->ud->addr.port),
		.dest_port = cpu_to_be16(dest->base.to.port),
		.source = dest->ud->ip,
	};
}

/* @ecn goes unheeded: the traffic class is part of the address handle. */
int rdgram_ud_dest_xmit(struct rdgram_dest *base, struct sk_buff *skb, bool ecn, bool more)
{
	struct rdgram_ud_dest *dest = container_of(base, struct rdgram_ud_dest, base);
	bool notice = rdgram_skb_is_unnumbered(skb);
	u32 packets = rdgram_skb_packets(skb);
	struct rdgram_ud *ud = dest->ud;
	int err = 0;

	spin_lock(&ud->lock);
	if (unlikely(!rdgram_ud_send_admit(ud, packets, notice))) {
		err = -EBUSY;
		goto post;
	}
	rdgram_ud_frame(dest, skb, packets);
	if (unlikely(!dest->qpn)) {
		__skb_queue_tail(&dest->held, skb);
		rdgram_ud_dest_shed(dest, RDGRAM_UD_DEST_HELD);
		rdgram_ud_dest_ask(dest);
		goto post;
	}
	if (!notice)
		rdgram_ud_dest_expect(dest);
	rdgram_ud_dest_send(dest, skb);
post:
	if (err || !more)
		rdgram_ud_send_post(ud);
	spin_unlock(&ud->lock);
	return err;
}
