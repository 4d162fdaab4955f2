// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Endpoints of one user behind one address. Only the udp link has them. */
#include "common.h"

#define THREADS		4
#define CLIENTS		200
#define VISITS		12

/* A thread that answers every message with its endpoint's id, until it is drained. */
struct member {
	struct node node;
	pthread_t thread;
	unsigned int answers;
};

static void *serve(void *arg)
{
	struct member *member = arg;
	const struct node *node = &member->node;
	struct rdgram_event event = { .size = sizeof(event) };
	uint64_t last = UINT64_MAX;
	struct rdgram_cqe cqe;

	post_recv(node, RDGRAM_ANY_PEER, NULL, 0, 0);
	while (rdgram_reaped(node->queue) < last) {
		if (!rdgram_get_event(node->queue, &event)) {
			if (event.type == RDGRAM_EVENT_ENDPOINT_DRAINED)
				last = event.position;
		} else if (CHECK_OK(rdgram_reap(node->queue, &cqe, 1))) {
			CHECK_OK(cqe.status);
			CHECK_OK(rdgram_post_send(node->queue, cqe.peer, &node->name.id,
						  sizeof(node->name.id), 0, RDGRAM_F_QUIET, 0));
			post_recv(node, RDGRAM_ANY_PEER, NULL, 0, 0);
			member->answers++;
		} else {
			CHECK_OK(rdgram_wait(node->queue,
					     RDGRAM_READY_COMPLETION | RDGRAM_READY_EVENT,
					     RDGRAM_FOREVER));
		}
	}
	CHECK_OK(rdgram_queue_close(node->queue, patience()));
	return NULL;
}

static void join(struct member *member)
{
	member->answers = 0;
	node_open(&member->node, OPTS(.port = PORT, SHARED));
	CHECK_EQ(pthread_create(&member->thread, NULL, serve, member), 0);
}

static void leave(struct member *member)
{
	drain(&member->node);
	CHECK_EQ(pthread_join(member->thread, NULL), 0);
}

/* Returns who answers. */
static uint64_t ask(const struct node *client, uint64_t peer)
{
	uint64_t id;

	CHECK_OK(rdgram_send(client->queue, peer, NULL, 0, 0, patience()));
	CHECK_OK(rdgram_recv(client->queue, 0, peer, &id, sizeof(id), 0, 0, NULL, patience()));
	CHECK_EQ(peer_info(client, peer).addr.id, id);
	return id;
}

static void *visit(void *done)
{
	struct member visitors[2];

	join(&visitors[0]);
	for (int i = 1; i <= VISITS || !__atomic_load_n((bool *)done, __ATOMIC_RELAXED); i++) {
		join(&visitors[i % 2]);
		sleep_ms(5);
		leave(&visitors[(i + 1) % 2]);
		CHECK_EQ(visitors[(i + 1) % 2].answers, 0);
	}
	return NULL;
}

TEST(no_conversation_moves_or_ends_while_threads_join_and_leave)
{
	struct rdgram_addr addr = address_of(NULL, PORT);
	static struct node clients[CLIENTS];
	uint64_t peers[CLIENTS], ids[CLIENTS];
	struct member members[THREADS], founder;
	pthread_t visitor;
	bool done = false;

	join(&founder);
	for (int i = 0; i < THREADS; i++)
		join(&members[i]);
	leave(&founder);
	node_open(clients, NULL);
	for (int i = 0; i < CLIENTS; i++) {
		node_open_beside(&clients[i], clients, NULL);
		peers[i] = node_lookup(&clients[i], &addr);
		ids[i] = ask(&clients[i], peers[i]);
	}
	CHECK_EQ(pthread_create(&visitor, NULL, visit, &done), 0);
	for (unsigned long round = 0; round < repeats(10); round++)
		for (int i = 0; i < CLIENTS; i++)
			CHECK_EQ(ask(&clients[i], peers[i]), ids[i]);
	__atomic_store_n(&done, true, __ATOMIC_RELAXED);
	CHECK_EQ(pthread_join(visitor, NULL), 0);
	expect_no_event(clients);

	for (int i = 0; i < THREADS; i++) {
		leave(&members[i]);
		CHECK_GE(members[i].answers, CLIENTS / THREADS / 4 * (1 + repeats(10)));
	}
}

TEST(a_client_retries_at_a_successor_while_the_old_server_answers)
{
	struct rdgram_addr addr = address_of(NULL, PORT);
	struct node client, old, new;
	uint64_t first, second, back;

	node_open(&client, NULL);
	node_open(&old, OPTS(.port = PORT, SHARED));
	first = node_lookup(&client, &addr);
	send_pattern(&client, first, 100, 1);
	node_open(&new, OPTS(.port = PORT, SHARED));
	drain(&old);
	expect_turned_away(&client, first);

	second = reconnect(&client, &addr);
	send_pattern(&client, second, 100, 2);
	recv_pattern(&new, RDGRAM_ANY_PEER, 100, 2);
	CHECK_EQ(node_lookup(&client, &addr), second);
	back = recv_pattern(&old, RDGRAM_ANY_PEER, 100, 1);
	send_pattern(&old, back, 100, 3);
	recv_pattern(&client, first, 100, 3);
	expect_no_event(&client);
}

/* GRO joins the packets of different conversations between the two addresses. */
TEST(members_of_two_ports_all_talk_by_name)
{
	struct node a[3], b[3];
	size_t len = 200 * KIB;

	net_up(true);
	for (int i = 0; i < 3; i++) {
		node_open(&a[i], OPTS(.ns = "a", .ipv6 = true, .port = i ? a->name.port : 0,
				      SHARED));
		node_open(&b[i], OPTS(.ns = "b", .ipv6 = true, .port = PORT, SHARED));
	}
	for (int i = 0; i < 9; i++) {
		post_send(&a[i / 3], node_lookup(&a[i / 3], &b[i % 3].name), pattern_alloc(len, i),
			  len, i);
		post_send(&b[i % 3], node_lookup(&b[i % 3], &a[i / 3].name), pattern_alloc(len, i),
			  len, i);
	}
	for (int i = 0; i < 9; i++) {
		recv_pattern(&b[i % 3], node_lookup(&b[i % 3], &a[i / 3].name), len, i);
		recv_pattern(&a[i / 3], node_lookup(&a[i / 3], &b[i % 3].name), len, i);
	}
	for (int i = 0; i < 3; i++) {
		CHECK_OK(rdgram_flush(a[i].queue, 0, 0, patience(), NULL));
		expect_no_event(&a[i]);
		CHECK_EQ(node_info(&b[i]).peers, 3);
	}
}

TEST(the_port_outlives_a_killed_founder_and_is_free_after_the_last)
{
	struct rdgram_addr addr = address_of(NULL, PORT), closed = closed_address();
	struct node node, client;
	const struct node_opts *opts = OPTS(.port = PORT, SHARED);
	struct remote founder;
	uint64_t peer;

	if (remote_fork(&founder, &node, opts))
		sleep_forever();
	node_open(&client, NULL);
	greet(&client, &addr);
	node_open(&node, OPTS(.port = PORT, SHARED));
	child_kill(founder.pid);
	expect_event(&client, RDGRAM_EVENT_PEER_ENDED, -EOWNERDEAD);
	CHECK_EQ(rdgram_send(client.queue, node_lookup(&client, &founder.name), NULL, 0, 0,
			     patience()), -ECONNRESET);
	peer = reconnect(&client, &addr);
	send_pattern(&client, peer, 100, 1);
	recv_pattern(&node, RDGRAM_ANY_PEER, 100, 1);
	CHECK_EQ(rdgram_send(node.queue, node_lookup(&node, &closed), NULL, 0, 0, patience()),
		 -ECONNREFUSED);
	node_close(&node);
	node_open(&node, OPTS(.port = PORT));
}

static int try_to_share(const struct node *node, uint16_t port)
{
	struct rdgram_endpoint_opts opts = {
		.size = sizeof(opts),
		.flags = RDGRAM_ENDPOINT_SHARED,
	};
	struct rdgram_addr addr = address_of(NULL, port);
	uint32_t endpoint;

	return rdgram_endpoint_open(node->queue, &addr, &opts, &endpoint);
}

TEST(misuse_is_named)
{
	struct node node, other, low;
	pid_t pid;

	node_open(&node, OPTS(.port = PORT + 1));
	CHECK_EQ(node_try_open(&other, OPTS(.port = PORT + 1, SHARED)), -EADDRINUSE);
	node_open(&node, OPTS(.port = PORT, SHARED));
	CHECK_EQ(node_try_open(&other, OPTS(.port = PORT)), -EADDRINUSE);
	CHECK_EQ(node_try_open(&other, OPTS(.host = "0.0.0.0", .port = PORT, SHARED)), -EADDRINUSE);
	node_open(&low, OPTS(.port = 80, SHARED));

	pid = child_fork();
	if (!pid) {
		node_open(&other, NULL);
		CHECK_SYS(setuid(NOBODY));
		CHECK_EQ(try_to_share(&other, PORT), -EREMOTE);
		CHECK_EQ(try_to_share(&other, 80), -EACCES);
		_exit(0);
	}
	child_join(pid);
	CHECK(strstr(rdgram_strerror(-EREMOTE), "another user"));

	for (int i = 1; i < 256; i++)
		node_open_beside(&other, &node, OPTS(.port = PORT, SHARED));
	CHECK_EQ(node_try_open(&other, OPTS(.port = PORT, SHARED)), -EMLINK);
}

TEST_MAIN
