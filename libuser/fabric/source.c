// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The choice of one local address. Open MPI deals the addresses that it is
 * offered out among a host's ranks, and ranks on different networks may not
 * reach each other, so only the best one is offered. It can carry the others.
 */
#include <ifaddrs.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>

#include "provider.h"

/* After <net/if.h>, which lacks the flags beyond 16 bits. */
#include <linux/if.h>

/* Worst first. */
enum rank {
	RANK_UNFIT,
	RANK_LINK_LOCAL,
	RANK_LOOPBACK6,
	RANK_LOOPBACK4,
	RANK_NO_CARRIER,
	RANK_IPV6,
	RANK_IPV4,
	RANK_ROUTED,
};

static bool same_host(const struct rdgram_addr *a, const struct rdgram_addr *b)
{
	return a->family == b->family && a->scope == b->scope &&
	       !memcmp(a->ip, b->ip, sizeof(a->ip));
}

static bool addr_from_iface(struct rdgram_addr *addr, const struct ifaddrs *ifa)
{
	if (!ifa->ifa_addr)
		return false;

	addr->family = ifa->ifa_addr->sa_family;
	if (addr->family == AF_INET) {
		const struct sockaddr_in *in = (const void *)ifa->ifa_addr;

		memcpy(addr->ip, &in->sin_addr, sizeof(in->sin_addr));
	} else if (addr->family == AF_INET6) {
		const struct sockaddr_in6 *in6 = (const void *)ifa->ifa_addr;

		memcpy(addr->ip, &in6->sin6_addr, sizeof(in6->sin6_addr));
		addr->scope = in6->sin6_scope_id;
	} else {
		return false;
	}
	return true;
}

static bool is_loopback4(const struct rdgram_addr *addr)
{
	return addr->family == AF_INET && addr->ip[0] == IN_LOOPBACKNET;
}

static bool is_link_local(const struct rdgram_addr *addr)
{
	return addr->family == AF_INET ? addr->ip[0] == 169 && addr->ip[1] == 254 : addr->scope;
}

static enum rank rank_of(const struct ifaddrs *ifa, const struct rdgram_addr *addr,
			 const struct rdfi_source *wanted, const struct rdgram_addr *routed)
{
	if (!(ifa->ifa_flags & IFF_UP))
		return RANK_UNFIT;
	if (wanted->iface[0] && strcmp(wanted->iface, ifa->ifa_name))
		return RANK_UNFIT;
	if (wanted->addr.family && wanted->addr.family != addr->family)
		return RANK_UNFIT;
	if (!rdfi_addr_is_wildcard(&wanted->addr) && !same_host(&wanted->addr, addr) &&
	    !(is_loopback4(&wanted->addr) && is_loopback4(addr)))
		return RANK_UNFIT;

	if (same_host(addr, routed))
		return RANK_ROUTED;
	if (is_link_local(addr))
		return RANK_LINK_LOCAL;
	if (ifa->ifa_flags & IFF_LOOPBACK)
		return addr->family == AF_INET ? RANK_LOOPBACK4 : RANK_LOOPBACK6;
	/* IFF_RUNNING can lag a second behind the carrier. */
	if (!(ifa->ifa_flags & IFF_LOWER_UP) || (ifa->ifa_flags & IFF_DORMANT))
		return RANK_NO_CARRIER;
	return addr->family == AF_INET ? RANK_IPV4 : RANK_IPV6;
}

/*
 * The source that the routing table gives for @dest, or else for the default
 * route, which a documentation address stands for. Nothing is sent.
 */
static void find_routed(struct rdgram_addr *routed, const struct rdgram_addr *dest)
{
	static const struct rdgram_addr far[] = {
		{ .family = AF_INET, .ip = { 203, 0, 113, 255 } },
		{ .family = AF_INET6, .ip = { 0x20, 0x01, 0x0d, 0xb8, 0xff, 0xff, [15] = 1 } },
	};

	for (size_t i = 0; i < (dest ? 1 : ARRAY_SIZE(far)); i++) {
		struct rdgram_addr remote = dest ? *dest : far[i];

		remote.link = RDGRAM_LINK_UDP;
		remote.port = 1;
		if (!rdgram_addr_local(routed, &remote) && (dest || !is_link_local(routed)))
			return;
	}
	memset(routed, 0, sizeof(*routed));
}

/* Only the module knows whether an address has a device on a link. */
static int try_address(struct rdgram_queue *queue, const struct rdgram_addr *addr,
		       uint64_t *budget)
{
	struct rdgram_endpoint_opts opts = { .size = sizeof(opts), .budget = *budget };
	struct rdgram_endpoint_info info = { .size = sizeof(info) };
	uint32_t endpoint;
	int err;

	err = rdgram_endpoint_open(queue, addr, &opts, &endpoint);
	if (err)
		return err;
	err = rdgram_endpoint_query(queue, endpoint, &info);
	if (!err)
		*budget = info.budget;
	rdgram_endpoint_close(queue, endpoint, 0);
	return err;
}

static int choose(struct rdfi_source *source, struct rdgram_queue *queue,
		  const struct ifaddrs *list, const struct rdgram_addr *routed)
{
	struct rdgram_addr best = {};
	int err, best_err = 0;

	for (enum rank rank = RANK_ROUTED; rank > RANK_UNFIT; rank--) {
		for (const struct ifaddrs *ifa = list; ifa; ifa = ifa->ifa_next) {
			struct rdgram_addr addr = { .link = source->addr.link };

			if (!addr_from_iface(&addr, ifa) ||
			    rank_of(ifa, &addr, source, routed) != rank)
				continue;
			if (!rdfi_addr_is_wildcard(&source->addr))
				memcpy(addr.ip, source->addr.ip, sizeof(addr.ip));
			err = try_address(queue, &addr, &source->budget);
			if (err && !best_err) {
				best = addr;
				best_err = err;
			}
			if (err)
				continue;

			addr.port = source->addr.port;
			memcpy(addr.reserved, source->addr.reserved, sizeof(addr.reserved));
			source->addr = addr;
			snprintf(source->iface, sizeof(source->iface), "%s", ifa->ifa_name);
			return 0;
		}
	}
	if (best_err)
		rdfi_log_no_bind(&best, NULL, best_err);
	else
		rdfi_log_no_source(source);
	return best_err ?: -EADDRNOTAVAIL;
}

/* The addresses of an interface come one after the other, and the first will do. */
static void add_other_networks(struct rdfi_source *source, const struct ifaddrs *list)
{
	const struct rdfi_source any = { .addr.family = source->addr.family };
	const struct rdgram_addr none = {};
	const char *last = "";

	for (const struct ifaddrs *ifa = list; ifa; ifa = ifa->ifa_next) {
		struct rdgram_addr addr = { .link = source->addr.link, .port = source->addr.port };

		if (!addr_from_iface(&addr, ifa) || rank_of(ifa, &addr, &any, &none) < RANK_IPV6 ||
		    !strcmp(ifa->ifa_name, source->iface) || !strcmp(ifa->ifa_name, last))
			continue;
		rdfi_name_add(&source->addr, &addr);
		last = ifa->ifa_name;
	}
}

/*
 * Complete @source, which has a link and a budget, and may have an address, a
 * port and an interface. @dest may be NULL.
 */
int rdfi_source_choose(struct rdfi_source *source, const struct rdgram_addr *dest)
{
	struct rdgram_queue_opts opts = { .size = sizeof(opts), .sq_entries = 1, .cq_entries = 1 };
	struct rdgram_queue_info limits = { .size = sizeof(limits) };
	struct rdgram_queue *queue;
	struct rdgram_addr routed;
	struct ifaddrs *list;
	int err;

	err = rdgram_queue_open(&queue, &opts);
	if (err) {
		rdfi_log_no_queue(err);
		return err;
	}
	err = rdgram_queue_query(queue, &limits);
	if (err)
		goto close_queue;
	source->inject_size = limits.buffered_max;
	source->extended = limits.features & RDGRAM_FEATURE_REGIONS;

	if (getifaddrs(&list)) {
		err = -errno;
		goto close_queue;
	}
	if (dest && !source->addr.family)
		source->addr.family = dest->family;
	find_routed(&routed, dest);
	err = choose(source, queue, list, &routed);
	if (!err && source->roams && (limits.features & RDGRAM_FEATURE_PATHS))
		add_other_networks(source, list);
	freeifaddrs(list);
close_queue:
	rdgram_queue_close(queue, 0);
	return err;
}
