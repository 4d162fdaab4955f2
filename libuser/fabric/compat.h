/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * All that differs between libfabric 1.17 and 2.6. The library that loads the
 * provider may be newer than the headers that it was built with.
 */
#ifndef RDFI_COMPAT_H
#define RDFI_COMPAT_H

#include <assert.h>
#include <stddef.h>
#include <string.h>

#include <rdma/fabric.h>

/*
 * The newest API that the provider serves, whatever the headers say. libfabric
 * skips it for a program that asks for more. Before raising this, go through
 * what the new version adds, as was done for these:
 *
 * - Capabilities, flags and address formats: unknown ones are refused.
 * - Endpoint options: -FI_ENOPROTOOPT sends the caller to the attributes.
 * - Calls of an address vector: libfabric checks the table's size and the slot.
 * - fi_cq_err_entry.src_addr: fi_cq_readerr() sets it before it calls us.
 * - fi_mr_attr: the new fields need a flag or a capability that is refused.
 * - Counters of bytes, and atomics of new types or operations, are refused.
 * - FI_TAG_MPI, FI_TAG_CCL and FI_PROGRESS_CONTROL_UNIFIED only restrict the
 *   program, and FI_RESCAN asks for what every fi_getinfo() does here.
 * - fi_domain_attr: see below. fi_dupinfo() has a symbol version for each
 *   layout, and returns the library's own with the fields we lack set to 0.
 */
#define RDFI_API_VERSION	FI_VERSION(2, 6)

#define RDFI_HEADERS_SINCE(major, minor) \
	(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION) >= FI_VERSION(major, minor))

/* Later headers have dropped these, or warn of their use. Programs still pass them. */
#define RDFI_PROV_SPECIFIC	(1U << 31)
#define RDFI_MR_BASIC		(1 << 0)
#define RDFI_MR_SCALABLE	(1 << 1)

#ifndef container_of
#define container_of(ptr, type, member)	((type *)((char *)(ptr) - offsetof(type, member)))
#endif

/*
 * The end of struct fi_domain_attr, from the last field that 1.17 has. Limits
 * of counters follow, for which 0 means the full range.
 */
struct rdfi_domain_tail {
	uint32_t	tclass;
	size_t		max_ep_auth_key;	/* since 1.20 */
	uint32_t	max_group_id;		/* since 2.0 */
};

#define RDFI_TAIL_START		offsetof(struct fi_domain_attr, tclass)
#define RDFI_TAIL_MATCHES(field) (offsetof(struct fi_domain_attr, field) == \
				  RDFI_TAIL_START + offsetof(struct rdfi_domain_tail, field))

#if RDFI_HEADERS_SINCE(1, 20)
static_assert(RDFI_TAIL_MATCHES(max_ep_auth_key), "struct fi_domain_attr has changed");
#endif
#if RDFI_HEADERS_SINCE(2, 0)
static_assert(RDFI_TAIL_MATCHES(max_group_id), "struct fi_domain_attr has changed");
#endif

/* A program's struct may end where its API @version does. What it lacks reads as 0. */
static inline struct rdfi_domain_tail rdfi_domain_tail(const struct fi_domain_attr *attr,
						       uint32_t version)
{
	struct rdfi_domain_tail tail = {};
	size_t len = sizeof(tail);

	if (FI_VERSION_LT(version, FI_VERSION(1, 20)))
		len = offsetof(struct rdfi_domain_tail, max_ep_auth_key);
	else if (FI_VERSION_LT(version, FI_VERSION(2, 0)))
		len = offsetof(struct rdfi_domain_tail, max_group_id);
	memcpy(&tail, (const char *)attr + RDFI_TAIL_START, len);
	return tail;
}

/* Copy the fields that every version has. */
static inline void rdfi_domain_attr_copy(struct fi_domain_attr *to,
					 const struct fi_domain_attr *from)
{
	memcpy(to, from, RDFI_TAIL_START + sizeof(from->tclass));
}

#endif /* RDFI_COMPAT_H */
