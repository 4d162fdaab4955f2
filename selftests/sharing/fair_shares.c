// SPDX-License-Identifier: GPL-2.0 OR MIT
/* P14, as far as counts show it. The simulator checks the times. */
#include <sched.h>

#include "flow.h"
#include "loads.h"
#include "support/harness.h"

#define CONGESTION	"/sys/module/rdgram/parameters/congestion"
#define QUEUES		"/sys/class/net/eth0/queues/"

TEST(a_longer_message_gets_through_a_stream_of_shorter_ones)
{
	CHECK_LT(load_passing(32 * KIB, 16, 64 * KIB).passed_by, 1500 * KIB);
}

TEST(a_short_message_passes_the_body_of_a_long_one)
{
	CHECK_LT(load_passing(8 * MIB, 1, 2000).passed_by, MIB);
	CHECK_LT(load_passing(8 * MIB, 1, 32 * KIB).passed_by, MIB);
}

/* Its 32 KiB take 24 packets. */
TEST(a_receiver_that_was_late_gets_each_message_once)
{
	CHECK_LT(load_late_receiver(1500).packets, 33);
}

TEST(little_waits_in_the_senders_own_host)
{
	CHECK_LT(load_own_queue(false).bytes, 512 * KIB);
}

TEST(little_waits_there_under_newreno_too)
{
	long long bytes;

	CHECK_OK(file_write(CONGESTION, "newreno"));
	bytes = load_own_queue(false).bytes;
	CHECK_OK(file_write(CONGESTION, "delay"));
	CHECK_LT(bytes, 512 * KIB);
}

/* Sends leave from the owner's processor, and what ACKs release from wherever those arrive. */
TEST(a_conversation_keeps_to_one_transmit_queue)
{
	struct flow flow = { .len = 4000, .sends = 64, .receives = 128 };
	const char *queues = "numtxqueues 2 numrxqueues 2";
	long long lost = counter("lost_packets");

	shell("ip netns add a && ip netns add b");
	shell("ip link add eth0 netns a %s type veth peer name eth0 netns b %s", queues, queues);
	shell("ip -n a address add 192.0.2.1/24 dev eth0 && ip -n a link set eth0 up");
	shell("ip -n b address add 192.0.2.2/24 dev eth0 && ip -n b link set eth0 up");
	shell("tc -n a qdisc add dev eth0 root handle 1: mq");
	for (int i = 0; i < 2; i++) {
		shell("tc -n a qdisc add dev eth0 parent 1:%d tbf rate 20mbit burst 4k limit 9m",
		      i + 1);
		shell("ip netns exec a sh -c 'echo %d >" QUEUES "tx-%d/xps_cpus'", 1 << i, i);
		/* As with an adapter, b takes a flow on one processor. A veth alone would not. */
		shell("ip netns exec b sh -c 'echo 1 >" QUEUES "rx-%d/rps_cpus'", i);
	}
	flow_open(&flow, NULL);
	for (int i = 0; i < 20; i++) {
		cpu_set_t cpus;

		CPU_ZERO(&cpus);
		CPU_SET(i % 2, &cpus);
		CHECK_SYS(sched_setaffinity(0, sizeof(cpus), &cpus));
		flows_run(&flow, 100);
	}
	CHECK_GT(flow.received, 0);
	CHECK_EQ(counter("lost_packets"), lost);
}

TEST_MAIN
