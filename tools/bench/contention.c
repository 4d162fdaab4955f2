// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Runs the loads of selftests/sharing, and prints a JSON line for each figure. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "sharing/loads.h"

static void report(const char *step, double value)
{
	printf("{\"step\": \"%s\", \"size\": 0, \"value\": %.4g}\n", step, value);
	fflush(stdout);
}

static void links(void)
{
	double ours, theirs;

	report("longer", load_passing(32 * KIB, 16, 64 * KIB).seconds);
	report("2000-behind", load_passing(8 * MIB, 1, 2000).seconds);
	report("32k-behind", load_passing(8 * MIB, 1, 32 * KIB).seconds);
	report("on-time", load_late_receiver(0).mbit_per_s);
	report("late", load_late_receiver(1500).mbit_per_s);
	report("alone", load_beside_slow_peer(false));
	report("beside-slow", load_beside_slow_peer(true));
	report("own-queue", load_own_queue(false).delay_ms);
	report("own-queue-tcp", load_own_queue(true).delay_ms);
	report("long-path", load_long_path(false));
	report("long-path-tcp", load_long_path(true));
	load_own_queue_with_tcp(&ours, &theirs);
	report("own-share", ours);
	report("own-share-both", ours + theirs);
}

static void crowds(void)
{
	struct fan fan = load_fan_out(4000);
	struct mesh mesh = load_mesh(50, 0, 0);

	report("dials-failed", fan.failed);
	report("told", fan.told);
	report("told-seconds", fan.told_seconds);
	report("mesh-failed", (double)mesh.failed);
	report("mesh-packets", mesh.packets);
	report("probes", load_mesh(32, 0, 4000).idle_packets);
	report("probes-quiet", load_mesh(32, RDGRAM_ENDPOINT_QUIET, 4000).idle_packets);
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "links"))
		links();
	else if (argc == 2 && !strcmp(argv[1], "crowds"))
		crowds();
	else
		errx(2, "usage: links|crowds");
	return 0;
}
