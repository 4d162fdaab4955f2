// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Congestion control that keeps queues short, after Swift (SIGCOMM 2020). Once
 * in a round trip it compares the queueing delay with a target, and lets the
 * window grow, or cuts it in proportion. Documentation/sharing.md has the reasons.
 *
 * - A round's delay is its least sample, so a host's hiccup is not taken for a queue.
 * - The target is a part of the queue that the path has shown before it lost a packet.
 * - If cuts do not bring the delay down, the queue is somebody's who minds only
 *   loss, and for a while we do the same.
 */
#include "../proto.h"

/* The target, in sixteenths of the queue. */
#define RDGRAM_PART_LEAST	3
#define RDGRAM_PART_MOST	13
#define RDGRAM_PART_FRACTIONAL	2
/* These give a large window a target of 15 us to 5 ms. */
#define RDGRAM_QUEUE_MIN_NS	80000U
#define RDGRAM_QUEUE_MAX_NS	26000000U
#define RDGRAM_QUEUE_RELAX_US	1000000U	/* without a loss, it doubles this often */
/* A window that leaves in a buffer or two has too few samples in a round to rule out a hiccup. */
#define RDGRAM_HIGH_SAMPLES	5
/* Cuts have failed after so many rounds and so long. Competing lasts a multiple of that. */
#define RDGRAM_FUTILE_ROUNDS	12
#define RDGRAM_FUTILE_US	20000U
#define RDGRAM_COMPETE_FACTOR	16
#define RDGRAM_COMPETE_MAX_US	60000000U
/* A queue that is long beside so small a window is a crowd's, until so many rounds are calm. */
#define RDGRAM_CROWDED_PACKETS	4
#define RDGRAM_CROWDED_ROUNDS	16
#define RDGRAM_LEAST_WINDOW	32U
/* A sender with rarer packets than this would learn too slowly that others do not yield. */
#define RDGRAM_RAREST_NS	(10 * NSEC_PER_MSEC)

static u32 rdgram_delay_clock(const struct rdgram_path *path)
{
	return div_u64(rdgram_now(path->peer), NSEC_PER_USEC);
}

/*
 * A part of the queue that falls as the window grows, so that the larger windows are cut
 * first. It is least from 32 KiB on. Until a packet is lost, the queue counts as deep.
 */
static u32 rdgram_delay_target(const struct rdgram_path *path)
{
	const struct rdgram_congestion *cc = &path->congestion;
	int part = RDGRAM_PART_LEAST + max(16 - fls64(cc->cwnd), 0);

	/* Windows that may go below the usual floor would otherwise yield to those that may not. */
	if (rdgram_congestion_fractional(path))
		part += RDGRAM_PART_FRACTIONAL;
	return (cc->delay.queue ?: RDGRAM_QUEUE_MAX_NS) / 16 * min(part, RDGRAM_PART_MOST);
}

/* Less than two packets only if the last loss left no more than those, and the queue stays long. */
static u32 rdgram_delay_floor(const struct rdgram_path *path)
{
	const struct rdgram_congestion *cc = &path->congestion;
	u32 usual = RDGRAM_MINIMUM_PACKETS * path->pmtu.mtu;

	if (cc->delay.queue && cc->delay.over && cc->carried <= usual)
		usual = clamp_t(u64, div_u64(path->pmtu.mtu * path->rtt.smoothed, RDGRAM_RAREST_NS),
				RDGRAM_LEAST_WINDOW, usual);
	return min(usual, cc->cwnd);
}

/* The window at which a queue of @queueing would shrink to just below the target, or half. */
static u32 rdgram_delay_fit(const struct rdgram_path *path, u32 queueing)
{
	u32 cwnd = path->congestion.cwnd, target = rdgram_delay_target(path);

	if (queueing <= target)
		return cwnd;
	target -= target / 8;
	return max(cwnd - (u32)div64_u64((u64)cwnd * (queueing - target), path->rtt.min + queueing),
		   cwnd / 2);
}

/* Returns @cwnd, or the floor if that is more. */
static u32 rdgram_delay_lower(struct rdgram_path *path, u32 cwnd)
{
	struct rdgram_delay *delay = &path->congestion.delay;
	u32 mtu = path->pmtu.mtu;

	cwnd = max(cwnd, rdgram_delay_floor(path));
	if (delay->over && cwnd < RDGRAM_CROWDED_PACKETS * mtu)
		delay->crowded = RDGRAM_CROWDED_ROUNDS;
	rdgram_cubic_begin(&delay->cubic, rdgram_now(path->peer), path->congestion.cwnd / mtu,
			   cwnd / mtu);
	return cwnd;
}

/* A packet in a round trip, or what CUBIC would add if that is more (RFC 9438, 4.3). */
static u32 rdgram_delay_step(struct rdgram_path *path)
{
	struct rdgram_delay *delay = &path->congestion.delay;
	u32 cwnd = path->congestion.cwnd, mtu = path->pmtu.mtu;
	u64 cubic;

	/* If each of a crowd added a packet, the queue would overflow. */
	if (delay->crowded) {
		delay->crowded--;
		return cwnd / RDGRAM_CROWDED_ROUNDS + RDGRAM_LEAST_WINDOW;
	}
	cubic = rdgram_cubic_window(&delay->cubic, rdgram_now(path->peer) + path->rtt.smoothed);
	return max_t(u32, min_t(u64, rdgram_left(cubic * mtu, cwnd), cwnd / 2), mtu);
}

static void rdgram_delay_compete(struct rdgram_path *path, u32 now)
{
	struct rdgram_congestion *cc = &path->congestion;
	struct rdgram_delay *delay = &cc->delay;
	u32 spent = min(now - delay->since, RDGRAM_COMPETE_MAX_US / RDGRAM_COMPETE_FACTOR);

	delay->competing = true;
	delay->crowded = 0;
	delay->over = 0;
	delay->since = now + RDGRAM_COMPETE_FACTOR * spent;
	cc->cwnd = max_t(u32, cc->cwnd, RDGRAM_MINIMUM_PACKETS * path->pmtu.mtu);
	cc->ssthresh = max(cc->cwnd, delay->trusted_cwnd);
}

/* Whether the delay has stayed above the target for too long, and is more than a crowd's. */
static bool rdgram_delay_futile(struct rdgram_path *path, u32 now)
{
	struct rdgram_congestion *cc = &path->congestion;
	struct rdgram_delay *delay = &cc->delay;

	if (!delay->over) {
		delay->since = now;
		delay->trusted_cwnd = cc->cwnd;
	}
	if (delay->least <= rdgram_delay_target(path))
		delay->over = 0;
	else if (delay->over < RDGRAM_FUTILE_ROUNDS)
		delay->over++;
	return delay->over == RDGRAM_FUTILE_ROUNDS && now - delay->since >= RDGRAM_FUTILE_US &&
	       delay->least >= delay->queue / 16 * RDGRAM_PART_MOST;
}

/* Whether most of the flight waits in our own host, where it is no more than our due. */
static bool rdgram_delay_is_local(const struct rdgram_path *path)
{
	u32 queued = path->dest ? rdgram_host_queued(path->dest) : 0;
	u32 due = RDGRAM_HOST_PACKETS * path->pmtu.mtu;

	return queued > path->recovery.in_flight / 2 && queued < 2 * due &&
	       path->congestion.cwnd <= due;
}

/* What the last loss has taught may no longer hold. */
static void rdgram_delay_relax(struct rdgram_path *path, u32 now)
{
	struct rdgram_congestion *cc = &path->congestion;

	cc->delay.queue = cc->delay.queue < RDGRAM_QUEUE_MAX_NS / 2 ? 2 * cc->delay.queue : 0;
	cc->delay.queue_time = now;
	cc->delay.depth = 0;
	cc->carried = U32_MAX;
	cc->cwnd = max_t(u32, cc->cwnd, RDGRAM_MINIMUM_PACKETS * path->pmtu.mtu);
}

static bool rdgram_delay_stands(const struct rdgram_delay *delay)
{
	return delay->over && (delay->high == RDGRAM_HIGH_SAMPLES || delay->crowded);
}

/* A round has ended. */
static void rdgram_delay_judge(struct rdgram_path *path)
{
	struct rdgram_congestion *cc = &path->congestion;
	struct rdgram_delay *delay = &cc->delay;
	u32 now = rdgram_delay_clock(path);

	if (delay->queue && now - delay->queue_time >= RDGRAM_QUEUE_RELAX_US)
		rdgram_delay_relax(path, now);
	else if (delay->queue)
		delay->queue = clamp(delay->least, delay->queue, RDGRAM_QUEUE_MAX_NS);
	if (delay->least > rdgram_delay_target(path) && rdgram_delay_is_local(path))
		delay->least = 0;
	if (delay->since - now > RDGRAM_COMPETE_MAX_US)
		delay->competing = false;
	if (!delay->competing && rdgram_delay_futile(path, now))
		rdgram_delay_compete(path, now);
	delay->step = delay->over ? 0 : rdgram_delay_step(path);
	if (rdgram_delay_stands(delay) && path->recovery.largest_acked >= cc->recovery_pn) {
		cc->cwnd = rdgram_delay_lower(path, rdgram_delay_fit(path, delay->least));
		cc->ssthresh = cc->cwnd;
	}
}

static void rdgram_delay_sample(struct rdgram_path *path, const struct rdgram_sample *sample)
{
	struct rdgram_delay *delay = &path->congestion.delay;
	u32 queueing = min_t(u64, rdgram_left(sample->rtt, path->rtt.min), U32_MAX);

	rdgram_congestion_grow(path, sample->bytes, delay->step);
	if (!sample->rtt)
		return;
	delay->least = min(delay->least, queueing);
	if (queueing <= rdgram_delay_target(path))
		delay->high = 0;
	else if (delay->high < RDGRAM_HIGH_SAMPLES)
		delay->high++;
	if (path->recovery.largest_acked < delay->round_pn)
		return;
	delay->depth = max(delay->depth, delay->least);
	rdgram_delay_judge(path);
	delay->round_pn = path->recovery.next_pn;
	delay->least = U32_MAX;
}

/* RFC 9438, 4.6. The queue was as long as it gets, so this is the time to learn its depth. */
static u32 rdgram_delay_cut(struct rdgram_path *path, bool mark)
{
	struct rdgram_delay *delay = &path->congestion.delay;
	u32 queueing = min_t(u64, rdgram_left(path->rtt.latest, path->rtt.min), U32_MAX);
	u32 cwnd = div_u64(7ULL * path->congestion.cwnd, 10);

	delay->depth = max(delay->depth - delay->depth / 32, queueing);
	delay->queue = clamp_t(u64, (u64)delay->depth << mark, RDGRAM_QUEUE_MIN_NS,
			       RDGRAM_QUEUE_MAX_NS);
	delay->queue_time = rdgram_delay_clock(path);
	if (!delay->competing && path->congestion.cwnd < path->congestion.ssthresh)
		cwnd = min(cwnd, rdgram_delay_fit(path, queueing));
	return rdgram_delay_lower(path, cwnd);
}

const struct rdgram_congestion_ops rdgram_delay_ops = {
	.sample	= rdgram_delay_sample,
	.cut	= rdgram_delay_cut,
	.floor	= rdgram_delay_floor,
};
