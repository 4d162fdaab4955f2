/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* For cases that begin with a client and its server. */
#ifndef SERVERS_FIXTURE_H
#define SERVERS_FIXTURE_H

#include "common.h"

FIXTURE(couple) {
	struct couple c;
};

FIXTURE_SETUP(couple)
{
	couple_open(&self->c);
}

FIXTURE_TEARDOWN(couple)
{
	couple_close(&self->c);
}

#endif
