/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the subcommands share: their table, options, messages and output. */
#ifndef RDGRAM_CLI_H
#define RDGRAM_CLI_H

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jansson.h>
#include <rdgram.h>

#define __printf(string, first)	__attribute__((__format__(printf, string, first)))
#define __noreturn		__attribute__((__noreturn__))

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))

#define KIB		1024ULL
#define MIB		(1024 * KIB)
#define GIB		(1024 * MIB)
#define NSEC_PER_MSEC	1000000ULL
#define NSEC_PER_SEC	1000000000ULL

#define EXIT_USAGE	2

static inline uint64_t now(void)
{
	return rdgram_deadline(0);
}

/* options.c */

/**
 * struct cli_option - one option; a table of them ends with {}
 * @name:	the long name
 * @letter:	the short name, or 0
 * @value:	what --help calls its value; NULL if it takes none
 * @help:	one line
 * @parse:	stores the value at @target, or ends the program
 * @target:	left alone unless the option is given
 * @min:	for a number, the least allowed
 * @max:	and the most; 0 for no limit
 */
struct cli_option {
	const char *name;
	char letter;
	const char *value;
	const char *help;
	void (*parse)(const struct cli_option *option, const char *text);
	void *target;
	uint64_t min;
	uint64_t max;
};

/* The target is a bool. */
void option_flag(const struct cli_option *option, const char *text);
/* A const char *. */
void option_text(const struct cli_option *option, const char *text);
/* A uint64_t: a whole number; bytes, as in 64K; nanoseconds, from 1.5 or 200ms. */
void option_count(const struct cli_option *option, const char *text);
void option_size(const struct cli_option *option, const char *text);
void option_duration(const struct cli_option *option, const char *text);
/* An unsigned int: which of the words in a @value such as "lat|bw". */
void option_choice(const struct cli_option *option, const char *text);

#define COMMAND_TABLES	3

/**
 * struct command - one subcommand
 * @name:	as typed
 * @arguments:	for --help, such as "ADDR [FILE]"; NULL for none
 * @min_args:	how many it needs
 * @max_args:	and takes
 * @summary:	one line
 * @details:	lines for its own --help, or NULL
 * @options:	its tables of options
 * @run:	gets the arguments, which end with NULL; returns the exit status
 */
struct command {
	const char *name;
	const char *arguments;
	int min_args;
	int max_args;
	const char *summary;
	const char *details;
	const struct cli_option *options[COMMAND_TABLES];
	int (*run)(char **args);
};

/* Store the options, answer --help, and return the arguments. */
char **command_parse(const struct command *command, int argc, char **argv);

/* The subcommands, each listed in main.c. */
extern const struct command recv_command;
extern const struct command send_command;
extern const struct command serve_command;
extern const struct command ping_command;
extern const struct command perf_command;
extern const struct command devices_command;
extern const struct command endpoints_command;
extern const struct command peers_command;
extern const struct command ops_command;
extern const struct command regions_command;
extern const struct command stats_command;
extern const struct command monitor_command;
extern const struct command doctor_command;

/* Append what 'rdgram devices --json' prints. False if a device could not be queried. */
bool devices_list(json_t *rows);

/* message.c: one line each on standard error, safe whatever the arguments hold */

void message_set_command(const char *name);
__printf(1, 2) void complain(const char *format, ...);
__noreturn __printf(1, 2) void die(const char *format, ...);
/* Adds where to find help, and exits with EXIT_USAGE. */
__noreturn __printf(1, 2) void die_usage(const char *format, ...);
/* A line that the next one replaces. For a terminal only. */
__printf(1, 2) void progress_show(const char *format, ...);
void progress_end(void);
/* Returns @pointer, or dies for lack of memory if that is NULL. */
void *must(void *pointer);
/* Flush standard output, and die if anything written to it was lost. */
void output_flush(void);

/* text.c */

/* A copy, to be freed, in which all that a terminal would act on is \xNN. */
char *text_escape(const char *text);
/* The columns that escaped text takes. */
size_t text_width(const char *text);

/* A short string by value, to use within one expression: size_text(n).text */
struct label {
	char text[RDGRAM_ADDR_STRLEN];
};

struct label addr_text(const struct rdgram_addr *addr);
struct label size_text(uint64_t bytes);
struct label duration_text(uint64_t ns);

/* A JSON string from any bytes. */
json_t *json_text(const char *text);
/* Print @value on one line of standard output, and drop the reference. */
void json_print(json_t *value);

/* table.c */

struct table;

/* @headings ends with NULL. One that starts with '>' is aligned to the right. */
struct table *table_create(const char *const *headings);
#define TABLE(...)	table_create((const char *const []){ __VA_ARGS__, NULL })
/* Fill the next cell, row by row. The text is escaped. */
__printf(2, 3) void table_add(struct table *table, const char *format, ...);
/* Print it on standard output, and free it. */
void table_print(struct table *table);

#endif
