// SPDX-License-Identifier: GPL-2.0 OR MIT
/* rdgram perf: latency and throughput against rdgram serve. */
#include <sys/random.h>

#include "session.h"

#define WARM_UP_TRIPS	200
/* The most that a stream's untimed round trips carry. */
#define WARM_UP_SIZE	(64 * KIB)
#define REAP_MAX	16
#define SIZE_UNSET	UINT64_MAX

/* In the order of the option's words. */
enum { TEST_LAT, TEST_BW, TEST_WRITE, TEST_READ, TEST_ATOMIC };

static const char *const test_names[] = { "lat", "bw", "write", "read", "atomic" };

struct perf {
	struct session session;
	void *out;
	void *in;
	uint64_t key;		/* of the server's region */
	uint64_t *samples;	/* nanoseconds */
	uint64_t nr_samples;
	uint64_t elapsed;
};

static unsigned int test = TEST_LAT;
static uint64_t size = SIZE_UNSET;
static uint64_t count;
static bool sleeping;
static bool json;

static const struct cli_option options[] = {
	{ "test", 0, "lat|bw|write|read|atomic", "what to time (default lat)",
	  option_choice, &test, 0, 0 },
	{ "size", 's', "BYTES", "size of each (default 64 for lat, 1M for bw, otherwise 8)",
	  option_size, &size, 0, PROBE_MAX },
	{ "count", 'c', "N", "how many to time (default: to suit the size)",
	  option_count, &count, 1, UINT32_MAX },
	{ "sleep", 0, NULL, "have both ends sleep for completions, not poll",
	  option_flag, &sleeping, 0, 0 },
	{ "json", 'j', NULL, "print the result as JSON", option_flag, &json, 0, 0 },
	{}
};

static void submit_all(struct session *session, const struct rdgram_sqe *sqes, unsigned int left)
{
	while (left) {
		int ret = session_submit(session, sqes, left);

		if (ret < 0) {
			client_report(session, ret);
			exit(EXIT_FAILURE);
		}
		sqes += ret;
		left -= ret;
	}
}

static bool one_sided(void)
{
	return test >= TEST_WRITE;
}

static void access_region(struct perf *perf, size_t len)
{
	const struct rdgram_atomic add = {
		.size = sizeof(add),
		.op = RDGRAM_ATOMIC_ADD,
		.width = sizeof(uint64_t),
		.count = len / sizeof(uint64_t),
		.operands = (uintptr_t)perf->out,
		.results = (uintptr_t)perf->in,
	};
	struct rdgram_sqe sqe = {
		.opcode = test == TEST_WRITE ? RDGRAM_OP_WRITE : RDGRAM_OP_READ,
		.peer = perf->session.peer,
		.buf = (uintptr_t)perf->out,
		.len = len,
		.tag = perf->key,
	};
	struct rdgram_cqe cqe;

	if (test == TEST_ATOMIC) {
		sqe.opcode = RDGRAM_OP_ATOMIC;
		sqe.buf = (uintptr_t)&add;
		sqe.len = 0;
	}
	submit_all(&perf->session, &sqe, 1);
	if (client_await(&perf->session, &cqe, 1, len, !sleeping) < 0)
		exit(EXIT_FAILURE);
}

static void round_trip(struct perf *perf, size_t len)
{
	if (one_sided())
		access_region(perf, len);
	else if (client_round_trip(&perf->session, perf->out, perf->in, len, !sleeping))
		exit(EXIT_FAILURE);
}

static void measure_latency(struct perf *perf)
{
	uint64_t start = now(), before = start;

	while (perf->nr_samples < count) {
		uint64_t after;

		round_trip(perf, size);
		after = now();
		perf->samples[perf->nr_samples++] = after - before;
		before = after;
	}
	perf->elapsed = before - start;
}

/*
 * Every message is a send of its own, but only the last of a batch shows its
 * success. Its cookie is the time of submission.
 */
static void measure_stream(struct perf *perf)
{
	const unsigned int batch = stream_batch(size), window = stream_depth(size) / batch;
	struct session *session = &perf->session;
	struct rdgram_sqe sqes[BATCH_MAX], answer = {
		.opcode = RDGRAM_OP_RECV,
		.flags = RDGRAM_F_TAGGED,
		.peer = session->peer,
		.tag = TAG_PROBE,
	};
	struct rdgram_cqe cqes[REAP_MAX];
	unsigned int in_flight = 0;
	uint64_t start, left = count;

	for (unsigned int i = 0; i < batch; i++)
		sqes[i] = (struct rdgram_sqe){
			.opcode = RDGRAM_OP_SEND,
			.flags = RDGRAM_F_TAGGED | (i + 1 < batch ? RDGRAM_F_QUIET : 0),
			.peer = session->peer,
			.buf = (uintptr_t)perf->out,
			.len = size,
			.tag = TAG_PROBE,
		};
	submit_all(session, &answer, 1);

	start = now();
	while (!perf->elapsed || in_flight) {
		uint64_t time;
		int reaped;

		for (; left && in_flight < window; in_flight++) {
			unsigned int len = left < batch ? left : batch;

			sqes[batch - 1].cookie = now();
			submit_all(session, sqes + batch - len, len);
			left -= len;
		}

		reaped = client_await(session, cqes, REAP_MAX, in_flight * batch * size, !sleeping);
		if (reaped < 0)
			exit(EXIT_FAILURE);
		time = now();
		for (int i = 0; i < reaped; i++) {
			if (cqes[i].opcode == RDGRAM_OP_SEND) {
				perf->samples[perf->nr_samples++] = time - cqes[i].cookie;
				in_flight--;
			} else if (left) {
				die("%s answered before the stream had ended", session->name.text);
			} else {
				perf->elapsed = time - start;
			}
		}
	}
}

static int compare_samples(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

	return (left > right) - (left < right);
}

/* By nearest rank, in microseconds. */
static double percentile(const struct perf *perf, unsigned int percent)
{
	uint64_t rank = (perf->nr_samples * percent + 99) / 100;

	return perf->samples[rank - 1] / 1e3;
}

static void report(struct perf *perf)
{
	double seconds = perf->elapsed / 1e9, rate = count / seconds, p50, p99;
	const char *name = test_names[test];
	struct table *table;

	qsort(perf->samples, perf->nr_samples, sizeof(*perf->samples), compare_samples);
	p50 = percentile(perf, 50);
	p99 = percentile(perf, 99);

	if (json) {
		json_print(json_pack("{s:s,s:I,s:I,s:b,s:f,s:f,s:f,s:f,s:f}", "test", name,
				     "size", (json_int_t)size, "count", (json_int_t)count,
				     "sleep", sleeping, "seconds", seconds,
				     "p50_us", p50, "p99_us", p99,
				     "msgs_per_s", rate, "mb_per_s", rate * size / 1e6));
		return;
	}

	table = TABLE("TEST", ">BYTES", ">COUNT", ">P50 US", ">P99 US", ">MSGS/S", ">MB/S");
	table_add(table, "%s", name);
	table_add(table, "%" PRIu64, size);
	table_add(table, "%" PRIu64, count);
	table_add(table, "%.1f", p50);
	table_add(table, "%.1f", p99);
	table_add(table, "%.0f", rate);
	table_add(table, "%.2f", rate * size / 1e6);
	table_print(table);
}

/* About a gibibyte, unless the messages are small. */
static void choose_defaults(void)
{
	uint64_t most = test == TEST_BW ? 1000000 : 10000;

	if (size == SIZE_UNSET)
		size = one_sided() ? sizeof(uint64_t) : test == TEST_LAT ? 64 : MIB;
	if (!count)
		count = size > GIB / most ? GIB / size : most;
}

static void ask_for_region(struct perf *perf, struct hello *hello)
{
	if (test == TEST_ATOMIC && (!size || size % sizeof(uint64_t) || size > RDGRAM_ATOMIC_BYTES))
		die_usage("--size of an atomic must be a multiple of 8, from 8 to %d",
			  RDGRAM_ATOMIC_BYTES);
	if (getrandom(&perf->key, sizeof(perf->key), 0) < 0)
		die("cannot make a key: %s", strerror(errno));
	hello->flags |= HELLO_REGION;
	hello->key = perf->key;
	hello->echoes = 0;
}

static void require_regions(const struct session *session)
{
	struct rdgram_queue_info info = { .size = sizeof(info) };

	if (rdgram_queue_query(session->queue, &info) || !(info.features & RDGRAM_FEATURE_REGIONS))
		die("the module is too old for --test %s; install this version's, and reload it",
		    test_names[test]);
}

static int run(char **args)
{
	struct perf perf = {
		/* Quiet sends can end after the one that is waited for, hence the margin. */
		.session.queue_opts = {
			.sq_entries = BATCH_MAX,
			.send_limit = 4 * DEPTH_MAX,
			.peer_send_limit = 4 * DEPTH_MAX,
		},
	};
	struct hello hello = { .service = SERVICE_TEST, .flags = sleeping ? 0 : HELLO_POLL };
	bool stream = test == TEST_BW;
	size_t echo_size;

	choose_defaults();
	hello.size = size;
	hello.echoes = WARM_UP_TRIPS + (stream ? 0 : count);
	hello.count = stream ? count : 0;
	if (one_sided())
		ask_for_region(&perf, &hello);
	echo_size = test != TEST_LAT && size > WARM_UP_SIZE ? WARM_UP_SIZE : size;

	perf.out = probe_alloc(size);
	perf.in = probe_alloc(echo_size);
	perf.samples = must(calloc(stream ? count / stream_batch(size) + 1 : count,
				   sizeof(*perf.samples)));
	client_connect(&perf.session, args[0], &hello);
	if (one_sided())
		require_regions(&perf.session);

	for (int i = 0; i < WARM_UP_TRIPS; i++)
		round_trip(&perf, echo_size);
	if (stream)
		measure_stream(&perf);
	else
		measure_latency(&perf);
	session_close(&perf.session, 0);

	report(&perf);
	free(perf.samples);
	free(perf.in);
	free(perf.out);
	return EXIT_SUCCESS;
}

const struct command perf_command = {
	.name = "perf",
	.arguments = "ADDR",
	.min_args = 1,
	.max_args = 1,
	.summary = "Measure latency or throughput against 'rdgram serve'",
	.details = "lat times whole round trips. bw times a stream until the server has received\n"
		   "it all. Each message is its own send and receive, after 200 untimed round trips.\n"
		   "write, read and atomic time those operations on the server's memory, one by one.",
	.options = { options, client_options, session_options },
	.run = run,
};
