// SPDX-License-Identifier: GPL-2.0 OR MIT
/* From the ways that libfabric names an endpoint to struct rdgram_addr. */
#include <netdb.h>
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

/* @bytes is the application's, and need not be aligned. */
int rdfi_addr_import(struct rdgram_addr *addr, const void *bytes, size_t len)
{
	if (!bytes || len != sizeof(*addr))
		return -FI_EINVAL;
	memcpy(addr, bytes, len);
	if (addr->link != RDGRAM_LINK_UDP && addr->link != RDGRAM_LINK_RDMA)
		return -FI_EINVAL;
	if (addr->family != AF_INET && addr->family != AF_INET6)
		return -FI_EINVAL;
	return addr->reserved[0] || addr->reserved[1] ? -FI_EINVAL : 0;
}

/* Copy what fits in @len bytes, and set that to the full size. */
int rdfi_addr_export(const struct rdgram_addr *addr, void *bytes, size_t *len)
{
	size_t room = *len;

	*len = sizeof(*addr);
	if (room)
		memcpy(bytes, addr, room < *len ? room : *len);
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
