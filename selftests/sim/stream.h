/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A steady load for scenarios. */
#ifndef SIM_STREAM_H
#define SIM_STREAM_H

#include "scenario.h"

/* Keeps so many sends and receives pending. */
struct stream {
	struct contact *contact;
	struct endpoint *to;
	u32 len, sends, receives;
};

static inline void stream_feed(const struct stream *stream)
{
	const struct call any = { .len = stream->len };
	struct host *host = stream->to->host;
	struct request *request;
	u32 receives = 0;

	while (peer_of(stream->contact)->tx.nr_sends < stream->sends)
		send_to(stream->contact, stream->len);
	list_for_each_entry(request, &host->requests, node)
		receives++;
	for (; receives < stream->receives; receives++)
		call_recv(stream->to, NULL, RDGRAM_OP_RECV, &any);
}

/* Returns the bytes that were delivered meanwhile. */
static inline u64 stream_for(const struct stream *stream, u64 duration)
{
	u64 end = sim.now + duration, before = counted(stream->to, RDGRAM_C_RX_BYTES);

	do
		stream_feed(stream);
	while (sim_step(end));
	return counted(stream->to, RDGRAM_C_RX_BYTES) - before;
}

#endif
