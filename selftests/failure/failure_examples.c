// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The epoll server and the Python client of tools/examples, as the manual runs them. */
#include <signal.h>

#include "support/harness.h"
#include "common.h"

#define SERVER	"build/examples/epoll_server"
#define CLIENT	"python3 -S tools/examples/ctypes_client.py"
#define CLIENTS	10

FIXTURE(server) {
	char text[RDGRAM_ADDR_STRLEN];
	struct rdgram_addr addr;
	FILE *output;
	pid_t pid;
};

static void expect_line(FILE *output, const char *part)
{
	char line[512];

	CHECK(fgets(line, sizeof(line), output));
	if (!strstr(line, part))
		FAIL("expected '%s' in: %s", part, line);
}

FIXTURE_SETUP(server)
{
	int ends[2];

	self->addr = address_of(NULL, 7400);
	CHECK_OK(rdgram_addr_format(&self->addr, self->text, sizeof(self->text)));
	CHECK_SYS(pipe(ends));
	self->pid = child_fork();
	if (!self->pid) {
		CHECK_SYS(dup2(ends[1], STDOUT_FILENO));
		CHECK_SYS(execl(SERVER, SERVER, self->text, NULL));
	}
	close(ends[1]);
	self->output = fdopen(ends[0], "r");
	expect_line(self->output, self->text);
}

FIXTURE_TEARDOWN(server)
{
	CHECK_SYS(kill(self->pid, SIGTERM));
	EXPECT_EQ(child_status(self->pid), 0);
}

static void ask(const struct node *node, uint64_t server, uint64_t tag)
{
	send_pattern(node, server, tag % 4000, tag);
	recv_pattern(node, server, tag % 4000, tag);
}

TEST_F(server, outlives_killed_clients)
{
	unsigned long *answers = shared_alloc(sizeof(*answers));
	struct node steady, node;
	struct remote client;
	uint64_t server;

	node_open(&steady, NULL);
	server = node_lookup(&steady, &self->addr);
	for (int i = 0; i < CLIENTS; i++) {
		*answers = 0;
		if (remote_fork(&client, &node, NULL))
			for (server = node_lookup(&node, &self->addr); ; ++*answers)
				ask(&node, server, 997 * *answers);
		WAIT_UNTIL(__atomic_load_n(answers, __ATOMIC_RELAXED) > 20);
		child_kill(client.pid);
		expect_line(self->output, rdgram_strerror(-EOWNERDEAD));
		ask(&steady, server, i);
	}
}

TEST_F(server, drops_a_client_that_does_not_read)
{
	struct node greedy, steady;
	uint64_t server;
	int err = 0;

	node_open(&greedy, OPTS(STINGY, .endpoint.max_envelopes = 16));
	server = node_lookup(&greedy, &self->addr);
	for (int i = 0; i < 10000 && !err; i++)
		err = rdgram_send(greedy.queue, server, NULL, 0, i, patience());
	CHECK_EQ(err, -EPIPE);
	expect_line(self->output, "dropped");

	node_open(&steady, NULL);
	ask(&steady, node_lookup(&steady, &self->addr), 100);
}

TEST_F(server, answers_the_python_client)
{
	struct rdgram_addr nobody = closed_address();
	char text[RDGRAM_ADDR_STRLEN];

	shell("answer=$(" CLIENT " %s one 'and two') && [ \"$answer\" = 'one\nand two' ]",
	      self->text);
	expect_line(self->output, rdgram_strerror(-EPIPE));

	CHECK_OK(rdgram_addr_format(&nobody, text, sizeof(text)));
	shell("! " CLIENT " %s one 2>/tmp/complaint && grep -qF \"%s\" /tmp/complaint", text,
	      rdgram_strerror(-ECONNREFUSED));
}

TEST_MAIN
