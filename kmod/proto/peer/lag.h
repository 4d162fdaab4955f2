/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * How late a queue's probes have been in leaving, and the answers to those and to HELLOs in
 * coming. With many peers the probes alone can overload a host, and this shows that.
 */
#ifndef RDGRAM_LAG_H
#define RDGRAM_LAG_H

#include "../base.h"

#define RDGRAM_LAG_HIGH_NS	(10 * NSEC_PER_MSEC)
/* No one sample moves the mean past that. */
#define RDGRAM_LAG_WEIGHT	8
#define RDGRAM_LAG_SAMPLE_MAX	(4 * RDGRAM_LAG_HIGH_NS)

struct rdgram_lag {
	u64 mean;
	u64 high_at;			/* when that was last high, or 0 */
};

static inline void rdgram_lag_note(struct rdgram_lag *lag, u64 now, u64 late)
{
	u64 sample = min_t(u64, late, RDGRAM_LAG_SAMPLE_MAX);

	lag->mean += sample / RDGRAM_LAG_WEIGHT - lag->mean / RDGRAM_LAG_WEIGHT;
	if (lag->mean > RDGRAM_LAG_HIGH_NS)
		lag->high_at = now;
}

/* Sending less ends the lag before it ends the overload, so that counts for a while. */
static inline bool rdgram_lag_high_within(const struct rdgram_lag *lag, u64 now, u64 time)
{
	return lag->high_at && now - lag->high_at < time;
}

#endif
