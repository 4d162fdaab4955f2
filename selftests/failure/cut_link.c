// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Two hosts, and a link between them that fails. */
#include "support/harness.h"
#include "common.h"

#define PORT		7400
#define PATIENT		.endpoint.peer_timeout_ms = 600000
#define IMPATIENT	.endpoint.peer_timeout_ms = (2 * TIMEOUT_MS)

/* net_heal() removes the qdisc, which can fail a send, and soft RoCE takes that as fatal. */
static void mend(void)
{
	net_impair("loss 0%");
}

/* Returns a handle for the other host's endpoint, once each has greeted the other. */
static uint64_t meet(struct node *node, const struct node_opts *opts)
{
	struct rdgram_addr other = hosts_other(false, PORT);
	uint64_t peer;

	watched_open(node, opts);
	hosts_sync();
	peer = node_lookup(node, &other);
	send_pattern(node, peer, 0, 0);
	recv_pattern(node, peer, 0, 0);
	hosts_sync();
	return peer;
}

TEST(a_cut_is_reported_within_the_peer_timeout)
{
	bool a = hosts_split(false);
	struct node node;
	uint64_t peer = meet(&node, OPTS(.port = PORT, IMPATIENT, NO_STALLS)), due;

	/* Host a only waits to receive. Host b has a flush and a send pending. */
	if (a)
		post_recv(&node, peer, NULL, 0, 1);
	net_cut();
	hosts_sync();
	due = now() + 2 * MSEC * TIMEOUT_MS;
	if (!a) {
		post_stuck_send(&node, peer, 1);
		CHECK_EQ(rdgram_flush(node.queue, 0, peer, patience(), NULL), -EHOSTDOWN);
	}
	CHECK_EQ(expect_announced(&node, RDGRAM_EVENT_PEER_ENDED, -EHOSTDOWN).peer, peer);
	CHECK_PROMPT(due);
	expect_completion(&node, 1, -EHOSTDOWN);
	expect_nothing_announced(&node);
	hosts_join();
}

TEST(a_send_whose_acknowledgement_is_lost_has_an_unknown_outcome)
{
	bool a = hosts_split(false);
	struct node node;
	uint64_t peer = meet(&node, OPTS(.port = PORT, PATIENT));

	if (!a)
		net_cut();
	hosts_sync();
	if (a)
		post_send(&node, peer, pattern_alloc(100, 1), 100, 1);
	else
		recv_pattern(&node, peer, 100, 1);
	hosts_sync();
	if (a) {
		CHECK_OK(rdgram_discard(node.queue, 0, peer, NULL));
		CHECK_EQ(expect_completion(&node, 1, -ECANCELED).outcome, RDGRAM_OUTCOME_UNKNOWN);
	}
	hosts_join();
}

TEST(a_cut_that_heals_is_a_stall_and_loses_nothing)
{
	struct node node;
	uint64_t peer;

	hosts_split(false);
	peer = meet(&node, OPTS(.port = PORT, PATIENT, .endpoint.stall_ms = STALL_MS));
	forget_stalls(&node);
	net_cut();
	post_stuck_send(&node, peer, 1);
	expect_stall(&node, peer, RDGRAM_STALL_NO_ACK);
	hosts_sync();
	mend();
	recv_pattern(&node, peer, STUCK_LEN, 1);
	expect_completion(&node, 1, 0);
	forget_stalls(&node);
	hosts_join();
}

TEST(a_silent_restart_fails_old_sends_and_a_fresh_look_up_works)
{
	struct rdgram_addr other;
	bool a = hosts_split(false);
	struct node node;
	uint64_t peer = meet(&node, OPTS(.port = PORT, PATIENT, NO_STALLS));

	net_cut();
	hosts_sync();
	if (a) {
		post_send(&node, peer, pattern_alloc(100, 1), 100, 1);
	} else {
		node_close(&node);
		node_open(&node, OPTS(.port = PORT));
	}
	hosts_sync();
	mend();

	if (a) {
		CHECK_EQ(expect_completion(&node, 1, -ECONNRESET).outcome, RDGRAM_OUTCOME_UNKNOWN);
		expect_announced(&node, RDGRAM_EVENT_PEER_ENDED, -ECONNRESET);
		other = hosts_other(false, PORT);
		send_pattern(&node, node_lookup(&node, &other), 100, 2);
	} else {
		recv_pattern(&node, RDGRAM_ANY_PEER, 100, 2);
		CHECK_EQ(node_info(&node).messages, 0);
	}
	hosts_join();
}

#define RACERS	16
#define SENDS	64

static void race_timeouts(const struct node *node, const uint64_t *peers)
{
	const struct rdgram_cqe *cqes;
	int timed_out = 0;

	for (int i = 0; i < RACERS * SENDS; i++)
		post_send(node, peers[i / SENDS], "racing", 6, i);

	/* The peers fell silent together, so when one has ended the rest are about to. */
	CHECK_OK(rdgram_wait(node->queue, RDGRAM_READY_EVENT, patience()));
	for (int i = 0; i < RACERS; i++) {
		CHECK_OK(rdgram_discard(node->queue, 0, peers[i], NULL));
		usleep(200);
	}

	cqes = reap_each_once(node, RACERS * SENDS);
	for (int i = 0; i < RACERS * SENDS; i++) {
		CHECK(cqes[i].status == -ECANCELED || cqes[i].status == -EHOSTDOWN);
		CHECK_EQ(cqes[i].status, cqes[i - i % SENDS].status);
		timed_out += cqes[i].status == -EHOSTDOWN;
	}
	note("%d of %d peers timed out before their discard", timed_out / SENDS, RACERS);
	CHECK_GT(timed_out, 0);
	expect_no_completion(node);
	expect_no_event(node);
}

TEST(discard_races_the_peer_timeout)
{
	bool a = hosts_split(false);
	uint64_t peers[RACERS];
	struct node node, more;

	node_open(&node, OPTS(.port = PORT, IMPATIENT, NO_STALLS));
	for (int i = 1; !a && i < RACERS; i++)
		node_open_beside(&more, &node, OPTS(.port = PORT + i));
	hosts_sync();
	for (int i = 0; a && i < RACERS; i++) {
		struct rdgram_addr other = hosts_other(false, PORT + i);

		peers[i] = greet(&node, &other);
	}
	if (a) {
		net_cut();
		race_timeouts(&node, peers);
	}
	hosts_join();
}

#define ROUNDS	20
#define FOR_A	1000

static void discard_and_move_on(const struct node *node)
{
	struct rdgram_addr first = hosts_other(false, PORT), second = hosts_other(false, PORT + 1);
	void *buf = pattern_alloc(20000, FOR_A);

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t peer = round % 2 ? greet(node, &first) : node_lookup(node, &first);

		for (int i = 0; i < 8; i++)
			CHECK_OK(rdgram_post_send(node->queue, peer, buf, i % 2 ? 20000 : 64, FOR_A,
						  0, i));
		CHECK_OK(rdgram_discard(node->queue, 0, peer, NULL));
		peer = node_lookup(node, &second);
		send_pattern(node, peer, 5000, round);
		CHECK_OK(rdgram_discard(node->queue, 0, peer, NULL));
		reap_each_once(node, 8);
	}
}

TEST(nothing_for_a_discarded_peer_reaches_the_next)
{
	bool a = hosts_split(true);
	struct node node, second;

	node_open(&node, OPTS(.port = PORT));
	node_open(&second, OPTS(.port = PORT + 1));
	net_impair("loss 5% duplicate 5% delay 1ms 1ms");
	hosts_sync();
	if (a)
		discard_and_move_on(&node);
	hosts_sync();
	if (!a) {
		for (int round = 0; round < ROUNDS; round++)
			recv_pattern(&second, RDGRAM_ANY_PEER, 5000, round);
		CHECK_EQ(node_info(&second).messages, 0);
		CHECK_GT(node_info(&node).messages, 0);
	}
	hosts_join();
}

TEST_MAIN
