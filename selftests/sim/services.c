// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The operations with which a host serves its peers' requests. */
#include <stdlib.h>

#include "sim.h"

struct rdgram_op *rdgram_host_service(struct rdgram_core *core, bool urgent)
{
	struct request *service;

	if (memory_refused(host_of(core), urgent))
		return NULL;
	service = zalloc(sizeof(*service));
	service->sqe.opcode = RDGRAM_OP_WRITTEN;
	memset(&service->op, 0xa5, sizeof(service->op));
	sim.live++;
	return &service->op;
}

bool rdgram_host_service_room(struct rdgram_core *core)
{
	return true;
}

void service_complete(struct request *service)
{
	expect(!service->completed, "a service completes twice");
	service->completed = true;
}

void service_release(struct request *service)
{
	expect(service->completed, "a service ends with no completion");
	sim.live--;
	free(service);
}
