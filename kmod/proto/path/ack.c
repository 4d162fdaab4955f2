// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Acknowledging packets. A number is never sent twice, so a hole is for ever
 * and only the latest ranges are kept. Forgetting one is safe: messages have
 * their own defence against duplicates.
 */
#include "../proto.h"

/* A range that has not changed is left out of ACKs after this many. */
#define RDGRAM_ACK_REPORTS	3
#define RDGRAM_ACK_BACKOFF_MAX	255
#define RDGRAM_RANGE_MAX	BIT(30)
/* A number further ahead than this is not one that the peer sent. */
#define RDGRAM_PN_HORIZON	16777216

static u64 rdgram_range_first(const struct rdgram_range *range)
{
	return range->last - range->count + 1;
}

static bool rdgram_ack_duplicate(struct rdgram_acks *acks, u64 pn)
{
	int i;

	for (i = 0; i < acks->nr && acks->range[i].last >= pn; i++) {
		if (rdgram_range_first(&acks->range[i]) <= pn) {
			acks->range[i].reports = 0;
			return true;
		}
	}
	return false;
}

/* Find a packet's full number. Returns -EALREADY if it has been received. */
int rdgram_ack_number(struct rdgram_path *path, __be32 number, u64 *pn)
{
	struct rdgram_acks *acks = &path->acks;
	u64 largest = acks->nr ? acks->range[0].last : RDGRAM_FIRST_NUMBER - 1;

	*pn = rdgram_wire_expand(number, largest);
	if (*pn < RDGRAM_FIRST_NUMBER || *pn > largest + RDGRAM_PN_HORIZON)
		return -EPROTO;
	return *pn <= largest && rdgram_ack_duplicate(acks, *pn) ? -EALREADY : 0;
}

void rdgram_ack_within(struct rdgram_path *path, u64 delay)
{
	path->acks.due = min(path->acks.due, rdgram_now(path->peer) + delay);
	rdgram_peer_schedule(path->peer);
}

static void rdgram_ack_insert(struct rdgram_acks *acks, u64 first, u64 last)
{
	struct rdgram_range *range = acks->range;
	int at = 0, end, tail;

	if (likely(acks->nr && first == range->last + 1)) {
		range->count = min_t(u64, range->count + last - range->last, RDGRAM_RANGE_MAX);
		range->last = last;
		range->reports = 0;
		return;
	}
	while (at < acks->nr && rdgram_range_first(&range[at]) > last + 1)
		at++;
	for (end = at; end < acks->nr && range[end].last + 1 >= first; end++) {
		last = max(last, range[end].last);
		first = min(first, rdgram_range_first(&range[end]));
	}
	/* The new range replaces those from @at to @end, or the lowest if all are taken. */
	at = min(at, RDGRAM_RANGES_KEPT - 1);
	tail = min(acks->nr - end, RDGRAM_RANGES_KEPT - 1 - at);
	if (tail && end != at + 1)
		memmove(&range[at + 1], &range[end], tail * sizeof(*range));
	acks->nr = at + 1 + tail;
	range[at].last = last;
	range[at].count = min_t(u64, last - first + 1, RDGRAM_RANGE_MAX);
	range[at].reports = 0;
}

/* Whether all that the peer has sent since the last ACK is one message, and that is complete. */
static bool rdgram_ack_for_one_message(const struct rdgram_peer *peer)
{
	return peer->rx.seq - peer->credit.acked_seq <= 1 && RB_EMPTY_ROOT(&peer->rx.open) &&
	       RB_EMPTY_ROOT(&peer->rx.early);
}

/*
 * RFC 9000, 13.2.1, but data is acknowledged at once, because its send completes only
 * then. The exception is a lone packet or message from a peer that has credit left,
 * and whose messages tend to get a reply to ride on.
 */
static bool rdgram_ack_may_wait(const struct rdgram_path *path, bool data)
{
	const struct rdgram_peer *peer = path->peer;

	if (!data)
		return path->acks.unacked < 2;
	return path->acks.reply_expected && peer->rx.seq != peer->credit.limit &&
	       (path->acks.unacked < 2 || rdgram_ack_for_one_message(peer));
}

void rdgram_ack_received(struct rdgram_path *path, u64 pn, u32 count, bool data, bool ce)
{
	struct rdgram_acks *acks = &path->acks;
	u64 expected = acks->nr ? acks->range[0].last + 1 : RDGRAM_FIRST_NUMBER;
	bool hurry;

	if (pn + count > expected)
		acks->largest_time = rdgram_now(path->peer);
	rdgram_ack_insert(acks, pn, pn + count - 1);
	acks->unacked = min_t(u32, acks->unacked + count, U16_MAX);
	acks->unanswered |= data;
	if (ce) {
		acks->ce_count += count;
		rdgram_count(path->peer, RDGRAM_C_ECN_MARKS, count);
	}
	hurry = pn != expected || ce || !rdgram_ack_may_wait(path, data);
	rdgram_ack_within(path, hurry ? 0 : RDGRAM_ACK_DELAY_NS);
}

/* A message is accepted later than its packets came. */
void rdgram_ack_served(struct rdgram_path *path)
{
	path->acks.unanswered = true;
	rdgram_ack_within(path, rdgram_ack_may_wait(path, true) ? RDGRAM_ACK_DELAY_NS : 0);
}

/* The process has given us a message for this peer. */
void rdgram_ack_note_message(struct rdgram_path *path)
{
	struct rdgram_acks *acks = &path->acks;

	if (!acks->unanswered)
		return;
	acks->unanswered = false;
	if (rdgram_now(path->peer) - acks->largest_time >= RDGRAM_ACK_DELAY_NS)
		return;
	if (acks->reply_expected)
		acks->backoff -= !!acks->backoff;
	else if (acks->replies_wanted)
		acks->replies_wanted--;
	else
		acks->reply_expected = true;
}

/*
 * An ACK has waited for a reply in vain. Perhaps each end replies only once its own
 * send is complete, so each such wait makes the next one rarer.
 */
void rdgram_ack_expired(struct rdgram_path *path)
{
	struct rdgram_acks *acks = &path->acks;

	if (!acks->reply_expected || !acks->unanswered)
		return;
	acks->reply_expected = false;
	acks->replies_wanted = acks->backoff;
	acks->backoff = min(2 * acks->backoff + 2, RDGRAM_ACK_BACKOFF_MAX);
}

static bool rdgram_ack_wanted(const struct rdgram_acks *acks, int i)
{
	return !i || acks->range[i].reports < RDGRAM_ACK_REPORTS;
}

u32 rdgram_ack_size(const struct rdgram_path *path)
{
	u32 size = sizeof(struct rdgram_wire_ack);
	int i;

	for (i = 0; i < path->acks.nr; i++)
		if (rdgram_ack_wanted(&path->acks, i))
			size += sizeof(struct rdgram_wire_range);
	return size;
}

/* Write the path's part of an ACK frame of rdgram_ack_size() bytes. */
void rdgram_ack_write(struct rdgram_path *path, struct rdgram_wire_ack *ack)
{
	struct rdgram_acks *acks = &path->acks;
	struct rdgram_wire_range *wire = (void *)(ack + 1);
	u32 delay = min_t(u64, rdgram_now(path->peer) - acks->largest_time, U32_MAX);
	int i, n = 0;

	for (i = 0; i < acks->nr; i++) {
		if (!rdgram_ack_wanted(acks, i))
			continue;
		acks->range[i].reports = min_t(u32, acks->range[i].reports + 1, RDGRAM_ACK_REPORTS);
		wire[n].last = cpu_to_be32((u32)acks->range[i].last);
		wire[n++].count = cpu_to_be32(acks->range[i].count);
	}
	ack->type = RDGRAM_FRAME_ACK;
	ack->ranges = n;
	ack->delay_us = cpu_to_be32(delay / (u32)NSEC_PER_USEC);
	ack->ce_count = cpu_to_be32(acks->ce_count);
	acks->due = RDGRAM_NEVER;
	acks->unacked = 0;
}
