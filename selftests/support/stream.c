// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A run of numbered messages, checked for content, order and number. */
#include <pthread.h>
#include <stdlib.h>

#include "stream.h"

#define DEPTH	32

struct run {
	const struct node *node;
	uint64_t peer;
	const struct stream *stream;
	bool sending;
};

static size_t length_of(const struct stream *stream, uint64_t number)
{
	size_t span = stream->max_len - stream->min_len;
	uint64_t state = number;

	if (!span)
		return stream->min_len;
	span >>= random_next(&state) % (64 - __builtin_clzll(span));
	return stream->min_len + random_next(&state) % (span + 1);
}

static void post(const struct run *run, char *buf, uint64_t number)
{
	size_t len = length_of(run->stream, number);
	const struct node *node = run->node;

	if (run->sending) {
		pattern_fill(buf, len, number);
		post_send(node, run->peer, buf, len, number);
	} else {
		/* Any tag matches, so only the order of sending puts the right one here. */
		CHECK_OK(rdgram_post_recv(node->queue, node->endpoint, run->peer, buf,
					  run->stream->max_len, 0, ~0ULL, 0, number));
	}
}

static void *run_stream(void *arg)
{
	const struct run *run = arg;
	size_t stride = run->stream->max_len;
	char *bufs = malloc(DEPTH * stride + 1);
	uint64_t next = 0, done = 0;
	bool busy[DEPTH] = {};

	CHECK(bufs);
	while (done < run->stream->count) {
		struct rdgram_cqe cqe;
		size_t slot;

		for (; next < run->stream->count && !busy[next % DEPTH]; next++) {
			busy[next % DEPTH] = true;
			post(run, bufs + next % DEPTH * stride, next);
		}

		cqe = next_completion(run->node);
		slot = cqe.cookie % DEPTH;
		CHECK_EQ(cqe.status, 0);
		CHECK(busy[slot]);
		if (!run->sending) {
			CHECK_EQ(cqe.tag, cqe.cookie);
			CHECK_EQ(cqe.len, length_of(run->stream, cqe.tag));
			CHECK(pattern_matches(bufs + slot * stride, cqe.len, cqe.tag));
		}
		busy[slot] = false;
		done++;
	}
	free(bufs);
	return NULL;
}

void stream_send(const struct node *node, uint64_t peer, const struct stream *stream)
{
	run_stream(&(struct run){ node, peer, stream, true });
}

void stream_recv(const struct node *node, uint64_t peer, const struct stream *stream)
{
	run_stream(&(struct run){ node, peer, stream, false });
}

void stream_between(const struct node *from, uint64_t peer, const struct node *to,
		    const struct stream *stream)
{
	struct run sender = { from, peer, stream, true };
	pthread_t thread;

	CHECK_EQ(pthread_create(&thread, NULL, run_stream, &sender), 0);
	stream_recv(to, RDGRAM_ANY_PEER, stream);
	CHECK_EQ(pthread_join(thread, NULL), 0);
}
