// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 *	HELLO			->
 *				<-	CHALLENGE (cookie)
 *	HELLO (cookie, MAC)	->		a provisional peer is made
 *				<-	WELCOME (MAC)
 *	CONFIRM (MAC), data	->
 *
 * Each peer picks a random half of the conversation id when it is made. It
 * goes live only on a WELCOME or CONFIRM that repeats that half, so no old
 * packet can make it so. A HELLO is answered with the half of whichever peer
 * already waits for its sender, which is all that crossed handshakes need.
 */
#include "../packet/packet.h"

/* An answer that takes longer has waited for something else than the path. */
#define RDGRAM_HANDSHAKE_RTT_MAX_NS	NSEC_PER_SEC
/* Live peers at one address: a full shared port, and the one that was there before it. */
#define RDGRAM_NEIGHBOURS_MAX		(2 * RDGRAM_PORT_MEMBERS)

/* The MAC of the first @size bytes of a handshake or PATH packet. */
__be64 rdgram_handshake_sign(const struct rdgram_endpoint *ep, const void *packet, u32 size)
{
	u64 words[sizeof(struct rdgram_wire_path) / sizeof(u64)];

	memcpy(words, packet, size);
	return cpu_to_be64(siphash(words, size, &ep->config.key));
}

static __be64 rdgram_handshake_mac(const struct rdgram_endpoint *ep,
				   const struct rdgram_wire_handshake *packet)
{
	return rdgram_handshake_sign(ep, packet, offsetof(struct rdgram_wire_handshake, mac));
}

static bool rdgram_handshake_offers(const struct rdgram_wire_handshake *packet, u32 feature)
{
	return be32_to_cpu(packet->features) & feature;
}

static void rdgram_handshake_build(const struct rdgram_endpoint *ep, u16 local,
				   struct rdgram_wire_handshake *packet, u8 type, u64 conv, u64 cid,
				   u64 cookie, u32 name)
{
	/* Nobody gets a sample of the key's work before the addresses are proved. */
	bool sign = type != RDGRAM_PKT_CHALLENGE && (type != RDGRAM_PKT_HELLO || cookie);

	rdgram_wire_put_header(&packet->header, type, sizeof(*packet), name, conv);
	packet->cid = cpu_to_be64(cid);
	packet->id = cpu_to_be64(ep->addr.id);
	packet->cookie = cpu_to_be64(cookie);
	packet->features = cpu_to_be32(RDGRAM_WIRE_DRAIN | RDGRAM_WIRE_ASK | RDGRAM_WIRE_REGIONS |
				       RDGRAM_WIRE_PATHS | (ep->port ? RDGRAM_WIRE_SHARED : 0));
	packet->mtu = cpu_to_be32(rdgram_local_mtu(ep, local));
	packet->mac = sign ? rdgram_handshake_mac(ep, packet) : 0;
}

/* @dest may be NULL. */
static void rdgram_handshake_send_to(struct rdgram_peer *peer, struct rdgram_dest *dest, u8 type,
				     u64 conv, u64 cookie)
{
	struct rdgram_wire_handshake packet;

	rdgram_handshake_build(peer->ep, dest ? rdgram_host_dest_local(dest) : 0, &packet, type,
			       conv, peer->conv.cid, cookie,
			       type == RDGRAM_PKT_HELLO ? rdgram_wire_name(peer->addr.id) : 0);
	rdgram_packet_send_control(peer->ep, peer, dest, &packet, sizeof(packet));
}

static void rdgram_handshake_send(struct rdgram_peer *peer, u8 type, u64 conv, u64 cookie)
{
	struct rdgram_path *path = &peer->path;
	struct rdgram_dest *dest;
	u32 i;

	rdgram_recovery_restart(path, rdgram_now(peer));
	peer->conv.asked = peer->conv.asked ?: rdgram_now(peer);
	if (!path->dest)
		rdgram_path_set_dest(path, rdgram_dest_toward(peer->ep, &peer->addr));
	rdgram_handshake_send_to(peer, path->dest, type, conv, cookie);
	for (i = 0; type == RDGRAM_PKT_HELLO && rdgram_candidate(peer, i, &dest); i++)
		rdgram_handshake_send_to(peer, dest, type, conv, cookie);
}

void rdgram_handshake_init(struct rdgram_peer *peer)
{
	peer->conv.cid = rdgram_host_random(rdgram_core_of(peer)) ?: 1;
}

void rdgram_handshake_start(struct rdgram_peer *peer)
{
	if (peer->state != RDGRAM_PEER_IDLE)
		return;
	rdgram_peer_set_state(peer, RDGRAM_PEER_CONNECTING);
	rdgram_liveness_heard(&peer->liveness, rdgram_now(peer));
	rdgram_dial_ask(peer);
	rdgram_peer_schedule(peer);
}

/* Send the HELLO or CONFIRM again, unless the other end has had it. */
void rdgram_handshake_repeat(struct rdgram_peer *peer)
{
	if (peer->state == RDGRAM_PEER_CONNECTING)
		rdgram_dial_ask(peer);
	else
		peer->conv.handshake_due = !peer->conv.confirmed;
}

/* Only by counting from the first copy can a path that is slower than the repeats be measured. */
static void rdgram_handshake_answered(struct rdgram_peer *peer)
{
	bool repeated = peer->conv.asked != peer->path.recovery.last_sent;
	u64 rtt = rdgram_now(peer) - peer->conv.asked;

	if (!peer->conv.asked)
		return;
	peer->conv.asked = 0;
	if (rtt > RDGRAM_HANDSHAKE_RTT_MAX_NS) {
		rdgram_rtt_handshake(&peer->path.rtt, RDGRAM_HANDSHAKE_RTT_MAX_NS, true);
		return;
	}
	rdgram_rtt_handshake(&peer->path.rtt, rtt, repeated);
	rdgram_dial_answered(peer, rtt);
}

void rdgram_handshake_output(struct rdgram_peer *peer)
{
	peer->conv.handshake_due = false;
	if (peer->state == RDGRAM_PEER_CONNECTING)
		rdgram_handshake_send(peer, RDGRAM_PKT_HELLO, peer->conv.cid, peer->conv.cookie);
	else if (!peer->conv.confirmed)
		rdgram_handshake_send(peer, RDGRAM_PKT_CONFIRM, peer->conv.remote_cid, 0);
}

static void rdgram_handshake_turn_away(struct rdgram_endpoint *ep, const struct rdgram_input *in,
				       u64 conv)
{
	rdgram_drop(ep, NULL, RDGRAM_C_DROP_PEER_LIMIT, 1);
	rdgram_reply_header(ep, in, RDGRAM_PKT_REFUSE, RDGRAM_REFUSE_BUSY, conv);
	rdgram_event_peer_limit(ep);
}

static bool rdgram_handshake_busy(struct rdgram_endpoint *ep, const struct rdgram_input *in,
				  u64 conv)
{
	if (!rdgram_credit_peers_full(ep))
		return false;
	rdgram_handshake_turn_away(ep, in, conv);
	return true;
}

/* Returns whether @ep is draining, and has told the newcomer so as well as it can be told. */
static bool rdgram_handshake_draining(struct rdgram_endpoint *ep, const struct rdgram_input *in,
				      const struct rdgram_wire_handshake *packet, u64 conv)
{
	if (!ep->drain.state)
		return false;
	rdgram_drop(ep, NULL, RDGRAM_C_DROP_DRAINING, 1);
	rdgram_reply_header(ep, in, RDGRAM_PKT_REFUSE,
			    rdgram_handshake_offers(packet, RDGRAM_WIRE_DRAIN) ?
			    RDGRAM_REFUSE_DRAINING : RDGRAM_REFUSE_BUSY, conv);
	return true;
}

/*
 * Whether the CONFIRM of a provisional peer is refused. A drain lets it in if it can be sent a
 * DRAIN, which tells it for certain that its first messages were not delivered.
 */
static bool rdgram_confirm_refused(struct rdgram_endpoint *ep, const struct rdgram_input *in,
				   const struct rdgram_wire_handshake *packet, u64 conv)
{
	return (!rdgram_handshake_offers(packet, RDGRAM_WIRE_DRAIN) &&
		rdgram_handshake_draining(ep, in, packet, conv)) ||
	       rdgram_handshake_busy(ep, in, conv);
}

/* The peer that a HELLO belongs to, if there is one yet. */
static struct rdgram_peer *rdgram_hello_peer(struct rdgram_endpoint *ep,
					     const struct rdgram_addr *from, u64 id, u64 cid,
					     bool shared)
{
	struct rdgram_peer *peer, *waiting = NULL;

	rdgram_for_each_by_id(peer, ep, id) {
		if (!rdgram_peer_live(peer))
			waiting = peer;
		else if (peer->conv.remote_cid == cid)
			return peer;
	}
	if (waiting)
		return waiting;
	rdgram_for_each_by_addr(peer, ep, from)
		if (!rdgram_peer_live(peer) && !peer->pinned && !(shared && peer->addr.id))
			return peer;
	return NULL;
}

static struct rdgram_peer *rdgram_hello_admit(struct rdgram_endpoint *ep,
					      const struct rdgram_input *in, u64 cid)
{
	struct rdgram_peer *peer;

	if (rdgram_handshake_busy(ep, in, cid))
		return NULL;
	if (ep->directory.nr_handshakes >= ep->config.max_handshakes) {
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_HANDSHAKES, 1);
		return NULL;
	}
	peer = rdgram_peer_create(ep, &in->from, false);
	if (peer)
		return peer;

	/* To the dialler, silence would look like a host that is down. */
	if (!rdgram_credit_covers_newcomer(ep)) {
		rdgram_handshake_turn_away(ep, in, cid);
		return NULL;
	}
	peer = rdgram_peer_create(ep, &in->from, true);
	if (!peer)
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_NO_MEMORY, 1);
	return peer;
}

static void rdgram_hello_welcome(struct rdgram_peer *peer, const struct rdgram_input *in, u64 cid)
{
	struct rdgram_wire_handshake reply;

	if (rdgram_peer_live(peer) ||
	    (peer->state != RDGRAM_PEER_IDLE && peer->path.dest && !peer->candidates)) {
		rdgram_handshake_build(peer->ep, in->local, &reply, RDGRAM_PKT_WELCOME, cid,
				       peer->conv.cid, 0, 0);
		rdgram_reply(peer->ep, in, &reply, sizeof(reply));
		return;
	}

	/* No way of our own is chosen, so the conversation takes the one that this has proved. */
	rdgram_liveness_heard(&peer->liveness, rdgram_now(peer));
	rdgram_peer_schedule(peer);
	if (!rdgram_path_set_dest(&peer->path, rdgram_dest_back(peer->ep, in))) {
		rdgram_drop(peer->ep, peer, RDGRAM_C_DROP_NO_MEMORY, 1);
		return;
	}
	rdgram_candidates_free(peer);
	rdgram_peer_set_addr(peer, &in->from);
	rdgram_handshake_send(peer, RDGRAM_PKT_WELCOME, cid, 0);
}

static void rdgram_hello_input(struct rdgram_endpoint *ep, const struct rdgram_input *in,
			       const struct rdgram_wire_handshake *packet)
{
	u64 cid = be64_to_cpu(packet->cid), id = be64_to_cpu(packet->id);
	struct rdgram_wire_handshake reply;
	struct rdgram_peer *peer;

	if (!rdgram_cookie_valid(ep, &in->from, id, be64_to_cpu(packet->cookie))) {
		if (packet->cookie)
			rdgram_drop(ep, NULL, RDGRAM_C_DROP_COOKIE, 1);
		rdgram_handshake_build(ep, in->local, &reply, RDGRAM_PKT_CHALLENGE, cid, 0,
				       rdgram_cookie_make(ep, &in->from, id),
				       be32_to_cpu(packet->header.number));
		rdgram_reply_limited(ep, in, &reply, sizeof(reply));
		return;
	}
	if (packet->mac != rdgram_handshake_mac(ep, packet)) {
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_KEY, 1);
		rdgram_reply_header(ep, in, RDGRAM_PKT_REFUSE, RDGRAM_REFUSE_KEY, cid);
		return;
	}
	peer = rdgram_hello_peer(ep, &in->from, id, cid,
				 rdgram_handshake_offers(packet, RDGRAM_WIRE_SHARED));
	if (!peer && !rdgram_handshake_draining(ep, in, packet, cid))
		peer = rdgram_hello_admit(ep, in, cid);
	if (!peer)
		return;
	rdgram_peer_set_id(peer, id);
	rdgram_hello_welcome(peer, in, cid);
}

/* The address that @peer dialled has turned out to be endpoint @id. */
static int rdgram_challenge_identify(struct rdgram_peer *peer, u64 id)
{
	struct rdgram_peer *other, *twin = NULL;

	if (peer->pinned && peer->addr.id != id)
		return -ECONNRESET;
	rdgram_for_each_by_id(other, peer->ep, id) {
		if (rdgram_peer_provisional(other))
			twin = other;
		else if (rdgram_peer_draining(other))
			return -EREMCHG;
		else if (other != peer)
			return peer->addr.id && peer->addr.id != id ? -ECONNRESET : -ENOTUNIQ;
	}
	if (twin) {
		/* It dialled us from another of its addresses, and may be using the answer. */
		peer->conv.cid = twin->conv.cid;
		rdgram_peer_end(twin, -ENOTUNIQ);
		rdgram_peer_set_conv(peer, peer->conv.cid, false);
	}
	rdgram_peer_set_id(peer, id);
	return 0;
}

static void rdgram_challenge_input(struct rdgram_endpoint *ep, const struct rdgram_input *in,
				   const struct rdgram_wire_handshake *packet)
{
	struct rdgram_peer *peer = rdgram_peer_by_conv(ep, be64_to_cpu(packet->header.conv), false);
	int err;

	if (!peer || peer->state != RDGRAM_PEER_CONNECTING) {
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_UNKNOWN, 1);
		return;
	}
	/* The answer to a HELLO that named nobody can come from any endpoint of a shared port. */
	if (peer->conv.cookie == be64_to_cpu(packet->cookie) ||
	    (rdgram_handshake_offers(packet, RDGRAM_WIRE_SHARED) &&
	     be32_to_cpu(packet->header.number) != rdgram_wire_name(peer->addr.id))) {
		rdgram_drop(ep, peer, RDGRAM_C_DROP_DUPLICATE, 1);
		return;
	}
	/* One that had several addresses is not at all of them, and the others answer too. */
	if (peer->conv.had_candidates &&
	    !rdgram_candidates_answer(peer, in, be64_to_cpu(packet->id))) {
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_UNKNOWN, 1);
		return;
	}
	err = rdgram_challenge_identify(peer, be64_to_cpu(packet->id));
	if (err) {
		rdgram_peer_end(peer, err);
		return;
	}
	/* It is there, so its timeout starts again, but only once. */
	if (!peer->conv.cookie)
		rdgram_liveness_heard(&peer->liveness, rdgram_now(peer));
	peer->conv.cookie = be64_to_cpu(packet->cookie);
	rdgram_liveness_reached(&peer->liveness);
	rdgram_handshake_answered(peer);
	rdgram_recovery_end_backoff(&peer->path);
	rdgram_dial_continue(peer);
}

/* Another peer for the endpoint that @peer stands for. */
static struct rdgram_peer *rdgram_handshake_rival(struct rdgram_peer *peer)
{
	struct rdgram_peer *other;

	rdgram_for_each_by_id(other, peer->ep, peer->addr.id)
		if (other != peer && !rdgram_peer_provisional(other))
			return other;
	return NULL;
}

/* End the conversations that @peer, now live, proves to be over. */
static void rdgram_handshake_supersede(struct rdgram_peer *peer)
{
	struct rdgram_peer *other, *next, *oldest = NULL;
	u32 neighbours = 0;

	while ((other = rdgram_handshake_rival(peer)))
		rdgram_peer_end(other, rdgram_peer_live(other) ? -ECONNRESET : -ENOTUNIQ);
	for (other = rdgram_peer_by_addr(peer->ep, &peer->addr, NULL); other; other = next) {
		next = rdgram_peer_by_addr(peer->ep, &peer->addr, other);
		if (other == peer || !rdgram_peer_live(other) || rdgram_peer_has_left(other))
			continue;
		if (!(peer->conv.features & other->conv.features & RDGRAM_WIRE_SHARED))
			rdgram_peer_end(other, -ECONNRESET);
		else if (!neighbours++)
			oldest = other;
	}
	if (neighbours >= RDGRAM_NEIGHBOURS_MAX)
		rdgram_peer_end(oldest, -ECONNRESET);
}

static void rdgram_handshake_establish(struct rdgram_peer *peer, const struct rdgram_input *in,
				       const struct rdgram_wire_handshake *packet)
{
	struct rdgram_conversation *conv = &peer->conv;

	conv->remote_cid = be64_to_cpu(packet->cid);
	conv->features = be32_to_cpu(packet->features);
	conv->out = rdgram_conv(conv->remote_cid, conv->cid);
	rdgram_peer_set_id(peer, be64_to_cpu(packet->id));
	rdgram_peer_set_conv(peer, rdgram_conv(conv->cid, conv->remote_cid), true);
	rdgram_peer_set_state(peer, RDGRAM_PEER_LIVE);
	rdgram_handshake_answered(peer);
	rdgram_path_establish(&peer->path, be32_to_cpu(packet->mtu));
	rdgram_path_set_port(&peer->path, in->from.port);
	rdgram_paths_start(peer);
	rdgram_liveness_heard(&peer->liveness, rdgram_now(peer));
	rdgram_liveness_reached(&peer->liveness);
	rdgram_liveness_moved(&peer->liveness, rdgram_now(peer));
	rdgram_count(peer, RDGRAM_C_PEERS_ESTABLISHED, 1);

	rdgram_handshake_supersede(peer);
	rdgram_drain_tell(peer);
	rdgram_drain_check(peer->ep);
	rdgram_job_schedule(peer);
}

/* Whether @peer, which is not live, has sent what this packet answers. */
static bool rdgram_handshake_expected(const struct rdgram_peer *peer, u64 id, bool confirm)
{
	return peer->path.dest && (confirm || peer->state == RDGRAM_PEER_CONNECTING) &&
	       (!peer->pinned || peer->addr.id == id);
}

static void rdgram_welcome_input(struct rdgram_endpoint *ep, const struct rdgram_input *in,
				 const struct rdgram_wire_handshake *packet, bool confirm)
{
	u64 ours = be64_to_cpu(packet->header.conv), theirs = be64_to_cpu(packet->cid);
	struct rdgram_peer *peer, *waiting;

	if (packet->mac != rdgram_handshake_mac(ep, packet)) {
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_KEY, 1);
		return;
	}
	/* The other end can choose a half that repeats an id, which must stay with one peer. */
	peer = rdgram_peer_by_conv(ep, rdgram_conv(ours, theirs), true);
	waiting = peer ? NULL : rdgram_peer_by_conv(ep, ours, false);
	if (waiting && rdgram_handshake_expected(waiting, be64_to_cpu(packet->id), confirm)) {
		if (rdgram_peer_provisional(waiting) &&
		    rdgram_confirm_refused(ep, in, packet, rdgram_conv(theirs, ours))) {
			rdgram_peer_end(waiting, -EBUSY);
			return;
		}
		peer = waiting;
		rdgram_handshake_establish(peer, in, packet);
	}

	if (!peer) {
		/* At the limit, this is likeliest the repeat of one whose refusal was lost. */
		bool busy = rdgram_credit_peers_full(ep) ||
			    (ep->drain.state &&
			     !rdgram_handshake_offers(packet, RDGRAM_WIRE_DRAIN));

		rdgram_drop(ep, NULL, RDGRAM_C_DROP_UNKNOWN, 1);
		/* A dial whose local address has gone takes a repeat, once it has another. */
		if (waiting && waiting->state == RDGRAM_PEER_CONNECTING && !waiting->path.dest)
			return;
		if (confirm)
			rdgram_reply_header(ep, in, RDGRAM_PKT_REFUSE,
					    busy ? RDGRAM_REFUSE_BUSY : RDGRAM_REFUSE_UNKNOWN,
					    rdgram_conv(theirs, ours));
	} else if (confirm) {
		peer->conv.confirmed = true;
		rdgram_ack_within(rdgram_peer_path(peer), 0);
	} else {
		peer->conv.handshake_due = true;
		rdgram_peer_schedule(peer);
	}
}

/* @packet is a private copy. */
void rdgram_handshake_input(struct rdgram_endpoint *ep, const struct rdgram_input *in,
			    const struct rdgram_wire_handshake *packet)
{
	u8 type = packet->header.type;

	if (!packet->id || be32_to_cpu(packet->mtu) < RDGRAM_MTU_MIN)
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_MALFORMED, 1);
	else if (type == RDGRAM_PKT_HELLO)
		rdgram_hello_input(ep, in, packet);
	else if (type == RDGRAM_PKT_CHALLENGE)
		rdgram_challenge_input(ep, in, packet);
	else
		rdgram_welcome_input(ep, in, packet, type == RDGRAM_PKT_CONFIRM);
}

/* A REFUSE repeats our half from a HELLO, or names the conversation of a CONFIRM. */
void rdgram_handshake_refused(struct rdgram_endpoint *ep, u64 conv, u32 refusal)
{
	struct rdgram_peer *peer = rdgram_peer_by_conv(ep, conv, false) ?:
				   rdgram_peer_by_conv(ep, conv, true);

	if (!peer || peer->state == RDGRAM_PEER_IDLE || peer->conv.confirmed)
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_UNKNOWN, 1);
	else if (refusal == RDGRAM_REFUSE_VERSION)
		rdgram_peer_end(peer, -EPROTONOSUPPORT);
	else if (refusal == RDGRAM_REFUSE_KEY)
		rdgram_peer_end(peer, -EKEYREJECTED);
	else if (refusal == RDGRAM_REFUSE_BUSY)
		rdgram_peer_end(peer, -EBUSY);
	else if (refusal == RDGRAM_REFUSE_DRAINING)
		rdgram_peer_end(peer, -EREMCHG);
	else if (rdgram_peer_live(peer))
		rdgram_liveness_reset(peer);
	else
		rdgram_peer_end(peer, -ECONNREFUSED);
}

void rdgram_handshake_reset(struct rdgram_endpoint *ep, const struct rdgram_addr *from, u64 conv)
{
	struct rdgram_peer *peer;

	rdgram_for_each_by_addr(peer, ep, from) {
		if (rdgram_peer_live(peer) && peer->conv.out == conv) {
			if (!peer->paths || !rdgram_paths_refused(peer))
				rdgram_liveness_reset(peer);
			return;
		}
	}
	rdgram_drop(ep, NULL, RDGRAM_C_DROP_UNKNOWN, 1);
}
