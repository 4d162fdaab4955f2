// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Each limit has its own error, and asking for ten times as much costs nothing more. */
#include <sys/resource.h>
#include <sys/stat.h>

#include "support/harness.h"
#include "support/raw.h"

#define NOISE		(4 * MIB * slowdown())
#define A_USER		60001
#define ANOTHER_USER	60002

/* Take @limit of something, and be refused nine times as many more. */
static void exceed(int (*take)(void *arg, long number), void *arg, long limit, int error)
{
	long long start = kernel_memory(), full;
	long i;

	for (i = 0; i < limit; i++)
		CHECK_OK(take(arg, i));
	full = kernel_memory();
	for (unsigned long left = repeats(9 * limit); left; left--)
		CHECK_EQ(take(arg, i++), error);
	note("%ld took %lld KiB, and the refusals %lld KiB", limit, (full - start) / 1024,
	     (kernel_memory() - full) / 1024);
	CHECK_LT(kernel_memory() - full, NOISE);
}

static void check_range(size_t offset, size_t size, uint64_t low, uint64_t high)
{
	const uint64_t values[] = { low, high, low - 1, high + 1 };

	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		struct node_opts opts = {};
		void *field = (char *)&opts + offset;
		struct node node;
		int err;

		if (size == sizeof(uint64_t))
			*(uint64_t *)field = values[i];
		else
			*(uint32_t *)field = values[i];
		err = node_try_open(&node, &opts);
		if (err != (i < 2 || !values[i] ? 0 : -EINVAL))
			FAIL("%llu at offset %zu gave %d", (unsigned long long)values[i], offset,
			     err);
		if (!err)
			node_close(&node);
	}
}

#define CHECK_RANGE(field, low, high) \
	check_range(offsetof(struct node_opts, field), sizeof(OPTS()->field), low, high)

TEST(settings_outside_their_range_are_refused)
{
	char *key = buffer_alloc(RDGRAM_KEY_MAX + 1);
	struct node node;

	CHECK_RANGE(queue.sq_entries, 1, 32768);
	CHECK_RANGE(queue.cq_entries, 1, 65536);
	CHECK_RANGE(queue.send_limit, 1, 1048576);
	CHECK_RANGE(queue.recv_limit, 1, 1048576);
	CHECK_RANGE(endpoint.budget, 4 * KIB, 1ULL << 40);
	CHECK_RANGE(endpoint.window, 64 * KIB, 64 * MIB);
	CHECK_RANGE(endpoint.max_peers, 1, 1048576);
	CHECK_RANGE(endpoint.max_envelopes, 16, 1048576);
	CHECK_RANGE(endpoint.peer_timeout_ms, 100, 3600000);
	CHECK_RANGE(endpoint.stall_ms, 10, 3600000);
	node_open(&node, OPTS(.endpoint.key = (uintptr_t)key, .endpoint.key_len = RDGRAM_KEY_MAX));
	CHECK_EQ(node_try_open(&node, OPTS(.endpoint.key = (uintptr_t)key,
					   .endpoint.key_len = RDGRAM_KEY_MAX + 1)), -EINVAL);
	CHECK_EQ(node_try_open(&node, OPTS(.endpoint.key_len = 8)), -EFAULT);
}

TEST(the_defaults_are_the_documented_ones)
{
	struct rdgram_queue_info queue = { .size = sizeof(queue) };
	struct rdgram_endpoint_info endpoint;
	struct node node;

	node_open(&node, NULL);
	CHECK_OK(rdgram_queue_query(node.queue, &queue));
	endpoint = node_info(&node);
	CHECK_EQ(queue.sq_entries, 256);
	CHECK_EQ(queue.cq_entries, 1024);
	CHECK_EQ(queue.send_limit, 4096);
	CHECK_EQ(queue.recv_limit, 4096);
	CHECK_EQ(queue.peer_send_limit, 1024);
	CHECK_EQ(queue.buffered_max, 60 * KIB);
	CHECK_EQ(endpoint.budget, 64 * MIB);
	CHECK_EQ(endpoint.window, 4 * MIB);
	CHECK_EQ(endpoint.max_peers, 16384);
	CHECK_EQ(endpoint.max_envelopes, 16384);
	CHECK_EQ(endpoint.peer_timeout_ms, 10000);
	CHECK_EQ(endpoint.stall_ms, 5000);
	CHECK_EQ(parameter("max_handshakes"), 1024);
	CHECK_EQ(parameter("reply_rate"), 10000);
	CHECK_EQ(parameter("user_queues"), 1024);
	CHECK_EQ(parameter("user_endpoints"), 16384);
	CHECK_EQ(parameter("user_held"), 256 * MIB);
}

static int take_receive(void *node, long number)
{
	return submit(node, SQE(.opcode = RDGRAM_OP_RECV, .flags = RDGRAM_F_TAGGED, .tag = number));
}

TEST(receives_stop_at_their_limit)
{
	struct node node;

	node_open(&node, NULL);
	exceed(take_receive, &node, 4096, -EAGAIN);
}

static int take_mask(void *node, long number)
{
	return submit(node, SQE(.opcode = RDGRAM_OP_RECV, .flags = RDGRAM_F_TAGGED, .tag = 1,
				.ignore = number << 8, .cookie = number));
}

TEST(receives_with_different_masks_stop_at_their_limit)
{
	const long limit = 16 + 1024;
	uint64_t peer, back;
	struct node tx, rx;

	node_open(&tx, NULL);
	node_open(&rx, NULL);
	peer = node_connect(&tx, &rx, &back);
	exceed(take_mask, &rx, limit, -ETOOMANYREFS);
	CHECK_OK(take_mask(&rx, 15));
	CHECK_OK(rdgram_post_peek(rx.queue, rx.endpoint, RDGRAM_ANY_PEER, 1, 1ULL << 63, 0, 7));
	expect_completion(&rx, 7, -ENOMSG);
	send_pattern(&tx, peer, 0, 1 | 1024 << 8);
	expect_completion(&rx, 1024, 0);
	CHECK_OK(take_mask(&rx, limit));

	/* A receive that cannot wait needs no place, and tells of its peer's end. */
	CHECK_OK(rdgram_discard(tx.queue, 0, peer, NULL));
	WAIT_UNTIL(peer_info(&rx, back).state == RDGRAM_PEER_ENDED);
	CHECK_OK(submit(&rx, SQE(.opcode = RDGRAM_OP_RECV, .flags = RDGRAM_F_TAGGED, .peer = back,
				 .ignore = 1ULL << 63, .cookie = 7)));
	expect_completion(&rx, 7, -EPIPE);
}

static int take_flush(void *arg, long number)
{
	const struct node *node = arg;

	return rdgram_flush_async(node->queue, node->endpoint, 0, number);
}

TEST(unreaped_flushes_stop_at_their_limit)
{
	struct node node;

	node_open(&node, NULL);
	exceed(take_flush, &node, 1024, -EAGAIN);
	CHECK_OK(rdgram_flush(node.queue, node.endpoint, 0, patience(), NULL));
	CHECK_EQ(expect_completion(&node, 0, 0).opcode, RDGRAM_OP_FLUSH);
	CHECK_OK(take_flush(&node, 0));
}

/* A look-up sends nothing, so any loopback address will do. */
static int take_peer(void *arg, long number)
{
	const struct node *node = arg;
	struct rdgram_addr addr = node->name;
	uint64_t peer;

	addr.id = 0;
	addr.ip[3] = 2 + number / 60000;
	addr.port = 1 + number % 60000;
	return rdgram_peer_lookup(node->queue, node->endpoint, &addr, &peer);
}

TEST(lookups_stop_at_the_peer_limit)
{
	struct node node;

	node_open(&node, NULL);
	exceed(take_peer, &node, node_info(&node).max_peers, -EUSERS);
	CHECK_OK(take_peer(&node, 0));
	CHECK_OK(rdgram_discard(node.queue, node.endpoint, 0, NULL));
	CHECK_OK(take_peer(&node, 100000));
}

struct sender {
	struct node node;
	uint64_t peer;
	const void *buf;
	size_t len;
};

static int take_send(void *arg, long number)
{
	const struct sender *tx = arg;

	return rdgram_post_send(tx->node.queue, tx->peer, tx->buf, tx->len, 1, RDGRAM_F_QUIET, 0);
}

TEST(envelopes_and_then_a_peers_sends_stop_at_their_limits)
{
	struct sender tx = {};
	struct node rx;
	long envelopes;

	node_open(&tx.node, NULL);
	node_open(&rx, NULL);
	tx.peer = node_lookup(&tx.node, &rx.name);
	envelopes = node_info(&rx).max_envelopes;
	for (long i = 0; i < envelopes; i++)
		WAIT_UNTIL(!take_send(&tx, i));
	CHECK_OK(rdgram_flush(tx.node.queue, 0, tx.peer, patience(), NULL));

	exceed(take_send, &tx, 1024, -EAGAIN);
	for (unsigned long left = repeats(9 * envelopes); left; left--)
		CHECK_EQ(take_send(&tx, 0), -EAGAIN);
	CHECK_EQ(node_info(&rx).messages, envelopes);
}

TEST(ten_budgets_of_messages_take_one_budget_of_memory)
{
	struct sender tx = { .buf = pattern_alloc(MIB, 1), .len = MIB };
	struct rdgram_endpoint_info info;
	long long memory;
	struct node rx;
	long count;

	node_open(&tx.node, NULL);
	node_open(&rx, NULL);
	tx.peer = node_connect(&tx.node, &rx, NULL);
	info = node_info(&rx);
	count = 10 * info.budget / MIB;
	memory = kernel_memory();
	for (long i = 0; i < count; i++)
		CHECK_OK(take_send(&tx, i));
	WAIT_UNTIL(node_info(&rx).messages == count);
	WAIT_UNTIL(peer_info(&tx.node, tx.peer).sends <= count - info.budget / MIB + 2);
	sleep_ms(100);

	memory = kernel_memory() - memory;
	note("%ld MiB of messages took %lld KiB", count, memory / 1024);
	CHECK_LE(node_info(&rx).buffered, info.budget);
	CHECK_LT(memory, info.budget + 2 * info.window + 2 * NOISE);
	for (long i = 0; i < count; i++) {
		CHECK_OK(submit(&rx, SQE(.opcode = RDGRAM_OP_RECV, .tag = 1,
					 .flags = RDGRAM_F_TAGGED | RDGRAM_F_DROP)));
		expect_completion(&rx, 0, 0);
	}
	CHECK_OK(rdgram_flush(tx.node.queue, 0, tx.peer, patience(), NULL));
}

static void become(uid_t user)
{
	CHECK_SYS(setresuid(0, 0, 0));
	CHECK_SYS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 4096, 4096 }));
	CHECK_SYS(chmod("/dev/rdgram", 0666));
	CHECK_SYS(setresuid(user, user, 0));
}

static int take_queue(void *arg, long number)
{
	struct raw_queue queue;
	int err;

	err = raw_open(&queue, SIZED(rdgram_setup, .sq_entries = 1, .cq_entries = 1));
	if (!err)
		*(struct raw_queue *)arg = queue;
	return err;
}

TEST(a_users_queues_stop_at_their_limit)
{
	struct raw_queue last, others;

	become(A_USER);
	exceed(take_queue, &last, parameter("user_queues"), -EMFILE);
	become(ANOTHER_USER);
	CHECK_OK(take_queue(&others, 0));
	become(A_USER);
	raw_close(&last);
	CHECK_OK(take_queue(&last, 0));
}

static int take_endpoint(void *arg, long number)
{
	struct node *node = arg;
	struct rdgram_addr addr = node->name;

	addr.id = 0;
	addr.port = 1024 + number % 30000;
	return rdgram_endpoint_open(node->queue, &addr, NULL, &node->endpoint);
}

TEST(a_users_endpoints_stop_at_their_limit)
{
	struct node node, second;
	uint32_t first;

	parameter_set("user_endpoints", repeats(parameter("user_endpoints")));
	become(A_USER);
	node_open(&node, NULL);
	first = node.endpoint;
	exceed(take_endpoint, &node, parameter("user_endpoints") - 1, -EDQUOT);
	CHECK_EQ(node_try_open(&second, NULL), -EDQUOT);
	CHECK_OK(rdgram_endpoint_close(node.queue, first, 0));
	node_open(&second, NULL);
	become(ANOTHER_USER);
	node_open(&second, NULL);
}

TEST_MAIN
