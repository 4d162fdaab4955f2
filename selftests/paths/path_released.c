// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Host b offers addresses and flows, and host a has the released module. */
#include "support/harness.h"
#include "support/stream.h"
#include "common.h"

#define PORT	7400

static const struct stream stream = { 100, 0, 64 * KIB };

static void released(void)
{
	struct rdgram_addr other = hosts_other(false, PORT), more = address_of(NULL, 0);
	struct rdgram_path_info info = { .size = sizeof(info) };
	struct node node;
	uint64_t peer;

	CHECK_EQ(node_try_open(&node, OPTS(.endpoint.flows = 2)), -EOPNOTSUPP);
	CHECK_EQ(node_try_open(&node, OPTS(.endpoint.flags = RDGRAM_ENDPOINT_PATH_EVENTS)),
		 -EOPNOTSUPP);
	node_open(&node, NULL);
	peer = node_lookup(&node, &other);
	CHECK_EQ(rdgram_endpoint_add_address(node.queue, node.endpoint, &more), -EOPNOTSUPP);
	CHECK_EQ(rdgram_endpoint_drop_address(node.queue, node.endpoint, &more), -EOPNOTSUPP);
	CHECK_EQ(rdgram_peer_add_address(node.queue, peer, &more), -EOPNOTSUPP);
	CHECK_EQ(rdgram_path_query(node.queue, peer, 0, &info), -EOPNOTSUPP);

	hosts_sync();
	send_pattern(&node, peer, 1, 1);
	stream_recv(&node, peer, &stream);
	stream_send(&node, peer, &stream);
	hosts_sync();
	CHECK_EQ(counter("drop_malformed"), 0);
	CHECK_EQ(node_info(&node).peers, 1);
}

static void today(void)
{
	struct node node;
	uint64_t peer;

	node_open(&node, OPTS(.port = PORT, .endpoint.flows = 4, .endpoint.stall_ms = FOR_EVER_MS,
			      .endpoint.flags = RDGRAM_ENDPOINT_PATH_EVENTS));
	host_add(&node, NULL, address_of(NULL, 0));
	hosts_sync();
	peer = recv_pattern(&node, RDGRAM_ANY_PEER, 1, 1);
	host_add(&node, NULL, address_of(getenv("RDGRAM_TEST_ADDR6"), 0));
	stream_send(&node, peer, &stream);
	stream_recv(&node, peer, &stream);
	CHECK_EQ(paths_in(&node, peer, NULL, ANY_STATE), 1);
	CHECK_EQ(paths_in(&node, peer, NULL, IN_STATE(LIVE)), 1);
	expect_no_event(&node);
	hosts_sync();
}

TEST(a_released_peer_gets_one_path)
{
	if (hosts_split(false))
		released();
	else
		today();
	hosts_join();
}

TEST_MAIN
