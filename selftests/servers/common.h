/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the tests of servers share. */
#ifndef SELFTESTS_SERVERS_COMMON_H
#define SELFTESTS_SERVERS_COMMON_H

#include "failure/common.h"
#include "support/harness.h"

#define PORT	7400
#define ANY_TAG	(~0ULL)
#define NOBODY	65534
#define SHARED	.endpoint.flags = RDGRAM_ENDPOINT_SHARED

static inline void drain(const struct node *node)
{
	CHECK_OK(rdgram_endpoint_drain(node->queue, node->endpoint));
}

static inline uint64_t reconnect(const struct node *node, const struct rdgram_addr *addr)
{
	uint64_t peer;

	CHECK_OK(rdgram_peer_reconnect(node->queue, node->endpoint, addr, &peer));
	return peer;
}

static inline void expect_outcome(const struct node *node, uint64_t cookie, int status, int outcome)
{
	CHECK_EQ(expect_completion(node, cookie, status).outcome, outcome);
}

/* A send that is turned away by a drain. */
static inline void expect_turned_away(const struct node *node, uint64_t peer)
{
	post_send(node, peer, "late", 4, 99);
	expect_outcome(node, 99, -EREMCHG, RDGRAM_OUTCOME_NEVER);
}

/* A client, and a server with a small budget that it has shaken hands with. */
struct couple {
	struct node client, server;
	uint64_t to, from;
};

static inline void couple_open(struct couple *couple)
{
	node_open(&couple->client, OPTS(NO_STALLS));
	node_open(&couple->server, OPTS(.port = PORT, STINGY, NO_STALLS));
	couple->to = node_connect(&couple->client, &couple->server, &couple->from);
}

static inline void couple_close(struct couple *couple)
{
	expect_no_completion(&couple->client);
	node_close(&couple->client);
	node_close(&couple->server);
}

static inline void cancel_send(const struct couple *c, uint64_t cookie, unsigned int flags)
{
	CHECK_OK(rdgram_cancel_send(c->client.queue, c->to, cookie, flags));
}

/* Also shows that the server has been through all that came before. */
static inline void expect_only_a_later_message(const struct couple *c)
{
	send_pattern(&c->client, c->to, 3000, 77);
	recv_pattern(&c->server, c->from, 3000, 77);
	WAIT_UNTIL(!peer_info(&c->server, c->from).messages);
	CHECK_EQ(node_info(&c->server).messages, 0);
	CHECK_OK(rdgram_flush(c->client.queue, 0, c->to, 0, NULL));
}

static inline void expect_cancelled_already(const struct couple *c, uint64_t cookie, int outcome)
{
	struct rdgram_cqe cqe;

	CHECK_EQ(rdgram_reap(c->client.queue, &cqe, 1), 1);
	CHECK(cqe.cookie == cookie && cqe.status == -ECANCELED);
	CHECK_EQ(cqe.outcome, outcome);
}

#endif
