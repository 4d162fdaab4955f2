// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One conversation on the udp and the rdma link at once. */
#include "support/harness.h"
#include "common.h"

/* Soft RoCE does not pass through it. */
#define LOOPBACK	"tc qdisc replace dev lo root "

FIXTURE(both) {
	struct pair pair;
	struct rdgram_addr udp[2], rdma[2];	/* a's and b's */
};

FIXTURE_VARIANT(both) {
	uint8_t first;
};

FIXTURE_VARIANT_ADD(both, udp_first) { RDGRAM_LINK_UDP };
FIXTURE_VARIANT_ADD(both, rdma_first) { RDGRAM_LINK_RDMA };

static struct rdgram_addr address_on(uint8_t link)
{
	struct rdgram_addr addr = address_of(NULL, 0);

	addr.link = link;
	return addr;
}

static void open_on_both(struct node *node, uint8_t first, struct rdgram_addr *udp,
			 struct rdgram_addr *rdma)
{
	bool udp_first = first == RDGRAM_LINK_UDP;

	setenv("RDGRAM_TEST_LINK", udp_first ? "udp" : "rdma", 1);
	host_open(node, NULL, NULL, SETTINGS(.flags = RDGRAM_ENDPOINT_PATH_EVENTS));
	*udp = udp_first ? node->name : host_add(node, NULL, address_on(RDGRAM_LINK_UDP));
	*rdma = udp_first ? host_add(node, NULL, address_on(RDGRAM_LINK_RDMA)) : node->name;
}

static void slow_udp(void)
{
	shell(LOOPBACK "netem rate %lukbit", LINK_KBIT);
}

static bool can_open(void)
{
	struct node node;

	if (node_try_open(&node, NULL))
		return false;
	node_close(&node);
	return true;
}

FIXTURE_SETUP(both)
{
	struct pair *pair = &self->pair;

	WAIT_UNTIL(can_open());
	slow_udp();
	open_on_both(&pair->a, variant->first, &self->udp[0], &self->rdma[0]);
	open_on_both(&pair->b, variant->first, &self->udp[1], &self->rdma[1]);
	pair_connect(pair);
	WAIT_UNTIL(paths_in(&pair->a, pair->peer, &self->udp[1], IN_STATE(LIVE)));
	WAIT_UNTIL(paths_in(&pair->a, pair->peer, &self->rdma[1], IN_STATE(LIVE)));
}

FIXTURE_TEARDOWN_PARENT(both)
{
	shell("tc qdisc delete dev lo root; labrdma up");
}

TEST_F(both, carry_data_and_rdma_goes_on_alone)
{
	struct pair *pair = &self->pair;

	pair_start(pair);
	await_carrying(pair, &self->udp[1]);
	await_carrying(pair, &self->rdma[1]);
	shell(LOOPBACK "netem loss 100%%");
	WAIT_UNTIL(!paths_in(&pair->a, pair->peer, &self->udp[1], ANSWERING));
	meter_await(&pair->traffic.meter, 256 * KIB);
	slow_udp();
	WAIT_UNTIL(paths_in(&pair->a, pair->peer, &self->udp[1], IN_STATE(LIVE)));
	pair_stop(pair);
}

TEST_F(both, a_deleted_device_ends_only_its_paths)
{
	struct pair *pair = &self->pair;

	pair_start(pair);
	await_carrying(pair, &self->rdma[1]);
	/* A path whose coming is unread would go without an event. */
	if (variant->first == RDGRAM_LINK_UDP)
		await_path_event(&pair->a, RDGRAM_EVENT_PATH_UP, &self->rdma[1]);
	shell("labrdma down");
	await_path_event(&pair->a, RDGRAM_EVENT_PATH_DOWN, &self->rdma[1]);
	CHECK_EQ(paths_in(&pair->a, pair->peer, &self->rdma[1], ~IN_STATE(RETIRED)), 0);
	await_carrying(pair, &self->udp[1]);
	CHECK_EQ(node_info(&pair->a).status, 0);

	shell("labrdma up");
	setenv("RDGRAM_TEST_LINK", "rdma", 1);
	WAIT_UNTIL(can_open());
	host_add(&pair->a, NULL, address_on(RDGRAM_LINK_RDMA));
	self->rdma[1] = host_add(&pair->b, NULL, address_on(RDGRAM_LINK_RDMA));
	await_carrying(pair, &self->rdma[1]);
	pair_stop(pair);
}

TEST_F(both, the_last_address_takes_the_endpoint_with_it)
{
	struct pair *pair = &self->pair;

	CHECK_OK(rdgram_endpoint_drop_address(pair->a.queue, pair->a.endpoint, &self->udp[0]));
	send_pattern(&pair->a, pair->peer, 100, 1);
	shell("labrdma down");
	await_other_event(&pair->a, RDGRAM_EVENT_PEER_ENDED, -ENODEV);
	await_other_event(&pair->a, RDGRAM_EVENT_ENDPOINT_ENDED, -ENODEV);
	CHECK_EQ(rdgram_endpoint_add_address(pair->a.queue, pair->a.endpoint, &self->udp[0]),
		 -ENODEV);
	CHECK_EQ(node_info(&pair->b).status, 0);
	recv_pattern(&pair->b, RDGRAM_ANY_PEER, 100, 1);
}

TEST_MAIN
