// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The round-trip time and what follows from it: RFC 9002 with a data centre's constants. */
#include "internal.h"

#define RDGRAM_INITIAL_RTT_NS	(2 * NSEC_PER_MSEC)
#define RDGRAM_GRANULARITY_NS	(100 * NSEC_PER_USEC)
#define RDGRAM_STALE_ACK_NS	(10 * NSEC_PER_MSEC)

void rdgram_rtt_init(struct rdgram_recovery *rec)
{
	rec->srtt = RDGRAM_INITIAL_RTT_NS;
	rec->rttvar = RDGRAM_INITIAL_RTT_NS / 2;
}

/* RFC 9002, 5.2 and 5.3 */
void rdgram_rtt_sample(struct rdgram_recovery *rec, u64 rtt, u64 ack_delay)
{
	/* A first sample that spanned an outage is forgotten, not averaged away. */
	bool first = !rec->latest_rtt || rtt < rec->min_rtt / 16;

	/* So late an ACK repeats one that was lost, and says nothing of the path. */
	if (ack_delay > RDGRAM_STALE_ACK_NS)
		return;
	rec->latest_rtt = max_t(u64, rtt, 1);
	if (first) {
		rec->min_rtt = rtt;
		rec->srtt = rtt;
		rec->rttvar = rtt / 2;
		return;
	}
	rec->min_rtt = min(rec->min_rtt, rtt);
	ack_delay = min_t(u64, ack_delay, RDGRAM_ACK_DELAY_NS);
	if (rtt >= rec->min_rtt + ack_delay)
		rtt -= ack_delay;
	rec->rttvar = (3 * rec->rttvar + (rtt > rec->srtt ? rtt - rec->srtt : rec->srtt - rtt)) / 4;
	rec->srtt = (7 * rec->srtt + rtt) / 8;
}

/* RFC 9002, 6.1.2, widened by the reordering that this path has shown. */
u64 rdgram_rtt_loss_delay(const struct rdgram_recovery *rec)
{
	u64 rtt = max(rec->srtt, rec->latest_rtt);

	return max_t(u64, rtt + rtt / 8, RDGRAM_GRANULARITY_NS) + rec->reorder_time;
}

/* RFC 9002, 6.2.1 */
u64 rdgram_rtt_pto(const struct rdgram_recovery *rec)
{
	return rec->srtt + max_t(u64, 4 * rec->rttvar, 2 * RDGRAM_GRANULARITY_NS) +
	       RDGRAM_ACK_DELAY_NS;
}
