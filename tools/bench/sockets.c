// SPDX-License-Identifier: GPL-2.0 OR MIT
/* TCP without delay, UDP and RDS: one system call a message, where the socket takes it whole. */
#include <netinet/tcp.h>

#include "bench.h"
#include "util.h"

/* RDS refuses a message that is larger than its send buffer. */
#define RDS_BUFFER	(8 << 20)

static int fd;
static void *recv_buf;
static size_t recv_len, recv_done;
static uint64_t recvs;

static void set_option(int level, int name, int value)
{
	check_sys(setsockopt(fd, level, name, &value, sizeof(value)), "setsockopt");
}

static void socket_open(struct bench *bench)
{
	bool rds = !strcmp(bench->variant, "rds");

	if (!strcmp(bench->variant, "tcp")) {
		fd = bench->server ? tcp_accept(&bench->local) : tcp_connect(&bench->remote);
		set_option(IPPROTO_TCP, TCP_NODELAY, 1);
		return;
	}
	fd = rds ? socket(AF_RDS, SOCK_SEQPACKET, 0) : socket(AF_INET, SOCK_DGRAM, 0);
	check_sys(fd, "socket");
	if (rds) {
		set_option(SOL_SOCKET, SO_SNDBUFFORCE, RDS_BUFFER);
		set_option(SOL_SOCKET, SO_RCVBUFFORCE, RDS_BUFFER);
	}
	check_sys(bind(fd, (struct sockaddr *)&bench->local, sizeof(bench->local)), "bind");
	check_sys(connect(fd, (struct sockaddr *)&bench->remote, sizeof(bench->remote)), "connect");
}

static void socket_send(struct bench *bench, void *buf, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t n = send(fd, (char *)buf + done, len - done,
				 bench->sleep ? 0 : MSG_DONTWAIT);

		/* ENOBUFS is how RDS says that the receiver is full. */
		if (n >= 0 || (errno != EAGAIN && errno != ENOBUFS))
			done += check_sys(n, "send");
	}
	bench->sent++;
}

static void socket_recv(struct bench *bench, void *buf, size_t len)
{
	recv_buf = buf;
	recv_len = len;
	recvs++;
}

static void socket_progress(struct bench *bench)
{
	ssize_t n;

	if (bench->received == recvs)
		return;
	n = recv(fd, (char *)recv_buf + recv_done, recv_len - recv_done,
		 bench->sleep ? 0 : MSG_DONTWAIT);
	if (n < 0 && errno == EAGAIN)
		return;
	if (!n)
		errx(1, "the other end has gone");
	recv_done += check_sys(n, "recv");
	if (recv_done == recv_len) {
		recv_done = 0;
		bench->received++;
	}
}

const struct transport socket_transport = {
	.open = socket_open,
	.post_send = socket_send,
	.post_recv = socket_recv,
	.progress = socket_progress,
};
