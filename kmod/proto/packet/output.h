/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Packets on their way out. */
#ifndef RDGRAM_OUTPUT_H
#define RDGRAM_OUTPUT_H

#include "../base.h"

void rdgram_stage_build(struct rdgram_core *core);
void rdgram_output_close(struct rdgram_peer *peer, bool died);

/* bulk.c */
bool rdgram_bulk_eligible(const struct rdgram_path *path, const struct rdgram_op *op);
bool rdgram_bulk_output(struct rdgram_path *path, struct rdgram_op *op);

#endif
