// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Packets that cannot be copied on, because a byte before them is missing, stay bounded (P12). */
#include "mock.h"
#include "support/harness.h"
#include "support/stream.h"

#define OWNER		"rdgram-hoarder"
#define HELD		MIB
#define LIMIT		(8 * MIB)
#define PAYLOAD		1200
#define PACKETS		48	/* of a message, within the part that needs no grant */
#define MESSAGES	16	/* from a peer, within its first credit */
#define PEERS		24

/* Sends 21 MiB, for which the receiver has receives posted and room in its window. */
static void send_with_holes(const struct node *node)
{
	struct packet packet;
	struct mock mock;

	for (int peer = 0; peer < PEERS; peer++) {
		mock_open(&mock, node);
		mock.id += peer;
		mock_connect(&mock);
		for (int n = 0; n < MESSAGES * PACKETS; n++) {
			packet = mock_bytes(&mock, n / PACKETS, 1 + n % PACKETS * PAYLOAD,
					    1 + PACKETS * PAYLOAD, PAYLOAD);
			mock_send(&mock, &packet);
		}
		close(mock.fd);
	}
}

/* Opens @node with memory that is charged to OWNER, and leaves the process outside it. */
static void open_hoarder(struct node *node, size_t limit)
{
	char *buf = buffer_alloc(64 * KIB);

	parameter_set("user_held", HELD);
	cgroup_enter(OWNER, limit);
	node_open(node, OPTS(.endpoint.window = 64 * MIB, .endpoint.peer_timeout_ms = 3600000));
	cgroup_enter("rdgram-bystander", 0);
	for (int i = 0; i < PEERS * MESSAGES; i++)
		CHECK_OK(submit(node, SQE(.opcode = RDGRAM_OP_RECV, .buf = (uintptr_t)buf,
					  .len = 64 * KIB)));
}

TEST(past_the_users_share_they_are_charged)
{
	const long long sent = PEERS * MESSAGES * PACKETS * PAYLOAD;
	long long drops = counter("drop_no_memory");
	struct node node;

	open_hoarder(&node, 0);
	send_with_holes(&node);
	WAIT_UNTIL(cgroup_number(OWNER, "memory.stat", "kernel") > sent - 2 * (long long)HELD);
	CHECK_EQ(counter("drop_no_memory"), drops);
}

TEST(at_the_cgroups_limit_they_are_dropped_and_other_queues_go_on)
{
	long long drops = counter("drop_no_memory");
	struct node node, tx, rx;

	open_hoarder(&node, LIMIT);
	send_with_holes(&node);
	CHECK_GT(counter("drop_no_memory") - drops,
		 PEERS * MESSAGES * PACKETS - (LIMIT + 2 * HELD) / PAYLOAD);
	CHECK_LE(cgroup_number(OWNER, "memory.current", ""), LIMIT + LIMIT / 8);

	node_open(&tx, NULL);
	node_open(&rx, NULL);
	stream_between(&tx, node_lookup(&tx, &rx.name), &rx,
		       &(struct stream){ repeats(100), 0, MIB });
}

TEST_MAIN
