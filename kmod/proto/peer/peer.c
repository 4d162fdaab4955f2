// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The life of a peer, from look-up or HELLO to the moment that it is gone. */
#include "../packet/output.h"
#include "../proto.h"

/* The new peer is provisional, and has no id. */
struct rdgram_peer *rdgram_peer_create(struct rdgram_endpoint *ep, const struct rdgram_addr *addr,
				       bool urgent)
{
	struct rdgram_peer *peer = rdgram_host_alloc(ep->core, RDGRAM_OBJ_PEER, urgent);

	if (!peer)
		return NULL;
	memset(peer, 0, sizeof(*peer));
	peer->ep = ep;
	INIT_LIST_HEAD(&peer->build_node);
	INIT_LIST_HEAD(&peer->jobs.node);
	INIT_LIST_HEAD(&peer->events.node);
	rdgram_handshake_init(peer);
	if (!rdgram_directory_add(peer, addr, urgent)) {
		rdgram_host_free(ep->core, RDGRAM_OBJ_PEER, peer);
		return NULL;
	}
	rdgram_liveness_init(peer);
	rdgram_path_init(&peer->path, peer);
	rdgram_sender_init(&peer->tx);
	rdgram_receiver_init(&peer->rx);
	rdgram_credit_init_peer(peer);
	return peer;
}

void rdgram_peer_set_state(struct rdgram_peer *peer, u8 state)
{
	rdgram_host_trace_state(peer, state);
	if (state == RDGRAM_PEER_LIVE)
		rdgram_host_observe(peer->ep, peer, RDGRAM_NOTICE_PEER_LIVE);
	if (state == RDGRAM_PEER_ENDED && !rdgram_peer_provisional(peer))
		rdgram_host_observe(peer->ep, peer, peer->status == -ECANCELED ?
				    RDGRAM_NOTICE_PEER_DISCARDED : RDGRAM_NOTICE_PEER_ENDED);
	rdgram_directory_promote(peer);
	if (peer->state < RDGRAM_PEER_LIVE && state >= RDGRAM_PEER_LIVE)
		rdgram_candidates_free(peer);
	peer->state = state;
	if (peer->conv.dial)
		rdgram_dial_yield(peer, RDGRAM_DIAL_NONE);
}

/* Cut the peer off from the network. From here on it sends and hears nothing. */
static void rdgram_peer_stop(struct rdgram_peer *peer, int status, enum rdgram_counter counter)
{
	if (!rdgram_peer_provisional(peer))
		rdgram_count(peer, counter, 1);
	peer->status = status;
	peer->sends_lost += rdgram_sender_pending(&peer->tx);
	rdgram_peer_set_state(peer, RDGRAM_PEER_ENDED);
	INIT_LIST_HEAD(&peer->teardown.node);
	rdgram_unlink(&peer->build_node);
	rdgram_drain_set_word(peer, RDGRAM_WORD_HEARD);
	rdgram_liveness_stop(peer);
	rdgram_envelopes_stop(peer);
	rdgram_path_stop(&peer->path);
	if (peer->paths)
		rdgram_paths_stop(peer);
	rdgram_spend(rdgram_core_of(peer), 4);
}

static void rdgram_peer_retire(struct rdgram_peer *peer)
{
	struct rdgram_core *core = rdgram_core_of(peer);

	rdgram_departed_add(peer, peer->ending == RDGRAM_ENDING_DISCARDED);
	peer->ending = RDGRAM_ENDING_GONE;
	rdgram_directory_del(peer);
	rdgram_event_peer_forget(peer);
	rdgram_job_forget(peer);
	rdgram_match_forget(peer);
	rdgram_drain_check(peer->ep);
	list_add_tail(&peer->node, &core->teardowns.gone);
	rdgram_spend(core, 2);
}

/* If @peer has ended, have the teardown stage take its next step. */
void rdgram_peer_settle(struct rdgram_peer *peer)
{
	struct rdgram_core *core = rdgram_core_of(peer);

	if (rdgram_peer_ended(peer) && peer->ending != RDGRAM_ENDING_GONE)
		rdgram_teardown_add(core, &core->teardowns.peers, &peer->teardown);
}

/* The one way in which a peer ends without the process asking. Allocates nothing. */
void rdgram_peer_end(struct rdgram_peer *peer, int status)
{
	bool provisional = rdgram_peer_provisional(peer);

	if (rdgram_peer_ended(peer))
		return;
	rdgram_peer_stop(peer, status, RDGRAM_C_PEERS_ENDED);
	/* It holds nothing, and must not take a true peer's place under the limit meanwhile. */
	if (provisional) {
		rdgram_peer_retire(peer);
		return;
	}
	peer->ending = RDGRAM_ENDING_SETTLING;
	rdgram_directory_refile(peer);
	rdgram_peer_settle(peer);
}

/* Tell the peer, if that is possible without waiting, and drop all that it has here. */
static void rdgram_peer_abandon(struct rdgram_peer *peer, enum rdgram_ending ending, bool died)
{
	bool provisional = rdgram_peer_provisional(peer);

	if (rdgram_peer_abandoned(peer))
		return;
	if (rdgram_peer_live(peer))
		rdgram_output_close(peer, died);
	if (!rdgram_peer_ended(peer))
		rdgram_peer_stop(peer, -ECANCELED, RDGRAM_C_PEERS_DISCARDED);
	if (provisional) {
		rdgram_peer_retire(peer);
		return;
	}
	peer->ending = ending;
	rdgram_directory_refile(peer);
	rdgram_event_peer_forget(peer);
	rdgram_peer_settle(peer);
}

void rdgram_peer_discard(struct rdgram_peer *peer)
{
	rdgram_peer_abandon(peer, RDGRAM_ENDING_DISCARDED, false);
}

void rdgram_peer_close(struct rdgram_peer *peer, bool died)
{
	rdgram_peer_abandon(peer, RDGRAM_ENDING_CLOSED, died);
}

/* The process has read the event of its end. */
void rdgram_peer_end_reported(struct rdgram_peer *peer)
{
	peer->ending = RDGRAM_ENDING_REPORTED;
	rdgram_flush_note_event(peer);
	rdgram_peer_settle(peer);
}

static bool rdgram_peer_drop_all(struct rdgram_peer *peer)
{
	rdgram_pool_abandon(peer->ep, peer);
	if (!rdgram_msgs_drop_all(peer) || !rdgram_recvs_fail_all(peer, -ECANCELED))
		return false;
	rdgram_peer_retire(peer);
	return true;
}

/* Its error follows its messages: receives fail, and the event is raised, once those are copied. */
static bool rdgram_peer_wind_down(struct rdgram_peer *peer)
{
	if (!rdgram_msgs_fail_unaccepted(peer))
		return false;
	if (!list_empty(&peer->rx.placing) || rdgram_pool_catching_up(peer))
		return true;
	if (!rdgram_recvs_fail_all(peer, peer->status))
		return false;
	if (peer->ending == RDGRAM_ENDING_SETTLING && peer->visible) {
		peer->ending = RDGRAM_ENDING_UNREPORTED;
		rdgram_event_peer_ended(peer);
	}
	if (peer->ending != RDGRAM_ENDING_UNREPORTED && !peer->rx.nr_msgs)
		rdgram_peer_retire(peer);
	return true;
}

/* Do all that can be done now for a peer that has stopped. Returns false if the steps ran out. */
bool rdgram_peer_tear_down(struct rdgram_peer *peer)
{
	if (peer->ending == RDGRAM_ENDING_GONE)
		return true;
	if (!rdgram_sends_fail_all(peer) || !rdgram_recovery_purge(&peer->path) ||
	    (peer->paths && !rdgram_paths_purge(peer)) || !rdgram_resend_purge(peer))
		return false;
	if (!(rdgram_peer_abandoned(peer) ? rdgram_peer_drop_all(peer) :
					    rdgram_peer_wind_down(peer)))
		return false;
	rdgram_unlink(&peer->teardown.node);
	rdgram_spend(rdgram_core_of(peer), 1);
	return true;
}

void rdgram_peer_query(const struct rdgram_peer *peer, struct rdgram_peer_info *info)
{
	const struct rdgram_path *path = rdgram_peer_path(peer);

	info->endpoint = peer->ep->number;
	info->peer = peer->handle;
	info->context = peer->context;
	info->addr = peer->addr;
	info->state = peer->state;
	info->status = peer->status;
	info->sends = rdgram_sender_pending(&peer->tx);
	info->stall = peer->liveness.stall && info->sends ? rdgram_stall_cause(peer) :
							    RDGRAM_STALL_NONE;
	info->mtu = rdgram_peer_mtu(peer);
	info->messages = rdgram_receiver_messages(&peer->rx);
	info->rtt_ns = path->rtt.latest ? path->rtt.smoothed : 0;
	info->window = rdgram_peer_window(peer);
	info->retransmits = peer->counters[RDGRAM_C_RETRANSMITS];
}
