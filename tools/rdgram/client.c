// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What send, ping and perf share: reaching a server, and waiting for it. */
#include <endian.h>
#include <unistd.h>

#include "session.h"

#define RETRY_US	100000
/* Lets the kernel's peer timeout, which knows the cause, come before ours. */
#define TIMEOUT_SLACK	NSEC_PER_SEC
/* On top of the timeout, data gets the time that it would take at 1 MB/s. */
#define NSEC_PER_BYTE	1000

static uint64_t listen_wait = 2 * NSEC_PER_SEC;

const struct cli_option client_options[] = {
	{ "wait", 'w', "TIME", "keep trying this long while nobody listens (default 2s)",
	  option_duration, &listen_wait, 0, 0 },
	{}
};

void client_report(const struct session *session, int status)
{
	/* An older server passes over the request for a region. */
	bool old = status == -ENOKEY || status == -EOPNOTSUPP;

	complain("%s: %s", session->name.text,
		 old ? "its module or its 'rdgram serve' is too old for one-sided operations" :
		       rdgram_strerror(status));
}

static __noreturn void die_unconnected(const struct session *session, int status, bool stream)
{
	const char *name = session->name.text, *cause = rdgram_strerror(status);

	switch (status) {
	case -ECONNREFUSED:
		die("%s: connection refused: nobody listens there; start 'rdgram %s' first", name,
		    stream ? "recv" : "serve");
	case -EBUSY:
		die("%s refused: %s", name,
		    stream ? "the receiver is busy with another sender; try again later" : cause);
	case -EKEYREJECTED:
		die("%s: %s; give both the same --key-file", name, cause);
	case -EHOSTUNREACH:
	case -EHOSTDOWN:
		die("%s: %s; check the address, the route and any firewall", name, cause);
	default:
		die("%s: %s", name, cause);
	}
}

int client_expect_verdict(struct session *session, char *verdict)
{
	memset(verdict, 0, VERDICT_MAX + 1);
	return rdgram_post_recv(session->queue, session->endpoint, session->peer, verdict,
				VERDICT_MAX, TAG_VERDICT, 0, 0, 0);
}

/* Returns the status of the verdict's receive, which fails if the peer ends. */
static int await_verdict(struct session *session, bool patient)
{
	uint64_t deadline = rdgram_deadline(session->timeout + TIMEOUT_SLACK);
	struct rdgram_cqe cqe;

	for (;;) {
		while (session_reap(session, &cqe, 1))
			if (cqe.opcode == RDGRAM_OP_RECV || cqe.status == -EREMCHG)
				return cqe.status == -EMSGSIZE ? 0 : cqe.status;

		if (rdgram_wait(session->queue, RDGRAM_READY_COMPLETION, deadline) != -ETIMEDOUT)
			continue;
		if (!patient)
			die("%s does not answer: it is stopped, or it is not 'rdgram serve'",
			    session->name.text);
		complain("%s does not answer: it is stopped, or it is not 'rdgram recv'; %s",
			 session->name.text, "still waiting");
		deadline = RDGRAM_FOREVER;
	}
}

static int greet(struct session *session, const struct rdgram_addr *remote,
		 const struct hello *hello, char *verdict)
{
	const struct hello wire = {
		.service = htole32(hello->service),
		.flags = htole32(hello->flags),
		.size = htole64(hello->size),
		.echoes = htole64(hello->echoes),
		.count = htole64(hello->count),
		.key = htole64(hello->key),
	};

	return rdgram_peer_lookup(session->queue, session->endpoint, remote, &session->peer) ?:
	       client_expect_verdict(session, verdict) ?:
	       rdgram_post_send(session->queue, session->peer, &wire, sizeof(wire), TAG_HELLO,
				RDGRAM_F_QUIET, 0) ?:
	       await_verdict(session, hello->service == SERVICE_STREAM);
}

static void forget_peer(struct session *session)
{
	struct rdgram_cqe cqe;

	rdgram_discard(session->queue, session->endpoint, session->peer, NULL);
	while (session_reap(session, &cqe, 1))
		;
}

void client_connect(struct session *session, const char *text, const struct hello *hello)
{
	bool stream = hello->service == SERVICE_STREAM;
	struct rdgram_addr remote, local;
	char verdict[VERDICT_MAX + 1];
	uint64_t deadline;
	int err;

	parse_address(&remote, text);
	session->name = addr_text(&remote);
	err = remote.port ? rdgram_addr_local(&local, &remote) : -EDESTADDRREQ;
	if (err == -EDESTADDRREQ)
		die_usage("bad address '%s': name the server's host and port, as in 192.0.2.1:7400",
			  text);
	if (err)
		die_unconnected(session, err, stream);
	session_open(session, &local);

	/* The two ends often start together, and a server that drains may have a successor. */
	deadline = rdgram_deadline(listen_wait);
	for (;;) {
		err = greet(session, &remote, hello, verdict);
		if ((err != -ECONNREFUSED && err != -EREMCHG) || now() >= deadline)
			break;
		forget_peer(session);
		usleep(RETRY_US);
	}
	if (err)
		die_unconnected(session, err, stream);
	if (*verdict)
		die("%s refused: %s", session->name.text, verdict);
}

static int sleep_for_completions(struct session *session, struct rdgram_cqe *cqes,
				 unsigned int count, uint64_t bytes)
{
	uint64_t limit = session->timeout + TIMEOUT_SLACK + bytes * NSEC_PER_BYTE;
	uint64_t deadline = rdgram_deadline(limit);
	int ret;

	while (!(ret = session_reap(session, cqes, count))) {
		session_read_events(session);
		ret = session_sleep(session, deadline);
		if (ret == -ETIMEDOUT)
			complain("%s has not answered for %s: its host is up, but the server is %s",
				 session->name.text, duration_text(limit).text, "stalled");
		if (ret)
			break;
	}
	return ret;
}

int client_await(struct session *session, struct rdgram_cqe *cqes, unsigned int count,
		 uint64_t bytes, bool poll)
{
	int ret = poll ? session_poll(session, cqes, count) : 0;

	if (!ret)
		ret = sleep_for_completions(session, cqes, count, bytes);

	for (int i = 0; i < ret; i++) {
		if (cqes[i].status) {
			client_report(session, cqes[i].status);
			return cqes[i].status;
		}
	}
	return ret;
}

int client_round_trip(struct session *session, const void *out, void *in, size_t size, bool poll)
{
	const struct rdgram_sqe sqes[] = {
		{ .opcode = RDGRAM_OP_RECV, .flags = RDGRAM_F_TAGGED,
		  .peer = session->peer, .buf = (uintptr_t)in, .len = size, .tag = TAG_PROBE },
		{ .opcode = RDGRAM_OP_SEND, .flags = RDGRAM_F_TAGGED | RDGRAM_F_QUIET,
		  .peer = session->peer, .buf = (uintptr_t)out, .len = size, .tag = TAG_PROBE },
	};
	struct rdgram_cqe cqe;
	int ret = session_submit(session, sqes, ARRAY_SIZE(sqes));

	/* The send was refused: alone, it says why. */
	if (ret == 1)
		ret = session_submit(session, &sqes[1], 1);
	if (ret < 0) {
		client_report(session, ret);
		return ret;
	}

	ret = client_await(session, &cqe, 1, 2 * size, poll);
	if (ret < 0)
		return ret;
	if (cqe.len != size) {
		complain("%s answered %zu bytes with %llu", session->name.text, size, cqe.len);
		return -EPROTO;
	}
	return 0;
}

void *probe_alloc(size_t size)
{
	unsigned char *probe = must(aligned_alloc(4 * KIB, (size / (4 * KIB) + 1) * 4 * KIB));

	for (size_t i = 0; i < size; i++)
		probe[i] = i;
	return probe;
}
