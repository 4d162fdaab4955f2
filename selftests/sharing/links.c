// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Loads on a slow link. */
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#include "flow.h"
#include "loads.h"

#define SENDERS		4
#define PROBES		20

/* netem counts the packets that it only delays too, so the delay is on the way back. */
static void shape(unsigned int mbit_per_s, unsigned int round_trip_ms, unsigned int packets)
{
	net_up(true);
	shell("labnet impair a rate %umbit limit %u && labnet impair b delay %ums", mbit_per_s,
	      packets, round_trip_ms);
}

static void unshape(void)
{
	flows_close();
	shell("labnet down");
}

static double mbit_per_s(uint64_t bytes, unsigned int ms)
{
	return (double)bytes * 8 / 1000 / ms;
}

struct passing load_passing(size_t stream_len, unsigned int sends, size_t len)
{
	struct flow flow = { .len = stream_len, .sends = sends, .receives = sends + 1 };
	struct passing result;
	long long before;

	shape(20, 2, 30);
	flow_open(&flow, NULL);
	flows_run(&flow, 1000);
	before = counter("rx_bytes");
	result.seconds = flows_time(&flow, len);
	result.passed_by = counter("rx_bytes") - before - len;
	unshape();
	return result;
}

static long long packets_at_b(void)
{
	shell("ip netns exec b cat /sys/class/net/eth0/statistics/rx_packets >/tmp/packets");
	return file_number("/tmp/packets", "");
}

struct late load_late_receiver(unsigned int late_ms)
{
	struct flow flow = { .len = 32 * KIB, .sends = 128 };
	struct late result;
	uint64_t bytes;
	long long packets;

	shape(30, 2, 100);
	flow_open(&flow, &(struct rdgram_endpoint_opts){ .budget = MIB });
	flows_run(&flow, late_ms);
	flow.receives = 8;
	flows_run(&flow, 2000);
	packets = packets_at_b();
	flow.received = 0;
	bytes = flows_run(&flow, 3000);
	result.mbit_per_s = mbit_per_s(bytes, 3000);
	result.packets = (double)(packets_at_b() - packets) / (double)flow.received;
	unshape();
	return result;
}

double load_beside_slow_peer(bool slow)
{
	struct flow policed = { .len = 64 * MIB, .sends = slow, .receives = slow }, fast = {};
	double seconds;

	net_up(true);
	net_impair("delay 10ms");
	flow_open(&policed, NULL);
	shell("tc -n a qdisc add dev eth0 root handle 1: prio");
	shell("tc -n a qdisc add dev eth0 parent 1:3 tbf rate 160kbit burst 4k limit 8k");
	shell("tc -n a filter add dev eth0 protocol ip u32 match ip sport %u 0xffff flowid 1:3",
	      policed.from.name.port);
	flows_run(&policed, slow ? 2000 : 0);
	fast.to = policed.to;
	flow_open(&fast, NULL);
	seconds = flows_time(&fast, 4 * MIB);
	unshape();
	return seconds;
}

/* GSO buffers stay whole, so the queue has room for 64 MB. */
static void own_bottleneck(void)
{
	net_up(false);
	shell("tc -n a qdisc add dev eth0 root handle 1: tbf rate 40mbit burst 70k limit 64m");
	shell("tc -n a qdisc add dev eth0 parent 1: pfifo limit 1000");
}

/* The mean time that a datagram takes from "a" to "b". */
static double datagram_ms(void)
{
	struct rdgram_addr to = address_of("192.0.2.2", 0);
	struct sockaddr_in sin = { .sin_family = AF_INET, .sin_port = htons(9) };
	uint64_t sum = 0;
	int in, out;

	memcpy(&sin.sin_addr, to.ip, sizeof(sin.sin_addr));
	net_enter("b");
	in = CHECK_SYS(socket(AF_INET, SOCK_DGRAM, 0));
	CHECK_SYS(bind(in, (struct sockaddr *)&sin, sizeof(sin)));
	CHECK_SYS(setsockopt(in, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ .tv_sec = 10 },
			     sizeof(struct timeval)));
	net_enter("a");
	out = CHECK_SYS(socket(AF_INET, SOCK_DGRAM, 0));
	for (int i = 0; i < PROBES; i++) {
		uint64_t start = now();

		CHECK_SYS(sendto(out, "", 0, 0, (struct sockaddr *)&sin, sizeof(sin)));
		CHECK_SYS(recv(in, NULL, 0, 0));
		sum += now() - start;
		sleep_ms(50);
	}
	return (double)sum / PROBES / MSEC;
}

static long long bytes_queued(void)
{
	shell("tc -n a -j -s qdisc show dev eth0 root | sed 's/.*\"backlog\"://' >/tmp/queued");
	return file_number("/tmp/queued", "");
}

struct own_queue load_own_queue(bool tcp)
{
	struct own_queue *shared = shared_alloc(sizeof(*shared));
	uint64_t *received = shared_alloc(sizeof(*received));
	struct flow flows[SENDERS];
	pid_t prober;

	own_bottleneck();
	prober = child_fork();
	if (!prober) {
		sleep_ms(1000);
		shared->delay_ms = datagram_ms();
		for (int i = 0; i < 5; i++) {
			long long bytes = bytes_queued();

			shared->bytes = bytes > shared->bytes ? bytes : shared->bytes;
		}
		_exit(0);
	}
	for (int i = 0; i < SENDERS && tcp; i++)
		tcp_flow_start(received);
	/* The kernel carries these on, with no further call. */
	for (int i = 0; i < SENDERS; i++) {
		flows[i] = (struct flow){ .len = 64 * MIB, .sends = !tcp, .receives = !tcp };
		flow_open(&flows[i], NULL);
	}
	flows_run(&flows[0], 0);
	child_join(prober);
	tcp_flows_stop();
	unshape();
	return *shared;
}

/* Stops @flow's competitor, if it has one, and then @flow. */
static void rates(struct flow *flow, const uint64_t *received, unsigned int ms, double *ours,
		  double *theirs)
{
	uint64_t before = *received;

	*ours = mbit_per_s(flows_run(flow, ms), ms);
	*theirs = mbit_per_s(__atomic_load_n(received, __ATOMIC_RELAXED) - before, ms);
	tcp_flows_stop();
	unshape();
}

double load_long_path(bool tcp)
{
	struct flow flow = { .len = 32 * KIB, .sends = tcp ? 0 : 64, .receives = 128 };
	uint64_t *received = shared_alloc(sizeof(*received));
	double ours, theirs;

	shape(20, 50, 55);
	if (tcp)
		tcp_flow_start(received);
	flow_open(&flow, NULL);
	flows_run(&flow, 1000);
	rates(&flow, received, 5000, &ours, &theirs);
	return ours + theirs;
}

void load_own_queue_with_tcp(double *ours, double *theirs)
{
	struct flow flow = { .len = 32 * KIB, .sends = 64, .receives = 128 };
	uint64_t *received = shared_alloc(sizeof(*received));

	own_bottleneck();
	tcp_flow_start(received);
	flow_open(&flow, NULL);
	flows_run(&flow, 1000);
	rates(&flow, received, 3000, ours, theirs);
}
