// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One-sided operations, fences and placed sends. */
#include "scenario.h"

#define INITIATORS	8
#define ADDS		500

static struct endpoint *a, *b;
static struct contact *to_b;

static void pair_up(const struct rdgram_config *config)
{
	a = open_at(0, config);
	b = open_at(1, config);
	to_b = dial(a, 1);
	transfer(to_b, b, 1);
}

static void spoil_the_weather(void)
{
	sim.weather.loss = 30;
	sim.weather.duplicate = 100;
	sim.weather.reorder = 300;
	sim.weather.cut = 500;
}

static void await_success(const struct message *message, u64 limit)
{
	sim_wait(message->over, limit);
	expect(!message->status, "%llu fails with %d", message->serial, message->status);
}

/* A reply must wait neither behind a fence, nor for the room that the fenced copies take. */
SCENARIO(both_ends_fence_behind_reads, 20, 2)
{
	struct rdgram_config config = default_config();
	struct message *last[2];

	config.window = 65536;
	pair_up(&config);
	spoil_the_weather();
	for (int end = 0; end < 2; end++) {
		struct contact *contact = end ? to_b->partner : to_b;
		struct region *region = expose(end ? a : b, 300000);

		for (int round = 0; round < 3; round++) {
			operate(contact, RDGRAM_OP_READ, region, region->len, 0);
			operate(contact, RDGRAM_OP_WRITE, region, 50000, 0);
			operate(contact, RDGRAM_OP_WRITE, region, 70000, RDGRAM_F_FENCE);
			last[end] = operate(contact, RDGRAM_OP_WRITE, region, 50000, 0);
		}
	}
	await_success(last[0], 5 * SEC);
	await_success(last[1], 5 * SEC);
}

static void add_one(struct contact *contact, const struct region *region)
{
	const u64 one = 1;

	expect(call_send(contact, &(struct call){
		.opcode = RDGRAM_OP_ATOMIC, .atomic = RDGRAM_ATOMIC_ADD, .width = 8, .len = 8,
		.tag = region->key, .fetch = true, .operands = &one,
		.flags = chance(500) ? RDGRAM_F_INLINE : 0,
	}), "the atomic is refused");
}

static void tick_off(bool *fetched, u64 value)
{
	expect(value < (INITIATORS + 1) * ADDS && !fetched[value], "%llu is fetched again", value);
	fetched[value] = true;
}

SCENARIO(eight_initiators_and_the_owner_add_to_one_word, 3, INITIATORS + 1)
{
	struct region *region = expose(open_at(INITIATORS, NULL), sizeof(u64));
	bool fetched[(INITIATORS + 1) * ADDS] = {};
	struct contact *contacts[INITIATORS];
	u64 *word = (u64 *)region->memory;
	struct message *message;

	*word = 0;
	spoil_the_weather();
	for (int i = 0; i < INITIATORS; i++)
		contacts[i] = dial(open_at(i, NULL), INITIATORS);
	for (int round = 0; round < ADDS; round++) {
		for (int i = 0; i < INITIATORS; i++) {
			sim_wait(peer_of(contacts[i])->tx.nr_reads < RDGRAM_READS_MAX, 5 * SEC);
			add_one(contacts[i], region);
		}
		tick_off(fetched, (*word)++);
		sim_run(below(20 * USEC));
	}
	for (int i = 0; i < INITIATORS; i++) {
		list_for_each_entry(message, &contacts[i]->sent, contact_node) {
			await_success(message, 5 * SEC);
			tick_off(fetched, *(u64 *)message->access->seen);
		}
	}
	expect(*word == ARRAY_SIZE(fetched), "the sum is %llu", *word);
}

SCENARIO(a_draining_initiator_still_reads, 20, 2)
{
	struct message *before;
	struct region *region;

	pair_up(NULL);
	spoil_the_weather();
	region = expose(b, 200000);
	before = operate(to_b, RDGRAM_OP_READ, region, region->len, 0);
	sim_run(below(200 * USEC));
	endpoint_drain(a);
	await_success(operate(to_b, RDGRAM_OP_READ, region, 8, 0), 5 * SEC);
	await_success(before, 5 * SEC);
	expect(await_event(a->host, 5 * SEC).type == RDGRAM_EVENT_ENDPOINT_DRAINED, "no drain");
	await_success(operate(to_b, RDGRAM_OP_READ, region, region->len, 0), 5 * SEC);
}

SCENARIO(a_long_read_that_moves_does_not_stall, 1, 2)
{
	struct rdgram_config config = default_config();

	config.stall_time = 100 * MSEC;
	pair_up(&config);
	shape(&b->host->cable.uplink, 100, 100000);
	await_success(operate(to_b, RDGRAM_OP_READ, expose(b, 4 * MIB), 4 * MIB, 0), SEC);
	expect_no_event(a->host);
}

SCENARIO(a_read_of_a_stuck_page_names_the_fault, 1, 2)
{
	struct rdgram_event event;
	struct region *region;

	pair_up(NULL);
	region = expose(b, MIB);
	region->absent = 100000;
	b->host->ailments.stuck = true;
	operate(to_b, RDGRAM_OP_READ, region, MIB, 0);
	event = await_event(a->host, 2 * a->config.stall_time);
	expect(event.stall == RDGRAM_STALL_PAGE_FAULT, "the cause is %u", event.stall);
}

SCENARIO(a_fault_after_the_ack_is_named_before_the_initiator_has_asked, 10, 2)
{
	struct rdgram_config config = default_config();
	struct rdgram_event event;
	struct region *region;

	sim.weather.delay = 50 * MSEC;
	config.stall_time = 300 * MSEC;
	pair_up(&config);
	region = expose(b, 8);
	region->absent = 0;
	b->host->ailments.stuck = true;
	b->host->ailments.lag = 20 * MSEC;
	operate(to_b, sim.seed % 2 ? RDGRAM_OP_READ : RDGRAM_OP_WRITE, region, 8, 0);
	event = await_event(a->host, SEC);
	expect(event.stall == RDGRAM_STALL_PAGE_FAULT, "the cause is %u", event.stall);
}

SCENARIO(early_writes_with_no_key_take_none_of_the_window, 1, 2)
{
	struct rdgram_data write = {
		.flags = RDGRAM_MSG_WRITE << RDGRAM_DATA_KIND_SHIFT | RDGRAM_DATA_ENVELOPE |
			 RDGRAM_DATA_PART | RDGRAM_DATA_TAG,
		.total = MIB,
		.len = 1,
	};
	struct rdgram_input in = { .buf = buf_create(NULL, NULL, 1), .stride = 1, .footprint = 1 };
	struct rdgram_peer *peer;

	pair_up(NULL);
	peer = peer_of(to_b->partner);
	write.seq = peer->rx.seq + 1;
	host_lock(b->host);
	expect(!rdgram_msg_input(peer, &write, &(struct rdgram_span){ .in = &in, .payload = 1 }),
	       "the frame is refused");
	expect(!b->ep->credit.transit[RDGRAM_MATCHED], "it has a grant");
	rdgram_msgs_drop_early(peer);
	host_unlock(b->host);
	rdgram_host_netbuf_put(in.buf);
}

SCENARIO(writes_that_wait_to_be_shown_leave_the_window_free, 1, 2)
{
	struct rdgram_config config = default_config();
	struct message *last;
	struct region *region;

	config.window = 65536;
	pair_up(&config);
	region = expose(b, 60000);
	b->host->max_notices = 0;
	for (int i = 0; i < 100; i++)
		last = operate(to_b, RDGRAM_OP_WRITE, region, region->len, RDGRAM_F_DATA);
	transfer(to_b, b, MIB);
	expect(!last->over, "a write succeeds with no room for its completion");

	b->host->max_notices = 10;
	timer_start(&b->host->reaper, 0);
	await_success(last, SEC);
}

/* The close notice says that it was never delivered, so the copy under way must not deliver it. */
SCENARIO(a_placed_send_is_not_received_after_its_peer_is_discarded, 50, 2)
{
	struct message *message;

	pair_up(NULL);
	a->host->cable.deaf = true;
	for (int i = 0; i < 100; i++)
		send_to(to_b->partner, 1);
	a->host->cable.deaf = false;
	b->host->ailments.slow_copy = 1000;
	receive(b, 1);
	message = call_send(to_b, &(struct call){ .len = 2, .flags = RDGRAM_F_PLACED });
	sim_wait(b->host->job_open, SEC);
	b->host->ailments.few_steps = 1000;
	call_discard(b, to_b->partner);
	sim_wait(message->over, SEC);
	expect(message->outcome == RDGRAM_OUTCOME_NEVER, "outcome %u", message->outcome);
}

SCENARIO(a_placed_send_waits_for_a_receive_behind_many_peeks, 20, 2)
{
	pair_up(NULL);
	b->host->ailments.few_steps = 1000;
	b->host->ailments.lag = 10 * MSEC;
	for (int i = 0; i < 30; i++)
		call_recv(b, NULL, RDGRAM_OP_PEEK, &(struct call){ .flags = RDGRAM_F_WAIT });
	receive(b, 1);
	await_success(call_send(to_b, &(struct call){ .len = 2, .flags = RDGRAM_F_PLACED }), SEC);
}

SCENARIO(an_older_host_is_sent_only_what_it_knows, 1, 2)
{
	struct message *read, *placed;

	sim.hosts[1].old = true;
	a = open_at(0, NULL);
	b = open_at(1, NULL);
	to_b = dial(a, 1);
	read = operate(to_b, RDGRAM_OP_READ, expose(b, 8), 8, 0);
	placed = call_send(to_b, &(struct call){ .len = MIB, .flags = RDGRAM_F_PLACED });
	await_success(call_send(to_b, &(struct call){ .len = 1, .flags = RDGRAM_F_FENCE }), SEC);
	expect(read->status == -EOPNOTSUPP && placed->status == -EOPNOTSUPP, "statuses %d and %d",
	       read->status, placed->status);
}

TEST_HARNESS_MAIN
