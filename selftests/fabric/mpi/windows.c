// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The cases with windows. Their memory is the program's, so ranks of one host cannot share it. */
#include "cases.h"

#define LEN	(256 * KIB)
#define WORDS	16
#define ROUNDS	10

/*
 * Both libraries keep atomics off the network unless the window promises to use
 * only one kind. Each ignores the other's words for that.
 */
static MPI_Win window_open(void *base, size_t len, bool native_atomics)
{
	MPI_Info info;
	MPI_Win win;

	CHECK_MPI(MPI_Info_create(&info));
	if (native_atomics) {
		CHECK_MPI(MPI_Info_set(info, "acc_single_intrinsic", "true"));
		CHECK_MPI(MPI_Info_set(info, "disable_shm_accumulate", "true"));
		CHECK_MPI(MPI_Info_set(info, "accumulate_ops", "same_op"));
	}
	CHECK_MPI(MPI_Win_create(base, len, 1, info, WORLD, &win));
	CHECK_MPI(MPI_Info_free(&info));
	return win;
}

/* Write to the next rank, and read back what the previous one was given. */
static void pass_round(MPI_Win win, char *memory, const MPI_Aint *starts, size_t len)
{
	int next = (rank + 1) % size, previous = (rank + size - 1) % size;
	char *buf = pattern_alloc(len, rank + len);

	CHECK_MPI(MPI_Win_fence(0, win));
	CHECK_MPI(MPI_Put(buf, len, MPI_BYTE, next, starts[next] + 8, len, MPI_BYTE, win));
	CHECK_MPI(MPI_Win_fence(0, win));
	CHECK(all_bytes_are(memory, 8, 0) && all_bytes_are(memory + 8 + len, 8, 0));
	CHECK(pattern_matches(memory + 8, len, previous + len));

	CHECK_MPI(MPI_Get(buf, len, MPI_BYTE, previous, starts[previous] + 8, len, MPI_BYTE, win));
	CHECK_MPI(MPI_Win_fence(0, win));
	CHECK(pattern_matches(buf, len, (previous + size - 1) % size + len));
}

void window_fence(void)
{
	char *memory = buffer_alloc(LEN + 16);
	MPI_Win win = window_open(memory, LEN + 16, false);
	MPI_Aint starts[MAX_RANKS] = {};

	for (size_t len = 1; len <= LEN; len *= 64)
		pass_round(win, memory, starts, len);
	CHECK_MPI(MPI_Win_free(&win));
}

void window_dynamic(void)
{
	char *memory = buffer_alloc(LEN + 16);
	MPI_Aint start, starts[MAX_RANKS];
	MPI_Win win;

	CHECK_MPI(MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win));
	CHECK_MPI(MPI_Win_attach(win, memory, LEN + 16));
	CHECK_MPI(MPI_Get_address(memory, &start));
	CHECK_MPI(MPI_Allgather(&start, 1, MPI_AINT, starts, 1, MPI_AINT, WORLD));
	pass_round(win, memory, starts, LEN);
	CHECK_MPI(MPI_Win_detach(win, memory));
	CHECK_MPI(MPI_Win_free(&win));
}

/* Only the lock keeps an update from being lost. */
void window_locks(void)
{
	int64_t *word = buffer_alloc(sizeof(*word)), value;
	MPI_Win win = window_open(word, sizeof(*word), false);

	for (int i = 0; i < ROUNDS; i++) {
		CHECK_MPI(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win));
		CHECK_MPI(MPI_Get(&value, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, win));
		CHECK_MPI(MPI_Win_flush(0, win));
		value++;
		CHECK_MPI(MPI_Put(&value, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, win));
		CHECK_MPI(MPI_Win_unlock(0, win));
	}
	CHECK_MPI(MPI_Win_free(&win));
	CHECK_EQ(*word, rank ? 0 : size * ROUNDS);
}

/* Over all ranks, @tickets must be each number from 0 on, once. */
static void expect_no_repeat(const int64_t *tickets)
{
	int64_t all[MAX_RANKS * ROUNDS];
	bool seen[MAX_RANKS * ROUNDS] = {};

	CHECK_MPI(MPI_Allgather(tickets, ROUNDS, MPI_INT64_T, all, ROUNDS, MPI_INT64_T, WORLD));
	for (int i = 0; i < size * ROUNDS; i++) {
		CHECK(all[i] >= 0 && all[i] < (int64_t)size * ROUNDS && !seen[all[i]]);
		seen[all[i]] = true;
	}
}

static void accumulate(bool native)
{
	int64_t *words = buffer_alloc((1 + WORDS) * sizeof(*words));
	MPI_Win win = window_open(words, (1 + WORDS) * sizeof(*words), native);
	int64_t addends[WORDS], tickets[ROUNDS], one = 1;
	int next = (rank + 1) % size;

	for (int i = 0; i < WORDS; i++)
		addends[i] = i - 3;
	CHECK_MPI(MPI_Win_lock_all(0, win));
	for (int i = 0; i < ROUNDS; i++) {
		CHECK_MPI(MPI_Fetch_and_op(&one, &tickets[i], MPI_INT64_T, 0, 0, MPI_SUM, win));
		CHECK_MPI(MPI_Accumulate(addends, WORDS, MPI_INT64_T, next, sizeof(*words), WORDS,
					 MPI_INT64_T, MPI_SUM, win));
	}
	CHECK_MPI(MPI_Win_unlock_all(win));
	CHECK_MPI(MPI_Win_free(&win));

	expect_no_repeat(tickets);
	CHECK_EQ(words[0], rank ? 0 : size * ROUNDS);
	for (int i = 0; i < WORDS; i++)
		CHECK_EQ(words[1 + i], ROUNDS * addends[i]);
}

/* The provider has no such atomic, so the library must find another way. */
static void accumulate_doubles(void)
{
	double *sum = buffer_alloc(sizeof(*sum)), half = 0.5;
	MPI_Win win = window_open(sum, sizeof(*sum), false);

	CHECK_MPI(MPI_Win_fence(0, win));
	CHECK_MPI(MPI_Accumulate(&half, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, MPI_SUM, win));
	CHECK_MPI(MPI_Win_fence(0, win));
	CHECK_EQ(2 * *sum, rank ? 0 : size);
	CHECK_MPI(MPI_Win_free(&win));
}

void window_accumulate(void)
{
	accumulate(false);
	accumulate(true);
	accumulate_doubles();
}

static void compare_and_swap(bool native)
{
	int64_t *word = buffer_alloc(sizeof(*word)), tickets[ROUNDS], guess = 0;
	MPI_Win win = window_open(word, sizeof(*word), native);

	CHECK_MPI(MPI_Win_lock_all(0, win));
	for (int i = 0; i < ROUNDS;) {
		int64_t wanted = guess + 1, found;

		CHECK_MPI(MPI_Compare_and_swap(&wanted, &guess, &found, MPI_INT64_T, 0, 0, win));
		CHECK_MPI(MPI_Win_flush(0, win));
		if (found == guess)
			tickets[i++] = found++;
		guess = found;
	}
	CHECK_MPI(MPI_Win_unlock_all(win));
	CHECK_MPI(MPI_Win_free(&win));

	expect_no_repeat(tickets);
	CHECK_EQ(*word, rank ? 0 : size * ROUNDS);
}

void window_compare_and_swap(void)
{
	compare_and_swap(false);
	compare_and_swap(true);
}
