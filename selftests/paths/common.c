// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "common.h"

#define MANY_PACKETS	100

const char *link_host(const char *ns, int link, bool ipv6)
{
	static const char *const hosts[2][2][2] = {
		{ { "192.0.2.1", "192.0.2.2" }, { "198.51.100.1", "198.51.100.2" } },
		{ { "2001:db8:0::1", "2001:db8:0::2" }, { "2001:db8:1::1", "2001:db8:1::2" } },
	};

	return hosts[ipv6][link][*ns == 'b'];
}

void links_up(void)
{
	shell(NETWORK "links rate %lukbit", LINK_KBIT);
}

void link_cut(int link)
{
	shell(NETWORK "shape %d loss 100%%", link);
}

void link_heal(int link)
{
	shell(NETWORK "shape %d rate %lukbit", link, LINK_KBIT);
}

void host_open(struct node *node, const char *ns, const char *host,
	       const struct rdgram_endpoint_opts *settings)
{
	struct node_opts opts = { .ns = ns, .host = host };

	if (settings)
		opts.endpoint = *settings;
	opts.endpoint.peer_timeout_ms = opts.endpoint.peer_timeout_ms ?: FOR_EVER_MS;
	opts.endpoint.stall_ms = FOR_EVER_MS;
	node_open(node, &opts);
}

struct rdgram_addr host_add(const struct node *node, const char *ns, struct rdgram_addr addr)
{
	net_enter(ns);
	CHECK_OK(rdgram_endpoint_add_address(node->queue, node->endpoint, &addr));
	net_enter(NULL);
	return addr;
}

void pair_connect(struct pair *pair)
{
	pair->peer = node_connect(&pair->a, &pair->b, &pair->back);
}

void pair_start(struct pair *pair)
{
	traffic_start(&pair->traffic, &pair->a, pair->peer, &pair->b, 0);
	meter_await(&pair->traffic.meter, 1);
}

static bool is_of_path(const struct rdgram_event *event)
{
	return event->type == RDGRAM_EVENT_PATH_UP || event->type == RDGRAM_EVENT_PATH_DOWN;
}

static void expect_live(const struct node *node, uint64_t peer)
{
	struct rdgram_event event;

	while (event_by(node, &event, 0))
		if (!is_of_path(&event))
			FAIL("unexpected event: type %u, status %d", event.type, event.status);
	CHECK_EQ(peer_info(node, peer).state, RDGRAM_PEER_LIVE);
	CHECK_EQ(node_info(node).peers, 1);
}

void pair_stop(struct pair *pair)
{
	traffic_stop(&pair->traffic);
	expect_live(&pair->a, pair->peer);
	expect_live(&pair->b, pair->back);
}

bool same_place(const struct rdgram_addr *a, const struct rdgram_addr *b)
{
	return a->link == b->link && a->family == b->family && a->port == b->port &&
	       !memcmp(a->ip, b->ip, sizeof(a->ip));
}

bool path_at(const struct node *node, uint64_t peer, uint32_t index, struct rdgram_path_info *info)
{
	int err;

	*info = (struct rdgram_path_info){ .size = sizeof(*info) };
	err = rdgram_path_query(node->queue, peer, index, info);
	return err != -ENOENT && !CHECK_OK(err);
}

unsigned int paths_in(const struct node *node, uint64_t peer, const struct rdgram_addr *remote,
		      unsigned int states)
{
	struct rdgram_path_info info;
	unsigned int count = 0;

	for (uint32_t i = 0; path_at(node, peer, i, &info); i++)
		if (!remote || same_place(&info.remote, remote))
			count += states >> info.state & 1;
	return count;
}

static long long carried(const struct pair *pair, const struct rdgram_addr *remote)
{
	struct rdgram_path_info info;
	long long packets = 0;

	for (uint32_t i = 0; path_at(&pair->a, pair->peer, i, &info); i++)
		if (same_place(&info.remote, remote))
			packets += info.packets - info.lost;
	return packets;
}

void await_carrying(const struct pair *pair, const struct rdgram_addr *remote)
{
	long long before = carried(pair, remote);

	WAIT_UNTIL(carried(pair, remote) > before + MANY_PACKETS);
}

struct rdgram_event await_path_event(const struct node *node, uint32_t type,
				     const struct rdgram_addr *remote)
{
	struct rdgram_event event;

	do {
		event = next_event(node);
		CHECK(is_of_path(&event));
	} while (event.type != type || !same_place(&event.addr, remote));
	return event;
}

struct rdgram_event await_other_event(const struct node *node, uint32_t type, int status)
{
	struct rdgram_event event;

	do {
		event = next_event(node);
	} while (is_of_path(&event));
	CHECK_EQ(event.type, type);
	CHECK_EQ(event.status, status);
	return event;
}
