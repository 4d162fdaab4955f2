// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One-sided operations from today's module, on host b, to the released one. */
#include "regions/common.h"

#define PORT	7400
#define LEN	(100 * KIB)

static void target(struct node *node)
{
	uint64_t peer, word = 0;

	CHECK_EQ(rdgram_region_register(node->queue, REGION(.endpoint = node->endpoint)),
		 -EOPNOTSUPP);
	peer = recv_pattern(node, RDGRAM_ANY_PEER, 100, 1);
	for_each_access(opcode)
		CHECK_EQ(try_access(&(struct aim){ node, peer, 1 }, opcode, 0, &word, 8, 1),
			 -EOPNOTSUPP);
	recv_pattern(node, peer, LEN, 2);
	recv_pattern(node, peer, 100, 3);
	hosts_sync();
	CHECK_EQ(node_info(node).messages, 0);
	CHECK_EQ(counter("drop_malformed") + counter("drop_protocol"), 0);
}

/* Cookies 0 to 5 need more than the peer has. */
static void post_unsupported(const struct aim *aim, char *buf)
{
	CHECK_OK(try_write(aim, 0, buf, 8, 0, 0));
	CHECK_OK(try_write(aim, 0, buf, LEN, RDGRAM_F_DATA, 1));
	CHECK_OK(try_read(aim, 0, buf, LEN, 0, 2));
	CHECK_OK(try_increment(aim, 0, (uint64_t *)buf, 0, 3));
	CHECK_OK(rdgram_post_send(aim->node->queue, aim->peer, buf, 8, 4, RDGRAM_F_PLACED, 4));
	CHECK_OK(rdgram_post_send(aim->node->queue, aim->peer, buf, LEN, 5, RDGRAM_F_PLACED, 5));
}

static void expect_unsupported(const struct node *node, unsigned int count)
{
	const struct rdgram_cqe *cqes = reap_each_once(node, count);

	for (unsigned int i = 0; i < count; i++) {
		CHECK_EQ(cqes[i].status, i < 6 ? -EOPNOTSUPP : 0);
		CHECK_EQ(cqes[i].outcome, i < 6 ? RDGRAM_OUTCOME_NEVER : RDGRAM_OUTCOME_DELIVERED);
	}
}

static void initiator(struct node *node)
{
	struct rdgram_addr addr = hosts_other(false, PORT);
	struct aim aim = { node, node_lookup(node, &addr), 1 };
	char *buf = buffer_alloc(LEN);

	/* Before the handshake has told, with a message behind them; and afterwards. */
	net_cut();
	post_unsupported(&aim, buf);
	CHECK_OK(rdgram_post_send(node->queue, aim.peer, pattern_alloc(100, 1), 100, 1, 0, 6));
	net_impair("loss 0%");
	expect_unsupported(node, 7);
	post_unsupported(&aim, buf);
	expect_unsupported(node, 6);

	/* A fence needs nothing of the peer. */
	post_send(node, aim.peer, pattern_alloc(LEN, 2), LEN, 2);
	CHECK_OK(rdgram_post_send(node->queue, aim.peer, pattern_alloc(100, 3), 100, 3,
				  RDGRAM_F_FENCE, 3));
	expect_done(node, 2);
	expect_done(node, 3);
	hosts_sync();
}

int main(void)
{
	bool a = hosts_split(false);
	struct node node;

	net_heal();
	node_open(&node, OPTS(.port = PORT, NO_STALLS));
	hosts_sync();
	(a ? target : initiator)(&node);
	hosts_join();
	return 0;
}
