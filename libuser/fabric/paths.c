// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Endpoints with several addresses.
 *
 * With lists in FI_RDGRAM_IFACE or FI_RDGRAM_LINK an endpoint binds each address,
 * and the module stripes over them. With no settings on a host with several
 * networks it binds the wildcard, and each peer uses one that reaches it.
 *
 * Either way the reserved bytes of its name hold further addresses to try at
 * first contact: four of IPv4 or one of IPv6, with the name's link and port.
 */
#include <string.h>

#include "provider.h"

static size_t ip_len(const struct rdgram_addr *name)
{
	return name->family == AF_INET ? 4 : 16;
}

/* Returns false past the last. */
static bool further_address(const struct rdgram_addr *name, size_t index, struct rdgram_addr *addr)
{
	size_t len = ip_len(name);

	if ((index + 1) * len > sizeof(name->reserved))
		return false;
	*addr = (struct rdgram_addr){
		.link = name->link, .family = name->family, .port = name->port,
	};
	memcpy(addr->ip, (const char *)name->reserved + index * len, len);
	return !rdfi_addr_is_wildcard(addr);
}

/* Put @addr into @name, if it fits there. */
void rdfi_name_add(struct rdgram_addr *name, const struct rdgram_addr *addr)
{
	size_t index = 0, len = ip_len(name);
	struct rdgram_addr other;

	if (addr->link != name->link || addr->family != name->family || addr->port != name->port ||
	    addr->scope)
		return;
	while (further_address(name, index, &other))
		index++;
	if ((index + 1) * len <= sizeof(name->reserved))
		memcpy((char *)name->reserved + index * len, addr->ip, len);
}

/* Returns a status of rdgram's. An address that this host cannot use is passed over. */
int rdfi_name_look_up(struct rdfi_ep *ep, const struct rdgram_addr *name, uint64_t *handle)
{
	struct rdgram_addr addr = *name;
	int err;

	memset(addr.reserved, 0, sizeof(addr.reserved));
	err = rdgram_peer_lookup(ep->queue, ep->number, &addr, handle);
	if (err || !name->id || !(ep->features & RDGRAM_FEATURE_PATHS))
		return err;
	for (size_t i = 0; further_address(name, i, &addr); i++)
		rdgram_peer_add_address(ep->queue, *handle, &addr);
	return 0;
}

/* The port of the name if that is free, since only then can the name carry the address. */
static int bind_further(struct rdfi_ep *ep, struct rdgram_addr *addr)
{
	const struct rdfi_params *params = &ep->domain->params;
	int err;

	addr->port = ep->name.port;
	err = rdgram_endpoint_add_address(ep->queue, ep->number, addr);
	for (unsigned int port = params->first_port;
	     port <= params->last_port && (err == -EADDRINUSE || err == -EACCES); port++) {
		addr->port = port;
		err = rdgram_endpoint_add_address(ep->queue, ep->number, addr);
	}
	return err;
}

/* The job goes on without an address that cannot be had, and the log says why. */
static void add_address(struct rdfi_ep *ep, const char *iface, uint8_t link)
{
	struct rdfi_source source = { .addr = { .link = link, .family = ep->name.family } };
	int err;

	if (link == ep->name.link && !strcmp(iface, ep->domain->iface))
		return;
	memcpy(source.iface, iface, IF_NAMESIZE);
	if (rdfi_source_choose(&source, NULL))
		return;
	err = bind_further(ep, &source.addr);
	if (err)
		rdfi_log_no_bind(&source.addr, NULL, err);
	else
		rdfi_name_add(&ep->name, &source.addr);
}

/* A program that has chosen an interface or a link outside the lists gets only that. */
static bool is_listed(const struct rdfi_ep *ep)
{
	const struct rdfi_params *params = &ep->domain->params;
	bool listed = !params->iface_count;

	for (size_t i = 0; i < params->iface_count; i++)
		listed |= !strcmp(params->ifaces[i], ep->domain->iface);
	return listed && memchr(params->links, ep->name.link, params->link_count);
}

/* Bind each listed interface on each listed link. */
void rdfi_ep_add_addresses(struct rdfi_ep *ep)
{
	const struct rdfi_params *params = &ep->domain->params;

	if ((params->iface_count <= 1 && params->link_count == 1) || !is_listed(ep))
		return;
	if (!(ep->features & RDGRAM_FEATURE_PATHS)) {
		FI_WARN(&rdfi_provider, FI_LOG_EP_CTRL,
			"the module is too old for several interfaces or links; using the first\n");
		return;
	}
	for (size_t l = 0; l < params->link_count; l++) {
		if (!params->iface_count)
			add_address(ep, ep->domain->iface, params->links[l]);
		for (size_t i = 0; i < params->iface_count; i++)
			add_address(ep, params->ifaces[i], params->links[l]);
	}
}
