// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A netbuf is taken apart as it arrives, if nothing is ahead of it. The rest wait here. */
#include "../proto.h"

#define RDGRAM_INBOX_MAX	4096
#define RDGRAM_INBOX_BYTES	8388608

struct rdgram_arrival {
	struct list_head node;
	struct rdgram_endpoint *ep;
	u64 time;
	struct rdgram_input in;
};

static struct rdgram_arrival *rdgram_arrival_alloc(struct rdgram_core *core, u32 footprint)
{
	struct rdgram_arrival *arrival;

	if (!rdgram_host_hold(core, footprint, true))
		return NULL;
	arrival = rdgram_host_alloc_bytes(core, sizeof(*arrival), true);
	if (!arrival)
		rdgram_host_unhold(core, footprint);
	return arrival;
}

static noinline void rdgram_inbox_add(struct rdgram_endpoint *ep, const struct rdgram_input *in)
{
	u32 packets = in->stride ? DIV_ROUND_UP(in->size - in->start, in->stride) : 1;
	struct rdgram_inbox *inbox = &ep->core->inbox;
	struct rdgram_arrival *arrival;

	if (inbox->nr >= RDGRAM_INBOX_MAX || inbox->bytes >= RDGRAM_INBOX_BYTES) {
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_OVERLOAD, packets);
		return;
	}
	arrival = rdgram_arrival_alloc(ep->core, in->footprint);
	if (!arrival) {
		rdgram_drop(ep, NULL, RDGRAM_C_DROP_NO_MEMORY, packets);
		return;
	}
	arrival->ep = ep;
	arrival->time = ep->core->now;
	arrival->in = *in;
	rdgram_host_netbuf_get(in->buf);
	list_add_tail(&arrival->node, &inbox->arrivals);
	inbox->nr++;
	inbox->bytes += in->footprint;
	ep->nr_arrivals++;
}

static void rdgram_inbox_del(struct rdgram_core *core, struct rdgram_arrival *arrival)
{
	list_del(&arrival->node);
	core->inbox.nr--;
	core->inbox.bytes -= arrival->in.footprint;
	arrival->ep->nr_arrivals--;
	rdgram_host_unhold(core, arrival->in.footprint);
	rdgram_host_netbuf_put(arrival->in.buf);
	rdgram_host_free_bytes(core, arrival);
}

void rdgram_endpoint_input(struct rdgram_endpoint *ep, struct rdgram_input *in)
{
	if (unlikely(ep->state != RDGRAM_EP_OPEN))
		return;
	ep->counters[RDGRAM_C_RX_BUFFERS]++;
	if (unlikely(ep->core->inbox.nr || !rdgram_input(ep, in)))
		rdgram_inbox_add(ep, in);
}

/* Up to when all that has arrived has been looked at. */
u64 rdgram_inbox_time(const struct rdgram_core *core)
{
	if (likely(!core->inbox.nr))
		return core->now;
	return list_first_entry(&core->inbox.arrivals, struct rdgram_arrival, node)->time;
}

void rdgram_stage_receive(struct rdgram_core *core)
{
	struct rdgram_arrival *arrival, *next;

	list_for_each_entry_safe(arrival, next, &core->inbox.arrivals, node) {
		if (arrival->ep->state == RDGRAM_EP_OPEN &&
		    !rdgram_input(arrival->ep, &arrival->in))
			break;
		rdgram_inbox_del(core, arrival);
		if (!rdgram_spend(core, 1))
			break;
	}
}
