// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Completion queues: formats, limits, waiting and threads. */
#include <poll.h>
#include <pthread.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "main.h"

#define THREADS	4

static struct rank a, b;

TEST(each_format_writes_its_own_entries)
{
	static const size_t sizes[] = {
		[FI_CQ_FORMAT_CONTEXT] = sizeof(struct fi_cq_entry),
		[FI_CQ_FORMAT_MSG] = sizeof(struct fi_cq_msg_entry),
		[FI_CQ_FORMAT_DATA] = sizeof(struct fi_cq_data_entry),
		[FI_CQ_FORMAT_TAGGED] = sizeof(struct fi_cq_tagged_entry),
	};
	const struct fi_cq_tagged_entry want = {
		.op_context = &b, .flags = FI_RECV | FI_TAGGED | FI_REMOTE_CQ_DATA,
		.len = 3, .data = 5, .tag = 7,
	};
	char entries[3 * sizeof(want)], in[8];

	for (enum fi_cq_format format = FI_CQ_FORMAT_CONTEXT; format < ARRAY_SIZE(sizes);
	     format++) {
		size_t size = sizes[format];
		ssize_t count = 0;

		ranks_open(&a, &b, RANK_OPTS(.format = format));
		for (int i = 0; i < 2; i++) {
			CHECK_OK(fi_tinjectdata(a.ep, "abc", 3, 5, 0, 7));
			CHECK_OK(fi_trecv(b.ep, in, sizeof(in), NULL, 0, 7, 0, &b));
		}
		memset(entries, 0xee, sizeof(entries));
		while (count < 2)
			count += CHECK_OK(fi_cq_sread(b.rx, entries + count * size, 3 - count, NULL,
						      patience_ms()));
		CHECK(!memcmp(entries, &want, size) && !memcmp(entries + size, &want, size));
		CHECK(all_bytes_are(entries + 2 * size, size, 0xee));
		rank_close(&a);
		rank_close(&b);
	}
}

TEST(a_small_queue_loses_nothing_and_keeps_order)
{
	static char contexts[3000];
	size_t count = repeats(sizeof(contexts));

	ranks_open(&a, &b, NULL);
	for (size_t i = 0; i < count; i++) {
		CHECK_OK(fi_trecv(b.ep, NULL, 0, NULL, 0, 0, ~0ULL, contexts + i));
		CHECK_OK(fi_tsend(a.ep, NULL, 0, NULL, 0, i, &a));
	}
	for (size_t i = 0; i < count; i++) {
		CHECK_EQ(expect_entry(b.rx, contexts + i).tag, i);
		expect_entry(a.tx, &a);
	}
	expect_empty(b.rx);
}

TEST(a_full_endpoint_says_try_again)
{
	ranks_open(&a, &b, RANK_OPTS(.tx_size = 8, .rx_size = 8));
	for (int i = 0; i < 8; i++) {
		CHECK_OK(fi_send(a.ep, NULL, 0, NULL, 0, &a));
		CHECK_OK(fi_recv(b.ep, NULL, 0, NULL, 0, &b));
	}
	CHECK_EQ(fi_send(a.ep, NULL, 0, NULL, 0, &a), -FI_EAGAIN);
	CHECK_EQ(fi_recv(b.ep, NULL, 0, NULL, 0, &b), -FI_EAGAIN);
	expect_entry(a.tx, &a);
	expect_entry(b.rx, &b);
	CHECK_OK(fi_send(a.ep, NULL, 0, NULL, 0, &a));
	CHECK_OK(fi_recv(b.ep, NULL, 0, NULL, 0, &b));
}

TEST(silent_sends_need_no_reading)
{
	ranks_open(&a, &b, RANK_OPTS(.tx_size = 4, .bind_flags = FI_SELECTIVE_COMPLETION));
	for (int i = 0; i < 40; i++)
		WAIT_UNTIL(!fi_tsend(a.ep, NULL, 0, NULL, 0, i, NULL));
	rank_recv(&b, 0, 0, 39);
}

TEST(a_transfer_needs_no_call_from_either_end)
{
	char *out = pattern_alloc(4 * MIB, 1), *in = buffer_alloc(4 * MIB);

	ranks_open(&a, &b, NULL);
	CHECK_OK(fi_recv(b.ep, in, 4 * MIB, NULL, 0, &b));
	CHECK_OK(fi_send(a.ep, out, 4 * MIB, NULL, 0, &a));
	WAIT_UNTIL(!memcmp(in + 4 * MIB - 64, out + 4 * MIB - 64, 64));
	expect_entry(b.rx, &b);
	CHECK(pattern_matches(in, 4 * MIB, 1));
}

TEST(an_empty_read_makes_no_system_call)
{
	pid_t pid = child_fork();

	if (!pid) {
		struct fi_cq_tagged_entry entry;
		bool failed = false;

		rank_open(&a, NULL);
		CHECK_OK(fi_recv(a.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, &a));
		CHECK_SYS(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
		for (int i = 0; i < 1000; i++)
			failed |= fi_cq_read(a.rx, &entry, 1) != -FI_EAGAIN;
		syscall(SYS_exit, failed);
	}
	child_join(pid);
}

static int trywait(struct rank *rank, struct fid_cq *cq)
{
	return fi_trywait(rank->fabric, (struct fid *[]){ &cq->fid }, 1);
}

TEST(the_wait_fd_is_readable_just_while_there_are_entries)
{
	struct pollfd wait = { .events = POLLIN };

	ranks_open(&a, &b, NULL);
	CHECK_OK(fi_control(&b.rx->fid, FI_GETWAIT, &wait.fd));
	CHECK_OK(fi_trecv(b.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, 1, 0, &b));
	CHECK_OK(trywait(&b, b.rx));
	CHECK_EQ(poll(&wait, 1, 50), 0);
	rank_send(&a, 0, 0, 1);
	CHECK_EQ(poll(&wait, 1, patience_ms()), 1);

	/* Reading the other queue takes the completion from the kernel. */
	expect_empty(b.tx);
	CHECK_EQ(poll(&wait, 1, 0), 1);
	CHECK_EQ(trywait(&b, b.rx), -FI_EAGAIN);
	expect_entry(b.rx, &b);
	CHECK_OK(trywait(&b, b.rx));
	CHECK_EQ(poll(&wait, 1, 50), 0);
}

static void *sleep_until_signalled(void *cq)
{
	struct fi_cq_tagged_entry entry;

	CHECK_EQ(fi_cq_sread(cq, &entry, 1, NULL, -1), -FI_EAGAIN);
	return NULL;
}

TEST(a_blocking_read_ends_on_time_or_when_signalled)
{
	struct fi_cq_tagged_entry entry;
	pthread_t thread;
	uint64_t start;

	rank_open(&a, NULL);
	CHECK_OK(fi_cq_signal(a.rx));
	sleep_until_signalled(a.rx);

	CHECK_EQ(pthread_create(&thread, NULL, sleep_until_signalled, a.rx), 0);
	sleep_ms(50);
	CHECK_OK(fi_cq_signal(a.rx));
	pthread_join(thread, NULL);

	start = now();
	CHECK_EQ(fi_cq_sread(a.rx, &entry, 1, NULL, 100), -FI_EAGAIN);
	CHECK_GE(now() - start, 100 * MSEC);
}

/* Whoever reads an entry counts it in its context, which may be another thread's. */
static void read_one(struct fid_cq *cq)
{
	struct fi_cq_tagged_entry entry;

	CHECK_EQ(fi_cq_sread(cq, &entry, 1, NULL, patience_ms()), 1);
	__atomic_add_fetch((int *)entry.op_context, 1, __ATOMIC_RELAXED);
}

static struct lane {
	pthread_t thread;
	int sent, received;
	uint64_t in[500];
} lanes[THREADS];

static void *run_lane(void *arg)
{
	struct lane *lane = arg;
	uint64_t tag = lane - lanes;

	for (uint64_t i = 0; i < repeats(ARRAY_SIZE(lane->in)); i++) {
		struct fi_msg_tagged msg = {
			.msg_iov = IOV(&i, sizeof(i)), .iov_count = 1, .tag = tag,
			.context = &lane->sent,
		};

		CHECK_OK(fi_trecv(a.ep, &lane->in[i], sizeof(i), NULL, 0, tag, 0, &lane->received));
		CHECK_OK(fi_tsendmsg(a.ep, &msg, FI_INJECT));
		read_one(a.tx);
		read_one(a.rx);
	}
	return NULL;
}

TEST(threads_share_an_endpoint_and_its_queues)
{
	int count = repeats(ARRAY_SIZE(lanes->in));

	rank_open(&a, NULL);
	rank_insert(&a, &a.name);
	for (int i = 0; i < THREADS; i++)
		CHECK_EQ(pthread_create(&lanes[i].thread, NULL, run_lane, &lanes[i]), 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(lanes[i].thread, NULL);

	for (int i = 0; i < THREADS; i++) {
		CHECK_EQ(lanes[i].sent, count);
		CHECK_EQ(lanes[i].received, count);
		for (int j = 0; j < count; j++)
			CHECK_EQ(lanes[i].in[j], j);
	}
}
