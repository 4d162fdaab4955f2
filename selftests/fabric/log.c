// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The provider's warnings, taken from libfabric's log for a test to look at. */
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include <rdma/fabric.h>
#include <rdma/fi_ext.h>

#include "rank.h"

#define MAX_LINES	64

static char lines[MAX_LINES][512];
static int line_count;

static int log_enabled(const struct fi_provider *provider, enum fi_log_level level,
		       enum fi_log_subsys subsystem, uint64_t flags)
{
	return level == FI_LOG_WARN && !strcmp(provider->name, "rdgram");
}

static void log_line(const struct fi_provider *provider, enum fi_log_level level,
		     enum fi_log_subsys subsystem, const char *function, int line, const char *text)
{
	CHECK_LT(line_count, MAX_LINES);
	snprintf(lines[line_count++], sizeof(lines[0]), "%s", text);
	note("%.*s", (int)strcspn(text, "\n"), text);
}

void log_capture(void)
{
	static struct fi_ops_log ops = { .enabled = log_enabled, .log = log_line };
	static struct fid_logging logging = { .ops = &ops };

	CHECK_OK(fi_import_log(API_VERSION, 0, &logging));
}

int log_count(const char *pattern)
{
	int count = 0;

	for (int i = 0; i < line_count; i++)
		count += !fnmatch(pattern, lines[i], 0);
	return count;
}
