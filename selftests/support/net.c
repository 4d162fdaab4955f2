// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The lab's networks, and tests that run on two hosts. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support.h"

static char case_name[256];
static int home_ns = -1;

static struct {
	/* This side's namespace where one guest plays both hosts, or "". */
	const char *side;
	pid_t child;
	int channel;
	unsigned int syncs;
} hosts = { .side = "" };

void support_reset(const char *fixture, const char *variant, const char *test)
{
	snprintf(case_name, sizeof(case_name), "%s.%s.%s", fixture, variant, test);
	parameters_restore();
	if (!access("/run/netns/a", F_OK) || !access("/run/labnet.impaired", F_OK))
		shell("labnet down");
}

void net_up(bool cut)
{
	shell("labnet up %s", cut ? "--cut" : "");
}

void net_enter(const char *ns)
{
	char path[64];
	int fd;

	if (home_ns < 0)
		home_ns = CHECK_SYS(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC));
	if (!ns) {
		CHECK_SYS(setns(home_ns, CLONE_NEWNET));
		return;
	}
	snprintf(path, sizeof(path), "/run/netns/%s", ns);
	fd = CHECK_SYS(open(path, O_RDONLY | O_CLOEXEC));
	CHECK_SYS(setns(fd, CLONE_NEWNET));
	close(fd);
}

void net_impair(const char *how)
{
	shell("labnet impair %s %s", hosts.side, how);
}

void net_cut(void)
{
	net_impair("loss 100%");
}

void net_heal(void)
{
	if (*hosts.side)
		net_impair("loss 0%");
	else
		shell("labnet heal");
}

static void become(bool a)
{
	hosts.side = a ? "a" : "b";
	net_enter(hosts.side);
	setenv("RDGRAM_TEST_NETDEV", "eth0", 1);
	setenv(a ? "RDGRAM_TEST_ADDR4" : "RDGRAM_TEST_PEER4", "192.0.2.1", 1);
	setenv(a ? "RDGRAM_TEST_PEER4" : "RDGRAM_TEST_ADDR4", "192.0.2.2", 1);
	setenv(a ? "RDGRAM_TEST_ADDR6" : "RDGRAM_TEST_PEER6", "2001:db8::1", 1);
	setenv(a ? "RDGRAM_TEST_PEER6" : "RDGRAM_TEST_ADDR6", "2001:db8::2", 1);
}

bool hosts_split(bool cut)
{
	const char *role = getenv("RDGRAM_TEST_ROLE");
	int ends[2];
	bool a;

	if (role)
		return *role == 'a';

	net_up(cut);
	CHECK_SYS(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
	hosts.child = child_fork();
	a = hosts.child;
	hosts.channel = ends[a];
	close(ends[!a]);
	become(a);
	return a;
}

void hosts_sync(void)
{
	char byte = 0;

	if (!*hosts.side)
		shell("labsync %s.%s.%u", program_invocation_short_name, case_name, hosts.syncs++);
	else if (send(hosts.channel, &byte, 1, MSG_NOSIGNAL) != 1 ||
		 read(hosts.channel, &byte, 1) != 1)
		FAIL("the other host has failed");
}

void hosts_join(void)
{
	hosts_sync();
	if (!*hosts.side)
		return;
	if (!hosts.child)
		_exit(0);
	child_join(hosts.child);
}

struct rdgram_addr hosts_other(bool ipv6, uint16_t port)
{
	const char *host = getenv(ipv6 ? "RDGRAM_TEST_PEER6" : "RDGRAM_TEST_PEER4");

	CHECK(host);
	return address_of(host, port);
}
