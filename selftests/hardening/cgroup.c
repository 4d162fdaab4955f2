// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Memory is the owner's, and an owner at its limit is slow, not dead (P5, P12). */
#include "support/harness.h"
#include "support/stream.h"

#define VICTIM		"rdgram-victim"
#define LIMIT		(32 * MIB)
#define PORT		7400
#define MAX_ENDPOINTS	8

FIXTURE(flooded) {
	struct node senders[MAX_ENDPOINTS];
	/* To the receiver, and back. */
	int go[2], ready[2];
};

FIXTURE_VARIANT(flooded) {
	int endpoints;
	size_t len;
	/* Messages for each endpoint. */
	int count;
	/* What the process leaves free of its limit, or 0 to take no memory of its own. */
	size_t headroom;
};

FIXTURE_VARIANT_ADD(flooded, one_endpoint) { 1, 128 * KIB, 512, 0 };
FIXTURE_VARIANT_ADD(flooded, many_endpoints) { MAX_ENDPOINTS, 128 * KIB, 64, 0 };
FIXTURE_VARIANT_ADD(flooded, nearly_full_already) { 1, 128 * KIB, 512, 3 * MIB };

FIXTURE_SETUP(flooded)
{
	CHECK_SYS(pipe(self->go));
	CHECK_SYS(pipe(self->ready));
}

FIXTURE_TEARDOWN(flooded)
{
	CHECK_EQ(cgroup_number(VICTIM, "memory.events", "oom_kill"), 0);
}

/* From here on the process takes no page fault, so only rdgram asks for memory. */
static void fill_cgroup(size_t headroom)
{
	CHECK_SYS(mlockall(MCL_CURRENT | MCL_FUTURE));
	buffer_alloc(LIMIT - headroom - cgroup_number(VICTIM, "memory.current", ""));
}

static void receive_later(int ready, int go, const struct _fixture_variant_flooded *variant)
{
	const int endpoints = variant->endpoints;
	const size_t len = variant->len;
	struct node nodes[MAX_ENDPOINTS];
	struct rdgram_cqe cqe;
	char *buf, byte = 0;

	cgroup_enter(VICTIM, LIMIT);
	buf = buffer_alloc(len);
	for (int i = 0; i < endpoints; i++)
		node_open(&nodes[i], OPTS(.port = PORT + i));
	for (int i = 0; i < endpoints; i++)
		WAIT_UNTIL(node_info(&nodes[i]).budget == LIMIT / 4 / endpoints);
	if (variant->headroom)
		fill_cgroup(variant->headroom);
	CHECK_EQ(write(ready, &byte, 1), 1);
	CHECK_EQ(read(go, &byte, 1), 1);

	for (int number = 0; number < variant->count; number++) {
		for (int i = 0; i < endpoints; i++) {
			memset(buf, 0, len);
			CHECK_OK(rdgram_recv(nodes[i].queue, nodes[i].endpoint, RDGRAM_ANY_PEER,
					     buf, len, 0, ~0ULL, &cqe, patience()));
			CHECK_EQ(cqe.tag, number);
			CHECK(pattern_matches(buf, len, 1));
		}
	}
}

static void bystander_transfers(void)
{
	pid_t pid = child_fork();
	struct node tx, rx;

	if (!pid) {
		cgroup_enter("rdgram-bystander", 8 * LIMIT);
		node_open(&tx, NULL);
		node_open(&rx, NULL);
		stream_between(&tx, node_lookup(&tx, &rx.name), &rx,
			       &(struct stream){ repeats(300), 0, 256 * KIB });
		_exit(0);
	}
	child_join(pid);
}

TEST_F(flooded, receiver_slows_and_loses_nothing)
{
	char *buf = pattern_alloc(variant->len, 1), byte = 0;
	pid_t pid = child_fork();
	long long charged;

	if (!pid) {
		receive_later(self->ready[1], self->go[0], variant);
		_exit(0);
	}
	close(self->ready[1]);
	CHECK_EQ(read(self->ready[0], &byte, 1), 1);

	for (int i = 0; i < variant->endpoints; i++) {
		struct rdgram_addr addr = address_of(NULL, PORT + i);
		struct node *node = &self->senders[i];

		node_open(node, OPTS(.endpoint.stall_ms = 300 * slowdown()));
		for (int number = 0; number < variant->count; number++)
			post_send(node, node_lookup(node, &addr), buf, variant->len, number);
	}
	expect_event(&self->senders[variant->endpoints - 1], RDGRAM_EVENT_PEER_STALLED, 0);
	if (variant->headroom)
		WAIT_UNTIL(cgroup_number(VICTIM, "memory.events", "max"));
	else
		WAIT_UNTIL(cgroup_number(VICTIM, "memory.stat", "kernel") > (long long)LIMIT / 5);
	bystander_transfers();
	charged = cgroup_number(VICTIM, "memory.current", "");
	note("the receiver is charged %lld KiB", charged / 1024);
	CHECK_LE(charged, LIMIT + LIMIT / 4);

	CHECK_EQ(write(self->go[1], &byte, 1), 1);
	child_join(pid);
	for (int i = 0; i < variant->endpoints; i++)
		for (int number = 0; number < variant->count; number++)
			CHECK_EQ(next_completion(&self->senders[i]).status, 0);
}

static long long kernel_charge(void)
{
	return cgroup_number(VICTIM, "memory.stat", "kernel");
}

/* Each endpoint is filled before the next opens, so each finds an even share that is taken. */
TEST(endpoints_that_open_one_after_another_share_one_quarter)
{
	const size_t len = 256 * KIB, count = LIMIT / 4 / len;
	struct node tx, rx[MAX_ENDPOINTS];
	char *buf = pattern_alloc(len, 1);
	uint64_t buffered = 0;

	node_open(&tx, NULL);
	cgroup_enter(VICTIM, LIMIT);
	for (int i = 0; i < MAX_ENDPOINTS; i++)
		node_open(&rx[i], NULL);
	cgroup_enter("rdgram-bystander", 0);
	for (int i = 0; i < MAX_ENDPOINTS; i++)
		CHECK_EQ(rdgram_endpoint_close(rx[i].queue, rx[i].endpoint, 0), 0);

	for (int i = 0; i < MAX_ENDPOINTS; i++) {
		node_open_beside(&rx[i], &rx[i], NULL);
		WAIT_UNTIL(node_info(&rx[i]).budget <= LIMIT / 4 / (i + 1));
		for (size_t n = 0; n < count; n++)
			post_send(&tx, node_lookup(&tx, &rx[i].name), buf, len, 1);
		WAIT_UNTIL(node_info(&rx[i]).messages == count);
		buffered += node_info(&rx[i]).buffered;
	}
	CHECK_EQ(buffered, LIMIT / 4);

	/* What the first gives back goes to the bodies that wait at the others. */
	for (size_t n = 0; n < count; n++)
		recv_pattern(&rx[0], RDGRAM_ANY_PEER, len, 1);
	for (int i = 1; i < MAX_ENDPOINTS; i++)
		WAIT_UNTIL(node_info(&rx[i]).buffered == LIMIT / 4 / MAX_ENDPOINTS);
}

TEST(a_cancel_needs_no_memory)
{
	struct node node;
	int err, posted = 0;

	cgroup_enter(VICTIM, LIMIT);
	node_open(&node, OPTS(.queue.recv_limit = MIB));
	fill_cgroup(2 * MIB);
	while (!(err = submit(&node, SQE(.opcode = RDGRAM_OP_RECV, .cookie = posted))))
		posted++;
	CHECK_EQ(err, -ENOMEM);
	CHECK_OK(rdgram_cancel(node.queue, 0));

	/* Nor does it open a way past the limit for other operations. */
	posted = 0;
	for (int i = 0; i < 400; i++) {
		CHECK_EQ(rdgram_cancel(node.queue, ~0ULL), -ENOENT);
		posted += !submit(&node, SQE(.opcode = RDGRAM_OP_RECV));
	}
	CHECK_LT(posted, 400);
	node_close(&node);
}

TEST(rings_operations_and_peers_are_charged_and_given_back)
{
	const long long many = 10000;
	long long start, before;
	struct node node;

	cgroup_enter(VICTIM, 0);
	start = kernel_charge();
	node_open(&node, OPTS(.queue.cq_entries = 65536, .queue.recv_limit = many));
	WAIT_UNTIL(kernel_charge() - start >= 65536 * (long long)sizeof(struct rdgram_cqe));

	before = kernel_charge();
	for (int i = 0; i < many; i++)
		post_recv(&node, RDGRAM_ANY_PEER, NULL, 0, i);
	WAIT_UNTIL(kernel_charge() - before > many * 128);

	before = kernel_charge();
	for (int i = 0; i < many; i++) {
		struct rdgram_addr addr = node.name;

		addr.id = 0;
		addr.port = 1 + i;
		node_lookup(&node, &addr);
	}
	WAIT_UNTIL(kernel_charge() - before > many * 512);

	node_close(&node);
	WAIT_UNTIL(kernel_charge() - start < (long long)MIB * slowdown());
}

TEST_MAIN
