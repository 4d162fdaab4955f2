/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Driving the shim, which makes soft RoCE behave as other adapters do. */
#ifndef SELFTESTS_RDMA_ADAPTER_H
#define SELFTESTS_RDMA_ADAPTER_H

#include <infiniband/verbs.h>

#include "stack.h"

/* As in the kernel's rdma/rdma_cm.h and rdma/ib_verbs.h. Port events are as in libibverbs. */
#define CM_EVENT_ADDR_CHANGE	14
#define OPA_MTU_8192		6
#define OPA_MTU_10240		7

/* Far past any wait here, so that no outcome is the peer timeout's. */
#define NO_TIMEOUT	.endpoint.peer_timeout_ms = 3600000, .endpoint.stall_ms = 3600000

static inline void adapter_load(const char *parameters)
{
	shell("selftests/rdma/shim/load %s", parameters);
}

static inline void adapter_set(const char *name, unsigned int value)
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/module/shim/parameters/%s", name);
	CHECK_OK(file_write(path, "%u", value));
}

static inline long long adapter_get(const char *name)
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/module/shim/parameters/%s", name);
	return file_number(path, "");
}

/* A message each way, of one packet and of many. */
static inline void converse(const struct node *a, uint64_t peer, const struct node *b,
			    uint64_t back)
{
	send_pattern(a, peer, 20 * KIB, 1);
	recv_pattern(b, back, 20 * KIB, 1);
	send_pattern(b, back, 10, 2);
	recv_pattern(a, peer, 10, 2);
}

#endif
