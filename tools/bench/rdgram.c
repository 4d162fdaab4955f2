// SPDX-License-Identifier: GPL-2.0 OR MIT
/* rdgram, and the loads that it is measured under. Variants: "rdma", and "plain" receives. */
#include <rdgram.h>
#include <stdio.h>

#include "bench.h"
#include "util.h"

#define BATCH		64
#define BULK_SIZE	(1UL << 20)
#define BULK_DEPTH	4

/* These are also the cookies. */
enum { TAG_MEASURED, TAG_BULK, TAG_IDLE };

static struct rdgram_queue *queue;
static uint32_t endpoint;
static uint64_t peer;
static struct rdgram_addr remote;
static struct rdgram_sqe batch[BATCH];
static unsigned int batched;
static uint16_t recv_flags;
static void *bulk;

static void submit(void)
{
	for (unsigned int done = 0; done < batched;)
		done += check(rdgram_submit(queue, batch + done, batched - done), "submit");
	batched = 0;
}

static void post(uint8_t opcode, void *buf, size_t len, uint64_t tag)
{
	if (batched == BATCH)
		submit();
	batch[batched++] = (struct rdgram_sqe){
		.opcode = opcode,
		.flags = RDGRAM_F_TAGGED | (opcode == RDGRAM_OP_RECV ? recv_flags : 0),
		.cookie = tag,
		.peer = peer,
		.buf = (uintptr_t)buf,
		.len = len,
		.tag = tag,
	};
}

static void open_endpoint(struct bench *bench, struct rdgram_queue *on, uint32_t *number)
{
	struct rdgram_addr addr = {
		.link = strcmp(bench->variant, "rdma") ? RDGRAM_LINK_UDP : RDGRAM_LINK_RDMA,
		.family = AF_INET,
	};

	memcpy(addr.ip, &bench->local.sin_addr, sizeof(bench->local.sin_addr));
	check(rdgram_endpoint_open(on, &addr, NULL, number), "open an endpoint");
}

static void rdgram_open(struct bench *bench)
{
	struct rdgram_queue_opts opts = { .size = sizeof(opts), .flags = RDGRAM_QUEUE_ARENA };
	struct rdgram_addr name;

	recv_flags = strcmp(bench->variant, "plain") ? RDGRAM_F_INLINE : 0;
	check(rdgram_queue_open(&queue, &opts), "open a queue");
	open_endpoint(bench, queue, &endpoint);
	check(rdgram_endpoint_name(queue, endpoint, &name), "name");
	bench_exchange(bench, &name, &remote, sizeof(name));
	check(rdgram_peer_lookup(queue, endpoint, &remote, &peer), "look up");
}

static void post_send(struct bench *bench, void *buf, size_t len)
{
	post(RDGRAM_OP_SEND, buf, len, TAG_MEASURED);
}

static void post_recv(struct bench *bench, void *buf, size_t len)
{
	post(RDGRAM_OP_RECV, buf, len, TAG_MEASURED);
}

static void progress(struct bench *bench)
{
	struct rdgram_cqe cqes[BATCH];
	long n;

	if (batched)
		submit();
	n = check(rdgram_reap(queue, cqes, BATCH), "reap");
	for (long i = 0; i < n; i++) {
		/* The bulk transfer ends when the first process does. */
		if (cqes[i].cookie == TAG_BULK) {
			if (!cqes[i].status)
				post(cqes[i].opcode, bulk, BULK_SIZE, TAG_BULK);
			continue;
		}
		check(cqes[i].status, "an operation failed");
		if (cqes[i].opcode == RDGRAM_OP_SEND)
			bench->sent++;
		else
			bench->received++;
	}
	if (!n && bench->sleep)
		check(rdgram_wait(queue, RDGRAM_READY_COMPLETION, RDGRAM_FOREVER), "wait");
}

/* Bytes charged to the cgroup that the driver has put this process in. */
static double charged(void)
{
	const char *path = getenv("BENCH_MEMORY");
	FILE *file = path ? fopen(path, "re") : NULL;
	char text[32];

	if (!file || !fgets(text, sizeof(text), file))
		errx(1, "BENCH_MEMORY must name this process's memory.current");
	fclose(file);
	return strtod(text, NULL);
}

/* Bring the server's idle peers up to @total. Returns its kernel memory for each. */
static double add_idle_peers(struct bench *bench, uint64_t total)
{
	static struct rdgram_queue *others;
	static uint64_t count;
	static double base;
	uint32_t number;
	uint64_t handle;

	if (bench->server && !count)
		base = charged();
	if (!bench->server && !others)
		check(rdgram_queue_open(&others, NULL), "open a queue");
	bench_exchange(bench, &total, &handle, sizeof(total));
	for (; count < total; count++) {
		if (bench->server) {
			check(rdgram_recv(queue, endpoint, RDGRAM_ANY_PEER, NULL, 0, TAG_IDLE, 0,
					  NULL, RDGRAM_FOREVER), "receive");
			continue;
		}
		open_endpoint(bench, others, &number);
		check(rdgram_peer_lookup(others, number, &remote, &handle), "look up");
		check(rdgram_send(others, handle, NULL, 0, TAG_IDLE, RDGRAM_FOREVER), "send");
	}
	return bench->server ? (charged() - base) / (double)total : 0;
}

static double prepare(struct bench *bench, const char *step, uint64_t n)
{
	if (!strcmp(step, "idle"))
		return add_idle_peers(bench, n);
	if (strcmp(step, "bulk") != 0)
		errx(1, "no step %s", step);
	bulk = touched(BULK_SIZE);
	for (int i = 0; i < BULK_DEPTH; i++)
		post(bench->server ? RDGRAM_OP_RECV : RDGRAM_OP_SEND, bulk, BULK_SIZE, TAG_BULK);
	return 0;
}

const struct transport rdgram_transport = {
	.open = rdgram_open,
	.post_send = post_send,
	.post_recv = post_recv,
	.progress = progress,
	.prepare = prepare,
};
