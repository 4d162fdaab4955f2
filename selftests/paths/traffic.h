/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Messages that keep flowing while a test does something else, checked for content and order. */
#ifndef SELFTESTS_TRAFFIC_H
#define SELFTESTS_TRAFFIC_H

#include <pthread.h>

#include "support/support.h"

#define TRAFFIC_DEPTH	64

/* What has arrived in order. One thread adds, and any may read. */
struct meter {
	_Atomic uint64_t bytes;
	_Atomic uint64_t last;		/* the time of the last arrival */
	_Atomic uint64_t gap;		/* the longest between two */
};

void meter_add(struct meter *meter, size_t bytes);
/* Wait until @bytes more have arrived. */
void meter_await(const struct meter *meter, uint64_t bytes);

struct traffic {
	const struct node *nodes[2];	/* the sender, and the receiver */
	uint64_t peer;
	size_t len;
	struct meter meter;

	pthread_t thread;
	_Atomic bool stopping;
	char *bufs[2];
	bool busy[2][TRAFFIC_DEPTH];
	uint64_t posted, done[2];
};

/* Messages of @len bytes, or with 0 of every size. It takes the completions of both queues. */
void traffic_start(struct traffic *traffic, const struct node *from, uint64_t peer,
		   const struct node *to, size_t len);
/* Returns once every message has arrived, and no more than those. */
void traffic_stop(struct traffic *traffic);

#endif
