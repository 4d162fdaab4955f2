// SPDX-License-Identifier: GPL-2.0 OR MIT
/* An endpoint's limits: their defaults, their parameters, and what the log says at each. */
#include "main.h"

static struct rank a, b;

static ssize_t send_empty(void)
{
	return fi_tsend(a.ep, NULL, 0, NULL, 0, 1, &a);
}

static ssize_t inject(size_t len)
{
	static char out[32 * KIB];

	return fi_tinject(a.ep, out, len, 0, 1);
}

/* Reading the queue is what passes events on to the log. */
static void expect_log(struct rank *rank, const char *pattern)
{
	struct fi_cq_tagged_entry entry;

	WAIT_UNTIL((fi_cq_read(rank->tx, &entry, 1), log_count(pattern)));
}

TEST(the_modules_defaults_do_not_bound_unexpected_messages)
{
	const long long count = parameter("max_envelopes") + 1000;

	ranks_open(&a, &b, NULL);
	CHECK_GT(b.info->rx_attr->total_buffered_recv, parameter("budget"));
	for (long long i = 0; i < count; i++)
		CHECK_OK(send_empty());
	for (long long i = 0; i < count; i++)
		expect_entry(a.tx, &a);
}

TEST(limits_that_the_site_has_set_hold_unless_a_parameter_overrides_them)
{
	parameter_set("budget", 4 * KIB);
	parameter_set("max_envelopes", 16);
	parameter_set("stall_ms", 100);
	log_capture();
	ranks_open(&a, &b, NULL);
	CHECK_EQ(b.info->rx_attr->total_buffered_recv, 4 * KIB);
	for (int i = 0; i < 17; i++)
		CHECK_OK(send_empty());
	for (int i = 0; i < 16; i++)
		expect_entry(a.tx, &a);
	expect_log(&a, "*FI_RDGRAM_MAX_ENVELOPES*");

	setenv("FI_RDGRAM_MAX_ENVELOPES", "17", 1);
	ranks_open(&a, &b, NULL);
	for (int i = 0; i < 17; i++)
		CHECK_OK(send_empty());
	for (int i = 0; i < 17; i++)
		expect_entry(a.tx, &a);
}

TEST(many_operations_can_be_pending)
{
	ranks_open(&a, &b, NULL);
	for (unsigned long i = 0; i < repeats(70000); i++)
		CHECK_OK(fi_trecv(b.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, i, 0, &b));
	net_cut();
	for (unsigned long i = 0; i < repeats(20000); i++)
		CHECK_OK(fi_tinject(a.ep, NULL, 0, 0, i));
}

TEST(full_sides_are_named_once)
{
	setenv("FI_RDGRAM_TX_SIZE", "3", 1);
	setenv("FI_RDGRAM_RX_SIZE", "2", 1);
	log_capture();
	ranks_open(&a, &b, NULL);
	CHECK_EQ(a.info->tx_attr->size, 3);
	for (int i = 0; i < 5; i++) {
		CHECK_EQ(send_empty(), i < 3 ? 0 : -FI_EAGAIN);
		CHECK_EQ(fi_recv(a.ep, NULL, 0, NULL, 0, &a), i < 2 ? 0 : -FI_EAGAIN);
	}
	CHECK_EQ(log_count("* 3 pending sends; FI_RDGRAM_TX_SIZE *"), 1);
	CHECK_EQ(log_count("* 2 posted receives; FI_RDGRAM_RX_SIZE *"), 1);
	CHECK_EQ(log_count("*"), 2);
}

TEST(a_programs_sizes_override_the_parameters)
{
	setenv("FI_RDGRAM_TX_SIZE", "1", 1);
	ranks_open(&a, &b, RANK_OPTS(.tx_size = 2));
	CHECK_OK(send_empty());
	CHECK_OK(send_empty());
	CHECK_EQ(send_empty(), -FI_EAGAIN);
}

TEST(a_peers_share_of_sends_is_named)
{
	setenv("FI_RDGRAM_PEER_TX_SIZE", "2", 1);
	log_capture();
	ranks_open(&a, &b, NULL);
	net_cut();
	CHECK_OK(inject(8));
	CHECK_OK(send_empty());
	CHECK_EQ(inject(8), -FI_EAGAIN);
	CHECK_EQ(send_empty(), -FI_EAGAIN);
	CHECK_EQ(log_count("* 2 sends pending to one peer; FI_RDGRAM_PEER_TX_SIZE *"), 1);
}

TEST(a_full_window_is_named)
{
	setenv("FI_RDGRAM_WINDOW", "65536", 1);
	log_capture();
	ranks_open(&a, &b, NULL);
	net_cut();
	CHECK_OK(inject(32 * KIB));
	CHECK_OK(inject(32 * KIB));
	CHECK_EQ(inject(32 * KIB), -FI_EAGAIN);
	CHECK_EQ(log_count("* 65536 bytes injected for one peer; FI_RDGRAM_WINDOW *"), 1);
}

/* As a barrier's message must, when it follows sends that nobody receives yet. */
TEST(a_short_injection_passes_a_full_window)
{
	char text[8];

	parameter_set("window", 64 * KIB);
	ranks_open(&a, &b, RANK_OPTS(.budget = 4 * KIB));
	/* Two fit the sender's reserve at the receiver, and two fill the window. */
	for (int i = 0; i < 4; i++)
		WAIT_UNTIL(!inject(32 * KIB));
	pattern_fill(text, sizeof(text), 2);
	CHECK_OK(fi_tinject(a.ep, text, sizeof(text), 0, 2));
	memset(text, 0, sizeof(text));
	rank_recv(&b, 0, sizeof(text), 2);
	expect_empty(a.tx);
}

TEST(a_full_budget_is_named)
{
	setenv("FI_RDGRAM_BUDGET", "4096", 1);
	parameter_set("stall_ms", 100);
	log_capture();
	ranks_open(&a, &b, NULL);
	CHECK_EQ(b.info->rx_attr->total_buffered_recv, 4096);
	CHECK_OK(fi_tsend(a.ep, pattern_alloc(MIB, 1), MIB, NULL, 0, 1, &a));
	expect_log(&a, "*FI_RDGRAM_BUDGET*");
	rank_recv(&b, 0, MIB, 1);
}

TEST(the_limit_of_envelopes_is_named)
{
	setenv("FI_RDGRAM_MAX_ENVELOPES", "16", 1);
	parameter_set("stall_ms", 100);
	log_capture();
	ranks_open(&a, &b, NULL);
	for (int i = 0; i < 40; i++)
		CHECK_OK(inject(0));
	expect_log(&a, "*FI_RDGRAM_MAX_ENVELOPES*");
	CHECK_EQ(log_count("*FI_RDGRAM_BUDGET*"), 0);
}

TEST(the_limit_of_peers_is_named_at_both_ends)
{
	struct rank late;

	setenv("FI_RDGRAM_MAX_PEERS", "1", 1);
	log_capture();
	ranks_open(&a, &b, NULL);
	rank_open(&late, NULL);
	CHECK_EQ(fi_send(a.ep, NULL, 0, NULL, rank_insert(&a, &late.name), &a), -FI_ENOSPC);
	CHECK_EQ(log_count("* 1 peers; FI_RDGRAM_MAX_PEERS *"), 1);

	CHECK_OK(fi_send(late.ep, NULL, 0, NULL, rank_insert(&late, &a.name), &late));
	expect_error(late.tx, &late, FI_EBUSY);
	expect_log(&late, "cannot reach *FI_RDGRAM_MAX_PEERS*");
	expect_log(&a, "*endpoint *refused*FI_RDGRAM_MAX_PEERS*");
}
