// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * reads server|client ADDRESS PORT: 8 B reads from a server at ADDRESS that only computes. The
 * client sleeps for each, and prints a JSON line for those in a row and those after a pause.
 */
#include <rdgram.h>
#include <stdbool.h>
#include <stdio.h>

#include "util.h"

#define KEY		1
#define WARM_UP		200
#define IN_A_ROW	2000
#define PAUSED		100
#define TIME_LIMIT_S	60

static struct rdgram_queue *queue;
static uint32_t endpoint;
static uint64_t peer;

/* The client ends the server by writing @stop. */
static struct shared {
	uint64_t turns;
	uint64_t stop;
} shared;

static void serve(const struct rdgram_addr *addr, const struct sockaddr_in *control)
{
	struct rdgram_region region = {
		.size = sizeof(region),
		.flags = RDGRAM_REGION_READ | RDGRAM_REGION_WRITE | RDGRAM_REGION_KEY,
		.addr = (uintptr_t)&shared,
		.len = sizeof(shared),
		.key = KEY,
	};

	check(rdgram_endpoint_open(queue, addr, NULL, &region.endpoint), "open an endpoint");
	check(rdgram_region_register(queue, &region), "register");
	tcp_accept(control);
	while (!__atomic_load_n(&shared.stop, __ATOMIC_RELAXED))
		__atomic_store_n(&shared.turns, shared.turns + 1, __ATOMIC_RELAXED);
}

static uint64_t timed_read(void)
{
	const uint64_t start = now_ns();
	struct rdgram_cqe cqe;

	check(rdgram_post_read(queue, peer, &shared.turns, sizeof(shared.turns), KEY, 0,
			       RDGRAM_F_INLINE, 0), "read");
	while (!check(rdgram_reap(queue, &cqe, 1), "reap"))
		check(rdgram_wait(queue, RDGRAM_READY_COMPLETION, RDGRAM_FOREVER), "wait");
	check(cqe.status, "a read failed");
	return now_ns() - start;
}

static int compare_times(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void measure(const char *step, size_t count, useconds_t pause)
{
	const size_t median = count / 2, tail = (count * 99 + 99) / 100 - 1;
	uint64_t *samples = touched(count * sizeof(*samples));

	for (size_t i = 0; i < count; i++) {
		if (pause)
			usleep(pause);
		samples[i] = timed_read();
	}
	qsort(samples, count, sizeof(*samples), compare_times);
	printf("{\"step\": \"%s\", \"size\": 8, \"p50_us\": %.2f, \"p99_us\": %.2f}\n", step,
	       (double)samples[median] / 1e3, (double)samples[tail] / 1e3);
	free(samples);
}

static void call(const struct rdgram_addr *addr, const struct sockaddr_in *control)
{
	struct rdgram_addr local;

	tcp_connect(control);
	check(rdgram_addr_local(&local, addr), "find a route");
	check(rdgram_endpoint_open(queue, &local, NULL, &endpoint), "open an endpoint");
	check(rdgram_peer_lookup(queue, endpoint, addr, &peer), "look up");
	for (int i = 0; i < WARM_UP; i++)
		timed_read();
	measure("read", IN_A_ROW, 0);
	measure("paused-read", PAUSED, PAUSE_US);

	shared.stop = 1;
	check(rdgram_post_write(queue, peer, &shared.stop, sizeof(shared.stop), KEY,
				offsetof(struct shared, stop), 0, 0, 0), "write");
	/* The server may be gone before it has answered. */
	rdgram_queue_close(queue, RDGRAM_FOREVER);
}

int main(int argc, char **argv)
{
	struct rdgram_addr addr = { .link = RDGRAM_LINK_UDP, .family = AF_INET };
	const bool server = argc == 4 && !strcmp(argv[1], "server");
	struct sockaddr_in control;

	if (argc != 4 || (!server && strcmp(argv[1], "client") != 0))
		errx(2, "usage: server|client ADDRESS PORT");
	addr.port = (uint16_t)strtoul(argv[3], NULL, 0);
	control = ipv4(argv[2], addr.port);
	memcpy(addr.ip, &control.sin_addr, sizeof(control.sin_addr));

	alarm(TIME_LIMIT_S);
	check(rdgram_queue_open(&queue, NULL), "open a queue");
	(server ? serve : call)(&addr, &control);
	return 0;
}
