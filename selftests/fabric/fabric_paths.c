// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Hosts with several networks: finding one with no settings, and striping over a list. */
#include <arpa/inet.h>

#include "main.h"

static struct rank a, b;

static void open_both(void)
{
	net_enter("a");
	rank_open(&a, RANK_OPTS(.anywhere = true));
	net_enter("b");
	rank_open(&b, RANK_OPTS(.anywhere = true));
	rank_insert(&a, &b.name);
	rank_insert(&b, &a.name);
}

static void talk(struct rank *first, struct rank *second, size_t len)
{
	rank_send(first, 0, len, 1);
	rank_recv(second, 0, len, 1);
	rank_send(second, 0, len, 2);
	rank_recv(first, 0, len, 2);
}

static void expect_name(const struct rank *rank, const char *first, const char *further)
{
	char want[2][16] = {};

	CHECK_EQ(inet_pton(AF_INET, first, want[0]), 1);
	CHECK_EQ(inet_pton(AF_INET, further, want[1]), 1);
	CHECK(!memcmp(rank->name.ip, want[0], 16) && !memcmp(rank->name.reserved, want[1], 16));
}

/* Its default route leads elsewhere. */
static void add_uplink(const char *ns, const char *net)
{
	shell("ip -n %s link add uplink up type dummy", ns);
	shell("ip -n %s address add %s.1/24 dev uplink", ns, net);
	shell("ip -n %s route add default via %s.254", ns, net);
}

TEST(a_head_node_is_found_on_the_network_that_is_shared)
{
	net_up(false);
	add_uplink("a", "198.18.0");
	for (int head_first = 0; head_first < 2; head_first++) {
		open_both();
		expect_name(&a, "198.18.0.1", "192.0.2.1");
		expect_name(&b, "192.0.2.2", "0.0.0.0");
		talk(head_first ? &a : &b, head_first ? &b : &a, 100 * KIB);
	}
}

/* As with a bridge for containers, the first address in each name is the other host's too. */
TEST(the_id_decides_where_both_hosts_have_the_same_address)
{
	setenv("FI_RDGRAM_PORTS", "7400", 1);
	net_up(false);
	add_uplink("a", "198.18.0");
	add_uplink("b", "198.18.0");
	open_both();
	expect_name(&b, "198.18.0.1", "192.0.2.2");
	talk(&a, &b, 100);
}

/* The kernel updates the state of links once a second, so here it lags behind the carrier. */
TEST(a_link_that_has_just_come_up_is_in_the_name)
{
	net_up(false);
	add_uplink("a", "198.18.0");
	shell("printf 'link set %%s\\n' %s | ip -n a -batch -",
	      "'eth0 down' 'uplink carrier off' 'uplink carrier on' 'eth0 up'");
	open_both();
	expect_name(&a, "198.18.0.1", "192.0.2.1");
}

TEST(one_chosen_interface_gives_the_released_name)
{
	net_up(false);
	add_uplink("a", "198.18.0");
	setenv("FI_RDGRAM_IFACE", "eth0", 1);
	open_both();
	expect_name(&a, "192.0.2.1", "0.0.0.0");
	talk(&a, &b, 100);
}

static void open_on_two_cables(void)
{
	net_up(false);
	shell("ip -n a link add second type veth peer name second netns b");
	shell("ip -n a address add 198.51.100.1/24 dev second && ip -n a link set second up");
	shell("ip -n b address add 198.51.100.2/24 dev second && ip -n b link set second up");
	setenv("FI_RDGRAM_IFACE", "absent,eth0,second", 1);
	open_both();
	expect_name(&a, "192.0.2.1", "198.51.100.1");
}

/* In the namespace of this thread. The file pads a name to six characters. */
static long long bytes_received(const char *iface)
{
	return file_number("/proc/thread-self/net/dev", iface);
}

TEST(a_list_of_interfaces_carries_data_on_each)
{
	long long enough = MIB;
	int rounds = 0;

	open_on_two_cables();
	/* Data overflows to the second path only when the first is the limit. */
	for (const char *ns = "ab"; *ns; ns++) {
		shell("tc -n %c qdisc add dev eth0 root netem rate 20mbit", *ns);
		shell("tc -n %c qdisc add dev second root netem rate 20mbit", *ns);
	}
	while (bytes_received("  eth0") < enough || bytes_received("second") < enough) {
		CHECK_LT(rounds++, 10);
		talk(&a, &b, 4 * MIB);
	}
}

TEST(first_contact_needs_only_one_of_the_list)
{
	open_on_two_cables();
	net_cut();
	talk(&a, &b, MIB);
	net_heal();
}

TEST(a_bad_list_offers_nothing_and_is_named)
{
	static const char * const settings[][2] = {
		{ "FI_RDGRAM_LINK", "udp,udp" }, { "FI_RDGRAM_LINK", "udp," },
		{ "FI_RDGRAM_IFACE", "lo,,lo" }, { "FI_RDGRAM_IFACE", "1,2,3,4,5,6,7,8,9" },
	};
	struct fi_info *info;
	char pattern[64];

	log_capture();
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		setenv(settings[i][0], settings[i][1], 1);
		CHECK_EQ(fi_getinfo(API_VERSION, NULL, NULL, 0, hints_alloc(), &info), -FI_ENODATA);
		snprintf(pattern, sizeof(pattern), "%s is '%s'*", settings[i][0], settings[i][1]);
		CHECK_EQ(log_count(pattern), 1);
		unsetenv(settings[i][0]);
	}
}
