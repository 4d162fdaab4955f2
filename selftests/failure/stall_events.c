// SPDX-License-Identifier: GPL-2.0 OR MIT
/* P10: a stall says why, and ends nothing. More are in cut_link.c and stuck_buffers.c. */
#include <string.h>

#include "support/harness.h"
#include "common.h"

#define ENVELOPES	64
#define FLOOD		1000

FIXTURE(stall) {
	struct node near, far;
	uint64_t peer;
};

FIXTURE_SETUP(stall)
{
	watched_open(&self->near, OPTS(.endpoint.stall_ms = STALL_MS));
}

FIXTURE_TEARDOWN(stall)
{
}

static void connect_far(SELF(stall), const struct node_opts *opts)
{
	node_open(&self->far, opts);
	self->peer = node_connect(&self->near, &self->far, NULL);
	forget_stalls(&self->near);
}

TEST_F(stall, with_no_receive_is_raised_once_and_again_after_progress)
{
	connect_far(self, OPTS(STINGY));
	for (int i = 0; i < 2; i++) {
		uint64_t due = now() + STALL_MS * MSEC;

		post_stuck_send(&self->near, self->peer, i);
		expect_stall(&self->near, self->peer, RDGRAM_STALL_NO_RECEIVE);
		CHECK_GE(now(), due);
		sleep_ms(2 * STALL_MS);
		expect_nothing_announced(&self->near);

		recv_pattern(&self->far, RDGRAM_ANY_PEER, STUCK_LEN, i);
		expect_completion(&self->near, i, 0);
		CHECK_EQ(peer_info(&self->near, self->peer).stall, RDGRAM_STALL_NONE);
		forget_stalls(&self->near);
	}
}

static void expect_limit(SELF(stall), uint64_t uncredited, const char *words)
{
	char text[RDGRAM_EVENT_STRLEN];
	struct rdgram_event event;

	do {
		event = expect_event(&self->near, RDGRAM_EVENT_PEER_STALLED, 0);
	} while (event.stall != RDGRAM_STALL_NO_RECEIVE);
	CHECK_EQ(event.count, uncredited);
	CHECK_OK(rdgram_event_format(&event, text, sizeof(text)));
	CHECK(strstr(text, words));
}

TEST_F(stall, names_the_budget)
{
	connect_far(self, OPTS(STINGY));
	post_stuck_send(&self->near, self->peer, 1);
	expect_limit(self, 0, "budget");
}

TEST_F(stall, names_the_limit_of_envelopes)
{
	connect_far(self, OPTS(.endpoint.max_envelopes = ENVELOPES));
	for (int i = 0; i < ENVELOPES; i++)
		send_pattern(&self->near, self->peer, 0, i);
	forget_stalls(&self->near);
	post_send(&self->near, self->peer, NULL, 0, 1);
	expect_limit(self, 1, "envelopes");
}

TEST_F(stall, needs_a_pending_send)
{
	connect_far(self, NULL);
	post_recv(&self->near, self->peer, NULL, 0, 1);
	sleep_ms(2 * STALL_MS);
	expect_nothing_announced(&self->near);
}

TEST_F(stall, in_the_handshake_is_for_lack_of_acknowledgements)
{
	struct rdgram_addr silent = silent_address();
	uint64_t peer = node_lookup(&self->near, &silent);

	post_send(&self->near, peer, NULL, 0, 1);
	expect_stall(&self->near, peer, RDGRAM_STALL_NO_ACK);
}

TEST_F(stall, comes_before_the_ending)
{
	connect_far(self, OPTS(STINGY));
	post_stuck_send(&self->near, self->peer, 1);
	WAIT_UNTIL(peer_info(&self->near, self->peer).stall);
	node_close(&self->far);
	expect_completion(&self->near, 1, -EPIPE);
	expect_announced(&self->near, RDGRAM_EVENT_PEER_STALLED, 0);
	expect_announced(&self->near, RDGRAM_EVENT_PEER_ENDED, -EPIPE);
	expect_nothing_announced(&self->near);
}

static void flood(SELF(stall), size_t len)
{
	struct rdgram_endpoint_info info;
	const struct rdgram_cqe *cqes;
	char *bufs = buffer_alloc(FLOOD * len);

	connect_far(self, OPTS(STINGY, .endpoint.max_envelopes = ENVELOPES));
	for (int i = 0; i < FLOOD; i++) {
		pattern_fill(bufs + i * len, len, i);
		post_send(&self->near, self->peer, bufs + i * len, len, i);
	}
	expect_stall(&self->near, self->peer, RDGRAM_STALL_NO_RECEIVE);
	info = node_info(&self->far);
	CHECK_LE(info.messages, ENVELOPES);
	CHECK_LE(info.buffered, info.budget + 64 * KIB);
	CHECK_GE(peer_info(&self->near, self->peer).sends, FLOOD - ENVELOPES);

	for (int i = 0; i < FLOOD; i++)
		recv_pattern(&self->far, RDGRAM_ANY_PEER, len, i);
	cqes = reap_each_once(&self->near, FLOOD);
	for (int i = 0; i < FLOOD; i++)
		CHECK_EQ(cqes[i].status, 0);
	CHECK_EQ(node_info(&self->far).messages, 0);
}

TEST_F(stall, of_a_flood_of_empty_messages_loses_nothing)
{
	flood(self, 0);
}

TEST_F(stall, of_a_flood_of_small_messages_loses_nothing)
{
	flood(self, 1500);
}

/*
 * A queue stays charged to the cgroup that it was opened in. The process moves
 * out, so that the limit starves the queue and kills nothing.
 */
TEST_F(stall, for_lack_of_memory_passes_when_the_limit_is_raised)
{
	const char *max = "/sys/fs/cgroup/starved/memory.max";
	const size_t len = 2 * MIB;

	cgroup_enter("starved", 0);
	connect_far(self, OPTS(.endpoint.window = 64 * KIB));
	/* With this much ballast the message fits the budget, a quarter of the limit. */
	pattern_alloc(4 * len, 0);
	cgroup_enter("fed", 0);
	CHECK_OK(file_write(max, "%lld", cgroup_number("starved", "memory.current", "")));

	post_send(&self->near, self->peer, pattern_alloc(len, 1), len, 1);
	expect_stall(&self->near, self->peer, RDGRAM_STALL_NO_MEMORY);
	CHECK_OK(file_write(max, "max"));
	expect_completion(&self->near, 1, 0);
	recv_pattern(&self->far, RDGRAM_ANY_PEER, len, 1);
}

TEST_MAIN
