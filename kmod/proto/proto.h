/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The protocol does no I/O, has no lock and reads no clock. Its host takes the
 * queue's lock, calls rdgram_core_begin(), makes the calls that these headers
 * mark as the host's, and then has rdgram_core_progress() do what they made due.
 */
#ifndef RDGRAM_PROTO_H
#define RDGRAM_PROTO_H

#include "core.h"
#include "endpoint.h"
#include "multipath/multipath.h"
#include "op/op.h"
#include "peer/peer.h"
#include "region/region.h"

#endif
