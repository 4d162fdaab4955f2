// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Opening an endpoint, with errors that name the cure, and driving its queue. */
#include <netinet/in.h>
#include <sched.h>
#include <unistd.h>

#include "session.h"

/* Empty looks at the ring between one look at the clock and the next. */
#define SPINS		4096
#define POLL_NS		(100 * NSEC_PER_MSEC)

static const char *key_file;
static uint64_t peer_timeout, dscp;
static struct rdgram_addr also[RDGRAM_ADDRESSES_MAX - 1];
static size_t nr_also;

static void option_also(const struct cli_option *option, const char *text);

const struct cli_option session_options[] = {
	{ "key-file", 'k', "FILE", "talk only to peers that have the key in FILE",
	  option_text, &key_file, 0, 0 },
	{ "timeout", 't', "TIME", "give up on a peer that is silent this long (default 10s)",
	  option_duration, &peer_timeout, 100 * NSEC_PER_MSEC, 3600 * NSEC_PER_SEC },
	{ "dscp", 0, "N", "mark packets with this DSCP, from 0 to 63",
	  option_count, &dscp, 0, 63 },
	{ "also", 0, "ADDRESS", "use this local address too, with or without a port; repeatable",
	  option_also, NULL, 0, 0 },
	{}
};

static const char *address_problem(int err)
{
	switch (err) {
	case -EINVAL:
		return "write HOST:PORT, as in 192.0.2.1:7400, [2001:db8::1]:7400 or :7400";
	case -EPROTONOSUPPORT:
		return "the scheme must be udp:// or rdma://";
	case -ERANGE:
		return "the port must be at most 65535";
	case -ENODEV:
		return "no interface has the name after '%'; 'ip link' lists them";
	case -ENXIO:
		return "the host name is not known; check it, or give the IP address";
	case -EREMOTEIO:
		return "the host name could not be looked up; check DNS, or give the IP address";
	default:
		return rdgram_strerror(err);
	}
}

/* @err is from parsing @text into @addr. */
static void check_address(const struct rdgram_addr *addr, const char *text, int err)
{
	struct in6_addr ip;

	/* The other errors are of an address that is well formed, and might work elsewhere. */
	if (err == -EINVAL || err == -EPROTONOSUPPORT || err == -ERANGE)
		die_usage("bad address '%s': %s", text, address_problem(err));
	if (err)
		die("bad address '%s': %s", text, address_problem(err));

	memcpy(&ip, addr->ip, sizeof(ip));
	if (addr->family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&ip) && !addr->scope)
		die_usage("bad address '%s': a link-local address needs its interface, as in %s",
			  text, "[fe80::1%eth0]:7400");
	if (addr->family == AF_INET6 ? IN6_IS_ADDR_MULTICAST(&ip) :
				       IN_MULTICAST(ntohl(ip.s6_addr32[0])))
		die_usage("bad address '%s': it is a multicast address; give one host's", text);
}

void parse_address(struct rdgram_addr *addr, const char *text)
{
	check_address(addr, text, rdgram_addr_parse(addr, text));
}

/* With no port to tell apart, an IPv6 address needs no brackets. */
static int parse_without_port(struct rdgram_addr *addr, const char *text)
{
	const char *scheme_end = strstr(text, "://"), *host = scheme_end ? scheme_end + 3 : text;
	bool bare = strchr(host, ':') && *host != '[';
	char *whole;
	int err;

	if (asprintf(&whole, bare ? "%.*s[%s]:0" : "%.*s%s:0", (int)(host - text), text, host) < 0)
		whole = must(NULL);
	err = rdgram_addr_parse(addr, whole);
	free(whole);
	return err;
}

static void option_also(const struct cli_option *option, const char *text)
{
	struct rdgram_addr addr;
	int err;

	if (nr_also == ARRAY_SIZE(also))
		die_usage("--also can be given at most %zu times", nr_also);
	err = parse_without_port(&addr, text);
	check_address(&addr, text, err == -EINVAL ? rdgram_addr_parse(&addr, text) : err);
	if (!memcmp(addr.ip, &in6addr_any, sizeof(addr.ip)))
		die_usage("--also takes one address from 'rdgram devices', not '%s'", text);
	also[nr_also++] = addr;
}

const char *device_problem(int err)
{
	switch (err) {
	case -ENOENT:
		if (!access("/sys/class/misc/rdgram", F_OK))
			return "the node is missing; give the host's to this container";
		return "the rdgram module is not loaded; run 'sudo modprobe rdgram'";
	case -EACCES:
		return "permission denied; run 'sudo usermod -aG rdgram $USER' and log in again";
	case -EPERM:
		return "denied by a device policy; allow it for this container or service";
	case -EMFILE:
		return "too many queues or files are open; close some, or raise user_queues";
	default:
		return rdgram_strerror(err);
	}
}

static const char *bind_problem(int err, const struct rdgram_addr *addr)
{
	switch (err) {
	case -EADDRINUSE:
		return "the port is already in use; choose another, or stop what has it";
	case -EREMOTE:
		return "another user shares that port; run as that user, or choose another";
	case -EOPNOTSUPP:
		if (addr->link == RDGRAM_LINK_RDMA)
			return "a port on rdma:// cannot be shared; use udp://, or a port for each";
		return "the module is too old for --share; install this version's, and reload it";
	case -EADDRNOTAVAIL:
		return "this host does not have that address; 'rdgram devices' lists those it has";
	case -EACCES:
		return "permission denied; choose a port from 1024 up, or run as root";
	case -EAFNOSUPPORT:
		return "this host has IPv6 turned off; use an IPv4 address";
	case -E2BIG:
		return "the module is too old for --dscp; install this version's, and reload it";
	case -EDQUOT:
		if (addr->link == RDGRAM_LINK_RDMA)
			return "no more endpoints; close some, or raise user_endpoints or rdma.max";
		return "this user has too many endpoints; close some, or raise user_endpoints";
	case -EPROTONOSUPPORT:
		return "the module for that link is missing; run 'sudo modprobe rdgram_rdma'";
	case -EDESTADDRREQ:
		return "rdma:// cannot use a wildcard; give an address from 'rdgram devices'";
	case -ENODEV:
		if (addr->link == RDGRAM_LINK_RDMA)
			return "no RDMA device has that address; see 'rdgram devices'";
		return "there is no such interface; 'ip link' lists them";
	default:
		return rdgram_strerror(err);
	}
}

static size_t key_read(const char *path, char *key)
{
	int len = rdgram_key_read(path, key, RDGRAM_KEY_MAX);

	if (len == -ENODATA || len == -EFBIG)
		die("the key file %s is %s: a key has 1 to %d bytes, as from '%s'", path,
		    len == -EFBIG ? "too long" : "empty", RDGRAM_KEY_MAX, "openssl rand -hex 32");
	if (len < 0)
		die("cannot read the key file %s: %s", path, strerror(-len));
	return len;
}

static void add_address(const struct session *session, struct rdgram_addr addr)
{
	int err = rdgram_endpoint_add_address(session->queue, session->endpoint, &addr);

	if (err == -EOPNOTSUPP)
		die("the module is too old for --also; install this version's, and reload it");
	if (err)
		die("cannot bind %s: %s", addr_text(&addr).text, bind_problem(err, &addr));
}

void session_open(struct session *session, const struct rdgram_addr *local)
{
	struct rdgram_endpoint_info info = { .size = sizeof(info) };
	struct rdgram_endpoint_opts opts = session->endpoint_opts;
	char key[RDGRAM_KEY_MAX];
	int err;

	if (nr_also && (opts.flags & RDGRAM_ENDPOINT_SHARED))
		die_usage("a shared port has one path; leave out --share or --also");
	opts.size = sizeof(opts);
	opts.peer_timeout_ms = peer_timeout / NSEC_PER_MSEC;
	opts.dscp = dscp;
	if (key_file) {
		opts.key_len = key_read(key_file, key);
		opts.key = (uintptr_t)key;
	}

	session->queue_opts.size = sizeof(session->queue_opts);
	err = rdgram_queue_open(&session->queue, &session->queue_opts);
	if (err)
		die("cannot open /dev/rdgram: %s", device_problem(err));

	err = rdgram_endpoint_open(session->queue, local, &opts, &session->endpoint) ?:
	      rdgram_endpoint_query(session->queue, session->endpoint, &info);
	explicit_bzero(key, sizeof(key));
	if (err)
		die("cannot bind %s: %s", addr_text(local).text, bind_problem(err, local));
	for (size_t i = 0; i < nr_also; i++)
		add_address(session, also[i]);
	session->timeout = info.peer_timeout_ms * NSEC_PER_MSEC;
}

struct label session_listen(struct session *session, const struct rdgram_addr *local)
{
	struct rdgram_addr addr = *local;

	session_open(session, local);
	rdgram_endpoint_name(session->queue, session->endpoint, &addr);
	return addr_text(&addr);
}

void session_close(struct session *session, uint64_t deadline)
{
	rdgram_queue_close(session->queue, deadline);
	session->queue = NULL;
}

int session_submit(struct session *session, const struct rdgram_sqe *sqes, unsigned int count)
{
	int ret = rdgram_submit(session->queue, sqes, count);

	/* Reading its event has freed the peer. */
	if (ret == -ESTALE)
		return session->ended ?: ret;
	if (ret < 0)
		die("cannot submit an operation: %s", rdgram_strerror(ret));
	return ret;
}

int session_reap(struct session *session, struct rdgram_cqe *cqes, unsigned int count)
{
	int ret = rdgram_reap(session->queue, cqes, count);

	if (ret < 0)
		die("cannot reap completions: %s", rdgram_strerror(ret));
	return ret;
}

int session_sleep(struct session *session, uint64_t deadline)
{
	int ret = rdgram_wait(session->queue, RDGRAM_READY_COMPLETION | RDGRAM_READY_EVENT,
			      deadline);

	if (ret >= 0)
		return ret & RDGRAM_READY_WOKEN ? -EINTR : 0;
	if (ret != -ETIMEDOUT && ret != -EINTR)
		die("cannot wait for completions: %s", rdgram_strerror(ret));
	return ret;
}

int session_poll(struct session *session, struct rdgram_cqe *cqes, unsigned int count)
{
	uint64_t deadline = 0;

	do {
		for (int i = 0; i < SPINS; i++) {
			int ret = session_reap(session, cqes, count);

			if (ret)
				return ret;
		}
		/* The other end may be waiting for this very CPU. */
		sched_yield();
		deadline = deadline ?: rdgram_deadline(POLL_NS);
	} while (now() < deadline);
	return 0;
}

void session_read_events(struct session *session)
{
	struct rdgram_event event = { .size = sizeof(event) };
	char text[RDGRAM_EVENT_STRLEN];

	while (!rdgram_get_event(session->queue, &event)) {
		rdgram_event_format(&event, text, sizeof(text));

		switch (event.type) {
		case RDGRAM_EVENT_PEER_ENDED:
			/* The operations that fail with it do the reporting. */
			if (event.peer == session->peer)
				session->ended = event.status;
			break;
		case RDGRAM_EVENT_PEER_STALLED:
			if (event.stall != session->stall)
				complain("%s; still waiting", text);
			session->stall = event.stall;
			break;
		case RDGRAM_EVENT_ENDPOINT_ENDED:
			session->ended = event.status;
			break;
		}
	}
}

int session_send_verdict(struct session *session, uint64_t peer, const char *refusal)
{
	return rdgram_post_send(session->queue, peer, refusal, strnlen(refusal, VERDICT_MAX),
				TAG_VERDICT, RDGRAM_F_BUFFERED | RDGRAM_F_QUIET, 0);
}
