/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Answering senders for whom we keep no state, and letting them prove their address. */
#ifndef RDGRAM_STRANGER_H
#define RDGRAM_STRANGER_H

#include <linux/siphash.h>

#include "../packet/input.h"

struct rdgram_strangers {
	siphash_key_t cookie_secret;
	u64 reply_clock;		/* runs ahead of the time by the replies' cost */
};

void rdgram_strangers_init(struct rdgram_endpoint *ep);
u64 rdgram_cookie_make(const struct rdgram_endpoint *ep, const struct rdgram_addr *from, u64 id);
bool rdgram_cookie_valid(const struct rdgram_endpoint *ep, const struct rdgram_addr *from, u64 id,
			 u64 cookie);
u64 rdgram_token_make(const struct rdgram_endpoint *ep, const struct rdgram_addr *to, u64 what,
		      u64 time);
struct rdgram_dest *rdgram_dest_back(struct rdgram_endpoint *ep, const struct rdgram_input *in);
void rdgram_reply(struct rdgram_endpoint *ep, const struct rdgram_input *in, const void *packet,
		  u32 size);
bool rdgram_reply_allowed(struct rdgram_endpoint *ep);
void rdgram_reply_limited(struct rdgram_endpoint *ep, const struct rdgram_input *in,
			  const void *packet, u32 size);
void rdgram_reply_header(struct rdgram_endpoint *ep, const struct rdgram_input *in, u8 type,
			 u32 number, u64 conv);

#endif
