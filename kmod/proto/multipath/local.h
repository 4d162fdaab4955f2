/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* An endpoint's local addresses. */
#ifndef RDGRAM_LOCAL_H
#define RDGRAM_LOCAL_H

#include "../base.h"

/* One of an endpoint's addresses, at this end or the other. No id is used twice. */
struct rdgram_address {
	struct rdgram_addr addr;	/* without the endpoint's id */
	u16 id;
	u16 mtu;			/* largest packet that a local one receives */
};

struct rdgram_locals {
	struct rdgram_address list[RDGRAM_ADDRESSES_MAX];
	u32 version;			/* counts changes */
	u16 last_id;			/* the address that it was opened with has 0 */
	u8 nr;
};

void rdgram_locals_init(struct rdgram_endpoint *ep);
const struct rdgram_address *rdgram_local_find(const struct rdgram_endpoint *ep, u16 id);
u32 rdgram_local_mtu(const struct rdgram_endpoint *ep, u16 id);
bool rdgram_ip_is_wildcard(const struct rdgram_addr *addr);
u32 rdgram_ip_shared_bits(const struct rdgram_addr *a, const struct rdgram_addr *b);
struct rdgram_dest *rdgram_dest_toward(struct rdgram_endpoint *ep, const struct rdgram_addr *to);

/* The rest is for the host. The address to dial @to from, or NULL if none can. */
const struct rdgram_address *rdgram_local_toward(struct rdgram_endpoint *ep,
						 const struct rdgram_addr *to);
/* Returns its id, or an error. @window is as ep->link_window. */
int rdgram_local_add(struct rdgram_endpoint *ep, const struct rdgram_addr *addr, u32 mtu,
		     u32 window);
/* Returns -EXDEV for the last. One that is gone already is no error. */
int rdgram_local_drop(struct rdgram_endpoint *ep, u16 id);
/*
 * After either, repeat this until it returns true, with *@from 0 at first. The
 * protocol then holds no dest of an address that was dropped, and makes none.
 */
bool rdgram_locals_spread(struct rdgram_endpoint *ep, u64 *from);

#endif
