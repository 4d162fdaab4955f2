// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The round-trip time and what follows from it: RFC 9002 with a data centre's constants. */
#include "path.h"

#define RDGRAM_INITIAL_RTT_NS	(2 * NSEC_PER_MSEC)
#define RDGRAM_GRANULARITY_NS	(100 * NSEC_PER_USEC)
#define RDGRAM_STALE_ACK_NS	(10 * NSEC_PER_MSEC)
#define RDGRAM_WARY_SAMPLES	1024

void rdgram_rtt_init(struct rdgram_rtt *rtt)
{
	rtt->smoothed = RDGRAM_INITIAL_RTT_NS;
	rtt->variation = RDGRAM_INITIAL_RTT_NS / 2;
}

/* RFC 9002, 5.2 and 5.3. Returns @sample less the ACK's delay, or 0 if it is of no use. */
u64 rdgram_rtt_sample(struct rdgram_rtt *rtt, u64 sample, u64 ack_delay)
{
	/* A first sample that spanned an outage is forgotten, not averaged away. */
	bool first = !rtt->latest || rtt->guessed || sample < rtt->min / 16;
	u64 error, net;

	/* So late an ACK repeats one that was lost, and says nothing of the path. */
	if (ack_delay > RDGRAM_STALE_ACK_NS)
		return 0;
	net = max_t(u64, rdgram_left(sample, ack_delay), 1);
	ack_delay = min_t(u64, ack_delay, RDGRAM_ACK_DELAY_NS);
	rtt->ack_delay = max_t(u32, ack_delay, rtt->ack_delay - rtt->ack_delay / 16);
	rtt->wary -= !!rtt->wary;
	rtt->latest = max_t(u64, sample, 1);
	if (first) {
		rtt->min = rtt->guessed ? min(rtt->min, sample) : sample;
		rtt->guessed = false;
		rtt->smoothed = sample;
		rtt->variation = sample / 2;
		return net;
	}
	rtt->min = min(rtt->min, sample);
	if (sample >= rtt->min + ack_delay)
		sample -= ack_delay;
	error = max(sample, rtt->smoothed) - min(sample, rtt->smoothed);
	rtt->variation = (3 * rtt->variation + error) / 4;
	rtt->smoothed = (7 * rtt->smoothed + sample) / 8;
	return net;
}

/* @sample counts from the first copy of a packet. If that was @repeated, it is only a bound. */
void rdgram_rtt_handshake(struct rdgram_rtt *rtt, u64 sample, bool repeated)
{
	if (repeated && rtt->latest && (!rtt->guessed || sample >= rtt->smoothed))
		return;
	rdgram_rtt_sample(rtt, sample, 0);
	rtt->guessed = repeated;
}

/* RFC 9002, 6.1.2 */
u64 rdgram_rtt_loss_delay(const struct rdgram_rtt *rtt)
{
	u64 longer = max(rtt->smoothed, rtt->latest);

	return max_t(u64, longer + longer / 8, RDGRAM_GRANULARITY_NS);
}

void rdgram_rtt_note_loss(struct rdgram_rtt *rtt)
{
	rtt->wary = RDGRAM_WARY_SAMPLES;
}

/* RFC 9002, 6.2.1 */
u64 rdgram_rtt_pto(const struct rdgram_rtt *rtt, bool first)
{
	return rtt->smoothed + max_t(u64, 4 * rtt->variation, 2 * RDGRAM_GRANULARITY_NS) +
	       (first ? rdgram_rtt_ack_allowance(rtt) : RDGRAM_ACK_DELAY_NS);
}
