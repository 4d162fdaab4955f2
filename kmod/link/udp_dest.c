// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Sending on the udp link. We build the headers ourselves, because the tunnel
 * helpers report no errors and can clear DF. Only xmit touches a dest's route,
 * and its calls do not overlap, so that needs no lock.
 */
#include <linux/security.h>
#include <net/inet_ecn.h>
#include <net/ip.h>
#include <net/ip6_checksum.h>
#include <net/ip6_route.h>
#include <net/route.h>
#include <net/udp.h>

#include "udp.h"

/* Until the first packet has found the route. */
#define RDGRAM_UDP_FIRST_MTU	1200
/* Further flows have source ports from here up, as RFC 8085 has it for tunnels. */
#define RDGRAM_UDP_FLOW_PORTS	0xc000

struct rdgram_udp_dest {
	struct rdgram_dest dest;
	struct dst_entry *dst;
	/* IPv4 uses the first word. Once chosen it stays, so the peer sees one address. */
	struct in6_addr source;
	union {
		u32 cookie;		/* of an IPv6 route */
		u16 ip_id;
	};
	u16 entropy;			/* of a further flow, or 0 */
	u16 cpu : 15;			/* that XPS takes its packets to come from, plus 1 */
	u16 dialled : 1;
};

static struct rdgram_udp_dest *rdgram_udp_dest(struct rdgram_dest *dest)
{
	return container_of(dest, struct rdgram_udp_dest, dest);
}

static bool rdgram_udp_is_v6(const struct rdgram_udp_dest *udp)
{
	return IS_ENABLED(CONFIG_IPV6) && udp->dest.to.family == AF_INET6;
}

struct rdgram_dest *rdgram_udp_dest_create(struct rdgram_link *link, const struct rdgram_addr *to,
					   const struct sk_buff *cause)
{
	struct rdgram_udp_dest *udp;

	udp = kzalloc(sizeof(*udp), GFP_ATOMIC | __GFP_ACCOUNT | __GFP_NOWARN);
	if (!udp)
		return NULL;
	rdgram_dest_init(&udp->dest, link, to, RDGRAM_UDP_FIRST_MTU);
	udp->dialled = !cause;
	if (!cause)
		memcpy(&udp->source, link->addr.ip, sizeof(udp->source));
	else if (cause->protocol == htons(ETH_P_IP))
		udp->source.s6_addr32[0] = ip_hdr(cause)->daddr;
	else if (to->family == AF_INET6)
		udp->source = ipv6_hdr(cause)->daddr;
	return &udp->dest;
}

/* No answer goes to its source port, so that needs no socket. */
struct rdgram_dest *rdgram_udp_dest_flow(const struct rdgram_dest *dest, u16 entropy)
{
	const struct rdgram_udp_dest *first = container_of(dest, struct rdgram_udp_dest, dest);
	struct rdgram_dest *flow = rdgram_udp_dest_create(dest->link, &dest->to, NULL);

	if (!flow)
		return NULL;
	/* It has had an answer, so xmit has chosen its source for good. */
	rdgram_udp_dest(flow)->source = first->source;
	rdgram_udp_dest(flow)->entropy = entropy;
	rdgram_udp_dest(flow)->dialled = false;
	flow->mtu = READ_ONCE(dest->mtu);
	return flow;
}

static __be16 rdgram_udp_source_port(const struct rdgram_udp_dest *udp, struct sock *sk)
{
	return udp->entropy ? htons(RDGRAM_UDP_FLOW_PORTS | udp->entropy) : inet_sk(sk)->inet_sport;
}

void rdgram_udp_dest_destroy(struct rdgram_dest *dest)
{
	dst_release(rdgram_udp_dest(dest)->dst);
	kfree(rdgram_udp_dest(dest));
}

static struct dst_entry *rdgram_udp_route4(struct rdgram_udp_dest *udp, struct sock *sk)
{
	struct flowi4 fl4;
	struct rtable *rt;
	__be32 daddr;

	memcpy(&daddr, udp->dest.to.ip, sizeof(daddr));
	flowi4_init_output(&fl4, READ_ONCE(sk->sk_bound_dev_if), READ_ONCE(sk->sk_mark),
			   udp->dest.link->tos, RT_SCOPE_UNIVERSE, IPPROTO_UDP, 0, daddr,
			   udp->source.s6_addr32[0], htons(udp->dest.to.port),
			   rdgram_udp_source_port(udp, sk), sk->sk_uid);
	security_sk_classify_flow(sk, flowi4_to_flowi_common(&fl4));
	rt = ip_route_output_flow(sock_net(sk), &fl4, sk);
	if (IS_ERR(rt))
		return NULL;
	if (rt->rt_flags & (RTCF_BROADCAST | RTCF_MULTICAST)) {
		ip_rt_put(rt);
		return NULL;
	}
	udp->source.s6_addr32[0] = fl4.saddr;
	return &rt->dst;
}

static struct dst_entry *rdgram_udp_route6(struct rdgram_udp_dest *udp, struct sock *sk)
{
	struct flowi6 fl6 = {
		.flowi6_oif = udp->dest.to.scope ?: READ_ONCE(sk->sk_bound_dev_if),
		.flowi6_mark = READ_ONCE(sk->sk_mark),
		.flowi6_uid = sk->sk_uid,
		.flowi6_proto = IPPROTO_UDP,
		.flowlabel = ip6_make_flowinfo(udp->dest.link->tos, htonl(udp->entropy)),
		.saddr = udp->source,
		.fl6_sport = rdgram_udp_source_port(udp, sk),
		.fl6_dport = htons(udp->dest.to.port),
	};
	struct dst_entry *dst;

	if (ipv6_addr_is_multicast(&udp->source))
		return NULL;
	memcpy(&fl6.daddr, udp->dest.to.ip, sizeof(fl6.daddr));
	security_sk_classify_flow(sk, flowi6_to_flowi_common(&fl6));
	dst = ip6_dst_lookup_flow(sock_net(sk), sk, &fl6, NULL);
	if (IS_ERR(dst))
		return NULL;
	udp->source = fl6.saddr;
	udp->cookie = rt6_get_cookie(container_of(dst, struct rt6_info, dst));
	return dst;
}

/* Bring the route and the MTU up to date. */
static bool rdgram_udp_route(struct rdgram_udp_dest *udp, struct sock *sk)
{
	u32 mtu, headers = sizeof(struct udphdr) +
			   (rdgram_udp_is_v6(udp) ? sizeof(struct ipv6hdr) : sizeof(struct iphdr));

	/* An IPv4 route ignores the cookie. */
	if (unlikely(!udp->dst || !dst_check(udp->dst, udp->cookie))) {
		dst_release(udp->dst);
		udp->dst = rdgram_udp_is_v6(udp) ? rdgram_udp_route6(udp, sk) :
						 rdgram_udp_route4(udp, sk);
		if (!udp->dst)
			return false;
	}
	mtu = dst_mtu(udp->dst);
	WRITE_ONCE(udp->dest.mtu, mtu > headers ? mtu - headers : 0);
	return true;
}

static struct udphdr *rdgram_udp_push(struct rdgram_udp_dest *udp, struct sock *sk,
				      struct sk_buff *skb)
{
	struct udphdr *uh;

	if (skb_is_gso(skb)) {
		skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
		skb_shinfo(skb)->gso_segs = rdgram_skb_packets(skb);
	}
	uh = __skb_push(skb, sizeof(*uh));
	skb_reset_transport_header(skb);
	uh->source = rdgram_udp_source_port(udp, sk);
	uh->dest = htons(udp->dest.to.port);
	uh->len = htons(skb->len);
	skb->ip_summed = CHECKSUM_PARTIAL;
	skb->csum_start = skb_transport_header(skb) - skb->head;
	skb->csum_offset = offsetof(struct udphdr, check);
	return uh;
}

static void rdgram_udp_push4(struct rdgram_udp_dest *udp, struct sock *sk, struct sk_buff *skb,
			     u8 dsfield)
{
	struct udphdr *uh = rdgram_udp_push(udp, sk, skb);
	struct iphdr *iph = __skb_push(skb, sizeof(*iph));

	skb_reset_network_header(skb);
	iph->version = 4;
	iph->ihl = sizeof(*iph) / 4;
	iph->tos = dsfield;
	iph->id = htons(udp->ip_id);
	iph->frag_off = htons(IP_DF);
	iph->ttl = ip4_dst_hoplimit(udp->dst);
	iph->protocol = IPPROTO_UDP;
	iph->saddr = udp->source.s6_addr32[0];
	memcpy(&iph->daddr, udp->dest.to.ip, sizeof(iph->daddr));
	/* Consecutive ids let the receiver's GRO join the packets. */
	udp->ip_id += skb_shinfo(skb)->gso_segs ?: 1;
	uh->check = ~udp_v4_check(ntohs(uh->len), iph->saddr, iph->daddr, 0);
}

static void rdgram_udp_push6(struct rdgram_udp_dest *udp, struct sock *sk, struct sk_buff *skb,
			     u8 dsfield)
{
	struct udphdr *uh = rdgram_udp_push(udp, sk, skb);
	struct ipv6hdr *ip6h = __skb_push(skb, sizeof(*ip6h));

	skb_reset_network_header(skb);
	ip6_flow_hdr(ip6h, dsfield, htonl(udp->entropy));
	ip6h->nexthdr = IPPROTO_UDP;
	ip6h->hop_limit = ip6_dst_hoplimit(udp->dst);
	ip6h->saddr = udp->source;
	memcpy(&ip6h->daddr, udp->dest.to.ip, sizeof(ip6h->daddr));
	uh->check = ~udp_v6_check(ntohs(uh->len), &ip6h->saddr, &ip6h->daddr, 0);
}

/*
 * XPS picks the transmit queue by the processor, and our packets leave from several. As
 * with TCP, a conversation changes queues only when none of its packets can be overtaken.
 */
static void rdgram_udp_steer(struct rdgram_udp_dest *udp, struct sock *sk, struct sk_buff *skb)
{
#ifdef CONFIG_XPS
	if (!udp->cpu || !sk_wmem_alloc_get(sk))
		udp->cpu = raw_smp_processor_id() + 1;
	skb->sender_cpu = udp->cpu;
#endif
}

int rdgram_udp_output(struct sk_buff *skb)
{
	if (IS_ENABLED(CONFIG_IPV6) && ip_hdr(skb)->version == 6)
		return ip6_local_out(sock_net(skb->sk), skb->sk, skb);
	return ip_local_out(sock_net(skb->sk), skb->sk, skb);
}

static void rdgram_udp_send(struct rdgram_dest *dest, struct sk_buff *skb, bool ecn, u32 delay)
{
	struct rdgram_udp_dest *udp = rdgram_udp_dest(dest);
	u8 dsfield = dest->link->tos | (ecn ? INET_ECN_ECT_0 : INET_ECN_NOT_ECT);
	struct sock *sk = rdgram_udp_sk(dest->link);
	u32 packets = rdgram_skb_packets(skb);
	enum rdgram_counter reason;
	int err;

	rcu_read_lock();
	if (!rdgram_udp_route(udp, sk)) {
		if (udp->dialled)
			rdgram_link_unreachable(dest->link, &dest->to, -EHOSTUNREACH, NULL);
		reason = RDGRAM_C_DROP_NO_ROUTE;
		goto free;
	}
	if ((skb_is_gso(skb) ? skb_shinfo(skb)->gso_size : skb->len) > dest->mtu) {
		reason = RDGRAM_C_DROP_TOO_BIG;
		goto free;
	}

	rdgram_udp_steer(udp, sk, skb);
	/* With an owner, the firewall's and the cgroup's rules for the process apply. */
	skb_set_owner_w(skb, sk);
	skb->mark = READ_ONCE(sk->sk_mark);
	skb->priority = READ_ONCE(sk->sk_priority);
	skb_dst_set_noref(skb, udp->dst);
	if (rdgram_udp_is_v6(udp))
		rdgram_udp_push6(udp, sk, skb, dsfield);
	else
		rdgram_udp_push4(udp, sk, skb, dsfield);
	err = delay && rdgram_udp_later(skb, delay) ? 0 : rdgram_udp_output(skb);
	rcu_read_unlock();
	if (unlikely(net_xmit_eval(err)))
		rdgram_link_drop(dest->link, RDGRAM_C_DROP_LINK, packets);
	return;

free:
	rcu_read_unlock();
	rdgram_link_drop(dest->link, reason, packets);
	kfree_skb(skb);
}

int rdgram_udp_xmit(struct rdgram_dest *dest, struct sk_buff *skb, bool ecn, bool more)
{
	rdgram_udp_send(dest, skb, ecn, 0);
	return 0;
}

void rdgram_udp_xmit_later(struct rdgram_dest *dest, struct sk_buff *skb, u32 delay)
{
	rdgram_udp_send(dest, skb, false, delay);
}
