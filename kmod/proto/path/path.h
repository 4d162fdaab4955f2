/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A path is one way to a peer. It has its own packet numbers, acknowledgements,
 * round-trip time, congestion window and MTU. It knows nothing of messages: it
 * tells its peer what became of each record, through message/resend.c.
 */
#ifndef RDGRAM_PATH_H
#define RDGRAM_PATH_H

#include "congestion.h"

/* An ACK or a timer may visit every record in flight, so this bounds their work too. */
#define RDGRAM_MAX_RECORDS	2048
/* Each new range is reported at once, so these are for ACKs that are lost. */
#define RDGRAM_RANGES_KEPT	8

enum rdgram_record_kind {
	RDGRAM_REC_MESSAGES,		/* @count whole messages from @seq */
	RDGRAM_REC_PART,		/* @len bytes of one, in one packet or a run */
	RDGRAM_REC_STATUS,
	RDGRAM_REC_ABORT,
	RDGRAM_REC_SKIP,
	RDGRAM_REC_DRAIN,
	RDGRAM_REC_ADDRESSES,
	RDGRAM_REC_MTU_PROBE,
	RDGRAM_REC_ECN_PROBE,
	RDGRAM_REC_PING,		/* nothing but a number */
};

/* What a packet, or a run of them, carried. Bit n stands for packet @pn + n. */
struct rdgram_record {
	/* The path's part. */
	struct list_head sent_node;	/* while any packet is in flight */
	u64 pn;
	u64 time;
	u64 in_flight;
	u16 flight_size;		/* of each packet, against the congestion window */
	u16 packet_size;		/* 0 unless this is the packet's first record */
	u8 kind;

	/* The peer's. */
	struct list_head lost_node;	/* while any packet is missing */
	struct rdgram_chunk *chunk;
	u64 missing;
	u64 seq;
	u64 offset;
	u32 len;
	u32 resent;			/* of the first missing packet or message */
	u16 count;
	u16 payload;			/* in each packet of a run but the last */
};

/* Packet numbers received, and what is owed for them. */
struct rdgram_acks {
	struct rdgram_range {
		u64 last;
		u32 count;
		u32 reports;
	} range[RDGRAM_RANGES_KEPT];	/* highest first */
	u64 largest_time;
	u64 due;			/* when to send one, or RDGRAM_NEVER */
	u32 ce_count;
	u16 unacked;
	u16 replies_wanted;		/* quick ones, before ACKs wait for them again */
	u16 backoff;			/* what that becomes when a wait is in vain */
	u8 nr;
	bool unanswered;		/* data came in since our last message */
	bool reply_expected;
};

/* The ranges of an ACK frame, checked and in host form. */
struct rdgram_acked {
	u64 first[RDGRAM_ACK_RANGES], last[RDGRAM_ACK_RANGES];
	u64 largest;
	u32 nr;
};

struct rdgram_rtt {
	u64 smoothed, variation, min, latest;
	u32 ack_delay;			/* about the longest that ACKs have lately waited */
	u16 wary;			/* samples until the last loss is forgotten */
	bool guessed;			/* from a handshake packet that was repeated */
};

/* Packets sent. */
struct rdgram_recovery {
	struct list_head sent;		/* records, by packet number */
	u64 next_pn;
	u64 largest_acked;
	u64 last_sent;
	u64 loss_time;
	u64 suspect_pn, suspect_time;	/* declared lost; may prove reordered */
	u64 probed_pn, probed_time;	/* sent again on a timeout */
	u64 reorder_time;
	u32 reorder_packets;
	u32 in_flight;			/* bytes */
	u32 nr_sent;
	u32 ce_count;
	u32 lost;			/* packets, ever */
	u8 pto_count;
	u8 unanswered;			/* probes since the last ACK frame */
	bool probe;			/* one packet may ignore the window */
	bool witness;			/* and a small one is to follow it */
};

#define RDGRAM_PMTU_SAFE	512	/* no path is suspected of dropping this size */

struct rdgram_pmtu {
	u64 retry_time;
	u16 mtu;			/* in use */
	u16 limit;			/* the route's, and the peer's */
	u16 remote;
	u16 ceiling;			/* largest size not known to fail */
	u16 strike_size;		/* the smallest of the large packets lost in a row */
	u8 strikes;
	u8 tries;
	bool probing;
};

/* Whether the path carries ECN-capable packets. */
struct rdgram_ecn {
	u64 retry_time;
	u8 strikes;			/* rounds of loss since data was last acknowledged */
	u8 tries;
	bool off;
	bool guessed;			/* only a timeout has turned it off */
	bool probing;
};

struct rdgram_path {
	struct rdgram_peer *peer;
	struct rdgram_dest *dest;	/* NULL until a handshake packet leaves */
	u32 id;				/* as on the wire */
	u16 port;			/* that its last packet came from */
	struct rdgram_acks acks;
	struct rdgram_rtt rtt;
	struct rdgram_recovery recovery;
	struct rdgram_congestion congestion;
	struct rdgram_pacer pacer;
	struct rdgram_pmtu pmtu;
	struct rdgram_ecn ecn;
};

/* path.c */
void rdgram_path_init(struct rdgram_path *path, struct rdgram_peer *peer);
bool rdgram_path_set_dest(struct rdgram_path *path, struct rdgram_dest *dest);
void rdgram_path_establish(struct rdgram_path *path, u32 remote_mtu);
void rdgram_path_stop(struct rdgram_path *path);

static inline void rdgram_path_set_port(struct rdgram_path *path, u16 port)
{
	path->port = port;
}

/* ack.c */
int rdgram_ack_number(struct rdgram_path *path, __be32 number, u64 *pn);
void rdgram_ack_received(struct rdgram_path *path, u64 pn, u32 count, bool data, bool ce);
void rdgram_ack_within(struct rdgram_path *path, u64 delay);
void rdgram_ack_served(struct rdgram_path *path);
void rdgram_ack_note_message(struct rdgram_path *path);
void rdgram_ack_expired(struct rdgram_path *path);
u32 rdgram_ack_size(const struct rdgram_path *path);
void rdgram_ack_write(struct rdgram_path *path, struct rdgram_wire_ack *ack);

/* An ACK that finds no memory counts as lost, and the sender asks again. */
static inline void rdgram_ack_skip(struct rdgram_path *path)
{
	path->acks.due = RDGRAM_NEVER;
}

/* recovery.c */
void rdgram_recovery_init(struct rdgram_recovery *rec);
struct rdgram_record *rdgram_record_add(struct rdgram_path *path, u8 kind, u64 seq);
void rdgram_recovery_sent(struct rdgram_path *path, struct rdgram_record *first, u32 packets,
			  u32 size, bool data);
int rdgram_recovery_ack(struct rdgram_path *path, const struct rdgram_wire_ack *ack, u32 ranges);
void rdgram_recovery_detect_loss(struct rdgram_path *path);
void rdgram_recovery_timeout(struct rdgram_path *path, bool handshake);
bool rdgram_recovery_overdue(struct rdgram_path *path);
void rdgram_recovery_overtake(struct rdgram_path *path);
void rdgram_recovery_answered(struct rdgram_path *path, u64 asked);
void rdgram_recovery_abandon(struct rdgram_path *path);
bool rdgram_recovery_purge(struct rdgram_path *path);

/* Count the next timeout from @now, although no numbered packet leaves. */
static inline void rdgram_recovery_restart(struct rdgram_path *path, u64 now)
{
	path->recovery.last_sent = now;
}

static inline void rdgram_recovery_end_backoff(struct rdgram_path *path)
{
	path->recovery.pto_count = 0;
}

static inline void rdgram_recovery_end_probe(struct rdgram_path *path)
{
	path->recovery.probe = false;
	path->recovery.witness = false;
}

static inline bool rdgram_recovery_has_room(const struct rdgram_path *path)
{
	return path->recovery.nr_sent < RDGRAM_MAX_RECORDS || path->recovery.probe;
}

/* rtt.c */
void rdgram_rtt_init(struct rdgram_rtt *rtt);
u64 rdgram_rtt_sample(struct rdgram_rtt *rtt, u64 sample, u64 ack_delay);
void rdgram_rtt_handshake(struct rdgram_rtt *rtt, u64 sample, bool repeated);
u64 rdgram_rtt_loss_delay(const struct rdgram_rtt *rtt);
u64 rdgram_rtt_pto(const struct rdgram_rtt *rtt, bool first);
void rdgram_rtt_note_loss(struct rdgram_rtt *rtt);

/*
 * How long the first probe timeout allows for an ACK's delay. Where packets are being
 * lost, a needless probe now and then is better than always waiting the longest.
 */
static inline u64 rdgram_rtt_ack_allowance(const struct rdgram_rtt *rtt)
{
	return rtt->wary ? rtt->ack_delay : RDGRAM_ACK_DELAY_NS;
}

/* So small a window can be kept only by spacing its packets. */
static inline bool rdgram_congestion_fractional(const struct rdgram_path *path)
{
	return path->congestion.cwnd < RDGRAM_MINIMUM_PACKETS * path->pmtu.mtu;
}

/* Bytes that the window and the pacer let leave now. A last packet may overshoot them. */
static inline u32 rdgram_path_room(const struct rdgram_path *path)
{
	s32 room = min_t(s32, path->congestion.cwnd - path->recovery.in_flight,
			 path->pacer.allowance);

	return room > 0 ? room : path->recovery.probe;
}

/* pmtu.c */
void rdgram_pmtu_refresh(struct rdgram_path *path);
void rdgram_pmtu_acked(struct rdgram_path *path, const struct rdgram_record *record);
void rdgram_pmtu_lost(struct rdgram_path *path, u32 size);
void rdgram_pmtu_probe_lost(struct rdgram_path *path, u32 size);
u32 rdgram_pmtu_probe_size(struct rdgram_path *path);

/* The losses so far may have had another cause than the packets' size. */
static inline void rdgram_pmtu_excuse(struct rdgram_pmtu *pmtu)
{
	pmtu->strikes = 0;
}

/* ecn.c */
void rdgram_ecn_acked(struct rdgram_path *path, const struct rdgram_record *record);
void rdgram_ecn_lost(struct rdgram_path *path);
void rdgram_ecn_timeout(struct rdgram_path *path);
void rdgram_ecn_probe_lost(struct rdgram_path *path);
bool rdgram_ecn_probe_due(const struct rdgram_path *path);

#endif
