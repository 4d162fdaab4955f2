// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * One end of a delivery test between two hosts. Both ends run the same case, and keep
 * in step over TCP. It needs no privilege, and changes nothing on its host.
 */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>

#include <rdgram.h>

#include "../bench/util.h"

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define KIB		1024UL
#define MIB		(1024 * KIB)
#define MEETING_LIMIT_S	40
#define TIME_LIMIT_S	300
#define DEPTH		32
#define CROWD		16

struct end {
	uint32_t endpoint;
	struct rdgram_addr name, other;
	uint64_t peer;
};

static struct rdgram_queue *queue;
static struct rdgram_addr local;
static uint64_t percent;
static bool server;
static int control;

/* The status of a library call, or of an operation. */
static void expect(int status, int want, const char *what)
{
	if (status != want)
		errx(1, "%s: expected '%s', got '%s'", what, rdgram_strerror(want),
		     rdgram_strerror(status));
}

static void exchange(const void *out, void *in, size_t len)
{
	if (send(control, out, len, MSG_NOSIGNAL) != (ssize_t)len ||
	    recv(control, in, len, MSG_WAITALL) != (ssize_t)len)
		errx(1, "the other end has gone");
}

static void barrier(void)
{
	char byte = 0;

	exchange(&byte, &byte, 1);
}

static uint64_t scaled(uint64_t count)
{
	return count * percent / 100 ?: 1;
}

/* It differs with the seed and with the offset, so a piece in the wrong place shows. */
static uint8_t pattern(uint64_t seed, size_t offset)
{
	return ((seed << 32) + offset + 1) * 0x9e3779b97f4a7c15ULL >> 56;
}

static void *message(size_t len, uint64_t seed)
{
	uint8_t *buf = touched(len);

	for (size_t i = 0; i < len; i++)
		buf[i] = pattern(seed, i);
	return buf;
}

static void verify(const uint8_t *buf, size_t len, uint64_t seed)
{
	for (size_t i = 0; i < len; i++)
		if (buf[i] != pattern(seed, i))
			errx(1, "byte %zu of message %" PRIu64 " is wrong", i, seed);
}

/* Opens an endpoint, and learns the name of the one that the other host opens. */
static struct end meet(uint16_t port)
{
	struct rdgram_addr addr = local;
	struct end end;

	addr.port = port;
	expect(rdgram_endpoint_open(queue, &addr, NULL, &end.endpoint), 0, "opening an endpoint");
	expect(rdgram_endpoint_name(queue, end.endpoint, &end.name), 0, "naming it");
	exchange(&end.name, &end.other, sizeof(end.name));
	expect(rdgram_peer_lookup(queue, end.endpoint, &end.other, &end.peer), 0, "looking up");
	return end;
}

static struct rdgram_cqe next_completion(void)
{
	struct rdgram_cqe cqe;

	while (!check(rdgram_reap(queue, &cqe, 1), "reap"))
		check(rdgram_wait(queue, RDGRAM_READY_COMPLETION, RDGRAM_FOREVER), "wait");
	return cqe;
}

static void post_send(uint64_t peer, size_t len, uint64_t tag)
{
	void *buf = message(len, tag);

	expect(rdgram_post_send(queue, peer, buf, len, tag, 0, (uintptr_t)buf), 0, "posting");
}

static void finish_send(const struct rdgram_cqe *cqe)
{
	expect(cqe->status, 0, "a send");
	free((void *)(uintptr_t)cqe->cookie);
}

static void finish_sends(uint64_t count)
{
	struct rdgram_cqe cqe;

	while (count--) {
		cqe = next_completion();
		finish_send(&cqe);
	}
}

static void take(const struct end *end, size_t len, uint64_t tag)
{
	void *buf = touched(len);
	struct rdgram_cqe cqe;

	expect(rdgram_recv(queue, end->endpoint, RDGRAM_ANY_PEER, buf, len, tag, 0, &cqe,
			   RDGRAM_FOREVER), 0, "a receive");
	if (cqe.len != len)
		errx(1, "message %" PRIu64 " has %llu bytes, not %zu", tag, cqe.len, len);
	verify(buf, len, tag);
	free(buf);
}

/* Receives take any tag, so each finds the message of its own number only if order is kept. */
static void stream(const struct end *end, uint64_t count, size_t (*length)(uint64_t i))
{
	uint64_t sends = 0, sent = 0, recvs = 0, received = 0;
	void *bufs[DEPTH] = {};
	struct rdgram_cqe cqe;

	while (sent < count || received < count) {
		for (; sends < count && sends - sent < DEPTH; sends++)
			post_send(end->peer, length(sends), sends);
		for (; recvs < count && !bufs[recvs % DEPTH]; recvs++) {
			bufs[recvs % DEPTH] = touched(length(recvs));
			expect(rdgram_post_recv(queue, end->endpoint, end->peer,
						bufs[recvs % DEPTH], length(recvs), 0, UINT64_MAX,
						0, recvs), 0, "posting");
		}
		cqe = next_completion();
		if (cqe.opcode == RDGRAM_OP_SEND) {
			finish_send(&cqe);
			sent++;
			continue;
		}
		expect(cqe.status, 0, "a receive");
		if (cqe.tag != cqe.cookie || cqe.len != length(cqe.cookie))
			errx(1, "receive %llu got message %llu, of %llu bytes", cqe.cookie, cqe.tag,
			     cqe.len);
		verify(bufs[cqe.tag % DEPTH], cqe.len, cqe.tag);
		free(bufs[cqe.tag % DEPTH]);
		bufs[cqe.tag % DEPTH] = NULL;
		received++;
	}
}

static void stream_once(uint64_t count, size_t (*length)(uint64_t i))
{
	struct end end = meet(0);

	stream(&end, count, length);
}

/* One less than each power of two, that, and one more. */
static size_t around_powers(uint64_t i)
{
	return (1UL << i / 3) + i % 3 - 1;
}

static void lengths_from_0_to_256_kib(void)
{
	stream_once(3 * 19UL, around_powers);
}

static size_t up_to_a_packet(uint64_t i)
{
	return i * 37 % 4200;
}

static void short_messages_in_order(void)
{
	stream_once(scaled(100000), up_to_a_packet);
}

static size_t mixed(uint64_t i)
{
	return i % 8 ? i * 7919 % (64 * KIB) : MIB + i;
}

static void long_and_short_messages_in_order(void)
{
	stream_once(scaled(1000), mixed);
}

static size_t huge(uint64_t i)
{
	return scaled(128 * MIB);
}

static void one_huge_message(void)
{
	stream_once(1, huge);
}

static void messages_before_their_receives(void)
{
	struct end end = meet(0);

	for (int tag = 0; tag < DEPTH; tag++)
		post_send(end.peer, 16 * KIB, tag);
	finish_sends(DEPTH);
	barrier();
	for (int tag = DEPTH - 1; tag >= 0; tag--)
		take(&end, 16 * KIB, tag);
}

static void a_short_buffer(void)
{
	struct end end = meet(0);
	struct rdgram_cqe cqe;
	uint8_t buf[5000];

	post_send(end.peer, 20000, 1);
	post_send(end.peer, 100, 2);
	finish_sends(2);
	expect(rdgram_recv(queue, end.endpoint, end.peer, buf, sizeof(buf), 1, 0, &cqe,
			   RDGRAM_FOREVER), -EMSGSIZE, "a short receive");
	verify(buf, sizeof(buf), 1);
	take(&end, 100, 2);
}

static void sixteen_endpoints_to_sixteen(void)
{
	struct end ends[CROWD];
	uint64_t peer;
	int i, j;

	for (i = 0; i < CROWD; i++)
		ends[i] = meet(0);
	for (i = 0; i < CROWD; i++) {
		for (j = 0; j < CROWD; j++) {
			expect(rdgram_peer_lookup(queue, ends[i].endpoint, &ends[j].other, &peer),
			       0, "looking up");
			post_send(peer, 200, i);
		}
	}
	finish_sends((uint64_t)CROWD * CROWD);
	for (i = 0; i < CROWD; i++)
		for (j = 0; j < CROWD; j++)
			take(&ends[i], 200, j);
}

static void expect_ending(int status)
{
	struct rdgram_event event = { .size = sizeof(event) };

	check(rdgram_wait(queue, RDGRAM_READY_EVENT, RDGRAM_FOREVER), "wait");
	check(rdgram_get_event(queue, &event), "reading an event");
	expect(event.status, status, "the peer's ending");
}

static void a_closed_port(void)
{
	struct end end = meet(0);

	if (server)
		expect(rdgram_endpoint_close(queue, end.endpoint, 0), 0, "closing");
	barrier();
	if (!server)
		expect(rdgram_send(queue, end.peer, "x", 1, 1, RDGRAM_FOREVER), -ECONNREFUSED,
		       "a send");
}

static void a_close_and_a_restart(void)
{
	struct end end = meet(0);

	stream(&end, DEPTH, up_to_a_packet);
	barrier();
	if (!server)
		expect_ending(-EPIPE);
	expect(rdgram_endpoint_close(queue, end.endpoint, 0), 0, "closing");
	barrier();
	end = meet(end.name.port);
	stream(&end, DEPTH, up_to_a_packet);
}

static void a_process_that_dies(void)
{
	stream_once(DEPTH, up_to_a_packet);
	barrier();
	if (!server)
		expect_ending(-EOWNERDEAD);
	_exit(0);
}

#define CASE(name)	{ #name, name }

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
	CASE(lengths_from_0_to_256_kib),
	CASE(short_messages_in_order),
	CASE(long_and_short_messages_in_order),
	CASE(one_huge_message),
	CASE(messages_before_their_receives),
	CASE(a_short_buffer),
	CASE(sixteen_endpoints_to_sixteen),
	CASE(a_closed_port),
	CASE(a_close_and_a_restart),
	CASE(a_process_that_dies),
};

static void connect_ends(const char *link, const char *own, const char *other, uint16_t port)
{
	struct sockaddr_in meeting = ipv4(server ? own : other, port);
	char text[RDGRAM_ADDR_STRLEN];

	snprintf(text, sizeof(text), "%s://%s:0", link, own);
	expect(rdgram_addr_parse(&local, text), 0, text);
	control = server ? tcp_accept(&meeting) : tcp_connect(&meeting);
	expect(rdgram_queue_open(&queue, NULL), 0, "opening /dev/rdgram");
}

int main(int argc, char **argv)
{
	size_t i;

	if (argc == 2 && !strcmp(argv[1], "--list")) {
		for (i = 0; i < ARRAY_SIZE(cases); i++)
			puts(cases[i].name);
		return 0;
	}
	if (argc != 8)
		errx(2, "usage: --list, or CASE server|client LINK LOCAL REMOTE PORT PERCENT");
	for (i = 0; strcmp(argv[1], cases[i].name) != 0; i++)
		if (i + 1 == ARRAY_SIZE(cases))
			errx(2, "no case %s", argv[1]);
	server = !strcmp(argv[2], "server");
	percent = strtoull(argv[7], NULL, 10);

	/* Neither end outlives a driver that has gone by much. */
	alarm(MEETING_LIMIT_S);
	connect_ends(argv[3], argv[4], argv[5], (uint16_t)strtoul(argv[6], NULL, 10));
	alarm(TIME_LIMIT_S);
	cases[i].run();
	barrier();
	return 0;
}
