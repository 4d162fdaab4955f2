// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The paths of the selected peers, and each one's share. */
#include "inspect.h"

static bool same_peer(const json_t *a, const json_t *b)
{
	return record_number(a, "endpoint") == record_number(b, "endpoint") &&
	       record_is(a, "peer_address", record_text(b, "peer_address")) &&
	       record_number(a, "index") < record_number(b, "index");
}

/* A peer's paths are listed together. Returns the place after its last. */
static size_t end_of_peer(const json_t *paths, size_t first)
{
	size_t end = first + 1;

	while (end < json_array_size(paths) &&
	       same_peer(json_array_get(paths, end - 1), json_array_get(paths, end)))
		end++;
	return end;
}

static void set_shares(json_t *paths, size_t first, size_t end)
{
	double total = 0;

	for (size_t i = first; i < end; i++)
		total += record_number(json_array_get(paths, i), "packets");
	for (size_t i = first; i < end; i++) {
		json_t *path = json_array_get(paths, i);

		json_object_set_new(path, "share",
				    total ? json_real(record_number(path, "packets") / total) :
					    json_null());
	}
}

json_t *paths_list(void)
{
	json_t *paths = netlink_list(RDGRAM_CMD_PATH_GET);

	for (size_t first = 0, end; first < json_array_size(paths); first = end) {
		end = end_of_peer(paths, first);
		set_shares(paths, first, end);
	}
	return paths;
}

static void add_row(struct table *table, const json_t *path)
{
	table_add(table, "%s", record_count(path, "endpoint").text);
	table_add(table, "%s", record_text(path, "peer_address"));
	table_add(table, "%s", record_text(path, "local"));
	table_add(table, "%s", record_text(path, "remote"));
	table_add(table, "%s", record_count(path, "flow").text);
	table_add(table, "%s", record_text(path, "state"));
	table_add(table, "%s", record_duration(path, "rtt_ns").text);
	if (record_has(path, "share"))
		table_add(table, "%.0f%%", 100 * json_real_value(json_object_get(path, "share")));
	else
		table_add(table, "-");
	table_add(table, "%s", record_count(path, "lost").text);
}

/* A peer's own row says all about an only path, unless that has moved. */
static bool is_plain(const json_t *paths, size_t first, size_t end)
{
	const json_t *path = json_array_get(paths, first);

	return end == first + 1 && record_is(path, "remote", record_text(path, "peer_address"));
}

void paths_print(const json_t *paths)
{
	struct table *table = NULL;

	for (size_t first = 0, end; first < json_array_size(paths); first = end) {
		end = end_of_peer(paths, first);
		if (is_plain(paths, first, end))
			continue;
		table = table ?: TABLE(">ENDPOINT", "PEER", "LOCAL", "REMOTE", ">FLOW", "STATE",
				       ">RTT", ">SHARE", ">LOST");
		for (size_t i = first; i < end; i++)
			add_row(table, json_array_get(paths, i));
	}
	if (table) {
		puts("\nPaths:");
		table_print(table);
	}
}
