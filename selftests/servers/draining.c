// SPDX-License-Identifier: GPL-2.0 OR MIT
/* P15: a draining endpoint, and reconnecting. */
#include "fixture.h"

TEST_F(couple, drain_turns_new_messages_away_and_keeps_what_it_holds)
{
	struct couple *c = &self->c;
	struct rdgram_event event;

	send_pattern(&c->client, c->to, 100, 1);
	post_stuck_send(&c->client, c->to, 2);
	WAIT_UNTIL(node_info(&c->server).messages == 2);
	drain(&c->server);
	drain(&c->server);
	expect_turned_away(&c->client, c->to);
	expect_turned_away(&c->client, c->to);
	CHECK_EQ(peer_info(&c->client, c->to).state, RDGRAM_PEER_LIVE);

	recv_pattern(&c->server, c->from, 100, 1);
	expect_no_event(&c->server);
	recv_pattern(&c->server, c->from, STUCK_LEN, 2);
	expect_outcome(&c->client, 2, 0, RDGRAM_OUTCOME_DELIVERED);
	event = expect_event(&c->server, RDGRAM_EVENT_ENDPOINT_DRAINED, 0);
	CHECK_EQ(event.endpoint, c->server.endpoint);
	CHECK_EQ(event.position, rdgram_reaped(c->server.queue));
	expect_no_event(&c->server);

	send_pattern(&c->server, c->from, 200 * KIB, 3);
	recv_pattern(&c->client, c->to, 200 * KIB, 3);
}

TEST_F(couple, drain_refuses_newcomers_and_retries_without_ending_the_old_conversation)
{
	struct rdgram_addr addr = address_of(NULL, PORT);
	struct couple *c = &self->c;
	struct node newcomer;
	uint64_t again;

	drain(&c->server);
	node_open(&newcomer, NULL);
	expect_turned_away(&newcomer, node_lookup(&newcomer, &addr));
	expect_event(&newcomer, RDGRAM_EVENT_PEER_ENDED, -EREMCHG);

	expect_turned_away(&c->client, c->to);
	CHECK_EQ(node_lookup(&c->client, &addr), c->to);
	for (int i = 0; i < 3; i++) {
		again = reconnect(&c->client, i ? &addr : &c->server.name);
		CHECK_NE(again, c->to);
		expect_turned_away(&c->client, again);
	}
	send_pattern(&c->server, c->from, 100, 1);
	recv_pattern(&c->client, c->to, 100, 1);
	CHECK_EQ(node_info(&c->server).peers, 1);
}

TEST_F(couple, drain_settles_sends_that_wait_for_credit)
{
	struct couple *c = &self->c;
	const struct rdgram_cqe *cqes;
	struct node server;
	uint64_t peer;

	node_open(&server, OPTS(.endpoint.max_envelopes = 16));
	peer = node_lookup(&c->client, &server.name);
	for (int i = 0; i < 1000; i++)
		post_send(&c->client, peer, "x", 1, i);
	WAIT_UNTIL(node_info(&server).messages == 16);
	drain(&server);
	cqes = reap_each_once(&c->client, 1000);
	for (int i = 0; i < 1000; i++)
		CHECK_EQ(cqes[i].outcome, i < 16 ? RDGRAM_OUTCOME_DELIVERED : RDGRAM_OUTCOME_NEVER);
	CHECK_EQ(node_info(&server).messages, 16);
}

TEST_F(couple, drain_shows_a_lost_buffered_send_in_the_flush_and_the_event)
{
	struct couple *c = &self->c;
	struct node server;
	uint64_t peer;

	node_open(&server, OPTS(.endpoint.max_envelopes = 16));
	peer = node_lookup(&c->client, &server.name);
	for (int i = 0; i < 18; i++)
		CHECK_OK(rdgram_post_send(c->client.queue, peer, "x", 1, 0,
					  RDGRAM_F_BUFFERED | RDGRAM_F_QUIET, 0));
	WAIT_UNTIL(node_info(&server).messages == 16);
	drain(&server);
	CHECK_EQ(rdgram_flush(c->client.queue, 0, peer, patience(), NULL), -EREMCHG);
	node_close(&server);
	CHECK_EQ(expect_event(&c->client, RDGRAM_EVENT_PEER_ENDED, -EPIPE).count, 2);
}

TEST_F(couple, drain_needs_an_endpoint)
{
	CHECK_EQ(rdgram_endpoint_drain(self->c.server.queue, 0), -EBADF);
	CHECK_EQ(rdgram_endpoint_drain(self->c.server.queue, 77), -EBADF);
}

TEST_F(couple, drain_reconnecting_passes_an_ended_peer_with_an_unread_reply)
{
	struct rdgram_addr addr = address_of(NULL, PORT);
	struct couple *c = &self->c;
	uint64_t again;

	CHECK_EQ(reconnect(&c->client, &addr), c->to);
	send_pattern(&c->server, c->from, 100, 1);
	node_close(&c->server);
	node_open(&c->server, OPTS(.port = PORT));
	expect_event(&c->client, RDGRAM_EVENT_PEER_ENDED, -EPIPE);
	CHECK_EQ(node_lookup(&c->client, &addr), c->to);

	again = reconnect(&c->client, &addr);
	CHECK_EQ(reconnect(&c->client, &addr), again);
	send_pattern(&c->client, again, 100, 2);
	recv_pattern(&c->server, RDGRAM_ANY_PEER, 100, 2);
	recv_pattern(&c->client, c->to, 100, 1);
}

TEST(only_the_udp_link_shares_a_port)
{
	struct node node;

	CHECK_EQ(node_try_open(&node, OPTS(SHARED)), link_is_rdma() ? -EOPNOTSUPP : 0);
}

/* The recipe of the manual. */
TEST(a_server_goes_on_after_dropping_privileges)
{
	uint32_t flags = link_is_rdma() ? 0 : RDGRAM_ENDPOINT_SHARED;
	struct node_opts opts = { .port = 80, .endpoint.flags = flags };
	struct remote server;
	struct node node;

	if (remote_fork(&server, &node, &opts)) {
		CHECK_SYS(setgid(NOBODY));
		CHECK_SYS(setuid(NOBODY));
		send_pattern(&node, recv_pattern(&node, RDGRAM_ANY_PEER, MIB, 1), MIB, 2);
		drain(&node);
		expect_event(&node, RDGRAM_EVENT_ENDPOINT_DRAINED, 0);
		_exit(0);
	}
	node_open(&node, NULL);
	send_pattern(&node, node_lookup(&node, &server.name), MIB, 1);
	recv_pattern(&node, RDGRAM_ANY_PEER, MIB, 2);
	child_join(server.pid);
}

TEST_MAIN
