// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * cost TRANSPORT EXCHANGE BYTES COUNT [LOAD]: the nanoseconds for one exchange between
 * the namespaces a and b. One thread plays both ends, so nothing waits or runs in parallel,
 * and in a guest whose clock counts instructions the result is a path's length.
 */
#include <fcntl.h>
#include <netinet/tcp.h>
#include <rdgram.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>

#include "util.h"

#define PORT	7400
#define BATCH	16

#define IDLE_PEERS	1000
#define UNMATCHED	10000
#define OPEN_MPI_MASK	(1ULL << 32)

struct end {
	const char *namespace, *host;
	char *out, *in;
	int fd;
	struct rdgram_queue *queue;
	uint32_t endpoint;
	uint64_t peer;
	unsigned int sends, recvs;	/* that have not completed */
};

static struct end a = { .namespace = "/run/netns/a", .host = "192.0.2.1" };
static struct end b = { .namespace = "/run/netns/b", .host = "192.0.2.2" };
static size_t size;
static uint64_t ignore;
static bool trips;
/* The opcode of a one-sided exchange, and the key of its region. */
static uint8_t one_sided;
static uint64_t key;

static void enter(const struct end *end)
{
	int fd = (int)check_sys(open(end->namespace, O_RDONLY | O_CLOEXEC), end->namespace);

	check_sys(setns(fd, CLONE_NEWNET), "setns");
	close(fd);
}

static void socket_bind(struct end *end, int type)
{
	struct sockaddr_in local = ipv4(end->host, PORT);
	int one = 1;

	enter(end);
	end->fd = (int)check_sys(socket(AF_INET, type, 0), "socket");
	check_sys(setsockopt(end->fd, SOL_SOCKET, SO_REUSEADDR, &one, sizeof(one)), "SO_REUSEADDR");
	/* An accepted socket inherits it. */
	if (type == SOCK_STREAM)
		check_sys(setsockopt(end->fd, IPPROTO_TCP, TCP_NODELAY, &one, sizeof(one)),
			  "TCP_NODELAY");
	check_sys(bind(end->fd, (struct sockaddr *)&local, sizeof(local)), "bind");
}

static void socket_connect(const struct end *from, const struct end *to)
{
	struct sockaddr_in remote = ipv4(to->host, PORT);

	check_sys(connect(from->fd, (struct sockaddr *)&remote, sizeof(remote)), "connect");
}

static void udp_open(void)
{
	socket_bind(&a, SOCK_DGRAM);
	socket_bind(&b, SOCK_DGRAM);
	socket_connect(&a, &b);
	socket_connect(&b, &a);
}

static void tcp_open(void)
{
	socket_bind(&a, SOCK_STREAM);
	socket_bind(&b, SOCK_STREAM);
	check_sys(listen(b.fd, 1), "listen");
	socket_connect(&a, &b);
	b.fd = (int)check_sys(accept(b.fd, NULL, NULL), "accept");
}

static size_t moved(ssize_t result, const char *what)
{
	return result < 0 && errno == EAGAIN ? 0 : check_sys(result, what);
}

static void socket_move(struct end *from, struct end *to)
{
	size_t sent = 0, received = 0;

	while (received < size) {
		if (sent < size)
			sent += moved(send(from->fd, from->out + sent, size - sent, MSG_DONTWAIT),
				      "send");
		received += moved(recv(to->fd, to->in + received, size - received, MSG_DONTWAIT),
				  "recv");
	}
}

static void endpoint_open(struct end *end, uint16_t port, const struct end *other)
{
	struct rdgram_addr addr = { .link = RDGRAM_LINK_UDP, .family = AF_INET, .port = port };

	inet_pton(AF_INET, end->host, addr.ip);
	check(rdgram_endpoint_open(end->queue, &addr, NULL, &end->endpoint), "open an endpoint");
	inet_pton(AF_INET, other->host, addr.ip);
	addr.port = PORT;
	check(rdgram_peer_lookup(end->queue, end->endpoint, &addr, &end->peer), "look up");
}

static void queue_open(struct end *end)
{
	struct rdgram_queue_opts opts = { .size = sizeof(opts), .flags = RDGRAM_QUEUE_ARENA };

	enter(end);
	check(rdgram_queue_open(&end->queue, &opts), "open a queue");
}

static struct rdgram_sqe entry(struct end *end, uint8_t opcode)
{
	bool send = opcode == RDGRAM_OP_SEND;

	end->sends += send;
	end->recvs += !send;
	return (struct rdgram_sqe){
		.opcode = opcode,
		.flags = RDGRAM_F_TAGGED | (send ? 0 : RDGRAM_F_INLINE),
		.peer = end->peer,
		.buf = (uintptr_t)(send ? end->out : end->in),
		.len = size,
		.ignore = send ? 0 : ignore,
	};
}

static void post_recv(struct end *end)
{
	struct rdgram_sqe sqe = entry(end, RDGRAM_OP_RECV);

	check(rdgram_submit(end->queue, &sqe, 1), "submit");
}

static void reap(struct end *end)
{
	struct rdgram_cqe cqes[BATCH];
	long count = check(rdgram_reap(end->queue, cqes, BATCH), "reap");

	for (long i = 0; i < count; i++) {
		check(cqes[i].status, "an operation failed");
		if (cqes[i].opcode == RDGRAM_OP_RECV)
			end->recvs--;
		else
			end->sends--;
	}
}

static void rdgram_open(void)
{
	queue_open(&a);
	endpoint_open(&a, PORT, &b);
	queue_open(&b);
	endpoint_open(&b, PORT, &a);
}

/* Each has sent @to a message, from a queue that has no other part in the count. */
static void add_idle_peers(struct end from, const struct end *to)
{
	queue_open(&from);
	for (int i = 0; i < IDLE_PEERS; i++) {
		endpoint_open(&from, 0, to);
		check(rdgram_send(from.queue, from.peer, NULL, 0, 1, RDGRAM_FOREVER), "send");
		check(rdgram_recv(to->queue, to->endpoint, RDGRAM_ANY_PEER, NULL, 0, 1, 0, NULL,
				  RDGRAM_FOREVER), "receive");
	}
}

static void add_unmatched(const struct end *from)
{
	for (uint64_t tag = 1; tag <= UNMATCHED; tag++)
		check(rdgram_send(from->queue, from->peer, NULL, 0, tag, RDGRAM_FOREVER), "send");
}

/* Both ends get the load. */
static void add_load(const char *load)
{
	if (!strcmp(load, "idle")) {
		add_idle_peers(a, &b);
		add_idle_peers(b, &a);
	} else if (!strcmp(load, "unmatched") || !strcmp(load, "masked")) {
		add_unmatched(&a);
		add_unmatched(&b);
		ignore = strcmp(load, "masked") ? 0 : OPEN_MPI_MASK;
	} else {
		errx(2, "the load must be idle, unmatched or masked");
	}
}

/* In a round trip, the receive for the answer shares the send's system call. */
static void rdgram_move(struct end *from, struct end *to)
{
	struct rdgram_sqe sqes[2] = { entry(from, RDGRAM_OP_SEND) };

	if (!to->recvs)
		post_recv(to);
	if (trips)
		sqes[1] = entry(from, RDGRAM_OP_RECV);
	check(rdgram_submit(from->queue, sqes, 1 + trips), "submit");
	for (reap(to); to->recvs; reap(to))
		reap(from);
	while (!trips && from->sends)
		reap(from);
}

/* As in a message, the bytes go from a's @out to b's @in. So it is b that reads. */
static void region_open(void)
{
	const bool read = one_sided == RDGRAM_OP_READ;
	const struct end *target = read ? &a : &b;
	struct rdgram_region region = {
		.size = sizeof(region),
		.flags = RDGRAM_REGION_READ | RDGRAM_REGION_WRITE,
		.endpoint = target->endpoint,
		.addr = (uintptr_t)(read ? a.out : b.in),
		.len = size,
	};

	check(rdgram_region_register(target->queue, &region), "register");
	key = region.key;
}

static void region_access(struct end *initiator, struct end *target)
{
	const struct rdgram_atomic swap = {
		.size = sizeof(swap),
		.op = RDGRAM_ATOMIC_SWAP,
		.width = sizeof(uint64_t),
		.count = size / sizeof(uint64_t),
		.operands = (uintptr_t)initiator->out,
		.results = (uintptr_t)initiator->in,
	};
	struct rdgram_sqe sqe = {
		.opcode = one_sided,
		.flags = one_sided == RDGRAM_OP_WRITE ? 0 : RDGRAM_F_INLINE,
		.peer = initiator->peer,
		.buf = (uintptr_t)(one_sided == RDGRAM_OP_READ ? initiator->in : initiator->out),
		.len = size,
		.tag = key,
	};

	if (one_sided == RDGRAM_OP_ATOMIC) {
		sqe.buf = (uintptr_t)&swap;
		sqe.len = 0;
	}
	check(rdgram_submit(initiator->queue, &sqe, 1), "submit");
	for (initiator->sends++; initiator->sends; reap(initiator))
		reap(target);
}

static const struct transport {
	const char *name;
	void (*open)(void);
	void (*move)(struct end *from, struct end *to);
} transports[] = {
	{ "udp", udp_open, socket_move },
	{ "tcp", tcp_open, socket_move },
	{ "rdgram", rdgram_open, rdgram_move },
	{}
};

static uint64_t run(const struct transport *transport, unsigned long count)
{
	uint64_t start = now_ns();

	while (count--) {
		if (one_sided == RDGRAM_OP_READ)
			region_access(&b, &a);
		else if (one_sided)
			region_access(&a, &b);
		else
			transport->move(&a, &b);
		if (trips)
			transport->move(&b, &a);
	}
	return now_ns() - start;
}

static bool exchange_choose(const char *name)
{
	static const char *const accesses[] = { "write", "read", "atomic" };

	for (int i = 0; i < 3; i++)
		if (!strcmp(name, accesses[i]))
			one_sided = RDGRAM_OP_WRITE + i;
	trips = !strcmp(name, "trip");
	return one_sided || trips || !strcmp(name, "message");
}

int main(int argc, char **argv)
{
	const struct transport *transport = transports;
	unsigned long count = argc == 5 || argc == 6 ? strtoul(argv[4], NULL, 10) : 0;

	while (count && transport->name && strcmp(transport->name, argv[1]) != 0)
		transport++;
	if (!count || !transport->name || !exchange_choose(argv[2]) ||
	    ((argv[5] || one_sided) && transport->open != rdgram_open))
		errx(2, "usage: udp|tcp trip|message BYTES COUNT, or %s",
		     "rdgram trip|message|write|read|atomic BYTES COUNT [LOAD]");
	size = strtoul(argv[3], NULL, 10);
	a.out = memset(touched(size), 'a', size);
	b.out = touched(size);
	a.in = touched(size);
	b.in = touched(size);

	transport->open();
	if (one_sided)
		region_open();
	if (argv[5])
		add_load(argv[5]);
	run(transport, count / 4);
	printf("%.0f\n", (double)run(transport, count) / (double)count);
	if (memcmp(a.out, b.in, size) != 0)
		errx(1, "the message arrived changed");
	return 0;
}
