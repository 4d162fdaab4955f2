/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A plain UDP socket that speaks wire version 1 to a test's own endpoint on
 * loopback. It shares no code with the module, so it also checks the format.
 */
#ifndef SELFTESTS_MOCK_H
#define SELFTESTS_MOCK_H

#include "support/support.h"

enum { FRAMES = 1, HELLO, CHALLENGE, WELCOME, CONFIRM, REFUSE, RESET, PATH };
enum { NUMBERED = 0x10, ACK_NOW = 0x20 };
enum { FRAME_ACK = 1, FRAME_DATA, FRAME_STATUS, FRAME_ABORT, FRAME_CLOSE, FRAME_ADDRESSES = 8 };
enum { REFUSE_VERSION = 1, REFUSE_KEY, REFUSE_BUSY };

#define HEADER_LEN	16
#define HANDSHAKE_LEN	56
#define FIRST_CREDIT	16
#define FIRST_NUMBER	((1ULL << 32) - 100)

/* Fields by offset and size, for packet_get(). */
#define FIELD_TYPE	1, 1
#define FIELD_LEN	2, 2
#define FIELD_NUMBER	4, 4
#define FIELD_CONV	8, 8
#define FIELD_CID	16, 8
#define FIELD_COOKIE	32, 8
#define FIELD_MAC	48, 8

struct packet {
	size_t len;
	uint8_t bytes[1400];
};

struct mock {
	int fd;
	uint16_t port;		/* the endpoint's */
	/* Its endpoint id and its half of the conversation id. It also picks the source address. */
	uint64_t id;
	uint64_t conv;
	uint32_t number;
	uint32_t features;	/* to offer in the handshake */
	/* For the functions that number messages themselves. Both count from 0. */
	uint64_t seq, credit;
};

uint64_t packet_get(const struct packet *packet, size_t offset, size_t size);
/* Append a big-endian number, and keep the header's length true. */
void packet_put(struct packet *packet, size_t size, uint64_t value);
struct packet packet_header(uint8_t type, uint32_t number, uint64_t conv);
/* Append a MAC, as an endpoint that has no key would. A handshake has one. */
void packet_sign(struct packet *packet);
struct packet packet_handshake(uint8_t type, uint64_t conv, uint64_t id, uint64_t cookie);
/* The offset of the last frame of @type, or 0. */
size_t packet_last_frame(const struct packet *packet, uint8_t type);

void mock_open(struct mock *mock, const struct node *node);
void mock_send(const struct mock *mock, const struct packet *packet);
void mock_send_bytes(const struct mock *mock, const void *bytes, size_t len);
/* False if nothing has come by @deadline. */
bool mock_receive(const struct mock *mock, struct packet *packet, uint64_t deadline);
/* Send @packet, and wait for a reply of @type. */
struct packet mock_ask(const struct mock *mock, const struct packet *packet, uint8_t type);
/* A HELLO with the cookie that the endpoint gave for it. */
struct packet mock_proven_hello(const struct mock *mock);
void mock_connect(struct mock *mock);
/* A packet with one byte of message @seq, which has @total; all of it if @total is 1. */
struct packet mock_data(struct mock *mock, uint64_t seq, uint64_t offset, uint64_t total);
/* The same with @len bytes. */
struct packet mock_bytes(struct mock *mock, uint64_t seq, uint64_t offset, uint64_t total,
			 uint16_t len);

/* Send a packet with no frames. @flags is 0 or ACK_NOW. */
void mock_ping(const struct mock *mock, uint8_t flags);
/* Wait until @count more messages may be sent. Other news is thrown away. */
void mock_await_credit(struct mock *mock, uint64_t count);
/* Send the next @count messages, each tagged with its number. Of @len bytes only one is sent. */
void mock_messages(struct mock *mock, uint64_t count, uint64_t len);
/* What is sent between these arrives as one GRO buffer: up to 64 packets of @size bytes. */
void mock_cork(const struct mock *mock, int size);
void mock_uncork(const struct mock *mock);

#endif
