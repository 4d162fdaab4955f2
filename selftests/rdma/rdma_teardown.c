// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Queue pairs that go while the device is delivering to them. The kernel must report nothing. */
#include "raw_ud.h"

#define DATAGRAM_SIZE	1024

TEST(endpoints_close_while_packets_arrive)
{
	void *out = pattern_alloc(MIB, 1), *in = buffer_alloc(MIB);
	struct node rx, tx;
	uint64_t peer;

	for (unsigned long i = 0; i < repeats(100); i++) {
		node_open(&rx, NULL);
		node_open(&tx, NULL);
		peer = node_connect(&tx, &rx, NULL);
		post_recv(&rx, RDGRAM_ANY_PEER, in, MIB, 1);
		post_send(&tx, peer, out, MIB, 1);
		sleep_ms(i % 4);
		node_close(&rx);
		node_close(&tx);
	}
	WAIT_UNTIL(!queue_pairs(NULL));
}

/* Only the last of them has a completion. */
static void post_burst(struct ibv_qp *qp, struct ibv_ah *ah, struct ibv_mr *mr, uint32_t qpn)
{
	struct ibv_sge sge = { (uintptr_t)mr->addr, mr->length, mr->lkey };
	struct ibv_send_wr *bad, wrs[SEND_DEPTH];

	for (int i = 0; i < SEND_DEPTH; i++) {
		bool last = i == SEND_DEPTH - 1;

		wrs[i] = (struct ibv_send_wr){
			.next = last ? NULL : &wrs[i + 1],
			.sg_list = &sge,
			.num_sge = 1,
			.opcode = IBV_WR_SEND,
			.send_flags = last ? IBV_SEND_SIGNALED : 0,
			.wr.ud = { .ah = ah, .remote_qpn = qpn, .remote_qkey = QKEY },
		};
	}
	CHECK(!ibv_post_send(qp, wrs, &bad));
}

/* A peer stops when it is told of the close. This sender goes on, into the reset. */
TEST(endpoints_close_under_a_sender_that_does_not_stop)
{
	struct ibv_pd *pd = pd_create();
	struct ibv_mr *mr = ibv_reg_mr(pd, buffer_alloc(DATAGRAM_SIZE), DATAGRAM_SIZE, 0);
	uint8_t gid[16] = { [10] = 0xff, [11] = 0xff };
	struct ibv_qp *qp = qp_create(pd);
	struct node stays, goes;
	struct ibv_ah *ah;
	struct ibv_wc wc;
	uint32_t qpn = 0;

	CHECK(mr);
	node_open(&stays, NULL);
	memcpy(gid + 12, stays.name.ip, 4);
	ah = ah_create(pd, gid);

	for (unsigned long i = 0; i < repeats(100); i++) {
		node_open(&goes, NULL);
		node_connect(&goes, &stays, NULL);
		CHECK_GT(queue_pairs(&qpn), 1);
		post_burst(qp, ah, mr, qpn);
		node_close(&goes);
		WAIT_UNTIL(ibv_poll_cq(qp->send_cq, 1, &wc) == 1);
		CHECK_EQ(wc.status, IBV_WC_SUCCESS);
	}
	WAIT_UNTIL(queue_pairs(NULL) == 1);
}

TEST_MAIN
