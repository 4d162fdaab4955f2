// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Options and --help, from a subcommand's tables. */
#include <getopt.h>
#include <strings.h>

#include "cli.h"

#define OPTIONS_MAX	32
/* What getopt_long() returns for the first option that has no letter. */
#define FIRST_LONG	256
#define DIGITS		"0123456789"

struct unit {
	const char *suffix;
	uint64_t factor;
};

struct quantity {
	const char *wanted;
	const char *characters;
	const struct unit *units;
	struct label (*text)(uint64_t value);
};

void option_flag(const struct cli_option *option, const char *text)
{
	*(bool *)option->target = true;
}

void option_text(const struct cli_option *option, const char *text)
{
	*(const char **)option->target = text;
}

void option_choice(const struct cli_option *option, const char *text)
{
	const char *word = option->value;

	for (unsigned int i = 0; *word; i++) {
		size_t len = strcspn(word, "|");

		if (len == strlen(text) && !strncasecmp(word, text, len)) {
			*(unsigned int *)option->target = i;
			return;
		}
		word += len + (word[len] == '|');
	}
	die_usage("--%s takes %s, not '%s'", option->name, option->value, text);
}

static void parse_quantity(const struct cli_option *option, const char *text,
			   const struct quantity *kind)
{
	const char *suffix = text + strspn(text, kind->characters);
	uint64_t max = option->max ?: INT64_MAX;
	const struct unit *unit = kind->units;
	double value;
	char *end;

	value = strtod(text, &end);
	while (unit->suffix && strcasecmp(suffix + strspn(suffix, " "), unit->suffix))
		unit++;
	if (end == text || end != suffix || !unit->suffix)
		die_usage("--%s takes %s, not '%s'", option->name, kind->wanted, text);

	value = value * unit->factor + 0.5;
	if (value < option->min)
		die_usage("--%s must be at least %s, not '%s'", option->name,
			  kind->text(option->min).text, text);
	if (value >= max + 1.0)
		die_usage("--%s must be at most %s, not '%s'", option->name, kind->text(max).text,
			  text);
	*(uint64_t *)option->target = value;
}

static struct label count_text(uint64_t count)
{
	struct label label;

	snprintf(label.text, sizeof(label.text), "%" PRIu64, count);
	return label;
}

void option_count(const struct cli_option *option, const char *text)
{
	static const struct unit units[] = { { "", 1 }, {} };
	static const struct quantity count = { "a whole number", DIGITS, units, count_text };

	parse_quantity(option, text, &count);
}

void option_size(const struct cli_option *option, const char *text)
{
	/* As dd reads them. */
	static const struct unit units[] = {
		{ "", 1 }, { "B", 1 },
		{ "K", KIB }, { "KiB", KIB }, { "kB", 1000 },
		{ "M", MIB }, { "MiB", MIB }, { "MB", 1000000 },
		{ "G", GIB }, { "GiB", GIB }, { "GB", 1000000000 },
		{}
	};
	static const struct quantity size = {
		"a size such as 64, 8K or 1M", DIGITS ".", units, size_text
	};

	parse_quantity(option, text, &size);
}

void option_duration(const struct cli_option *option, const char *text)
{
	static const struct unit units[] = {
		{ "", NSEC_PER_SEC }, { "s", NSEC_PER_SEC }, { "ms", NSEC_PER_MSEC },
		{ "us", 1000 }, { "m", 60 * NSEC_PER_SEC }, { "min", 60 * NSEC_PER_SEC },
		{ "h", 3600 * NSEC_PER_SEC },
		{}
	};
	static const struct quantity duration = {
		"a time such as 2, 0.5 or 200ms", DIGITS ".", units, duration_text
	};

	parse_quantity(option, text, &duration);
}

static const struct cli_option help_option = {
	.name = "help", .letter = 'h', .help = "show this help",
};

/* A command's options in one list, and as getopt_long() wants them. */
struct parser {
	const struct cli_option *options[OPTIONS_MAX];
	struct option longs[OPTIONS_MAX + 1];
	char letters[2 * OPTIONS_MAX + 2];
	int count;
};

static void parser_add(struct parser *parser, const struct cli_option *option)
{
	char *letters = parser->letters + strlen(parser->letters);

	if (parser->count == OPTIONS_MAX)
		die("too many options are defined");

	parser->longs[parser->count] = (struct option){
		.name = option->name,
		.has_arg = option->value ? required_argument : no_argument,
		.val = option->letter ?: FIRST_LONG + parser->count,
	};
	parser->options[parser->count++] = option;
	if (option->letter) {
		letters[0] = option->letter;
		letters[1] = option->value ? ':' : '\0';
	}
}

static const struct cli_option *parser_find(const struct parser *parser, int value)
{
	for (int i = 0; i < parser->count; i++)
		if (parser->longs[i].val == value)
			return parser->options[i];
	return NULL;
}

static __noreturn void show_help(const struct command *command, const struct parser *parser)
{
	printf("Usage: rdgram %s [OPTION]...%s%s\n", command->name, command->arguments ? " " : "",
	       command->arguments ?: "");
	printf("%s.\n", command->summary);
	if (command->details)
		printf("\n%s\n", command->details);

	puts("\nOptions:");
	for (int i = 0; i < parser->count; i++) {
		const struct cli_option *option = parser->options[i];
		char spelling[64];

		snprintf(spelling, sizeof(spelling), "--%s %s", option->name, option->value ?: "");
		if (option->letter)
			printf("  -%c, %-18s %s\n", option->letter, spelling, option->help);
		else
			printf("      %-18s %s\n", spelling, option->help);
	}
	output_flush();
	exit(EXIT_SUCCESS);
}

static __noreturn void reject_option(const struct parser *parser, const char *word)
{
	const struct cli_option *option = parser_find(parser, optopt);

	if (option)
		die_usage("--%s %s value", option->name, option->value ? "needs a" : "takes no");
	if (optopt)
		die_usage("unknown option '-%c'", optopt);
	die_usage("unknown option '%s'", word);
}

char **command_parse(const struct command *command, int argc, char **argv)
{
	struct parser parser = { .letters = ":" };
	const struct cli_option *option;
	int value;

	for (int i = 0; i < COMMAND_TABLES; i++)
		for (option = command->options[i]; option && option->name; option++)
			parser_add(&parser, option);
	parser_add(&parser, &help_option);

	while ((value = getopt_long(argc, argv, parser.letters, parser.longs, NULL)) != -1) {
		option = parser_find(&parser, value);
		if (!option)
			reject_option(&parser, argv[optind - 1]);
		if (option == &help_option)
			show_help(command, &parser);
		option->parse(option, optarg);
	}

	if (argc - optind < command->min_args)
		die_usage("an argument is missing: it takes %s", command->arguments);
	if (argc - optind > command->max_args)
		die_usage("unexpected argument '%s'", argv[optind + command->max_args]);
	return argv + optind;
}
