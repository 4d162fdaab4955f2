// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Addresses. Each place has one form, so that they can be compared as bytes. */
#include <net/ipv6.h>

#include "link.h"

void rdgram_addr_set_v4(struct rdgram_addr *addr, u8 kind, __be32 ip, __be16 port)
{
	*addr = (struct rdgram_addr){ .link = kind, .family = AF_INET, .port = ntohs(port) };
	memcpy(addr->ip, &ip, sizeof(ip));
}
EXPORT_SYMBOL_GPL(rdgram_addr_set_v4);

/* @ifindex matters only to a link-local address. */
void rdgram_addr_set_v6(struct rdgram_addr *addr, u8 kind, const struct in6_addr *ip, __be16 port,
			u32 ifindex)
{
	if (ipv6_addr_v4mapped(ip)) {
		rdgram_addr_set_v4(addr, kind, ip->s6_addr32[3], port);
		return;
	}
	*addr = (struct rdgram_addr){
		.link = kind,
		.family = AF_INET6,
		.port = ntohs(port),
		.scope = ipv6_iface_scope_id(ip, ifindex),
	};
	memcpy(addr->ip, ip, sizeof(*ip));
}
EXPORT_SYMBOL_GPL(rdgram_addr_set_v6);

void rdgram_addr_from_sockaddr(struct rdgram_addr *addr, u8 kind, const struct sockaddr *sa)
{
	const struct sockaddr_in6 *sin6 = (const struct sockaddr_in6 *)sa;
	const struct sockaddr_in *sin = (const struct sockaddr_in *)sa;

	if (sa->sa_family == AF_INET)
		rdgram_addr_set_v4(addr, kind, sin->sin_addr.s_addr, sin->sin_port);
	else
		rdgram_addr_set_v6(addr, kind, &sin6->sin6_addr, sin6->sin6_port,
				   sin6->sin6_scope_id);
}
EXPORT_SYMBOL_GPL(rdgram_addr_from_sockaddr);

/* Returns the length of the result. */
int rdgram_addr_to_sockaddr(const struct rdgram_addr *addr, struct sockaddr_storage *ss)
{
	struct sockaddr_in6 *sin6 = (struct sockaddr_in6 *)ss;
	struct sockaddr_in *sin = (struct sockaddr_in *)ss;

	memset(ss, 0, sizeof(*ss));
	ss->ss_family = addr->family;
	if (addr->family == AF_INET) {
		sin->sin_port = htons(addr->port);
		memcpy(&sin->sin_addr, addr->ip, sizeof(sin->sin_addr));
		return sizeof(*sin);
	}
	sin6->sin6_port = htons(addr->port);
	sin6->sin6_scope_id = addr->scope;
	memcpy(&sin6->sin6_addr, addr->ip, sizeof(sin6->sin6_addr));
	return sizeof(*sin6);
}
EXPORT_SYMBOL_GPL(rdgram_addr_to_sockaddr);

bool rdgram_addr_is_wildcard(const struct rdgram_addr *addr)
{
	return !memchr_inv(addr->ip, 0, sizeof(addr->ip));
}
EXPORT_SYMBOL_GPL(rdgram_addr_is_wildcard);

int rdgram_addr_check(struct rdgram_addr *addr)
{
	u64 id = addr->id;
	struct in6_addr ip;

	if (memchr_inv(addr->reserved, 0, sizeof(addr->reserved)))
		return -EINVAL;
	memcpy(&ip, addr->ip, sizeof(ip));
	if (addr->family == AF_INET6) {
		if (ipv6_addr_is_multicast(&ip) ||
		    (__ipv6_addr_needs_scope_id(ipv6_addr_type(&ip)) && !addr->scope))
			return -EINVAL;
		rdgram_addr_set_v6(addr, addr->link, &ip, htons(addr->port), addr->scope);
		addr->id = id;
		memcpy(&ip, addr->ip, sizeof(ip));
		if (addr->family == AF_INET6)
			return 0;
	}
	if (addr->family != AF_INET)
		return -EAFNOSUPPORT;
	if (addr->scope || ip.s6_addr32[1] || ip.s6_addr32[2] || ip.s6_addr32[3] ||
	    ipv4_is_multicast(ip.s6_addr32[0]) || ipv4_is_lbcast(ip.s6_addr32[0]))
		return -EINVAL;
	return 0;
}
