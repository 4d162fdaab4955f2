/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the subcommands that show the module's state share. Each netlink message
 * becomes a record: the JSON object that --json prints, and tables are made from.
 */
#ifndef RDGRAM_INSPECT_H
#define RDGRAM_INSPECT_H

#include <linux/rdgram_netlink.h>

#include "cli.h"

struct nlattr;

/* netlink.c */

/* Which endpoints to ask about; 0 for any. */
struct selection {
	uint64_t endpoint;
	uint64_t pid;
};

extern struct selection selection;
extern bool want_json;
extern const struct cli_option selection_options[];
extern const struct cli_option json_options[];

/* The record is the caller's to keep only if it takes a reference. */
typedef void record_fn(json_t *record, void *arg);

/* Whether the module is loaded. The other calls end the program if it is not. */
bool netlink_available(void);
void netlink_each(enum rdgram_cmd cmd, record_fn *fn, void *arg);
/* The records of a dump as an array, and the one record of any other command. */
json_t *netlink_list(enum rdgram_cmd cmd);
json_t *netlink_get(enum rdgram_cmd cmd);
/* Print such an array. There can be millions, so it is never held whole. */
void netlink_print(enum rdgram_cmd cmd);
/* As netlink_list(), whatever the selection. */
json_t *netlink_list_all(enum rdgram_cmd cmd);
/* The records of RDGRAM_CMD_COUNTER_GET, which stay for good. */
json_t *netlink_counters(void);
void netlink_subscribe(void);
/* Wait for events. Returns 0, -ENOBUFS if some were lost, or -ENODEV at unloading. */
int netlink_events(record_fn *fn, void *arg);

/* record.c */

json_t *record_decode(enum rdgram_cmd cmd, struct nlattr **attrs);
/* These give 0 and "-" for what is null. */
int64_t record_number(const json_t *record, const char *key);
const char *record_text(const json_t *record, const char *key);
bool record_is(const json_t *record, const char *key, const char *text);
bool record_has(const json_t *record, const char *key);
int64_t record_counter(const json_t *record, const char *name);
struct label record_count(const json_t *record, const char *key);
struct label record_size(const json_t *record, const char *key);
struct label record_duration(const json_t *record, const char *key);
/* As "name[pid]", not yet escaped. */
struct label record_process(const json_t *record);
/* As "0x7", "0x700/0xff" with ignored bits, "any", "untagged", or a key and "+0x40". */
struct label record_tag(const json_t *record);

/* selection.c */

struct empty_selection {
	struct label cause;
	struct label cure;
	bool mistaken;		/* false if the process is here, and just has no endpoint */
};

/* Whether the dump has a record for the selection. */
bool selection_has(enum rdgram_cmd cmd);
/* Whether there is a selection, and no endpoint matches it. */
bool selection_is_empty(struct empty_selection *why);
/* End the program if the selection is mistaken. */
void selection_require(void);

/* paths.c */

/* Those of the selected peers, each with its "share" worked out. */
json_t *paths_list(void);
void paths_print(const json_t *paths);

/* stalls.c */

/* The selected peers, each with its "stall" and "explanation" worked out. */
json_t *peers_diagnose(void);
/* Of a peer or an event that has a "stall". */
const char *stall_explanation(const json_t *record);
const char *stall_cure(const json_t *record);

#endif
