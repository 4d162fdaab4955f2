// SPDX-License-Identifier: GPL-2.0 OR MIT
/* P3: peers that are stuck cannot take the last send of another. */
#include <poll.h>

#include "common.h"

#define STUCK	(~0ULL)

static char big[STUCK_LEN];

/* Returns how many sends the new peer took. */
static unsigned int stall_a_peer(const struct node *node, const struct node *hosts)
{
	unsigned int count = 0;
	struct node stuck;
	uint64_t peer;
	int err;

	node_open_beside(&stuck, hosts, OPTS(STINGY, .endpoint.max_envelopes = 16));
	peer = node_lookup(node, &stuck.name);
	while (!(err = rdgram_post_send(node->queue, peer, big, sizeof(big), 0, 0, STUCK)))
		count++;
	CHECK_EQ(err, -EAGAIN);
	return count;
}

static bool has_room(const struct node *node, int timeout_ms)
{
	struct pollfd fd = { .fd = rdgram_queue_fd(node->queue), .events = POLLOUT };

	return CHECK_SYS(poll(&fd, 1, timeout_ms));
}

TEST(many_stuck_peers_leave_another_its_send)
{
	struct node node, hosts;
	uint64_t peer;

	node_open(&node, OPTS(NO_STALLS));
	node_open(&hosts, OPTS(STINGY));
	for (int i = 0; i < 20; i++)
		CHECK_EQ(stall_a_peer(&node, &hosts), i < 4 ? 1024 : 1);
	peer = node_lookup(&node, &hosts.name);
	for (int tag = 0; tag < 10; tag++) {
		send_pattern(&node, peer, 100, tag);
		recv_pattern(&hosts, RDGRAM_ANY_PEER, 100, tag);
	}

	post_stuck_send(&node, peer, 1);
	for (int i = 0; i < 2; i++)
		CHECK_EQ(rdgram_post_send(node.queue, peer, NULL, 0, 2, 0, 2), -EAGAIN);
	CHECK(!has_room(&node, 0));
	recv_pattern(&hosts, RDGRAM_ANY_PEER, STUCK_LEN, 1);
	CHECK(has_room(&node, 30000 * slowdown()));
	post_send(&node, peer, NULL, 0, 2);
}

/* The send ends in mid-pass and with no completion, and two more refusals follow. */
TEST(stuck_peers_do_not_hide_that_another_has_room)
{
	struct node node, hosts;
	uint64_t peer;

	node_open(&node, OPTS(NO_STALLS, .queue.send_limit = 4, .queue.peer_send_limit = 3));
	node_open(&hosts, OPTS(STINGY));
	CHECK_EQ(stall_a_peer(&node, &hosts) + stall_a_peer(&node, &hosts), 4);
	peer = node_lookup(&node, &hosts.name);
	CHECK_OK(rdgram_post_send(node.queue, peer, pattern_alloc(STUCK_LEN, 1), STUCK_LEN, 1,
				  RDGRAM_F_QUIET, 1));
	CHECK_EQ(rdgram_post_send(node.queue, peer, NULL, 0, 2, 0, 2), -EAGAIN);
	recv_pattern(&hosts, RDGRAM_ANY_PEER, STUCK_LEN, 1);
	CHECK_OK(rdgram_flush(node.queue, 0, peer, patience(), NULL));
	for (uint64_t stuck = peer - 2; stuck < peer; stuck++)
		CHECK_EQ(rdgram_post_send(node.queue, stuck, NULL, 0, 2, 0, 2), -EAGAIN);
	CHECK(has_room(&node, 0));
}

TEST(reserves_stop_when_nothing_is_reaped)
{
	struct node node, hosts;
	uint64_t peer;

	node_open(&node, OPTS(NO_STALLS, .queue.send_limit = 4));
	node_open(&hosts, NULL);
	CHECK_EQ(stall_a_peer(&node, &hosts), 4);
	peer = node_lookup(&node, &hosts.name);
	for (int tag = 0; tag < 4; tag++) {
		post_send(&node, peer, NULL, 0, tag);
		CHECK_OK(rdgram_flush(node.queue, 0, peer, patience(), NULL));
	}
	for (int i = 0; i < 2; i++)
		CHECK_EQ(rdgram_post_send(node.queue, peer, NULL, 0, 4, 0, 4), -EAGAIN);
	CHECK(!has_room(&node, 0));
	expect_completion(&node, 0, 0);
	CHECK(has_room(&node, 0));
	post_send(&node, peer, NULL, 0, 4);
}

TEST_MAIN
