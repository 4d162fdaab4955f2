// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Structs that start with their size, from older and from newer programs. */
#include "support/harness.h"
#include "support/raw.h"

#define EXTRA	16
#define GUARD	0xa5

#define RELEASED_ENDPOINT_OPTS	56
#define RELEASED_SETUP		80
#define RELEASED_ENTER		32
#define RELEASED_LOOKUP		64

/* @call passes its argument on, and succeeds with @valid as it is, or cut to @released bytes. */
static void check_grown(int (*call)(void *arg), const void *valid, uint32_t released)
{
	uint32_t known = *(const uint32_t *)valid;
	const struct {
		uint32_t size;
		int last_byte, result;
	} cases[] = {
		{ 0, 0, -EINVAL },
		{ released - 4, 0, -EINVAL },
		{ released, GUARD, 0 },
		{ known + EXTRA, 1, -E2BIG },
		{ ~0U, 1, -E2BIG },
		{ known + EXTRA, 0, 0 },
		{ known, GUARD, 0 },
	};
	unsigned char *arg = buffer_alloc(4 * KIB);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int result;

		memset(arg, GUARD, 4 * KIB);
		memcpy(arg, valid, known);
		memset(arg + known, 0, EXTRA);
		memcpy(arg, &cases[i].size, sizeof(known));
		arg[known + EXTRA - 1] = cases[i].last_byte;

		result = call(arg);
		if (result != cases[i].result)
			FAIL("size %u of %u gave %d", cases[i].size, known, result);
		CHECK(all_bytes_are(arg + known, EXTRA - 1, 0));
		CHECK_EQ(arg[known + EXTRA - 1], cases[i].last_byte);
		CHECK(all_bytes_are(arg + known + EXTRA, 4 * KIB - known - EXTRA, GUARD));
	}
}

static void check_growth(int (*call)(void *arg), const void *valid)
{
	check_grown(call, valid, *(const uint32_t *)valid);
}

static struct node node;
static unsigned long request;

static int call_ioctl(void *arg)
{
	return raw_ioctl(rdgram_queue_fd(node.queue), request, arg);
}

static void check_grown_ioctl(unsigned long number, const void *valid, uint32_t released)
{
	request = number;
	CHECK_EQ(call_ioctl(NULL), number == RDGRAM_IOC_ENTER ? 0 : -EFAULT);
	check_grown(call_ioctl, valid, released);
}

static void check_ioctl(unsigned long number, const void *valid)
{
	check_grown_ioctl(number, valid, *(const uint32_t *)valid);
}

static int call_setup(void *arg)
{
	return raw_ioctl(CHECK_OK(raw_device()), RDGRAM_IOC_SETUP, arg);
}

static int call_open_with_options(void *arg)
{
	return raw_ioctl(rdgram_queue_fd(node.queue), RDGRAM_IOC_ENDPOINT_OPEN,
			 SIZED(rdgram_endpoint_open, .opts = (uintptr_t)arg,
			       .addr = address_of(NULL, 0)));
}

TEST(ioctl_arguments_may_grow)
{
	uint64_t peer;

	node_open(&node, NULL);
	peer = node_lookup(&node, &node.name);
	check_grown(call_setup, SIZED(rdgram_setup), RELEASED_SETUP);
	check_grown(call_open_with_options, SIZED(rdgram_endpoint_opts), RELEASED_ENDPOINT_OPTS);
	check_grown_ioctl(RDGRAM_IOC_ENTER, SIZED(rdgram_enter), RELEASED_ENTER);
	check_ioctl(RDGRAM_IOC_ENDPOINT_OPEN,
		    SIZED(rdgram_endpoint_open, .addr = address_of(NULL, 0)));
	check_ioctl(RDGRAM_IOC_ENDPOINT_QUERY,
		    SIZED(rdgram_endpoint_info, .endpoint = node.endpoint));
	check_grown_ioctl(RDGRAM_IOC_PEER_LOOKUP,
			  SIZED(rdgram_peer_lookup, .endpoint = node.endpoint, .addr = node.name),
			  RELEASED_LOOKUP);
	check_ioctl(RDGRAM_IOC_PEER_CONTEXT, SIZED(rdgram_peer_context, .peer = peer));
	check_ioctl(RDGRAM_IOC_PEER_QUERY, SIZED(rdgram_peer_info, .peer = peer));
	check_ioctl(RDGRAM_IOC_FLUSH, SIZED(rdgram_flush, .peer = peer));
	check_ioctl(RDGRAM_IOC_DISCARD, SIZED(rdgram_discard, .endpoint = node.endpoint));
}

static int call_get_event(void *arg)
{
	return rdgram_get_event(node.queue, arg);
}

TEST(a_refused_call_loses_no_event)
{
	struct node other;

	node_open(&node, NULL);
	/* One for each call that succeeds. */
	for (int i = 0; i < 6; i++) {
		uint64_t peer;

		node_open(&other, NULL);
		peer = node_connect(&node, &other, NULL);
		node_close(&other);
		WAIT_UNTIL(peer_info(&node, peer).state == RDGRAM_PEER_ENDED);
	}
	check_ioctl(RDGRAM_IOC_GET_EVENT, SIZED(rdgram_event));
	check_growth(call_get_event, SIZED(rdgram_event));
	expect_no_event(&node);
}

static int call_queue_open(void *arg)
{
	struct rdgram_queue *queue;

	return rdgram_queue_open(&queue, arg);
}

static int call_queue_query(void *arg)
{
	return rdgram_queue_query(node.queue, arg);
}

static int call_endpoint_open(void *arg)
{
	struct rdgram_addr addr = address_of(NULL, 0);
	uint32_t endpoint;

	return rdgram_endpoint_open(node.queue, &addr, arg, &endpoint);
}

static int call_endpoint_query(void *arg)
{
	return rdgram_endpoint_query(node.queue, node.endpoint, arg);
}

static int call_peer_query(void *arg)
{
	return rdgram_peer_query(node.queue, node_lookup(&node, &node.name), arg);
}

TEST(the_library_follows_the_same_rule)
{
	node_open(&node, NULL);
	check_growth(call_queue_open, SIZED(rdgram_queue_opts));
	check_growth(call_queue_query, SIZED(rdgram_queue_info));
	check_grown(call_endpoint_open, SIZED(rdgram_endpoint_opts), RELEASED_ENDPOINT_OPTS);
	check_growth(call_endpoint_query, SIZED(rdgram_endpoint_info));
	check_growth(call_peer_query, SIZED(rdgram_peer_info));
}

TEST(unknown_flags_and_reserved_fields_are_refused)
{
	uint64_t peer;
	int fd;

	node_open(&node, NULL);
	peer = node_lookup(&node, &node.name);
	fd = rdgram_queue_fd(node.queue);
	CHECK_EQ(raw_ioctl(fd, RDGRAM_IOC_ENTER, SIZED(rdgram_enter, .flags = 4)), -EINVAL);
	CHECK_EQ(raw_ioctl(fd, RDGRAM_IOC_READABLE, (void *)2), -EINVAL);
	CHECK_EQ(raw_ioctl(fd, RDGRAM_IOC_PEER_LOOKUP, SIZED(rdgram_peer_lookup, .flags = 2)),
		 -EINVAL);
	CHECK_EQ(raw_ioctl(fd, RDGRAM_IOC_ENTER, SIZED(rdgram_enter, .wait = 1 << 5)), -EINVAL);
	CHECK_EQ(raw_ioctl(fd, RDGRAM_IOC_ENTER, SIZED(rdgram_enter, .reserved = 1)), -EINVAL);
	CHECK_EQ(raw_ioctl(fd, RDGRAM_IOC_WAKE, &peer), -EINVAL);
	CHECK_EQ(raw_ioctl(fd, RDGRAM_IOC_SHUTDOWN, &peer), -EINVAL);
	CHECK_EQ(raw_ioctl(fd, RDGRAM_IOC_FLUSH, SIZED(rdgram_flush, .flags = 2)), -EINVAL);
	CHECK_EQ(raw_ioctl(fd, RDGRAM_IOC_FLUSH, SIZED(rdgram_flush, .reserved = 1)), -EINVAL);
	CHECK_EQ(raw_ioctl(fd, RDGRAM_IOC_PEER_CONTEXT,
			   SIZED(rdgram_peer_context, .peer = peer, .reserved = 1)), -EINVAL);
	CHECK_EQ(call_open_with_options(SIZED(rdgram_endpoint_opts, .flags = 1U << 31)), -EINVAL);
	CHECK_EQ(call_setup(SIZED(rdgram_setup, .reserved = 1)), -EINVAL);
	CHECK_EQ(call_queue_open(SIZED(rdgram_queue_opts, .flags = 1U << 31)), -EINVAL);
	CHECK_EQ(call_queue_open(SIZED(rdgram_queue_opts, .reserved = 1)), -EINVAL);
}

TEST_MAIN
