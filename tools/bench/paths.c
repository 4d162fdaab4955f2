// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Several paths, beside MPTCP and TCP. Prints a JSON line for each figure. */
#include <netinet/tcp.h>
#include <stdio.h>

#include "paths/common.h"
#include "util.h"

#define BULK_LEN	(32 * KIB)
/* So that a message's own time on the link adds little to a gap. */
#define GAP_LEN		(4 * KIB)
#define SETTLE_MS	1500
#define MEASURE_MS	3000
#define TRIPS		101
#define TRIP_LEN	64
#define PORTS		5
#define ECMP_FLOWS	4

#define EQUAL		"rate 20mbit delay 1ms"
#define SLOW		"rate 8mbit delay 10ms"
#define QUICK		"rate 32mbit delay 2ms"
#define ROUTE		"rate 10mbit delay 1ms"

/* Where a and b are. With BOTH, the conversation starts on the first link. */
enum where { FIRST, SECOND, BOTH, ROUTED };

/* From a to b, by rdgram or else by a socket. */
struct channel {
	bool rdgram;
	struct pair pair;
	int fds[3];			/* a's, b's and the listener */
	pthread_t threads[2];
};

static const char *host_of(const char *ns, enum where where)
{
	return link_host(ns, where == SECOND || (where == ROUTED && *ns == 'b'), false);
}

static void open_endpoints(struct pair *pair, enum where where, uint32_t flows)
{
	host_open(&pair->a, "a", host_of("a", where), SETTINGS(.flows = flows));
	host_open(&pair->b, "b", host_of("b", where), NULL);
	if (where == BOTH) {
		host_add(&pair->a, "a", address_of(host_of("a", SECOND), 0));
		host_add(&pair->b, "b", address_of(host_of("b", SECOND), 0));
	}
	pair_connect(pair);
}

static int socket_in(const char *ns, enum where where)
{
	int fd, one = 1;

	net_enter(ns);
	fd = CHECK_SYS(socket(AF_INET, SOCK_STREAM, where == BOTH ? IPPROTO_MPTCP : 0));
	net_enter(NULL);
	CHECK_SYS(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &one, sizeof(one)));
	return fd;
}

/* Returns the listener, which MPTCP needs for its second subflow. */
static int open_sockets(int *fds, enum where where)
{
	struct sockaddr_in sin = { .sin_family = AF_INET };
	int listener = socket_in("b", where);
	socklen_t size = sizeof(sin);

	CHECK_SYS(bind(listener, (struct sockaddr *)&sin, size));
	CHECK_SYS(listen(listener, 4));
	CHECK_SYS(getsockname(listener, (struct sockaddr *)&sin, &size));
	sin = ipv4(host_of("b", where), ntohs(sin.sin_port));
	fds[0] = socket_in("a", where);
	CHECK_SYS(connect(fds[0], (struct sockaddr *)&sin, size));
	fds[1] = CHECK_SYS(accept(listener, NULL, NULL));
	return listener;
}

static void channel_open(struct channel *channel, bool rdgram, enum where where, uint32_t flows)
{
	*channel = (struct channel){ .rdgram = rdgram };
	if (rdgram)
		open_endpoints(&channel->pair, where, flows);
	else
		channel->fds[2] = open_sockets(channel->fds, where);
}

static void channel_close(struct channel *channel)
{
	if (channel->rdgram) {
		node_close(&channel->pair.a);
		node_close(&channel->pair.b);
		return;
	}
	for (int i = 0; i < 3; i++)
		close(channel->fds[i]);
}

static void *write_stream(void *arg)
{
	static const char buf[BULK_LEN];
	struct channel *channel = arg;

	while (!channel->pair.traffic.stopping)
		CHECK_SYS(write(channel->fds[0], buf, sizeof(buf)));
	CHECK_SYS(shutdown(channel->fds[0], SHUT_WR));
	return NULL;
}

static void *read_stream(void *arg)
{
	struct channel *channel = arg;
	static char buf[BULK_LEN];
	long len;

	while ((len = CHECK_SYS(read(channel->fds[1], buf, sizeof(buf)))))
		meter_add(&channel->pair.traffic.meter, len);
	return NULL;
}

static struct meter *stream_start(struct channel *channel, size_t len)
{
	struct pair *pair = &channel->pair;

	if (channel->rdgram) {
		traffic_start(&pair->traffic, &pair->a, pair->peer, &pair->b, len);
	} else {
		CHECK_EQ(pthread_create(&channel->threads[0], NULL, write_stream, channel), 0);
		CHECK_EQ(pthread_create(&channel->threads[1], NULL, read_stream, channel), 0);
	}
	sleep_ms(SETTLE_MS);
	return &pair->traffic.meter;
}

static void stream_stop(struct channel *channel)
{
	if (channel->rdgram) {
		traffic_stop(&channel->pair.traffic);
	} else {
		channel->pair.traffic.stopping = true;
		CHECK_EQ(pthread_join(channel->threads[0], NULL), 0);
		CHECK_EQ(pthread_join(channel->threads[1], NULL), 0);
	}
	channel_close(channel);
}

static double mbit_per_s(bool rdgram, enum where where, uint32_t flows)
{
	struct channel channel;
	uint64_t start, bytes;
	struct meter *meter;
	double rate;

	channel_open(&channel, rdgram, where, flows);
	meter = stream_start(&channel, BULK_LEN);
	start = now();
	bytes = meter->bytes;
	sleep_ms(MEASURE_MS);
	rate = (double)(meter->bytes - bytes) * 8e3 / (double)(now() - start);
	stream_stop(&channel);
	return rate;
}

/* The longest that nothing arrives in order, once the input of @command has ended. */
static double gap_ms(bool rdgram, enum where where, const char *command)
{
	/* NOLINTNEXTLINE(cert-env33-c) */
	FILE *cut = popen(command, "we");
	struct channel channel;
	struct meter *meter;
	double gap;

	channel_open(&channel, rdgram, where, 0);
	meter = stream_start(&channel, GAP_LEN);
	meter->gap = 0;
	CHECK(cut && !pclose(cut));
	meter_await(meter, 2 * MIB);
	gap = (double)meter->gap / MSEC;
	stream_stop(&channel);
	return gap;
}

static void cross(const struct channel *channel, bool back)
{
	const struct pair *pair = &channel->pair;
	const struct node *from = back ? &pair->b : &pair->a, *to = back ? &pair->a : &pair->b;
	static char buf[TRIP_LEN];

	if (channel->rdgram) {
		CHECK_OK(rdgram_post_send(from->queue, back ? pair->back : pair->peer, buf,
					  TRIP_LEN, 0, RDGRAM_F_BUFFERED | RDGRAM_F_QUIET, 0));
		CHECK_OK(rdgram_recv(to->queue, to->endpoint, RDGRAM_ANY_PEER, buf, TRIP_LEN, 0, 0,
				     NULL, patience()));
	} else {
		CHECK_EQ(write(channel->fds[back], buf, TRIP_LEN), TRIP_LEN);
		CHECK_EQ(recv(channel->fds[!back], buf, TRIP_LEN, MSG_WAITALL), TRIP_LEN);
	}
}

static int compare(const void *a, const void *b)
{
	const double *x = a, *y = b;

	return (*x > *y) - (*x < *y);
}

static double median_trip_ms(bool rdgram, enum where where)
{
	struct channel channel;
	double trips[TRIPS];

	channel_open(&channel, rdgram, where, 0);
	for (int i = 0; i < TRIPS; i++) {
		uint64_t start = now();

		cross(&channel, false);
		cross(&channel, true);
		trips[i] = (double)(now() - start) / MSEC;
	}
	channel_close(&channel);
	qsort(trips, TRIPS, sizeof(*trips), compare);
	return trips[TRIPS / 2];
}

static void report(const char *step, bool rdgram, double value)
{
	printf("{\"step\": \"%s%s\", \"size\": 0, \"value\": %.4g}\n", step, rdgram ? "" : "-tcp",
	       value);
	fflush(stdout);
}

static void make_links(const char *first, const char *second)
{
	shell("labnet down; " NETWORK "links %s && " NETWORK "shape 1 %s", first, second);
	shell("ip -n a mptcp limits set subflows 2 add_addr_accepted 2");
	shell("ip -n b mptcp limits set subflows 2");
	shell("ip -n b mptcp endpoint add %s signal", host_of("b", SECOND));
}

static void links(bool rdgram)
{
	make_links(EQUAL, EQUAL);
	report("one", rdgram, mbit_per_s(rdgram, FIRST, 0));
	report("equal", rdgram, mbit_per_s(rdgram, BOTH, 0));
	report("cut", rdgram, gap_ms(rdgram, BOTH, NETWORK "cut 0"));
	make_links(EQUAL, EQUAL);
	report("cut", rdgram, gap_ms(rdgram, BOTH, NETWORK "cut 1"));

	make_links(SLOW, QUICK);
	report("sum", rdgram, mbit_per_s(rdgram, FIRST, 0) + mbit_per_s(rdgram, SECOND, 0));
	report("unequal", rdgram, mbit_per_s(rdgram, BOTH, 0));
	report("quick-trip", rdgram, median_trip_ms(rdgram, SECOND));
	report("unequal-trip", rdgram, median_trip_ms(rdgram, BOTH));
}

/* Each conversation has new ports, and so its own luck. */
static void routes(void)
{
	shell("labnet down; " NETWORK "routes " ROUTE);
	for (int i = 0; i < PORTS; i++) {
		report("ecmp", true, mbit_per_s(true, ROUTED, ECMP_FLOWS));
		report("ecmp", false, mbit_per_s(false, ROUTED, 0));
	}
	for (int i = 0; i < 3; i++) {
		shell("labnet down; " NETWORK "routes " ROUTE);
		report("dead-route", true,
		       gap_ms(true, ROUTED,
			      "read _; " NETWORK "shape $(" NETWORK "busiest) loss 100%"));
	}
}

int main(void)
{
	links(true);
	links(false);
	routes();
	return 0;
}
