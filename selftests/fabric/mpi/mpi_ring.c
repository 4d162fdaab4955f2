// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The job of "make demo-mpi": blocks go round a ring, and each rank sums what passes. */
#include <stdio.h>

#include <mpi.h>

#define WORDS	(1 << 18)
#define LAPS	4

int main(int argc, char **argv)
{
	static int block[WORDS];
	char host[MPI_MAX_PROCESSOR_NAME];
	int rank, size, len, wrong, total;
	long long sum = 0;
	double start;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Get_processor_name(host, &len);
	printf("Rank %d of %d is on %s.\n", rank, size, host);
	fflush(stdout);
	for (int i = 0; i < WORDS; i++)
		block[i] = rank + 1;

	MPI_Barrier(MPI_COMM_WORLD);
	start = MPI_Wtime();
	for (int step = 0; step < LAPS * size; step++) {
		MPI_Sendrecv_replace(block, WORDS, MPI_INT, (rank + 1) % size, 0,
				     (rank + size - 1) % size, 0, MPI_COMM_WORLD,
				     MPI_STATUS_IGNORE);
		for (int i = 0; i < WORDS; i++)
			sum += block[i];
	}
	wrong = sum != (long long)LAPS * WORDS * size * (size + 1) / 2;
	MPI_Allreduce(&wrong, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	if (!rank)
		printf("%d blocks of 1 MiB went round the ring %d times in %.1f s: %s.\n", size,
		       LAPS, MPI_Wtime() - start, total ? "SOME SUMS ARE WRONG" : "all sums agree");
	MPI_Finalize();
	return total != 0;
}
