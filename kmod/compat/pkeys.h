/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The register that holds a thread's rights to protection keys. It binds the
 * kernel's accesses to user memory too, and a context switch preserves it.
 */
#ifndef RDGRAM_PKEYS_H
#define RDGRAM_PKEYS_H

#include <linux/mm.h>

#if defined(CONFIG_X86_INTEL_MEMORY_PROTECTION_KEYS)
static inline u32 rdgram_pkeys_read(void)
{
	return read_pkru();
}

static inline void rdgram_pkeys_write(u32 pkeys)
{
	wrpkru(pkeys);
}
#elif defined(CONFIG_ARM64_POE)
/* There are eight keys, of four bits each. */
static inline u32 rdgram_pkeys_read(void)
{
	return system_supports_poe() ? read_sysreg_s(SYS_POR_EL0) : 0;
}

static inline void rdgram_pkeys_write(u32 pkeys)
{
	write_sysreg_s(pkeys, SYS_POR_EL0);
	isb();
}
#else
static inline u32 rdgram_pkeys_read(void)
{
	return 0;
}

static inline void rdgram_pkeys_write(u32 pkeys)
{
}
#endif

/* Take on @pkeys, from rdgram_pkeys_read(). Returns the rights to go back to. */
static inline u32 rdgram_pkeys_swap(u32 pkeys)
{
	u32 old = rdgram_pkeys_read();

	/* Never true on a processor without the register. */
	if (unlikely(pkeys != old))
		rdgram_pkeys_write(pkeys);
	return old;
}

#endif
