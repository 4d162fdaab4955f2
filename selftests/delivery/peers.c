// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Endpoints, handles, and progress while a process is not looking (P2, P5). */
#include "support/harness.h"

#define PORT	7400

TEST(a_lookup_sends_nothing_and_repeats_its_handle)
{
	long long packets = counter("tx_packets");
	struct rdgram_addr bare;
	struct node a, b;
	uint64_t peer;

	node_open(&a, NULL);
	node_open(&b, NULL);
	CHECK_NE(b.name.port, 0);
	CHECK_NE(b.name.id, 0);
	CHECK_NE(b.name.id, a.name.id);
	bare = address_of(NULL, b.name.port);

	peer = node_lookup(&a, &bare);
	CHECK_EQ(node_lookup(&a, &bare), peer);
	expect_no_completion(&a);
	CHECK_EQ(peer_info(&a, peer).state, RDGRAM_PEER_IDLE);
	CHECK_EQ(counter("tx_packets"), packets);

	send_pattern(&a, peer, 10, 1);
	CHECK_EQ(peer_info(&a, peer).state, RDGRAM_PEER_LIVE);
	CHECK_EQ(peer_info(&a, peer).addr.id, b.name.id);
	CHECK_EQ(node_lookup(&a, &b.name), peer);
	CHECK_EQ(node_lookup(&a, &bare), peer);
	CHECK_EQ(node_info(&a).peers, 1);
}

TEST(a_message_comes_under_the_handle_that_was_looked_up)
{
	struct node a, b;
	uint64_t early, back;

	node_open(&a, NULL);
	node_open(&b, NULL);
	early = node_lookup(&b, &a.name);
	node_connect(&a, &b, &back);
	CHECK_EQ(back, early);
	CHECK_EQ(node_info(&b).peers, 1);
}

TEST(a_directed_receive_shakes_hands)
{
	struct node a, b;
	uint64_t peer;

	node_open(&a, NULL);
	node_open(&b, NULL);
	peer = node_lookup(&a, &b.name);
	post_recv(&a, peer, NULL, 0, 1);
	WAIT_UNTIL(peer_info(&a, peer).state == RDGRAM_PEER_LIVE);
	send_pattern(&b, node_lookup(&b, &a.name), 0, 1);
	CHECK_EQ(expect_completion(&a, 1, 0).peer, peer);
}

TEST(the_id_of_another_endpoint_reaches_nobody)
{
	struct rdgram_addr wrong;
	struct node a, b;

	node_open(&a, NULL);
	node_open(&b, NULL);
	wrong = b.name;
	wrong.id ^= 1;
	post_send(&a, node_lookup(&a, &wrong), NULL, 0, 1);
	CHECK_EQ(expect_completion(&a, 1, -ECONNRESET).outcome, RDGRAM_OUTCOME_NEVER);
	CHECK_EQ(node_info(&b).messages, 0);
}

TEST(an_endpoint_can_be_its_own_peer)
{
	struct node node;
	uint64_t self;

	node_open(&node, NULL);
	self = node_lookup(&node, &node.name);
	for (size_t len = 1; len <= MIB; len *= 32) {
		send_pattern(&node, self, len, len);
		CHECK_EQ(recv_pattern(&node, len == 1 ? RDGRAM_ANY_PEER : self, len, len), self);
	}
	CHECK_EQ(node_info(&node).peers, 1);
}

TEST(endpoints_on_one_queue_keep_their_messages_apart)
{
	struct node sender, first, second;
	struct rdgram_cqe cqe;

	node_open(&sender, NULL);
	node_open(&first, NULL);
	node_open_beside(&second, &first, NULL);
	post_recv(&first, RDGRAM_ANY_PEER, NULL, 0, 1);
	send_pattern(&sender, node_lookup(&sender, &second.name), 0, 1);
	expect_no_completion(&first);
	send_pattern(&sender, node_lookup(&sender, &first.name), 0, 1);
	cqe = expect_completion(&first, 1, 0);
	CHECK_EQ(cqe.endpoint, first.endpoint);
	CHECK_NE(recv_pattern(&second, RDGRAM_ANY_PEER, 0, 1), cqe.peer);
}

TEST(ipv6_carries_messages_both_ways)
{
	uint64_t peer, back;
	struct node a, b;

	node_open(&a, OPTS(.ipv6 = true));
	node_open(&b, OPTS(.ipv6 = true));
	peer = node_connect(&a, &b, &back);
	CHECK_EQ(peer_info(&b, back).addr.family, AF_INET6);
	send_pattern(&a, peer, MIB, 1);
	recv_pattern(&b, back, MIB, 1);
	send_pattern(&b, back, MIB, 2);
	recv_pattern(&a, peer, MIB, 2);
}

TEST(a_port_has_one_endpoint_at_a_time)
{
	struct node first, second;

	node_open(&first, OPTS(.port = PORT));
	CHECK_EQ(first.name.port, PORT);
	CHECK_EQ(node_try_open(&second, OPTS(.port = PORT)), -EADDRINUSE);
	CHECK_OK(rdgram_endpoint_close(first.queue, first.endpoint, 0));
	node_open_beside(&second, &first, OPTS(.port = PORT));
	CHECK_NE(second.endpoint, first.endpoint);
	CHECK_NE(second.name.id, first.name.id);
}

TEST(a_delivered_message_outlives_its_sender)
{
	struct node rx, tx;
	pid_t pid;

	node_open(&rx, NULL);
	pid = child_fork();
	if (!pid) {
		node_open(&tx, NULL);
		send_pattern(&tx, node_lookup(&tx, &rx.name), 10, 1);
		send_pattern(&tx, node_lookup(&tx, &rx.name), MIB, 2);
		_exit(0);
	}
	child_join(pid);
	sleep_ms(2000);
	recv_pattern(&rx, RDGRAM_ANY_PEER, MIB, 2);
	recv_pattern(&rx, RDGRAM_ANY_PEER, 10, 1);
	post_recv(&rx, RDGRAM_ANY_PEER, NULL, 0, 1);
	post_recv(&rx, RDGRAM_ANY_PEER, NULL, 0, 2);
	expect_no_completion(&rx);
}

/* More than a window and more than the budget, so that both ends must keep copying. */
#define LONG_LEN	(16 * MIB)

static const struct node_opts small_budget = { .endpoint.budget = MIB };

TEST(a_transfer_completes_while_the_sender_sleeps)
{
	struct node rx, tx;
	pid_t pid;

	node_open(&rx, &small_budget);
	pid = child_fork();
	if (!pid) {
		node_open(&tx, NULL);
		post_send(&tx, node_lookup(&tx, &rx.name), pattern_alloc(LONG_LEN, 1), LONG_LEN, 1);
		pause();
	}
	recv_pattern(&rx, RDGRAM_ANY_PEER, LONG_LEN, 1);
	child_kill(pid);
}

TEST(a_transfer_completes_while_the_receiver_sleeps)
{
	char *buf = buffer_alloc(LONG_LEN);
	struct node rx, tx;
	pid_t pid;

	node_open(&rx, &small_budget);
	post_recv(&rx, RDGRAM_ANY_PEER, buf, LONG_LEN, 1);
	pid = child_fork();
	if (!pid) {
		node_open(&tx, NULL);
		send_pattern(&tx, node_lookup(&tx, &rx.name), LONG_LEN, 1);
		_exit(0);
	}
	child_join(pid);
	WAIT_UNTIL(pattern_matches(buf, LONG_LEN, 1));
	expect_completion(&rx, 1, 0);
}

TEST_MAIN
