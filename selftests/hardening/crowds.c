// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What many clients have been promised counts against a server's memory limit (P4). */
#include <sys/param.h>

#include "support/harness.h"

#define SERVER		"rdgram-server"
#define PORT		7400
#define BATCH		250

static struct rdgram_addr address;
static struct node clients;
static pid_t server;
/* To the server, and back. */
static int orders[2], answers[2];

/* Receives as many messages as it is told to, and otherwise nothing. */
static void serve(size_t limit, size_t len)
{
	char *buf;
	struct node node;
	long count = 0;

	cgroup_enter(SERVER, limit);
	node_open(&node, OPTS(.port = PORT, .endpoint.peer_timeout_ms = 3600000));
	do {
		/* Fresh memory, which a full cgroup answers with the OOM killer. */
		buf = pattern_alloc(limit / 16, 0);
		while (count) {
			int batch = count < BATCH ? count : BATCH;

			for (int i = 0; i < batch; i++)
				post_recv(&node, RDGRAM_ANY_PEER, buf, len, 1);
			for (int i = 0; i < batch; i++)
				CHECK_EQ(expect_completion(&node, 1, 0).len, len);
			count -= batch;
		}
		CHECK_EQ(write(answers[1], &count, sizeof(count)), sizeof(count));
	} while (read(orders[0], &count, sizeof(count)) == sizeof(count));
}

static void await_server(void)
{
	long answer;

	if (read(answers[0], &answer, sizeof(answer)) != sizeof(answer))
		FAIL("the server has gone, after %lld OOM kills",
		     cgroup_number(SERVER, "memory.events", "oom_kill"));
}

static void have_received(long count)
{
	CHECK_EQ(write(orders[1], &count, sizeof(count)), sizeof(count));
	await_server();
}

static void start(size_t limit, size_t len)
{
	CHECK_SYS(pipe(orders));
	CHECK_SYS(pipe(answers));
	server = child_fork();
	if (!server) {
		close(orders[1]);
		serve(limit, len);
		_exit(0);
	}
	close(answers[1]);
	await_server();
	address = address_of(NULL, PORT);
	node_open(&clients, OPTS(.queue.send_limit = MIB, .queue.peer_send_limit = MIB));
}

static void stop(void)
{
	close(orders[1]);
	child_join(server);
}

/* A new endpoint sends one message. Returns how that went. */
static int join(uint64_t *peer)
{
	struct node node;

	node_open_beside(&node, &clients, OPTS(.endpoint.peer_timeout_ms = 3600000));
	*peer = node_lookup(&node, &address);
	return rdgram_send(node.queue, *peer, NULL, 0, 0, patience());
}

static void burst(uint64_t peer, int count, const void *buf, size_t len)
{
	struct rdgram_sqe batch[BATCH];

	for (int i = 0; i < BATCH; i++)
		batch[i] = *SQE(.opcode = RDGRAM_OP_SEND, .flags = RDGRAM_F_TAGGED | RDGRAM_F_QUIET,
				.peer = peer, .buf = (uintptr_t)buf, .len = len, .tag = 1);
	while (count)
		count -= CHECK_OK(rdgram_submit(clients.queue, batch,
						count < BATCH ? count : BATCH));
}

/* Wait until no more is accepted. Returns what the server's queue then takes of its limit. */
static long long settled_charge(void)
{
	long long accepted;

	do {
		accepted = counter("rx_messages");
		sleep_ms(300 * slowdown());
	} while (counter("rx_messages") != accepted);
	return cgroup_number(SERVER, "memory.stat", "kernel");
}

/* What the allocator adds to @bytes of bodies, kept a page at a time. Only KASAN adds any. */
static long long redzones(size_t bytes)
{
	long page = sysconf(_SC_PAGESIZE);

	return bytes / page * (charged_slab_size(page) - page);
}

static void crowd_bursts(size_t limit, int nr_clients, int count, size_t len)
{
	uint64_t *peers = buffer_alloc(nr_clients * sizeof(*peers));
	const char *buf = pattern_alloc(len, 1);
	long long charge, extra;

	start(limit, len);
	for (int i = 0; i < nr_clients; i++)
		CHECK_OK(join(&peers[i]));
	for (int i = 0; i < nr_clients; i++)
		burst(peers[i], count, buf, len);
	charge = settled_charge();
	extra = redzones(MIN(limit / 4, len * count * nr_clients));
	note("the server is charged %lld KiB, %lld for redzones", charge / 1024, extra / 1024);
	have_received(0);
	CHECK_LT(charge - extra, limit / 2);
	CHECK_EQ(rdgram_flush(clients.queue, 0, 0, 0, NULL), -ETIMEDOUT);

	have_received((long)nr_clients * count);
	CHECK_EQ(rdgram_flush(clients.queue, 0, 0, patience(), NULL), 0);
	stop();
}

TEST(quiet_clients_that_burst_wait_for_envelopes)
{
	crowd_bursts(64 * MIB, 100, 2000, 8);
}

TEST(their_reserves_of_the_budget_fit_the_limit_together)
{
	crowd_bursts(16 * MIB, 250, 2, 32000);
}

TEST(newcomers_are_busy_once_memory_does_not_cover_their_first_credit)
{
	const size_t limit = 8 * MIB;
	uint64_t peers[1000];
	int count = 0, err;

	start(limit, 8);
	while (!(err = join(&peers[count])) && ++count < (int)ARRAY_SIZE(peers))
		burst(peers[count - 1], 15, "12345678", 8);
	note("%d clients are let in", count);
	have_received(0);
	CHECK_EQ(err, -EBUSY);
	CHECK_GT(count, 100);
	CHECK_LT(settled_charge(), limit / 2);
	have_received(15L * count);
	stop();
}

TEST(one_client_reaches_a_large_max_envelopes)
{
	const int count = repeats(300000);
	struct node node;

	node_open(&node, OPTS(.endpoint.max_envelopes = count));
	node_open(&clients, OPTS(.queue.send_limit = MIB, .queue.peer_send_limit = MIB));
	burst(node_lookup(&clients, &node.name), count, "12345678", 8);
	CHECK_EQ(rdgram_flush(clients.queue, 0, 0, patience(), NULL), 0);
	CHECK_EQ(node_info(&node).messages, count);
}

TEST_MAIN
