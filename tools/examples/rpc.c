// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A threaded RPC server that restarts without losing a request, and its client.
 *
 *	rpc serve udp://[::]:7400
 *	rpc call udp://192.0.2.1:7400 COUNT
 *
 * A request is any bytes, and its reply is their sum under the same tag. To
 * restart, start a second server and then send the first SIGTERM.
 */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rdgram.h>

#define THREADS		4
#define POOL_SIZE	65536
#define POOL_MINIMUM	1024
#define REQUEST_MAX	(1 << 20)
#define CALL_MAX	(2 * POOL_SIZE)	/* some calls do not fit a pool */
#define TIMEOUT_NS	20000000000ULL

struct worker {
	pthread_t thread;
	struct rdgram_queue *queue;
	uint32_t endpoint;
};

static struct worker workers[THREADS];
static struct rdgram_addr address;
static _Atomic long requests_left;

static int must(int result, const char *what)
{
	if (result >= 0)
		return result;
	fprintf(stderr, "rpc: %s: %s\n", what, rdgram_strerror(result));
	exit(1);
}

static uint64_t sum(const unsigned char *bytes, size_t len)
{
	uint64_t total = 0;

	while (len--)
		total += *bytes++;
	return total;
}

/* The cookie of a receive is its buffer, and a pool's has the lowest bit set. */
static void post_pool(struct worker *worker)
{
	void *pool = malloc(POOL_SIZE);

	must(pool ? 0 : -ENOMEM, "pool");
	must(rdgram_post_pool(worker->queue, worker->endpoint, RDGRAM_ANY_PEER, pool, POOL_SIZE,
			      POOL_MINIMUM, 0, ~0ULL, RDGRAM_F_INLINE, (uintptr_t)pool | 1),
	     "pool");
}

/* A client that leaves its replies unread is dropped. */
static void answer(struct worker *worker, const struct rdgram_cqe *request, const void *bytes)
{
	uint64_t reply = request->status ? 0 : sum(bytes, request->len);

	if (!request->status &&
	    rdgram_post_send(worker->queue, request->peer, &reply, sizeof(reply), request->tag,
			     RDGRAM_F_BUFFERED | RDGRAM_F_QUIET, 0))
		rdgram_discard(worker->queue, 0, request->peer, NULL);
}

/* The pool had no room for this request, and has claimed it. */
static void fetch(struct worker *worker, const struct rdgram_cqe *request)
{
	void *buf = request->len <= REQUEST_MAX ? malloc(request->len) : NULL;

	if (buf && !rdgram_post_claimed(worker->queue, worker->endpoint, request->token, buf,
					request->len, 0, (uintptr_t)buf))
		return;
	free(buf);
	rdgram_discard(worker->queue, 0, request->peer, NULL);
}

static void complete(struct worker *worker, const struct rdgram_cqe *cqe)
{
	void *buf = (void *)(uintptr_t)(cqe->cookie & ~1ULL);

	if (cqe->status == -EXFULL) {
		post_pool(worker);
	} else if (cqe->flags & RDGRAM_F_CLAIM) {
		fetch(worker, cqe);
	} else if (cqe->flags & RDGRAM_F_MORE) {
		answer(worker, cqe, (void *)(uintptr_t)cqe->token);
	} else if (cqe->cookie & 1) {
		must(cqe->status, "pool");
		free(buf);
	} else if (cqe->opcode == RDGRAM_OP_RECV) {
		answer(worker, cqe, buf);
		free(buf);
	}
}

static void *serve(void *arg)
{
	struct rdgram_event event = { .size = sizeof(event) };
	struct worker *worker = arg;
	uint64_t last = UINT64_MAX;
	struct rdgram_cqe cqe;

	post_pool(worker);
	post_pool(worker);
	while (rdgram_reaped(worker->queue) < last) {
		if (!rdgram_get_event(worker->queue, &event)) {
			if (event.type == RDGRAM_EVENT_ENDPOINT_DRAINED)
				last = event.position;
			else if (event.peer)
				rdgram_discard(worker->queue, 0, event.peer, NULL);
		} else if (must(rdgram_reap(worker->queue, &cqe, 1), "reap")) {
			complete(worker, &cqe);
		} else {
			rdgram_wait(worker->queue, RDGRAM_READY_COMPLETION | RDGRAM_READY_EVENT,
				    RDGRAM_FOREVER);
		}
	}
	return NULL;
}

/* Each thread has a queue of its own, and an endpoint at the one address. */
static void run_server(void)
{
	struct rdgram_endpoint_opts opts = { .size = sizeof(opts) };
	int threads = address.link == RDGRAM_LINK_UDP ? THREADS : 1, number;
	sigset_t stop;

	opts.flags = threads > 1 ? RDGRAM_ENDPOINT_SHARED : 0;
	sigemptyset(&stop);
	sigaddset(&stop, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &stop, NULL);
	for (struct worker *worker = workers; worker < workers + threads; worker++) {
		must(rdgram_queue_open(&worker->queue, NULL), "/dev/rdgram");
		must(rdgram_endpoint_open(worker->queue, &address, &opts, &worker->endpoint),
		     "bind");
		must(-pthread_create(&worker->thread, NULL, serve, worker), "thread");
	}
	puts("listening");

	sigwait(&stop, &number);
	/* A client that never finishes its request must not keep us. */
	alarm(TIMEOUT_NS / 1000000000);
	for (int i = 0; i < threads; i++)
		must(rdgram_endpoint_drain(workers[i].queue, workers[i].endpoint), "drain");
	for (int i = 0; i < threads; i++) {
		pthread_join(workers[i].thread, NULL);
		rdgram_queue_close(workers[i].queue, RDGRAM_FOREVER);
	}
}

/* Only a request that was certainly not delivered is sent again. */
static int call(struct worker *client, const void *request, size_t len, uint64_t tag,
		uint64_t *reply)
{
	struct rdgram_event event = { .size = sizeof(event) };
	uint64_t peer, deadline = rdgram_deadline(TIMEOUT_NS);
	struct rdgram_cqe sent;

	for (unsigned int tries = 0; ; tries++) {
		/* A peer that has ended goes once its event is read and its replies are taken. */
		while (!rdgram_get_event(client->queue, &event))
			;
		must(rdgram_peer_reconnect(client->queue, client->endpoint, &address, &peer),
		     "peer");
		if (!rdgram_send_or_cancel(client->queue, peer, request, len, tag, &sent, deadline))
			return rdgram_recv_or_drop(client->queue, peer, reply, sizeof(*reply), tag,
						   NULL, deadline);
		if (sent.outcome != RDGRAM_OUTCOME_NEVER || rdgram_deadline(0) >= deadline)
			return sent.status;
		usleep(10000 * tries);
	}
}

static void *make_calls(void *arg)
{
	unsigned char *request = malloc(CALL_MAX);
	uint64_t reply = 0;
	long tag;

	must(request ? 0 : -ENOMEM, "request");
	while ((tag = requests_left--) > 0) {
		size_t len = tag % 50 ? tag % 2000 : tag * 997 % CALL_MAX;

		memset(request, (int)tag, len);
		must(call(arg, request, len, tag, &reply), "call");
		must(reply == sum(request, len) ? 0 : -EBADMSG, "reply");
	}
	free(request);
	return NULL;
}

/* All threads use one queue and one endpoint. */
static void run_client(void)
{
	struct rdgram_queue_opts opts = { .size = sizeof(opts), .flags = RDGRAM_QUEUE_THREADS };
	struct worker *client = workers;
	struct rdgram_addr local;

	must(rdgram_addr_local(&local, &address), "route");
	must(rdgram_queue_open(&client->queue, &opts), "/dev/rdgram");
	must(rdgram_endpoint_open(client->queue, &local, NULL, &client->endpoint), "bind");
	for (int i = 0; i < THREADS; i++)
		must(-pthread_create(&workers[i].thread, NULL, make_calls, client), "thread");
	for (int i = 0; i < THREADS; i++)
		pthread_join(workers[i].thread, NULL);
	rdgram_queue_close(client->queue, 0);
	puts("all answered");
}

int main(int argc, char **argv)
{
	int calls = argc == 4 && !strcmp(argv[1], "call");

	if (calls)
		requests_left = strtol(argv[3], NULL, 10);
	if (calls ? requests_left <= 0 : argc != 3 || strcmp(argv[1], "serve") != 0) {
		fprintf(stderr, "usage: rpc serve ADDRESS | rpc call ADDRESS COUNT\n");
		return 2;
	}
	setlinebuf(stdout);
	must(rdgram_addr_parse(&address, argv[2]), argv[2]);
	if (calls)
		run_client();
	else
		run_server();
	return 0;
}
