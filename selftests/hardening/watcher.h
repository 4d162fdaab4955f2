/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Measuring how long the kernel keeps the processor (P13), in a guest that has
 * one and whose nanoseconds are instructions. A real-time thread asks for it
 * every 100,000, and cannot have it during a softirq or under a spinlock.
 */
#ifndef SELFTESTS_WATCHER_H
#define SELFTESTS_WATCHER_H

#include "support/support.h"

#define HOLD_MAX	2000000

void watcher_start(void);
/* Print the longest time between two of the watcher's turns, which must be at most HOLD_MAX. */
void watcher_check(void);

#endif
