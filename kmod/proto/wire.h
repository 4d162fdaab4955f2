/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Wire format, version 1. Documentation/protocol.md explains it. */
#ifndef RDGRAM_WIRE_H
#define RDGRAM_WIRE_H

#include <linux/kernel.h>
#include <linux/types.h>

#define RDGRAM_WIRE_VERSION	1

/* A message this small is never cut, and is part of its envelope. */
#define RDGRAM_INLINE_MAX	128
/* This much of a message is sent without a grant. */
#define RDGRAM_EAGER_MAX	61440
/* Envelopes that a new peer may send before it has heard any credit. */
#define RDGRAM_FIRST_CREDIT	16
/* Credit runs at most this far ahead of the messages that have arrived. */
#define RDGRAM_CREDIT_MAX	2048
/* So many reads and atomics may be pending to one peer. */
#define RDGRAM_READS_MAX	256
/* Counters start just short of 2^32, so every conversation tests the wrap. */
#define RDGRAM_FIRST_NUMBER	((1ULL << 32) - 100)
/* The longest that a receiver sits on an acknowledgement. */
#define RDGRAM_ACK_DELAY_NS	500000

#define RDGRAM_MTU_MIN		256
#define RDGRAM_MTU_MAX		9000

enum rdgram_packet_type {
	RDGRAM_PKT_FRAMES = 1,
	RDGRAM_PKT_HELLO,
	RDGRAM_PKT_CHALLENGE,
	RDGRAM_PKT_WELCOME,
	RDGRAM_PKT_CONFIRM,
	RDGRAM_PKT_REFUSE,
	RDGRAM_PKT_RESET,
	RDGRAM_PKT_PATH,
};

#define RDGRAM_PKT_TYPE_MASK	0x0f
#define RDGRAM_PKT_NUMBERED	0x10	/* has a number, and gets acknowledged */
#define RDGRAM_PKT_ACK_NOW	0x20
#define RDGRAM_PKT_EARLY	0x40	/* may precede its CONFIRM: do not reset */

/* Every wire version keeps this header, and the meaning of HELLO and REFUSE. */
struct rdgram_wire_header {
	u8	version;
	u8	type;
	__be16	len;	/* of the whole packet */
	__be32	number;	/* in REFUSE, enum rdgram_refusal; in HELLO and CHALLENGE, a name */
	__be64	conv;
} __packed;

#define RDGRAM_HEADER_SIZE	((u32)sizeof(struct rdgram_wire_header))

enum rdgram_refusal {
	RDGRAM_REFUSE_VERSION = 1,
	RDGRAM_REFUSE_KEY,
	RDGRAM_REFUSE_BUSY,
	RDGRAM_REFUSE_UNKNOWN,
	RDGRAM_REFUSE_DRAINING,	/* only to a host with RDGRAM_WIRE_DRAIN */
};

#define RDGRAM_WIRE_DRAIN	0x01	/* it knows the DRAIN frame */
#define RDGRAM_WIRE_ASK		0x02	/* it knows RDGRAM_ABORT_ASK */
#define RDGRAM_WIRE_SHARED	0x04	/* other endpoints can be at its address */
#define RDGRAM_WIRE_REGIONS	0x08	/* it knows the kinds of message, and replies */
#define RDGRAM_WIRE_PATHS	0x10	/* it knows the PATH packet and the ADDRESSES frame */

/* How a HELLO says which endpoint of a shared port it is for. 0 is for any. */
static inline u32 rdgram_wire_name(u64 id)
{
	return (u32)id;
}

/* HELLO, CHALLENGE, WELCOME and CONFIRM: one size, so none amplifies another. */
struct rdgram_wire_handshake {
	struct rdgram_wire_header header;
	__be64	cid;		/* the sender's half of the conversation id */
	__be64	id;		/* the sender's endpoint id */
	__be64	cookie;
	__be32	features;	/* RDGRAM_WIRE_*; unknown bits are ignored */
	__be32	mtu;		/* largest packet that the sender can receive */
	__be64	mac;		/* of all the above, under the endpoint key */
} __packed;

/*
 * A path's id has its flow in the low bits, then the id of its address at the end with the
 * greater half of the conversation id, then that at the other end. Its FRAMES packets have
 * the conversation id XOR that.
 */
#define RDGRAM_PATH_FLOW_BITS	4
#define RDGRAM_PATH_END_BITS	14

/* PATH: a challenge, an answer, or both. The header has the path's id as its number. */
struct rdgram_wire_path {
	struct rdgram_wire_header header;
	struct rdgram_wire_token {
		__be64	secret;		/* 0 if there is none */
		__be64	time;		/* in the challenger's own terms */
	} __packed challenge, answer;
	__be16	entropy;	/* of a further flow, which the answer takes too */
	__be16	reserved;
	__be32	mtu;		/* these two as in a handshake */
	__be64	mac;
} __packed;

enum rdgram_frame_type {
	RDGRAM_FRAME_PAD,	/* the rest of the packet means nothing */
	RDGRAM_FRAME_ACK,
	RDGRAM_FRAME_DATA,
	RDGRAM_FRAME_STATUS,
	RDGRAM_FRAME_ABORT,
	RDGRAM_FRAME_CLOSE,
	RDGRAM_FRAME_SKIP,	/* only in answer to RDGRAM_ACK_RECALL */
	RDGRAM_FRAME_DRAIN,
	RDGRAM_FRAME_ADDRESSES,
};

#define RDGRAM_ACK_RANGES	12
#define RDGRAM_ACK_RECALL	0x01	/* please skip unused credit */
#define RDGRAM_ACK_HOLD		0x02	/* please send envelopes alone */

/* Followed by @ranges of struct rdgram_wire_range, highest first. */
struct rdgram_wire_ack {
	u8	type;
	u8	ranges;
	u8	stall;		/* RDGRAM_STALL_* that holds up the receiver */
	u8	flags;
	__be32	delay_us;
	__be32	ce_count;	/* packets seen with a congestion mark */
	__be64	accepted;	/* every message below this is accepted */
	__be64	credit;		/* envelopes below this may be sent */
} __packed;

struct rdgram_wire_range {
	__be32	last;
	__be32	count;
} __packed;

#define RDGRAM_DATA_ENVELOPE	0x01
#define RDGRAM_DATA_PART	0x02
#define RDGRAM_DATA_TAG		0x04
#define RDGRAM_DATA_IMM		0x08
#define RDGRAM_DATA_KIND_SHIFT	4

/* The rest of those flags. The three in the middle are requests, and their tag is a key. */
enum rdgram_msg_kind {
	RDGRAM_MSG_PLAIN,
	RDGRAM_MSG_PLACED,	/* if it has a receive, it is accepted only once it is copied */
	RDGRAM_MSG_WRITE,
	RDGRAM_MSG_READ,	/* it is empty, and its immediate data is the length to read */
	RDGRAM_MSG_ATOMIC,	/* its immediate data is RDGRAM_WIRE_ATOMIC_* */
	RDGRAM_MSG_REPLY,	/* this is told by its number, and not by flags */
};

/* Below these are the count of words in 16 bits, their width in 8, and RDGRAM_ATOMIC_* in 8. */
#define RDGRAM_WIRE_ATOMIC_FETCH	BIT_ULL(32)
#define RDGRAM_WIRE_ATOMIC_BIG_ENDIAN	BIT_ULL(33)	/* the operands and the results are */

/* A reply has the number of its request, with this bit. */
#define RDGRAM_SEQ_REPLY	BIT_ULL(63)

static inline bool rdgram_seq_is_reply(u64 seq)
{
	return seq & RDGRAM_SEQ_REPLY;
}

/*
 * Followed by a __be64 each for the offset (PART), the message's length (PART and ENVELOPE),
 * the tag (TAG), immediate data (IMM) and a request's place in its region, then by the payload.
 */
struct rdgram_wire_data {
	u8	type;
	u8	flags;
	__be16	len;
	__be64	seq;
} __packed;

#define RDGRAM_DATA_HEADER_MAX	(sizeof(struct rdgram_wire_data) + 5 * sizeof(__be64))

#define RDGRAM_STATUS_RESEND	0x01	/* the unasked part was refused, or held */
#define RDGRAM_STATUS_FINAL	0x02	/* it will never be accepted */
#define RDGRAM_STATUS_BEGUN	0x04	/* it is a request that may have had some effect */

/* Why a request has a FINAL STATUS. */
enum rdgram_denial {
	RDGRAM_DENIAL_NONE,
	RDGRAM_DENIAL_KEY,
	RDGRAM_DENIAL_RIGHTS,
	RDGRAM_DENIAL_RANGE,
	RDGRAM_DENIAL_ALIGNMENT,
	RDGRAM_DENIAL_FAULT,
	RDGRAM_NR_DENIALS
};

/* Message @seq is not yet accepted; those between it and @next are. */
struct rdgram_wire_status {
	u8	type;
	u8	flags;
	u8	denial;
	u8	reserved;
	__be64	seq;
	__be64	next;
	__be64	grant;
} __packed;

#define RDGRAM_CLOSE_DIED	0x01
#define RDGRAM_ABORT_ASK	0x01	/* unless it is accepted, answer with a FINAL STATUS */

/*
 * ABORT: message @seq is withdrawn. CLOSE: none from @seq on was accepted.
 * SKIP: the next message is @seq, and all earlier ones were accepted.
 * DRAIN: none from @seq on will be accepted.
 */
struct rdgram_wire_seq {
	u8	type;
	u8	flags;
	__be16	reserved;
	__be64	seq;
} __packed;

/* The address that the handshake used, whose id is 0, is gone. */
#define RDGRAM_ADDRESSES_FIRST_GONE	0x01

/* All the sender's other addresses: @count of struct rdgram_wire_address follow. */
struct rdgram_wire_addresses {
	u8	type;
	u8	flags;
	u8	count;
	u8	reserved;
	__be32	version;	/* a later list has a greater one */
} __packed;

struct rdgram_wire_address {
	u8	link;		/* RDGRAM_LINK_* */
	u8	ip_version;	/* 4 or 6 */
	__be16	port;
	__be16	id;		/* never used for another */
	__be16	reserved;
	u8	ip[16];
} __packed;

/* The longest frame, less any payload or addresses. */
#define RDGRAM_FRAME_MAX \
	(sizeof(struct rdgram_wire_ack) + RDGRAM_ACK_RANGES * sizeof(struct rdgram_wire_range))

/* A DATA frame in host form. */
struct rdgram_data {
	u64	seq;
	u64	offset;
	u64	total;
	u64	tag;
	u64	imm;
	u64	address;	/* only in a request */
	u32	len;
	u8	flags;
};

static inline u8 rdgram_wire_kind(u8 flags)
{
	return flags >> RDGRAM_DATA_KIND_SHIFT;
}

static inline bool rdgram_wire_is_request(u8 flags)
{
	return flags >= RDGRAM_MSG_WRITE << RDGRAM_DATA_KIND_SHIFT;
}

static inline u32 rdgram_wire_data_size(u8 flags)
{
	u32 words = !!(flags & RDGRAM_DATA_TAG) + !!(flags & RDGRAM_DATA_IMM) +
		    rdgram_wire_is_request(flags);

	if (flags & RDGRAM_DATA_PART)
		words += 1 + !!(flags & RDGRAM_DATA_ENVELOPE);
	return sizeof(struct rdgram_wire_data) + words * sizeof(__be64);
}

static inline void rdgram_wire_put_header(void *to, u8 type, u32 len, u32 number, u64 conv)
{
	struct rdgram_wire_header *header = to;

	header->version = RDGRAM_WIRE_VERSION;
	header->type = type;
	header->len = cpu_to_be16(len);
	header->number = cpu_to_be32(number);
	header->conv = cpu_to_be64(conv);
}

/* The full packet number that is nearest to @near and ends in @wire. */
static inline u64 rdgram_wire_expand(__be32 wire, u64 near)
{
	return near + (s32)(be32_to_cpu(wire) - (u32)near);
}

u32 rdgram_wire_put_data(void *to, const struct rdgram_data *data);
int rdgram_wire_get_data(struct rdgram_data *data, const void *from, u32 room);
void rdgram_wire_put_seq(void *to, u8 type, u8 flags, u64 seq);

#endif
