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

#ifndef __CHECKER__
#define CREATE_TRACE_POINTS
#include "trace.h"
#endif
