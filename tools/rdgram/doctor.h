/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The checks of 'rdgram doctor'. */
#ifndef RDGRAM_DOCTOR_H
#define RDGRAM_DOCTOR_H

#include "inspect.h"

/* A fault stops work now. A warning slows it, or may explain an earlier failure. */
enum verdict { VERDICT_OK, VERDICT_WARNING, VERDICT_FAULT };

/* Returns the finding, so that keys can be added. @cure is NULL if all is well. */
__printf(4, 5) json_t *finding(const char *check, enum verdict verdict, const char *cure,
			       const char *format, ...);

/* doctor_host.c */

/* Returns whether the module is loaded, which the next two need. */
bool check_module(void);
void check_permissions(void);
void check_versions(void);
void check_offloads(void);
void check_rdma(void);

/* doctor_neighbours.c */

void check_neighbours(void);

/* doctor_paths.c */

void check_paths(void);

#endif
