// SPDX-License-Identifier: GPL-2.0 OR MIT
/* reply ADDR: answer every request with the same text in capitals. */
#include <ctype.h>
#include <err.h>

#include <rdgram.h>

#define TAG	1

static void check(int status, const char *what)
{
	if (status < 0)
		errx(1, "%s: %s", what, rdgram_strerror(status));
}

int main(int argc, char **argv)
{
	struct rdgram_queue *queue;
	struct rdgram_addr local;
	unsigned char text[1024];
	struct rdgram_cqe cqe;
	uint32_t endpoint;

	if (argc != 2)
		errx(2, "usage: reply ADDR");

	check(rdgram_addr_parse(&local, argv[1]), argv[1]);
	check(rdgram_queue_open(&queue, NULL), "/dev/rdgram");
	check(rdgram_endpoint_open(queue, &local, NULL, &endpoint), argv[1]);

	for (;;) {
		int status = rdgram_recv(queue, endpoint, RDGRAM_ANY_PEER, text, sizeof(text),
					 TAG, 0, &cqe, RDGRAM_FOREVER);

		if (!cqe.peer)		/* a failure that is no client's */
			check(status, "receive");
		if (!status) {
			for (size_t i = 0; i < cqe.len; i++)
				text[i] = toupper(text[i]);
			status = rdgram_send(queue, cqe.peer, text, cqe.len, TAG, RDGRAM_FOREVER);
		}
		if (status)
			warnx("client: %s", rdgram_strerror(status));
		/* One request a client. Its answer stays receivable. */
		rdgram_discard(queue, endpoint, cqe.peer, NULL);
	}
}
