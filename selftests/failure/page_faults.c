// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Who serves a buffer's page faults, and how many can be stuck. */
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "support/harness.h"
#include "common.h"

#define LEN		(64 * KIB)
#define QUEUE_WORKERS	4
#define USER_WORKERS	64
#define OTHER_USER	4000

/* Each queue sends from @trap to the endpoints in @far, so each send is a fault of its own. */
FIXTURE(faults) {
	struct node far[QUEUE_WORKERS];
	struct trap trap;
	int stuck;
};

FIXTURE_SETUP(faults)
{
	node_open(&self->far[0], NULL);
	for (int i = 1; i < QUEUE_WORKERS; i++)
		node_open_beside(&self->far[i], &self->far[0], NULL);
	trap_set(&self->trap, LEN);
}

FIXTURE_TEARDOWN(faults)
{
}

static void open_stuck_queue(SELF(faults), struct node *node, int faults)
{
	node_open(node, NULL);
	for (int i = 0; i < faults; i++)
		post_send(node, greet(node, &self->far[i].name), self->trap.buf, LEN, 1);
}

static void expect_stuck(SELF(faults), int count)
{
	WAIT_UNTIL((self->stuck += trap_take_faults(&self->trap)) >= count);
	sleep_ms(100);
	CHECK_EQ(self->stuck + trap_take_faults(&self->trap), count);
}

/* Only a worker serves a fault in shared memory. */
static void check_a_new_queue_is_served(void)
{
	void *buf = shared_alloc(LEN);
	struct node tx, rx;

	node_open(&tx, NULL);
	node_open(&rx, NULL);
	post_recv(&rx, RDGRAM_ANY_PEER, buf, LEN, 2);
	post_send(&tx, node_lookup(&tx, &rx.name), pattern_alloc(LEN, 2), LEN, 2);
	expect_completion(&rx, 2, 0);
	CHECK(pattern_matches(buf, LEN, 2));
}

TEST_F(faults, stuck_on_eight_queues_do_not_hold_up_a_ninth)
{
	struct node node;

	for (int i = 0; i < 8; i++)
		open_stuck_queue(self, &node, QUEUE_WORKERS);
	expect_stuck(self, 8 * QUEUE_WORKERS);
	check_a_new_queue_is_served();
}

TEST_F(faults, of_one_user_leave_workers_for_another)
{
	struct node nodes[USER_WORKERS + 8];
	pid_t pid;

	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++)
		open_stuck_queue(self, &nodes[i], 1);
	expect_stuck(self, USER_WORKERS);

	pid = child_fork();
	if (!pid) {
		CHECK_SYS(chmod("/dev/rdgram", 0666));
		CHECK_SYS(setuid(OTHER_USER));
		check_a_new_queue_is_served();
		_exit(0);
	}
	child_join(pid);

	trap_answer(&self->trap, pattern_alloc(LEN, 1));
	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++)
		expect_completion(&nodes[i], 1, 0);
}

static long own_faults(void)
{
	struct rusage usage;

	CHECK_SYS(getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_minflt;
}

/* Returns how many faults this thread took. */
static long receive_into_fresh_pages(const struct node *tx, const struct node *rx, size_t len)
{
	void *buf = buffer_alloc(len);
	long faults;

	send_pattern(tx, node_lookup(tx, &rx->name), len, 3);
	faults = own_faults();
	post_recv(rx, RDGRAM_ANY_PEER, buf, len, 3);
	expect_completion(rx, 3, 0);
	faults = own_faults() - faults;
	CHECK(pattern_matches(buf, len, 3));
	CHECK_SYS(munmap(buf, len));
	return faults;
}

/* A worker steps in if the owner loses its processor for a tick, so this may take a few tries. */
TEST(an_owner_that_is_present_takes_its_own_faults)
{
	const long pages = 64;
	struct node tx, rx;

	CHECK_SYS(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	node_open(&tx, NULL);
	node_open(&rx, NULL);
	WAIT_UNTIL(receive_into_fresh_pages(&tx, &rx, pages * getpagesize()) >= pages);
}

TEST_MAIN
