/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef RDGRAM_UDP_H
#define RDGRAM_UDP_H

#include <net/sock.h>

#include "link.h"

static inline struct sock *rdgram_udp_sk(const struct rdgram_link *link)
{
	return ((struct socket *)link->priv)->sk;
}

static inline int rdgram_udp_set(struct socket *sock, int level, int name, int value)
{
	if (level == SOL_SOCKET)
		return sock_setsockopt(sock, level, name, KERNEL_SOCKPTR(&value), sizeof(value));
	return sock->ops->setsockopt(sock, level, name, KERNEL_SOCKPTR(&value), sizeof(value));
}

int rdgram_udp_init(void);
void rdgram_udp_exit(void);

/* Once for each endpoint. These sleep. */
void rdgram_udp_anchor_get(void);
void rdgram_udp_anchor_put(void);
void rdgram_udp_anchor_exit(void);

struct rdgram_dest *rdgram_udp_dest_create(struct rdgram_link *link, const struct rdgram_addr *to,
					   const struct sk_buff *cause);
struct rdgram_dest *rdgram_udp_dest_flow(const struct rdgram_dest *dest, u16 entropy);
void rdgram_udp_dest_destroy(struct rdgram_dest *dest);
int rdgram_udp_xmit(struct rdgram_dest *dest, struct sk_buff *skb, bool ecn, bool more);
void rdgram_udp_xmit_later(struct rdgram_dest *dest, struct sk_buff *skb, u32 delay);
int rdgram_udp_output(struct sk_buff *skb);

bool rdgram_udp_later(struct sk_buff *skb, u32 delay);
void rdgram_udp_later_exit(void);

#endif
