// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One end of a measurement. Both ends get the same steps; the client prints a JSON line each. */
#include <inttypes.h>
#include <stdio.h>

#include "bench.h"
#include "util.h"

#define WARM_UP_TRIPS	200
#define WARM_UP_BYTES	(4UL << 20)
#define STREAM_BYTES	(8UL << 20)	/* outstanding, if that is fewer than BENCH_DEPTH */
#define TIME_LIMIT_S	30		/* for a step, unless BENCH_SECONDS gives another */

/* A build for hosts that may lack these libraries leaves them out. */
#pragma weak fabric_transport
#pragma weak ucx_transport

static const struct {
	const char *name;
	const struct transport *transport;
} transports[] = {
	{ "socket", &socket_transport },
	{ "rdgram", &rdgram_transport },
	{ "fabric", &fabric_transport },
	{ "ucx", &ucx_transport },
};

static const struct transport *transport;
static struct bench bench;
static uint64_t sends, recvs;

void bench_exchange(struct bench *b, const void *out, void *in, size_t len)
{
	if (send(b->control, out, len, 0) != (ssize_t)len ||
	    recv(b->control, in, len, MSG_WAITALL) != (ssize_t)len)
		errx(1, "the other end has gone");
}

static void post_send(void *buf, size_t len)
{
	sends++;
	transport->post_send(&bench, buf, len);
}

static void post_recv(void *buf, size_t len)
{
	recvs++;
	transport->post_recv(&bench, buf, len);
}

static void await(const uint64_t *done, uint64_t count)
{
	while (*done < count)
		transport->progress(&bench);
}

/* Each end posts the receive for the next message before it sends. */
static void round_trips(void *out, void *in, size_t size, uint64_t count, uint64_t *samples,
			bool pause)
{
	uint64_t before = now_ns(), after;

	if (bench.server)
		post_recv(in, size);
	for (uint64_t i = 0; i < count; i++) {
		if (bench.server)
			await(&bench.received, recvs);
		if (!bench.server && pause) {
			usleep(PAUSE_US);
			before = now_ns();
		}
		if (!bench.server || i + 1 < count)
			post_recv(in, size);
		post_send(out, size);
		if (bench.server)
			continue;
		await(&bench.received, recvs);
		after = now_ns();
		if (samples)
			samples[i] = after - before;
		before = after;
	}
	await(&bench.sent, sends);
}

static int compare(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void latency(void *out, void *in, size_t size, uint64_t count, bool pause)
{
	uint64_t *samples = touched(count * sizeof(*samples));
	uint64_t median = count / 2, tail = (count * 99 + 99) / 100 - 1;
	uint64_t warm_up = size * WARM_UP_TRIPS > WARM_UP_BYTES ? 4 : WARM_UP_TRIPS;

	round_trips(out, in, size, warm_up < 2 * count ? warm_up : 2 * count, NULL, false);
	round_trips(out, in, size, count, samples, pause);
	if (!bench.server) {
		qsort(samples, count, sizeof(*samples), compare);
		printf("\"p50_us\": %.2f, \"p99_us\": %.2f", (double)samples[median] / 1e3,
		       (double)samples[tail] / 1e3);
	}
	free(samples);
}

/* Keeps up to @depth outstanding, posting a quarter of that at a time. */
static void pump(void (*post)(void *, size_t), const uint64_t *posted, const uint64_t *done,
		 void *buf, size_t size, uint64_t count)
{
	uint64_t depth = STREAM_BYTES / size, end = *posted + count;

	depth = depth > BENCH_DEPTH ? BENCH_DEPTH : depth < 4 ? 4 : depth;
	while (*done < end) {
		if (*posted - *done <= depth - depth / 4)
			for (uint64_t i = 0; i < depth / 4 && *posted < end; i++)
				post(buf, size);
		if (*done < *posted)
			transport->progress(&bench);
	}
}

/* All the time that this host's processors were not idle, in interrupts and workers too. */
static double busy_seconds(void)
{
	FILE *file = fopen("/proc/uptime", "re");
	char text[64], *idle;
	double up;

	if (!file || !fgets(text, sizeof(text), file))
		err(1, "/proc/uptime");
	fclose(file);
	up = strtod(text, &idle);
	return up * (double)sysconf(_SC_NPROCESSORS_ONLN) - strtod(idle, NULL);
}

/* Timed until the server has it all, and says so. */
static void stream(void *out, void *in, size_t size, uint64_t count)
{
	double busy, seconds, bytes = (double)size * (double)count;
	uint64_t start;

	round_trips(out, in, size, count < 4 ? 1 : 4, NULL, false);
	if (bench.server) {
		pump(post_recv, &recvs, &bench.received, in, size, count);
		post_send(out, 1);
		await(&bench.sent, sends);
		return;
	}
	busy = busy_seconds();
	start = now_ns();
	pump(post_send, &sends, &bench.sent, out, size, count);
	post_recv(in, 1);
	await(&bench.received, recvs);
	seconds = (double)(now_ns() - start) / 1e9;
	printf("\"msgs_per_s\": %.1f, \"mb_per_s\": %.3f, \"cpu_ns_per_byte\": %.3f",
	       (double)count / seconds, bytes / seconds / 1e6,
	       (busy_seconds() - busy) * 1e9 / bytes);
}

/* A user-space transport repairs the last loss only while it is driven. */
static void barrier(void)
{
	bool sleep = bench.sleep;
	char byte = 0;

	bench.sleep = false;
	check_sys(send(bench.control, &byte, 1, 0), "send");
	while (recv(bench.control, &byte, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN)
		transport->progress(&bench);
	bench.sleep = sleep;
}

/* NAME:NUMBER, or for a measurement NAME:SIZE:COUNT */
static void run_step(char *step)
{
	char *rest, *name = strtok_r(step, ":", &rest);
	uint64_t size = strtoull(rest, &rest, 0), count = *rest ? strtoull(rest + 1, NULL, 0) : 0;
	const char *seconds = getenv("BENCH_SECONDS");
	double mine, theirs;

	alarm(seconds ? strtoul(seconds, NULL, 10) : TIME_LIMIT_S);
	if (!bench.server)
		printf("{\"step\": \"%s\", \"size\": %" PRIu64 ", ", name, size);
	if (count && size) {
		void *out = touched(size), *in = touched(size);

		if (!strcmp(name, "bw"))
			stream(out, in, size, count);
		else
			latency(out, in, size, count, !strcmp(name, "paused"));
		barrier();
		free(out);
		free(in);
	} else if (transport->prepare) {
		mine = transport->prepare(&bench, name, size);
		bench_exchange(&bench, &mine, &theirs, sizeof(mine));
		if (!bench.server)
			printf("\"value\": %.1f", theirs);
	} else {
		errx(1, "this transport has no step %s", name);
	}
	if (!bench.server)
		puts("}");
	fflush(stdout);
}

int main(int argc, char **argv)
{
	char *variant;
	uint16_t port;

	if (argc < 8)
		errx(2, "usage: TRANSPORT server|client poll|sleep LOCAL REMOTE PORT STEP...");
	variant = argv[1];
	strsep(&variant, ":");
	for (size_t i = 0; i < sizeof(transports) / sizeof(*transports); i++)
		if (!strcmp(argv[1], transports[i].name))
			transport = transports[i].transport;
	if (!transport)
		errx(2, "no transport %s", argv[1]);
	bench.variant = variant ? variant : "";
	bench.server = !strcmp(argv[2], "server");
	bench.sleep = !strcmp(argv[3], "sleep");
	port = (uint16_t)strtoul(argv[6], NULL, 0);
	bench.local = ipv4(argv[4], port);
	bench.remote = ipv4(argv[5], port);

	alarm(TIME_LIMIT_S);
	bench.control = bench.server ? tcp_accept(&bench.local) : tcp_connect(&bench.remote);
	/* The ends may share an address. */
	bench.local.sin_port = htons(port + (bench.server ? 1 : 2));
	bench.remote.sin_port = htons(port + (bench.server ? 2 : 1));
	transport->open(&bench);
	barrier();
	for (int i = 7; i < argc; i++)
		run_step(argv[i]);
	/* Teardown is not measured, and some transports hang in it. */
	_exit(0);
}
