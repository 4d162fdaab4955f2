// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Addresses: from text, and the local one for a remote. */
#include <arpa/inet.h>
#include <errno.h>
#include <net/if.h>
#include <netdb.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include <rdgram.h>

#define BLANKS		" \t\r\n"
#define DIGITS		"0123456789"
#define LETTERS		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
/* A scheme, the longest name that DNS has, and a port. */
#define TEXT_MAX	288

union sockaddr_any {
	struct sockaddr sa;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

static bool consists_of(const char *text, const char *set)
{
	return *text && !text[strspn(text, set)];
}

static void set_ipv4(struct rdgram_addr *addr, const void *ip)
{
	addr->family = AF_INET;
	addr->scope = 0;
	memset(addr->ip, 0, sizeof(addr->ip));
	memcpy(addr->ip, ip, sizeof(struct in_addr));
}

static void set_ipv6(struct rdgram_addr *addr, const struct in6_addr *ip, uint32_t scope)
{
	if (IN6_IS_ADDR_V4MAPPED(ip)) {
		set_ipv4(addr, &ip->s6_addr32[3]);
		return;
	}
	addr->family = AF_INET6;
	addr->scope = IN6_IS_ADDR_LINKLOCAL(ip) ? scope : 0;
	memcpy(addr->ip, ip, sizeof(*ip));
}

static void set_sockaddr(struct rdgram_addr *addr, const void *sockaddr)
{
	const struct sockaddr_in6 *in6 = sockaddr;
	const struct sockaddr_in *in = sockaddr;

	if (in->sin_family == AF_INET)
		set_ipv4(addr, &in->sin_addr);
	else
		set_ipv6(addr, &in6->sin6_addr, in6->sin6_scope_id);
}

/* Connecting a datagram socket sends nothing, and has the kernel pick the source. */
static int find_source(struct rdgram_addr *source, const struct rdgram_addr *remote)
{
	union sockaddr_any name = { .in6.sin6_family = remote->family };
	socklen_t len = sizeof(name);
	int fd, err = 0;

	if (remote->family == AF_INET) {
		name.in.sin_port = htons(remote->port);
		memcpy(&name.in.sin_addr, remote->ip, sizeof(name.in.sin_addr));
	} else {
		name.in6.sin6_port = htons(remote->port);
		name.in6.sin6_scope_id = remote->scope;
		memcpy(&name.in6.sin6_addr, remote->ip, sizeof(name.in6.sin6_addr));
	}

	fd = socket(remote->family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	if (connect(fd, &name.sa, len) || getsockname(fd, &name.sa, &len))
		err = errno == ENETUNREACH || errno == EADDRNOTAVAIL ? -EHOSTUNREACH : -errno;
	else
		set_sockaddr(source, &name);
	close(fd);
	return err;
}

int rdgram_addr_local(struct rdgram_addr *local, const struct rdgram_addr *remote)
{
	struct rdgram_addr source = { .link = remote->link };
	int err;

	if (remote->link != RDGRAM_LINK_UDP && remote->link != RDGRAM_LINK_RDMA)
		return -EPROTONOSUPPORT;
	if (remote->family != AF_INET && remote->family != AF_INET6)
		return -EAFNOSUPPORT;
	if (!memcmp(remote->ip, &in6addr_any, sizeof(remote->ip)))
		return -EDESTADDRREQ;

	err = find_source(&source, remote);
	if (!err)
		*local = source;
	return err;
}

static int parse_number(const char *text, uint32_t max, uint32_t *result)
{
	uint64_t value = 0;

	if (!consists_of(text, DIGITS))
		return -EINVAL;
	for (; *text; text++) {
		value = value * 10 + (*text - '0');
		if (value > max)
			return -ERANGE;
	}
	*result = value;
	return 0;
}

static int parse_zone(const char *zone, uint32_t *scope)
{
	if (!*zone)
		return -EINVAL;

	*scope = if_nametoindex(zone);
	if (*scope || !parse_number(zone, INT32_MAX, scope))
		return 0;
	/* In a URI the percent sign is itself escaped (RFC 6874). */
	if (!strncmp(zone, "25", 2))
		*scope = if_nametoindex(zone + 2);
	return *scope ? 0 : -ENODEV;
}

static int parse_ipv6(struct rdgram_addr *addr, char *host)
{
	char *zone = strchr(host, '%');
	struct in6_addr ip;
	uint32_t scope = 0;
	int err;

	if (zone)
		*zone++ = '\0';
	if (inet_pton(AF_INET6, host, &ip) != 1)
		return -EINVAL;
	err = zone ? parse_zone(zone, &scope) : 0;
	if (!err)
		set_ipv6(addr, &ip, scope);
	return err;
}

/* [::] takes both families, on a host that has both. */
static void set_wildcard(struct rdgram_addr *addr)
{
	int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	addr->family = fd < 0 && errno == EAFNOSUPPORT ? AF_INET : AF_INET6;
	if (fd >= 0)
		close(fd);
}

static int resolver_error(int code)
{
	switch (code) {
	case EAI_MEMORY:
		return -ENOMEM;
	case EAI_AGAIN:
	case EAI_FAIL:
	case EAI_SYSTEM:
		return -EREMOTEIO;
	default:
		return -ENXIO;
	}
}

/*
 * There is no trying one address after another, so take the likeliest to
 * work: an IPv4 one with a route, which reaches either kind of wildcard.
 */
static int resolve(struct rdgram_addr *addr, const char *host)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_DGRAM };
	struct rdgram_addr candidate = *addr, source;
	struct addrinfo *list;
	int code = getaddrinfo(host, NULL, &hints, &list);

	if (code)
		return resolver_error(code);

	set_sockaddr(addr, list->ai_addr);
	for (const struct addrinfo *entry = list; entry; entry = entry->ai_next) {
		set_sockaddr(&candidate, entry->ai_addr);
		if (candidate.family == AF_INET && !find_source(&source, &candidate)) {
			*addr = candidate;
			break;
		}
	}
	freeaddrinfo(list);
	return 0;
}

static int parse_host(struct rdgram_addr *addr, char *host)
{
	size_t len = strlen(host);
	struct in_addr ip;

	if (!len || !strcmp(host, "*")) {
		set_wildcard(addr);
		return 0;
	}
	if (host[0] == '[' && host[len - 1] == ']') {
		host[len - 1] = '\0';
		return parse_ipv6(addr, host + 1);
	}
	if (inet_pton(AF_INET, host, &ip) == 1) {
		set_ipv4(addr, &ip);
		return 0;
	}
	/* The resolver would read 10.1 as 10.0.0.1, and 010.0.0.1 as 8.0.0.1. */
	if (consists_of(host, DIGITS ".") || inet_aton(host, &ip) ||
	    !consists_of(host, LETTERS DIGITS ".-_"))
		return -EINVAL;
	return resolve(addr, host);
}

/* Moves @text past the scheme, if it has one. */
static int parse_scheme(struct rdgram_addr *addr, char **text)
{
	char *end = strstr(*text, "://");

	addr->link = RDGRAM_LINK_UDP;
	if (!end)
		return 0;

	*end = '\0';
	if (!strcasecmp(*text, "rdma"))
		addr->link = RDGRAM_LINK_RDMA;
	else if (strcasecmp(*text, "udp"))
		return **text ? -EPROTONOSUPPORT : -EINVAL;
	*text = end + strlen("://");
	return 0;
}

/* Leaves out the blanks around @text, and the slash that ends a URL. */
static int copy_trimmed(char *copy, const char *text)
{
	size_t len;

	text += strspn(text, BLANKS);
	len = strlen(text);
	while (len && strchr(BLANKS, text[len - 1]))
		len--;
	if (len && text[len - 1] == '/')
		len--;
	if (len >= TEXT_MAX)
		return -EINVAL;
	memcpy(copy, text, len);
	copy[len] = '\0';
	return 0;
}

int rdgram_addr_parse(struct rdgram_addr *addr, const char *text)
{
	char copy[TEXT_MAX], *host = copy, *colon;
	struct rdgram_addr parsed = {};
	uint32_t port;
	int err;

	if (!text)
		return -EINVAL;
	err = copy_trimmed(copy, text) ?: parse_scheme(&parsed, &host);
	if (err)
		return err;

	colon = strrchr(host, ':');
	if (!colon)
		return -EINVAL;
	*colon = '\0';
	err = parse_number(colon + 1, UINT16_MAX, &port);
	if (err)
		return err;
	parsed.port = port;

	err = parse_host(&parsed, host);
	if (!err)
		*addr = parsed;
	return err;
}
