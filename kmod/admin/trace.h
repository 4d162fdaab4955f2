/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Tracepoints. Each names a queue by its id, and the rest as the process knows them. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rdgram

#if !defined(RDGRAM_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define RDGRAM_TRACE_H

#include <linux/tracepoint.h>

#include "../proto/proto.h"

#define rdgram_trace_opcode(opcode)							\
	__print_symbolic(opcode, { RDGRAM_OP_SEND, "send" }, { RDGRAM_OP_RECV, "recv" },	\
			 { RDGRAM_OP_PEEK, "peek" }, { RDGRAM_OP_FLUSH, "flush" },	\
			 { RDGRAM_OP_WRITE, "write" }, { RDGRAM_OP_READ, "read" },		\
			 { RDGRAM_OP_ATOMIC, "atomic" }, { RDGRAM_OP_WRITTEN, "served" })
#define rdgram_trace_state(state)							\
	__print_symbolic(state, { RDGRAM_PEER_IDLE, "idle" },				\
			 { RDGRAM_PEER_CONNECTING, "connecting" },			\
			 { RDGRAM_PEER_LIVE, "live" }, { RDGRAM_PEER_ENDED, "ended" })

TRACE_EVENT(rdgram_submit,
	    TP_PROTO(struct rdgram_core *core, const struct rdgram_op *op),
	    TP_ARGS(core, op),
	    TP_STRUCT__entry(__field(u64, queue)
			     __field(u64, peer)
			     __field(u64, cookie)
			     __field(u64, tag)
			     __field(u64, len)
			     __field(u32, ep)
			     __field(u16, flags)
			     __field(u8, opcode)),
	    TP_fast_assign(__entry->queue = rdgram_queue_of(core)->id.key;
			   __entry->peer = op->peer ? op->peer->handle : 0;
			   __entry->cookie = op->result.cqe.cookie;
			   __entry->tag = op->tag;
			   __entry->len = op->buffer.len;
			   __entry->ep = op->result.cqe.endpoint;
			   __entry->flags = op->flags;
			   __entry->opcode = op->opcode;),
	    TP_printk("queue=%llu ep=%u peer=%llu op=%s cookie=0x%llx tag=0x%llx len=%llu flags=0x%x",
		      __entry->queue, __entry->ep, __entry->peer,
		      rdgram_trace_opcode(__entry->opcode), __entry->cookie, __entry->tag,
		      __entry->len, __entry->flags));

TRACE_EVENT(rdgram_complete,
	    TP_PROTO(struct rdgram_core *core, const struct rdgram_completion *completion),
	    TP_ARGS(core, completion),
	    TP_STRUCT__entry(__field(u64, queue)
			     __field(u64, peer)
			     __field(u64, cookie)
			     __field(u64, tag)
			     __field(u64, len)
			     __field(u64, age_ns)
			     __field(u32, ep)
			     __field(int, status)
			     __field(u8, opcode)
			     __field(u8, outcome)),
	    TP_fast_assign(__entry->queue = rdgram_queue_of(core)->id.key;
			   __entry->peer = completion->cqe.peer;
			   __entry->cookie = completion->cqe.cookie;
			   __entry->tag = completion->cqe.tag;
			   __entry->len = completion->cqe.len;
			   __entry->age_ns = core->now - completion->op->time;
			   __entry->ep = completion->cqe.endpoint;
			   __entry->status = completion->cqe.status;
			   __entry->opcode = completion->cqe.opcode;
			   __entry->outcome = completion->cqe.outcome;),
	    TP_printk("queue=%llu ep=%u peer=%llu op=%s cookie=0x%llx tag=0x%llx len=%llu status=%d outcome=%u age_ns=%llu",
		      __entry->queue, __entry->ep, __entry->peer,
		      rdgram_trace_opcode(__entry->opcode), __entry->cookie, __entry->tag,
		      __entry->len, __entry->status, __entry->outcome, __entry->age_ns));

TRACE_EVENT(rdgram_transmit,
	    TP_PROTO(const struct rdgram_endpoint *ep, const struct rdgram_addr *to, u32 size,
		     u32 stride),
	    TP_ARGS(ep, to, size, stride),
	    TP_STRUCT__entry(__field(u64, queue)
			     __field(u32, ep)
			     __field(u32, bytes)
			     __field(u32, packets)
			     __field(u16, port)
			     __array(u8, ip, 16)),
	    TP_fast_assign(__entry->queue = rdgram_queue_of(ep->core)->id.key;
			   __entry->ep = ep->number;
			   __entry->bytes = size;
			   __entry->packets = DIV_ROUND_UP(size, stride);
			   __entry->port = to->port;
			   rdgram_trace_ip(__entry->ip, to);),
	    TP_printk("queue=%llu ep=%u to=[%pI6c]:%u bytes=%u packets=%u", __entry->queue,
		      __entry->ep, __entry->ip, __entry->port, __entry->bytes, __entry->packets));

TRACE_EVENT(rdgram_drop,
	    TP_PROTO(const struct rdgram_endpoint *ep, const struct rdgram_peer *peer,
		     enum rdgram_counter reason, u32 packets),
	    TP_ARGS(ep, peer, reason, packets),
	    TP_STRUCT__entry(__field(u64, queue)
			     __field(u64, peer)
			     __field(u32, ep)
			     __array(char, reason, 32)
			     __field(u32, packets)),
	    TP_fast_assign(__entry->queue = rdgram_trace_queue(ep);
			   __entry->peer = peer ? peer->handle : 0;
			   __entry->ep = ep->number;
			   strscpy(__entry->reason, rdgram_trace_reason(reason), 32);
			   __entry->packets = packets;),
	    TP_printk("queue=%llu ep=%u peer=%llu reason=%s packets=%u", __entry->queue,
		      __entry->ep, __entry->peer, __entry->reason, __entry->packets));

TRACE_EVENT(rdgram_retransmit,
	    TP_PROTO(const struct rdgram_path *path, u32 size),
	    TP_ARGS(path, size),
	    TP_STRUCT__entry(__field(u64, queue)
			     __field(u64, peer)
			     __field(u64, srtt_ns)
			     __field(u32, ep)
			     __field(u32, bytes)
			     __field(u32, cwnd)),
	    TP_fast_assign(__entry->queue = rdgram_queue_of(path->peer->ep->core)->id.key;
			   __entry->peer = path->peer->handle;
			   __entry->srtt_ns = path->rtt.smoothed;
			   __entry->ep = path->peer->ep->number;
			   __entry->bytes = size;
			   __entry->cwnd = path->congestion.cwnd;),
	    TP_printk("queue=%llu ep=%u peer=%llu bytes=%u cwnd=%u srtt_ns=%llu", __entry->queue,
		      __entry->ep, __entry->peer, __entry->bytes, __entry->cwnd, __entry->srtt_ns));

TRACE_EVENT(rdgram_peer_state,
	    TP_PROTO(const struct rdgram_peer *peer, u8 state),
	    TP_ARGS(peer, state),
	    TP_STRUCT__entry(__field(u64, queue)
			     __field(u64, peer)
			     __field(u32, ep)
			     __field(int, status)
			     __field(u16, port)
			     __field(u8, old)
			     __field(u8, state)
			     __array(u8, ip, 16)),
	    TP_fast_assign(__entry->queue = rdgram_queue_of(peer->ep->core)->id.key;
			   __entry->peer = peer->handle;
			   __entry->ep = peer->ep->number;
			   __entry->status = peer->status;
			   __entry->port = peer->addr.port;
			   __entry->old = peer->state;
			   __entry->state = state;
			   rdgram_trace_ip(__entry->ip, &peer->addr);),
	    TP_printk("queue=%llu ep=%u peer=%llu address=[%pI6c]:%u old=%s state=%s status=%d",
		      __entry->queue, __entry->ep, __entry->peer, __entry->ip, __entry->port,
		      rdgram_trace_state(__entry->old), rdgram_trace_state(__entry->state),
		      __entry->status));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
