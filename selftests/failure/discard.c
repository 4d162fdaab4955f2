// SPDX-License-Identifier: GPL-2.0 OR MIT
/* P7: discard and close, alone and racing with flushes and endings. */
#include <poll.h>

#include "support/harness.h"
#include "common.h"

#define QUEUED	8

enum stage { UNUSED, HANDSHAKE, UNREACHABLE, LIVE, ENDED };

struct race {
	struct node near;
	uint64_t peer;
	pthread_barrier_t start;
};

struct racer {
	struct race *race;
	bool waits;
	int flush, discard;
};

static void *flush_and_discard(void *arg)
{
	struct racer *racer = arg;
	struct race *race = racer->race;

	pthread_barrier_wait(&race->start);
	racer->flush = rdgram_flush(race->near.queue, 0, race->peer, racer->waits ? patience() : 0,
				    NULL);
	racer->discard = rdgram_discard(race->near.queue, 0, race->peer, NULL);
	return NULL;
}

/* Returns the reason that the peer has ended with, or soon will. */
static int prepare(struct race *race, struct node *far, enum stage stage)
{
	struct rdgram_addr addr = far->name;
	uint64_t back;

	if (stage == HANDSHAKE)
		addr = silent_address();
	if (stage == UNREACHABLE)
		addr = closed_address();
	race->peer = node_lookup(&race->near, &addr);
	if (stage >= LIVE)
		node_connect(&race->near, far, &back);
	if (stage == ENDED) {
		CHECK_OK(rdgram_discard(far->queue, 0, back, NULL));
		WAIT_UNTIL(peer_info(&race->near, race->peer).state == RDGRAM_PEER_ENDED);
		return -EPIPE;
	}
	return stage == UNREACHABLE ? -ECONNREFUSED : 0;
}

static void race_once(struct race *race, struct node *far, enum stage stage, int sends, bool waits)
{
	static char buf[STUCK_LEN];
	struct racer racers[2] = { { .race = race, .waits = waits }, { .race = race } };
	int reason = prepare(race, far, stage), count = sends;
	const struct rdgram_cqe *cqes;
	pthread_t thread;

	if (stage != UNUSED)
		post_recv(&race->near, race->peer, NULL, 0, count++);
	for (int i = 0; i < sends; i++)
		post_send(&race->near, race->peer, buf, sizeof(buf), i);

	CHECK_EQ(pthread_create(&thread, NULL, flush_and_discard, &racers[0]), 0);
	flush_and_discard(&racers[1]);
	CHECK_EQ(pthread_join(thread, NULL), 0);

	CHECK((!racers[0].discard && racers[1].discard == -ESTALE) ||
	      (!racers[1].discard && racers[0].discard == -ESTALE));
	for (int i = 0; i < 2; i++) {
		int result = racers[i].flush;

		if (!sends)
			CHECK(!result || result == -ESTALE);
		else if (result != -ESTALE && result != -ECANCELED && result != -ETIMEDOUT)
			/* Only the other's having reported the reason lets a flush succeed. */
			CHECK(reason && (result ?: racers[!i].flush) == reason);
	}
	CHECK(!waits || racers[0].flush != -ETIMEDOUT);

	cqes = reap_each_once(&race->near, count);
	for (int i = 0; i < count; i++)
		CHECK(cqes[i].status == -ECANCELED || (reason && cqes[i].status == reason));
	CHECK_EQ(node_info(&race->near).peers, 0);
}

FIXTURE(racing) {
};

FIXTURE_VARIANT(racing) {
	enum stage stage;
};

FIXTURE_VARIANT_ADD(racing, unused) { UNUSED };
FIXTURE_VARIANT_ADD(racing, mid_handshake) { HANDSHAKE };
FIXTURE_VARIANT_ADD(racing, unreachable) { UNREACHABLE };
FIXTURE_VARIANT_ADD(racing, live) { LIVE };
FIXTURE_VARIANT_ADD(racing, ended) { ENDED };

FIXTURE_SETUP(racing)
{
}

FIXTURE_TEARDOWN(racing)
{
}

TEST_F(racing, two_threads_flush_and_discard)
{
	struct race race;
	struct node far;

	node_open(&race.near, NULL);
	node_open(&far, OPTS(STINGY));
	pthread_barrier_init(&race.start, NULL, 2);
	for (int round = 0; round < 40; round++)
		race_once(&race, &far, variant->stage, round & 1 ? QUEUED : 0, round & 2);
	expect_no_completion(&race.near);
	expect_no_event(&race.near);
}

TEST(completes_everything_before_it_returns)
{
	struct rdgram_cqe cqes[4];
	struct blocked_call call;
	uint64_t peer, position;
	struct node near, far;

	node_open(&near, OPTS(.queue = { .cq_entries = 2, .send_limit = QUEUED, .recv_limit = 2 }));
	node_open(&far, OPTS(STINGY));
	peer = node_connect(&near, &far, NULL);
	for (int i = 0; i < QUEUED; i++)
		post_stuck_send(&near, peer, i);
	post_recv(&near, peer, NULL, 0, QUEUED);
	CHECK_OK(rdgram_post_peek(near.queue, 0, peer, 1, 0, RDGRAM_F_WAIT, QUEUED + 1));
	CHECK_OK(rdgram_flush_async(near.queue, 0, peer, QUEUED + 2));
	blocked_flush_start(&call, &near, peer);

	CHECK_OK(rdgram_discard(near.queue, 0, peer, &position));
	CHECK_EQ(position - rdgram_reaped(near.queue), QUEUED + 3);
	while (rdgram_reaped(near.queue) < position) {
		int count = rdgram_reap(near.queue, cqes, ARRAY_SIZE(cqes));

		CHECK_GT(count, 0);
		while (count--)
			CHECK_EQ(cqes[count].status, -ECANCELED);
	}
	CHECK_EQ(blocked_call_result(&call), -ECANCELED);
	CHECK_EQ(rdgram_flush(near.queue, near.endpoint, 0, 0, NULL), 0);
	expect_no_completion(&near);
}

TEST(leaves_other_peers_alone)
{
	uint64_t doomed, kept, back;
	struct node near, far, other;

	node_open(&near, NULL);
	node_open(&far, OPTS(STINGY));
	node_open(&other, OPTS(STINGY));
	doomed = node_connect(&near, &far, &back);
	kept = node_connect(&near, &other, NULL);
	send_pattern(&far, back, 1000, 3);
	send_pattern(&other, node_lookup(&other, &near.name), 1000, 3);
	post_stuck_send(&near, doomed, 1);
	post_stuck_send(&near, kept, 2);

	CHECK_OK(rdgram_discard(near.queue, 0, doomed, NULL));
	expect_completion(&near, 1, -ECANCELED);
	CHECK_EQ(recv_pattern(&near, RDGRAM_ANY_PEER, 1000, 3), kept);
	CHECK_EQ(node_info(&near).messages, 0);
	recv_pattern(&other, RDGRAM_ANY_PEER, STUCK_LEN, 2);
	expect_completion(&near, 2, 0);
}

TEST(of_an_endpoint_takes_every_peer_and_keeps_wildcard_receives)
{
	struct rdgram_addr silent = silent_address();
	const struct rdgram_cqe *cqes;
	struct node near, far;
	uint64_t peers[2];

	node_open(&near, NULL);
	node_open(&far, OPTS(STINGY));
	peers[0] = node_connect(&near, &far, NULL);
	peers[1] = node_lookup(&near, &silent);
	post_recv(&near, RDGRAM_ANY_PEER, NULL, 0, 100);
	for (int i = 0; i < 2; i++)
		post_stuck_send(&near, peers[i], i);

	CHECK_OK(rdgram_discard(near.queue, near.endpoint, 0, NULL));
	cqes = reap_each_once(&near, 2);
	for (int i = 0; i < 2; i++) {
		CHECK_EQ(cqes[i].status, -ECANCELED);
		CHECK(peer_is_gone(&near, peers[i]));
	}

	expect_event(&far, RDGRAM_EVENT_PEER_ENDED, -EPIPE);
	send_pattern(&far, node_lookup(&far, &near.name), 0, 100);
	CHECK_NE(expect_completion(&near, 100, 0).peer, peers[0]);
}

TEST(then_look_up_starts_afresh_at_once)
{
	uint64_t peer, previous = 0;
	struct node near, far;

	node_open(&near, NULL);
	node_open(&far, NULL);
	for (int i = 0; i < 50; i++, previous = peer) {
		peer = node_lookup(&near, &far.name);
		CHECK_NE(peer, previous);
		send_pattern(&near, peer, 1000, i);
		CHECK_OK(rdgram_discard(near.queue, 0, peer, NULL));
	}
	for (int i = 0; i < 50; i++) {
		recv_pattern(&far, RDGRAM_ANY_PEER, 1000, i);
		expect_event(&far, RDGRAM_EVENT_PEER_ENDED, -EPIPE);
	}
	CHECK_EQ(node_info(&far).peers, 0);
}

static void check_closing(bool whole_queue)
{
	struct blocked_call flush, wait;
	const struct rdgram_cqe *cqes;
	struct node near, far;
	struct pollfd fd;
	uint64_t peer;

	node_open(&near, OPTS(NO_STALLS));
	node_open(&far, OPTS(STINGY));
	peer = node_connect(&near, &far, NULL);
	post_stuck_send(&near, peer, 0);
	post_recv(&near, peer, NULL, 0, 1);
	post_recv(&near, RDGRAM_ANY_PEER, NULL, 0, 2);
	blocked_flush_start(&flush, &near, 0);
	blocked_wait_start(&wait, &near);

	if (whole_queue) {
		CHECK_OK(rdgram_queue_shutdown(near.queue));
		CHECK_EQ(blocked_call_result(&wait), -ESHUTDOWN);
	} else {
		CHECK_EQ(rdgram_endpoint_close(near.queue, near.endpoint, 0), -ETIMEDOUT);
		CHECK_EQ(blocked_call_result(&wait), RDGRAM_READY_CLOSED);
	}
	CHECK_EQ(blocked_call_result(&flush), -ECANCELED);
	fd = (struct pollfd){ .fd = rdgram_queue_fd(near.queue) };
	CHECK_SYS(poll(&fd, 1, 0));
	CHECK_EQ(fd.revents, whole_queue ? POLLHUP : 0);

	cqes = reap_each_once(&near, 3);
	for (int i = 0; i < 3; i++)
		CHECK_EQ(cqes[i].status, -ECANCELED);
	expect_event(&far, RDGRAM_EVENT_PEER_ENDED, -EPIPE);
}

TEST(closing_an_endpoint_cancels_everything_and_wakes_waiters)
{
	check_closing(false);
}

TEST(shutting_a_queue_down_cancels_everything_and_wakes_waiters)
{
	check_closing(true);
}

TEST_MAIN
