// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A server on today's module, on host b, and its client on the released one. */
#include "support/support.h"

#define PORT		7400
#define STUCK_LEN	(128 * KIB)

static void client(void)
{
	struct rdgram_addr addr = hosts_other(false, PORT);
	struct node node, newcomer;
	uint64_t peer;

	CHECK_EQ(node_try_open(&node, OPTS(.queue.flags = RDGRAM_QUEUE_THREADS)), -EOPNOTSUPP);
	CHECK_EQ(node_try_open(&node, OPTS(.queue.flags = RDGRAM_QUEUE_READABLE_EVENTS)),
		 -EOPNOTSUPP);
	CHECK_EQ(node_try_open(&node, OPTS(.endpoint.flags = RDGRAM_ENDPOINT_SHARED)), -EOPNOTSUPP);
	node_open(&node, OPTS(.endpoint.budget = 4 * KIB, .endpoint.stall_ms = 3600000));
	CHECK_EQ(rdgram_endpoint_drain(node.queue, node.endpoint), -EOPNOTSUPP);
	peer = node_lookup(&node, &addr);
	hosts_sync();
	send_pattern(&node, peer, 100, 1);

	recv_pattern(&node, peer, 100, 3);
	WAIT_UNTIL(!node_info(&node).messages);
	hosts_sync();

	hosts_sync();
	post_send(&node, peer, "late", 4, 4);
	node_open(&newcomer, NULL);
	CHECK_EQ(rdgram_send(newcomer.queue, node_lookup(&newcomer, &addr), NULL, 0, 0, patience()),
		 -EBUSY);
	recv_pattern(&node, peer, 100, 5);
	expect_no_completion(&node);
	hosts_sync();
	CHECK_EQ(expect_completion(&node, 4, -EPIPE).outcome, RDGRAM_OUTCOME_NEVER);
}

static void server(void)
{
	struct node_opts opts = { .port = PORT };
	struct node node;
	uint64_t peer;

	opts.endpoint.flags = link_is_rdma() ? 0 : RDGRAM_ENDPOINT_SHARED;
	node_open(&node, &opts);
	hosts_sync();
	peer = recv_pattern(&node, RDGRAM_ANY_PEER, 100, 1);

	/* It cannot be asked, and the send goes on. It can be told. */
	post_send(&node, peer, buffer_alloc(STUCK_LEN), STUCK_LEN, 2);
	send_pattern(&node, peer, 100, 3);
	CHECK_EQ(rdgram_cancel_send(node.queue, peer, 2, RDGRAM_F_WAIT), -EOPNOTSUPP);
	expect_no_completion(&node);
	CHECK_OK(rdgram_cancel_send(node.queue, peer, 2, 0));
	CHECK_EQ(expect_completion(&node, 2, -ECANCELED).outcome, RDGRAM_OUTCOME_UNKNOWN);
	hosts_sync();

	CHECK_OK(rdgram_endpoint_drain(node.queue, node.endpoint));
	expect_event(&node, RDGRAM_EVENT_ENDPOINT_DRAINED, 0);
	hosts_sync();
	send_pattern(&node, peer, 100, 5);
	hosts_sync();
	CHECK_EQ(node_info(&node).messages, 0);
	node_close(&node);
}

int main(void)
{
	bool a = hosts_split(false);

	net_heal();
	if (a)
		client();
	else
		server();
	hosts_join();
	return 0;
}
