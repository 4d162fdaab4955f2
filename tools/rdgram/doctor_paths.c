// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Paths that do not answer. Their peers go on by others, so nothing else shows the fault. */
#include "doctor.h"

/* Further flows are there to be tried, and a firewall may well refuse them. */
static bool is_silent(const json_t *path)
{
	return record_is(path, "state", "dead") ||
	       (record_is(path, "state", "new") && !record_number(path, "flow"));
}

static void report(const json_t *path)
{
	static const char *const keys[] = { "endpoint", "pid", "peer_address", "local", "remote" };
	bool dead = record_is(path, "state", "dead");
	char flow[32] = "";
	json_t *record;

	if (record_number(path, "flow"))
		snprintf(flow, sizeof(flow), " (flow %" PRId64 ")", record_number(path, "flow"));
	record = finding("paths", VERDICT_WARNING,
			 dead ? "check the ports, cables and switches between those addresses" :
				"check the route between those addresses, and any firewall",
			 "the path of %s from %s to %s%s %s", record_process(path).text,
			 record_text(path, "local"), record_text(path, "remote"), flow,
			 dead ? "is dead" : "has never answered");
	for (size_t key = 0; key < ARRAY_SIZE(keys); key++)
		json_object_set(record, keys[key], json_object_get(path, keys[key]));
}

void check_paths(void)
{
	json_t *paths = netlink_list(RDGRAM_CMD_PATH_GET), *path;
	size_t i, silent = 0;

	json_array_foreach(paths, i, path) {
		if (is_silent(path)) {
			report(path);
			silent++;
		}
	}
	if (i && !silent)
		finding("paths", VERDICT_OK, NULL, "none is dead, of the %zu that you may see", i);
	json_decref(paths);
}
