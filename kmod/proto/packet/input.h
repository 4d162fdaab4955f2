/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Packets on their way in. */
#ifndef RDGRAM_INPUT_H
#define RDGRAM_INPUT_H

#include "../host.h"

/* A netbuf from the link: packets of @stride bytes, of which the last may be shorter. */
struct rdgram_input {
	struct rdgram_netbuf *buf;
	u32 size;
	u32 stride;
	u32 footprint;			/* memory that a reference to @buf keeps */
	bool ce;			/* it has a congestion mark */
	u16 local;			/* the id of the address that it came to */
	struct rdgram_addr from;

	/* Where to go on. The host zeroes these. */
	u32 start;			/* the packet */
	u32 frame;			/* within it, unless this is 0 */
	bool had_data, had_ack;		/* among its frames so far */
};

/* Netbufs that came when the steps had run out, or matching was behind. */
struct rdgram_inbox {
	struct list_head arrivals;	/* oldest first */
	u32 nr;
	u32 bytes;
};

static inline void rdgram_netbuf_read(const struct rdgram_netbuf *buf, u32 start, u32 size,
				      void *to)
{
	const void *from = rdgram_host_netbuf_peek(buf, start, size, to);

	if (from != to)
		memcpy(to, from, size);
}

bool rdgram_input(struct rdgram_endpoint *ep, struct rdgram_input *in);
u64 rdgram_inbox_time(const struct rdgram_core *core);
void rdgram_stage_receive(struct rdgram_core *core);

/* For the host. in->buf stays the caller's. */
void rdgram_endpoint_input(struct rdgram_endpoint *ep, struct rdgram_input *in);

#endif
