// SPDX-License-Identifier: GPL-2.0 OR MIT
/* rdgram doctor: what is wrong with this host or its jobs, and the cure. */
#include <stdarg.h>

#include "doctor.h"

/* Older endings are unlikely to be what the user came about. */
#define RECENT_NS	(600 * NSEC_PER_SEC)

static json_t *findings;
static bool faulty;

json_t *finding(const char *check, enum verdict verdict, const char *cure, const char *format, ...)
{
	static const char *const verdicts[] = { "ok", "warning", "fault" };
	json_t *record;
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = must(NULL);
	va_end(args);
	record = must(json_pack("{s:s,s:s,s:o,s:o}", "check", check, "status", verdicts[verdict],
				"finding", json_text(text),
				"cure", cure ? json_text(cure) : json_null()));
	free(text);
	json_array_append_new(findings, record);
	faulty |= verdict == VERDICT_FAULT;
	return record;
}

/* Returns whether there are endpoints to check. What has gone may have left endings. */
static bool check_selection(void)
{
	struct empty_selection why;
	bool fault;

	if (!selection_is_empty(&why))
		return true;
	fault = why.mistaken && !selection_has(RDGRAM_CMD_ENDING_GET);
	finding("selection", fault ? VERDICT_FAULT : VERDICT_WARNING, why.cure.text, "%s",
		why.cause.text);
	return false;
}

static void check_endpoints(void)
{
	json_t *endpoints = netlink_list(RDGRAM_CMD_ENDPOINT_GET), *endpoint;
	size_t i;

	json_array_foreach(endpoints, i, endpoint) {
		const char *address = record_text(endpoint, "address");

		if (record_has(endpoint, "error"))
			finding("endpoints", VERDICT_FAULT,
				"restore the device, and have the process open a new endpoint",
				"%s of %s has ended: %s", address, record_process(endpoint).text,
				record_text(endpoint, "reason"));
		else if (record_number(endpoint, "peers") >= record_number(endpoint, "max_peers") &&
			 record_counter(endpoint, "drop_peer_limit"))
			finding("endpoints", VERDICT_FAULT,
				"raise max_peers, or have the process read its events",
				"%s of %s refuses newcomers at its limit of %s peers", address,
				record_process(endpoint).text,
				record_count(endpoint, "max_peers").text);
	}
	json_decref(endpoints);
}

static void check_stalls(void)
{
	static const char *const keys[] = { "endpoint", "pid", "peer_address", "stall" };
	json_t *peers = peers_diagnose(), *peer, *record = NULL;
	size_t i;

	json_array_foreach(peers, i, peer) {
		/* A server that waits for its client's next request looks like that too. */
		bool idle = record_is(peer, "stall", "no_message");

		if (!record_has(peer, "stall"))
			continue;
		record = finding("stalls", idle ? VERDICT_WARNING : VERDICT_FAULT,
				 stall_cure(peer),
				 "%s at %s is stalled on %s: %s", record_process(peer).text,
				 record_text(peer, "address"), record_text(peer, "peer_address"),
				 record_text(peer, "explanation"));
		for (size_t key = 0; key < ARRAY_SIZE(keys); key++)
			json_object_set(record, keys[key], json_object_get(peer, keys[key]));
	}
	if (!record)
		finding("stalls", VERDICT_OK, NULL, "none among the %zu peer%s that you may see",
			json_array_size(peers), json_array_size(peers) == 1 ? "" : "s");
	json_decref(peers);
}

/* A peer that closes, with EPIPE, has done nothing wrong. */
static const struct {
	const char *error;
	const char *cure;
} ending_cures[] = {
	{ "EOWNERDEAD", "find out on the peer's host why its process ended without closing" },
	{ "ECONNREFUSED", "start the peer first, and check its address and port" },
	{ "EBUSY", "raise max_peers on the peer's host" },
	{ "EHOSTUNREACH", "check the address, and the route with 'ip route get'" },
	{ "EHOSTDOWN", "check the peer's host and the link, or raise peer_timeout_ms" },
	{ "ECONNRESET", "look the peer up again, with its new name" },
	{ "EKEYREJECTED", "give both ends the same key" },
	{ "EPROTONOSUPPORT", "install the same version of rdgram on both hosts" },
	{ "ENOTUNIQ", "use one address for each peer, or its full name with the id" },
	{ "ENODEV", "restore the device; see 'rdgram devices' and dmesg" },
};

static void check_endings(void)
{
	json_t *endings = netlink_list(RDGRAM_CMD_ENDING_GET), *ending, *last;
	size_t i, count;

	for (size_t kind = 0; kind < ARRAY_SIZE(ending_cures); kind++) {
		last = NULL;
		count = 0;
		json_array_foreach(endings, i, ending) {
			if (record_is(ending, "error", ending_cures[kind].error) &&
			    record_number(ending, "age_ns") < (int64_t)RECENT_NS) {
				last = ending;
				count++;
			}
		}
		if (last)
			finding("endings", VERDICT_WARNING, ending_cures[kind].cure,
				"%s lost %s %s ago: %s (%zu like it lately)",
				record_process(last).text, record_text(last, "peer_address"),
				record_duration(last, "age_ns").text, record_text(last, "reason"),
				count);
	}
	json_decref(endings);
}

static void print_findings(void)
{
	struct table *table = TABLE("CHECK", "STATUS", "FINDING");
	const json_t *record;
	size_t i;

	json_array_foreach(findings, i, record) {
		table_add(table, "%s", record_text(record, "check"));
		table_add(table, "%s", record_text(record, "status"));
		table_add(table, "%s", record_text(record, "finding"));
		if (!record_has(record, "cure"))
			continue;
		table_add(table, "%s", "");
		table_add(table, "%s", "");
		table_add(table, "cure: %s", record_text(record, "cure"));
	}
	table_print(table);
	json_decref(findings);
}

static int run(char **args)
{
	bool loaded;

	findings = must(json_array());
	loaded = check_module();
	if (loaded) {
		check_permissions();
		check_versions();
	}
	check_offloads();
	check_rdma();
	if (loaded) {
		check_neighbours();
		if (check_selection()) {
			check_endpoints();
			check_stalls();
			check_paths();
		}
		check_endings();
	}

	if (want_json)
		json_print(findings);
	else
		print_findings();
	return faulty ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "Check this host and its jobs, and name the cure for each fault",
	.details = "It exits with 1 if it finds a fault, and with 0 if only warnings.",
	.options = { selection_options, json_options },
	.run = run,
};
