/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The harness and the main() of a test program of the provider. */
#ifndef SELFTESTS_FABRIC_MAIN_H
#define SELFTESTS_FABRIC_MAIN_H

#include "support/harness.h"

#include "rank.h"

int main(int argc, char **argv)
{
	kallsyms_hide();
	providers_load();
	exit(test_main(argc, argv));
}

#endif
