// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A receive's new pages go where the owner's own would. Processor N must be on node N. */
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "support/harness.h"
#include "common.h"

#define PAGES	1024
#define NODES	2

FIXTURE(fresh_pages) {
	struct node tx, rx;
	uint64_t peer;
};

FIXTURE_VARIANT(fresh_pages) {
	bool asleep;
	bool shared;
};

FIXTURE_VARIANT_ADD(fresh_pages, owner_waits) { false, false };
FIXTURE_VARIANT_ADD(fresh_pages, owner_sleeps) { true, false };
FIXTURE_VARIANT_ADD(fresh_pages, shared_memory) { false, true };

FIXTURE_SETUP(fresh_pages)
{
	CHECK_SYS(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	node_open(&self->tx, NULL);
	node_open(&self->rx, NULL);
	self->peer = node_connect(&self->tx, &self->rx, NULL);
}

FIXTURE_TEARDOWN(fresh_pages)
{
}

static void run_on(int node)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(node, &set);
	CHECK_SYS(sched_setaffinity(0, sizeof(set), &set));
}

static void policy_set(int mode, unsigned long nodes)
{
	CHECK_SYS(syscall(SYS_set_mempolicy, mode, &nodes, NODES + 1));
}

/* Receive a message, and count its pages that are on @node. */
static int pages_on(SELF(fresh_pages), VARIANT(fresh_pages), int node)
{
	const size_t page = getpagesize(), len = PAGES * page;
	char *buf = variant->shared ? shared_alloc(len) : buffer_alloc(len);
	int count = 0, found;

	post_recv(&self->rx, RDGRAM_ANY_PEER, buf, len, 1);
	post_send(&self->tx, self->peer, pattern_alloc(len, 1), len, 1);
	if (variant->asleep)
		CHECK_EQ(completion_while_asleep(&self->rx).status, 0);
	else
		expect_completion(&self->rx, 1, 0);
	expect_completion(&self->tx, 1, 0);

	for (size_t at = 0; at < len; at += page) {
		CHECK_SYS(syscall(SYS_get_mempolicy, &found, NULL, 0, buf + at,
				  MPOL_F_NODE | MPOL_F_ADDR));
		count += found == node;
	}
	return count;
}

TEST_F(fresh_pages, are_on_the_owners_node)
{
	for (int node = 0; node < NODES; node++) {
		run_on(node);
		CHECK_EQ(pages_on(self, variant, node), PAGES);
	}
}

TEST_F(fresh_pages, are_on_the_node_that_the_owner_is_bound_to)
{
	for (int node = 0; node < NODES; node++) {
		run_on(!node);
		policy_set(MPOL_BIND, 1 << node);
		CHECK_EQ(pages_on(self, variant, node), PAGES);
	}
}

TEST_F(fresh_pages, are_on_the_nearest_of_the_nodes_that_it_is_bound_to)
{
	policy_set(MPOL_BIND, (1 << NODES) - 1);
	for (int node = 0; node < NODES; node++) {
		run_on(node);
		CHECK_EQ(pages_on(self, variant, node), PAGES);
	}
}

TEST_F(fresh_pages, are_interleaved_if_the_owners_are)
{
	policy_set(MPOL_INTERLEAVE, (1 << NODES) - 1);
	CHECK_EQ(pages_on(self, variant, 0), PAGES / NODES);
}

TEST_MAIN
