// SPDX-License-Identifier: GPL-2.0 OR MIT
/* For the debug kernel, whose checkers are the judge: kills and unloads, over and over. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "support/harness.h"
#include "common.h"

#define KILLS		1000
#define RELOADS		100
#define VICTIM_PORT	7400
#define STAGES		5

static char small[64], large[ECHO_MAX], incoming[2][ECHO_MAX];

/* Set up, talk, abandon and close, showing in @stage how far it has come. */
static void live(const struct rdgram_addr *server, int *stage)
{
	struct node node;
	uint64_t peer;

	node_open(&node, OPTS(.port = VICTIM_PORT, .queue = { .sq_entries = 8, .cq_entries = 8 }));
	*stage = 1;
	peer = node_lookup(&node, server);
	for (int i = 0; i < 2; i++)
		CHECK_OK(rdgram_post_recv(node.queue, 0, peer, incoming[i], ECHO_MAX, 0, ~0ULL,
					  0, 0));
	post_send(&node, peer, small, sizeof(small), 1);
	post_send(&node, peer, large, sizeof(large), 2);
	*stage = 2;
	CHECK_OK(rdgram_flush(node.queue, 0, peer, patience(), NULL));
	*stage = 3;
	for (int i = 0; i < 4; i++)
		CHECK_OK(next_completion(&node).status);
	*stage = 4;
	post_send(&node, peer, large, sizeof(large), 2);
	CHECK_OK(rdgram_discard(node.queue, 0, peer, NULL));
	node_close(&node);
	*stage = 0;
}

static void *serve(void *node)
{
	echo(node, NULL);
	return NULL;
}

static void fill_patterns(void)
{
	pattern_fill(small, sizeof(small), 1);
	pattern_fill(large, sizeof(large), 2);
}

/* Returns how long one life takes. */
static uint64_t time_life(const struct rdgram_addr *server, int *stage)
{
	uint64_t start = now();
	pid_t pid = child_fork();

	if (!pid) {
		live(server, stage);
		_exit(0);
	}
	child_join(pid);
	return now() - start;
}

TEST(processes_are_killed_at_random_moments)
{
	int *stage = shared_alloc(sizeof(*stage)), hits[STAGES] = {};
	uint64_t random = random_seed(), life = 0;
	struct node server;
	pthread_t thread;

	fill_patterns();
	node_open(&server, OPTS(.endpoint.peer_timeout_ms = TIMEOUT_MS));
	CHECK_EQ(pthread_create(&thread, NULL, serve, &server), 0);

	/* Each victim binds the port of the last, and aborts if it cannot. */
	for (int i = 0; i < KILLS; i++) {
		pid_t pid;

		if (i % 50 == 1 || !i)
			life = time_life(&server.name, stage);
		*stage = 0;
		pid = child_fork();
		if (!pid)
			for (;;)
				live(&server.name, stage);
		usleep(random_next(&random) % life / 1000);
		child_kill(pid);
		hits[*stage]++;
	}
	note("killed while opening %d, posting %d, flushing %d, receiving %d, closing %d", hits[0],
	     hits[1], hits[2], hits[3], hits[4]);
	for (int i = 0; i < STAGES; i++)
		CHECK_GT(hits[i], 0);

	WAIT_UNTIL(!node_info(&server).peers);
	CHECK_EQ(node_info(&server).buffered, 0);
	CHECK_OK(rdgram_queue_shutdown(server.queue));
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

struct module {
	const char *name;
	void *image;
	size_t len;
};

/* Loading from memory is many times quicker than modprobe. */
static void module_read(struct module *module)
{
	struct stat file;
	int fd;

	shell("cp $(modinfo -n %s) /tmp/reloaded.ko", module->name);
	fd = CHECK_SYS(open("/tmp/reloaded.ko", O_RDONLY | O_CLOEXEC));
	CHECK_SYS(fstat(fd, &file));
	module->len = file.st_size;
	module->image = buffer_alloc(module->len);
	CHECK_EQ(read(fd, module->image, module->len), module->len);
	close(fd);
}

/* Leave with a handshake, a transfer and unreceived messages all under way. */
static void traffic(bool closing)
{
	struct rdgram_addr nobody = closed_address();
	struct node near, far;
	uint64_t peer;

	node_open(&near, NULL);
	node_open(&far, NULL);
	peer = greet(&near, &far.name);
	send_pattern(&near, peer, 20000, 1);
	recv_pattern(&far, RDGRAM_ANY_PEER, 20000, 1);
	post_recv(&far, RDGRAM_ANY_PEER, incoming[0], ECHO_MAX, 2);
	post_send(&near, peer, large, sizeof(large), 2);
	post_send(&near, node_lookup(&near, &nobody), NULL, 0, 3);
	if (!closing)
		return;
	node_close(&near);
	node_close(&far);
}

TEST(the_modules_are_loaded_used_and_unloaded)
{
	struct module modules[] = { { .name = "rdgram" }, { .name = "rdgram_rdma" } };
	int count = link_is_rdma() ? 2 : 1;

	fill_patterns();
	for (int i = 0; i < count; i++)
		module_read(&modules[i]);

	for (int round = 0; round < RELOADS; round++) {
		pid_t pid = child_fork();

		if (!pid) {
			traffic(round % 2);
			_exit(0);
		}
		child_join(pid);
		/* A worker that has borrowed the address space may be the last to let go. */
		for (int i = count - 1; i >= 0; i--)
			WAIT_UNTIL(!syscall(SYS_delete_module, modules[i].name, O_NONBLOCK));
		for (int i = 0; i < count; i++)
			CHECK_SYS(syscall(SYS_init_module, modules[i].image, modules[i].len, ""));
		CHECK_EQ(counter("rx_messages"), 0);
	}
}

TEST_MAIN
