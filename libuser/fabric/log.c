// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What libfabric's log says of a failure or a limit: the address, the cause and the cure. */
#include <inttypes.h>

#include "provider.h"

#define WARN(subsystem, ...)	FI_WARN(&rdfi_provider, subsystem, __VA_ARGS__)

/* The text lasts to the end of the enclosing block. */
#define ADDR_TEXT(addr)		addr_text(addr, &(struct text){})

struct text {
	char buf[RDGRAM_ADDR_STRLEN];
};

static const char *addr_text(const struct rdgram_addr *addr, struct text *text)
{
	if (rdgram_addr_format(addr, text->buf, sizeof(text->buf)) < 0)
		return "a bad address";
	return text->buf;
}

static const char *queue_cure(int err)
{
	switch (-err) {
	case ENOENT:
		return "run 'modprobe rdgram', and give a container the device";
	case EACCES:
	case EPERM:
		return "give this user or container access to the device";
	case EMFILE:
		return "raise 'ulimit -n' or the module's user_queues";
	default:
		return "run 'rdgram doctor'";
	}
}

void rdfi_log_no_queue(int err)
{
	WARN(FI_LOG_FABRIC, "cannot open /dev/rdgram: %s; %s\n",
	     err == -ENOENT ? "the module is not loaded" : rdgram_strerror(err), queue_cure(err));
}

static const char *bind_cure(int err)
{
	switch (-err) {
	case EADDRINUSE:
	case EACCES:
		return "choose another port";
	case EDQUOT:
		return "raise the module's user_endpoints";
	case ENOMEM:
		return "raise the job's memory limit";
	case EPROTONOSUPPORT:
		return "install the module rdgram_rdma, or set FI_RDGRAM_LINK=udp";
	default:
		return "choose FI_RDGRAM_IFACE and FI_RDGRAM_LINK from 'rdgram devices'";
	}
}

/* @range is NULL unless the ports of FI_RDGRAM_PORTS were tried. */
void rdfi_log_no_bind(const struct rdgram_addr *addr, const struct rdfi_params *range, int err)
{
	if (range && (err == -EADDRINUSE || err == -EACCES))
		WARN(FI_LOG_EP_CTRL, "cannot bind %s to a port from %u to %u: %s; %s\n",
		     ADDR_TEXT(addr), range->first_port, range->last_port, rdgram_strerror(err),
		     "FI_RDGRAM_PORTS needs a free port for each endpoint of the host");
	else
		WARN(FI_LOG_EP_CTRL, "cannot bind %s: %s; %s\n", ADDR_TEXT(addr),
		     rdgram_strerror(err), bind_cure(err));
}

void rdfi_log_no_region(uint64_t key, int err)
{
	WARN(FI_LOG_MR, "cannot register a region with the key %#" PRIx64 ": %s\n", key,
	     err == -EEXIST ? "the key is in use" :
	     err == -ENFILE ? "too many regions; raise the module's max_regions" :
	     rdgram_strerror(err));
}

/* No interface has an address that fits @wanted. */
void rdfi_log_no_source(const struct rdfi_source *wanted)
{
	const struct rdgram_addr *addr = &wanted->addr;
	const char *any = addr->family == AF_INET ? "an IPv4 address" :
			  addr->family == AF_INET6 ? "an IPv6 address" : "an address";

	WARN(FI_LOG_FABRIC, "no interface%s%s is up and has %s; %s\n",
	     wanted->iface[0] ? " called " : "", wanted->iface,
	     rdfi_addr_is_wildcard(addr) ? any : ADDR_TEXT(addr),
	     "choose from 'rdgram devices', with FI_RDGRAM_IFACE or in the program");
}

static const char *contact_cure(int status)
{
	switch (-status) {
	case ECONNREFUSED:
		return "start it, or set FI_RDGRAM_PORTS to ports that the firewall admits";
	case EKEYREJECTED:
		return "give both the same FI_RDGRAM_KEY or FI_RDGRAM_KEY_FILE";
	case EBUSY:
		return "raise FI_RDGRAM_MAX_PEERS or the memory limit there";
	case EPROTONOSUPPORT:
		return "load the same release of the module on both hosts";
	default:
		return "set FI_RDGRAM_IFACE to a shared network, and FI_RDGRAM_PORTS to open ports";
	}
}

void rdfi_log_unreached(const struct rdfi_ep *ep, const struct rdgram_event *event)
{
	WARN(FI_LOG_EP_DATA, "cannot reach %s from %s: %s; %s\n", ADDR_TEXT(&event->addr),
	     ADDR_TEXT(&ep->name), rdgram_strerror(event->status), contact_cure(event->status));
}

/* Returns NULL if no setting would help. */
static const char *event_cure(const struct rdgram_event *event)
{
	if (event->type == RDGRAM_EVENT_PEER_LIMIT)
		return "raise FI_RDGRAM_MAX_PEERS or the memory limit";
	if (event->type == RDGRAM_EVENT_PEER_ENDED && event->status == -EHOSTDOWN)
		return "FI_RDGRAM_TIMEOUT sets how long it may be silent";
	if (event->type != RDGRAM_EVENT_PEER_STALLED)
		return NULL;

	switch (event->stall) {
	case RDGRAM_STALL_NO_RECEIVE:
		return event->count ? "raise FI_RDGRAM_MAX_ENVELOPES or the memory limit there" :
				      "raise FI_RDGRAM_BUDGET or the memory limit there";
	case RDGRAM_STALL_NO_MEMORY:
		return "raise the job's memory limit";
	default:
		return NULL;
	}
}

void rdfi_log_event(const struct rdgram_event *event)
{
	const char *cure = event_cure(event);
	char text[RDGRAM_EVENT_STRLEN];

	if (rdgram_event_format(event, text, sizeof(text)) < 0)
		return;
	if (event->status == -EPIPE && !event->count)
		FI_INFO(&rdfi_provider, FI_LOG_EP_DATA, "%s\n", text);
	else
		WARN(FI_LOG_EP_DATA, "%s%s%s\n", text, cure ? "; " : "", cure ?: "");
}

/* A refused call is repeated in a loop, so an endpoint names each limit only once. */
void rdfi_log_limit(struct rdfi_ep *ep, enum rdfi_limit limit)
{
	static const char * const names[][2] = {
		[RDFI_LIMIT_TX] = { "pending sends", "FI_RDGRAM_TX_SIZE" },
		[RDFI_LIMIT_PEER_TX] = { "sends pending to one peer", "FI_RDGRAM_PEER_TX_SIZE" },
		[RDFI_LIMIT_RX] = { "posted receives", "FI_RDGRAM_RX_SIZE" },
		[RDFI_LIMIT_WINDOW] = { "bytes injected for one peer", "FI_RDGRAM_WINDOW" },
		[RDFI_LIMIT_PEERS] = { "peers", "FI_RDGRAM_MAX_PEERS" },
	};
	struct rdgram_endpoint_info info = { .size = sizeof(info) };
	size_t values[ARRAY_SIZE(names)];

	if (ep->limits_logged & (1U << limit))
		return;
	ep->limits_logged |= 1U << limit;

	rdgram_endpoint_query(ep->queue, ep->number, &info);
	values[RDFI_LIMIT_TX] = ep->tx.size;
	values[RDFI_LIMIT_PEER_TX] = ep->peer_tx_size;
	values[RDFI_LIMIT_RX] = ep->rx.size;
	values[RDFI_LIMIT_WINDOW] = info.window;
	values[RDFI_LIMIT_PEERS] = info.max_peers;
	WARN(FI_LOG_EP_DATA, "%s has reached its limit of %zu %s; %s sets it\n",
	     ADDR_TEXT(&ep->name), values[limit], names[limit][0], names[limit][1]);
}

/*
 * The kernel has refused @sqe with -EAGAIN, and does not say for which limit.
 * That of reads and atomics is met in normal use, and has no setting.
 */
void rdfi_log_send_refused(struct rdfi_ep *ep, const struct rdgram_sqe *sqe)
{
	struct rdgram_endpoint_info info = { .size = sizeof(info) };
	struct rdgram_peer_info peer = { .size = sizeof(peer) };

	if (!sqe->peer || !fi_log_enabled(&rdfi_provider, FI_LOG_WARN, FI_LOG_EP_DATA) ||
	    rdgram_peer_query(ep->queue, sqe->peer, &peer) ||
	    rdgram_endpoint_query(ep->queue, ep->number, &info))
		return;

	if (peer.sends >= ep->peer_tx_size)
		rdfi_log_limit(ep, peer.sends < ep->tx.size ? RDFI_LIMIT_PEER_TX : RDFI_LIMIT_TX);
	else if ((sqe->flags & RDGRAM_F_BUFFERED) &&
		 (peer.sends + 1ULL) * ep->inject_size > info.window)
		rdfi_log_limit(ep, RDFI_LIMIT_WINDOW);
	else if (sqe->opcode == RDGRAM_OP_SEND || sqe->opcode == RDGRAM_OP_WRITE)
		rdfi_log_limit(ep, RDFI_LIMIT_TX);
}
