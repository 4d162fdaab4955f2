// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Child processes, files, and the kernel's figures and settings. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

#define STATS		"/sys/class/misc/rdgram/stats"
#define PARAMETERS	"/sys/module/rdgram/parameters"
#define ENDPOINTS	"/sys/kernel/debug/rdgram/endpoints"
#define CGROUPS		"/sys/fs/cgroup"
/* Old values are kept in files, because each case is a process of its own. */
#define SAVED		"/run/rdgram-saved-parameters"

#define PATH_OF(...) ({						\
	static __thread char path_[PATH_MAX];			\
								\
	snprintf(path_, sizeof(path_), __VA_ARGS__);		\
	path_;							\
})

pid_t child_fork(void)
{
	pid_t pid;

	fflush(NULL);
	pid = CHECK_SYS(fork());
	if (!pid)
		CHECK_SYS(prctl(PR_SET_PDEATHSIG, SIGKILL));
	return pid;
}

int child_status(pid_t pid)
{
	int status;

	CHECK_SYS(TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)));
	return status;
}

void child_join(pid_t pid)
{
	CHECK_EQ(child_status(pid), 0);
}

void child_kill(pid_t pid)
{
	CHECK_SYS(kill(pid, SIGKILL));
	CHECK_EQ(child_status(pid), SIGKILL);
}

void child_stop(pid_t pid)
{
	int status;

	CHECK_SYS(kill(pid, SIGSTOP));
	CHECK_SYS(waitpid(pid, &status, WUNTRACED));
	CHECK(WIFSTOPPED(status));
}

void shell(const char *format, ...)
{
	char command[1024];
	va_list args;

	va_start(args, format);
	CHECK_LT(vsnprintf(command, sizeof(command), format, args), sizeof(command));
	va_end(args);
	if (system(command))
		FAIL("'%s' failed", command);
}

int file_write(const char *path, const char *format, ...)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC), len, err;
	char text[256];
	va_list args;

	if (fd < 0)
		return -errno;
	va_start(args, format);
	len = vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	CHECK_LT(len, sizeof(text));
	err = write(fd, text, len) < 0 ? -errno : 0;
	close(fd);
	return err;
}

long long file_number(const char *path, const char *key)
{
	FILE *file = fopen(path, "re");
	size_t len = strlen(key);
	char line[256];

	if (!file)
		FAIL("%s: %m", path);
	while (fgets(line, sizeof(line), file)) {
		if (strncmp(line, key, len) || (len && !strchr(": \t", line[len])))
			continue;
		fclose(file);
		return strtoll(line + len + (line[len] == ':'), NULL, 10);
	}
	FAIL("%s has no '%s'", path, key);
}

long long endpoints_most(const char *field)
{
	FILE *file = fopen(ENDPOINTS, "re");
	size_t len = strlen(field);
	long long most = -1;
	char word[128];

	CHECK(file);
	while (fscanf(file, "%127s", word) == 1)
		if (!strncmp(word, field, len) && word[len] == '=')
			most = MAX(most, strtoll(word + len + 1, NULL, 10));
	fclose(file);
	if (most < 0)
		FAIL("no endpoint has '%s'", field);
	return most;
}

long long counter(const char *name)
{
	return file_number(PATH_OF(STATS "/%s", name), "");
}

long long parameter(const char *name)
{
	return file_number(PATH_OF(PARAMETERS "/%s", name), "");
}

void parameter_set(const char *name, long long value)
{
	int fd;

	mkdir(SAVED, 0700);
	fd = open(PATH_OF(SAVED "/%s", name), O_WRONLY | O_CREAT | O_EXCL, 0600);
	if (fd >= 0) {
		dprintf(fd, "%lld\n", parameter(name));
		close(fd);
	}
	CHECK_OK(file_write(PATH_OF(PARAMETERS "/%s", name), "%lld", value));
}

void parameters_restore(void)
{
	DIR *saved = opendir(SAVED);
	struct dirent *entry;

	if (!saved)
		return;
	while ((entry = readdir(saved))) {
		const char *path = PATH_OF(SAVED "/%s", entry->d_name);

		if (entry->d_type != DT_REG)
			continue;
		parameter_set(entry->d_name, file_number(path, ""));
		CHECK_SYS(unlink(path));
	}
	closedir(saved);
}

/* Free pages on the per-processor lists, which MemFree leaves out. */
static long long cached_free_pages(void)
{
	FILE *file = fopen("/proc/zoneinfo", "re");
	long long total = 0;
	char line[256];

	CHECK(file);
	while (fgets(line, sizeof(line), file)) {
		const char *count = strstr(line, " count:");

		if (count)
			total += strtoll(count + strlen(" count:"), NULL, 10);
	}
	fclose(file);
	return total;
}

long long kernel_memory(void)
{
	static const char *const others[] = {
		"MemFree", "AnonPages", "Cached", "PageTables", "SReclaimable", NULL
	};
	long long kib = file_number("/proc/meminfo", "MemTotal");

	for (const char *const *key = others; *key; key++)
		kib -= file_number("/proc/meminfo", *key);
	return kib * KIB - cached_free_pages() * getpagesize();
}

long long charged_slab_size(size_t bytes)
{
	return file_number(PATH_OF("/sys/kernel/slab/kmalloc-cg-%zuk/slab_size", bytes / 1024), "");
}

void cgroup_enter(const char *name, size_t memory_max)
{
	const char *path = PATH_OF(CGROUPS "/%s", name);

	/* One that an earlier case has left would start with its charges. */
	rmdir(path);
	CHECK(!mkdir(path, 0755) || errno == EEXIST);
	if (memory_max)
		CHECK_OK(file_write(PATH_OF(CGROUPS "/%s/memory.max", name), "%zu", memory_max));
	CHECK_OK(file_write(PATH_OF(CGROUPS "/%s/cgroup.procs", name), "0"));
}

long long cgroup_number(const char *name, const char *file, const char *key)
{
	return file_number(PATH_OF(CGROUPS "/%s/%s", name, file), key);
}
