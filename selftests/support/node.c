// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A queue with one endpoint, and waiting for what it reports. */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support.h"

#define QUIET_MS	50
#define CONNECT_TAG	0xc044ec7c044ec7ULL

bool link_is_rdma(void)
{
	return !strcmp(getenv("RDGRAM_TEST_LINK") ?: "udp", "rdma");
}

bool kernel_is(const char *name)
{
	return !strcmp(getenv("RDGRAM_TEST_KERNEL") ?: "", name);
}

static const char *lab_host(const char *ns, bool ipv6)
{
	if (ns && !strcmp(ns, "a"))
		return ipv6 ? "2001:db8::1" : "192.0.2.1";
	if (ns)
		return ipv6 ? "2001:db8::2" : "192.0.2.2";
	if (ipv6)
		return getenv("RDGRAM_TEST_ADDR6") ?: "::1";
	return getenv("RDGRAM_TEST_ADDR4") ?: "127.0.0.1";
}

struct rdgram_addr address_of(const char *host, uint16_t port)
{
	char text[RDGRAM_ADDR_STRLEN];
	struct rdgram_addr addr;

	host = host ?: lab_host(NULL, false);
	snprintf(text, sizeof(text), strchr(host, ':') ? "%s://[%s]:%u" : "%s://%s:%u",
		 link_is_rdma() ? "rdma" : "udp", host, port);
	CHECK_OK(rdgram_addr_parse(&addr, text));
	return addr;
}

static int open_endpoint(struct node *node, const struct node_opts *opts)
{
	struct rdgram_endpoint_opts settings = opts->endpoint;
	struct rdgram_addr addr;
	int home = -1, err;

	if (opts->ns) {
		home = CHECK_SYS(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC));
		net_enter(opts->ns);
	}
	addr = address_of(opts->host ?: lab_host(opts->ns, opts->ipv6), opts->port);
	settings.size = sizeof(settings);
	err = rdgram_endpoint_open(node->queue, &addr, &settings, &node->endpoint);
	if (opts->ns) {
		CHECK_SYS(setns(home, CLONE_NEWNET));
		close(home);
	}
	return err ?: rdgram_endpoint_name(node->queue, node->endpoint, &node->name);
}

int node_try_open(struct node *node, const struct node_opts *opts)
{
	struct node_opts settings = {};
	int err;

	if (opts)
		settings = *opts;
	settings.queue.size = sizeof(settings.queue);
	err = rdgram_queue_open(&node->queue, &settings.queue);
	if (err)
		return err;
	err = open_endpoint(node, &settings);
	if (err)
		node_close(node);
	return err;
}

void node_open(struct node *node, const struct node_opts *opts)
{
	CHECK_OK(node_try_open(node, opts));
}

void node_open_beside(struct node *node, const struct node *first, const struct node_opts *opts)
{
	static const struct node_opts defaults;

	node->queue = first->queue;
	CHECK_OK(open_endpoint(node, opts ?: &defaults));
}

void node_close(struct node *node)
{
	rdgram_queue_close(node->queue, 0);
	node->queue = NULL;
}

uint64_t node_lookup(const struct node *node, const struct rdgram_addr *addr)
{
	uint64_t peer;

	CHECK_OK(rdgram_peer_lookup(node->queue, node->endpoint, addr, &peer));
	return peer;
}

uint64_t node_connect(const struct node *from, const struct node *to, uint64_t *back)
{
	uint64_t peer = node_lookup(from, &to->name), sender;

	send_pattern(from, peer, 0, CONNECT_TAG);
	sender = recv_pattern(to, RDGRAM_ANY_PEER, 0, CONNECT_TAG);
	if (back)
		*back = sender;
	return peer;
}

struct rdgram_endpoint_info node_info(const struct node *node)
{
	struct rdgram_endpoint_info info = { .size = sizeof(info) };

	CHECK_OK(rdgram_endpoint_query(node->queue, node->endpoint, &info));
	return info;
}

struct rdgram_peer_info peer_info(const struct node *node, uint64_t peer)
{
	struct rdgram_peer_info info = { .size = sizeof(info) };

	CHECK_OK(rdgram_peer_query(node->queue, peer, &info));
	return info;
}

int submit(const struct node *node, const struct rdgram_sqe *sqe)
{
	struct rdgram_sqe entry = *sqe;
	int count;

	if (!entry.endpoint)
		entry.endpoint = node->endpoint;
	count = rdgram_submit(node->queue, &entry, 1);
	CHECK_NE(count, 0);
	return count < 0 ? count : 0;
}

void post_send(const struct node *node, uint64_t peer, const void *buf, size_t len, uint64_t tag)
{
	CHECK_OK(rdgram_post_send(node->queue, peer, buf, len, tag, 0, tag));
}

void post_recv(const struct node *node, uint64_t peer, void *buf, size_t len, uint64_t tag)
{
	CHECK_OK(rdgram_post_recv(node->queue, node->endpoint, peer, buf, len, tag, 0, 0, tag));
}

void send_pattern(const struct node *node, uint64_t peer, size_t len, uint64_t tag)
{
	void *buf = malloc(len + 1);

	CHECK(buf);
	pattern_fill(buf, len, tag);
	CHECK_OK(rdgram_send(node->queue, peer, buf, len, tag, patience()));
	free(buf);
}

uint64_t recv_pattern(const struct node *node, uint64_t peer, size_t len, uint64_t tag)
{
	void *buf = calloc(1, len + 1);
	struct rdgram_cqe cqe;

	CHECK(buf);
	CHECK_OK(rdgram_recv(node->queue, node->endpoint, peer, buf, len, tag, 0, &cqe,
			     patience()));
	CHECK_EQ(cqe.len, len);
	CHECK(pattern_matches(buf, len, tag));
	free(buf);
	return cqe.peer;
}

static bool wait_by(const struct node *node, unsigned int what, uint64_t deadline)
{
	int ready = rdgram_wait(node->queue, what, deadline);

	if (ready == -ETIMEDOUT || ready == -ESHUTDOWN)
		return false;
	if (ready != -EINTR)
		CHECK_OK(ready);
	return true;
}

bool completion_by(const struct node *node, struct rdgram_cqe *cqe, uint64_t deadline)
{
	while (!CHECK_OK(rdgram_reap(node->queue, cqe, 1)))
		if (!wait_by(node, RDGRAM_READY_COMPLETION, deadline))
			return false;
	return true;
}

bool event_by(const struct node *node, struct rdgram_event *event, uint64_t deadline)
{
	int err;

	do {
		*event = (struct rdgram_event){ .size = sizeof(*event) };
		err = rdgram_get_event(node->queue, event);
		if (err != -EAGAIN)
			CHECK_OK(err);
	} while (err && wait_by(node, RDGRAM_READY_EVENT, deadline));
	return !err;
}

static __noreturn void wrong_completion(const char *file, int line, const struct rdgram_cqe *cqe)
{
	fail_at(file, line, "unexpected completion: opcode %u, cookie %llu, status %d (%s)",
		cqe->opcode, cqe->cookie, cqe->status, rdgram_strerror(cqe->status));
}

static __noreturn void wrong_event(const char *file, int line, const struct rdgram_event *event)
{
	char text[RDGRAM_EVENT_STRLEN] = "";

	rdgram_event_format(event, text, sizeof(text));
	fail_at(file, line, "unexpected event: type %u, status %d (%s)", event->type,
		event->status, text);
}

struct rdgram_cqe next_completion_at(const char *file, int line, const struct node *node)
{
	struct progress progress = {};
	struct rdgram_cqe cqe;

	while (!completion_by(node, &cqe, now() + SEC))
		if (progress_stopped(&progress))
			fail_at(file, line, "no completion came");
	return cqe;
}

struct rdgram_event next_event_at(const char *file, int line, const struct node *node)
{
	struct rdgram_event event;

	if (!event_by(node, &event, patience()))
		fail_at(file, line, "no event came");
	return event;
}

struct rdgram_cqe expect_completion_at(const char *file, int line, const struct node *node,
				       uint64_t cookie, int status)
{
	struct rdgram_cqe cqe = next_completion_at(file, line, node);

	if (cqe.cookie != cookie || cqe.status != status)
		wrong_completion(file, line, &cqe);
	return cqe;
}

struct rdgram_event expect_event_at(const char *file, int line, const struct node *node,
				    uint32_t type, int status)
{
	struct rdgram_event event = next_event_at(file, line, node);

	if (event.type != type || event.status != status)
		wrong_event(file, line, &event);
	return event;
}

void expect_no_completion_at(const char *file, int line, const struct node *node)
{
	struct rdgram_cqe cqe;

	if (completion_by(node, &cqe, now() + QUIET_MS * MSEC))
		wrong_completion(file, line, &cqe);
}

void expect_no_event_at(const char *file, int line, const struct node *node)
{
	struct rdgram_event event;

	if (event_by(node, &event, now() + QUIET_MS * MSEC))
		wrong_event(file, line, &event);
}
