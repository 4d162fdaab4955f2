/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The protocol's objects. The queue's lock guards every field of all of them. */
#ifndef RDGRAM_OBJECTS_H
#define RDGRAM_OBJECTS_H

#include <linux/rdgram.h>
#include <linux/siphash.h>

#include "counters.h"
#include "index.h"
#include "wire.h"

/* The host's: a buffer of packets, and the way to one remote address. */
struct rdgram_buf;
struct rdgram_path;

/* A run of packets that travels as one buffer stays within these. */
#define RDGRAM_RUN_PACKETS	64
#define RDGRAM_RUN_BYTES	65000

#define RDGRAM_NEVER		U64_MAX

/* Posted receives are indexed for this many different ignore masks at a time. */
#define RDGRAM_MASKS		16

/* Incoming data is on its way to a receive's buffer, or to the budget. */
enum rdgram_class { RDGRAM_MATCHED, RDGRAM_BUFFERED, RDGRAM_NR_CLASSES };

/* Data is copied from a send's buffer, or to a receive's. */
enum rdgram_dir { RDGRAM_TX, RDGRAM_RX, RDGRAM_NR_DIRS };

/* What takes a share of the owner's memory limit. */
enum rdgram_share {
	RDGRAM_SHARE_BUDGET,		/* buffered bytes, outside the peers' reserves */
	RDGRAM_SHARE_ENVELOPES,		/* likewise, and with those that are promised */
	RDGRAM_SHARE_PEERS,		/* each with its reserve of envelopes */
	RDGRAM_NR_SHARES
};

/* One limit that can refuse an operation with EAGAIN: see room.c. */
struct rdgram_room {
	u32 epoch;
	u8 state;
};

/* Failed sends that no flush has reported: the first of them, and the last. */
struct rdgram_failure {
	struct rdgram_ep *ep;
	struct rdgram_ordered in_ep, in_core;	/* by the first's order, while @status is set */
	u64 last_order;
	int status, last_status;
	bool partly_reported;		/* the first is only known not to precede its key */
};

/* How many failures of peers that are gone a queue keeps apart: see departed.c. */
#define RDGRAM_DEPARTED		32

struct rdgram_departed {
	struct rdgram_failure failure;	/* the slot is free without a status */
	u64 handle;
	u64 serial;
	u64 shown_at;			/* the completions to reap to have seen it all */
	bool discarded;
};

/* How far along a list the search with this id has come: see match.h. */
struct rdgram_cursor {
	u64 search;
	struct list_head *seen;
};

/* The protocol's side of a queue. */
struct rdgram_core {
	u64 now;			/* the host sets it on taking the lock */
	u64 order;			/* numbers operations and messages */
	u64 last_handle;
	u32 peer_send_limit;
	u64 shares[RDGRAM_NR_SHARES];	/* bytes that all the endpoints take */

	struct list_head endpoints;
	struct rb_root handles;
	struct rb_root timers;
	u64 deadline;			/* the earliest in @timers */
	struct list_head active;	/* peers with something to send */
	struct list_head doomed;	/* peers to free once nothing points at them */
	struct list_head flushes;
	struct rb_root untold;		/* flushes of the whole queue: see flush.c */
	struct rb_root failures;
	bool flushes_stale;

	struct list_head jobs;		/* peers with data to copy */
	struct list_head hungry;	/* peers whose copy found no memory */
	struct list_head stash;		/* unmatched messages that hold link buffers */
	bool stash_urgent;
	struct list_head faults;	/* operations that wait for a page */

	struct list_head peer_events;
	struct list_head ep_events;

	u32 room_epoch;			/* counts reopenings */
	u32 room_base;			/* its value when the queue last became full */
	u32 room_reopened;
	bool full;

	u8 frame[RDGRAM_FRAME_MAX];	/* scratch, which on the stack would be cleared */

	u64 last_departed;
	struct rdgram_departed departed[RDGRAM_DEPARTED];
};

struct rdgram_config {
	u64 budget;
	u64 peer_timeout;		/* nanoseconds */
	u64 stall_time;			/* nanoseconds */
	u64 ignore_hint;
	u32 window;
	u32 max_peers;
	u32 max_envelopes;
	u32 max_handshakes;
	u32 reply_rate;
	bool patient;			/* RDGRAM_ENDPOINT_PATIENT */
	siphash_key_t key;
};

struct rdgram_ep {
	struct rdgram_core *core;
	struct list_head node;		/* in core->endpoints */
	struct rdgram_config config;
	struct rdgram_addr addr;
	u32 number;
	u32 mtu;			/* largest packet that the link receives */
	int status;			/* why it takes no more traffic */

	struct list_head peers;
	struct rb_root by_conv, by_id, by_addr;
	struct rb_root listed;		/* the peers by age, where a dump can find its place */
	u64 last_listed;
	u32 nr_peers;
	u32 nr_handshakes;		/* peers that a HELLO made, not yet confirmed */
	siphash_key_t cookie_secret;
	u64 reply_clock;

	bool paused;			/* the link's send queue is full */
	struct list_head held;		/* peers that wait for it */

	struct list_head sends;		/* oldest first */
	struct rb_root untold;		/* its flushes */
	struct rb_root failures;	/* its own and its peers' */
	struct rdgram_failure failure;	/* of peers that are gone */

	struct list_head posted;	/* receives and peeks, oldest first */
	struct rb_root posted_index;
	struct rdgram_mask {
		u64 ignore;
		u32 users;
	} masks[RDGRAM_MASKS];
	u32 nr_masks;			/* those from here on have no users */
	u32 nr_unindexed;
	bool inline_seen;		/* a receive with RDGRAM_F_INLINE has been posted */
	struct list_head unindexed;	/* posted when all masks were taken */
	struct rdgram_cursor cursor;	/* in @posted or @unexpected */
	u64 match_mask;			/* tag bits left out of the messages' keys */
	struct list_head unexpected;	/* messages, oldest first */
	struct rb_root unexpected_index;
	struct rb_root claimed;
	u32 nr_unexpected;

	u64 buffered;			/* of the budget */
	u64 reserves;			/* of that, let in past it */
	u64 envelopes;			/* messages */
	u64 pooled;			/* the peers' envelopes, beyond their reserves */
	u64 unused, kept;		/* the sums of theirs */
	struct list_head holders;	/* peers that could skip, the longest quiet first */
	u64 transit[RDGRAM_NR_CLASSES];	/* granted and not yet copied on */
	u32 senders[RDGRAM_NR_CLASSES];	/* peers with a share of that */
	u32 pieces;
	struct list_head starved;	/* messages that wait for the budget */

	struct list_head event_node;
	u64 refused;			/* handshakes since the last limit event */
	bool end_unread;

	u64 counters[RDGRAM_NR_COUNTERS];
};

/* Packet numbers received, and what is owed for them: see ack.c. */
struct rdgram_acks {
	struct rdgram_range {
		u64 last;
		u32 count;
		u32 reports;
	} range[RDGRAM_ACK_RANGES];	/* highest first */
	u64 largest_time;
	u64 due;			/* when to send one, or RDGRAM_NEVER */
	u32 ce_count;
	u16 unacked;
	u16 patience;			/* quick replies to see before delaying */
	u16 backoff;
	u8 nr;
	bool asked;			/* data came in since our last message */
	bool reply_expected;
};

/* Packets sent, and the round-trip time: see recovery.c. */
struct rdgram_recovery {
	struct list_head sent;		/* records, by packet number */
	struct list_head lost;		/* records with data to send again */
	u64 next_pn;
	u64 largest_acked;
	u64 last_sent;
	u64 loss_time;
	u64 suspect_pn, suspect_time;	/* declared lost; may prove reordered */
	u64 probed_pn, probed_time;	/* sent again on a timeout */
	u64 srtt, rttvar, min_rtt, latest_rtt;
	u64 reorder_time;
	u32 reorder_packets;
	u32 in_flight;
	u32 nr_records;
	u32 ce_count;
	u8 pto_count;
	u8 persist_count;
	u8 unanswered;			/* probes since the last ACK frame */
	bool probe;			/* one packet may ignore the window */
};

struct rdgram_congestion {
	u64 recovery_pn;		/* losses below this are already paid for */
	u32 cwnd, ssthresh;
	u32 prior_cwnd, prior_ssthresh;
	u32 acked;
};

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

/* Whether the path carries ECN-capable packets: see ecn.c. */
struct rdgram_ecn {
	u64 retry_time;
	u8 strikes;			/* rounds of loss since data was last acknowledged */
	u8 tries;
	bool off;
	bool probing;
};

/* Reports that the peer's port is closed, since it was last heard: see unreachable.c. */
struct rdgram_refusals {
	u64 since;
	u64 due;			/* the next probe, or the end */
	u8 probes;
	bool seen;			/* without this, the rest means nothing */
	bool repeated;
};

struct rdgram_peer {
	struct rdgram_ep *ep;
	struct list_head node;		/* in ep->peers, or core->doomed */
	struct rdgram_index_node by_handle, by_conv, by_id, by_addr;
	struct rdgram_ordered listed;
	struct rdgram_addr addr;
	struct rdgram_path *path;
	u64 handle;
	u64 context;
	u64 cid, remote_cid;
	u64 out_conv;			/* in the packets that we send */
	u64 cookie;
	int status;
	u8 state;			/* RDGRAM_PEER_* */
	bool visible;			/* the process may know its handle */
	bool pinned;			/* the process named its id */
	bool confirmed;			/* it is known to be live at the other end */
	bool greet;			/* a HELLO or CONFIRM is due */
	bool ping;
	u8 pings;			/* liveness probes since @heard */
	bool ready_turn;

	struct list_head active;
	struct rdgram_ordered timer;
	u64 heard;
	u64 ping_time;
	u64 reset_time;
	u64 progress;
	struct rdgram_refusals refusals;
	int dial_error;			/* that a patient handshake last met */

	struct rdgram_acks acks;
	struct rdgram_recovery recovery;
	struct rdgram_congestion congestion;
	struct rdgram_pmtu pmtu;
	struct rdgram_ecn ecn;

	struct list_head sends;		/* by sequence number */
	struct rb_root sends_by_seq;
	struct rdgram_op *unannounced;	/* the first whose envelope has not left */
	struct list_head ready;		/* announced sends with data to go */
	struct list_head fill[2];	/* sends to copy: [0] unasked, [1] granted */
	u64 tx_seq;
	u64 tx_credit;
	u64 tx_skip;			/* where the last SKIP leads */
	u64 tx_chunk_bytes;
	u64 tx_copied_bytes;		/* of buffered sends copied at submission */
	u32 nr_sends;
	struct rdgram_room room;
	u8 remote_stall;
	bool skip_due;

	struct list_head msgs;
	struct rb_root early;		/* messages ahead of @rx_seq */
	struct rb_root open;		/* announced, not yet accepted */
	struct list_head want[RDGRAM_NR_CLASSES];
	struct list_head notify;	/* messages whose STATUS is due */
	struct list_head drain;		/* matched messages to copy out */
	struct list_head recvs;		/* posted for this peer alone */
	u64 rx_seq;
	u64 rx_credit;
	u64 buffered;
	u64 transit[RDGRAM_NR_CLASSES];
	u32 nr_msgs;
	u32 nr_failed;			/* of those, kept only to fail a receive */

	struct list_head holder;	/* in ep->holders */
	u64 credit_seq;			/* @rx_seq at the last ACK */
	u64 credit_time;		/* when that moved, or credit was last recalled */
	u32 envelopes;			/* announced messages, and credit for more */
	u32 unused;			/* credit beyond the reserve, when last counted */
	u32 kept;			/* and the rest of it, as far as that is the pool's */
	u32 recent;			/* messages since it was last quiet */
	bool recall;			/* the next ACK asks it to skip */

	struct list_head job_node;
	struct rdgram_op *faulting[RDGRAM_NR_DIRS];
	bool no_memory[RDGRAM_NR_DIRS];
	bool fill_turn, unasked_turn;

	struct rb_root untold;		/* its flushes */
	struct rdgram_failure failure;
	/* The completions to reap to have seen those failures; the event shows the ending's too. */
	u64 failures_shown_at, ending_shown_at;
	struct list_head event_node;
	u32 sends_lost;
	u32 stall_uncredited;		/* when @stall was last set */
	u8 stall;
	u8 stall_unread;
	bool end_raised;
	bool end_unread;
	bool failing;			/* its pending sends, as it ends */
	bool discarded;
	bool gone;

	u64 counters[RDGRAM_NR_COUNTERS];
};

/* A send, receive, peek or flush. The host allocates it. */
struct rdgram_op {
	struct rdgram_cqe cqe;
	struct rdgram_ep *ep;
	struct rdgram_peer *peer;
	struct list_head node;		/* in ep->sends, ep->posted or core->flushes */
	struct list_head peer_node;	/* in peer->sends or peer->recvs */
	struct list_head work;		/* in peer->fill or ep->unindexed */
	struct list_head fault_node;
	u64 order;			/* of a flush, the last that it waits for */
	u64 time;
	u64 len;			/* of the buffer */
	u64 copied;			/* how far into the buffer the copy is */
	u16 flags;			/* RDGRAM_F_* */
	bool busy;			/* a job is using its buffer */
	bool over;			/* to complete as soon as that job ends */
	bool reported;			/* the host has its completion */

	union {
		struct {
			struct rdgram_ordered seq;
			struct list_head ready;
			struct list_head chunks;	/* copied, not all sent */
			const u8 *data;	/* all of it, if copied at submission */
			u64 limit;	/* how much may be sent */
			u64 counted;	/* in tx_bytes */
			u32 sent;	/* of @data */
			int aborted;
			bool announced;
			bool resent;
			bool abort_due;
			bool rejected;	/* the peer says that it never took it */
		} tx;
		struct {
			struct rdgram_index_node index;
			struct rdgram_msg *msg;
			struct rdgram_mask *mask;	/* while it is indexed */
			u8 *data;	/* with RDGRAM_F_INLINE, room for a small message */
			u64 tag, ignore, token;
			u64 search;
		} rx;
		struct rdgram_ordered untold;	/* of a flush */
	};
};

/*
 * Part of a send, copied from its buffer and laid out as packets: each
 * @stride bytes of @data begin with @gap bytes for the headers.
 */
struct rdgram_chunk {
	struct list_head node;
	u8 *data;
	u64 offset;			/* in the message */
	u32 len;			/* of payload */
	u32 sent;
	u32 refs;
	u16 stride, gap;
};

enum rdgram_record_kind {
	RDGRAM_REC_MESSAGES,		/* @count whole messages from @seq */
	RDGRAM_REC_PART,		/* @len bytes of one, in one packet or a run */
	RDGRAM_REC_STATUS,
	RDGRAM_REC_ABORT,
	RDGRAM_REC_SKIP,
	RDGRAM_REC_PROBE,		/* of the MTU */
	RDGRAM_REC_ECN_PROBE,
	RDGRAM_REC_PING,		/* nothing but a number */
};

/* What a packet, or a run of them, carried. Bit n stands for packet @pn + n. */
struct rdgram_record {
	struct list_head sent_node, lost_node;
	struct rdgram_chunk *chunk;
	u64 pn;
	u64 time;
	u64 flying, missing;
	u64 seq;
	u64 offset;
	u32 len;
	u32 resent;			/* of the first missing packet or message */
	u16 count;
	u16 payload;			/* in each packet of a run but the last */
	u16 weight;			/* of each packet, against the congestion window */
	u16 packet_size;		/* 0 unless this is the packet's first record */
	u8 kind;
};

/*
 * Received bytes of a message. With @buf they are still where they arrived:
 * @payload bytes in every @stride, from @start. Otherwise they are in @data.
 */
struct rdgram_piece {
	struct list_head node;
	struct rdgram_buf *buf;
	u64 offset;			/* in the message */
	u32 len;
	u32 start;
	u32 held;			/* memory that no cgroup's limit restrains */
	u16 stride, payload;
	bool stashed;			/* counted against the budget */
	u8 data[];
};

/* An incoming message, from its first packet until it is received. */
struct rdgram_msg {
	struct rdgram_peer *peer;	/* NULL once only a job still knows it */
	struct rdgram_op *op;
	struct rdgram_ordered seq;	/* in peer->early or peer->open */
	struct rdgram_index_node by_tag; /* in ep->unexpected_index or ep->claimed */
	struct rdgram_index_node by_source;
	struct list_head node;		/* in peer->msgs */
	struct list_head unexpected;
	struct list_head work;		/* in peer->drain or core->stash */
	struct list_head want;		/* in peer->want or ep->starved */
	struct list_head notify;
	struct list_head stashed;	/* pieces, moved to memory of our own */
	struct list_head pieces;	/* those that follow without a hole */
	struct list_head loose;		/* those beyond a hole */
	u64 len, tag, imm;
	u64 time;
	u64 token;
	u64 need;			/* less than @len if the buffer is short */
	u64 granted;
	u64 received;			/* without a hole */
	u64 consumed;			/* copied out, or stashed */
	u32 transit;
	u32 nr_pieces;			/* not stashed */
	u32 piece_bytes;		/* in those */
	u32 nr_loose;
	int status;
	u16 flags;			/* RDGRAM_F_TAGGED, RDGRAM_F_DATA */
	u8 class;			/* that @transit is counted in */
	bool announced;			/* every earlier envelope is here too */
	bool accepted;
	bool reserved;			/* it has its share of the budget */
	bool in_reserve;		/* which is from its peer's reserve */
	bool refused;			/* its unasked part was thrown away */
	bool busy;
	u8 data[RDGRAM_INLINE_MAX];
};

#endif
