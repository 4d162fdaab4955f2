// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A live peer that breaks the rules. The input is a script that mixes the
 * simulator's actions with well-formed packets whose numbers are mostly near
 * the true ones, so that they get past the parser and into the state machine.
 */
#include "fuzz.h"

#define MAX_MOVES	150
#define MAX_PACKETS	8
#define MAX_PAYLOAD	1400
#define REGION_BYTES	70000

static u8 buffer[MAX_PACKETS * RDGRAM_MTU_MAX];

static u64 near(u64 value)
{
	u64 pick = below(256);

	if (pick < 224)
		return value + pick % 16 - (pick & 16 ? 16 : 0);
	return pick < 248 ? value + (s64)(int16_t)below(65536) : below(0);
}

static u64 some_size(void)
{
	return chance(100) ? near(chance(500) ? RDGRAM_EAGER_MAX : 0) : spread(1, 1 << 20) - 1;
}

static u32 forge_ack(u8 *to, const struct rdgram_path *path)
{
	const struct rdgram_peer *peer = path->peer;
	struct rdgram_wire_ack *ack = (void *)to;
	struct rdgram_wire_range *range = (void *)(ack + 1);

	*ack = (struct rdgram_wire_ack){ .type = RDGRAM_FRAME_ACK };
	ack->ranges = chance(900) ? below(3) : below(RDGRAM_ACK_RANGES + 1);
	ack->stall = below(6);
	ack->flags = (chance(100) ? RDGRAM_ACK_RECALL : 0) | (chance(100) ? RDGRAM_ACK_HOLD : 0);
	ack->delay_us = cpu_to_be32(some_size());
	ack->ce_count = cpu_to_be32(near(path->recovery.ce_count));
	ack->accepted = cpu_to_be64(near(peer->tx.seq - peer->tx.nr_sends));
	ack->credit = cpu_to_be64(near(peer->tx.credit));
	for (int i = 0; i < ack->ranges; i++) {
		range[i].last = cpu_to_be32(near(path->recovery.next_pn - 1));
		range[i].count = cpu_to_be32(near(1));
	}
	return sizeof(*ack) + ack->ranges * sizeof(*range);
}

static u32 forge_status(u8 *to, const struct rdgram_peer *peer)
{
	struct rdgram_wire_status *status = (void *)to;
	u64 seq = near(peer->tx.seq - peer->tx.nr_sends);

	*status = (struct rdgram_wire_status){ .type = RDGRAM_FRAME_STATUS };
	status->flags = below(8);
	status->denial = chance(500) ? below(RDGRAM_NR_DENIALS + 1) : 0;
	if (chance(250))
		seq = near(rdgram_msg_next_open(peer, NULL)) | RDGRAM_SEQ_REPLY;
	status->seq = cpu_to_be64(seq);
	status->next = cpu_to_be64(near(seq + 1));
	status->grant = cpu_to_be64(some_size());
	return sizeof(*status);
}

static u32 forge_notice(u8 *to, u8 type, u64 seq)
{
	rdgram_wire_put_seq(to, type, below(2), near(seq));
	return sizeof(struct rdgram_wire_seq);
}

/* Mostly a valid one, with its operands. */
static void some_atomic(struct rdgram_data *data)
{
	u64 width = chance(50) ? below(256) : BIT_ULL(below(4));
	u64 count = chance(50) ? below(65536) : spread(1, RDGRAM_ATOMIC_BYTES / (width ?: 1) + 1);

	data->imm = below(RDGRAM_ATOMIC_UMAX + 2) | width << 8 | count << 16 |
		    below(chance(50) ? 0x100 : 4) << 32;
	if (chance(50))
		return;
	data->total = max(rdgram_atomic_operand_bytes(data->imm), 0);
	data->len = min_t(u64, data->total, chance(500) ? MAX_PAYLOAD : data->len);
}

/* Its key is one of those that fuzz_register() takes, or the next. */
static void some_request(struct rdgram_data *data, u8 kind)
{
	data->tag = chance(500) ? below(4) : 0;
	data->address = chance(700) ? 8 * below(3) : chance(500) ? some_size() : near(REGION_BYTES);
	if (kind == RDGRAM_MSG_WRITE || chance(30))
		return;
	data->flags = kind << RDGRAM_DATA_KIND_SHIFT | RDGRAM_DATA_ENVELOPE | RDGRAM_DATA_TAG |
		      RDGRAM_DATA_IMM;
	if (kind == RDGRAM_MSG_ATOMIC) {
		some_atomic(data);
		data->flags |= data->len < data->total ? RDGRAM_DATA_PART : 0;
	} else {
		data->imm = some_size();
		data->len = 0;
	}
}

/* The first frame for a pending operation, which need not be one that expects a reply. */
static void some_reply(struct rdgram_data *data, const struct rdgram_peer *peer)
{
	struct rdgram_op *op;

	list_for_each_entry(op, &peer->tx.sends, peer_node) {
		if (chance(op->opcode >= RDGRAM_OP_READ ? 200 : 900))
			continue;
		data->seq = op->tx.seq.key | RDGRAM_SEQ_REPLY;
		data->total = chance(50) ? near(op->buffer.len) : op->buffer.len;
		data->len = min_t(u64, data->total, chance(500) ? MAX_PAYLOAD : data->len);
		if (!chance(50))
			data->flags = RDGRAM_DATA_ENVELOPE |
				      (data->len < data->total ? RDGRAM_DATA_PART : 0);
		return;
	}
}

/* Make a new message into one of another kind. */
static void some_kind(struct rdgram_data *data, const struct rdgram_peer *peer)
{
	u8 kind = RDGRAM_MSG_PLACED + below(RDGRAM_MSG_REPLY);

	if (kind == RDGRAM_MSG_REPLY && !chance(30)) {
		some_reply(data, peer);
		return;
	}
	data->flags |= kind << RDGRAM_DATA_KIND_SHIFT;
	if (kind >= RDGRAM_MSG_WRITE)
		some_request(data, kind);
}

/* A new message, or more of one that has begun. */
static struct rdgram_data some_data(const struct rdgram_peer *peer)
{
	struct rdgram_data data = { .seq = peer->rx.seq };
	struct rdgram_msg *msg;

	data.flags = below(1 << RDGRAM_DATA_KIND_SHIFT) ^ RDGRAM_DATA_ENVELOPE;
	data.len = spread(1, MAX_PAYLOAD + 1) - 1;
	data.tag = below(3);
	list_for_each_entry(msg, &peer->rx.msgs, node) {
		if (msg->state == RDGRAM_MSG_ACCEPTED || chance(300))
			continue;
		data.seq = msg->seq.key;
		data.total = msg->len;
		data.offset = chance(200) ? min(msg->granted, msg->need) : msg->received;
		break;
	}
	if (!data.total || chance(100))
		data.total = some_size();
	if (data.seq == peer->rx.seq && chance(600))
		some_kind(&data, peer);
	else if (rdgram_seq_is_reply(data.seq) && !chance(100))
		data.flags &= RDGRAM_DATA_ENVELOPE | RDGRAM_DATA_PART;
	if (chance(300))
		data.offset += chance(500) ? near(0) : some_size();
	if (chance(300))
		data.seq = near(data.seq);
	return data;
}

static u32 forge_data(u8 *to, const struct rdgram_data *data)
{
	return rdgram_wire_put_data(to, data) + data->len;
}

/* Of either host, on any network. */
static struct rdgram_addr some_address(void)
{
	struct rdgram_addr addr = address_of(!chance(100), 0, chance(50));

	return address_on(below(NETWORKS), &addr);
}

static u32 forge_addresses(u8 *to, const struct rdgram_peer *peer)
{
	struct rdgram_wire_addresses *frame = (void *)to;
	struct rdgram_wire_address *list = (void *)(frame + 1);

	*frame = (struct rdgram_wire_addresses){ .type = RDGRAM_FRAME_ADDRESSES };
	frame->flags = chance(150) ? RDGRAM_ADDRESSES_FIRST_GONE : 0;
	frame->count = below(RDGRAM_ADDRESSES_MAX + 2);
	frame->version = cpu_to_be32(near(peer->paths ? peer->paths->remote_version + 1 : 0));
	for (int i = 0; i < frame->count; i++) {
		struct rdgram_addr addr = some_address();

		list[i] = (struct rdgram_wire_address){
			.link = chance(30) ? below(4) : addr.link,
			.ip_version = chance(30) ? below(8) : 4,
			.port = cpu_to_be16(chance(30) ? near(addr.port) : addr.port),
			.id = cpu_to_be16(near(1 + i)),
		};
		memcpy(list[i].ip, addr.ip, sizeof(addr.ip));
	}
	return sizeof(*frame) + frame->count * sizeof(*list);
}

static u32 forge_frame(u8 *to, const struct rdgram_path *path)
{
	const struct rdgram_peer *peer = path->peer;
	struct rdgram_data data;
	u64 pick = below(36);

	if (pick < 16) {
		data = some_data(peer);
		return forge_data(to, &data);
	}
	if (pick < 22)
		return forge_ack(to, path);
	if (pick < 23)
		return forge_notice(to, RDGRAM_FRAME_DRAIN, peer->tx.seq);
	if (pick < 28)
		return forge_status(to, peer);
	if (pick < 29)
		return forge_notice(to, RDGRAM_FRAME_SKIP, peer->credit.limit);
	if (pick < 31)
		return forge_notice(to, RDGRAM_FRAME_ABORT,
				    chance(500) ? peer->rx.seq : rdgram_msg_next_open(peer, NULL));
	if (pick < 32)
		return forge_notice(to, RDGRAM_FRAME_CLOSE, peer->tx.seq);
	return forge_addresses(to, peer);
}

static u32 some_number(const struct rdgram_path *path)
{
	return near(path->acks.nr ? path->acks.range[0].last + 1 : RDGRAM_FIRST_NUMBER);
}

static u64 conv_of(const struct rdgram_path *path)
{
	return path->peer->entry.by_conv.key.k1 ^ path->id;
}

/* Mostly by the way that @path leads. */
static void find_way(const struct rdgram_path *path, struct rdgram_addr *from,
		     struct rdgram_addr *to)
{
	struct rdgram_addr own = address_of(0, 0, false);

	*from = path->dest && !chance(150) ? path->dest->to : some_address();
	*to = path->dest && !chance(150) ? path->dest->from : address_on(below(NETWORKS), &own);
}

static void inject(const struct rdgram_path *path, u32 size, u32 stride)
{
	struct rdgram_addr from, to;

	find_way(path, &from, &to);
	network_inject(&from, &to, buffer, size, stride);
}

static void forge_frames(const struct rdgram_path *path)
{
	u8 type = RDGRAM_PKT_FRAMES | (below(8) << 4 ^ RDGRAM_PKT_NUMBERED);
	u32 size = RDGRAM_HEADER_SIZE;

	for (u64 count = 1 + below(4); count; count--)
		size += forge_frame(buffer + size, path);
	rdgram_wire_put_header(buffer, type, size, some_number(path), conv_of(path));
	inject(path, size, size);
}

static void forge_run(const struct rdgram_path *path)
{
	struct rdgram_data data = some_data(path->peer);
	u32 number = some_number(path), stride, size = 0;

	data.flags |= RDGRAM_DATA_PART;
	stride = RDGRAM_HEADER_SIZE + rdgram_wire_data_size(data.flags) + data.len;
	for (u64 count = 1 + below(MAX_PACKETS); count; count--, size += stride) {
		rdgram_wire_put_header(buffer + size, RDGRAM_PKT_FRAMES | RDGRAM_PKT_NUMBERED,
				       stride, number++, conv_of(path));
		forge_data(buffer + size + RDGRAM_HEADER_SIZE, &data);
		data.offset += data.len;
	}
	inject(path, size, stride);
}

/* Signed, for @path or an id near it. An answer is mostly true, as if it had been asked for. */
static void forge_proof(const struct rdgram_path *path)
{
	static const struct rdgram_addr nowhere;
	const struct rdgram_peer *peer = path->peer;
	struct rdgram_wire_path packet = {};
	struct rdgram_addr from, to;
	u32 id = path->id;
	u16 entropy;

	find_way(path, &from, &to);
	if (chance(400))
		id ^= below(16) << (chance(500) ? 0 : RDGRAM_PATH_FLOW_BITS +
						      below(2) * RDGRAM_PATH_END_BITS);
	entropy = rdgram_path_flow(id) || chance(30) ? below(8) : 0;
	rdgram_wire_put_header(&packet, RDGRAM_PKT_PATH, sizeof(packet), id,
			       peer->entry.by_conv.key.k1);
	packet.challenge.secret = cpu_to_be64(below(2));
	if (chance(600)) {
		const struct rdgram_addr *place = rdgram_path_flow(id) ? &nowhere : &from;
		u64 what = peer->conv.out ^ ((u64)entropy << 32 | id);
		u64 asked = sim.now - spread(1, 5 * SEC);

		packet.answer.time = cpu_to_be64(asked ^ peer->conv.cid);
		packet.answer.secret = cpu_to_be64(rdgram_token_make(peer->ep, place, what, asked));
	}
	packet.entropy = cpu_to_be16(entropy);
	packet.mtu = cpu_to_be32(chance(200) ? some_size() : 1472);
	packet.mac = rdgram_handshake_sign(peer->ep, &packet, offsetof(typeof(packet), mac));
	network_inject(&from, &to, &packet, sizeof(packet), sizeof(packet));
}

/* Signed and with a true cookie, as from somebody who has the address and the key. */
static void forge_handshake(const struct rdgram_peer *peer)
{
	const u64 halves[] = { peer->conv.remote_cid, peer->conv.cid, peer->conv.out,
			       peer->entry.by_conv.key.k1, 1 };
	struct rdgram_addr from = address_of(1, 0, false);
	u8 type = RDGRAM_PKT_HELLO + below(RDGRAM_PKT_RESET - RDGRAM_PKT_HELLO + 1);
	u64 id = chance(500) ? peer->addr.id : below(3);
	struct rdgram_wire_handshake packet = {};

	rdgram_wire_put_header(&packet, type, sizeof(packet), below(6),
			       halves[below(ARRAY_SIZE(halves))]);
	packet.cid = cpu_to_be64(halves[below(ARRAY_SIZE(halves))]);
	packet.id = cpu_to_be64(id);
	packet.cookie = cpu_to_be64(rdgram_cookie_make(peer->ep, &from, id));
	packet.features = cpu_to_be32(below(32));
	packet.mtu = cpu_to_be32(some_size());
	memcpy(buffer, &packet, sizeof(packet));
	packet.mac = cpu_to_be64(siphash(buffer, offsetof(struct rdgram_wire_handshake, mac),
					 &peer->ep->config.key));
	fuzz_inject(&packet, sizeof(packet), sizeof(packet));
}

static void forge(void)
{
	struct endpoint *endpoint = sim.hosts[0].port[0];
	struct rdgram_peer *peer, *chosen = NULL;
	struct rdgram_path *path;
	u64 pick = below(10);

	if (!endpoint)
		return;
	list_for_each_entry(peer, &endpoint->ep->directory.peers, node)
		if (!chosen || chosen->status || chance(200))
			chosen = peer;
	if (!chosen)
		return;
	path = path_after(chosen, NULL);
	while (path_after(chosen, path) && chance(600))
		path = path_after(chosen, path);
	if (pick < 5)
		forge_frames(path);
	else if (pick < 7)
		forge_run(path);
	else if (pick < 8)
		forge_handshake(chosen);
	else
		forge_proof(path);
}

static void move(void)
{
	u64 pick = below(16);

	if (pick < 7)
		forge();
	else if (pick < 12)
		action_take(&sim.hosts[0]);
	else if (pick < 14)
		action_take(&sim.hosts[1]);
	else if (pick < 15)
		sim.hosts[1].cable.deaf = !sim.hosts[1].cable.deaf;
	pick = pick < 15 ? below(2) * 30 * USEC : spread(USEC, 200 * MSEC);

	random_follow_script(false);
	sim_run(pick);
	random_follow_script(true);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct rdgram_config config = default_config();
	struct contact *contact;

	if (!size)
		return 0;
	config.peer_timeout = 100 * MSEC;
	config.stall_time = 20 * MSEC;
	if (data[0] & 1) {
		config.budget = 100000;
		config.window = 65536;
		config.max_envelopes = 20;
		config.max_peers = 3;
		config.max_handshakes = 2;
	}
	config.flows = 1 + data[size - 1] % 3;
	config.path_events = true;
	contact = fuzz_begin(&config, data[0] & 32);
	sim.multipath = true;
	sim.routed = true;
	fuzz_register(sim.hosts[0].port[0], REGION_BYTES);
	fuzz_register(sim.hosts[1].port[0], REGION_BYTES);
	/* Random moves seldom have a read pending when they forge a reply. */
	if (data[size - 1] & 16) {
		sim.hosts[1].cable.deaf = true;
		fuzz_post_fetches(contact);
		sim_run(USEC);
	}
	sim.hosts[0].max_notices = 2;
	sim.hosts[0].ailments.slow_copy = data[0] & 2 ? 500 : 0;
	sim.hosts[0].ailments.short_copy = data[0] & 4 ? 300 : 0;
	sim.hosts[0].ailments.no_memory = data[0] & 8 ? 100 : 0;
	sim.hosts[0].ailments.few_steps = data[0] & 64 ? 700 : 0;
	sim.hosts[0].ailments.behind = data[0] & 128 ? 500 : 0;
	sim.weather.merge = data[0] & 16 ? 1000 : 0;
	actions_choose(true);

	random_script(data + 1, size - 1);
	random_follow_script(true);
	for (int moves = 0; moves < MAX_MOVES && random_script_left(); moves++)
		move();
	random_follow_script(false);
	fuzz_end();
	return 0;
}
