/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The generic netlink family that shows rdgram's state. It changes nothing.
 *
 * A socket sees its own network namespace, and there the endpoints of its own
 * user, or with CAP_NET_ADMIN all. The keys and addresses of regions take
 * CAP_SYS_PTRACE on the host as well. Skip attributes and values that you do not
 * know. Documentation/operations.md lists the attributes of each message.
 */
#ifndef _UAPI_LINUX_RDGRAM_NETLINK_H
#define _UAPI_LINUX_RDGRAM_NETLINK_H

#include <linux/rdgram.h>

#define RDGRAM_GENL_NAME	"rdgram"
#define RDGRAM_GENL_VERSION	1
/* Everybody's events, so joining it takes CAP_NET_ADMIN. */
#define RDGRAM_GENL_MCGRP_EVENTS "events"

enum rdgram_cmd {
	RDGRAM_CMD_UNSPEC,
	RDGRAM_CMD_VERSION_GET,		/* do */
	RDGRAM_CMD_COUNTER_GET,		/* dump: the table of counters */
	RDGRAM_CMD_STATS_GET,		/* do: the namespace's totals */
	RDGRAM_CMD_ENDPOINT_GET,	/* dump; these four filter by ENDPOINT and PID */
	RDGRAM_CMD_PEER_GET,		/* dump */
	RDGRAM_CMD_OP_GET,		/* dump: operations and waiting messages */
	RDGRAM_CMD_ENDING_GET,		/* dump: recent endings, oldest first */
	RDGRAM_CMD_SUBSCRIBE,		/* do: send this socket the events that it may see */
	RDGRAM_CMD_EVENT,		/* notification */
	RDGRAM_CMD_REGION_GET,		/* dump, with the same filters */
	RDGRAM_CMD_PATH_GET,		/* dump: those of live peers; it filters too */

	__RDGRAM_CMD_MAX
};

#define RDGRAM_CMD_MAX		(__RDGRAM_CMD_MAX - 1)

enum rdgram_attr {
	RDGRAM_A_UNSPEC,
	RDGRAM_A_PAD,

	RDGRAM_A_VERSION,		/* string: the module's */
	RDGRAM_A_ABI_VERSION,		/* u32 */
	RDGRAM_A_WIRE_VERSION,		/* u32 */

	RDGRAM_A_COUNTER_INDEX,		/* u32: holds until the module is unloaded */
	RDGRAM_A_COUNTER_NAME,		/* string */
	RDGRAM_A_COUNTER_HELP,		/* string */
	RDGRAM_A_COUNTERS,		/* nest: a u64 for each that is not 0; see below */

	RDGRAM_A_ENDPOINT,		/* u64: unique on the host */
	RDGRAM_A_ADDRESS,		/* struct rdgram_addr */
	RDGRAM_A_PID,			/* u32: absent if the reader cannot see the process */
	RDGRAM_A_UID,			/* u32 */
	RDGRAM_A_COMM,			/* string: any bytes */

	RDGRAM_A_QUEUE,			/* u64: unique on the host */
	RDGRAM_A_NUMBER,		/* u32: the endpoint, as its process knows it */
	RDGRAM_A_STATUS,		/* s32: 0 or a negative errno */
	RDGRAM_A_BUDGET,		/* u64: bytes */
	RDGRAM_A_BUFFERED,		/* u64: bytes of the budget that are taken */
	RDGRAM_A_WINDOW,		/* u32: bytes; of a peer, the congestion window */
	RDGRAM_A_MTU,			/* u32 */
	RDGRAM_A_MESSAGES,		/* u32: not yet received */
	RDGRAM_A_PEERS,			/* u32 */
	RDGRAM_A_HANDSHAKES,		/* u32: half open */
	RDGRAM_A_MAX_PEERS,		/* u32 */
	RDGRAM_A_MAX_ENVELOPES,		/* u32 */
	RDGRAM_A_PEER_TIMEOUT_MS,	/* u32 */
	RDGRAM_A_STALL_MS,		/* u32 */

	RDGRAM_A_PEER,			/* u64: the handle; absent until it has one */
	RDGRAM_A_PEER_ADDRESS,		/* struct rdgram_addr */
	RDGRAM_A_STATE,			/* u32: RDGRAM_PEER_* */
	RDGRAM_A_STALL,			/* u32: RDGRAM_STALL_*; absent if none */
	RDGRAM_A_RTT_NS,		/* u64: absent until measured */
	RDGRAM_A_IN_FLIGHT,		/* u32: bytes */
	RDGRAM_A_SENDS,			/* u32: pending; in an ending, those that failed */
	RDGRAM_A_CREDIT,		/* u32: further messages that the peer may send */
	RDGRAM_A_PROBES,		/* u32: liveness probes that it has not answered */
	RDGRAM_A_PROGRESS_NS,		/* u64: time since progress */
	RDGRAM_A_HEARD_NS,		/* u64: time since its last packet */

	RDGRAM_A_KIND,			/* u32: enum rdgram_item */
	RDGRAM_A_PHASE,			/* u32: enum rdgram_phase */
	RDGRAM_A_COOKIE,		/* u64 */
	RDGRAM_A_TAG,			/* u64: absent if untagged */
	RDGRAM_A_IGNORE,		/* u64 */
	RDGRAM_A_LENGTH,		/* u64: of the message, buffer or region */
	RDGRAM_A_DONE,			/* u64: bytes of it that are copied or have arrived */
	RDGRAM_A_AGE_NS,		/* u64 */

	RDGRAM_A_EVENT,			/* u32: enum rdgram_notice */

	RDGRAM_A_UNCREDITED,		/* u32: sends that wait for credit */
	RDGRAM_A_DRAIN,			/* u32: enum rdgram_drain_state; absent if none */
	RDGRAM_A_SHARED,		/* u32: 1 if it shares its port, or a peer its own */
	RDGRAM_A_LATE_DROPS,		/* u32: cancelled receives that wait to drop a message */

	RDGRAM_A_REGIONS,		/* u32 */
	RDGRAM_A_MAX_REGIONS,		/* u32 */
	RDGRAM_A_REGION_FLAGS,		/* u32: RDGRAM_REGION_* */
	RDGRAM_A_REGION_KEY,		/* u64 */
	RDGRAM_A_REGION_START,		/* u64 */
	RDGRAM_A_REGION_OFFSET,		/* u64: of an operation; as secret as the key */
	RDGRAM_A_CONTEXT,		/* u64 */

	RDGRAM_A_PATH_INDEX,		/* u32: its place among its peer's */
	RDGRAM_A_PATH,			/* u32: its id, the same at both ends */
	RDGRAM_A_PATH_STATE,		/* u32: RDGRAM_PATH_* */
	RDGRAM_A_LOCAL,			/* struct rdgram_addr */
	RDGRAM_A_REMOTE,		/* struct rdgram_addr */
	RDGRAM_A_FLOW,			/* u32: 0, or which further one between those */
	RDGRAM_A_PACKETS,		/* u64: numbered ones that were sent */
	RDGRAM_A_LOST,			/* u64: of those */

	__RDGRAM_A_MAX
};

#define RDGRAM_A_MAX		(__RDGRAM_A_MAX - 1)

/*
 * In RDGRAM_A_COUNTERS an attribute's type is a RDGRAM_A_COUNTER_INDEX. These
 * start above RDGRAM_A_PAD, which pads there too.
 */

enum rdgram_item {
	RDGRAM_ITEM_SEND = 1,
	RDGRAM_ITEM_RECV,
	RDGRAM_ITEM_PEEK,
	RDGRAM_ITEM_FLUSH,
	RDGRAM_ITEM_MESSAGE,		/* one that no receive has matched */
	RDGRAM_ITEM_POOL,
	RDGRAM_ITEM_WRITE,		/* these three at either end */
	RDGRAM_ITEM_READ,
	RDGRAM_ITEM_ATOMIC,
};

enum rdgram_phase {
	RDGRAM_PHASE_QUEUED = 1,	/* send: its envelope has not left */
	RDGRAM_PHASE_SENDING,		/* send: the peer has yet to accept it */
	RDGRAM_PHASE_WAITING,		/* receive, peek: for a message; flush: for sends */
	RDGRAM_PHASE_MATCHED,		/* receive: its message is arriving */
	RDGRAM_PHASE_EARLY,		/* message: an earlier envelope is missing */
	RDGRAM_PHASE_UNMATCHED,		/* message: buffered, or arriving */
	RDGRAM_PHASE_DEFERRED,		/* message: past the budget; the sender has the body */
	RDGRAM_PHASE_CLAIMED,		/* message: a peek or a pool has taken it */
	RDGRAM_PHASE_ASKING,		/* send: its cancel waits for the peer's answer */
	RDGRAM_PHASE_CANCELLED,		/* send, message: the other end has yet to confirm it */
	RDGRAM_PHASE_SERVING,		/* write, read, atomic: it is the peer's, on our region */
};

/* Of an endpoint, or of the one that a peer stands for. */
enum rdgram_drain_state {
	RDGRAM_DRAIN_NONE,
	RDGRAM_DRAIN_BEGUN,
	RDGRAM_DRAIN_DONE,
};

enum rdgram_notice {
	RDGRAM_NOTICE_PEER_ENDED = 1,
	RDGRAM_NOTICE_PEER_STALLED,
	RDGRAM_NOTICE_PEER_LIMIT,
	RDGRAM_NOTICE_ENDPOINT_ENDED,
	RDGRAM_NOTICE_PEER_LIVE,	/* the handshake is complete */
	RDGRAM_NOTICE_PEER_DISCARDED,	/* by a discard, a close or the process's end */
	RDGRAM_NOTICE_ENDPOINT_DRAINING,
	RDGRAM_NOTICE_ENDPOINT_DRAINED,
};

#endif /* _UAPI_LINUX_RDGRAM_NETLINK_H */
