/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A link carries packets for endpoints. They cross this interface in skbs whose
 * data is rdgram's packets alone: one, or with gso_size set, a run of that size
 * of which the last may be shorter.
 */
#ifndef RDGRAM_LINK_H
#define RDGRAM_LINK_H

#include <linux/rdgram.h>
#include <linux/refcount.h>
#include <linux/skbuff.h>

#include "../proto/counters.h"
#include "../proto/wire.h"

#define MODULE_ALIAS_RDGRAM_LINK(kind) MODULE_ALIAS("rdgram-link-" __stringify(kind))

/* One local address of an endpoint, on a link. */
struct rdgram_link {
	const struct rdgram_link_ops *ops;
	struct net *net;
	struct rdgram_addr addr;	/* open() fills in the port */
	u32 mtu;			/* open() sets the largest packet that it can receive */
	u32 window;			/* and, if it has a limit, the most bytes to grant */
	u32 priority;			/* as SO_PRIORITY, or 0 */
	u8 tos;				/* the DSCP, in its place in an IP header's byte */
	bool listens;			/* for a shared port: it has no endpoint, and never sends */
	void *priv;
};

/* A destination: a link's handle for one remote address, embedded in a struct of its own. */
struct rdgram_dest {
	struct rdgram_link *link;
	refcount_t refs;
	u32 mtu;			/* the link may change it with WRITE_ONCE() */
	struct rdgram_addr to;		/* without an id */
};

/* Outgoing skbs have this much room for the link's headers. */
#define RDGRAM_LINK_HEADROOM	128

/**
 * struct rdgram_link_ops - what a link provides
 * @kind:	RDGRAM_LINK_*
 * @owner:	held while an endpoint is open on the link
 * @open:	bind link->addr in link->net. Runs in the opening process and may
 *		sleep. Calls up may begin before it returns.
 * @join:	optional. Like open, for an endpoint whose packets @listener receives. It
 *		takes the listener's port, and binds nothing. -EADDRINUSE says that
 *		the two have the same address in different VRFs.
 * @close:	may sleep, but must not wait for the network or a grace period.
 *		No xmit runs or follows, and rdgram holds no dest any more. What
 *		xmit took should still leave. On return the port is free, and the
 *		only calls up still under way hold rcu_read_lock().
 * @reaches:	whether this endpoint can send to the family of @to
 * @dest_create: runs under the queue's lock: no sleeping and no calls up. @cause,
 *		if set, is the skb that the link is just handing up from @to, with
 *		its cb intact; the dest is to answer from where that was sent to.
 *		Calls rdgram_dest_init(). Memory should be accounted.
 * @dest_flow:	optional. Likewise, for a dest between the addresses of @dest, whose
 *		packets differ by @entropy in what the network hashes.
 * @dest_destroy: may run under the queue's lock
 * @xmit:	runs with bottom halves off and without the queue's lock, one
 *		call at a time for a queue. The skb is all linear or a single
 *		page fragment, whose bytes must not be written. @more says that
 *		another call follows at once. Returns 0 having consumed the skb,
 *		sent or not, or -EBUSY to have it offered again after
 *		rdgram_link_wake().
 * @xmit_later:	optional. Like xmit, for a small packet that is to leave after @delay
 *		microseconds, even if the endpoint is closed by then.
 * @queued:	optional. The bytes that xmit has taken and the adapter has not yet
 *		sent. Runs under the queue's lock.
 */
struct rdgram_link_ops {
	u8 kind;
	struct module *owner;
	int (*open)(struct rdgram_link *link);
	int (*join)(struct rdgram_link *link, const struct rdgram_link *listener);
	void (*close)(struct rdgram_link *link);
	bool (*reaches)(const struct rdgram_link *link, const struct rdgram_addr *to);
	struct rdgram_dest *(*dest_create)(struct rdgram_link *link, const struct rdgram_addr *to,
					   const struct sk_buff *cause);
	struct rdgram_dest *(*dest_flow)(const struct rdgram_dest *dest, u16 entropy);
	void (*dest_destroy)(struct rdgram_dest *dest);
	int (*xmit)(struct rdgram_dest *dest, struct sk_buff *skb, bool ecn, bool more);
	void (*xmit_later)(struct rdgram_dest *dest, struct sk_buff *skb, u32 delay);
	u32 (*queued)(const struct rdgram_link *link);
};

int rdgram_link_register(const struct rdgram_link_ops *ops);
void rdgram_link_unregister(const struct rdgram_link_ops *ops);
/* Finds a link, loading its module if need be, and holds ops->owner. */
const struct rdgram_link_ops *rdgram_link_get(u8 kind);

static inline void rdgram_dest_init(struct rdgram_dest *dest, struct rdgram_link *link,
				    const struct rdgram_addr *to, u32 mtu)
{
	dest->link = link;
	refcount_set(&dest->refs, 1);
	dest->mtu = mtu;
	dest->to = *to;
	dest->to.id = 0;
}

static inline void rdgram_dest_put(struct rdgram_dest *dest)
{
	if (refcount_dec_and_test(&dest->refs))
		dest->link->ops->dest_destroy(dest);
}

static inline u32 rdgram_skb_packets(const struct sk_buff *skb)
{
	return skb_is_gso(skb) ? DIV_ROUND_UP(skb->len, skb_shinfo(skb)->gso_size) : 1;
}

/* A lone acknowledgement or close notice, to which no answer comes. */
static inline bool rdgram_skb_is_unnumbered(const struct sk_buff *skb)
{
	const struct rdgram_wire_header *header = (const void *)skb->data;

	return !skb_is_nonlinear(skb) && !skb_is_gso(skb) &&
	       (header->type & (RDGRAM_PKT_TYPE_MASK | RDGRAM_PKT_NUMBERED)) == RDGRAM_PKT_FRAMES;
}

/*
 * Calls up, from a process or a softirq, never with interrupts off. They take
 * the queue's lock and may call xmit, so the link must hold no lock that xmit or
 * the dest operations take. They are safe from within xmit.
 */

/*
 * Bracket a batch of rdgram_link_receive(), which is then acknowledged as one.
 * In between the queue's lock is held, so no other call up is allowed.
 */
void rdgram_link_receive_begin(struct rdgram_link *link);
void rdgram_link_receive_end(struct rdgram_link *link);
/* May take references to @skb while its payload waits. */
void rdgram_link_receive(struct rdgram_link *link, struct sk_buff *skb,
			 const struct rdgram_addr *from, bool ce);
/* In place of those three, for a link that listens. All its calls up need rcu_read_lock(). */
void rdgram_link_steer(struct rdgram_link *listener, struct sk_buff *skb,
		       const struct rdgram_addr *from, bool ce);
/* @status is -ECONNREFUSED or -EHOSTUNREACH; @quote is NULL unless the network sent one. */
void rdgram_link_unreachable(struct rdgram_link *link, const struct rdgram_addr *to, int status,
			     const struct rdgram_wire_header *quote);
void rdgram_link_drop(struct rdgram_link *link, enum rdgram_counter reason, u32 packets);
void rdgram_link_wake(struct rdgram_link *link);
/*
 * The device is going away, or has failed. On return the address is dropped, or the endpoint has
 * ended, and rdgram holds no dest and will call nothing but close. May sleep; not from xmit.
 */
void rdgram_link_fail(struct rdgram_link *link);

/* Conversions. An IPv4-mapped address becomes IPv4. */
void rdgram_addr_set_v4(struct rdgram_addr *addr, u8 kind, __be32 ip, __be16 port);
void rdgram_addr_set_v6(struct rdgram_addr *addr, u8 kind, const struct in6_addr *ip, __be16 port,
			u32 ifindex);
int rdgram_addr_to_sockaddr(const struct rdgram_addr *addr, struct sockaddr_storage *ss);
void rdgram_addr_from_sockaddr(struct rdgram_addr *addr, u8 kind, const struct sockaddr *sa);
bool rdgram_addr_is_wildcard(const struct rdgram_addr *addr);
/* Check an address from a process, and bring it into its one form. */
int rdgram_addr_check(struct rdgram_addr *addr);

#endif
