// SPDX-License-Identifier: GPL-2.0 OR MIT
/* No data goes to an address until it has answered a challenge. The peers are mocks on loopback. */
#include <netinet/in.h>

#include "hardening/mock.h"
#include "support/harness.h"
#include "common.h"

#define WIRE_PATHS	0x10
#define PATH_LEN	64
#define FIELD_SECRET	16, 8
#define FIELD_TIME	24, 8
/* What a peer's unproven addresses get: so many challenges, and then one this often. */
#define BURST		8
#define GAP_NS		(4 * SEC)

FIXTURE(proof) {
	struct node node;
	uint64_t peer;
	/* The peer, and two other sockets that have seen its conversation's id. */
	struct mock home, away, third;
};

#define SELF	FIXTURE_DATA(proof) * self

static uint16_t port_of(const struct mock *mock)
{
	struct sockaddr_in sin = {};
	socklen_t len = sizeof(sin);

	CHECK_SYS(getsockname(mock->fd, (struct sockaddr *)&sin, &len));
	return ntohs(sin.sin_port);
}

static void open_beside(struct mock *mock, const struct node *node, const struct mock *first,
			uint64_t id)
{
	struct sockaddr_in sin = { .sin_family = AF_INET };

	mock_open(mock, node);
	CHECK_SYS(bind(mock->fd, (struct sockaddr *)&sin, sizeof(sin)));
	mock->conv = first->conv;
	mock->id = id;
}

FIXTURE_SETUP(proof)
{
	host_open(&self->node, NULL, NULL, NULL);
	mock_open(&self->home, &self->node);
	self->home.features = WIRE_PATHS;
	mock_connect(&self->home);
	mock_messages(&self->home, 1, 0);
	self->peer = recv_pattern(&self->node, RDGRAM_ANY_PEER, 0, 0);
	open_beside(&self->away, &self->node, &self->home, 2);
	open_beside(&self->third, &self->node, &self->home, 3);
}

FIXTURE_TEARDOWN(proof)
{
}

static void forget_packets(const struct mock *mock)
{
	struct packet packet;

	while (mock_receive(mock, &packet, 0))
		;
}

/* Returns how many have come, or come by @deadline. */
static unsigned int expect_only_challenges(const struct mock *mock, uint64_t deadline)
{
	unsigned int count = 0;
	struct packet packet;

	for (; mock_receive(mock, &packet, deadline); count++) {
		CHECK_EQ(packet_get(&packet, FIELD_TYPE), PATH);
		CHECK_EQ(packet.len, PATH_LEN);
	}
	return count;
}

/* The endpoint has read all that was sent before. */
static void send_and_wait(const struct mock *mock, const struct packet *packet)
{
	long long before = counter("rx_packets");

	mock_send(mock, packet);
	WAIT_UNTIL(counter("rx_packets") > before);
}

static void expect_path_to(SELF, const struct mock *mock)
{
	struct rdgram_path_info info;
	struct packet packet;

	CHECK(path_at(&self->node, self->peer, 0, &info));
	CHECK_EQ(info.remote.port, port_of(mock));
	forget_packets(mock);
	post_send(&self->node, self->peer, "data", 4, 1);
	do {
		CHECK(mock_receive(mock, &packet, patience()));
	} while (!packet_last_frame(&packet, FRAME_DATA));
}

/* Speak from @mock's address until that is challenged. */
static struct packet draw_challenge(const struct mock *mock)
{
	uint64_t deadline = patience();
	struct packet packet;

	forget_packets(mock);
	for (;;) {
		CHECK_LT(now(), deadline);
		if (!mock_receive(mock, &packet, in_ms(30)))
			mock_ping(mock, ACK_NOW);
		else if (packet_get(&packet, FIELD_TYPE) == PATH &&
			 !packet_get(&packet, FIELD_NUMBER))
			return packet;
	}
}

/* @error spoils the secret. */
static struct packet answer_to(const struct mock *mock, const struct packet *challenge,
			       uint64_t error)
{
	struct packet packet = packet_header(PATH, 0, mock->conv);

	packet_put(&packet, 8, 0);
	packet_put(&packet, 8, 0);
	packet_put(&packet, 8, packet_get(challenge, FIELD_SECRET) ^ error);
	packet_put(&packet, 8, packet_get(challenge, FIELD_TIME));
	packet_put(&packet, 4, 0);
	packet_put(&packet, 4, sizeof(packet.bytes));
	packet_sign(&packet);
	return packet;
}

static struct packet move_to(SELF, const struct mock *mock)
{
	struct packet challenge = draw_challenge(mock), answer = answer_to(mock, &challenge, 0);

	send_and_wait(mock, &answer);
	expect_path_to(self, mock);
	return answer;
}

/* As many addresses as a list holds, all of them @owner's socket. */
static void advertise(struct mock *mock, const struct mock *owner, uint32_t version)
{
	struct packet packet = packet_header(FRAMES | NUMBERED, mock->number++, mock->conv);

	packet_put(&packet, 1, FRAME_ADDRESSES);
	packet_put(&packet, 1, 0);
	packet_put(&packet, 1, RDGRAM_ADDRESSES_MAX);
	packet_put(&packet, 1, 0);
	packet_put(&packet, 4, version);
	for (int i = 0; i < RDGRAM_ADDRESSES_MAX; i++) {
		packet_put(&packet, 1, RDGRAM_LINK_UDP);
		packet_put(&packet, 1, 4);
		packet_put(&packet, 2, port_of(owner));
		packet_put(&packet, 2, version * RDGRAM_ADDRESSES_MAX + i);
		packet_put(&packet, 2, 0);
		packet_put(&packet, 4, INADDR_LOOPBACK + version * RDGRAM_ADDRESSES_MAX + i);
		packet_put(&packet, 4, 0);
		packet_put(&packet, 8, 0);
	}
	send_and_wait(mock, &packet);
}

TEST_F(proof, somebody_elses_address_gets_a_few_small_challenges)
{
	uint64_t start = now();
	unsigned int count;

	/* Nothing acknowledges it, so the endpoint would gladly take another path. */
	post_send(&self->node, self->peer, buffer_alloc(MIB), MIB, 1);
	for (uint32_t version = 1; version <= 50; version++) {
		advertise(&self->home, &self->third, version);
		sleep_ms(10);
	}
	count = expect_only_challenges(&self->third, now() + SEC);
	note("%u challenges", count);
	CHECK_GT(count, 0);
	CHECK_LE(count, BURST + (now() - start) / GAP_NS);
	CHECK_GE(paths_in(&self->node, self->peer, NULL, IN_STATE(NEW)), RDGRAM_ADDRESSES_MAX);
}

TEST_F(proof, packets_from_elsewhere_draw_a_few_challenges_and_move_nothing)
{
	uint64_t start = now();
	unsigned int count = 0;

	for (int i = 0; i < 30; i++) {
		mock_ping(&self->away, ACK_NOW);
		count += expect_only_challenges(&self->away, now() + 30 * MSEC);
	}
	expect_path_to(self, &self->home);
	count += expect_only_challenges(&self->away, 0);
	CHECK_GT(count, 0);
	CHECK_LE(count, BURST + (now() - start) / GAP_NS);
}

TEST_F(proof, a_wrong_answer_moves_nothing)
{
	struct packet challenge = draw_challenge(&self->away), answer;
	long long proofs = counter("drop_bad_cookie"), keys = counter("drop_bad_key");

	answer = answer_to(&self->away, &challenge, 1);
	mock_send(&self->away, &answer);
	WAIT_UNTIL(counter("drop_bad_cookie") == proofs + 1);

	/* The right one, from an address that was not asked. */
	answer = answer_to(&self->away, &challenge, 0);
	mock_send(&self->third, &answer);
	WAIT_UNTIL(counter("drop_bad_cookie") == proofs + 2);

	/* And under another key. */
	answer.bytes[PATH_LEN - 1] ^= 1;
	mock_send(&self->away, &answer);
	WAIT_UNTIL(counter("drop_bad_key") == keys + 1);

	expect_path_to(self, &self->home);
	expect_only_challenges(&self->away, 0);
	CHECK_EQ(expect_only_challenges(&self->third, 0), 0);
}

TEST_F(proof, a_true_answer_moves_the_path_once)
{
	struct packet answer = move_to(self, &self->away);

	move_to(self, &self->home);
	forget_packets(&self->away);
	send_and_wait(&self->away, &answer);
	expect_path_to(self, &self->home);
	expect_only_challenges(&self->away, 0);
	CHECK_EQ(peer_info(&self->node, self->peer).addr.port, port_of(&self->home));
}

TEST_MAIN
