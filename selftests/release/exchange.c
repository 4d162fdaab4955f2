// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Two hosts, perhaps with different modules, each send to the other over a bad link. */
#include "support/stream.h"
#include "support/support.h"

#define PORT	7400
/* So that the senders run out of credit and of budget, and must be given more. */
#define SMALL_LIMITS	.endpoint.max_envelopes = 64, .endpoint.budget = 256 * KIB

static void exchange(const struct node *node, uint64_t peer, bool first,
		     const struct stream *stream)
{
	if (first)
		stream_send(node, peer, stream);
	stream_recv(node, peer, stream);
	if (!first)
		stream_send(node, peer, stream);
}

int main(void)
{
	bool a = hosts_split(false);
	struct rdgram_addr other = hosts_other(false, PORT);
	long long repaired = counter("retransmits");
	struct node node;
	uint64_t peer;

	/* The released module has no arena, and the library does without. */
	node_open(&node, OPTS(.port = PORT, .queue.flags = RDGRAM_QUEUE_ARENA, SMALL_LIMITS));
	peer = node_lookup(&node, &other);
	net_impair("loss 5% duplicate 1% delay 1ms reorder 10%");
	hosts_sync();
	exchange(&node, peer, a, &(struct stream){ 2000, 0, 200 });
	exchange(&node, peer, a, &(struct stream){ 200, 0, 16 * KIB });
	exchange(&node, peer, a, &(struct stream){ 6, 64 * KIB, MIB });
	hosts_sync();
	CHECK_GT(counter("retransmits"), repaired);
	CHECK_EQ(node_info(&node).messages, 0);
	CHECK_EQ(peer_info(&node, peer).state, RDGRAM_PEER_LIVE);
	hosts_join();
	return 0;
}
