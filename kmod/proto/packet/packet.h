/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Every packet of a conversation is opened by one function and finished by one,
 * which see all its bytes. The handshake's packets, and refusals, stand apart.
 */
#ifndef RDGRAM_PACKET_H
#define RDGRAM_PACKET_H

#include "../proto.h"

/* A packet that has been opened. */
struct rdgram_packet {
	struct rdgram_input *in;
	struct rdgram_peer *peer;	/* these two only if it has frames */
	struct rdgram_path *path;
	struct rdgram_wire_header header;
	u64 pn;
	u32 end;			/* in the netbuf; a run moves it */
	u32 count;			/* more than one for a run */
	u32 taken;			/* where the run ends, if that is within the next packet */
};

bool rdgram_packet_open(struct rdgram_endpoint *ep, struct rdgram_packet *pkt);

/* Its frames are in place, behind room for the header. @flags are RDGRAM_PKT_*. */
static inline void rdgram_packet_finish(const struct rdgram_path *path, void *packet, u32 size,
					u8 flags, u64 pn)
{
	const struct rdgram_conversation *conv = &path->peer->conv;
	u8 type = RDGRAM_PKT_FRAMES | flags | (conv->confirmed ? 0 : RDGRAM_PKT_EARLY);

	rdgram_wire_put_header(packet, type, size, pn, conv->out ^ path->id);
}

void rdgram_packets_send(struct rdgram_path *path, struct rdgram_netbuf *buf, u32 packets, u32 size,
			 u32 stride, bool ecn);
void rdgram_packet_send_control(struct rdgram_endpoint *ep, struct rdgram_peer *peer,
				struct rdgram_dest *dest, const void *packet, u32 size);

#endif
