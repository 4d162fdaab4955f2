// SPDX-License-Identifier: GPL-2.0 OR MIT
/* P15: a server restarts under load and loss, and each request is answered once. */
#include <signal.h>

#include "common.h"

#define RESTARTS	20
#define CLIENTS		4
#define DEPTH		8
#define BETWEEN		100	/* answers from one restart to the next */
#define REQUESTS_MAX	(1 << 20)
#define LEN_MAX		(80 * KIB)
#define REPLY		(1ULL << 63)

static struct {
	unsigned long answers, retries, refusals;
	bool stop;
	uint8_t served[REQUESTS_MAX];
} *board;

#define LOAD(word)	__atomic_load_n(&(word), __ATOMIC_RELAXED)
#define COUNT(word)	__atomic_fetch_add(&(word), 1, __ATOMIC_RELAXED)

static struct node server;
static void *request_bytes;

static size_t length_of(uint64_t tag)
{
	return tag % 50 ? tag % 3000 : LEN_MAX;
}

static void drain_on_signal(int number)
{
	/* NOLINTNEXTLINE(bugprone-signal-handler): it is one ioctl, and takes no lock. */
	if (rdgram_endpoint_drain(server.queue, server.endpoint))
		abort();
}

static void post_pool(void)
{
	CHECK_OK(rdgram_post_pool(server.queue, server.endpoint, RDGRAM_ANY_PEER, buffer_alloc(MIB),
				  MIB, LEN_MAX, 0, ANY_TAG, RDGRAM_F_INLINE, 0));
}

static void answer(const struct rdgram_cqe *cqe)
{
	if (cqe->status == -EXFULL) {
		post_pool();
		return;
	}
	CHECK_OK(cqe->status);
	if (!(cqe->flags & RDGRAM_F_MORE))
		return;
	CHECK_EQ(cqe->len, length_of(cqe->tag));
	CHECK(!memcmp((void *)(uintptr_t)cqe->token, request_bytes, cqe->len));
	CHECK_EQ(COUNT(board->served[cqe->tag]), 0);
	CHECK_OK(rdgram_post_send(server.queue, cqe->peer, NULL, 0, cqe->tag, RDGRAM_F_QUIET, 0));
}

static __noreturn void serve(void)
{
	struct rdgram_event event = { .size = sizeof(event) };
	uint64_t last = UINT64_MAX;
	struct rdgram_cqe cqe;

	post_pool();
	while (rdgram_reaped(server.queue) < last) {
		if (!rdgram_get_event(server.queue, &event)) {
			if (event.type == RDGRAM_EVENT_ENDPOINT_DRAINED)
				last = event.position;
		} else if (CHECK_OK(rdgram_reap(server.queue, &cqe, 1))) {
			answer(&cqe);
		} else {
			rdgram_wait(server.queue, RDGRAM_READY_COMPLETION | RDGRAM_READY_EVENT,
				    RDGRAM_FOREVER);
		}
	}
	CHECK_OK(rdgram_queue_close(server.queue, patience()));
	_exit(0);
}

static pid_t server_start(bool shared)
{
	const struct node_opts *opts = shared ? OPTS(.port = PORT, SHARED) : OPTS(.port = PORT);
	struct remote remote;

	if (remote_fork(&remote, &server, opts))
		serve();
	return remote.pid;
}

static void send_request(const struct node *node, uint64_t peer, uint64_t tag)
{
	CHECK_LT(tag, REQUESTS_MAX);
	post_send(node, peer, request_bytes, length_of(tag), tag);
}

/* Returns the peer to go on with. */
static uint64_t retry(const struct node *node, const struct rdgram_cqe *cqe)
{
	struct rdgram_addr addr = address_of(NULL, PORT);
	uint64_t peer;

	if (cqe->outcome != RDGRAM_OUTCOME_NEVER)
		FAIL("request %llu is in doubt: %s", cqe->cookie, rdgram_strerror(cqe->status));
	CHECK_EQ(LOAD(board->served[cqe->cookie]), 0);
	COUNT(board->retries);
	if (cqe->status == -ECONNREFUSED || cqe->status == -EBUSY) {
		COUNT(board->refusals);
		sleep_ms(2);
	}
	peer = reconnect(node, &addr);
	send_request(node, peer, cqe->cookie);
	return peer;
}

/* It leaves its events unread, as they would only free the peers. */
static void *call(void *first)
{
	struct rdgram_addr addr = address_of(NULL, PORT);
	uint64_t peer, tag = (uintptr_t)first;
	unsigned int pending = 0;
	struct node node;

	node_open(&node, NULL);
	peer = node_lookup(&node, &addr);
	while (pending || !LOAD(board->stop)) {
		struct rdgram_cqe cqe;

		for (; pending < DEPTH && !LOAD(board->stop); pending++, tag += CLIENTS)
			send_request(&node, peer, tag);
		if (!pending)
			break;
		cqe = next_completion(&node);
		if (cqe.cookie & REPLY) {
			CHECK_OK(cqe.status);
			COUNT(board->answers);
			pending--;
		} else if (cqe.status) {
			peer = retry(&node, &cqe);
		} else {
			CHECK_OK(rdgram_post_recv(node.queue, 0, cqe.peer, NULL, 0, cqe.cookie, 0,
						  0, cqe.cookie | REPLY));
		}
	}
	CHECK_EQ(node_info(&node).messages, 0);
	return NULL;
}

static void server_stop(pid_t pid)
{
	CHECK_SYS(kill(pid, SIGUSR1));
	child_join(pid);
}

static pid_t clients_start(void)
{
	pthread_t threads[CLIENTS];
	pid_t pid = child_fork();

	if (pid)
		return pid;
	for (uintptr_t i = 0; i < CLIENTS; i++)
		CHECK_EQ(pthread_create(&threads[i], NULL, call, (void *)i), 0);
	for (int i = 0; i < CLIENTS; i++)
		CHECK_EQ(pthread_join(threads[i], NULL), 0);
	_exit(0);
}

static void restart_under_load(bool shared)
{
	unsigned long served = 0;
	pid_t clients, pid, next;

	board = shared_alloc(sizeof(*board));
	request_bytes = pattern_alloc(LEN_MAX, 1);
	signal(SIGUSR1, drain_on_signal);
	net_impair("loss 2%");
	pid = server_start(shared);
	clients = clients_start();
	for (int i = 0; i < RESTARTS; i++, pid = next) {
		unsigned long until = LOAD(board->answers) + repeats(BETWEEN);

		WAIT_UNTIL(LOAD(board->answers) >= until);
		next = shared ? server_start(true) : 0;
		server_stop(pid);
		next = next ?: server_start(false);
	}
	__atomic_store_n(&board->stop, true, __ATOMIC_RELAXED);
	child_join(clients);

	for (int tag = 0; tag < REQUESTS_MAX; tag++)
		served += board->served[tag];
	note("%lu requests were answered, after %lu retries of which %lu were refusals",
	     board->answers, board->retries, board->refusals);
	CHECK_EQ(served, board->answers);
	CHECK_GT(board->retries, 0);
}

FIXTURE(restart) {
};

FIXTURE_SETUP(restart)
{
}

FIXTURE_TEARDOWN(restart)
{
}

TEST_F_TIMEOUT(restart, one_after_the_other_loses_no_request, 60)
{
	restart_under_load(false);
}

TEST_F_TIMEOUT(restart, on_a_shared_port_also_refuses_nobody, 60)
{
	struct node node;

	if (link_is_rdma()) {
		CHECK_EQ(node_try_open(&node, OPTS(SHARED)), -EOPNOTSUPP);
		return;
	}
	restart_under_load(true);
	CHECK_EQ(board->refusals, 0);
}

TEST_MAIN
