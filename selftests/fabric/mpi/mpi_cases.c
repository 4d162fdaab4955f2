// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * An MPI job of an even number of ranks. Rank 0 names each case that all have
 * passed; a rank that fails says why and aborts. An argument leaves out the cases
 * whose names contain it.
 */
#include <stdio.h>
#include <string.h>

#include "cases.h"

#define EXCHANGES	50

int rank, size;
/* Ranks work in pairs, where the even one leads. */
static int partner;
static bool leads;
static char *out, *in;

static int byte_count(const MPI_Status *status)
{
	int count;

	CHECK_MPI(MPI_Get_count(status, MPI_BYTE, &count));
	return count;
}

static void send_bytes(int to, size_t len, int tag)
{
	pattern_fill(out, len, tag);
	CHECK_MPI(MPI_Send(out, len, MPI_BYTE, to, tag, WORLD));
}

static void recv_bytes(int from, size_t len, int tag)
{
	MPI_Status status;

	CHECK_MPI(MPI_Recv(in, MIB, MPI_BYTE, from, tag, WORLD, &status));
	CHECK_EQ(byte_count(&status), len);
	CHECK(pattern_matches(in, len, tag));
}

/* The checker takes neither MPI_Test() nor an abort for the end of a request. */
/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker) */

static void any_source(void)
{
	int next[MAX_RANKS] = {};
	MPI_Request requests[20];
	MPI_Status status;

	/* MPICH would never return from a blocking send to the same rank. */
	for (int i = 0; i < 20; i++) {
		char *buf = out + 8 * KIB * i;

		pattern_fill(buf, 100 * rank + i, i);
		CHECK_MPI(MPI_Isend(buf, 100 * rank + i, MPI_BYTE, 0, i, WORLD, &requests[i]));
	}
	for (int i = 0; !rank && i < 20 * size; i++) {
		CHECK_MPI(MPI_Recv(in, MIB, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status));
		CHECK_EQ(status.MPI_TAG, next[status.MPI_SOURCE]++);
		CHECK_EQ(byte_count(&status), 100 * status.MPI_SOURCE + status.MPI_TAG);
		CHECK(pattern_matches(in, byte_count(&status), status.MPI_TAG));
	}
	for (int i = 0; i < 20; i++)
		CHECK_MPI(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
}

static void probe(void)
{
	MPI_Status status;
	int found;

	CHECK_MPI(MPI_Iprobe(partner, 99, WORLD, &found, &status));
	CHECK(!found);
	send_bytes(partner, 200 * KIB, 1);
	CHECK_MPI(MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status));
	CHECK(status.MPI_SOURCE == partner && status.MPI_TAG == 1);
	CHECK_EQ(byte_count(&status), 200 * KIB);
	recv_bytes(partner, 200 * KIB, 1);
}

static void matched_probe(void)
{
	MPI_Message message;
	MPI_Status status;

	send_bytes(partner, 200 * KIB, 1);
	send_bytes(partner, 10, 1);
	CHECK_MPI(MPI_Mprobe(partner, 1, WORLD, &message, &status));
	CHECK_EQ(byte_count(&status), 200 * KIB);
	recv_bytes(partner, 10, 1);
	CHECK_MPI(MPI_Mrecv(in, MIB, MPI_BYTE, &message, &status));
	CHECK(status.MPI_SOURCE == partner && byte_count(&status) == 200 * KIB);
	CHECK(pattern_matches(in, 200 * KIB, 1));
}

static void synchronous_send(void)
{
	MPI_Request request;
	int value = 42, done;

	if (!leads) {
		recv_bytes(partner, 0, 2);
		send_bytes(partner, 0, 3);
		recv_bytes(partner, 0, 4);
		CHECK_MPI(MPI_Recv(&done, 1, MPI_INT, partner, 1, WORLD, MPI_STATUS_IGNORE));
		CHECK_EQ(done, value);
		recv_bytes(MPI_ANY_SOURCE, MIB, 5);
		return;
	}
	CHECK_MPI(MPI_Issend(&value, 1, MPI_INT, partner, 1, WORLD, &request));
	/* After a round trip the message is there, but nobody has received it. */
	send_bytes(partner, 0, 2);
	recv_bytes(partner, 0, 3);
	CHECK_MPI(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
	CHECK(!done);
	send_bytes(partner, 0, 4);
	CHECK_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));

	pattern_fill(out, MIB, 5);
	CHECK_MPI(MPI_Ssend(out, MIB, MPI_BYTE, partner, 5, WORLD));
}

static void cancel(void)
{
	MPI_Request request;
	MPI_Status status;
	int cancelled;

	CHECK_MPI(MPI_Irecv(in, MIB, MPI_BYTE, leads ? partner : MPI_ANY_SOURCE, 1, WORLD,
			    &request));
	CHECK_MPI(MPI_Cancel(&request));
	CHECK_MPI(MPI_Wait(&request, &status));
	CHECK_MPI(MPI_Test_cancelled(&status, &cancelled));
	CHECK(cancelled);

	CHECK_MPI(MPI_Barrier(WORLD));
	send_bytes(partner, 10, 1);
	recv_bytes(partner, 10, 1);
}

static void truncate_to(size_t len, size_t room)
{
	MPI_Status status;
	int class;

	memset(in, 0, 2 * room);
	send_bytes(partner, len, 1);
	MPI_Error_class(MPI_Recv(in, room, MPI_BYTE, MPI_ANY_SOURCE, 1, WORLD, &status), &class);
	CHECK_EQ(class, MPI_ERR_TRUNCATE);
	CHECK_EQ(status.MPI_SOURCE, partner);
	CHECK(pattern_matches(in, room, 1) && all_bytes_are(in + room, room, 0));
}

static void truncation(void)
{
	truncate_to(8, 4);
	truncate_to(MIB, 4 * KIB);
	send_bytes(partner, 100, 1);
	recv_bytes(partner, 100, 1);
}

static void collectives(void)
{
	int mine[MAX_RANKS], all[MAX_RANKS], sum;
	MPI_Comm half;

	pattern_fill(in, MIB, rank);
	CHECK_MPI(MPI_Bcast(in, MIB, MPI_BYTE, size - 1, WORLD));
	CHECK(pattern_matches(in, MIB, size - 1));

	CHECK_MPI(MPI_Allgather(&rank, 1, MPI_INT, all, 1, MPI_INT, WORLD));
	for (int i = 0; i < size; i++) {
		CHECK_EQ(all[i], i);
		mine[i] = rank * size + i;
	}
	CHECK_MPI(MPI_Alltoall(mine, 1, MPI_INT, all, 1, MPI_INT, WORLD));
	for (int i = 0; i < size; i++)
		CHECK_EQ(all[i], i * size + rank);

	CHECK_MPI(MPI_Comm_split(WORLD, leads, rank, &half));
	CHECK_MPI(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, half));
	CHECK_EQ(sum, size / 2 * (size / 2 - leads));
	CHECK_MPI(MPI_Comm_free(&half));
}

/* The first two ranks both send before they receive. */
static void exchange(unsigned int pause_ms)
{
	for (int round = 0; rank < 2 && round < EXCHANGES; round++) {
		send_bytes(partner, MIB, round);
		if (leads)
			sleep_ms(pause_ms);
		recv_bytes(partner, MIB, round);
	}
}

static void send_then_receive(void)
{
	exchange(0);
}

static void send_then_receive_slowly(void)
{
	exchange(20);
}

/* Ranks with nothing to do sleep, and leave the processors to the others. */
static void idle_barrier(void)
{
	MPI_Request request;
	int done;

	CHECK_MPI(MPI_Ibarrier(WORLD, &request));
	do {
		sleep_ms(2);
		CHECK_MPI(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
	} while (!done);
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

#define CASE(function)	{ #function, function }

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
	CASE(any_source), CASE(probe), CASE(matched_probe), CASE(synchronous_send), CASE(cancel),
	CASE(truncation), CASE(collectives), CASE(send_then_receive),
	CASE(send_then_receive_slowly), CASE(window_fence), CASE(window_dynamic),
	CASE(window_locks), CASE(window_accumulate), CASE(window_compare_and_swap),
};

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &size);
	CHECK(size % 2 == 0 && size <= MAX_RANKS);
	partner = rank ^ 1;
	leads = rank % 2 == 0;
	out = buffer_alloc(MIB);
	in = buffer_alloc(MIB);

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		double start = MPI_Wtime();

		if (argc > 1 && strstr(cases[i].name, argv[1]))
			continue;
		cases[i].run();
		idle_barrier();
		if (!rank)
			printf("passed %s in %.1f s\n", cases[i].name, MPI_Wtime() - start);
		fflush(stdout);
	}
	CHECK_MPI(MPI_Finalize());
	if (!rank)
		puts("all passed");
	return 0;
}
