// SPDX-License-Identifier: GPL-2.0 OR MIT
/* P11: using rdgram leaves a process's signals, threads and environment as they were. */
#include <dlfcn.h>
#include <signal.h>

#include "support/harness.h"
#include "common.h"

#define PRELOAD	"build/selftests/fatal_dlsym.so"

struct snapshot {
	struct {
		sighandler_t handler;
		int flags;
		bool blocked;
	} signals[NSIG];
	stack_t stack;
	long long threads;
	char environment[32 * KIB];
};

static struct snapshot *snapshot_take(void)
{
	struct snapshot *snapshot = buffer_alloc(sizeof(*snapshot));
	size_t used = 0;
	sigset_t mask;

	CHECK_SYS(sigprocmask(SIG_BLOCK, NULL, &mask));
	for (int i = 1; i < NSIG; i++) {
		struct sigaction action = {};

		sigaction(i, NULL, &action);
		snapshot->signals[i].handler = action.sa_handler;
		snapshot->signals[i].flags = action.sa_flags;
		snapshot->signals[i].blocked = sigismember(&mask, i) == 1;
	}
	CHECK_SYS(sigaltstack(NULL, &snapshot->stack));
	snapshot->threads = file_number("/proc/self/status", "Threads");
	for (char **entry = environ; *entry; entry++) {
		used += snprintf(snapshot->environment + used, sizeof(snapshot->environment) - used,
				 "%s\n", *entry);
		CHECK_LT(used, sizeof(snapshot->environment));
	}
	return snapshot;
}

static void check_unchanged(const struct snapshot *before)
{
	const char *after = (const char *)snapshot_take();

	CHECK(!memcmp((const char *)before, after, sizeof(*before)));
}

/* Through set-up, transfers both ways, a bad pointer and a peer's end. */
static void transfer(void)
{
	const struct snapshot *before = snapshot_take();
	void *unreadable = mmap(NULL, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct node near, far;
	uint64_t peer, back;

	node_open(&near, NULL);
	node_open(&far, NULL);
	peer = node_connect(&near, &far, &back);
	for (int i = 0; i <= 20; i++) {
		send_pattern(&near, peer, 1UL << i, i);
		recv_pattern(&far, back, 1UL << i, i);
	}
	CHECK_EQ(rdgram_send(near.queue, peer, unreadable, MIB, 0, patience()), -EFAULT);
	check_unchanged(before);

	node_close(&far);
	WAIT_UNTIL(peer_info(&near, peer).state == RDGRAM_PEER_ENDED);
	CHECK_EQ(rdgram_send(near.queue, peer, NULL, 0, 0, patience()), -EPIPE);
	node_close(&near);
	check_unchanged(before);
}

TEST(a_transfer_changes_nothing)
{
	Dl_info origin;

	if (getenv("LD_PRELOAD"))
		CHECK(dladdr(dlsym, &origin) && strstr(origin.dli_fname, PRELOAD));
	transfer();
}

TEST(a_transfer_never_calls_dlsym)
{
	shell("LD_PRELOAD=$PWD/" PRELOAD " /proc/%d/exe -t a_transfer_changes_nothing >/dev/null",
	      getpid());
}

/* A runtime stops a thread by protecting a page that the thread polls. */
static int *safepoint_page;
static unsigned long safepoints;

static void at_safepoint(int number, siginfo_t *info, void *context)
{
	if (info->si_addr != safepoint_page)
		abort();
	__atomic_add_fetch(&safepoints, 1, __ATOMIC_RELAXED);
	mprotect(safepoint_page, 1, PROT_READ);
}

static void *poll_safepoints(void *arg)
{
	for (;;) {
		CHECK_SYS(mprotect(safepoint_page, 1, PROT_NONE));
		CHECK_EQ(__atomic_load_n(safepoint_page, __ATOMIC_RELAXED), 0);
		usleep(200);
	}
	return NULL;
}

TEST(a_transfer_runs_beside_sigsegv_safepoints)
{
	struct sigaction action = { .sa_sigaction = at_safepoint, .sa_flags = SA_SIGINFO };
	pthread_t thread;

	safepoint_page = buffer_alloc(1);
	CHECK_SYS(sigaction(SIGSEGV, &action, NULL));
	CHECK_EQ(pthread_create(&thread, NULL, poll_safepoints, NULL), 0);
	do
		transfer();
	while (__atomic_load_n(&safepoints, __ATOMIC_RELAXED) < 100);
}

TEST_MAIN
