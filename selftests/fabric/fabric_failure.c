// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Peers that die, leave, refuse or fall silent. */
#include "main.h"

static struct rank a, b;

/* The other rank is a child that waits to be killed. It buffers next to nothing. */
static pid_t fork_victim(void *context)
{
	pid_t pid = rank_fork(&a, RANK_OPTS(.budget = 4 * KIB, .context = context));

	if (pid)
		return pid;
	for (;;)
		pause();
}

/* Leave injected messages waiting for room at the receiver. */
static void inject_past_the_budget(void)
{
	char *out = buffer_alloc(32 * KIB);

	for (uint64_t tag = 0; tag < 8; tag++) {
		pattern_fill(out, 32 * KIB, tag);
		CHECK_OK(fi_tinject(a.ep, out, 32 * KIB, 0, tag));
	}
}

TEST(killing_a_rank_fails_the_pending_calls_within_two_seconds)
{
	char *out = buffer_alloc(MIB), text[200];
	pid_t pid = fork_victim(NULL);
	struct fi_cq_err_entry error;
	uint64_t deadline;

	CHECK_OK(fi_trecv(a.ep, NULL, 0, NULL, 0, 1, 0, &b));
	CHECK_OK(fi_tsend(a.ep, out, MIB, NULL, 0, 1, &a));
	expect_empty(a.tx);
	deadline = in_ms(2000);
	child_kill(pid);
	expect_error(a.rx, &b, FI_ECONNRESET);
	error = expect_error(a.tx, &a, FI_ECONNRESET);
	CHECK_LT(now(), deadline);

	CHECK_EQ(error.flags, FI_SEND | FI_TAGGED);
	CHECK_EQ(error.prov_errno, EOWNERDEAD);
	fi_cq_strerror(a.tx, error.prov_errno, error.err_data, text, sizeof(text));
	CHECK(!strcmp(text, rdgram_strerror(-EOWNERDEAD)));
	expect_empty(a.tx);
}

TEST(a_dead_rank_stays_dead_and_others_carry_on)
{
	child_kill(fork_victim(NULL));
	for (int i = 0; i < 3; i++) {
		CHECK_OK(fi_trecv(a.ep, NULL, 0, NULL, 0, 1, 0, &b));
		expect_error(a.rx, &b, FI_ECONNRESET);
		CHECK_OK(fi_tsend(a.ep, NULL, 0, NULL, 0, 1, NULL));
		expect_error(a.tx, NULL, FI_ECONNRESET);
		CHECK_EQ(fi_tinject(a.ep, NULL, 0, 0, 1), -FI_ECONNRESET);
	}
	rank_open(&b, NULL);
	rank_send(&a, rank_insert(&a, &b.name), 10, 1);
	rank_recv(&b, FI_ADDR_UNSPEC, 10, 1);
}

TEST(injecting_to_a_dead_rank_is_not_retried_for_ever)
{
	char *out = buffer_alloc(32 * KIB);
	pid_t pid = fork_victim(NULL);
	ssize_t err;

	do {
		err = fi_inject(a.ep, out, 32 * KIB, 0);
	} while (!err);
	CHECK_EQ(err, -FI_EAGAIN);
	child_kill(pid);
	WAIT_UNTIL(fi_inject(a.ep, out, 32 * KIB, 0) == -FI_ECONNRESET);
}

TEST(lost_injections_are_reported_with_the_endpoints_context)
{
	pid_t pid = fork_victim(&a);

	inject_past_the_budget();
	child_kill(pid);
	CHECK(expect_error(a.tx, &a, FI_ECONNRESET).flags & FI_SEND);
	expect_empty(a.tx);
}

TEST(lost_injections_with_no_context_fail_the_read)
{
	pid_t pid = fork_victim(NULL);
	struct fi_cq_tagged_entry entry;

	inject_past_the_budget();
	child_kill(pid);
	CHECK_EQ(fi_cq_sread(a.tx, &entry, 1, NULL, patience_ms()), -FI_ECONNRESET);
	expect_error(a.tx, NULL, FI_ECONNRESET);
	expect_empty(a.tx);
}

TEST(closing_delivers_injected_messages_which_outlive_the_sender)
{
	pid_t pid = rank_fork(&a, RANK_OPTS(.budget = 4 * KIB));

	if (!pid) {
		inject_past_the_budget();
		rank_close(&a);
		_exit(0);
	}
	sleep_ms(100);
	for (uint64_t tag = 1; tag < 8; tag++)
		rank_recv(&a, 0, 32 * KIB, tag);
	child_join(pid);

	CHECK_OK(fi_trecv(a.ep, NULL, 0, NULL, 0, 99, 0, &a));
	CHECK_EQ(expect_error(a.rx, &a, FI_ECONNRESET).prov_errno, EPIPE);
	rank_recv(&a, 0, 32 * KIB, 0);
	expect_empty(a.tx);
}

TEST(inserting_an_address_again_reaches_its_new_owner)
{
	struct rdgram_addr name = address_of(NULL, 7400);
	fi_addr_t addr;

	rank_open(&a, NULL);
	addr = rank_insert(&a, &name);
	CHECK_OK(fi_send(a.ep, NULL, 0, NULL, addr, &a));
	expect_error(a.tx, &a, FI_ECONNREFUSED);

	rank_open(&b, RANK_OPTS(.port = 7400));
	CHECK_OK(fi_av_remove(a.av, &addr, 1, 0));
	rank_send(&a, rank_insert(&a, &name), 10, 1);
	rank_recv(&b, FI_ADDR_UNSPEC, 10, 1);
}

TEST(only_ranks_with_the_same_key_meet)
{
	struct rank other;

	setenv("FI_RDGRAM_KEY", "this job", 1);
	rank_open(&a, NULL);
	rank_open(&other, RANK_OPTS(.key = "another job"));
	unsetenv("FI_RDGRAM_KEY");
	rank_open(&b, RANK_OPTS(.key = "this job"));

	rank_send(&b, rank_insert(&b, &a.name), 10, 1);
	CHECK_OK(fi_send(other.ep, NULL, 0, NULL, rank_insert(&other, &a.name), &other));
	expect_error(other.tx, &other, FI_EKEYREJECTED);
}

TEST(a_forked_child_closes_without_harm)
{
	pid_t pid;

	ranks_open(&a, &b, NULL);
	CHECK_OK(fi_trecv(b.ep, NULL, 0, NULL, 0, 1, 0, &b));
	pid = child_fork();
	if (!pid) {
		CHECK_EQ(fi_tinject(b.ep, NULL, 0, 0, 1), -FI_EPERM);
		rank_close(&b);
		_exit(0);
	}
	child_join(pid);
	CHECK_OK(fi_tinject(a.ep, NULL, 0, 0, 1));
	expect_entry(b.rx, &b);
}
