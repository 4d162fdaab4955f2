// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The endpoint key keeps other jobs out (P12). */
#include "support/harness.h"

static void open_with_key(struct node *node, const char *key, size_t len)
{
	node_open(node, OPTS(.endpoint.key = (uintptr_t)key, .endpoint.key_len = len));
}

static void expect_rejected(const struct node *from, const struct node *to)
{
	long long drops = counter("drop_bad_key");
	uint32_t peers = node_info(to).peers;

	post_send(from, node_lookup(from, &to->name), "x", 1, 1);
	CHECK_EQ(expect_completion(from, 1, -EKEYREJECTED).outcome, RDGRAM_OUTCOME_NEVER);
	expect_event(from, RDGRAM_EVENT_PEER_ENDED, -EKEYREJECTED);
	CHECK_GT(counter("drop_bad_key"), drops);
	CHECK_EQ(node_info(to).peers, peers);
	CHECK_EQ(node_info(to).messages, 0);
	expect_no_event(to);
}

TEST(only_the_same_key_gets_in)
{
	struct node server, friend, other, keyless;

	open_with_key(&server, "job 1", 5);
	open_with_key(&friend, "job 1", 5);
	open_with_key(&other, "job 2", 5);
	node_open(&keyless, NULL);
	node_connect(&friend, &server, NULL);
	expect_rejected(&other, &server);
	expect_rejected(&keyless, &server);
	expect_rejected(&server, &keyless);
	node_connect(&friend, &server, NULL);
}

TEST(every_byte_of_a_key_counts)
{
	char *key = buffer_alloc(RDGRAM_KEY_MAX);
	struct node zeros, same, shorter, last, keyless;

	open_with_key(&zeros, key, RDGRAM_KEY_MAX);
	open_with_key(&same, key, RDGRAM_KEY_MAX);
	open_with_key(&shorter, key, RDGRAM_KEY_MAX - 1);
	node_open(&keyless, NULL);
	/* The others have their own copy by now. */
	key[RDGRAM_KEY_MAX - 1] = 1;
	open_with_key(&last, key, RDGRAM_KEY_MAX);

	expect_rejected(&shorter, &zeros);
	expect_rejected(&last, &zeros);
	expect_rejected(&keyless, &zeros);
	node_connect(&same, &zeros, NULL);
}

TEST_MAIN
