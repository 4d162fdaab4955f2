// SPDX-License-Identifier: GPL-2.0 OR MIT
/* How long a transfer stops when its path fails, by a clock that counts instructions. */
#include "support/harness.h"
#include "common.h"

#define SHAPE		"rate 20mbit delay 1ms"
#define LEN		(4 * KIB)
/* The clock leaps while programs are read from the host, which has a limit of its own. */
#define LIMIT_S		100000

FIXTURE(gap) {
	struct pair pair;
};

FIXTURE_SETUP(gap)
{
}

FIXTURE_TEARDOWN(gap)
{
}

static void expect_gap(struct pair *pair, const char *command, uint64_t limit_ms)
{
	struct meter *meter = &pair->traffic.meter;

	pair_connect(pair);
	traffic_start(&pair->traffic, &pair->a, pair->peer, &pair->b, LEN);
	meter_await(meter, MIB);
	meter->gap = 0;
	shell("%s", command);
	meter_await(meter, MIB);
	note("the longest gap was %llu ms", meter->gap / MSEC);
	CHECK_LE(meter->gap, limit_ms * MSEC);
	pair_stop(pair);
}

static void open_routed(struct pair *pair)
{
	shell(NETWORK "routes " SHAPE);
	host_open(&pair->a, "a", NULL, NULL);
	host_open(&pair->b, "b", link_host("b", 1, false), NULL);
}

TEST_F_TIMEOUT(gap, one_of_two_links_drops_everything, LIMIT_S)
{
	struct pair *pair = &self->pair;

	shell(NETWORK "links " SHAPE);
	host_open(&pair->a, "a", NULL, NULL);
	host_open(&pair->b, "b", NULL, NULL);
	host_add(&pair->a, "a", address_of(link_host("a", 1, false), 0));
	host_add(&pair->b, "b", address_of(link_host("b", 1, false), 0));
	expect_gap(pair, NETWORK "shape 0 loss 100%", 50);
	CHECK_EQ(paths_in(&pair->a, pair->peer, &pair->b.name, ANSWERING), 0);
}

TEST_F_TIMEOUT(gap, the_ecmp_route_in_use_dies, LIMIT_S)
{
	struct pair *pair = &self->pair;

	open_routed(pair);
	expect_gap(pair, NETWORK "shape $(" NETWORK "busiest) loss 100%", 1000);
	CHECK_GT(paths_in(&pair->a, pair->peer, NULL, ANY_STATE), 1);
}

TEST_F_TIMEOUT(gap, a_nat_forgets_its_mapping, LIMIT_S)
{
	struct rdgram_path_info info;
	struct pair *pair = &self->pair;
	bool moved = false;

	open_routed(pair);
	shell(NETWORK "nat 20000-20999");
	expect_gap(pair, NETWORK "nat 30000-30999", 1000);
	for (uint32_t i = 0; path_at(&pair->b, pair->back, i, &info); i++)
		moved |= info.state == RDGRAM_PATH_LIVE && info.remote.port >= 30000;
	CHECK(moved);
}

TEST_MAIN
