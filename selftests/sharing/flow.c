// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#include "flow.h"

#define FLOWS_MAX	4
#define LEN_MAX		(64 * MIB)
/* A flow's tag is its place in flows[], and this is that of flows_time()'s message. */
#define ASIDE		FLOWS_MAX

static struct flow *flows[FLOWS_MAX];
static unsigned int nr_flows, asides;
static struct node first;
static char *out, *in;

static pid_t children[2 * FLOWS_MAX];
static unsigned int nr_children;

static void open_end(struct node *node, const char *ns, const struct rdgram_endpoint_opts *opts)
{
	struct node_opts settings = { .ns = ns };

	if (opts)
		settings.endpoint = *opts;
	if (!first.queue) {
		node_open(node, &settings);
		first = *node;
	} else if (!node->queue) {
		node_open_beside(node, &first, &settings);
	}
}

void flow_open(struct flow *flow, const struct rdgram_endpoint_opts *opts)
{
	if (!out) {
		out = buffer_alloc(LEN_MAX);
		in = memset(buffer_alloc(LEN_MAX), 1, LEN_MAX);
	}
	CHECK_LT(nr_flows, FLOWS_MAX);
	open_end(&flow->from, "a", opts);
	open_end(&flow->to, "b", opts);
	flow->peer = node_lookup(&flow->from, &flow->to.name);
	flows[nr_flows++] = flow;
}

static void feed(struct flow *flow, uint64_t tag)
{
	for (; flow->nr_receives < flow->receives; flow->nr_receives++)
		post_recv(&flow->to, RDGRAM_ANY_PEER, in, flow->len, tag);
	for (; flow->nr_sends < flow->sends; flow->nr_sends++)
		post_send(&flow->from, flow->peer, out, flow->len, tag);
}

/* Takes one completion. Returns false at @deadline. */
static bool step(uint64_t deadline)
{
	struct rdgram_cqe cqe;

	for (unsigned int i = 0; i < nr_flows; i++)
		feed(flows[i], i);
	if (now() >= deadline || !completion_by(&first, &cqe, deadline))
		return false;
	CHECK_OK(cqe.status);
	if (cqe.cookie == ASIDE) {
		asides += cqe.opcode == RDGRAM_OP_RECV;
	} else if (cqe.opcode == RDGRAM_OP_SEND) {
		flows[cqe.cookie]->nr_sends--;
	} else {
		flows[cqe.cookie]->nr_receives--;
		flows[cqe.cookie]->received++;
	}
	return true;
}

uint64_t flows_run(const struct flow *flow, unsigned int ms)
{
	uint64_t deadline = now() + ms * MSEC, before = flow->received;

	while (step(deadline))
		;
	return (flow->received - before) * flow->len;
}

double flows_time(const struct flow *flow, size_t len)
{
	uint64_t start = now(), deadline = patience();

	asides = 0;
	post_recv(&flow->to, RDGRAM_ANY_PEER, in, len, ASIDE);
	post_send(&flow->from, flow->peer, out, len, ASIDE);
	while (!asides)
		if (!step(deadline))
			FAIL("a message of %zu bytes starves", len);
	return (double)(now() - start) / SEC;
}

void flows_close(void)
{
	node_close(&first);
	nr_flows = 0;
}

void tcp_flow_start(uint64_t *received)
{
	struct rdgram_addr to = address_of("192.0.2.2", 0);
	struct sockaddr_in sin = { .sin_family = AF_INET };
	socklen_t size = sizeof(sin);
	static char buf[64 * KIB];
	int listener, ends[2];

	CHECK_LT(nr_children, 2 * FLOWS_MAX);
	memcpy(&sin.sin_addr, to.ip, sizeof(sin.sin_addr));
	net_enter("b");
	listener = CHECK_SYS(socket(AF_INET, SOCK_STREAM, 0));
	CHECK_SYS(bind(listener, (struct sockaddr *)&sin, size));
	CHECK_SYS(getsockname(listener, (struct sockaddr *)&sin, &size));
	CHECK_SYS(listen(listener, 1));
	net_enter("a");
	ends[0] = CHECK_SYS(socket(AF_INET, SOCK_STREAM, 0));
	net_enter(NULL);
	CHECK_SYS(connect(ends[0], (struct sockaddr *)&sin, size));
	ends[1] = CHECK_SYS(accept(listener, NULL, NULL));
	close(listener);

	for (int i = 0; i < 2; i++) {
		ssize_t n;

		children[nr_children] = child_fork();
		if (children[nr_children++])
			continue;
		while ((n = i ? read(ends[i], buf, sizeof(buf)) :
				write(ends[i], buf, sizeof(buf))) > 0)
			__atomic_fetch_add(received, i * n, __ATOMIC_RELAXED);
		_exit(0);
	}
	close(ends[0]);
	close(ends[1]);
}

void tcp_flows_stop(void)
{
	while (nr_children)
		child_kill(children[--nr_children]);
}
