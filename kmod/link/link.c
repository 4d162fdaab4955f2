// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The table of links. */
#include <linux/kmod.h>
#include <linux/module.h>

#include "link.h"

static DEFINE_MUTEX(rdgram_links_mutex);
static const struct rdgram_link_ops *rdgram_links[RDGRAM_LINK_RDMA + 1];

int rdgram_link_register(const struct rdgram_link_ops *ops)
{
	int err = -EEXIST;

	if (ops->kind >= ARRAY_SIZE(rdgram_links))
		return -EINVAL;
	mutex_lock(&rdgram_links_mutex);
	if (!rdgram_links[ops->kind]) {
		rdgram_links[ops->kind] = ops;
		err = 0;
	}
	mutex_unlock(&rdgram_links_mutex);
	return err;
}
EXPORT_SYMBOL_GPL(rdgram_link_register);

void rdgram_link_unregister(const struct rdgram_link_ops *ops)
{
	mutex_lock(&rdgram_links_mutex);
	rdgram_links[ops->kind] = NULL;
	mutex_unlock(&rdgram_links_mutex);
	/* Let the last calls up from closed endpoints leave the link's code. */
	synchronize_rcu();
}
EXPORT_SYMBOL_GPL(rdgram_link_unregister);

static const struct rdgram_link_ops *rdgram_link_try_get(u8 kind)
{
	const struct rdgram_link_ops *ops;

	mutex_lock(&rdgram_links_mutex);
	ops = rdgram_links[kind];
	if (ops && !try_module_get(ops->owner))
		ops = NULL;
	mutex_unlock(&rdgram_links_mutex);
	return ops;
}

const struct rdgram_link_ops *rdgram_link_get(u8 kind)
{
	const struct rdgram_link_ops *ops;

	if (!kind || kind >= ARRAY_SIZE(rdgram_links))
		return NULL;
	ops = rdgram_link_try_get(kind);
	if (ops)
		return ops;
	request_module("rdgram-link-%u", kind);
	return rdgram_link_try_get(kind);
}
