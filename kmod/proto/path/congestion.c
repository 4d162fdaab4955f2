// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The congestion window: NewReno as in RFC 9002, 7, on loss and on ECN marks. */
#include "../proto.h"

#define RDGRAM_INITIAL_PACKETS	10
#define RDGRAM_MINIMUM_PACKETS	2

static u32 rdgram_congestion_floor(const struct rdgram_path *path)
{
	return RDGRAM_MINIMUM_PACKETS * path->pmtu.mtu;
}

void rdgram_congestion_init(struct rdgram_path *path)
{
	path->congestion.cwnd = RDGRAM_INITIAL_PACKETS * path->pmtu.mtu;
	path->congestion.ssthresh = U32_MAX;
}

/* RFC 9002, 7.3.1 and 7.3.3. @bytes were sent after the last cut. */
void rdgram_congestion_acked(struct rdgram_path *path, u32 bytes, u32 was_in_flight)
{
	struct rdgram_congestion *cc = &path->congestion;

	/* RFC 9002, 7.8: a window that was not used has proved nothing. */
	if (was_in_flight < cc->cwnd / 2 || cc->cwnd >= 2 * path->peer->ep->config.window)
		return;
	if (cc->cwnd < cc->ssthresh) {
		cc->cwnd = min(cc->cwnd + bytes, cc->ssthresh);
		return;
	}
	cc->acked += bytes;
	if (cc->acked >= cc->cwnd) {
		cc->acked -= cc->cwnd;
		cc->cwnd += path->pmtu.mtu;
	}
}

/* RFC 9002, 7.3.2: packet @pn was lost or marked. Returns whether that cut the window. */
bool rdgram_congestion_event(struct rdgram_path *path, u64 pn)
{
	struct rdgram_congestion *cc = &path->congestion;

	if (pn < cc->recovery_pn)
		return false;
	cc->recovery_pn = path->recovery.next_pn;
	cc->prior_cwnd = cc->cwnd;
	cc->prior_ssthresh = cc->ssthresh;
	cc->ssthresh = max(cc->cwnd / 2, rdgram_congestion_floor(path));
	cc->cwnd = cc->ssthresh;
	cc->acked = 0;
	rdgram_count(path->peer, RDGRAM_C_CONGESTION_EVENTS, 1);
	return true;
}

/* RFC 9002, 7.6: nothing has been acknowledged for several timeouts. */
void rdgram_congestion_collapse(struct rdgram_path *path)
{
	path->congestion.cwnd = rdgram_congestion_floor(path);
}

/* The packet that the last cut was for has arrived after all (as in RFC 4015). */
void rdgram_congestion_undo(struct rdgram_path *path)
{
	struct rdgram_congestion *cc = &path->congestion;

	cc->cwnd = max(cc->cwnd, cc->prior_cwnd);
	cc->ssthresh = max(cc->ssthresh, cc->prior_ssthresh);
	cc->recovery_pn = 0;
}
