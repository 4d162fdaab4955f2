/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the RDMA stack shows of rdgram's endpoints. */
#ifndef SELFTESTS_RDMA_STACK_H
#define SELFTESTS_RDMA_STACK_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/harness.h"

/* How many queue pairs the module has. @qpn, unless NULL, gets the last one's number. */
static inline int queue_pairs(uint32_t *qpn)
{
	char line[256];
	int count = 0;
	FILE *list;

	shell("rdma resource show qp >/tmp/queue-pairs");
	list = fopen("/tmp/queue-pairs", "re");
	CHECK(list);
	while (fgets(line, sizeof(line), list)) {
		if (!strstr(line, "[rdgram_rdma]"))
			continue;
		if (qpn)
			*qpn = strtoul(strstr(line, "lqpn ") + strlen("lqpn "), NULL, 10);
		count++;
	}
	fclose(list);
	return count;
}

static inline long long device_counter(const char *name)
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/ports/1/hw_counters/%s",
		 getenv("RDGRAM_TEST_RDMADEV"), name);
	return file_number(path, "");
}

#endif
