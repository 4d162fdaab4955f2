// SPDX-License-Identifier: GPL-2.0 OR MIT
/* /sys/class/misc/rdgram/stats: the host's totals, a file each. */
#include <linux/device.h>

#include "admin.h"

static ssize_t rdgram_stat_show(struct device *dev, struct device_attribute *attr, char *text);

#define RDGRAM_STAT_ATTR(constant, name, meaning) __ATTR(name, 0444, rdgram_stat_show, NULL),

static struct device_attribute rdgram_stat_attrs[] = { RDGRAM_COUNTERS(RDGRAM_STAT_ATTR) };
static struct attribute *rdgram_stat_list[RDGRAM_NR_COUNTERS + 1];

static ssize_t rdgram_stat_show(struct device *dev, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%llu\n", rdgram_registry_total(attr - rdgram_stat_attrs));
}

static const struct attribute_group rdgram_stat_group = {
	.name = "stats",
	.attrs = rdgram_stat_list,
};

const struct attribute_group **rdgram_sysfs_groups(void)
{
	static const struct attribute_group *groups[] = { &rdgram_stat_group, NULL };
	int i;

	for (i = 0; i < RDGRAM_NR_COUNTERS; i++)
		rdgram_stat_list[i] = &rdgram_stat_attrs[i].attr;
	return groups;
}
