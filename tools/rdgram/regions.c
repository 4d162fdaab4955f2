// SPDX-License-Identifier: GPL-2.0 OR MIT
/* rdgram regions: the memory that peers may use. */
#include "inspect.h"

static struct label flags_text(const json_t *region)
{
	struct label label = { "-" };
	size_t i, len = 0;
	json_t *flag;

	json_array_foreach(json_object_get(region, "flags"), i, flag)
		len += snprintf(label.text + len, sizeof(label.text) - len, "%s%s", i ? "," : "",
				json_string_value(flag));
	return label;
}

static void add_row(json_t *region, void *table)
{
	table_add(table, "%s", record_count(region, "endpoint").text);
	table_add(table, "%s", record_process(region).text);
	table_add(table, "%s", record_text(region, "key"));
	table_add(table, "%s", record_text(region, "start"));
	table_add(table, "%s", record_size(region, "size").text);
	table_add(table, "%s", flags_text(region).text);
	table_add(table, "%s", record_text(region, "context"));
}

static int run(char **args)
{
	struct table *table;

	selection_require();
	if (want_json) {
		netlink_print(RDGRAM_CMD_REGION_GET);
		return EXIT_SUCCESS;
	}
	table = TABLE(">ENDPOINT", "PROCESS", "KEY", "START", ">SIZE", "FLAGS", "CONTEXT");
	netlink_each(RDGRAM_CMD_REGION_GET, add_row, table);
	table_print(table);
	return EXIT_SUCCESS;
}

const struct command regions_command = {
	.name = "regions",
	.summary = "List the memory that is open to one-sided operations",
	.details = "Keys and addresses are shown only to root.",
	.options = { selection_options, json_options },
	.run = run,
};
