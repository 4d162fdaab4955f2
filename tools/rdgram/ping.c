// SPDX-License-Identifier: GPL-2.0 OR MIT
/* rdgram ping: round trips to rdgram serve, one at a time. */
#include <math.h>
#include <signal.h>

#include "session.h"

/* Times are in milliseconds. */
struct tally {
	uint64_t sent;
	uint64_t received;
	double min;
	double max;
	double sum;
	double sum_of_squares;
};

static uint64_t count = UINT64_MAX;
static uint64_t interval = NSEC_PER_SEC;
static uint64_t size = 64;
static bool quiet;

static const struct cli_option options[] = {
	{ "count", 'c', "N", "stop after N round trips (default: at Ctrl-C)",
	  option_count, &count, 1, 0 },
	{ "interval", 'i', "TIME", "time from one to the next (default 1s)",
	  option_duration, &interval, 0, 0 },
	{ "size", 's', "BYTES", "size of each message (default 64)",
	  option_size, &size, 0, PROBE_MAX },
	{ "quiet", 'q', NULL, "show only the summary", option_flag, &quiet, 0, 0 },
	{}
};

static struct session session;
static volatile sig_atomic_t interrupted;

static void interrupt(int signal)
{
	int saved = errno;

	interrupted = true;
	/* The wake lasts, so it also ends a wait that is only about to begin. */
	rdgram_wake(session.queue);
	errno = saved;
}

static void on_interrupt(void (*handler)(int))
{
	const struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESETHAND };

	sigaction(SIGINT, &action, NULL);
}

static void tally_add(struct tally *tally, double ms)
{
	tally->min = tally->received++ ? fmin(tally->min, ms) : ms;
	tally->max = fmax(tally->max, ms);
	tally->sum += ms;
	tally->sum_of_squares += ms * ms;
}

static void tally_print(const struct tally *tally, uint64_t elapsed)
{
	double mean, variance;

	printf("\n--- %s ping statistics ---\n", session.name.text);
	printf("%" PRIu64 " messages transmitted, %" PRIu64 " received, %.3g%% loss, time %.0fms\n",
	       tally->sent, tally->received,
	       tally->sent ? 100.0 * (tally->sent - tally->received) / tally->sent : 0,
	       elapsed / 1e6);
	if (!tally->received)
		return;

	mean = tally->sum / tally->received;
	variance = fmax(tally->sum_of_squares / tally->received - mean * mean, 0);
	printf("rtt min/avg/max/mdev = %.3f/%.3f/%.3f/%.3f ms\n", tally->min, mean, tally->max,
	       sqrt(variance));
}

/* Between round trips, the server's end is still news at once. */
static int pause_until(uint64_t deadline)
{
	int err;

	do {
		err = session_sleep(&session, deadline);
		session_read_events(&session);
		if (session.ended) {
			client_report(&session, session.ended);
			return session.ended;
		}
	} while (!err);
	return err == -ETIMEDOUT ? 0 : err;
}

static int ping_once(struct tally *tally, const char *out, char *in)
{
	uint64_t start;
	double ms;
	int err;

	memset(in, 0, size);
	tally->sent++;
	start = now();
	err = client_round_trip(&session, out, in, size, false);
	if (err)
		return err;
	ms = (now() - start) / 1e6;

	if (memcmp(in, out, size)) {
		complain("%s answered with other data than it was sent", session.name.text);
		return -EPROTO;
	}
	tally_add(tally, ms);
	if (!quiet) {
		printf("%" PRIu64 " bytes from %s: seq=%" PRIu64 " time=%.3f ms\n", size,
		       session.name.text, tally->sent, ms);
		if (!interrupted)
			output_flush();
	}
	return 0;
}

static int run(char **args)
{
	const struct hello hello = { .service = SERVICE_TEST, .size = size, .echoes = UINT64_MAX };
	char *out = probe_alloc(size), *in = probe_alloc(size);
	struct tally tally = {};
	uint64_t start;
	int err = 0;

	client_connect(&session, args[0], &hello);
	on_interrupt(interrupt);
	printf("PING %s: %" PRIu64 " bytes of data\n", session.name.text, size);
	output_flush();

	start = now();
	while (!err && !interrupted && tally.sent < count) {
		uint64_t next = rdgram_deadline(interval);

		err = ping_once(&tally, out, in);
		if (!err && tally.sent < count)
			err = pause_until(next);
	}

	on_interrupt(SIG_DFL);
	tally_print(&tally, now() - start);
	session_close(&session, 0);
	free(out);
	free(in);
	return tally.received && (!err || err == -EINTR) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command ping_command = {
	.name = "ping",
	.arguments = "ADDR",
	.min_args = 1,
	.max_args = 1,
	.summary = "Time round trips to 'rdgram serve'",
	.details = "Lost packets are repaired, so they show as longer times.",
	.options = { options, client_options, session_options },
	.run = run,
};
