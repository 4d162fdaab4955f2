// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The life of a peer, from look-up or HELLO to the moment that it is freed. */
#include "internal.h"

static void rdgram_peer_init_lists(struct rdgram_peer *peer)
{
	struct list_head *const lists[] = {
		&peer->active, &peer->sends, &peer->ready, &peer->fill[0], &peer->fill[1],
		&peer->msgs, &peer->want[RDGRAM_MATCHED], &peer->want[RDGRAM_BUFFERED],
		&peer->notify, &peer->drain, &peer->recvs, &peer->job_node, &peer->event_node,
		&peer->holder,
	};
	size_t i;

	for (i = 0; i < ARRAY_SIZE(lists); i++)
		INIT_LIST_HEAD(lists[i]);
	rdgram_index_node_init(&peer->by_handle);
	rdgram_index_node_init(&peer->by_conv);
	rdgram_index_node_init(&peer->by_id);
	rdgram_index_node_init(&peer->by_addr);
	rdgram_ordered_init(&peer->timer);
}

/* The new peer is provisional, and has no id and no path. */
struct rdgram_peer *rdgram_peer_create(struct rdgram_ep *ep, const struct rdgram_addr *addr,
				       bool urgent)
{
	struct rdgram_core *core = ep->core;
	struct rdgram_peer *peer = rdgram_host_alloc(core, RDGRAM_OBJ_PEER, urgent);

	if (!peer)
		return NULL;
	memset(peer, 0, sizeof(*peer));
	peer->ep = ep;
	rdgram_peer_init_lists(peer);
	peer->cid = rdgram_host_random(core) ?: 1;
	peer->heard = core->now;
	peer->reset_time = RDGRAM_NEVER;
	peer->tx_seq = RDGRAM_FIRST_NUMBER;
	peer->tx_credit = RDGRAM_FIRST_NUMBER + RDGRAM_FIRST_CREDIT;
	peer->rx_seq = peer->tx_seq;
	peer->rx_credit = peer->tx_credit;
	peer->credit_seq = peer->rx_seq;
	peer->envelopes = RDGRAM_FIRST_CREDIT;
	peer->acks.due = RDGRAM_NEVER;
	peer->acks.ce_count = (u32)RDGRAM_FIRST_NUMBER;
	rdgram_recovery_init(peer);

	rdgram_peer_set_addr(peer, addr);
	rdgram_peer_set_conv(peer, peer->cid, false);
	list_add_tail(&peer->node, &ep->peers);
	peer->listed.key = ++ep->last_listed;
	rdgram_ordered_add(&ep->listed, &peer->listed);
	ep->nr_handshakes++;
	return peer;
}

/* Move a provisional peer from the count of handshakes to the count of peers. */
static void rdgram_peer_promote(struct rdgram_peer *peer)
{
	if (rdgram_peer_provisional(peer)) {
		peer->ep->nr_handshakes--;
		peer->ep->nr_peers++;
		rdgram_core_of(peer)->shares[RDGRAM_SHARE_PEERS] += RDGRAM_PEER_BYTES;
	}
}

void rdgram_peer_set_state(struct rdgram_peer *peer, u8 state)
{
	trace_rdgram_peer_state(peer, state);
	if (state == RDGRAM_PEER_LIVE)
		rdgram_notice(peer->ep, peer, RDGRAM_NOTICE_PEER_LIVE);
	if (state == RDGRAM_PEER_ENDED && !rdgram_peer_provisional(peer))
		rdgram_notice(peer->ep, peer, peer->status == -ECANCELED ?
			      RDGRAM_NOTICE_PEER_DISCARDED : RDGRAM_NOTICE_PEER_ENDED);
	rdgram_peer_promote(peer);
	peer->state = state;
}

/* The process is about to learn of the peer, so it gets a handle. */
void rdgram_peer_reveal(struct rdgram_peer *peer)
{
	struct rdgram_core *core = rdgram_core_of(peer);

	if (peer->visible)
		return;
	rdgram_peer_promote(peer);
	peer->visible = true;
	peer->handle = ++core->last_handle;
	rdgram_index_add(&core->handles, &peer->by_handle, peer->handle, 0);
}

/* Cut the peer off from the network. From here on it sends and hears nothing. */
static void rdgram_peer_stop(struct rdgram_peer *peer, int status)
{
	peer->status = status;
	rdgram_peer_set_state(peer, RDGRAM_PEER_ENDED);
	rdgram_peer_refile(peer);
	rdgram_unlink(&peer->active);
	rdgram_ordered_del(&rdgram_core_of(peer)->timers, &peer->timer);
	rdgram_send_fail_all(peer, status);
	rdgram_recovery_purge(peer);
	rdgram_envelopes_stop(peer);
	if (peer->path)
		rdgram_host_path_put(peer->path);
	peer->path = NULL;
}

/* Callers up the stack may still use it, so rdgram_core_run() does the freeing. */
static void rdgram_peer_retire(struct rdgram_peer *peer)
{
	struct rdgram_core *core = rdgram_core_of(peer);

	peer->gone = true;
	peer->ep->nr_peers--;
	core->shares[RDGRAM_SHARE_PEERS] -= RDGRAM_PEER_BYTES;
	rdgram_departed_add(peer);
	rdgram_peer_unlist(peer);
	rdgram_unlink(&peer->event_node);
	rdgram_unlink(&peer->job_node);
	list_move_tail(&peer->node, &core->doomed);
}

static void rdgram_peer_fail_recvs(struct rdgram_peer *peer, int status)
{
	struct rdgram_op *op, *next;

	list_for_each_entry_safe(op, next, &peer->recvs, peer_node)
		rdgram_recv_fail(op, status);
}

/*
 * Take an ended peer's next step. Its error follows its messages: receives
 * fail, and the event is raised, once all matched data has been copied out.
 */
void rdgram_peer_settle(struct rdgram_peer *peer)
{
	if (!rdgram_peer_ended(peer) || peer->gone || !list_empty(&peer->drain))
		return;
	rdgram_peer_fail_recvs(peer, peer->status);
	if (peer->visible && !peer->end_raised) {
		peer->end_raised = true;
		peer->end_unread = true;
		rdgram_event_raise(peer);
	}
	if (!peer->end_unread && !peer->nr_msgs)
		rdgram_peer_retire(peer);
}

/* The one way in which a peer ends without the process asking. Allocates nothing. */
void rdgram_peer_end(struct rdgram_peer *peer, int status)
{
	struct rdgram_msg *msg, *next_msg;
	struct rdgram_op *op;

	if (rdgram_peer_ended(peer))
		return;
	if (!rdgram_peer_provisional(peer))
		rdgram_count(peer, RDGRAM_C_PEERS_ENDED, 1);
	rdgram_peer_stop(peer, status);
	list_for_each_entry(op, &peer->recvs, peer_node)
		rdgram_posted_del(op);
	list_for_each_entry_safe(msg, next_msg, &peer->msgs, node) {
		if (!msg->announced)
			rdgram_msg_destroy(msg);
		else if (!msg->accepted)
			rdgram_msg_fail(msg, status);
	}
	rdgram_peer_settle(peer);
}

/* Tell the peer, if that is possible without waiting, and drop all that it has here. */
void rdgram_peer_abandon(struct rdgram_peer *peer, bool died)
{
	struct rdgram_msg *msg, *next;

	if (rdgram_peer_live(peer))
		rdgram_output_close(peer, died);
	if (!rdgram_peer_ended(peer)) {
		if (!rdgram_peer_provisional(peer))
			rdgram_count(peer, RDGRAM_C_PEERS_DISCARDED, 1);
		rdgram_peer_stop(peer, -ECANCELED);
	}
	list_for_each_entry_safe(msg, next, &peer->msgs, node) {
		if (msg->op)
			rdgram_recv_finish(msg, -ECANCELED);
		else
			rdgram_msg_destroy(msg);
	}
	rdgram_peer_fail_recvs(peer, -ECANCELED);
	rdgram_peer_retire(peer);
}

void rdgram_peer_discard(struct rdgram_peer *peer)
{
	peer->discarded = true;
	rdgram_peer_abandon(peer, false);
}

void rdgram_peer_query(struct rdgram_peer *peer, struct rdgram_peer_info *info)
{
	info->endpoint = peer->ep->number;
	info->peer = peer->handle;
	info->context = peer->context;
	info->addr = peer->addr;
	info->state = peer->state;
	info->status = peer->status;
	info->stall = peer->stall && peer->nr_sends ? rdgram_stall_cause(peer) : RDGRAM_STALL_NONE;
	info->mtu = peer->pmtu.mtu;
	info->sends = peer->nr_sends;
	info->messages = peer->nr_msgs - peer->nr_failed;
	info->rtt_ns = peer->recovery.latest_rtt ? peer->recovery.srtt : 0;
	info->window = peer->congestion.cwnd;
	info->retransmits = peer->counters[RDGRAM_C_RETRANSMITS];
}
