/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Starting a conversation, and hearing that there is none. */
#ifndef RDGRAM_HANDSHAKE_H
#define RDGRAM_HANDSHAKE_H

#include "../packet/input.h"

struct rdgram_conversation {
	u64 cid, remote_cid;		/* the two halves of its id */
	union {
		u64 cookie;		/* while it connects */
		u64 out;		/* once it is live, the id in the packets that we send */
	};
	u64 asked;			/* when the packet that awaits an answer first left, or 0 */
	u8 dial;			/* enum rdgram_dial_state */
	u8 features;			/* RDGRAM_WIRE_* of the other end, once it is live */
	bool confirmed;			/* it is known to be live at the other end */
	bool handshake_due;		/* a HELLO or CONFIRM */
	bool had_candidates;		/* see multipath/candidates.c */
};

/* Depends on both halves, so that two diallers who were offered one half cannot mix. */
static inline u64 rdgram_conv(u64 receiver, u64 sender)
{
	return receiver ^ ror64(sender, 1);
}

static inline void rdgram_handshake_confirm(struct rdgram_conversation *conv)
{
	conv->confirmed = true;
}

__be64 rdgram_handshake_sign(const struct rdgram_endpoint *ep, const void *packet, u32 size);
void rdgram_handshake_init(struct rdgram_peer *peer);
void rdgram_handshake_start(struct rdgram_peer *peer);
void rdgram_handshake_repeat(struct rdgram_peer *peer);
void rdgram_handshake_output(struct rdgram_peer *peer);
void rdgram_handshake_input(struct rdgram_endpoint *ep, const struct rdgram_input *in,
			    const struct rdgram_wire_handshake *packet);
void rdgram_handshake_refused(struct rdgram_endpoint *ep, u64 conv, u32 refusal);
void rdgram_handshake_reset(struct rdgram_endpoint *ep, const struct rdgram_addr *from, u64 conv);

#endif
