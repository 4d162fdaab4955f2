// SPDX-License-Identifier: GPL-2.0 OR MIT
/* request ADDR TEXT: send TEXT to the reply example, and print its answer. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include <rdgram.h>

#define TAG	1

static void check(int status, const char *what)
{
	if (status < 0)
		errx(1, "%s: %s", what, rdgram_strerror(status));
}

int main(int argc, char **argv)
{
	uint64_t peer, deadline = rdgram_deadline(30000000000);
	struct rdgram_addr remote, local;
	struct rdgram_queue *queue;
	struct rdgram_cqe cqe;
	uint32_t endpoint;
	char answer[1024];

	if (argc != 3)
		errx(2, "usage: request ADDR TEXT");

	check(rdgram_addr_parse(&remote, argv[1]), argv[1]);
	check(rdgram_addr_local(&local, &remote), argv[1]);
	check(rdgram_queue_open(&queue, NULL), "/dev/rdgram");
	check(rdgram_endpoint_open(queue, &local, NULL, &endpoint), "bind");
	check(rdgram_peer_lookup(queue, endpoint, &remote, &peer), argv[1]);

	/* If the server is absent or dies, these fail with the reason. */
	check(rdgram_send(queue, peer, argv[2], strlen(argv[2]), TAG, deadline), "send");
	check(rdgram_recv(queue, endpoint, peer, answer, sizeof(answer), TAG, 0, &cqe, deadline),
	      "receive");
	printf("%.*s\n", (int)cqe.len, answer);

	check(rdgram_queue_close(queue, deadline), "close");
	return 0;
}
