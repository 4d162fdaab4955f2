// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Loads with thousands of peers. */
#include <pthread.h>
#include <unistd.h>

#include "loads.h"

#define PROCESSES	4
#define FIRST_PORT	20000
/* Well before a peer that was not told would find out for itself. */
#define NOTICE_MS	5000
#define ROOMY		.queue.send_limit = MIB, .queue.recv_limit = MIB

static const char payload[256];

/* Takes @count completions. Returns how many sends failed. */
static unsigned int reap_all(const struct node *node, unsigned int count)
{
	struct progress progress = {};
	unsigned int failed = 0;
	struct rdgram_cqe cqe;

	while (count) {
		if (completion_by(node, &cqe, now() + SEC)) {
			if (cqe.opcode == RDGRAM_OP_SEND && cqe.status && !failed++)
				note("the first failure, with outcome %u: %s", cqe.outcome,
				     rdgram_strerror(cqe.status));
			count--;
		} else if (progress_stopped(&progress)) {
			FAIL("%u operations hang", count);
		}
	}
	return failed;
}

static void await_notices(const struct node *crowd, unsigned int peers, uint64_t start,
			  struct fan *result)
{
	struct rdgram_event event;

	while (result->told < peers && event_by(crowd, &event, in_ms(NOTICE_MS))) {
		result->told += event.type == RDGRAM_EVENT_PEER_ENDED && event.status == -EPIPE;
		if (result->told <= peers * 99 / 100)
			result->told_seconds = (double)(now() - start) / SEC;
	}
}

struct fan load_fan_out(unsigned int peers)
{
	struct node from, *crowd = buffer_alloc(peers * sizeof(*crowd));
	char buf[sizeof(payload)];
	struct fan result = {};
	uint64_t start;

	net_up(false);
	net_impair("rate 2mbit limit 1000");
	node_open(&from, OPTS(.ns = "a", ROOMY));
	node_open(&crowd[0], OPTS(.ns = "b", ROOMY));
	for (unsigned int i = 1; i < peers; i++)
		node_open_beside(&crowd[i], &crowd[0], OPTS(.ns = "b"));
	for (unsigned int i = 0; i < peers; i++) {
		post_recv(&crowd[i], RDGRAM_ANY_PEER, buf, sizeof(buf), 0);
		post_send(&from, node_lookup(&from, &crowd[i].name), payload, 1, 0);
	}
	result.failed = reap_all(&from, peers);
	reap_all(crowd, peers - result.failed);

	start = now();
	node_close(&from);
	await_notices(crowd, peers, start, &result);
	node_close(crowd);
	shell("labnet down");
	return result;
}

/* It meets the others at @barrier when it is open, when it is done, and before it closes. */
static void mesh_process(unsigned int index, unsigned int each, uint32_t flags,
			 pthread_barrier_t *barrier)
{
	struct node *nodes = buffer_alloc(each * sizeof(*nodes));
	unsigned int all = PROCESSES * each;

	for (unsigned int i = 0; i < each; i++) {
		struct node_opts opts = {
			.port = FIRST_PORT + index * each + i, .endpoint.flags = flags, ROOMY
		};

		if (i)
			node_open_beside(&nodes[i], nodes, &opts);
		else
			node_open(nodes, &opts);
	}
	pthread_barrier_wait(barrier);
	for (unsigned int i = 0; i < each; i++) {
		for (unsigned int j = 0; j < all; j++) {
			struct rdgram_addr to = address_of(NULL, FIRST_PORT + j);

			if (j != index * each + i)
				post_send(&nodes[i], node_lookup(&nodes[i], &to), payload,
					  sizeof(payload), 0);
		}
	}
	reap_all(nodes, each * (all - 1));
	pthread_barrier_wait(barrier);
	pthread_barrier_wait(barrier);
}

struct mesh load_mesh(unsigned int each, uint32_t flags, unsigned int idle_ms)
{
	pthread_barrier_t *barrier = shared_alloc(sizeof(*barrier));
	long long packets = counter("tx_packets"), failed = counter("sends_failed");
	unsigned int all = PROCESSES * each;
	pid_t children[PROCESSES];
	pthread_barrierattr_t attr;
	struct mesh result;

	CHECK(!pthread_barrierattr_init(&attr) &&
	      !pthread_barrierattr_setpshared(&attr, PTHREAD_PROCESS_SHARED) &&
	      !pthread_barrier_init(barrier, &attr, PROCESSES + 1));
	for (unsigned int i = 0; i < PROCESSES; i++) {
		children[i] = child_fork();
		if (!children[i]) {
			mesh_process(i, each, flags, barrier);
			_exit(0);
		}
	}
	pthread_barrier_wait(barrier);
	pthread_barrier_wait(barrier);
	result.failed = counter("sends_failed") - failed;
	result.packets = (double)(counter("tx_packets") - packets) / (all * (all - 1));

	/* The last acknowledgements may still be repeated. */
	sleep_ms(idle_ms / 4);
	packets = counter("tx_packets");
	sleep_ms(idle_ms);
	packets = counter("tx_packets") - packets;
	result.idle_packets = idle_ms ? (double)packets * 1000 / idle_ms : 0;
	pthread_barrier_wait(barrier);
	for (unsigned int i = 0; i < PROCESSES; i++)
		child_join(children[i]);
	return result;
}
