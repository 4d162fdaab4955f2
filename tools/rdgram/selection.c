// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Why --pid or --endpoint selects nothing. */
#include <signal.h>
#include <sys/stat.h>

#include "inspect.h"

static void count_record(json_t *record, void *count)
{
	++*(size_t *)count;
}

bool selection_has(enum rdgram_cmd cmd)
{
	size_t count = 0;

	netlink_each(cmd, count_record, &count);
	return count;
}

/* Returns whether the process is in this network namespace, or a negative errno. */
static int shares_namespace(pid_t pid)
{
	struct stat ours, theirs;
	char path[64];

	if (kill(pid, 0))
		return -errno;
	/* Without /proc there is no telling. */
	if (stat("/proc/self/ns/net", &ours))
		return 1;
	snprintf(path, sizeof(path), "/proc/%d/ns/net", pid);
	if (stat(path, &theirs))
		return errno == ENOENT ? -ESRCH : 1;
	return ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

#define SAY(label, ...)	snprintf((label).text, sizeof((label).text), __VA_ARGS__)

bool selection_is_empty(struct empty_selection *why)
{
	pid_t pid = selection.pid;
	int here;

	if ((!pid && !selection.endpoint) || selection_has(RDGRAM_CMD_ENDPOINT_GET))
		return false;

	here = pid ? shares_namespace(pid) : 1;
	why->mistaken = true;
	SAY(why->cure, "'rdgram endpoints' lists those that you may see");
	if (here == -ESRCH) {
		SAY(why->cause, "there is no process %d", pid);
		SAY(why->cure, "'rdgram endpoints' lists the processes that have an endpoint");
	} else if (here < 0) {
		SAY(why->cause, "process %d belongs to another user", pid);
		SAY(why->cure, "run this as that user, or as root");
	} else if (!here) {
		SAY(why->cause, "process %d is in another network namespace", pid);
		SAY(why->cure, "run this under 'sudo nsenter -t %d -n'", pid);
	} else if (pid && selection.endpoint) {
		SAY(why->cause, "process %d has no such endpoint here", pid);
	} else if (selection.endpoint) {
		SAY(why->cause, "there is no such endpoint here");
	} else {
		SAY(why->cause, "process %d has no endpoint here", pid);
		why->mistaken = false;
	}
	return true;
}

void selection_require(void)
{
	struct empty_selection why;

	if (selection_is_empty(&why) && why.mistaken)
		die("%s; %s", why.cause.text, why.cure.text);
}
