// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The udp link's socket, and what arrives on it. It is an ordinary socket that
 * we empty as soon as it has data: a tunnel socket would have every GRO buffer
 * cut into packets before we saw it.
 */
#include <linux/errqueue.h>
#include <linux/file.h>
#include <linux/module.h>
#include <net/inet_ecn.h>
#include <net/ip.h>
#include <net/ipv6.h>
#include <net/udp.h>

#include "../compat/compat.h"
#include "udp.h"

/* Only ever holds what other CPUs are delivering at the same moment. */
#define RDGRAM_UDP_RCVBUF	SZ_8M

static bool rdgram_udp_readable(struct sock *sk)
{
	return !skb_queue_empty_lockless(&sk->sk_receive_queue) ||
	       !skb_queue_empty_lockless(&udp_sk(sk)->reader_queue);
}

static void rdgram_udp_receive(struct rdgram_link *link, struct sk_buff *skb)
{
	struct rdgram_addr from;
	u8 dsfield;

	if (udp_lib_checksum_complete(skb)) {
		rdgram_link_drop(link, RDGRAM_C_DROP_CHECKSUM, rdgram_skb_packets(skb));
		kfree_skb_reason(skb, SKB_DROP_REASON_UDP_CSUM);
		return;
	}
	/* The socket kept its scratch data there. */
	skb->dev = NULL;
	if (skb->protocol == htons(ETH_P_IP)) {
		rdgram_addr_set_v4(&from, RDGRAM_LINK_UDP, ip_hdr(skb)->saddr,
				   udp_hdr(skb)->source);
		dsfield = ipv4_get_dsfield(ip_hdr(skb));
	} else {
		/* Not inet6_iif(): in a VRF that is the VRF, which is no link-local scope. */
		rdgram_addr_set_v6(&from, RDGRAM_LINK_UDP, &ipv6_hdr(skb)->saddr,
				   udp_hdr(skb)->source, IP6CB(skb)->iif);
		dsfield = ipv6_get_dsfield(ipv6_hdr(skb));
	}
	if (link->listens) {
		rdgram_link_steer(link, skb, &from, INET_ECN_is_ce(dsfield));
	} else {
		rdgram_link_receive_begin(link);
		rdgram_link_receive(link, skb, &from, INET_ECN_is_ce(dsfield));
		rdgram_link_receive_end(link);
	}
	napi_consume_skb(skb, 1);
}

/* Each skb brings a call of its own, so we take only one, however many other CPUs add. */
static void rdgram_udp_data_ready(struct sock *sk)
{
	struct rdgram_link *link;
	struct sk_buff *skb;
	int err;

	rcu_read_lock();
	link = rcu_dereference_sk_user_data(sk);
	while (link && rdgram_udp_readable(sk)) {
		/* An ICMP error is returned before any data, and we have it already. */
		skb = skb_recv_udp(sk, MSG_DONTWAIT, &err);
		if (skb)
			rdgram_udp_receive(link, skb);
		if (skb || err == -EAGAIN)
			break;
	}
	rcu_read_unlock();
}

/* @skb has what the ICMP message quoted of our payload. */
static void rdgram_udp_error(struct rdgram_link *link, struct sk_buff *skb)
{
	const struct sock_exterr_skb *serr = SKB_EXT_ERR(skb);
	const void *ip = skb_network_header(skb) + serr->addr_offset;
	struct rdgram_wire_header quote;
	struct rdgram_addr to;
	int status;

	/* A smaller MTU is already in the route, where the next packet finds it. */
	if (serr->ee.ee_errno == EMSGSIZE || skb_copy_bits(skb, 0, &quote, sizeof(quote)))
		return;
	if (serr->ee.ee_origin == SO_EE_ORIGIN_ICMP)
		rdgram_addr_set_v4(&to, RDGRAM_LINK_UDP, *(const __be32 *)ip, serr->port);
	else if (serr->ee.ee_origin == SO_EE_ORIGIN_ICMP6)
		rdgram_addr_set_v6(&to, RDGRAM_LINK_UDP, ip, serr->port, IP6CB(skb)->iif);
	else
		return;
	status = serr->ee.ee_errno == ECONNREFUSED ? -ECONNREFUSED : -EHOSTUNREACH;
	rdgram_link_unreachable(link, &to, status, &quote);
}

static void rdgram_udp_error_report(struct sock *sk)
{
	struct rdgram_link *link;
	struct sk_buff *skb;

	rcu_read_lock();
	link = rcu_dereference_sk_user_data(sk);
	/* sock_dequeue_err_skb() would call us again, a level deeper for each error that waits. */
	while (link && (skb = skb_dequeue(&sk->sk_error_queue))) {
		rdgram_udp_error(link, skb);
		consume_skb(skb);
	}
	WRITE_ONCE(sk->sk_err, 0);
	rcu_read_unlock();
}

static int rdgram_udp_configure(struct rdgram_link *link, struct socket *sock)
{
	struct sock *sk = sock->sk;
	int err = rdgram_udp_set(sock, SOL_UDP, UDP_GRO, 1);

	if (!err && link->addr.family == AF_INET6)
		err = rdgram_udp_set(sock, SOL_IPV6, IPV6_V6ONLY, 0) ?:
		      rdgram_udp_set(sock, SOL_IPV6, IPV6_RECVERR, 1);
	if (!err && link->priority)
		err = rdgram_udp_set(sock, SOL_SOCKET, SO_PRIORITY, link->priority);
	if (err)
		return err;
	ip_sock_set_recverr(sk);
	sock_set_rcvbuf(sk, RDGRAM_UDP_RCVBUF);
#ifdef CONFIG_NET_RX_BUSY_POLL
	/* We read from within the receive path, which must not poll the device again. */
	sk->sk_ll_usec = 0;
#endif
	/* Nobody waits for room to write, so freeing a packet need wake nobody. */
	sock_set_flag(sk, SOCK_USE_WRITE_QUEUE);
	rcu_assign_sk_user_data(sk, link);
	sk->sk_data_ready = rdgram_udp_data_ready;
	sk->sk_error_report = rdgram_udp_error_report;
	return 0;
}

static void rdgram_udp_close(struct rdgram_link *link)
{
	struct socket *sock = link->priv;

	/* The file goes later, but the port now. Only RCU readers that had found it call us. */
	rcu_assign_sk_user_data(sock->sk, NULL);
	sock->sk->sk_prot->unhash(sock->sk);
	fput(sock->file);
	rdgram_udp_anchor_put();
}

static int rdgram_udp_create(struct rdgram_link *link)
{
	struct socket *sock;
	int err;

	/* The process's own socket: its security rules apply, and it holds its namespace. */
	err = __sock_create(link->net, link->addr.family, SOCK_DGRAM, IPPROTO_UDP, &sock, 0);
	/* It says ENFILE when there is no memory for an inode. */
	if (err)
		return err == -ENFILE ? -ENOMEM : err;
	/* Firewall rules find a socket's owner through its file. A failure frees the socket. */
	err = PTR_ERR_OR_ZERO(sock_alloc_file(sock, O_NONBLOCK, NULL));
	if (err)
		return err;
	rdgram_udp_anchor_get();
	link->priv = sock;
	link->mtu = RDGRAM_MTU_MAX;
	err = rdgram_udp_configure(link, sock);
	if (err)
		rdgram_udp_close(link);
	return err;
}

static int rdgram_udp_open(struct rdgram_link *link)
{
	struct sockaddr_storage ss;
	int err = rdgram_udp_create(link);

	if (err)
		return err;
	err = kernel_bind(link->priv, (void *)&ss, rdgram_addr_to_sockaddr(&link->addr, &ss));
	if (err) {
		rdgram_udp_close(link);
		return err;
	}
	link->addr.port = inet_sk(rdgram_udp_sk(link))->inet_num;
	return 0;
}

/* With a socket of its own, a member's packets have its cgroup, its priority and its backlog. */
static int rdgram_udp_join(struct rdgram_link *link, const struct rdgram_link *listener)
{
	int device = READ_ONCE(rdgram_udp_sk(listener)->sk_bound_dev_if);
	int err = rdgram_udp_create(link);
	struct sock *sk;

	if (err)
		return err;
	sk = rdgram_udp_sk(link);
	/* Binding to a link-local address would have done this. */
	if (link->addr.scope)
		WRITE_ONCE(sk->sk_bound_dev_if, link->addr.scope);
	if (sk->sk_bound_dev_if != device) {
		rdgram_udp_close(link);
		return -EADDRINUSE;
	}
	link->addr.port = listener->addr.port;
	inet_sk(sk)->inet_sport = htons(link->addr.port);
	return 0;
}

static bool rdgram_udp_reaches(const struct rdgram_link *link, const struct rdgram_addr *to)
{
	return to->family == link->addr.family ||
	       (link->addr.family == AF_INET6 && rdgram_addr_is_wildcard(&link->addr));
}

static u32 rdgram_udp_queued(const struct rdgram_link *link)
{
	return sk_wmem_alloc_get(rdgram_udp_sk(link));
}

static const struct rdgram_link_ops rdgram_udp_ops = {
	.kind		= RDGRAM_LINK_UDP,
	.open		= rdgram_udp_open,
	.join		= rdgram_udp_join,
	.close		= rdgram_udp_close,
	.reaches	= rdgram_udp_reaches,
	.dest_create	= rdgram_udp_dest_create,
	.dest_flow	= rdgram_udp_dest_flow,
	.dest_destroy	= rdgram_udp_dest_destroy,
	.xmit		= rdgram_udp_xmit,
	.xmit_later	= rdgram_udp_xmit_later,
	.queued		= rdgram_udp_queued,
};

int rdgram_udp_init(void)
{
	return rdgram_link_register(&rdgram_udp_ops);
}

void rdgram_udp_exit(void)
{
	rdgram_link_unregister(&rdgram_udp_ops);
	rdgram_udp_later_exit();
	rdgram_udp_anchor_exit();
}
