// SPDX-License-Identifier: GPL-2.0 OR MIT
/* rdgram devices: the addresses that an endpoint can bind, on each link. */
#include <arpa/inet.h>
#include <net/if.h>

#include <infiniband/verbs.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>

#include "cli.h"

/* After <net/if.h>, which lacks the flags beyond 16 bits. */
#include <linux/if.h>

/* An IPoIB interface's hardware address ends with its port's GID. */
#define IPOIB_ADDR_LEN	20

struct port {
	const char *device;
	uint32_t number;
	struct ibv_port_attr attr;
	struct ibv_gid_entry *gids;
	int nr_gids;
};

static bool json;

static const struct cli_option options[] = {
	{ .name = "json", .help = "print JSON", .parse = option_flag, .target = &json },
	{}
};

static struct nl_cache *interfaces, *addresses;

static void load_addresses(void)
{
	struct nl_sock *sock = must(nl_socket_alloc());
	int err;

	err = nl_connect(sock, NETLINK_ROUTE) ?:
	      rtnl_link_alloc_cache(sock, AF_UNSPEC, &interfaces) ?:
	      rtnl_addr_alloc_cache(sock, &addresses);
	if (err)
		die("cannot list the network interfaces: %s", nl_geterror(err));
	nl_socket_free(sock);
}

/* After NULL comes the first. */
static struct rtnl_addr *next_address(struct rtnl_addr *addr)
{
	return (struct rtnl_addr *)(addr ? nl_cache_get_next(OBJ_CAST(addr)) :
					   nl_cache_get_first(addresses));
}

/* Its interface, to be put, or NULL if the address cannot be bound. */
static struct rtnl_link *interface_of(struct rtnl_addr *addr)
{
	int family = rtnl_addr_get_family(addr);

	if ((family != AF_INET && family != AF_INET6) || !rtnl_addr_get_local(addr) ||
	    (rtnl_addr_get_flags(addr) & (IFA_F_TENTATIVE | IFA_F_DADFAILED)))
		return NULL;
	return rtnl_link_get(interfaces, rtnl_addr_get_ifindex(addr));
}

static struct rdgram_addr to_rdgram(struct rtnl_addr *addr, uint8_t link)
{
	struct nl_addr *local = rtnl_addr_get_local(addr);
	struct rdgram_addr result = { .link = link, .family = rtnl_addr_get_family(addr) };
	struct in6_addr ip = {};

	memcpy(&ip, nl_addr_get_binary_addr(local), result.family == AF_INET ? 4 : sizeof(ip));
	memcpy(result.ip, &ip, sizeof(ip));
	if (result.family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&ip))
		result.scope = rtnl_addr_get_ifindex(addr);
	return result;
}

/* As the other commands take it, less the ":PORT". */
static json_t *address_json(const struct rdgram_addr *addr)
{
	struct label label = addr_text(addr);

	*strrchr(label.text, ':') = '\0';
	return json_text(label.text);
}

static json_t *row_add(json_t *rows, const char *link, const char *state, int mtu)
{
	json_t *row = must(json_pack("{s:s,s:n,s:n,s:s,s:i,s:n,s:n,s:n,s:n}", "link", link,
				     "address", "interface", "state", state, "mtu", mtu, "device",
				     "port", "gid", "problem"));

	json_array_append_new(rows, row);
	return row;
}

static void row_set_address(json_t *row, const struct rdgram_addr *addr,
			    struct rtnl_link *interface)
{
	json_object_set_new(row, "address", address_json(addr));
	json_object_set_new(row, "interface", json_text(rtnl_link_get_name(interface)));
}

/* @err is what opening an endpoint there gives. */
static void row_set_unusable(json_t *row, int err)
{
	json_object_set_new(row, "state", json_text("unusable"));
	json_object_set_new(row, "problem", json_text(rdgram_strerror(err)));
}

/* IFF_RUNNING can lag a second behind the carrier. */
static const char *interface_state(struct rtnl_link *interface)
{
	unsigned int flags = rtnl_link_get_flags(interface);

	return (flags & IFF_LOWER_UP) && !(flags & IFF_DORMANT) ? "up" : "down";
}

static void list_udp(json_t *rows)
{
	struct rtnl_link *interface;
	struct rdgram_addr local;
	struct rtnl_addr *addr = NULL;
	const char *state;

	while ((addr = next_address(addr))) {
		interface = interface_of(addr);
		if (!interface)
			continue;
		local = to_rdgram(addr, RDGRAM_LINK_UDP);
		state = interface_state(interface);
		row_set_address(row_add(rows, "udp", state, rtnl_link_get_mtu(interface)), &local,
				interface);
		rtnl_link_put(interface);
	}
}

static bool gid_serves(const struct ibv_gid_entry *entry, const struct rdgram_addr *addr,
		       struct rtnl_link *interface)
{
	struct nl_addr *hardware = rtnl_link_get_addr(interface);
	union ibv_gid gid = { .raw = { [10] = 0xff, [11] = 0xff } };

	if (entry->gid_type == IBV_GID_TYPE_IB) {
		if (!hardware || nl_addr_get_len(hardware) != IPOIB_ADDR_LEN)
			return false;
		memcpy(&gid, nl_addr_get_binary_addr(hardware) + IPOIB_ADDR_LEN - sizeof(gid),
		       sizeof(gid));
	} else if (entry->ndev_ifindex != (uint32_t)rtnl_link_get_ifindex(interface)) {
		return false;
	} else if (addr->family == AF_INET) {
		memcpy(gid.raw + 12, addr->ip, 4);
	} else {
		memcpy(gid.raw, addr->ip, sizeof(gid));
	}
	return !memcmp(&gid, &entry->gid, sizeof(gid));
}

static const char *port_state(enum ibv_port_state state)
{
	switch (state) {
	case IBV_PORT_ACTIVE:
	case IBV_PORT_ACTIVE_DEFER:
		return "up";
	case IBV_PORT_INIT:
		return "init";
	case IBV_PORT_ARMED:
		return "armed";
	default:
		return "down";
	}
}

static json_t *port_row_add(json_t *rows, const struct port *port, const union ibv_gid *gid)
{
	json_t *row = row_add(rows, "rdma", port_state(port->attr.state),
			      128 << port->attr.active_mtu);
	char text[INET6_ADDRSTRLEN];

	json_object_set_new(row, "device", json_text(port->device));
	json_object_set_new(row, "port", json_integer(port->number));
	if (gid)
		json_object_set_new(row, "gid",
				    json_text(inet_ntop(AF_INET6, gid, text, sizeof(text))));
	return row;
}

/* Only the kernel can tell whether a driver gives it datagrams. Without the module, assume so. */
static int adapter_refusal(const struct rdgram_addr *local)
{
	struct rdgram_queue *queue;
	uint32_t endpoint;
	int err;

	if (rdgram_queue_open(&queue, NULL))
		return 0;
	err = rdgram_endpoint_open(queue, local, NULL, &endpoint);
	rdgram_queue_close(queue, 0);
	return err == -ESOCKTNOSUPPORT || err == -EPFNOSUPPORT ? err : 0;
}

/* A row for each address that the port has a GID for, or else one with no address. */
static void list_port(json_t *rows, const struct port *port)
{
	size_t before = json_array_size(rows);
	struct rtnl_link *interface;
	struct rdgram_addr local;
	struct rtnl_addr *addr = NULL;
	int i, refusal = 0;
	json_t *row;

	while ((addr = next_address(addr))) {
		interface = interface_of(addr);
		if (!interface)
			continue;
		local = to_rdgram(addr, RDGRAM_LINK_RDMA);
		for (i = 0; i < port->nr_gids; i++) {
			if (!gid_serves(&port->gids[i], &local, interface))
				continue;
			if (json_array_size(rows) == before)
				refusal = adapter_refusal(&local);
			row = port_row_add(rows, port, &port->gids[i].gid);
			row_set_address(row, &local, interface);
			if (refusal)
				row_set_unusable(row, refusal);
			break;
		}
		rtnl_link_put(interface);
	}
	if (json_array_size(rows) == before)
		port_row_add(rows, port, port->nr_gids ? &port->gids[0].gid : NULL);
}

/* Returns 0 or an errno, as libibverbs does. */
static int list_ports(json_t *rows, struct ibv_context *context)
{
	struct port port = { .device = ibv_get_device_name(context->device) };
	struct ibv_device_attr device;
	int i, err;

	err = ibv_query_device(context, &device);
	if (err)
		return err;
	for (port.number = 1; port.number <= device.phys_port_cnt; port.number++) {
		err = ibv_query_port(context, port.number, &port.attr);
		if (err)
			return err;
		port.gids = must(calloc(port.attr.gid_tbl_len + 1, sizeof(*port.gids)));
		port.nr_gids = 0;
		for (i = 0; i < port.attr.gid_tbl_len; i++)
			if (!ibv_query_gid_ex(context, port.number, i, &port.gids[port.nr_gids], 0))
				port.nr_gids++;
		list_port(rows, &port);
		free(port.gids);
	}
	return 0;
}

/* iWARP has no datagrams. The other transports are EFA's and usNIC's, for processes alone. */
static void list_foreign(json_t *rows, struct ibv_device *device)
{
	json_t *row = row_add(rows, "rdma", "unusable", 0);

	json_object_set_new(row, "mtu", json_null());
	json_object_set_new(row, "device", json_text(ibv_get_device_name(device)));
	row_set_unusable(row, device->transport_type == IBV_TRANSPORT_IWARP ? -ESOCKTNOSUPPORT :
									      -EPFNOSUPPORT);
}

/* A host without the RDMA stack has no list at all, which is no fault. */
static bool list_rdma(json_t *rows)
{
	struct ibv_device **devices = ibv_get_device_list(NULL), **device;
	struct ibv_context *context;
	bool complete = true;
	int err;

	if (!devices)
		return true;
	for (device = devices; *device; device++) {
		if ((*device)->transport_type != IBV_TRANSPORT_IB) {
			list_foreign(rows, *device);
			continue;
		}
		context = ibv_open_device(*device);
		err = context ? list_ports(rows, context) : errno;
		if (context)
			ibv_close_device(context);
		if (err) {
			complain("cannot query %s: %s; check the access to /dev/infiniband",
				 ibv_get_device_name(*device), strerror(err));
			complete = false;
		}
	}
	ibv_free_device_list(devices);
	return complete;
}

static void print_problems(json_t *rows)
{
	const char *device, *problem, *last = "";
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		device = json_string_value(json_object_get(row, "device"));
		problem = json_string_value(json_object_get(row, "problem"));
		if (!problem || !strcmp(device, last))
			continue;
		complain("%s is unusable: %s", device, problem);
		last = device;
	}
}

static void print_rows(json_t *rows)
{
	static const char *const keys[] = {
		"address", "interface", "state", "mtu", "device", "port", "gid",
	};
	struct table *table = TABLE("ADDRESS", "INTERFACE", "STATE", ">MTU", "DEVICE", ">PORT",
				    "GID");
	json_t *row, *cell;
	size_t i, key;

	json_array_foreach(rows, i, row) {
		for (key = 0; key < ARRAY_SIZE(keys); key++) {
			cell = json_object_get(row, keys[key]);
			if (json_is_integer(cell))
				table_add(table, "%lld", json_integer_value(cell));
			else
				table_add(table, "%s", json_string_value(cell) ?: "-");
		}
	}
	table_print(table);
	print_problems(rows);
	json_decref(rows);
}

bool devices_list(json_t *rows)
{
	bool complete;

	load_addresses();
	list_udp(rows);
	complete = list_rdma(rows);
	nl_cache_free(addresses);
	nl_cache_free(interfaces);
	return complete;
}

static int run(char **args)
{
	json_t *rows = must(json_array());
	bool complete = devices_list(rows);

	if (json)
		json_print(rows);
	else
		print_rows(rows);
	return complete ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command devices_command = {
	.name = "devices",
	.summary = "List the addresses that an endpoint can use",
	.details = "Add :PORT to an address to use it. An RDMA port that is shown with none\n"
		   "needs an IP address on its network interface.",
	.options = { options },
	.run = run,
};
