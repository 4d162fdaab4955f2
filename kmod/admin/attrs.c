// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Endpoints, peers, regions and events as netlink attributes. */
#include "inspect.h"

static bool rdgram_put_addr(struct sk_buff *skb, int type, const struct rdgram_addr *addr)
{
	return !nla_put_64bit(skb, type, sizeof(*addr), addr, RDGRAM_A_PAD);
}

static bool rdgram_put_status(struct sk_buff *skb, int status)
{
	return !nla_put_s32(skb, RDGRAM_A_STATUS, status);
}

bool rdgram_put_counters(struct sk_buff *skb, const u64 counters[RDGRAM_NR_COUNTERS])
{
	struct nlattr *nest = nla_nest_start(skb, RDGRAM_A_COUNTERS);
	int i;

	if (!nest)
		return false;
	for (i = 0; i < RDGRAM_NR_COUNTERS; i++)
		if (counters[i] && !rdgram_put_u64(skb, rdgram_counter_index(i), counters[i]))
			return false;
	nla_nest_end(skb, nest);
	return true;
}

bool rdgram_put_owner(struct sk_buff *skb, const struct rdgram_viewer *viewer,
		      const struct rdgram_owner *owner)
{
	pid_t pid = viewer->pid_ns ? pid_nr_ns(owner->pid, viewer->pid_ns) : 0;

	return rdgram_put_u64(skb, RDGRAM_A_ENDPOINT, owner->endpoint) &&
	       rdgram_put_addr(skb, RDGRAM_A_ADDRESS, &owner->addr) &&
	       (!pid || rdgram_put_u32(skb, RDGRAM_A_PID, pid)) &&
	       rdgram_put_u32(skb, RDGRAM_A_UID, from_kuid_munged(viewer->user_ns, owner->uid)) &&
	       !nla_put_string(skb, RDGRAM_A_COMM, owner->comm);
}

bool rdgram_put_peer_name(struct sk_buff *skb, u64 handle, const struct rdgram_addr *addr)
{
	return (!handle || rdgram_put_u64(skb, RDGRAM_A_PEER, handle)) &&
	       rdgram_put_addr(skb, RDGRAM_A_PEER_ADDRESS, addr);
}

bool rdgram_put_endpoint(struct sk_buff *skb, struct rdgram_binding *binding)
{
	struct rdgram_endpoint *ep = &binding->ep;
	struct rdgram_endpoint_info info;

	rdgram_endpoint_query(ep, &info);
	return rdgram_put_u64(skb, RDGRAM_A_QUEUE, binding->queue->id.key) &&
	       rdgram_put_u32(skb, RDGRAM_A_NUMBER, info.endpoint) &&
	       rdgram_put_status(skb, info.status) &&
	       rdgram_put_u64(skb, RDGRAM_A_BUDGET, info.budget) &&
	       rdgram_put_u64(skb, RDGRAM_A_BUFFERED, info.buffered) &&
	       rdgram_put_u32(skb, RDGRAM_A_WINDOW, info.window) &&
	       rdgram_put_u32(skb, RDGRAM_A_MTU, ep->mtu) &&
	       rdgram_put_u32(skb, RDGRAM_A_MESSAGES, info.messages) &&
	       rdgram_put_u32(skb, RDGRAM_A_PEERS, info.peers) &&
	       rdgram_put_u32(skb, RDGRAM_A_HANDSHAKES, ep->directory.nr_handshakes) &&
	       rdgram_put_u32(skb, RDGRAM_A_MAX_PEERS, info.max_peers) &&
	       rdgram_put_u32(skb, RDGRAM_A_MAX_ENVELOPES, info.max_envelopes) &&
	       rdgram_put_u32(skb, RDGRAM_A_PEER_TIMEOUT_MS, info.peer_timeout_ms) &&
	       rdgram_put_u32(skb, RDGRAM_A_STALL_MS, info.stall_ms) &&
	       (!ep->drain.state || rdgram_put_u32(skb, RDGRAM_A_DRAIN, ep->drain.state)) &&
	       rdgram_put_u32(skb, RDGRAM_A_SHARED, !!ep->port) &&
	       rdgram_put_u32(skb, RDGRAM_A_LATE_DROPS, ep->posted.nr_late) &&
	       rdgram_put_u32(skb, RDGRAM_A_REGIONS, ep->nr_regions) &&
	       rdgram_put_u32(skb, RDGRAM_A_MAX_REGIONS, ep->config.max_regions) &&
	       rdgram_put_counters(skb, ep->counters);
}

/* With sends pending only theirs counts; otherwise any data from the peer does too. */
static u64 rdgram_peer_last_progress(const struct rdgram_peer *peer)
{
	if (peer->tx.nr_sends)
		return peer->liveness.moved;
	return max(peer->liveness.moved, peer->path.acks.largest_time) ?: peer->liveness.heard;
}

static bool rdgram_put_peer_times(struct sk_buff *skb, const struct rdgram_peer *peer, u64 now)
{
	if (peer->state == RDGRAM_PEER_IDLE)
		return true;
	return rdgram_put_u64(skb, RDGRAM_A_PROGRESS_NS, now - rdgram_peer_last_progress(peer)) &&
	       (!peer->conv.remote_cid ||
		rdgram_put_u64(skb, RDGRAM_A_HEARD_NS, now - peer->liveness.heard));
}

static bool rdgram_put_peer_counters(struct sk_buff *skb, const struct rdgram_peer *peer)
{
	u64 counters[RDGRAM_NR_COUNTERS];
	int i;

	for (i = 0; i < RDGRAM_NR_COUNTERS; i++) {
		int at = rdgram_peer_counter(i);

		counters[i] = at < 0 ? 0 : peer->counters[at];
	}
	return rdgram_put_counters(skb, counters);
}

bool rdgram_put_peer(struct sk_buff *skb, struct rdgram_peer *peer, u64 now)
{
	struct rdgram_peer_info info;

	rdgram_peer_query(peer, &info);
	return rdgram_put_peer_name(skb, info.peer, &info.addr) &&
	       rdgram_put_u32(skb, RDGRAM_A_STATE, info.state) &&
	       rdgram_put_status(skb, info.status) &&
	       (!info.stall || rdgram_put_u32(skb, RDGRAM_A_STALL, info.stall)) &&
	       rdgram_put_u32(skb, RDGRAM_A_STALL_MS,
			      div_u64(peer->ep->config.stall_time, NSEC_PER_MSEC)) &&
	       (!info.rtt_ns || rdgram_put_u64(skb, RDGRAM_A_RTT_NS, info.rtt_ns)) &&
	       rdgram_put_u32(skb, RDGRAM_A_WINDOW, info.window) &&
	       rdgram_put_u32(skb, RDGRAM_A_IN_FLIGHT, peer->path.recovery.in_flight) &&
	       rdgram_put_u32(skb, RDGRAM_A_MTU, info.mtu) &&
	       rdgram_put_u32(skb, RDGRAM_A_SENDS, info.sends) &&
	       rdgram_put_u32(skb, RDGRAM_A_UNCREDITED, rdgram_peer_uncredited(peer)) &&
	       rdgram_put_u32(skb, RDGRAM_A_MAX_ENVELOPES, peer->ep->config.max_envelopes) &&
	       rdgram_put_u32(skb, RDGRAM_A_MESSAGES, info.messages) &&
	       rdgram_put_u64(skb, RDGRAM_A_BUFFERED, peer->credit.buffered) &&
	       rdgram_put_u32(skb, RDGRAM_A_CREDIT, peer->credit.limit - peer->rx.seq) &&
	       rdgram_put_u32(skb, RDGRAM_A_PROBES, peer->liveness.pings) &&
	       (!rdgram_peer_draining(peer) ||
		rdgram_put_u32(skb, RDGRAM_A_DRAIN, RDGRAM_DRAIN_BEGUN)) &&
	       rdgram_put_u32(skb, RDGRAM_A_SHARED, !!(peer->conv.features & RDGRAM_WIRE_SHARED)) &&
	       rdgram_put_peer_times(skb, peer, now) &&
	       rdgram_put_peer_counters(skb, peer);
}

bool rdgram_put_region(struct sk_buff *skb, const struct rdgram_viewer *viewer,
		       const struct rdgram_registration *region)
{
	if (viewer->tracer &&
	    (!rdgram_put_u64(skb, RDGRAM_A_REGION_KEY, region->key.key) ||
	     !rdgram_put_u64(skb, RDGRAM_A_REGION_START, (unsigned long)region->base)))
		return false;
	return rdgram_put_u64(skb, RDGRAM_A_LENGTH, region->len) &&
	       rdgram_put_u32(skb, RDGRAM_A_REGION_FLAGS, region->flags) &&
	       rdgram_put_u64(skb, RDGRAM_A_CONTEXT, region->context);
}

bool rdgram_put_path(struct sk_buff *skb, const struct rdgram_peer *peer, u32 index,
		     const struct rdgram_path_info *info)
{
	return rdgram_put_peer_name(skb, peer->handle, &peer->addr) &&
	       rdgram_put_u32(skb, RDGRAM_A_PATH_INDEX, index) &&
	       rdgram_put_u32(skb, RDGRAM_A_PATH, info->id) &&
	       rdgram_put_u32(skb, RDGRAM_A_PATH_STATE, info->state) &&
	       (!info->local.link || rdgram_put_addr(skb, RDGRAM_A_LOCAL, &info->local)) &&
	       (!info->remote.link || rdgram_put_addr(skb, RDGRAM_A_REMOTE, &info->remote)) &&
	       rdgram_put_u32(skb, RDGRAM_A_FLOW, info->flow) &&
	       (!info->rtt_ns || rdgram_put_u64(skb, RDGRAM_A_RTT_NS, info->rtt_ns)) &&
	       rdgram_put_u32(skb, RDGRAM_A_WINDOW, info->window) &&
	       rdgram_put_u32(skb, RDGRAM_A_MTU, info->mtu) &&
	       rdgram_put_u64(skb, RDGRAM_A_PACKETS, info->packets) &&
	       rdgram_put_u64(skb, RDGRAM_A_LOST, info->lost);
}

bool rdgram_put_note(struct sk_buff *skb, const struct rdgram_viewer *viewer,
		     const struct rdgram_note *note)
{
	return rdgram_put_owner(skb, viewer, &note->owner) &&
	       (!note->peer_addr.link ||
		rdgram_put_peer_name(skb, note->handle, &note->peer_addr)) &&
	       rdgram_put_u32(skb, RDGRAM_A_EVENT, note->type) &&
	       rdgram_put_status(skb, note->status) &&
	       (!note->stall || rdgram_put_u32(skb, RDGRAM_A_STALL, note->stall)) &&
	       (!note->stall || rdgram_put_u32(skb, RDGRAM_A_UNCREDITED, note->uncredited)) &&
	       rdgram_put_u32(skb, RDGRAM_A_SENDS, note->sends) &&
	       rdgram_put_u64(skb, RDGRAM_A_AGE_NS, ktime_get_ns() - note->time);
}
