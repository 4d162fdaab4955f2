/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Loads that share a slow link or a busy host. Each sets up its network and takes it down.
 * The tests look at the figures that are counts, and the benchmark at those that are times.
 */
#ifndef SELFTESTS_LOADS_H
#define SELFTESTS_LOADS_H

#include "support/support.h"

/* links.c */
struct passing {
	double seconds;
	uint64_t passed_by;		/* bytes of the stream that arrived meanwhile */
};

/* A message of @len beside a stream with so many @sends of @stream_len pending. */
struct passing load_passing(size_t stream_len, unsigned int sends, size_t len);

struct late {
	double mbit_per_s;
	double packets;			/* that the receiver got for each message */
};

struct late load_late_receiver(unsigned int late_ms);
/* The seconds that 4 MiB take, alone or after a @slow peer has begun to send. */
double load_beside_slow_peer(bool slow);

struct own_queue {
	double delay_ms;		/* that a datagram meets in it */
	long long bytes;		/* the most that was seen in it */
};

struct own_queue load_own_queue(bool tcp);
/* In Mbit/s. */
double load_long_path(bool tcp);
/* One stream of each through the sender's own interface, in Mbit/s. */
void load_own_queue_with_tcp(double *ours, double *theirs);

/* crowds.c */
struct fan {
	unsigned int failed;		/* of one message to each peer */
	unsigned int told;		/* peers that heard of the close */
	double told_seconds;		/* until 99% had */
};

struct fan load_fan_out(unsigned int peers);

struct mesh {
	long long failed;
	double packets;			/* for each message */
	double idle_packets;		/* in a second, once all is done */
};

/* Four processes with @each endpoints, of which every one sends a message to every other. */
struct mesh load_mesh(unsigned int each, uint32_t flags, unsigned int idle_ms);

#endif
