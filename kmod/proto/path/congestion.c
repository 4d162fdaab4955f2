// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What all congestion control has in common, and NewReno as in RFC 9002, 7. */
#include "../proto.h"

static const struct rdgram_congestion_ops *rdgram_congestion_ops(const struct rdgram_path *path)
{
	return path->peer->ep->config.newreno ? &rdgram_newreno_ops : &rdgram_delay_ops;
}

void rdgram_congestion_init(struct rdgram_path *path)
{
	path->congestion = (struct rdgram_congestion){
		.cwnd = RDGRAM_INITIAL_PACKETS * path->pmtu.mtu,
		.ssthresh = U32_MAX,
	};
}

noinline void rdgram_congestion_sample(struct rdgram_path *path, const struct rdgram_sample *sample)
{
	rdgram_congestion_ops(path)->sample(path, sample);
}

/* RFC 9002, 7.3.1 and 7.3.3. After slow start, a window's worth of @bytes adds @step. */
void rdgram_congestion_grow(struct rdgram_path *path, u32 bytes, u32 step)
{
	struct rdgram_congestion *cc = &path->congestion;
	u32 window = max_t(u32, cc->cwnd, path->pmtu.mtu);

	if (cc->cwnd >= 2 * path->peer->ep->config.window)
		return;
	if (cc->cwnd < cc->ssthresh)
		cc->cwnd = min(cc->cwnd + bytes, cc->ssthresh);
	else
		cc->cwnd += div_u64_rem((u64)min(bytes, window) * step + cc->acked, window,
					&cc->acked);
}

/* RFC 9002, 7.3.2: packet @pn was lost or marked. Returns whether that cut the window. */
bool rdgram_congestion_event(struct rdgram_path *path, u64 pn, bool mark)
{
	struct rdgram_congestion *cc = &path->congestion;

	if (pn < cc->recovery_pn)
		return false;
	cc->recovery_pn = path->recovery.next_pn;
	cc->prior_cwnd = cc->cwnd;
	cc->prior_ssthresh = cc->ssthresh;
	cc->carried = cc->cwnd;
	cc->ssthresh = rdgram_congestion_ops(path)->cut(path, mark);
	cc->cwnd = cc->ssthresh;
	cc->acked = 0;
	rdgram_count(path->peer, RDGRAM_C_CONGESTION_EVENTS, 1);
	return true;
}

/*
 * So many @bytes of the window that was cut are lost. The next is no larger than what
 * got through, so a path that lost all of it starts again from the floor (RFC 9002, 7.6).
 */
void rdgram_congestion_lost(struct rdgram_path *path, u32 bytes)
{
	struct rdgram_congestion *cc = &path->congestion;
	u32 floor;

	cc->carried = rdgram_left(cc->carried, bytes);
	floor = max_t(u32, rdgram_congestion_ops(path)->floor(path), path->pmtu.mtu);
	cc->cwnd = min(cc->cwnd, max(cc->carried, floor));
}

/* The packet that the last cut was for has arrived after all (as in RFC 4015). */
void rdgram_congestion_undo(struct rdgram_path *path)
{
	struct rdgram_congestion *cc = &path->congestion;

	cc->cwnd = max(cc->cwnd, cc->prior_cwnd);
	cc->ssthresh = max(cc->ssthresh, cc->prior_ssthresh);
	cc->recovery_pn = 0;
}

static void rdgram_newreno_sample(struct rdgram_path *path, const struct rdgram_sample *sample)
{
	rdgram_congestion_grow(path, sample->bytes, path->pmtu.mtu);
}

static u32 rdgram_newreno_floor(const struct rdgram_path *path)
{
	return RDGRAM_MINIMUM_PACKETS * path->pmtu.mtu;
}

static u32 rdgram_newreno_cut(struct rdgram_path *path, bool mark)
{
	return max(path->congestion.cwnd / 2, rdgram_newreno_floor(path));
}

const struct rdgram_congestion_ops rdgram_newreno_ops = {
	.sample	= rdgram_newreno_sample,
	.cut	= rdgram_newreno_cut,
	.floor	= rdgram_newreno_floor,
};
