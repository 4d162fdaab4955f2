/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A run of numbered messages, checked for content, order and number. */
#ifndef SELFTESTS_STREAM_H
#define SELFTESTS_STREAM_H

#include "support.h"

/* Tags count from 0. Lengths spread over every order of size from @min_len to @max_len. */
struct stream {
	uint64_t count;
	size_t min_len;
	size_t max_len;
};

/* Both need the queue to themselves, and return once every message is through. */
void stream_send(const struct node *node, uint64_t peer, const struct stream *stream);
void stream_recv(const struct node *node, uint64_t peer, const struct stream *stream);
/* Both at once, the sender in a thread. */
void stream_between(const struct node *from, uint64_t peer, const struct node *to,
		    const struct stream *stream);

#endif
