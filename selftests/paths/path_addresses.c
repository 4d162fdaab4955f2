// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Addresses come and go, a peer is looked for at several, and bad arguments are refused. */
#include <netinet/in.h>
#include <string.h>

#include "support/harness.h"
#include "support/raw.h"
#include "common.h"

static int add(const struct node *node, struct rdgram_addr addr)
{
	return rdgram_endpoint_add_address(node->queue, node->endpoint, &addr);
}

static int drop(const struct node *node, struct rdgram_addr addr)
{
	return rdgram_endpoint_drop_address(node->queue, node->endpoint, &addr);
}

static void expect_retired(const struct pair *pair, const struct rdgram_addr *remote)
{
	WAIT_UNTIL(!paths_in(&pair->a, pair->peer, remote, ~IN_STATE(RETIRED)));
}

TEST(a_transfer_moves_to_new_addresses_and_back)
{
	struct rdgram_addr near, far, name;
	struct pair pair;

	links_up();
	host_open(&pair.a, "a", NULL, NULL);
	host_open(&pair.b, "b", NULL, NULL);
	pair_connect(&pair);
	pair_start(&pair);

	near = host_add(&pair.a, "a", address_of(link_host("a", 1, false), 0));
	far = host_add(&pair.b, "b", address_of(link_host("b", 1, false), 0));
	CHECK(far.port && far.id == pair.b.name.id);
	await_carrying(&pair, &far);

	CHECK_OK(drop(&pair.a, pair.a.name));
	CHECK_OK(drop(&pair.b, pair.b.name));
	expect_retired(&pair, &pair.b.name);
	await_carrying(&pair, &far);
	name = node_info(&pair.b).addr;
	CHECK(!memcmp(&name, &pair.b.name, sizeof(name)));
	name = peer_info(&pair.a, pair.peer).addr;
	CHECK(!memcmp(&name, &pair.b.name, sizeof(name)));

	/* Their ports are free again. */
	host_add(&pair.a, "a", pair.a.name);
	host_add(&pair.b, "b", pair.b.name);
	await_carrying(&pair, &pair.b.name);
	CHECK_OK(drop(&pair.b, far));
	CHECK_OK(drop(&pair.a, near));
	expect_retired(&pair, &far);
	await_carrying(&pair, &pair.b.name);
	pair_stop(&pair);
}

/* Each end takes another link for the first path, so a is never told b's address on link 1. */
TEST(dials_that_crossed_on_two_links_outlive_one)
{
	struct rdgram_addr near, far;
	struct pair pair;

	shell(NETWORK "links delay %lums", 100UL * slowdown());
	host_open(&pair.a, "a", NULL, NULL);
	host_open(&pair.b, "b", NULL, NULL);
	/* A packet from another port would move the path at once. */
	near = host_add(&pair.a, "a", address_of(link_host("a", 1, false), pair.a.name.port));
	far = host_add(&pair.b, "b", address_of(link_host("b", 1, false), pair.b.name.port));
	pair.peer = node_lookup(&pair.a, &pair.b.name);
	pair.back = node_lookup(&pair.b, &near);
	post_send(&pair.a, pair.peer, "", 1, 1);
	post_send(&pair.b, pair.back, "", 1, 1);
	expect_completion(&pair.a, 1, 0);
	expect_completion(&pair.b, 1, 0);

	link_cut(0);
	shell(NETWORK "shape 1 delay 1ms");
	CHECK_OK(drop(&pair.a, pair.a.name));
	send_pattern(&pair.b, pair.back, 100, 2);
	send_pattern(&pair.a, pair.peer, 100, 2);
	CHECK(paths_in(&pair.a, pair.peer, &far, ANSWERING));
}

TEST(addresses_can_change_without_end)
{
	struct rdgram_addr old[2], new;
	struct pair pair;

	host_open(&pair.a, NULL, NULL, NULL);
	host_open(&pair.b, NULL, NULL, NULL);
	pair_connect(&pair);
	pair_start(&pair);
	old[0] = pair.a.name;
	old[1] = pair.b.name;
	for (int i = 0; i < 10 * RDGRAM_ADDRESSES_MAX; i++) {
		const struct node *node = i % 2 ? &pair.b : &pair.a;
		const struct node *other = i % 2 ? &pair.a : &pair.b;

		new = host_add(node, NULL, address_of(NULL, 0));
		WAIT_UNTIL(paths_in(other, i % 2 ? pair.peer : pair.back, &new, IN_STATE(LIVE)));
		CHECK_OK(drop(node, old[i % 2]));
		old[i % 2] = new;
	}
	meter_await(&pair.traffic.meter, 256 * KIB);
	pair_stop(&pair);
}

TEST(one_address_pairs_with_each_of_the_peers)
{
	struct rdgram_addr more[RDGRAM_ADDRESSES_MAX - 1];
	struct pair pair;

	host_open(&pair.a, NULL, NULL, NULL);
	host_open(&pair.b, NULL, NULL, NULL);
	for (int i = 0; i < RDGRAM_ADDRESSES_MAX - 1; i++)
		more[i] = host_add(&pair.b, NULL, address_of("127.0.0.2", 0));
	pair_connect(&pair);
	for (int i = 0; i < RDGRAM_ADDRESSES_MAX - 1; i++)
		WAIT_UNTIL(paths_in(&pair.a, pair.peer, &more[i], IN_STATE(LIVE)));
}

TEST(a_further_address_takes_newcomers)
{
	struct rdgram_addr more;
	struct node a, b;

	host_open(&a, NULL, NULL, NULL);
	host_open(&b, NULL, "::1", NULL);
	more = host_add(&b, NULL, address_of(NULL, 0));
	send_pattern(&a, node_lookup(&a, &more), 100, 1);
	recv_pattern(&b, RDGRAM_ANY_PEER, 100, 1);
}

TEST(a_peer_ends_with_the_only_address_that_reaches_it)
{
	struct pair pair;

	host_open(&pair.a, NULL, NULL, NULL);
	host_open(&pair.b, NULL, NULL, NULL);
	host_add(&pair.a, NULL, address_of("::1", 0));
	pair_connect(&pair);
	CHECK_OK(drop(&pair.a, pair.a.name));
	CHECK_EQ(expect_event(&pair.a, RDGRAM_EVENT_PEER_ENDED, -ENODEV).peer, pair.peer);
	CHECK_EQ(node_info(&pair.a).status, 0);
}

/* A socket that stays open and is never read. */
static struct rdgram_addr silent_address(void)
{
	struct sockaddr_in sin = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, {} };
	int fd = CHECK_SYS(socket(AF_INET, SOCK_DGRAM, 0));
	socklen_t len = sizeof(sin);

	CHECK_SYS(bind(fd, (struct sockaddr *)&sin, len));
	CHECK_SYS(getsockname(fd, (struct sockaddr *)&sin, &len));
	return address_of(NULL, ntohs(sin.sin_port));
}

static uint64_t look_for(const struct node *node, uint64_t id, struct rdgram_addr first,
			 struct rdgram_addr second)
{
	uint64_t peer;

	first.id = id;
	peer = node_lookup(node, &first);
	CHECK_OK(rdgram_peer_add_address(node->queue, peer, &second));
	return peer;
}

static void expect_found(const struct rdgram_addr *wrong, bool wrong_first)
{
	struct node a, b;
	uint64_t peer;

	host_open(&a, NULL, NULL, NULL);
	host_open(&b, NULL, NULL, NULL);
	peer = wrong_first ? look_for(&a, b.name.id, *wrong, b.name) :
			     look_for(&a, b.name.id, b.name, *wrong);
	send_pattern(&a, peer, 100 * KIB, 1);
	send_pattern(&b, recv_pattern(&b, RDGRAM_ANY_PEER, 100 * KIB, 1), 100, 2);
	CHECK_EQ(recv_pattern(&a, RDGRAM_ANY_PEER, 100, 2), peer);
	CHECK_EQ(paths_in(&a, peer, &b.name, IN_STATE(LIVE)), 1);
	CHECK_EQ(paths_in(&a, peer, wrong, ANSWERING), 0);
	expect_no_event(&a);
}

TEST(a_peer_is_found_beside_a_silent_address)
{
	struct rdgram_addr silent = silent_address();

	expect_found(&silent, true);
	expect_found(&silent, false);
}

TEST(a_peer_is_found_beside_a_closed_port)
{
	struct rdgram_addr closed = address_of(NULL, 7399);

	expect_found(&closed, true);
	expect_found(&closed, false);
}

TEST(a_peer_is_found_beside_another_endpoint)
{
	struct node other;

	host_open(&other, NULL, NULL, NULL);
	expect_found(&other.name, true);
	expect_found(&other.name, false);
	CHECK_EQ(node_info(&other).messages, 0);
	expect_no_event(&other);
}

TEST(a_peer_that_is_at_none_of_its_addresses_gets_nothing)
{
	struct node a, other;
	struct rdgram_cqe cqe;

	host_open(&a, NULL, NULL, SETTINGS(.peer_timeout_ms = TIMEOUT_MS));
	host_open(&other, NULL, NULL, NULL);
	post_send(&a, look_for(&a, other.name.id + 1, silent_address(), other.name), "x", 1, 1);
	cqe = next_completion(&a);
	CHECK_LT(cqe.status, 0);
	CHECK_EQ(cqe.outcome, RDGRAM_OUTCOME_NEVER);
	CHECK_EQ(node_info(&other).messages, 0);
}

TEST(bad_addresses_are_refused)
{
	struct rdgram_addr any = address_of(NULL, 0), odd = any;
	struct node node, other, shared;

	node_open(&node, NULL);
	node_open(&other, NULL);
	CHECK_EQ(add(&node, address_of("0.0.0.0", 0)), -EDESTADDRREQ);
	CHECK_EQ(add(&node, address_of("::", 0)), -EDESTADDRREQ);
	CHECK_EQ(add(&node, address_of("203.0.113.1", 0)), -EADDRNOTAVAIL);
	CHECK_EQ(add(&node, node.name), -EADDRINUSE);
	CHECK_EQ(add(&node, other.name), -EADDRINUSE);
	odd.reserved[1] = 1;
	CHECK_EQ(add(&node, odd), -EINVAL);
	CHECK_EQ(add(&(struct node){ node.queue, node.endpoint + 1, {} }, any), -EBADF);

	CHECK_EQ(drop(&node, node.name), -EXDEV);
	for (int i = 1; i < RDGRAM_ADDRESSES_MAX; i++)
		CHECK_OK(add(&node, any));
	CHECK_EQ(add(&node, any), -EXDEV);
	CHECK_EQ(drop(&node, other.name), -EADDRNOTAVAIL);
	CHECK_OK(drop(&node, node.name));
	CHECK_EQ(drop(&node, node.name), -EADDRNOTAVAIL);
	CHECK_OK(add(&node, any));

	node_open(&shared, OPTS(.endpoint.flags = RDGRAM_ENDPOINT_SHARED));
	CHECK_EQ(add(&shared, any), -EOPNOTSUPP);
	CHECK_EQ(node_try_open(&other, OPTS(.endpoint.flows = RDGRAM_FLOWS_MAX + 1)), -EINVAL);
	CHECK_EQ(node_try_open(&other, OPTS(.endpoint.reserved = 1)), -EINVAL);
}

TEST(bad_requests_about_peers_are_refused)
{
	struct rdgram_path_info info = { .size = sizeof(info) };
	struct rdgram_addr addr = address_of(NULL, 7399), nowhere = address_of("0.0.0.0", 7399);
	struct node node;
	uint64_t peer;
	int fd;

	node_open(&node, NULL);
	fd = rdgram_queue_fd(node.queue);
	CHECK_EQ(rdgram_peer_add_address(node.queue, node_lookup(&node, &addr), &addr),
		 -EDESTADDRREQ);
	addr.port++;
	addr.id = 1;
	peer = node_lookup(&node, &addr);
	CHECK_EQ(rdgram_peer_add_address(node.queue, peer + 1, &addr), -ESTALE);
	CHECK_EQ(rdgram_peer_add_address(node.queue, peer, &nowhere), -EDESTADDRREQ);
	CHECK_EQ(raw_ioctl(fd, RDGRAM_IOC_PEER_ADDRESS,
			   SIZED(rdgram_peer_address, .reserved = 1, .peer = peer, .addr = addr)),
		 -EINVAL);
	for (int i = 1; i <= RDGRAM_ADDRESSES_MAX; i++) {
		addr.port++;
		CHECK_EQ(rdgram_peer_add_address(node.queue, peer, &addr),
			 i < RDGRAM_ADDRESSES_MAX ? 0 : -EXDEV);
	}

	CHECK_EQ(rdgram_path_query(node.queue, peer + 1, 0, &info), -ESTALE);
	CHECK_EQ(rdgram_path_query(node.queue, peer, UINT32_MAX, &info), -ENOENT);
	for (unsigned long ioc = RDGRAM_IOC_ADDRESS_ADD; ioc <= RDGRAM_IOC_PATH_QUERY; ioc++) {
		CHECK_EQ(raw_ioctl(fd, ioc, NULL), -EFAULT);
		CHECK_EQ(raw_ioctl(fd, ioc, &(uint32_t){ sizeof(uint32_t) }), -EINVAL);
	}
}

TEST_MAIN
