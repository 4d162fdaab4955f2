/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Calls between the protocol's files. All run under the queue's lock. */
#ifndef RDGRAM_INTERNAL_H
#define RDGRAM_INTERNAL_H

#include <linux/bitops.h>
#include <linux/errno.h>
#include <linux/math64.h>
#include <linux/string.h>
#include <linux/time64.h>

#include "match.h"
#include "observe.h"
#include "proto.h"

static inline struct rdgram_core *rdgram_core_of(const struct rdgram_peer *peer)
{
	return peer->ep->core;
}

static inline u64 rdgram_now(const struct rdgram_peer *peer)
{
	return peer->ep->core->now;
}

static inline u64 rdgram_left(u64 limit, u64 used)
{
	return limit > used ? limit - used : 0;
}

/* An endpoint's even share can be more than is left, if others took theirs when it was larger. */
static inline u64 rdgram_share_left(struct rdgram_core *core, enum rdgram_share share)
{
	return rdgram_left(rdgram_host_share(core, share), core->shares[share]);
}

/* A peer has its first credit unasked, so there must be memory for that too. */
#define RDGRAM_PEER_BYTES \
	(sizeof(struct rdgram_peer) + RDGRAM_FIRST_CREDIT * sizeof(struct rdgram_msg))

static inline void rdgram_count(struct rdgram_peer *peer, enum rdgram_counter counter, u64 n)
{
	peer->counters[counter] += n;
	peer->ep->counters[counter] += n;
}

/* Have the next rdgram_core_run() look at what @peer has to send, and at its timer. */
static inline void rdgram_peer_poke(struct rdgram_peer *peer)
{
	/* One that waits for a paused link can have a new deadline all the same. */
	if ((list_empty(&peer->active) || peer->ep->paused) && peer->state != RDGRAM_PEER_ENDED) {
		rdgram_unlink(&peer->active);
		list_add_tail(&peer->active, &rdgram_core_of(peer)->active);
	}
}

static inline void rdgram_peer_progress(struct rdgram_peer *peer)
{
	peer->progress = rdgram_now(peer);
	peer->stall = RDGRAM_STALL_NONE;
	peer->recovery.persist_count = 0;
}

/* A peer that only a HELLO speaks for. */
static inline bool rdgram_peer_provisional(const struct rdgram_peer *peer)
{
	return peer->state == RDGRAM_PEER_IDLE && !peer->visible;
}

static inline bool rdgram_peer_live(const struct rdgram_peer *peer)
{
	return peer->state == RDGRAM_PEER_LIVE;
}

static inline bool rdgram_peer_ended(const struct rdgram_peer *peer)
{
	return peer->state == RDGRAM_PEER_ENDED;
}

static inline void rdgram_buf_read(const struct rdgram_buf *buf, u32 start, u32 size, void *to)
{
	const void *from = rdgram_host_buf_peek(buf, start, size, to);

	if (from != to)
		memcpy(to, from, size);
}

/* directory.c */
struct rdgram_peer *rdgram_peer_by_conv(struct rdgram_ep *ep, u64 conv, bool live);
struct rdgram_peer *rdgram_peer_by_id(struct rdgram_ep *ep, u64 id, struct rdgram_peer *after);
struct rdgram_peer *rdgram_peer_by_addr(struct rdgram_ep *ep, const struct rdgram_addr *addr,
					struct rdgram_peer *after);
void rdgram_peer_set_conv(struct rdgram_peer *peer, u64 conv, bool live);
void rdgram_peer_set_id(struct rdgram_peer *peer, u64 id);
void rdgram_peer_set_addr(struct rdgram_peer *peer, const struct rdgram_addr *addr);
void rdgram_peer_refile(struct rdgram_peer *peer);
void rdgram_peer_unlist(struct rdgram_peer *peer);

#define rdgram_for_each_by_id(peer, ep, id) \
	for ((peer) = NULL; ((peer) = rdgram_peer_by_id(ep, id, peer));)
#define rdgram_for_each_by_addr(peer, ep, addr) \
	for ((peer) = NULL; ((peer) = rdgram_peer_by_addr(ep, addr, peer));)

/* peer.c */
struct rdgram_peer *rdgram_peer_create(struct rdgram_ep *ep, const struct rdgram_addr *addr,
				       bool urgent);
void rdgram_peer_set_state(struct rdgram_peer *peer, u8 state);
void rdgram_peer_reveal(struct rdgram_peer *peer);
void rdgram_peer_end(struct rdgram_peer *peer, int status);
void rdgram_peer_settle(struct rdgram_peer *peer);
void rdgram_peer_abandon(struct rdgram_peer *peer, bool died);

/* handshake.c */
void rdgram_handshake_start(struct rdgram_peer *peer);
void rdgram_handshake_output(struct rdgram_peer *peer);
void rdgram_handshake_input(struct rdgram_ep *ep, const struct rdgram_input *in,
			    const struct rdgram_wire_handshake *packet);
void rdgram_handshake_refused(struct rdgram_ep *ep, u64 conv, u32 refusal);
void rdgram_handshake_reset(struct rdgram_ep *ep, const struct rdgram_addr *from, u64 conv);
void rdgram_handshake_doom(struct rdgram_peer *peer);

/* unreachable.c */
u64 rdgram_refusals_time(const struct rdgram_peer *peer);
void rdgram_refusals_expire(struct rdgram_peer *peer);

/* stranger.c */
u64 rdgram_cookie_make(const struct rdgram_ep *ep, const struct rdgram_addr *from, u64 id);
bool rdgram_cookie_valid(const struct rdgram_ep *ep, const struct rdgram_addr *from, u64 id,
			 u64 cookie);
void rdgram_reply(struct rdgram_ep *ep, const struct rdgram_input *in, const void *packet,
		  u32 size);
void rdgram_reply_limited(struct rdgram_ep *ep, const struct rdgram_input *in, const void *packet,
			  u32 size);
void rdgram_reply_header(struct rdgram_ep *ep, const struct rdgram_input *in, u8 type, u32 number,
			 u64 conv);

/* op.c */
void rdgram_op_accept(struct rdgram_ep *ep, struct rdgram_peer *peer, struct rdgram_op *op);
void rdgram_op_report(struct rdgram_core *core, struct rdgram_op *op, int status, u8 outcome);
void rdgram_op_finish(struct rdgram_core *core, struct rdgram_op *op, int status, u8 outcome);
void rdgram_op_unbusy(struct rdgram_core *core, struct rdgram_op *op);

/* send.c */
struct rdgram_op *rdgram_send_from(struct rdgram_peer *peer, u64 seq);
struct rdgram_op *rdgram_send_find(struct rdgram_peer *peer, u64 seq);
u8 rdgram_send_frame_flags(const struct rdgram_op *op, u64 offset, bool whole);
void rdgram_send_requeue(struct rdgram_op *op);
void rdgram_send_sent(struct rdgram_op *op);
void rdgram_send_filled(struct rdgram_op *op, struct rdgram_chunk *chunk);
void rdgram_send_abort(struct rdgram_op *op, int status);
int rdgram_send_credit(struct rdgram_peer *peer, u64 accepted, u64 credit);
void rdgram_send_acked(struct rdgram_peer *peer, u64 seq, u64 bytes);
void rdgram_send_skip(struct rdgram_peer *peer);
int rdgram_send_status(struct rdgram_peer *peer, const struct rdgram_wire_status *status);
void rdgram_send_rejected_from(struct rdgram_peer *peer, u64 seq);
void rdgram_send_fail_all(struct rdgram_peer *peer, int status);
void rdgram_chunk_put(struct rdgram_peer *peer, struct rdgram_chunk *chunk);

static inline struct rdgram_op *rdgram_send_next(struct rdgram_op *op)
{
	return list_is_last(&op->peer_node, &op->peer->sends) ? NULL :
	       list_next_entry(op, peer_node);
}

static inline bool rdgram_send_has_output(const struct rdgram_op *op)
{
	if (op->tx.aborted)
		return op->tx.abort_due;
	if (op->tx.data)
		return !op->tx.announced || op->tx.sent < op->len;
	return !list_empty(&op->tx.chunks);
}

/* message.c */

/* Where a DATA frame's payload lies, or that of a run of them. */
struct rdgram_span {
	const struct rdgram_input *in;
	u32 start;
	u32 payload;			/* in each packet */
};

int rdgram_msg_input(struct rdgram_peer *peer, const struct rdgram_data *data,
		     const struct rdgram_span *span);
int rdgram_msg_abort(struct rdgram_peer *peer, u64 seq);
int rdgram_msg_skip(struct rdgram_peer *peer, u64 seq);
void rdgram_msg_update(struct rdgram_msg *msg);
void rdgram_msg_fail(struct rdgram_msg *msg, int status);
void rdgram_msg_notify(struct rdgram_peer *peer, u64 seq);
u64 rdgram_msg_next_open(const struct rdgram_peer *peer, const struct rdgram_msg *after);
void rdgram_msg_destroy(struct rdgram_msg *msg);
void rdgram_msg_free(struct rdgram_core *core, struct rdgram_msg *msg);

static inline struct rdgram_msg *rdgram_msg_of(struct rb_node *rb)
{
	return rb ? rb_entry(rb, struct rdgram_msg, seq.rb) : NULL;
}

/* reassembly.c */
int rdgram_piece_add(struct rdgram_msg *msg, const struct rdgram_data *data,
		     const struct rdgram_span *span);
void rdgram_pieces_trim(struct rdgram_core *core, struct rdgram_msg *msg, struct list_head *pieces,
			u64 end);

/* credit.c */
void rdgram_credit_admit(struct rdgram_msg *msg);
void rdgram_credit_update(struct rdgram_msg *msg);
void rdgram_credit_feed_starved(struct rdgram_peer *peer);
void rdgram_credit_release(struct rdgram_msg *msg);
u64 rdgram_credit_budget(struct rdgram_ep *ep);
bool rdgram_credit_peers_full(struct rdgram_ep *ep);
bool rdgram_credit_covers_newcomer(struct rdgram_ep *ep);

/* envelope.c */
u64 rdgram_envelopes_credit(struct rdgram_peer *peer);
void rdgram_envelopes_release(struct rdgram_peer *peer);
void rdgram_envelopes_skip(struct rdgram_peer *peer, u64 seq);
void rdgram_envelopes_stop(struct rdgram_peer *peer);

/* posted.c */
bool rdgram_posted_full(struct rdgram_ep *ep, u64 ignore);
void rdgram_posted_add(struct rdgram_op *op);
void rdgram_posted_del(struct rdgram_op *op);
struct rdgram_op *rdgram_posted_next(struct rdgram_peer *peer, u16 flags, u64 tag,
				     struct list_head **missed);
struct rdgram_op *rdgram_posted_find(struct rdgram_peer *peer, u16 flags, u64 tag);
struct rdgram_op *rdgram_posted_search(struct rdgram_ep *ep, struct rdgram_op *cancel, u32 *steps);

/* unexpected.c */
void rdgram_unexpected_add(struct rdgram_msg *msg);
void rdgram_unexpected_del(struct rdgram_msg *msg);
void rdgram_unexpected_learn(struct rdgram_ep *ep, u64 ignore);
struct rdgram_msg *rdgram_unexpected_search(struct rdgram_op *op, u32 *steps);

/* recv.c */
void rdgram_recv_offer(struct rdgram_msg *msg);
void rdgram_recv_finish(struct rdgram_msg *msg, int status);
void rdgram_recv_fail(struct rdgram_op *op, int status);

/* job.c */
void rdgram_job_poke(struct rdgram_peer *peer);
void rdgram_job_unpark(struct rdgram_peer *peer, struct rdgram_op *op);

/* departed.c */
void rdgram_departed_add(struct rdgram_peer *peer);
void rdgram_departed_prune(struct rdgram_core *core);
void rdgram_departed_close(struct rdgram_ep *ep);

/* flush.c */
void rdgram_failure_clear(struct rdgram_ep *ep, struct rdgram_failure *failure);
void rdgram_failure_move(struct rdgram_ep *ep, struct rdgram_failure *to,
			 struct rdgram_failure *from);
void rdgram_flush_note_failure(struct rdgram_op *send, int status);
void rdgram_flush_forget(struct rdgram_ep *ep);
void rdgram_flush_run(struct rdgram_core *core);

/* event.c */
void rdgram_event_raise(struct rdgram_peer *peer);
void rdgram_event_raise_ep(struct rdgram_ep *ep);

/* timer.c */
void rdgram_timer_update(struct rdgram_peer *peer);
u8 rdgram_stall_cause(const struct rdgram_peer *peer);

/* ack.c */
bool rdgram_ack_duplicate(struct rdgram_peer *peer, u64 pn, u32 count);
void rdgram_ack_received(struct rdgram_peer *peer, u64 pn, u32 count, bool data, bool ce);
void rdgram_ack_note_message(struct rdgram_peer *peer);
void rdgram_ack_expired(struct rdgram_peer *peer);
u32 rdgram_ack_size(const struct rdgram_peer *peer);
u32 rdgram_ack_write(struct rdgram_peer *peer, void *to);

static inline void rdgram_ack_within(struct rdgram_peer *peer, u64 delay)
{
	peer->acks.due = min(peer->acks.due, rdgram_now(peer) + delay);
	rdgram_peer_poke(peer);
}

/* recovery.c */
void rdgram_recovery_init(struct rdgram_peer *peer);
void rdgram_recovery_purge(struct rdgram_peer *peer);
struct rdgram_record *rdgram_record_add(struct rdgram_peer *peer, u8 kind, u64 pn, u64 seq);
void rdgram_record_put(struct rdgram_peer *peer, struct rdgram_record *record);
int rdgram_recovery_ack(struct rdgram_peer *peer, const struct rdgram_wire_ack *ack, u32 ranges);
void rdgram_recovery_detect_loss(struct rdgram_peer *peer);
void rdgram_recovery_timeout(struct rdgram_peer *peer);

/* rtt.c */
void rdgram_rtt_init(struct rdgram_recovery *rec);
void rdgram_rtt_sample(struct rdgram_recovery *rec, u64 rtt, u64 ack_delay);
u64 rdgram_rtt_loss_delay(const struct rdgram_recovery *rec);
u64 rdgram_rtt_pto(const struct rdgram_recovery *rec);

/* congestion.c */
void rdgram_congestion_init(struct rdgram_peer *peer);
void rdgram_congestion_acked(struct rdgram_peer *peer, u32 bytes, u32 was_in_flight);
bool rdgram_congestion_event(struct rdgram_peer *peer, u64 pn);
void rdgram_congestion_collapse(struct rdgram_peer *peer);
void rdgram_congestion_undo(struct rdgram_peer *peer);

/* Bytes that may leave now. A last packet may overshoot it. */
static inline u32 rdgram_congestion_room(const struct rdgram_peer *peer)
{
	if (peer->recovery.in_flight < peer->congestion.cwnd)
		return peer->congestion.cwnd - peer->recovery.in_flight;
	return peer->recovery.probe;
}

/* pmtu.c */
void rdgram_pmtu_refresh(struct rdgram_peer *peer);
void rdgram_pmtu_acked(struct rdgram_peer *peer, const struct rdgram_record *record);
void rdgram_pmtu_lost(struct rdgram_peer *peer, u32 size);
void rdgram_pmtu_probe_lost(struct rdgram_peer *peer, u32 size);
u32 rdgram_pmtu_probe_size(struct rdgram_peer *peer);

/* ecn.c */
void rdgram_ecn_acked(struct rdgram_peer *peer, const struct rdgram_record *record);
void rdgram_ecn_lost(struct rdgram_peer *peer);
void rdgram_ecn_probe_lost(struct rdgram_peer *peer);
bool rdgram_ecn_probe_due(const struct rdgram_peer *peer);

/* output.c */
void rdgram_output(struct rdgram_peer *peer);
void rdgram_output_close(struct rdgram_peer *peer, bool died);

/* bulk.c */
bool rdgram_bulk_eligible(const struct rdgram_op *op);
bool rdgram_bulk_output(struct rdgram_op *op);

#endif
