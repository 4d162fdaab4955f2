// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 *	PATH (challenge)		->
 *					<-	PATH (answer, challenge)
 *	PATH (answer)			->
 *
 * A path leads where its last challenge was answered from. The challenge's secret is a keyed
 * hash of that address and the time, so asking keeps no state, and an old answer moves nothing.
 * A further flow goes to its pair's address, and proves only that its entropy gets through.
 */
#include "../packet/packet.h"

#define RDGRAM_ANSWER_NS	(4 * NSEC_PER_SEC)
#define RDGRAM_MOVE_GAP_NS	(20 * NSEC_PER_MSEC)
/* For one peer, addresses that do not answer get so many challenges, and then one this often. */
#define RDGRAM_UNPROVEN_BURST	8
#define RDGRAM_UNPROVEN_GAP_NS	(4 * NSEC_PER_SEC)

/* The address of the handshake is no stranger's. */
static bool rdgram_proof_costs(const struct rdgram_peer *peer, const struct rdgram_addr *to)
{
	return !rdgram_addr_same_place(to, &peer->addr);
}

/* The last of a burst is kept for an address that the peer has been @heard from. */
static bool rdgram_proof_afford(struct rdgram_peer *peer, const struct rdgram_addr *to, bool heard)
{
	struct rdgram_paths *paths = peer->paths;
	u64 now = rdgram_now(peer);

	if (!rdgram_proof_costs(peer, to))
		return true;
	if (paths->clock > now + (RDGRAM_UNPROVEN_BURST - 1 - !heard) * RDGRAM_UNPROVEN_GAP_NS)
		return false;
	paths->clock = max(paths->clock, now) + RDGRAM_UNPROVEN_GAP_NS;
	return true;
}

static __be64 rdgram_proof_secret(const struct rdgram_path *path, const struct rdgram_addr *to,
				  u16 entropy, u64 time)
{
	static const struct rdgram_addr nowhere;
	const struct rdgram_peer *peer = path->peer;

	return cpu_to_be64(rdgram_token_make(peer->ep, rdgram_path_flow(path->id) ? &nowhere : to,
					     peer->conv.out ^ ((u64)entropy << 32 | path->id),
					     time));
}

static __be64 rdgram_proof_mac(const struct rdgram_endpoint *ep,
			       const struct rdgram_wire_path *packet)
{
	return rdgram_handshake_sign(ep, packet, offsetof(struct rdgram_wire_path, mac));
}

/* @answer may be NULL. */
static void rdgram_proof_send(struct rdgram_path *path, struct rdgram_dest *dest, u16 entropy,
			      bool challenge, const struct rdgram_wire_token *answer)
{
	struct rdgram_peer *peer = path->peer;
	struct rdgram_wire_path packet = {
		.entropy = cpu_to_be16(entropy),
		.mtu = cpu_to_be32(rdgram_local_mtu(peer->ep, rdgram_host_dest_local(dest))),
	};

	rdgram_wire_put_header(&packet.header, RDGRAM_PKT_PATH, sizeof(packet), path->id,
			       peer->conv.out);
	if (challenge) {
		packet.challenge.time = cpu_to_be64(rdgram_now(peer) ^ peer->conv.cid);
		packet.challenge.secret = rdgram_proof_secret(path, rdgram_host_dest_remote(dest),
							      entropy, rdgram_now(peer));
	}
	if (answer)
		packet.answer = *answer;
	packet.mac = rdgram_proof_mac(peer->ep, &packet);
	rdgram_packet_send_control(peer->ep, peer, dest, &packet, sizeof(packet));
}

/* Likewise, by a @dest that is for this alone and may be NULL. */
static void rdgram_proof_send_once(struct rdgram_path *path, struct rdgram_dest *dest, u16 entropy,
				   bool challenge, const struct rdgram_wire_token *answer)
{
	if (!dest)
		return;
	rdgram_proof_send(path, dest, entropy, challenge, answer);
	rdgram_host_dest_put(dest);
}

/* The first flow of the pair that further flow @id belongs to, if it can have one. */
static struct rdgram_path_entry *rdgram_flow_pair(const struct rdgram_peer *peer, u32 id)
{
	struct rdgram_path_entry *pair = rdgram_entry_find(peer->paths, id - rdgram_path_flow(id));

	return pair && rdgram_entry_proven(pair) && pair->remote.link == RDGRAM_LINK_UDP ? pair :
											   NULL;
}

static struct rdgram_dest *rdgram_flow_dest(const struct rdgram_path *path, u16 entropy)
{
	struct rdgram_path_entry *pair = rdgram_flow_pair(path->peer, path->id);

	return pair ? rdgram_host_dest_flow(path->peer->ep, pair->path->dest, entropy) : NULL;
}

/*
 * Challenge @entry, or return false if too many have gone unanswered. A further
 * flow that has failed a challenge tries other entropy.
 */
bool rdgram_proof_ask(struct rdgram_path_entry *entry)
{
	struct rdgram_path *path = entry->path;
	u16 entropy;

	if (rdgram_path_flow(path->id) && (entry->tries || !path->dest)) {
		entropy = (u16)rdgram_host_random(rdgram_core_of(path->peer)) ?: 1;
		rdgram_proof_send_once(path, rdgram_flow_dest(path, entropy), entropy, true, NULL);
	} else if (path->dest) {
		if (!rdgram_entry_proven(entry) &&
		    !rdgram_proof_afford(path->peer, &entry->remote, false))
			return false;
		rdgram_proof_send(path, path->dest, entry->entropy, true, NULL);
	}
	return true;
}

/* Whether @path takes the way that @in has come, from the same address to the same. */
static bool rdgram_path_leads_back(const struct rdgram_path *path, const struct rdgram_input *in)
{
	return path->dest && rdgram_host_dest_local(path->dest) == in->local &&
	       rdgram_addr_same_place(rdgram_host_dest_remote(path->dest), &in->from);
}

/* Follow a peer whose packets for @path come from a new address, as after a NAT's change. */
void rdgram_proof_check_source(struct rdgram_path *path, const struct rdgram_input *in)
{
	struct rdgram_peer *peer = path->peer;
	struct rdgram_paths *paths;

	rdgram_path_set_port(path, in->from.port);
	if (rdgram_path_flow(path->id) || !path->dest || rdgram_path_leads_back(path, in))
		return;
	paths = rdgram_paths_get(peer);
	if (!paths || (paths->moved && rdgram_now(peer) - paths->moved < RDGRAM_MOVE_GAP_NS) ||
	    !rdgram_proof_afford(peer, &in->from, true))
		return;
	paths->moved = rdgram_now(peer);
	rdgram_proof_send_once(path, rdgram_dest_back(peer->ep, in), 0, true, NULL);
}

/* Make @entry lead the way that its challenge has come back. */
static bool rdgram_proof_follow(struct rdgram_path_entry *entry, const struct rdgram_input *in,
				u16 entropy)
{
	struct rdgram_path *path = entry->path;
	struct rdgram_paths *paths = path->peer->paths;

	if (rdgram_path_flow(path->id)) {
		if ((entropy != entry->entropy || !path->dest) &&
		    !rdgram_entry_set_dest(entry, rdgram_flow_dest(path, entropy)))
			return false;
		entry->entropy = entropy;
		return true;
	}
	/* The challenge was not wasted on a stranger after all. */
	if (rdgram_proof_costs(path->peer, &in->from) &&
	    (!rdgram_entry_proven(entry) || !rdgram_path_leads_back(path, in)))
		paths->clock = rdgram_left(paths->clock, RDGRAM_UNPROVEN_GAP_NS);
	rdgram_path_set_port(path, in->from.port);
	return rdgram_path_leads_back(path, in) ||
	       rdgram_entry_set_dest(entry, rdgram_dest_back(path->peer->ep, in));
}

/* A peer on a wildcard may answer from another of its addresses. That moves nothing. */
static bool rdgram_proof_via_alias(const struct rdgram_path_entry *entry,
				   const struct rdgram_input *in, __be64 secret, u64 asked)
{
	const struct rdgram_addr *to;

	if (!rdgram_entry_proven(entry))
		return false;
	to = rdgram_host_dest_remote(entry->path->dest);
	return to->port == in->from.port &&
	       secret == rdgram_proof_secret(entry->path, to, 0, asked);
}

static void rdgram_proof_answered(struct rdgram_path_entry *entry, const struct rdgram_input *in,
				  const struct rdgram_wire_path *packet)
{
	struct rdgram_path *path = entry->path;
	struct rdgram_peer *peer = path->peer;
	u64 now = rdgram_now(peer), asked = be64_to_cpu(packet->answer.time) ^ peer->conv.cid;
	u16 entropy = be16_to_cpu(packet->entropy);
	bool direct = packet->answer.secret == rdgram_proof_secret(path, &in->from, entropy, asked);

	if (!(direct || rdgram_proof_via_alias(entry, in, packet->answer.secret, asked)) ||
	    now - asked > RDGRAM_ANSWER_NS) {
		rdgram_drop(peer->ep, NULL, RDGRAM_C_DROP_COOKIE, 1);
		return;
	}
	if (asked <= entry->proved || (direct && !rdgram_proof_follow(entry, in, entropy)))
		return;
	entry->proved = asked;
	rdgram_rtt_sample(&path->rtt, now - asked, 0);
	if (entry->standing == RDGRAM_STANDING_NEW)
		rdgram_path_establish(path, be32_to_cpu(packet->mtu));
	rdgram_recovery_answered(path, asked);
	rdgram_entry_works(entry);
	rdgram_liveness_heard(&peer->liveness, now);
}

/* Answer, and ask in turn unless the way that it came is known to work. */
static void rdgram_proof_challenged(struct rdgram_path_entry *entry, const struct rdgram_input *in,
				    const struct rdgram_wire_path *packet)
{
	const struct rdgram_wire_token *token = &packet->challenge;
	struct rdgram_path *path = entry->path;
	struct rdgram_peer *peer = path->peer;
	bool flow = rdgram_path_flow(path->id), ask = !packet->answer.secret, same;
	u16 entropy = be16_to_cpu(packet->entropy);

	if (!flow && !path->dest && entry->standing == RDGRAM_STANDING_NEW)
		rdgram_entry_set_dest(entry, rdgram_dest_back(peer->ep, in));
	same = flow ? path->dest && entropy == entry->entropy :
		      rdgram_path_leads_back(path, in);
	ask &= !same || entry->standing != RDGRAM_STANDING_LIVE;
	/* The source may be forged, and gets no more than was sent. */
	if (!flow && !(same && rdgram_entry_proven(entry))) {
		if (!rdgram_reply_allowed(peer->ep)) {
			/* Strangers must not silence a peer that sends from a second address. */
			if (rdgram_entry_proven(entry))
				rdgram_proof_send(path, path->dest, 0, false, token);
			return;
		}
		if (ask && !rdgram_proof_afford(peer, &in->from, true)) {
			/* An answer alone would draw frames, which a new path drops. */
			if (entry->standing == RDGRAM_STANDING_NEW)
				return;
			ask = false;
		}
	}
	if (same)
		rdgram_proof_send(path, path->dest, entropy, ask, token);
	else if (flow)
		rdgram_proof_send_once(path, rdgram_flow_dest(path, entropy), entropy, ask, token);
	else
		rdgram_proof_send_once(path, rdgram_dest_back(peer->ep, in), 0, ask, token);
}

/* The entry for path @id, which a challenge may open, or NULL. */
static struct rdgram_path_entry *rdgram_proof_entry(struct rdgram_peer *peer, u32 id, bool open)
{
	struct rdgram_path_entry *entry;

	if (!rdgram_paths_get(peer))
		return NULL;
	entry = rdgram_entry_find(peer->paths, id);
	if (entry)
		return entry->standing == RDGRAM_STANDING_RETIRED ? NULL : entry;
	if (!open || !rdgram_path_id_current(peer, id) ||
	    (rdgram_path_flow(id) && !rdgram_flow_pair(peer, id)))
		return NULL;
	return rdgram_entry_create(peer, id);
}

/*
 * A challenge for path @id, which is retired, has reached an address that we still have, as
 * when dials have crossed on two networks. That way may be the only one, so try it.
 */
static void rdgram_proof_redirect(struct rdgram_peer *peer, const struct rdgram_input *in, u32 id)
{
	const struct rdgram_address *local = rdgram_local_find(peer->ep, in->local);
	struct rdgram_path_entry *entry;

	if (!local || !peer->paths)
		return;
	entry = rdgram_proof_entry(peer, rdgram_path_id_from(peer, id, local), true);
	if (entry && entry->standing != RDGRAM_STANDING_LIVE && rdgram_reply_allowed(peer->ep) &&
	    rdgram_proof_afford(peer, &in->from, true))
		rdgram_proof_send_once(entry->path, rdgram_dest_back(peer->ep, in), 0, true, NULL);
}

/* @packet is a private copy. */
void rdgram_proof_input(struct rdgram_endpoint *ep, const struct rdgram_input *in,
			const struct rdgram_wire_path *packet)
{
	u64 conv = be64_to_cpu(packet->header.conv);
	struct rdgram_peer *peer = rdgram_peer_by_conv(ep, conv, true);
	u32 id = be32_to_cpu(packet->header.number);
	struct rdgram_path_entry *entry;

	if (be32_to_cpu(packet->mtu) < RDGRAM_MTU_MIN ||
	    !rdgram_path_flow(id) != !packet->entropy) {
		rdgram_drop(ep, peer, RDGRAM_C_DROP_MALFORMED, 1);
		return;
	}
	if (peer && packet->mac != rdgram_proof_mac(ep, packet)) {
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_KEY, 1);
		return;
	}
	entry = peer ? rdgram_proof_entry(peer, id, !packet->answer.secret) : NULL;
	if (!entry) {
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_UNKNOWN, 1);
		if (rdgram_path_flow(id))
			return;
		if (!peer)
			rdgram_reply_header(ep, in, RDGRAM_PKT_RESET, 0, conv);
		else if (!packet->answer.secret)
			rdgram_proof_redirect(peer, in, id);
		return;
	}
	rdgram_handshake_confirm(&peer->conv);
	if (packet->answer.secret)
		rdgram_proof_answered(entry, in, packet);
	if (packet->challenge.secret)
		rdgram_proof_challenged(entry, in, packet);
	rdgram_peer_schedule(peer);
}
