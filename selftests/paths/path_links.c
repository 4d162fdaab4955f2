// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Two links add up, and either can be lost. */
#include "support/harness.h"
#include "common.h"

struct linked {
	struct pair pair;
	struct rdgram_addr near[2], far[2];	/* a's and b's, on each link */
};

static void open_linked(struct linked *l, bool second_ipv6,
			const struct rdgram_endpoint_opts *settings)
{
	links_up();
	host_open(&l->pair.a, "a", NULL, settings);
	host_open(&l->pair.b, "b", NULL, settings);
	l->near[0] = l->pair.a.name;
	l->far[0] = l->pair.b.name;
	l->near[1] = host_add(&l->pair.a, "a", address_of(link_host("a", 1, second_ipv6), 0));
	l->far[1] = host_add(&l->pair.b, "b", address_of(link_host("b", 1, second_ipv6), 0));
}

static void connect_linked(struct linked *l)
{
	pair_connect(&l->pair);
	WAIT_UNTIL(paths_in(&l->pair.a, l->pair.peer, &l->far[1], IN_STATE(LIVE)));
	WAIT_UNTIL(paths_in(&l->pair.b, l->pair.back, &l->near[1], IN_STATE(LIVE)));
}

/* The first flow's. A busy host can make a pair try further ones. */
static struct rdgram_path_info path_to(const struct node *node, uint64_t peer,
				       const struct rdgram_addr *remote)
{
	struct rdgram_path_info info;

	for (uint32_t i = 0; path_at(node, peer, i, &info); i++)
		if (!info.flow && same_place(&info.remote, remote))
			return info;
	FAIL("no path goes there");
}

static void both_carry(bool second_ipv6)
{
	struct linked l;

	open_linked(&l, second_ipv6, NULL);
	connect_linked(&l);
	pair_start(&l.pair);
	for (int i = 0; i < 4; i++)
		await_carrying(&l.pair, &l.far[i % 2]);
	pair_stop(&l.pair);

	for (int link = 0; link < 2; link++) {
		struct rdgram_path_info ours = path_to(&l.pair.a, l.pair.peer, &l.far[link]);
		struct rdgram_path_info theirs = path_to(&l.pair.b, l.pair.back, &l.near[link]);

		CHECK(same_place(&ours.local, &l.near[link]));
		CHECK(same_place(&theirs.local, &l.far[link]));
		CHECK_EQ(ours.id, theirs.id);
		CHECK_EQ(!ours.id, !link);
		CHECK(ours.rtt_ns && ours.window && ours.mtu);
	}
	/* Nobody asked for any. */
	expect_no_event(&l.pair.a);
}

TEST(two_links_both_carry_data)
{
	both_carry(false);
}

TEST(so_do_two_of_different_families)
{
	both_carry(true);
}

TEST(each_link_in_turn_is_cut_for_longer_than_the_timeout_and_taken_back)
{
	struct linked l;

	open_linked(&l, false, SETTINGS(.peer_timeout_ms = TIMEOUT_MS));
	connect_linked(&l);
	pair_start(&l.pair);
	for (int link = 0; link < 2; link++) {
		await_carrying(&l.pair, &l.far[link]);
		link_cut(link);
		sleep_ms(TIMEOUT_MS * 5 / 4);
		WAIT_UNTIL(!paths_in(&l.pair.a, l.pair.peer, &l.far[link], ANSWERING));
		CHECK_EQ(path_to(&l.pair.a, l.pair.peer, &l.far[link]).state, RDGRAM_PATH_DEAD);
		await_carrying(&l.pair, &l.far[!link]);
		meter_await(&l.pair.traffic.meter, 64 * KIB);

		link_heal(link);
		WAIT_UNTIL(paths_in(&l.pair.a, l.pair.peer, &l.far[link], IN_STATE(LIVE)));
		await_carrying(&l.pair, &l.far[link]);
	}
	pair_stop(&l.pair);
	expect_no_event(&l.pair.a);
}

TEST(an_idle_peer_outlives_its_first_link)
{
	struct linked l;

	open_linked(&l, false, SETTINGS(.peer_timeout_ms = TIMEOUT_MS));
	connect_linked(&l);
	link_cut(0);
	sleep_ms(TIMEOUT_MS * 5 / 4);
	WAIT_UNTIL(path_to(&l.pair.a, l.pair.peer, &l.far[0]).state == RDGRAM_PATH_DEAD);
	send_pattern(&l.pair.b, l.pair.back, 100, 1);
	CHECK_EQ(recv_pattern(&l.pair.a, RDGRAM_ANY_PEER, 100, 1), l.pair.peer);

	/* The close notice finds its way too. */
	node_close(&l.pair.b);
	expect_event(&l.pair.a, RDGRAM_EVENT_PEER_ENDED, -EPIPE);
}

TEST(the_peer_ends_when_every_link_has_been_silent_for_the_timeout)
{
	struct linked l;
	uint64_t heard;

	open_linked(&l, false, SETTINGS(.peer_timeout_ms = TIMEOUT_MS));
	connect_linked(&l);
	link_cut(0);
	heard = now();
	send_pattern(&l.pair.a, l.pair.peer, 100, 1);
	link_cut(1);
	post_send(&l.pair.a, l.pair.peer, "lost", 4, 2);
	CHECK_EQ(expect_completion(&l.pair.a, 2, -EHOSTDOWN).outcome, RDGRAM_OUTCOME_UNKNOWN);
	CHECK_GE(now() - heard, TIMEOUT_MS * MSEC);
	CHECK_EQ(expect_event(&l.pair.a, RDGRAM_EVENT_PEER_ENDED, -EHOSTDOWN).peer, l.pair.peer);
}

TEST(events_tell_of_a_path_that_comes_goes_and_returns)
{
	struct rdgram_event event;
	struct linked l;
	uint32_t id;

	open_linked(&l, false, SETTINGS(.flags = RDGRAM_ENDPOINT_PATH_EVENTS));
	connect_linked(&l);
	id = path_to(&l.pair.a, l.pair.peer, &l.far[1]).id;
	event = await_path_event(&l.pair.a, RDGRAM_EVENT_PATH_UP, &l.far[1]);
	CHECK_EQ(event.count, id);
	CHECK_EQ(event.peer, l.pair.peer);
	CHECK_EQ(event.endpoint, l.pair.a.endpoint);
	await_path_event(&l.pair.b, RDGRAM_EVENT_PATH_UP, &l.near[1]);

	CHECK_OK(rdgram_peer_set_context(l.pair.a.queue, l.pair.peer, 77));
	pair_start(&l.pair);
	await_carrying(&l.pair, &l.far[1]);
	link_cut(1);
	event = await_path_event(&l.pair.a, RDGRAM_EVENT_PATH_DOWN, &l.far[1]);
	CHECK_EQ(event.peer, l.pair.peer);
	CHECK_EQ(event.context, 77);
	WAIT_UNTIL(!paths_in(&l.pair.a, l.pair.peer, &l.far[1], ANSWERING));
	while (event_by(&l.pair.a, &event, 0))
		;
	link_heal(1);
	await_path_event(&l.pair.a, RDGRAM_EVENT_PATH_UP, &l.far[1]);

	CHECK_OK(rdgram_endpoint_drop_address(l.pair.b.queue, l.pair.b.endpoint, &l.far[1]));
	await_path_event(&l.pair.a, RDGRAM_EVENT_PATH_DOWN, &l.far[1]);
	await_path_event(&l.pair.b, RDGRAM_EVENT_PATH_DOWN, &l.near[1]);
	pair_stop(&l.pair);
}

TEST(no_event_names_a_peer_that_the_process_has_not_met)
{
	struct linked l;

	open_linked(&l, false, SETTINGS(.flags = RDGRAM_ENDPOINT_PATH_EVENTS));
	/* This shakes hands, and sends no message. */
	post_recv(&l.pair.a, node_lookup(&l.pair.a, &l.far[0]), NULL, 0, 1);
	await_path_event(&l.pair.a, RDGRAM_EVENT_PATH_UP, &l.far[1]);
	expect_no_event(&l.pair.b);
}

TEST_MAIN
