// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "packet.h"

static noinline void rdgram_packet_control(struct rdgram_endpoint *ep,
					   const struct rdgram_packet *pkt)
{
	const struct rdgram_input *in = pkt->in;
	struct rdgram_wire_handshake handshake;
	struct rdgram_wire_path path;
	u8 type = pkt->header.type;

	if (type == RDGRAM_PKT_RESET) {
		rdgram_handshake_reset(ep, &in->from, be64_to_cpu(pkt->header.conv));
	} else if (type >= RDGRAM_PKT_HELLO && type <= RDGRAM_PKT_CONFIRM &&
		   pkt->end - in->start >= sizeof(handshake)) {
		rdgram_netbuf_read(in->buf, in->start, sizeof(handshake), &handshake);
		handshake.header = pkt->header;
		rdgram_handshake_input(ep, in, &handshake);
	} else if (type == RDGRAM_PKT_PATH && pkt->end - in->start >= sizeof(path)) {
		rdgram_netbuf_read(in->buf, in->start, sizeof(path), &path);
		path.header = pkt->header;
		rdgram_proof_input(ep, in, &path);
	} else {
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_MALFORMED, 1);
	}
	rdgram_spend(ep->core, 4);
}

/*
 * Check the packet from pkt->in->start to pkt->end, and find its peer and path.
 * Returns whether it has frames to take; any other packet is dealt with here.
 */
bool rdgram_packet_open(struct rdgram_endpoint *ep, struct rdgram_packet *pkt)
{
	const struct rdgram_wire_header *header = &pkt->header;
	const struct rdgram_input *in = pkt->in;
	u32 size = pkt->end - in->start;
	u64 conv;

	if (size >= RDGRAM_HEADER_SIZE)
		rdgram_netbuf_read(in->buf, in->start, sizeof(pkt->header), &pkt->header);
	if (size < RDGRAM_HEADER_SIZE || be16_to_cpu(header->len) != size) {
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_MALFORMED, 1);
		return false;
	}
	conv = be64_to_cpu(header->conv);

	if (header->type == RDGRAM_PKT_REFUSE) {
		rdgram_handshake_refused(ep, conv, be32_to_cpu(header->number));
	} else if (header->version != RDGRAM_WIRE_VERSION) {
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_VERSION, 1);
		if (header->type == RDGRAM_PKT_HELLO)
			rdgram_reply_header(ep, in, RDGRAM_PKT_REFUSE, RDGRAM_REFUSE_VERSION, conv);
	} else if ((header->type & RDGRAM_PKT_TYPE_MASK) != RDGRAM_PKT_FRAMES) {
		rdgram_packet_control(ep, pkt);
	} else {
		pkt->peer = rdgram_peer_by_conv(ep, conv, true);
		if (pkt->peer) {
			pkt->path = &pkt->peer->path;
			return true;
		}
		pkt->path = rdgram_path_by_conv(ep, conv);
		/* Until it has answered a challenge, it has no MTU and no window. */
		if (pkt->path && pkt->path->pmtu.mtu) {
			pkt->peer = pkt->path->peer;
			return true;
		}
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_UNKNOWN, 1);
		/* One for a netbuf is enough. */
		if (!(header->type & RDGRAM_PKT_EARLY) && !in->start && !pkt->path)
			rdgram_reply_header(ep, in, RDGRAM_PKT_RESET, 0, conv);
	}
	return false;
}

/* Hand finished packets to the host. */
void rdgram_packets_send(struct rdgram_path *path, struct rdgram_netbuf *buf, u32 packets, u32 size,
			 u32 stride, bool ecn)
{
	struct rdgram_peer *peer = path->peer;

	rdgram_count(peer, RDGRAM_C_TX_PACKETS, packets);
	rdgram_count(peer, RDGRAM_C_TX_BUFFERS, 1);
	rdgram_spend(rdgram_core_of(peer), RDGRAM_NETBUF_STEPS + packets);
	rdgram_host_transmit(peer->ep, path->dest, buf, size, stride, ecn);
}

/* @peer may be NULL. So may @dest, if there was no memory for it. */
void rdgram_packet_send_control(struct rdgram_endpoint *ep, struct rdgram_peer *peer,
				struct rdgram_dest *dest, const void *packet, u32 size)
{
	struct rdgram_netbuf *buf = NULL;
	u8 *data;

	rdgram_spend(ep->core, RDGRAM_NETBUF_STEPS + 1);
	if (dest)
		buf = rdgram_host_netbuf_alloc(ep->core, size, &data);
	if (!buf) {
		rdgram_drop(ep, peer, RDGRAM_C_DROP_NO_MEMORY, 1);
		return;
	}
	memcpy(data, packet, size);
	ep->counters[RDGRAM_C_TX_PACKETS]++;
	ep->counters[RDGRAM_C_TX_BUFFERS]++;
	if (peer) {
		peer->counters[RDGRAM_C_TX_PACKETS]++;
		peer->counters[RDGRAM_C_TX_BUFFERS]++;
	}
	rdgram_host_transmit(ep, dest, buf, size, size, false);
}
