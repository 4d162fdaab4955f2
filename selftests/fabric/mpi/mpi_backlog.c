// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * mpi_backlog COUNT BYTES, on two ranks. The first starts that many sends, and
 * the second receives them only after a barrier that follows them.
 */
#include <stdio.h>
#include <stdlib.h>

#include <mpi.h>

#include "support/support.h"

/* Tags repeat, so the order of messages is checked as well. */
#define TAGS	251

/* Message i starts at word i of one buffer, in which each word holds its index. */
static void send_all(int count, int words)
{
	MPI_Request *requests = buffer_alloc(count * sizeof(MPI_Request));
	uint64_t *out = buffer_alloc((count + words) * sizeof(*out));

	for (int i = 0; i < count + words; i++)
		out[i] = i;
	for (int i = 0; i < count; i++)
		MPI_Isend(out + i, words, MPI_UINT64_T, 1, i % TAGS, MPI_COMM_WORLD, requests + i);
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

static void receive_all(int count, int words)
{
	uint64_t *in = buffer_alloc(words * sizeof(*in));

	MPI_Barrier(MPI_COMM_WORLD);
	for (int i = 0; i < count; i++) {
		MPI_Recv(in, words, MPI_UINT64_T, 0, i % TAGS, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		CHECK_EQ(in[0], i);
		CHECK_EQ(in[words - 1], i + words - 1);
	}
	printf("received %d\n", count);
}

int main(int argc, char **argv)
{
	int rank, count, words;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	CHECK_EQ(argc, 3);
	count = strtol(argv[1], NULL, 10);
	words = strtol(argv[2], NULL, 10) / sizeof(uint64_t);
	CHECK(count > 0 && words > 0);
	if (rank)
		receive_all(count, words);
	else
		send_all(count, words);
	MPI_Finalize();
	return 0;
}
