// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Signals and the rest of the process stay the application's (P11). The
 * program runs under a dlsym() that aborts, with libfabric's other
 * dependencies quieted as the manual says.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "support/harness.h"

#include "rank.h"

#define GUARD	"build/selftests/libfabric_dlsym_guard.so"

static struct rank a, b;

struct snapshot {
	sighandler_t handlers[NSIG];
	long flags[NSIG];
	sigset_t mask;
	long long threads;
	char environment[8192];
};

static void snapshot_take(struct snapshot *snapshot)
{
	char *end = snapshot->environment;

	memset(snapshot, 0, sizeof(*snapshot));
	for (int sig = 1; sig < NSIG; sig++) {
		struct sigaction action = {};

		sigaction(sig, NULL, &action);
		snapshot->handlers[sig] = action.sa_handler;
		snapshot->flags[sig] = action.sa_flags;
	}
	pthread_sigmask(SIG_BLOCK, NULL, &snapshot->mask);
	snapshot->threads = file_number("/proc/self/status", "Threads:");
	for (char **entry = environ; *entry; entry++) {
		CHECK_LT(end - snapshot->environment + strlen(*entry),
			 sizeof(snapshot->environment));
		end = stpcpy(end, *entry);
	}
}

static volatile char *safepoint;
static atomic_int safepoints;
static atomic_bool stop;

static void on_safepoint(int sig)
{
	mprotect((void *)safepoint, 1, PROT_READ);
	safepoints++;
}

/* As a garbage collector stops its threads. */
static void *pass_safepoints(void *unused)
{
	while (!stop) {
		CHECK_SYS(mprotect((void *)safepoint, 1, PROT_NONE));
		(void)*safepoint;
		sleep_ms(1);
	}
	return NULL;
}

TEST(a_transfer_beside_a_safepoint_changes_nothing)
{
	static struct snapshot before, during, after;
	pthread_t thread;

	safepoint = buffer_alloc(1);
	CHECK_SYS(sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = on_safepoint }, NULL));
	CHECK_EQ(pthread_create(&thread, NULL, pass_safepoints, NULL), 0);
	snapshot_take(&before);

	ranks_open(&a, &b, NULL);
	for (uint64_t tag = 0; tag < 4 || safepoints < 10; tag++) {
		rank_send(&a, 0, MIB, tag);
		rank_recv(&b, 0, MIB, tag);
	}
	snapshot_take(&during);
	rank_close(&a);
	rank_close(&b);
	snapshot_take(&after);
	stop = true;
	pthread_join(thread, NULL);

	CHECK(!strcmp(before.environment, during.environment));
	CHECK(!memcmp(&before, &during, sizeof(before)));
	CHECK(!memcmp(&before, &after, sizeof(before)));
}

static bool in_flush(pid_t pid)
{
	unsigned long number, fd, request = 0;
	char path[32];
	FILE *file;
	int fields;

	snprintf(path, sizeof(path), "/proc/%d/syscall", pid);
	file = fopen(path, "r");
	if (!file)
		FAIL("cannot open %s", path);
	fields = fscanf(file, "%lu %lx %lx", &number, &fd, &request);
	fclose(file);
	return fields == 3 && request == RDGRAM_IOC_FLUSH;
}

/* The child's close waits for injected messages that the parent has no room for. */
static void signal_a_blocked_close(int sig)
{
	uint64_t deadline;
	int status;
	pid_t pid;

	setenv("FI_RDGRAM_TIMEOUT", "600000", 1);
	pid = rank_fork(&a, RANK_OPTS(.budget = 4 * KIB));
	if (!pid) {
		CHECK_SYS(setrlimit(RLIMIT_CORE, &(struct rlimit){}));
		for (int i = 0; i < 8; i++)
			CHECK_OK(fi_inject(a.ep, buffer_alloc(32 * KIB), 32 * KIB, 0));
		rank_close(&a);
		_exit(0);
	}
	CHECK_OK(fi_trecv(a.ep, NULL, 0, NULL, 0, 1, 0, &a));
	WAIT_UNTIL(in_flush(pid));

	deadline = in_ms(2000);
	CHECK_SYS(kill(pid, sig));
	status = child_status(pid);
	CHECK(WIFSIGNALED(status) && WTERMSIG(status) == sig);
	CHECK_EQ(expect_error(a.rx, &a, FI_ECONNRESET).prov_errno, EOWNERDEAD);
	CHECK_LT(now(), deadline);
	expect_empty(a.rx);
	expect_empty(a.tx);
	rank_close(&a);
}

TEST(a_fatal_signal_ends_a_blocked_close_at_once)
{
	/* A shell starts background jobs with this one ignored. */
	signal(SIGINT, SIG_DFL);
	providers_load();
	signal_a_blocked_close(SIGSEGV);
	signal_a_blocked_close(SIGINT);
	signal_a_blocked_close(SIGKILL);
}

TEST(no_handler_is_installed_at_all)
{
	rank_open(&a, NULL);
	for (int sig = 1; sig < NSIG; sig++) {
		struct sigaction action = {};

		sigaction(sig, NULL, &action);
		/* The harness times its cases with an alarm. */
		if (sig != SIGALRM && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN)
			FAIL("signal %d has a handler", sig);
	}
}

int main(int argc, char **argv)
{
	if (!getenv("LD_PRELOAD")) {
		CHECK_SYS(access(GUARD, R_OK));
		setenv("LD_PRELOAD", GUARD, 1);
		setenv("IPATH_NO_BACKTRACE", "1", 1);
		CHECK_SYS(execv(argv[0], argv));
	}
	kallsyms_hide();
	exit(test_main(argc, argv));
}
