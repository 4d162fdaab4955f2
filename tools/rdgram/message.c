// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Lines on standard error. */
#include <stdarg.h>

#include "cli.h"

#define ERASE_TO_END	"\033[K"

static char program[32] = "rdgram";
static bool progress_shown;

void message_set_command(const char *name)
{
	snprintf(program, sizeof(program), "rdgram %s", name);
}

static __printf(2, 0) void print_line(bool hint, const char *format, va_list args)
{
	char *text, *escaped;

	if (vasprintf(&text, format, args) < 0)
		text = must(NULL);
	escaped = text_escape(text);

	fflush(stdout);
	progress_end();
	if (hint)
		fprintf(stderr, "%s: %s; see '%s --help'\n", program, escaped, program);
	else
		fprintf(stderr, "%s: %s\n", program, escaped);
	free(escaped);
	free(text);
}

void complain(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line(false, format, args);
	va_end(args);
}

void die(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line(false, format, args);
	va_end(args);
	exit(EXIT_FAILURE);
}

void die_usage(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line(true, format, args);
	va_end(args);
	exit(EXIT_USAGE);
}

void progress_show(const char *format, ...)
{
	char line[128];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	fprintf(stderr, "\r%s" ERASE_TO_END, line);
	progress_shown = true;
}

void progress_end(void)
{
	if (progress_shown)
		fputc('\n', stderr);
	progress_shown = false;
}

void *must(void *pointer)
{
	if (!pointer) {
		progress_end();
		fprintf(stderr, "%s: out of memory\n", program);
		exit(EXIT_FAILURE);
	}
	return pointer;
}

void output_flush(void)
{
	if (fflush(stdout))
		die("cannot write to standard output: %s", strerror(errno));
	if (ferror(stdout))
		die("cannot write to standard output");
}
