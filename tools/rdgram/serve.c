// SPDX-License-Identifier: GPL-2.0 OR MIT
/* rdgram serve: the other end of ping and perf. */
#include <endian.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "session.h"

#define CLIENTS_MAX	16384
/* The buffers of all clients together. */
#define MEMORY_MAX	(2 * PROBE_MAX)
#define OPERATIONS_MAX	(1U << 20)
#define REAP_MAX	256
#define HELLO_COOKIE	UINT64_MAX

/*
 * A client's operations carry its index as their cookie. It always has a
 * receive posted, whose failure tells that it has gone.
 */
struct client {
	uint64_t peer;		/* 0 while the place is free */
	bool polls;
	bool has_region;	/* over @buf */
	uint64_t key;
	void *buf;		/* for all of its probes, which nobody reads */
	size_t size;
	uint64_t echoes;	/* still to give */
	uint64_t count;		/* probes still to count after those */
	unsigned int batch;
	unsigned int owed;	/* receives to post */
};

struct server {
	struct session session;
	struct hello hello;
	struct client clients[CLIENTS_MAX];
	uint64_t memory;
	bool polling;
	struct rdgram_sqe sqes[BATCH_MAX + 1];

	int signals;
	atomic_ullong stop_at;		/* once a drain has begun, the latest */
	uint64_t last;			/* once it is done, the completions to reap */
};

static bool share;

static const struct cli_option options[] = {
	{ "share", 0, NULL, "share the port with others of this user that have this option",
	  option_flag, &share, 0, 0 },
	{}
};

static void take_events(struct server *server)
{
	struct rdgram_event event = { .size = sizeof(event) };
	struct session *session = &server->session;
	char text[RDGRAM_EVENT_STRLEN];

	while (!rdgram_get_event(session->queue, &event)) {
		rdgram_event_format(&event, text, sizeof(text));
		if (event.type == RDGRAM_EVENT_ENDPOINT_ENDED)
			die("%s", text);
		if (event.type == RDGRAM_EVENT_ENDPOINT_DRAINED)
			server->last = event.position;
		else if (event.status != -EPIPE)
			complain("%s", text);
		if (event.type == RDGRAM_EVENT_PEER_ENDED)
			rdgram_discard(session->queue, session->endpoint, event.peer, NULL);
	}
}

/* An empty mapping is not allowed. */
static size_t buffer_size(const struct client *client)
{
	return client->size ?: 1;
}

/* A peer's sends can fail before its event is queued, and the discard then drops that. */
static void report_ending(struct session *session, uint64_t peer)
{
	struct rdgram_peer_info info = { .size = sizeof(info) };

	if (!rdgram_peer_query(session->queue, peer, &info) && info.status && info.status != -EPIPE)
		complain("peer %s ended: %s", addr_text(&info.addr).text,
			 rdgram_strerror(info.status));
}

static void client_drop(struct server *server, struct client *client)
{
	report_ending(&server->session, client->peer);
	/* From here on the buffer is ours, and late completions name no client's peer. */
	rdgram_discard(server->session.queue, server->session.endpoint, client->peer, NULL);
	if (client->has_region)
		rdgram_region_deregister(server->session.queue, server->session.endpoint,
					 client->key);
	munmap(client->buf, buffer_size(client));
	server->memory -= client->size;
	if (client->polls)
		server->polling = false;
	client->peer = 0;
}

/* Post up to a batch of the receives owed, and with them a reply if @len is not negative. */
static bool client_post(struct server *server, struct client *client, ssize_t len)
{
	unsigned int count = client->owed < BATCH_MAX ? client->owed : BATCH_MAX;
	struct rdgram_sqe sqe = {
		.opcode = RDGRAM_OP_RECV,
		.flags = RDGRAM_F_TAGGED,
		.cookie = client - server->clients,
		.peer = client->peer,
		.buf = (uintptr_t)client->buf,
		.len = client->size,
		.tag = TAG_PROBE,
	};

	for (unsigned int i = 0; i < count; i++)
		server->sqes[i] = sqe;
	client->owed -= count;

	if (len >= 0) {
		sqe.opcode = RDGRAM_OP_SEND;
		sqe.flags |= RDGRAM_F_QUIET;
		sqe.len = len;
		server->sqes[count++] = sqe;
	}
	return rdgram_submit(server->session.queue, server->sqes, count) == (int)count;
}

static bool client_take_probe(struct server *server, struct client *client, size_t len)
{
	server->polling |= client->polls;
	client->owed++;

	if (client->echoes) {
		client->echoes--;
		return client_post(server, client, len);
	}
	if (!client->count || len != client->size)
		return false;
	if (!--client->count)
		return client_post(server, client, 0);
	return client->owed < client->batch || client_post(server, client, -1);
}

/* These two return why not, or "". */
static const char *client_register(struct session *session, struct client *client, uint64_t key)
{
	struct rdgram_region region = {
		.size = sizeof(region),
		.flags = RDGRAM_REGION_READ | RDGRAM_REGION_WRITE | RDGRAM_REGION_KEY,
		.endpoint = session->endpoint,
		.addr = (uintptr_t)client->buf,
		.len = client->size,
		.key = key,
	};
	int err = rdgram_region_register(session->queue, &region);

	if (err == -EOPNOTSUPP)
		return "its module is too old for one-sided operations";
	client->has_region = !err;
	client->key = key;
	return err ? rdgram_strerror(err) : "";
}

static const char *client_add(struct server *server, uint64_t peer)
{
	const struct hello *hello = &server->hello;
	struct client *client = server->clients;
	uint64_t size = le64toh(hello->size);
	const char *refusal = "";

	if (le32toh(hello->service) != SERVICE_TEST)
		return "it is 'rdgram serve', which answers only 'rdgram ping' and 'rdgram perf'";
	if (size > PROBE_MAX)
		return "the messages are too large";
	while (client < server->clients + CLIENTS_MAX && client->peer)
		client++;
	if (client == server->clients + CLIENTS_MAX || server->memory + size > MEMORY_MAX)
		return "it is busy with other tests; try again later";

	*client = (struct client){
		.polls = le32toh(hello->flags) & HELLO_POLL,
		.size = size,
		.echoes = le64toh(hello->echoes),
		.count = le64toh(hello->count),
		.batch = stream_batch(size),
		.owed = hello->count ? stream_depth(size) : 1,
	};
	client->buf = mmap(NULL, buffer_size(client), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (client->buf == MAP_FAILED)
		return "it has no memory for messages of that size";
	if (le32toh(hello->flags) & HELLO_REGION)
		refusal = client_register(&server->session, client, le64toh(hello->key));
	if (*refusal) {
		munmap(client->buf, buffer_size(client));
		return refusal;
	}
	client->peer = peer;
	server->memory += size;

	while (client->owed) {
		if (!client_post(server, client, -1)) {
			client_drop(server, client);
			break;
		}
	}
	return "";
}

static void await_hello(struct server *server)
{
	struct session *session = &server->session;
	int err;

	server->hello = (struct hello){};
	err = rdgram_post_recv(session->queue, session->endpoint, RDGRAM_ANY_PEER, &server->hello,
			       sizeof(server->hello), TAG_HELLO, 0, 0, HELLO_COOKIE);
	if (err)
		die("cannot wait for clients: %s", rdgram_strerror(err));
}

static void take_hello(struct server *server, const struct rdgram_cqe *cqe)
{
	if (!cqe->peer)
		die("cannot wait for clients: %s", rdgram_strerror(cqe->status));
	if (!cqe->status || cqe->status == -EMSGSIZE)
		session_send_verdict(&server->session, cqe->peer, client_add(server, cqe->peer));
	await_hello(server);
}

static void take_completion(struct server *server, const struct rdgram_cqe *cqe)
{
	struct client *client;

	if (cqe->cookie == HELLO_COOKIE) {
		take_hello(server, cqe);
		return;
	}
	client = &server->clients[cqe->cookie];
	if (!client->peer || client->peer != cqe->peer)
		return;
	if (cqe->status || !client_take_probe(server, client, cqe->len))
		client_drop(server, client);
}

/* In a thread, so that the server can poll, or sleep in its queue alone. */
static void *drain_on_sigterm(void *arg)
{
	struct server *server = arg;
	struct session *session = &server->session;
	struct signalfd_siginfo info;
	int err;

	if (read(server->signals, &info, sizeof(info)) != sizeof(info))
		die("cannot wait for signals: %s", strerror(errno));
	err = rdgram_endpoint_drain(session->queue, session->endpoint);
	if (err)
		complain("cannot drain: %s", rdgram_strerror(err));
	/* By then any client that does not answer has ended. */
	server->stop_at = rdgram_deadline(err ? 0 : session->timeout + NSEC_PER_SEC);
	rdgram_wake(session->queue);
	return NULL;
}

static void watch_sigterm(struct server *server, pthread_t *thread)
{
	sigset_t set;
	int err;

	sigemptyset(&set);
	sigaddset(&set, SIGTERM);
	sigprocmask(SIG_BLOCK, &set, NULL);
	server->signals = signalfd(-1, &set, SFD_CLOEXEC);
	if (server->signals < 0)
		die("cannot wait for signals: %s", strerror(errno));
	err = pthread_create(thread, NULL, drain_on_sigterm, server);
	if (err)
		die("cannot start a thread: %s", strerror(err));
}

static void serve(struct server *server)
{
	struct session *session = &server->session;
	struct rdgram_cqe cqes[REAP_MAX];

	await_hello(server);
	while (rdgram_reaped(session->queue) < server->last) {
		int count = server->polling ? session_poll(session, cqes, REAP_MAX) :
					      session_reap(session, cqes, REAP_MAX);

		for (int i = 0; i < count; i++)
			take_completion(server, &cqes[i]);
		take_events(server);
		if (count || rdgram_reaped(session->queue) >= server->last)
			continue;

		server->polling = false;
		if (session_sleep(session, server->stop_at) == -ETIMEDOUT) {
			complain("stopping before the drain is done: messages may be left unread");
			return;
		}
	}
}

static int run(char **args)
{
	static struct server server = { .stop_at = RDGRAM_FOREVER, .last = UINT64_MAX };
	struct rdgram_addr addr;
	struct label name;
	pthread_t thread;

	server.session.queue_opts = (struct rdgram_queue_opts){
		.sq_entries = 2 * BATCH_MAX,
		.cq_entries = 2 * DEPTH_MAX,
		.send_limit = OPERATIONS_MAX,
		.recv_limit = OPERATIONS_MAX,
	};
	server.session.endpoint_opts.flags = share ? RDGRAM_ENDPOINT_SHARED : 0;
	parse_address(&addr, args[0]);
	name = session_listen(&server.session, &addr);
	watch_sigterm(&server, &thread);
	printf("listening on %s\n", name.text);
	output_flush();

	/* A log that nobody reads any more is no reason to stop serving. */
	signal(SIGPIPE, SIG_IGN);
	serve(&server);
	pthread_join(thread, NULL);
	session_close(&server.session, server.stop_at);
	return EXIT_SUCCESS;
}

const struct command serve_command = {
	.name = "serve",
	.arguments = "ADDR",
	.min_args = 1,
	.max_args = 1,
	.summary = "Answer 'rdgram ping' and 'rdgram perf'",
	.details = "Serves any number of clients. It polls during a test, and sleeps otherwise.\n"
		   "On SIGTERM it answers what it has accepted, and exits; Ctrl-C ends it at once.",
	.options = { options, session_options },
	.run = run,
};
