/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The fixture of most delivery tests: two endpoints that have shaken hands. */
#ifndef SELFTESTS_TWO_H
#define SELFTESTS_TWO_H

#include "support/harness.h"

#define SEND(...)	SQE(.opcode = RDGRAM_OP_SEND, __VA_ARGS__)
#define RECV(...)	SQE(.opcode = RDGRAM_OP_RECV, __VA_ARGS__)
#define PEEK(...)	SQE(.opcode = RDGRAM_OP_PEEK, __VA_ARGS__)

FIXTURE(two) {
	struct node tx, rx;
	/* The sender's handle for the receiver, and the reverse. */
	uint64_t to, from;
};

FIXTURE_SETUP(two)
{
	node_open(&self->tx, NULL);
	node_open(&self->rx, NULL);
	self->to = node_connect(&self->tx, &self->rx, &self->from);
}

/* No test may leave a second completion for an operation, or a stray message. */
FIXTURE_TEARDOWN(two)
{
	struct rdgram_cqe cqe;

	CHECK_EQ(rdgram_reap(self->tx.queue, &cqe, 1), 0);
	CHECK_EQ(rdgram_reap(self->rx.queue, &cqe, 1), 0);
	CHECK_EQ(node_info(&self->rx).messages, 0);
	WAIT_UNTIL(!node_info(&self->rx).buffered);
	node_close(&self->tx);
	node_close(&self->rx);
}

#endif
