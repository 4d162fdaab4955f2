// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The rdgram command: a table of subcommands. */
#include <fcntl.h>
#include <locale.h>
#include <unistd.h>

#include "cli.h"

static const struct command *const commands[] = {
	&recv_command,
	&send_command,
	&serve_command,
	&ping_command,
	&perf_command,
	&devices_command,
	&endpoints_command,
	&peers_command,
	&ops_command,
	&regions_command,
	&stats_command,
	&monitor_command,
	&doctor_command,
};

static void print_help(void)
{
	puts("Usage: rdgram COMMAND [OPTION]... [ARGUMENT]...\n"
	     "Use and inspect reliable datagram endpoints.\n\n"
	     "Commands:");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %-11s %s\n", commands[i]->name, commands[i]->summary);
	puts("\nOptions:\n"
	     "  -h, --help     show this help; after a command, that command's\n"
	     "  -V, --version  show the version\n\n"
	     "An address is [udp://|rdma://]HOST:PORT, as in 192.0.2.1:7400, [2001:db8::1]:7400\n"
	     "or rdma://node1:7400. To listen on every address, leave the host out: :7400.");
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(name, commands[i]->name))
			return commands[i];
	die_usage("unknown %s '%s'", name[0] == '-' ? "option" : "command", name);
}

/* Keep a closed standard stream unusable, but stop the device from taking its number. */
static void reserve_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 &&
		    open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) != fd)
			exit(EXIT_FAILURE);
}

static int run(const char *name, int argc, char **argv)
{
	const struct command *command = find_command(name);

	message_set_command(command->name);
	return command->run(command_parse(command, argc, argv));
}

int main(int argc, char **argv)
{
	char help[] = "--help";
	int status = EXIT_SUCCESS;

	reserve_standard_streams();
	/* Only for which characters can be shown: numbers keep their point. */
	setlocale(LC_CTYPE, "");

	if (argc < 2)
		die_usage("a command is needed");

	if (!strcmp(argv[1], "help") && argc > 2)
		status = run(argv[2], 2, (char *[]){ argv[2], help, NULL });
	else if (!strcmp(argv[1], "help") || !strcmp(argv[1], help) || !strcmp(argv[1], "-h"))
		print_help();
	else if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V"))
		printf("rdgram %s\n", RDGRAM_VERSION);
	else
		status = run(argv[1], argc - 1, argv + 1);

	output_flush();
	return status;
}
