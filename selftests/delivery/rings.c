// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The rings and the set-up, as a program without the library sees them. */
#include "support/harness.h"
#include "support/raw.h"

#define CACHE_LINE	64

static bool map_fails(int fd, size_t len, int flags, off_t offset)
{
	return mmap(NULL, len, PROT_READ | PROT_WRITE, flags, fd, offset) == MAP_FAILED;
}

TEST(setup_reports_sizes_and_a_sound_layout)
{
	const struct rdgram_setup *setup;
	struct raw_queue queue;
	uint32_t lines[4];

	CHECK_OK(raw_open(&queue, SIZED(rdgram_setup, .sq_entries = 5, .cq_entries = 1000)));
	setup = &queue.setup;
	CHECK_EQ(setup->abi_version, RDGRAM_ABI_VERSION);
	CHECK_EQ(setup->sq_entries, 8);
	CHECK_EQ(setup->cq_entries, 1024);
	CHECK_EQ(setup->features, RDGRAM_FEATURE_TRAFFIC_CLASS | RDGRAM_FEATURE_PATIENT |
				  RDGRAM_FEATURE_ARENA | RDGRAM_FEATURE_QUIET |
				  RDGRAM_FEATURE_SERVERS | RDGRAM_FEATURE_REGIONS |
				  RDGRAM_FEATURE_PATHS);
	CHECK_EQ(setup->arena_size, 0);
	CHECK_LE(setup->sqes_off + 8 * sizeof(struct rdgram_sqe), setup->map_size);
	CHECK_LE(setup->cqes_off + 1024 * sizeof(struct rdgram_cqe), setup->map_size);

	lines[0] = setup->sq_head_off / CACHE_LINE;
	lines[1] = setup->sq_tail_off / CACHE_LINE;
	lines[2] = setup->cq_head_off / CACHE_LINE;
	lines[3] = setup->cq_tail_off / CACHE_LINE;
	for (int i = 0; i < 4; i++)
		for (int j = 0; j < i; j++)
			CHECK_NE(lines[i], lines[j]);
	/* Nothing of the kernel's shows through. */
	CHECK(all_bytes_are(queue.sqes, 8 * sizeof(*queue.sqes), 0));
	CHECK(all_bytes_are(queue.cqes, 1024 * sizeof(*queue.cqes), 0));
	raw_close(&queue);
}

TEST(setup_and_mmap_come_first_and_once)
{
	struct rdgram_setup setup = { .size = sizeof(setup) };
	int fd = CHECK_OK(raw_device());
	size_t page = getpagesize();

	CHECK_EQ(raw_ioctl(fd, RDGRAM_IOC_ENTER, NULL), -ENXIO);
	CHECK(map_fails(fd, page, MAP_SHARED, 0));
	CHECK_EQ(raw_ioctl(fd, RDGRAM_IOC_SETUP, SIZED(rdgram_setup, .flags = 1)), -EINVAL);
	CHECK_OK(raw_ioctl(fd, RDGRAM_IOC_SETUP, &setup));
	CHECK_EQ(raw_ioctl(fd, RDGRAM_IOC_SETUP, SIZED(rdgram_setup)), -EBUSY);
	CHECK_EQ(raw_ioctl(fd, RDGRAM_IOC_ENTER, NULL), -ENXIO);

	CHECK(map_fails(fd, setup.map_size, MAP_PRIVATE, 0));
	CHECK(map_fails(fd, setup.map_size + page, MAP_SHARED, 0));
	CHECK(map_fails(fd, page, MAP_SHARED, 0));
	CHECK(map_fails(fd, setup.map_size, MAP_SHARED, page));
	CHECK(!map_fails(fd, setup.map_size, MAP_SHARED, 0));
	CHECK(map_fails(fd, setup.map_size, MAP_SHARED, 0));
	CHECK_EQ(raw_ioctl(fd, RDGRAM_IOC_ENTER, NULL), 0);
	CHECK_EQ(raw_ioctl(fd, _IO(RDGRAM_IOC_MAGIC, 0x7f), NULL), -ENOTTY);
}

FIXTURE(ring) {
	struct raw_queue queue;
	uint32_t endpoint;
	uint64_t peer;
};

FIXTURE_SETUP(ring)
{
	CHECK_OK(raw_open(&self->queue, SIZED(rdgram_setup, .sq_entries = 8, .cq_entries = 8,
					      .send_limit = 10000, .recv_limit = 10000,
					      .peer_send_limit = 10000)));
	self->peer = raw_self_peer(&self->queue, &self->endpoint);
}

FIXTURE_TEARDOWN(ring)
{
	raw_close(&self->queue);
}

/* A peek that finds nothing completes at once. */
static void push_peek(struct _test_data_ring *self, uint64_t cookie)
{
	raw_push(&self->queue, SQE(.opcode = RDGRAM_OP_PEEK, .endpoint = self->endpoint,
				   .cookie = cookie));
}

TEST_F(ring, entries_are_consumed_only_by_a_submitting_enter)
{
	const struct raw_queue *queue = &self->queue;

	for (int i = 0; i < 8; i++)
		push_peek(self, i);
	CHECK_OK(raw_ioctl(queue->fd, RDGRAM_IOC_ENTER, NULL));
	CHECK_OK(raw_ioctl(queue->fd, RDGRAM_IOC_ENTER, SIZED(rdgram_enter)));
	CHECK_EQ(*queue->sq_tail - load_acquire(queue->sq_head), 8);
	CHECK_EQ(raw_submit(queue), 0);
	CHECK_EQ(load_acquire(queue->sq_head), *queue->sq_tail);
	CHECK_EQ(load_acquire(queue->cq_tail) - *queue->cq_head, 8);
}

TEST_F(ring, a_refused_entry_stays_with_those_behind_it)
{
	const struct raw_queue *queue = &self->queue;
	struct rdgram_cqe cqe;

	push_peek(self, 1);
	raw_push(queue, SQE(.opcode = 99));
	push_peek(self, 3);
	for (int i = 0; i < 2; i++) {
		CHECK_EQ(raw_submit(queue), -EINVAL);
		CHECK_EQ(*queue->sq_tail - load_acquire(queue->sq_head), 2);
	}
	store_release(queue->sq_tail, load_acquire(queue->sq_head));
	push_peek(self, 4);
	CHECK_EQ(raw_submit(queue), 0);
	CHECK_EQ(raw_next_completion(queue).cookie, 1);
	CHECK_EQ(raw_next_completion(queue).cookie, 4);
	CHECK(!raw_reap(queue, &cqe));
}

TEST_F(ring, a_small_ring_passes_every_completion_once_in_order)
{
	const uint64_t count = repeats(10000);
	uint64_t *words = buffer_alloc(count * sizeof(*words)), sent = 0, received = 0;
	const struct raw_queue *queue = &self->queue;
	struct rdgram_cqe cqe;

	for (uint64_t i = 0; i < count; i++) {
		raw_push(queue, SQE(.opcode = RDGRAM_OP_RECV, .peer = self->peer, .cookie = i,
				    .buf = (uintptr_t)&words[i], .len = sizeof(*words)));
		raw_push(queue, SQE(.opcode = RDGRAM_OP_SEND, .peer = self->peer, .cookie = i,
				    .flags = RDGRAM_F_DATA, .data = i));
		CHECK_EQ(raw_submit(queue), 0);
	}
	WAIT_UNTIL(load_acquire(queue->flags) & RDGRAM_RING_REAP_ENTER);
	CHECK_EQ(load_acquire(queue->cq_tail) - *queue->cq_head, 8);

	while (sent < count || received < count) {
		cqe = raw_next_completion(queue);
		CHECK_EQ(cqe.status, 0);
		if (cqe.opcode == RDGRAM_OP_SEND) {
			CHECK_EQ(cqe.cookie, sent++);
		} else {
			CHECK_EQ(cqe.data, received);
			CHECK_EQ(cqe.cookie, received++);
		}
	}
	CHECK_OK(raw_ioctl(queue->fd, RDGRAM_IOC_ENTER, NULL));
	CHECK(!raw_reap(queue, &cqe));
	CHECK_EQ(load_acquire(queue->flags), 0);
}

TEST_F(ring, completions_arrive_without_another_system_call)
{
	char *out = pattern_alloc(MIB, 1), *in = buffer_alloc(MIB);
	const struct raw_queue *queue = &self->queue;

	raw_push(queue, SQE(.opcode = RDGRAM_OP_RECV, .peer = self->peer, .buf = (uintptr_t)in,
			    .len = MIB));
	raw_push(queue, SQE(.opcode = RDGRAM_OP_SEND, .peer = self->peer, .buf = (uintptr_t)out,
			    .len = MIB));
	CHECK_EQ(raw_submit(queue), 0);
	WAIT_UNTIL(load_acquire(queue->cq_tail) - *queue->cq_head == 2);
	CHECK(pattern_matches(in, MIB, 1));
}

TEST_F(ring, one_enter_submits_and_waits)
{
	struct rdgram_enter enter = {
		.size = sizeof(enter),
		.flags = RDGRAM_ENTER_SUBMIT,
		.wait = RDGRAM_READY_COMPLETION,
		.deadline = now() + 20 * MSEC,
	};
	const struct raw_queue *queue = &self->queue;

	CHECK_EQ(raw_ioctl(queue->fd, RDGRAM_IOC_ENTER, &enter), -ETIMEDOUT);
	CHECK_GE(now(), enter.deadline);

	enter.deadline = RDGRAM_FOREVER;
	raw_push(queue, SQE(.opcode = RDGRAM_OP_SEND, .peer = self->peer));
	CHECK_OK(raw_ioctl(queue->fd, RDGRAM_IOC_ENTER, &enter));
	CHECK_EQ(enter.ready, RDGRAM_READY_COMPLETION);
	CHECK_EQ(raw_next_completion(queue).status, 0);

	raw_push(queue, SQE(.opcode = 99));
	CHECK_OK(raw_ioctl(queue->fd, RDGRAM_IOC_ENTER, &enter));
	CHECK_EQ(enter.refused, -EINVAL);
}

TEST_F(ring, the_kernel_does_not_believe_its_own_indices_in_the_page)
{
	const struct raw_queue *queue = &self->queue;
	uint32_t head = *queue->sq_head, tail = *queue->cq_tail;

	push_peek(self, 1);
	*queue->sq_head = head + 12345;
	*queue->cq_tail = tail - 12345;
	CHECK_EQ(raw_submit(queue), 0);
	CHECK_EQ(load_acquire(queue->sq_head), head + 1);
	CHECK_EQ(load_acquire(queue->cq_tail), tail + 1);
	CHECK_EQ(raw_next_completion(queue).cookie, 1);
}

TEST_MAIN
