// SPDX-License-Identifier: GPL-2.0 OR MIT
/* rdgram peers: each conversation, what holds it up, and how earlier ones ended. */
#include "inspect.h"

static bool only_stalled;

static const struct cli_option options[] = {
	{ "stalled", 's', NULL, "only stalled peers, and no paths or endings",
	  option_flag, &only_stalled, 0, 0 },
	{}
};

static json_t *keep_stalled(json_t *peers)
{
	json_t *stalled = must(json_array()), *peer;
	size_t i;

	json_array_foreach(peers, i, peer)
		if (record_has(peer, "stall"))
			json_array_append(stalled, peer);
	json_decref(peers);
	return stalled;
}

static void add_names(struct table *table, const json_t *record)
{
	table_add(table, "%s", record_count(record, "endpoint").text);
	table_add(table, "%s", record_process(record).text);
	table_add(table, "%s", record_text(record, "peer_address"));
}

static void print_peers(const json_t *peers)
{
	struct table *table = TABLE(">ENDPOINT", "PROCESS", "PEER", ">HANDLE", "STATE", ">RTT",
				    ">WINDOW", ">RETRANS", ">SENDS", ">MSGS", ">PROGRESS", "STALL");
	const json_t *peer;
	size_t i;

	json_array_foreach(peers, i, peer) {
		add_names(table, peer);
		table_add(table, "%s", record_count(peer, "peer").text);
		table_add(table, "%s",
			  record_text(peer, record_has(peer, "drain") ? "drain" : "state"));
		table_add(table, "%s", record_duration(peer, "rtt_ns").text);
		table_add(table, "%s", record_size(peer, "window").text);
		table_add(table, "%" PRId64, record_counter(peer, "retransmits"));
		table_add(table, "%s", record_count(peer, "sends").text);
		table_add(table, "%s", record_count(peer, "messages").text);
		table_add(table, "%s", record_duration(peer, "progress_ns").text);
		table_add(table, "%s", record_text(peer, "stall"));
	}
	table_print(table);
}

static void print_stalls(const json_t *peers)
{
	struct table *table = NULL;
	const json_t *peer;
	size_t i;

	json_array_foreach(peers, i, peer) {
		if (!record_has(peer, "stall"))
			continue;
		table = table ?: TABLE(">ENDPOINT", "PROCESS", "PEER", "CAUSE");
		add_names(table, peer);
		table_add(table, "%s", record_text(peer, "explanation"));
	}
	if (table) {
		puts("\nStalls:");
		table_print(table);
	}
}

static void print_endings(const json_t *endings)
{
	struct table *table;
	const json_t *ending;
	size_t i;

	if (!json_array_size(endings))
		return;
	table = TABLE(">ENDPOINT", "PROCESS", "PEER", ">AGO", ">FAILED", "REASON");
	json_array_foreach(endings, i, ending) {
		add_names(table, ending);
		table_add(table, "%s", record_duration(ending, "age_ns").text);
		table_add(table, "%s", record_count(ending, "sends").text);
		table_add(table, "%s", record_text(ending, "reason"));
	}
	puts("\nRecent endings:");
	table_print(table);
}

static int run(char **args)
{
	json_t *peers = only_stalled ? keep_stalled(peers_diagnose()) : peers_diagnose();
	json_t *paths = only_stalled ? json_array() : paths_list();
	json_t *endings = only_stalled ? json_array() : netlink_list(RDGRAM_CMD_ENDING_GET);

	/* Endings outlive their endpoint and its process. */
	if (!json_array_size(endings))
		selection_require();
	if (want_json) {
		json_print(json_pack("{s:o,s:o,s:o}", "peers", peers, "paths", paths,
				     "endings", endings));
		return EXIT_SUCCESS;
	}
	print_peers(peers);
	paths_print(paths);
	print_stalls(peers);
	print_endings(endings);
	json_decref(peers);
	json_decref(paths);
	json_decref(endings);
	return EXIT_SUCCESS;
}

const struct command peers_command = {
	.name = "peers",
	.summary = "List peers, their paths, the cause of each stall, and recent endings",
	.details = "A peer counts as stalled after its endpoint's stall time, by default 5 s.",
	.options = { options, selection_options, json_options },
	.run = run,
};
