// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Regions. Unlike other buffers, their memory is really there, until the run ends. */
#include <stdlib.h>

#include "sim.h"

static struct region *region_create(struct endpoint *endpoint, const struct call *call)
{
	struct region *region = zalloc(sizeof(*region) + call->offset + call->len);

	region->endpoint = endpoint;
	region->serial = ++sim.serial;
	region->memory = region->room + call->offset;
	region->len = call->len;
	region->flags = call->flags;
	region->absent = call->absent - 1;
	region->bad = call->bad - 1;
	for (u64 at = 0; at < region->len; at += PATTERN_SPAN)
		memcpy(region->memory + at, pattern(region->serial, at),
		       min_t(u64, region->len - at, PATTERN_SPAN));
	return region;
}

/* The region that has @key now. */
struct region *region_find(const struct endpoint *endpoint, u64 key)
{
	struct region *region;

	list_for_each_entry(region, &endpoint->host->regions, node)
		if (region->endpoint == endpoint && region->key == key && !region->withdrawn)
			return region;
	return NULL;
}

struct region *region_at(struct host *host, const u8 *address)
{
	struct region *region;

	list_for_each_entry(region, &host->regions, node)
		if ((uintptr_t)address - (uintptr_t)region->memory <= region->len)
			return region;
	expect(false, "a service's buffer is in no region");
}

static int register_status(const struct endpoint *endpoint, const struct call *call)
{
	const struct region *region;
	u32 count = 0;

	list_for_each_entry(region, &endpoint->host->regions, node)
		count += region->endpoint == endpoint && !region->withdrawn;
	if (endpoint->ep->status || count >= endpoint->config.max_regions)
		return endpoint->ep->status ?: -ENFILE;
	return call->flags & RDGRAM_REGION_KEY && region_find(endpoint, call->tag) ? -EEXIST : 0;
}

/* Its memory starts call->offset bytes past an aligned address. Returns NULL if it is refused. */
struct region *call_register(struct endpoint *endpoint, const struct call *call)
{
	struct rdgram_registration *registration;
	struct host *host = endpoint->host;
	struct region *region;
	int err;

	registration = rdgram_host_alloc_bytes(&host->core, sizeof(*registration), false);
	if (!registration)
		return NULL;
	region = region_create(endpoint, call);
	registration->base = region->memory;
	registration->len = region->len;
	registration->context = region->serial;
	registration->flags = region->flags;
	registration->key.key = call->tag;

	host_lock(host);
	err = rdgram_region_add(endpoint->ep, registration);
	expect(err == register_status(endpoint, call), "the registration gives %d", err);
	region->key = registration->key.key;
	trace(host, "registers %llu at port %u: key %#llx flags %#x len %llu: %d", region->serial,
	      endpoint->name.port, region->key, region->flags, region->len, err);
	if (err) {
		rdgram_host_free_bytes(&host->core, registration);
		free(region);
		region = NULL;
	} else {
		list_add_tail(&region->node, &host->regions);
	}
	host_unlock(host);
	return region;
}

/* Like the module, waits for the job under way. */
void call_deregister(struct region *region)
{
	struct rdgram_registration *registration;
	struct host *host = region->endpoint->host;

	trace(host, "deregisters %llu", region->serial);
	host_lock(host);
	registration = rdgram_region_find(region->endpoint->ep, region->key);
	expect(registration && registration->context == region->serial, "region %llu is lost",
	       region->serial);
	rdgram_region_withdraw(registration);
	region->withdrawn = true;
	while (!rdgram_region_clear(&host->core, registration))
		host_relax(host);
	host_unlock(host);
	worker_finish(host);
	rdgram_host_free_bytes(&host->core, registration);
	region->gone = true;
}

/* @endpoint has closed. */
void regions_forget(const struct endpoint *endpoint)
{
	struct region *region;

	list_for_each_entry(region, &endpoint->host->regions, node) {
		region->withdrawn |= region->endpoint == endpoint;
		region->gone |= region->endpoint == endpoint;
	}
}

/* What @region has to say to @message, which is a one-sided operation. */
int region_verdict(const struct region *region, const struct message *message)
{
	const struct access *access = message->access;

	if ((access->fetches && !(region->flags & RDGRAM_REGION_READ)) ||
	    (access->modifies && !(region->flags & RDGRAM_REGION_WRITE)))
		return -EACCES;
	if (message->len > region->len || access->offset > region->len - message->len)
		return -EOVERFLOW;
	if (access->width && (uintptr_t)(region->memory + access->offset) % access->width)
		return -EILSEQ;
	return 0;
}

void region_check_event(struct endpoint *endpoint, const struct rdgram_event *event)
{
	bool read = event->type == RDGRAM_EVENT_REGION_READ;
	struct region *region;

	list_for_each_entry(region, &endpoint->host->regions, node) {
		if (region->serial != event->context)
			continue;
		region->reported[read] += event->count;
		expect(region->endpoint == endpoint && region->flags & RDGRAM_REGION_EVENTS &&
		       !region->withdrawn && event->count &&
		       region->reported[read] <= region->served[read],
		       "region %llu reports %llu operations", region->serial, event->count);
		return;
	}
	expect(false, "an event names no region");
}

/* When all events have been read. */
void regions_audit(const struct host *host)
{
	const struct region *region;

	list_for_each_entry(region, &host->regions, node)
		expect(!(region->flags & RDGRAM_REGION_EVENTS) || region->withdrawn ||
		       (region->reported[0] >= region->succeeded[0] &&
			region->reported[1] >= region->succeeded[1]),
		       "the events of region %llu miss an operation", region->serial);
}
