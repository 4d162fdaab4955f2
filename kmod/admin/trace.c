// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The bodies of the tracepoints. Only here do they need to know what a queue is. */
#include "../queue/queue.h"

/* IPv4 goes in its mapped form, so that one format prints both. */
static inline void rdgram_trace_ip(u8 ip[16], const struct rdgram_addr *addr)
{
	static const u8 mapped[12] = { [10] = 0xff, [11] = 0xff };

	if (addr->family == AF_INET6) {
		memcpy(ip, addr->ip, 16);
	} else {
		memcpy(ip, mapped, sizeof(mapped));
		memcpy(ip + sizeof(mapped), addr->ip, 4);
	}
}

/* A link can drop a packet before the protocol knows the endpoint, and sets ep->core. */
static inline u64 rdgram_trace_queue(const struct rdgram_endpoint *ep)
{
	return container_of(ep, const struct rdgram_binding, ep)->queue->id.key;
}

#define RDGRAM_COUNTER_NAME(constant, name, meaning) #name,

static inline const char *rdgram_trace_reason(enum rdgram_counter reason)
{
	static const char *const names[] = { RDGRAM_COUNTERS(RDGRAM_COUNTER_NAME) };

	return names[reason];
}

#ifndef __CHECKER__
#define CREATE_TRACE_POINTS
#include "trace.h"
#endif
