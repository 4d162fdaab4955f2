/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Differences between the kernel versions that we build for. */
#ifndef RDGRAM_COMPAT_H
#define RDGRAM_COMPAT_H

#include <linux/mm.h>
#include <linux/uio.h>
#include <linux/version.h>
#include <net/genetlink.h>

#if KERNEL_VERSION(6, 3, 0) > LINUX_VERSION_CODE
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}
#endif

/*
 * Soft RoCE announced completions from a tasklet, and did not wait for it before
 * freeing the completion queue.
 */
#define RDGRAM_CQ_EVENTS_LINGER	(KERNEL_VERSION(6, 4, 0) > LINUX_VERSION_CODE)

/*
 * Soft RoCE reset a queue pair without waiting for the softirq that was
 * receiving on it. In the error state, it lets no new one start.
 */
#define RDGRAM_RXE_RESET_RACES	(KERNEL_VERSION(6, 4, 0) > LINUX_VERSION_CODE)

static inline struct nlattr **rdgram_genl_dump_attrs(struct netlink_callback *cb)
{
#if KERNEL_VERSION(6, 6, 0) > LINUX_VERSION_CODE
	return genl_dumpit_info(cb)->attrs;
#else
	return genl_info_dump(cb)->attrs;
#endif
}

#ifndef ITER_SOURCE
#define ITER_SOURCE	WRITE
#endif

#ifndef GENL_MCAST_CAP_NET_ADMIN
#define GENL_MCAST_CAP_NET_ADMIN	GENL_UNS_ADMIN_PERM
#endif

#endif
