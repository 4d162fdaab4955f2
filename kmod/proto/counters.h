/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The one table of counters. The names are ABI: add to it, never rename. */
#ifndef RDGRAM_COUNTERS_H
#define RDGRAM_COUNTERS_H

/* C(constant, name, meaning) */
#define RDGRAM_COUNTERS(C)								\
C(TX_MESSAGES, tx_messages, "Messages that a peer accepted")				\
C(TX_BYTES, tx_bytes, "Bytes of messages that have reached a peer")			\
C(RX_MESSAGES, rx_messages, "Messages accepted from a peer")				\
C(RX_BYTES, rx_bytes, "Bytes of messages that have come from a peer")			\
C(TX_PACKETS, tx_packets, "Packets sent")						\
C(TX_BUFFERS, tx_buffers, "Buffers that those packets left in")				\
C(RX_PACKETS, rx_packets, "Packets received")						\
C(RX_BUFFERS, rx_buffers, "Buffers that those packets came in")				\
C(RETRANSMITS, retransmits, "Packets that carried data again")				\
C(LOST_PACKETS, lost_packets, "Packets declared lost")					\
C(SPURIOUS_LOSSES, spurious_losses, "Losses that turned out to be reordering")		\
C(PROBE_TIMEOUTS, probe_timeouts, "Times that an acknowledgement was overdue")		\
C(CONGESTION_EVENTS, congestion_events, "Times that a loss or a mark cut a window")	\
C(ECN_MARKS, ecn_marks, "Packets received with a congestion mark")			\
C(ECN_FALLBACKS, ecn_fallbacks, "Times that ECN-capable packets vanished on a path")	\
C(MTU_FALLBACKS, mtu_fallbacks, "Times that large packets vanished on a path")		\
C(UNEXPECTED, unexpected_messages, "Messages that found no receive posted")		\
C(DEFERRED, deferred_messages, "Messages whose body had to wait at the sender")		\
C(SENDS_FAILED, sends_failed, "Sends that ended in an error")				\
C(PEERS_ESTABLISHED, peers_established, "Handshakes completed")				\
C(PEERS_ENDED, peers_ended, "Peers that ended")						\
C(PEERS_DISCARDED, peers_discarded, "Peers discarded or closed locally")		\
C(STALLS, stalls, "Stall events raised")						\
C(DROP_CHECKSUM, drop_checksum, "Packets with a bad checksum")				\
C(DROP_MALFORMED, drop_malformed, "Packets that do not parse")				\
C(DROP_VERSION, drop_version, "Packets of another wire version")			\
C(DROP_UNKNOWN, drop_unknown_conversation, "Packets of no present conversation")	\
C(DROP_DUPLICATE, drop_duplicate, "Packets seen before")				\
C(DROP_PROTOCOL, drop_protocol, "Packets that break the protocol's rules")		\
C(DROP_COOKIE, drop_bad_cookie, "Handshakes with a wrong or stale address proof")	\
C(DROP_KEY, drop_bad_key, "Handshakes with the wrong key")				\
C(DROP_PEER_LIMIT, drop_peer_limit, "Handshakes refused at the peer limit")		\
C(DROP_HANDSHAKES, drop_handshake_limit, "Handshakes past the limit of open ones")	\
C(DROP_RATE, drop_rate_limit, "Packets from strangers left unanswered")			\
C(DROP_REASSEMBLY, drop_reassembly, "Packets past the limit of loose pieces")		\
C(DROP_NO_MEMORY, drop_no_memory, "Packets dropped for lack of memory")			\
C(DROP_NO_ROUTE, drop_no_route, "Packets not sent for lack of a route")			\
C(DROP_TOO_BIG, drop_too_big, "Packets not sent because the MTU shrank")		\
C(DROP_LINK, drop_link, "Packets that the link below refused or lost")		\
C(DROP_OVERLOAD, drop_overload, "Packets that came while too many waited to be opened")	\
C(DROP_DRAINING, drop_draining, "Handshakes refused by a draining endpoint")		\
C(REGION_WRITES, region_writes, "Writes that regions have served")			\
C(REGION_READS, region_reads, "Reads that regions have served")				\
C(REGION_ATOMICS, region_atomics, "Atomics that regions have served")			\
C(REGION_REFUSALS, region_refusals, "One-sided operations that failed at this end")

#define RDGRAM_COUNTER_CONSTANT(constant, name, meaning) RDGRAM_C_##constant,

enum rdgram_counter {
	RDGRAM_COUNTERS(RDGRAM_COUNTER_CONSTANT)
	RDGRAM_NR_COUNTERS
};

#define RDGRAM_FIRST_DROP	RDGRAM_C_DROP_CHECKSUM
#define RDGRAM_NR_PEER_COUNTERS	(RDGRAM_FIRST_DROP + 5)

/* Where a peer keeps @counter, or -1: most drops come before a packet's peer is known. */
static inline int rdgram_peer_counter(enum rdgram_counter counter)
{
	switch (counter) {
	case RDGRAM_C_DROP_MALFORMED:
		return RDGRAM_FIRST_DROP;
	case RDGRAM_C_DROP_DUPLICATE:
		return RDGRAM_FIRST_DROP + 1;
	case RDGRAM_C_DROP_PROTOCOL:
		return RDGRAM_FIRST_DROP + 2;
	case RDGRAM_C_DROP_REASSEMBLY:
		return RDGRAM_FIRST_DROP + 3;
	case RDGRAM_C_DROP_NO_MEMORY:
		return RDGRAM_FIRST_DROP + 4;
	default:
		return counter < RDGRAM_FIRST_DROP ? (int)counter : -1;
	}
}

#endif
