// SPDX-License-Identifier: GPL-2.0 OR MIT
/* P8: why a peer ends, and how that is reported. More are in cut_link.c and udp_paths.c. */
#include <poll.h>
#include <sys/epoll.h>

#include "support/harness.h"
#include "common.h"

#define CONTEXT	0xc0ffee

enum { SEND, RECEIVE, PEEK, FLUSH, OPERATIONS };

/* Leave one operation of each kind pending on a peer that receives nothing. */
static uint64_t engage(const struct node *node, const struct rdgram_addr *addr)
{
	uint64_t peer = node_lookup(node, addr);

	CHECK_OK(rdgram_peer_set_context(node->queue, peer, CONTEXT));
	post_stuck_send(node, peer, SEND);
	post_recv(node, peer, NULL, 0, RECEIVE);
	CHECK_OK(rdgram_post_peek(node->queue, 0, peer, PEEK, 0, RDGRAM_F_WAIT, PEEK));
	CHECK_OK(rdgram_flush_async(node->queue, 0, peer, FLUSH));
	return peer;
}

static void expect_ending(const struct node *node, uint64_t peer, int reason)
{
	struct rdgram_event event = expect_announced(node, RDGRAM_EVENT_PEER_ENDED, reason);
	const struct rdgram_cqe *cqes = reap_each_once(node, OPERATIONS);

	CHECK_EQ(event.peer, peer);
	CHECK_EQ(event.context, CONTEXT);
	CHECK_EQ(event.count, 1);
	CHECK_EQ(event.messages, 0);
	for (int i = 0; i < OPERATIONS; i++) {
		CHECK_EQ(cqes[i].status, reason);
		CHECK_EQ(cqes[i].peer, peer);
		CHECK_EQ(cqes[i].context, CONTEXT);
	}
	CHECK_EQ(cqes[SEND].outcome, RDGRAM_OUTCOME_NEVER);
	CHECK(peer_is_gone(node, peer));
	expect_nothing_announced(node);
}

FIXTURE(ending) {
	struct node near, far;
};

FIXTURE_SETUP(ending)
{
	watched_open(&self->near, OPTS(NO_STALLS));
}

FIXTURE_TEARDOWN(ending)
{
}

TEST_F(ending, closed)
{
	uint64_t peer;

	node_open(&self->far, OPTS(STINGY));
	node_connect(&self->near, &self->far, NULL);
	peer = engage(&self->near, &self->far.name);
	expect_nothing_announced(&self->near);
	node_close(&self->far);
	expect_ending(&self->near, peer, -EPIPE);
}

TEST_F(ending, discarded)
{
	uint64_t peer, back;

	node_open(&self->far, OPTS(STINGY));
	node_connect(&self->near, &self->far, &back);
	peer = engage(&self->near, &self->far.name);
	CHECK_OK(rdgram_discard(self->far.queue, 0, back, NULL));
	expect_ending(&self->near, peer, -EPIPE);
}

TEST_F(ending, died)
{
	struct remote far;
	uint64_t peer;

	if (remote_fork(&far, &self->far, OPTS(STINGY)))
		sleep_forever();
	greet(&self->near, &far.name);
	peer = engage(&self->near, &far.name);
	child_kill(far.pid);
	expect_ending(&self->near, peer, -EOWNERDEAD);
}

TEST_F(ending, refused)
{
	struct rdgram_addr nobody = closed_address();
	uint64_t start = now();

	expect_ending(&self->near, engage(&self->near, &nobody), -ECONNREFUSED);
	CHECK_PROMPT(start);
}

TEST_F(ending, unreachable)
{
	/* The guest has no route to this network, which is kept for documentation. */
	struct rdgram_addr nowhere = address_of("2001:db8:ffff::9", 7400);
	struct node ipv6;

	node_open_beside(&ipv6, &self->near, OPTS(.ipv6 = true));
	expect_ending(&ipv6, engage(&ipv6, &nowhere), -EHOSTUNREACH);
}

TEST_F(ending, wrong_id)
{
	struct rdgram_addr old;

	node_open(&self->far, NULL);
	old = self->far.name;
	node_close(&self->far);
	node_open(&self->far, OPTS(.port = old.port));
	expect_ending(&self->near, engage(&self->near, &old), -ECONNRESET);
	CHECK_EQ(node_info(&self->far).peers, 0);
}

TEST_F(ending, wrong_key)
{
	node_open(&self->far, OPTS(.endpoint = { .key = (uintptr_t)"secret", .key_len = 6 }));
	expect_ending(&self->near, engage(&self->near, &self->far.name), -EKEYREJECTED);
	expect_no_event(&self->far);
}

TEST(ending_by_silence)
{
	struct rdgram_addr silent = silent_address();
	struct node node;
	uint64_t due;

	watched_open(&node, OPTS(NO_STALLS, .endpoint.peer_timeout_ms = TIMEOUT_MS));
	due = now() + TIMEOUT_MS * MSEC;
	expect_ending(&node, engage(&node, &silent), -EHOSTDOWN);
	CHECK_GE(now(), due);
	CHECK_PROMPT(due);
}

TEST_F(ending, busy)
{
	struct node first;

	node_open(&self->far, OPTS(.endpoint.max_peers = 1));
	node_open(&first, NULL);
	node_connect(&first, &self->far, NULL);
	expect_ending(&self->near, engage(&self->near, &self->far.name), -EBUSY);
}

TEST(the_peer_limit_raises_an_endpoint_event)
{
	struct node server, first, late;
	struct rdgram_event event;
	uint64_t back;

	watched_open(&server, OPTS(.endpoint.max_peers = 1));
	node_open(&first, NULL);
	node_open(&late, NULL);
	node_connect(&first, &server, &back);
	CHECK_EQ(rdgram_send(late.queue, node_lookup(&late, &server.name), NULL, 0, 1, patience()),
		 -EBUSY);
	expect_event(&late, RDGRAM_EVENT_PEER_ENDED, -EBUSY);

	event = expect_announced(&server, RDGRAM_EVENT_PEER_LIMIT, 0);
	CHECK_EQ(event.peer, 0);
	CHECK_GE(event.count, 1);

	CHECK_OK(rdgram_discard(server.queue, 0, back, NULL));
	node_connect(&late, &server, NULL);
}

TEST_F(ending, of_one_peer_leaves_another_going)
{
	struct rdgram_addr nobody = closed_address();
	const struct rdgram_cqe *cqes;
	uint64_t peers[2];

	node_open(&self->far, NULL);
	peers[0] = node_lookup(&self->near, &nobody);
	peers[1] = node_lookup(&self->near, &self->far.name);
	for (int i = 0; i < 100; i++)
		post_send(&self->near, peers[i % 2], pattern_alloc(3000, i), 3000, i);

	cqes = reap_each_once(&self->near, 100);
	for (int i = 0; i < 100; i += 2) {
		CHECK_EQ(cqes[i].status, -ECONNREFUSED);
		CHECK_EQ(cqes[i].outcome, RDGRAM_OUTCOME_NEVER);
		CHECK_EQ(cqes[i + 1].status, 0);
		recv_pattern(&self->far, RDGRAM_ANY_PEER, 3000, i + 1);
	}
	CHECK_EQ(expect_announced(&self->near, RDGRAM_EVENT_PEER_ENDED, -ECONNREFUSED).peer,
		 peers[0]);
	expect_nothing_announced(&self->near);
}

TEST_F(ending, leaves_complete_messages_and_drops_the_rest)
{
	struct rdgram_event event;
	struct node stingy;
	uint64_t peer, back;

	node_open_beside(&stingy, &self->near, OPTS(STINGY));
	node_open(&self->far, NULL);
	peer = node_connect(&stingy, &self->far, &back);
	send_pattern(&self->far, back, 100, 1);
	post_stuck_send(&self->far, back, 2);
	send_pattern(&self->far, back, 2000, 3);
	node_close(&self->far);

	event = expect_announced(&stingy, RDGRAM_EVENT_PEER_ENDED, -EPIPE);
	CHECK_EQ(event.messages, 2);
	CHECK_EQ(rdgram_recv(stingy.queue, 0, peer, NULL, 0, 2, 0, NULL, patience()), -EPIPE);
	recv_pattern(&stingy, peer, 100, 1);
	CHECK_EQ(peer_info(&stingy, peer).status, -EPIPE);
	recv_pattern(&stingy, RDGRAM_ANY_PEER, 2000, 3);
	CHECK(peer_is_gone(&stingy, peer));
}

TEST_F(ending, follows_the_receives_that_had_matched)
{
	char *buf = buffer_alloc(20000);
	struct rdgram_event event;
	uint64_t peer, back;

	node_open(&self->far, NULL);
	peer = node_connect(&self->near, &self->far, &back);
	post_recv(&self->near, peer, NULL, 0, 2);
	post_recv(&self->near, peer, buf, 20000, 1);
	post_recv(&self->near, RDGRAM_ANY_PEER, NULL, 0, 3);
	send_pattern(&self->far, back, 20000, 1);
	node_close(&self->far);

	event = expect_announced(&self->near, RDGRAM_EVENT_PEER_ENDED, -EPIPE);
	expect_completion(&self->near, 1, 0);
	CHECK(pattern_matches(buf, 20000, 1));
	expect_completion(&self->near, 2, -EPIPE);
	CHECK_EQ(event.position, rdgram_reaped(self->near.queue));
	CHECK_EQ(rdgram_cancel(self->near.queue, 3), 0);
}

TEST(a_full_completion_ring_does_not_hold_an_event_back)
{
	struct rdgram_event event;
	struct node near, far;
	uint64_t peer;

	watched_open(&near, OPTS(.queue.cq_entries = 2));
	node_open(&far, NULL);
	peer = node_connect(&near, &far, NULL);
	for (int i = 0; i < 20; i++)
		post_recv(&near, peer, NULL, 0, i);
	node_close(&far);

	event = expect_announced(&near, RDGRAM_EVENT_PEER_ENDED, -EPIPE);
	CHECK_EQ(event.position - rdgram_reaped(near.queue), 20);
	reap_each_once(&near, 20);
}

TEST_F(ending, wakes_a_wait_and_edge_triggered_epoll)
{
	struct epoll_event ready = { .events = EPOLLPRI | EPOLLET };
	int epoll = CHECK_SYS(epoll_create1(EPOLL_CLOEXEC));
	struct blocked_call wait;

	CHECK_SYS(epoll_ctl(epoll, EPOLL_CTL_ADD, rdgram_queue_fd(self->near.queue), &ready));
	for (int i = 0; i < 3; i++) {
		node_open(&self->far, NULL);
		node_connect(&self->near, &self->far, NULL);
		CHECK_EQ(epoll_wait(epoll, &ready, 1, 0), 0);
		blocked_wait_start(&wait, &self->near);
		node_close(&self->far);
		CHECK_EQ(blocked_call_result(&wait), RDGRAM_READY_EVENT);
		CHECK_EQ(epoll_wait(epoll, &ready, 1, 10000), 1);
		expect_announced(&self->near, RDGRAM_EVENT_PEER_ENDED, -EPIPE);
	}
}

TEST_F(ending, of_a_peer_that_never_showed_raises_no_event)
{
	uint64_t back;

	node_open(&self->far, NULL);
	back = node_lookup(&self->far, &self->near.name);
	post_recv(&self->far, back, NULL, 0, 1);
	WAIT_UNTIL(node_info(&self->near).peers == 1);
	node_close(&self->far);
	WAIT_UNTIL(node_info(&self->near).peers == 0);
	expect_nothing_announced(&self->near);
}

TEST_F(ending, does_not_count_a_claimed_message_whose_body_never_came)
{
	struct node *near = &self->near, sender;
	struct rdgram_event event;
	struct remote remote;
	struct rdgram_cqe cqe;

	node_close(near);
	node_open(near, OPTS(STINGY));
	if (remote_fork(&remote, &sender, NULL)) {
		uint64_t peer = node_lookup(&sender, &near->name);

		send_pattern(&sender, peer, 100, 1);
		post_stuck_send(&sender, peer, 2);
		sleep_forever();
	}
	CHECK_OK(rdgram_post_peek(near->queue, near->endpoint, RDGRAM_ANY_PEER, 2, 0,
				  RDGRAM_F_WAIT | RDGRAM_F_CLAIM, 2));
	cqe = expect_completion(near, 2, 0);
	child_kill(remote.pid);

	event = expect_event(near, RDGRAM_EVENT_PEER_ENDED, -EOWNERDEAD);
	CHECK_EQ(event.messages, 1);
	CHECK_EQ(peer_info(near, event.peer).messages, 1);
	CHECK_OK(submit(near, SQE(.opcode = RDGRAM_OP_RECV, .flags = RDGRAM_F_CLAIM, .cookie = 3,
				  .data = cqe.token)));
	expect_completion(near, 3, -EOWNERDEAD);
	recv_pattern(near, event.peer, 100, 1);
	CHECK(peer_is_gone(near, event.peer));
}

TEST_MAIN
