/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* How much a path may have in flight, and how fast that may leave. */
#ifndef RDGRAM_CONGESTION_H
#define RDGRAM_CONGESTION_H

#include "../base.h"

#define RDGRAM_INITIAL_PACKETS	10
#define RDGRAM_MINIMUM_PACKETS	2
/* An endpoint may always have so many in its host's own queues. */
#define RDGRAM_HOST_PACKETS	16

/* What one ACK has shown. */
struct rdgram_sample {
	u64 rtt;			/* less the ACK's own delay, or 0 */
	u32 bytes;			/* that have arrived, of those sent since the last cut */
};

/**
 * struct rdgram_congestion_ops - an algorithm
 * @sample:	adjust the window, of which at least half was in use, to an ACK
 * @cut:	the window after a loss or, with @mark, a congestion mark. Once in a round trip.
 * @floor:	the least window that losses leave
 */
struct rdgram_congestion_ops {
	void (*sample)(struct rdgram_path *path, const struct rdgram_sample *sample);
	u32 (*cut)(struct rdgram_path *path, bool mark);
	u32 (*floor)(const struct rdgram_path *path);
};

/* RFC 9438's curve, in milliseconds and packets. */
struct rdgram_cubic {
	u32 epoch;
	u32 k;
	u32 w_max;
};

/* The state of delay.c. Times are in microseconds, and may wrap. */
struct rdgram_delay {
	u64 round_pn;			/* a round ends when this packet is acknowledged */
	u32 least;			/* queueing delay in this round, in ns */
	u32 depth;			/* the greatest delay lately, in ns */
	u32 queue;			/* how long they are taken to be, in ns, or 0 */
	u32 queue_time;			/* when that was last set */
	u32 step;			/* the window's growth in this round */
	u32 since;			/* when delay passed the target, or when competing ends */
	u32 trusted_cwnd;		/* the window until then */
	u8 over;			/* rounds in a row above the target */
	u8 high;			/* and samples */
	u8 crowded;			/* rounds in which the window grows by less than a packet */
	bool competing;
	struct rdgram_cubic cubic;
};

struct rdgram_congestion {
	u64 recovery_pn;		/* losses below this are already paid for */
	u32 cwnd, ssthresh;
	u32 prior_cwnd, prior_ssthresh;
	u32 carried;			/* of @prior_cwnd, what is not known to be lost */
	u32 acked;
	struct rdgram_delay delay;
};

/* A token bucket, which is bottomless unless the path is paced. */
struct rdgram_pacer {
	u64 time;			/* of the last refill, or 0 */
	u64 due;			/* when to look again, or RDGRAM_NEVER */
	s32 allowance;			/* bytes */
	u32 quantum;			/* that are worth a buffer of their own */
};

extern const struct rdgram_congestion_ops rdgram_delay_ops, rdgram_newreno_ops;

/* congestion.c */
void rdgram_congestion_init(struct rdgram_path *path);
void rdgram_congestion_sample(struct rdgram_path *path, const struct rdgram_sample *sample);
void rdgram_congestion_grow(struct rdgram_path *path, u32 bytes, u32 step);
bool rdgram_congestion_event(struct rdgram_path *path, u64 pn, bool mark);
void rdgram_congestion_lost(struct rdgram_path *path, u32 bytes);
void rdgram_congestion_undo(struct rdgram_path *path);

/* cubic.c */
void rdgram_cubic_begin(struct rdgram_cubic *cubic, u64 now, u32 from, u32 to);
u32 rdgram_cubic_window(const struct rdgram_cubic *cubic, u64 time);

/* pacer.c */
void rdgram_pacer_refill(struct rdgram_path *path);
void rdgram_pacer_wait(struct rdgram_path *path);

#endif
