// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Who sees which endpoints and events. */
#include <sched.h>

#include "support/harness.h"

#include "family.h"

#define OWNER	1000
#define OTHER	1001

static struct family family;

/* The device is root's, so only the real id, which is what owns a queue, changes. */
static void open_as(struct node *node, uid_t uid, const struct node_opts *opts)
{
	CHECK_SYS(setresuid(uid, 0, 0));
	node_open(node, opts);
	CHECK_SYS(setresuid(0, 0, 0));
}

static void family_open_as(struct family *socket, uid_t uid)
{
	CHECK_SYS(setresuid(uid, uid, 0));
	family_open(socket);
	CHECK_SYS(setresuid(0, 0, 0));
}

/* Raises one event, and leaves an ended peer, a posted receive and a region. */
static void stage(struct node *node, uid_t uid, const char *ns)
{
	struct rdgram_region region = { .size = sizeof(region) };
	struct rdgram_addr nobody;

	open_as(node, uid, OPTS(.ns = ns));
	region.endpoint = node->endpoint;
	CHECK_OK(rdgram_region_register(node->queue, &region));
	nobody = node->name;
	nobody.port = 9;
	nobody.id = 0;
	post_recv(node, RDGRAM_ANY_PEER, NULL, 0, 1);
	post_send(node, node_lookup(node, &nobody), NULL, 0, 2);
	expect_completion(node, 2, -ECONNREFUSED);
}

static void expect_listed(uid_t uid, int count)
{
	family_open_as(&family, uid);
	for (int cmd = RDGRAM_CMD_ENDPOINT_GET; cmd <= RDGRAM_CMD_ENDING_GET; cmd++)
		CHECK_EQ(family_count(&family, cmd), count);
	CHECK_EQ(family_count(&family, RDGRAM_CMD_REGION_GET), count);
	family_close(&family);
}

static void expect_notice(struct family *socket, uid_t uid, enum rdgram_notice type)
{
	CHECK_EQ(family_next(socket), 1);
	CHECK_EQ(family_number(socket, RDGRAM_A_UID), uid);
	CHECK_EQ(family_number(socket, RDGRAM_A_EVENT), type);
	CHECK_EQ(family_number(socket, RDGRAM_A_PID), getpid());
}

TEST(a_user_sees_their_own_and_root_sees_all)
{
	struct node first, second;

	net_up(false);
	stage(&first, OWNER, "a");
	stage(&second, 0, "a");
	net_enter("a");
	expect_listed(0, 2);
	expect_listed(OWNER, 1);
	expect_listed(OTHER, 0);
	net_enter("b");
	expect_listed(0, 0);
	expect_listed(OWNER, 0);
}

TEST(root_of_a_user_namespace_is_not_the_hosts)
{
	struct node node;

	stage(&node, OWNER, NULL);
	CHECK_SYS(setresuid(OTHER, OTHER, OTHER));
	CHECK_SYS(unshare(CLONE_NEWUSER));
	family_open(&family);
	CHECK_EQ(family_count(&family, RDGRAM_CMD_ENDPOINT_GET), 0);
	CHECK_EQ(family_join(&family), -EPERM);
}

static bool sees_key(void)
{
	family_dump(&family, RDGRAM_CMD_REGION_GET);
	CHECK_EQ(family_next(&family), 1);
	CHECK_EQ(!family.attrs[RDGRAM_A_REGION_KEY], !family.attrs[RDGRAM_A_REGION_START]);
	return family.attrs[RDGRAM_A_REGION_KEY];
}

TEST(keys_are_for_the_hosts_root_alone)
{
	struct node node;

	stage(&node, OWNER, NULL);
	family_open(&family);
	CHECK(sees_key());
	/* Root's asking through another's socket gives that nothing. */
	family_open_as(&family, OWNER);
	CHECK(!sees_key());
	CHECK_SYS(setresuid(OWNER, OWNER, OWNER));
	CHECK_SYS(unshare(CLONE_NEWUSER));
	family_open(&family);
	CHECK(!sees_key());
}

TEST(another_pid_namespace_gets_no_pid)
{
	struct node node;
	pid_t child;

	node_open(&node, NULL);
	CHECK_SYS(unshare(CLONE_NEWPID));
	child = child_fork();
	if (!child) {
		family_open(&family);
		family_dump(&family, RDGRAM_CMD_ENDPOINT_GET);
		CHECK_EQ(family_next(&family), 1);
		CHECK(!family.attrs[RDGRAM_A_PID]);
		_exit(0);
	}
	child_join(child);
}

/* Events come in order, so the first that a listener gets shows what it was spared. */
TEST(events_reach_only_those_who_may_see_them)
{
	static struct family group, root, other, elsewhere;
	struct node nodes[3];

	net_up(false);
	net_enter("b");
	family_open(&elsewhere);
	CHECK_OK(family_join(&elsewhere));
	net_enter("a");
	family_open(&group);
	CHECK_OK(family_join(&group));
	family_open(&root);
	CHECK_OK(family_subscribe(&root));
	family_open_as(&other, OTHER);
	CHECK_OK(family_subscribe(&other));

	stage(&nodes[0], OWNER, "a");
	stage(&nodes[1], OTHER, "a");
	expect_notice(&group, OWNER, RDGRAM_NOTICE_PEER_ENDED);
	expect_notice(&group, OTHER, RDGRAM_NOTICE_PEER_ENDED);
	expect_notice(&root, OWNER, RDGRAM_NOTICE_PEER_ENDED);
	expect_notice(&root, OTHER, RDGRAM_NOTICE_PEER_ENDED);
	expect_notice(&other, OTHER, RDGRAM_NOTICE_PEER_ENDED);
	stage(&nodes[2], 0, "b");
	expect_notice(&elsewhere, 0, RDGRAM_NOTICE_PEER_ENDED);
}

TEST(the_group_is_for_administrators)
{
	CHECK_SYS(setresuid(OTHER, OTHER, OTHER));
	family_open(&family);
	CHECK_EQ(family_join(&family), -EPERM);
}

TEST(the_peer_limit_is_reported)
{
	struct node server, client;
	struct rdgram_addr nobody = address_of(NULL, 9);

	open_as(&server, OWNER, OPTS(.endpoint.max_peers = 1));
	node_lookup(&server, &nobody);
	family_open_as(&family, OWNER);
	CHECK_OK(family_subscribe(&family));
	node_open(&client, NULL);
	post_send(&client, node_lookup(&client, &server.name), NULL, 0, 1);
	expect_notice(&family, OWNER, RDGRAM_NOTICE_PEER_LIMIT);
}

TEST(a_listener_that_falls_behind_is_told)
{
	const int room = 1;
	struct node node;

	family_open(&family);
	CHECK_OK(family_subscribe(&family));
	CHECK_SYS(setsockopt(nl_socket_get_fd(family.sock), SOL_SOCKET, SO_RCVBUF, &room,
			     sizeof(room)));
	node_open(&node, NULL);
	for (int i = 0; i < 100; i++) {
		struct rdgram_addr addr = address_of(NULL, 20000 + i);

		node_lookup(&node, &addr);
	}
	node_close(&node);
	/* Wait until the socket's count of drops has moved. */
	shell("until awk '$3 == %u && $9' /proc/net/netlink | grep -q .; do :; done",
	      nl_socket_get_local_port(family.sock));
	CHECK_EQ(family_next(&family), -ENOBUFS);
}

TEST(subscriptions_are_limited_and_end_with_their_socket)
{
	static struct family sockets[64];

	for (int i = 0; i < 64; i++) {
		family_open_as(&sockets[i], OTHER);
		CHECK_OK(family_subscribe(&sockets[i]));
	}
	CHECK_EQ(family_subscribe(&sockets[0]), -EALREADY);
	family_open_as(&family, OTHER);
	CHECK_EQ(family_subscribe(&family), -EDQUOT);
	family_close(&sockets[0]);
	CHECK_OK(family_subscribe(&family));
}

TEST_MAIN
