// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "../packet/packet.h"

/* A cookie is good for one to two periods of 2^34 ns, which is about 17 s. */
#define RDGRAM_COOKIE_SHIFT	34
#define RDGRAM_REPLY_BURST_NS	(250 * NSEC_PER_MSEC)

void rdgram_strangers_init(struct rdgram_endpoint *ep)
{
	ep->strangers.cookie_secret.key[0] = rdgram_host_random(ep->core);
	ep->strangers.cookie_secret.key[1] = rdgram_host_random(ep->core);
}

static u64 rdgram_cookie(const struct rdgram_endpoint *ep, const struct rdgram_addr *from, u64 id,
			 u64 period)
{
	u64 words[5] = {
		id, period, (u64)from->scope << 32 | (u32)from->family << 16 | from->port
	};

	memcpy(&words[3], from->ip, sizeof(from->ip));
	return siphash(words, sizeof(words), &ep->strangers.cookie_secret) ?: 1;
}

u64 rdgram_cookie_make(const struct rdgram_endpoint *ep, const struct rdgram_addr *from, u64 id)
{
	return rdgram_cookie(ep, from, id, ep->core->now >> RDGRAM_COOKIE_SHIFT);
}

bool rdgram_cookie_valid(const struct rdgram_endpoint *ep, const struct rdgram_addr *from, u64 id,
			 u64 cookie)
{
	u64 period = ep->core->now >> RDGRAM_COOKIE_SHIFT;

	return cookie == rdgram_cookie(ep, from, id, period) ||
	       cookie == rdgram_cookie(ep, from, id, period - 1);
}

/* Like a cookie, for the challenge that has these two words besides. */
u64 rdgram_token_make(const struct rdgram_endpoint *ep, const struct rdgram_addr *to, u64 what,
		      u64 time)
{
	return rdgram_cookie(ep, to, what, ~time);
}

/* The way back to where @in came from, or NULL. */
struct rdgram_dest *rdgram_dest_back(struct rdgram_endpoint *ep, const struct rdgram_input *in)
{
	return rdgram_host_dest_create(ep, in->local, &in->from, in->buf);
}

/* Send @packet back the way that @in came. */
void rdgram_reply(struct rdgram_endpoint *ep, const struct rdgram_input *in, const void *packet,
		  u32 size)
{
	struct rdgram_dest *dest = rdgram_dest_back(ep, in);

	rdgram_packet_send_control(ep, NULL, dest, packet, size);
	if (dest)
		rdgram_host_dest_put(dest);
}

/* Whether one more packet may go to an address that may be forged. */
bool rdgram_reply_allowed(struct rdgram_endpoint *ep)
{
	u64 now = ep->core->now;

	if (ep->pause || ep->strangers.reply_clock > now + RDGRAM_REPLY_BURST_NS) {
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_RATE, 1);
		return false;
	}
	ep->strangers.reply_clock = max(ep->strangers.reply_clock, now) +
				    (u32)NSEC_PER_SEC / ep->config.reply_rate;
	return true;
}

/* @packet is no larger than the one that it answers. */
void rdgram_reply_limited(struct rdgram_endpoint *ep, const struct rdgram_input *in,
			  const void *packet, u32 size)
{
	if (rdgram_reply_allowed(ep))
		rdgram_reply(ep, in, packet, size);
}

void rdgram_reply_header(struct rdgram_endpoint *ep, const struct rdgram_input *in, u8 type,
			 u32 number, u64 conv)
{
	struct rdgram_wire_header header;

	rdgram_wire_put_header(&header, type, sizeof(header), number, conv);
	rdgram_reply_limited(ep, in, &header, sizeof(header));
}
