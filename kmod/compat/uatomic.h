/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Compare-and-swap on a process's own address, as futexes do. Unlike a write through a page
 * reference it marks the page dirty, and cannot be lost to a fork's copy-on-write.
 */
#ifndef RDGRAM_UATOMIC_H
#define RDGRAM_UATOMIC_H

#include <linux/uaccess.h>

#include <asm/futex.h>

#if defined(CONFIG_X86_64)
static inline int rdgram_user_cmpxchg64(u64 __user *at, u64 *seen, u64 new)
{
	bool done;

	if (!user_access_begin(at, sizeof(*at)))
		return -EFAULT;
	done = unsafe_try_cmpxchg_user(at, seen, new, fault);
	user_access_end();
	return done ? 0 : -EAGAIN;
fault:
	user_access_end();
	return -EFAULT;
}
#elif defined(CONFIG_ARM64)
static inline int rdgram_user_cmpxchg64(u64 __user *at, u64 *seen, u64 new)
{
	u64 __user *word = __uaccess_mask_ptr(at);
	u64 found = *seen;
	int failed;

	smp_mb(); /* The exclusive pair orders nothing itself. */
	uaccess_enable_privileged();
	asm volatile("	mov	w9, #1\n"
		     "1:	ldxr	%1, %2\n"
		     "	cmp	%1, %3\n"
		     "	b.ne	3f\n"
		     "2:	stxr	w9, %4, %2\n"
		     "3:	mov	%w0, w9\n"
		     _ASM_EXTABLE_UACCESS_ERR(1b, 3b, w9)
		     _ASM_EXTABLE_UACCESS_ERR(2b, 3b, w9)
		     : "=&r" (failed), "+&r" (found), "+Q" (*word)
		     : "r" (*seen), "r" (new)
		     : "x9", "cc", "memory");
	uaccess_disable_privileged();
	smp_mb(); /* As above. */
	*seen = found;
	return failed > 0 ? -EAGAIN : failed;
}
#else
/* The kernel has nothing for this, so words of 8 bytes fail as a bad page does. */
static inline int rdgram_user_cmpxchg64(u64 __user *at, u64 *seen, u64 new)
{
	return -EFAULT;
}
#endif

/*
 * Replace the aligned word of 4 or 8 bytes at @at if it is *@seen. Otherwise returns -EAGAIN
 * and sets that, or returns -EFAULT. Page faults are off, and access_ok() has passed.
 */
static inline int rdgram_user_cmpxchg(void __user *at, u32 size, u64 *seen, u64 new)
{
	u32 found, old = *seen;
	int err;

	if (size == sizeof(u64))
		return rdgram_user_cmpxchg64(at, seen, new);
	err = futex_atomic_cmpxchg_inatomic(&found, at, old, new);
	if (err)
		return err;
	*seen = found;
	return found == old ? 0 : -EAGAIN;
}

#endif
