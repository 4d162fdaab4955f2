// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Endpoints on adapters whose drivers differ from soft RoCE's. */
#include "adapter.h"

struct couple {
	struct node a, b;
	uint64_t peer, back;
	uint32_t qpn;		/* a's */
};

static void couple_open(struct couple *c, const char *adapter)
{
	adapter_load(adapter);
	node_open(&c->a, OPTS(NO_TIMEOUT));
	CHECK_EQ(queue_pairs(&c->qpn), 1);
	node_open(&c->b, OPTS(NO_TIMEOUT));
	c->peer = node_connect(&c->a, &c->b, &c->back);
}

static void expect_unharmed(const struct couple *c)
{
	struct node newcomer;

	converse(&c->a, c->peer, &c->b, c->back);
	node_open(&newcomer, NULL);
	node_connect(&newcomer, &c->a, NULL);
	expect_no_event(&c->a);
	expect_no_event(&c->b);
	CHECK_EQ(queue_pairs(NULL), 3);
}

TEST(a_driver_that_ignores_the_inline_flag_carries_small_messages)
{
	struct couple c;

	couple_open(&c, "ignore_inline=1");
	expect_unharmed(&c);
}

/* A driver may log an error for more than it has, and no attribute says how much that is. */
TEST(no_inline_space_is_asked_for)
{
	struct node node;

	adapter_load("");
	node_open(&node, NULL);
	CHECK_EQ(adapter_get("most_inline"), 0);
}

/* b sends only ACKs at first, to a queue pair that is no more. */
TEST(a_queue_pair_that_cannot_be_reset_is_replaced)
{
	struct couple c;

	couple_open(&c, "reset_is_final=1");
	adapter_set("break_qp", c.qpn);
	expect_unharmed(&c);
}

TEST(a_transfer_outlives_the_queue_pair_that_receives_it)
{
	const size_t len = 2 * MIB;
	void *in = buffer_alloc(len);
	long long before;
	struct couple c;

	couple_open(&c, "reset_is_final=1");
	before = counter("rx_packets");
	post_recv(&c.a, c.peer, in, len, 3);
	post_send(&c.b, c.back, pattern_alloc(len, 3), len, 3);
	WAIT_UNTIL(counter("rx_packets") > before + 100);
	adapter_set("break_qp", c.qpn);
	expect_completion(&c.b, 3, 0);
	expect_completion(&c.a, 3, 0);
	CHECK(pattern_matches(in, len, 3));
	expect_unharmed(&c);
}

TEST(a_fatal_event_with_no_completion_is_heeded)
{
	struct couple c;

	couple_open(&c, "");
	adapter_set("kill_qp", c.qpn);
	send_pattern(&c.b, c.back, 10, 3);
	recv_pattern(&c.a, c.peer, 10, 3);
	expect_unharmed(&c);
}

TEST(an_endpoint_that_cannot_be_repaired_says_so)
{
	struct couple c;
	char byte;

	couple_open(&c, "reset_is_final=1");
	post_recv(&c.a, RDGRAM_ANY_PEER, &byte, 1, 1);
	adapter_set("create_errno", EIO);
	adapter_set("break_qp", c.qpn);
	CHECK_EQ(expect_event(&c.a, RDGRAM_EVENT_PEER_ENDED, -ENODEV).peer, c.peer);
	expect_event(&c.a, RDGRAM_EVENT_ENDPOINT_ENDED, -ENODEV);
	expect_completion(&c.a, 1, -ENODEV);
	/* Without CONFIG_SYMBOLIC_ERRNAME the kernel prints the number. */
	shell("dmesg | grep -Eq 'cannot repair.*:%u.*-(EIO|%d)\\b'", c.a.name.port, EIO);

	/* Its port is free for a successor. */
	adapter_set("create_errno", 0);
	WAIT_UNTIL(!node_try_open(&c.b, OPTS(.port = c.a.name.port)));
}

TEST(an_endpoint_closes_while_its_repair_fails)
{
	struct couple c;

	couple_open(&c, "reset_is_final=1");
	adapter_set("create_errno", EIO);
	adapter_set("break_qp", c.qpn);
	WAIT_UNTIL(queue_pairs(NULL) == 1);
	post_send(&c.a, c.peer, "x", 1, 1);
	node_close(&c.a);
	node_close(&c.b);
	WAIT_UNTIL(!queue_pairs(NULL));
	adapter_load("--undo");
	shell("! rdma resource show pd | grep rdgram && ! rdma resource show cq | grep rdgram");
}

TEST(the_large_mtus_of_omni_path_are_accepted)
{
	struct couple c;
	char adapter[32];
	int mtu;

	for (mtu = OPA_MTU_8192; mtu <= OPA_MTU_10240; mtu++) {
		snprintf(adapter, sizeof(adapter), "path_mtu=%d", mtu);
		couple_open(&c, adapter);
		converse(&c.a, c.peer, &c.b, c.back);
		node_close(&c.a);
		node_close(&c.b);
	}
}

/* Matched and buffered messages have a window each, and both must fit. */
TEST(grants_fit_the_receive_ring)
{
	const size_t len = 6 * MIB;
	long long most = 0, bytes;
	struct progress progress = {};
	struct rdgram_cqe cqe;
	struct couple c;

	couple_open(&c, "");
	post_recv(&c.b, c.back, buffer_alloc(len), len, 3);
	post_send(&c.a, c.peer, buffer_alloc(len), len, 3);
	while (!completion_by(&c.b, &cqe, now() + 10 * MSEC)) {
		bytes = endpoints_most("granted_matched");
		most = bytes > most ? bytes : most;
		CHECK(!progress_stopped(&progress));
	}
	CHECK_EQ(cqe.status, 0);
	note("at most %lld bytes granted, and %lld buffers", most, adapter_get("most_buffers"));
	CHECK_GT(most, 0);
	CHECK_LE(2 * most, adapter_get("most_buffers") * peer_info(&c.a, c.peer).mtu);
}

TEST(an_adapter_with_no_datagrams_is_refused)
{
	struct node node;

	adapter_load("");
	adapter_set("create_errno", EOPNOTSUPP);
	CHECK_EQ(node_try_open(&node, NULL), -ESOCKTNOSUPPORT);
}

TEST(an_adapter_with_no_kernel_verbs_is_refused)
{
	struct node node;

	adapter_load("no_kernel_verbs=1");
	CHECK_EQ(node_try_open(&node, NULL), -EPFNOSUPPORT);
}

TEST_MAIN
