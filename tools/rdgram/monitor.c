// SPDX-License-Identifier: GPL-2.0 OR MIT
/* rdgram monitor: peer events as they happen. */
#include <time.h>

#include "inspect.h"

static uint64_t count, shown;

static const struct cli_option options[] = {
	{ "count", 'c', "N", "stop after N events", option_count, &count, 1, 0 },
	{}
};

/* RFC 3339, in local time. */
static struct label time_text(int64_t age_ns)
{
	char date[32], zone[8];
	struct timespec wall;
	struct label label;
	struct tm fields;
	int64_t ns;

	clock_gettime(CLOCK_REALTIME, &wall);
	ns = wall.tv_sec * NSEC_PER_SEC + wall.tv_nsec - age_ns;
	localtime_r(&(time_t){ ns / NSEC_PER_SEC }, &fields);
	strftime(date, sizeof(date), "%FT%T", &fields);
	strftime(zone, sizeof(zone), "%z", &fields);
	snprintf(label.text, sizeof(label.text), "%s.%03d%.3s:%s", date,
		 (int)(ns % NSEC_PER_SEC / NSEC_PER_MSEC), zone, zone + 3);
	return label;
}

static void print_line(const json_t *event)
{
	char *process = text_escape(record_process(event).text);
	int64_t failed = record_number(event, "sends");

	printf("%s %s %s", record_text(event, "time"), process, record_text(event, "address"));
	if (record_has(event, "peer_address"))
		printf(" peer %s", record_text(event, "peer_address"));
	printf(" %s", record_text(event, "event"));

	if (record_is(event, "event", "peer_limit"))
		printf(": newcomers are refused as busy");
	else if (record_has(event, "stall"))
		printf(": %s", stall_explanation(event));
	else if (record_has(event, "reason"))
		printf(": %s", record_text(event, "reason"));
	if (failed && !record_has(event, "stall"))
		printf("; %" PRId64 " send%s failed", failed, failed == 1 ? "" : "s");
	putchar('\n');
	output_flush();
	free(process);
}

static bool selected(const json_t *event, const char *key, uint64_t wanted)
{
	return !wanted || record_number(event, key) == (int64_t)wanted;
}

static void show(json_t *event, void *arg)
{
	if (!selected(event, "endpoint", selection.endpoint) ||
	    !selected(event, "pid", selection.pid))
		return;
	shown++;
	json_object_set_new(event, "time",
			    json_string(time_text(record_number(event, "age_ns")).text));
	if (want_json)
		json_print(json_incref(event));
	else
		print_line(event);
}

static int run(char **args)
{
	selection_require();
	netlink_subscribe();
	complain("waiting for events");
	while (!count || shown < count) {
		int err = netlink_events(show, NULL);

		if (err == -ENOBUFS)
			complain("events were lost; 'rdgram peers' shows the present state");
		else if (err)
			die("the rdgram module was unloaded");
	}
	return EXIT_SUCCESS;
}

const struct command monitor_command = {
	.name = "monitor",
	.summary = "Show peer events as they happen",
	.details = "A user sees those of their own endpoints, and root sees all.",
	.options = { options, selection_options, json_options },
	.run = run,
};
