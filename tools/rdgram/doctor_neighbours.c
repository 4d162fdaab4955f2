// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Whether the kernel's neighbour tables can hold the peers. Each next hop needs
 * an entry, and past gc_thresh3 the packets for a new one are dropped.
 */
#include <arpa/inet.h>

#include <linux/neighbour.h>
#include <netlink/msg.h>
#include <netlink/route/neighbour.h>
#include <netlink/route/rtnl.h>

#include "doctor.h"

/* One family's table, which all network namespaces share. */
struct neighbours {
	int family;
	const char *name;		/* for people */
	const char *sysctl;
	uint32_t limit;			/* 0 if the kernel has no such table */
	uint32_t entries;
	uint64_t overflows;
	json_t *hops;			/* a set of the addresses that the peers need */
};

static struct label ip_text(int family, const void *ip)
{
	struct label label = {};

	inet_ntop(family, ip, label.text, sizeof(label.text));
	return label;
}

static int read_table(struct nl_msg *msg, void *arg)
{
	struct nlattr *attrs[NDTA_MAX + 1];
	struct neighbours *table = arg;
	struct ndt_config config = {};
	struct ndt_stats stats = {};

	/* The messages without a limit are about single interfaces. */
	if (nlmsg_parse(nlmsg_hdr(msg), sizeof(struct ndtmsg), attrs, NDTA_MAX, NULL) ||
	    !attrs[NDTA_THRESH3])
		return NL_OK;
	nla_memcpy(&config, attrs[NDTA_CONFIG], sizeof(config));
	nla_memcpy(&stats, attrs[NDTA_STATS], sizeof(stats));
	table->limit = nla_get_u32(attrs[NDTA_THRESH3]);
	table->entries = config.ndtc_entries;
	table->overflows = stats.ndts_table_fulls;
	return NL_OK;
}

static int read_route(struct nl_msg *msg, void *arg)
{
	struct nlmsghdr *header = nlmsg_hdr(msg);
	const struct rtmsg *route = nlmsg_data(header);
	struct neighbours *table = arg;
	struct nlattr *hop;

	hop = nlmsg_find_attr(header, sizeof(*route), RTA_GATEWAY) ?:
	      nlmsg_find_attr(header, sizeof(*route), RTA_DST);
	/* With RTA_VIA, the next hop is a gateway of the other family. */
	if (hop && route->rtm_type == RTN_UNICAST &&
	    !nlmsg_find_attr(header, sizeof(*route), RTA_VIA))
		json_object_set_new(table->hops, ip_text(table->family, nla_data(hop)).text,
				    json_true());
	return NL_OK;
}

/* A host that has no route needs no entry, so the kernel's refusal is no failure. */
static void add_next_hop(struct nl_sock *sock, struct neighbours *table,
			 const struct rdgram_addr *addr)
{
	struct nl_msg *msg = must(nlmsg_alloc_simple(RTM_GETROUTE, NLM_F_REQUEST));
	int len = addr->family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
	struct rtmsg route = { .rtm_family = addr->family, .rtm_dst_len = 8 * len };

	if (!nlmsg_append(msg, &route, sizeof(route), NLMSG_ALIGNTO) &&
	    !nla_put(msg, RTA_DST, len, addr->ip) && !nla_put_u32(msg, RTA_OIF, addr->scope) &&
	    nl_send_auto(sock, msg) >= 0)
		nl_recvmsgs_default(sock);
	nlmsg_free(msg);
}

static void add_next_hops(struct nl_sock *sock, struct neighbours *table, const json_t *peers)
{
	const json_t *peer;
	size_t i;

	nl_socket_modify_cb(sock, NL_CB_VALID, NL_CB_CUSTOM, read_route, table);
	json_array_foreach(peers, i, peer) {
		struct rdgram_addr addr;

		if (!record_is(peer, "state", "ended") &&
		    !rdgram_addr_parse(&addr, record_text(peer, "peer_address")) &&
		    addr.family == table->family)
			add_next_hop(sock, table, &addr);
	}
}

/* A permanent entry does not count against the limit. */
static void remove_if_permanent(struct nl_object *object, void *arg)
{
	struct rtnl_neigh *entry = (struct rtnl_neigh *)object;
	struct nl_addr *addr = rtnl_neigh_get_dst(entry);
	struct neighbours *table = arg;

	if (addr && rtnl_neigh_get_family(entry) == table->family &&
	    (rtnl_neigh_get_state(entry) & NUD_PERMANENT))
		json_object_del(table->hops,
				ip_text(table->family, nl_addr_get_binary_addr(addr)).text);
}

static int measure(struct neighbours *table, const json_t *peers)
{
	struct nl_sock *sock = must(nl_socket_alloc());
	struct nl_cache *entries = NULL;
	int err;

	nl_socket_disable_auto_ack(sock);
	nl_socket_modify_cb(sock, NL_CB_VALID, NL_CB_CUSTOM, read_table, table);
	err = nl_connect(sock, NETLINK_ROUTE);
	if (!err)
		err = nl_rtgen_request(sock, RTM_GETNEIGHTBL, table->family, NLM_F_DUMP);
	if (err >= 0)
		err = nl_recvmsgs_default(sock) ?: rtnl_neigh_alloc_cache(sock, &entries);
	if (!err) {
		add_next_hops(sock, table, peers);
		nl_cache_foreach(entries, remove_if_permanent, table);
	}
	nl_cache_free(entries);
	nl_socket_free(sock);
	return err;
}

static void judge(const struct neighbours *table)
{
	size_t hops = json_object_size(table->hops);
	size_t wanted = 2 * (hops > table->entries ? hops : table->entries);
	char cure[192];

	snprintf(cure, sizeof(cure),
		 "on the host, run 'sudo sysctl %s.gc_thresh2=%zu %s.gc_thresh3=%zu'",
		 table->sysctl, wanted, table->sysctl, 2 * wanted);
	if (hops >= table->limit)
		finding("neighbours", VERDICT_WARNING, cure,
			"the %s neighbour table is too small: it holds %u entries, and the peers need %zu",
			table->name, table->limit, hops);
	else if (table->overflows && table->entries >= table->limit)
		finding("neighbours", VERDICT_WARNING, cure,
			"the %s neighbour table is full, at %u entries, and has refused new ones",
			table->name, table->limit);
	else
		finding("neighbours", VERDICT_OK, NULL,
			"the %s table holds %u entries, and the peers that you may see need %zu",
			table->name, table->limit, hops);
}

void check_neighbours(void)
{
	struct neighbours tables[] = {
		{ .family = AF_INET, .name = "IPv4", .sysctl = "net.ipv4.neigh.default" },
		{ .family = AF_INET6, .name = "IPv6", .sysctl = "net.ipv6.neigh.default" },
	};
	json_t *peers = netlink_list_all(RDGRAM_CMD_PEER_GET);

	for (struct neighbours *table = tables; table < tables + ARRAY_SIZE(tables); table++) {
		int err;

		table->hops = must(json_object());
		err = measure(table, peers);
		if (err)
			finding("neighbours", VERDICT_WARNING, "look at 'ip ntable' instead",
				"cannot read the %s neighbour table: %s", table->name,
				nl_geterror(err));
		else if (table->limit)
			judge(table);
		json_decref(table->hops);
	}
	json_decref(peers);
}
