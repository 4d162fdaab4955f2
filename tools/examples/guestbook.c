// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * guestbook host ADDR: offer a book in memory, print its key, and do nothing more.
 * guestbook sign ADDR KEY TEXT: add a line to it, and print the lines so far.
 */
#include <ctype.h>
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rdgram.h>

#define LINES		100
#define LINE_SIZE	80

static struct book {
	uint64_t taken;
	unsigned char lines[LINES][LINE_SIZE];
} book;

static struct rdgram_queue *queue;

static void check(int status, const char *what)
{
	if (status < 0)
		errx(1, "%s: %s", what, rdgram_strerror(status));
}

static void host(const struct rdgram_addr *addr)
{
	struct rdgram_region region = {
		.size = sizeof(region),
		.flags = RDGRAM_REGION_READ | RDGRAM_REGION_WRITE,
		.addr = (uintptr_t)&book,
		.len = sizeof(book),
	};

	check(rdgram_endpoint_open(queue, addr, NULL, &region.endpoint), "bind");
	check(rdgram_region_register(queue, &region), "register");
	printf("%#llx\n", region.key);
	fflush(stdout);
	/* The kernel serves the guests, and forgets those that have gone. */
	pause();
}

static void await(const char *what)
{
	struct rdgram_cqe cqe;
	int count;

	while (!(count = rdgram_reap(queue, &cqe, 1)))
		check(rdgram_wait(queue, RDGRAM_READY_COMPLETION, RDGRAM_FOREVER), what);
	check(count < 0 ? count : cqe.status, what);
}

/* No two guests get the same line. */
static uint64_t take_line(uint64_t peer, uint64_t key)
{
	uint64_t one = 1, line;
	const struct rdgram_atomic add = {
		.size = sizeof(add),
		.op = RDGRAM_ATOMIC_ADD,
		.width = sizeof(line),
		.count = 1,
		.operands = (uintptr_t)&one,
		.results = (uintptr_t)&line,
	};

	check(rdgram_post_atomic(queue, peer, &add, key, offsetof(struct book, taken), 0, 0),
	      "add");
	await("take a line");
	return line;
}

/* Any guest can have written anything. */
static void print_line(uint64_t line)
{
	printf("%" PRIu64 " ", line);
	for (int i = 0; i < LINE_SIZE && book.lines[line][i]; i++)
		putchar(isprint(book.lines[line][i]) ? book.lines[line][i] : '?');
	putchar('\n');
}

static void sign(const struct rdgram_addr *addr, uint64_t key, const char *text)
{
	const size_t first = offsetof(struct book, lines);
	struct rdgram_addr local;
	uint64_t peer, line;
	uint32_t endpoint;

	if (strlen(text) > LINE_SIZE)
		errx(2, "a line has at most %d bytes", LINE_SIZE);
	check(rdgram_addr_local(&local, addr), "find a route");
	check(rdgram_endpoint_open(queue, &local, NULL, &endpoint), "bind");
	check(rdgram_peer_lookup(queue, endpoint, addr, &peer), "look up");

	line = take_line(peer, key);
	if (line >= LINES)
		errx(1, "the book is full");
	/* The write has a completion only if it fails, and the fence keeps the read behind it. */
	check(rdgram_post_write(queue, peer, text, strlen(text), key, first + line * LINE_SIZE, 0,
				RDGRAM_F_QUIET, 0), "write");
	check(rdgram_post_read(queue, peer, book.lines, (line + 1) * LINE_SIZE, key, first,
			       RDGRAM_F_FENCE, 0), "read");
	await("sign");
	for (uint64_t i = 0; i <= line; i++)
		print_line(i);
}

int main(int argc, char **argv)
{
	struct rdgram_addr addr;

	if (!(argc == 3 && !strcmp(argv[1], "host")) && !(argc == 5 && !strcmp(argv[1], "sign")))
		errx(2, "usage: guestbook host ADDR, or guestbook sign ADDR KEY TEXT");

	check(rdgram_addr_parse(&addr, argv[2]), argv[2]);
	check(rdgram_queue_open(&queue, NULL), "/dev/rdgram");
	if (argc == 3)
		host(&addr);
	else
		sign(&addr, strtoull(argv[3], NULL, 0), argv[4]);
	check(rdgram_queue_close(queue, 0), "close");
	return 0;
}
