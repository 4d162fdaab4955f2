// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Each operation takes effect once, through loss, duplication and reordering (P16). */
#include "support/harness.h"
#include "common.h"

#define PORT		7400
#define KEY		1
#define INITIATORS	8
#define ADDS		10000
#define DEPTH		125
#define PATIENT		.endpoint.peer_timeout_ms = 600000, NO_STALLS

/* Host a is the target. Returns true there, once its region is ready and the link is bad. */
static bool meet(struct node *node, void *mem, size_t len)
{
	bool a = hosts_split(true);

	node_open(node, OPTS(.port = PORT, PATIENT));
	if (a)
		region_add_as(node, mem, len, KEY);
	net_impair("loss 3% duplicate 3% delay 1ms reorder 25%");
	hosts_sync();
	return a;
}

static struct aim aim_from(const struct node *node)
{
	struct rdgram_addr addr = hosts_other(false, PORT);

	return (struct aim){ node, node_lookup(node, &addr), KEY };
}

/* The target's region. Each adder leaves a row of the values that it fetched. */
static struct {
	uint64_t word;
	uint64_t fetched[INITIATORS + 1][ADDS];
} board;

static void *initiate(void *row)
{
	const unsigned long adds = repeats(ADDS);
	uint64_t *fetched = row;
	struct node node;
	struct aim aim;

	node_open(&node, OPTS(PATIENT));
	aim = aim_from(&node);
	for (unsigned long posted = 0, done = 0; done < adds; done++) {
		for (; posted < adds && posted < done + DEPTH; posted++)
			CHECK_OK(try_increment(&aim, 0, &fetched[posted],
					       posted % 2 ? RDGRAM_F_INLINE : 0, posted));
		CHECK_EQ(next_completion(&node).status, 0);
	}
	write_now(&aim, (char *)row - (char *)&board, row, adds * sizeof(*fetched));
	node_close(&node);
	return NULL;
}

/* Keep pace with the initiators, so that the owner's adds fall among theirs. */
static void add_as_owner(uint64_t *fetched, unsigned long adds)
{
	for (unsigned long i = 0; i < adds; i++) {
		WAIT_UNTIL(__atomic_load_n(&board.word, __ATOMIC_RELAXED) >= i * (INITIATORS + 1));
		fetched[i] = __atomic_fetch_add(&board.word, 1, __ATOMIC_RELAXED);
	}
}

static void check_board(unsigned long adds)
{
	const uint64_t sum = (INITIATORS + 1) * adds;
	bool *seen = buffer_alloc(sum);

	CHECK_EQ(board.word, sum);
	for (int row = 0; row <= INITIATORS; row++) {
		for (unsigned long i = 0; i < adds; i++) {
			const uint64_t value = board.fetched[row][i];

			CHECK(value < sum && !seen[value]);
			CHECK(!i || value > board.fetched[row][i - 1]);
			seen[value] = true;
		}
	}
}

FIXTURE(long_run) {
};

FIXTURE_SETUP(long_run)
{
}

FIXTURE_TEARDOWN(long_run)
{
}

TEST_F_TIMEOUT(long_run, eight_initiators_and_the_owner_count_exactly, 90)
{
	const long long before = counter("retransmits");
	pthread_t threads[INITIATORS];
	struct node node;

	if (meet(&node, &board, sizeof(board))) {
		add_as_owner(board.fetched[INITIATORS], repeats(ADDS));
		hosts_sync();
		check_board(repeats(ADDS));
	} else {
		for (int i = 0; i < INITIATORS; i++)
			CHECK_EQ(pthread_create(&threads[i], NULL, initiate, board.fetched[i]), 0);
		for (int i = 0; i < INITIATORS; i++)
			CHECK_EQ(pthread_join(threads[i], NULL), 0);
		hosts_sync();
		CHECK_GT(counter("retransmits"), before);
	}
	hosts_join();
}

#define SLOTS	16
#define SLOT	(96 * KIB)
#define ROUNDS	repeats(20)

/* A late copy of one round's write would spoil the next round's read. */
static void write_and_read_back(const struct aim *aim, uint64_t round, uint64_t *random)
{
	static char from[SLOTS][SLOT], to[SLOTS][SLOT];
	const struct rdgram_cqe *cqes;
	size_t len[SLOTS];

	for (int i = 0; i < SLOTS; i++) {
		len[i] = 8 + random_next(random) % (i % 4 ? 3000 : SLOT - 8);
		pattern_fill(from[i], len[i], round * SLOTS + i);
		CHECK_OK(try_write(aim, i * SLOT, from[i], len[i], RDGRAM_F_DATA | RDGRAM_F_QUIET,
				   round * SLOTS + i));
	}
	for (int i = 0; i < SLOTS; i++)
		CHECK_OK(try_read(aim, i * SLOT, to[i], len[i], i ? 0 : RDGRAM_F_FENCE, i));
	CHECK_OK(try_read(aim, SLOTS * SLOT, to, 1, 0, SLOTS));
	cqes = reap_each_once(aim->node, SLOTS + 1);
	CHECK_EQ(cqes[SLOTS].status, -EOVERFLOW);
	for (int i = 0; i < SLOTS; i++)
		CHECK(!cqes[i].status && pattern_matches(to[i], len[i], round * SLOTS + i));
}

TEST(writes_arrive_whole_and_are_announced_once)
{
	char *mem = guarded_alloc(SLOTS * SLOT);
	bool *seen = buffer_alloc(ROUNDS * SLOTS);
	uint64_t random = random_seed();
	struct node node;

	if (meet(&node, mem, SLOTS * SLOT)) {
		for (unsigned long i = 0; i < ROUNDS * SLOTS; i++) {
			uint64_t data = expect_completion(&node, CONTEXT, 0).data;

			CHECK(data < ROUNDS * SLOTS && !seen[data]);
			seen[data] = true;
		}
	} else {
		struct aim aim = aim_from(&node);

		for (unsigned long round = 0; round < ROUNDS; round++)
			write_and_read_back(&aim, round, &random);
	}
	hosts_sync();
	expect_no_completion(&node);
	CHECK(guards_intact(mem, SLOTS * SLOT));
	hosts_join();
}

TEST_MAIN
