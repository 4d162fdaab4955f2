/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* One harness drives every transport, so that all get the same loops and the same clock. */
#ifndef BENCH_H
#define BENCH_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The most operations of one kind that the harness has outstanding. */
#define BENCH_DEPTH	256

struct bench {
	struct sockaddr_in local, remote;
	int control;		/* a TCP connection, idle during a measurement */
	bool server;
	bool sleep;
	const char *variant;	/* what follows the colon in the transport's name */
	uint64_t sent, received;	/* operations that have completed */
};

/* A transport may hold back what is posted until its next progress(). */
struct transport {
	void (*open)(struct bench *bench);
	void (*post_send)(struct bench *bench, void *buf, size_t len);
	void (*post_recv)(struct bench *bench, void *buf, size_t len);
	void (*progress)(struct bench *bench);
	/* A step that changes conditions. The server's result is reported. */
	double (*prepare)(struct bench *bench, const char *step, uint64_t n);
};

extern const struct transport socket_transport, rdgram_transport;
extern const struct transport fabric_transport, ucx_transport;

/* Give the other end @len bytes, and get as many back. */
void bench_exchange(struct bench *bench, const void *out, void *in, size_t len);

#endif
