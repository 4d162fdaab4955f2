// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What workers do for a process that stays away: enough for P5, and no more than its share. */
#include <glob.h>
#include <sys/prctl.h>

#include "support/harness.h"
#include "common.h"

#define CGROUP	"rdgram-absent"
#define LIMIT	(32 * MIB)

struct pair {
	struct node tx, rx;
	char *buf;
};

static void pair_start(struct pair *pair, size_t len, int count)
{
	const struct node_opts *opts = OPTS(NO_STALLS, .endpoint.peer_timeout_ms = TIMEOUT_MS);
	char *from = pattern_alloc(len, 1);
	uint64_t peer, back;

	node_open(&pair->tx, opts);
	node_open(&pair->rx, opts);
	peer = node_connect(&pair->tx, &pair->rx, &back);
	pair->buf = pattern_alloc(len, 2);
	for (int i = 0; i < count; i++)
		post_recv(&pair->rx, back, pair->buf, len, 1);
	for (int i = 0; i < count; i++)
		post_send(&pair->tx, peer, from, len, 1);
}

/* In nanoseconds, if @process is a worker of the unbound workqueues. It may be gone. */
static long long worker_time(const char *process)
{
	char path[64], name[16] = "";
	long long time = 0;
	FILE *file;

	snprintf(path, sizeof(path), "%s/stat", process);
	file = fopen(path, "re");
	if (!file)
		return 0;
	if (fscanf(file, "%*d (%9s%*[^)]) %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %lld",
		   name, &time) != 2 || strcmp(name, "kworker/u"))
		time = 0;
	fclose(file);
	return time * SEC / sysconf(_SC_CLK_TCK);
}

static long long workers_time(void)
{
	long long total = 0;
	glob_t processes;

	CHECK_EQ(glob("/proc/[0-9]*", 0, NULL, &processes), 0);
	for (size_t i = 0; i < processes.gl_pathc; i++)
		total += worker_time(processes.gl_pathv[i]);
	globfree(&processes);
	return total;
}

TEST(workers_take_a_quarter_of_the_processors)
{
	long long start, used, bytes, percent;
	struct pair pair;

	pair_start(&pair, 16 * MIB, 1000);
	start = now();
	used = workers_time();
	bytes = counter("rx_bytes");
	sleep_ms(4000 * slowdown());
	used = workers_time() - used;
	percent = 100 * used / (now() - start) / sysconf(_SC_NPROCESSORS_ONLN);
	note("workers took %lld%% of the processors", percent);

	/* A queue pays for a batch afterwards, and waking a worker takes time too. */
	CHECK_LE(percent, 35);
	CHECK_GT(used, 0);
	CHECK_GT(counter("rx_bytes"), bytes);
}

TEST(with_a_small_share_every_queue_moves_and_none_looks_dead)
{
	struct pair endless, brief;

	parameter_set("user_worker_percent", 5);
	pair_start(&endless, 16 * MIB, 1000);
	sleep_ms(2 * TIMEOUT_MS);
	pair_start(&brief, 256 * KIB, 1);
	CHECK_EQ(completion_while_asleep(&brief.rx).status, 0);
	CHECK(pattern_matches(brief.buf, 256 * KIB, 1));
	expect_no_event(&endless.tx);
	expect_no_event(&endless.rx);
}

/* Fill the cgroup with pages that reclaim can simply drop, as it can clean cache. */
static void fill_cgroup_with_cache(size_t headroom)
{
	size_t len = LIMIT - headroom - cgroup_number(CGROUP, "memory.current", "");
	char *cache = buffer_alloc(len);

	CHECK_SYS(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	memset(cache, 1, len);
	CHECK_SYS(madvise(cache, len, MADV_FREE));
}

TEST(messages_are_kept_in_a_cgroup_that_is_full_of_cache)
{
	bool *filled = shared_alloc(sizeof(*filled));
	struct rdgram_addr addr = address_of(NULL, 7400);
	struct node node;
	pid_t pid;

	*filled = false;
	pid = child_fork();
	if (!pid) {
		cgroup_enter(CGROUP, LIMIT);
		node_open(&node, OPTS(.port = addr.port));
		fill_cgroup_with_cache(MIB);
		__atomic_store_n(filled, true, __ATOMIC_RELAXED);
		sleep_forever();
	}
	WAIT_UNTIL(__atomic_load_n(filled, __ATOMIC_RELAXED));

	node_open(&node, OPTS(.queue.peer_send_limit = 4096));
	for (int i = 0; i < 4096; i++)
		post_send(&node, node_lookup(&node, &addr), NULL, 0, i);
	for (int i = 0; i < 4096; i++)
		expect_completion(&node, i, 0);
	CHECK_GT(cgroup_number(CGROUP, "memory.events", "max"), 0);
	child_kill(pid);
}

TEST_MAIN
