// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <poll.h>
#include <stdlib.h>

#include "traffic.h"

#define ORDERS		17
#define LEN_MAX		(1UL << ORDERS)

enum { OUT, IN };

void meter_add(struct meter *meter, size_t bytes)
{
	uint64_t time = now();

	if (meter->last && time - meter->last > meter->gap)
		meter->gap = time - meter->last;
	meter->last = time;
	meter->bytes += bytes;
}

void meter_await(const struct meter *meter, uint64_t bytes)
{
	uint64_t goal = meter->bytes + bytes, seen;

	while ((seen = meter->bytes) < goal)
		WAIT_UNTIL(meter->bytes != seen);
}

static size_t length_of(const struct traffic *traffic, uint64_t number)
{
	size_t span = LEN_MAX >> random_next(&number) % ORDERS;

	return traffic->len ?: random_next(&number) % span;
}

static char *buffer_of(const struct traffic *traffic, int side, uint64_t number)
{
	return traffic->bufs[side] + number % TRAFFIC_DEPTH * LEN_MAX;
}

static void post(struct traffic *traffic)
{
	const struct node *to = traffic->nodes[IN];
	uint64_t number = traffic->posted++;
	size_t len = length_of(traffic, number);
	char *out = buffer_of(traffic, OUT, number);

	traffic->busy[OUT][number % TRAFFIC_DEPTH] = true;
	traffic->busy[IN][number % TRAFFIC_DEPTH] = true;
	/* Any tag matches, so only the order of sending puts the right one here. */
	CHECK_OK(rdgram_post_recv(to->queue, to->endpoint, RDGRAM_ANY_PEER,
				  buffer_of(traffic, IN, number), LEN_MAX, 0, ~0ULL, 0, number));
	pattern_fill(out, len, number);
	post_send(traffic->nodes[OUT], traffic->peer, out, len, number);
}

static void reap(struct traffic *traffic, int side)
{
	uint64_t *done = &traffic->done[side];
	bool *busy = traffic->busy[side];
	struct rdgram_cqe cqe;

	while (CHECK_OK(rdgram_reap(traffic->nodes[side]->queue, &cqe, 1))) {
		CHECK_OK(cqe.status);
		CHECK(busy[cqe.cookie % TRAFFIC_DEPTH]);
		busy[cqe.cookie % TRAFFIC_DEPTH] = false;
		if (side == OUT)
			continue;
		CHECK_EQ(cqe.tag, cqe.cookie);
		CHECK_EQ(cqe.len, length_of(traffic, cqe.tag));
		CHECK(pattern_matches(buffer_of(traffic, IN, cqe.tag), cqe.len, cqe.tag));
	}
	for (; *done < traffic->posted && !busy[*done % TRAFFIC_DEPTH]; ++*done)
		if (side == IN)
			meter_add(&traffic->meter, length_of(traffic, *done));
}

static uint64_t pending(const struct traffic *traffic)
{
	const uint64_t *done = traffic->done;

	return traffic->posted - (done[OUT] < done[IN] ? done[OUT] : done[IN]);
}

static void *run(void *arg)
{
	struct traffic *traffic = arg;
	struct pollfd fds[] = {
		{ rdgram_queue_fd(traffic->nodes[OUT]->queue), POLLIN, 0 },
		{ rdgram_queue_fd(traffic->nodes[IN]->queue), POLLIN, 0 },
	};
	struct progress progress = {};

	for (;;) {
		while (!traffic->stopping && pending(traffic) < TRAFFIC_DEPTH) {
			post(traffic);
			/* Or the time that many posts take would count as a gap. */
			reap(traffic, IN);
		}
		if (!pending(traffic))
			return NULL;
		if (!CHECK_SYS(poll(fds, 2, 1000)) && progress_stopped(&progress))
			FAIL("traffic has stopped");
		reap(traffic, OUT);
		reap(traffic, IN);
	}
}

void traffic_start(struct traffic *traffic, const struct node *from, uint64_t peer,
		   const struct node *to, size_t len)
{
	CHECK_LE(len, LEN_MAX);
	*traffic = (struct traffic){
		.nodes = { from, to },
		.peer = peer,
		.len = len,
		.bufs = { malloc(TRAFFIC_DEPTH * LEN_MAX), malloc(TRAFFIC_DEPTH * LEN_MAX) },
	};
	CHECK(traffic->bufs[OUT] && traffic->bufs[IN]);
	CHECK_EQ(pthread_create(&traffic->thread, NULL, run, traffic), 0);
}

void traffic_stop(struct traffic *traffic)
{
	traffic->stopping = true;
	CHECK_EQ(pthread_join(traffic->thread, NULL), 0);
	expect_no_completion(traffic->nodes[IN]);
	CHECK_EQ(node_info(traffic->nodes[IN]).messages, 0);
	free(traffic->bufs[OUT]);
	free(traffic->bufs[IN]);
}
