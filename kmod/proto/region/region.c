// SPDX-License-Identifier: GPL-2.0 OR MIT
/* An endpoint's regions. */
#include "../proto.h"

int rdgram_denial_status(u8 denial)
{
	switch (denial) {
	case RDGRAM_DENIAL_KEY:
		return -ENOKEY;
	case RDGRAM_DENIAL_RIGHTS:
		return -EACCES;
	case RDGRAM_DENIAL_RANGE:
		return -EOVERFLOW;
	case RDGRAM_DENIAL_ALIGNMENT:
		return -EILSEQ;
	case RDGRAM_DENIAL_FAULT:
		return -EFAULT;
	default:
		return -EPROTO;
	}
}

static struct rdgram_registration *rdgram_region_of(struct rb_node *rb)
{
	return rb_entry_safe(rb, struct rdgram_registration, key.rb);
}

struct rdgram_registration *rdgram_region_find(struct rdgram_endpoint *ep, u64 key)
{
	return rdgram_region_of(rdgram_ordered_find(&ep->regions, key));
}

int rdgram_region_add(struct rdgram_endpoint *ep, struct rdgram_registration *region)
{
	if (ep->status)
		return ep->status;
	if (ep->nr_regions >= ep->config.max_regions)
		return -ENFILE;
	if (!(region->flags & RDGRAM_REGION_KEY)) {
		do
			region->key.key = rdgram_host_random(ep->core);
		while (rdgram_region_find(ep, region->key.key));
	} else if (rdgram_region_find(ep, region->key.key)) {
		return -EEXIST;
	}
	region->ep = ep;
	INIT_LIST_HEAD(&region->ops);
	region->events = (struct rdgram_region_events){};
	INIT_LIST_HEAD(&region->events.node);
	rdgram_ordered_add(&ep->regions, &region->key);
	ep->nr_regions++;
	return 0;
}

/* From here on it may outlive its endpoint. */
void rdgram_region_withdraw(struct rdgram_registration *region)
{
	rdgram_ordered_del(&region->ep->regions, &region->key);
	region->ep->nr_regions--;
	region->flags &= ~RDGRAM_REGION_EVENTS;
	rdgram_event_region_forget(region);
}

/* Fail what it has yet to serve. Returns false if the steps ran out. */
bool rdgram_region_clear(struct rdgram_core *core, struct rdgram_registration *region)
{
	while (!list_empty(&region->ops)) {
		rdgram_service_deny(list_first_entry(&region->ops, struct rdgram_op, node),
				    RDGRAM_DENIAL_KEY);
		if (!rdgram_spend(core, 2))
			return false;
	}
	return true;
}

/* @ep is closing, and its peers are gone. Returns false if the steps ran out. */
bool rdgram_regions_free(struct rdgram_endpoint *ep)
{
	while (ep->nr_regions) {
		struct rdgram_registration *region = rdgram_region_of(rb_first(&ep->regions));

		rdgram_region_withdraw(region);
		rdgram_host_free_bytes(ep->core, region);
		if (!rdgram_spend(ep->core, 1))
			return false;
	}
	return true;
}
