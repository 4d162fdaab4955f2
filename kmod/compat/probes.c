// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Questions to the kernel's headers. Kbuild compiles each part alone, and defines
 * RDGRAM_HAVE_<name> if it has no error. A version number would not do, since
 * distributions carry new interfaces back to old kernels.
 */

#ifdef PROBE_BASELINE
/* The newest things that we need and do not supply ourselves. */
#include <linux/uio.h>
#include <net/genetlink.h>

void probe(struct iov_iter *iter, struct genl_family *family)
{
	iov_iter_ubuf(iter, WRITE, NULL, family->resv_start_op);
}
#endif

#ifdef PROBE_VM_FLAGS_SET
#include <linux/mm.h>

void *probe = vm_flags_set;
#endif

#ifdef PROBE_TIMER_DELETE_SYNC
#include <linux/timer.h>

void *probe = timer_delete_sync;
#endif

#ifdef PROBE_HRTIMER_SETUP
#include <linux/hrtimer.h>

void *probe = hrtimer_setup;
#endif

#ifdef PROBE_GENL_INFO_DUMP
#include <net/genetlink.h>

void *probe = genl_info_dump;
#endif

#ifdef PROBE_SKB_RECV_UDP_NOBLOCK
#include <net/udp.h>

static_assert(__same_type(skb_recv_udp, struct sk_buff *(struct sock *, unsigned int, int, int *)));
#endif

#ifdef PROBE_BLAKE2S_KEY_FIRST
#include <crypto/blake2s.h>

static_assert(__same_type(blake2s, void (const u8 *, size_t, const u8 *, size_t, u8 *, size_t)));
#endif

#ifdef PROBE_IB_SPEED_XDR
#include <rdma/ib_verbs.h>

int probe = IB_SPEED_XDR;
#endif
