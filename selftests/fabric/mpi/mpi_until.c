// SPDX-License-Identifier: GPL-2.0 OR MIT
/* mpi_until FILE: two ranks exchange and check messages until rank 0 finds the file. */
#include <stdio.h>
#include <unistd.h>

#include <mpi.h>

#include "support/support.h"

#define LEN	(256 * KIB)

int main(int argc, char **argv)
{
	char *out = buffer_alloc(LEN), *in = buffer_alloc(LEN);
	int rank, round, over = 0;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	CHECK_EQ(argc, 2);
	for (round = 0; !over; round++) {
		pattern_fill(out, LEN, 2 * round + rank);
		MPI_Sendrecv(out, LEN, MPI_BYTE, !rank, 0, in, LEN, MPI_BYTE, !rank, 0,
			     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		CHECK(pattern_matches(in, LEN, 2 * round + !rank));
		over = !access(argv[1], F_OK);
		MPI_Bcast(&over, 1, MPI_INT, 0, MPI_COMM_WORLD);
	}
	MPI_Finalize();
	if (!rank)
		printf("%d rounds were intact\n", round);
	return 0;
}
