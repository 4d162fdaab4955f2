/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The ABI of /dev/rdgram: ring layout and ioctls.
 *
 * Reserved fields and unknown flags must be zero. A struct that starts with
 * its size may grow: the kernel takes a longer one if the part that it does
 * not know is zero (E2BIG otherwise), and refuses one that is shorter than
 * the first release's (EINVAL). Deadlines are absolute CLOCK_MONOTONIC
 * nanoseconds.
 */
#ifndef _UAPI_LINUX_RDGRAM_H
#define _UAPI_LINUX_RDGRAM_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define RDGRAM_ABI_VERSION	1

#define RDGRAM_FOREVER		(~0ULL)	/* a deadline that never passes */
#define RDGRAM_ANY_PEER		0
#define RDGRAM_IOV_MAX		16
#define RDGRAM_KEY_MAX		1024
#define RDGRAM_ADDRESSES_MAX	8	/* of an endpoint, or to try for a peer */
#define RDGRAM_FLOWS_MAX	8

#define RDGRAM_LINK_UDP		1
#define RDGRAM_LINK_RDMA	2

/**
 * struct rdgram_addr - where an endpoint is
 * @link:	RDGRAM_LINK_*
 * @family:	AF_INET or AF_INET6
 * @port:	in host byte order; 0 picks a free one when binding
 * @scope:	interface index for a link-local IPv6 address, otherwise 0
 * @ip:		in network byte order; IPv4 takes four bytes and zeroes the rest
 * @id:		the endpoint's id, or 0 for whoever is at the address
 * @reserved:	zero
 */
struct rdgram_addr {
	__u8	link;
	__u8	family;
	__u16	port;
	__u32	scope;
	__u8	ip[16];
	__u64	id;
	__u64	reserved[2];
};

#define RDGRAM_OP_SEND		1
#define RDGRAM_OP_RECV		2
#define RDGRAM_OP_PEEK		3
#define RDGRAM_OP_CANCEL	4
#define RDGRAM_OP_FLUSH		5	/* in completions only */
#define RDGRAM_OP_CANCEL_SEND	6
/* One-sided operations, on a peer's region. To limits, flushes and cancels they are sends. */
#define RDGRAM_OP_WRITE		7
#define RDGRAM_OP_READ		8
#define RDGRAM_OP_ATOMIC	9
#define RDGRAM_OP_WRITTEN	10	/* in completions only: a peer's write with RDGRAM_F_DATA */

/* send, receive, peek: match by tag; untagged messages match only each other */
#define RDGRAM_F_TAGGED		(1U << 0)
/* send, write: @data travels with the message; completion: @data is valid */
#define RDGRAM_F_DATA		(1U << 1)
/* send, receive, write, read: @buf points to @len struct iovec */
#define RDGRAM_F_IOVEC		(1U << 2)
/* send, write, atomic with no results: complete as soon as the data is copied */
#define RDGRAM_F_BUFFERED	(1U << 3)
/* send, receive, one-sided: show a completion only on failure */
#define RDGRAM_F_QUIET		(1U << 4)
/* peek: wait for a message instead of giving ENOMSG; cancel of a send: ask the receiver */
#define RDGRAM_F_WAIT		(1U << 5)
/* peek: take the message out of matching; receive: take the one claimed; completion: a pool has */
#define RDGRAM_F_CLAIM		(1U << 6)
/* receive: throw the message away, and have no buffer; cancel: throw it away when it comes */
#define RDGRAM_F_DROP		(1U << 7)
/* receive, read, atomic: a few bytes may come in a struct rdgram_inline; completion: they have */
#define RDGRAM_F_INLINE		(1U << 8)
/* receive: take messages, one behind the other, until less than @data bytes are left */
#define RDGRAM_F_POOL		(1U << 9)
/* completion: for a message of a pool, or with EXFULL for none; the pool's own is to come */
#define RDGRAM_F_MORE		(1U << 10)
/* send, one-sided: it and all later ones to the peer wait until the earlier ones are complete */
#define RDGRAM_F_FENCE		(1U << 11)
/* send: if a receive has matched the message, it is delivered only once it is in that buffer */
#define RDGRAM_F_PLACED		(1U << 12)

/**
 * struct rdgram_sqe - one operation; every field is input, unused ones are 0
 * @opcode:	RDGRAM_OP_*
 * @reserved:	zero
 * @flags:	RDGRAM_F_*
 * @endpoint:	may be 0 when @peer is given, and for a cancel of a receive
 * @cookie:	comes back in the completion; for a cancel, the one to cancel
 * @peer:	destination, or the source to match (RDGRAM_ANY_PEER for all)
 * @buf:	the buffer's address; atomic: that of a struct rdgram_atomic
 * @len:	its length in bytes, or the number of iovecs; atomic: 0
 * @tag:	with RDGRAM_F_TAGGED; one-sided: the region's key
 * @ignore:	with RDGRAM_F_TAGGED, bits of @tag that need not match;
 *		one-sided: the offset in the region
 * @data:	send, write: immediate data; receive with RDGRAM_F_CLAIM: the token;
 *		pool: the least room that it goes on with
 */
struct rdgram_sqe {
	__u8	opcode;
	__u8	reserved;
	__u16	flags;
	__u32	endpoint;
	__u64	cookie;
	__u64	peer;
	__u64	buf;
	__u64	len;
	__u64	tag;
	__u64	ignore;
	__u64	data;
};

/* The most bytes of a region that one atomic covers. */
#define RDGRAM_ATOMIC_BYTES	2048

/* What becomes of each word. */
#define RDGRAM_ATOMIC_LOAD	1	/* nothing, and there are no operands */
#define RDGRAM_ATOMIC_SWAP	2
#define RDGRAM_ATOMIC_CSWAP	3	/* swap, if it equals its comparand */
#define RDGRAM_ATOMIC_ADD	4
#define RDGRAM_ATOMIC_AND	5
#define RDGRAM_ATOMIC_OR	6
#define RDGRAM_ATOMIC_XOR	7
#define RDGRAM_ATOMIC_MIN	8	/* these two take words as signed */
#define RDGRAM_ATOMIC_MAX	9
#define RDGRAM_ATOMIC_UMIN	10
#define RDGRAM_ATOMIC_UMAX	11

/**
 * struct rdgram_atomic - an update of consecutive words, each of them atomic
 * @size:	sizeof this struct
 * @op:		RDGRAM_ATOMIC_*
 * @width:	of a word: 1, 2, 4 or 8 bytes. Words are aligned in the target's memory.
 * @count:	of words, at least 1
 * @operands:	address of @count words
 * @comparands:	likewise for RDGRAM_ATOMIC_CSWAP, and otherwise 0
 * @results:	address for the @count words as they were, or 0
 *
 * All but the memory at @results is read at submission.
 */
struct rdgram_atomic {
	__u32	size;
	__u8	op;
	__u8	width;
	__u16	count;
	__u64	operands;
	__u64	comparands;
	__u64	results;
};

/* What became of a send. A one-sided operation that is delivered has taken effect, once. */
#define RDGRAM_OUTCOME_NONE		0	/* not a send */
#define RDGRAM_OUTCOME_DELIVERED	1	/* the receiving host holds it */
#define RDGRAM_OUTCOME_BUFFERED		2	/* copied; a flush tells the rest */
#define RDGRAM_OUTCOME_NEVER		3	/* certainly not delivered */
#define RDGRAM_OUTCOME_UNKNOWN		4

/**
 * struct rdgram_cqe - one completion; every field is output
 * @cookie:	from the operation; for RDGRAM_OP_WRITTEN, the region's context
 * @status:	0 or a negative errno
 * @opcode:	RDGRAM_OP_*
 * @outcome:	RDGRAM_OUTCOME_*
 * @flags:	RDGRAM_F_TAGGED and RDGRAM_F_DATA, as the message has them; from a pool,
 *		RDGRAM_F_MORE and RDGRAM_F_CLAIM; in the ring also RDGRAM_F_INLINE
 * @peer:	the peer, or 0 if the operation never had one
 * @context:	that peer's context
 * @tag:	the message's tag, or the region's key
 * @data:	its immediate data
 * @len:	its true length, also on truncation and peek; at a pool's end, the bytes used
 * @token:	names a message that a peek or a pool has claimed; for another from a
 *		pool, and for RDGRAM_OP_WRITTEN, its address; in the ring, see also
 *		struct rdgram_inline
 * @endpoint:	the local endpoint
 * @reserved:	zero today
 */
struct rdgram_cqe {
	__u64	cookie;
	__s32	status;
	__u8	opcode;
	__u8	outcome;
	__u16	flags;
	__u64	peer;
	__u64	context;
	__u64	tag;
	__u64	data;
	__u64	len;
	__u64	token;
	__u32	endpoint;
	__u32	reserved[3];
};

/* The longest message that RDGRAM_F_INLINE applies to: without an arena, and with one. */
#define RDGRAM_INLINE_SIZE	128
#define RDGRAM_ARENA_INLINE_SIZE	4096

/**
 * struct rdgram_inline - data that whoever reaps a completion has to copy
 * @buf:	the receive's buffer, or the message's place in its pool
 * @len:	how much of @data belongs there
 * @reserved:	zero today
 * @data:	the start of the message
 *
 * There is one for each slot of the completion ring. It is valid if the
 * completion in that slot has RDGRAM_F_INLINE. If its token is not 0, the bytes
 * are not in @data but in the arena, at that offset of the mapping.
 */
struct rdgram_inline {
	__u64	buf;
	__u32	len;
	__u32	reserved;
	__u8	data[RDGRAM_INLINE_SIZE];
};

/* Bits of the flags word in the shared page. Only the kernel writes it. */
#define RDGRAM_RING_NEED_ENTER	(1U << 0)	/* data waits to be copied */
#define RDGRAM_RING_REAP_ENTER	(1U << 1)	/* enter after moving cq_head */
#define RDGRAM_RING_EVENT	(1U << 2)	/* an event waits */

/* What a module can do beyond the first release. */
#define RDGRAM_FEATURE_TRAFFIC_CLASS	(1ULL << 0)	/* an endpoint's dscp and priority */
#define RDGRAM_FEATURE_PATIENT		(1ULL << 1)	/* RDGRAM_ENDPOINT_PATIENT */
#define RDGRAM_FEATURE_ARENA		(1ULL << 2)	/* a queue's arena_size */
#define RDGRAM_FEATURE_QUIET		(1ULL << 3)	/* RDGRAM_ENDPOINT_QUIET */
/*
 * RDGRAM_OP_CANCEL_SEND, a cancel's RDGRAM_F_DROP, RDGRAM_F_POOL, RDGRAM_ENDPOINT_SHARED, the flags
 * of set-up and look-up, RDGRAM_ENTER_SEEN, RDGRAM_IOC_ENDPOINT_DRAIN and RDGRAM_IOC_READABLE
 */
#define RDGRAM_FEATURE_SERVERS		(1ULL << 4)
/* Regions, one-sided operations, RDGRAM_F_FENCE and RDGRAM_F_PLACED */
#define RDGRAM_FEATURE_REGIONS		(1ULL << 5)
/* An endpoint's flows, RDGRAM_ENDPOINT_PATH_EVENTS, and the ioctls on addresses and paths */
#define RDGRAM_FEATURE_PATHS		(1ULL << 6)

/* An event makes the queue readable, for loops that cannot wait for POLLPRI. */
#define RDGRAM_SETUP_READABLE_EVENTS	(1U << 1)

/**
 * struct rdgram_setup - RDGRAM_IOC_SETUP: make the rings
 * @size:		in: sizeof this struct
 * @flags:		in: RDGRAM_SETUP_*
 * @sq_entries:		in, out: rounded up to a power of two
 * @cq_entries:		in, out: rounded up to a power of two
 * @send_limit:		in, out: sends that are pending or not yet reaped
 * @recv_limit:		in, out: receives and peeks, likewise
 * @peer_send_limit:	in, out: sends pending to one peer
 * @abi_version:	out: RDGRAM_ABI_VERSION
 * @features:		out: RDGRAM_FEATURE_*
 * @buffered_max:	out: a buffered send up to this size is copied in enter
 * @map_size:		out: bytes to mmap, shared, at offset 0
 * @sq_head_off:	out: offset of a __u32 that the kernel advances
 * @sq_tail_off:	out: offset of a __u32 that the process advances
 * @cq_head_off:	out: offset of a __u32 that the process advances
 * @cq_tail_off:	out: offset of a __u32 that the kernel advances
 * @flags_off:		out: offset of a __u32 of RDGRAM_RING_*
 * @sqes_off:		out: offset of the submission entries
 * @cqes_off:		out: offset of the completion entries
 * @inlines_off:	out: offset of their struct rdgram_inline
 * @arena_size:		in, out: bytes of the mapping for longer inline messages,
 *			rounded up to a power of two; by default there are none
 * @reserved:		zero
 *
 * An input of 0 asks for the default. The last two need RDGRAM_FEATURE_ARENA,
 * and @size may end before them.
 */
struct rdgram_setup {
	__u32	size;
	__u32	flags;
	__u32	sq_entries;
	__u32	cq_entries;
	__u32	send_limit;
	__u32	recv_limit;
	__u32	peer_send_limit;
	__u32	abi_version;
	__u64	features;
	__u32	buffered_max;
	__u32	map_size;
	__u32	sq_head_off;
	__u32	sq_tail_off;
	__u32	cq_head_off;
	__u32	cq_tail_off;
	__u32	flags_off;
	__u32	sqes_off;
	__u32	cqes_off;
	__u32	inlines_off;
	__u32	arena_size;
	__u32	reserved;
};

#define RDGRAM_ENTER_SUBMIT	(1U << 0)
/* A completion is ready once cq_tail differs from @seen, even if another thread has reaped it. */
#define RDGRAM_ENTER_SEEN	(1U << 1)

/* What a wait can wait for. */
#define RDGRAM_READY_COMPLETION	(1U << 0)
#define RDGRAM_READY_EVENT	(1U << 1)
#define RDGRAM_READY_ROOM	(1U << 2)	/* retry what got EAGAIN */
/* These end any wait, unasked. */
#define RDGRAM_READY_WOKEN	(1U << 3)	/* RDGRAM_IOC_WAKE */
#define RDGRAM_READY_CLOSED	(1U << 4)	/* an endpoint closed meanwhile */

/**
 * struct rdgram_enter - RDGRAM_IOC_ENTER: submit, copy waiting data, wait
 * @size:	in: sizeof this struct
 * @flags:	in: RDGRAM_ENTER_*
 * @deadline:	in: for the wait
 * @wait:	in: RDGRAM_READY_* to wait for, or 0 not to wait
 * @ready:	out: RDGRAM_READY_* that ended the wait
 * @refused:	out: 0, or why the entry at sq_head was refused (negative errno)
 * @reserved:	zero
 * @seen:	in: with RDGRAM_ENTER_SEEN, a value that cq_head has had
 * @reserved2:	zero
 *
 * The last two need RDGRAM_FEATURE_SERVERS, and @size may end before them.
 *
 * Submission stops at a refused entry and leaves it in the ring, and the call
 * does not wait. The process may then move sq_tail back to sq_head. A NULL
 * argument only copies waiting data.
 */
struct rdgram_enter {
	__u32	size;
	__u32	flags;
	__u64	deadline;
	__u32	wait;
	__u32	ready;
	__s32	refused;
	__u32	reserved;
	__u32	seen;
	__u32	reserved2;
};

/* A handshake rides out the network's errors as a live peer does. */
#define RDGRAM_ENDPOINT_PATIENT	(1U << 0)
/* Probe a peer only while a send, a receive for it alone, or a part of a message waits for it. */
#define RDGRAM_ENDPOINT_QUIET	(1U << 1)
/* Share the address with other endpoints of this user that have the flag. */
#define RDGRAM_ENDPOINT_SHARED	(1U << 2)
/* Raise RDGRAM_EVENT_PATH_UP and RDGRAM_EVENT_PATH_DOWN. */
#define RDGRAM_ENDPOINT_PATH_EVENTS	(1U << 3)

/**
 * struct rdgram_endpoint_opts - settings of an endpoint; 0 asks for the default
 * @size:		sizeof this struct
 * @flags:		RDGRAM_ENDPOINT_*
 * @budget:		bytes of messages to buffer while no receive is posted
 * @window:		bytes in transit, granted by it or copied for one peer
 * @max_peers:		newcomers past this are refused as busy
 * @max_envelopes:	unreceived messages from one peer before it has to wait
 * @peer_timeout_ms:	silence after which a peer has ended
 * @stall_ms:		lack of progress after which a stall event is raised
 * @key_len:		bytes at @key, at most RDGRAM_KEY_MAX; 0 for no key
 * @key:		address of a secret that both ends must share
 * @ignore_hint:	tag bits that receives usually ignore; affects only speed
 * @dscp:		for its packets, 0 to 63; 0 leaves the link's default
 * @priority:		as SO_PRIORITY, on the udp link
 * @flows:		to spread data over between two udp addresses, up to RDGRAM_FLOWS_MAX
 * @reserved:		zero
 *
 * @dscp and @priority need RDGRAM_FEATURE_TRAFFIC_CLASS, and @flows needs
 * RDGRAM_FEATURE_PATHS. @size may end before any of them.
 */
struct rdgram_endpoint_opts {
	__u32	size;
	__u32	flags;
	__u64	budget;
	__u32	window;
	__u32	max_peers;
	__u32	max_envelopes;
	__u32	peer_timeout_ms;
	__u32	stall_ms;
	__u32	key_len;
	__u64	key;
	__u64	ignore_hint;
	__u32	dscp;
	__u32	priority;
	__u32	flows;
	__u32	reserved;
};

/**
 * struct rdgram_endpoint_open - RDGRAM_IOC_ENDPOINT_OPEN
 * @size:	in: sizeof this struct
 * @endpoint:	out: its number, never 0 and never reused on this queue
 * @opts:	in: address of a struct rdgram_endpoint_opts, or 0
 * @addr:	in: what to bind, with id 0; out: the endpoint's name
 */
struct rdgram_endpoint_open {
	__u32			size;
	__u32			endpoint;
	__u64			opts;
	struct rdgram_addr	addr;
};

/**
 * struct rdgram_endpoint_address - RDGRAM_IOC_ADDRESS_ADD and RDGRAM_IOC_ADDRESS_DROP
 * @size:	in: sizeof this struct
 * @endpoint:	in
 * @addr:	in: on any link, and no wildcard when adding; the id is ignored;
 *		out, when adding: with its port and the endpoint's id
 *
 * Any address can be dropped but the last. The endpoint's name stays as it is.
 */
struct rdgram_endpoint_address {
	__u32			size;
	__u32			endpoint;
	struct rdgram_addr	addr;
};

/**
 * struct rdgram_endpoint_info - RDGRAM_IOC_ENDPOINT_QUERY
 * @size:		in: sizeof this struct
 * @endpoint:		in
 * @addr:		out: its name, with port and id
 * @budget:		out: in force, which a memory cgroup can lower
 * @buffered:		out: bytes of the budget that are taken
 * @messages:		out: messages that wait for a receive
 * @peers:		out: peers that count against @max_peers
 * @status:		out: 0, or -ENODEV once its last device has gone
 * @window:		out: as in struct rdgram_endpoint_opts
 * @max_peers:		out: likewise
 * @max_envelopes:	out: likewise
 * @peer_timeout_ms:	out: likewise
 * @stall_ms:		out: likewise
 */
struct rdgram_endpoint_info {
	__u32			size;
	__u32			endpoint;
	struct rdgram_addr	addr;
	__u64			budget;
	__u64			buffered;
	__u32			messages;
	__u32			peers;
	__s32			status;
	__u32			window;
	__u32			max_peers;
	__u32			max_envelopes;
	__u32			peer_timeout_ms;
	__u32			stall_ms;
};

/* Pass over peers that have ended or are draining. */
#define RDGRAM_LOOKUP_USABLE	(1U << 0)

/**
 * struct rdgram_peer_lookup - RDGRAM_IOC_PEER_LOOKUP: get a handle, send nothing
 * @size:	in: sizeof this struct
 * @endpoint:	in
 * @addr:	in
 * @peer:	out: never 0 and never reused on this queue
 * @flags:	in: RDGRAM_LOOKUP_*
 * @reserved:	zero
 *
 * The last two need RDGRAM_FEATURE_SERVERS, and @size may end before them.
 */
struct rdgram_peer_lookup {
	__u32			size;
	__u32			endpoint;
	struct rdgram_addr	addr;
	__u64			peer;
	__u32			flags;
	__u32			reserved;
};

/**
 * struct rdgram_peer_address - RDGRAM_IOC_PEER_ADDRESS: another place to look for a peer
 * @size:	in: sizeof this struct
 * @reserved:	zero
 * @peer:	in: looked up with its id. One that has been reached ignores this.
 * @addr:	in: the id is ignored
 *
 * The handshake asks at all its addresses, and goes on where that id answers first.
 */
struct rdgram_peer_address {
	__u32			size;
	__u32			reserved;
	__u64			peer;
	struct rdgram_addr	addr;
};

/**
 * struct rdgram_peer_context - RDGRAM_IOC_PEER_CONTEXT
 * @size:	in: sizeof this struct
 * @reserved:	zero
 * @peer:	in
 * @context:	in: shown in the peer's later completions and events
 */
struct rdgram_peer_context {
	__u32	size;
	__u32	reserved;
	__u64	peer;
	__u64	context;
};

#define RDGRAM_PEER_IDLE	0	/* looked up, not yet used */
#define RDGRAM_PEER_CONNECTING	1
#define RDGRAM_PEER_LIVE	2
#define RDGRAM_PEER_ENDED	3

#define RDGRAM_STALL_NONE	0
#define RDGRAM_STALL_NO_RECEIVE	1	/* none posted, and a limit there is reached */
#define RDGRAM_STALL_NO_ACK	2
#define RDGRAM_STALL_NO_MEMORY	3	/* at either end */
#define RDGRAM_STALL_PAGE_FAULT	4	/* in a buffer at either end */

/**
 * struct rdgram_peer_info - RDGRAM_IOC_PEER_QUERY
 * @size:		in: sizeof this struct
 * @endpoint:		out
 * @peer:		in
 * @context:		out
 * @addr:		out: with the id, once that is known
 * @state:		out: RDGRAM_PEER_*
 * @status:		out: why it ended (negative errno), or 0
 * @stall:		out: RDGRAM_STALL_*
 * @mtu:		out: largest packet in use, without the link's headers
 * @sends:		out: sends pending
 * @messages:		out: its messages that are not yet received
 * @rtt_ns:		out: smoothed round-trip time
 * @window:		out: congestion window in bytes
 * @retransmits:	out: packets that carried data again
 */
struct rdgram_peer_info {
	__u32			size;
	__u32			endpoint;
	__u64			peer;
	__u64			context;
	struct rdgram_addr	addr;
	__u32			state;
	__s32			status;
	__u32			stall;
	__u32			mtu;
	__u32			sends;
	__u32			messages;
	__u64			rtt_ns;
	__u64			window;
	__u64			retransmits;
};

#define RDGRAM_PATH_NEW		0	/* it has never answered a challenge */
#define RDGRAM_PATH_LIVE	1
#define RDGRAM_PATH_SPARE	2	/* it has answered, but data goes by others */
#define RDGRAM_PATH_DEAD	3	/* it has fallen silent, and is probed */
#define RDGRAM_PATH_RETIRED	4	/* one of its addresses is gone */

/**
 * struct rdgram_path_info - RDGRAM_IOC_PATH_QUERY; ENOENT past a peer's last path
 * @size:	in: sizeof this struct
 * @index:	in: from 0
 * @peer:	in
 * @id:		out: the same at both ends; 0 for the path of the handshake
 * @state:	out: RDGRAM_PATH_*
 * @local:	out: without an id
 * @remote:	out: likewise
 * @flow:	out: 0, or which further flow it is between those addresses
 * @mtu:	out: as in struct rdgram_peer_info
 * @rtt_ns:	out: likewise
 * @window:	out: likewise
 * @packets:	out: numbered packets sent, which show its share
 * @lost:	out: of those; it wraps at 2^32
 */
struct rdgram_path_info {
	__u32			size;
	__u32			index;
	__u64			peer;
	__u32			id;
	__u32			state;
	struct rdgram_addr	local;
	struct rdgram_addr	remote;
	__u32			flow;
	__u32			mtu;
	__u64			rtt_ns;
	__u64			window;
	__u64			packets;
	__u64			lost;
};

/* What peers may do. An atomic needs the first for its results, and the second unless it loads. */
#define RDGRAM_REGION_READ		(1U << 0)
#define RDGRAM_REGION_WRITE		(1U << 1)
/* The caller chooses the key. Otherwise it is random. */
#define RDGRAM_REGION_KEY		(1U << 2)
/* Raise RDGRAM_EVENT_REGION_READ and RDGRAM_EVENT_REGION_WRITTEN. */
#define RDGRAM_REGION_EVENTS		(1U << 3)

/**
 * struct rdgram_region - RDGRAM_IOC_REGION_REGISTER and RDGRAM_IOC_REGION_DEREGISTER
 * @size:	in: sizeof this struct
 * @flags:	in: RDGRAM_REGION_*
 * @endpoint:	in: whose peers may use it
 * @reserved:	zero
 * @addr:	in: where it starts. Its pages are not pinned, and need not be mapped.
 * @len:	in
 * @key:	in: with RDGRAM_REGION_KEY, and otherwise 0; out: its name for peers
 * @context:	in: shown in its events and completions
 *
 * Deregistering reads only @endpoint and @key. When it returns, the memory is no longer touched.
 */
struct rdgram_region {
	__u32	size;
	__u32	flags;
	__u32	endpoint;
	__u32	reserved;
	__u64	addr;
	__u64	len;
	__u64	key;
	__u64	context;
};

#define RDGRAM_FLUSH_ASYNC	(1U << 0)	/* report through a completion */

/**
 * struct rdgram_flush - RDGRAM_IOC_FLUSH: wait for the sends submitted so far
 * @size:	in: sizeof this struct
 * @flags:	in: RDGRAM_FLUSH_*
 * @endpoint:	in: with @peer 0, all of its peers; both 0, the whole queue
 * @reserved:	zero
 * @peer:	in
 * @deadline:	in: for a blocking flush
 * @cookie:	in: for the completion of RDGRAM_FLUSH_ASYNC
 * @mark:	in, out: 0 at first; pass it back to wait for the same sends
 */
struct rdgram_flush {
	__u32	size;
	__u32	flags;
	__u32	endpoint;
	__u32	reserved;
	__u64	peer;
	__u64	deadline;
	__u64	cookie;
	__u64	mark;
};

/**
 * struct rdgram_discard - RDGRAM_IOC_DISCARD: abandon peers
 * @size:	in: sizeof this struct
 * @endpoint:	in: with @peer 0, all of its peers
 * @peer:	in
 * @position:	out: once this many completions are reaped, none names them
 */
struct rdgram_discard {
	__u32	size;
	__u32	endpoint;
	__u64	peer;
	__u64	position;
};

#define RDGRAM_EVENT_PEER_ENDED		1
#define RDGRAM_EVENT_PEER_STALLED	2
#define RDGRAM_EVENT_PEER_LIMIT		3	/* newcomers were refused */
#define RDGRAM_EVENT_ENDPOINT_ENDED	4	/* its last device went away */
#define RDGRAM_EVENT_ENDPOINT_DRAINED	5	/* it holds no message, and its peers know */
#define RDGRAM_EVENT_REGION_READ	6	/* by reads, and atomics with results */
#define RDGRAM_EVENT_REGION_WRITTEN	7	/* by writes, and atomics without */
#define RDGRAM_EVENT_PATH_UP		8	/* a further one has answered, or one is back */
#define RDGRAM_EVENT_PATH_DOWN		9	/* it is dead or retired; the peer has not ended */

/**
 * struct rdgram_event - RDGRAM_IOC_GET_EVENT; EAGAIN when there is none
 * @size:	in: sizeof this struct
 * @type:	out: RDGRAM_EVENT_*
 * @status:	out: why it ended (negative errno); 0 for a stall
 * @stall:	out: RDGRAM_STALL_*
 * @endpoint:	out
 * @messages:	out: messages from the peer that can still be received
 * @peer:	out: 0 in an endpoint's or a region's event
 * @context:	out: the peer's, or the region's
 * @position:	out: once this many completions are reaped, so are those of all
 *		operations that were pending on the peer when it ended, or of
 *		all messages that a drained endpoint accepted
 * @count:	out: sends that failed with the peer, buffered and quiet ones
 *		too; handshakes refused since the last limit event; with
 *		RDGRAM_STALL_NO_RECEIVE, sends that wait for the peer's limit of
 *		envelopes, so 0 if it is only its budget that is full;
 *		operations that a region has served since its last such event;
 *		a path's id
 * @addr:	out: the peer's address, the endpoint's, or a path's remote one
 */
struct rdgram_event {
	__u32			size;
	__u32			type;
	__s32			status;
	__u32			stall;
	__u32			endpoint;
	__u32			messages;
	__u64			peer;
	__u64			context;
	__u64			position;
	__u64			count;
	struct rdgram_addr	addr;
};

/* The numbers encode no size, so that the structs can grow. */
#define RDGRAM_IOC_MAGIC		0xD7
#define RDGRAM_IOC_SETUP		_IO(RDGRAM_IOC_MAGIC, 0x00)
#define RDGRAM_IOC_ENTER		_IO(RDGRAM_IOC_MAGIC, 0x01)
#define RDGRAM_IOC_WAKE			_IO(RDGRAM_IOC_MAGIC, 0x02) /* 0 */
#define RDGRAM_IOC_SHUTDOWN		_IO(RDGRAM_IOC_MAGIC, 0x03) /* 0 */
#define RDGRAM_IOC_ENDPOINT_OPEN	_IO(RDGRAM_IOC_MAGIC, 0x04)
#define RDGRAM_IOC_ENDPOINT_CLOSE	_IO(RDGRAM_IOC_MAGIC, 0x05) /* its number */
#define RDGRAM_IOC_ENDPOINT_QUERY	_IO(RDGRAM_IOC_MAGIC, 0x06)
#define RDGRAM_IOC_PEER_LOOKUP		_IO(RDGRAM_IOC_MAGIC, 0x07)
#define RDGRAM_IOC_PEER_CONTEXT		_IO(RDGRAM_IOC_MAGIC, 0x08)
#define RDGRAM_IOC_PEER_QUERY		_IO(RDGRAM_IOC_MAGIC, 0x09)
#define RDGRAM_IOC_FLUSH		_IO(RDGRAM_IOC_MAGIC, 0x0a)
#define RDGRAM_IOC_DISCARD		_IO(RDGRAM_IOC_MAGIC, 0x0b)
#define RDGRAM_IOC_GET_EVENT		_IO(RDGRAM_IOC_MAGIC, 0x0c)
/* Enter with RDGRAM_ENTER_SUBMIT alone. Takes 0, and fails with what was refused. */
#define RDGRAM_IOC_SUBMIT		_IO(RDGRAM_IOC_MAGIC, 0x0d)
#define RDGRAM_IOC_ENDPOINT_DRAIN	_IO(RDGRAM_IOC_MAGIC, 0x0e) /* its number */
/* 1 keeps the queue readable, for completions that a library has taken and holds; 0 ends that. */
#define RDGRAM_IOC_READABLE		_IO(RDGRAM_IOC_MAGIC, 0x0f)
#define RDGRAM_IOC_REGION_REGISTER	_IO(RDGRAM_IOC_MAGIC, 0x10)
#define RDGRAM_IOC_REGION_DEREGISTER	_IO(RDGRAM_IOC_MAGIC, 0x11)
#define RDGRAM_IOC_ADDRESS_ADD		_IO(RDGRAM_IOC_MAGIC, 0x12)
#define RDGRAM_IOC_ADDRESS_DROP		_IO(RDGRAM_IOC_MAGIC, 0x13)
#define RDGRAM_IOC_PEER_ADDRESS		_IO(RDGRAM_IOC_MAGIC, 0x14)
#define RDGRAM_IOC_PATH_QUERY		_IO(RDGRAM_IOC_MAGIC, 0x15)

/* Another number for the same ioctl, for valgrind, which warns of one that has no direction. */
#define RDGRAM_IOC_ALIAS(cmd) \
	_IOC(_IOC_READ | _IOC_WRITE, RDGRAM_IOC_MAGIC, _IOC_NR(cmd), 0)

#endif /* _UAPI_LINUX_RDGRAM_H */
