// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What must hold of a host's state after every step, whatever its peers do. */
#include "sim.h"

/* Each peer may have this much of the budget, and of each window, beyond the limit. */
#define RESERVE		65536ULL
/* And this many envelopes. Beyond those, an endpoint's peers share the greater of these. */
#define FIRST_CREDIT	16ULL
#define POOL		262144ULL
#define POOL_PAST_ONE	131072ULL	/* more than max_envelopes */
/* Walking long lists after every step would make a run quadratic. */
#define WALK_ALWAYS	24

struct sums {
	u64 buffered, envelopes, pieces, reserves, pooled, unused, kept, unasked;
	u64 transit[RDGRAM_NR_CLASSES];
	u32 peers, handshakes, unaware;
};

/* Data that overtook its lone envelope would be admitted, and the rest never asked for. */
static void check_sends(struct rdgram_peer *peer)
{
	struct rdgram_op *op;

	list_for_each_entry(op, &peer->tx.sends, peer_node)
		expect(op->tx.limit || op->tx.data || !op->buffer.copied,
		       "a send that was held has a copy");
}

/* They need no credit, and a drain does not stop them. */
u32 count_replies(const struct rdgram_endpoint *ep)
{
	const struct rdgram_peer *peer;
	const struct rdgram_msg *msg;
	u32 count = 0;

	list_for_each_entry(peer, &ep->directory.peers, node)
		list_for_each_entry(msg, &peer->rx.msgs, node)
			count += msg->kind == RDGRAM_MSG_REPLY;
	return count;
}

static void check_messages(struct rdgram_peer *peer)
{
	u64 buffered = 0, count = 0, announced = 0, hidden = 0;
	u32 transit[RDGRAM_NR_CLASSES] = {};
	u32 reads = 0, awaited = 0, replies = 0;
	struct rdgram_msg *msg;

	list_for_each_entry(msg, &peer->rx.msgs, node) {
		count++;
		reads += rdgram_msg_reads(msg);
		awaited += rdgram_msg_awaited(msg);
		replies += msg->kind == RDGRAM_MSG_REPLY;
		announced += msg->state != RDGRAM_MSG_EARLY && msg->kind != RDGRAM_MSG_REPLY;
		hidden += !rdgram_msg_receivable(msg);
		buffered += msg->charge ? msg->len : 0;
		transit[msg->class] += msg->transit;
		if (msg->len <= RDGRAM_INLINE_MAX)
			continue;
		expect(msg->received <= msg->granted && msg->granted <= msg->len,
		       "%llu bytes arrive of %llu granted", msg->received, msg->granted);
		expect(msg->op || msg->charge || !msg->granted,
		       "data is kept outside the budget");
		expect(msg->transit == rdgram_left(min(msg->granted, msg->need), msg->consumed),
		       "a message has %u bytes of the window", msg->transit);
	}
	expect(count == peer->rx.nr_msgs && hidden == peer->rx.nr_hidden &&
	       reads == peer->rx.nr_reads && awaited == peer->rx.nr_awaited &&
	       replies <= peer->tx.nr_reads && count - replies <= peer->credit.envelopes &&
	       buffered == peer->credit.buffered &&
	       !memcmp(transit, peer->credit.transit, sizeof(transit)),
	       "a peer's accounts are wrong");
	expect(peer->credit.limit >= peer->rx.seq &&
	       peer->credit.envelopes == announced + peer->credit.limit - peer->rx.seq,
	       "%u envelopes are counted, for %llu messages and %lld of credit",
	       peer->credit.envelopes, announced, peer->credit.limit - peer->rx.seq);
}

/* P3 and P4: what one peer can make us hold. */
static void check_peer_bounds(const struct rdgram_peer *peer)
{
	const struct rdgram_config *config = &peer->ep->config;

	expect(peer->tx.nr_sends <= peer->ep->core->peer_send_limit, "%u sends", peer->tx.nr_sends);
	expect(peer->tx.nr_reads <= RDGRAM_READS_MAX && peer->rx.nr_reads <= 2 * RDGRAM_READS_MAX,
	       "%u reads are pending, and %u held", peer->tx.nr_reads, peer->rx.nr_reads);
	expect(peer->rx.nr_msgs <= peer->credit.envelopes + peer->tx.nr_reads &&
	       peer->credit.envelopes <= config->max_envelopes,
	       "%u messages of %u promised", peer->rx.nr_msgs, peer->credit.envelopes);
	expect(peer->tx.copied_bytes <= config->window, "%u bytes of buffered sends",
	       peer->tx.copied_bytes);
	expect(peer->tx.chunk_bytes <= config->window + 2ULL * RDGRAM_RUN_BYTES,
	       "%u bytes are copied for a window of %u", peer->tx.chunk_bytes, config->window);
}

/* P8 and P10: nothing waits without a timer, and nothing waits long without an event. */
static void check_peer_deadlines(const struct rdgram_peer *peer)
{
	const struct rdgram_config *config = &peer->ep->config;

	if (peer->state == RDGRAM_PEER_ENDED) {
		expect(!peer->tx.nr_sends && !paths_nr_sent(peer) &&
		       list_empty(&peer->tx.lost) && !peer->tx.chunk_bytes,
		       "an ended peer holds sends");
		return;
	}
	if (peer->state == RDGRAM_PEER_IDLE && peer->visible)
		return;
	if (peer->liveness.resting) {
		expect(config->quiet && !peer->tx.nr_sends && list_empty(&peer->rx.recvs) &&
		       RB_EMPTY_ROOT(&peer->rx.open) && !paths_nr_sent(peer) &&
		       peer->conv.confirmed, "peer %llu is not watched", peer->handle);
		return;
	}
	if (peer->conv.dial == RDGRAM_DIAL_FIRST) {
		expect(peer->ep->dials.asking, "peer %llu waits for nobody", peer->handle);
		return;
	}
	expect(!RB_EMPTY_NODE(&peer->liveness.timer.node), "peer %llu has no timer", peer->handle);
	expect(sim.now <= peer->liveness.heard + config->peer_timeout,
	       "peer %llu outlives its timeout", peer->handle);
	expect(!rdgram_sender_pending(&peer->tx) || peer->liveness.stall ||
	       sim.now <= peer->liveness.moved + config->stall_time,
	       "peer %llu stalls in silence", peer->handle);
}

static void check_peer(struct rdgram_peer *peer, struct sums *sums)
{
	bool provisional = peer->state == RDGRAM_PEER_IDLE && !peer->visible;

	check_peer_bounds(peer);
	check_peer_deadlines(peer);
	paths_check(peer);
	if (sim.steps % (1 + peer->tx.nr_sends / WALK_ALWAYS) == 0)
		check_sends(peer);
	if (sim.steps % (1 + peer->rx.nr_msgs / WALK_ALWAYS) == 0)
		check_messages(peer);

	sums->handshakes += provisional;
	sums->peers += !provisional;
	sums->unaware += peer->drain_word == RDGRAM_WORD_DUE ||
			 peer->drain_word == RDGRAM_WORD_SENT;
	sums->envelopes += peer->rx.nr_msgs;
	sums->pooled += max(peer->credit.envelopes, FIRST_CREDIT) - FIRST_CREDIT;
	sums->unasked += peer->tx.nr_reads * RDGRAM_EAGER_MAX +
			 peer->rx.nr_reads * 2 * RDGRAM_ATOMIC_BYTES;
	sums->unused += peer->credit.unused;
	sums->kept += peer->credit.kept;
	sums->buffered += peer->credit.buffered;
	sums->reserves += min(peer->credit.buffered, RESERVE);
	for (int class = 0; class < RDGRAM_NR_CLASSES; class++)
		sums->transit[class] += peer->credit.transit[class];
}

/*
 * P4: the limits hold even if every peer uses all that it was promised. Nothing
 * can be taken back when memory shrinks, so until it fits again nothing may grow.
 */
static void check_promises(struct rdgram_endpoint *ep)
{
	struct endpoint *endpoint = endpoint_of(ep);
	u64 memory = endpoint->host->ailments.budget;
	u64 pool = min(max(POOL, ep->config.max_envelopes + POOL_PAST_ONE),
		       memory / sizeof(struct rdgram_msg));
	u64 budget = min(ep->config.budget, memory), reserves = max(memory / 4, 16 * RESERVE);
	u64 buffered = ep->credit.buffered - ep->credit.reserves;

	expect(ep->credit.pooled <= max(pool, endpoint->pooled),
	       "%llu envelopes are held or promised, of %llu", ep->credit.pooled, pool);
	expect(buffered <= max(budget, endpoint->buffered),
	       "%llu bytes are held or promised, of %llu", buffered, budget);
	expect(ep->credit.reserves <= max(reserves, endpoint->reserves),
	       "the reserves hold %llu bytes, of %llu", ep->credit.reserves, reserves);
	endpoint->pooled = ep->credit.pooled;
	endpoint->buffered = buffered;
	endpoint->reserves = ep->credit.reserves;
}

static void check_endpoint(struct rdgram_endpoint *ep)
{
	const struct rdgram_config *config = &ep->config;
	u64 windows = 2ULL * config->window + (2 * ep->directory.nr_peers + 1) * RESERVE;
	struct rdgram_peer *peer;
	struct sums sums = {};

	list_for_each_entry(peer, &ep->directory.peers, node)
		check_peer(peer, &sums);

	expect(sums.peers == ep->directory.nr_peers &&
	       sums.handshakes == ep->directory.nr_handshakes &&
	       sums.envelopes == ep->nr_msgs && sums.buffered == ep->credit.buffered &&
	       sums.pooled == ep->credit.pooled && sums.unused == ep->credit.unused &&
	       sums.kept == ep->credit.kept && sums.unaware == ep->drain.unaware &&
	       !memcmp(sums.transit, ep->credit.transit, sizeof(sums.transit)) &&
	       (ep->nr_msgs || !(ep->nr_pieces | ep->credit.reserves)),
	       "an endpoint's accounts are wrong");
	expect(ep->directory.nr_peers <= config->max_peers &&
	       ep->directory.nr_handshakes <= config->max_handshakes,
	       "%u peers and %u handshakes", ep->directory.nr_peers, ep->directory.nr_handshakes);
	expect(ep->credit.buffered <= config->budget + sums.reserves,
	       "%llu bytes in a budget of %llu", ep->credit.buffered, config->budget);
	check_promises(ep);
	/*
	 * A match moves data that has its share of the budget into the other class.
	 * Replies and atomics are let in whatever the window.
	 */
	expect(ep->credit.transit[RDGRAM_BUFFERED] <= windows &&
	       ep->credit.transit[RDGRAM_MATCHED] <= windows + ep->credit.buffered + sums.unasked,
	       "%llu and %llu bytes in transit for a window of %u",
	       ep->credit.transit[RDGRAM_BUFFERED], ep->credit.transit[RDGRAM_MATCHED],
	       config->window);
}

/* P6: a flush does not wait for later sends. */
static void check_flush(struct host *host, const struct request *flush)
{
	struct request *request;

	list_for_each_entry(request, &host->requests, node)
		if (request_sends(request) && !request->op.tx.cancelled &&
		    ledger_covers(flush, request->message))
			return;
	expect(false, "flush %llu waits for nothing", flush->serial);
}

/* This much holds even while the stages are behind. */
void observe_peers(struct host *host)
{
	struct rdgram_endpoint *ep;
	struct rdgram_peer *peer;

	list_for_each_entry(ep, &host->core.endpoints, node) {
		list_for_each_entry(peer, &ep->directory.peers, node) {
			contact_observe(peer);
			paths_observe(peer);
		}
	}
}

void check_host(struct host *host)
{
	u64 buffered = 0, pooled = 0, peers = 0;
	struct rdgram_endpoint *ep;
	struct rdgram_op *op;

	ledger_catch_up(host);
	list_for_each_entry(ep, &host->core.endpoints, node) {
		check_endpoint(ep);
		buffered += ep->credit.buffered - ep->credit.reserves;
		pooled += ep->credit.pooled * sizeof(struct rdgram_msg);
		peers += ep->directory.nr_peers;
	}
	expect(host->core.shares[RDGRAM_SHARE_BUDGET] == buffered &&
	       host->core.shares[RDGRAM_SHARE_ENVELOPES] == pooled &&
	       !host->core.shares[RDGRAM_SHARE_PEERS] == !peers, "a queue's accounts are wrong");
	list_for_each_entry(op, &host->core.flushes.pending, node)
		check_flush(host, request_of(op));
	expect(!host->core.rooms.full || host->nr_refusing, "the queue hides that it has room");
}
