// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The module and the device come and go. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "stack.h"

#define WAITING		1
#define SEND		2
#define RECEIVE		3

static bool is_loaded(void)
{
	return !access("/sys/module/rdgram_rdma", F_OK);
}

static void unload(void)
{
	WAIT_UNTIL(!is_loaded() || !file_number("/sys/module/rdgram_rdma/refcnt", ""));
	if (is_loaded())
		shell("rmmod rdgram_rdma");
}

static void remove_device(void)
{
	uint64_t start = now(), deadline = in_ms(5000);

	shell("labrdma down");
	note("removal took %llu ms", (now() - start) / MSEC);
	CHECK_LT(now(), deadline);
}

static void restore_device(struct node *node)
{
	shell("labrdma up");
	WAIT_UNTIL(!node_try_open(node, NULL));
}

TEST(the_first_endpoint_loads_the_module)
{
	struct node node;

	unload();
	shell("! modinfo -F depends rdgram | grep -E 'ib_|rdma'");
	node_open(&node, NULL);
	CHECK(is_loaded());
	shell("! rmmod rdgram_rdma 2>/dev/null");
	node_close(&node);
	unload();
}

TEST(a_missing_module_is_named)
{
	struct node node;

	unload();
	shell("mkdir -p /run/modprobe.d");
	shell("echo 'install rdgram_rdma false' >/run/modprobe.d/no.conf");
	CHECK_EQ(node_try_open(&node, NULL), -EPROTONOSUPPORT);
	shell("rm /run/modprobe.d/no.conf");
	node_open(&node, NULL);
}

TEST(the_module_unloads_right_after_traffic)
{
	struct node a, b;
	int i;

	for (i = 0; i < 3; i++) {
		node_open(&a, NULL);
		node_open(&b, NULL);
		send_pattern(&a, node_connect(&a, &b, NULL), 100 * KIB, 1);
		node_close(&a);
		node_close(&b);
		unload();
	}
}

/* Every operation has failed, and the endpoint's event follows its peer's. */
static void expect_removal(const struct node *node, uint64_t peer, unsigned int cookie)
{
	struct rdgram_event event = expect_event(node, RDGRAM_EVENT_PEER_ENDED, -ENODEV);
	unsigned int seen = 0;
	struct rdgram_cqe cqe;

	CHECK_EQ(event.peer, peer);
	event = expect_event(node, RDGRAM_EVENT_ENDPOINT_ENDED, -ENODEV);
	CHECK_EQ(event.endpoint, node->endpoint);
	while (seen != (1U << WAITING | 1U << cookie)) {
		cqe = next_completion(node);
		CHECK_EQ(cqe.status, -ENODEV);
		CHECK(!(seen & 1U << cqe.cookie));
		seen |= 1U << cqe.cookie;
	}
	CHECK_EQ(node_info(node).status, -ENODEV);
	CHECK_EQ(rdgram_peer_lookup(node->queue, node->endpoint, &node->name, &peer), -ENODEV);
}

static void transfer_and_stop(void)
{
	/* Too long to finish. Its pages are not touched until they are needed. */
	const size_t len = 256 * MIB;
	struct node a, b;
	uint64_t peer, back;
	char byte;

	node_open(&a, OPTS(.endpoint.stall_ms = 3600000));
	node_open(&b, OPTS(.endpoint.stall_ms = 3600000));
	peer = node_connect(&a, &b, &back);
	post_recv(&a, RDGRAM_ANY_PEER, &byte, 1, WAITING);
	post_recv(&b, RDGRAM_ANY_PEER, &byte, 1, WAITING);
	post_recv(&b, back, buffer_alloc(len), len, RECEIVE);
	CHECK_OK(rdgram_post_send(a.queue, peer, buffer_alloc(len), len, RECEIVE, 0, SEND));
	raise(SIGSTOP);

	expect_removal(&a, peer, SEND);
	expect_removal(&b, back, RECEIVE);
	node_close(&a);
	node_close(&b);
}

TEST(a_device_goes_mid_transfer_while_the_process_is_stopped)
{
	pid_t child = child_fork();
	struct node a, b;
	long long before;
	siginfo_t info;

	if (!child) {
		transfer_and_stop();
		_exit(0);
	}
	CHECK_SYS(waitid(P_PID, child, &info, WSTOPPED | WEXITED));
	CHECK_EQ(info.si_code, CLD_STOPPED);
	before = counter("rx_packets");
	WAIT_UNTIL(counter("rx_packets") > before + 200);

	remove_device();
	CHECK_SYS(kill(child, SIGCONT));
	child_join(child);

	unload();
	WAIT_UNTIL(!file_number("/sys/module/rdgram/refcnt", ""));
	shell("rmmod rdgram && modprobe rdgram");
	restore_device(&a);
	node_open(&b, NULL);
	node_connect(&a, &b, NULL);
}

static bool churning;
static unsigned int rounds;

static void *churn(void *unused)
{
	struct node node;
	uint64_t peer;
	int err;

	while (__atomic_load_n(&churning, __ATOMIC_RELAXED)) {
		err = node_try_open(&node, NULL);
		if (err) {
			CHECK_EQ(err, -ENODEV);
			sleep_ms(1);
			continue;
		}
		err = rdgram_peer_lookup(node.queue, node.endpoint, &node.name, &peer) ?:
		      rdgram_send(node.queue, peer, "x", 1, 1, patience());
		/* The connection manager can lose the device before rdgram hears of it. */
		CHECK(!err || err == -ENODEV || err == -EHOSTUNREACH);
		node_close(&node);
		__atomic_add_fetch(&rounds, !err, __ATOMIC_RELAXED);
	}
	return NULL;
}

TEST(a_device_goes_while_endpoints_open_and_close)
{
	pthread_t threads[2];
	unsigned int i, goal;

	churning = true;
	for (i = 0; i < 2; i++)
		CHECK(!pthread_create(&threads[i], NULL, churn, NULL));
	for (i = 0; i < 3; i++) {
		goal = __atomic_load_n(&rounds, __ATOMIC_RELAXED) + 4;
		WAIT_UNTIL(__atomic_load_n(&rounds, __ATOMIC_RELAXED) >= goal);
		remove_device();
		shell("labrdma up");
	}
	__atomic_store_n(&churning, false, __ATOMIC_RELAXED);
	for (i = 0; i < 2; i++)
		CHECK(!pthread_join(threads[i], NULL));
}

TEST_MAIN
