// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Spreading a window over its round trip (RFC 9002, 7.7), and keeping little of it in
 * the host's own queues. On a short path ACKs do both, and a timer would only cost.
 */
#include "../proto.h"

/* What is sent at once takes about so long. */
#define RDGRAM_QUANTUM_NS	NSEC_PER_MSEC
/* And what may wait in the host, so long. */
#define RDGRAM_HOST_QUEUE_NS	(2 * NSEC_PER_MSEC)
#define RDGRAM_GAP_MAX_NS	(100 * NSEC_PER_MSEC)

/* Bytes for a round trip. It runs ahead of the window, so that it never keeps that from growing. */
static u32 rdgram_pacer_rate(const struct rdgram_path *path)
{
	const struct rdgram_congestion *cc = &path->congestion;

	if (rdgram_congestion_fractional(path))
		return cc->cwnd;
	return cc->cwnd + (cc->cwnd < cc->ssthresh ? cc->cwnd : cc->cwnd / 4);
}

static u64 rdgram_pacer_bytes(const struct rdgram_path *path, u64 time)
{
	return div64_u64(rdgram_pacer_rate(path) * time, path->rtt.smoothed ?: 1);
}

static bool rdgram_pacer_meets_queue(const struct rdgram_path *path)
{
	return path->rtt.smoothed >= path->rtt.min + RDGRAM_HOST_QUEUE_NS;
}

/* The bytes that may wait below us, by the rate at which the path delivers. */
static u32 rdgram_pacer_host_limit(const struct rdgram_path *path)
{
	return max_t(u64, RDGRAM_HOST_PACKETS * path->pmtu.mtu,
		     div64_u64((u64)path->recovery.in_flight * RDGRAM_HOST_QUEUE_NS,
			       path->rtt.smoothed));
}

/*
 * The host counts for the whole endpoint, so only a path that meets a queue is held
 * back, and only with so much in flight that its ACKs bring the next refill.
 */
static bool rdgram_pacer_host_full(const struct rdgram_path *path)
{
	return rdgram_pacer_meets_queue(path) &&
	       path->recovery.in_flight >= RDGRAM_HOST_PACKETS * path->pmtu.mtu &&
	       rdgram_host_queued(path->dest) >= rdgram_pacer_host_limit(path);
}

static noinline void rdgram_pacer_refill_paced(struct rdgram_path *path)
{
	u32 mtu = path->pmtu.mtu, burst;
	struct rdgram_pacer *pacer = &path->pacer;
	u64 now = rdgram_now(path->peer), idle, gained;

	if (rdgram_congestion_fractional(path)) {
		pacer->quantum = 1;
		burst = 1;
	} else {
		u64 bytes = rdgram_pacer_bytes(path, RDGRAM_QUANTUM_NS);

		/* A window that the host's queue keeps from being used says nothing of the rate. */
		if (rdgram_pacer_meets_queue(path))
			bytes = min_t(u64, bytes, rdgram_pacer_host_limit(path) / 2);
		pacer->quantum = clamp_t(u64, bytes, mtu, RDGRAM_RUN_BYTES);
		/* A timer may be late, and a path that was idle may send a first window at once. */
		burst = max_t(u64, 2 * bytes,
			      (path->recovery.in_flight ? 2 : RDGRAM_INITIAL_PACKETS) * mtu);
	}
	idle = now - pacer->time;
	gained = idle < RDGRAM_GAP_MAX_NS ? rdgram_pacer_bytes(path, idle) : S32_MAX;
	if (gained)
		pacer->time = now;
	pacer->allowance = min_t(s64, pacer->allowance + (s64)gained,
				 min_t(u32, burst, S32_MAX));
	if (rdgram_pacer_host_full(path))
		pacer->allowance = min(pacer->allowance, 0);
}

/* The path's peer is about to send. */
void rdgram_pacer_refill(struct rdgram_path *path)
{
	if (path->rtt.min > RDGRAM_QUANTUM_NS || rdgram_pacer_meets_queue(path) ||
	    unlikely(rdgram_congestion_fractional(path))) {
		rdgram_pacer_refill_paced(path);
	} else {
		path->pacer.allowance = S32_MAX;
		path->pacer.quantum = S32_MAX / 2;
	}
}

/* It has more to send, and less than a quantum allowed. Unless an ACK is needed, set the time. */
void rdgram_pacer_wait(struct rdgram_path *path)
{
	struct rdgram_pacer *pacer = &path->pacer;
	s64 missing = (s64)pacer->quantum - pacer->allowance;
	u64 gap;

	if (path->recovery.in_flight >= path->congestion.cwnd ||
	    rdgram_pacer_host_full(path))
		return;
	gap = div_u64((missing + 1) * path->rtt.smoothed, rdgram_pacer_rate(path)) + 1;
	pacer->due = max(pacer->time + min_t(u64, gap, RDGRAM_GAP_MAX_NS),
			 rdgram_now(path->peer) + 1);
}
