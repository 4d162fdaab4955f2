// SPDX-License-Identifier: GPL-2.0 OR MIT
/* How conversations begin and end. */
#include "scenario.h"

static struct {
	struct rdgram_dest dest;
	u32 size;
	u8 data[1472];
} tape[256];
static u32 taped;

static bool record(const struct rdgram_dest *dest, const u8 *packet, u32 size)
{
	expect(taped < ARRAY_SIZE(tape), "the tape is full");
	tape[taped].dest = *dest;
	tape[taped].size = size;
	memcpy(tape[taped++].data, packet, size);
	return true;
}

static void start_recording(void)
{
	taped = 0;
	sim.filter = record;
}

/* Once in order, and then at random. */
static void replay(void)
{
	sim.filter = NULL;
	for (u32 i = 0; i < 3 * taped; i++) {
		u32 n = i < taped ? i : below(taped);

		network_inject(&tape[n].dest.from, &tape[n].dest.to, tape[n].data, tape[n].size,
			       tape[n].size);
		sim_run(below(100 * USEC));
	}
}

static void expect_result(const struct message *message, int status, u8 outcome, u64 limit)
{
	sim_wait(message->over, limit);
	expect(message->status == status && message->outcome == outcome, "status %d, outcome %u",
	       message->status, message->outcome);
}

SCENARIO(crossed_handshakes_merge, 1000, 2)
{
	struct endpoint *a = open_at(0, NULL), *b = open_at(1, NULL);
	struct contact *to_b = dial(a, 1), *to_a = dial(b, 0);
	struct message *from_a, *from_b;

	sim.weather.duplicate = 300;
	sim.weather.reorder = 500;
	sim.weather.loss = below(200);
	from_a = send_to(to_b, below(3000));
	sim_run(below(3 * sim.weather.delay));
	from_b = send_to(to_a, below(3000));
	receive(a, 2);
	receive(b, 2);
	sim_wait(from_a->received && from_b->received, 9 * SEC);
	sim.weather.loss = 0;
	sim_run(SEC);
	expect(to_b->partner == to_a, "the messages come from other handles");
	expect(a->ep->directory.nr_peers == 1 && b->ep->directory.nr_peers == 1, "%u and %u peers",
	       a->ep->directory.nr_peers, b->ep->directory.nr_peers);
}

SCENARIO(a_replay_leaves_a_live_conversation_alone, 100, 2)
{
	struct endpoint *a = open_at(0, NULL), *b = open_at(1, NULL);
	struct contact *to_b = dial(a, 1);

	start_recording();
	transfer(to_b, b, 5000);
	receive(b, 1);
	replay();
	transfer(to_b, b, 100);
	expect(counted(b, RDGRAM_C_DROP_DUPLICATE), "no duplicate is counted");
	expect_no_event(a->host);
	expect_no_event(b->host);
}

SCENARIO(a_replay_of_an_old_conversation_delivers_and_replaces_nothing, 200, 2)
{
	struct endpoint *a = open_at(0, NULL), *b = open_at(1, NULL);
	struct contact *to_b = dial(a, 1);
	bool renewed = chance(500);

	start_recording();
	transfer(to_b, b, 100);
	call_discard(a, NULL);
	call_discard(b, NULL);
	sim_run(MSEC);
	sim.filter = NULL;
	to_b = dial(a, 1);
	if (renewed)
		transfer(to_b, b, 200);
	replay();
	expect(!b->ep->unexpected.nr, "a message comes back");
	transfer(to_b, b, 300);
	sim_run(30 * SEC);
	expect_no_event(a->host);
	expect_no_event(b->host);
	expect(b->ep->directory.nr_peers == 1 && !b->ep->directory.nr_handshakes,
	       "a handshake stays open");
}

SCENARIO(a_restart_fails_old_sends_and_a_new_look_up_works, 100, 2)
{
	struct endpoint *a = open_at(0, NULL), *b = open_at(1, NULL);
	struct contact *to_b = dial(a, 1);

	start_recording();
	transfer(to_b, b, 5000);
	sim_run(MSEC);
	sim.filter = NULL;
	host_crash(b->host);
	b = open_at(1, NULL);
	expect_result(send_to(to_b, below(5000)), -ECONNRESET, RDGRAM_OUTCOME_UNKNOWN,
		      50 * MSEC);
	expect(await_event(a->host, 0).status == -ECONNRESET, "a wrong event");

	to_b = dial(a, 1);
	transfer(to_b, b, 200);
	replay();
	expect(counted(b, RDGRAM_C_DROP_UNKNOWN) > 1 && !b->ep->unexpected.nr, "old packets count");
	transfer(to_b, b, 300);
}

SCENARIO(a_restarted_host_that_speaks_first_ends_the_old_peer, 100, 2)
{
	struct endpoint *a = open_at(0, NULL), *b = open_at(1, NULL);
	struct contact *old = dial(a, 1);

	transfer(old, b, 100);
	sim_run(MSEC);
	host_crash(b->host);
	b = open_at(1, NULL);
	sim.weather.duplicate = 200;
	sim.weather.reorder = 300;
	transfer(dial(b, 0), a, 200);
	expect(await_event(a->host, 10 * MSEC).peer == old->handle && old->status == -ECONNRESET,
	       "the old peer has status %d", old->status);
	transfer(dial(a, 1), b, 300);
}

SCENARIO(a_closed_port_refuses_while_another_peer_goes_on, 10, 3)
{
	struct endpoint *a = open_at(0, NULL), *b = open_at(1, NULL);
	struct message *message;

	sim.weather.icmp = 1000;
	message = send_to(dial(a, 2), 10);
	transfer(dial(a, 1), b, 100000);
	expect_result(message, -ECONNREFUSED, RDGRAM_OUTCOME_NEVER, 0);
}

SCENARIO(a_wrong_key_is_refused, 10, 2)
{
	struct rdgram_config config = default_config();
	struct endpoint *a = open_at(0, NULL), *b;

	config.key.key[1] = 1;
	b = open_at(1, &config);
	expect_result(send_to(dial(a, 1), 10), -EKEYREJECTED, RDGRAM_OUTCOME_NEVER, SEC);
	expect(counted(b, RDGRAM_C_DROP_KEY) && !b->ep->directory.nr_peers,
	       "the stranger has state");
}

static bool raise_version(const struct rdgram_dest *dest, const u8 *packet, u32 size)
{
	u8 copy[RDGRAM_MTU_MAX];

	if (dest->host->index)
		return true;
	memcpy(copy, packet, size);
	copy[0]++;
	network_inject(&dest->from, &dest->to, copy, size, size);
	return false;
}

SCENARIO(another_wire_version_is_refused, 1, 2)
{
	struct endpoint *a = open_at(0, NULL), *b = open_at(1, NULL);

	sim.forged = true;
	sim.filter = raise_version;
	expect_result(send_to(dial(a, 1), 10), -EPROTONOSUPPORT, RDGRAM_OUTCOME_NEVER, SEC);
	expect(counted(b, RDGRAM_C_DROP_VERSION), "the drop is not counted");
}

SCENARIO(a_newcomer_at_the_peer_limit_is_busy, 10, 3)
{
	struct rdgram_config config = default_config();
	struct endpoint *server;

	config.max_peers = 1;
	server = open_at(0, &config);
	transfer(dial(open_at(1, NULL), 0), server, 10);
	expect_result(send_to(dial(open_at(2, NULL), 0), 20), -EBUSY, RDGRAM_OUTCOME_NEVER, SEC);
	expect(await_event(server->host, 0).type == RDGRAM_EVENT_PEER_LIMIT, "a wrong event");
}

SCENARIO(a_second_address_needs_the_id, 10, 2)
{
	struct endpoint *a = open_at(0, NULL), *b = open_at(1, NULL);
	struct rdgram_addr alias = address_of(1, 0, true);
	struct contact *to_b = dial(a, 1);

	sim.aliases = true;
	transfer(to_b, b, 10);
	expect_result(send_to(call_lookup(a, &alias), 20), -ENOTUNIQ, RDGRAM_OUTCOME_NEVER, SEC);
	alias.id = b->name.id;
	expect(call_lookup(a, &alias) == to_b, "the id finds another peer");
	transfer(to_b, b, 30);
}

SCENARIO(an_endpoint_can_be_its_own_peer, 50, 1)
{
	struct endpoint *a = open_at(0, NULL);
	struct contact *self = dial(a, 0);

	sim.weather.loss = 30;
	sim.weather.duplicate = 200;
	transfer(self, a, 200000);
	expect(self->partner == self && a->ep->directory.nr_peers == 1, "it has two handles");
}

static u64 bytes_to_strangers;

static bool lose_replies(const struct rdgram_dest *dest, const u8 *packet, u32 size)
{
	if (dest->host->index || host_at(&dest->to)->index == 1)
		return true;
	bytes_to_strangers += size;
	return false;
}

SCENARIO(unfinished_handshakes_are_bounded_and_shut_nobody_out, 5, MANY_HOSTS)
{
	struct rdgram_config config = default_config();
	struct endpoint *server, *stranger;
	u64 bytes_from_strangers = 0;

	config.max_handshakes = 4;
	server = open_at(0, &config);
	bytes_to_strangers = 0;
	sim.filter = lose_replies;
	for (u32 i = 2; i < MANY_HOSTS; i++) {
		excuse(&sim.hosts[i], NULL, SILENT, RDGRAM_NEVER);
		send_to(dial(open_at(i, NULL), 0), i);
	}
	sim_run(SEC);
	transfer(dial(open_at(1, NULL), 0), server, 1);
	expect(server->ep->directory.nr_peers <= 1 + config.max_handshakes, "%u peers",
	       server->ep->directory.nr_peers);

	list_for_each_entry(stranger, &sim.endpoints, node)
		if (stranger->host->index > 1)
			bytes_from_strangers += counted(stranger, RDGRAM_C_TX_PACKETS) *
						sizeof(struct rdgram_wire_handshake);
	expect(bytes_to_strangers <= bytes_from_strangers, "%llu bytes answer %llu",
	       bytes_to_strangers, bytes_from_strangers);
}

SCENARIO(a_cut_link_ends_an_idle_peer_at_the_timeout, 50, 2)
{
	struct endpoint *a = open_at(0, NULL), *b = open_at(1, NULL);
	struct contact *to_b = dial(a, 1);
	struct rdgram_cqe cqe;

	transfer(to_b, b, 10);
	call_recv(a, to_b, RDGRAM_OP_RECV, &(struct call){ .result = &cqe });
	sim_run(below(60 * SEC));
	sim.weather.icmp = 500;
	b->host->cable.deaf = true;
	b->host->cable.mute = true;
	sim_run(a->config.peer_timeout / 2);
	excuse(b->host, NULL, SILENT, RDGRAM_NEVER);
	sim_run(a->config.peer_timeout / 2 + MSEC);
	expect(cqe.status == -EHOSTDOWN && await_event(a->host, 0).status == -EHOSTDOWN,
	       "the receive has status %d", cqe.status);
	expect_no_event(a->host);
}

SCENARIO(a_cut_shorter_than_the_timeout_loses_nothing, 50, 2)
{
	struct endpoint *a = open_at(0, NULL), *b = open_at(1, NULL);
	struct contact *to_b = dial(a, 1);
	struct message *message;

	transfer(to_b, b, 10);
	message = send_to(to_b, MIB);
	receive(b, 1);
	sim_run(below(200 * USEC));
	sim.weather.icmp = 1000;
	a->host->cable.no_route = chance(500);
	b->host->cable.deaf = true;
	sim_run(8 * SEC);
	sim_heal();
	sim_wait(message->received && message->over, 2 * SEC);
	expect(!message->status, "the send fails with %d", message->status);
}

SCENARIO(half_a_second_of_refusals_ends_no_live_or_patient_peer, 100, 2)
{
	struct rdgram_config config = default_config();
	struct endpoint *a, *b = open_at(1, NULL);
	struct message *message;
	struct contact *to_b;

	config.patient = chance(500);
	a = open_at(0, &config);
	to_b = dial(a, 1);
	if (!config.patient)
		transfer(to_b, b, 10);
	sim.weather.icmp = spread(100, 1000);
	for (int i = 0; i < 3; i++) {
		message = send_to(to_b, MIB);
		receive(b, 1);
		sim_run(below(200 * USEC));
		b->host->cable.rejects = true;
		sim_run(500 * MSEC);
		b->host->cable.rejects = false;
		expect_result(message, 0, RDGRAM_OUTCOME_DELIVERED, SEC);
		sim_run(below(2 * SEC));
	}
}

SCENARIO(one_refusal_and_then_silence_is_only_loss, 10, 2)
{
	struct endpoint *a = open_at(0, NULL), *b = open_at(1, NULL);
	struct contact *to_b = dial(a, 1);
	struct message *message;

	transfer(to_b, b, 10);
	sim_run(MSEC);
	b->host->cable.rejects = true;
	b->host->cable.mute = true;
	sim.weather.icmp = 1000;
	message = send_to(to_b, 20);
	sim.weather.icmp = 0;
	sim_run(5 * SEC);
	b->host->cable.rejects = false;
	b->host->cable.mute = false;
	expect_result(message, 0, RDGRAM_OUTCOME_DELIVERED, SEC);
}

SCENARIO(refusals_that_persist_end_a_peer_within_a_second, 20, 2)
{
	struct endpoint *a = open_at(0, NULL), *b = open_at(1, NULL);
	struct contact *to_b = dial(a, 1);

	transfer(to_b, b, 10);
	sim_run(MSEC);
	host_crash(b->host);
	sim.weather.icmp = 1000;
	expect_result(send_to(to_b, below(MIB)), -ECONNRESET, RDGRAM_OUTCOME_UNKNOWN, 850 * MSEC);
}

SCENARIO(a_close_notice_tells_what_was_accepted, 10, 2)
{
	struct rdgram_config config = default_config();
	struct endpoint *a = open_at(0, NULL), *b;
	struct message *held, *small, *unheard;
	struct contact *to_b = dial(a, 1);
	bool died = chance(500);
	int status = died ? -EOWNERDEAD : -EPIPE;

	config.budget = 4096;
	b = open_at(1, &config);
	transfer(to_b, b, 10);
	held = send_to(to_b, MIB);
	sim_run(MSEC);
	a->host->cable.deaf = true;
	small = send_to(to_b, 20);
	sim_run(2 * sim.weather.delay);
	a->host->cable.deaf = false;
	unheard = send_to(to_b, 30);
	endpoint_close(b, died);
	expect_result(small, 0, RDGRAM_OUTCOME_DELIVERED, MSEC);
	expect_result(held, status, RDGRAM_OUTCOME_NEVER, 0);
	expect_result(unheard, status, RDGRAM_OUTCOME_NEVER, 0);
}

static int flush(struct endpoint *endpoint, struct contact *contact)
{
	struct rdgram_cqe cqe;

	call_flush(endpoint->host, endpoint, contact, &cqe);
	sim_wait(cqe.cookie, SEC);
	return cqe.status;
}

SCENARIO(a_lost_buffered_send_is_reported_once_even_after_its_peer_is_gone, 2, 2)
{
	struct endpoint *a = open_at(0, NULL);
	struct contact *nobody = dial(a, 1);

	sim.weather.icmp = 1000;
	call_send(nobody, &(struct call){ .flags = RDGRAM_F_BUFFERED, .len = 10 });
	if (sim.seed) {
		expect(await_event(a->host, SEC).count == 1 && !peer_of(nobody), "a wrong event");
		nobody = NULL;
	}
	expect(flush(a, nobody) == -ECONNREFUSED && !flush(a, nobody), "a wrong result");
}

SCENARIO(a_discard_withdraws_only_the_failures_that_were_shown, 8, 2)
{
	bool buffered = sim.seed & 1, event = sim.seed & 2, discard = sim.seed & 4;
	struct endpoint *a = open_at(0, NULL);
	struct contact *nobody = dial(a, 1);

	sim.weather.icmp = 1000;
	call_send(nobody, &(struct call){ .flags = buffered ? RDGRAM_F_BUFFERED : 0, .len = 10 });
	sim_wait(nobody->status, SEC);
	if (event)
		await_event(a->host, 0);
	if (discard)
		call_discard(a, nobody);
	expect(flush(a, NULL) == (discard && (event || !buffered) ? 0 : -ECONNREFUSED),
	       "a wrong result");
}

SCENARIO(more_failures_than_are_kept_apart_are_still_reported, 1, 2)
{
	struct endpoint *a = open_at(0, NULL);

	sim.weather.icmp = 1000;
	for (int i = 0; i < 3 * RDGRAM_DEPARTED; i++) {
		struct contact *nobody = dial(a, 1);

		send_to(nobody, 10);
		await_event(a->host, SEC);
		if (i % 2)
			call_discard(a, nobody);
	}
	expect(flush(a, NULL) == -ECONNREFUSED, "the failures are lost");
}

TEST_HARNESS_MAIN
