// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Dumps of many pages, also while what they list comes and goes. */
#include <sys/stat.h>

#include "support/harness.h"

#include "family.h"

#define PEERS	2000
#define ITEMS	1000
#define A_USER	60001

static struct family family;
static struct node a, b;
static uint8_t seen[PEERS + 1];

static uint64_t look_up_nobody(unsigned int i)
{
	struct rdgram_addr addr = address_of(NULL, 20000 + i);

	return node_lookup(&a, &addr);
}

/* Read up to @most messages, none of which may repeat the value of @attr. */
static int see(enum rdgram_attr attr, int most)
{
	int count = 0;

	while (count < most && CHECK_OK(family_next(&family))) {
		CHECK_LE(family_number(&family, attr), PEERS);
		CHECK_EQ(seen[family_number(&family, attr)]++, 0);
		count++;
	}
	return count;
}

static void begin(uint8_t cmd)
{
	family_open(&family);
	family_dump(&family, cmd);
}

TEST(a_dump_of_2000_peers_is_complete)
{
	node_open(&a, NULL);
	for (int i = 0; i < PEERS; i++)
		look_up_nobody(i);
	begin(RDGRAM_CMD_PEER_GET);
	CHECK_EQ(see(RDGRAM_A_PEER, INT32_MAX), PEERS);
	shell("test $(rdgram peers -p %d | grep -c ' idle ') = %d", getpid(), PEERS);
	shell("test $(grep -c . /sys/kernel/debug/rdgram/peers) = %d", PEERS);
}

TEST(a_dump_of_many_paths_is_complete_and_only_for_their_user)
{
	const int count = 30 * RDGRAM_FLOWS_MAX;

	/* An end that has no use for further flows forgets them after a while. */
	node_open(&b, OPTS(.endpoint.flows = RDGRAM_FLOWS_MAX));
	node_open(&a, NULL);
	for (int i = 0; i < count; i += RDGRAM_FLOWS_MAX) {
		node_open_beside(&a, &a, OPTS(.endpoint.flows = RDGRAM_FLOWS_MAX));
		node_connect(&a, &b, NULL);
	}
	family_open(&family);
	WAIT_UNTIL(family_count(&family, RDGRAM_CMD_PATH_GET) == 2 * count);
	family_dump(&family, RDGRAM_CMD_PATH_GET);
	for (int i = 0; CHECK_OK(family_next(&family)); i++)
		CHECK_EQ(family_number(&family, RDGRAM_A_PATH_INDEX), i % RDGRAM_FLOWS_MAX);

	CHECK_SYS(setresuid(A_USER, A_USER, A_USER));
	family_open(&family);
	CHECK_EQ(family_count(&family, RDGRAM_CMD_PATH_GET), 0);
}

TEST(peers_that_stay_are_listed_once_while_others_go)
{
	node_open(&a, NULL);
	for (int i = 1; i <= ITEMS; i++)
		CHECK_EQ(look_up_nobody(i), i);
	begin(RDGRAM_CMD_PEER_GET);
	see(RDGRAM_A_PEER, 100);
	for (int i = 1; i <= ITEMS; i++)
		if (i % 3)
			CHECK_OK(rdgram_discard(a.queue, 0, i, NULL));
	see(RDGRAM_A_PEER, INT32_MAX);
	for (int i = 3; i <= ITEMS; i += 3)
		CHECK_EQ(seen[i], 1);
	CHECK_EQ(seen[ITEMS], 0);
}

/* The kernel is a page or two ahead of the reader, so its place is among the first half. */
TEST(a_dump_goes_on_when_the_receive_at_its_place_is_cancelled)
{
	node_open(&a, NULL);
	for (int i = 0; i < ITEMS; i++)
		post_recv(&a, RDGRAM_ANY_PEER, NULL, 0, i);
	begin(RDGRAM_CMD_OP_GET);
	see(RDGRAM_A_COOKIE, 10);
	for (int i = 0; i < ITEMS / 2; i++)
		CHECK_OK(rdgram_cancel(a.queue, i));
	post_recv(&a, RDGRAM_ANY_PEER, NULL, 0, ITEMS);
	see(RDGRAM_A_COOKIE, INT32_MAX);
	CHECK(all_bytes_are(seen + ITEMS / 2, ITEMS / 2, 1));
	CHECK_EQ(seen[ITEMS / 2 - 1], 0);
	CHECK_EQ(seen[ITEMS], 0);
}

static void stage_messages(void)
{
	uint64_t peer;

	node_open(&a, NULL);
	node_open(&b, NULL);
	peer = node_connect(&a, &b, NULL);
	for (int i = 0; i < ITEMS; i++)
		post_send(&a, peer, NULL, 0, i);
	CHECK_OK(rdgram_flush(a.queue, 0, peer, patience(), NULL));
	begin(RDGRAM_CMD_OP_GET);
	see(RDGRAM_A_TAG, 10);
	CHECK_EQ(family_number(&family, RDGRAM_A_KIND), RDGRAM_ITEM_MESSAGE);
}

TEST(a_dump_goes_on_when_the_message_at_its_place_is_received)
{
	stage_messages();
	for (int i = 0; i < ITEMS / 2; i++)
		recv_pattern(&b, RDGRAM_ANY_PEER, 0, i);
	see(RDGRAM_A_TAG, INT32_MAX);
	CHECK(all_bytes_are(seen + ITEMS / 2, ITEMS / 2, 1));
	CHECK_EQ(seen[ITEMS / 2 - 1], 0);
}

TEST(a_dump_outlives_the_peer_at_its_place)
{
	stage_messages();
	CHECK_OK(rdgram_discard(b.queue, b.endpoint, 0, NULL));
	CHECK_LT(see(RDGRAM_A_TAG, INT32_MAX), ITEMS / 2);
}

TEST(a_dump_outlives_the_queue_at_its_place)
{
	stage_messages();
	node_close(&b);
	CHECK_LT(see(RDGRAM_A_TAG, INT32_MAX), ITEMS / 2);
}

TEST(an_abandoned_dump_leaves_the_messages_unharmed)
{
	stage_messages();
	family_close(&family);
	for (int i = 0; i < ITEMS; i++)
		recv_pattern(&b, RDGRAM_ANY_PEER, 0, i);
}

TEST(only_root_can_add_to_16_unfinished_dumps_of_an_endpoint)
{
	static struct family paused[16];

	CHECK_SYS(chmod("/dev/rdgram", 0666));
	CHECK_SYS(setresuid(A_USER, A_USER, 0));
	node_open(&a, NULL);
	for (int i = 0; i < ITEMS; i++)
		post_recv(&a, RDGRAM_ANY_PEER, NULL, 0, i);
	for (size_t i = 0; i < ARRAY_SIZE(paused); i++) {
		family_open(&paused[i]);
		family_dump(&paused[i], RDGRAM_CMD_OP_GET);
	}
	family_open(&family);
	CHECK_EQ(family_count(&family, RDGRAM_CMD_OP_GET), -EBUSY);

	CHECK_SYS(setresuid(0, 0, 0));
	family_open(&family);
	CHECK_EQ(family_count(&family, RDGRAM_CMD_OP_GET), ITEMS);
	CHECK_EQ(family_finish(&paused[0]), ITEMS);
}

TEST(pending_sends_and_flushes_are_each_listed_once)
{
	uint64_t peer;

	net_up(false);
	node_open(&a, OPTS(.ns = "a", .endpoint.peer_timeout_ms = 3600000));
	node_open(&b, OPTS(.ns = "b"));
	peer = node_connect(&a, &b, NULL);
	net_cut();
	for (int i = 0; i < ITEMS / 2; i++) {
		post_send(&a, peer, NULL, 0, i);
		CHECK_OK(rdgram_flush_async(a.queue, 0, i % 2 ? peer : 0, ITEMS / 2 + i));
	}
	net_enter("a");
	begin(RDGRAM_CMD_OP_GET);
	CHECK_EQ(see(RDGRAM_A_COOKIE, INT32_MAX), ITEMS);
}

TEST(regions_that_stay_are_listed_once_while_others_go)
{
	struct rdgram_region region = { .size = sizeof(region), .flags = RDGRAM_REGION_KEY };

	node_open(&a, NULL);
	region.endpoint = a.endpoint;
	for (region.key = 0; region.key < ITEMS; region.key++)
		CHECK_OK(rdgram_region_register(a.queue, &region));
	begin(RDGRAM_CMD_REGION_GET);
	see(RDGRAM_A_REGION_KEY, 100);
	for (int i = 0; i < ITEMS; i++)
		if (i % 3)
			CHECK_OK(rdgram_region_deregister(a.queue, a.endpoint, i));
	see(RDGRAM_A_REGION_KEY, INT32_MAX);
	for (int i = 0; i < ITEMS; i += 3)
		CHECK_EQ(seen[i], 1);
	CHECK_EQ(seen[ITEMS - 2], 0);
}

TEST(the_last_256_endings_outlive_their_endpoint)
{
	const int count = 300;

	node_open(&a, NULL);
	for (int i = 0; i < count; i++) {
		post_send(&a, look_up_nobody(i), NULL, 0, i);
		expect_completion(&a, i, -ECONNREFUSED);
	}
	node_close(&a);
	begin(RDGRAM_CMD_ENDING_GET);
	for (int i = count - 256; i < count; i++) {
		CHECK_EQ(family_next(&family), 1);
		CHECK_EQ(family_number(&family, RDGRAM_A_PEER), i + 1);
		CHECK_EQ((int)family_number(&family, RDGRAM_A_STATUS), -ECONNREFUSED);
		CHECK_EQ(family_number(&family, RDGRAM_A_SENDS), 1);
		CHECK_EQ(family_number(&family, RDGRAM_A_PID), getpid());
	}
	CHECK_EQ(family_next(&family), 0);
}

TEST_MAIN
