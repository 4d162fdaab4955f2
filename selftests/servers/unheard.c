// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * P15: cancels and drains whose packets are lost. Within one host, soft RoCE
 * passes no device that could lose them, so this runs on the udp link.
 */
#include "fixture.h"

TEST_F(couple, cancel_at_once_needs_no_network_and_holds_up_no_flush)
{
	void *buf = pattern_alloc(STUCK_LEN, 1);
	struct couple *c = &self->c;

	post_send(&c->client, c->to, buf, STUCK_LEN, 1);
	WAIT_UNTIL(node_info(&c->server).messages == 1);
	net_cut();
	cancel_send(c, 1, 0);
	expect_cancelled_already(c, 1, RDGRAM_OUTCOME_UNKNOWN);
	CHECK_SYS(munmap(buf, STUCK_LEN));
	CHECK_OK(rdgram_flush(c->client.queue, 0, c->to, 0, NULL));
	CHECK_OK(rdgram_flush(c->client.queue, 0, 0, 0, NULL));
	CHECK_EQ(peer_info(&c->client, c->to).sends, 0);
	CHECK_EQ(rdgram_cancel_send(c->client.queue, c->to, 1, 0), -ENOENT);
	net_heal();
	expect_only_a_later_message(c);
}

TEST_F(couple, cancel_that_asks_gives_never_for_what_the_receiver_lacks)
{
	struct couple *c = &self->c;

	post_stuck_send(&c->client, c->to, 1);
	WAIT_UNTIL(node_info(&c->server).messages == 1);
	net_cut();
	post_send(&c->client, c->to, "lost", 4, 2);
	cancel_send(c, 1, RDGRAM_F_WAIT);
	CHECK_EQ(rdgram_cancel_send(c->client.queue, c->to, 1, RDGRAM_F_WAIT), -EALREADY);
	cancel_send(c, 2, RDGRAM_F_WAIT);
	expect_no_completion(&c->client);
	net_heal();
	for (int i = 0; i < 2; i++) {
		struct rdgram_cqe cqe = next_completion(&c->client);

		CHECK(cqe.status == -ECANCELED && cqe.outcome == RDGRAM_OUTCOME_NEVER);
	}
	expect_only_a_later_message(c);
}

/* Under loss each answer comes up, and the receiver must agree with it. */
TEST_F(couple, cancel_that_asks_agrees_with_the_receiver)
{
	unsigned int delivered = 0, count = 200;
	struct couple *c = &self->c;
	struct rdgram_cqe cqe;
	char byte;

	net_impair("loss 20% delay 1ms");
	for (unsigned int i = 0; i < count; i++) {
		int err;

		post_send(&c->client, c->to, "x", 1, i);
		err = rdgram_cancel_send(c->client.queue, c->to, i, RDGRAM_F_WAIT);
		CHECK(!err || err == -ENOENT);
		cqe = next_completion(&c->client);
		CHECK_EQ(cqe.outcome, cqe.status ? RDGRAM_OUTCOME_NEVER : RDGRAM_OUTCOME_DELIVERED);
		CHECK_EQ(rdgram_recv(c->server.queue, 0, c->from, &byte, 1, i, 0, NULL, 0),
			 cqe.status ? -ETIMEDOUT : 0);
		delivered += !cqe.status;
	}
	note("%u of %u were delivered", delivered, count);
	CHECK(delivered && delivered < count);
	expect_only_a_later_message(c);
}

TEST_F(couple, cancel_that_asks_can_be_cut_short)
{
	struct couple *c = &self->c;

	net_cut();
	post_send(&c->client, c->to, "lost", 4, 1);
	cancel_send(c, 1, RDGRAM_F_WAIT);
	cancel_send(c, 1, 0);
	expect_cancelled_already(c, 1, RDGRAM_OUTCOME_UNKNOWN);
	net_heal();
	expect_only_a_later_message(c);
}

TEST(a_drain_is_not_done_until_every_peer_has_heard)
{
	struct node client, server;
	uint64_t peer;

	node_open(&server, NULL);
	node_open(&client, NULL);
	peer = node_connect(&client, &server, NULL);
	net_cut();
	drain(&server);
	expect_no_event(&server);
	net_heal();
	expect_event(&server, RDGRAM_EVENT_ENDPOINT_DRAINED, 0);
	net_cut();
	node_close(&server);
	expect_turned_away(&client, peer);
}

TEST_MAIN
