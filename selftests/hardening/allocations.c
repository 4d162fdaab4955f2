// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Fail each allocation made on the module's behalf in turn, in whatever
 * context. A call may say ENOMEM, and then works when repeated; what was
 * accepted arrives all the same. Needs a kernel with fault injection.
 */
#include <sys/uio.h>

#include "support/harness.h"

#define SLAB	"failslab"
#define PAGES	"fail_page_alloc"

static const char *knob(const char *injector, const char *name)
{
	static char path[128];

	snprintf(path, sizeof(path), "/sys/kernel/debug/%s/%s", injector, name);
	return path;
}

static void set(const char *injector, const char *name, unsigned long long value)
{
	CHECK_OK(file_write(knob(injector, name), "%llu", value));
}

static bool fired(const char *injector)
{
	return !file_number(knob(injector, "times"), "");
}

/* Consider only allocations with the module in their call stack. */
static void aim(const char *injector)
{
	FILE *file = fopen("/sys/module/rdgram/sections/.text", "re");
	unsigned long long text;
	char line[32];

	CHECK(file && fgets(line, sizeof(line), file));
	fclose(file);
	text = strtoull(line, NULL, 16);
	CHECK_OK(file_write(knob(injector, "require-start"), "%#llx", text));
	CHECK_OK(file_write(knob(injector, "require-end"), "%#llx",
			    text + file_number("/sys/module/rdgram/coresize", "")));
	set(injector, "verbose", 0);
	set(injector, "ignore-gfp-wait", 0);
	set(injector, "times", 0);
	set(injector, "probability", 100);
}

/*
 * failslab has no "fail the nth" that works in a softirq. But it fails when its
 * count of allocations reaches a multiple of the interval, and the count stands
 * still from then on: so the last interval tells where the count is.
 */
static int fail_each_object(void (*step)(void))
{
	bool reached = true;
	int n;

	aim(SLAB);
	for (n = 0; reached; n++) {
		long long count = file_number(knob(SLAB, "interval"), "");

		set(SLAB, "interval", (count > 1 ? count : 0) + n + 1);
		set(SLAB, "times", 1);
		step();
		for (reached = fired(SLAB); !fired(SLAB);)
			step();
	}
	return n - 1;
}

/* The first "space" pages are spared. */
static int fail_each_page(void (*step)(void))
{
	int n = 0;

	aim(PAGES);
	set(PAGES, "min-order", 0);
	set(PAGES, "ignore-gfp-highmem", 0);
	do {
		set(PAGES, "space", ++n);
		set(PAGES, "times", 1);
		step();
	} while (fired(PAGES));
	set(PAGES, "times", 0);
	return n - 1;
}

static void fail_each_allocation(void (*step)(void))
{
	int objects, pages;

	step();
	objects = fail_each_object(step);
	pages = fail_each_page(step);
	note("failed %d objects and %d pages in turn", objects, pages);
	CHECK_GT(objects, 0);
}

/* Only one allocation fails, so the second try must succeed. */
#define RETRY(call) do {		\
	int err_ = (call);		\
					\
	if (err_ == -ENOMEM)		\
		err_ = (call);		\
	CHECK_OK(err_);			\
} while (0)

FIXTURE(injected) {};

FIXTURE_SETUP(injected)
{
	CHECK(!access(knob(SLAB, "times"), W_OK));
}

/* In the parent, which runs it after a failure too. */
FIXTURE_TEARDOWN_PARENT(injected)
{
	set(SLAB, "probability", 0);
	set(PAGES, "probability", 0);
}

static struct node tx, rx;

static void open_queue(void)
{
	const struct rdgram_queue_opts opts = { sizeof(opts), .sq_entries = 64, .cq_entries = 64 };
	struct rdgram_queue *queue;

	RETRY(rdgram_queue_open(&queue, &opts));
	CHECK_OK(rdgram_queue_close(queue, 0));
}

TEST_F(injected, setting_up_a_queue)
{
	fail_each_allocation(open_queue);
}

static void open_endpoint(void)
{
	const struct rdgram_endpoint_opts opts = {
		sizeof(opts), .key = (uintptr_t)"secret", .key_len = 6,
	};
	struct rdgram_addr addr = address_of(NULL, 7400);
	uint32_t endpoint;
	uint64_t peer;

	RETRY(rdgram_endpoint_open(tx.queue, &addr, &opts, &endpoint));
	RETRY(rdgram_peer_lookup(tx.queue, endpoint, &addr, &peer));
	CHECK_OK(rdgram_endpoint_close(tx.queue, endpoint, 0));
}

TEST_F(injected, opening_an_endpoint)
{
	node_open(&tx, NULL);
	fail_each_allocation(open_endpoint);
}

static size_t message_len;
static bool posted_first;
static uint64_t peer;

static void pass_message(void)
{
	static char out[100 * KIB], in[100 * KIB];
	static uint64_t number;
	const struct iovec iov[] = { { in, 1 }, { in + 1, sizeof(in) - 1 } };
	const struct rdgram_sqe *recv = SQE(.opcode = RDGRAM_OP_RECV, .flags = RDGRAM_F_IOVEC,
					    .buf = (uintptr_t)iov, .len = ARRAY_SIZE(iov));

	pattern_fill(out, message_len, ++number);
	if (posted_first)
		RETRY(submit(&rx, recv));
	RETRY(submit(&tx, SQE(.opcode = RDGRAM_OP_SEND, .peer = peer, .buf = (uintptr_t)out,
			      .len = message_len)));
	RETRY(rdgram_flush_async(tx.queue, 0, peer, 1));
	expect_completion(&tx, 0, 0);
	expect_completion(&tx, 1, 0);
	if (!posted_first)
		RETRY(submit(&rx, recv));
	CHECK_EQ(expect_completion(&rx, 0, 0).len, message_len);
	CHECK(pattern_matches(in, message_len, number));
}

TEST_F(injected, sending_and_receiving)
{
	static const size_t lengths[] = { 8, 5000, 100 * KIB };

	node_open(&tx, NULL);
	node_open(&rx, NULL);
	peer = node_connect(&tx, &rx, NULL);
	for (size_t i = 0; i < 2 * ARRAY_SIZE(lengths); i++) {
		message_len = lengths[i / 2];
		posted_first = i % 2;
		fail_each_allocation(pass_message);
	}
	CHECK_GT(counter("drop_no_memory"), 0);
	CHECK_EQ(node_info(&rx).messages, 0);
}

static void meet_and_part(void)
{
	RETRY(rdgram_peer_lookup(tx.queue, tx.endpoint, &rx.name, &peer));
	pass_message();
	CHECK_OK(rdgram_discard(tx.queue, tx.endpoint, 0, NULL));
	CHECK_OK(rdgram_discard(rx.queue, rx.endpoint, 0, NULL));
}

TEST_F(injected, shaking_hands_and_discarding)
{
	node_open(&tx, NULL);
	node_open(&rx, NULL);
	fail_each_allocation(meet_and_part);
}

TEST_MAIN
