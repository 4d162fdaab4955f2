// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What fi_getinfo() offers, on which address, and what the parameters change. */
#include <sched.h>
#include <sys/param.h>

#include "main.h"

/* The one entry that the provider offers, or NULL. */
static struct fi_info *offer(const char *node, const char *service, uint64_t flags,
			     const struct fi_info *hints)
{
	struct fi_info *info = NULL;
	int err = fi_getinfo(API_VERSION, node, service, flags, hints ?: hints_alloc(), &info);

	if (err == -FI_ENODATA)
		return NULL;
	CHECK_OK(err);
	CHECK(!info->next);
	return info;
}

#define must_offer(...)	(offer(__VA_ARGS__) ?: (FAIL("no offer"), (struct fi_info *)NULL))

static void expect_address(const void *addr, const char *want)
{
	char text[RDGRAM_ADDR_STRLEN];

	CHECK_OK(rdgram_addr_format(addr, text, sizeof(text)));
	if (strcmp(text, want))
		FAIL("the address is %s, not %s", text, want);
}

static void expect_source(const struct fi_info *info, const char *iface, const char *want)
{
	expect_address(info->src_addr, want);
	CHECK(!strcmp(info->domain_attr->name, iface));
}

static void only_loopback(void)
{
	CHECK_SYS(unshare(CLONE_NEWNET));
	shell("ip link set lo up");
}

static void three_interfaces(void)
{
	only_loopback();
	shell("printf '%%s\\n' %s %s %s %s %s %s %s | ip -batch -",
	      "'link add idle type dummy'", "'address add 198.18.0.1/24 dev idle'",
	      "'link add first up type dummy'", "'address add 192.0.2.1/24 dev first'",
	      "'link add second up type dummy'", "'address add 198.51.100.1/24 dev second'",
	      "'address add 2001:db8::1/64 dev second nodad'");
}

TEST(the_offer_suits_open_mpi)
{
	struct fi_info *hints = hints_alloc(), *info;

	hints->caps = FI_TAGGED | FI_LOCAL_COMM | FI_REMOTE_COMM | FI_DIRECTED_RECV;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->op_flags = FI_COMPLETION;
	hints->tx_attr->msg_order = FI_ORDER_SAS;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->av_type = FI_AV_MAP;
	info = must_offer(NULL, NULL, 0, hints);

	CHECK_EQ(info->caps, hints->caps | FI_SEND | FI_RECV);
	CHECK_EQ(info->mode, 0);
	CHECK_EQ(info->tx_attr->op_flags, FI_COMPLETION);
	CHECK_EQ(info->rx_attr->msg_order, FI_ORDER_SAS);
	CHECK_EQ(info->domain_attr->threading, FI_THREAD_DOMAIN);
	CHECK_EQ(info->domain_attr->av_type, FI_AV_MAP);
	CHECK_EQ(info->domain_attr->data_progress, FI_PROGRESS_AUTO);
	CHECK_EQ(info->domain_attr->resource_mgmt, FI_RM_ENABLED);
	CHECK_EQ(info->domain_attr->mr_mode, 0);
	CHECK_EQ(info->domain_attr->cq_data_size, 8);
	CHECK_EQ(info->ep_attr->mem_tag_format >> 63, 1);
	CHECK_LE(info->src_addrlen, FI_NAME_MAX);
}

TEST(capabilities_are_those_asked_for)
{
	struct fi_info *hints = hints_alloc(), *info;

	hints->caps = FI_MSG | FI_SEND;
	info = must_offer(NULL, NULL, 0, hints);
	CHECK_EQ(info->caps & ~(FI_LOCAL_COMM | FI_REMOTE_COMM), FI_MSG | FI_SEND);
	info = must_offer(NULL, NULL, 0, NULL);
	CHECK_EQ(info->caps & ALL_CAPS, ALL_CAPS);

	hints->caps = FI_ATOMIC | FI_REMOTE_WRITE;
	info = must_offer(NULL, NULL, 0, hints);
	CHECK_EQ(info->caps & ~(FI_LOCAL_COMM | FI_REMOTE_COMM), hints->caps);
	CHECK_EQ(info->rx_attr->caps, hints->caps);
}

/* It asks with no capabilities, and takes those of the answer. */
TEST(the_offer_suits_mpich)
{
	const uint64_t order = FI_ORDER_SAS | FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW |
			       FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW;
	const uint64_t needed = ALL_CAPS | FI_RMA | FI_ATOMIC | FI_MULTI_RECV | REMOTE_ACCESS;
	struct fi_info *hints = hints_alloc(), *info = must_offer(NULL, NULL, 0, NULL);

	CHECK_EQ(info->caps & (needed | FI_SOURCE_ERR | FI_RMA_EVENT), needed);
	CHECK_EQ(info->tx_attr->msg_order, order);
	hints->caps = info->caps;
	hints->tx_attr->op_flags = FI_COMPLETION | FI_DELIVERY_COMPLETE;
	hints->tx_attr->msg_order = order;
	hints->domain_attr->mr_mode = FI_MR_ENDPOINT;
	info = must_offer(NULL, NULL, 0, hints);
	CHECK_EQ(info->mode, 0);
	CHECK_EQ(info->domain_attr->mr_mode, 0);
	CHECK_EQ(info->ep_attr->max_order_waw_size, RDGRAM_ATOMIC_BYTES);
	CHECK_EQ(info->src_addrlen, 48);
}

#define REFUSED(setting) do {				\
	struct fi_info *hints = hints_alloc();		\
							\
	(setting);					\
	if (offer(NULL, NULL, 0, hints))		\
		FAIL("%s is offered", #setting);	\
} while (0)

TEST(what_is_not_implemented_is_not_offered)
{
	REFUSED(hints->caps = FI_MSG | FI_COLLECTIVE);
	REFUSED(hints->caps = FI_RMA | FI_TRIGGER);
	REFUSED(hints->caps = FI_MSG | FI_SOURCE_ERR);
	REFUSED((hints->caps = FI_RMA, hints->domain_attr->mr_iov_limit = 2));
	/* FI_MR_BASIC, which later headers warn of. */
	REFUSED((hints->caps = FI_RMA, hints->domain_attr->mr_mode = 1));
	REFUSED(hints->caps = FI_MSG | FI_HMEM);
	REFUSED(hints->addr_format = FI_ADDR_STR);
	REFUSED(hints->ep_attr->type = FI_EP_MSG);
	REFUSED(hints->ep_attr->type = FI_EP_DGRAM);
	REFUSED(hints->ep_attr->tx_ctx_cnt = 2);
	REFUSED(hints->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT);
	REFUSED(hints->tx_attr->op_flags = FI_MATCH_COMPLETE);
	REFUSED(hints->tx_attr->msg_order = FI_ORDER_WAW);
	REFUSED(hints->tx_attr->comp_order = FI_ORDER_SAS);
	REFUSED(hints->tx_attr->inject_size = MIB);
	REFUSED(hints->tx_attr->iov_limit = RDGRAM_IOV_MAX + 1);
	REFUSED(hints->tx_attr->rma_iov_limit = 2);
	REFUSED(hints->rx_attr->size = 2 * MIB);
	REFUSED(hints->domain_attr->cq_data_size = 9);
	REFUSED(hints->domain_attr->name = strdup("no-such-interface"));
	REFUSED(hints->fabric_attr->name = strdup("tcp"));
}

TEST(the_largest_sizes_on_offer_can_be_opened)
{
	struct rank rank;

	rank_open(&rank, RANK_OPTS(.tx_size = MIB, .rx_size = MIB));
	rank_send(&rank, rank_insert(&rank, &rank.name), 10, 1);
	rank_recv(&rank, 0, 10, 1);
	rank_close(&rank);
}

TEST(loopback_is_the_last_resort)
{
	only_loopback();
	expect_source(must_offer(NULL, NULL, 0, NULL), "lo", "udp://127.0.0.1:0");
	shell("ip link add six up type dummy && ip address add 2001:db8::1/64 dev six nodad");
	expect_source(must_offer(NULL, NULL, 0, NULL), "six", "udp://[2001:db8::1]:0");
}

TEST(the_default_route_picks_the_interface)
{
	three_interfaces();
	expect_source(must_offer(NULL, NULL, 0, NULL), "first", "udp://192.0.2.1:0");
	shell("ip route add default via 198.51.100.254");
	expect_source(must_offer(NULL, NULL, 0, NULL), "second", "udp://198.51.100.1:0");
}

TEST(parameters_and_hints_pick_the_interface)
{
	struct fi_info *hints = hints_alloc();

	three_interfaces();
	setenv("FI_RDGRAM_IFACE", "second", 1);
	expect_source(must_offer(NULL, NULL, 0, NULL), "second", "udp://198.51.100.1:0");
	hints->domain_attr->name = strdup("lo");
	expect_source(must_offer(NULL, NULL, 0, hints), "lo", "udp://127.0.0.1:0");
	setenv("FI_RDGRAM_IFACE", "idle", 1);
	CHECK(!offer(NULL, NULL, 0, NULL));
}

TEST(node_and_service_name_either_end)
{
	struct fi_info *info;

	three_interfaces();
	info = must_offer("198.51.100.9", "7400", 0, NULL);
	expect_source(info, "second", "udp://198.51.100.1:0");
	expect_address(info->dest_addr, "udp://198.51.100.9:7400");
	expect_source(must_offer("udp://[2001:db8::9]:7400", NULL, 0, NULL), "second",
		      "udp://[2001:db8::1]:0");
	expect_source(must_offer("2001:db8::1", "7400", FI_SOURCE, NULL), "second",
		      "udp://[2001:db8::1]:7400");
	expect_source(must_offer(NULL, "7400", FI_SOURCE, NULL), "first", "udp://192.0.2.1:7400");
	expect_source(must_offer("localhost", NULL, FI_SOURCE, NULL), "lo", "udp://127.0.0.1:0");
	/* An offer is good as hints. */
	expect_address(must_offer(NULL, NULL, 0, info)->dest_addr, "udp://198.51.100.9:7400");

	CHECK(!offer("localhost", NULL, FI_SOURCE | FI_NUMERICHOST, NULL));
	CHECK(!offer("192.0.2.77", NULL, FI_SOURCE, NULL));
	CHECK(!offer("192.0.2.9", "70000", 0, NULL));
}

TEST(bad_parameters_offer_nothing_and_are_named)
{
	static const char * const settings[][3] = {
		{ "FI_RDGRAM_LINK", "tcp", "FI_RDGRAM_LINK *udp or rdma*" },
		{ "FI_RDGRAM_TIMEOUT", "10s", "FI_RDGRAM_TIMEOUT is '10s'*" },
		{ "FI_RDGRAM_TIMEOUT", "99", "FI_RDGRAM_TIMEOUT is '99'* 100 to 3600000*" },
		{ "FI_RDGRAM_IFACE", "a-name-longer-than-any-interface", "FI_RDGRAM_IFACE *long*" },
		{ "FI_RDGRAM_IFACE", "absent", "no interface called absent *FI_RDGRAM_IFACE*" },
		{ "FI_RDGRAM_TX_SIZE", "0", "FI_RDGRAM_TX_SIZE *" },
		{ "FI_RDGRAM_RX_SIZE", "1048577", "FI_RDGRAM_RX_SIZE *" },
		{ "FI_RDGRAM_BUDGET", "-1", "FI_RDGRAM_BUDGET *" },
		{ "FI_RDGRAM_DSCP", "64", "FI_RDGRAM_DSCP *" },
		{ "FI_RDGRAM_ARENA", "yes", "FI_RDGRAM_ARENA *" },
		{ "FI_RDGRAM_PORTS", "0-9", "FI_RDGRAM_PORTS is '0-9'*" },
		{ "FI_RDGRAM_PORTS", "9-8", "FI_RDGRAM_PORTS is '9-8'*" },
		{ "FI_RDGRAM_PORTS", "9-", "FI_RDGRAM_PORTS is '9-'*" },
		{ "FI_RDGRAM_PORTS", "9-65536", "FI_RDGRAM_PORTS is '9-65536'*" },
		{ "FI_RDGRAM_KEY_FILE", "/absent", "FI_RDGRAM_KEY_FILE: /absent: No such file*" },
		{ "FI_RDGRAM_KEY_FILE", "/dev/null", "FI_RDGRAM_KEY_FILE: /dev/null: *empty*" },
	};

	log_capture();
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		setenv(settings[i][0], settings[i][1], 1);
		CHECK(!offer(NULL, NULL, 0, NULL));
		CHECK_EQ(log_count(settings[i][2]), 1);
		unsetenv(settings[i][0]);
	}
	CHECK(offer(NULL, NULL, 0, NULL));
}

TEST(an_unusable_address_is_named_with_its_cure)
{
	only_loopback();
	log_capture();
	CHECK(!offer("192.0.2.77", NULL, FI_SOURCE, NULL));
	CHECK_EQ(log_count("no interface *udp://192.0.2.77:*FI_RDGRAM_IFACE*"), 1);
	setenv("FI_RDGRAM_LINK", "rdma", 1);
	CHECK(!offer(NULL, NULL, 0, NULL));
	CHECK_EQ(log_count("cannot bind rdma://127.0.0.1:*FI_RDGRAM_LINK*"), 1);
}

/* The library may be newer than the headers, so this places the later fields by hand. */
TEST(the_librarys_own_version_is_served)
{
	uint32_t version = MIN(fi_version(), FI_VERSION(2, 6));
	struct fi_info *hints = hints_alloc(), *info;
	size_t *max_ep_auth_key = (size_t *)&hints->domain_attr->tclass + 1;
	uint32_t *max_group_id = (uint32_t *)(max_ep_auth_key + 1);

	CHECK_OK(fi_getinfo(version, NULL, NULL, 0, hints, &info));
	CHECK_EQ(info->fabric_attr->api_version, version);
	if (version >= FI_VERSION(1, 20)) {
		*max_ep_auth_key = 2;
		CHECK_EQ(fi_getinfo(version, NULL, NULL, 0, hints, &info), -FI_ENODATA);
		*max_ep_auth_key = 0;
	}
	if (version >= FI_VERSION(2, 0)) {
		*max_group_id = 1;
		CHECK_EQ(fi_getinfo(version, NULL, NULL, 0, hints, &info), -FI_ENODATA);
	}
}

TEST(a_cut_link_is_reported_after_the_chosen_timeout)
{
	struct fi_cq_tagged_entry entry;
	struct rank a, b;
	uint64_t start;

	setenv("FI_RDGRAM_TIMEOUT", "300", 1);
	ranks_open(&a, &b, NULL);
	net_cut();
	start = now();
	CHECK_OK(fi_sendmsg(a.ep, &(struct fi_msg){ .context = &a },
			    FI_INJECT | FI_TRANSMIT_COMPLETE));
	CHECK_EQ(fi_cq_sread(a.tx, &entry, 1, NULL, patience_ms()), -FI_EAVAIL);
	CHECK_LT(now() - start, parameter("peer_timeout_ms") * MSEC);
	net_heal();
	expect_error(a.tx, &a, FI_EHOSTDOWN);
}
