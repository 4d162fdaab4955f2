// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Addresses, statuses and events as text, with no use of stdio or the locale. */
#include <arpa/inet.h>
#include <errno.h>
#include <net/if.h>
#include <string.h>

#include <rdgram.h>

/* @len goes on counting past @size, so that one check at the end will do. */
struct text {
	char *buf;
	size_t size;
	size_t len;
};

static void put_char(struct text *text, char c)
{
	if (text->len + 1 < text->size)
		text->buf[text->len] = c;
	text->len++;
}

static void put(struct text *text, const char *string)
{
	while (*string)
		put_char(text, *string++);
}

static void put_number(struct text *text, uint64_t number)
{
	uint64_t unit = 1;

	while (number / unit >= 10)
		unit *= 10;
	for (; unit; unit /= 10)
		put_char(text, '0' + number / unit % 10);
}

static void put_count(struct text *text, uint64_t count, const char *one, const char *many)
{
	if (!count)
		return;
	put(text, "; ");
	put_number(text, count);
	put(text, count == 1 ? one : many);
}

static int finish(struct text *text)
{
	if (text->size)
		text->buf[text->len < text->size ? text->len : text->size - 1] = '\0';
	return text->len < text->size ? (int)text->len : -ENOSPC;
}

/* An interface may have almost any bytes in its name; its index is always safe. */
static void put_zone(struct text *text, uint32_t scope)
{
	char name[IF_NAMESIZE];
	const char *c = if_indextoname(scope, name);

	while (c && *c > ' ' && *c <= '~')
		c++;
	put_char(text, '%');
	if (c && !*c)
		put(text, name);
	else
		put_number(text, scope);
}

static int put_addr(struct text *text, const struct rdgram_addr *addr)
{
	char ip[INET6_ADDRSTRLEN];

	if (addr->link != RDGRAM_LINK_UDP && addr->link != RDGRAM_LINK_RDMA)
		return -EPROTONOSUPPORT;
	if (!inet_ntop(addr->family, addr->ip, ip, sizeof(ip)))
		return -EAFNOSUPPORT;

	put(text, addr->link == RDGRAM_LINK_UDP ? "udp://" : "rdma://");
	if (addr->family == AF_INET) {
		put(text, ip);
	} else {
		put_char(text, '[');
		put(text, ip);
		if (addr->scope)
			put_zone(text, addr->scope);
		put_char(text, ']');
	}
	put_char(text, ':');
	put_number(text, addr->port);
	return 0;
}

int rdgram_addr_format(const struct rdgram_addr *addr, char *buf, size_t size)
{
	struct text text = { .buf = buf, .size = size };
	int err = put_addr(&text, addr);
	int len = finish(&text);

	return err ?: len;
}

static const struct {
	int error;
	const char *sentence;
} sentences[] = {
	{ 0,			"success" },

	/* Why a peer ends */
	{ EPIPE,		"the peer closed its endpoint or discarded this one" },
	{ EOWNERDEAD,		"the peer's process died" },
	{ ECONNREFUSED,		"nobody listens at the peer's address" },
	{ EBUSY,		"the peer is busy: it has reached its limit of peers" },
	{ EHOSTUNREACH,		"the peer's host is unreachable" },
	{ EHOSTDOWN,		"the peer timed out: its host or the link is down" },
	{ ECONNRESET,		"the peer restarted, or no longer knows this conversation" },
	{ EKEYREJECTED,		"the two endpoints do not have the same key" },
	{ EPROTONOSUPPORT,	"the link or the peer's wire version is not supported" },
	{ ENOTUNIQ,		"that endpoint is already a peer under another address" },
	{ EREMCHG,		"the peer is draining, and takes nothing new: reconnect" },
	{ ENODEV,		"the local device does not exist or was removed" },

	/* Operations */
	{ EMSGSIZE,		"the message is too long: it was truncated, or a pool claimed it" },
	{ ENOMSG,		"no message matches" },
	{ ECANCELED,		"the operation was cancelled" },
	{ EFAULT,		"a buffer is not in accessible memory" },
	{ ECONNABORTED,		"the sender cancelled the message, or could not read its buffer" },
	{ EALREADY,		"the send is already being cancelled" },
	{ EXFULL,		"the pool is full, and takes no more messages" },
	{ EDOM,			"the pool is empty, or smaller than its minimum" },
	{ EOPNOTSUPP,		"the link, the module or the peer's module cannot do that" },
	{ EAGAIN,		"a limit is reached or nothing is ready: try again" },
	{ ENOBUFS,		"too many completions or interrupted sends are uncollected" },
	{ ETOOMANYREFS,		"the posted receives have too many different ignore masks" },
	{ ETIMEDOUT,		"the deadline passed" },
	{ EINPROGRESS,		"the message is still arriving" },
	{ EINTR,		"the wait was interrupted" },
	{ EINVAL,		"an argument is malformed or out of range" },
	{ E2BIG,		"a struct sets a field that this version does not know" },
	{ EBADF,		"the queue has no such endpoint" },
	{ ESTALE,		"the queue has no such peer: it ended or was discarded" },
	{ ENOMEM,		"there is not enough memory" },
	{ ENOSPC,		"the text does not fit the buffer" },

	/* Regions */
	{ ENOKEY,		"no region has that key" },
	{ EOVERFLOW,		"the bytes are outside the region, or a number is too large" },
	{ EILSEQ,		"the words of the atomic are not aligned in the region's memory" },
	{ EEXIST,		"another region of the endpoint has that key" },
	{ ENFILE,		"the limit of regions, or the system's of files, is reached" },
	{ EPROTO,		"the peer broke the protocol's rules" },

	/* Queues and endpoints */
	{ ENOENT,		"no operation matches, or the rdgram module is not loaded" },
	{ EACCES,		"permission for the device, the address or the region is denied" },
	{ EPERM,		"the queue belongs to another process, or policy forbids it" },
	{ ESHUTDOWN,		"the queue is shut down" },
	{ EMFILE,		"the limit of queues or open files is reached" },
	{ EDQUOT,		"the user's limit of endpoints, or rdma.max, is reached" },
	{ EUSERS,		"the endpoint's limit of peers is reached" },
	{ ENODATA,		"the key file is empty" },
	{ EFBIG,		"the key in the file is longer than 1024 bytes" },

	/* Addresses */
	{ EADDRINUSE,		"the address and port are already in use" },
	{ EREMOTE,		"the port is shared, but by another user" },
	{ EMLINK,		"the port is already shared by 256 endpoints" },
	{ EADDRNOTAVAIL,	"the address is not one of this host's" },
	{ EAFNOSUPPORT,		"the address is of a link or family that cannot be used here" },
	{ EDESTADDRREQ,		"a specific address and port are needed, not a wildcard" },
	{ ESOCKTNOSUPPORT,	"the RDMA adapter has no unreliable datagrams: use udp://" },
	{ EPFNOSUPPORT,		"the RDMA adapter's driver has no kernel verbs: use udp://" },
	{ EXDEV,		"an endpoint or a peer has from 1 to 8 addresses" },
	{ ERANGE,		"the port is above 65535" },
	{ ENXIO,		"the host name is not known" },
	{ EREMOTEIO,		"the host name could not be looked up" },
};

const char *rdgram_strerror(int status)
{
	for (size_t i = 0; i < sizeof(sentences) / sizeof(sentences[0]); i++)
		if (status == -sentences[i].error || status == sentences[i].error)
			return sentences[i].sentence;

#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 32
	/* Unlike strerror(), this is constant and does not read the environment. */
	if (status > -4096)
		return strerrordesc_np(status < 0 ? -status : status) ?: "unknown status";
#endif
	return "unknown status";
}

static const char *stall_sentence(const struct rdgram_event *event)
{
	switch (event->stall) {
	case RDGRAM_STALL_NO_RECEIVE:
		if (event->count)
			return "it has no receive posted and is at its limit of envelopes";
		return "it has no receive posted and its budget is full";
	case RDGRAM_STALL_NO_ACK:
		return "it sends no acknowledgements";
	case RDGRAM_STALL_NO_MEMORY:
		return "one end is out of memory";
	case RDGRAM_STALL_PAGE_FAULT:
		return "a buffer at one end is stuck in a page fault";
	default:
		return "the cause is not known";
	}
}

static void put_subject(struct text *text, const char *noun, const struct rdgram_event *event,
			uint64_t handle)
{
	put(text, noun);
	if (put_addr(text, &event->addr))
		put_number(text, handle);
}

int rdgram_event_format(const struct rdgram_event *event, char *buf, size_t size)
{
	struct text text = { .buf = buf, .size = size };

	switch (event->type) {
	case RDGRAM_EVENT_PEER_ENDED:
		put_subject(&text, "peer ", event, event->peer);
		put(&text, " ended: ");
		put(&text, rdgram_strerror(event->status));
		put_count(&text, event->count, " send failed", " sends failed");
		put_count(&text, event->messages, " message can still be received",
			  " messages can still be received");
		break;
	case RDGRAM_EVENT_PEER_STALLED:
		put_subject(&text, "peer ", event, event->peer);
		put(&text, " is stalled: ");
		put(&text, stall_sentence(event));
		break;
	case RDGRAM_EVENT_PEER_LIMIT:
		put_subject(&text, "endpoint ", event, event->endpoint);
		put(&text, " is at its limit of peers");
		put_count(&text, event->count, " handshake was refused",
			  " handshakes were refused");
		break;
	case RDGRAM_EVENT_ENDPOINT_ENDED:
		put_subject(&text, "endpoint ", event, event->endpoint);
		put(&text, " ended: ");
		put(&text, rdgram_strerror(event->status));
		break;
	case RDGRAM_EVENT_ENDPOINT_DRAINED:
		put_subject(&text, "endpoint ", event, event->endpoint);
		put(&text, " is drained");
		break;
	case RDGRAM_EVENT_REGION_READ:
	case RDGRAM_EVENT_REGION_WRITTEN:
		put_subject(&text, "a region of endpoint ", event, event->endpoint);
		put(&text, event->type == RDGRAM_EVENT_REGION_READ ? " was read" : " was written");
		put_count(&text, event->count, " operation", " operations");
		break;
	case RDGRAM_EVENT_PATH_UP:
	case RDGRAM_EVENT_PATH_DOWN:
		put_subject(&text, "a path to ", event, event->peer);
		put(&text, event->type == RDGRAM_EVENT_PATH_UP ? " is up" : " is down");
		break;
	default:
		put(&text, "event of unknown type ");
		put_number(&text, event->type);
	}
	return finish(&text);
}

const char *rdgram_version(void)
{
	return RDGRAM_VERSION;
}
