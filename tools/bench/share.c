// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Flows that compete for one link. The receiver prints what each got in a fixed time. */
#include <rdgram.h>
#include <stdio.h>

#include "util.h"

#define MESSAGE		32768
#define BYTES_PENDING	(4 << 20)
#define FLOWS_MAX	64
#define SETTLE_NS	1000000000ULL
#define MEASURE_NS	4000000000ULL
#define TIME_LIMIT_S	30
#define POLL_NS		2000000

static struct rdgram_queue *queue;
static char buf[MESSAGE];

static int reap(struct rdgram_cqe *cqes, unsigned int count)
{
	int ret = rdgram_wait(queue, RDGRAM_READY_COMPLETION, rdgram_deadline(POLL_NS));

	return ret == -ETIMEDOUT ? 0 : (int)check(rdgram_reap(queue, cqes, count), "reap");
}

/* Each flow has an endpoint, and so a congestion window, of its own. Ends with the receiver. */
static void send_flows(const struct rdgram_addr *to, unsigned int flows, int tcp)
{
	struct rdgram_cqe cqes[FLOWS_MAX];
	struct rdgram_addr local;
	uint32_t endpoint;
	uint64_t peer;

	check(rdgram_addr_local(&local, to), "find a route");
	for (unsigned int flow = 0; flow < flows; flow++) {
		check(rdgram_endpoint_open(queue, &local, NULL, &endpoint), "open an endpoint");
		check(rdgram_peer_lookup(queue, endpoint, to, &peer), "look up");
		for (unsigned int i = 0; i < BYTES_PENDING / MESSAGE / flows; i++)
			check(rdgram_post_send(queue, peer, buf, MESSAGE, flow, 0, 0), "send");
	}
	for (;;) {
		for (int i = 0, n = reap(cqes, FLOWS_MAX); i < n; i++)
			if (cqes[i].status ||
			    rdgram_post_send(queue, cqes[i].peer, buf, MESSAGE, cqes[i].tag, 0, 0))
				return;
		while (tcp >= 0 && send(tcp, buf, MESSAGE, MSG_DONTWAIT | MSG_NOSIGNAL) > 0)
			;
	}
}

static void post_recv(uint32_t endpoint)
{
	check(rdgram_post_recv(queue, endpoint, RDGRAM_ANY_PEER, buf, MESSAGE, 0, UINT64_MAX, 0, 0),
	      "receive");
}

static void receive_flows(uint32_t endpoint, unsigned int flows, int tcp)
{
	double bytes[FLOWS_MAX] = {}, tcp_bytes = 0, sum = 0, squares = 0;
	uint64_t start = now_ns() + SETTLE_NS;
	struct rdgram_cqe cqes[FLOWS_MAX];
	ssize_t got;

	for (int i = 0; i < 2 * BYTES_PENDING / MESSAGE; i++)
		post_recv(endpoint);
	while (now_ns() < start + MEASURE_NS) {
		int n = reap(cqes, FLOWS_MAX), counts = now_ns() >= start;

		for (int i = 0; i < n; i++) {
			check(cqes[i].status, "a receive failed");
			bytes[cqes[i].tag % FLOWS_MAX] += counts * MESSAGE;
			post_recv(endpoint);
		}
		while (tcp >= 0 && (got = recv(tcp, buf, MESSAGE, MSG_DONTWAIT)) > 0)
			tcp_bytes += (double)(counts * got);
	}
	for (unsigned int flow = 0; flow < flows; flow++) {
		sum += bytes[flow];
		squares += bytes[flow] * bytes[flow];
	}
	/* The fairness index is Jain's. */
	printf("{\"step\": \"share\", \"size\": %u, \"mbit_per_s\": %.2f, ", flows,
	       sum * 8e3 / MEASURE_NS);
	printf("\"tcp_mbit_per_s\": %.2f, \"fairness\": %.3f}\n", tcp_bytes * 8e3 / MEASURE_NS,
	       squares ? sum * sum / (flows * squares) : 0);
}

int main(int argc, char **argv)
{
	struct rdgram_addr addr = { .link = RDGRAM_LINK_UDP, .family = AF_INET };
	struct sockaddr_in sin;
	unsigned int flows;
	uint32_t endpoint;
	int tcp;

	if (argc != 6)
		errx(2, "usage: server|client SERVER PORT FLOWS alone|beside-tcp");
	alarm(TIME_LIMIT_S);
	addr.port = (uint16_t)strtoul(argv[3], NULL, 0);
	sin = ipv4(argv[2], addr.port);
	memcpy(addr.ip, &sin.sin_addr, sizeof(sin.sin_addr));
	flows = strtoul(argv[4], NULL, 0);
	if (!flows || flows > FLOWS_MAX)
		errx(2, "from 1 to %d flows", FLOWS_MAX);
	memset(buf, 1, sizeof(buf));
	check(rdgram_queue_open(&queue, NULL), "open a queue");

	/* The connection also tells the client that the endpoint is open. */
	if (!strcmp(argv[1], "server")) {
		check(rdgram_endpoint_open(queue, &addr, NULL, &endpoint), "open an endpoint");
		tcp = tcp_accept(&sin);
		receive_flows(endpoint, flows, strcmp(argv[5], "alone") ? tcp : -1);
	} else {
		tcp = tcp_connect(&sin);
		send_flows(&addr, flows, strcmp(argv[5], "alone") ? tcp : -1);
	}
	return 0;
}
