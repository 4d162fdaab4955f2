/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the tests of bounded work share: an endpoint whose peer is a mock. */
#ifndef SELFTESTS_BOUNDED_H
#define SELFTESTS_BOUNDED_H

#include "mock.h"
#include "support/harness.h"
#include "watcher.h"

#define HOUR_MS		3600000
/* No message has it: a mock tags each with its number. */
#define ABSENT_TAG	(1ULL << 63)

/* Returns the mock's handle. Its next message is number 1. */
static inline uint64_t mock_introduce(struct mock *mock, const struct node *node)
{
	mock_open(mock, node);
	mock_connect(mock);
	mock_messages(mock, 1, 0);
	return recv_pattern(node, RDGRAM_ANY_PEER, 0, 0);
}

static inline void post_masked(const struct node *node, uint64_t tag, uint64_t ignore)
{
	CHECK_OK(rdgram_post_recv(node->queue, node->endpoint, RDGRAM_ANY_PEER, NULL, 0, tag,
				  ignore, 0, tag));
}

#endif
