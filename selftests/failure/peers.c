// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Peers that are silent, absent, in another process, or that answer everything. */
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#include "common.h"

#define GREETING_TAG	0x6772656574ULL
#define LONG_ECHO_TAG	0x6c6f6e67ULL
#define ECHO_RECEIVES	32

struct rdgram_addr silent_address(void)
{
	struct sockaddr_in sin = { .sin_family = AF_INET };
	struct rdgram_addr addr = address_of(NULL, 7400);
	socklen_t len = sizeof(sin);
	int fd;

	/* Soft RoCE sits on a dummy interface, which swallows what is for a neighbour. */
	if (link_is_rdma()) {
		addr.ip[3] = 200;
		return addr;
	}

	/* A socket that stays open and is never read. */
	memcpy(&sin.sin_addr, addr.ip, sizeof(sin.sin_addr));
	fd = CHECK_SYS(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
	CHECK_SYS(bind(fd, (struct sockaddr *)&sin, len));
	CHECK_SYS(getsockname(fd, (struct sockaddr *)&sin, &len));
	addr.port = ntohs(sin.sin_port);
	return addr;
}

struct rdgram_addr closed_address(void)
{
	/* Below the ports that are picked for port 0. */
	return address_of(NULL, 7399);
}

void post_stuck_send(const struct node *node, uint64_t peer, uint64_t tag)
{
	post_send(node, peer, pattern_alloc(STUCK_LEN, tag), STUCK_LEN, tag);
}

uint64_t greet(const struct node *node, const struct rdgram_addr *addr)
{
	uint64_t peer = node_lookup(node, addr);

	send_pattern(node, peer, 0, GREETING_TAG);
	return peer;
}

bool remote_fork(struct remote *remote, struct node *node, const struct node_opts *opts)
{
	int ends[2];

	CHECK_SYS(pipe(ends));
	remote->pid = child_fork();
	if (!remote->pid) {
		node_open(node, opts);
		CHECK_EQ(write(ends[1], &node->name, sizeof(node->name)), sizeof(node->name));
	}
	close(ends[1]);
	if (remote->pid)
		CHECK_EQ(read(ends[0], &remote->name, sizeof(remote->name)), sizeof(remote->name));
	close(ends[0]);
	return !remote->pid;
}

void sleep_forever(void)
{
	for (;;)
		pause();
}

static struct rdgram_sqe echo_receive(const struct node *node, void *buf)
{
	return (struct rdgram_sqe){
		.opcode = RDGRAM_OP_RECV, .flags = RDGRAM_F_TAGGED, .endpoint = node->endpoint,
		.cookie = (uintptr_t)buf, .buf = (uintptr_t)buf, .len = ECHO_MAX, .ignore = ~0ULL,
	};
}

/* A long reply is not copied at once, so it comes from a buffer that never changes. */
static struct rdgram_sqe echo_reply(const struct rdgram_cqe *request, const void *long_reply)
{
	struct rdgram_sqe sqe = {
		.opcode = RDGRAM_OP_SEND, .flags = RDGRAM_F_TAGGED | RDGRAM_F_QUIET,
		.peer = request->peer, .len = request->len,
		.buf = (uintptr_t)long_reply, .tag = LONG_ECHO_TAG,
	};

	if (request->len <= 32 * KIB) {
		sqe.flags |= RDGRAM_F_BUFFERED;
		sqe.buf = request->cookie;
		sqe.tag = request->tag;
	}
	return sqe;
}

/* A reply may be refused, since whoever asked may be gone or not reading. */
static void echo_submit(const struct node *node, const struct rdgram_sqe *sqes, int count)
{
	for (int done = 0, taken; done < count; done += taken > 0 ? taken : 1) {
		taken = rdgram_submit(node->queue, sqes + done, count - done);
		CHECK(taken > 0 || taken == -ESHUTDOWN || sqes[done].opcode == RDGRAM_OP_SEND);
	}
}

void echo(const struct node *node, void (*seen)(uint64_t tag))
{
	void *long_reply = pattern_alloc(ECHO_MAX, LONG_ECHO_TAG);
	struct rdgram_event event = { .size = sizeof(event) };
	struct rdgram_sqe sqes[2 * ECHO_RECEIVES];
	struct rdgram_cqe cqes[ECHO_RECEIVES];
	int count;

	for (count = 0; count < ECHO_RECEIVES; count++)
		sqes[count] = echo_receive(node, buffer_alloc(ECHO_MAX));
	echo_submit(node, sqes, count);

	while (rdgram_wait(node->queue, RDGRAM_READY_COMPLETION | RDGRAM_READY_EVENT,
			   RDGRAM_FOREVER) != -ESHUTDOWN) {
		int reaped = CHECK_OK(rdgram_reap(node->queue, cqes, ECHO_RECEIVES));

		count = 0;
		for (const struct rdgram_cqe *cqe = cqes; cqe < cqes + reaped; cqe++) {
			void *buf = (void *)(uintptr_t)cqe->cookie;

			if (cqe->opcode != RDGRAM_OP_RECV)
				continue;
			if (!cqe->status) {
				CHECK(pattern_matches(buf, cqe->len, cqe->tag));
				if (seen)
					seen(cqe->tag);
				sqes[count++] = echo_reply(cqe, long_reply);
			}
			sqes[count++] = echo_receive(node, buf);
		}
		echo_submit(node, sqes, count);
		while (!rdgram_get_event(node->queue, &event))
			;
	}
}
