/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A queue pair of the test's own, for sending datagrams to an endpoint in the same guest. */
#ifndef SELFTESTS_RDMA_RAW_UD_H
#define SELFTESTS_RDMA_RAW_UD_H

#include <infiniband/verbs.h>

#include "stack.h"

#define QKEY		0x01234567
#define INLINE_MAX	64
#define SEND_DEPTH	512

static inline struct ibv_pd *pd_create(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context;
	struct ibv_pd *pd;

	CHECK(devices && devices[0]);
	context = ibv_open_device(devices[0]);
	CHECK(context);
	pd = ibv_alloc_pd(context);
	CHECK(pd);
	return pd;
}

static inline struct ibv_qp *qp_create(struct ibv_pd *pd)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = QKEY };
	struct ibv_cq *cq = ibv_create_cq(pd->context, SEND_DEPTH, NULL, NULL, 0);
	struct ibv_qp_init_attr init = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap.max_send_wr = SEND_DEPTH,
		.cap.max_send_sge = 1,
		.cap.max_recv_wr = 1,
		.cap.max_inline_data = INLINE_MAX,
		.qp_type = IBV_QPT_UD,
	};
	struct ibv_qp *qp;

	CHECK(cq);
	qp = ibv_create_qp(pd, &init);
	CHECK(qp);
	CHECK(!ibv_modify_qp(qp, &attr,
			     IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY));
	attr.qp_state = IBV_QPS_RTR;
	CHECK(!ibv_modify_qp(qp, &attr, IBV_QP_STATE));
	attr.qp_state = IBV_QPS_RTS;
	CHECK(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN));
	return qp;
}

/* From this GID to itself. */
static inline struct ibv_ah *ah_create(struct ibv_pd *pd, const uint8_t *gid)
{
	struct ibv_ah_attr attr = { .is_global = 1, .port_num = 1, .grh.hop_limit = 1 };
	struct ibv_ah *ah;

	for (;; attr.grh.sgid_index++) {
		CHECK(!ibv_query_gid(pd->context, 1, attr.grh.sgid_index, &attr.grh.dgid));
		if (!memcmp(&attr.grh.dgid, gid, sizeof(attr.grh.dgid)))
			break;
		CHECK_LT(attr.grh.sgid_index, UINT8_MAX);
	}
	ah = ibv_create_ah(pd, &attr);
	CHECK(ah);
	return ah;
}

#endif
