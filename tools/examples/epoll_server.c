// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * An echo server on epoll that outlives its clients, whatever they do.
 *
 *	epoll_server udp://[::]:7400
 *
 * It keeps no state for a client. Replies are buffered sends, so a client that
 * dies or stops reading holds none of the server's buffers.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>

#include <rdgram.h>

#define RECEIVES	32
#define MESSAGE_MAX	4096
#define ANY_TAG		(~0ULL)
#define LINGER_NS	1000000000

static struct rdgram_queue *queue;
static uint32_t endpoint;
static char buffers[RECEIVES][MESSAGE_MAX];

static int must(int result, const char *what)
{
	if (result >= 0)
		return result;
	fprintf(stderr, "epoll_server: %s: %s\n", what, rdgram_strerror(result));
	exit(1);
}

static int must_sys(int result, const char *what)
{
	if (result >= 0)
		return result;
	perror(what);
	exit(1);
}

/* A receive's cookie is the number of its buffer. */
static void post_receive(uint64_t slot)
{
	must(rdgram_post_recv(queue, endpoint, RDGRAM_ANY_PEER, buffers[slot], MESSAGE_MAX, 0,
			      ANY_TAG, 0, slot), "receive");
}

static void drop_client(uint64_t peer, const char *why)
{
	if (!rdgram_discard(queue, 0, peer, NULL))
		printf("dropped client %llu: %s\n", (unsigned long long)peer, why);
}

static void reply(const struct rdgram_cqe *request)
{
	int err = rdgram_post_send(queue, request->peer, buffers[request->cookie], request->len,
				   request->tag, RDGRAM_F_BUFFERED | RDGRAM_F_QUIET, 0);

	/* ESTALE: the client has gone since it asked. */
	if (err && err != -ESTALE)
		drop_client(request->peer, rdgram_strerror(err));
}

static void handle_completions(void)
{
	struct rdgram_cqe cqes[RECEIVES];
	int count = must(rdgram_reap(queue, cqes, RECEIVES), "reap");

	/* An operation that failed with its client needs no more: an event says why. */
	for (const struct rdgram_cqe *cqe = cqes; cqe < cqes + count; cqe++) {
		if (cqe->opcode != RDGRAM_OP_RECV)
			continue;
		if (!cqe->status)
			reply(cqe);
		else if (cqe->status == -EMSGSIZE)
			drop_client(cqe->peer, "its request is too long");
		post_receive(cqe->cookie);
	}
}

static void handle_events(void)
{
	struct rdgram_event event = { .size = sizeof(event) };
	char text[RDGRAM_EVENT_STRLEN];

	while (!rdgram_get_event(queue, &event)) {
		must(rdgram_event_format(&event, text, sizeof(text)), "event");
		puts(text);
		if (event.type == RDGRAM_EVENT_ENDPOINT_ENDED)
			exit(1);
		/* Give up on a stalled client, and on what a dead one had asked. */
		if (event.peer)
			rdgram_discard(queue, 0, event.peer, NULL);
	}
}

static void watch(int epoll, int fd, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.fd = fd };

	must_sys(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
}

/* Only for an orderly end. Were the server killed, its clients would be told too. */
static int stop_signals(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return must_sys(signalfd(-1, &set, SFD_CLOEXEC), "signalfd");
}

static void listen_at(const char *where)
{
	/* One client that does not read may take only a small share of the sends. */
	struct rdgram_queue_opts opts = { .size = sizeof(opts), .peer_send_limit = 64 };
	char text[RDGRAM_ADDR_STRLEN];
	struct rdgram_addr addr;

	must(rdgram_addr_parse(&addr, where), where);
	must(rdgram_queue_open(&queue, &opts), "/dev/rdgram");
	must(rdgram_endpoint_open(queue, &addr, NULL, &endpoint), where);
	for (int slot = 0; slot < RECEIVES; slot++)
		post_receive(slot);

	must(rdgram_endpoint_name(queue, endpoint, &addr), where);
	must(rdgram_addr_format(&addr, text, sizeof(text)), where);
	printf("listening at %s\n", text);
}

int main(int argc, char **argv)
{
	struct epoll_event ready;
	int epoll, signals;

	if (argc != 2) {
		fprintf(stderr, "usage: epoll_server ADDRESS\n");
		return 2;
	}
	setlinebuf(stdout);
	signals = stop_signals();
	listen_at(argv[1]);

	epoll = must_sys(epoll_create1(EPOLL_CLOEXEC), "epoll_create1");
	watch(epoll, signals, EPOLLIN);
	watch(epoll, rdgram_queue_fd(queue), EPOLLIN | EPOLLPRI);
	for (;;) {
		int count = epoll_wait(epoll, &ready, 1, -1);

		if (count < 0 && errno == EINTR)
			continue;
		must_sys(count, "epoll_wait");
		if (ready.data.fd == signals)
			break;
		if (ready.events & EPOLLPRI)
			handle_events();
		if (ready.events & EPOLLIN)
			handle_completions();
	}

	/* Replies that are lost by now were for clients that had gone. */
	rdgram_queue_close(queue, rdgram_deadline(LINGER_NS));
	return 0;
}
