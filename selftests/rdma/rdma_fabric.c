// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Endpoints on a fabric whose subnet manager fails, and whose addresses move. */
#include "adapter.h"

#define SPARE_ADDR	"203.0.113.1"

static void open_couple(struct node *a, uint64_t *peer, struct node *b, uint64_t *back,
			const char *host)
{
	/* A device learns of a new address a little later. */
	WAIT_UNTIL(!node_try_open(a, OPTS(.host = host, NO_TIMEOUT)));
	node_open(b, OPTS(.host = host, NO_TIMEOUT));
	*peer = node_connect(a, b, back);
}

TEST(a_subnet_manager_restarts_unnoticed)
{
	static const enum ibv_event_type events[] = {
		IBV_EVENT_CLIENT_REREGISTER, IBV_EVENT_PKEY_CHANGE, IBV_EVENT_LID_CHANGE,
		IBV_EVENT_PORT_ACTIVE,
	};
	struct node a, b, newcomer;
	long long dropped, answered;
	uint64_t peer, back;

	adapter_load("");
	open_couple(&a, &peer, &b, &back, NULL);
	dropped = counter("drop_link");
	adapter_set("fail_one_in", 1);
	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		adapter_set("port_event", events[i]);
		converse(&a, peer, &b, back);
	}
	/* The host is known, so a new endpoint need not wait either. */
	node_open(&newcomer, OPTS(NO_TIMEOUT));
	node_connect(&newcomer, &b, NULL);
	/* No queue pair was restarted. */
	CHECK_EQ(counter("drop_link"), dropped);

	/* Once it answers again, it is heard: this path is now too narrow for what it carried. */
	answered = adapter_get("route_queries") - adapter_get("route_failures");
	adapter_set("path_mtu", IBV_MTU_512);
	adapter_set("fail_one_in", 0);
	WAIT_UNTIL((converse(&a, peer, &b, back), peer_info(&a, peer).mtu < 512));
	CHECK_GT(adapter_get("route_queries") - adapter_get("route_failures"), answered);
}

TEST(a_first_contact_waits_for_the_subnet_manager)
{
	struct node a, b;

	adapter_load("fail_one_in=1");
	node_open(&a, OPTS(NO_TIMEOUT));
	node_open(&b, OPTS(NO_TIMEOUT));
	post_send(&a, node_lookup(&a, &b.name), pattern_alloc(10, 1), 10, 1);
	WAIT_UNTIL(adapter_get("route_failures") >= 4);
	expect_no_completion(&a);
	adapter_set("fail_one_in", 0);
	expect_completion(&a, 1, 0);
	recv_pattern(&b, RDGRAM_ANY_PEER, 10, 1);
}

/* One of them asks for all, and the others must not be left waiting if it goes. */
TEST(a_slow_query_is_shared_and_outlives_its_endpoint)
{
	struct node first, others[8], server;
	size_t i;

	adapter_load("route_delay_ms=500");
	node_open(&server, OPTS(NO_TIMEOUT));
	node_open(&first, OPTS(NO_TIMEOUT));
	for (i = 0; i < ARRAY_SIZE(others); i++)
		node_open(&others[i], OPTS(NO_TIMEOUT));
	post_send(&first, node_lookup(&first, &server.name), "x", 1, 1);
	WAIT_UNTIL(adapter_get("route_queries"));
	for (i = 0; i < ARRAY_SIZE(others); i++)
		post_send(&others[i], node_lookup(&others[i], &server.name), "x", 1, 1);
	node_close(&first);
	for (i = 0; i < ARRAY_SIZE(others); i++)
		expect_completion(&others[i], 1, 0);
	CHECK_LT(adapter_get("route_queries"), ARRAY_SIZE(others));
}

static int count_on(const char *device, const char *resource)
{
	shell("rdma resource show %s link %s/1 | grep -c rdgram_rdma >/tmp/count || :", resource,
	      device);
	return file_number("/tmp/count", "");
}

static void spares_remove(void)
{
	shell("for n in 0 1; do rdma link delete spare$n; ip link delete port$n; done 2>&- || :");
}

/* The address goes from one adapter to another and back, as in a bond. */
static void fail_over(bool announced)
{
	uint64_t peer, back;
	struct node a, b, newcomer;
	char device[16];

	spares_remove();
	adapter_load(announced ? "no_port_events=1" : "");
	shell("for n in 0 1; do ip link add port$n up type dummy && %s; done",
	      "rdma link add spare$n type rxe netdev port$n");
	shell("ip address add %s/24 dev port0", SPARE_ADDR);
	open_couple(&a, &peer, &b, &back, SPARE_ADDR);

	for (int to = 1; to >= 0; to--) {
		shell("ip address flush dev port%d to %s && ip address add %s/24 dev port%d", !to,
		      SPARE_ADDR, SPARE_ADDR, to);
		WAIT_UNTIL(!node_try_open(&newcomer, OPTS(.host = SPARE_ADDR, NO_TIMEOUT)));
		if (announced)
			adapter_set("tell_listeners", CM_EVENT_ADDR_CHANGE);
		snprintf(device, sizeof(device), "spare%d", to);
		WAIT_UNTIL(count_on(device, "qp") == 3);
		converse(&a, peer, &b, back);
		node_connect(&newcomer, &a, NULL);
		node_close(&newcomer);
		expect_event(&a, RDGRAM_EVENT_PEER_ENDED, -EPIPE);
	}

	/* They now end with the device that they are on, and with no other. */
	shell("rdma link delete spare1");
	converse(&a, peer, &b, back);
	spares_remove();
	for (struct node *node = &a; node; node = node == &a ? &b : NULL) {
		next_event(node);
		expect_event(node, RDGRAM_EVENT_ENDPOINT_ENDED, -ENODEV);
	}
}

TEST(an_endpoint_follows_an_announced_failover)
{
	fail_over(true);
}

TEST(an_endpoint_follows_its_gid)
{
	fail_over(false);
}

TEST_MAIN
