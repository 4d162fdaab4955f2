// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What waits to be transmitted stays bounded when a peer asks faster than a link answers (P13). */
#include <pthread.h>
#include <sched.h>

#include "mock.h"
#include "support/harness.h"

#define THREADS		4
#define ROUNDS		100
#define BURST		64
#define FLOOD_MS	3000
#define BACKLOG_MAX	512
#define INBOX_MAX	4096
/* Each of the endpoint's packets passes the square of this many firewall rules. */
#define RULES		32

struct flooder {
	pthread_t thread;
	const struct mock *mock;
	int cpu;
	long backlog, inbox;
};

static bool exceeded;

/* Makes an answer cost several times what a question does, on a machine of any speed. */
static void slow_down_output(uint16_t port)
{
	shell("for i in $(seq %d); do a=\"$a counter;\" b=\"$b jump inner;\"; done; "
	      "nft \"table inet lab { chain inner { $a }; chain outer { $b }; chain out { "
	      "type filter hook output priority 0; udp sport %u jump outer; }; }\"", RULES, port);
}

static void note_most(long *most, const char *line, const char *key)
{
	const char *at = strstr(line, key);
	long value = at ? strtol(at + strlen(key), NULL, 10) : -1;

	if (value > *most)
		*most = value;
}

static void sample(struct flooder *flooder)
{
	FILE *file = fopen("/sys/kernel/debug/rdgram/endpoints", "re");
	char line[1024];

	CHECK(file);
	while (fgets(line, sizeof(line), file)) {
		note_most(&flooder->backlog, line, " backlog=");
		note_most(&flooder->inbox, line, " inbox=");
	}
	fclose(file);
	if (flooder->backlog > BACKLOG_MAX || flooder->inbox > INBOX_MAX)
		__atomic_store_n(&exceeded, true, __ATOMIC_RELAXED);
}

static void *flood(void *arg)
{
	uint64_t deadline = in_ms(FLOOD_MS);
	struct flooder *flooder = arg;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(flooder->cpu, &cpus);
	CHECK_SYS(sched_setaffinity(0, sizeof(cpus), &cpus));
	for (unsigned long left = repeats(ROUNDS); left; left--) {
		for (int i = 0; i < BURST; i++)
			mock_ping(flooder->mock, ACK_NOW);
		sample(flooder);
		if (now() > deadline || __atomic_load_n(&exceeded, __ATOMIC_RELAXED))
			break;
	}
	return NULL;
}

/* A packet that finds the endpoint still busy may be dropped, and a mock repeats nothing. */
static bool message_gets_through(const struct node *node, struct mock *mock)
{
	struct packet packet = mock_data(mock, 0, 0, 1);

	mock_send(mock, &packet);
	return node_info(node).messages;
}

TEST(a_peer_asks_for_acks_on_every_processor)
{
	const long cpus = sysconf(_SC_NPROCESSORS_ONLN);
	struct flooder flooders[THREADS];
	long backlog = -1, inbox = -1;
	struct node node, other;
	struct packet packet;
	struct mock mock;

	CHECK_GT(cpus, 1);
	CHECK_SYS(unshare(CLONE_NEWNET));
	shell("ip link set lo up");
	node_open(&node, OPTS(.endpoint.peer_timeout_ms = 3600000));
	mock_open(&mock, &node);
	mock_connect(&mock);
	slow_down_output(node.name.port);

	for (int i = 0; i < THREADS; i++) {
		flooders[i] = (struct flooder){
			.mock = &mock, .cpu = i % cpus, .backlog = -1, .inbox = -1,
		};
		CHECK(!pthread_create(&flooders[i].thread, NULL, flood, &flooders[i]));
	}
	for (int i = 0; i < THREADS; i++) {
		CHECK(!pthread_join(flooders[i].thread, NULL));
		backlog = flooders[i].backlog > backlog ? flooders[i].backlog : backlog;
		inbox = flooders[i].inbox > inbox ? flooders[i].inbox : inbox;
	}
	note("at most %ld buffers waited to be transmitted, and %ld to be read", backlog, inbox);

	CHECK(mock_receive(&mock, &packet, patience()));
	CHECK(packet_last_frame(&packet, FRAME_ACK));
	WAIT_UNTIL(message_gets_through(&node, &mock));
	node_open(&other, NULL);
	node_connect(&node, &other, NULL);

	CHECK(backlog >= 0);
	CHECK_LE(backlog, BACKLOG_MAX);
	CHECK(inbox >= 0);
	CHECK_LE(inbox, INBOX_MAX);
}

TEST_MAIN
