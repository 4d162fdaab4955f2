/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Differences between the kernels that we build for. probes.c finds them out. */
#ifndef RDGRAM_COMPAT_H
#define RDGRAM_COMPAT_H

#include "have.h"

#ifndef RDGRAM_HAVE_BASELINE
#error "This kernel is too old: rdgram needs Linux 6.1 or Enterprise Linux 9.4."
#endif

#include <crypto/blake2s.h>
#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/timer.h>
#include <net/genetlink.h>
#include <net/udp.h>

#ifndef RDGRAM_HAVE_VM_FLAGS_SET
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}
#endif

#ifndef RDGRAM_HAVE_TIMER_DELETE_SYNC
#define timer_delete_sync	del_timer_sync
#endif

#ifndef RDGRAM_HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

static inline struct nlattr **rdgram_genl_dump_attrs(struct netlink_callback *cb)
{
#ifdef RDGRAM_HAVE_GENL_INFO_DUMP
	return genl_info_dump(cb)->attrs;
#else
	return genl_dumpit_info(cb)->attrs;
#endif
}

#ifdef RDGRAM_HAVE_SKB_RECV_UDP_NOBLOCK
#define skb_recv_udp(sk, flags, err)	skb_recv_udp(sk, flags, (flags) & MSG_DONTWAIT, err)
#endif

/* BLAKE2s with no key. */
static inline void rdgram_blake2s(void *digest, size_t digest_len, const u8 *text, size_t len)
{
#ifdef RDGRAM_HAVE_BLAKE2S_KEY_FIRST
	blake2s(NULL, 0, text, len, digest, digest_len);
#else
	blake2s(digest, text, NULL, digest_len, len, 0);
#endif
}

/*
 * Two faults of soft RoCE were mended in Linux 6.4, which no header shows. So we
 * take them to be gone once the RDMA core knows a link speed that came in 6.7.
 * Working around one needlessly costs a grace period.
 *
 * It announced completions from a tasklet, and did not wait for that before
 * freeing the completion queue. And it reset a queue pair without waiting for the
 * softirq that was receiving on it; in the error state, it lets no new one start.
 */
#define RDGRAM_CQ_EVENTS_LINGER	(!__is_defined(RDGRAM_HAVE_IB_SPEED_XDR))
#define RDGRAM_RXE_RESET_RACES	(!__is_defined(RDGRAM_HAVE_IB_SPEED_XDR))

#ifndef GENL_MCAST_CAP_NET_ADMIN
#define GENL_MCAST_CAP_NET_ADMIN	GENL_UNS_ADMIN_PERM
#endif

#endif
