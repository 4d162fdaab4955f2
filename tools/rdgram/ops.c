// SPDX-License-Identifier: GPL-2.0 OR MIT
/* rdgram ops: pending operations, and messages that wait for a receive. */
#include "inspect.h"

static void add_row(json_t *op, void *table)
{
	bool flush = record_is(op, "kind", "flush");
	const char *everyone = flush ? "all" : "any";

	table_add(table, "%s", record_count(op, "endpoint").text);
	table_add(table, "%s", record_process(op).text);
	table_add(table, "%s", record_text(op, "kind"));
	table_add(table, "%s", record_text(op, "phase"));
	table_add(table, "%s", record_has(op, "peer_address") ? record_text(op, "peer_address") :
								everyone);
	table_add(table, "%s", flush ? "-" : record_tag(op).text);
	table_add(table, "%s", record_size(op, "size").text);
	table_add(table, "%s", record_size(op, "done").text);
	table_add(table, "%s", record_duration(op, "age_ns").text);
}

static int run(char **args)
{
	struct table *table;

	selection_require();
	if (want_json) {
		netlink_print(RDGRAM_CMD_OP_GET);
		return EXIT_SUCCESS;
	}
	table = TABLE(">ENDPOINT", "PROCESS", "KIND", "PHASE", "PEER", "TAG", ">SIZE", ">DONE",
		      ">AGE");
	netlink_each(RDGRAM_CMD_OP_GET, add_row, table);
	table_print(table);
	return EXIT_SUCCESS;
}

const struct command ops_command = {
	.name = "ops",
	.summary = "List pending operations and unmatched messages",
	.details = "A receive's tag is followed by the bits that it ignores, as in 0x700/0xff.\n"
		   "A one-sided operation has its key and offset there, which only root may see.",
	.options = { selection_options, json_options },
	.run = run,
};
