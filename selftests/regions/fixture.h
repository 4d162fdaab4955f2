/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* For cases that begin with an initiator, and a target whose region has LEN bytes. */
#ifndef SELFTESTS_REGIONS_FIXTURE_H
#define SELFTESTS_REGIONS_FIXTURE_H

#include "support/harness.h"
#include "common.h"

static struct couple c;

FIXTURE(couple) {
};

FIXTURE_SETUP(couple)
{
	couple_open(&c, LEN, NULL, NULL);
}

FIXTURE_TEARDOWN(couple)
{
	couple_close(&c);
}

#endif
