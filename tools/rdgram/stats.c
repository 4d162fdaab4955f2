// SPDX-License-Identifier: GPL-2.0 OR MIT
/* rdgram stats: counters, as totals, as rates or for Prometheus. */
#include <limits.h>
#include <time.h>

#include "inspect.h"

#define HOST_STATS	"/sys/class/misc/rdgram/stats"

static uint64_t interval, count, peer;
static bool host, prometheus;

static const struct cli_option options[] = {
	{ "interval", 'i', "TIME", "show rates, once every TIME",
	  option_duration, &interval, NSEC_PER_MSEC, 0 },
	{ "count", 'c', "N", "stop after N intervals", option_count, &count, 1, 0 },
	{ "prometheus", 0, NULL, "print Prometheus text", option_flag, &prometheus, 0, 0 },
	{ "host", 0, NULL, "count all network namespaces", option_flag, &host, 0, 0 },
	{ "peer", 0, "HANDLE", "only this peer of --endpoint", option_count, &peer, 1, 0 },
	{}
};

struct sample {
	json_t *counters;
	uint64_t time;
};

static json_t *read_host_counter(const char *name)
{
	char path[PATH_MAX], text[32];
	FILE *file;

	snprintf(path, sizeof(path), HOST_STATS "/%s", name);
	file = fopen(path, "re");
	if (!file || !fgets(text, sizeof(text), file))
		die("cannot read %s: %s", path, strerror(errno));
	fclose(file);
	return json_integer(strtoll(text, NULL, 10));
}

static json_t *host_counters(void)
{
	json_t *values = must(json_object()), *counter;
	size_t i;

	json_array_foreach(netlink_counters(), i, counter)
		json_object_set_new(values, record_text(counter, "name"),
				    read_host_counter(record_text(counter, "name")));
	return values;
}

static void add_counters(json_t *record, void *sums)
{
	const char *name;
	json_t *value;

	if (peer && record_number(record, "peer") != (int64_t)peer)
		return;
	json_object_foreach(json_object_get(record, "counters"), name, value)
		json_object_set_new(sums, name, json_integer(record_number(sums, name) +
							     json_integer_value(value)));
}

static json_t *selected_counters(void)
{
	json_t *sums = must(json_object());

	netlink_each(peer ? RDGRAM_CMD_PEER_GET : RDGRAM_CMD_ENDPOINT_GET, add_counters, sums);
	if (!json_object_size(sums))
		die("there is no such %s here; 'rdgram %ss' lists those that you may see",
		    peer ? "peer" : "endpoint", peer ? "peer" : "endpoint");
	return sums;
}

static json_t *namespace_counters(void)
{
	json_t *record = netlink_get(RDGRAM_CMD_STATS_GET);
	json_t *values = json_incref(json_object_get(record, "counters"));

	json_decref(record);
	return values;
}

static struct sample take_sample(void)
{
	struct sample sample = { .time = now() };

	if (host)
		sample.counters = host_counters();
	else if (selection.endpoint || selection.pid)
		sample.counters = selected_counters();
	else
		sample.counters = namespace_counters();
	return sample;
}

static json_t *rates_between(const struct sample *from, const struct sample *to)
{
	json_t *rates = must(json_object()), *value;
	const char *name;

	json_object_foreach(to->counters, name, value) {
		int64_t gain = json_integer_value(value) - record_number(from->counters, name);

		/* A process's sum falls when it closes an endpoint. */
		json_object_set_new(rates, name,
				    json_real(gain > 0 ? gain * 1e9 / (to->time - from->time) : 0));
	}
	return rates;
}

static void print_prometheus(const json_t *values)
{
	const json_t *counter;
	size_t i;

	json_array_foreach(netlink_counters(), i, counter) {
		const char *name = record_text(counter, "name");

		printf("# HELP rdgram_%s_total %s.\n", name, record_text(counter, "help"));
		printf("# TYPE rdgram_%s_total counter\n", name);
		printf("rdgram_%s_total %" PRId64 "\n", name, record_number(values, name));
	}
}

static void print_totals(const json_t *values)
{
	struct table *table = TABLE("COUNTER", ">TOTAL", "MEANING");
	const json_t *counter;
	size_t i;

	json_array_foreach(netlink_counters(), i, counter) {
		table_add(table, "%s", record_text(counter, "name"));
		table_add(table, "%" PRId64, record_number(values, record_text(counter, "name")));
		table_add(table, "%s", record_text(counter, "help"));
	}
	table_print(table);
}

static void print_rates(const struct sample *from, const struct sample *to)
{
	json_t *rates = rates_between(from, to), *rate;
	struct table *table;
	const char *name;

	if (want_json) {
		json_print(json_pack("{s:O,s:o,s:f}", "counters", to->counters, "rates", rates,
				     "seconds", (to->time - from->time) / 1e9));
		return;
	}
	table = TABLE("COUNTER", ">TOTAL", ">PER SECOND");
	json_object_foreach(rates, name, rate) {
		if (!record_number(to->counters, name))
			continue;
		table_add(table, "%s", name);
		table_add(table, "%" PRId64, record_number(to->counters, name));
		table_add(table, "%.1f", json_real_value(rate));
	}
	table_print(table);
	output_flush();
	json_decref(rates);
}

static void sleep_until(uint64_t deadline)
{
	const struct timespec until = { deadline / NSEC_PER_SEC, deadline % NSEC_PER_SEC };

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
		;
}

static void check_options(void)
{
	if (prometheus && (want_json || interval))
		die_usage("--prometheus goes with neither --json nor --interval");
	if (host && (selection.endpoint || selection.pid))
		die_usage("--host goes with neither --endpoint nor --pid");
	if (peer && !selection.endpoint)
		die_usage("--peer needs --endpoint");
	if (count && !interval)
		die_usage("--count needs --interval");
}

static int run(char **args)
{
	struct sample last, next;

	check_options();
	selection_require();
	last = take_sample();
	if (prometheus)
		print_prometheus(last.counters);
	else if (!interval && want_json)
		json_print(json_pack("{s:O}", "counters", last.counters));
	else if (!interval)
		print_totals(last.counters);

	for (uint64_t i = 0; interval && (!count || i < count); i++) {
		sleep_until(last.time + interval);
		next = take_sample();
		if (i && !want_json)
			putchar('\n');
		print_rates(&last, &next);
		json_decref(last.counters);
		last = next;
	}
	json_decref(last.counters);
	return EXIT_SUCCESS;
}

const struct command stats_command = {
	.name = "stats",
	.summary = "Show counters, or their rates",
	.details = "By default, the totals of this network namespace since the module was loaded.",
	.options = { options, selection_options, json_options },
	.run = run,
};
