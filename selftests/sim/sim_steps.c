// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Lists that a peer can make long: walking them costs steps, or they stay short (P13). */
#include "scenario.h"

static struct endpoint *a, *b;
static struct contact *to_b;

/* From then on b hears nothing, and the scenario speaks for it. */
static struct rdgram_peer *pair_up(void)
{
	a = open_at(0, NULL);
	b = open_at(1, NULL);
	to_b = dial(a, 1);
	transfer(to_b, b, 1);
	b->host->cable.deaf = true;
	sim.forged = true;
	return peer_of(to_b);
}

SCENARIO(an_ack_pays_for_the_records_that_it_passes_over, 1, 2)
{
	struct rdgram_peer *peer = pair_up();
	struct {
		struct rdgram_wire_ack ack;
		struct rdgram_wire_range range;
	} __packed frame = { .ack.ce_count = cpu_to_be32(peer->path.recovery.ce_count) };

	peer->tx.credit += 1000;
	peer->path.congestion.cwnd = MIB;
	peer->path.recovery.reorder_packets = 2000;
	for (int i = 0; i < 1000; i++)
		send_to(to_b, 10 + i % 100);
	frame.range.last = cpu_to_be32(peer->path.recovery.next_pn - 1);
	frame.range.count = cpu_to_be32(1);

	host_lock(a->host);
	expect(!rdgram_recovery_ack(&peer->path, &frame.ack, 1), "the ACK is refused");
	expect(a->host->core.steps < RDGRAM_STEPS - 200, "%d steps are left", a->host->core.steps);
	host_unlock(a->host);
}

SCENARIO(grants_of_one_byte_do_not_pile_up_pages, 1, 2)
{
	struct rdgram_peer *peer = pair_up();
	struct rdgram_wire_status status = {
		.seq = cpu_to_be64(peer->tx.seq),
		.next = cpu_to_be64(peer->tx.seq + 1),
	};
	struct rdgram_op *op;

	send_to(to_b, MIB);
	sim_run(USEC);
	op = rdgram_send_find(peer, peer->tx.seq - 1);
	for (u64 more = 1; more <= 1000; more++) {
		status.grant = cpu_to_be64(RDGRAM_EAGER_MAX + more);
		host_lock(a->host);
		expect(!rdgram_send_status(peer, &status), "the grant is refused");
		host_unlock(a->host);
		sim_run(1);
	}
	expect(list_count_nodes(&op->tx.chunks) > 1 && list_count_nodes(&op->tx.chunks) < 100,
	       "%zu chunks wait", list_count_nodes(&op->tx.chunks));
}

SCENARIO(reads_that_are_never_acknowledged_are_few_and_go_in_slices, 1, 2)
{
	struct rdgram_peer *peer = pair_up();
	struct region *region = expose(a, MIB);
	struct rdgram_data read = {
		.flags = RDGRAM_MSG_READ << RDGRAM_DATA_KIND_SHIFT | RDGRAM_DATA_ENVELOPE |
			 RDGRAM_DATA_TAG | RDGRAM_DATA_IMM,
		.tag = region->key,
		.imm = MIB,
	};
	struct rdgram_registration *registration = rdgram_region_find(a->ep, region->key);
	int err;

	do {
		read.seq = peer->rx.seq;
		host_lock(a->host);
		err = rdgram_msg_input(peer, &read, &(struct rdgram_span){});
		rdgram_ack_within(&peer->path, 0);
		host_unlock(a->host);
	} while (err >= 0);
	expect(err == -ENOBUFS && peer->rx.nr_reads == 2 * RDGRAM_READS_MAX, "%d after %u reads",
	       err, peer->rx.nr_reads);

	host_lock(a->host);
	a->host->core.steps = 100;
	expect(!rdgram_region_clear(&a->host->core, registration), "they are all failed at once");
	host_unlock(a->host);
	call_deregister(region);
}

SCENARIO(addresses_cannot_be_chosen_to_share_a_key, 1, 2)
{
	struct rdgram_addr addr = address_of(1, 0, false);
	u64 handle;

	a = open_at(0, NULL);
	host_lock(a->host);
	for (u16 port = 1; port <= 100; port++) {
		addr.port = port;
		memcpy(&addr.ip[8], &port, sizeof(port));
		expect(!rdgram_peer_lookup(a->ep, &addr, false, &handle), "the look-up fails");
		expect(list_empty(&rdgram_peer_find(&a->host->core, handle)->entry.by_addr.same),
		       "port %u has another's key", port);
	}
	host_unlock(a->host);
}

TEST_HARNESS_MAIN
