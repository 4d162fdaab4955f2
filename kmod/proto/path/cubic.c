// SPDX-License-Identifier: GPL-2.0 OR MIT
/* CUBIC's window as a function of time (RFC 9438, 4.2), in packets. */
#include "congestion.h"

/* 1/C, for times in milliseconds: a second cubed, over 0.4. */
#define RDGRAM_CUBIC_SCALE	2500000000U
/* The cube of anything up to this fits in 64 bits. */
#define RDGRAM_CUBIC_BITS	20

static u32 rdgram_cube_root(u64 x)
{
	u64 root = 0, bit;

	for (bit = BIT(RDGRAM_CUBIC_BITS); bit; bit >>= 1)
		if ((root | bit) * (root | bit) * (root | bit) <= x)
			root |= bit;
	return root;
}

/* The window has been cut @from so many packets @to so many. */
void rdgram_cubic_begin(struct rdgram_cubic *cubic, u64 now, u32 from, u32 to)
{
	cubic->epoch = div_u64(now, NSEC_PER_MSEC);
	cubic->w_max = from;
	cubic->k = rdgram_cube_root(rdgram_left(from, to) * RDGRAM_CUBIC_SCALE);
}

u32 rdgram_cubic_window(const struct rdgram_cubic *cubic, u64 time)
{
	u32 t = (u32)div_u64(time, NSEC_PER_MSEC) - cubic->epoch;
	u64 offset = min_t(u32, max(t, cubic->k) - min(t, cubic->k), BIT(RDGRAM_CUBIC_BITS));
	u32 change = div_u64(offset * offset * offset, RDGRAM_CUBIC_SCALE);

	return t < cubic->k ? rdgram_left(cubic->w_max, change) : cubic->w_max + change;
}
