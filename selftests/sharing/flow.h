/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Streams of messages from namespace "a" to "b". All their endpoints share one queue. */
#ifndef SELFTESTS_FLOW_H
#define SELFTESTS_FLOW_H

#include "support/support.h"

struct flow {
	struct node from, to;
	uint64_t peer;
	size_t len;
	unsigned int sends, receives;	/* to keep pending */
	unsigned int nr_sends, nr_receives;
	uint64_t received;		/* messages */
};

/* Opens whichever of flow->from and flow->to has no queue yet. @opts may be NULL. */
void flow_open(struct flow *flow, const struct rdgram_endpoint_opts *opts);
/* Keeps all flows going for @ms. Returns the bytes of whole messages that @flow got meanwhile. */
uint64_t flows_run(const struct flow *flow, unsigned int ms);
/* Sends one more message, of @len bytes, to @flow's peer. Returns the seconds that it takes. */
double flows_time(const struct flow *flow, size_t len);
void flows_close(void);

/* A TCP stream the same way, between two children. *@received counts its bytes. */
void tcp_flow_start(uint64_t *received);
void tcp_flows_stop(void);

#endif
