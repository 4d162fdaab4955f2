// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The released layout of every public struct, and the value of every constant.
 * Programs in use depend on these numbers: add to them, and never change one.
 */
#include <kselftest_harness.h>

#include "support/support.h"

struct field {
	const char *name;
	size_t offset, size, pinned_offset, pinned_size;
};

#define F(field, offset, size) \
	{ #field, offsetof(typeof(it), field), sizeof(it.field), offset, size }

#define PIN_LAYOUT(type, size, ...)					\
TEST(struct_##type)							\
{									\
	struct type it;							\
	const struct field fields[] = { __VA_ARGS__ };			\
									\
	CHECK_EQ(sizeof(it), size);					\
	check_fields(fields, ARRAY_SIZE(fields), size);			\
}

/* The fields fill the struct: without padding, 32-bit programs see the same layout. */
static void check_fields(const struct field *field, size_t count, size_t size)
{
	size_t end = 0;

	for (; count--; end += field++->size)
		if (field->offset != field->pinned_offset || field->size != field->pinned_size ||
		    field->offset != end)
			FAIL("%s has %zu bytes at %zu", field->name, field->size, field->offset);
	CHECK_EQ(end, size);
}

PIN_LAYOUT(rdgram_addr, 48,
	   F(link, 0, 1), F(family, 1, 1), F(port, 2, 2), F(scope, 4, 4), F(ip, 8, 16),
	   F(id, 24, 8), F(reserved, 32, 16))

PIN_LAYOUT(rdgram_sqe, 64,
	   F(opcode, 0, 1), F(reserved, 1, 1), F(flags, 2, 2), F(endpoint, 4, 4),
	   F(cookie, 8, 8), F(peer, 16, 8), F(buf, 24, 8), F(len, 32, 8), F(tag, 40, 8),
	   F(ignore, 48, 8), F(data, 56, 8))

PIN_LAYOUT(rdgram_atomic, 32,
	   F(size, 0, 4), F(op, 4, 1), F(width, 5, 1), F(count, 6, 2), F(operands, 8, 8),
	   F(comparands, 16, 8), F(results, 24, 8))

PIN_LAYOUT(rdgram_cqe, 80,
	   F(cookie, 0, 8), F(status, 8, 4), F(opcode, 12, 1), F(outcome, 13, 1),
	   F(flags, 14, 2), F(peer, 16, 8), F(context, 24, 8), F(tag, 32, 8), F(data, 40, 8),
	   F(len, 48, 8), F(token, 56, 8), F(endpoint, 64, 4), F(reserved, 68, 12))

PIN_LAYOUT(rdgram_inline, 144,
	   F(buf, 0, 8), F(len, 8, 4), F(reserved, 12, 4), F(data, 16, 128))

PIN_LAYOUT(rdgram_setup, 88,
	   F(size, 0, 4), F(flags, 4, 4), F(sq_entries, 8, 4), F(cq_entries, 12, 4),
	   F(send_limit, 16, 4), F(recv_limit, 20, 4), F(peer_send_limit, 24, 4),
	   F(abi_version, 28, 4), F(features, 32, 8), F(buffered_max, 40, 4),
	   F(map_size, 44, 4), F(sq_head_off, 48, 4), F(sq_tail_off, 52, 4),
	   F(cq_head_off, 56, 4), F(cq_tail_off, 60, 4), F(flags_off, 64, 4),
	   F(sqes_off, 68, 4), F(cqes_off, 72, 4), F(inlines_off, 76, 4), F(arena_size, 80, 4),
	   F(reserved, 84, 4))

PIN_LAYOUT(rdgram_enter, 40,
	   F(size, 0, 4), F(flags, 4, 4), F(deadline, 8, 8), F(wait, 16, 4), F(ready, 20, 4),
	   F(refused, 24, 4), F(reserved, 28, 4), F(seen, 32, 4), F(reserved2, 36, 4))

PIN_LAYOUT(rdgram_endpoint_opts, 72,
	   F(size, 0, 4), F(flags, 4, 4), F(budget, 8, 8), F(window, 16, 4),
	   F(max_peers, 20, 4), F(max_envelopes, 24, 4), F(peer_timeout_ms, 28, 4),
	   F(stall_ms, 32, 4), F(key_len, 36, 4), F(key, 40, 8), F(ignore_hint, 48, 8),
	   F(dscp, 56, 4), F(priority, 60, 4), F(flows, 64, 4), F(reserved, 68, 4))

PIN_LAYOUT(rdgram_endpoint_open, 64,
	   F(size, 0, 4), F(endpoint, 4, 4), F(opts, 8, 8), F(addr, 16, 48))

PIN_LAYOUT(rdgram_endpoint_info, 104,
	   F(size, 0, 4), F(endpoint, 4, 4), F(addr, 8, 48), F(budget, 56, 8),
	   F(buffered, 64, 8), F(messages, 72, 4), F(peers, 76, 4), F(status, 80, 4),
	   F(window, 84, 4), F(max_peers, 88, 4), F(max_envelopes, 92, 4),
	   F(peer_timeout_ms, 96, 4), F(stall_ms, 100, 4))

PIN_LAYOUT(rdgram_peer_lookup, 72,
	   F(size, 0, 4), F(endpoint, 4, 4), F(addr, 8, 48), F(peer, 56, 8), F(flags, 64, 4),
	   F(reserved, 68, 4))

PIN_LAYOUT(rdgram_peer_context, 24,
	   F(size, 0, 4), F(reserved, 4, 4), F(peer, 8, 8), F(context, 16, 8))

PIN_LAYOUT(rdgram_peer_info, 120,
	   F(size, 0, 4), F(endpoint, 4, 4), F(peer, 8, 8), F(context, 16, 8), F(addr, 24, 48),
	   F(state, 72, 4), F(status, 76, 4), F(stall, 80, 4), F(mtu, 84, 4), F(sends, 88, 4),
	   F(messages, 92, 4), F(rtt_ns, 96, 8), F(window, 104, 8), F(retransmits, 112, 8))

PIN_LAYOUT(rdgram_endpoint_address, 56,
	   F(size, 0, 4), F(endpoint, 4, 4), F(addr, 8, 48))

PIN_LAYOUT(rdgram_peer_address, 64,
	   F(size, 0, 4), F(reserved, 4, 4), F(peer, 8, 8), F(addr, 16, 48))

PIN_LAYOUT(rdgram_path_info, 160,
	   F(size, 0, 4), F(index, 4, 4), F(peer, 8, 8), F(id, 16, 4), F(state, 20, 4),
	   F(local, 24, 48), F(remote, 72, 48), F(flow, 120, 4), F(mtu, 124, 4), F(rtt_ns, 128, 8),
	   F(window, 136, 8), F(packets, 144, 8), F(lost, 152, 8))

PIN_LAYOUT(rdgram_region, 48,
	   F(size, 0, 4), F(flags, 4, 4), F(endpoint, 8, 4), F(reserved, 12, 4), F(addr, 16, 8),
	   F(len, 24, 8), F(key, 32, 8), F(context, 40, 8))

PIN_LAYOUT(rdgram_flush, 48,
	   F(size, 0, 4), F(flags, 4, 4), F(endpoint, 8, 4), F(reserved, 12, 4), F(peer, 16, 8),
	   F(deadline, 24, 8), F(cookie, 32, 8), F(mark, 40, 8))

PIN_LAYOUT(rdgram_discard, 24,
	   F(size, 0, 4), F(endpoint, 4, 4), F(peer, 8, 8), F(position, 16, 8))

PIN_LAYOUT(rdgram_event, 104,
	   F(size, 0, 4), F(type, 4, 4), F(status, 8, 4), F(stall, 12, 4), F(endpoint, 16, 4),
	   F(messages, 20, 4), F(peer, 24, 8), F(context, 32, 8), F(position, 40, 8),
	   F(count, 48, 8), F(addr, 56, 48))

PIN_LAYOUT(rdgram_queue_opts, 32,
	   F(size, 0, 4), F(flags, 4, 4), F(sq_entries, 8, 4), F(cq_entries, 12, 4),
	   F(send_limit, 16, 4), F(recv_limit, 20, 4), F(peer_send_limit, 24, 4),
	   F(reserved, 28, 4))

PIN_LAYOUT(rdgram_queue_info, 40,
	   F(size, 0, 4), F(abi_version, 4, 4), F(sq_entries, 8, 4), F(cq_entries, 12, 4),
	   F(send_limit, 16, 4), F(recv_limit, 20, 4), F(peer_send_limit, 24, 4),
	   F(buffered_max, 28, 4), F(features, 32, 8))

#define C(name, pinned)	{ "RDGRAM_" #name, RDGRAM_##name, pinned }

static const struct {
	const char *name;
	unsigned long long value, pinned;
} constants[] = {
	C(ABI_VERSION, 1), C(FOREVER, ~0ULL), C(ANY_PEER, 0), C(IOV_MAX, 16), C(KEY_MAX, 1024),
	C(LINK_UDP, 1), C(LINK_RDMA, 2), C(OP_SEND, 1), C(OP_RECV, 2), C(OP_PEEK, 3),
	C(OP_CANCEL, 4), C(OP_FLUSH, 5), C(F_TAGGED, 0x1), C(F_DATA, 0x2), C(F_IOVEC, 0x4),
	C(F_BUFFERED, 0x8), C(F_QUIET, 0x10), C(F_WAIT, 0x20), C(F_CLAIM, 0x40), C(F_DROP, 0x80),
	C(OUTCOME_NONE, 0), C(OUTCOME_DELIVERED, 1), C(OUTCOME_BUFFERED, 2), C(OUTCOME_NEVER, 3),
	C(OUTCOME_UNKNOWN, 4), C(RING_NEED_ENTER, 1), C(RING_REAP_ENTER, 2), C(RING_EVENT, 4),
	C(ENTER_SUBMIT, 1), C(READY_COMPLETION, 1), C(READY_EVENT, 2), C(READY_ROOM, 4),
	C(READY_WOKEN, 8), C(READY_CLOSED, 16), C(PEER_IDLE, 0), C(PEER_CONNECTING, 1),
	C(PEER_LIVE, 2), C(PEER_ENDED, 3), C(STALL_NONE, 0), C(STALL_NO_RECEIVE, 1),
	C(STALL_NO_ACK, 2), C(STALL_NO_MEMORY, 3), C(STALL_PAGE_FAULT, 4), C(FLUSH_ASYNC, 1),
	C(EVENT_PEER_ENDED, 1), C(EVENT_PEER_STALLED, 2), C(EVENT_PEER_LIMIT, 3),
	C(EVENT_ENDPOINT_ENDED, 4), C(IOC_MAGIC, 0xd7), C(IOC_SETUP, 0xd700),
	C(IOC_ENTER, 0xd701), C(IOC_WAKE, 0xd702), C(IOC_SHUTDOWN, 0xd703),
	C(IOC_ENDPOINT_OPEN, 0xd704), C(IOC_ENDPOINT_CLOSE, 0xd705),
	C(IOC_ENDPOINT_QUERY, 0xd706), C(IOC_PEER_LOOKUP, 0xd707), C(IOC_PEER_CONTEXT, 0xd708),
	C(IOC_PEER_QUERY, 0xd709), C(IOC_FLUSH, 0xd70a), C(IOC_DISCARD, 0xd70b),
	C(IOC_GET_EVENT, 0xd70c), C(ADDR_STRLEN, 128), C(EVENT_STRLEN, 384),
	C(F_INLINE, 0x100), C(INLINE_SIZE, 128), C(IOC_SUBMIT, 0xd70d),
	C(OP_CANCEL_SEND, 6), C(F_POOL, 0x200), C(F_MORE, 0x400), C(FEATURE_SERVERS, 0x10),
	C(SETUP_READABLE_EVENTS, 2), C(ENTER_SEEN, 2), C(ENDPOINT_SHARED, 4), C(LOOKUP_USABLE, 1),
	C(EVENT_ENDPOINT_DRAINED, 5), C(IOC_ENDPOINT_DRAIN, 0xd70e), C(IOC_READABLE, 0xd70f),
	C(QUEUE_READABLE_EVENTS, 2), C(QUEUE_THREADS, 4), C(ENDPOINT_PATIENT, 1),
	C(FEATURE_TRAFFIC_CLASS, 1), C(FEATURE_PATIENT, 2), C(FEATURE_ARENA, 4), C(QUEUE_ARENA, 1),
	C(FEATURE_QUIET, 8), C(ENDPOINT_QUIET, 2),
	C(ARENA_INLINE_SIZE, 4096),
	C(FEATURE_REGIONS, 0x20), C(OP_WRITE, 7), C(OP_READ, 8), C(OP_ATOMIC, 9), C(OP_WRITTEN, 10),
	C(F_FENCE, 0x800), C(F_PLACED, 0x1000), C(ATOMIC_BYTES, 2048), C(ATOMIC_LOAD, 1),
	C(ATOMIC_SWAP, 2), C(ATOMIC_CSWAP, 3), C(ATOMIC_ADD, 4), C(ATOMIC_AND, 5), C(ATOMIC_OR, 6),
	C(ATOMIC_XOR, 7), C(ATOMIC_MIN, 8), C(ATOMIC_MAX, 9), C(ATOMIC_UMIN, 10),
	C(ATOMIC_UMAX, 11), C(REGION_READ, 1), C(REGION_WRITE, 2), C(REGION_KEY, 4),
	C(REGION_EVENTS, 8), C(EVENT_REGION_READ, 6), C(EVENT_REGION_WRITTEN, 7),
	C(IOC_REGION_REGISTER, 0xd710), C(IOC_REGION_DEREGISTER, 0xd711),
	C(FEATURE_PATHS, 0x40), C(ADDRESSES_MAX, 8), C(FLOWS_MAX, 8), C(ENDPOINT_PATH_EVENTS, 8),
	C(PATH_NEW, 0), C(PATH_LIVE, 1), C(PATH_SPARE, 2), C(PATH_DEAD, 3), C(PATH_RETIRED, 4),
	C(EVENT_PATH_UP, 8), C(EVENT_PATH_DOWN, 9), C(IOC_ADDRESS_ADD, 0xd712),
	C(IOC_ADDRESS_DROP, 0xd713), C(IOC_PEER_ADDRESS, 0xd714), C(IOC_PATH_QUERY, 0xd715),
};

TEST(constants_and_ioctl_numbers)
{
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++)
		if (constants[i].value != constants[i].pinned)
			FAIL("%s is %#llx", constants[i].name, constants[i].value);
}

TEST_HARNESS_MAIN
