// SPDX-License-Identifier: GPL-2.0 OR MIT
/* rdgram endpoints: who has which address, and how full it is. */
#include <pwd.h>

#include "inspect.h"

static const char *state_of(const json_t *endpoint)
{
	if (record_has(endpoint, "error"))
		return "ended";
	return record_has(endpoint, "drain") ? record_text(endpoint, "drain") : "open";
}

static void add_row(json_t *endpoint, void *table)
{
	const struct passwd *user = getpwuid(record_number(endpoint, "uid"));

	table_add(table, "%s", record_count(endpoint, "endpoint").text);
	table_add(table, "%s", record_text(endpoint, "address"));
	table_add(table, "%s", record_process(endpoint).text);
	table_add(table, "%s", user ? user->pw_name : record_count(endpoint, "uid").text);
	table_add(table, "%s", record_count(endpoint, "peers").text);
	table_add(table, "%s", record_count(endpoint, "messages").text);
	table_add(table, "%s", record_size(endpoint, "buffered").text);
	table_add(table, "%s", record_size(endpoint, "budget").text);
	table_add(table, "%s%s", state_of(endpoint),
		  json_is_true(json_object_get(endpoint, "shared")) ? ",shared" : "");
}

static int run(char **args)
{
	struct table *table;

	selection_require();
	if (want_json) {
		json_print(netlink_list(RDGRAM_CMD_ENDPOINT_GET));
		return EXIT_SUCCESS;
	}
	table = TABLE(">ENDPOINT", "ADDRESS", "PROCESS", "USER", ">PEERS", ">UNMATCHED",
		      ">BUFFERED", ">BUDGET", "STATE");
	netlink_each(RDGRAM_CMD_ENDPOINT_GET, add_row, table);
	table_print(table);
	return EXIT_SUCCESS;
}

const struct command endpoints_command = {
	.name = "endpoints",
	.summary = "List the endpoints in this network namespace",
	.details = "A user sees their own, and root sees all.",
	.options = { selection_options, json_options },
	.run = run,
};
