// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Datagrams with a faulty link header, sent through verbs to this test's own endpoint. */
#include <arpa/inet.h>

#include "raw_ud.h"

struct datagram {
	uint8_t version;
	uint8_t reserved[3];
	uint16_t source_port;
	uint16_t dest_port;
	uint8_t source[16];
	uint8_t packet[16];
};

static struct {
	struct node node;
	uint32_t qpn;
	struct ibv_qp *qp;
	struct ibv_ah *ah;
	struct datagram datagram;
} rig;

FIXTURE(header) {};

FIXTURE_SETUP(header)
{
	struct ibv_pd *pd = pd_create();

	WAIT_UNTIL(!queue_pairs(NULL));
	node_open(&rig.node, NULL);
	CHECK_EQ(queue_pairs(&rig.qpn), 1);
	rig.datagram = (struct datagram){
		.version = 1,
		.source_port = htons(7400),
		.dest_port = htons(rig.node.name.port),
		.source = { [10] = 0xff, [11] = 0xff },
		/* Whole, and of a conversation that does not exist. */
		.packet = { 1, 1, 0, sizeof(rig.datagram.packet), [15] = 1 },
	};
	memcpy(rig.datagram.source + 12, rig.node.name.ip, 4);
	rig.qp = qp_create(pd);
	rig.ah = ah_create(pd, rig.datagram.source);
}

/* The endpoint is none the worse. */
FIXTURE_TEARDOWN(header)
{
	struct node other;

	node_open(&other, NULL);
	node_connect(&other, &rig.node, NULL);
}

static void expect_drop(uint32_t len, const char *reason)
{
	struct ibv_sge sge = { .addr = (uintptr_t)&rig.datagram, .length = len };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_INLINE,
		.wr.ud = { .ah = rig.ah, .remote_qpn = rig.qpn, .remote_qkey = QKEY },
	};
	long long before = counter(reason);

	CHECK(!ibv_post_send(rig.qp, &wr, &bad));
	WAIT_UNTIL(counter(reason) == before + 1);
}

/* The link stops it, so it is no packet to rdgram. */
static void expect_link_drop(uint32_t len, const char *reason)
{
	long long received = counter("rx_packets");

	expect_drop(len, reason);
	CHECK_EQ(counter("rx_packets"), received);
}

TEST_F(header, a_sound_one_passes)
{
	long long received = counter("rx_packets");

	expect_drop(sizeof(rig.datagram), "drop_unknown_conversation");
	CHECK_EQ(counter("rx_packets"), received + 1);
}

TEST_F(header, cut_short)
{
	expect_link_drop(1, "drop_malformed");
	expect_link_drop(offsetof(struct datagram, packet), "drop_malformed");
}

TEST_F(header, another_version)
{
	rig.datagram.version = 2;
	expect_link_drop(sizeof(rig.datagram), "drop_version");
}

TEST_F(header, for_another_port)
{
	rig.datagram.dest_port ^= 1;
	expect_link_drop(sizeof(rig.datagram), "drop_unknown_conversation");
}

TEST_F(header, an_untrue_source)
{
	rig.datagram.source[15] ^= 2;
	expect_link_drop(sizeof(rig.datagram), "drop_malformed");
	rig.datagram.source[15] ^= 2;
	rig.datagram.source[10] = 0;
	expect_link_drop(sizeof(rig.datagram), "drop_malformed");
}

TEST_MAIN
