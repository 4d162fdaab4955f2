// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A plain UDP socket that speaks wire version 1. */
#include <endian.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <poll.h>
#include <string.h>

#include "mock.h"

enum { DATA_ENVELOPE = 1, DATA_PART = 2, DATA_TAG = 4, DATA_IMM = 8 };

#define ASK_AGAIN_MS	20

static uint64_t rol64(uint64_t word, int bits)
{
	return word << bits | word >> (64 - bits);
}

static void sip_rounds(uint64_t *v, int count)
{
	while (count--) {
		v[0] += v[1];
		v[2] += v[3];
		v[1] = rol64(v[1], 13) ^ v[0];
		v[3] = rol64(v[3], 16) ^ v[2];
		v[0] = rol64(v[0], 32) + v[3];
		v[2] += v[1];
		v[1] = rol64(v[1], 17) ^ v[2];
		v[3] = rol64(v[3], 21) ^ v[0];
		v[2] = rol64(v[2], 32);
	}
}

/* SipHash-2-4 of whole words, under a key of zeros. */
static uint64_t siphash(const uint8_t *bytes, size_t len)
{
	uint64_t v[] = {
		0x736f6d6570736575, 0x646f72616e646f6d, 0x6c7967656e657261, 0x7465646279746573,
	};

	for (size_t at = 0; at <= len; at += sizeof(uint64_t)) {
		uint64_t word = htole64((uint64_t)len << 56);

		if (at < len)
			memcpy(&word, bytes + at, sizeof(word));
		v[3] ^= le64toh(word);
		sip_rounds(v, 2);
		v[0] ^= le64toh(word);
	}
	v[2] ^= 0xff;
	sip_rounds(v, 4);
	return v[0] ^ v[1] ^ v[2] ^ v[3];
}

uint64_t packet_get(const struct packet *packet, size_t offset, size_t size)
{
	uint64_t value = 0;

	CHECK_LE(offset + size, packet->len);
	while (size--)
		value = value << 8 | packet->bytes[offset++];
	return value;
}

void packet_put(struct packet *packet, size_t size, uint64_t value)
{
	CHECK_LE(packet->len + size, sizeof(packet->bytes));
	while (size--)
		packet->bytes[packet->len++] = value >> 8 * size;
	packet->bytes[2] = packet->len >> 8;
	packet->bytes[3] = packet->len;
}

struct packet packet_header(uint8_t type, uint32_t number, uint64_t conv)
{
	struct packet packet = { 4, { 1, type } };

	packet_put(&packet, 4, number);
	packet_put(&packet, 8, conv);
	return packet;
}

void packet_sign(struct packet *packet)
{
	packet_put(packet, 8, 0);
	packet->len -= 8;
	packet_put(packet, 8, siphash(packet->bytes, packet->len));
}

static struct packet handshake(uint8_t type, uint64_t conv, uint64_t id, uint64_t cookie,
			       uint32_t features)
{
	struct packet packet = packet_header(type, 0, conv);

	packet_put(&packet, 8, id);
	packet_put(&packet, 8, id);
	packet_put(&packet, 8, cookie);
	packet_put(&packet, 4, features);
	packet_put(&packet, 4, sizeof(packet.bytes));
	packet_sign(&packet);
	return packet;
}

struct packet packet_handshake(uint8_t type, uint64_t conv, uint64_t id, uint64_t cookie)
{
	return handshake(type, conv, id, cookie, 0);
}

static size_t data_header_len(uint8_t flags)
{
	size_t words = !!(flags & DATA_TAG) + !!(flags & DATA_IMM);

	if (flags & DATA_PART)
		words += 1 + !!(flags & DATA_ENVELOPE);
	return 12 + 8 * words;
}

static size_t frame_len(const struct packet *packet, size_t at)
{
	switch (packet->bytes[at]) {
	case 0:
		return packet->len - at;
	case FRAME_ACK:
		return 28 + 8 * packet_get(packet, at + 1, 1);
	case FRAME_DATA:
		return data_header_len(packet->bytes[at + 1]) + packet_get(packet, at + 2, 2);
	case FRAME_STATUS:
		return 28;
	default:
		return 12;
	}
}

size_t packet_last_frame(const struct packet *packet, uint8_t type)
{
	size_t last = 0;

	if ((packet_get(packet, FIELD_TYPE) & 0xf) != FRAMES)
		return 0;
	for (size_t at = HEADER_LEN; at < packet->len; at += frame_len(packet, at))
		if (packet->bytes[at] == type)
			last = at;
	return last;
}

void mock_open(struct mock *mock, const struct node *node)
{
	const int room = 64 * MIB;

	*mock = (struct mock){
		.fd = CHECK_SYS(socket(AF_INET, SOCK_DGRAM, 0)),
		.port = node->name.port,
		.id = 1,
		.number = FIRST_NUMBER,
		.credit = FIRST_CREDIT,
	};
	CHECK_SYS(setsockopt(mock->fd, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room)));
}

void mock_send_bytes(const struct mock *mock, const void *bytes, size_t len)
{
	struct sockaddr_in to = { AF_INET, htons(mock->port), { htonl(INADDR_LOOPBACK) }, {} };
	struct iovec iov = { (void *)bytes, len };
	struct {
		struct cmsghdr header;
		struct in_pktinfo info;
	} source = {
		{ CMSG_LEN(sizeof(source.info)), IPPROTO_IP, IP_PKTINFO },
		{ .ipi_spec_dst = { htonl(INADDR_LOOPBACK + 0x10000 + (uint16_t)mock->id) } },
	};
	struct msghdr message = { &to, sizeof(to), &iov, 1, &source, sizeof(source), 0 };

	CHECK_SYS(sendmsg(mock->fd, &message, 0));
}

void mock_send(const struct mock *mock, const struct packet *packet)
{
	mock_send_bytes(mock, packet->bytes, packet->len);
}

bool mock_receive(const struct mock *mock, struct packet *packet, uint64_t deadline)
{
	struct pollfd fd = { mock->fd, POLLIN, 0 };
	uint64_t start = now();

	if (!CHECK_SYS(poll(&fd, 1, deadline > start ? (deadline - start) / MSEC : 0)))
		return false;
	packet->len = CHECK_SYS(recv(mock->fd, packet->bytes, sizeof(packet->bytes), 0));
	return true;
}

struct packet mock_ask(const struct mock *mock, const struct packet *packet, uint8_t type)
{
	struct packet reply;

	mock_send(mock, packet);
	CHECK(mock_receive(mock, &reply, patience()));
	CHECK_EQ(packet_get(&reply, FIELD_TYPE), type);
	return reply;
}

struct packet mock_proven_hello(const struct mock *mock)
{
	struct packet hello = handshake(HELLO, mock->id, mock->id, 0, mock->features);
	struct packet challenge = mock_ask(mock, &hello, CHALLENGE);

	return handshake(HELLO, mock->id, mock->id, packet_get(&challenge, FIELD_COOKIE),
			 mock->features);
}

void mock_connect(struct mock *mock)
{
	struct packet packet = mock_proven_hello(mock);
	uint64_t theirs;

	packet = mock_ask(mock, &packet, WELCOME);
	theirs = packet_get(&packet, FIELD_CID);
	mock->conv = theirs ^ rol64(mock->id, 63);
	packet = handshake(CONFIRM, theirs, mock->id, 0, mock->features);
	mock_send(mock, &packet);
	CHECK(mock_receive(mock, &packet, patience()));
}

struct packet mock_bytes(struct mock *mock, uint64_t seq, uint64_t offset, uint64_t total,
			 uint16_t len)
{
	struct packet packet = packet_header(FRAMES | NUMBERED, mock->number++, mock->conv);

	packet_put(&packet, 1, FRAME_DATA);
	packet_put(&packet, 1, total > 1 ? DATA_ENVELOPE | DATA_PART : DATA_ENVELOPE);
	packet_put(&packet, 2, len);
	packet_put(&packet, 8, FIRST_NUMBER + seq);
	if (total > 1) {
		packet_put(&packet, 8, offset);
		packet_put(&packet, 8, total);
	}
	while (len--)
		packet_put(&packet, 1, 'x');
	return packet;
}

struct packet mock_data(struct mock *mock, uint64_t seq, uint64_t offset, uint64_t total)
{
	return mock_bytes(mock, seq, offset, total, 1);
}

void mock_ping(const struct mock *mock, uint8_t flags)
{
	struct packet packet = packet_header(FRAMES | flags, 0, mock->conv);

	mock_send(mock, &packet);
}

void mock_await_credit(struct mock *mock, uint64_t count)
{
	uint64_t deadline = patience();
	struct packet packet;
	size_t ack;

	while (mock->credit < mock->seq + count) {
		CHECK_LT(now(), deadline);
		if (!mock_receive(mock, &packet, in_ms(ASK_AGAIN_MS))) {
			mock_ping(mock, ACK_NOW);
			continue;
		}
		ack = packet_last_frame(&packet, FRAME_ACK);
		if (ack)
			mock->credit = packet_get(&packet, ack + 20, 8) - FIRST_NUMBER;
	}
}

static void packet_put_message(struct packet *packet, uint8_t flags, uint64_t seq, uint64_t len)
{
	packet_put(packet, 1, FRAME_DATA);
	packet_put(packet, 1, flags);
	packet_put(packet, 2, !!len);
	packet_put(packet, 8, FIRST_NUMBER + seq);
	if (flags & DATA_PART) {
		packet_put(packet, 8, 0);
		packet_put(packet, 8, len);
	}
	packet_put(packet, 8, seq);
	if (len)
		packet_put(packet, 1, 'x');
}

void mock_messages(struct mock *mock, uint64_t count, uint64_t len)
{
	const uint8_t flags = DATA_ENVELOPE | DATA_TAG | (len > 1 ? DATA_PART : 0);
	const size_t size = data_header_len(flags) + !!len;

	while (count) {
		struct packet packet = packet_header(FRAMES | NUMBERED, mock->number++, mock->conv);

		mock_await_credit(mock, 1);
		do {
			packet_put_message(&packet, flags, mock->seq++, len);
		} while (--count && mock->seq < mock->credit &&
			 packet.len + size <= sizeof(packet.bytes));
		mock_send(mock, &packet);
	}
}

static void mock_set(const struct mock *mock, int option, int value)
{
	CHECK_SYS(setsockopt(mock->fd, SOL_UDP, option, &value, sizeof(value)));
}

void mock_cork(const struct mock *mock, int size)
{
	mock_set(mock, UDP_SEGMENT, size);
	mock_set(mock, UDP_CORK, 1);
}

void mock_uncork(const struct mock *mock)
{
	mock_set(mock, UDP_CORK, 0);
	mock_set(mock, UDP_SEGMENT, 0);
}
