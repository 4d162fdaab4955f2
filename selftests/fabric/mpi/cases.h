/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the two files of mpi_cases share. */
#ifndef SELFTESTS_MPI_CASES_H
#define SELFTESTS_MPI_CASES_H

#include <mpi.h>

#include "support/support.h"

#define WORLD		MPI_COMM_WORLD
#define MAX_RANKS	64

#define CHECK_MPI(call)	CHECK_EQ(call, MPI_SUCCESS)

extern int rank, size;

/* windows.c */
void window_fence(void);
void window_dynamic(void);
void window_locks(void);
void window_accumulate(void);
void window_compare_and_swap(void);

#endif
