// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Between the ways that libfabric names an endpoint and struct rdgram_addr. */
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "provider.h"

const char *rdfi_link_name(uint8_t link)
{
	return link == RDGRAM_LINK_RDMA ? "rdma" : "udp";
}

/* Returns 0 if @name is no link's. */
uint8_t rdfi_link_parse(const char *name)
{
	if (!strcasecmp(name, "udp"))
		return RDGRAM_LINK_UDP;
	return strcasecmp(name, "rdma") ? 0 : RDGRAM_LINK_RDMA;
}

bool rdfi_addr_is_wildcard(const struct rdgram_addr *addr)
{
	return !memcmp(addr->ip, &in6addr_any, sizeof(addr->ip));
}

union socket_addr {
	struct sockaddr_in	in;
	struct sockaddr_in6	in6;
};

/* FI_SOCKADDR has no one length, and only hints have it. */
size_t rdfi_addr_len(uint32_t format)
{
	if (format == FI_SOCKADDR_IN)
		return sizeof(struct sockaddr_in);
	return format == FI_SOCKADDR_IN6 ? sizeof(struct sockaddr_in6) : sizeof(struct rdgram_addr);
}

static int import_socket(struct rdgram_addr *addr, uint32_t format, const void *bytes, size_t len)
{
	union socket_addr from = {};

	memcpy(&from, bytes, len < sizeof(from) ? len : sizeof(from));
	addr->family = from.in.sin_family;
	addr->port = ntohs(from.in.sin_port);
	if (from.in.sin_family == AF_INET && format != FI_SOCKADDR_IN6 && len >= sizeof(from.in)) {
		memcpy(addr->ip, &from.in.sin_addr, sizeof(from.in.sin_addr));
		return 0;
	}
	if (from.in.sin_family != AF_INET6 || format == FI_SOCKADDR_IN || len < sizeof(from.in6))
		return -FI_EINVAL;
	memcpy(addr->ip, &from.in6.sin6_addr, sizeof(from.in6.sin6_addr));
	addr->scope = from.in6.sin6_scope_id;
	return 0;
}

/* @bytes is the application's, and need not be aligned. A socket address is taken for @link. */
int rdfi_addr_import(struct rdgram_addr *addr, uint32_t format, uint8_t link, const void *bytes,
		     size_t len)
{
	*addr = (struct rdgram_addr){ .link = link };
	if (!bytes)
		return -FI_EINVAL;
	if (format && format != RDFI_FORMAT)
		return import_socket(addr, format, bytes, len);
	if (len != sizeof(*addr))
		return -FI_EINVAL;
	memcpy(addr, bytes, len);
	if (addr->link != RDGRAM_LINK_UDP && addr->link != RDGRAM_LINK_RDMA)
		return -FI_EINVAL;
	return addr->family == AF_INET || addr->family == AF_INET6 ? 0 : -FI_EINVAL;
}

/* Copy what fits in @len bytes, and set that to the full size. */
int rdfi_addr_export(const struct rdgram_addr *addr, uint32_t format, void *bytes, size_t *len)
{
	union socket_addr to = { .in6.sin6_family = addr->family };
	size_t room = *len;

	to.in.sin_port = htons(addr->port);
	if (format == FI_SOCKADDR_IN) {
		memcpy(&to.in.sin_addr, addr->ip, sizeof(to.in.sin_addr));
	} else {
		memcpy(&to.in6.sin6_addr, addr->ip, sizeof(to.in6.sin6_addr));
		to.in6.sin6_scope_id = addr->scope;
	}
	*len = rdfi_addr_len(format);
	if (room)
		memcpy(bytes, format == RDFI_FORMAT ? (const void *)addr : &to,
		       room < *len ? room : *len);
	return room < *len ? -FI_ETOOSMALL : 0;
}

static bool is_numeric(const char *node)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST }, *list;

	if (getaddrinfo(node, NULL, &hints, &list))
		return false;
	freeaddrinfo(list);
	return true;
}

/*
 * @node is a host, or a whole address as text whose scheme overrides @link.
 * Without a node the result is a wildcard of no family.
 */
int rdfi_addr_resolve(struct rdgram_addr *addr, uint8_t link, const char *node,
		      const char *service, uint64_t flags)
{
	char text[NI_MAXHOST + RDGRAM_ADDR_STRLEN];
	const char *host = node ? node : "0.0.0.0";
	bool ipv6 = strchr(host, ':');
	int err;

	if (strstr(host, "://"))
		return service ? -FI_EINVAL : rdgram_addr_parse(addr, host);
	if ((flags & FI_NUMERICHOST) && !is_numeric(host))
		return -FI_EINVAL;
	if (snprintf(text, sizeof(text), "%s://%s%s%s:%s", rdfi_link_name(link), ipv6 ? "[" : "",
		     host, ipv6 ? "]" : "", service ? service : "0") >= (int)sizeof(text))
		return -FI_EINVAL;

	err = rdgram_addr_parse(addr, text);
	if (!node)
		addr->family = AF_UNSPEC;
	return err;
}
