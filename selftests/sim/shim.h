/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The little of the kernel that kmod/proto relies on, for user space. Lists,
 * trees, the timer queue and SipHash are the kernel's own files, compiled on top of this.
 */
#ifndef SIM_SHIM_H
#define SIM_SHIM_H

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <linux/const.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s32 s32;
typedef __s64 s64;
typedef s64 ktime_t;

#define U8_MAX		0xff
#define U16_MAX		0xffff
#define U32_MAX		0xffffffffU
#define S32_MAX		0x7fffffff
#define U64_MAX		(~0ULL)
#define S64_MAX		0x7fffffffffffffffLL
#define BITS_PER_LONG	__WORDSIZE

#define NSEC_PER_USEC	1000L
#define NSEC_PER_MSEC	1000000L
#define NSEC_PER_SEC	1000000000L

#ifdef __CHECKER__
#define __force			__attribute__((force))
#else
#define __force
#endif

#define __user
#define __must_check
#define noinline		__attribute__((noinline))
#define __packed		__attribute__((packed))
#define __aligned(n)		__attribute__((aligned(n)))
#define __printf(f, a)		__attribute__((format(printf, f, a)))
#define __noreturn		__attribute__((noreturn))
#define fallthrough		__attribute__((fallthrough))
#define likely(x)		__builtin_expect(!!(x), 1)
#define unlikely(x)		__builtin_expect(!!(x), 0)
#define WARN_ON_ONCE(x)		assert(!(x))
#define array_index_nospec(i, n) (i)
#define BUILD_BUG_ON(x)		_Static_assert(!(x), #x)

/* There is one thread. */
#define READ_ONCE(x)			(x)
#define WRITE_ONCE(x, v)		((x) = (v))
#define smp_load_acquire(p)		(*(p))		/* no barrier */
#define smp_store_release(p, v)		(*(p) = (v))	/* no barrier */
#define rcu_assign_pointer(p, v)	((p) = (v))
#define rcu_dereference_raw(p)		(p)

#define container_of(ptr, type, member)	((type *)((char *)(ptr) - offsetof(type, member)))
#define ARRAY_SIZE(a)			(sizeof(a) / sizeof((a)[0]))

struct list_head {
	struct list_head *next, *prev;
};

struct hlist_head {
	struct hlist_node *first;
};

struct hlist_node {
	struct hlist_node *next, **pprev;
};

#define LIST_POISON1	((void *)0x100)
#define LIST_POISON2	((void *)0x122)

#define shim_choose(a, op, b, n)	shim_choose_as(a, op, b, n)
#define shim_choose_as(a, op, b, n) ({		\
	__auto_type left##n = (a);		\
	__auto_type right##n = (b);		\
	left##n op right##n ? left##n : right##n; })

#define min(a, b)		shim_choose(a, <, b, __COUNTER__)
#define max(a, b)		shim_choose(a, >, b, __COUNTER__)
#define min3(a, b, c)		min(min(a, b), c)
#define max3(a, b, c)		max(max(a, b), c)
#define min_t(type, a, b)	min((type)(a), (type)(b))
#define max_t(type, a, b)	max((type)(a), (type)(b))
#define clamp(v, lo, hi)	min(max(v, lo), hi)
#define clamp_t(type, v, lo, hi) clamp((type)(v), (type)(lo), (type)(hi))

#define DIV_ROUND_UP(n, d)	(((n) + (d) - 1) / (d))
#define roundup(n, d)		(DIV_ROUND_UP(n, d) * (d))
#define IS_ALIGNED(x, a)	(!((x) & ((a) - 1)))
#define IS_ENABLED(CONFIG_NAME)	1	/* only SipHash asks, about unaligned access */
#define div_u64(n, d)		((u64)(n) / (u32)(d))
#define div64_u64(n, d)		((u64)(n) / (u64)(d))

#define BIT(n)			(1UL << (n))
#define BIT_ULL(n)		(1ULL << (n))
#define GENMASK_ULL(h, l)	((U64_MAX << (l)) & (U64_MAX >> (63 - (h))))
#define hweight64(x)		((unsigned int)__builtin_popcountll(x))
#define __ffs64(x)		((unsigned int)__builtin_ctzll(x))

static inline u64 div_u64_rem(u64 n, u32 d, u32 *remainder)
{
	*remainder = n % d;
	return n / d;
}

static inline int fls64(u64 x)
{
	return x ? 64 - __builtin_clzll(x) : 0;
}

static inline u64 rol64(u64 x, unsigned int n)
{
	return x << n | x >> (64 - n);
}

static inline u64 ror64(u64 x, unsigned int n)
{
	return rol64(x, 64 - n);
}

#define cpu_to_be16(x)	((__force __be16)htobe16(x))
#define cpu_to_be32(x)	((__force __be32)htobe32(x))
#define cpu_to_be64(x)	((__force __be64)htobe64(x))
#define be16_to_cpu(x)	((u16)be16toh((__force u16)(x)))
#define be32_to_cpu(x)	((u32)be32toh((__force u32)(x)))
#define be64_to_cpu(x)	((u64)be64toh((__force u64)(x)))

#define shim_load(type, p) ({ type value; memcpy(&value, p, sizeof(value)); value; })
#define get_unaligned_le16(p)	le16toh(shim_load(u16, p))
#define get_unaligned_le32(p)	le32toh(shim_load(u32, p))
#define get_unaligned_le64(p)	le64toh(shim_load(u64, p))
#define le16_to_cpup		get_unaligned_le16
#define le32_to_cpup		get_unaligned_le32
#define le64_to_cpup		get_unaligned_le64
#define le32_to_cpu(x)		le32toh((__force u32)(x))
#define le64_to_cpu(x)		le64toh((__force u64)(x))

#endif
