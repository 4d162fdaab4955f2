// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Answering senders for whom we keep no state, and letting them prove their address. */
#include "internal.h"

/* A cookie is good for one to two periods of 2^34 ns, which is about 17 s. */
#define RDGRAM_COOKIE_SHIFT	34
#define RDGRAM_REPLY_BURST_NS	(250 * NSEC_PER_MSEC)

static u64 rdgram_cookie(const struct rdgram_ep *ep, const struct rdgram_addr *from, u64 id,
			 u64 period)
{
	u64 words[5] = {
		id, period, (u64)from->scope << 32 | (u32)from->family << 16 | from->port
	};

	memcpy(&words[3], from->ip, sizeof(from->ip));
	return siphash(words, sizeof(words), &ep->cookie_secret) ?: 1;
}

u64 rdgram_cookie_make(const struct rdgram_ep *ep, const struct rdgram_addr *from, u64 id)
{
	return rdgram_cookie(ep, from, id, ep->core->now >> RDGRAM_COOKIE_SHIFT);
}

bool rdgram_cookie_valid(const struct rdgram_ep *ep, const struct rdgram_addr *from, u64 id,
			 u64 cookie)
{
	u64 period = ep->core->now >> RDGRAM_COOKIE_SHIFT;

	return cookie == rdgram_cookie(ep, from, id, period) ||
	       cookie == rdgram_cookie(ep, from, id, period - 1);
}

/* Send @packet back the way that @in came. */
void rdgram_reply(struct rdgram_ep *ep, const struct rdgram_input *in, const void *packet,
		  u32 size)
{
	struct rdgram_path *path = rdgram_host_path_create(ep, &in->from, in->buf);
	struct rdgram_buf *buf = NULL;
	u8 *data;

	if (path)
		buf = rdgram_host_buf_alloc(ep->core, size, &data);
	if (buf) {
		memcpy(data, packet, size);
		ep->counters[RDGRAM_C_TX_PACKETS]++;
		ep->counters[RDGRAM_C_TX_BUFFERS]++;
		rdgram_host_transmit(ep, path, buf, size, size, false);
	} else {
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_NO_MEMORY, 1);
	}
	if (path)
		rdgram_host_path_put(path);
}

/* For an address that may be forged. @packet is no larger than the one that it answers. */
void rdgram_reply_limited(struct rdgram_ep *ep, const struct rdgram_input *in, const void *packet,
			  u32 size)
{
	u64 now = ep->core->now;

	if (ep->paused || ep->reply_clock > now + RDGRAM_REPLY_BURST_NS) {
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_RATE, 1);
		return;
	}
	ep->reply_clock = max(ep->reply_clock, now) + (u32)NSEC_PER_SEC / ep->config.reply_rate;
	rdgram_reply(ep, in, packet, size);
}

void rdgram_reply_header(struct rdgram_ep *ep, const struct rdgram_input *in, u8 type, u32 number,
			 u64 conv)
{
	struct rdgram_wire_header header;

	rdgram_wire_put_header(&header, type, sizeof(header), number, conv);
	rdgram_reply_limited(ep, in, &header, sizeof(header));
}
