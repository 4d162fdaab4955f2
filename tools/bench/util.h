/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef BENCH_UTIL_H
#define BENCH_UTIL_H

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define CONNECT_TRIES	3000
/* Several ticks, after which nothing of the last exchange is still awake. */
#define PAUSE_US	30000

static inline uint64_t now_ns(void)
{
	struct timespec ts;

	clock_gettime(CLOCK_MONOTONIC, &ts);
	return ts.tv_sec * 1000000000ULL + ts.tv_nsec;
}

/* For calls that return a negative errno. */
static inline long check(long ret, const char *what)
{
	if (ret < 0)
		errx(1, "%s: %s", what, strerror((int)-ret));
	return ret;
}

/* For calls that set errno. */
static inline long check_sys(long ret, const char *what)
{
	return check(ret < 0 ? -errno : ret, what);
}

/* With its pages present. */
static inline void *touched(size_t size)
{
	void *buf = malloc(size + 1);

	if (!buf)
		errx(1, "out of memory");
	return memset(buf, 1, size + 1);
}

static inline struct sockaddr_in ipv4(const char *text, uint16_t port)
{
	struct sockaddr_in sin = { .sin_family = AF_INET, .sin_port = htons(port) };

	if (inet_pton(AF_INET, text, &sin.sin_addr) != 1)
		errx(1, "%s is not an IPv4 address", text);
	return sin;
}

static inline int tcp_accept(const struct sockaddr_in *local)
{
	int one = 1, conn, fd = (int)check_sys(socket(AF_INET, SOCK_STREAM, 0), "socket");

	check_sys(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &one, sizeof(one)), "SO_REUSEADDR");
	check_sys(bind(fd, (const struct sockaddr *)local, sizeof(*local)), "bind");
	check_sys(listen(fd, 1), "listen");
	conn = (int)check_sys(accept(fd, NULL, NULL), "accept");
	close(fd);
	return conn;
}

/* Waits for the other end to listen. */
static inline int tcp_connect(const struct sockaddr_in *remote)
{
	for (int i = 0; i < CONNECT_TRIES; i++) {
		int fd = (int)check_sys(socket(AF_INET, SOCK_STREAM, 0), "socket");

		if (!connect(fd, (const struct sockaddr *)remote, sizeof(*remote)))
			return fd;
		close(fd);
		usleep(10000);
	}
	errx(1, "the other end does not listen");
}

#endif
